"""The distribution of the sufficient statistics given the parameters, and pivots made of them."""

from collections.abc import Iterator

import sympy
from sympy import Expr, S, Symbol

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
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
from raiffa.symbolic.solutions.phrases import indexed, is_short
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.typesetting.steps import Math, Step, equations, side_by_side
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


def sampling_distribution(setting: Setting) -> SamplingDistribution:
    """Derive it by the method that suits: normal theory, counts, an extreme, or cumulants."""
    analysis, distributions, pivots = setting.analysis, Pivots(), Pivots()
    if isinstance(setting, ConjugateSetting) and _is_normal_with_variance(setting.analysis):
        steps = list(unknown_variance(setting, pivots))
    elif len(analysis.form.categories) > 2:
        steps = [_multinomial(setting, distributions)]
    elif len(analysis.extremes) == 1 and not (analysis.form.mixed or analysis.sums):
        steps = list(_extreme(setting, pivots))
    elif statistic_means(analysis) is not None:
        steps = [_cumulants(setting)]
        for index in range(len(analysis.sums)):
            steps += _sum(setting, index, distributions, pivots)
    else:
        raise InputError(
            "no sampling distribution was found. It is derived for counts, for the extreme that "
            "sets a bound, and in an exponential family with one statistic for each parameter"
        )
    return SamplingDistribution(setting, steps, distributions=distributions, pivots=pivots)


def _is_normal_with_variance(analysis: ConjugateAnalysis) -> bool:
    return analysis.family is families.NORMAL_INVERSE_GAMMA and bool(named_statistic(analysis))


def _cumulants(setting: Setting) -> Step:
    """The step that gives the cumulant generating function of a sum, from the log normaliser."""
    analysis, phi = setting.analysis, setting.phi
    t = analysis.new_symbol("t", "u")
    increment = Math("A({} + {}) − A({})", phi, t, phi)
    natural = equations(indexed(phi.name, len(analysis.sums)), analysis.form.natural)
    total = analysis.new_symbol("T") if len(analysis.sums) > 1 else analysis.sums[0]
    return (
        Step("Cumulants")
        .saying("Since the density integrates to 1 for every natural parameter {}, one", phi)
        .saying("observation's statistic has the cumulant generating function")
        .saying("{}. Those of independent variables add, so for the sum:", increment)
        .showing(Math("K({}) = log E[exp({} {})] = {} [{}]", t, t, total, analysis.n, increment))
        .showing(*side_by_side([*natural, Math("A = {}", analysis.form.log_normaliser)]))
        .showing(*setting.definitions_of_sums)
    )


def _sum(setting: Setting, index: int, distributions: Pivots, pivots: Pivots) -> Iterator[Step]:
    """Find and recognise K for one of the sums."""
    analysis = setting.analysis
    total = analysis.sums[index]
    t = analysis.new_symbol("t", "u")
    step = Step(f"The distribution of {'a' if len(analysis.sums) > 1 else 'the'} sum")
    one = cumulant_function(analysis, [t * int(j == index) for j in range(len(analysis.sums))])
    if one is None:
        yield step.saying(
            "No formula was found for $K$, as {} was not solved for {}.", setting.phi, setting.theta
        )
        return
    # K is finite on one side of 0 for a statistic that is bounded on the other, and near 0 for any.
    near = S.One / 1000
    for where in (Set(-S.One, S.Zero), Set(S.Zero, S.One), Set(S.Zero, near)):
        space = analysis.data_space().including({t: where})
        if (found := recognise_cumulants(analysis.n * one, t, space)) is not None:
            break
    else:
        cumulants = Algebra(space, [t]).simplified(one)
        confirm_cumulants(cumulants, t * analysis.sufficient[total], analysis.model, {t: near})
        step = step.saying("For {}, no named distribution was found with this function.", total)
        if is_short(cumulants):
            step = step.saying("The formula holds for {} near 0.", t)
            step = step.showing(Math("K({}) = {}", t, analysis.n * cumulants))
        mean = analysis.n * (statistic_means(analysis) or ())[index]
        yield step.showing(Math("E({}) = K′(0) = {}", total, mean))
        return
    of_one, inside = found.cumulants.xreplace({analysis.n: S.One}), (where.lower + where.upper) / 4
    confirm_cumulants(of_one, t * analysis.sufficient[total], analysis.model, {t: inside})
    variable = shortest((total - found.shift) / found.scale)
    distributions[variable] = found.distribution
    yield step.saying(
        f"This is the cumulant generating function of {_DESCRIPTIONS[found.distribution.name]}."
    ).showing(Math("K({}) = {}", t, found.cumulants), Math("{} ∼ {}", variable, found.distribution))
    yield from _pivot(setting, total, found, pivots)


def _pivot(setting: Setting, total: Symbol, found: Recognised, pivots: Pivots) -> Iterator[Step]:
    """The steps to a z pivot for a normal sum, or a chi-squared pivot for a gamma one."""
    name, parameters = found.distribution.name, found.distribution.args
    if name == "N":
        yield from known_variance(setting, total, parameters[0], parameters[1], pivots)
    elif name == "Gamma" and not parameters[0].has(*setting.analysis.parameters):
        shape, rate = parameters
        pivot = 2 * rate * shortest((total - found.shift) / found.scale)
        pivots[pivot] = named("ChiSquared", 2 * shape)
        yield (
            Step("A pivot")
            .saying("$χ²(k)$ is $Gamma(k/2, 1/2)$. So this multiple has a distribution that is")
            .saying("free of {}, and its quantiles give a confidence interval.", setting.theta)
            .showing(Math("{} ∼ {}", pivot, pivots[pivot]))
        )


def _multinomial(setting: Setting, distributions: Pivots) -> Step:
    """The step that shows each count to be binomial. It adds them to `distributions`."""
    analysis = setting.analysis
    chances = [
        shortest(sum(at_point(analysis.model.density, X, x) for x in points))
        for points in analysis.form.categories
    ]
    for count, chance in zip(analysis.sums, chances, strict=False):
        distributions[count] = named("Binomial", analysis.n, chance)
    formulas = [Math("{} ∼ {}", *pair) for pair in distributions.items()]
    return (
        Step("The distribution of the counts")
        .saying("Each observation falls in one category, independently of the rest.")
        .saying("So the counts are multinomial, and each one is binomial.")
        .showing(*side_by_side(formulas), *setting.definitions_of_sums)
    )


def _extreme(setting: Setting, pivots: Pivots) -> Iterator[Step]:
    """The maximum is below m only if every observation is, and likewise for the minimum."""
    analysis, model = setting.analysis, setting.analysis.model
    [extreme] = analysis.extremes
    [bound] = analysis.form.bounds
    m = analysis.new_symbol("m")
    support = model.support
    is_upper, found = support.upper.has(*model.parameters), None
    if bound.term == X or bound.term == sympy.Abs(X):
        lower = support.lower if bound.term == X else -m
        part = support._replace(lower=lower, upper=m) if is_upper else support._replace(lower=m)
        space = model.space.with_last(m, support if bound.term == X else Set(S.Zero, support.upper))
        found = closed_integral(model.density, X, part, space)
        within = space.with_last(X, part)
    if not (found and is_expectation(found, S.One, model.log_density, X, within)):
        raise InputError(f"no closed form was found for the distribution of {extreme}")
    (sign, limit), one = ("≤", "most") if is_upper else ("≥", "least"), found.value
    power = sympy.Pow(one, analysis.n, evaluate=False)
    yield (
        Step("The distribution of the extreme")
        .saying(f"{{}} is at {limit} {{}}", extreme, m)
        .saying("exactly when all {} observations are.", analysis.n)
        .showing(Math(f"P({{}} {sign} {{}}) = {{}}", extreme, m, power))
    )
    if not support.is_discrete:
        pivot = power.xreplace({m: extreme})
        pivots[pivot] = named("Uniform", 0, 1)
        yield (
            Step("A pivot")
            .saying("Taken at {} itself, that is uniform whatever {} is.", extreme, setting.theta)
            .saying("Its quantiles give a confidence interval.")
            .showing(Math("{} ∼ {}", pivot, pivots[pivot]))
        )
