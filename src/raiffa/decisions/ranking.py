"""Many arms against each other."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from operator import is_
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.decisions.arms import as_independent, as_scalar, require_independent_members
from raiffa.decisions.best_arm import IndependentArms
from raiffa.distributions import Distribution, Family, Scalar, Shape
from raiffa.errors import InputError


class _Integrated(NamedTuple):
    """The distributions that a caller gave, their integrals, and the shape of a result."""

    given: Sequence[Scalar]
    integrals: IndependentArms
    shape: Shape


# `prob_best` and `expected_loss` are usually asked of the same arms in turn, and share one grid. So
# each leaves its integrals here, under the other's name, until the next call of either.
_shared_integrals: dict[str, _Integrated] = {}


def prob_best(arms: object) -> Array:
    """The probability that each of several independent arms is the highest, to within 1e-9.

    `arms` is a list of distributions, or a batch whose last axis runs over the arms, as the
    result's does. Arms that tie, which only atoms allow, share the win equally. For the lowest,
    negate the arms.

    >>> prob_best(rf.Beta([101, 124, 119], [901, 878, 883])).round(6)
    array([0.020209, 0.622382, 0.357409])
    """
    _, integrals, shape = _integrate(arms, "prob_best", keep_for="expected_loss")
    return integrals.prob_best().T.reshape(shape)


def expected_loss(arms: object) -> Array:
    """For each of several independent arms, E[the highest arm − this one].

    `arms` is as in `prob_best`. A loss is infinite where a rival's mean is.

    >>> expected_loss([rf.Normal(mean=0, sd=3), rf.Normal(mean=0, sd=4)]).round(6)
    array([1.994711, 1.994711])
    """
    _, integrals, shape = _integrate(arms, "expected_loss", keep_for="prob_best")
    return integrals.expected_loss().T.reshape(shape)


def _integrate(arms: object, caller: str, *, keep_for: str) -> _Integrated:
    """The arms, checked, and their integrals.

    Those that the last call left for this `caller` are reused if the arms are the same objects.
    Otherwise they are computed, and left for the function named by `keep_for`.
    """
    if isinstance(arms, Mapping):
        raise InputError("the result is an array, so give the arms in order: list(arms.values())")
    if isinstance(arms, Iterable) and not isinstance(arms, Distribution) and np.iterable(arms):
        given = as_independent(arms)
        _require_rivals(len(given))
    else:
        given = [as_scalar(arms)]
        _require_rivals(given[0].batch_shape[-1] if given[0].batch_shape else 1)
        require_independent_members(given[0].pool)
    last = _shared_integrals.get(caller)
    _shared_integrals.clear()
    if last is not None and len(last.given) == len(given) and all(map(is_, last.given, given)):
        return last
    stacks, shape = _stack_list(given) if len(given) > 1 else _stack_batch(given[0])
    integrated = _shared_integrals[keep_for] = _Integrated(given, IndependentArms(stacks), shape)
    return integrated


def _stack_list(arms: Sequence[Scalar]) -> tuple[Sequence[Scalar], Shape]:
    """The arms in stacks of shape (arms, segments), which is one stack if they share a family."""
    batch, first = np.broadcast_shapes(*(arm.batch_shape for arm in arms)), arms[0]
    if not isinstance(first, Family) or any(type(arm) is not type(first) for arm in arms):
        return [arm.flattened(batch)[None] for arm in arms], (*batch, len(arms))
    parameters = np.empty((len(first.parts), len(arms), *batch))
    for position, arm in enumerate(arms):
        for parameter, value in zip(parameters, arm.parts, strict=True):
            parameter[position] = value
    return [first._of(*parameters.reshape(len(parameters), len(arms), -1))], (*batch, len(arms))


def _stack_batch(batch: Scalar) -> tuple[Sequence[Scalar], Shape]:
    """A batch whose last axis runs over the arms, as one stack of shape (arms, segments)."""
    *segments, arms = shape = batch.batch_shape

    def arms_first(array: Array, own: Shape) -> Array:
        return array.reshape(prod(segments), arms, *own).swapaxes(0, 1).copy()

    return [batch._rearranged(shape, arms_first)], shape


def _require_rivals(count: int) -> None:
    """Refuse fewer than two arms."""
    if count < 2:
        raise InputError(f"a comparison needs two arms or more, not {count}")
