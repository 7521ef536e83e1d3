"""What the functions that compare independent distributions accept."""

from collections.abc import Hashable, Iterable
from functools import reduce
from itertools import combinations, product
from typing import Any

import numpy as np

from raiffa.distributions import (
    Coordinate,
    Dependence,
    Distribution,
    Joint,
    PointMass,
    Scalar,
    broadcast_shape,
    from_scipy,
)
from raiffa.errors import InputError

_POOLED = (
    "these arms are pooled, so they are not independent: "
    "use compare(fit, across=...), which integrates over what they share"
)


def independent(arms: Iterable[Any]) -> list[Any]:
    """The arms as proper scalar distributions whose batches broadcast. A number is certain."""
    laws = [scalar(arm) for arm in arms]
    broadcast_shape("the arms", *(law.batch_shape for law in laws))
    for first, second in combinations([law.pool for law in laws if law.pool is not None], 2):
        require_independent(first, second)
    return laws


def scalar(arm: Any) -> Any:
    """One arm, or a batch of them, as a proper scalar distribution."""
    is_known = isinstance(arm, int | float | np.number | np.ndarray)
    law = PointMass(arm) if is_known else from_scipy(arm)
    if isinstance(law, Joint):
        raise InputError(f"{law!r} is a joint distribution: compare one of its marginals")
    if isinstance(law, Distribution):
        law.require_proper()
    if not isinstance(law, Scalar):
        advice = ": give its .posterior, or use compare" * hasattr(arm, "posterior")
        raise InputError(
            f"an arm is a distribution, a number or an array, not {type(arm).__name__}{advice}"
        )
    return law


def require_independent(first: Hashable, second: Hashable) -> None:
    """Refuse two arms if the `pool` of each shows that they depend on each other."""
    mine, theirs = Dependence.joined([first]), Dependence.joined([second])
    if mine.shares_a_pool(theirs):
        raise InputError(_POOLED)
    for one, other in product(mine.tokens, theirs.tokens):
        _require_unrelated(one, other)


def require_independent_members(pool: Hashable) -> None:
    """Refuse a batch of arms, along its last axis, if its `pool` shows that they are dependent."""
    dependence = Dependence.joined([pool])
    if dependence.repeats_a_pool():
        raise InputError(_POOLED)
    for token in dependence.tokens:
        _require_unrelated(token, token)


def _require_unrelated(first: Hashable, second: Hashable) -> None:
    if isinstance(first, Coordinate) and isinstance(second, Coordinate):
        if not _same_quantity(first, second) and first.joint == second.joint:
            raise InputError(
                "two marginals of one joint distribution are not independent: "
                "use its draws, or its combination() if it has one"
            )
    elif first == second:
        raise InputError(_POOLED)


def _same_quantity(first: Coordinate, second: Coordinate) -> bool:
    """A quantity may be asked for once by its name and once by its position."""
    if list(map(type, first.keys)) == list(map(type, second.keys)):
        return first.keys == second.keys
    mine, theirs = (reduce(Joint.marginal, keys, joint) for joint, keys in (first, second))
    return mine == theirs
