"""Quantiles from a cdf that is costly, and good only to some absolute error."""

from collections.abc import Callable

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.numerics import normal, roots

_LOGS = -746.0, 710.0


def to_probit(cdf: Array, pdf: Array) -> tuple[Array, Array]:
    """The normal score of a cdf, and its slope."""
    score = special.ndtri(np.clip(cdf, 0.0, 1.0))
    return score, pdf * np.exp(-normal.logpdf(score))


def invert_probit(
    scores: Callable[[Array, Array], tuple[Array, Array]],
    target: Array,
    start: Array,
    least: Floats,
    most: Floats,
    scale: Array,
    *,
    last_step: float = 1e-7,
) -> Array:
    """The flat points at which normal scores reach their targets, judged by the scores alone.

    `scores(x, at)` gives the score of each cdf and its slope, for the points numbered `at`; a NaN
    ends that search. A root is one Newton step from a miss of at most `last_step`. A law may spread
    its mass over many decades, so a root that is lost near 0 or far out is sought by its logarithm.
    """
    steps = np.full(target.size, np.nan)

    def gap(x: Array, at: Array) -> tuple[Array, Array]:
        score, slope = scores(x, at)
        miss = score - target[at]
        step = np.nan_to_num(miss / slope, posinf=0, neginf=0)
        # Such a law bends over the distance from 0, however much less that is than its width.
        near = (abs(miss) <= last_step) & (abs(miss * step) <= 1e-10 * abs(x)) & (slope > 0)
        step, near = np.where(near, step, 0.0), near | (abs(miss) <= 1e-12)
        steps[at[near]] = step[near]
        return np.where(near, 0.0, miss), np.where(near, 1.0, slope)

    def gap_in_logs(log: Array, at: Array, sign: Array) -> tuple[Array, Array]:
        miss, slope = gap(sign * np.exp(log), at)
        return sign * miss, slope * np.exp(log)

    scale = np.clip(np.nan_to_num(scale), 1e-280, 1e280)
    start = np.where((least < start) & (start < most), start, np.clip(0.0, least, most))
    x: Array = roots.solve(
        gap, start, least, most, args=[np.arange(target.size)], scale=scale, tolerance=1e-17
    )
    lost = np.flatnonzero(np.isnan(steps) & (abs(np.log10(abs(x) / scale) - 4) > 8))
    if lost.size:
        sign, tiny = -np.sign(gap(np.zeros(lost.size), lost)[0]), abs(x[lost]) < scale[lost]
        first = np.log(np.where(tiny & (sign * x[lost] > 0), abs(x[lost]), scale[lost]))
        logs = roots.solve(gap_in_logs, first, *_LOGS, args=[lost, sign], tolerance=1e-11)
        x[lost] = sign * np.exp(np.where(logs > 709.78, np.inf, logs))
    x -= np.nan_to_num(steps)
    return x
