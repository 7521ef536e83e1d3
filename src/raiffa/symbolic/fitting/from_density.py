"""A law that is known only by its density, completed by summing or integrating."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import gcd, inf, lcm
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Discrete, Interval, Scalar, Tail, Transform, TransformedContinuous
from raiffa.errors import AccuracyError
from raiffa.numerics.series import sum_series
from raiffa.symbolic.conjugacy.model import Model
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.text.sets import Set

_MOST_LOST = 5e-9
# A moment's order must fall this share short of a tail's, or it lies further out than a grid goes.
LEAST_MARGIN = 0.1


def completed(density: Any, model: Model) -> Callable[[Interval], Any]:
    """The law with a batch's `log_density` between its `ends`, given the orders of its tails."""
    if (support := model.support).is_discrete:
        lower, upper = density.ends()
        step, origin = _step(support), np.select([lower > -inf, upper < inf], [lower, upper])[()]
        listed = [round(evaluate(point - support.lower, {}) / step) for point in support.points]
        summed = partial(_Summed, density, origin, step, frozenset(listed))
        return lambda orders: summed(orders) * step + origin
    line, shape = density.flattened().line(), density.batch_shape
    law, log_total = line.normalised(shape)
    if np.any(abs(log_total) > 2 * model.slack + _MOST_LOST):
        raise AccuracyError(
            "the law of an observation cannot be integrated: it is too concentrated, or has mass "
            "where its formula cancels to nothing"
        )
    return lambda orders: _Integrated(law, line.transform(shape), orders, density)


class _FromGrid(Scalar):
    __slots__ = ()

    def _unless_divergent(self, order: float, *arguments: Any) -> Floats:
        for tail, end in zip(self._tail_decay(), self._support(), strict=True):
            if np.any(
                np.isinf(end) & (order < tail.order) & (order > tail.order * (1 - LEAST_MARGIN))
            ):
                raise AccuracyError("this moment only just exists, and lies too far out to compute")
        return super()._unless_divergent(order, *arguments)


class _Integrated(_FromGrid, TransformedContinuous):
    __slots__ = ()
    _names = ("line", "back", "orders", "density")

    def _log_density(self, x: Floats) -> Floats:
        return self._values[3].log_density(x)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return self._values[0], self._values[1]

    def _tail_decay(self) -> tuple[Tail, Tail]:
        sides = zip(self._values[2], self._support(), super()._tail_decay(), strict=True)
        left, right = (Tail(order).where(np.isinf(end), tail) for order, end, tail in sides)
        return left, right

    def __repr__(self) -> str:
        return "Numeric(<density normalised by quadrature>)"


def _step(support: Set) -> float:
    """The widest spacing that reaches every point."""
    if support.step is not None:
        return float(support.step)
    gaps = [
        Fraction(evaluate(p - support.lower, {})).limit_denominator(10**6) for p in support.points
    ]
    return gcd(*(gap.numerator for gap in gaps)) / lcm(*(gap.denominator for gap in gaps))


class _Summed(_FromGrid, Discrete):
    """The number of steps from `origin` to X. If any are `listed`, no others are possible."""

    __slots__ = ()
    _names = ("density", "origin", "step", "listed", "orders")

    def _support(self) -> Interval:
        density, origin, step, *_ = self._values
        first, last = (np.round((end - origin) / step) for end in density.ends())
        return first, last

    def _log_density(self, x: Floats) -> Floats:
        density, origin, step, listed, _ = self._values
        logs = density.log_density(np.clip(origin + step * x, *density.ends()))
        return np.where(np.isin(x, list(listed)), logs, -inf) if listed else logs

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        """The side towards which the terms fall is summed, and the other is what remains."""
        shape = self._shape_with("x", x)
        d, x = self.flattened(shape), np.broadcast_to(x, shape).ravel()
        here, beyond = d._log_density(x), d._log_density(x + 1)
        falls, height = beyond <= here, np.nan_to_num(np.maximum(here, beyond), neginf=0.0)
        least, most = d.support()

        def terms(k: Array, rows: Array) -> Floats:
            return np.exp(d[rows]._log_density(k) - height[rows])

        first, last = np.where(falls, x + 1, least), np.where(falls, most, x)
        total = sum_series(terms, x, first, last, unit=np.exp(np.minimum(-height, 30)))
        logs = np.minimum(height + np.log(total), 0.0)
        return np.where(falls == upper, logs, np.log(-np.expm1(logs))).reshape(shape)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _guess(self, q: Floats, upper: bool) -> Floats:
        return np.clip(0.0, *self._support())

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        shape = np.broadcast_shapes(self.batch_shape, *map(np.shape, args))
        d, columns = self.flattened(shape), [np.broadcast_to(arg, shape).ravel() for arg in args]

        def terms(k: Array, rows: Array) -> Floats:
            pmf = np.exp(d[rows]._log_density(k))
            return np.where(pmf > 0, pmf * function(k, *(column[rows] for column in columns)), 0.0)

        return sum_series(terms, d.median(), *d.support()).reshape(shape)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        left, right = map(Tail, self._values[4])
        return left, right

    def __repr__(self) -> str:
        return "Numeric(<probabilities summed term by term>)"
