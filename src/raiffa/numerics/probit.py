"""Quantiles from a cdf that is expensive and has an absolute error, by inverting its probit.

The probit Φ⁻¹(F(x)) is nearly linear in x, so Newton's method needs few values of F. This serves
contrasts, whose searches end once the probability is right. Where the tails have relative accuracy,
`distributions.core.inversion` goes on until x itself is.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.numerics import normal, roots
from raiffa.numerics.tolerances import NEWTON_PROBIT

# From points x, and the number of the search that each belongs to, to the probit of the cdf and its
# derivative. A NaN ends that search.
Probit: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]

_LOG_RANGE_OF_DOUBLES = -744.0, 709.78
# Where the probit's slope is this many times more or less than the scale implies, the distribution
# is taken to spread over many decades.
_FAR_FROM_LINEAR = 300.0


class ProbitSearch(NamedTuple):
    """Flat arrays with an entry for each quantile that is sought.

    Attributes:
        target: the probit of its level.
        start: the first guess.
        least, most: the ends of the support.
        scale: a rough standard deviation.
        curvature: a bound on |probit″| / probit′², or NaN if none is known.
    """

    target: Array
    start: Array
    least: Array
    most: Array
    scale: Array
    curvature: Array

    def take(self, which: Array) -> "ProbitSearch":
        """The searches that an index selects."""
        return ProbitSearch(*(field[which] for field in self))


def to_probit(cdf: Floats, pdf: Floats) -> tuple[Array, Array]:
    """Φ⁻¹(cdf), and its derivative."""
    probit = special.ndtri(np.clip(cdf, 0.0, 1.0))
    return probit, pdf * np.exp(-normal.logpdf(probit))


def log_probit_error(
    probit: Array, slope: Array, target: Array, at_pivot: Array
) -> tuple[Array, Array]:
    """The equation for a quantile's log distance y from a pivot, and its derivative in y.

    The probits rise away from the pivot, and `slope` is the first one's derivative in y. The log of
    their distance from the probit `at_pivot` is linear in y for a normal distribution, and also
    beside a pole of the density at the pivot. A pivot that is far in a tail counts as nearer.
    """
    origin = np.maximum(at_pivot, special.ndtri(1e-4 * special.ndtr(target)))
    distance = np.maximum(probit - origin, 0.0)
    return np.log(distance / (target - origin)), slope / distance


def invert_probit(probit: Probit, search: ProbitSearch, *, last_step: float = 1e-7) -> Array:
    """The points at which the probits reach their targets, with convergence judged in probits.

    The result is one Newton step on from a point that misses by at most `last_step`. Where the
    curvature is known, the search may end sooner. A distribution may spread its mass over many
    decades, and a quantile is then sought by its logarithm.
    """
    target, start, least, most, scale, curvature = search
    scale, every = np.clip(np.nan_to_num(scale), 1e-280, 1e280), np.arange(target.size)
    final_steps, last_misses = np.full((2, target.size), np.nan)
    spans_decades = np.zeros(target.size, dtype=bool)

    def miss(x: Array, which: Array) -> tuple[Array, Array]:
        """The error in the probit and its slope; or 0 and 1, once one more step will do."""
        value, slope = probit(x, which)
        value = value - target[which]
        step = np.nan_to_num(value / slope, posinf=0, neginf=0)
        # The probit may curve over the distance from 0, however much less that is than `scale`.
        is_near = (abs(value) <= last_step) & (abs(value * step) <= 1e-10 * abs(x))
        is_near |= _converges_in_one_step(value, last_misses[which], curvature[which])
        is_near &= slope > 0
        last_misses[which] = np.where(abs(value) < 0.05, value, np.nan)
        step, is_near = np.where(is_near, step, 0.0), is_near | (abs(value) <= 1e-12)
        final_steps[which[is_near]] = step[is_near]
        # Beside a pole, a step is tiny however far off the root is. With no slope, it is bisected.
        slope = np.where((abs(value) > 1e-4) & (abs(value) < 1e-15 * abs(x) * slope), np.nan, slope)
        return np.where(is_near, 0.0, value), np.where(is_near, 1.0, slope)

    def miss_while_linear(x: Array, which: Array) -> tuple[Array, Array]:
        """`miss`, which ends a search that needs long steps where the probit is not linear."""
        (value, slope), sd = miss(x, which), scale[which]
        is_curved = (abs(np.log(slope * sd)) > np.log(_FAR_FROM_LINEAR)) & (abs(value) < 1)
        is_curved |= (x != 0) & (abs(np.log(abs(x) / sd)) > 50)
        is_curved |= (least[which] == 0) & (value > 5 * slope * x)
        spans_decades[which] = stops = is_curved & (abs(value) > 0.1 * slope * abs(x))
        return np.where(stops, 0.0, value), _steep_enough(value, slope, 2 * (sd + abs(x)))

    start = np.where((start == 0) & (least == 0), 1e-300, np.clip(start, -1e300, 1e300))
    start = np.where((least < start) & (start < most), start, np.clip(0.0, least, most))
    x = roots.solve(
        miss_while_linear, start, least, most, args=[every], scale=scale, tolerance=1e-17
    )
    x = np.asarray(x)
    spans_decades |= np.isnan(final_steps) & (abs(np.log10(abs(x) / scale) - 4) > 8)
    if (some := np.flatnonzero(spans_decades)).size:
        so_far = search._replace(start=x, scale=scale).take(some)
        x[some] = _solve_in_logs(lambda x, which: miss(x, some[which]), so_far)
    return np.asarray(x - np.nan_to_num(final_steps))


def _converges_in_one_step(miss: Array, last_miss: Array, curvature: Array) -> Array:
    """Whether the error that Newton's step leaves, half the curvature × miss², is negligible.

    Where no curvature is known, two misses in a row show it: the second over the first's square.
    """
    by_bound = curvature * miss * miss <= 2 * NEWTON_PROBIT
    error_left = abs(miss) * (miss / last_miss) ** 2
    return np.asarray(by_bound | (abs(miss) <= 1e-5) & (error_left <= NEWTON_PROBIT / 20))


def _solve_in_logs(miss: Probit, search: ProbitSearch) -> Array:
    """The roots of `miss`, a probit less its target, by Newton's method on log |x|.

    A root that is too large or too small for a double is infinite, or 0.
    """
    target, near, least, most, scale, _ = search
    at_zero = np.where(least >= 0, -np.inf, np.inf)
    if (signed := np.flatnonzero((least < 0) & (most > 0))).size:
        at_zero[signed] = miss(np.zeros(signed.size), signed)[0]
    sign, logs, beyond = -np.sign(at_zero), np.zeros(target.size), np.zeros(target.size)
    smallest, largest = _LOG_RANGE_OF_DOUBLES

    def error(log: Array, which: Array, sign: Array) -> tuple[Array, Array]:
        size, goal = np.exp(np.clip(log, smallest, largest)), sign * target[which]
        value, slope = miss(sign * size, which)
        probit, origin = goal + sign * value, goal + sign * at_zero[which]
        found, rate = log_probit_error(probit, slope * size, goal, origin)
        rate[(abs(value) > 1e-4) & (abs(found) < 1e-10 * rate)] = np.nan  # As beside a pole.
        is_beyond = np.where(found < 0, log >= largest, log <= smallest) & (value != 0)
        beyond[which] = np.where(is_beyond, -np.inf * found, 0.0)
        found[is_beyond | (value == 0)] = 0.0
        return found, _steep_enough(found, rate, 10 + abs(log))

    if (some := np.flatnonzero(abs(sign) == 1)).size:
        start = np.log(np.where(sign * near > 0, abs(near), scale))[some]
        logs[some] = roots.solve(error, start, args=[some, sign[some]], tolerance=1e-11)
    return np.asarray(sign * np.exp(np.clip(logs, smallest, largest) + beyond))


def _steep_enough(value: Array, slope: Array, longest_step: Array) -> Array:
    """The slope, raised where the cdf is so flat that Newton's step would be longer than this."""
    return np.asarray(np.maximum(slope, abs(value) / longest_step))
