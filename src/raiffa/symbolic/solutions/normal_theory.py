"""The z, chi-squared and t pivots of normal samples, derived from cumulant generating functions."""

from collections.abc import Iterator
from typing import TypeAlias

import sympy
from sympy import Expr, S, Symbol, log, sqrt

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.cumulants import Recognised, cumulant_function, recognise_cumulants
from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.integrals import closed_integral, tidied
from raiffa.symbolic.conjugacy.observation import named_statistic
from raiffa.symbolic.conjugacy.recognition import integral, recognise_student
from raiffa.symbolic.conjugacy.verification import confirm_cumulants, confirm_density, unconfirmed
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.simplification import antilog, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.setting import XI, Setting
from raiffa.symbolic.typesetting.steps import Math, Ratio, Step, side_by_side
from raiffa.text.sets import POSITIVE, REAL, Set

Pivots: TypeAlias = dict[Expr, Expr]

_STANDARD = named("N", 0, 1)
_J, _K, _M, _T, _T1, _T2, _V, _W, _Q, _Z, _DELTA = sympy.symbols("j k m t t_1 t_2 V W Q Z delta")
_SPACE = Space(dict.fromkeys((_J, _K), POSITIVE) | dict.fromkeys((_T1, _T2), Set(-S.One, S.Zero)))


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
    s: Setting, total: Symbol, mean: Expr, variance: Expr, pivots: Pivots
) -> Iterator[Step]:
    """The z pivots for one sample and for two, given that `total` is N(mean, variance)."""
    n = s.a.n
    mu, sigma = shortest(mean / n), _root(s, shortest(variance / n))
    average = s.mean if s.averaged is not None else total / n
    pivots[sqrt(n) * (average - mu) / sqrt(shortest(variance / n))] = _STANDARD
    yield (
        Step("The z pivot")
        .saying("Subtract the mean of {} and divide by its standard deviation.", average)
        .showing(Math("{} ∼ {}", Ratio(average - mu, Math("{}/{}", sigma, sqrt(n))), _STANDARD))
    )
    first, second = Symbol("sigma_x") ** 2 / n, Symbol("sigma_y") ** 2 / _M
    parts = (_DELTA + mu) * _T1 + first * _T1**2 / 2, -mu * _T1 + second * _T1**2 / 2
    space = s.a.space(*parts).including({_T1: REAL})
    difference = _recognised(sympy.Add(*parts), _T1, space)
    centre, spread = difference.distribution.args
    yield (
        Step("Two samples")
        .saying(
            "Take independent normal samples of sizes {} and {}, whose means differ by {}.",
            n,
            _M,
            _DELTA,
        )
        .saying(
            "The cumulant generating functions of {} and {} add, to a normal one.",
            Symbol("xbar"),
            -Symbol("ybar"),
        )
        .showing(
            Math("K({}) = {}", _T, (centre * _T + (first + second) * _T**2 / 2)),
            Math("{} ∼ {}", Ratio(_difference(centre), sqrt(spread.expand())), _STANDARD),
        )
    )


def _difference(centre: Expr) -> Math:
    return Math("{} − {} − {}", Symbol("xbar"), Symbol("ybar"), centre)


def _root(s: Setting, variance: Expr) -> Expr:
    """A standard deviation as it is written: σ, and not √(σ²)."""
    return sympy.powdenest(sqrt(variance.xreplace(s.aliases)), force=True)


def unknown_variance(s: Setting, pivots: Pivots) -> Iterator[Step]:
    """The sample mean and variance: their distributions and independence, and Student's t."""
    a, n, statistic = s.a, s.a.n, named_statistic(s.a)
    assert statistic is not None
    # The statistic that is shown may be a shift or a multiple of the one that has the mean μ.
    y = statistic.term if s.averaged is None else s.averaged
    slope, intercept = a.in_x.combination(statistic.term, [y]) or (1, 0)
    mu = shortest((a.named.variables[0] - intercept) / slope)
    variance = shortest(a.named.variables[1] / statistic.constant / slope**2)
    sigma, sd, z = _root(s, variance), a.fresh("s", "s_x"), Symbol("z_i")
    space = a.space().including(_SPACE.sets)

    one = _standard_cumulants(s, (y - mu) / sqrt(variance), space)
    whole = sympy.Add(*(n * term.xreplace({_T1: _T1 / sqrt(n)}) for term in one.args))
    yield (
        Step("Cumulants")
        .saying(
            "In an exponential family, the sums of the statistics have the joint cumulant "
            "generating function {}.",
            Math("{} [A(φ + {}) − A(φ)]", n, _T),
        )
        .saying("Standardise each observation, and apply that to {} and {}.", _Z, _Q)
        .showing(
            *side_by_side(
                [
                    Math("{} = {}", z, Ratio(y.xreplace({Symbol("x"): XI}) - mu, sigma)),
                    Math("{} = {}", _Z, Ratio(Math("∑ {}", z), sqrt(n))),
                    Math("{} = ∑ {}", _Q, z**2),
                ]
            ),
            Math("K({}, {}) = log E[exp({})] = {}", _T1, _T2, _T1 * _Z + _T2 * _Q, whole),
        )
    )
    normal, df_all = (
        _recognised(whole.xreplace({_T2: S.Zero}), _T1, space).distribution,
        _chi_squared(whole.xreplace({_T1: S.Zero}), space),
    )
    pivots[sqrt(n) * (s.mean - mu) / sqrt(variance)] = normal
    yield (
        Step("Each on its own")
        .saying("With {}, that is the function of a normal distribution.", Math("{} = 0", _T2))
        .saying(
            "With {} it is that of {}, which is {}.",
            Math("{} = 0", _T1),
            families.GAMMA.written((df_all / 2, S.Half)),
            named("ChiSquared", df_all),
        )
        .showing(
            Math(
                "{} = {} ∼ {},  {} ∼ {}",
                _Z,
                Ratio(s.mean - mu, Math("{}/{}", sigma, sqrt(n))),
                normal,
                _Q,
                named("ChiSquared", df_all),
            )
        )
    )
    rest = sympy.factor(whole - one)
    if rest.has(_T1):
        raise unconfirmed("the independence of the mean and the variance")
    df, scaled = _chi_squared(rest, space), Ratio(Math("({}) {}", n - 1, sd**2), variance)
    pivots[(n - 1) * sd**2 / variance] = named("ChiSquared", df)
    yield (
        Step("The sample variance")
        .saying(
            "Let {}, so that {}.",
            Math("{} = {}", sd**2, s.squares / (n - 1)),
            Math(
                "{} = {} + {}",
                _Q,
                _Z**2,
                Math(
                    "({}) {}/{}",
                    n - 1,
                    sd**2,
                    sigma**2 if sigma.is_Atom else Math("({})", variance),
                ),
            ),
        )
        .saying(
            "As {} is one standard normal, the pair {} has the function above with {}.",
            _Z,
            Math("({}, {})", _Z, _Z**2),
            Math("{} = 1", n),
        )
        .saying(
            "What is left of {} is free of {}, so it belongs to a variable {} that is added to {} "
            "and is independent of {}.",
            Math("K"),
            _T1,
            _W,
            _Z**2,
            _Z,
        )
        .saying("So {} is independent of {}.", sd**2, s.mean)
        .showing(
            Math("K({}, {}) − [{}] = {}", _T1, _T2, one, rest),
            Math("{} = {} ∼ {}", _W, scaled, named("ChiSquared", df)),
        )
    )
    mean = shortest(derivative(rest, _T2).xreplace({_T2: S.Zero}))
    yield (
        Step("No bias")
        .saying("The mean of {} is the slope of its function at 0. So {} is unbiased.", _W, sd**2)
        .showing(
            Math("E({}) = {},  E({}) = {}", _W, mean, sd**2, shortest(mean * variance / (n - 1)))
        )
    )
    yield _student(s)
    pivots[sqrt(n) * (s.mean - mu) / sd] = named("StudentT", df)
    yield (
        Step("The t pivot")
        .saying(
            "Take {} and {}. The unknown {} cancels.",
            Math("{} = {}", _V, _W),
            Math("{} = {}", _K, df),
            sigma,
        )
        .showing(
            Math("{} ∼ {}", Ratio(s.mean - mu, Math("{}/{}", sd, sqrt(n))), named("StudentT", df))
        )
    )
    yield from _two_samples(n, df, rest)


def _standard_cumulants(s: Setting, z: Expr, space: Space) -> Expr:
    """The joint K of z and z² for one observation, which is the same for all parameters."""
    a = s.a
    first, second = (a.in_x.combination(term, a.form.statistics) or () for term in (z, z**2))
    *shifts, constant = (_T1 * p + _T2 * q for p, q in zip(first, second, strict=True))
    if (found := cumulant_function(a, shifts)) is None:
        raise unconfirmed("a cumulant generating function")
    standard = dict(zip(a.model.parameters, a.original((S.Zero, S.One)), strict=True))
    terms = Algebra(space, [_T1, _T2]).terms(
        (found + constant).xreplace({p: v.doit() for p, v in standard.items()})
    )
    rational = sympy.factor(
        sympy.Add(*(c * term for term, c in terms.items() if not term.has(log) and term != 1))
        + terms.get(S.One, S.Zero).replace(log, lambda _: S.Zero)
    )
    logs = (
        c * log(sympy.expand(term.args[0] / term.args[0].xreplace({_T2: S.Zero})))
        for term, c in terms.items()
        if isinstance(term, log)
    )
    cumulants = rational + sympy.Add(*logs)
    confirm_cumulants(cumulants, _T1 * z + _T2 * z**2, a.model, {_T1: S.One / 3, _T2: -S.One / 5})
    return cumulants


def _student(s: Setting) -> Step:
    """The density of Z / √(V / k), by integrating V out."""
    space = Space({_K: POSITIVE, _T: REAL, _V: POSITIVE})
    chi_squared = antilog(
        families.GAMMA.log_kernel(_V, _K / 2, S.Half)
    ) / families.GAMMA.normaliser(_K / 2, S.Half)
    normal = sqrt(_V / (2 * sympy.pi * _K)) * sympy.exp(-_V * _T**2 / (2 * _K))
    found = integral(Algebra(space, [_V]).log(normal * chi_squared), _V, space)
    variance = closed_integral(_K / _V * chi_squared, _V, POSITIVE, space)
    space = space.with_last(_T, REAL)
    student = found and recognise_student(Algebra(space, [_T]).log(found[0]), _T, space)
    if not (found and variance and student == (_K, 0, 1)):
        raise unconfirmed("the density of Student's t")
    power = -(_K + 1) / 2
    constant = tidied(found[0].xreplace({_T: S.Zero}), space)
    kernel = (1 + _T**2 / _K) ** power
    confirm_density(constant * kernel, _T, space, (_K,))
    return (
        Step("Student's t")
        .saying(
            "Let {} be independent of {}. Given {}, the ratio {} is {}.",
            Math("{} ∼ {}", _V, named("ChiSquared", _K)),
            _Z,
            _V,
            Math("{} = {}/{}", _T, _Z, sqrt(_V / _K, evaluate=False)),
            named("N", 0, _K / _V),
        )
        .saying(
            "Integrating {} out leaves the density of {}, which tends to the normal as {} grows.",
            _V,
            named("StudentT", _K),
            _K,
        )
        .saying(
            "It is symmetric, so its mean is 0 if {}. Its variance is infinite for {}.",
            _K > 1,
            Math("1 < {} ≤ 2", _K),
        )
        .showing(
            Math("p({}) = ∫ p({} | {}) p({}) d{} = {} × {}", _T, _T, _V, _V, _V, constant, kernel),
            Math(
                "Var({}) = E({}) = {}{}", _T, _K / _V, variance.value, s.provided(variance.positive)
            ),
        )
    )


def _two_samples(n: Symbol, df: Expr, cumulants: Expr) -> Iterator[Step]:
    """`cumulants` is the K of chi-squared with `df` degrees of freedom."""
    each = shortest(cumulants / df)
    total = _chi_squared(_J * each + _K * each, _SPACE)
    terms = [(size * each).xreplace({_T2: _T}) for size in (_J, _K, total)]
    yield (
        Step("Chi-squared variables add")
        .saying(
            "The cumulant generating functions of independent {} and {} variables add.",
            named("ChiSquared", _J),
            named("ChiSquared", _K),
        )
        .saying("So their sum is {}.", named("ChiSquared", total))
        .showing(Math("{} + ({}) = {}", *terms))
    )
    pooled_df = total.xreplace({_J: df, _K: df.xreplace({n: _M})})
    s_x, s_y, s_p, sigma = sympy.symbols("s_x s_y s_p sigma")
    yield (
        Step("Two samples")
        .saying(
            "Take independent samples of sizes {} and {} with one variance, whose means differ "
            "by {}.",
            n,
            _M,
            _DELTA,
        )
        .saying(
            "Their sums of squares add, and are independent of the difference of the means, "
            "which is {}.",
            Math("N({}, {} ({}))", _DELTA, sigma**2, 1 / n + 1 / _M),
        )
        .showing(
            Math(
                "{} = {},  {} ∼ {}",
                s_p**2,
                Ratio(Math("({}) {} + ({}) {}", n - 1, s_x**2, _M - 1, s_y**2), pooled_df),
                Ratio(Math("({}) {}", pooled_df, s_p**2), sigma**2),
                named("ChiSquared", pooled_df),
            ),
            Math(
                "{} ∼ {}",
                Ratio(_difference(_DELTA), Math("{} {}", s_p, sqrt(1 / n + 1 / _M))),
                named("StudentT", pooled_df),
            ),
        )
    )
