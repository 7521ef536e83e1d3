"""The ratio of two independent continuous variables."""

from itertools import product
from math import inf
from typing import Any

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.common_support import Operand, Point, View, Window, log_average
from raiffa.distributions.contrasts.contrast import Contrast
from raiffa.distributions.contrasts.convolution import Estimator, Sweep
from raiffa.distributions.contrasts.difference import Difference
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import Log, Transform
from raiffa.numerics import normal
from raiffa.numerics.special import log1mexp

_LEAST = 1e-308


class Quotient(Contrast):
    """X / Y, where either may take both signs."""

    __slots__ = ()

    _combined = staticmethod(np.divide)  # type: ignore[assignment]

    def _support(self) -> Interval:
        first, second = self._laws
        least, most, lower, upper = np.broadcast_arrays(*first._support(), *second._support())
        # The sign of a zero says from which side Y comes to it.
        lower, upper = lower + 0.0, -(0.0 - upper)
        corners = least / lower, least / upper, most / lower, most / upper
        spans_zero = (lower < 0) & (upper > 0)
        return (
            np.where(spans_zero, -inf, np.fmin.reduce(corners)),
            np.where(spans_zero, inf, np.fmax.reduce(corners)),
        )

    def _tail_decay(self) -> tuple[Tail, Tail]:
        """X / Y is large where X is or Y is small, and small the other way round."""
        (x_small, x_large), (y_small, y_large) = map(_orders, self._laws)
        small, large = np.minimum(x_small, y_large), np.minimum(x_large, y_small)
        left, right = (
            Tail(np.select([np.isinf(end), end == 0], [large, small], 2.0))
            for end in self._support()
        )
        return left, right

    def _moment_diverges_at_zero(self, p: Floats) -> Floats:
        first, second = self._laws
        return -p >= np.minimum(_orders(first)[0], _orders(second)[1])

    def _moment(self, p: Floats) -> Floats:
        first, second = self._laws
        return first.moment(p) * second.moment(-p)

    def _mean(self) -> Floats:
        return self._unless_divergent(1.0, Quotient._moment, 1.0)

    def _var(self) -> Floats:
        def var(d: Quotient) -> Floats:
            first, second = d._laws[0], 1 / d._laws[1]
            return first.var() * second.moment(2) + first.mean() ** 2 * second.var()

        return np.where(np.isnan(self._mean()), np.nan, self._unless_divergent(2.0, var))

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        side, x, y, far_x, far_y = self._pulls(q, upper)
        size = np.hypot(y, self._values[1].middle()[1] / 4)
        middle = x / size * (y / size)
        return middle + side * np.hypot(far_x - x, middle * (far_y - y)) / size

    def _spreads(self) -> tuple[Floats, Floats]:
        (x, x_sd), (y, y_sd) = (operand.middle() for operand in self._values)
        size = np.hypot(y, y_sd)
        return x_sd / size, np.hypot(x, x_sd) / size * (y_sd / size)

    def _estimator(self, size: int, over_first: bool) -> Estimator:
        first, second = self._values
        if not over_first:
            return _over_denominator(first, second, size)
        inverse = _over_denominator(second, first, size)
        x, y = (law.cdf(0.0) for law in self._laws)
        negative = x + y - 2 * x * y

        def estimate(z: Array, rows: Array) -> tuple[Array, Array, Array]:
            cdf, pdf, error = inverse(1 / z, rows)
            return negative[rows] + (z >= 0) - cdf, pdf / z / z, error

        return estimate

    def _log_integral(self, z: Array, upper: bool | None) -> Floats:
        """X / Y is ±X / |Y|, so each sign of Y and of z comes down to positive ones."""
        total, zero = np.full(z.shape, -inf), z == 0
        if zero.any():
            x, y = (np.array([law.logcdf(0.0), law.logsf(0.0)]) for law in self[zero]._laws)
            total[zero] = np.logaddexp(*(x + (y if upper else y[::-1])))
        for y_sign, z_sign in product((1, -1), repeat=2):
            reach = y_sign * self._laws[1].support()[y_sign > 0]
            rows = (reach > 0) & (np.sign(z) == z_sign)
            if rows.any():
                first, second = map(_signed, self[rows]._values, (y_sign * z_sign, y_sign))
                side = upper if upper is None else upper == (z_sign > 0)
                size = np.maximum(abs(z[rows]), _LEAST)
                total[rows] = np.logaddexp(total[rows], _where_positive(first, second, size, side))
        return total

    def _log_density(self, x: Floats) -> Floats:
        def at_zero(d: Quotient, x: Floats) -> Floats:
            """The density of X at 0, times E|Y|."""
            first, second = d._laws
            order = np.minimum(_orders(first)[0], _orders(second)[1])
            finite = (order == 1) & (_orders(second)[1] > 1)
            size = second._evaluate_where(finite, inf, lambda law: law._expect(np.abs))
            return np.where(finite, first.logpdf(x) + np.log(size), np.where(order > 1, -inf, inf))

        elsewhere = self._evaluate_where(x != 0, 0.0, Contrast._log_density, x)
        return self._evaluate_where(x == 0, elsewhere, at_zero, x)

    def __repr__(self) -> str:
        return "ratio({!r}, {!r})".format(*self._laws)


class PositiveQuotient(Quotient):
    """X / Y for positive X and Y, whose log is a difference."""

    __slots__ = ()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        left, right = super()._tail_decay()
        (lower, upper), (first, second) = self._support(), (law._tail_decay() for law in self._laws)
        return (
            left.where(lower == 0, Tail(first[0].order + second[1].order)),
            right.where(upper == inf, Tail(first[1].order + second[0].order)),
        )

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        side, x, y, far_x, far_y = self._pulls(q, upper)
        return x / y * np.exp(side * np.hypot(np.log(far_x / x), np.log(far_y / y)))

    def _transformed(self, step: Transform) -> Any:
        if isinstance(step, Log):
            return Difference.of(*(law.log() for law in self._laws))
        return super()._transformed(step)


class NormalQuotient(Quotient):
    """X / Y for normal X and Y, whose bulk needs no sweep (Marsaglia, 1965)."""

    __slots__ = ()

    def _estimator(self, size: int, over_first: bool) -> Estimator:
        (x, x_sd), (y, y_sd) = (np.broadcast_arrays(*law.parts) for law in self._laws)
        a, b, unit = x / x_sd, np.where(y == 0, 1e-150, y / y_sd), x_sd / y_sd
        constant = 2 * special.owens_t(b, a / b)

        def estimate(z: Array, rows: Array) -> tuple[Array, Array, Array]:
            """X / Y ≤ z where X − zY and Y differ in sign, which is a bivariate normal event."""
            t = z / unit[rows]
            length = np.hypot(1, t)
            h, q = (b[rows] * t - a[rows]) / length, (b[rows] + a[rows] * t) / length
            cdf = (np.signbit(h) == (b[rows] < 0)) + constant[rows] - 2 * special.owens_t(h, q / h)
            across = q * special.erf(q / np.sqrt(2)) + 2 * np.exp(normal.logpdf(q))
            pdf = np.exp(normal.logpdf(h)) * across / length / length / unit[rows]
            return cdf, pdf, np.full(z.shape, 1e-15)

        return estimate


def _signed(operand: Operand, sign: int) -> Operand:
    return operand if sign > 0 else Operand.of(-operand.law, operand.batch_shape)


def _where_positive(x: Operand, y: Operand, z: Array, upper: bool | None) -> Array:
    """log P(X > zY, Y > 0) for z > 0; or with X ≤ zY; or, if `upper` is None, the slope in z."""
    # Comparing X / z with Y, or X with zY, whichever shrinks, keeps their ends from overflowing.
    x_factor, y_factor = np.minimum(1 / z, 1.0), np.minimum(z, 1.0)
    least, most = np.array(x.law.support()) * x_factor
    lower, top = np.array(y.law.support()) * y_factor
    first, last = np.maximum(np.maximum(lower, least), 0.0), np.minimum(top, most)
    meet, positive = first < last, y.law.logsf(0.0)
    logs = np.where(upper is not None and upper == (least >= top), positive, -inf)
    if not meet.any():
        return logs
    window = Window(first, last)[meet]
    view = View.of(x, first - least, most - last, factor=x_factor)[meet]
    other = View.of(y, first - lower, top - last, factor=y_factor)[meet]

    def log_slope(view: View, at: Point) -> Floats:
        # The distance from the window's start is all of x where that under- or overflows.
        log_x = np.where((at.x > 1e-300) & (at.x < inf), np.log(at.x), at.log_below)
        return view.log_density(at) - at.log_slope + log_x

    if upper is None:
        logs[meet] = log_average(window, view, other, log_slope) - np.log(z[meet])
        return logs
    beyond = other.log_tail(window.point(np.full(meet.sum(), -inf if upper else inf)), not upper)
    if upper:
        negative = y.law[meet].logcdf(0.0)
        beyond = np.where(first[meet] > 0, beyond + log1mexp(np.fmin(negative - beyond, 0)), -inf)
    within = log_average(window, view, other, lambda view, at: view.log_tail(at, upper))
    logs[meet] = np.logaddexp(beyond, within)
    return logs


def _over_denominator(first: Operand, second: Operand, size: int) -> Estimator:
    """P(X ≤ zY, Y > 0) + P(X > zY, Y < 0), from a sweep to each side of 0."""

    def sweep(lower: Array, upper: Array, mass: Floats) -> Sweep:
        stretch = second.bulk._replace(lower=lower, upper=upper)
        return Sweep(first, second, lambda z, y: (z * y, z, y), size, stretch, mass)

    lower, _, _, upper = second.bulk
    zero = np.clip(second.back.inverse(np.clip(0.0, *second.law.support())), lower, upper)
    if (zero == lower).all():
        return sweep(lower, upper, 1.0)
    below = second.law.cdf(0.0)
    positive, negative = sweep(zero, upper, 1 - below), sweep(lower, zero, below)

    def estimate(z: Array, rows: Array) -> tuple[Array, Array, Array]:
        (cdf, pdf, error), (less, fall, more) = positive(z, rows), negative(z, rows)
        return cdf + negative.mass[rows] - less, pdf - fall, error + more

    return estimate


def _orders(law: Any) -> tuple[Floats, Floats]:
    """The powers at which the probabilities of a small and of a large magnitude fall."""
    (lower, upper), (left, right) = law._support(), law._tail_decay()
    small = np.select(
        [lower == 0, upper == 0, lower * upper < 0], [left.order, right.order, 1], inf
    )
    large = np.where(lower == -inf, left.order, inf), np.where(upper == inf, right.order, inf)
    return small, np.minimum(*large)
