"""The Laplace distribution: an exponential tail on each side."""

from typing import Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import POSITIVE, REAL, Form
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.distributions.families.gamma import StandardGamma


class SkewLaplace(Continuous):
    """Exponential(right) − Exponential(left): the density falls at those rates away from 0."""

    __slots__ = ()
    _names = ("left", "right")

    def _seen_from(self, upper: bool) -> tuple[float, Floats, Floats]:
        """The sign that makes a tail the upper one, its rate, and the other side's rate."""
        left, right = self._values
        return (1.0, right, left) if upper else (-1.0, left, right)

    def _log_density(self, x: Floats) -> Floats:
        left, right = self._values
        return np.minimum(left * x, -right * x) - np.log(1 / left + 1 / right)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        sign, near, far = self._seen_from(upper)
        x = sign * x
        return np.where(x > 0, far * np.exp(-near * x), far - near * np.expm1(far * x)) / (
            near + far
        )

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        sign, near, far = self._seen_from(upper)
        return np.where(
            sign * x > 0, -near * sign * x - np.log1p(near / far), super()._log_tail(x, upper)
        )

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        sign, near, far = self._seen_from(upper)
        beyond, within = -np.log(q * (1 + near / far)), np.log((1 - q) * (1 + far / near))
        return sign * np.where(beyond > 0, beyond / near, within / far)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        left, right = self._values
        return Tail(rate=left), Tail(rate=right)

    def _mean(self) -> Floats:
        left, right = self._values
        return 1 / right - 1 / left

    def _var(self) -> Floats:
        left, right = self._values
        return right**-2 + left**-2

    def _cgf(self, t: Floats) -> Floats:
        left, right = self._values
        return StandardGamma(1.0)._cgf(t / right) + StandardGamma(1.0)._cgf(-t / left)

    def _breakpoints(self) -> Array:
        return np.zeros((1, *self.batch_shape))

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return 0.0

    def _hdi(self, mass: Floats) -> Interval:
        left, right = self._values
        return np.log1p(-mass) / left, -np.log1p(-mass) / right


class Laplace(TransformedContinuous):
    """The Laplace distribution, with density ∝ exp(−|x − location| / scale).

    >>> Laplace(location=1, scale=3).var()
    18.0
    """

    __slots__ = ()
    forms = (Form(location=REAL, scale=POSITIVE),)

    def __init__(self, *, location: Floats = 0.0, scale: Floats = 1.0) -> None:
        self._configure(location=location, scale=scale)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        location, scale = self._values
        return SkewLaplace(1.0, 1.0), Affine(scale, location)

    def _transformed(self, step: Transform) -> Any:
        location, scale = self._values
        if isinstance(step, Affine):
            return Laplace._of(step(location), abs(step.scale) * scale)
        return super()._transformed(step)

    def _scipy(self, stats: Any) -> Any:
        return stats.laplace(*self._values)
