"""What a fixed grid needs of an unconstrained density: where its mass is, and if it is smooth."""

from functools import singledispatch
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.families.gamma import LogGamma
from raiffa.distributions.families.normal import StandardNormal, StandardT
from raiffa.distributions.integrated.numerical import Tabulated
from raiffa.distributions.mixtures.mixture import Mixture, as_mixture
from raiffa.numerics.elementwise import everywhere
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS, EffectiveSupport
from raiffa.numerics.tolerances import OUTSIDE_MASS

if TYPE_CHECKING:
    from raiffa.distributions.mixtures.continuous import ContinuousMixture

# The drop in log density, and the normal score, beyond which a tail holds `OUTSIDE_MASS`.
_DROP = -np.log(OUTSIDE_MASS)
_SCORE = -special.ndtri(OUTSIDE_MASS)
_FEW_COMPONENTS = 16


@singledispatch
def effective_support(d: Continuous) -> EffectiveSupport:
    """Where `d` has its mass, by quantiles or a quicker bound. Fields broadcast to the batch."""
    if is_small_mixture(d) and (mixture := as_mixture(d))._has_no_ends():
        return _of_components(mixture)
    levels = np.reshape([OUTSIDE_MASS, 0.16], (2,) + (1,) * len(d.batch_shape))
    (lower, left), (upper, right) = np.asarray(d.ppf(levels)), np.asarray(d.isf(levels))
    return EffectiveSupport(lower, left / 2 + right / 2, SCALE_IN_SDS * (right - left) / 2, upper)


@effective_support.register
def _of_transformed(d: TransformedContinuous) -> EffectiveSupport:
    """The base's effective support, transformed, if the base is on the whole real line."""
    base, transform = d._base_and_transform()
    if not has_no_ends(base):
        return effective_support.dispatch(Continuous)(d)
    lower, centre, scale, upper = effective_support(base)
    first, last = d._transform_interval((lower, upper))
    scale = scale * np.exp(transform.log_jacobian(centre))
    return EffectiveSupport(*map(np.asarray, (first, transform(centre), scale, last)))


@effective_support.register
def _of_normal(d: StandardNormal) -> EffectiveSupport:
    """By the exact normal quantiles."""
    return EffectiveSupport(*np.array([-_SCORE, 0.0, SCALE_IN_SDS, _SCORE]))


@effective_support.register
def _of_student(d: StandardT) -> EffectiveSupport:
    """By Wallace's (1959) bound on the normal score of a t quantile."""
    radius = np.sqrt(d._df * np.expm1(_SCORE**2 / np.maximum(d._df - 0.5, 0.0)))
    scale = np.minimum(SCALE_IN_SDS, np.sqrt(d._df))
    return EffectiveSupport(-radius, 0 * scale, scale, radius)


@effective_support.register
def _of_log_gamma(d: LogGamma) -> EffectiveSupport:
    """By Chernoff's bound: a tail holds less than the density there, as a share of its peak."""
    return _about_mode(np.log(d._shape), _log_gamma_left(d._shape), _log_gamma_right(d._shape))


@effective_support.register
def _of_logit_beta(d: LogitBeta) -> EffectiveSupport:
    """By Chernoff's bound: a tail holds less than the density there, as a share of its peak."""
    # Each side is the other with the shapes exchanged, so both are found along a first axis.
    a = np.array(np.broadcast_arrays(d._alpha, d._beta))
    b, strength = a[::-1], d._alpha + d._beta
    distance = np.sqrt(_log_gamma_left(a) ** 2 + _log_gamma_right(b) ** 2)
    change = a / strength * np.expm1(-distance)
    drop, slope = a * distance + strength * np.log1p(change), -b * change / (1 + change)
    # The drop is convex in the distance, so one Newton step lands beyond its root.
    return _about_mode(np.log(a[0] / b[0]), *(distance - (drop - _DROP) / slope))


def _of_components(d: "ContinuousMixture") -> EffectiveSupport:
    """The span of a few components, about their mean centre and on their mean scale."""
    fields = np.empty((4, *d.weights.shape))
    for stack, span in d._spans():
        for field, values in zip(fields, effective_support(stack), strict=True):
            field[..., span] = values
    lower, centre, scale, upper = fields
    has_weight = d.weights > OUTSIDE_MASS / 100
    middle = np.sum(d.weights * centre, axis=-1, where=has_weight)
    width = np.hypot(scale, SCALE_IN_SDS * (centre - middle[..., None]))
    return EffectiveSupport(
        lower.min(axis=-1, where=has_weight, initial=np.inf),
        middle,
        np.exp(np.sum(d.weights * np.log(width), axis=-1, where=has_weight)),
        upper.max(axis=-1, where=has_weight, initial=-np.inf),
    )


def is_small_mixture(d: object) -> bool:
    """Whether `d` is a mixture of so few components that they are best taken one at a time."""
    return isinstance(d, Mixture) and d.weights.shape[-1] <= _FEW_COMPONENTS


@singledispatch
def is_analytic(d: object) -> bool:
    """Whether a density on the real line is known to have no kink of any order."""
    if isinstance(d, LogitBeta | LogGamma | StandardNormal | StandardT):
        return True
    if isinstance(d, TransformedContinuous):
        return is_analytic(d._base_and_transform()[0]) and has_no_ends(d)
    if isinstance(d, Tabulated):
        return d.is_analytic or is_analytic(d.source())
    return isinstance(d, Mixture) and all(map(is_analytic, d.stacks))


def has_no_ends(d: Continuous) -> bool:
    """Whether the support is the whole real line."""
    return all(everywhere(np.isinf(end)) for end in d._support())


def _log_gamma_left(shape: Floats) -> Array:
    """A distance below its mode at which a log-gamma density has dropped by at least `_DROP`."""
    drop = _DROP / shape
    return np.asarray(drop + np.sqrt(2 * drop / (1 + 2 * np.sqrt(drop) / 3 + drop / 2)))


def _log_gamma_right(shape: Floats) -> Array:
    """A distance above its mode at which it has dropped by as much."""
    drop = _DROP / shape
    return np.asarray(np.log1p(drop + np.sqrt(2 * drop)))


def _about_mode(mode: Array, below: Array, above: Array) -> EffectiveSupport:
    """The interval that reaches so far below and above the mode, scaled by its steeper side."""
    scale = np.minimum(below, above) * (SCALE_IN_SDS / _SCORE)
    return EffectiveSupport(mode - below, mode, scale, mode + above)
