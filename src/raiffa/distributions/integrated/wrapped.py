"""Any distribution of an angle, wrapped onto one turn of the circle."""

from collections.abc import Callable
from math import inf, pi, tau

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.transforms import Chain
from raiffa.distributions.families.circular import Angle, wrap
from raiffa.distributions.integrated.compound import Compound
from raiffa.distributions.integrated.numerical import NumericalDistribution
from raiffa.distributions.mixtures.scalar import ScalarMixture

_TURNS = tau * np.arange(-2, 3)


class Wrapped(Angle, NumericalDistribution):
    """A number that lies within 5π of `centre`, wrapped onto the turn about that centre.

    Its density is tabulated on the turn itself, at whose ends it is smooth.
    """

    __slots__ = ()
    _base = Field[Continuous]()
    _centre = Field[Floats]()

    def _support(self) -> Interval:
        return self._centre - pi, self._centre + pi

    def _log_density(self, x: Floats) -> Floats:
        # A base that fills a turn has the same angle at both ends, where it would count twice.
        lower, upper = self._support()
        return _log_periodic_density(self._base, np.clip(x, lower + 1e-14, upper - 1e-14))

    def _table_scale(self) -> tuple[Continuous, Chain]:
        return self, Chain()

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        return self._tabulate()._expect(function, *args)

    def _hdi(self, mass: Floats) -> Interval:
        return self._tabulate()._hdi(mass)

    def _breakpoints(self) -> Array:
        points = _peaks_and_jumps(self._base.broadcast_to(self.batch_shape))
        return np.asarray(wrap(points, *self._support()))

    def _table_breakpoints(self) -> Array:
        """A peak is about as wide as the reciprocal of its height."""
        points = self._breakpoints()
        return np.array([points, np.minimum(1.5 / self.pdf(points), pi)])

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return wrap(self._base._sample(shape, rng), *self._support())


def _log_periodic_density(d: Scalar, x: Floats) -> Floats:
    """The log of the sum of the density at x over all turns.

    Wrapping commutes with averaging, so an average of angles needs their densities on one turn.
    """
    if isinstance(d, Angle):
        return d.logpdf(x)
    if isinstance(d, ScalarMixture):
        return d._log_average(d.per_component(_log_periodic_density, x))
    if isinstance(d, Compound):
        return d.log_average(_log_periodic_density, x, bounded=True)
    angles = np.add.outer(_TURNS, np.broadcast_to(x, d._shape_with("x", x)))
    lower, upper = d._support()
    inside = (lower <= angles) & (angles <= upper)
    return np.logaddexp.reduce(d._evaluate_where(inside, -inf, Scalar.log_density, angles))


def _peaks_and_jumps(d: Scalar) -> Array:
    """Angles along a first axis near which the periodic density peaks, or at which it may jump."""
    if isinstance(d, ScalarMixture):
        stacks = (s.broadcast_to(d.batch_shape + s.batch_shape[-1:]) for s in d.stacks)
        each = (np.moveaxis(_peaks_and_jumps(stack), -1, 0) for stack in stacks)
        return np.concatenate([points.reshape(-1, *d.batch_shape) for points in each])
    if isinstance(d, Compound):
        return np.broadcast_to(d._approximate_quantile(0.5, False), (1, *d.batch_shape))
    assert isinstance(d, Continuous)
    points = d._breakpoints()
    ends = () if isinstance(d, Angle) else d.support()
    return np.array([*points, *(np.where(np.isfinite(end), end, points[0]) for end in ends)])
