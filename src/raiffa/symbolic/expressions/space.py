"""Variables with their ranges, and questions about formulas answered at points within them.

Asking SymPy for a sign or an identity is slow, and may never end. Trying a few dozen points is
quick, and whatever is concluded from them is checked again once a derivation is complete.
"""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np
import sympy
from scipy.special import expit
from sympy import Expr

from raiffa._typing import Array
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.text.mathematics import number
from raiffa.text.sets import Set

MODERATE = 24
_WIDE = np.r_[np.linspace(-24.3, 25.1, 46), -100, 100]
_ROWS = MODERATE + len(_WIDE)


class Space:
    """Symbols, each in a set whose ends may depend on the symbols before it.

    `points` has values for each: the first `MODERATE` of everyday size, the rest of all sizes.
    The logs of the moderate ones go up to `reach` either way.
    A symbol that is `tied` takes the values of a formula in those before it.
    """

    def __init__(
        self, sets: Mapping[Expr, Set], tied: Values | None = None, *, reach: float = 2.0
    ) -> None:
        self.sets, self.tied = dict(sets), tied or {}
        self.points: dict[Expr, Array] = {}
        rng = np.random.default_rng(0)
        for symbol, where in sets.items():
            moderate = (rng.permutation(MODERATE) + rng.uniform(size=MODERATE)) / MODERATE
            spread = np.r_[reach * (2 * moderate - 1), rng.permutation(_WIDE)]
            is_tied = symbol in self.tied
            self.points[symbol] = (
                self.values(self.tied[symbol]) if is_tied else _scatter(where, spread, self.points)
            )

    def including(self, sets: Mapping[Expr, Set]) -> "Space":
        return Space({**self.sets, **sets}, self.tied)

    def sample(self, symbol: Expr, others: Values) -> Array:
        """A few values of one symbol, given those of the others."""
        values = _scatter(self.sets[symbol], np.array([-0.9, 0.2, 1.1]), others)
        return np.asarray(values[np.isfinite(values)])

    def values(self, expr: Expr) -> Array:
        return np.broadcast_to(evaluate(expr, self.points), _ROWS)

    def sign(self, expr: Expr) -> int:
        """1 if `expr` is never negative, −1 if it is never positive, and otherwise 0."""
        return _sign(self.values(expr))

    @np.errstate(all="ignore")
    def negatives(self, expr: Expr) -> Array:
        """Where `expr` is below zero by more than the rounding of its terms can explain."""

        def extent(part: Expr) -> Array:
            if not (part.is_Add or part.is_Mul):
                return np.abs(self.values(part))
            sizes = np.array([extent(each) for each in part.args])
            return np.asarray(sizes.sum(axis=0) if part.is_Add else sizes.prod(axis=0))

        return self.values(expr) < -1e-12 * np.maximum(extent(expr), 1.0)

    def direction(self, expr: Expr, symbol: Expr) -> int:
        """1 if `expr` rises with `symbol`, −1 if it falls, and otherwise 0."""
        others = {name: points[0] for name, points in self.points.items()}
        spread = np.linspace(-6, 6, 25)
        rising = np.sort(_scatter(self.sets[symbol], spread, others))
        with np.errstate(all="ignore"):
            steps = np.diff(evaluate(expr, {**others, symbol: rising}) + 0 * rising)
        return _sign(steps)

    def limit(self, expr: Expr, symbol: Expr, end: Expr) -> Expr:
        """The value of a simple formula at one end of a symbol's range, which may be infinite."""
        at = evaluate(end, self.points)
        # A quotient such as θ/(1 + θ) has no value at infinity, but has one a long way out.
        far = 300.0 if expr.has(sympy.exp) else 1e20
        value, near = (
            np.ravel(evaluate(expr, {**self.points, symbol: point}))[0]
            for point in (at, np.clip(at, -far, far))
        )
        value = near if np.isnan(value) else value
        if np.isinf(value):
            return sympy.oo if value > 0 else -sympy.oo
        exact = expr.xreplace({symbol: end})
        return (
            exact
            if np.isfinite(evaluate(exact, self.points)).all()
            else number(np.nan_to_num(value))
        )

    def magnitude(self, expr: Expr) -> Expr:
        """|expr|, without the bars where its sign is known."""
        return self.sign(expr) * expr or sympy.Abs(expr, evaluate=expr == 0)

    @np.errstate(all="ignore")
    def is_whole(self, expr: Expr) -> bool:
        return not (self.values(expr)[:MODERATE] % 1 > 0).any()

    def is_undefined(self, expr: Expr) -> bool:
        """Whether `expr` has no value at some point where its symbols all have one."""
        undefined = np.isnan(self.values(expr))
        for name in expr.free_symbols & self.points.keys():
            undefined = undefined & ~np.isnan(self.points[name])
        return bool(undefined[:MODERATE].any())

    def is_zero(self, expr: Expr) -> bool:
        summands = np.array([self.values(term) for term in sympy.Add.make_args(expr.expand())])
        return _cancel(summands, 1e-13)

    def relation(self, target: Expr, others: list[Expr]) -> list[Expr] | None:
        """Simple fractions c for which target = Σ c × other, if there are any."""
        table = np.array([self.values(expr) for expr in (target, *others)])
        known = table[:, :MODERATE][:, np.isfinite(table[:, :MODERATE]).all(axis=0)]
        sizes = np.abs(known).max(axis=1, initial=1e-300)
        scaled = known.T / sizes
        with np.errstate(all="ignore"):
            fitted = np.linalg.lstsq(scaled[:, 1:], scaled[:, 0])[0] * sizes[0] / sizes[1:]
            if not (known.size and (np.abs(fitted) < 1e15).all()):
                return None
            weights = [Fraction(weight).limit_denominator(120) for weight in fitted]
            summands = np.array([-1, *weights], dtype=float)[:, None] * table
        return list(map(sympy.Rational, weights)) if _cancel(summands, 1e-10) else None

    def example(self, row: int, symbols: list[Expr]) -> str:
        """Some symbols' values at one point, for a message."""
        return ", ".join(f"{symbol} = {self.points[symbol][row]:.4g}" for symbol in symbols)


def _sign(values: Array) -> int:
    return int((values > 0).any()) - int((values < 0).any())


@np.errstate(all="ignore")
def _cancel(summands: Array, tolerance: float) -> bool:
    """Whether each column sums to zero. At extreme points, rounding is allowed much more."""
    allowed = np.where(np.arange(_ROWS) < MODERATE, tolerance, 1e-4)
    sizes = np.abs(summands).sum(axis=0)
    sizes[MODERATE:] += np.median(np.nan_to_num(sizes[:MODERATE]))
    return not (np.abs(summands.sum(axis=0)) > allowed * sizes).any()


@np.errstate(all="ignore")
def _scatter(where: Set, spread: Array, earlier: Values) -> Array:
    """A point of the set for each of `spread`, which is the log of a distance or of odds."""
    if where.points:
        points = np.array([evaluate(point, {}) for point in where.points])
        return points[spread.argsort().argsort() % len(points)]
    lower, upper = evaluate(where.lower, earlier), evaluate(where.upper, earlier)
    step = float(where.step or 0)
    distance = np.exp(spread + 0.7) * (step or 1)
    if where.lower.is_infinite:
        values = np.sinh(spread) if where.upper.is_infinite else upper - distance + step
    elif where.upper.is_infinite:
        values = lower + distance
    else:
        values = lower + (upper + step - lower) * expit(np.clip(spread, -25, 25))
    if step:
        origin = evaluate(where.origin, earlier)
        values = np.minimum(origin + step * np.floor((values - origin) / step), upper)
    inside = (lower <= values) & (values <= upper) if step else (lower < values) & (values < upper)
    return np.where(inside, values, np.nan)
