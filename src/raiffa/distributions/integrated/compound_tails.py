"""The support and the tails of X, where θ is random and X has a known distribution given θ.

X has the tails of its conditional distributions, and those of θ on any side on which it grows with
θ. The conditionals at the two ends of θ's range, and at two points near each, show both.
"""

from collections.abc import Callable
from math import inf
from typing import TypeAlias

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.discrete import Discrete
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail

Given: TypeAlias = Callable[[Floats], Scalar]

# A parameter is kept within these magnitudes, so that a conditional can square or invert it.
SMALLEST_PARAMETER, LARGEST_PARAMETER = 1e-150, 1e150


def compound_support(parameter: Scalar, given: Given) -> Interval:
    """The union of the supports of the conditionals at the two ends of θ's range."""
    lowers, uppers = zip(*(given(end)._support() for end in parameter._support()), strict=True)
    ends = np.minimum(*lowers), np.maximum(*uppers)
    # An end that is huge only because θ was kept to `LARGEST_PARAMETER` is really infinite.
    lower, upper = (np.where(abs(end) < LARGEST_PARAMETER / 1e9, end, end * inf) for end in ends)
    return lower, upper


def compound_tails(parameter: Scalar, given: Given) -> tuple[Tail, Tail]:
    """On each side, the heavier of the conditionals' own tail and that which θ passes on."""

    def tail(side: int, limit: Floats) -> Tail:
        """The left tail (`side` 0) or the right one (1), where X's support ends at `limit`."""
        least = np.array(inf)
        for end, own, inward in zip(
            parameter._support(), parameter._tail_decay(), (1, -1), strict=True
        ):
            conditional, growth = given(end), _growth(given, side, end, inward)
            reaches = conditional._support()[side] == limit
            least = np.minimum(least, np.where(reaches, conditional._tail_decay()[side].order, inf))
            inherited = np.where(growth < inf, own.order / growth, own.exp().order)
            least = np.minimum(least, np.where((growth > 0) & np.isinf(limit), inherited, inf))
        return Tail(least)

    left, right = map(tail, (0, 1), compound_support(parameter, given))
    return left, right


def _growth(given: Given, side: int, end: Floats, inward: int) -> Floats:
    """g such that one side of X grows as T^g, where T is as `Tail` defines it at this end of θ."""

    def typical_size(t: Floats) -> Floats:
        d = given(np.where(np.isinf(end), -inward * t, end + inward / t))
        x = d.mean() if isinstance(d, Discrete) else d._quantile(0.25, bool(side))
        return (2 * side - 1) * x

    far = np.where(np.isinf(end) | (end == 0), 1e20, 1e6)
    near, further = typical_size(far), typical_size(far * far)
    growth = (np.log(further / near) / np.log(far)).round(4)
    return np.select([further == inf, further > 0], [inf, growth], 0.0)
