"""A formula that names one quantity several times, such as `p * (1 - p)`.

The formula is cut at its turning points into monotone pieces. A probability is then a sum over the
pieces of the quantity's own probabilities, and a density the sum of f(x) / |slope| at the roots.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Continuous, Field, Generator, Interval, Shape, from_unconstrained
from raiffa.inference.grid.formulas.tree import (
    FUNCTIONS,
    OPERATORS,
    Constant,
    Formula,
    Function,
    Operation,
)
from raiffa.numerics.roots import solve
from raiffa.numerics.tolerances import PROMISED_GRID, TAIL_CUTS

# Turning points are sought between these quantiles of some members of the batch, and between these
# points of the unconstrained scale.
_LEVELS, _MOST_MEMBERS = special.ndtr(np.linspace(-7, 7, 57)), 20
_UNCONSTRAINED = np.linspace(-36, 36, 577)
# The scale of a search that is to keep the relative accuracy of a root of any size.
_TINY = 1e-295
_DERIVATIVES: dict[str, Callable[[Floats], Floats]] = {
    "log": lambda x: 1 / x,
    "exp": np.exp,
    "abs": np.sign,
    "logit": lambda p: 1 / (p * (1 - p)),
    "expit": lambda x: np.asarray(special.expit(x) * special.expit(-x)),
}


def repeated_quantity(formula: Formula) -> Formula | None:
    """The parameter or function of the model, if the formula has just one, and more than once."""
    found = list(formula.quantities())
    return found[0] if len(found) > 1 and len(set(found)) == 1 else None


def _value_and_slope(formula: Formula, x: Floats) -> tuple[Floats, Floats]:
    """The formula and its derivative, where its only quantity is x."""
    match formula:
        case Constant(bounds=(number, _)):
            return number, 0.0
        case Function(name=name, operand=operand):
            u, du = _value_and_slope(operand, x)
            return FUNCTIONS[name](u), _DERIVATIVES[name](u) * du
        case Operation(symbol=symbol, left=left, right=right):
            (u, du), (v, dv) = _value_and_slope(left, x), _value_and_slope(right, x)
            value = OPERATORS[symbol](u, v)
            if symbol in "+-":
                return value, OPERATORS[symbol](du, dv)
            if symbol in "*/":
                return value, du * v + u * dv if symbol == "*" else (du - value * dv) / v
            by_exponent = 0.0 if isinstance(right, Constant) else value * np.log(u) * dv
            return value, v * np.power(u, v - 1) * du + by_exponent
    return x, np.ones(np.shape(x))


@dataclass(frozen=True)
class Pieces:
    """A formula of one quantity, which is monotone between each two of its `knots`.

    The quantity has no mass to speak of beyond the first knot and the last.
    """

    formula: Formula
    knots: tuple[float, ...]

    @classmethod
    def of(cls, formula: Formula, quantity: Continuous) -> "Pieces | None":
        """None if the formula has a pole, or no value, where the quantity may lie."""
        members = quantity.flattened()[np.flatnonzero(quantity.is_proper)]
        if not (size := members.batch_shape[0]):
            return None
        lower, upper = (np.asarray(end) for end in members.support())
        ends = float(lower.min()), float(upper.max())
        some = members[np.unique(np.linspace(0, size - 1, _MOST_MEMBERS).astype(int))]
        extremes = np.min(members.ppf(TAIL_CUTS[0])), np.max(members.isf(TAIL_CUTS[0]))
        quantiles = np.ravel(some.ppf(_LEVELS[:, None]))
        x = np.unique(np.r_[extremes, quantiles, from_unconstrained(*ends)(_UNCONSTRAINED), ends])
        y, slope = (np.asarray(each) for each in _value_and_slope(formula, x))
        is_known = np.isfinite(x) & np.isfinite(y)
        if not is_known[(extremes[0] < x) & (x < extremes[1])].all():
            return None
        first, last = x[is_known][[0, -1]]
        is_sloping = is_known & (abs(slope) > 0)
        x, y, sign = x[is_sloping], y[is_sloping], np.sign(slope[is_sloping])
        turns = sign[:-1] != sign[1:]
        has_pole = ~turns & (sign[1:] * np.diff(y) < -1e-9 * (abs(y[1:]) + abs(y[:-1])))
        if not x.size or has_pole.any():
            return None

        def signed_slope(x: Array, sign: Array) -> tuple[Array, Array]:
            """With no derivative of the slope, the search bisects."""
            return sign * _value_and_slope(formula, x)[1], np.zeros(x.shape)

        before, after = x[:-1][turns], x[1:][turns]
        turning = solve(signed_slope, after, before, after, args=[sign[1:][turns]], scale=_TINY)
        return cls(formula, tuple(np.r_[first, turning, last].tolist()))

    @property
    def turns(self) -> bool:
        return len(self.knots) > 2

    def __call__(self, x: Floats) -> Floats:
        return _value_and_slope(self.formula, np.clip(x, self.knots[0], self.knots[-1]))[0]

    def root(self, y: Floats, start: float, end: float) -> Array:
        """On one piece, the x at which the formula is nearest to y."""
        sign = np.sign(self(end) - self(start))

        def excess(x: Array, y: Array) -> tuple[Array, Array]:
            value, slope = _value_and_slope(self.formula, x)
            return sign * (value - y), np.asarray(sign * slope)

        x = solve(excess, start / 2 + end / 2, start, end, args=[y], scale=_TINY)
        return np.select(
            [sign * (y - self(start)) <= 0, sign * (y - self(end)) >= 0], [start, end], x
        )


class PiecewiseMonotone(Continuous):
    """The distribution of `pieces`(X). A moment is NaN where the far tails of X might decide it."""

    __slots__ = ()
    quantity = Field[Continuous]()
    pieces = Field[Pieces]()

    def _proper(self) -> Flags:
        return self.quantity._proper()

    def require_proper(self) -> None:
        self.quantity.require_proper()

    def _support(self) -> Interval:
        knots = np.array(self.pieces.knots)
        values, (lower, upper) = np.asarray(self.pieces(knots)), self.quantity._support()
        # Where the quantity runs on past a knot, so may the formula.
        is_open = np.zeros(len(knots), dtype=bool)
        is_open[[0, -1]] = np.any(lower < knots[0]), np.any(upper > knots[-1])
        least, most = self.pieces.formula.bounds
        return (
            least if is_open[values.argmin()] else values.min(),
            most if is_open[values.argmax()] else values.max(),
        )

    def _log_density(self, x: Floats) -> Floats:
        total: Floats = -np.inf
        for start, end in pairwise(self.pieces.knots):
            root = self.pieces.root(x, start, end)
            slope = _value_and_slope(self.pieces.formula, root)[1]
            logs = self.quantity.logpdf(root) - np.log(np.abs(slope))
            total = np.logaddexp(total, np.where((start < root) & (root < end), logs, -np.inf))
        return total

    def _tail(self, x: Floats, upper: bool) -> Floats:
        d, knots = self.quantity, self.pieces.knots
        total: Floats = 0.0
        for start, end in pairwise(knots):
            root, rises = self.pieces.root(x, start, end), self.pieces(end) > self.pieces(start)
            a, b = (
                np.select([at == knots[0], at == knots[-1]], [-np.inf, np.inf], at)
                for at in ((root, end) if rises == upper else (start, root))
            )
            below = d.cdf(a)
            total = total + np.where(below < 0.5, d.cdf(b) - below, d.sf(a) - d.sf(b))
        return np.clip(total, 0.0, 1.0)

    def _interior(self) -> Floats:
        return self.pieces(self.quantity.ppf(0.4))

    def _breakpoints(self) -> Array:
        turning = self.pieces(np.array(self.pieces.knots[1:-1]))
        inside = np.clip(
            np.reshape(turning, (-1, *[1] * len(self.batch_shape))), *self.interval(1 - 1e-9)
        )
        return np.concatenate([np.asarray(self.median())[None], inside])

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        return self.quantity._expect(lambda x, *args: function(self.pieces(x), *args), *args)

    def _mean(self) -> Floats:
        return self._cut_moment(1, self.pieces(self.quantity.median()))

    def _var(self) -> Floats:
        return self._cut_moment(2, self._mean())

    def _cut_moment(self, power: int, centre: Floats) -> Floats:
        """The mean, or the second moment about `centre`, if little lies between the cuts."""
        cuts = self.quantity.ppf(TAIL_CUTS[0]), self.quantity.isf(TAIL_CUTS[0])
        farthest = np.maximum(*(np.abs(self.pieces(cut) - centre) for cut in cuts))
        width = np.ptp(
            np.array([self.pieces(self.quantity.ppf(q)) for q in (0.05, 0.5, 0.95)]), axis=0
        )
        is_sure = TAIL_CUTS[1] * (farthest / width) ** power < PROMISED_GRID

        def moment(d: PiecewiseMonotone, centre: Floats) -> Floats:
            return d._expect(lambda y, c: (y - c) ** power, centre) + (power == 1) * centre

        return self._evaluate_where(is_sure, np.nan, moment, centre)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return self.pieces(self.quantity._sample(shape, rng))

    def __repr__(self) -> str:
        return f"PiecewiseMonotone(<a formula of {self.quantity!r}>)"
