"""Expectations under a continuous distribution, by adaptive quadrature."""

from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.numerics.tolerances import NESTED_QUADRATURE, PROMISED_GRID, TAIL_CUTS

if TYPE_CHECKING:
    from raiffa.distributions.core.continuous import Continuous


def integral(
    d: "Continuous",
    quadrature: Callable[..., Floats],
    integrand: Callable[..., Floats],
    *args: Floats,
    cut: float = 0.0,
) -> Floats:
    """∫ integrand(x, log density of z, *args) dz, where z is the integration scale of `d`.

    `quadrature` is `integrate`, or `log_integrate` if the integrand and the result are logarithms.
    A tail of probability `cut` is left out on each side.
    """
    shape = np.broadcast_shapes(d.batch_shape, *map(np.shape, args))
    variable, to_support = d._integration_scale()
    columns = [np.broadcast_to(arg, shape).ravel() for arg in args]
    lower_quartile, upper_quartile = variable.interval(0.5)
    scales = np.expand_dims(upper_quartile - lower_quartile, -1)
    breakpoints = np.moveaxis(variable._breakpoints(), 0, -1)
    breakpoints = np.broadcast_to(breakpoints, shape + breakpoints.shape[-1:])
    members, transforms = variable.flattened(shape), to_support.flattened(shape)

    def at(z: Array, batch_index: Array) -> Floats:
        x, log_density = transforms[batch_index](z), members[batch_index].logpdf(z)
        return integrand(x, log_density, *(column[batch_index] for column in columns))

    limits = (variable.ppf(cut), variable.isf(cut)) if cut else variable._support()
    return quadrature(at, breakpoints, scales, *limits, tolerance=NESTED_QUADRATURE)


def expectation(
    d: "Continuous", function: Callable[..., Floats], *args: Floats, cut: float = 0.0
) -> Floats:
    """E[function(X, *args)]. The function may be infinite or NaN where the density is 0."""
    from raiffa.numerics.quadrature import integrate

    def integrand(x: Array, log_density: Array, *args: Array) -> Floats:
        density = np.exp(log_density)
        return np.where(density > 0, density * function(x, *args), 0.0)

    return integral(d, integrate, integrand, *args, cut=cut)


def cgf(d: "Continuous", t: Floats) -> Floats:
    """The cumulant generating function, K(t) = log E[exp(tX)], given that it is finite."""
    from raiffa.numerics.quadrature import log_integrate

    def log_integrand(x: Array, log_density: Array, t: Array) -> Floats:
        # An infinite x is the log of a number that under- or overflowed, so |x| is 750 or so. It
        # is ignored where the term would be negligible at that size.
        negligible = (log_density == -inf) | (np.isinf(x) & (log_density + 750 * abs(t) < -40))
        return np.where(negligible, -inf, log_density + t * x)

    return integral(d, log_integrate, log_integrand, t)


def cgf_second_difference(d: "Continuous", t: Floats) -> Floats:
    """K(2t) − 2K(t), which is log(1 + var / mean²) for exp(tX).

    Where the difference cancels, it comes from the moments of exp(tX − K(t)) − 1 instead.
    """

    def from_central_moments(d: "Continuous", t: Floats, log_mean: Floats) -> Floats:
        # The first would be 0 but for the rounding of K(t), which may be large beside the sd.
        first, second = (d._expect_smooth(_relative_deviation, t, log_mean, p) for p in (1.0, 2.0))
        return _second_difference_from(first, second)

    log_mean = d._cgf(t)
    difference = d._cgf(2 * t) - 2 * log_mean
    return d._evaluate_where(difference < 0.01, difference, from_central_moments, t, log_mean)


def cgf_within_cuts(d: "Continuous", t: Floats) -> Floats:
    """`cgf` for t > 0, where the far tails are not known. It is NaN if they would matter."""
    return t * d.median() + np.log1p(_deviation_within_cuts(d, t, 1.0))


def cgf_second_difference_within_cuts(d: "Continuous", t: Floats) -> Floats:
    """`cgf_second_difference` in the same way."""
    first, second = (_deviation_within_cuts(d, t, power) for power in (1.0, 2.0))
    return _second_difference_from(first, second)


def _second_difference_from(first: Floats, second: Floats) -> Floats:
    """K(2t) − 2K(t), from the first two moments of `_relative_deviation` about any origin."""
    return np.log1p((second - first**2) / (1 + first) ** 2)


def _deviation_within_cuts(d: "Continuous", t: Floats, power: float) -> Floats:
    """E[(exp(t (X − median)) − 1)^power], or NaN unless both `TAIL_CUTS` give the same."""

    def agreed(d: "Continuous", t: Floats, origin: Floats) -> Floats:
        outer, inner = (
            expectation(d, _relative_deviation, t, origin, power, cut=cut) for cut in TAIL_CUTS
        )
        spread = _relative_deviation(d.isf(0.16), t, origin, power)
        is_agreed = np.abs(outer - inner) < PROMISED_GRID * np.maximum(spread, np.abs(inner))
        return np.where(is_agreed, outer, np.nan)

    origin = t * d.median()
    stays_finite = _relative_deviation(d.isf(min(TAIL_CUTS)), t, origin, power) < 1e300
    return d._evaluate_where(stays_finite, np.nan, agreed, t, origin)


def _relative_deviation(x: Floats, t: Floats, origin: Floats, power: Floats) -> Floats:
    """(exp(tx) / exp(origin) − 1)^power."""
    return special.expm1(t * x - origin) ** power
