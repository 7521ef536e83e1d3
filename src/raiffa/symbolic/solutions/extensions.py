"""What builds on a conjugate analysis: mixtures, changes of variable, chi-squared."""

from collections.abc import Iterable, Sequence
from typing import Any

import sympy
from sympy import Add, Expr, Mul, S

from raiffa.errors import InputError, unknown
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.recognition import integral
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import PSI, derivative, inverse
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.conjugate import after, given_data, law
from raiffa.symbolic.typesetting.steps import Explanation, Math, Step, equations, listed, say
from raiffa.text.mathematics import number, read_call, read_formula, with_numbers
from raiffa.text.sets import Set

MOST_COMPONENTS = 10


class Result(Explanation):
    """The steps of a further derivation, with what it found as attributes: SymPy expressions."""

    def __init__(self, steps: Iterable[Step], **found: Any) -> None:
        super().__init__(steps)
        vars(self).update({name: public(value) for name, value in found.items()})


def public(value: Any) -> Any:
    """A result as the user gets it, with its numerals turned back into numbers."""
    if isinstance(value, list | tuple):
        return tuple(map(public, value))
    return None if value is None else with_numbers(value)


def mixture(a: Analysis, components: Sequence[str], weights: Sequence[Any] | None) -> Result:
    if isinstance(components, str) or not 2 <= len(components) <= MOST_COMPONENTS:
        raise InputError(f"a mixture needs a list of 2 to {MOST_COMPONENTS} components")
    family, variables = a.named[:2]
    priors = [read_prior(a, text) for text in components]
    shares = _read_weights(weights, len(priors))
    # Only ratios of evidence matter, and in those the gamma functions mostly cancel.
    logs = [a.log_evidence(prior) for prior in priors]
    ratios = (sympy.factor_terms(merged(as_gammas(antilog(log - logs[0])))) for log in logs)
    masses = _cleared([share * ratio for share, ratio in zip(shares, ratios, strict=True)])
    new_weights = [mass / Add(*masses) for mass in masses]
    posteriors = [law(family, a.updated(prior)) for prior in priors]
    letters = a.numbered("w", len(priors))
    shown = equations(letters, new_weights)
    if any(mass.has(sympy.gamma, sympy.exp) for mass in masses):
        evidences = (share * merged(antilog(log)) for share, log in zip(shares, logs, strict=True))
        shown = [Math("{} ∝ {}", *pair) for pair in zip(letters, evidences, strict=True)]
    steps = [
        say("The prior is a mixture of conjugate priors.").showing(
            Math("{} ∼ {}", listed(variables), _blend(shares, [law(family, p) for p in priors]))
        ),
        say("Each component is updated on its own, so the posterior is a mixture too.").showing(
            Math("{} ∼ {}", given_data(variables), _blend(letters, posteriors))
        ),
        say(
            "Each new weight is proportional to the old weight times that component's evidence."
        ).showing(*shown),
    ]
    return Result(steps, weights=new_weights, components=posteriors)


def _read_weights(weights: Sequence[Any] | None, count: int) -> list[Expr]:
    if weights is None:
        return [S.One / count] * count
    if isinstance(weights, str) or len(weights) != count:
        raise InputError(f"give one weight for each of the {count} components")
    shares = [read_formula(w, None) if isinstance(w, str) else number(w) for w in weights]
    values = [with_numbers(share) for share in (*shares, Add(*shares))]
    if any(v.is_positive is False for v in values) or (abs(values[-1] - 1) > 1e-12) is S.true:
        raise InputError(f"the weights must be positive and sum to 1, not {list(weights)}")
    return shares


def _blend(weights: Sequence[Expr], laws: Sequence[Expr]) -> Math:
    pairs = zip(weights, laws, strict=True)
    return listed(
        (Math("({}) {}" if w.args or w.is_Rational else "{} {}", w, law) for w, law in pairs), " + "
    )


def as_gammas(expr: Expr) -> Expr:
    return expr.replace(
        sympy.beta, lambda a, b: sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b)
    )


def _cleared(fractions: list[Expr]) -> list[Expr]:
    """The same proportions, multiplied through by each denominator."""
    for i in range(len(fractions)):
        scale = Mul(*(factor.as_numer_denom()[1] for factor in Mul.make_args(fractions[i])))
        fractions = [sympy.powsimp(Mul(fraction, scale), combine="exp") for fraction in fractions]
    return fractions


def transformed(a: Analysis, formula: str) -> Result:
    family, (variable, *others), (theta, *_) = a.named[:3]
    if others:
        raise InputError("a change of variable needs a model with one parameter")
    new = read_formula(formula, _names(a))
    phi, space = a.fresh("phi"), a.space(*a.prior)
    back = inverse(new, theta, space)
    if back is None or family is families.VON_MISES:
        raise InputError(
            f"{formula!r} must rise or fall steadily with {theta}, and be solvable for it"
        )
    letters = tuple(map(after, a.prior))
    space = a.space(*letters).including({phi: _image(new, theta, space)})
    algebra, substitution = Algebra(space, [phi]), {theta: back.xreplace({PSI: phi})}
    jacobian = a.log_stretch - a.in_theta.log(shortest(derivative(new, theta)))
    log_kernel = (family.log_kernel(variable, *letters) + jacobian).xreplace(substitution)
    old = variable.xreplace(substitution)
    density = merged(antilog(algebra.simplified(log_kernel)) / family.normaliser(*letters))
    bound = Math(",  {} ≥ {}", old, letters[1]) if family is families.PARETO else Math("")
    steps = [
        say("Start from the posterior.").showing(
            Math("{} ∼ {}", given_data((variable,)), law(family, letters)),
            listed(equations(letters, a.posterior), ",  "),
        ),
        say(
            "Let {}. Substitute {} in the density, and multiply by the size of its derivative.",
            Math("{} = {}", phi, new), Math("{} = {}", variable, old),
        ).showing(Math("p({}) = {}{}", given_data((phi,)), density, bound)),
    ]  # fmt: skip
    updated, named = dict(zip(letters, a.posterior, strict=True)), None
    found = None if family is families.PARETO else integral(log_kernel, phi, space)
    if found is not None and found[1].variables == (phi,):
        parameters = (shortest(p).xreplace(updated) for p in found[1].normalised)
        named = law(found[1].family, tuple(parameters))
        steps += [say("That is a named law.").showing(Math("{} ∼ {}", given_data((new,)), named))]
    return Result(steps, variable=phi, density=density.xreplace(updated), law=named)


def _image(new: Expr, theta: Expr, space: Space) -> Set:
    """The range of a monotone function, whose ends are taken from its values near those of θ."""
    ends = [space.limit(new, theta, end) for end in space.sets[theta][:2]]
    return Set(*ends[:: space.direction(new, theta)])


def chi_squared(a: Analysis) -> Result:
    family, (variable, *_) = a.named[:2]
    if family not in (families.GAMMA, families.INVERSE_GAMMA):
        raise InputError(
            f"chi-squared notation is for gamma and inverse gamma laws, not {family.name}"
        )
    is_rate = family is families.GAMMA
    k, m = a.fresh("k"), a.fresh("m" if is_rate else "S_0")
    df, multiplier = (2 * parameter for parameter in a.updated((k / 2, m / 2)))
    scaled = variable if is_rate else 1 / variable

    def pivot(factor: Expr, degrees: Expr) -> Math:
        return (
            Math("({}) {} ∼ χ²({})", factor, scaled, degrees)
            if factor.is_Add and is_rate
            else Math("{} ∼ χ²({})", factor * scaled, degrees)
        )

    steps = [
        say(
            "{} is {}, so the conjugate prior {} can be written with chi-squared.",
            Math("χ²({})", k), law(families.GAMMA, (k / 2, S.Half)), law(family, (k / 2, m / 2)),
        ).showing(pivot(m, k)),
        say(
            "The data add {} to the degrees of freedom and {} to the multiplier. Given the data:",
            df - k, multiplier - m,
        ).showing(pivot(multiplier, df)),
        say(
            "Setting {} gives the improper prior {}, and then:",
            Math("{} = {} = 0", k, m), Math("p({}) ∝ {}", variable, 1 / variable),
        ).showing(pivot(multiplier - m, df - k)),
    ]  # fmt: skip
    return Result(steps, df=df, multiplier=multiplier)


def _names(a: Analysis) -> dict[str, Expr]:
    return {name.name: name for name in (*a.model.parameters, *a.model.constants)}


def read_prior(a: Analysis, text: str) -> Exprs:
    """The parameters of a member of the conjugate family. New names in them are positive."""
    family = a.named.family
    name, positional, named = read_call(text)
    if name == "Exponential" and family is families.GAMMA:
        name, positional = family.name, [S.One, *positional]
    if name != family.name:
        raise InputError(f"the conjugate family here is {family.name}, not {name}")
    if family is families.NORMAL and "sd" in named and "variance" not in named:
        named["variance"] = named.pop("sd") ** 2
    for keyword in named.keys() - family.keywords.keys():
        raise InputError(unknown(f"parameter of {name}", keyword, family.keywords))
    given = dict(zip(family.keywords, positional, strict=False)) | named
    if not len(given) == len(positional) + len(named) == len(family.keywords):
        raise InputError(f"{name} takes {', '.join(family.keywords)}, each once")
    parameters = tuple(given[keyword] for keyword in family.keywords)
    reserved = set(a.space().sets) - set(a.model.constants)
    for clash in reserved.intersection(name for p in parameters for name in p.free_symbols):
        raise InputError(f"{clash} already stands for a parameter or the data: use another name")
    if any(with_numbers(value).is_positive is False for value in family.positive(parameters)):
        raise InputError(f"{text} is not a proper prior")
    return parameters
