"""The posterior of one parameter or formula, and the rule for its moments."""

from functools import partial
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
from raiffa.numerics.quadrature import Attempt, integrate, refine
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS, GaussLegendre, gauss_legendre

# The Gauss nodes that are tried on each side within the cuts, and that are taken between them.
_CENTRAL_NODES, _FAR_NODES = (28, 72), 8
_TOLERANCE = tolerances.PROMISED_GRID / 10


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
        return type(self)(self._inner.transformed(transform), self._faults)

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


class CutMarginal(GridMarginal):
    """The same distribution, with the mean within the cuts even where the whole mean diverges."""

    __slots__ = ()

    @classmethod
    def of_marginal(cls, marginal: GridMarginal) -> Continuous:
        return cls(marginal._inner, marginal._faults).pooled(marginal.pool)

    def _mean(self) -> Floats:
        within_cuts = self._cut_moments()[0]
        return np.where(np.isnan(within_cuts), super()._mean(), within_cuts)


def _cut_moments(d: Continuous) -> Array:
    """The mean and the variance of a flat batch, each NaN unless the two `TAIL_CUTS` agree on it.

    They are integrals over the part within both cuts, and the part between the cuts on each side.
    """
    powers = _WeightedPowers(d)
    everyone = np.arange(len(powers.median))
    attempts = [
        *(Attempt(partial(powers.central_by_gauss, size), 2 * size) for size in _CENTRAL_NODES),
        Attempt(powers.central_adaptively, 1),
    ]
    rule = gauss_legendre(_FAR_NODES)
    far = powers.on_nodes(rule, powers.inner, powers.outer, everyone)[1:] @ rule.weights
    shift, square = refine(attempts, len(everyone), outputs=(2,)) + far.sum(axis=1)
    far_shift, far_square = abs(far).sum(axis=1)
    variance = square - shift * shift
    has_variance = far_square < 2 * tolerances.PROMISED_GRID * variance
    # Without a standard deviation, the mean is judged against that of the central 68%.
    has_mean = far_shift < tolerances.PROMISED_GRID * np.where(has_variance, np.sqrt(variance), 1.0)
    moments = powers.centre + powers.unit * shift, powers.unit**2 * variance
    return np.where([has_mean, has_mean & has_variance], moments, np.nan)


class _WeightedPowers:
    """The density of a flat batch on its scale of integration, times powers of the deviation.

    Attributes:
        centre, unit: the deviation is (x − centre) / unit, which is about ±1 at the central 68%.
        median, scale: roughly the median, and a width, on the scale of integration.
        inner, outer: the points of the two `TAIL_CUTS` on that scale, of shape (sides, members).
    """

    def __init__(self, d: Continuous) -> None:
        self._variable, to_support = d._integration_scale()
        self._to_support = to_support.flattened(d.batch_shape)
        levels = np.c_[[*tolerances.TAIL_CUTS, 0.16]]
        quantiles = np.stack([self._variable.ppf(levels), self._variable.isf(levels)], axis=1)
        self.outer, self.inner, (low, high) = quantiles
        self.median, self.scale = (low + high) / 2, SCALE_IN_SDS * (high - low) / 2
        self.centre = np.asarray(self._to_support(self.median))
        self.unit = np.abs(np.asarray(self._to_support(high) - self._to_support(low))) / 2

    def at(self, z: Array, members: Array) -> Array:
        """For the powers 0, 1 and 2 along a first axis. `members` broadcasts with z."""
        deviation = (self._to_support[members](z) - self.centre[members]) / self.unit[members]
        deviation, density = np.clip(deviation, -1e100, 1e100), self._variable[members].pdf(z)
        return np.nan_to_num(np.array([density, deviation * density, deviation**2 * density]))

    def on_nodes(self, rule: GaussLegendre, first: Array, last: Array, members: Array) -> Array:
        """The integrands from `first` to `last`, mapped by a sinh to the nodes of the rule."""
        median, scale = self.median[members, None], self.scale[members, None]
        start, stop = (np.arcsinh((end[..., None] - median) / scale) for end in (first, last))
        t = start + (stop - start) * (rule.nodes + 1) / 2
        jacobian = abs(stop - start) / 2 * scale * np.cosh(t)
        return np.asarray(self.at(median + scale * np.sinh(t), members[:, None]) * jacobian)

    def central_by_gauss(self, size: int, members: Array) -> Array:
        """The first two moments within the inner cuts, or NaN if the rule's check fails."""
        rule = gauss_legendre(size)
        values = self.on_nodes(rule, self.median[members], self.inner[:, members], members)
        errors = rule.error(values.reshape(-1, size).T).reshape(values.shape[:-1]).sum(axis=1)
        mass, *moments = (values @ rule.weights).sum(axis=1)
        allowed = _TOLERANCE * (abs(values) @ rule.weights).sum(axis=1)
        passed = (errors < allowed).all(axis=0) & (abs(mass - 1) < _TOLERANCE)
        return np.where(passed, moments, np.nan)

    def central_adaptively(self, members: Array) -> Array:
        """The same by adaptive quadrature, as kinks and separate modes need."""

        def integrand(z: Array, batch_index: Array) -> Array:
            _, first, second = self.at(z, members[batch_index % len(members)])
            return np.asarray(np.where(batch_index < len(members), first, second))

        breakpoints = np.broadcast_to(self.median[members, None], (2, len(members), 1))
        limits = self.scale[members, None], *self.inner[:, members]
        return np.asarray(integrate(integrand, breakpoints, *limits, tolerance=_TOLERANCE))


def stated_tails(index: Floats, bounds: Interval) -> tuple[Tail, Tail]:
    """On the unconstrained scale, the tails of a quantity whose upper one has a known index."""
    if np.any(np.isfinite(bounds[1])):
        return Tail(), Tail()
    return Tail(), Tail(rate=index) if np.all(bounds[0] > -inf) else Tail(index)
