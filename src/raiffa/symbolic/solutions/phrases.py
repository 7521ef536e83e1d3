"""Pieces of formulas and of sentences that the solutions share."""

from collections.abc import Sequence

import sympy
from sympy import Expr, S, Symbol

from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.symbolic.typesetting.steps import Math, Part, Words, listed

XI = Symbol("x_i")

_LONGEST_FORMULA = 110


def indexed(letter: str, count: int) -> list[Symbol]:
    """The letter alone for one symbol, and the letter with indices for several."""
    return [Symbol(letter if count == 1 else f"{letter}_{i + 1}") for i in range(count)]


def bracketed(factor: Expr) -> Math:
    """A formula that something multiplies: in brackets if it is a sum, or has cases."""
    return Math("({})" if factor.is_Add or factor.is_Piecewise else "{}", factor)


def over_rows(operation: str, term: Expr) -> Math:
    """A sum, a product or an extreme of a function of x, over the observations."""
    return Math(operation + " {}", bracketed(term.xreplace({X: XI})))


def summed(term: Expr) -> Math:
    return over_rows("∑", term)


def given_data(*variables: Part) -> Math:
    return Math("{} | data", listed(variables))


def all_of(parts: Sequence[Part]) -> Math:
    """Parts with commas between, and `and` before the last."""
    *leading, last = parts
    return Math("{}{}{}", listed(leading), Words(" and "), last) if leading else Math("{}", last)


def is_short(*exprs: Expr) -> bool:
    """Whether some formulas fit a line."""
    return sum(len(TEXT.write(expr)) for expr in exprs) <= _LONGEST_FORMULA


def as_power(analysis: Analysis, constant: Expr) -> tuple[Expr, Expr]:
    """A base that is no root or reciprocal, and its exponent: 1/√(2π) is 2π to the power −½."""
    has_root = any(abs(power.exp) == S.Half for power in constant.atoms(sympy.Pow))
    power = (-1 if analysis.model.space.sign(1 - constant) > 0 else 1) / S(1 + has_root)
    above, below = (base := constant ** (1 / power)).as_numer_denom()
    return (below, -power) if above == 1 != below else (base, power)
