"""Functions of one row's values, alike on floats, arrays and the expressions of every engine.

A likelihood writes its rules and statistics once, with these functions, arithmetic, comparisons,
`&` and `|`. It must not use `~` or `abs`, which do not mean the same on all of them.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias, TypeGuard, TypeVar

import numpy as np
from scipy import special

from raiffa._typing import Array
from raiffa.sufficient.expressions import Condition as Condition
from raiffa.sufficient.expressions import Expression, is_whole
from raiffa.sufficient.expressions import Term as Term

_Item = TypeVar("_Item")
# A product that has yet to be computed.
Factors: TypeAlias = tuple[Term, Term]

_CONSTANT = (float, int, np.generic)
# log Γ is tabulated for whole numbers below this, and differences of it keep enough digits.
_TABULATED = 2**15
# The coefficients of Stirling's series, from the highest power of 1 / z down.
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def is_constant(term: object) -> TypeGuard[float]:
    """Whether `term` is one number for all rows."""
    return isinstance(term, _CONSTANT)


def _function(
    operation: str, on_float: Callable[[float], float], on_array: Callable[[Array], Array]
) -> Callable[[Term], Term]:
    """A function of a term, from its name in expressions and its forms for floats and arrays."""

    def apply(x: Term) -> Term:
        if isinstance(x, _CONSTANT):
            return on_float(x)
        return Expression(operation, x) if isinstance(x, Expression) else on_array(x)

    return apply


def _log_gamma_of_array(x: Array) -> Array:
    """Counts are looked up in a table, which is several times as fast as computing."""
    if x.size > _TABULATED / 8 and x.max() < _TABULATED and x.min() > 0:
        whole = x.astype(np.intp)
        if (whole == x).all():
            return _log_gammas().take(whole)
    return special.gammaln(x)


@cache
def _log_gammas() -> Array:
    return special.gammaln(np.arange(float(_TABULATED)))


absolute = _function("abs", abs, np.abs)
cos = _function("cos", math.cos, np.cos)
exp = _function("exp", math.exp, np.exp)
floor = _function("floor", math.floor, np.floor)
log = _function("log", lambda x: math.log(x) if x else -math.inf, np.log)
log1p = _function("log1p", math.log1p, np.log1p)
log_gamma = _function("log_gamma", math.lgamma, _log_gamma_of_array)
sin = _function("sin", math.sin, np.sin)
sqrt = _function("sqrt", math.sqrt, np.sqrt)


def where(condition: Condition, chosen: Term, other: Term) -> Term:
    """`chosen` on the rows where `condition` holds, and `other` where it fails or is null."""
    if isinstance(chosen, float) and isinstance(other, float) and chosen == other:
        return chosen
    if isinstance(condition, Expression):
        return Expression("where", condition, chosen, other)
    if isinstance(condition, np.ndarray):
        assert not isinstance(chosen, Expression) and not isinstance(other, Expression)  # noqa: PT018
        return np.where(condition, chosen, other)
    return chosen if condition else other


def times(first: Term, second: Term) -> Term:
    """first × second, without a pass over the rows where one is plainly 1, or the second is 0."""
    if (is_constant(first) and first == 1) or (is_constant(second) and second == 0):
        return second
    return first if is_constant(second) and second == 1 else first * second


def indicator(condition: Condition) -> Term:
    """1 where `condition` holds, else 0."""
    if isinstance(condition, bool):
        return float(condition)
    if isinstance(condition, np.ndarray):
        return 1.0 if np.count_nonzero(condition) == condition.size else condition.astype(float)
    return where(condition, 1.0, 0.0)


def folded(combine: Callable[[_Item, _Item], _Item], terms: Sequence[_Item]) -> _Item:
    """The terms combined as a balanced tree, since engines limit the depth of an expression."""
    if not (half := len(terms) // 2):
        return terms[0]
    return combine(folded(combine, terms[:half]), folded(combine, terms[half:]))


def is_finite(x: Term) -> Condition:
    """Whether x is neither infinite nor missing."""
    if not isinstance(x, Expression):
        return np.isfinite(x)
    return ~x.is_null() if is_whole(x) else Expression("is_finite", x)


def is_count(x: Term) -> Condition:
    """Whether x is one of 0, 1, 2, ..."""
    if isinstance(x, float):
        return x >= 0 and x.is_integer()
    return x >= 0 if isinstance(x, Expression) and is_whole(x) else floor(absolute(x)) == x


def is_flag(x: Term) -> Condition:
    """Whether a finite x is 0 or 1. Two comparisons would cost DuckDB an unpredictable branch."""
    return x * x == x


def log_choose(a: Term, b: Term) -> Term:
    """log((a + b)! / (a! b!)), exact however large a or b is."""
    top = a + b + 1.0
    if isinstance(top, Expression):
        return Expression("log_choose", a, b)
    is_small = (top.max(initial=0) if isinstance(top, np.ndarray) else top) < _TABULATED
    if not is_small:
        return log_choose_of_any_size(a, b)
    return log_gamma(top) - log_gamma(a + 1.0) - log_gamma(b + 1.0)


def log_choose_of_any_size(a: Term, b: Term) -> Term:
    """`log_choose`, by Stirling's formula where the difference of log-gammas would cancel."""
    top, few = a + b + 1.0, where(a < b, a, b)
    small, large = log_gamma(top) - log_gamma(top - few), log_rising_by_stirling(top, few)
    return where(top < _TABULATED, small, large) - log_gamma(few + 1.0)


def log_rising_by_stirling(top: Term, few: Term) -> Term:
    """log Γ(top) − log Γ(top − few), for a `top` over 4,000 and `few` of at most half of it."""
    many = top - few
    return (many - 0.5) * log1p(few / many) + few * (log(top) - 1.0 - 1.0 / (12.0 * top * many))


def log1p_by_log(x: Term) -> Term:
    """`log1p` for an engine that has none. The quotient undoes the rounding (Goldberg, 1991)."""
    rounded = 1.0 + x
    return where(rounded == 1, x, log(rounded) * x / (rounded - 1.0))


def log_gamma_by_series(x: Term) -> Term:
    """`log_gamma` for an engine that has none: Stirling's series, shifted to where it converges."""
    z = x + 8.0
    step = 1.0 / (z * z)
    series: Term = _STIRLING[0]
    for coefficient in _STIRLING[1:]:
        series = series * step + coefficient
    u = x * (x + 7.0)
    rising = u * (u + 6.0) * (u + 10.0) * (u + 12.0)  # x (x + 1) ... (x + 7)
    return (z - 0.5) * log(z) - z + 0.5 * math.log(math.tau) + series / z - log(rising)
