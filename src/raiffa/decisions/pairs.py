"""One arm against another."""

from collections.abc import Callable
from typing import Any

import numpy as np

from raiffa._typing import Floats
from raiffa.decisions.arms import independent
from raiffa.distributions import (
    Beta,
    Continuous,
    Gamma,
    InverseGamma,
    LogNormal,
    PointMass,
    log_prob_less,
    pool_of,
)
from raiffa.distributions.contrasts.arithmetic import divide, is_small_mixture, itemised, subtract
from raiffa.numerics.elementwise import quiet


def prob_greater(a: Any, b: Any) -> Floats:
    """P(A > B) for independent A and B. A tie, which only atoms allow, does not count.

    It is accurate to 1e-9, and to six digits in tails as small as 1e-30. Batches broadcast, and a
    number or an array stands for known values.

    >>> round(prob_greater(rf.Beta(124, 878), rf.Beta(101, 901)), 10)
    0.9486054737
    """
    chance = np.minimum(_greater(*independent([a, b])), 1.0)
    return chance if np.ndim(chance) else float(chance)


def difference(a: Any, b: Any) -> Any:
    """The distribution of A − B for independent A and B.

    >>> difference(rf.Normal(mean=5, sd=3), rf.Normal(mean=1, sd=4))
    Normal(mean=4, sd=5)
    >>> np.round(difference(rf.Beta(124, 878), rf.Beta(101, 901)).interval(), 5)
    array([-0.00463,  0.05063])
    """
    return _keeping_pool(subtract, a, b)


def ratio(a: Any, b: Any) -> Any:
    """The distribution of A / B for independent A and B, of either sign.

    >>> ratio(rf.Gamma(shape=30, rate=100), rf.Gamma(shape=12, rate=80))
    BetaPrime(alpha=30, beta=12, scale=0.8)
    """
    return _keeping_pool(divide, a, b)


def _keeping_pool(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """A contrast depends on whatever its arms depend on."""
    a, b = independent([a, b])
    return operation(a, b).pooled(pool_of([a.pool, b.pool]))


@quiet
def _greater(a: Any, b: Any) -> Floats:
    match a, b:
        case _, PointMass():
            return a.sf(b.mean())
        case PointMass(), Continuous():
            return b.cdf(a.mean())
        case Beta(), Beta():
            return np.exp(log_prob_less(*b.parts, *a.parts))
        case (Gamma(), Gamma()) | (InverseGamma(), InverseGamma()) | (LogNormal(), LogNormal()):
            return divide(a, b).sf(1.0)
    if _comes_apart(b):
        return _average(b, a, lambda part, a: _greater(a, part))
    if _comes_apart(a):
        return _average(a, b, _greater)
    return subtract(a, b).sf(0.0)


def _comes_apart(law: Any) -> bool:
    return not isinstance(law, Continuous) or is_small_mixture(law)


def _average(law: Any, other: Any, chance: Callable[[Any, Any], Floats]) -> Floats:
    """The mean of `chance(part, other)` over the atoms and components of `law`."""
    shape = np.broadcast_shapes(law.batch_shape, other.batch_shape)
    parts = itemised(law, tail=1e-40).broadcast_to(shape)
    return np.vecdot(
        parts.per_component(lambda part: chance(part, other[..., None])), parts.weights
    )
