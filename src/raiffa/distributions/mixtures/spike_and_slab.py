"""Mixtures of point masses and a density, such as spike-and-slab priors."""

from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import Distribution
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import PointMass
from raiffa.distributions.core.domains import Numbers
from raiffa.distributions.core.enumeration import rounding_allowance
from raiffa.distributions.core.scalar import Interval, Scalar, intervals_by_row
from raiffa.distributions.mixtures.scalar import ScalarMixture
from raiffa.numerics.elementwise import quiet

# Probabilities that differ by less than this are taken to be equal.
_ROUNDING = 1e-12


class SpikeAndSlab(ScalarMixture):
    """Point masses (the spikes), and perhaps continuous components (the slab).

    `pmf` gives the spikes and `pdf` the slab, each with its weight. A spike is denser than any
    slab, so `mode` and `hdr` take the spikes first.

    >>> d = rf.Mixture([rf.PointMass(0), rf.Normal(mean=3, sd=1)], weights=[0.4, 0.6])
    >>> d.pmf(0), d.ppf(0.25), np.round(d.hdr(0.7), 3).tolist()
    (0.4, 0.0, [[0.0, 0.0], [2.326, 3.674]])
    """

    __slots__ = ()

    @staticmethod
    def admits(d: Distribution) -> bool:
        return isinstance(d, Continuous | PointMass)

    def spikes(self) -> tuple[Array, Array]:
        """The values of the point masses in order along a last axis, and their probabilities."""
        is_spike = self._is_spike()
        values, masses = self._component_supports()[0][..., is_spike], self.weights[..., is_spike]
        order = values.argsort(axis=-1)
        return np.take_along_axis(values, order, -1), np.take_along_axis(masses, order, -1)

    def slab(self) -> tuple[ScalarMixture | None, Array]:
        """The distribution of X given that it misses the spikes, if it can, and that chance."""
        in_slab = ~self._is_spike()
        slab = self.select(in_slab) if in_slab.any() else None
        return slab, self.weights[..., in_slab].sum(axis=-1)

    @quiet
    def logpmf(self, x: Numbers) -> Floats:
        """log P(X = x)."""
        return self._log_density_of_part(x, spikes=True)

    @quiet
    def pmf(self, x: Numbers) -> Floats:
        """P(X = x)."""
        return self._result(np.exp(self.logpmf(x)))

    @quiet
    def logpdf(self, x: Numbers) -> Floats:
        """The log of `pdf`."""
        return self._log_density_of_part(x, spikes=False)

    @quiet
    def pdf(self, x: Numbers) -> Floats:
        """The density of the slab, which integrates to the slab's weight."""
        return self._result(np.exp(self.logpdf(x)))

    def _is_spike(self) -> Array:
        """For each component, whether it is a point mass."""
        kinds = [isinstance(stack, PointMass) for stack in self.stacks]
        return np.repeat(kinds, [stack.batch_shape[-1] for stack in self.stacks])

    def _log_density_of_part(self, x: Numbers, spikes: bool) -> Floats:
        """The log of the weighted sum over the spikes alone, or over the slab alone."""

        def of_component(d: Scalar, x: Array) -> Floats:
            return d.log_density(x) if isinstance(d, PointMass) == spikes else x * 0 - inf

        def of_mixture(mixture: SpikeAndSlab, x: Floats) -> Floats:
            return mixture._log_average(mixture.per_component(of_component, x))

        finite = np.nan_to_num(self._argument(x), nan=np.nan)
        return self._result(self._chunked(of_mixture, finite))

    def _log_density(self, x: Floats) -> Floats:
        log_mass = self.logpmf(x)
        return np.where(log_mass > -inf, log_mass, self.logpdf(x))

    def _tails_at_spikes(self, upper: bool) -> Array:
        """P(X > x) if `upper`, and P(X ≤ x) if not, at each spike."""
        (values, masses), (slab, weight) = self.spikes(), self.slab()
        tails = masses[..., ::-1].cumsum(-1)[..., ::-1] - masses if upper else masses.cumsum(-1)
        if slab is not None:
            tails += weight[..., None] * slab[..., None]._probability(values, upper, log=False)
        return tails

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        """The first spike at which the tail reaches q, unless the slab reaches it before."""
        (values, masses), (slab, weight) = self.spikes(), self.slab()
        tails, level = self._tails_at_spikes(upper), np.expand_dims(q, -1)
        allowance = rounding_allowance(level)
        passed = tails > level + allowance if upper else tails < level - allowance
        next_spike = np.where(passed | (masses == 0), inf, values).min(axis=-1)
        x = np.minimum(next_spike, self._support()[1])
        if slab is None:
            return x
        slab_level = (q - np.sum(masses * (passed != upper), axis=-1)) / weight
        reachable = (slab_level >= 0) & (slab_level <= 1)
        in_slab = slab._quantile_or_end(np.where(reachable, slab_level, 0.5), upper)
        return np.where(reachable, np.minimum(x, in_slab), x)

    def _mode(self) -> Floats:
        """The heaviest spike, or the slab's mode if no spike has any weight."""
        values = self.spikes()[0]
        logs = np.asarray(self[..., None].logpmf(values))
        heaviest = np.take_along_axis(values, logs.argmax(axis=-1, keepdims=True), -1)[..., 0]
        no_spike = logs.max(axis=-1) == -inf
        return self._evaluate_where(no_spike, heaviest, lambda d: d.slab()[0].mode())

    def _hdi(self, mass: Floats) -> Interval:
        """A grid search over the probability left out below, refined eight times about its best.

        The first grid includes the values that put each spike at either end.
        """
        shape = self._shape_with("mass", mass)
        d, mass = self.flattened(shape), np.broadcast_to(mass, shape).ravel()
        cumulative, everyone = d._tails_at_spikes(upper=False).T, np.arange(mass.size)
        grid = np.linspace(0, 1 - mass, 65)
        below = np.concatenate([cumulative - d.spikes()[1].T, cumulative - mass, grid])
        for radius in grid[1] / 8.0 ** np.arange(8)[:, None]:
            below = np.clip(below, 0, 1 - mass)
            lower, upper = np.array([d.ppf(below + _ROUNDING), d.ppf(below + mass - _ROUNDING)])
            best = (upper - lower).argmin(axis=0), everyone
            below = below[best] + np.r_[0, np.linspace(-1, 1, 17)][:, None] * radius
        return lower[best].reshape(shape), upper[best].reshape(shape)

    def _hdr(self, mass: Floats) -> list[Interval]:
        """The heaviest spikes in turn, and then the slab's own region for the mass that is left."""
        shape = self._shape_with("mass", mass)
        d, mass = self.flattened(shape), np.broadcast_to(mass, shape).ravel()
        values, (slab, weight) = d.spikes()[0], d.slab()
        masses = d[:, None].pmf(values) * (np.diff(values, prepend=-inf) > 0)
        order = np.argsort(-masses, axis=1, kind="stable")
        values, masses = (np.take_along_axis(each, order, 1) for each in (values, masses))
        needed = (masses > 0) & (masses.cumsum(axis=1) - masses < mass[:, None] - _ROUNDING)

        pieces, remaining = [], mass - masses.sum(axis=1)
        members = np.flatnonzero(remaining > _ROUNDING)
        if slab is not None and members.size:
            for lower, upper in np.array(slab[members].hdr(remaining[members] / weight[members])):
                covered = (lower[:, None] <= values[members]) & (values[members] <= upper[:, None])
                needed[members] &= ~covered
                pieces.append([each[~np.isnan(lower)] for each in (members, lower, upper)])
        pieces.append([np.nonzero(needed)[0], values[needed], values[needed]])
        return intervals_by_row(*map(np.concatenate, zip(*pieces, strict=True)), shape=shape)
