"""The difference of two independent variables."""

from math import inf, prod

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.contrasts.common_support import (
    CommonSupport,
    Restriction,
    log_expectation,
)
from raiffa.distributions.contrasts.contrast import Contrast
from raiffa.distributions.contrasts.convolution import (
    CdfWithError,
    Convolution,
    GridCdf,
    convolve_on_common_support,
)
from raiffa.distributions.contrasts.cornish_fisher import Expansion, expand_difference
from raiffa.distributions.contrasts.effective_support import has_no_ends, is_analytic
from raiffa.distributions.contrasts.grid_sequence import FINEST_GRID
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import Discrete
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail
from raiffa.numerics.elementwise import everywhere

# A convolution that needs more nodes than this has probably met the end of a support.
_MAX_SMOOTH_NODES = 80


class _Subtraction(Scalar):
    """What holds for X − Y, whether they are continuous or discrete."""

    __slots__ = ()

    @property
    def _terms(self) -> tuple[Scalar, Scalar]:
        raise NotImplementedError

    def _support(self) -> Interval:
        (x_least, x_most), (y_least, y_most) = (d._support() for d in self._terms)
        return x_least - y_most, x_most - y_least

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return self._tails_from(*(d._tail_decay() for d in self._terms))

    def _tails_from(self, of_x: tuple[Tail, Tail], of_y: tuple[Tail, Tail]) -> tuple[Tail, Tail]:
        """The tails of X − Y, given those of its terms."""
        x, y = self._terms
        left, right = map(_tail_of_sum, of_x, of_y[::-1], x._support(), y._support()[::-1])
        return left, right

    def _mean(self) -> Floats:
        x, y = self._terms
        return x.mean() - y.mean()

    def _var(self) -> Floats:
        x, y = self._terms
        return x.var() + y.var() + np.where(np.isnan(self._mean()), np.nan, 0.0)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        x, y = self._terms
        return x._sample(shape, rng) - y._sample(shape, rng)

    def __repr__(self) -> str:
        return "difference({!r}, {!r})".format(*self._terms)


def _tail_of_sum(first: Tail, second: Tail, first_end: Floats, second_end: Floats) -> Tail:
    """The tail of a sum on one side: the heavier of the unbounded tails of its two terms.

    Where both terms end on that side, the orders of their tails add.
    """
    takes_second = np.isinf(second_end) & (first.is_lighter_than(second) | np.isfinite(first_end))
    heavier = second.where(takes_second, first)
    is_unbounded = np.isinf(first_end) | np.isinf(second_end)
    return heavier.where(is_unbounded, Tail(first.order + second.order))


class Difference(_Subtraction, Contrast):
    """X − Y for continuous X and Y."""

    __slots__ = ()

    @property
    def _terms(self) -> tuple[Continuous, Continuous]:
        return self._first.distribution, self._second.distribution

    def _combine(self, x: Floats, y: Floats) -> Floats:
        return x - y

    def _resolved_tail_decay(self) -> tuple[Tail, Tail]:
        return self._tails_from(*(d._resolved_tail_decay() for d in self._terms))

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """By adding the operands' distances from their medians in quadrature."""
        side, x, y, x_quantile, y_quantile = self._marginal_quantiles(q, upper)
        return x - y + side * np.hypot(x_quantile - x, y_quantile - y)

    def _expansion(self, probit: Floats) -> Expansion:
        return expand_difference(*self._terms, probit)

    def _sd_contributions(self) -> tuple[Floats, Floats]:
        (_, x_sd), (_, y_sd) = self._first.centre_and_sd(), self._second.centre_and_sd()
        return x_sd, y_sd

    def _grid_cdf(self, size: int, over_first: bool) -> GridCdf:
        """By convolution over one operand, or on the common support if its ends are in the way.

        The finest grid over the narrower operand is kept for where the trouble is a heavy tail.
        """
        x, y = (self._second, self._first) if over_first else (self._first, self._second)
        is_over_narrower = everywhere(np.less(*self._sd_contributions()) == over_first)
        has_ends = not has_no_ends(x.distribution)
        if has_ends and size > _MAX_SMOOTH_NODES and not (size == FINEST_GRID and is_over_narrower):
            return lambda z, members: convolve_on_common_support(*self[members]._overlap(z), size)
        convolution = Convolution(x, y, lambda z, y: (z + y, 1.0, 1.0), size)

        def reflected(z: Array, members: Array) -> CdfWithError:
            cdf, pdf, error = convolution(-z, members)
            return CdfWithError(1 - cdf, pdf, error)

        return reflected if over_first else convolution

    def _rough_log_density(self, x: Floats) -> Floats:
        """NaN, which makes a search bisect, where x is so large that rounding blurs an operand."""
        is_resolved: Flags = True
        for d, sd in zip(self._terms, self._sd_contributions(), strict=True):
            is_resolved = is_resolved & (not has_no_ends(d) or np.abs(x) < 1e10 * sd)
        return self._evaluate_where(is_resolved, np.nan, Contrast._rough_log_density, x)

    def _overlap(self, z: Array) -> tuple[CommonSupport, Restriction, Restriction]:
        """The common support of X − z and Y, and both distributions restricted to it.

        If X has the shorter support, Y is shifted instead, lest a large z round that away.
        """
        (x_least, x_most), (y_least, y_most) = (d.support() for d in self._terms)
        x_shift = np.where(x_most - x_least < y_most - y_least, 0.0, z)
        y_shift = x_shift - z
        lower = np.maximum(y_least - y_shift, x_least - x_shift)
        upper = np.minimum(y_most - y_shift, x_most - x_shift)
        # The ends are subtracted first, so that a tiny z is not lost where they are equal.
        below, above = (y_least - x_least) + z, (x_most - y_most) - z
        return (
            CommonSupport(lower, upper),
            Restriction.of(self._first, below, above, shift=x_shift),
            Restriction.of(self._second, -below, -above, shift=y_shift),
        )

    def _log_integral(self, z: Array, upper: bool | None, tolerance: float) -> Floats:
        """The mean over Y of the density or the tail of X at z + Y."""
        support, x, y = self._overlap(z)
        if upper is None:
            return log_expectation(
                support, x, y, lambda x, at: x.log_density(at) - at.log_jacobian, tolerance
            )
        if has_no_ends(self._second.distribution) and not has_no_ends(self._first.distribution):
            # Far from the end of X's support, rounding blurs Y. That spoils its density, but
            # hardly moves its tail.
            x, y, upper = y, x, not upper
        # Past one end of the common support, that tail of X is 1.
        certain = y.log_tail(support.point(np.full(z.shape, -inf if upper else inf)), not upper)
        within = log_expectation(support, x, y, lambda x, at: x.log_tail(at, upper), tolerance)
        return np.logaddexp(certain, within)

    def _cgf(self, t: Floats) -> Floats:
        x, y = self._terms
        return x._cgf(t) + y._cgf(-t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        x, y = self._terms
        return x._cgf_second_difference(t) + y._cgf_second_difference(-t)


@is_analytic.register
def _is_analytic(d: Difference) -> bool:
    """A density that is analytic on the whole real line stays so under convolution."""
    return d._first.is_analytic and d._second.is_analytic and any(map(has_no_ends, d._terms))


class CountDifference(_Subtraction, Discrete):
    """X − Y for X and Y on whole numbers, by summing over the values of Y."""

    __slots__ = ()

    _first = Field[Discrete]()
    _second = Field[Discrete]()

    @property
    def _terms(self) -> tuple[Discrete, Discrete]:
        return self._first, self._second

    def _mean_over_second(self, method: str, z: Floats) -> Floats:
        """The mean over Y of a method of X at z + Y."""
        shape = self._shape_with("x", z)
        x, y = (d.flattened(shape) for d in self._terms)
        columns: tuple[Array, Array] = np.broadcast_to(z, shape).ravel(), np.arange(prod(shape))
        means = y._expect(lambda y, z, member: getattr(x[member], method)(z + y), *columns)
        return np.reshape(np.minimum(means, 1.0), shape)

    def _log_density(self, x: Floats) -> Floats:
        return np.log(self._mean_over_second("pmf", x))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._mean_over_second("sf" if upper else "cdf", x)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._first._quantile(q, upper) - self._second.median()
