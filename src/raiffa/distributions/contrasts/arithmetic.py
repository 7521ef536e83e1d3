"""Sums, differences, products and ratios of proper and independent variables.

Each is in closed form where there is one. Atoms are summed over, and densities are convolved.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.difference import CountDifference, Difference
from raiffa.distributions.contrasts.effective_support import is_small_mixture
from raiffa.distributions.contrasts.quotient import (
    NormalQuotient,
    PositiveQuotient,
    Quotient,
    sign_of,
)
from raiffa.distributions.contrasts.reciprocal import Reciprocal, SignedProduct
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import Discrete, PointMass, TransformedDiscrete
from raiffa.distributions.core.scalar import Scalar
from raiffa.distributions.families.beta import BetaPrime
from raiffa.distributions.families.counts import Binomial, Poisson
from raiffa.distributions.families.gamma import Gamma, InverseGamma
from raiffa.distributions.families.normal import LogNormal, Normal, StudentT
from raiffa.distributions.families.power_laws import Pareto
from raiffa.distributions.families.skew_corrected import SkewCorrectedT
from raiffa.distributions.mixtures.mixture import Mixture, as_mixture
from raiffa.distributions.mixtures.scalar import CountMixture, ScalarMixture
from raiffa.distributions.mixtures.spike_and_slab import SpikeAndSlab
from raiffa.errors import AccuracyError, InputError
from raiffa.numerics.elementwise import anywhere, everywhere, quiet

_MAX_ATOMS = 2**21
# From this tail index on, the atoms that are left out hold under 1e-7 of the variance.
_LIGHT_TAIL = 7


@quiet
def add(x: Scalar, y: Scalar) -> Scalar:
    """The distribution of X + Y."""
    match x.canonical(), y.canonical():
        case Gamma() as a, Gamma() as b if everywhere(a._rate == b._rate):
            return Gamma._of(a._shape + b._shape, a._rate + 0 * b._rate)
        case Poisson() as a, Poisson() as b:
            return Poisson._of(a.mean() + b.mean())
        case Binomial() as a, Binomial() as b if everywhere(a._chance == b._chance):
            return Binomial._of(a._trials + b._trials, a._chance + 0 * b._chance)
    return subtract(x, -y)


@quiet
def subtract(x: Scalar, y: Scalar) -> Scalar:
    """The distribution of X − Y."""
    match x, y:
        case _, PointMass():
            return x - y.mean()
        case PointMass(), _:
            return x.mean() - y
        case Normal(), Normal():
            return Normal._of(x._location - y._location, np.hypot(x._sd, y._sd))
        case StudentT(), StudentT() if everywhere((x._tail_index == 1) & (y._tail_index == 1)):
            return StudentT._of(
                x._tail_index * y._tail_index, x._location - y._location, x._scale + y._scale
            )
        case Continuous(), Continuous() if not _are_mixtures_of_normals(x, y):
            return Difference.of(*recentred(x, y))
        case Discrete(), Discrete() if CountMixture.admits(x) and CountMixture.admits(y):
            return CountDifference(x, y)
    return _over_pairs(subtract, _with_power_tails(x), _with_power_tails(y))


@quiet
def divide(x: Scalar, y: Scalar) -> Scalar:
    """The distribution of X / Y."""
    if anywhere(atom_at_zero(y) > 0):
        raise InputError(f"there is no ratio to {y!r}, which may be exactly 0")
    match x, y:
        case _, PointMass():
            return x / y.mean()
        case PointMass(), Continuous() if everywhere(x.mean() == 0):
            return x.broadcast_to(np.broadcast_shapes(x.batch_shape, y.batch_shape))
        case _, Continuous() if not (_is_positive(y) or _takes_both_signs(y)):
            return divide(x, y * sign_of(y)) * sign_of(y)
        case _, ScalarMixture() if _takes_both_signs_apart(y):
            pass  # Each component keeps to one side of 0, so the ratios to it may have moments.
        case PointMass(), Continuous() if everywhere(x.mean() != 0):
            return x.mean() * Reciprocal(y) if _takes_both_signs(y) else x.mean() / y
        case Gamma(), Gamma():
            return BetaPrime._of(x._shape, y._shape, y._rate / x._rate)
        case InverseGamma(), InverseGamma():
            return divide(1 / y, 1 / x)
        case Normal(), Normal():
            return NormalQuotient.of(x, y)
        case LogNormal(), LogNormal():
            return subtract(x.log(), y.log()).exp()
        case Continuous(), Continuous():
            if 0 in (shape := np.broadcast_shapes(x.batch_shape, y.batch_shape)):
                return x.broadcast_to(shape)  # An empty batch has no sign.
            if _is_negative(x):
                return -divide(-x, y)
            return (PositiveQuotient if _is_positive(x) and _is_positive(y) else Quotient).of(x, y)
    return _over_pairs(divide, _with_zero_apart(x), _without_zero(_with_power_tails(y)))


@quiet
def multiply(x: Scalar, y: Scalar) -> Scalar:
    """The distribution of XY. That of positive variables comes from the sum of their logs."""
    match x, y:
        case _, PointMass() if everywhere(y.mean() != 0):
            return x * y.mean()
        case _, PointMass() if everywhere(y.mean() == 0):
            return y.broadcast_to(np.broadcast_shapes(x.batch_shape, y.batch_shape))
        case PointMass(), Continuous():
            return multiply(y, x)
        case Continuous(), Continuous():
            if 0 in (shape := np.broadcast_shapes(x.batch_shape, y.batch_shape)):
                return x.broadcast_to(shape)  # An empty batch has no sign.
            if _is_negative(x):
                return -multiply(-x, y)
            if _is_negative(y):
                return -multiply(x, -y)
            if _is_positive(y):
                return add(x.log(), y.log()).exp() if _is_positive(x) else divide(x, 1 / y)
            return multiply(y, x) if _is_positive(x) else SignedProduct.of(x, Reciprocal(y))
    return _over_pairs(multiply, _with_zero_apart(x), _with_zero_apart(y))


def recentred(
    *distributions: Continuous, origin: Callable[[Array], Floats] = np.asarray
) -> tuple[Continuous, ...]:
    """Normal or t distributions, shifted together if they are so far from 0 that digits are lost.

    The shift is `origin` of the first one's locations. Other families are left as they are.
    """
    first = distributions[0]
    if not all(isinstance(d, Normal | StudentT | SkewCorrectedT) for d in distributions):
        return distributions
    assert isinstance(first, Normal | StudentT | SkewCorrectedT)
    scale = first._sd if isinstance(first, Normal) else first._scale
    if not anywhere(np.abs(first._location) > 1e4 * scale):
        return distributions
    shift = origin(np.broadcast_to(first._location, first.batch_shape))
    return tuple(d - shift for d in distributions)


def as_atoms_and_densities(d: Scalar, tail: float = 1e-13) -> ScalarMixture:
    """`d` as a mixture of point masses and continuous distributions.

    A discrete distribution loses the values in each `tail`, or in 1e-11 if too many would remain.
    """
    if isinstance(d, Discrete) and not isinstance(d, PointMass):
        values, log_masses = _atoms(d, tail)
        return Mixture.stacked([PointMass._of(values)], log_masses)
    return as_mixture(d)


def atom_at_zero(d: Scalar) -> Floats:
    """P(X = 0)."""
    return d.pmf(0.0) if isinstance(d, Discrete | SpikeAndSlab) else 0.0


def _is_positive(d: Scalar) -> bool:
    """Whether the support has no negative value, throughout the batch."""
    return everywhere(d.support()[0] >= 0)


def _is_negative(d: Scalar) -> bool:
    """Whether the support has no positive value, throughout the batch."""
    return everywhere(d.support()[1] <= 0)


def _takes_both_signs(d: Scalar) -> bool:
    """Whether the support of some member has 0 inside it."""
    lower, upper = d.support()
    return anywhere((lower < 0) & (upper > 0))


def _takes_both_signs_apart(d: ScalarMixture) -> bool:
    """Whether a mixture takes both signs, though none of its components does."""
    return _takes_both_signs(d) and not any(map(_takes_both_signs, d.pruned().stacks))


def _are_mixtures_of_normals(*distributions: Scalar) -> bool:
    """Whether each is normal or a small mixture of normals, whose differences are closed forms."""
    return all(
        isinstance(d, Normal)
        or (
            is_small_mixture(d) and all(isinstance(stack, Normal) for stack in as_mixture(d).stacks)
        )
        for d in distributions
    )


def _atoms(d: Discrete, tail: float) -> tuple[Array, Array]:
    """The values between the two tails and the logs of their masses, along a last axis."""
    if isinstance(d, TransformedDiscrete):
        base, transform = d._base_and_transform()
        assert isinstance(base, Discrete)
        values, log_masses = _atoms(base.broadcast_to(d.batch_shape), tail)
        return np.asarray(transform[..., None](values)), log_masses
    for level in (tail, 1e-11):
        first, last = np.asarray(d.ppf(level))[..., None], np.asarray(d.isf(level))[..., None]
        if (size := np.max(last - first, initial=0) + 1) * first.size <= _MAX_ATOMS:
            values = first + np.arange(size)
            log_masses = np.where(values <= last, d[..., None].logpmf(values), -inf)
            return np.minimum(values, last), log_masses
    raise AccuracyError(f"this needs a sum over more than {_MAX_ATOMS:,} values of {d!r}")


def _with_power_tails(d: Scalar) -> ScalarMixture:
    """`as_atoms_and_densities`, with a Pareto distribution for each heavy tail that it cuts off.

    Such a tail has next to no mass, but it may hold much of a moment, or make one infinite.
    """
    mixture = as_atoms_and_densities(d)
    if not isinstance(d, Discrete):
        return mixture
    sides = zip((-1, 1), d._support(), d._tail_decay(), mixture._support(), strict=True)
    for sign, end, tail, cut in sides:
        if everywhere(np.isinf(end) & (tail.order < inf)) and anywhere(tail.order < _LIGHT_TAIL):
            median = d.median()
            beyond = median + sign * Pareto._of(tail.order, np.abs(cut - median) + 1e-100)
            log_mass = np.expand_dims((sign * d).logsf(sign * cut), -1)
            log_weights = np.concatenate([mixture.log_weights, log_mass], axis=-1)
            mixture = Mixture.stacked([*mixture.stacks, beyond[..., None]], log_weights)
    return mixture


def _over_pairs(
    operation: Callable[[Scalar, Scalar], Scalar], first: ScalarMixture, second: ScalarMixture
) -> Scalar:
    """The mixture of `operation` on each component of one mixture with each of the other."""
    batch = np.broadcast_shapes(first.batch_shape, second.batch_shape)
    if np.prod(batch) * first.weights.shape[-1] * second.weights.shape[-1] > _MAX_ATOMS:
        raise AccuracyError(f"this needs a sum over more than {_MAX_ATOMS:,} pairs of values")
    stacks, log_weights = [], []
    for x, x_logs in _weighted_stacks(first):
        for y, y_logs in _weighted_stacks(second):
            i, j = np.indices((x_logs.shape[-1], y_logs.shape[-1])).reshape(2, -1)
            stacks.append(operation(x[..., i], y[..., j]))
            log_weights.append(x_logs[..., i] + y_logs[..., j])
    return Mixture.stacked(stacks, np.concatenate(log_weights, axis=-1))


def _weighted_stacks(mixture: ScalarMixture) -> list[tuple[Scalar, Array]]:
    """Each stack of components of one family, with their log weights."""
    log_weights = (mixture.log_weights[..., span] for _, span in mixture._spans())
    return list(zip(mixture.stacks, log_weights, strict=True))


def _without_zero(mixture: ScalarMixture) -> ScalarMixture:
    """The mixture, with 1 in the place of each atom at 0."""
    stacks = [
        PointMass._of(d.mean() + (d.mean() == 0)) if isinstance(d, PointMass) else d
        for d in mixture.stacks
    ]
    return Mixture.stacked(stacks, mixture.log_weights)


def _with_zero_apart(d: Scalar) -> ScalarMixture:
    """`_with_power_tails`, with all the mass at 0 in a stack of its own."""
    mixture = _with_power_tails(d)
    is_zero = mixture.per_component(lambda d: isinstance(d, PointMass) and d.mean() == 0) > 0
    others = np.where(is_zero, -inf, mixture.log_weights)
    at_zero = np.log(np.sum(mixture.weights * is_zero, axis=-1, keepdims=True))
    stacks = [*_without_zero(mixture).stacks, PointMass._of(np.zeros(1))]
    pruned = Mixture.stacked(stacks, np.concatenate([others, at_zero], axis=-1)).pruned()
    assert isinstance(pruned, ScalarMixture)
    return pruned
