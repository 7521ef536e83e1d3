"""Numbers and names, as they are written for people."""

import math
import re
from collections.abc import Sequence

_DIGITS = 4
_MOST_DECIMALS = 7
# A lift beyond this is written as a multiple of the baseline.
_LARGEST_PERCENTAGE = 99.0

_MISSING_KEY = "(missing)"
_LONGEST_LABEL = 32
# Control characters, line separators, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def number(value: float, spread: float | None = None) -> str:
    """Four significant digits, or more to show differences within `spread`, or from 1.

    >>> number(0.000012345678), number(1234567.8), number(1e9 + 0.25, 1.0), number(0.9999996)
    ('1.235e-05', '1234568', '1000000000.25', '0.9999996')
    """
    if not math.isfinite(value) or value == 0:
        return f"{value + 0.0:g}"
    magnitude = _exponent(value)
    digits = max(_DIGITS, magnitude + 1) if magnitude < 15 else _DIGITS
    if spread and math.isfinite(spread):
        digits = max(digits, magnitude - _exponent(spread) + 3)
    if 0 < value < 1:
        digits = max(digits, -_exponent(1 - value))
    return f"{value:.{digits}g}" if digits < 17 else repr(value)


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def percent(share: float) -> str:
    """A share that the user chose, such as an interval's mass, with all its digits."""
    return f"{100 * share:.12g}%"


def changes(estimates: Sequence[float], *, is_lift: bool, is_proportion: bool = False) -> list[str]:
    """A median and the two ends of its interval, signed, with digits enough to tell them apart.

    >>> changes([0.2284, -0.0405, 0.5769], is_lift=True)
    ['+22.8%', '-4.0%', '+57.7%']
    >>> changes([0.000213, -0.00006, 0.00046], is_lift=True)
    ['+0.021%', '-0.006%', '+0.046%']
    >>> changes([230.0, 19.2, 107020.0], is_lift=True)
    ['×231', '+1,920%', '×1.07e+05']
    >>> changes([1.9, -0.872, 4.672], is_lift=False)
    ['+1.90', '-0.87', '+4.67']
    >>> changes([0.487, 0.41, 0.562], is_lift=False, is_proportion=True)
    ['+48.7 pp', '+41.0 pp', '+56.2 pp']
    """
    if is_proportion and not is_lift:
        return [f"{text} pp" for text in changes([100 * x for x in estimates], is_lift=False)]
    median, lower, upper = estimates
    spread = min(median - lower, upper - median) * 2
    return [_lift(x, spread) if is_lift else _difference(x, spread) for x in estimates]


def _decimals(spread: float, digits: int) -> int:
    """The decimals that give `spread` this many significant digits."""
    return digits - 1 - math.floor(math.log10(spread)) if 0 < spread < math.inf else 0


def _lift(lift: float, spread: float) -> str:
    """A lift as a percentage, to the second digit of its `spread`; or else as a multiple."""
    if not abs(lift) < _LARGEST_PERCENTAGE:
        return f"×{lift + 1:.3g}"
    decimals = 0 if spread >= 1 else min(max(_decimals(100 * spread, 2), 1), 12)
    return f"{100 * lift:+z,.{decimals}f}%"


def _difference(difference: float, spread: float) -> str:
    """A difference, to the third digit of its `spread`."""
    decimals = _decimals(spread, 3)
    if abs(decimals) > _MOST_DECIMALS:
        return f"{difference:+.3g}"
    return f"{difference:+z,.{max(decimals, 0)}f}"


def value(
    estimate: float, size: float, spread: float | None, *, is_proportion: bool = False
) -> str:
    """An arm's value, to the fourth digit of the largest `size` among its rivals.

    It has two digits at least, and goes to the second or third digit of the `spread`.

    >>> value(0.08084, 0.13, 0.02, is_proportion=True), value(278.0, 278.0, None)
    ('8.08%', '278.0')
    >>> value(1234567.8, 2e6, 5e4), value(1e9 + 0.25, 1e9, 0.5)
    ('1,234,568', '1,000,000,000.25')
    """
    unit, suffix = (100, "%") if is_proportion else (1, "")
    decimals = _decimals(unit * size, 4)
    if spread:
        decimals = max(min(decimals, _decimals(unit * spread, 3)), _decimals(unit * spread, 2))
    decimals = max(decimals, _decimals(unit * abs(estimate), 2))
    if decimals > _MOST_DECIMALS or not abs(estimate) < 1e15:
        return number(unit * estimate, spread and unit * spread) + suffix
    return f"{unit * estimate:,.{max(decimals, 0)}f}{suffix}"


def loss(expected: float, size: float, *, is_proportion: bool = False) -> str:
    """An expected loss, in the units of `value`. One beyond its digits is written as 0.

    >>> loss(0.02681, 0.13, is_proportion=True), loss(31.87, 52.5), loss(1.8e-12, 52.5)
    ('2.68 pp', '31.9', '0')
    """
    shown = expected if expected > 1e-4 * size else 0.0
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


def listed(names: Sequence[str], most: int | None = None, conjunction: str = "and") -> str:
    """Some names in a sentence.

    >>> listed("ABC"), listed("ABCDEF", 3)
    ('A, B and C', 'A, B, C and 3 more')
    """
    if most is not None and len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def counted(n: float, noun: str) -> str:
    """A number of things.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{n:,.0f} {noun}" if n == 1 else f"{n:,.0f} {noun}s"


def key_text(key: object) -> str:
    """One value of a key."""
    return _MISSING_KEY if key is None else str(key)


def printable(text: str) -> str:
    r"""`text` with whatever a terminal would act on spelled out.

    >>> print(printable("[/bold]\x1b[2J\n"))
    [/bold]\x1b[2J\n
    """
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Users' text as a label. If long, it loses its middle.

    >>> shortened("abcdefghij", 7)
    'abc…hij'
    """
    plain, half = printable(str(text)), longest // 2
    return plain if len(plain) <= longest else f"{plain[:half]}…{plain[-half:]}"
