"""The difference, ratio and product of independent variables, in closed form where there is one."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.difference import CountDifference, Difference
from raiffa.distributions.contrasts.quotient import NormalQuotient, PositiveQuotient, Quotient
from raiffa.distributions.contrasts.reciprocal import Reciprocal
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import Discrete, PointMass, TransformedDiscrete
from raiffa.distributions.core.domains import anywhere, everywhere
from raiffa.distributions.families.beta import BetaPrime
from raiffa.distributions.families.gamma import Gamma, InverseGamma
from raiffa.distributions.families.normal import LogNormal, Normal, StudentT
from raiffa.distributions.mixtures.mixture import Mixture, as_mixture
from raiffa.distributions.mixtures.scalar import CountMixture
from raiffa.errors import AccuracyError, InputError
from raiffa.numerics.elementwise import quiet

_MOST_ATOMS = 2**21
_FEW_COMPONENTS = 16


@quiet
def subtract(x: Any, y: Any) -> Any:
    """The law of X − Y, for proper and independent X and Y."""
    match x, y:
        case _, PointMass():
            return x - y.mean()
        case PointMass(), _:
            return x.mean() - y
        case Normal(), Normal():
            return Normal._of(x.parts[0] - y.parts[0], np.hypot(x.parts[1], y.parts[1]))
        case StudentT(), StudentT() if everywhere((x.parts[0] == 1) & (y.parts[0] == 1)):
            df = x.parts[0] * y.parts[0]
            return StudentT._of(df, x.parts[1] - y.parts[1], x.parts[2] + y.parts[2])
        case Continuous(), Continuous() if not _are_mixtures_of(Normal, x, y):
            return Difference.of(*centred(x, y))
        case Discrete(), Discrete() if CountMixture.admits(x) and CountMixture.admits(y):
            return CountDifference(x, y)
    return _by_pairs(subtract, itemised(x), itemised(y))


@quiet
def divide(x: Any, y: Any) -> Any:
    """The law of X / Y, for proper and independent X and Y."""
    if not isinstance(y, Continuous) and anywhere(y.pmf(0.0) > 0):
        raise InputError(f"there is no ratio to {y!r}, which may be exactly 0")
    match x, y:
        case _, PointMass():
            return x / y.mean()
        case PointMass(), Continuous() if everywhere(x.mean() == 0):
            return x.broadcast_to(np.broadcast_shapes(x.batch_shape, y.batch_shape))
        case PointMass(), Continuous() if everywhere(x.mean() != 0):
            lower, upper = y.support()
            return x.mean() * Reciprocal(y) if anywhere(lower * upper < 0) else x.mean() / y
        case Gamma(), Gamma():
            return BetaPrime._of(x.parts[0], y.parts[0], y.parts[1] / x.parts[1])
        case InverseGamma(), InverseGamma():
            return divide(1 / y, 1 / x)
        case Normal(), Normal():
            return NormalQuotient.of(x, y)
        case LogNormal(), LogNormal():
            return subtract(x.log(), y.log()).exp()
        case Continuous(), Continuous():
            if everywhere(x.support()[1] <= 0):
                return -divide(-x, y)
            if everywhere(y.support()[1] <= 0):
                return -divide(x, -y)
            positive = everywhere((x.support()[0] >= 0) & (y.support()[0] >= 0))
            return (PositiveQuotient if positive else Quotient).of(x, y)
    return _by_pairs(divide, _zero_apart(itemised(x)), _without_zero(itemised(y)))


def multiply(x: Any, y: Any) -> Any:
    """The law of XY, for proper and independent X and Y, of which Y is positive."""
    if isinstance(x, Continuous) and isinstance(y, Continuous) and everywhere(x.support()[0] >= 0):
        return subtract(x.log(), -y.log()).exp()
    return divide(x, 1 / y)


def centred(*laws: Any, about: Callable[[Floats], Floats] = np.asarray) -> tuple[Any, ...]:
    """Laws on the whole line, moved together to 0 if they are so far off that digits are lost."""
    if not all(isinstance(law, Normal | StudentT) for law in laws):
        return laws
    location, scale = laws[0].parts[-2:]
    if not anywhere(abs(location) > 1e4 * scale):
        return laws
    origin = about(np.broadcast_to(location, laws[0].batch_shape))
    return tuple(law - origin for law in laws)


def itemised(law: Any, tail: float = 1e-13) -> Any:
    """`law` as a mixture of point masses and continuous laws.

    Of a discrete law's values, those in each `tail` are left out, or in 1e-11 if that is too many.
    """
    if isinstance(law, Discrete) and not isinstance(law, PointMass):
        values, log_masses = _atoms(law, tail)
        return Mixture.stacked([PointMass._of(values)], log_masses)
    return as_mixture(law)


def is_small_mixture(law: Any) -> bool:
    """Whether `law` has so few components that they are best taken one at a time."""
    return isinstance(law, Mixture) and law.weights.shape[-1] <= _FEW_COMPONENTS


def _atoms(law: Any, tail: float) -> tuple[Array, Array]:
    if isinstance(law, TransformedDiscrete):
        base, step = law._base_and_transform()
        values, log_masses = _atoms(base.broadcast_to(law.batch_shape), tail)
        return step[..., None](values), log_masses
    for level in (tail, 1e-11):
        first, last = np.asarray(law.ppf(level)), np.asarray(law.isf(level))
        if (size := np.max(last - first, initial=0) + 1) * first.size <= _MOST_ATOMS:
            values = first[..., None] + np.arange(size)
            return np.minimum(values, last[..., None]), np.where(
                values <= last[..., None], law[..., None].logpmf(values), -inf
            )
    raise AccuracyError(f"this needs a sum over more than {_MOST_ATOMS:,} values of {law!r}")


def _are_mixtures_of(family: type, *laws: Any) -> bool:
    return all(
        isinstance(law, family)
        or (is_small_mixture(law) and all(isinstance(stack, family) for stack in law.stacks))
        for law in laws
    )


def _weighted_stacks(mixture: Any) -> list[tuple[Any, Array]]:
    return [(law, mixture.log_weights[..., part]) for law, part in mixture._spans()]


def _by_pairs(operation: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    """The mixture of `operation` on each component of one mixture with each of the other."""
    batch = np.broadcast_shapes(first.batch_shape, second.batch_shape)
    if np.prod(batch) * first.weights.shape[-1] * second.weights.shape[-1] > _MOST_ATOMS:
        raise AccuracyError(f"this needs a sum over more than {_MOST_ATOMS:,} pairs of values")
    stacks, logs = [], []
    for x, x_logs in _weighted_stacks(first):
        for y, y_logs in _weighted_stacks(second):
            i, j = np.indices((x_logs.shape[-1], y_logs.shape[-1])).reshape(2, -1)
            stacks.append(operation(x[..., i], y[..., j]))
            logs.append(x_logs[..., i] + y_logs[..., j])
    return Mixture.stacked(stacks, np.concatenate(logs, axis=-1))


def _without_zero(mixture: Any) -> Any:
    """The mixture, with 1 in the place of each atom at 0."""

    def moved(values: Floats) -> PointMass:
        return PointMass._of(values + (values == 0))

    stacks = [moved(law.mean()) if isinstance(law, PointMass) else law for law in mixture.stacks]
    return mixture.with_stacks(stacks)


def _zero_apart(mixture: Any) -> Any:
    """The same law, with all its mass at 0 in a stack of its own."""
    zero = mixture.per_component(lambda d: isinstance(d, PointMass) and d.mean() == 0) > 0
    logs = np.where(zero, -inf, mixture.log_weights)
    at_zero = np.log(np.sum(mixture.weights * zero, axis=-1, keepdims=True))
    stacks = [*_without_zero(mixture).stacks, PointMass._of(np.zeros(1))]
    return Mixture.stacked(stacks, np.concatenate([logs, at_zero], axis=-1)).pruned()
