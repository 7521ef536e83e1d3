"""The operations of typed mathematics, each refused if its result is too large or not real."""

import math
import operator
from collections.abc import Callable

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from raiffa.errors import InputError
from raiffa.text.symbols import Indicator, value_of, with_numerals
from raiffa.text.syntax import check_exponent, shorten
from raiffa.text.vocabulary import Function

RELATIONS = {"<": "<", "≤": "<=", ">": ">", "≥": ">=", "=": "==", "≠": "!="}
_NOT_REAL = (S.ComplexInfinity, S.NaN, sympy.I, sympy.oo, -sympy.oo)


def as_number(value: Expr) -> Expr:
    """A number as it is, and a condition as its indicator."""
    return value if isinstance(value, Expr) else Indicator(value)


def as_condition(value: Expr) -> Boolean:
    if isinstance(value, Expr):
        raise InputError(f"{shorten(str(value))} is not a condition, such as x < 1")
    return value


def compared(left: Expr, sign: str, right: Expr) -> Boolean:
    """A comparison, which is decided at once if both sides are constant or one is infinite."""
    sides = as_number(left), as_number(right)
    if any(side.has(sympy.Piecewise, Indicator) for side in sides):
        raise InputError("a condition cannot compare other conditions: join them with and")
    values = [value_of(side) for side in sides]
    if None not in values or any(side.is_infinite for side in sides):
        sides = sympy.Float(values[0] or 0), sympy.Float(values[1] or 0)
    return sympy.Rel(*sides, RELATIONS[sign])


def power(base: Expr, exponent: Expr) -> Expr:
    """base ^ exponent, where 0^x is the indicator that x is 0."""
    base, exponent = as_number(base), as_number(exponent)
    if base == 0 and value_of(exponent) is None:
        return Indicator(compared(exponent, "=", S.Zero))
    check_exponent(value_of(exponent) or 0)
    return apply(operator.pow, base, exponent)


def call(function: Function, arguments: list[Expr]) -> Expr:
    """A function of some arguments, unless one is so large that SymPy would never finish."""
    sizes = [abs(value_of(as_number(argument)) or 0) for argument in arguments]
    if function.grows:
        check_exponent(sizes[0])
    if max(sizes) > function.largest:
        raise InputError(f"the argument {max(sizes):g} is too large")
    return apply(function.apply, *arguments)


def apply(operation: Callable[..., Expr], *operands: Expr) -> Expr:
    """The result of one operation, with numerals for its large numbers, unless it is not real."""
    return real(with_numerals(real(operation(*(real(as_number(o)) for o in operands)))))


def real(expr: Expr) -> Expr:
    """`expr`, unless part of it is infinite, complex or undefined."""
    if expr.has(*_NOT_REAL) or math.isnan(value_of(expr) or 0):
        raise InputError("part of it is not a real number")
    return expr
