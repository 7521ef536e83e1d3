"""Quantiles from a cdf that is expensive and has an absolute error, by inverting its probit.

The probit Φ⁻¹(F(x)) is nearly linear in x, so Newton's method needs few values of F.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.numerics import normal, roots
from raiffa.numerics.tolerances import NEWTON_PROBIT

_LOG_RANGE_OF_DOUBLES = -746.0, 710.0


def to_probit(cdf: Array, pdf: Array) -> tuple[Array, Array]:
    """Φ⁻¹(cdf), and its derivative."""
    probit = special.ndtri(np.clip(cdf, 0.0, 1.0))
    return probit, pdf * np.exp(-normal.logpdf(probit))


def invert_probit(
    probit: Callable[[Array, Array], tuple[Array, Array]],
    target: Array,
    start: Array,
    least: Floats,
    most: Floats,
    scale: Array,
    curvature: Array | None = None,
    *,
    last_step: float = 1e-7,
) -> Array:
    """The flat points at which the probits reach their targets, with convergence judged in probits.

    `probit(x, which)` gives the probit of the cdf and its derivative, for the points numbered
    `which`. A NaN ends that search. The result is one Newton step on from a point that misses by at
    most `last_step`. A distribution may spread its mass over many decades, so a root that is not
    found and lies very near 0 or very far out is sought again by its logarithm.

    Where a bound on |probit″| / probit′² is known, it is given as `curvature`. A Newton step leaves
    an error of half that times the square of the miss, so the search may then end sooner.
    """
    final_steps = np.full(target.size, np.nan)

    def miss(x: Array, which: Array) -> tuple[Array, Array]:
        value, slope = probit(x, which)
        value = value - target[which]
        step = np.nan_to_num(value / slope, posinf=0, neginf=0)
        # The probit may curve over the distance from 0, however much less that is than `scale`.
        is_near = (abs(value) <= last_step) & (abs(value * step) <= 1e-10 * abs(x)) & (slope > 0)
        if curvature is not None:
            is_near |= (curvature[which] * value * value <= 2 * NEWTON_PROBIT) & (slope > 0)
        step, is_near = np.where(is_near, step, 0.0), is_near | (abs(value) <= 1e-12)
        final_steps[which[is_near]] = step[is_near]
        return np.where(is_near, 0.0, value), np.where(is_near, 1.0, slope)

    def miss_in_logs(log: Array, which: Array, sign: Array) -> tuple[Array, Array]:
        value, slope = miss(sign * np.exp(log), which)
        return sign * value, slope * np.exp(log)

    scale, every = np.clip(np.nan_to_num(scale), 1e-280, 1e280), np.arange(target.size)
    start = np.where((least < start) & (start < most), start, np.clip(0.0, least, most))
    x = np.asarray(
        roots.solve(miss, start, least, most, args=[every], scale=scale, tolerance=1e-17)
    )
    lost = np.flatnonzero(np.isnan(final_steps) & (abs(np.log10(abs(x) / scale) - 4) > 8))
    if lost.size:
        sign, is_tiny = -np.sign(miss(np.zeros(lost.size), lost)[0]), abs(x[lost]) < scale[lost]
        first = np.log(np.where(is_tiny & (sign * x[lost] > 0), abs(x[lost]), scale[lost]))
        logs = roots.solve(
            miss_in_logs, first, *_LOG_RANGE_OF_DOUBLES, args=[lost, sign], tolerance=1e-11
        )
        x[lost] = sign * np.exp(np.where(logs > 709.78, np.inf, logs))
    x -= np.nan_to_num(final_steps)
    return x
