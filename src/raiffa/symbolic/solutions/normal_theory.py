"""The z, chi-squared and t pivots of normal samples, derived from cumulant generating functions."""

from collections.abc import Iterator
from typing import TypeAlias

import sympy
from sympy import Expr, S, Symbol, log, sqrt

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.cumulants import Recognised, cumulant_function, recognise_cumulants
from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.integrals import closed_integral, tidied
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.observation import named_statistic
from raiffa.symbolic.conjugacy.recognition import named_density, recognise_student
from raiffa.symbolic.conjugacy.verification import confirm_cumulants, confirm_density, unconfirmed
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.simplification import antilog, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.phrases import XI
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.typesetting.steps import Math, Ratio, Step
from raiffa.text.sets import POSITIVE, REAL, Set

Pivots: TypeAlias = dict[Expr, Expr]

_STANDARD = named("N", 0, 1)
_J, _K, _T, _T1, _T2, _V, _DELTA = sympy.symbols("j k t t_1 t_2 V delta")
_NEGATIVE = dict.fromkeys((_T1, _T2), Set(-S.One, S.Zero))
_DIFFERENCE = Math("{} − {} − δ", Symbol("xbar"), Symbol("ybar"))


def _recognised(cumulants: Expr, t: Symbol, space: Space) -> Recognised:
    if (found := recognise_cumulants(cumulants, t, space)) is None:
        raise unconfirmed("a cumulant generating function")
    return found


def _chi_squared(cumulants: Expr, space: Space) -> Expr:
    """The degrees of freedom of the variable with this K(t₂), which is Gamma(df / 2, 1 / 2)."""
    shape, rate = _recognised(cumulants, _T2, space).distribution.args
    if rate != S.Half:
        raise unconfirmed("a cumulant generating function")
    return 2 * shape


def known_variance(
    setting: Setting, total: Symbol, mean: Expr, variance: Expr, pivots: Pivots
) -> Iterator[Step]:
    """The z pivots for one sample and for two, given that `total` is N(mean, variance)."""
    n, m = setting.analysis.n, setting.analysis.new_symbol("m", "n_y")
    mu, variance = shortest(mean / n), shortest(variance / n)
    average = setting.mean if setting.averaged is not None else total / n
    pivots[sqrt(n) * (average - mu) / sqrt(variance)] = _STANDARD
    pivot = _standardised(average - mu, _root(setting, variance), n)
    yield (
        Step("The z pivot")
        .saying("Subtract the mean of {} and divide by its standard deviation.", average)
        .showing(Math("{} ∼ {}", pivot, _STANDARD))
    )
    first = (_DELTA + mu) * _T1 + Symbol("sigma_x") ** 2 / n * _T1**2 / 2
    second = -mu * _T1 + Symbol("sigma_y") ** 2 / m * _T1**2 / 2
    space = setting.analysis.data_space(first, second).including({_T1: REAL})
    centre, spread = map(sympy.expand, _recognised(first + second, _T1, space).distribution.args)
    yield (
        Step("Two samples")
        .saying("Take independent normal samples of sizes {} and {}, whose means differ", n, m)
        .saying("by $δ$. The cumulant generating functions of the first mean and of minus the")
        .saying("second add, to a normal one.")
        .showing(Math("K(t) = {}", centre * _T + spread * _T**2 / 2))
        .showing(Math("{} ∼ {}", Ratio(_DIFFERENCE, sqrt(spread)), _STANDARD))
    )


def _standardised(deviation: Expr, sd: Expr, n: Symbol) -> Math:
    return Ratio(deviation, Ratio(sd, sqrt(n)))


def _root(setting: Setting, variance: Expr) -> Expr:
    """A standard deviation as it is written: σ, and not √(σ²)."""
    return sympy.powdenest(sqrt(variance.xreplace(setting.aliases)), force=True)


def unknown_variance(setting: ConjugateSetting, pivots: Pivots) -> Iterator[Step]:
    """The sample mean and variance: their distributions and independence, and Student's t."""
    analysis, n, statistic = setting.analysis, setting.analysis.n, named_statistic(setting.analysis)
    assert statistic is not None
    # The statistic that is shown may be a shift or a multiple of the one that has the mean μ.
    y = statistic.term if setting.averaged is None else setting.averaged
    slope, intercept = analysis.in_x.combination(statistic.term, [y]) or (1, 0)
    mu = shortest((analysis.variables[0] - intercept) / slope)
    variance = shortest(analysis.variables[1] / statistic.constant / slope**2)
    sigma = _root(setting, variance)
    sd = analysis.new_symbol("s", "s_x")
    space = analysis.data_space().including(_NEGATIVE)

    one = _standard_cumulants(setting, (y - mu) / sqrt(variance), space)
    joint = sympy.Add(*(n * term.xreplace({_T1: _T1 / sqrt(n)}) for term in one.args))
    z = Ratio(y.xreplace({X: XI}) - mu, sigma)
    yield (
        Step("Cumulants")
        .saying("In an exponential family, the sums of the statistics have the joint cumulant")
        .saying("generating function ${} [A({} + t) − A({})]$.", n, setting.phi, setting.phi)
        .saying("Standardise each observation, and apply that to $Z$ and $Q$.")
        .showing(Math("zᵢ = {},  Z = {},  Q = ∑ zᵢ²", z, Ratio(Math("∑ zᵢ"), sqrt(n))))
        .showing(Math("K(t₁, t₂) = log E[exp(t₁ Z + t₂ Q)] = {}", joint))
    )

    normal = _recognised(joint.xreplace({_T2: S.Zero}), _T1, space).distribution
    squares = _chi_squared(joint.xreplace({_T1: S.Zero}), space)
    pivots[sqrt(n) * (setting.mean - mu) / sqrt(variance)] = normal
    pivot = _standardised(setting.mean - mu, sigma, n)
    yield (
        Step("Each on its own")
        .saying("With $t₂ = 0$, that is the function of a normal distribution. With $t₁ = 0$ it")
        .saying("is that of $Gamma({}, 1/2)$, which is $χ²({})$.", squares / 2, squares)
        .showing(Math("Z = {} ∼ {},  Q ∼ χ²({})", pivot, normal, squares))
    )

    if (rest := sympy.factor(joint - one)).has(_T1):
        raise unconfirmed("the independence of the mean and the variance")
    df, scaled = _chi_squared(rest, space), Ratio(Math("({}) {}", n - 1, sd**2), variance)
    pivots[(n - 1) * sd**2 / variance] = named("ChiSquared", df)
    yield (
        Step("The sample variance")
        .saying("Let ${} = {}$, so that $Q = Z² + {}$.", sd**2, setting.squares / (n - 1), scaled)
        .saying("As $Z$ is one standard normal, the pair $(Z, Z²)$ has the function above with")
        .saying("${} = 1$. What is left of $K$ is free of $t₁$, so it belongs to a variable $W$", n)
        .saying("that is added to $Z²$ and is independent of $Z$.")
        .saying("So {} is independent of {}.", sd**2, setting.mean)
        .showing(Math("K(t₁, t₂) − [{}] = {}", one, rest), Math("W = {} ∼ χ²({})", scaled, df))
    )

    mean = shortest(derivative(rest, _T2).xreplace({_T2: S.Zero}))
    yield (
        Step("No bias")
        .saying("The mean of $W$ is the slope of its function at 0. So {} is unbiased.", sd**2)
        .showing(Math("E(W) = {},  E({}) = {}", mean, sd**2, shortest(mean * variance / (n - 1))))
    )

    yield _student(setting)
    pivots[sqrt(n) * (setting.mean - mu) / sd] = named("StudentT", df)
    yield (
        Step("The t pivot")
        .saying("Take $V = W$ and $k = {}$. The unknown {} cancels.", df, sigma)
        .showing(Math("{} ∼ t({})", _standardised(setting.mean - mu, sd, n), df))
    )
    yield from _two_samples(n, analysis.new_symbol("m", "n_y"), df, rest)


def _standard_cumulants(setting: ConjugateSetting, z: Expr, space: Space) -> Expr:
    """The joint K of z and z² for one observation, which is the same for all parameters."""
    analysis = setting.analysis
    statistics = analysis.form.statistics
    first, second = (analysis.in_x.combination(term, statistics) or () for term in (z, z**2))
    *shifts, constant = (_T1 * p + _T2 * q for p, q in zip(first, second, strict=True))
    if (found := cumulant_function(analysis, shifts)) is None:
        raise unconfirmed("a cumulant generating function")
    standard = zip(analysis.parameters, analysis.parameters_at((S.Zero, S.One)), strict=True)
    at_standard = (found + constant).xreplace({name: root.doit() for name, root in standard})
    # Each logarithm is taken relative to its value at t₂ = 0, where K is 0.
    rational, logs = S.Zero, S.Zero
    for term, weight in Algebra(space, [_T1, _T2]).terms(at_standard).items():
        if isinstance(term, log):
            logs += weight * log(sympy.expand(term.args[0] / term.args[0].xreplace({_T2: S.Zero})))
        else:
            rational += (weight * term).replace(log, lambda _: S.Zero)
    cumulants = sympy.factor(rational) + logs
    at = {_T1: S.One / 3, _T2: -S.One / 5}
    confirm_cumulants(cumulants, _T1 * z + _T2 * z**2, analysis.model, at)
    return cumulants


def _student(setting: Setting) -> Step:
    """The density of Z / √(V / k), by integrating V out."""
    space = Space({_K: POSITIVE, _T: REAL, _V: POSITIVE})
    gamma, member = families.GAMMA, (_K / 2, S.Half)
    chi_squared = antilog(gamma.log_kernel(_V, *member)) / gamma.normaliser(*member)
    normal = sqrt(_V / (2 * sympy.pi * _K)) * sympy.exp(-_V * _T**2 / (2 * _K))
    found = named_density(Algebra(space, [_V]).log(normal * chi_squared), _V, space)
    variance = closed_integral(_K / _V * chi_squared, _V, POSITIVE, space)
    space = space.with_last(_T, REAL)
    student = found and recognise_student(Algebra(space, [_T]).log(found.integral), _T, space)
    if not (found and variance and student == (_K, 0, 1)):
        raise unconfirmed("the density of Student's t")
    constant = tidied(found.integral.xreplace({_T: S.Zero}), space)
    kernel = (1 + _T**2 / _K) ** (-(_K + 1) / 2)
    confirm_density(constant * kernel, _T, space, (_K,))
    return (
        Step("Student's t")
        .saying("Let $V ∼ χ²(k)$ be independent of $Z$. Given $V$, the ratio")
        .saying("$t = Z/{}$ is $N(0, k/V)$.", sqrt(_V / _K, evaluate=False))
        .saying("Integrating $V$ out leaves the density of $t(k)$, which tends to the normal as")
        .saying("$k$ grows. It is symmetric, so its mean is 0 if $k > 1$.")
        .saying("Its variance is infinite for $1 < k ≤ 2$.")
        .showing(Math("p(t) = ∫ p(t | V) p(V) d{} = {} × {}", _V, constant, kernel))
        .showing(
            Math("Var(t) = E(k/V) = {}{}", variance.value, setting.provided(variance.positive))
        )
    )


def _two_samples(n: Symbol, m: Symbol, df: Expr, cumulants: Expr) -> Iterator[Step]:
    """The steps to the pooled t pivot. `cumulants` is the K of χ² with `df` degrees of freedom."""
    each = shortest(cumulants / df)
    total = _chi_squared(_J * each + _K * each, Space({_J: POSITIVE, _K: POSITIVE, **_NEGATIVE}))
    terms = [(size * each).xreplace({_T2: _T}) for size in (_J, _K, total)]
    yield (
        Step("Chi-squared variables add")
        .saying("The cumulant generating functions of independent $χ²(j)$ and $χ²(k)$ variables")
        .saying("add. So their sum is $χ²({})$.", total)
        .showing(Math("{} + ({}) = {}", *terms))
    )
    df = total.xreplace({_J: df, _K: df.xreplace({n: m})})
    squares = Math("({}) {} + ({}) {}", n - 1, Symbol("s_x") ** 2, m - 1, Symbol("s_y") ** 2)
    scaled, error = Ratio(Math("({}) sₚ²", df), Math("σ²")), Math("sₚ {}", sqrt(1 / n + 1 / m))
    yield (
        Step("Two samples")
        .saying("Take independent samples of sizes {} and {} with one variance $σ²$, whose", n, m)
        .saying("means differ by $δ$. Their sums of squares add, and are independent of the")
        .saying("difference of the means, which is $N(δ, σ² ({}))$.", 1 / n + 1 / m)
        .showing(Math("sₚ² = {},  {} ∼ χ²({})", Ratio(squares, df), scaled, df))
        .showing(Math("{} ∼ t({})", Ratio(_DIFFERENCE, error), df))
    )
