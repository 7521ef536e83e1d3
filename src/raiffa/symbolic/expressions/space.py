"""Variables with their ranges, and questions about formulas answered at points within them.

Asking SymPy for a sign or an identity is slow, and may never end. Trying a few dozen points is
quick, and whatever is concluded from them is checked again once a derivation is complete.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
import sympy
from scipy.special import expit
from sympy import Expr, Symbol

from raiffa._typing import Array
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.text.sets import Set
from raiffa.text.symbols import number

MODERATE = 24
_WIDE = np.r_[np.linspace(-24.3, 25.1, 46), -100, 100]
_COUNT = MODERATE + len(_WIDE)


class Space:
    """Symbols, each in a set whose ends may depend on the symbols before it.

    Attributes:
        points: test values of each symbol. The first `MODERATE` have logs between ±`largest_log`,
            and the rest are of all sizes.
        tied: the symbols that take the values of a formula in those before them.
        breakpoints: where a formula changes case. A symbol takes values there and to each side.
    """

    def __init__(
        self,
        sets: Mapping[Symbol, Set],
        tied: Mapping[Symbol, Expr] | None = None,
        breakpoints: Mapping[Symbol, Sequence[Expr]] | None = None,
        *,
        largest_log: float = 2.0,
    ) -> None:
        self.sets, self.tied, self.breakpoints = dict(sets), tied or {}, breakpoints or {}
        self.points: dict[Symbol, Array] = {}
        rng = np.random.default_rng(0)
        for symbol, where in sets.items():
            moderate = (rng.permutation(MODERATE) + rng.uniform(size=MODERATE)) / MODERATE
            spread = np.r_[largest_log * (2 * moderate - 1), rng.permutation(_WIDE)]
            if symbol in self.tied:
                self.points[symbol] = self.values(self.tied[symbol])
            else:
                self.points[symbol] = scatter(where, spread, self.points)
                self._visit_breakpoints(symbol)

    def _visit_breakpoints(self, symbol: Symbol) -> None:
        """Move the last of the moderate points to the symbol's breakpoints, and beside them."""
        where, points = self.sets[symbol], self.points[symbol]
        visits = [(p, side) for p in self.breakpoints.get(symbol, ()) for side in (-1, 0, 1)]
        for index, (point, side) in zip(range(MODERATE - 1, 5, -1), visits, strict=False):
            at, lower, upper, origin = (
                self.values(e)[index] for e in (point, *where.ends, where.origin)
            )
            if where.step is None:
                at += side * 0.01 * (abs(at) or 1)
            else:
                step = float(where.step)
                at = origin + step * (np.round((at - origin) / step) + side)
            is_inside = lower <= at <= upper if where.step else lower < at < upper
            points[index] = at if is_inside and not where.points else points[index]

    def including(self, sets: Mapping[Symbol, Set]) -> "Space":
        """This space with more symbols, or with other sets for some that it has."""
        return Space({**self.sets, **sets}, self.tied, self.breakpoints)

    def with_last(self, symbol: Symbol, where: Set) -> "Space":
        """This space with a symbol moved to the end, so that its set may depend on all the rest.

        Whatever depended on it before depends on a stand-in.
        """
        renamed = {symbol: sympy.Dummy()}
        sets = {}
        for name, old in self.sets.items():
            lower, upper = (end.xreplace(renamed) for end in old.ends)
            sets[renamed.get(name, name)] = old._replace(lower=lower, upper=upper)
        tied = {name: formula.xreplace(renamed) for name, formula in self.tied.items()}
        breakpoints = {
            k: [p.xreplace(renamed) for p in points] for k, points in self.breakpoints.items()
        }
        return Space({**sets, symbol: where}, tied, breakpoints)

    def point(self, index: int) -> dict[Symbol, float]:
        """The value of each symbol at one of the points."""
        return {symbol: float(values[index]) for symbol, values in self.points.items()}

    def indices(self, positive: Sequence[Expr] = ()) -> list[int]:
        """The moderate points at which every symbol has a value, and these are well above 0."""
        usable = np.asarray(np.isfinite([*self.points.values()]).all(axis=0))
        for expr in positive:
            usable &= (self.values(expr) > 0.4) & (self.values(expr) < np.inf)
        return np.flatnonzero(usable[:MODERATE]).tolist()

    def sample(self, symbol: Symbol, others: Values) -> Array:
        """A few values of one symbol, given those of the others."""
        values = scatter(self.sets[symbol], np.array([-0.9, 0.2, 1.1]), others)
        return np.asarray(values[np.isfinite(values)])

    def values(self, expr: Expr) -> Array:
        """The values of a formula at all the points."""
        return np.broadcast_to(evaluate(expr, self.points), _COUNT)

    def sign(self, expr: Expr) -> int:
        """1 if `expr` is never negative, −1 if it is never positive, and otherwise 0."""
        return _sign(self.values(expr))

    @np.errstate(all="ignore")
    def negatives(self, expr: Expr) -> Array:
        """Where `expr` is below zero by more than the rounding of its terms can explain."""

        def size_of_terms(part: Expr) -> Array:
            if not (part.is_Add or part.is_Mul):
                return np.abs(self.values(part))
            sizes = np.array([size_of_terms(each) for each in part.args])
            return np.asarray(sizes.sum(axis=0) if part.is_Add else sizes.prod(axis=0))

        return self.values(expr) < -1e-12 * np.maximum(size_of_terms(expr), 1.0)

    def direction(self, expr: Expr, symbol: Symbol) -> int:
        """1 if `expr` rises with `symbol`, −1 if it falls, and otherwise 0."""
        others = {name: points[0] for name, points in self.points.items()}
        spread = np.linspace(-6, 6, 25)
        rising = np.sort(scatter(self.sets[symbol], spread, others))
        with np.errstate(all="ignore"):
            steps = np.diff(evaluate(expr, {**others, symbol: rising}) + 0 * rising)
        return _sign(steps)

    def limit(self, expr: Expr, symbol: Symbol, end: Expr) -> Expr:
        """The value of a simple formula at one end of a symbol's range, which may be infinite."""
        at, some = evaluate(end, self.points), self.indices()
        # A quotient such as θ/(1 + θ) has no value at infinity, but has one a long way out.
        far = 300.0 if expr.has(sympy.exp) else 1e20
        there, near = (
            np.broadcast_to(evaluate(expr, {**self.points, symbol: point}), _COUNT)[some]
            for point in (at, np.clip(at, -far, far))
        )
        values = np.where(np.isnan(there), near, there)
        if len(set(values)) == 1 and np.isinf(values[0]):
            return sympy.oo if values[0] > 0 else -sympy.oo
        if set(there) in ({0.0}, {1.0}):
            return sympy.Integer(int(there[0]))  # SymPy would leave 0**c, or exp(−∞ c), as it is.
        exact = expr.xreplace({symbol: end})
        is_constant = np.isfinite(values).all() and np.allclose(values, values[:1], 1e-12, 1e-15)
        if is_constant and not np.isfinite(self.values(exact)[some]).all():
            return number(values[0]) if abs(values[0]) > 1e-15 else sympy.S.Zero
        return exact

    def with_positive_factors(self, product: Expr, positive: Sequence[Expr] = ()) -> Expr:
        """The same product, with each negative sum turned round: 1 − θ for θ − 1.

        The sums in `positive` are taken to be so.
        """
        factors = []
        for factor in sympy.Mul.make_args(product):
            base, power = factor.as_base_exp()
            may_turn = base.is_Add and power.is_Integer and factor != product
            if may_turn and (-base in positive or self.sign(base) < 0):
                factors += [(-1) ** abs(power), (-base) ** power]
            else:
                factors.append(factor)
        return sympy.Mul(*factors)

    def magnitude(self, expr: Expr) -> Expr:
        """|expr|, without the bars where its sign is known."""
        return self.sign(expr) * expr or sympy.Abs(expr, evaluate=expr == 0)

    @np.errstate(all="ignore")
    def is_whole(self, expr: Expr) -> bool:
        """Whether `expr` takes only whole values."""
        return not (self.values(expr)[:MODERATE] % 1 > 0).any()

    def is_undefined(self, expr: Expr) -> bool:
        """Whether `expr` has no value at some point where its symbols all have one."""
        undefined = np.isnan(self.values(expr))
        for name in expr.free_symbols & self.points.keys():
            undefined = undefined & ~np.isnan(self.points[name])
        return bool(undefined[:MODERATE].any())

    def is_zero(self, expr: Expr) -> bool:
        """Whether the terms of `expr` cancel at every point, to within their rounding."""
        if expr.is_Rational:
            return bool(expr == 0)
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

    def example(self, index: int, symbols: Sequence[Symbol]) -> str:
        """Some symbols' values at one point, for a message."""
        return ", ".join(f"{symbol} = {self.points[symbol][index]:.4g}" for symbol in symbols)


def _sign(values: Array) -> int:
    return int((values > 0).any()) - int((values < 0).any())


@np.errstate(all="ignore")
def _cancel(summands: Array, tolerance: float) -> bool:
    """Whether each column sums to zero. At extreme points, rounding is allowed much more."""
    allowed = np.where(np.arange(_COUNT) < MODERATE, tolerance, 1e-4)
    sizes = np.abs(summands).sum(axis=0)
    sizes[MODERATE:] += np.median(np.nan_to_num(sizes[:MODERATE]))
    return not (np.abs(summands.sum(axis=0)) > allowed * sizes).any()


@np.errstate(all="ignore")
def scatter(where: Set, spread: Array, earlier: Values) -> Array:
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
