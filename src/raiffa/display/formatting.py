"""Numbers as an analyst writes them: lifts and chances as percentages, with few digits."""

import math
from collections.abc import Sequence

from raiffa.display.terminal import number

# A lift beyond this is written as a multiple of the baseline.
_LARGEST_PERCENTAGE = 99.0
_MOST_DECIMALS = 7


def changes(estimates: Sequence[float], is_lift: bool, is_proportion: bool = False) -> list[str]:
    """A median and the two ends of its interval, signed, with digits enough to tell them apart.

    >>> changes([0.2284, -0.0405, 0.5769], True), changes([0.000213, -0.00006, 0.00046], True)
    (['+22.8%', '-4.0%', '+57.7%'], ['+0.021%', '-0.006%', '+0.046%'])
    >>> changes([1.9, -0.872, 4.672], False), changes([230.0, 19.2, 107020.0], True)
    (['+1.90', '-0.87', '+4.67'], ['×231', '+1,920%', '×1.07e+05'])
    >>> changes([0.487, 0.41, 0.562], False, is_proportion=True)
    ['+48.7 pp', '+41.0 pp', '+56.2 pp']
    """
    if is_proportion and not is_lift:
        return [f"{text} pp" for text in changes([100 * x for x in estimates], False)]
    median, lower, upper = estimates
    spread = min(median - lower, upper - median) * 2
    return [_lift(x, spread) if is_lift else _difference(x, spread) for x in estimates]


def _decimals(spread: float, digits: int) -> int:
    """The decimals that give `spread` this many significant digits."""
    return digits - 1 - math.floor(math.log10(spread)) if 0 < spread < math.inf else 0


def _lift(lift: float, spread: float) -> str:
    if not abs(lift) < _LARGEST_PERCENTAGE:
        return f"×{lift + 1:.3g}"
    decimals = 0 if spread >= 1 else min(max(_decimals(100 * spread, 2), 1), 12)
    return f"{100 * lift:+z,.{decimals}f}%"


def _difference(difference: float, spread: float) -> str:
    decimals = _decimals(spread, 3)
    return (
        f"{difference:+z,.{max(decimals, 0)}f}"
        if abs(decimals) <= _MOST_DECIMALS
        else f"{difference:+.3g}"
    )


def value(estimate: float, is_proportion: bool, size: float, spread: float | None) -> str:
    """An arm's value, to the fourth digit of the largest `size` among its rivals.

    It has two digits at least, and goes to the second or third digit of the `spread`.

    >>> value(0.08084, True, 0.13, 0.02), value(278.0, False, 278.0, None)
    ('8.08%', '278.0')
    >>> value(1234567.8, False, 2e6, 5e4), value(1e9 + 0.25, False, 1e9, 0.5)
    ('1,234,568', '1,000,000,000.25')
    """
    unit, sign = (100, "%") if is_proportion else (1, "")
    decimals = _decimals(unit * size, 4)
    if spread:
        decimals = max(min(decimals, _decimals(unit * spread, 3)), _decimals(unit * spread, 2))
    decimals = max(decimals, _decimals(unit * abs(estimate), 2))
    if decimals > _MOST_DECIMALS or not abs(estimate) < 1e15:
        return number(unit * estimate, spread and unit * spread) + sign
    return f"{unit * estimate:,.{max(decimals, 0)}f}{sign}"


def loss(expected: float, is_proportion: bool, size: float) -> str:
    """An expected loss, in the units of `value`. One beyond its digits is written as 0.

    >>> loss(0.02681, True, 0.13), loss(1.8e-12, True, 0.13), loss(31.87, False, 52.5)
    ('2.68 pp', '0 pp', '31.9')
    """
    shown = expected * (expected > 1e-4 * size)
    return f"{100 * shown:.3g} pp" if is_proportion else number(float(f"{shown:.3g}"))


def count(n: float) -> str:
    """A number of rows or units, which weights may have made fractional."""
    return f"{n:,.0f}" if n >= 100 else f"{n:.3g}"


def chance(probability: float) -> str:
    """A probability, which is never rounded to certainty.

    >>> chance(0.5), chance(0.99996)
    ('50.0%', '>99.9%')
    """
    if probability < 0.001:
        return "<0.1%"
    return ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def listed(names: Sequence[str], most: int, conjunction: str = "and") -> str:
    """Some names in a sentence.

    >>> listed("ABC", 5), listed("ABCDEF", 3)
    ('A, B and C', 'A, B, C and 3 more')
    """
    *others, last = names if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(others)} {conjunction} {last}" if others else last
