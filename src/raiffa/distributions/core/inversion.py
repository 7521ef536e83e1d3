"""Quantiles of a continuous distribution whose probabilities are costly, from a good start."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.core.domains import anywhere
from raiffa.distributions.core.scalar import Scalar
from raiffa.numerics import normal, roots


class QuantileSearch(NamedTuple):
    """Where to start, the bounds, and a step so small that the root is found once it is taken."""

    start: Floats
    least: Floats
    most: Floats
    last_step: Floats


def invert_cdf(
    d: Scalar, q: Floats, upper: bool, plan: Callable[[Any, Floats, bool], QuantileSearch]
) -> Floats:
    """The x whose upper or lower tail is q, given `plan(d, tail, upper)` for a tail of at most ½.

    The equation is solved for that tail's normal score, which is nearly linear in x.
    """
    x, high = np.full(d._shape_with("q", q), np.nan), np.not_equal(q > 0.5, upper)
    for side in (False, True):
        if anywhere(rows := high == side):
            x = d._evaluate_where(
                rows, x, partial(_solve, upper=side, plan=plan), np.minimum(q, 1 - q)
            )
    return x


def _solve(
    d: Any, tail: Floats, upper: bool, plan: Callable[[Any, Floats, bool], QuantileSearch]
) -> Floats:
    shape = d._shape_with("q", tail)
    members = (
        d.flattened(shape) if d.batch_shape and (d.batch_shape != shape or len(shape) > 1) else d
    )

    def gap(x: Array, rows: Array, target: Array, last_step: Array) -> tuple[Array, Array]:
        law = members[rows] if d.batch_shape and rows.size < everyone.size else members
        score = special.ndtri_exp(law._probability(x, upper, log=True))
        slope = np.exp(law.logpdf(x) - normal.logpdf(score))
        miss = target - score if upper else score - target
        # Beside a pole of the density, a step is tiny however far off the root is.
        is_pole = (abs(miss) > 1e-4) & (abs(miss) < 2 * slope * (last_step + 1e-15 * abs(x)))
        return miss, np.where(is_pole, np.nan, slope)

    everyone = np.arange(prod(shape)).reshape(shape)
    start, least, most, last_step = plan(d, tail, upper)
    args = everyone, special.ndtri(tail), last_step
    return roots.solve(
        gap, np.nan_to_num(start), least, most, args=args, scale=1e5 * last_step, tolerance=1e-5
    )
