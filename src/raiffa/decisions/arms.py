"""What the functions that compare independent distributions accept."""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from raiffa.distributions import (
    Coordinate,
    Distribution,
    Joint,
    PointMass,
    Scalar,
    broadcast_shape,
    from_scipy,
)
from raiffa.errors import InputError


def independent(arms: Iterable[Any]) -> list[Any]:
    """The arms as proper scalar distributions whose batches broadcast. A number is certain."""
    laws = [scalar(arm) for arm in arms]
    for first, second in combinations([law.pool for law in laws if law.pool is not None], 2):
        require_independent(first, second)
    broadcast_shape("the arms", *(law.batch_shape for law in laws))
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


def require_independent(first: Any, second: Any) -> None:
    """Refuse two arms whose `pool` tokens show that they depend on each other."""
    if isinstance(first, Coordinate) and isinstance(second, Coordinate):
        if not _same_quantity(first, second) and first.joint == second.joint:
            raise InputError(
                "two marginals of one joint distribution are not independent: "
                "use its draws, or its combination() if it has one"
            )
    elif first is not None and first == second:
        raise InputError(
            "these arms are pooled, so they are not independent: "
            "use compare(fit, across=...), which integrates over what they share"
        )


def _same_quantity(first: Coordinate, second: Coordinate) -> bool:
    """A quantity may be asked for once by its name and once by its position."""
    if list(map(type, first.keys)) == list(map(type, second.keys)):
        return first.keys == second.keys
    mine, theirs = (reduce(Joint.marginal, keys, joint) for joint, keys in (first, second))
    return mine == theirs
