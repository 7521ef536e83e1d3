"""The distribution of the sufficient statistics given the parameters, and pivots made of them."""

from collections.abc import Iterator

import sympy
from sympy import Expr, S, Symbol

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.cumulants import Recognised, cumulant_function, recognise_cumulants
from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.integrals import closed_integral
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import statistic_means
from raiffa.symbolic.conjugacy.observation import named_statistic
from raiffa.symbolic.conjugacy.verification import confirm_cumulants, is_expectation
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.piecewise import at_point
from raiffa.symbolic.expressions.simplification import shortest
from raiffa.symbolic.solutions.normal_theory import Pivots, known_variance, unknown_variance
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import Setting, is_short
from raiffa.symbolic.typesetting.steps import Math, Step, side_by_side
from raiffa.text.sets import Set

_DESCRIPTIONS = {
    "N": "a normal distribution (mean, variance)",
    "Gamma": "a gamma distribution (shape, rate)",
    "Poisson": "a Poisson distribution",
    "Binomial": "a binomial distribution",
    "NegativeBinomial": "a negative binomial distribution (size, probability), which starts from 0",
}


class SamplingDistribution(Result):
    """The statistics' distributions, given the parameters.

    Attributes:
        distributions: for a statistic, or a shift or multiple of it, its named distribution.
        pivots: for a function of the statistics and the parameters, its fixed distribution.
    """

    distributions: dict[Expr, Expr]
    pivots: dict[Expr, Expr]


def sampling_distribution(s: Setting) -> SamplingDistribution:
    a, distributions, pivots = s.a, Pivots(), Pivots()
    if a.match and a.match.family is families.NORMAL_INVERSE_GAMMA and named_statistic(a):
        steps = list(unknown_variance(s, pivots))
    elif len(a.form.categories) > 2:
        steps = [_multinomial(s, distributions)]
    elif len(a.extremes) == 1 and not (a.form.mixed or a.sums):
        steps = list(_extreme(s, pivots))
    elif statistic_means(a) is not None:
        steps = [_cumulants(s)]
        for index in range(len(a.sums)):
            steps += _sum(s, index, distributions, pivots)
    else:
        raise InputError(
            "no sampling distribution was found. It is derived for counts, for the extreme that "
            "sets a bound, and in an exponential family with one statistic for each parameter"
        )
    return SamplingDistribution(s, steps, distributions=distributions, pivots=pivots)


def _cumulants(s: Setting) -> Step:
    a = s.a
    natural = [
        Math("{} = {}", Symbol("phi" + f"_{i + 1}" * (len(a.sums) > 1)), phi)
        for i, phi in enumerate(a.form.natural)
    ]
    t, total = a.fresh("t", "u"), a.fresh("T") if a.sums[1:] else a.sums[0]
    return (
        Step("Cumulants")
        .saying("Since the density integrates to 1 for every natural parameter $φ$, one")
        .saying(
            "observation's statistic has the cumulant generating function $A(φ + {}) − A(φ)$.", t
        )
        .saying("Those of independent variables add, so for the sum:")
        .showing(Math("K({}) = log E[exp({} {})] = {} [A(φ + {}) − A(φ)]", t, t, total, a.n, t))
        .showing(*side_by_side([*natural, Math("A = {}", a.form.log_normaliser)]))
        .showing(*s.definitions_of_sums)
    )


def _sum(s: Setting, index: int, distributions: Pivots, pivots: Pivots) -> Iterator[Step]:
    """Find and recognise K for one of the sums."""
    a, total, t = s.a, s.a.sums[index], s.a.fresh("t", "u")
    step = Step("The distribution of a sum" if a.sums[1:] else "The distribution of the sum")
    one = cumulant_function(a, [t * int(j == index) for j in range(len(a.sums))])
    if one is None:
        yield step.saying("No formula was found for $K$, as $φ$ was not solved for {}.", s.theta)
        return
    # K is finite on one side of 0 for a statistic that is bounded on the other, and near 0 for any.
    near = S.One / 1000
    for where in (Set(-S.One, S.Zero), Set(S.Zero, S.One), Set(S.Zero, near)):
        space = a.space().including({t: where})
        if (found := recognise_cumulants(a.n * one, t, space)) is not None:
            break
    else:
        cumulants = Algebra(space, [t]).simplified(one)
        confirm_cumulants(cumulants, t * a.sufficient[total], a.model, {t: near})
        formula = [Math("K({}) = {}", t, a.n * cumulants)] * is_short(cumulants)
        mean = Math("E({}) = K′(0) = {}", total, a.n * (statistic_means(a) or ())[index])
        yield step.saying(
            "For {}, no named distribution was found with this function.", total
        ).showing(*formula, mean)
        return
    confirm_cumulants(
        found.cumulants.xreplace({a.n: S.One}),
        t * a.sufficient[total],
        a.model,
        {t: (where.lower + where.upper) / 4},
    )
    variable = shortest((total - found.shift) / found.scale)
    distributions[variable] = found.distribution
    yield step.saying(
        f"This is the cumulant generating function of {_DESCRIPTIONS[found.distribution.name]}."
    ).showing(Math("K({}) = {}", t, found.cumulants), Math("{} ∼ {}", variable, found.distribution))
    yield from _pivot(s, total, found, pivots)


def _pivot(s: Setting, total: Symbol, found: Recognised, pivots: Pivots) -> Iterator[Step]:
    name, parameters = found.distribution.name, found.distribution.args
    if name == "N":
        yield from known_variance(s, total, parameters[0], parameters[1], pivots)
    elif name == "Gamma" and not parameters[0].has(*s.a.model.parameters):
        shape, rate = parameters
        pivot = 2 * rate * shortest((total - found.shift) / found.scale)
        pivots[pivot] = named("ChiSquared", 2 * shape)
        yield (
            Step("A pivot")
            .saying("$χ²(k)$ is $Gamma(k/2, 1/2)$. So this multiple has a distribution that is")
            .saying("free of {}, and its quantiles give a confidence interval.", s.theta)
            .showing(Math("{} ∼ {}", pivot, pivots[pivot]))
        )


def _multinomial(s: Setting, distributions: Pivots) -> Step:
    a = s.a
    chances = [
        shortest(sum(at_point(a.model.density, X, x) for x in points))
        for points in a.form.categories
    ]
    distributions |= {
        count: named("Binomial", a.n, p) for count, p in zip(a.sums, chances, strict=False)
    }
    formulas = [Math("{} ∼ {}", *pair) for pair in distributions.items()]
    return (
        Step("The distribution of the counts")
        .saying("Each observation falls in one category, independently of the rest.")
        .saying("So the counts are multinomial, and each one is binomial.")
        .showing(*side_by_side(formulas), *s.definitions_of_sums)
    )


def _extreme(s: Setting, pivots: Pivots) -> Iterator[Step]:
    """The maximum is below m only if every observation is, and likewise for the minimum."""
    a, model = s.a, s.a.model
    [extreme], [bound], m, support = a.extremes, a.form.bounds, a.fresh("m"), model.support
    is_upper = support.upper.has(*model.parameters)
    if bound.term == X or bound.term == sympy.Abs(X):
        lower = support.lower if bound.term == X else -m
        part = support._replace(lower=lower, upper=m) if is_upper else support._replace(lower=m)
        space = model.space.with_last(m, support if bound.term == X else Set(S.Zero, support.upper))
        found = closed_integral(model.density, X, part, space)
    else:
        found = None
    if found is None or not is_expectation(
        found, S.One, model.log_density, X, space.with_last(X, part)
    ):
        raise InputError(f"no closed form was found for the distribution of {extreme}")
    (sign, limit), one = ("≤", "most") if is_upper else ("≥", "least"), found.value
    power = sympy.Pow(one, a.n, evaluate=False)
    yield (
        Step("The distribution of the extreme")
        .saying(f"{{}} is at {limit} {{}} exactly when all {{}} observations are.", extreme, m, a.n)
        .showing(Math(f"P({{}} {sign} {{}}) = {{}}", extreme, m, power))
    )
    if not support.is_discrete:
        pivot = power.xreplace({m: extreme})
        pivots[pivot] = named("Uniform", 0, 1)
        yield (
            Step("A pivot")
            .saying("Taken at {} itself, that is uniform whatever {} is.", extreme, s.theta)
            .saying("Its quantiles give a confidence interval.")
            .showing(Math("{} ∼ {}", pivot, pivots[pivot]))
        )
