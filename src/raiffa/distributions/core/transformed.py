"""Distributions that are a monotone change of variable of another."""

import sys
from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core import expectations
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.equal_density import EqualDensityForm
from raiffa.distributions.core.scalar import Interval, Scalar, replace_where
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import (
    Affine,
    Chain,
    Exp,
    Expit,
    Inverse,
    Log,
    Log1p,
    LogExpit,
    LogExpm1Exp,
    Logit,
    LogLogExpit,
    OddPower,
    Power,
    Transform,
)
from raiffa.numerics.elementwise import anywhere, everywhere, select

_SMALLEST_NORMAL = sys.float_info.min


class TransformedScalar(Scalar):
    """The distribution of X = transform(Z), where Z has a base distribution."""

    __slots__ = ()

    def _base_and_transform(self) -> tuple[Scalar, Transform]:
        """The distribution of Z, and the transform. By default, they are the first two parts."""
        base, transform, *_ = self._parts
        assert isinstance(base, Scalar)
        assert isinstance(transform, Transform)
        return base, transform

    def _proper(self) -> Flags:
        base, transform = self._base_and_transform()
        # The logarithm of a gamma variable with a rate of 0 has an infinite shift.
        return base._proper() & (not isinstance(transform, Affine) or np.isfinite(transform.shift))

    def _support(self) -> Interval:
        base, transform = self._base_and_transform()
        first, last = (transform(np.float64(end)) for end in base._support())
        return np.minimum(first, last), np.maximum(first, last)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return self._tails_from(self._base_and_transform()[0]._tail_decay())

    def _tails_from(self, of_base: tuple[Tail, Tail]) -> tuple[Tail, Tail]:
        """The tails of X, given those of Z."""
        base, transform = self._base_and_transform()
        first, last = map(transform.transform_tail, of_base, map(np.float64, base._support()))
        return first.where(transform.increasing, last), last.where(transform.increasing, first)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._base_probability(x, upper, log=False)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._base_probability(x, upper, log=True)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        """A tail probability of X, or its log, from the matching tail of Z."""
        raise NotImplementedError

    def _mean(self) -> Floats:
        base, transform = self._base_and_transform()
        return transform(base._mean()) if isinstance(transform, Affine) else super()._mean()

    def _var(self) -> Floats:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine):
            return transform.scale**2 * base._var()
        return super()._var()

    def _std(self) -> Floats:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine):
            return np.abs(transform.scale) * base._std()
        return super()._std()

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        base, transform = self._base_and_transform()
        return transform(base._sample(shape, rng))

    def _transform_interval(self, interval: Interval) -> Interval:
        """An interval of Z as one of X."""
        transform = self._base_and_transform()[1]
        first, last = map(transform, interval)
        if isinstance(transform, Affine) and everywhere(transform.increasing):
            return first, last
        return np.minimum(first, last), np.maximum(first, last)

    def _transform_region(self, intervals: list[Interval]) -> list[Interval]:
        """Intervals of Z as those of X, again from left to right with any NaN last."""
        ends = np.sort([self._transform_interval(interval) for interval in intervals], axis=0)
        return [(lower, upper) for lower, upper in ends]


def in_matching_tail(
    transform: Transform, upper: bool, formula: Callable[[bool], Floats]
) -> Floats:
    """`formula(side)` for the tail of Z that `transform` takes to the upper or lower tail of X."""
    increasing = transform.increasing
    if everywhere(increasing):
        return formula(upper)
    return replace_where(formula(not upper), increasing, lambda: formula(upper))


class TransformedContinuous(TransformedScalar, Continuous):
    """A change of variable of a simpler continuous distribution, as most families are.

    Where Z under- or overflows although X does not, the work is done on log X.
    """

    __slots__ = ()

    if TYPE_CHECKING:

        def _base_and_transform(self) -> tuple[Continuous, Transform]: ...

    def _tail_decay(self) -> tuple[Tail, Tail]:
        base, transform = self._base_and_transform()
        if isinstance(transform, Exp):
            return self._tails_from(base._resolved_tail_decay())
        return super()._tail_decay()

    def _resolved_tail_decay(self) -> tuple[Tail, Tail]:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine):
            return self._tails_from(base._resolved_tail_decay())
        return super()._resolved_tail_decay()

    def _log_density(self, x: Floats) -> Floats:
        """The base's log density less the log Jacobian."""
        base, transform = self._base_and_transform()
        z = transform.inverse(x)
        value = base.logpdf(np.clip(z, *base._support())) - transform.log_jacobian(z)
        value = self._or_from_logs(value, z, lambda of_log: of_log.logpdf(np.log(x)) - np.log(x))
        # At an end of the support, the density of Z and the Jacobian may give inf − inf.
        return replace_where(value, np.isnan(value) & (x == x), lambda: self._log_density_at_end(x))

    def _log_density_at_end(self, x: Floats) -> Floats:
        """The limit at a finite end, near which the probability goes as distance^order.

        The density there is infinite for an order below 1, and 0 for one above.
        """

        def just_inside(d: TransformedContinuous, x: Floats) -> Floats:
            lower, upper = d._support()
            near = np.where(x <= lower, d.ppf(1e-15), d.isf(1e-15))
            return d.logpdf(np.clip(near, np.nextafter(lower, inf), np.nextafter(upper, -inf)))

        lower, upper = self._support()
        if everywhere((lower == -inf) & (upper == inf)):
            return -inf
        left, right = self._tail_decay()
        order: Floats = np.where(x <= lower, left.order, right.order)
        collapsed = np.nextafter(lower, inf) >= upper  # No double lies between the ends.
        is_finite = (order == 1) & ((x == lower) | (x == upper)) & ~collapsed
        otherwise = np.where((order < 1) | collapsed, inf, -inf)
        return self._evaluate_where(is_finite, otherwise, just_inside, x)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        base, transform = self._base_and_transform()
        z = transform.inverse(x)
        value = in_matching_tail(transform, upper, lambda side: base._probability(z, side, log))
        return self._or_from_logs(
            value, z, lambda of_log: of_log._probability(np.log(x), upper, log)
        )

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        base, transform = self._base_and_transform()
        z = in_matching_tail(transform, upper, lambda side: base._quantile(q, side))
        return self._or_from_logs(
            transform(z), z, lambda of_log: np.exp(of_log._quantile(q, upper))
        )

    def _interval(self, mass: Floats) -> Interval:
        """The base's interval, transformed, unless one of its ends under- or overflows."""
        lower, upper = self._base_and_transform()[0]._interval(mass)
        if self._needs_logs(lower) or anywhere(upper == inf):
            return super()._interval(mass)
        return self._transform_interval((lower, upper))

    def _needs_logs(self, z: Floats) -> bool:
        """Whether some z is beyond the range of a double, and log X is linear in log Z."""
        if not anywhere((z < _SMALLEST_NORMAL) | (z == inf)):
            return False
        base, transform = self._base_and_transform()
        return transform.is_linear_in_logs and everywhere(base._support()[0] >= 0)

    def _or_from_logs(
        self, value: Floats, z: Floats, formula: Callable[[Continuous], Floats]
    ) -> Floats:
        """`value`, or `formula(distribution of log X)` where z is beyond the range of a double."""
        if not self._needs_logs(z):
            return value
        return select((z < _SMALLEST_NORMAL) | (z == inf), formula(self.log()), value)

    def _mean(self) -> Floats:
        """From the cumulants of log X for a power or an exponential; about the median for expit."""
        base, transform = self._base_and_transform()
        if isinstance(transform, Exp | Power):
            return self._unless_divergent(1.0, Continuous._moment, 1.0)
        if isinstance(transform, Expit):
            median = base.median()
            return transform(median) + base._expect(_expit_difference, median)
        return super()._mean()

    def _var(self) -> Floats:
        """By the same routes as the mean, each of which avoids cancellation."""

        def from_cgf_of_log(d: TransformedContinuous) -> Floats:
            """E[X²] − E[X]² = exp K(2) − exp 2K(1), for the cumulant function K of log X."""
            of_log = d.log()
            difference = of_log._cgf_second_difference(1.0)
            return np.exp(2 * of_log._cgf(1.0) + difference) * -np.expm1(-difference)

        def squared_deviation(z: Array, median: Array, mean_less_median: Array) -> Floats:
            return (_expit_difference(z, median) - mean_less_median) ** 2

        base, transform = self._base_and_transform()
        if isinstance(transform, Exp | Power):
            return self._unless_divergent(2.0, from_cgf_of_log)
        if isinstance(transform, Expit):
            median = base.median()
            return base._expect(squared_deviation, median, base._expect(_expit_difference, median))
        return super()._var()

    def _cgf(self, t: Floats) -> Floats:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine):
            return t * transform.shift + base._cgf(t * transform.scale)
        formulas = expectations.cgf_within_cuts, Continuous._cgf
        return self._branch(self._outgrows_table(t), *formulas, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine):
            return base._cgf_second_difference(t * transform.scale)
        formulas = expectations.cgf_second_difference_within_cuts, Continuous._cgf_second_difference
        return self._branch(self._outgrows_table(t), *formulas, t)

    def _outgrows_table(self, t: Floats) -> Flags:
        """Whether X has an extrapolated tail, which is a power law, and exp(tX) grows along it."""
        base, transform = self._base_and_transform()
        return isinstance(transform, Exp) and base._integration_scale()[0]._extrapolates and t > 0

    def _unimodal(self) -> Flags:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine):
            return base._unimodal()
        return self._equal_density_form() is not None

    def _equal_density_form(self) -> EqualDensityForm | None:
        if isinstance(self._base_and_transform()[1], Exp | Power):
            return self.log()._equal_density_form_of_exp(Affine(1.0, 0.0))
        return None

    def _equal_density_form_of_exp(self, affine: Affine) -> EqualDensityForm | None:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine):
            return base._equal_density_form_of_exp(affine.after(transform))
        return None

    def _mode(self) -> Floats:
        base, transform = self._base_and_transform()
        return transform(base._mode()) if isinstance(transform, Affine) else super()._mode()

    def _hdi(self, mass: Floats) -> Interval:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine):
            return self._transform_interval(base._hdi(mass))
        return super()._hdi(mass)

    def _hdr(self, mass: Floats) -> list[Interval]:
        base, transform = self._base_and_transform()
        if isinstance(transform, Affine) and not everywhere(self._unimodal()):
            return self._transform_region(base._hdr(mass))
        return super()._hdr(mass)

    def _to_unconstrained(self, to_support: Transform) -> Continuous:
        base, transform = self._base_and_transform()
        least, most = base._support()
        if isinstance(transform, Exp) and everywhere((least > -inf) & (most == inf)):
            return Transformed(base.unconstrained()[0], LogExpm1Exp()) + least
        if isinstance(transform, LogExpit) and everywhere((least == -inf) & (most == inf)):
            return Transformed(base, LogLogExpit())
        if not isinstance(transform, Affine):
            return super()._to_unconstrained(to_support)
        # Scaling leaves the logit of a position between two ends as it is, and shifts the log of
        # a distance from one end.
        lower, upper = self._support()
        shift = np.log(np.abs(transform.scale)) * (1.0 * (upper == inf) - (lower == -inf))
        return base.unconstrained()[0].transformed(Affine(np.sign(transform.scale), shift))

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        base, transform = self._base_and_transform()
        if isinstance(transform, Power):
            base, transform = self.log(), Exp()
        variable, to_base = base._integration_scale()
        return variable, Chain(to_base, transform)

    def _breakpoints(self) -> Array:
        base, transform = self._base_and_transform()
        poles = [np.clip(0.0, *base._support())] if isinstance(transform, OddPower) else []
        return np.array([self._result(transform(z)) for z in (*base._breakpoints(), *poles)])

    def _transformed(self, transform: Transform) -> Continuous:
        simpler = _compose(*self._base_and_transform(), transform)
        return super()._transformed(transform) if simpler is None else simpler


class Transformed(TransformedContinuous):
    """The distribution of transform(Z), where it is in no named family.

    >>> root = rf.Gamma(shape=3, rate=2).sqrt()
    >>> root
    (Gamma(shape=3, rate=2) ** 0.5)
    >>> round(root.mean(), 6)
    1.174982
    """

    __slots__ = ()
    base = Field[Continuous]()
    transform = Field[Transform]()

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Continuous, Transform]: ...

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        base, transform = self.base, self.transform
        if isinstance(transform, Log) and isinstance(base, Transformed):
            return base._base_and_transform_of_log()
        return base, transform

    def _log_density(self, x: Floats) -> Floats:
        if not isinstance(self.transform, Inverse):
            return super()._log_density(x)
        # The Jacobian comes from x itself, so it is exact where the base's value rounds to an end.
        to_support = self.transform.to_support
        logs = self.base.logpdf(np.clip(to_support(x), *self.base._support()))
        return np.where(logs == inf, -inf, logs + to_support.log_jacobian(x))

    def _base_and_transform_of_log(self) -> tuple[Continuous, Transform]:
        """A base and a transform for log X that never round Y + c, if X is such a sum.

        A positive Y, which may also overflow, is taken through its own logarithm. Otherwise the
        rounding matters only for a c near 1, and the logarithm is log1p(Y + (c − 1)).
        """
        base, transform = self.base, self.transform
        if not (isinstance(transform, Affine) and everywhere(transform.shift > 0)):
            return self, Log()
        least, most = base._support()
        if everywhere((transform.scale > 0) & (least >= 0) & (most == inf)):
            reflection = Affine(-1.0, np.log(transform.shift))
            return (base * transform.scale).log(), Chain(reflection, LogExpit(), reflection)
        if everywhere(np.abs(transform.shift - 1) <= 0.5):
            return base, Chain(Affine(transform.scale, transform.shift - 1), Log1p())
        return self, Log()

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(self.transform, Affine) and isinstance(transform, Affine):
            return self.base.transformed(transform.after(self.transform))
        simpler = _compose(self.base, self.transform, transform)
        return Transformed(self, transform) if simpler is None else simpler

    def __repr__(self) -> str:
        return self.transform.expression(repr(self.base))


def _compose(base: Continuous, inner: Transform, outer: Transform) -> Continuous | None:
    """The distribution of outer(inner(Z)), if algebra gives it in a simpler or more exact form."""
    match inner, outer:
        case (Exp(), Log()) | (Log(), Exp()) | (Expit(), Logit()) | (Logit(), Expit()):
            return base
        case Power(first), Power(second):
            return base.transformed(Power(first * second))
        case Power(exponent), Log():
            return base.log() * exponent
        case Affine(scale), Log() if inner.is_linear_in_logs:
            return base.log().transformed(Affine(1.0, np.log(scale)))
        case Affine(scale, shift), Exp() if base._exp_is_named and everywhere(
            (np.abs(scale) == 1) & (np.abs(shift) < 700)
        ):
            return base.exp() ** scale * np.exp(shift)
        case Exp(), Power(exponent):
            return (base * exponent).exp()
        case Expit(), Power(exponent) if everywhere(exponent == -1):
            return (base * exponent).exp() + 1.0
        case Expit(), Log():
            return base.transformed(LogExpit())
        case LogExpit(), Exp():
            return base.expit()
        case Expit(), Affine(scale, shift) if everywhere((scale == -1) & (shift == 1)):
            return (base * np.full(outer.batch_shape, -1.0)).expit()
    return None


def _expit_difference(z: Floats, origin: Floats) -> Floats:
    """expit(z) − expit(origin), exact even where both round to 1."""
    # For z above the origin it is expit(z) expit(−origin) (1 − exp(origin − z)), and it is odd.
    distance, is_above = z - origin, z > origin
    at_origin = np.where(is_above, -expit(-origin), expit(origin))
    return at_origin * np.expm1(-np.abs(distance)) / (1 + np.exp(np.where(is_above, -z, z)))
