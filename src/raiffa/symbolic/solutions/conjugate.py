"""The steps of a derivation, in words and formulas."""

from collections.abc import Iterator

import sympy
from sympy import Add, Expr, S

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs, Family
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.typesetting.notation import Estimate
from raiffa.symbolic.typesetting.ordering import is_negative
from raiffa.symbolic.typesetting.steps import Math, Step, equations, listed, say

_XI = sympy.Symbol("x_i")
_AND = ",  "


def lecture(a: Analysis) -> Iterator[Step]:
    yield _model(a)
    if a.form.mixed:
        yield from _no_form(a)
        return
    yield _edges(a) if a.form.edges else _form(a)
    yield _likelihood(a)
    if a.match is None:
        yield from _natural_analysis(a)
    else:
        yield from _named_analysis(a)
    yield from _estimate(a)


def law(family: Family, parameters: Exprs) -> Expr:
    """A member of a family, as the expression Gamma(alpha, beta)."""
    return sympy.Function(family.name)(*parameters)


def given_data(variables: Exprs) -> Math:
    return Math("{} | data", listed(variables))


def proper_if(conditions: list[Expr]) -> tuple[str, tuple[Expr, ...]]:
    """The end of a sentence about a law, and its parts."""
    if not conditions:
        return "proper for any data", ()
    return "proper provided that " + " and ".join(["{}"] * len(conditions)), tuple(conditions)


def _model(a: Analysis) -> Step:
    model = a.model
    names = (X, *model.parameters, *model.constants)
    ranges = (Math("{} ∈ {}", name, model.space.sets[name]) for name in names)
    noun, verb = ("probability", "sums") if model.support.is_discrete else ("density", "integrates")
    return say(
        f"One observation has this {noun}, which {verb} to 1 (checked numerically)."
    ).showing(
        Math("f({} | {}) = {}", X, listed(model.parameters), model.density), listed(ranges, _AND)
    )


def _no_form(a: Analysis) -> Iterator[Step]:
    theta = listed(a.model.parameters)
    yield say(
        "This is not an exponential family: this part of the log density is no finite sum of "
        "functions of {} times functions of {}.", theta, X,
    ).showing(Math("{}", a.form.mixed))  # fmt: skip
    yield say(
        "So no fixed set of sums is sufficient, and there is no conjugate prior: the likelihood "
        "depends on every observation."
    ).showing(Math("L({}) = ∏ f({} | {})", theta, _XI, theta))


def _form(a: Analysis) -> Step:
    form, theta = a.form, listed(a.model.parameters)
    rank, count = len(form.natural), len(a.model.parameters)
    phis, us = (
        [
            Math("{}({})", sympy.Symbol(f"{letter}_{i + 1}" if rank > 1 else letter), of)
            for i in range(rank)
        ]
        for letter, of in (("phi", theta), ("u", X))
    )
    remark, s = "", "s" * (rank > 1)
    if rank > count:
        remark = " It is curved: there are more statistics than parameters."
    elif rank < count:
        remark = " There are fewer statistics than parameters, so data cannot tell them all apart."
    products = listed((Math("{} {}", phi, u) for phi, u in zip(phis, us, strict=True)), " + ")
    pairs = zip(
        equations(phis, map(_odds, form.natural)), equations(us, form.statistics), strict=True
    )
    constant, varying = antilog(form.log_base).as_independent(X, as_Add=False)
    constant, power = _as_power(a, constant)
    base = a.in_x.log(varying) + power * sympy.log(constant, evaluate=constant == 1)
    return say(
        "Take logs and separate {} from {}. This is an exponential family, with natural "
        f"parameter{s} {{}}, statistic{s} {{}} and log normaliser {{}}.{remark}",
        X, theta, Math("φ"), Math("u"), Math("A"),
    ).showing(
        Math("log f({} | {}) = {} − A({}) + h({})", X, theta, products, theta, X),
        *(listed(pair, _AND) for pair in pairs),
        *_lines([Math("A({}) = {}", theta, form.log_normaliser), Math("h({}) = {}", X, base)]),
    )  # fmt: skip


def _as_power(a: Analysis, constant: Expr) -> tuple[Expr, Expr]:
    """A base above 1 and free of roots, and its exponent: 1/√(2π) is 2π to the power −½."""
    has_root = any(abs(power.exp) == S.Half for power in constant.atoms(sympy.Pow))
    power = (-1 if a.model.space.sign(1 - constant) > 0 else 1) / S(1 + has_root)
    return constant ** (1 / power), power


def _odds(expr: Expr) -> Expr:
    """log a − log b as log(a/b)."""
    terms = [term.as_coeff_Mul() for term in Add.make_args(expr)]
    if sorted(c for c, term in terms if isinstance(term, sympy.log)) == [-1, 1] and len(terms) == 2:
        return sympy.log(antilog(expr), evaluate=False)
    return expr


def _edges(a: Analysis) -> Step:
    bounds = (Math("{} ≥ {}" if above else "{} ≤ {}", b, term) for b, above, term in a.form.edges)
    return say(
        "The support depends on {}, so this is not an exponential family. An observation rules "
        "out all values but those with:", listed(a.model.parameters),
    ).showing(listed(bounds, _AND))  # fmt: skip


def _likelihood(a: Analysis) -> Step:
    form, theta = a.form, listed(a.model.parameters)
    sums = (Math("∑{}", _enclosed(u)) for u in form.statistics)
    extremes = (Math("max{}" if e.above else "min{}", _enclosed(e.term)) for e in form.edges)
    statistics = (*a.sums, *a.extremes)
    *leading, last = a.n, *statistics
    bounds = [
        Math(",  {} ≥ {}" if edge.above else ",  {} ≤ {}", edge.bound, name)
        for edge, name in zip(form.edges, a.extremes, strict=True)
    ]
    return say(
        "Multiply the densities of {} independent observations. The data enter only through {} and "
        "{}, which are therefore sufficient.", a.n, listed(leading), last,
    ).showing(
        Math("L({}) ∝ {}{}", theta, antilog(a.log_kernel), listed(bounds, "")),
        listed(equations(statistics, (*sums, *extremes)), _AND),
    )  # fmt: skip


def _enclosed(term: Expr) -> Math:
    return Math("({})" if term.is_Add else " {}", term.xreplace({X: _XI}))


def _natural_prior(a: Analysis) -> tuple[Exprs, Expr]:
    """The hyperparameters that stand for the sums and for n, and the prior in them."""
    letters = (*a.numbered("a", len(a.sums)), a.fresh("d"))
    pretend = dict(zip((*a.sums, a.n), letters, strict=True))
    return letters, antilog(a.log_kernel.xreplace(pretend) + a.log_jacobian)


def _natural_analysis(a: Analysis) -> Iterator[Step]:
    theta, (letters, prior) = listed(a.model.parameters), _natural_prior(a)
    z = sympy.Function("Z")
    grown = [letter + total for letter, total in zip(letters, (*a.sums, a.n), strict=True)]
    if a.form.edges:
        yield say(
            "No named family of priors has this shape. Under any prior, the posterior is the prior "
            "times {}, cut to those bounds and normalised numerically.", Math("L"),
        ).showing(Math("p({} | data) ∝ p({}) L({})", theta, theta, theta))  # fmt: skip
        return
    jacobian = antilog(a.log_jacobian)
    times, factor = (
        (", times {}, the Jacobian of the natural parameters", [jacobian])
        if jacobian != 1
        else ("", [])
    )
    yield say(
        "No named family has this shape on this range. The natural conjugate prior is the "
        f"likelihood of {{}} imagined observations with {{}} in place of {{}}{times}. It is proper "
        "if its normaliser {}, which is found numerically, is finite.",
        letters[-1], listed(letters[:-1]), listed(a.sums), *factor, Math("Z"),
    ).showing(Math("p({}) = {}", theta, prior / z(*letters)))  # fmt: skip
    updated = tuple(map(after, letters))
    yield say("The posterior has the same form, with the real data added to the imagined.").showing(
        listed(equations(updated, grown), _AND)
    )
    next_one = map(Add, updated, (*a.form.statistics, S.One))
    yield say(
        "The evidence is the ratio of the normalisers, times all that was dropped from the "
        "likelihood. The predictive is the evidence of one more observation."
    ).showing(
        _evidence(a, z(*updated) / z(*letters), a.form.log_base),
        Math("p({} | data) = {}", X, _base(a, a.form.log_base) * z(*next_one) / z(*updated)),
    )


def _base(a: Analysis, log_base: Expr) -> Expr:
    return antilog(a.in_x.log(antilog(log_base)))


def _evidence(a: Analysis, ratio: Expr, log_base: Expr) -> Math:
    constant, varying = _base(a, log_base).as_independent(X, as_Add=False)
    constant, power = _as_power(a, constant)
    repeated = sympy.Pow(constant, power * a.n, evaluate=constant == 1)
    rows = Math(" × ∏{}", _enclosed(varying)) if varying != 1 else Math("")
    return Math("p(data) = {}{}", ratio * repeated, rows)


def after(letter: Expr) -> Expr:
    """The symbol for a hyperparameter once it has been updated."""
    stem, _, index = letter.name.partition("_")
    return sympy.Symbol(f"{stem}_{index.strip('0')}n")


def _variables(a: Analysis) -> Exprs:
    """The family's variables, with a letter for each that is a function of a parameter."""
    changed = [v for v in a.named.variables if not v.is_Symbol]
    letters = dict(zip(changed, a.numbered("psi", len(changed)), strict=True))
    return tuple(letters.get(v, v) for v in a.named.variables)


def _named_analysis(a: Analysis) -> Iterator[Step]:
    family, variables = a.named.family, _variables(a)
    changes = [
        pair for pair in zip(variables, a.named.variables, strict=True) if pair[0] != pair[1]
    ]
    if changes:
        yield say(
            "The likelihood has a familiar shape after a change of variable, so the prior is put "
            "on {}.", listed(variables),
        ).showing(listed((Math("{} = {}", *pair) for pair in changes), _AND))  # fmt: skip
    yield from _kernel(a)
    yield _prior(a)
    letters = tuple(map(after, a.prior))
    yield say("Multiply the prior by the likelihood. The posterior is in the same family.").showing(
        Math("{} ∼ {}", given_data(variables), law(family, letters)),
        *_lines(equations(letters, a.posterior)),
    )
    yield say(
        "The evidence is the posterior's normalising constant over the prior's, times all that "
        "was dropped from the likelihood."
    ).showing(_evidence(a, _ratio(a, letters, a.prior), a.named.rest))
    next_one = tuple(map(shortest, family.update(*letters, *a.named.exponents)))
    yield say(
        "The predictive is the evidence of one more observation, with the posterior as its prior."
    ).showing(Math("p({} | data) = {}", X, _ratio(a, next_one, letters, _base(a, a.named.rest))))


def _lines(formulas: list[Math]) -> list[Math]:
    """Side by side if they are short."""
    together = listed(formulas, _AND)
    return [together] if len(str(together)) < 62 else formulas


def _ratio(a: Analysis, above: Exprs, below: Exprs, factor: Expr = S.One) -> Expr:
    normaliser = a.named.family.normaliser
    return merged(factor * normaliser(*above) / normaliser(*below))


def _kernel(a: Analysis) -> Iterator[Step]:
    family, variables = a.named.family, _variables(a)
    if a.kernel is not None:
        named = f"{family.name}({', '.join(family.keywords)})"
        ending, conditions = proper_if(a.conditions(family, a.kernel))
        yield say(
            f"Normalised over {{}}, the likelihood is in the family {named}. "
            f"This is the posterior under a flat prior, and it is {ending}.",
            listed(a.model.parameters), *conditions,
        ).showing(Math("{} ∼ {}", listed(variables), law(family, a.kernel)))  # fmt: skip


def _prior(a: Analysis) -> Step:
    family, variables = a.named.family, _variables(a)
    kernel = merged(antilog(family.log_kernel(*variables, *a.prior)) / family.normaliser(*a.prior))
    bound = Math(",  {} ≥ {}", *variables, a.prior[1]) if family is families.PARETO else Math("")
    shown = Math("{} ∼ {}", listed(variables), law(family, a.prior))
    density = Math("p({}) = {}{}", listed(variables), kernel, bound)
    if a.form.edges:
        return say("A prior of the same shape is conjugate.").showing(*_lines([shown, density]))
    letters, _ = _natural_prior(a)
    pretend = dict(zip((*a.sums, a.n), letters, strict=True))
    conventional = [shortest(p.xreplace(pretend)) for p in family.normalised(a.exponents)]
    maps = _lines(equations(a.prior, conventional))
    if (natural := a.natural_hyperparameters) is not None and all(natural):
        maps += _lines(equations(letters, natural))
    return say(
        "The natural conjugate prior has the shape of the likelihood of {} imagined observations "
        "with {} in place of {}. These map to the family's usual parameters.",
        letters[-1], listed(letters[:-1]), listed(a.sums),
    ).showing(*_lines([shown, density]), *maps)  # fmt: skip


def _estimate(a: Analysis) -> Iterator[Step]:
    parameters = a.model.parameters
    if a.mle is not None:
        yield say("The likelihood is greatest at the maximum likelihood estimate.").showing(
            *_lines(equations(map(Estimate, parameters), a.mle))
        )
    elif not a.form.edges:
        scores = (Math("{} = 0", derivative(a.log_kernel, name)) for name in parameters)
        yield say(
            "The maximum likelihood estimate is found numerically. Where it is inside the range, "
            "the log-likelihood is level there."
        ).showing(*scores)
    if a.prior_weight is not None:
        family, variable = a.named.family, _variables(a)[0]
        w, estimate = a.fresh("w"), shortest(family.mode(*a.exponents)[0])
        term = Math("({})" if estimate.is_Add or is_negative(estimate) else "{}", estimate)
        proviso, parts = (
            (", if {}", [a.prior[0] > 1]) if family is families.INVERSE_GAMMA else ("", [])
        )
        yield say(
            "The posterior mean is a weighted average of the prior mean and the estimate"
            f"{proviso}. The prior's weight {{}} falls as data arrive.", *parts, w,
        ).showing(
            Math("E({} | data) = {} E({}) + (1 − {}) × {}", variable, w, variable, w, term),
            Math("{} = {}", w, a.prior_weight),
        )  # fmt: skip
