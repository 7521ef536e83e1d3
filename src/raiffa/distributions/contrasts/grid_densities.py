"""Densities at the many nodes of a fixed grid, as one exact value times a cheap ratio to it.

Their error is small beside the density's peak, which is what a grid needs, but not in far tails.
"""

from functools import singledispatch

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine
from raiffa.distributions.families.beta import Beta, LogitBeta
from raiffa.distributions.families.gamma import Gamma, LogGamma
from raiffa.numerics import beta

# The exponential of more than this in size is close to overflow or underflow.
_LARGEST_EXPONENT = 700.0


@singledispatch
def density_on_grid(d: Continuous, x: Array) -> Array:
    """The density at points x, whose shape includes the batch's."""
    return np.asarray(d.pdf(x))


@density_on_grid.register
def _of_beta(d: Beta, x: Array) -> Array:
    """The density at the mean m, times (x / m)^(a − 1) ((1 − x) / (1 − m))^(b − 1)."""
    a, b = d._alpha, d._beta
    mean = a / (a + b)
    # Both powers come from one rounded ratio to the mean, whose error then cancels.
    ratio, inside = _ratio_to_mean(x, mean, 1.0)
    logs = ratio - 1
    logs *= mean / (mean - 1)
    np.log1p(logs, out=logs)
    logs *= b - 1
    return _times_power(logs, ratio, a - 1, beta.logpdf(mean, a, b), inside)


@density_on_grid.register
def _of_gamma(d: Gamma, x: Array) -> Array:
    """The density at the mean m, times (x / m)^(shape − 1) exp(shape × (1 − x / m))."""
    ratio, inside = _ratio_to_mean(x, mean := d.mean(), np.inf)
    return _times_power((1 - ratio) * d._shape, ratio, d._shape - 1, d.logpdf(mean), inside)


def _ratio_to_mean(x: Array, mean: Floats, upper: float) -> tuple[Array, Flags]:
    """x / mean, and whether x is between 0 and `upper`. Where it is not, the ratio is 1."""
    if x.min(initial=upper) > 0 and x.max(initial=0.0) < upper:
        return x / mean, True
    inside = (x > 0) & (x < upper)
    return np.where(inside, x, mean) / mean, inside


def _times_power(logs: Array, base: Array, power: Floats, constant: Floats, inside: Flags) -> Array:
    """exp(logs + constant) × base^power where `inside` and 0 elsewhere, computed in place."""
    np.log(base, out=base)
    base *= power
    logs += base
    logs += constant
    _exponentiate(logs)
    return logs if inside is True else logs * inside


@singledispatch
def write_density(
    d: Continuous, centre: Array, offsets: Array, jacobian: Array, out: Array
) -> None:
    """Write into `out` an unconstrained density at `centre` + `offsets`, times the `jacobian`."""
    out[...] = d.logpdf(centre + offsets)
    _exponentiate(out)
    out *= jacobian


@write_density.register
def _of_transformed(
    d: TransformedContinuous, centre: Array, offsets: Array, jacobian: Array, out: Array
) -> None:
    """An affine transform is undone, so that the base's quick formula serves."""
    base, transform = d._base_and_transform()
    if isinstance(transform, Affine):
        scale = transform.scale
        z = np.asarray(transform.inverse(centre))
        write_density(base, z, offsets / scale, jacobian / abs(scale), out)
    else:
        write_density.dispatch(object)(d, centre, offsets, jacobian, out)


@write_density.register
def _of_log_gamma(d: LogGamma, centre: Array, offsets: Array, jacobian: Array, out: Array) -> None:
    """The log ratio to the centre is shape × offset − exp(centre) × (exp(offset) − 1)."""
    np.multiply(np.expm1(offsets), -np.exp(centre) / d._shape, out=out)
    out += offsets
    _from_log_ratio(out, d._shape, d.logpdf(centre), jacobian)


@write_density.register
def _of_logit_beta(
    d: LogitBeta, centre: Array, offsets: Array, jacobian: Array, out: Array
) -> None:
    """The log ratio to the centre is a × offset − (a + b) log(1 + p (exp(offset) − 1)).

    There p = expit(centre). If that is over a half the density is reflected first, which keeps
    the terms small and so their sum exact.
    """
    a, b, is_low = d._alpha, d._beta, centre < 0
    offsets = offsets if is_low.all() else offsets * np.where(is_low, 1.0, -1.0)
    # The logarithm is linear in the offset long before the exponential overflows.
    overflows = offsets.max(initial=0.0) > _LARGEST_EXPONENT
    capped = np.minimum(offsets, _LARGEST_EXPONENT) if overflows else offsets
    log_term = np.log1p(np.expm1(capped) / (1 + np.exp(abs(centre))))
    if overflows:
        log_term += offsets - capped
    np.multiply(offsets, np.where(is_low, a, b) / (a + b), out=out)
    out -= log_term
    _from_log_ratio(out, a + b, beta.logit_logpdf(centre, a, b), jacobian)


def _from_log_ratio(ratio: Array, multiplier: Floats, at_centre: Floats, jacobian: Array) -> None:
    """Overwrite `ratio` with exp(at_centre + multiplier × ratio) × jacobian."""
    ratio *= multiplier
    ratio += at_centre
    _exponentiate(ratio)
    ratio *= jacobian


def _exponentiate(logs: Array) -> None:
    """Overwrite logs with their exponentials, with 0 where those underflow, which is slow."""
    if logs.min(initial=0.0) > -_LARGEST_EXPONENT:
        np.exp(logs, out=logs)
    else:
        np.exp(np.maximum(logs, -_LARGEST_EXPONENT, out=logs), out=logs)
        logs -= np.exp(-_LARGEST_EXPONENT)
