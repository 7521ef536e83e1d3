"""Continuous distributions that are a change of variable of another."""

import sys
from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
from scipy.special import expit

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import anywhere, everywhere
from raiffa.distributions.core.scalar import Interval, Scalar, replace_where
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import (
    Affine,
    Chain,
    Exp,
    Expit,
    Log,
    LogExpit,
    LogExpm1Exp,
    Logit,
    OddPower,
    Power,
    Transform,
)
from raiffa.numerics.elementwise import select

_TINY = sys.float_info.min


class TransformedScalar(Scalar):
    """The law of step(Z), for the distribution of Z and the monotone map given by
    `_base_and_transform`."""

    __slots__ = ()

    def _base_and_transform(self) -> tuple[Any, Transform]:
        base, step = self._values
        return base, step

    def _proper(self) -> Flags:
        base, step = self._base_and_transform()
        # The logarithm of a law with a rate of 0 has an infinite shift.
        return base._proper() & (not isinstance(step, Affine) or np.isfinite(step.shift))

    def _support(self) -> Interval:
        base, step = self._base_and_transform()
        first, last = (step(np.float64(end)) for end in base._support())
        return np.minimum(first, last), np.maximum(first, last)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        base, step = self._base_and_transform()
        first, last = map(step.transform_tail, base._tail_decay(), map(np.float64, base._support()))
        return first.where(step.increasing, last), last.where(step.increasing, first)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._base_probability(x, upper, log=False)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._base_probability(x, upper, log=True)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        raise NotImplementedError

    def _mean(self) -> Floats:
        base, step = self._base_and_transform()
        return step(base._mean()) if isinstance(step, Affine) else super()._mean()

    def _var(self) -> Floats:
        base, step = self._base_and_transform()
        return step.scale**2 * base._var() if isinstance(step, Affine) else super()._var()

    def _std(self) -> Floats:
        base, step = self._base_and_transform()
        return abs(step.scale) * base._std() if isinstance(step, Affine) else super()._std()

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        base, step = self._base_and_transform()
        return step(base._sample(shape, rng))

    def _written(self) -> str:
        base, step = self._base_and_transform()
        return step.written(repr(base))

    def _transform_interval(self, interval: Interval) -> Interval:
        """An interval of Z as one of X."""
        first, last = map(self._base_and_transform()[1], interval)
        return np.minimum(first, last), np.maximum(first, last)

    def _transform_region(self, intervals: list[Interval]) -> list[Interval]:
        """Intervals of Z as those of X, again from left to right with any NaN last."""
        ends = np.sort([self._transform_interval(interval) for interval in intervals], axis=0)
        return [(lower, upper) for lower, upper in ends]

    def _oriented(self, upper: bool, formula: Callable[[bool], Floats]) -> Floats:
        """`formula` for the side of Z that goes to the given side of X."""
        increasing = self._base_and_transform()[1].increasing
        if everywhere(increasing):
            return formula(upper)
        return replace_where(formula(not upper), increasing, lambda: formula(upper))


class TransformedContinuous(TransformedScalar, Continuous):
    """A continuous law that is a change of variable of a simpler one, as most families are.

    Where Z under- or overflows although X does not, the work is done on their logarithms.
    """

    __slots__ = ()

    def _to_unconstrained(self, back: Transform) -> Any:
        base, step = self._base_and_transform()
        least, most = base._support()
        if isinstance(step, Exp) and everywhere((least > -inf) & (most == inf)):
            return Transformed(base.unconstrained()[0], LogExpm1Exp()) + least
        if not isinstance(step, Affine):
            return super()._to_unconstrained(back)
        # The logit of a position between the ends, or the log of a distance from the only one.
        lower, upper = self._support()
        stretch = np.log(abs(step.scale)) * (1.0 * (upper == inf) - (lower == -inf))
        return base.unconstrained()[0].transformed(Affine(np.sign(step.scale), stretch))

    def _log_density(self, x: Floats) -> Floats:
        base, step = self._base_and_transform()
        z = step.inverse(x)
        value = base.logpdf(np.clip(z, *base._support())) - step.log_jacobian(z)
        value = self._via_logs(value, z, lambda log: log.logpdf(np.log(x)) - np.log(x))
        return replace_where(value, np.isnan(value) & (x == x), lambda: self._log_density_at_end(x))

    def _log_density_at_end(self, x: Floats) -> Floats:
        """The limit at a finite end, near which the probability goes as distance^order."""
        lower, upper = self._support()
        left, right = self._tail_decay()
        order: Floats = np.where(x <= lower, left.order, right.order)

        def limit(d: TransformedContinuous, x: Floats) -> Floats:
            lower, upper = d._support()
            near = np.where(x <= lower, d.ppf(1e-15), d.isf(1e-15))
            return d.logpdf(np.clip(near, np.nextafter(lower, inf), np.nextafter(upper, -inf)))

        collapsed = np.nextafter(lower, inf) >= upper  # No double lies between the ends.
        level = (order == 1) & ((x == lower) | (x == upper)) & ~collapsed
        return self._evaluate_where(level, np.where((order < 1) | collapsed, inf, -inf), limit, x)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        base, step = self._base_and_transform()
        z = step.inverse(x)
        value = self._oriented(upper, lambda side: base._probability(z, side, log))
        return self._via_logs(value, z, lambda law: law._probability(np.log(x), upper, log))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        base, step = self._base_and_transform()
        z = self._oriented(upper, lambda side: base._quantile(q, side))
        return self._via_logs(step(z), z, lambda log: np.exp(log._quantile(q, upper)))

    def _interval(self, mass: Floats) -> Interval:
        lower, upper = self._base_and_transform()[0]._interval(mass)
        if self._is_lost(lower) or anywhere(upper == inf):
            return super()._interval(mass)
        return self._transform_interval((lower, upper))

    def _is_lost(self, z: Floats) -> bool:
        """Whether some Z is beyond the range of a double, and logarithms would mend that."""
        base, step = self._base_and_transform()
        mendable = step.is_linear_in_logs and everywhere(base._support()[0] >= 0)
        return mendable and (anywhere(z < _TINY) or anywhere(z == inf))

    def _via_logs(self, value: Floats, z: Floats, better: Callable[[Any], Floats]) -> Floats:
        """`value`, or `better(law of log X)` where Z is beyond the range of a double."""
        if not self._is_lost(z):
            return value
        return select((z < _TINY) | (z == inf), better(self.log()), value)

    def _mean(self) -> Floats:
        if isinstance(self._base_and_transform()[1], Exp | Power):
            return self._unless_divergent(1.0, Continuous._moment, 1.0)
        base, step = self._base_and_transform()
        if isinstance(step, Expit):
            middle = base.median()
            return step(middle) + base._expect(_expit_rise, middle)
        return super()._mean()

    def _var(self) -> Floats:
        def var(d: TransformedContinuous) -> Floats:
            log = d.log()
            bend = log._cgf_second_difference(1.0)
            return np.exp(2 * log._cgf(1.0) + bend) * -np.expm1(-bend)

        if isinstance(self._base_and_transform()[1], Exp | Power):
            return self._unless_divergent(2.0, var)
        base, step = self._base_and_transform()
        if isinstance(step, Expit):
            middle = base.median()
            bias = base._expect(_expit_rise, middle)
            return base._expect(lambda z, m, bias: (_expit_rise(z, m) - bias) ** 2, middle, bias)
        return super()._var()

    def _cgf(self, t: Floats) -> Floats:
        base, step = self._base_and_transform()
        if isinstance(step, Affine):
            return t * step.shift + base._cgf(t * step.scale)
        return super()._cgf(t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        base, step = self._base_and_transform()
        return (
            base._cgf_second_difference(t * step.scale)
            if isinstance(step, Affine)
            else super()._cgf_second_difference(t)
        )

    def _unimodal(self) -> Flags:
        base, step = self._base_and_transform()
        return base._unimodal() if isinstance(step, Affine) else self._profile() is not None

    def _profile(self) -> Any:
        if isinstance(self._base_and_transform()[1], Exp | Power):
            return self.log()._profile_of_exp(Affine(1.0, 0.0))
        return None

    def _profile_of_exp(self, step: Affine) -> Any:
        base, inner = self._base_and_transform()
        return base._profile_of_exp(step.after(inner)) if isinstance(inner, Affine) else None

    def _mode(self) -> Floats:
        base, step = self._base_and_transform()
        return step(base._mode()) if isinstance(step, Affine) else super()._mode()

    def _hdi(self, mass: Floats) -> Interval:
        base, step = self._base_and_transform()
        return (
            self._transform_interval(base._hdi(mass))
            if isinstance(step, Affine)
            else super()._hdi(mass)
        )

    def _hdr(self, mass: Floats) -> list[Interval]:
        base, step = self._base_and_transform()
        if isinstance(step, Affine) and not everywhere(self._unimodal()):
            return self._transform_region(base._hdr(mass))
        return super()._hdr(mass)

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        base, step = self._base_and_transform()
        if isinstance(step, Power):
            base, step = self.log(), Exp()
        elif isinstance(step, Log) and isinstance(base, Transformed):
            base, step = base._log_parts()
        line, back = base._integration_scale()
        return line, Chain(back, step)

    def _breakpoints(self) -> Array:
        base, step = self._base_and_transform()
        poles = [np.clip(0.0, *base._support())] if isinstance(step, OddPower) else []
        return np.array([self._result(step(mark)) for mark in (*base._breakpoints(), *poles)])

    def _transformed(self, step: Transform) -> Any:
        base, inner = self._base_and_transform()
        match inner, step:
            case (Exp(), Log()) | (Log(), Exp()) | (Expit(), Logit()) | (Logit(), Expit()):
                return base
            case Affine(), Affine() if isinstance(self, Transformed):
                return base.transformed(step.after(inner))
            case Power(first), Power(second):
                return base.transformed(Power(first * second))
            case Power(exponent), Log():
                return base.log() * exponent
            case Affine(scale), Log() if inner.is_linear_in_logs:
                return base.log().transformed(Affine(1.0, np.log(scale)))
            case Affine(scale, shift), Exp() if base._exp_is_named and everywhere(
                (abs(scale) == 1) & (abs(shift) < 700)
            ):
                return base.exp() ** scale * np.exp(shift)
            case Exp(), Power(exponent):
                return (base * exponent).exp()
            case Expit(), Log():
                return base.transformed(LogExpit())
            case LogExpit(), Exp():
                return base.expit()
            case Expit(), Affine(scale, shift) if everywhere((scale == -1) & (shift == 1)):
                return (base * np.full(step.batch_shape, -1.0)).expit()
        return super()._transformed(step)


def _expit_rise(z: Floats, origin: Floats) -> Floats:
    """expit(z) − expit(origin), exact even where both round to 1."""
    low, high = np.minimum(z, origin), np.maximum(z, origin)
    return np.copysign(expit(high) * expit(-low) * np.expm1(low - high), z - origin)


class Transformed(TransformedContinuous):
    """The law of step(Z) where it is in no named family.

    >>> root = rf.Gamma(shape=3, rate=2).sqrt()
    >>> root
    (Gamma(shape=3, rate=2) ** 0.5)
    >>> round(root.mean(), 6)
    1.174982
    """

    __slots__ = ()
    _names = ("base", "step")
    __repr__ = TransformedScalar._written

    def _log_parts(self) -> tuple[Any, Transform]:
        """A base and step for log X. That of Y + c comes from log Y, which cannot overflow."""
        base, step = self._base_and_transform()
        least, most = base._support()
        if not isinstance(step, Affine) or not everywhere(
            (step.scale > 0) & (step.shift > 0) & (least >= 0) & (most == inf)
        ):
            return self, Log()
        turn = Affine(-1.0, np.log(step.shift))
        return (base * step.scale).log(), Chain(turn, LogExpit(), turn)
