"""Nonparametric estimates of a survival curve, which plots set beside a model's."""

from math import inf
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array

_MAX_ITERATIONS, _TOLERANCE = 5000, 1e-7


class SurvivalSteps(NamedTuple):
    """The estimate of P(X > age), which changes only at these `ages`.

    Attributes:
        are_bounds: whether the failures are known only to have come by those ages.
    """

    ages: Array
    survival: Array
    are_bounds: bool = False


def kaplan_meier(x: Array, upper: Array, entry: Array, weights: Array) -> SurvivalSteps:
    """The product-limit estimate, for rows that are exact (`upper` is x) or censored on the right.

    A row is at risk after its `entry` and up to its x.

    >>> x, upper = np.array([1.0, 2, 3, 4]), np.array([1, np.inf, 3, 4])
    >>> kaplan_meier(x, upper, np.zeros(4), np.ones(4)).survival
    array([0.75 , 0.375, 0.   ])
    """
    is_failure = upper == x
    ages, places = np.unique(x[is_failure], return_inverse=True)
    failures = np.bincount(places, weights[is_failure], len(ages))
    # A row that fails as it enters is at risk for that instant.
    entry = np.where(is_failure & (entry == x), np.nextafter(x, -inf), entry)
    first, stop = ages.searchsorted(entry, "right"), ages.searchsorted(x, "right")
    at_risk = _covering(first, stop, weights, len(ages))
    return SurvivalSteps(ages, np.cumprod(np.maximum(1 - failures / at_risk, 0.0)))


def turnbull(x: Array, upper: Array, entry: Array, weights: Array) -> SurvivalSteps:
    """The maximum likelihood estimate for values in (x, upper], by Turnbull's (1976) iteration.

    Each round shares every row's weight among the ages that it allows, and adds the subjects that
    a late row implies were lost before they could enter. Mass within an interval is put at its end.
    """
    ages = np.unique(np.r_[upper, inf])
    first = np.where(upper == x, ages.searchsorted(x), ages.searchsorted(x, "right"))
    stop = ages.searchsorted(upper, "right")
    entered = np.minimum(ages.searchsorted(entry, "right"), first)
    mass = np.full(len(ages), 1 / len(ages))
    for _ in range(_MAX_ITERATIONS):
        beyond = np.r_[mass[::-1].cumsum()[::-1], 0.0]
        seen = _covering(first, stop, weights / (beyond[first] - beyond[stop]), len(ages))
        lost = _covering(0 * entered, entered, weights / beyond[entered], len(ages))
        expected = mass * (seen + lost)
        mass, before = expected / expected.sum(), mass
        if abs((mass - before).cumsum()).max() < _TOLERANCE:
            break
    return SurvivalSteps(ages[:-1], mass[::-1].cumsum()[::-1][1:], are_bounds=True)


def _covering(first: Array, stop: Array, weights: Array, size: int) -> Array:
    """At each of `size` positions, the total weight of the ranges from `first` up to `stop`."""
    changes = np.bincount(first, weights, size + 1) - np.bincount(stop, weights, size + 1)
    return changes.cumsum()[:size]
