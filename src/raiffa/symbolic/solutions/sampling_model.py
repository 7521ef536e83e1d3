"""The steps that need no prior: the model, its form, its likelihood and what that estimates."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import sympy
from sympy import Add, Expr, S, Symbol

from raiffa.symbolic.conjugacy.estimation import maximum_likelihood
from raiffa.symbolic.conjugacy.information import fisher_information, is_regular, jeffreys_prior
from raiffa.symbolic.conjugacy.integrals import diverges
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import Moments, sampling_moments
from raiffa.symbolic.conjugacy.update import split_base
from raiffa.symbolic.conjugacy.verification import fewest_statistics
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.simplification import antilog, shortest
from raiffa.symbolic.solutions.setting import XI, Setting, all_of, as_power, is_short
from raiffa.symbolic.typesetting.notation import Estimate
from raiffa.symbolic.typesetting.ordering import is_negative
from raiffa.symbolic.typesetting.steps import Math, Ratio, Step, equations, listed, side_by_side

# A density is said to be no exponential family only if it needs more statistics than this.
MOST_STATISTICS = 4


def sampling_model(s: Setting) -> Iterator[Step]:
    yield model(s)
    yield _moments(s)
    if s.a.form.bounds:
        yield _moving_support(s)
    elif s.a.form.mixed:
        yield _no_form(s)
    else:
        yield _form(s)
    yield likelihood(s)
    if not s.a.form.mixed:
        yield _estimate(s)
    yield _information(s)


def model(s: Setting) -> Step:
    """The density, as it was read."""
    m = s.a.model
    ranges = (
        Math("{} ∈ {}", name, m.space.sets[name]) for name in (X, *m.parameters, *m.constants)
    )
    noun, verb = ("probability", "sums") if m.support.is_discrete else ("density", "integrates")
    step = Step("The model").saying(
        f"One observation has this {noun}, which {verb} to 1 (checked numerically)."
    )
    if m.constants:
        is_are = "are" if m.constants[1:] else "is"
        step = step.saying(
            f"Here {{}} {is_are} known, and the same for every observation.", all_of(m.constants)
        )
    return step.showing(Math("f({} | {}) = {}", X, s.theta, m.density), *side_by_side(ranges))


def _moments(s: Setting) -> Step:
    step, formulas, missing = Step("Mean and variance"), list[Math](), list[str]()
    for noun, operator, found in zip(
        ("mean", "variance"), ("E", "Var"), sampling_moments(s.a) or Moments(), strict=True
    ):
        if found is None or not is_short(found.value):
            missing.append(noun)
        elif diverges(found, s.a.model.space):
            return step.saying(f"The {noun} does not exist: its integral diverges.").showing(
                *formulas
            )
        else:
            formulas.append(
                Math(
                    f"{operator}(X | {{}}) = {{}}{{}}",
                    s.theta,
                    found.value,
                    s.provided(found.positive),
                )
            )
    if missing:
        step = step.saying(f"No short closed form was found for the {' or the '.join(missing)}.")
    step = step.saying("For one observation:") if formulas else step
    return step.showing(*side_by_side(formulas))


def has_finite_support(s: Setting) -> bool:
    """Whether x takes a fixed, finite number of values."""
    support = s.a.model.support
    return support.is_discrete and not (s.a.form.bounds or any(e.is_infinite for e in support.ends))


def _moving_support(s: Setting) -> Step:
    a = s.a
    moving = [name for name in a.model.parameters if any(b.end.has(name) for b in a.form.bounds)]
    bounds = (
        Math("{} ≥ {}" if above else "{} ≤ {}", end, term) for end, above, term in a.form.bounds
    )
    return (
        Step("The support")
        .saying("The support depends on {}, so this is not an exponential family.", all_of(moving))
        .saying("An observation rules out all values but those with:")
        .showing(*side_by_side(bounds))
    )


def _no_form(s: Setting) -> Step:
    if has_finite_support(s):
        return _form_in_counts(s)
    step = Step("Exponential family").saying(
        "No way was found to write this part of the log density as a sum of functions of {} times "
        "functions of {}.", s.theta, X,
    )  # fmt: skip
    if fewest_statistics(s.a.model) > MOST_STATISTICS:
        step = step.saying(
            "The rank of a table of its values shows that this is not an exponential family with "
            f"{MOST_STATISTICS} statistics or fewer."
        )
    return step.showing(Math("{}", s.a.form.mixed))


def _form_in_counts(s: Setting) -> Step:
    return (
        Step("Exponential family")
        .saying("The support is finite, so this is an exponential family whose statistics say")
        .saying("which value {} takes.", X)
        .showing(Math("log f({} | {}) = ∑ₖ I({} = k) log f(k | {})", X, s.theta, X, s.theta))
    )


def _form(s: Setting) -> Step:
    a, form = s.a, s.a.form
    rank, count = len(form.natural), len(a.model.parameters)
    if len(form.categories) > 2:
        return _form_in_counts(s)
    indices = [f"_{i + 1}" * (rank > 1) for i in range(rank)]
    phis = [Math("{}({})", Symbol(f"phi{index}"), s.theta) for index in indices]
    us = [Math("{}({})", Symbol(f"u{index}"), X) for index in indices]
    plural = "s" * (rank > 1)
    step = Step("Exponential family").saying(
        "Take logs and separate {} from {}. This is an exponential family, with natural "
        f"parameter{plural} {{}}, statistic{plural} {{}} and log normaliser {{}}.",
        X, s.theta, Math("φ"), Math("u"), Math("A"),
    )  # fmt: skip
    if rank > count:
        step = step.saying("It is curved: there are more statistics than parameters.")
    elif rank < count:
        step = step.saying(
            "With fewer statistics than parameters, data cannot tell them all apart."
        )
    products = listed((Math("{} {}", phi, u) for phi, u in zip(phis, us, strict=True)), " + ")
    pairs = zip(
        equations(phis, map(_as_log_odds, form.natural)),
        equations(us, form.statistics),
        strict=True,
    )
    constant, power = as_power(a, split_base(form.log_base)[0])
    base = sympy.expand_mul(form.log_base).as_independent(X, as_Add=True)[1]
    base = shortest(base) if base.is_polynomial(X) else base
    base += power * sympy.log(constant, evaluate=constant == 1 or isinstance(constant, sympy.exp))
    return step.showing(
        Math("log f({} | {}) = {} − A({}) + h({})", X, s.theta, products, s.theta, X),
        *(listed(pair, ",  ") for pair in pairs),
        *side_by_side(
            [Math("A({}) = {}", s.theta, form.log_normaliser), Math("h({}) = {}", X, base)]
        ),
    )


def _as_log_odds(expr: Expr) -> Expr:
    """log a − log b as log(a/b)."""
    terms = [term.as_coeff_Mul() for term in Add.make_args(expr)]
    if sorted(c for c, term in terms if isinstance(term, sympy.log)) == [-1, 1] and len(terms) == 2:
        return sympy.log(antilog(expr), evaluate=False)
    return expr


def likelihood(s: Setting) -> Step:
    """The likelihood, and the statistics that are sufficient by the factorisation theorem."""
    a, product = s.a, Math("L({}) = ∏ f({} | {})", s.theta, XI, s.theta)
    step = Step("The likelihood").saying(
        "Multiply the densities of {} independent observations.", a.n
    )
    n_k = Symbol("n_k")
    if a.form.mixed and not has_finite_support(s):
        return step.saying(
            "No sufficient statistic was found that is shorter than the ordered sample."
        ).showing(product)
    if a.form.mixed or (a.form.categories and not is_short(s.likelihood)):
        return step.saying(
            "The data enter only through the count {} of each value, so the counts are sufficient.",
            n_k,
        ).showing(
            Math(
                "{} = ∏ₖ {}", product, sympy.Function("f")(Symbol("k"), *a.model.parameters) ** n_k
            )
        )
    names = [name for name in s.statistics if name != Symbol("y_i")]
    through = Math("{}", n_k) if names == [n_k] else all_of([a.n, *names])
    step = step.saying(
        f"The data enter only through {'the counts ' * (names == [n_k])}{{}},", through
    )
    return step.saying("which are therefore sufficient.").showing(
        Math("{} ∝ {}{}", product, s.likelihood, s.bounds()),
        *side_by_side(equations(s.statistics, s.statistics.values())),
    )


def _estimate(s: Setting) -> Step:
    a, parameters, step = s.a, s.a.model.parameters, Step("Maximum likelihood")
    is_smooth = not any(a.model.space.sets[name].is_discrete for name in parameters)
    free = [p for p in parameters if is_smooth and not any(b.end.has(p) for b in a.form.bounds)]
    level = [
        Math("{} = {} = 0", Ratio(Math("∂ log L"), Math("∂{}", p)), _score(s, p)) for p in free
    ]
    level = side_by_side(level) if is_short(s.likelihood) else []
    if (estimate := maximum_likelihood(a)) is None:
        if a.form.bounds and not a.log_kernel.has(*parameters):
            return step.saying(
                "The likelihood is constant within those bounds, so any value there is an estimate."
            )
        step = step.saying("No closed form was found for the estimate, so it is found numerically.")
        return step.saying("Inside the range it solves:").showing(*level) if level else step
    if set(a.extremes) & set(estimate):
        step = step.saying("The likelihood rises all the way to a bound, and is 0 beyond it.")
    elif a.form.bounds:
        step = step.saying("The estimate must keep to both the range and the bounds.")
    if level:
        step = step.saying("Set the derivative of the log-likelihood to 0.")
        if any(value.has(sympy.Max, sympy.Min) for value in estimate):
            step = step.saying("If the root is out of range, the nearer end is the estimate.")
    values = [_with_mean(s, s.shown(value)) for value in estimate]
    return step.showing(*level, *side_by_side(equations(map(Estimate, parameters), values)))


def _score(s: Setting, parameter: Symbol) -> Math:
    """∂ log L/∂θ with a term for each factor of L, as it would be written down."""
    terms = []
    for factor in sympy.Mul.make_args(s.likelihood):
        base, power = factor.as_base_exp()
        slope = derivative(power if base == S.Exp1 else sympy.log(base), parameter)
        sign = -1 if is_negative(slope) else 1
        term = sign * slope * (1 if base == S.Exp1 else power)
        if term != 0:
            terms.append(
                (-sign, -term)
                if term.could_extract_minus_sign() and is_negative(term)
                else (sign, term)
            )
    terms.sort(key=lambda pair: -pair[0])
    signs = [
        (" + " if i else "") if sign > 0 else " − " if i else "−"
        for i, (sign, _) in enumerate(terms)
    ]
    parts = (
        Math(sign + ("({})" if term.is_Add and "−" in sign else "{}"), term)
        for sign, (_, term) in zip(signs, terms, strict=True)
    )
    return listed(parts, "")


def _with_mean(s: Setting, value: Expr) -> Math:
    """A formula in Σx and n, and then in x̄ if it is a function of that."""
    a = s.a
    in_mean = shortest(value.xreplace({t: a.n * s.mean for t in a.sums if a.sufficient[t] == X}))
    is_simpler = in_mean != value and not in_mean.has(a.n) and not value.has(s.mean)
    return Math("{} = {}", value, in_mean) if is_simpler else Math("{}", value)


def _information(s: Setting) -> Step:
    a, parameters, step = s.a, s.a.model.parameters, Step("Fisher information")
    if not is_regular(a):
        return step.saying(
            "The likelihood is not smooth in {}, so neither this nor Jeffreys's prior is defined.",
            s.theta,
        )
    information, prior = fisher_information(a), jeffreys_prior(a)
    if information is None or not all(map(is_short, information)):
        return step.saying("No short closed form was found for it, or for Jeffreys's prior.")
    if parameters[1:]:
        pairs = combinations_with_replacement(range(len(parameters)), 2)
        formulas = [
            Math("{} = {}", Symbol(f"I_{i + 1}{j + 1}"), information[i, j]) for i, j in pairs
        ]
        step = step.saying(
            "In one observation it is the covariance matrix of the derivatives of {}.",
            Math("log f"),
        )
    else:
        formulas = [Math("I({}) = E[(∂ log f/∂{})²] = {}", s.theta, s.theta, information[0])]
        step = step.saying("This is the information in one observation.")
    step = step.showing(*side_by_side(formulas))
    if prior == 0:
        return step.saying("It is singular, so there is no Jeffreys's prior.")
    root = "the square root of its determinant" if parameters[1:] else "its square root"
    step = step.saying(f"Jeffreys's prior is proportional to {root}.")
    if prior is None or not is_short(prior):
        return step
    jeffreys = Math("p({}) ∝ {}", s.theta, prior)
    member = a.member(a.in_theta.log(prior) - a.log_jacobian) if a.match else None
    if member is not None:
        if a.conditions(a.named.family, member) == [S.false] or S.Infinity in member:
            step = step.saying("That prior is improper.")
        elif not s.changes:
            step = step.saying("That prior is {}.", a.named.family.written(member))
    return step.showing(jeffreys)
