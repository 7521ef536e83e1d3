"""The uniform distribution."""

from typing import Any

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.base import Distribution, Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import REAL, Form, everywhere, require
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.distributions.families.beta import Beta


class Uniform(TransformedContinuous):
    """The uniform distribution from `lower` to `upper`.

    >>> Uniform(2, 6).interval(0.5), Uniform(0, 1).canonical()
    ((3.0, 5.0), Beta(alpha=1, beta=1))
    """

    __slots__ = ()
    forms = (Form(lower=REAL, upper=REAL),)

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._configure(lower=lower, upper=upper)
        lower, upper = self._values
        require(upper > lower, "upper", upper, "greater than lower")

    def canonical(self) -> Distribution:
        lower, upper = self._values
        if everywhere((lower == 0) & (upper == 1)):
            return Beta._of(1.0, 1.0).broadcast_to(self.batch_shape).pooled(self.pool)
        return self

    def _base_and_transform(self) -> tuple[Any, Transform]:
        lower, upper = self._values
        return Beta._of(1.0, 1.0), Affine(upper - lower, lower)

    def _support(self) -> Interval:
        lower, upper = self._values
        return lower, upper

    def _log_density(self, x: Floats) -> Floats:
        lower, upper = self._values
        return 0 * x - np.log(upper - lower)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        least, most = self._values
        share, rest = (most - x, x - least) if upper else (x - least, most - x)
        if log:
            return np.where(
                share < rest, np.log(share) - np.log(most - least), -np.log1p(rest / share)
            )
        return share / (most - least)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        start, end = self._values[::-1] if upper else self._values
        return np.where(q < 0.5, start + q * (end - start), end - (1 - q) * (end - start))

    def _interval(self, mass: Floats) -> Interval:
        return self._quantile((1 - mass) / 2, False), self._quantile((1 - mass) / 2, True)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        lower, upper = self._values
        return rng.uniform(lower, upper, shape)

    def _transformed(self, step: Transform) -> Any:
        if isinstance(step, Affine):
            first, last = map(step, self._values)
            return Uniform._of(np.minimum(first, last), np.maximum(first, last))
        return super()._transformed(step)

    def _scipy(self, stats: Any) -> Any:
        lower, upper = self._values
        return stats.uniform(lower, upper - lower)
