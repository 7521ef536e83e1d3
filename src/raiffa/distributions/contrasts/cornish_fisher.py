"""Quantiles of a difference of nearly normal variables, by the Cornish-Fisher expansion.

Cumulants add over independent terms. With five of them, the expansion (Abramowitz and Stegun,
26.2.49) is usually so close that a search for the exact quantile needs one value of the cdf.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.core.continuous import Continuous

# The five-point Gauss-Hermite rule, with its nodes given as levels of the normal cdf.
_SQUARES = 5 + np.sqrt(10) * np.array([1, -1])
_NODES = np.r_[-np.sqrt(_SQUARES), 0.0, np.sqrt(_SQUARES[::-1])]
_LEVELS, _WEIGHTS = special.ndtr(_NODES), 4.8 / (_NODES**4 - 6 * _NODES**2 + 3) ** 2
# The expansion is used up to this skewness and excess kurtosis of each term, and this probit.
_MAX_SHAPE, _MAX_PROBIT = 0.5, 3.5


class Expansion(NamedTuple):
    """An approximate quantile, which is NaN where the expansion is not to be trusted.

    `curvature` bounds |x″ / x′| there, for the quantile x as a function of its probit.
    """

    quantile: Floats
    curvature: Floats
    sd: Floats


def expand_difference(
    x: Continuous, y: Continuous, z: Floats, transform: Callable[[Array], Array] = np.asarray
) -> Expansion:
    """The quantile of transform(X) − transform(Y) at the probit z."""
    pairs = zip(_cumulants(x, transform), _cumulants(y, transform), strict=True)
    mean, variance, *higher = (a - b if k % 2 else a + b for k, (a, b) in enumerate(pairs, 1))
    sd = np.sqrt(variance)
    skew, kurtosis, fifth = (cumulant / sd**k for k, cumulant in enumerate(higher, 3))
    z = np.where(np.abs(z) <= _MAX_PROBIT, z, np.nan)
    he2, he3, he4 = z * z - 1, z * (z * z - 3), z * z * (z * z - 6) + 3  # Hermite polynomials.
    first, square = skew * (he2 / 6), skew * skew
    second = kurtosis * (he3 / 24) - square * ((2 * he3 + z) / 36)
    third = fifth * (he4 / 120) - skew * kurtosis * ((he4 + he2) / 24)
    third += skew * square * ((12 * he4 + 19 * he2) / 324)
    curvature = 0.01 + abs(skew) / 3 + abs(kurtosis) + square + 0 * z
    return Expansion(mean + sd * (z + first + second + third), curvature, sd)


def _cumulants(d: Continuous, transform: Callable[[Array], Array]) -> list[Array]:
    """The first five cumulants of transform(X), or NaN unless it is nearly normal.

    The quantile is a smooth function of its probit, so its powers are averaged by Gauss-Hermite.
    """
    x = transform(np.asarray(d._quantile(_LEVELS.reshape(-1, *[1] * len(d.batch_shape)), False)))
    x = np.moveaxis(x, 0, -1)
    mean = x @ _WEIGHTS
    deviation = x - mean[..., None]
    square = deviation * deviation
    powers = square, square * deviation, square * square, square * square * deviation
    variance, third, fourth, fifth = (power @ _WEIGHTS for power in powers)
    fourth, fifth = fourth - 3 * variance**2, fifth - 10 * third * variance
    shape = np.maximum(abs(third) / variance**1.5, abs(fourth) / variance**2)
    return [mean, np.where(shape < _MAX_SHAPE, variance, np.nan), third, fourth, fifth]
