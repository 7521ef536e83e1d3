"""Quantiles of a continuous distribution, by Newton's method on the probit of its cdf.

The search uses the log of the smaller tail, so it is right however far out the quantile is. For a
cdf that has only absolute accuracy, see `numerics.probit`.
"""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.core.scalar import Scalar
from raiffa.numerics import normal, roots

Solved = TypeVar("Solved", bound=Scalar)


class QuantileSearch(NamedTuple):
    """Where to seek a quantile.

    Attributes:
        start: the first guess.
        least, most: bounds on the quantile.
        last_step: a Newton step so small that, once it is taken, the quantile is found.
    """

    start: Floats
    least: Floats
    most: Floats
    last_step: Floats


def invert_cdf(
    d: Solved, q: Floats, upper: bool, plan: Callable[[Solved, Floats, bool], QuantileSearch]
) -> Floats:
    """The x whose upper or lower tail probability is q.

    Each level is solved in its smaller tail, which has the more digits. So `plan(d, tail, upper)`
    is asked only about a tail of at most ½.
    """

    def solve(d: Solved, tail: Floats, upper: bool) -> Floats:
        return solve_tail(d, tail, upper, plan(d, tail, upper))

    above_median = np.not_equal(q > 0.5, upper)
    in_upper, in_lower = partial(solve, upper=True), partial(solve, upper=False)
    return d._branch(above_median, in_upper, in_lower, np.minimum(q, 1 - q))


def solve_tail(d: Scalar, tail: Floats, upper: bool, search: QuantileSearch) -> Floats:
    """The x at which the upper or lower tail probability is `tail`.

    The equation is solved for the probit of that tail, which is nearly linear in x.
    """
    shape = d._shape_with("q", tail)
    is_flat = not d.batch_shape or (d.batch_shape == shape and len(shape) == 1)
    members = d if is_flat else d.flattened(shape)
    size = prod(shape)

    def probit_error(
        x: Array, batch_index: Array, target: Array, last_step: Array
    ) -> tuple[Array, Array]:
        unsolved = members[batch_index] if d.batch_shape and batch_index.size < size else members
        probit = special.ndtri_exp(unsolved._probability(x, upper, log=True))
        slope = np.exp(unsolved.log_density(x) - normal.logpdf(probit))
        error = target - probit if upper else probit - target
        # Beside a pole of the density, a step is tiny however far off the root is. A NaN slope
        # makes the solver bisect.
        at_pole = (abs(error) > 1e-4) & (abs(error) < 2 * slope * (last_step + 1e-15 * abs(x)))
        return error, np.where(at_pole, np.nan, slope)

    everyone: Array = np.arange(size).reshape(shape)
    start, least, most, last_step = search
    return roots.solve(
        probit_error,
        np.where(np.isfinite(start), start, 0.0),
        least,
        most,
        args=(everyone, special.ndtri(tail), last_step),
        scale=1e5 * last_step,
        tolerance=1e-5,
    )
