"""The uniform distribution."""

from types import ModuleType

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import REAL, Form, Numbers, require
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval, Scalar, SciPyFrozen
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.distributions.families.beta import Beta
from raiffa.numerics.elementwise import everywhere


class Uniform(Family, TransformedContinuous):
    """The uniform distribution from `lower` to `upper`.

    >>> Uniform(2, 6).interval(0.5), Uniform(0, 1).canonical()
    ((3.0, 5.0), Beta(alpha=1, beta=1))
    """

    __slots__ = ()
    _lower = Field[Floats]()
    _upper = Field[Floats]()
    forms = (Form(lower=REAL, upper=REAL),)

    def __init__(self, lower: Numbers, upper: Numbers) -> None:
        self._configure(lower=lower, upper=upper)
        require(self._upper > self._lower, "upper", self._upper, "greater than lower")

    def canonical(self) -> Continuous:
        if everywhere((self._lower == 0) & (self._upper == 1)):
            return Beta._of(1.0, 1.0).broadcast_to(self.batch_shape).pooled(self.pool)
        return self

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return Beta._of(1.0, 1.0), Affine(self._upper - self._lower, self._lower)

    def _support(self) -> Interval:
        return self._lower, self._upper

    def _log_density(self, x: Floats) -> Floats:
        return 0 * x - np.log(self._upper - self._lower)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        below, above, width = x - self._lower, self._upper - x, self._upper - self._lower
        tail, rest = (above, below) if upper else (below, above)
        if log:
            return np.where(tail < rest, np.log(tail) - np.log(width), -np.log1p(rest / tail))
        return tail / width

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        # It is measured from the nearer end, so that it is exact there.
        start, end = (self._upper, self._lower) if upper else (self._lower, self._upper)
        return np.where(q < 0.5, start + q * (end - start), end - (1 - q) * (end - start))

    def _interval(self, mass: Floats) -> Interval:
        return Scalar._interval(self, mass)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.uniform(self._lower, self._upper, shape)

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Affine):
            first, last = transform(self._lower), transform(self._upper)
            return Uniform._of(np.minimum(first, last), np.maximum(first, last))
        return super()._transformed(transform)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.uniform(self._lower, self._upper - self._lower)
