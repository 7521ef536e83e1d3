"""Sets of numbers: `(0, inf)`, `[0, theta]`, `{0, 1}`, `{0, 1, ...}`, `{1, 3, ..., m}`."""

import ast
import re
from fractions import Fraction
from typing import NamedTuple

import sympy
from sympy import Expr

from raiffa.errors import InputError
from raiffa.text.mathematics import MAX_LENGTH, Names, formula, formula_tree, value_of
from raiffa.text.syntax import quote, reading

_EXAMPLES = "write a set as (0, inf), [0, theta], {0, 1} or {0, 1, ...}"


class Set(NamedTuple):
    """An interval; or, given a `step`, the points that far apart; or just the listed `points`."""

    lower: Expr
    upper: Expr
    closed: tuple[bool, bool] = (False, False)
    step: Expr = None
    points: tuple[Expr, ...] = ()

    @property
    def is_discrete(self) -> bool:
        return self.step is not None or bool(self.points)

    @property
    def origin(self) -> Expr:
        """The point from which steps are counted."""
        ends = (end for end in (self.lower, self.upper) if not end.is_infinite)
        return next(ends, sympy.S.Zero)


REAL = Set(-sympy.oo, sympy.oo)
POSITIVE = Set(sympy.S.Zero, sympy.oo)
UNIT = Set(sympy.S.Zero, sympy.S.One)


def read_set(text: str, names: Names) -> Set:
    """The set in `text`, whose ends may be formulas in `names`.

    >>> read_set("[0, inf)", {})[:3]
    (0, oo, (True, False))
    >>> read_set("{1, 3, ...}", {}).step
    2
    """
    with reading(text, MAX_LENGTH):
        parts = re.fullmatch(r"\s*([(\[{])(.*)([)\]}])\s*", text, flags=re.DOTALL)
        if not parts or (parts[1] == "{") != (parts[3] == "}"):
            raise InputError(_EXAMPLES)
        tree = formula_tree(f"[{parts[2]}]")
        if not isinstance(tree, ast.List):
            raise InputError(_EXAMPLES)
        items = [_item(node, names) for node in tree.elts]
        if parts[1] == "{":
            return _lattice(items) if ... in items else _listed(items)
        if len(items) != 2 or ... in items:
            raise InputError(_EXAMPLES)
        lower, upper = items
        closed = (
            parts[1] == "[" and not lower.is_infinite,
            parts[3] == "]" and not upper.is_infinite,
        )
        return Set(lower, upper, closed)


def _item(node: ast.expr, names: Names) -> Expr:
    match node:
        case ast.Constant(value) if value is ...:
            return ...
        case ast.Name("inf" | "oo") | ast.UnaryOp(ast.UAdd(), ast.Name("inf" | "oo")):
            return sympy.oo
        case ast.UnaryOp(ast.USub(), ast.Name("inf" | "oo")):
            return -sympy.oo
    expr = formula(node, names)
    if abs(value_of(expr) or 0) > 1e308:
        raise InputError(f"{quote(node)} is too large")
    return expr


def _listed(items: list[Expr]) -> Set:
    if len(set(items)) < 2 or any(item.is_infinite or value_of(item) is None for item in items):
        raise InputError("a listed set needs two or more different numbers")
    points = tuple(sorted(set(items), key=lambda item: value_of(item) or 0))
    return Set(points[0], points[-1], (True, True), points=points)


def _lattice(items: list[Expr]) -> Set:
    lower = -sympy.oo if items[0] is ... else items[0]
    upper = sympy.oo if items[-1] is ... else items[-1]
    finite = [item is not ... and not item.is_infinite for item in items]
    gaps = [items[i + 1] - items[i] for i in range(len(items) - 1) if finite[i] and finite[i + 1]]
    steps = {float(f"{value_of(gap) or 0:.12g}") for gap in gaps} or {1.0}
    if len(steps) > 1 or not any(finite) or not 1e-9 <= min(steps) <= 1e9:
        raise InputError("the points on each side of ... must rise in equal steps")
    step = sympy.Rational(Fraction(min(steps)).limit_denominator(10**9))
    lattice = Set(lower, upper, (not lower.is_infinite, not upper.is_infinite), step)
    shown = (item for item, is_finite in zip(items, finite, strict=True) if is_finite)
    offsets = ((value_of(item - lattice.origin) or 0) / float(step) for item in shown)
    if any(1e-6 < k % 1 < 1 - 1e-6 for k in offsets):
        raise InputError(f"steps of {step} from {lattice.origin} do not reach every listed point")
    return lattice
