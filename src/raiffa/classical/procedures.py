"""The t, z and chi-squared tests of normal samples."""

from collections.abc import Sequence
from math import inf

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.classical.results import Alternative, Pivot, Result
from raiffa.classical.samples import Rows, Sample, gather
from raiffa.distributions import POSITIVE, REAL, InverseGamma, Normal, StudentT
from raiffa.errors import InputError
from raiffa.likelihoods.base import constant
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Moments

_NO_VARIANCE = "there is no variance, or too little for double precision"


@quiet
def t_test(
    x: object,
    y: object = None,
    null: float = 0.0,
    equal_variance: bool = False,
    paired: bool = False,
    alternative: Alternative = "two-sided",
    *,
    data: object = None,
    by: object = None,
    where: str | None = None,
    unit: str | Sequence[str] | None = None,
    weights: object = None,
    force: bool = False,
    across: str | None = None,
    baseline: object = None,
    pair: str | None = None,
) -> Result:
    """Student's test of a mean, or of a difference of means, x − y.

    Args:
        x, y: arrays, `Moments` or, with `data`, the names of columns or formulas of them.
        null: the mean, or the difference, under the null hypothesis.
        equal_variance: pool the variances of two samples. The default is Welch's test.
        paired: test the differences of x and y, row by row.
        alternative: "two-sided", or that the truth is "greater" or "less" than `null`.
        data, by, where, unit, weights, force: as in `fit`. Each segment of `by` has its own test.
        across: in place of y, the key that splits x into arms. Each is set against the baseline.
        baseline: the arm that stands for y. By default, the first in sorted order.
        pair: with `across`, the key that matches rows into pairs, for a paired test.

    A missing value or arm skips its row, or its whole pair, and is counted in `n_missing`.

    >>> t_test([5.1, 4.9, 6.2, 5.8], null=5)
    one-sample t test, null 5, two-sided: estimate=5.5, statistic=1.651, df=3, pvalue=0.1972; ...
    """
    null = constant(REAL, "null", null)
    samples = gather(
        x, y, paired, Rows(data, by, where, unit, weights, force), across, baseline, pair
    )
    if paired or pair is not None:
        pivot = _pooled("paired t test", "difference", samples.each, null)
    elif len(samples.each) == 1:
        pivot = _pooled("one-sample t test", "mean", samples.each, null)
    elif equal_variance:
        pivot = _pooled("pooled t test", "difference", samples.each, null)
    else:
        pivot = _welch(samples.each, null)
    return Result(pivot, samples, null, alternative, data)


@quiet
def z_test(
    x: object,
    y: object = None,
    sd: float | Sequence[float] | None = None,
    null: float = 0.0,
    alternative: Alternative = "two-sided",
    *,
    data: object = None,
    by: object = None,
    where: str | None = None,
    unit: str | Sequence[str] | None = None,
    weights: object = None,
    force: bool = False,
    across: str | None = None,
    baseline: object = None,
) -> Result:
    """The test of a mean, or of a difference of means, where the standard deviations are known.

    `sd` is required: that of one observation, or a pair for x and y (the arm and the baseline).
    The other arguments are those of `t_test`.

    >>> z_test([5.1, 4.9, 6.2, 5.8], sd=0.5, null=5).statistic
    2.0
    """
    if sd is None:
        raise InputError("a z test needs the known sd=: to estimate it, use t_test")
    null, sds = constant(REAL, "null", null), POSITIVE("sd", sd)
    # A sample's own sd plays no part, so it may be left out.
    x, y = (Moments(**{"sd": 0.0, **v.given}) if isinstance(v, Moments) else v for v in (x, y))
    samples = gather(x, y, False, Rows(data, by, where, unit, weights, force), across, baseline)
    each = samples.each
    if np.shape(sds) not in ((), (len(each),)):
        raise InputError(
            f"sd is one number, or one for each sample, of which there are {len(each)}"
        )
    errors = [s / np.sqrt(one.n) for s, one in zip(np.resize(sds, len(each)), each, strict=True)]
    estimate, error = _estimate(each), np.hypot.reduce(errors)
    pivot = Pivot(
        "z test",
        "mean" if len(each) == 1 else "difference",
        estimate,
        (estimate - null) / error,
        inf + np.zeros_like(error),
        Normal.unchecked(mean=estimate, sd=error),
        _too_small(each, 1),
    )
    return Result(pivot, samples, null, alternative, data)


@quiet
def variance_test(
    x: object,
    null: float | None = None,
    mean: float | None = None,
    alternative: Alternative = "two-sided",
    *,
    data: object = None,
    by: object = None,
    where: str | None = None,
    unit: str | Sequence[str] | None = None,
    weights: object = None,
    force: bool = False,
) -> Result:
    """The chi-squared test that the variance of a normal sample is `null`, which is required.

    Squares are taken about the `mean` if that is known, with n degrees of freedom, and else about
    the sample's own, with n − 1. The other arguments are those of `t_test`.

    >>> variance_test([1, 2, 3, 6], null=2).statistic
    7.0
    """
    if null is None:
        raise InputError("a variance test needs the variance under the null hypothesis, as null=")
    null = constant(POSITIVE, "null", null)
    samples = gather(x, None, False, Rows(data, by, where, unit, weights, force))
    ((df, centre, squares),) = samples.each
    if mean is None:
        df = df - 1
    else:
        squares = squares + df * (centre - constant(REAL, "mean", mean)) ** 2
    pivot = Pivot(
        "chi-squared test",
        "variance",
        squares / df,
        squares / null,
        df,
        InverseGamma.unchecked(shape=df / 2, scale=squares / 2),
        [*_too_small(samples.each, 2 if mean is None else 1), (squares == 0, _NO_VARIANCE)],
    )
    return Result(pivot, samples, null, alternative, data)


def _pooled(name: str, quantity: str, each: Sequence[Sample], null: float) -> Pivot:
    """One sample, or two that share a variance."""
    estimate, df = _estimate(each), sum(sample.n - 1 for sample in each)
    squares, n = sum(sample.squares for sample in each), 1 / sum(1 / sample.n for sample in each)
    error = np.sqrt(squares / df) / np.sqrt(n)
    faults = [
        *_too_small(each, 1),
        (df < 1, f"the sample is too small: it needs {len(each) + 1} observations in all"),
        (squares == 0, _NO_VARIANCE),
    ]
    confidence = StudentT.unchecked(df=df, location=estimate, scale=error)
    statistic = (estimate - null) / error
    return Pivot(name, quantity, estimate, statistic, df, confidence, faults, effective_n=n)


def _welch(each: Sequence[Sample], null: float) -> Pivot:
    """Satterthwaite's degrees of freedom, from shares of the variance so that no unit enters."""
    errors = [np.sqrt(squares / (n - 1)) / np.sqrt(n) for n, _, squares in each]
    estimate, error, sides = _estimate(each), np.hypot(*errors), [*zip(each, errors, strict=True)]
    df = 1 / sum((part / error) ** 4 / (sample.n - 1) for sample, part in sides)
    return Pivot(
        "Welch t test",
        "difference",
        estimate,
        (estimate - null) / error,
        df,
        StudentT.unchecked(df=df, location=estimate, scale=error),
        [*_too_small(each, 2), (error == 0, _NO_VARIANCE)],
        tuple(StudentT.unchecked(df=s.n - 1, location=s.mean, scale=part) for s, part in sides),
    )


def _estimate(each: Sequence[Sample]) -> Floats:
    return each[0].mean - each[1].mean if len(each) == 2 else each[0].mean


def _too_small(each: Sequence[Sample], least: int) -> list[tuple[Flags, str]]:
    names = ["the sample"] if len(each) == 1 else ["x (the arm)", "y (the baseline)"]
    need = "is too small: it is empty" if least == 1 else "is too small: it needs 2 observations"
    return [(sample.n < least, f"{name} {need}") for name, sample in zip(names, each, strict=True)]
