"""Sums of many terms that are a smooth function of their index."""

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Integrand, integrate
from raiffa.numerics.tolerances import QUADRATURE

_MAX_TERMS = 4096
# With the midpoint rule's integral, these weights on the four terms about an edge complete a sum.
_EULER_MACLAURIN = np.array([17, -291, 291, -17]) / 5760
# Further out, terms that are made of log-gammas cancel to noise.
_LARGEST_INDEX = 1e8


@quiet
def sum_series(
    terms: Integrand,
    centre: Array,
    first: Array,
    last: Array,
    *,
    radius: int = 64,
    tolerance: float = QUADRATURE,
    unit: Floats = 0.0,
) -> Array:
    """Σ terms(k) from `first` to `last`: one by one within `radius` of `centre`, then an integral.

    `terms(k, batch_index)` is an integrand, and the arrays have one entry for each sum. The
    integral is completed by the Euler-Maclaurin formula. The error of an extrapolated tail is
    relative to `unit`, where that is larger than the sum.

    >>> one = np.ones(1)
    >>> np.sqrt(6 * sum_series(lambda k, batch_index: k**-2.0, one, one, np.inf * one))
    array([3.14159265])
    """
    if (span := np.max(last - first, initial=0)) <= _MAX_TERMS:
        radius = int(span) + 1
    k = centre[:, None] + np.arange(-radius - 2, radius + 3)
    inside = np.nonzero((first[:, None] <= k) & (k <= last[:, None]))
    values = np.zeros(k.shape)
    values[inside] = np.ravel(terms(k[inside][:, None], inside[0][:, None]))
    total: Array = values.sum(axis=1)
    for side, end, outer in ((-1, first, values[:, 3::-1]), (1, last, values[:, -4:])):
        goes_on = (side * (end - centre) > radius + 2) & (abs(outer[:, -1]) > 1e-30 * abs(total))
        if (at := np.flatnonzero(goes_on)).size:
            start, stop = side * centre[at] + radius + 0.5, side * end[at] + 0.5
            size = np.maximum(abs(total), unit)[at]
            rest = _tail_integral(_as_tail(terms, side, at), start, stop, size, tolerance)
            total[at] += rest + outer[at] @ _EULER_MACLAURIN - outer[at, 2:].sum(axis=1)
    return total


def _as_tail(terms: Integrand, side: int, chosen: Array) -> Integrand:
    """The terms of the chosen sums, reflected for the lower side so that the index rises."""
    return lambda k, batch_index: terms(side * k, chosen[batch_index])


def _tail_integral(f: Integrand, start: Array, stop: Array, size: Array, tolerance: float) -> Array:
    """∫ f, where an infinite tail is extrapolated from the cutoff on, if it is a power law."""
    cutoff = np.maximum(_LARGEST_INDEX, 1e4 * abs(start))
    heights = np.transpose(f(np.outer(cutoff, np.exp([-2, -1, 0])), np.arange(len(start))[:, None]))
    orders = np.where(heights[-1] == 0, 1.0, -np.diff(np.log(abs(heights)), axis=0) - 1)
    # Two estimates of the integral beyond the cutoff, from the order at two places.
    rough, beyond = heights[-1] * cutoff / orders
    is_known = (orders > 1e-4).all(axis=0) & np.isinf(stop)
    is_known &= abs(rough - beyond) <= tolerance * (size + abs(beyond))
    stop = np.where(is_known, cutoff, stop)
    near = integrate(f, start[:, None], 64, start, stop, tolerance=tolerance)
    return np.asarray(near + np.where(is_known, beyond, 0.0))
