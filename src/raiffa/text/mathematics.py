"""Formulas, as SymPy expressions.

SymPy does exact arithmetic eagerly, and nothing can interrupt one huge power. So only small
fractions reach it as numbers. Any other number is a *numeral*: a symbol whose name is its value.
"""

import ast
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import TypeAlias

import numpy as np
import sympy
from mpmath.libmp import NoConvergence
from sympy import Expr

from raiffa.errors import InputError, unknown
from raiffa.text.syntax import (
    ARITHMETIC,
    check_exponent,
    not_allowed,
    quote,
    reading,
    shorten,
    syntax_tree,
)

Names: TypeAlias = Mapping[str, Expr]

MAX_LENGTH = 1000
_LARGEST_EXACT = 100
_LARGEST_ARGUMENT = 1e15

CONSTANTS = {"pi": sympy.pi, "π": sympy.pi, "e": sympy.E, "E": sympy.E}
_UNARY = "exp log sqrt factorial gamma sin cos tan atan sinh cosh tanh erf erfc zeta Abs"
_FUNCTIONS: dict[str, tuple[int, Callable[..., Expr]]] = {
    **{name: (1, getattr(sympy, name)) for name in _UNARY.split()},
    "abs": (1, sympy.Abs),
    "ln": (1, sympy.log),
    "Γ": (1, sympy.gamma),
    "loggamma": (1, lambda z: sympy.log(sympy.gamma(z))),
    "binomial": (2, sympy.binomial),
    "beta": (2, sympy.beta),
    "besseli": (2, sympy.besseli),
}
# The first argument of these is limited as an exponent is; any argument of the tame ones is not.
_GROWING, _TAME = (
    (sympy.exp, sympy.sinh, sympy.cosh, sympy.zeta, sympy.besseli),
    (sympy.log, sympy.sqrt, sympy.Abs),
)
_SPELLINGS = str.maketrans(
    {"^": "**", "²": "**2", "³": "**3", "−": "-", "×": "*", "·": "*", "…": "...", "∞": "inf"}
    | {"√": "sqrt"}
    | dict.fromkeys("\n\r\t", " ")
)
_HINTS = {
    "!": "factorial(x) for x!",
    r"\|": "abs(x) for |x|",
    r"[\w)] +\w|\)\w|\b\d+[^\W\de]": "* between factors",
}
_LAMBDA = "_lambda"


def read_formula(text: str, names: Names | None) -> Expr:
    """The formula in `text`, whose variables are the keys of `names`; given None, any names.

    >>> read_formula("3*lambda*x^2", None)
    3*lambda*x**2
    """
    with reading(text, MAX_LENGTH):
        return formula(formula_tree(text), names)


def read_call(text: str) -> tuple[str, list[Expr], dict[str, Expr]]:
    """The name and the arguments of a call such as `Gamma(alpha + 1, rate=c)`."""
    with reading(text, MAX_LENGTH):
        match formula_tree(text):
            case ast.Call(ast.Name(name), arguments, keywords):
                named = {str(item.arg): formula(item.value, None) for item in keywords}
                return name, [formula(argument, None) for argument in arguments], named
        raise InputError("expected a family and its parameters, such as Beta(alpha + 1, beta)")


def symbol(name: object) -> Expr:
    """The symbol of a variable that a user has named."""
    if not (isinstance(name, str) and re.fullmatch(r"[^\W\d_]\w{0,39}", name)):
        raise InputError(f"{name!r} cannot name a variable: use a letter, then letters or digits")
    return sympy.Symbol(unicodedata.normalize("NFKC", name))


def number(value: float) -> Expr:
    """A number, as the decimal that it prints as."""
    if not (isinstance(value, int | float | np.number) and abs(value) < 1e308):
        raise InputError("expected a number that is finite, and below 1e308 in size")
    exact = Fraction(value) if isinstance(value, int) else Fraction(repr(float(value)))
    return _held(sympy.Rational(exact.numerator, exact.denominator))


def numeral_value(expr: Expr) -> float | None:
    """The value of a numeral, and None for anything else."""
    return float(expr.name) if expr.is_Symbol and expr.name[0].isdigit() else None


def variables_of(expr: Expr) -> set[Expr]:
    """The symbols in `expr` that are not numerals."""
    return {name for name in expr.free_symbols if numeral_value(name) is None}


def with_numbers(expr: Expr) -> Expr:
    """`expr` with each numeral replaced by a SymPy number: exact only where it cannot grow."""
    values = {part: v for part in expr.free_symbols if (v := numeral_value(part)) is not None}
    growing: set[Expr] = set()
    for part in expr.atoms(sympy.Pow, sympy.Mul) if values else ():
        if len(inside := part.free_symbols & values.keys()) > 1 or part.is_Pow:
            growing |= inside
    exact = {part for part, v in values.items() if v.is_integer() and v <= 1000} - growing
    return expr.xreplace(
        {
            part: sympy.Integer(int(v)) if part in exact else sympy.Float(v)
            for part, v in values.items()
        }
    )


def formula_tree(text: str) -> ast.expr:
    """The syntax tree of a formula, in which `^` is a power and `lambda` a name."""
    try:
        return syntax_tree(re.sub(r"\blambda\b", _LAMBDA, text.translate(_SPELLINGS)))
    except InputError as error:
        for pattern, hint in _HINTS.items():
            if str(error).startswith("invalid") and re.search(pattern, text):
                raise InputError(f"{error}; write {hint}") from None
        raise


def formula(node: ast.expr, names: Names | None) -> Expr:
    """The expression that a syntax tree stands for."""
    match node:
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            return number(value)
        case ast.Name():
            known, name = {**CONSTANTS, **(names or {})}, _name(node)
            if name not in known and names is not None:
                raise InputError(unknown("name", name, known))
            return known[name] if name in known else symbol(name)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return formula(operand, names) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, operation, right) if type(operation) in ARITHMETIC:
            operands = formula(left, names), formula(right, names)
            if isinstance(operation, ast.Pow):
                check_exponent(value_of(operands[1]) or 0)
            return _checked(ARITHMETIC[type(operation)](*operands), node)
        case ast.Call(ast.Name() as called, arguments, []):
            function = _function(_name(called), len(arguments), names or {})
            operands = tuple(formula(item, names) for item in arguments)
            for position, operand in enumerate(operands):
                size = abs(value_of(operand) or 0)
                if function in _GROWING and position == 0:
                    check_exponent(size)
                if size > (1e308 if function in _TAME else _LARGEST_ARGUMENT):
                    raise InputError(f"{quote(node)} is too large")
            return _checked(function(*operands), node)
        case ast.Call(ast.Attribute() as attribute):
            raise not_allowed(attribute)
    raise not_allowed(node)


def _name(node: ast.Name) -> str:
    return "lambda" if node.id == _LAMBDA else node.id


def _function(name: str, count: int, names: Names) -> Callable[..., Expr]:
    if name not in _FUNCTIONS:
        if name in names:
            raise InputError(f"{name} is not a function; for a product, write {name}*(...)")
        raise InputError(unknown("function", name, _FUNCTIONS))
    expected, function = _FUNCTIONS[name]
    if count != expected:
        raise InputError(f"{name} takes {expected} argument{'s' * (expected > 1)}, got {count}")
    return function


def _checked(expr: Expr, node: ast.expr) -> Expr:
    """`expr` with its large numbers held as numerals, unless it is not real."""
    if expr.has(sympy.zoo, sympy.nan, sympy.I, sympy.oo, -sympy.oo):
        raise InputError(f"{quote(node)} is not a real number")
    expr = expr.xreplace({part: _held(part) for part in expr.atoms(sympy.Rational)})
    if math.isnan(value_of(expr) or 0):
        raise InputError(f"{quote(node)} is not a real number")
    return expr


def value_of(expr: Expr) -> float | None:
    """The value of a constant, and None for anything that varies."""
    if variables_of(expr):
        return None
    try:
        return float(with_numbers(expr))
    except (TypeError, ValueError, ArithmeticError, NoConvergence):
        raise InputError(f"{shorten(str(expr))} is not a real number") from None


def _held(value: Expr) -> Expr:
    if max(abs(value.p), value.q) <= _LARGEST_EXACT:
        return value
    if value.p < 0:
        return -_held(-value)
    if not 1e-308 < value < 1e308:
        raise InputError("a number must be between 1e-308 and 1e308 in size")
    name = repr(value.p / value.q).removesuffix(".0")
    if value.q == 1 or Fraction(name) == Fraction(value.p, value.q):
        return sympy.Symbol(name)
    return _held(sympy.Integer(value.p)) / _held(sympy.Integer(value.q))
