"""The Laplace distribution: an exponential tail on each side."""

from types import ModuleType

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import POSITIVE, REAL, Form, Numbers
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval, SciPyFrozen
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.distributions.families.gamma import StandardGamma


class SkewLaplace(Family, Continuous):
    """The asymmetric Laplace distribution, whose density decays from 0 at a rate for each side.

    It is that of Exponential(right rate) − Exponential(left rate).
    """

    __slots__ = ()
    _left_rate = Field[Floats]()
    _right_rate = Field[Floats]()

    def _reflected_to_upper(self, upper: bool) -> tuple[float, Floats, Floats]:
        """The sign that makes a tail the upper one, that tail's rate, and the other side's."""
        if upper:
            return 1.0, self._right_rate, self._left_rate
        return -1.0, self._left_rate, self._right_rate

    def _log_density(self, x: Floats) -> Floats:
        left, right = self._left_rate, self._right_rate
        return np.minimum(left * x, -right * x) - np.log(1 / left + 1 / right)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        sign, rate, other = self._reflected_to_upper(upper)
        x = sign * x
        unscaled = np.where(x > 0, other * np.exp(-rate * x), other - rate * np.expm1(other * x))
        return unscaled / (rate + other)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        sign, rate, other = self._reflected_to_upper(upper)
        beyond_zero = -rate * sign * x - np.log1p(rate / other)
        return np.where(sign * x > 0, beyond_zero, super()._log_tail(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        sign, rate, other = self._reflected_to_upper(upper)
        beyond_zero = -np.log(q * (1 + rate / other)) / rate
        before_zero = np.log((1 - q) * (1 + other / rate)) / other
        return sign * np.where(beyond_zero > 0, beyond_zero, before_zero)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(rate=self._left_rate), Tail(rate=self._right_rate)

    def _mean(self) -> Floats:
        return 1 / self._right_rate - 1 / self._left_rate

    def _var(self) -> Floats:
        return self._right_rate**-2 + self._left_rate**-2

    def _cgf(self, t: Floats) -> Floats:
        exponential = StandardGamma(1.0)
        return exponential._cgf(t / self._right_rate) + exponential._cgf(-t / self._left_rate)

    def _breakpoints(self) -> Array:
        return np.zeros((1, *self.batch_shape))

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return 0.0

    def _hdi(self, mass: Floats) -> Interval:
        return np.log1p(-mass) / self._left_rate, -np.log1p(-mass) / self._right_rate


class Laplace(Family, TransformedContinuous):
    """The Laplace distribution, with density ∝ exp(−|x − location| / scale).

    >>> Laplace(location=1, scale=3).var()
    18.0
    """

    __slots__ = ()
    _location = Field[Floats]()
    _scale = Field[Floats]()
    forms = (Form(location=REAL, scale=POSITIVE),)

    def __init__(self, *, location: Numbers = 0.0, scale: Numbers = 1.0) -> None:
        self._configure(location=location, scale=scale)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return SkewLaplace(1.0, 1.0), Affine(self._scale, self._location)

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Affine):
            return Laplace._of(transform(self._location), np.abs(transform.scale) * self._scale)
        return super()._transformed(transform)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.laplace(self._location, self._scale)
