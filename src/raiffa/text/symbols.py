"""The names and numbers of typed mathematics, as SymPy objects.

SymPy does exact arithmetic eagerly, and nothing can interrupt one huge power. So only small
fractions reach it as numbers. Any other number is a *numeral*: a symbol whose name is its value.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from fractions import Fraction

import numpy as np
import sympy
from mpmath.libmp import NoConvergence
from sympy import Expr, S, Symbol
from sympy.logic.boolalg import Boolean

from raiffa.errors import InputError
from raiffa.text.syntax import shorten

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK = dict(zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", strict=True))

NAME = re.compile(r"\\?(?P<stem>[^\W\d_]\w{0,39}?)(?P<square>²|(?:\^|\*\*)(?:2|\{2\}|\(2\)))?")

_LARGEST_EXACT = 100


class Indicator(sympy.Function):
    """1 where a condition holds, and 0 elsewhere. Unlike `Piecewise`, SymPy never rearranges it."""

    is_commutative = True

    @classmethod
    def eval(cls, condition: Boolean) -> Expr | None:
        return {S.true: S.One, S.false: S.Zero}.get(condition)

    def _eval_derivative(self, variable: Symbol) -> Expr:
        return S.Zero


def symbol(name: object) -> Symbol:
    """The symbol of a variable that a user has named, in letters or by a LaTeX command.

    A square, such as σ², is one symbol.
    """
    if not (isinstance(name, str) and (found := NAME.fullmatch(name))):
        raise InputError(f"{name!r} cannot name a variable: use a letter, then letters or digits")
    return Symbol(unicodedata.normalize("NFKC", found["stem"]) + "²" * bool(found["square"]))


def stem(variable: Symbol) -> str:
    """The word for a variable in a formula: σ for the symbol σ², and otherwise its whole name."""
    return str(variable.name).removesuffix("²")


def squares(variables: Iterable[Symbol]) -> dict[Symbol, Expr]:
    """For each of these symbols that is named as a square, the power that it is written as."""
    return {v: Symbol(stem(v)) ** 2 for v in variables if stem(v) != v.name}


def meanings(values: Mapping[Symbol, Expr]) -> dict[str, Expr]:
    """What each word of a formula stands for, given what these symbols do.

    >>> meanings({symbol("μ"): S(3), symbol("σ^2"): S(4)})
    {'μ': 3, 'σ': 2}
    """
    return {stem(k): v if stem(k) == k.name else sympy.sqrt(v) for k, v in values.items()}


def canonical(name: str) -> str:
    """The one spelling that all the spellings of a name share.

    >>> canonical("theta_0"), canonical("θ₀")
    ('θ0', 'θ0')
    """
    word, *index = re.split(r"(?=[\d_])", unicodedata.normalize("NFKC", name), maxsplit=1)
    return GREEK.get(word, word) + "".join(index).replace("_", "")


def number(value: object) -> Expr:
    """A number, as the decimal that it prints as."""
    if not (isinstance(value, int | float | np.integer | np.floating) and -1e308 < value < 1e308):
        raise InputError("expected a number that is finite, and below 1e308 in size")
    exact = Fraction(value) if isinstance(value, int) else Fraction(repr(float(value)))
    return _small_or_numeral(sympy.Rational(exact.numerator, exact.denominator))


def numeral_value(expr: Expr) -> float | None:
    """The value of a numeral, and None for anything else."""
    return float(expr.name) if expr.is_Symbol and expr.name[0].isdigit() else None


def variables_of(expr: Expr) -> set[Symbol]:
    """The symbols in `expr` that are not numerals."""
    return {name for name in expr.free_symbols if numeral_value(name) is None}


def with_numerals(expr: Expr) -> Expr:
    """`expr` with numerals in place of its large fractions."""
    return expr.xreplace({part: _small_or_numeral(part) for part in expr.atoms(sympy.Rational)})


def with_numbers(expr: Expr) -> Expr:
    """`expr` with each numeral replaced by a SymPy number: exact only where it cannot grow."""
    values = {part: v for part in expr.free_symbols if (v := numeral_value(part)) is not None}
    growing: set[Symbol] = set()
    for part in expr.atoms(sympy.Pow, sympy.Mul) if values else ():
        if len(inside := part.free_symbols & values.keys()) > 1 or part.is_Pow:
            growing |= inside
    exact = {part for part, v in values.items() if v.is_integer() and v <= 1000} - growing
    numbers = {
        k: sympy.Integer(int(v)) if k in exact else sympy.Float(v) for k, v in values.items()
    }
    return expr.xreplace(numbers)


def value_of(expr: Expr) -> float | None:
    """The value of a constant, and None for anything that varies."""
    if variables_of(expr):
        return None
    try:
        return float(with_numbers(expr))
    except (TypeError, ValueError, ArithmeticError, NoConvergence):
        raise InputError(f"{shorten(str(expr))} is not a real number") from None


def _small_or_numeral(value: sympy.Rational) -> Expr:
    """A small fraction as it is, and any other as a numeral or a quotient of two."""
    if max(abs(value.p), value.q) <= _LARGEST_EXACT:
        return value
    if value.p < 0:
        return -_small_or_numeral(-value)
    if not 1e-308 < value < 1e308:
        raise InputError("a number must be between 1e-308 and 1e308 in size")
    name = repr(value.p / value.q).removesuffix(".0")
    if value.q == 1 or Fraction(name) == Fraction(value.p, value.q):
        return Symbol(name)
    return _small_or_numeral(sympy.Integer(value.p)) / _small_or_numeral(sympy.Integer(value.q))
