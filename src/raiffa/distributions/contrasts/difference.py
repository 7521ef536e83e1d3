"""The difference of two independent variables."""

from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.common_support import View, Window, log_average
from raiffa.distributions.contrasts.contrast import Contrast
from raiffa.distributions.contrasts.convolution import Estimator, Sweep, sweep_window
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.discrete import Discrete
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail

# A sweep that needs more nodes than this has likely met the end of a support, if there is one.
_PLAIN = 80


class _Subtraction(Scalar):
    """What holds for X − Y, whatever their kind."""

    __slots__ = ()

    @property
    def _laws(self) -> tuple[Any, Any]:
        first, second = self._values
        return first, second

    def _support(self) -> Interval:
        (least, most), (lower, upper) = (law._support() for law in self._laws)
        return least - upper, most - lower

    def _tail_decay(self) -> tuple[Tail, Tail]:
        first, second = self._laws
        tails, ends = (
            (first._tail_decay(), second._tail_decay()[::-1]),
            (first._support(), second._support()),
        )
        left, right = map(_tail_of_sum, *tails, ends[0], ends[1][::-1])
        return left, right

    def _mean(self) -> Floats:
        first, second = self._laws
        return first.mean() - second.mean()

    def _var(self) -> Floats:
        first, second = self._laws
        return first.var() + second.var() + np.where(np.isnan(self._mean()), np.nan, 0.0)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        first, second = self._laws
        return first._sample(shape, rng) - second._sample(shape, rng)

    def __repr__(self) -> str:
        return "difference({!r}, {!r})".format(*self._laws)


def _tail_of_sum(first: Tail, second: Tail, first_end: Floats, second_end: Floats) -> Tail:
    """The heavier of the tails that are endless. Where neither is, their orders add."""
    lighter = (first.order > second.order) | (first.order == second.order) & (
        (first.power > second.power) | (first.power == second.power) & (first.rate > second.rate)
    )
    endless = second.where(np.isinf(second_end) & (lighter | np.isfinite(first_end)), first)
    return endless.where(
        np.isinf(first_end) | np.isinf(second_end), Tail(first.order + second.order)
    )


class Difference(_Subtraction, Contrast):
    """X − Y for continuous X and Y."""

    __slots__ = ()

    _laws = Contrast._laws
    _combined = staticmethod(np.subtract)  # type: ignore[assignment]

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        side, x, y, far_x, far_y = self._pulls(q, upper)
        return x - y + side * np.hypot(far_x - x, far_y - y)

    def _spreads(self) -> tuple[Floats, Floats]:
        first, second = self._values
        return first.middle()[1], second.middle()[1]

    def _estimator(self, size: int, over_first: bool) -> Estimator:
        if size > _PLAIN and np.isfinite(self._laws[over_first].support()).any():
            analytic = all(operand.is_analytic for operand in self._values)
            return lambda z, rows: sweep_window(*self[rows]._views(z), size, analytic)
        first, second = self._values[:: -1 if over_first else 1]
        sweep = Sweep(first, second, lambda z, y: (z + y, 1.0, 1.0), size)

        def reflected(z: Array, rows: Array) -> tuple[Array, Array, Array]:
            cdf, pdf, error = sweep(-z, rows)
            return 1 - cdf, pdf, error

        return reflected if over_first else sweep

    def _views(self, z: Array) -> tuple[Window, View, View]:
        """The values of Y that X − z can take too, and both laws as seen there."""
        (least, most), (lower, top) = (law.support() for law in self._laws)
        # The ends are subtracted first, so that a tiny z is not lost where they are equal.
        below, above = (lower - least) + z, (most - top) - z
        window = Window(np.maximum(lower, least - z), np.minimum(top, most - z))
        x, y = View.of(self._values[0], below, above, z), View.of(self._values[1], -below, -above)
        return window, x, y

    def _log_integral(self, z: Array, upper: bool | None) -> Floats:
        window, x, y = self._views(z)
        if upper is None:
            return log_average(window, x, y, lambda x, at: x.log_density(at) - at.log_slope)
        beyond = y.log_tail(window.point(np.full(z.shape, -inf if upper else inf)), not upper)
        return np.logaddexp(beyond, log_average(window, x, y, lambda x, at: x.log_tail(at, upper)))

    def _cgf(self, t: Floats) -> Floats:
        first, second = self._laws
        return first._cgf(t) + second._cgf(-t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        first, second = self._laws
        return first._cgf_second_difference(t) + second._cgf_second_difference(-t)


class CountDifference(_Subtraction, Discrete):
    """X − Y for X and Y on whole numbers."""

    __slots__ = ()
    _names = ("first", "second")

    def _summed(self, method: str, z: Floats) -> Floats:
        shape = self._shape_with("x", z)
        first, second = (law.flattened(shape) for law in self._laws)
        z, rows = np.broadcast_to(z, shape).ravel(), np.arange(np.prod(shape, dtype=int))
        terms = second._expect(lambda y, z, rows: getattr(first[rows], method)(z + y), z, rows)
        return np.minimum(terms, 1.0).reshape(shape)

    def _log_density(self, x: Floats) -> Floats:
        return np.log(self._summed("pmf", x))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._summed("sf" if upper else "cdf", x)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        first, second = self._laws
        return first._quantile(q, upper) - second.median()
