"""What a fixed grid must know of a law on the line: where its mass lies, and if it is smooth."""

from functools import singledispatch
from typing import Any

import numpy as np
from scipy import special

from raiffa._typing import Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import everywhere
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.families.gamma import LogGamma
from raiffa.distributions.families.normal import StandardNormal, StandardT
from raiffa.distributions.mixtures.mixture import Mixture
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS, EffectiveSupport
from raiffa.numerics.tolerances import OUTSIDE_MASS

_FALL = -np.log(OUTSIDE_MASS)
_SCORE = -special.ndtri(OUTSIDE_MASS)


@singledispatch
def effective_support(line: Continuous) -> EffectiveSupport:
    """By a formula where quantiles would be slow. The fields broadcast to the batch."""
    levels = np.reshape([OUTSIDE_MASS, 0.16], (2,) + (1,) * len(line.batch_shape))
    (lower, left), (upper, right) = line.ppf(levels), line.isf(levels)
    return EffectiveSupport(lower, left / 2 + right / 2, SCALE_IN_SDS * (right - left) / 2, upper)


@effective_support.register
def _of_image(line: TransformedContinuous) -> EffectiveSupport:
    base, step = line._base_and_transform()
    if not _spans_line(base):
        return effective_support.dispatch(Continuous)(line)
    lower, centre, scale, upper = effective_support(base)
    lower, upper = line._transform_interval((lower, upper))
    return EffectiveSupport(lower, step(centre), scale * np.exp(step.log_jacobian(centre)), upper)


@effective_support.register
def _of_normal(line: StandardNormal) -> EffectiveSupport:
    return _symmetric(_SCORE, SCALE_IN_SDS)


@effective_support.register
def _of_student(line: StandardT) -> EffectiveSupport:
    """By Wallace's (1959) bound on the normal score."""
    (df,) = line.parts
    reach = np.sqrt(df * np.expm1(_SCORE**2 / np.maximum(df - 0.5, 0.0)))
    return _symmetric(reach, np.minimum(SCALE_IN_SDS, np.sqrt(df)))


@effective_support.register
def _of_log_gamma(line: LogGamma) -> EffectiveSupport:
    (shape,) = line.parts
    return _about(np.log(shape), _slope_reach(shape), _cliff_reach(shape))


@effective_support.register
def _of_logit_beta(line: LogitBeta) -> EffectiveSupport:
    """By Chernoff's bound: a tail holds less than the density there, as a share of its peak."""
    shapes = np.array(np.broadcast_arrays(*line.parts))
    # Each side is the other's with the shapes exchanged.
    a, b = shapes, shapes[::-1]
    start = np.sqrt(_slope_reach(a) ** 2 + _cliff_reach(b) ** 2)
    loss = a / (a + b) * np.expm1(-start)
    fall, slope = a * start + (a + b) * np.log1p(loss), -b * loss / (1 + loss)
    # The fall is convex in the distance, so Newton's step lands beyond its root.
    return _about(np.log(a[0] / b[0]), *(start - (fall - _FALL) / slope))


@singledispatch
def is_analytic(line: Continuous) -> bool:
    """Whether the density is known to have no kink of any order, anywhere on the line."""
    if isinstance(line, TransformedContinuous):
        return is_analytic(line._base_and_transform()[0]) and _spans_line(line)
    if isinstance(line, Mixture):
        return all(map(is_analytic, line.stacks))
    return isinstance(line, LogitBeta | LogGamma | StandardNormal | StandardT)


def _spans_line(law: Continuous) -> bool:
    return all(everywhere(np.isinf(end)) for end in law._support())


def _slope_reach(shape: Floats) -> Floats:
    """How far below its mode the log density of a log-gamma law has fallen, at the least."""
    fall = _FALL / shape
    return fall + np.sqrt(2 * fall / (1 + 2 * np.sqrt(fall) / 3 + fall / 2))


def _cliff_reach(shape: Floats) -> Floats:
    """The same above the mode."""
    fall = _FALL / shape
    return np.log1p(fall + np.sqrt(2 * fall))


def _about(mode: Floats, below: Floats, above: Floats) -> EffectiveSupport:
    return EffectiveSupport(
        mode - below, mode, np.minimum(below, above) * (SCALE_IN_SDS / _SCORE), mode + above
    )


def _symmetric(reach: Any, scale: Any) -> EffectiveSupport:
    return EffectiveSupport(-reach, 0 * scale, scale, reach)
