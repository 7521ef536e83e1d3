"""The posterior of one parameter or formula, and the rule for its moments."""

from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Affine,
    Chain,
    Continuous,
    Field,
    Interval,
    Tail,
    Transform,
    TransformedContinuous,
)
from raiffa.inference.faults import Faults, WithFaults
from raiffa.numerics import tolerances
from raiffa.numerics.quadrature import integrate

# A moment is given if cutting the tails at each of these changes it by too little to matter.
CUTS = 1e-15, 1e-12


class GridMarginal(WithFaults, TransformedContinuous):
    """A distribution from a grid, whose far tails are known only roughly.

    A moment is infinite where the model knows that it diverges. Otherwise it is given if cutting
    the tails at 1e-12 and at 1e-15 agree to 1e-6 of the spread, and is NaN if they do not.
    """

    __slots__ = ("_moments",)
    _inner = Field[Continuous]()
    _faults = Field[Faults]()
    _moments: Array

    @classmethod
    def of(cls, unconstrained: Continuous, to_support: Chain, faults: Faults) -> "GridMarginal":
        for step in to_support.steps:
            unconstrained = unconstrained.transformed(step)
        return cls(unconstrained, faults)

    def _own_faults(self) -> Faults:
        return self._faults

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return self._inner, Affine(1.0, 0.0)

    def _transformed(self, transform: Transform) -> Continuous:
        return GridMarginal(self._inner.transformed(transform), self._faults)

    def _to_unconstrained(self, to_support: Transform) -> Continuous:
        return self._inner._to_unconstrained(to_support)

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self._inner._integration_scale()

    def _mean(self) -> Floats:
        return self._unless_divergent(1.0, lambda d: d._cut_moments()[0])

    def _var(self) -> Floats:
        return self._unless_divergent(2.0, lambda d: d._cut_moments()[1])

    def _std(self) -> Floats:
        return np.sqrt(self._var())

    def _moment(self, p: Floats) -> Floats:
        if np.all(self._support()[0] >= 0):
            return (self**p)._mean()
        return super()._moment(p)

    def _cut_moments(self) -> Array:
        """The mean and the variance, each NaN unless the two cuts agree on it."""
        if not hasattr(self, "_moments"):
            self._moments = _cut_moments(self._inner.flattened(self.batch_shape))
        return self._moments.reshape(2, *self.batch_shape)

    def __repr__(self) -> str:
        return "Marginal(<by quadrature on a grid>)"


def _cut_moments(d: Continuous) -> Array:
    """For a flat batch, from integrals over the part within both cuts and the two parts between."""
    variable, to_support = d._integration_scale()
    to_support, levels = to_support.flattened(d.batch_shape), np.c_[[*CUTS, 0.16]]
    below, above = np.asarray(variable.ppf(levels)), np.asarray(variable.isf(levels))
    middle, width = (below[2] + above[2]) / 2, above[2] - below[2]
    centre, unit = to_support(middle), np.abs(to_support(above[2]) - to_support(below[2])) / 2
    lower, upper = np.array([[below[0], below[1], above[1]], [below[1], above[1], above[0]]])
    size, breakpoints = len(middle), np.array([lower[0], middle, upper[2]])[..., None]

    def weighted_power(z: Array, batch_index: Array) -> Array:
        member, power = batch_index % size, 1 + batch_index // (3 * size)
        deviation = (to_support[member](z) - np.take(centre, member)) / np.take(unit, member)
        terms = np.clip(deviation, -1e100, 1e100) ** power * variable[member].pdf(z)
        # The constant keeps a part that is negligible from being refined.
        return np.nan_to_num(terms) + 1e-3 / span[batch_index]

    span = np.tile(np.maximum(upper - lower, 1e-300).ravel(), 2)
    breakpoints = np.broadcast_to(breakpoints, (2, 3, size, 1))
    limits, tolerance = (width[:, None], lower, upper), tolerances.PROMISED_GRID / 10
    parts = integrate(weighted_power, breakpoints, *limits, tolerance=tolerance)
    parts = parts - 1e-3 * (upper > lower)
    (shift, square), (far_shift, far_square) = parts.sum(axis=1), abs(parts[:, ::2]).sum(axis=1)
    variance = square - shift * shift
    has_variance = far_square < 2 * tolerances.PROMISED_GRID * variance
    # Without a standard deviation, the mean is judged against that of the central 68%.
    has_mean = far_shift < tolerances.PROMISED_GRID * np.where(has_variance, np.sqrt(variance), 1.0)
    moments = centre + unit * shift, unit * unit * variance
    return np.where([has_mean, has_mean & has_variance], moments, np.nan)


def stated_tails(index: Floats, bounds: Interval) -> tuple[Tail, Tail]:
    """On the unconstrained scale, the tails of a quantity whose upper one has a known index."""
    if np.any(np.isfinite(bounds[1])):
        return Tail(), Tail()
    return Tail(), Tail(rate=index) if np.all(bounds[0] > -inf) else Tail(index)
