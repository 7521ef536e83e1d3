"""Mixtures of point masses and a density, such as spike-and-slab priors."""

from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import PointMass
from raiffa.distributions.core.enumeration import rounding_allowance
from raiffa.distributions.core.scalar import Interval, intervals_by_row
from raiffa.distributions.mixtures.scalar_mixtures import ScalarMixture
from raiffa.numerics.elementwise import quiet

_NUDGE = 1e-12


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
    def admits(law: Any) -> bool:
        """Whether `law` can be a component."""
        return isinstance(law, Continuous | PointMass)

    def spikes(self) -> tuple[Array, Array]:
        """The values of the point masses in order along a last axis, and their probabilities."""
        flags = self._is_spike()
        values = self._all_ends()[0][..., flags]
        order = values.argsort(axis=-1)
        masses = self.weights[..., flags]
        return np.take_along_axis(values, order, -1), np.take_along_axis(masses, order, -1)

    def slab(self) -> tuple[Any, Floats]:
        """The law of X given that it misses the spikes (None if it cannot), and that chance."""
        flags = ~self._is_spike()
        return self.select(flags) if flags.any() else None, self.weights[..., flags].sum(axis=-1)

    @quiet
    def logpmf(self, x: Floats) -> Floats:
        """log P(X = x)."""
        return self._part(x, spikes=True)

    @quiet
    def pmf(self, x: Floats) -> Floats:
        """P(X = x)."""
        return self._result(np.exp(self.logpmf(x)))

    @quiet
    def logpdf(self, x: Floats) -> Floats:
        """The log of `pdf`."""
        return self._part(x, spikes=False)

    @quiet
    def pdf(self, x: Floats) -> Floats:
        """The density of the slab, which integrates to the slab's weight."""
        return self._result(np.exp(self.logpdf(x)))

    def _is_spike(self) -> Array:
        kinds = [isinstance(law, PointMass) for law in self.stacks]
        return np.repeat(kinds, [law.batch_shape[-1] for law in self.stacks])

    def _part(self, x: Floats, spikes: bool) -> Floats:
        def logs(d: Any, x: Array) -> Floats:
            return d.log_density(x) if isinstance(d, PointMass) == spikes else x * 0 - inf

        x = np.clip(self._argument(x), *np.nan_to_num([-inf, inf]))
        return self._result(self._chunked(lambda m, x: m._log_average(m.per_component(logs, x)), x))

    def _log_density(self, x: Floats) -> Floats:
        mass = self.logpmf(x)
        return np.where(mass > -inf, mass, self.logpdf(x))

    def _beyond_spikes(self, upper: bool) -> Array:
        """P(X > x) if `upper`, and P(X ≤ x) if not, at each spike."""
        (values, masses), (slab, weight) = self.spikes(), self.slab()
        tails = np.flip(np.flip(masses, -1).cumsum(-1), -1) - masses if upper else masses.cumsum(-1)
        if slab is not None:
            tails += weight[..., None] * slab[..., None]._probability(values, upper, log=False)
        return np.asarray(tails)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        (values, masses), (slab, weight) = self.spikes(), self.slab()
        tails, level = self._beyond_spikes(upper), np.expand_dims(q, -1)
        passed = (
            tails > level + rounding_allowance(level)
            if upper
            else tails < level - rounding_allowance(level)
        )
        x = np.minimum(
            np.where(passed | (masses == 0), inf, values).min(axis=-1), self._support()[1]
        )
        if slab is None:
            return x
        rest = (q - np.sum(masses * (passed != upper), axis=-1)) / weight
        reachable = (rest >= 0) & (rest <= 1)
        within = slab._percentile(np.where(reachable, rest, 0.5), upper)
        return np.where(reachable, np.minimum(x, within), x)

    def _mode(self) -> Floats:
        values = self.spikes()[0]
        masses = self[..., None].logpmf(values)
        best = np.take_along_axis(values, masses.argmax(axis=-1, keepdims=True), -1)[..., 0]
        return self._evaluate_where(masses.max(axis=-1) == -inf, best, lambda d: d.slab()[0].mode())

    def _hdi(self, mass: Floats) -> Interval:
        """A search over the probability left out below, which tries each spike as either end."""
        shape = self._shape_with("mass", mass)
        d, mass = self.flattened(shape), np.broadcast_to(mass, shape).ravel()
        through, everyone = d._beyond_spikes(upper=False).T, np.arange(mass.size)
        grid = np.linspace(0, 1 - mass, 65)
        left_out = np.concatenate([through - d.spikes()[1].T, through - mass, grid])
        for reach in grid[1] / 8.0 ** np.arange(8)[:, None]:
            left_out = np.clip(left_out, 0, 1 - mass)
            lower, upper = d.ppf(left_out + _NUDGE), d.ppf(left_out + mass - _NUDGE)
            best = (upper - lower).argmin(axis=0), everyone
            left_out = left_out[best] + np.r_[0, np.linspace(-1, 1, 17)][:, None] * reach
        return lower[best].reshape(shape), upper[best].reshape(shape)

    def _hdr(self, mass: Floats) -> list[Interval]:
        shape = self._shape_with("mass", mass)
        d, mass = self.flattened(shape), np.broadcast_to(mass, shape).ravel()
        values, (slab, weight) = d.spikes()[0], d.slab()
        masses = d[:, None].pmf(values) * (np.diff(values, prepend=-inf) > 0)
        order = np.argsort(-masses, axis=1, kind="stable")
        values, masses = (np.take_along_axis(each, order, 1) for each in (values, masses))
        needed = (masses > 0) & (masses.cumsum(axis=1) - masses < mass[:, None] - _NUDGE)

        pieces, rest = [], mass - masses.sum(axis=1)
        rows = np.flatnonzero(rest > _NUDGE)
        for lower, upper in slab[rows].hdr(rest[rows] / weight[rows]) if rows.size else []:
            needed[rows] &= ~((lower[:, None] <= values[rows]) & (values[rows] <= upper[:, None]))
            pieces.append([each[~np.isnan(lower)] for each in (rows, lower, upper)])
        pieces.append([np.nonzero(needed)[0], values[needed], values[needed]])
        return intervals_by_row(*map(np.concatenate, zip(*pieces, strict=True)), shape=shape)
