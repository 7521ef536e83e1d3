"""The ratio of two independent continuous variables."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import inf

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.contrasts.common_support import (
    CommonSupport,
    Restriction,
    SupportPoint,
    log_expectation,
)
from raiffa.distributions.contrasts.contrast import Contrast
from raiffa.distributions.contrasts.convolution import CdfWithError, Convolution, GridCdf
from raiffa.distributions.contrasts.cornish_fisher import Expansion, expand_difference
from raiffa.distributions.contrasts.difference import Difference
from raiffa.distributions.contrasts.normal_ratio import normal_ratio
from raiffa.distributions.contrasts.operand import Operand
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import Log, Transform
from raiffa.distributions.families.normal import Normal
from raiffa.numerics.elementwise import everywhere
from raiffa.numerics.special import log1mexp

_SMALLEST_RATIO = 1e-308


class Quotient(Contrast):
    """X / Y, where either may take both signs."""

    __slots__ = ()

    def _combine(self, x: Floats, y: Floats) -> Floats:
        return np.divide(x, y)

    def _support(self) -> Interval:
        """The range of the ratios of the ends, or the whole real line if Y takes both signs."""
        x, y = self._terms
        x_least, x_most, y_least, y_most = np.broadcast_arrays(*x._support(), *y._support())
        # The sign of a zero says from which side Y comes to it.
        y_least, y_most = y_least + 0.0, -(0.0 - y_most)
        corners = x_least / y_least, x_least / y_most, x_most / y_least, x_most / y_most
        spans_zero = (y_least < 0) & (y_most > 0)
        return (
            np.where(spans_zero, -inf, np.fmin.reduce(corners)),
            np.where(spans_zero, inf, np.fmax.reduce(corners)),
        )

    def _magnitude_orders(self) -> tuple[Floats, Floats]:
        """The powers at which P(|X / Y| < ε) and P(|X / Y| > 1 / ε) vanish with ε.

        The ratio is small where X is small or Y is large, and large the other way round.
        """
        (x_small, x_large), (y_small, y_large) = map(magnitude_orders, self._terms)
        return np.minimum(x_small, y_large), np.minimum(x_large, y_small)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        small, large = self._magnitude_orders()
        left, right = (
            Tail(np.select([np.isinf(end), end == 0], [large, small], 2.0))
            for end in self._support()
        )
        return left, right

    def _kinks(self) -> Iterator[tuple[Floats, Floats]]:
        """The corners, and 0, where the density has a power that comes from the tails of Y."""
        yield from super()._kinks()
        (x_small, _), (_, y_large) = map(magnitude_orders, self._terms)
        yield 0.0, np.where(x_small == 1, y_large, np.minimum(x_small, y_large))

    def _moment_diverges_at_zero(self, p: Floats) -> Flags:
        return -p >= self._magnitude_orders()[0]

    def _moment(self, p: Floats) -> Floats:
        x, y = self._terms
        return x.moment(p) * y.moment(-p)

    def _multiplier(self) -> Continuous:
        """The distribution of 1 / Y, given that it has a variance, and so one sign."""
        y = self._second.distribution
        return 1 / (y * sign_of(y)) * sign_of(y)

    def _mean(self) -> Floats:
        return self._unless_divergent(1.0, type(self)._moment, 1.0)

    def _var(self) -> Floats:
        """Var(X) E[1 / Y²] + E[X]² Var(1 / Y), where that is finite."""

        def var(d: Quotient) -> Floats:
            x, multiplier = d._first.distribution, d._multiplier()
            return x.var() * multiplier.moment(2) + x.mean() ** 2 * multiplier.var()

        return np.where(np.isnan(self._mean()), np.nan, self._unless_divergent(2.0, var))

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """By Fieller's equation (x − r y)² = dx² + r² dy², for the quantiles' distances dx and dy.

        Where that fails, X and 1 / Y add their distances from their medians in quadrature.
        """
        side, x, y, x_quantile, y_quantile = self._marginal_quantiles(q, upper)
        # The leading coefficient of Fieller's quadratic, which nears 0 as Y's quantile does.
        leading = 1 - (y_quantile / y - 1) ** 2
        distance = np.sqrt(leading * ((x_quantile - x) / y) ** 2 + (1 - leading) * (x / y) ** 2)
        fieller = (x / y + side * distance) / leading
        if everywhere(holds := (leading > 0.1) & (x > 0) & (y > 0)):
            return fieller
        denominator, level = self._terms[1], np.where(np.not_equal(x < 0, upper), 1 - q, q)
        middle, end = (reciprocal_quantile(denominator, p) for p in (0.5, level))
        size = np.hypot(x, self._first.centre_and_sd()[1] / 2)
        distance = np.hypot((x_quantile - x) * middle, size * (end - middle))
        return np.where(holds, fieller, x * middle + side * distance)

    def _expansion(self, probit: Floats) -> Expansion:
        """By that of log X − log Y, which is NaN unless both are far above 0."""
        log_ratio, curvature, sd = expand_difference(*self._terms, probit, np.log)
        ratio = np.exp(log_ratio)
        return Expansion(ratio, curvature + 2 * sd, ratio * sd)

    def _sd_contributions(self) -> tuple[Floats, Floats]:
        (x, x_sd), (y, y_sd) = self._first.centre_and_sd(), self._second.centre_and_sd()
        size = np.hypot(y, y_sd)
        return x_sd / size, np.hypot(x, x_sd) / size * (y_sd / size)

    def _grid_cdf(self, size: int, over_first: bool) -> GridCdf:
        """By convolution over Y; or over X, from the cdf of Y / X at 1 / z."""
        if not over_first:
            return _convolve_over_denominator(self._first, self._second, size)
        inverse = _convolve_over_denominator(self._second, self._first, size)
        x_negative, y_negative = (np.asarray(d.cdf(0.0)) for d in self._terms)
        negative = x_negative + y_negative - 2 * x_negative * y_negative

        def from_inverse(z: Array, members: Array) -> CdfWithError:
            cdf, pdf, error = inverse(1 / z, members)
            return CdfWithError(negative[members] + (z >= 0) - cdf, pdf / z / z, error)

        return from_inverse

    def _log_integral(self, z: Array, upper: bool | None, tolerance: float) -> Floats:
        """The sum over the signs of Y and z, each of which reduces to the case of positive ones."""
        total, is_zero = np.full(z.shape, -inf), z == 0
        if is_zero.any():
            x, y = (np.array([d.logcdf(0.0), d.logsf(0.0)]) for d in self[is_zero]._terms)
            total[is_zero] = np.logaddexp(*(x + (y if upper else y[::-1])))
        for y_sign, z_sign in product((1, -1), repeat=2):
            has_sign = y_sign * self._second.distribution.support()[y_sign > 0] > 0
            if (chosen := has_sign & (np.sign(z) == z_sign)).any():
                some, size = self[chosen], np.maximum(abs(z[chosen]), _SMALLEST_RATIO)
                signed = (
                    some._first if y_sign == z_sign else -some._first,
                    some._second if y_sign > 0 else -some._second,
                )
                side = upper if upper is None else upper == (z_sign > 0)
                part = _log_positive_part(*signed, size, side, tolerance)
                total[chosen] = np.logaddexp(total[chosen], part)
        return total

    def _log_density_within(self, x: Floats, tolerance: float) -> Floats:
        """At 0 the density has a formula of its own, and may be 0 or infinite."""

        def at_zero(d: Quotient, zero: Floats) -> Floats:
            """The density of X at 0, times E|Y|."""
            (numerator, denominator), order = d._terms, d._magnitude_orders()[0]
            is_finite = (order == 1) & (magnitude_orders(denominator)[1] > 1)
            size = denominator._evaluate_where(is_finite, inf, _mean_absolute)
            otherwise = np.where(order > 1, -inf, inf)
            return np.where(is_finite, numerator.logpdf(zero) + np.log(size), otherwise)

        elsewhere = partial(Contrast._log_density_within, tolerance=tolerance)
        return self._branch(x == 0, at_zero, elsewhere, x)

    def __repr__(self) -> str:
        return "ratio({!r}, {!r})".format(*self._terms)


class PositiveQuotient(Quotient):
    """X / Y for positive X and Y, whose log is a difference."""

    __slots__ = ()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        left, right = super()._tail_decay()
        lower, upper = self._support()
        (x_left, x_right), (y_left, y_right) = (d._tail_decay() for d in self._terms)
        return (
            left.where(lower == 0, Tail(x_left.order + y_right.order)),
            right.where(upper == inf, Tail(x_right.order + y_left.order)),
        )

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """By adding the operands' distances from their medians in quadrature, on the log scale."""
        side, x, y, x_quantile, y_quantile = self._marginal_quantiles(q, upper)
        return x / y * np.exp(side * np.hypot(np.log(x_quantile / x), np.log(y_quantile / y)))

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Log):
            return Difference.of(*(d.log() for d in self._terms))
        return super()._transformed(transform)


class NormalQuotient(Quotient):
    """X / Y for normal X and Y, where a closed form takes the place of every grid."""

    __slots__ = ()

    def _grid_cdf(self, size: int, over_first: bool) -> GridCdf:
        def estimate(z: Array, members: Array) -> CdfWithError:
            x, y = (d[members] for d in self._terms)
            assert isinstance(x, Normal)
            assert isinstance(y, Normal)
            return CdfWithError(*normal_ratio(x, y, 0.0, z), np.full(z.shape, 1e-15))

        return estimate


def sign_of(d: Continuous) -> Floats:
    """−1 or 1, for each member of a batch that keeps to one side of 0."""
    is_negative = d._support()[0] < 0
    return -1.0 if everywhere(is_negative) else np.where(is_negative, -1.0, 1.0)


def _mean_absolute(d: Continuous) -> Floats:
    """E|X|."""
    lower, upper = d._support()
    return np.abs(d.mean()) if everywhere((lower >= 0) | (upper <= 0)) else d._expect(np.abs)


def reciprocal_quantile(y: Continuous, q: Floats) -> Floats:
    """The q-quantile of 1 / Y, for a Y of either sign."""
    below, above = y.cdf(0.0), y.sf(0.0)
    # The mass on each side of Y's own quantile, of which the smaller has the more digits.
    left = np.where(q < below, below - q, np.minimum(below + (1 - q), 1.0))
    right = np.where(q < below, np.minimum(above + q, 1.0), q - below)
    return 1 / np.where(left < right, y.ppf(left), y.isf(right))


def magnitude_orders(d: Continuous) -> tuple[Floats, Floats]:
    """The powers at which P(|X| < ε) and P(|X| > 1 / ε) vanish with ε."""
    (lower, upper), (left, right) = d._support(), d._tail_decay()
    small = np.select(
        [lower == 0, upper == 0, lower * upper < 0], [left.order, right.order, 1], inf
    )
    large = np.where(lower == -inf, left.order, inf), np.where(upper == inf, right.order, inf)
    return small, np.minimum(*large)


def _log_positive_part(
    x: Operand, y: Operand, z: Array, upper: bool | None, tolerance: float
) -> Array:
    """log P(X > zY, Y > 0) for z > 0; or with X ≤ zY; or, if `upper` is None, its z-derivative."""
    # Comparing X / z with Y, or X with zY, whichever shrinks, keeps their ends from overflowing.
    x_factor, y_factor = np.minimum(1 / z, 1.0), np.minimum(z, 1.0)
    x_least, x_most = np.array(x.distribution.support()) * x_factor
    y_least, y_most = np.array(y.distribution.support()) * y_factor
    first, last = np.maximum(np.maximum(y_least, x_least), 0.0), np.minimum(y_most, x_most)
    is_certain, overlaps = upper is not None and upper == (x_least >= y_most), first < last
    logs = np.where(is_certain, y.distribution.logsf(0.0), -inf)
    if not overlaps.any():
        return logs
    support = CommonSupport(first, last)[overlaps]
    scaled_x = Restriction.of(x, first - x_least, x_most - last, factor=x_factor)[overlaps]
    scaled_y = Restriction.of(y, first - y_least, y_most - last, factor=y_factor)[overlaps]

    if upper is None:
        within = log_expectation(support, scaled_x, scaled_y, _log_x_times_density, tolerance)
        logs[overlaps] = within - np.log(z[overlaps])
        return logs
    # Past one end of the common support the event is certain, so long as Y is positive.
    end = support.point(np.full(overlaps.sum(), -inf if upper else inf))
    certain = scaled_y.log_tail(end, not upper)
    if upper:
        negative = y.distribution[overlaps].logcdf(0.0)
        certain = certain + log1mexp(np.fmin(negative - certain, 0))
        certain = np.where(first[overlaps] > 0, certain, -inf)
    within = log_expectation(
        support, scaled_x, scaled_y, lambda x, at: x.log_tail(at, upper), tolerance
    )
    logs[overlaps] = np.logaddexp(certain, within)
    return logs


def _log_x_times_density(x: Restriction, at: SupportPoint) -> Floats:
    """log(x f(x)). Where x under- or overflows, it equals its distance from the support's start."""
    log_x = np.where((at.x > 1e-300) & (at.x < inf), np.log(at.x), at.log_below)
    return x.log_density(at) - at.log_jacobian + log_x


def _convolve_over_denominator(x: Operand, y: Operand, size: int) -> GridCdf:
    """P(X ≤ zY, Y > 0) + P(X > zY, Y < 0), from a grid over Y on each side of 0."""

    def between(lower: Array, upper: Array, mass: Floats) -> Convolution:
        interval = y.effective_support._replace(lower=lower, upper=upper)
        return Convolution(x, y, lambda z, y: (z * y, z, y), size, interval, mass)

    lower, _, _, upper = y.effective_support
    zero = np.clip(y.transform.inverse(np.clip(0.0, *y.distribution.support())), lower, upper)
    if (zero == lower).all():
        return between(lower, upper, 1.0)
    below = y.distribution.cdf(0.0)
    positive, negative = between(zero, upper, 1 - below), between(lower, zero, below)

    def estimate(z: Array, members: Array) -> CdfWithError:
        plus, minus = positive(z, members), negative(z, members)
        cdf = plus.cdf + negative.mass[members] - minus.cdf
        return CdfWithError(cdf, plus.pdf - minus.pdf, plus.error + minus.error)

    return estimate
