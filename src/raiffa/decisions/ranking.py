"""Many arms against each other."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from raiffa._typing import Array
from raiffa.decisions.arms import independent, require_independent_members, scalar
from raiffa.decisions.best_arm import best_arm
from raiffa.distributions import Distribution, Shape
from raiffa.errors import InputError


def prob_best(arms: Any) -> Array:
    """The probability that each of several independent arms is the highest, to within 1e-9.

    `arms` is a list of distributions, or a batch whose last axis runs over the arms, as the
    result's does. Arms that tie, which only atoms allow, share the win equally. For the lowest,
    negate the arms.

    >>> prob_best(rf.Beta([101, 124, 119], [901, 878, 883])).round(6)
    array([0.020209, 0.622382, 0.357409])
    """
    stacks, shape = _stacked(arms)
    best: Array = best_arm(stacks, losses=False).prob_best
    return best.T.reshape(shape)


def expected_loss(arms: Any) -> Array:
    """For each of several independent arms, E[the highest arm − this one].

    `arms` is as in `prob_best`. A loss is infinite where a rival's mean is.

    >>> expected_loss([rf.Normal(mean=0, sd=3), rf.Normal(mean=0, sd=4)]).round(6)
    array([1.994711, 1.994711])
    """
    stacks, shape = _stacked(arms)
    losses: Array = best_arm(stacks, chances=False).expected_loss
    return losses.T.reshape(shape)


def _stacked(arms: Any) -> tuple[list[Any], Shape]:
    """The arms in stacks of shape (arms, segments), and the shape of the result."""
    if isinstance(arms, Distribution) or not np.iterable(arms):
        law = scalar(arms)
        shape = law.batch_shape
        _require_rivals(shape[-1] if shape else 1)
        require_independent_members(law.pool)
        return [_as_table(law)], shape
    if isinstance(arms, Mapping):
        raise InputError("the result is an array, so give the arms in order: list(arms.values())")
    laws = independent(arms)
    _require_rivals(len(laws))
    batch = np.broadcast_shapes(*(law.batch_shape for law in laws))
    family = type(laws[0])
    if family.forms and all(type(law) is family for law in laws):
        parts = np.empty((len(laws[0].parts), len(laws), *batch))
        for arm, law in enumerate(laws):
            for place, part in zip(parts, law.parts, strict=True):
                place[arm] = part
        stacks = [laws[0]._of(*parts.reshape(len(parts), len(laws), -1))]
    else:
        stacks = [law.flattened(batch)[None] for law in laws]
    return stacks, (*batch, len(laws))


def _as_table(law: Any) -> Any:
    *segments, arms = law.batch_shape
    places = np.unravel_index(np.arange(prod(segments)), segments) if segments else ()
    return law[*places, np.arange(arms)[:, None]]


def _require_rivals(count: int) -> None:
    if count < 2:
        raise InputError(f"a comparison needs two arms or more, not {count}")
