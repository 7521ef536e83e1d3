"""The reciprocal of a variable that takes both signs, which is no monotone change of variable."""

from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.tails import Tail


class Reciprocal(Continuous):
    """1 / Y, for a Y that has a density about 0."""

    __slots__ = ()
    _names = ("law",)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(1.0)

    def _log_density(self, x: Floats) -> Floats:
        return np.where(x == 0, -inf, self._values[0].logpdf(1 / x) - 2 * np.log(abs(x)))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        law, x = (-self._values[0], 0.0 - x) if upper else (self._values[0], x + 0.0)
        return law.cdf(0.0) + np.where(x < 0, -law.cdf(1 / x), law.sf(1 / x))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        law = -self._values[0] if upper else self._values[0]
        excess = q - law.cdf(0.0)
        x = 1 / np.where(excess < 0, law.ppf(abs(excess)), law.isf(abs(excess)))
        return -x if upper else x

    def _breakpoints(self) -> Array:
        levels = np.linspace(0.05, 0.95, 7).reshape(-1, *[1] * len(self.batch_shape))
        return np.asarray(self.ppf(levels))

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return 1 / self._values[0]._sample(shape, rng)

    def __repr__(self) -> str:
        return f"ratio(1, {self._values[0]!r})"
