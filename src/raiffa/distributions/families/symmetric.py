"""What symmetric distributions share."""

from math import inf, nan

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval, replace_where
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.numerics.elementwise import select
from raiffa.numerics.special import log1mexp


class Symmetric(Continuous):
    """A density that is symmetric about 0, and has its one mode there."""

    __slots__ = ()

    def _mean(self) -> Floats:
        _, right = self._tail_decay()
        return np.where(right.order > 1, 0.0, np.nan)[()]

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return 0.0

    def _interval(self, mass: Floats) -> Interval:
        upper = self._quantile((1 - mass) / 2, upper=True)
        return -upper, upper

    _hdi = _interval


class Symmetrised(Continuous):
    """The distribution of ±D, with equal chances, for a positive distance D."""

    __slots__ = ()
    _distance = Field[Continuous]()

    def _support(self) -> Interval:
        _, farthest = self._distance._support()
        return -farthest, farthest

    def _tail_decay(self) -> tuple[Tail, Tail]:
        _, far = self._distance._tail_decay()
        return far, far

    def _log_density(self, x: Floats) -> Floats:
        return self._distance._log_density(np.abs(x)) - np.log(2)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        beyond = self._distance._tail(np.abs(x), upper=True) / 2
        return np.where((x > 0) == upper, beyond, 1 - beyond)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        beyond = self._distance._log_tail(np.abs(x), upper=True) - np.log(2)
        return np.where((x > 0) == upper, beyond, np.log1p(-np.exp(beyond)))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        # At the median the sign below is 0, so any level within (0, 1) will do.
        both_tails = np.where(q == 0.5, q, 2 * np.minimum(q, 1 - q))
        distance = self._distance._quantile(both_tails, upper=True)
        return np.sign(0.5 - q if upper else q - 0.5) * distance

    def _mean(self) -> Floats:
        return 0 * self._distance.mean()  # NaN, where that mean is infinite.

    def _var(self) -> Floats:
        return self._distance.var() + self._distance.mean() ** 2 + self._mean()

    def _breakpoints(self) -> Array:
        peak = np.asarray(self._distance.mode())
        return np.stack([-peak, 0 * peak, peak])

    def _unimodal(self) -> Flags:
        return self._distance._unimodal() & (self._distance.mode() == 0)

    def _mode(self) -> Floats:
        return 0.0 - self._distance.mode()


class PowerTailed(Family, TransformedContinuous):
    """location + scale × Z, for a symmetric Z with P(Z > z) falling like z^(−tail index).

    Where Z overflows although X does not, the work is done on log |X − location|.
    """

    __slots__ = ()
    _tail_index = Field[Floats]()
    _location = Field[Floats]()
    _scale = Field[Floats]()

    def _standard(self) -> Continuous:
        """The distribution of Z."""
        raise NotImplementedError

    def _log_distance(self) -> Continuous:
        """The distribution of log |X − location|."""
        raise NotImplementedError

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return self._standard(), Affine(self._scale, self._location)

    def _proper(self) -> Flags:
        tail_index, _, scale = self._parts
        return (tail_index > 0) & (scale > 0) & (scale < inf)

    def _support(self) -> Interval:
        return self._fixed_support

    def _mean(self) -> Floats:
        tail_index, location, _ = self._parts
        return select(tail_index > 1, location, nan)

    def _log_density(self, x: Floats) -> Floats:
        def from_log_distance() -> Floats:
            log_distance = np.log(np.abs(x - self._location))
            return self._log_distance().logpdf(log_distance) - log_distance - np.log(2)

        value = super()._log_density(x)
        return replace_where(value, value == -inf, from_log_distance)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        def from_log_distance() -> Floats:
            beyond = self._log_distance().logsf(np.log(np.abs(x - self._location))) - np.log(2)
            value = np.where((x > self._location) == upper, beyond, log1mexp(beyond))
            return value if log else np.exp(value)

        overflows = np.isinf((x - self._location) / self._scale)
        return replace_where(super()._base_probability(x, upper, log), overflows, from_log_distance)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        def from_log_distance() -> Floats:
            distance = np.exp(self._log_distance().isf(2 * np.minimum(q, 1 - q)))
            return self._location + np.copysign(distance, x)

        x = super()._quantile(q, upper)
        return replace_where(x, np.isinf(x), from_log_distance)

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Affine):
            location, scale = transform(self._location), np.abs(transform.scale) * self._scale
            return self._of(self._tail_index, location, scale)
        return super()._transformed(transform)
