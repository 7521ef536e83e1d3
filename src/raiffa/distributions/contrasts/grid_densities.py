"""Densities at the many nodes of a fixed grid, by way of one exact value for each law.

They are right beside the density's peak, which is what a grid needs, but not in its far tails.
"""

from functools import singledispatch
from typing import Any

import numpy as np

from raiffa._typing import Array
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine
from raiffa.distributions.families.beta import Beta, LogitBeta
from raiffa.distributions.families.gamma import Gamma, LogGamma
from raiffa.numerics import beta

_NIL = -700.0


@singledispatch
def density(law: Any, x: Array) -> Array:
    """The density at x, which spans the batch."""
    return np.asarray(law.pdf(x))


@density.register
def _of_beta(law: Beta, x: Array) -> Array:
    (a, b), mean = law.parts, law.mean()
    inside = (x > 0) & (x < 1)
    # Both terms come from one rounded share, whose error then cancels.
    share = np.where(inside, x, mean) / mean
    logs = np.log1p((share - 1) * (mean / (mean - 1)))
    logs *= b - 1
    return _with_power(logs, share, a - 1, beta.logpdf(mean, a, b), inside)


@density.register
def _of_gamma(law: Gamma, x: Array) -> Array:
    (shape, _), mean, inside = law.parts, law.mean(), x > 0
    share = np.where(inside, x, mean) / mean
    return _with_power((1 - share) * shape, share, shape - 1, law.logpdf(mean), inside)


def _with_power(logs: Array, share: Array, power: Array, constant: Array, inside: Array) -> Array:
    """exp(logs + constant) × share^power where `inside`, computed in place."""
    np.log(share, out=share)
    share *= power
    logs += share
    logs += constant
    _exponentiate(logs)
    logs *= inside
    return logs


@singledispatch
def write_weighted(line: Any, centre: Array, steps: Array, slope: Array, out: Array) -> None:
    """Write the density of a law on the line at `centre` + `steps`, times `slope`."""
    out[...] = line.logpdf(centre + steps)
    _exponentiate(out)
    out *= slope


@write_weighted.register
def _of_image(
    line: TransformedContinuous, centre: Array, steps: Array, slope: Array, out: Array
) -> None:
    base, step = line._base_and_transform()
    if isinstance(step, Affine):
        write_weighted(base, step.inverse(centre), steps / step.scale, slope / abs(step.scale), out)
    else:
        write_weighted.dispatch(object)(line, centre, steps, slope, out)


@write_weighted.register
def _of_log_gamma(line: LogGamma, centre: Array, steps: Array, slope: Array, out: Array) -> None:
    (shape,) = line.parts
    np.multiply(np.expm1(steps), -np.exp(centre) / shape, out=out)
    out += steps
    _from_centre(out, shape, line.logpdf(centre), slope)


@write_weighted.register
def _of_logit_beta(line: LogitBeta, centre: Array, steps: Array, slope: Array, out: Array) -> None:
    a, b = line.parts
    # Stepping towards the nearer end keeps the terms small, and so their sum exact.
    step = steps * np.where(centre < 0, 1.0, -1.0)
    # The second term is straight long before its exponential overflows.
    short = np.minimum(step, 700.0)
    bend = np.log1p(np.expm1(short) / (1 + np.exp(abs(centre))))
    bend += np.subtract(step, short, out=short)
    np.multiply(step, np.where(centre < 0, a, b) / (a + b), out=out)
    out -= bend
    _from_centre(out, a + b, beta.logit_logpdf(centre, a, b), slope)


def _from_centre(rise: Array, strength: Array, at_centre: Array, slope: Array) -> None:
    """exp(at_centre + strength × rise) × slope, in place."""
    rise *= strength
    rise += at_centre
    _exponentiate(rise)
    rise *= slope


def _exponentiate(logs: Array) -> None:
    """In place. NumPy is many times slower where it underflows, so those values are made 0."""
    if logs.min(initial=0.0) > _NIL:
        np.exp(logs, out=logs)
    else:
        np.exp(np.maximum(logs, _NIL, out=logs), out=logs)
        logs -= np.exp(_NIL)
