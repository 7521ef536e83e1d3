"""Shapes of density from which several formulas follow."""

from functools import reduce
from math import inf, nan
from operator import and_
from typing import Any, ClassVar

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Interval, replace_where
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.numerics.elementwise import select
from raiffa.numerics.special import log1mexp


class Symmetric(Continuous):
    """A density that falls alike on both sides of 0."""

    __slots__ = ()

    def _mean(self) -> Floats:
        return np.where(self._tail_decay()[1].order > 1, 0.0, np.nan)[()]

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return 0.0

    def _interval(self, mass: Floats) -> Interval:
        upper = self._quantile((1 - mass) / 2, True)
        return -upper, upper

    _hdi = _interval


class Symmetrised(Continuous):
    """±D, with equal chances, for a positive `distance` D."""

    __slots__ = ()
    _names = ("distance",)

    def _half(self) -> Any:
        return self._values[0]

    def _support(self) -> Interval:
        farthest = self._half()._support()[1]
        return -farthest, farthest

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return (self._half()._tail_decay()[1],) * 2

    def _log_density(self, x: Floats) -> Floats:
        return self._half()._log_density(abs(x)) - np.log(2)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        beyond = self._half()._tail(abs(x), True) / 2
        return np.where((x > 0) == upper, beyond, 1 - beyond)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        beyond = self._half()._log_tail(abs(x), True) - np.log(2)
        return np.where((x > 0) == upper, beyond, np.log1p(-np.exp(beyond)))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        size = self._half()._quantile(np.where(q == 0.5, q, 2 * np.minimum(q, 1 - q)), True)
        return np.sign(0.5 - q if upper else q - 0.5) * size

    def _mean(self) -> Floats:
        return 0 * self._half().mean()

    def _var(self) -> Floats:
        return self._half().var() + self._half().mean() ** 2 + self._mean()

    def _breakpoints(self) -> Array:
        peak = np.asarray(self._half().mode())
        return np.stack([-peak, 0 * peak, peak])

    def _unimodal(self) -> Flags:
        return self._half()._unimodal() & (self._half().mode() == 0)

    def _mode(self) -> Floats:
        return 0.0 - self._half().mode()


class Decreasing(Continuous):
    """A density that starts at 0 and never rises."""

    __slots__ = ()
    _fixed_support = (0.0, inf)

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return 0.0

    def _hdi(self, mass: Floats) -> Interval:
        upper = self._quantile(mass, False)
        return np.zeros_like(upper), upper


class HazardDefined(Decreasing):
    """A falling density given by its cumulative hazard, −log P(X > x), and the inverse of that."""

    __slots__ = ()

    def _hazard(self, x: Floats) -> Floats:
        raise NotImplementedError

    def _time_to(self, hazard: Floats) -> Floats:
        raise NotImplementedError

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(-self._hazard(x)) if upper else -np.expm1(-self._hazard(x))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return -self._hazard(x) if upper else log1mexp(-self._hazard(x))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._time_to(-np.log(q) if upper else -np.log1p(-q))


class ScaleFamily(TransformedContinuous):
    """A family whose parameters are all positive, and whose last one is a scale."""

    __slots__ = ()

    def _proper(self) -> Flags:
        return reduce(and_, (part > 0 for part in self._held))

    def _transformed(self, step: Transform) -> Any:
        *shapes, scale = self._values
        if isinstance(step, Affine) and step.is_linear_in_logs:
            return self._of(*shapes, step(scale))
        return super()._transformed(step)


class PowerTailed(TransformedContinuous):
    """location + scale × Z, for a symmetric Z whose tails are a power that one shape sets.

    Where Z overflows although X does not, the work is done on log |X − location|.
    """

    __slots__ = ()
    _standard: ClassVar[type[Symmetric]]

    def _log_distance(self) -> Any:
        """The law of log |X − location|."""
        raise NotImplementedError

    def _base_and_transform(self) -> tuple[Any, Transform]:
        shape, location, scale = self._held
        return self._standard(shape), Affine(scale, location)

    def _proper(self) -> Flags:
        shape, _, scale = self._held
        return (shape > 0) & (scale > 0) & (scale < inf)

    def _support(self) -> Interval:
        return self._fixed_support

    def _mean(self) -> Floats:
        shape, location, _ = self._held
        return select(shape > 1, location, nan)

    def _log_density(self, x: Floats) -> Floats:
        def far() -> Floats:
            t = np.log(abs(x - self._values[1]))
            return self._log_distance().logpdf(t) - t - np.log(2)

        value = super()._log_density(x)
        return replace_where(value, value == -inf, far)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        _, location, scale = self._values

        def far() -> Floats:
            beyond = self._log_distance().logsf(np.log(abs(x - location))) - np.log(2)
            value = np.where((x > location) == upper, beyond, log1mexp(beyond))
            return value if log else np.exp(value)

        overflows = np.isinf((x - location) / scale)
        return replace_where(super()._base_probability(x, upper, log), overflows, far)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        def far() -> Floats:
            distance = np.exp(self._log_distance().isf(2 * np.minimum(q, 1 - q)))
            return self._values[1] + np.copysign(distance, x)

        x = super()._quantile(q, upper)
        return replace_where(x, np.isinf(x), far)

    def _transformed(self, step: Transform) -> Any:
        shape, location, scale = self._values
        if isinstance(step, Affine):
            return self._of(shape, step(location), abs(step.scale) * scale)
        return super()._transformed(step)
