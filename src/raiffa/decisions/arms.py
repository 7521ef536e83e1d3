"""Checks that the arms given to `prob_greater` and the like are scalar and independent."""

from collections.abc import Hashable, Iterable
from itertools import combinations, product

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


def as_independent(arms: Iterable[object]) -> list[Scalar]:
    """The arms as proper scalar distributions whose batches broadcast. A number is a point mass."""
    distributions = [as_scalar(arm) for arm in arms]
    broadcast_shape("the arms", *(d.batch_shape for d in distributions))
    for first, second in combinations([d.pool for d in distributions if d.pool is not None], 2):
        _require_independent(first, second)
    return distributions


def as_scalar(arm: object) -> Scalar:
    """One arm, or a batch of them, as a proper scalar distribution."""
    d = PointMass(arm) if isinstance(arm, int | float | np.number | np.ndarray) else from_scipy(arm)
    if isinstance(d, Joint):
        raise InputError(f"{d!r} is a joint distribution: compare one of its marginals")
    if isinstance(d, Distribution):
        d.require_proper()
    if not isinstance(d, Scalar):
        advice = ": give its .posterior, or use compare" if hasattr(arm, "posterior") else ""
        raise InputError(
            f"an arm is a distribution, a number or an array, not {type(arm).__name__}{advice}"
        )
    return d


def _require_independent(first: Hashable, second: Hashable) -> None:
    """Refuse two arms if the `pool` of each shows that they depend on each other."""
    mine, theirs = Dependence.joined([first]), Dependence.joined([second])
    if mine.shares_a_pool(theirs):
        raise InputError(_POOLED)
    for one, other in product(mine.tokens, theirs.tokens):
        _require_unrelated(one, other)


def require_independent_members(pool: Hashable) -> None:
    """Refuse a batch of arms, along its last axis, if its `pool` shows that they are dependent."""
    if pool is None:
        return
    dependence = Dependence.joined([pool])
    if dependence.repeats_a_pool():
        raise InputError(_POOLED)
    for token in dependence.tokens:
        _require_unrelated(token, token)


def _require_unrelated(first: Hashable, second: Hashable) -> None:
    """Refuse two tokens that are equal, or that mark different marginals of one distribution."""
    if isinstance(first, Coordinate) and isinstance(second, Coordinate):
        if not _same_quantity(first, second) and first.joint == second.joint:
            raise InputError(
                "two marginals of one joint distribution are not independent: "
                "ask for one formula of both, as in fit.marginal('a - b'), or use its draws"
            )
    elif first == second:
        raise InputError(_POOLED)


def _same_quantity(first: Coordinate, second: Coordinate) -> bool:
    """Whether two coordinates are one quantity, which may be asked for by name or by position."""
    if first.formula or second.formula:
        return first.formula == second.formula
    if list(map(type, first.keys)) == list(map(type, second.keys)):
        return first.keys == second.keys
    return _marginal_at(first) == _marginal_at(second)


def _marginal_at(coordinate: Coordinate) -> Distribution:
    """The marginal that the coordinate's keys select in turn."""
    d: Distribution = coordinate.joint
    for key in coordinate.keys:
        assert isinstance(d, Joint)
        d = d.marginal(key)
    return d
