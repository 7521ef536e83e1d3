"""What families of positive numbers share: a scale, a decreasing density, a cumulative hazard."""

from functools import reduce
from math import inf
from operator import and_

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.numerics.special import log1mexp


class ScaleFamily(Family, TransformedContinuous):
    """A family whose parameters are all positive, and whose last one is a scale."""

    __slots__ = ()

    def _proper(self) -> Flags:
        return reduce(and_, (parameter > 0 for parameter in self._parts))

    def _transformed(self, transform: Transform) -> Continuous:
        *shapes, scale = self._values
        if isinstance(transform, Affine) and transform.is_linear_in_logs:
            return self._of(*shapes, transform(scale))
        return super()._transformed(transform)


class Decreasing(Continuous):
    """A density on the positive numbers that never rises, so that its mode is 0."""

    __slots__ = ()
    _fixed_support = (0.0, inf)

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return 0.0

    def _hdi(self, mass: Floats) -> Interval:
        upper = self._quantile(mass, upper=False)
        return np.zeros_like(upper), upper


class HazardDefined(Decreasing):
    """A decreasing density whose tails follow from its cumulative hazard, H(x) = −log P(X > x)."""

    __slots__ = ()

    def _cumulative_hazard(self, x: Floats) -> Floats:
        """H(x)."""
        raise NotImplementedError

    def _inverse_cumulative_hazard(self, hazard: Floats) -> Floats:
        """The x at which H(x) is this."""
        raise NotImplementedError

    def _tail(self, x: Floats, upper: bool) -> Floats:
        hazard = self._cumulative_hazard(x)
        return np.exp(-hazard) if upper else -np.expm1(-hazard)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        hazard = self._cumulative_hazard(x)
        return -hazard if upper else log1mexp(-hazard)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._inverse_cumulative_hazard(-np.log(q) if upper else -np.log1p(-q))
