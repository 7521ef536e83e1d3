"""Sets of numbers: `(0, inf)`, `0 < x ≤ θ`, `{0, 1}`, `{0, 1, ...}`, `x = 1, 3, ..., m`."""

import re
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from raiffa.errors import InputError
from raiffa.text.mathematics import MAX_LENGTH, Parser
from raiffa.text.symbols import NAME, canonical, meanings, stem, symbol, value_of, variables_of
from raiffa.text.syntax import reading
from raiffa.text.tokens import respelled
from raiffa.text.vocabulary import Names


class Set(NamedTuple):
    """An interval; or, given a `step`, the points that far apart; or just the listed `points`."""

    lower: Expr
    upper: Expr
    closed: tuple[bool, bool] = (False, False)
    step: Expr | None = None
    points: tuple[Expr, ...] = ()

    @property
    def ends(self) -> tuple[Expr, Expr]:
        return self.lower, self.upper

    @property
    def is_discrete(self) -> bool:
        return self.step is not None or bool(self.points)

    @property
    def origin(self) -> Expr:
        """The point from which steps are counted."""
        return next((end for end in self.ends if not end.is_infinite), S.Zero)

    def members(self, most: int) -> tuple[Expr, ...]:
        """All the points of a finite set, or none if they are more than `most` or not fixed."""
        if self.step is None:
            return self.points if len(self.points) <= most else ()
        lower, upper = map(value_of, self.ends)
        if lower is None or upper is None or not (steps := (upper - lower) / self.step) < most:
            return ()
        return tuple(self.lower + k * self.step for k in range(round(steps) + 1))


REAL = Set(-sympy.oo, sympy.oo)
POSITIVE = Set(S.Zero, sympy.oo)
UNIT = Set(S.Zero, S.One)

_NAMED = dict.fromkeys(["R", "real", "reals"], REAL) | {"Z": REAL._replace(step=S.One)}
_NAMED |= dict.fromkeys(["R+", "R_>0", "positive"], POSITIVE)
_NAMED |= dict.fromkeys(["N0", "Z_≥0"], Set(S.Zero, sympy.oo, (True, False), S.One))
_NAMED |= dict.fromkeys(["N+", "N*", "Z+", "Z_>0"], Set(S.One, sympy.oo, (True, False), S.One))
_NAMED["R_≥0"] = POSITIVE._replace(closed=(True, False))
_INEQUALITIES = ("<", "≤", ">", "≥")
# The start of `x ∈ ...` or `x = ...`.
_SUBJECT = re.compile(rf"(?P<name>{NAME.pattern})\s*(?P<sign>∈|=|\bin\b)")


def subject_of(text: str, taken: Iterable[str] = ()) -> str | None:
    r"""The name, not yet `taken`, whose set is stated in `text`, if the text has one.

    >>> subject_of(r"\theta \in [0, 1]"), subject_of("a < b", taken=["a"]), subject_of("(0, a)")
    ('θ', 'b', None)
    """
    body = respelled(text[:MAX_LENGTH]).strip()
    if stated := _SUBJECT.match(body):
        return str(symbol(stated["name"]).name)
    sides = [side.strip(" |") for side in re.split(r"[<>]=?|[≤≥⩽⩾]|\band\b", body)]
    # In a < x < b the subject is in the middle, and in x > a it comes first.
    names = [symbol(side).name for side in (*sides[1:-1], *sides) if NAME.fullmatch(side)]
    others = {_letters(name) for name in (*taken, "inf", "oo", "e", "π")}
    new = [name for name in names if sides[1:] and _letters(name) not in others]
    return "x" if "x" in new else next(iter(new), None)


def _letters(name: str) -> str:
    """What a name shares with its other spellings, and with its square."""
    return canonical(stem(symbol(name)))


def read_set(text: str, names: Names, variable: Symbol) -> Set:
    """The set in `text`, where `variable` lies. Its ends may be formulas in `names`.

    >>> x = Symbol("x")
    >>> read_set("x ≥ 0", {}, x) == read_set("[0, inf)", {}, x)
    True
    >>> read_set("{1, 3, ...}", {}, x).step
    2
    """
    with reading(text, MAX_LENGTH):
        body = respelled(text).strip()
        if subject := _SUBJECT.match(body):
            if canonical(symbol(subject["name"]).name) != canonical(variable.name):
                raise InputError(f"this should say where {variable} lies, not {subject['name']}")
            body = body[subject.end() :].strip()
        # ℝ⁺, R^{+} and R_+ are one name.
        if (name := re.sub(r"[\s^(){}]|_(?!\{\s*[>≥])", "", body)) in _NAMED and body[0].isalpha():
            return _NAMED[name]
        if body == "N" and "N" not in names:
            raise InputError("books differ on whether ℕ has 0: write {0, 1, ...} or {1, 2, ...}")
        if re.search("[<>≤≥⩽⩾]", body):
            parser = Parser(body, {**names, **meanings({variable: variable})})
            found = _inequalities(parser, variable)
        elif body.startswith("{") or ".." in body or (subject and subject["sign"] == "="):
            parser = Parser(body, names)
            found = _points(parser)
        elif re.fullmatch(r"[(\[].*,.*[)\]]", body, flags=re.DOTALL):
            parser = Parser(body, names)
            lower, upper, closed = parser.interval()
            found = _between(_checked(lower), _checked(upper), closed)
        else:
            raise InputError(
                f"write a set as (0, inf), 0 < {variable} ≤ 1, {{0, 1}} or {{0, 1, ...}}"
            )
        parser.finish()
        if any(end.has(variable) for end in found.ends):
            raise InputError(f"the ends of the set cannot depend on {variable}")
        return found


def _end(parser: Parser) -> Expr:
    """A formula, or an infinity."""
    return _checked(parser.sum())


def _checked(expr: Expr) -> Expr:
    if not isinstance(expr, Expr) or (not expr.is_infinite and abs(value_of(expr) or 0) > 1e308):
        raise InputError("the ends and the points of a set must be numbers below 1e308, or inf")
    return expr


def _between(lower: Expr, upper: Expr, closed: tuple[bool, bool]) -> Set:
    return Set(lower, upper, (closed[0] and lower != -sympy.oo, closed[1] and upper != sympy.oo))


def _inequalities(parser: Parser, variable: Symbol) -> Set:
    """Chains such as 0 < x ≤ 1, joined by `and` or by commas. |x − c| < r gives both ends."""
    lower: list[tuple[Expr, bool]] = []
    upper: list[tuple[Expr, bool]] = []
    while not (lower or upper) or parser.take("and", ","):
        sides, signs = [_end(parser)], [parser.expect(*_INEQUALITIES)]
        sides.append(_end(parser))
        while sign := parser.take(*_INEQUALITIES):
            signs.append(sign)
            sides.append(_end(parser))
        for pair, sign in zip(pairwise(sides), signs, strict=True):
            (small, large), is_closed = pair if sign in "<≤" else pair[::-1], sign in "≤≥"
            if large == variable:
                lower.append((small, is_closed))
            elif small == variable:
                upper.append((large, is_closed))
            elif (centre := _centre(small, variable)) is not None:
                lower.append((centre - large, is_closed))
                upper.append((centre + large, is_closed))
            elif small.has(variable) or large.has(variable) or variable not in sides:
                raise InputError(
                    f"an inequality must have {variable} alone on one side. Write any other "
                    'condition into the density, as in "f if 1 + ξx/σ > 0 else 0"'
                )
    if len(lower) > 1 or len(upper) > 1:
        raise InputError(f"give {variable} at most one lower bound and one upper bound")
    [(first, is_first_in)] = lower or [(-sympy.oo, False)]
    [(last, is_last_in)] = upper or [(sympy.oo, False)]
    return _between(first, last, (is_first_in, is_last_in))


def _centre(expr: Expr, variable: Symbol) -> Expr | None:
    """c, if `expr` is |variable − c|."""
    centres = (variable + sign * expr.args[0] for sign in (1, -1) if isinstance(expr, sympy.Abs))
    return next((centre for centre in centres if not centre.has(variable)), None)


def _points(parser: Parser) -> Set:
    """Points with commas or `or` between, in which `...` (here None) continues the steps."""
    is_braced = parser.take("{")
    items = [None if parser.take("...") else _end(parser)]
    while parser.take(",") or parser.next.text in ("...", "or") or _follows_dots(items, parser):
        parser.take("or")
        items.append(None if parser.take("...") else _end(parser))
    if is_braced:
        parser.expect("}")
    if None in items or (items[1:] and any(map(variables_of, items))):
        return _equally_spaced(items)
    return _listed(items)


def _follows_dots(items: list[Expr | None], parser: Parser) -> bool:
    """Whether a point comes straight after dots, with no comma, as in `1, 2, ... n`."""
    return items[-1] is None and parser.next.kind in ("number", "word")


def _listed(items: list[Expr]) -> Set:
    if len(set(items)) < 2 or any(item.is_infinite or value_of(item) is None for item in items):
        raise InputError("a listed set needs two or more different numbers")
    points = tuple(sorted(set(items), key=lambda item: value_of(item) or 0))
    return Set(points[0], points[-1], (True, True), points=points)


def _equally_spaced(items: list[Expr | None]) -> Set:
    """The set that some points and dots (None) describe. Its step is 1 unless they show another."""
    lower = -sympy.oo if items[0] is None else items[0]
    upper = sympy.oo if items[-1] is None else items[-1]
    finite = [None if item is None or item.is_infinite else item for item in items]
    shown = [item for item in finite if item is not None]
    gaps = [b - a for a, b in pairwise(finite) if a is not None and b is not None]
    steps = {float(f"{value_of(gap) or 0:.12g}") for gap in gaps} or {1.0}
    if len(steps) > 1 or not shown or not 1e-9 <= min(steps) <= 1e9:
        raise InputError("points that have ... or a name among them must rise in equal steps")
    step = sympy.Rational(Fraction(min(steps)).limit_denominator(10**9))
    points = Set(lower, upper, (not lower.is_infinite, not upper.is_infinite), step)
    offsets = ((value_of(item - points.origin) or 0) / float(step) for item in shown)
    if any(1e-6 < k % 1 < 1 - 1e-6 for k in offsets):
        raise InputError(f"steps of {step} from {points.origin} do not reach every listed point")
    return points
