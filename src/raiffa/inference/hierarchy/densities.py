"""The posterior densities of one pool's groups, as sums over the nodes of a grid.

At a node, a group's density is population density × likelihood / evidence. So over all the nodes it
is its likelihood, times a mixture of the populations with the weights (node weight / evidence). The
populations are the same for all the groups, and groups whose posteriors overlap are given the same
breakpoints. They are then asked about the same points, and the sum is a matrix product.
"""

from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.populations import Population
from raiffa.numerics.ragged import chunks, runs
from raiffa.numerics.special import logsumexp

# Terms below exp(this) are raised to it, since underflow is slow. A small sum is redone in logs.
_LEAST_LOG = -400.0
_LARGEST_TERM = 1e6  # The expansion of a log density may cancel terms up to this size.


class PosteriorDensities:
    """The densities of z in a flat batch of `groups`, given a `population` at each node."""

    def __init__(
        self, population: Population[GroupLikelihood], log_weights: Array, groups: GroupLikelihood
    ) -> None:
        modes, sds = population.laplace()
        is_seen = sds > 1e-14 * abs(modes)  # No double falls within a narrower population.
        population, modes, sds = population[is_seen], modes[is_seen], sds[is_seen]
        self._population, self._node_log_weights = population, log_weights[is_seen]
        self._groups = groups
        self._origin = origin = modes[(self._node_log_weights - 2 * np.log(sds)).argmax()]

        self._log_weights = np.tile(self._node_log_weights, (*groups.batch_shape, 1))
        if (has_data := groups.has_data).any():
            self._log_weights[has_data] -= population.log_evidence(groups[has_data][:, None])
        self._log_weights[~(self._log_weights < inf)] = -inf
        top = self._log_weights.max(axis=1)
        self._log_weights -= top[:, None]
        self._weights = np.exp(np.maximum(self._log_weights, _LEAST_LOG / 1.5))
        self._log_factors = top + groups.log_likelihood_at_estimate()

        natural = np.array(np.broadcast_arrays(*population.natural_parameters(origin)))
        self._coefficients = np.c_[population.distribution().logpdf(origin), natural.T]
        steps = modes - origin + np.array([[-5], [5]]) * sds
        terms = natural[:, None] * population.change_in_statistics(origin, steps)
        self._cancels = ~(abs(terms) < _LARGEST_TERM).all(axis=(0, 1))

    def breakpoints(self) -> tuple[Array, Array]:
        """A centre and a scale for each group, rounded so that overlapping groups share them."""
        modes, sds = self._population.laplace(self._groups[:, None])
        sharpest = (self._node_log_weights - 2 * np.log(sds)).argmax(axis=1)
        centres = np.take_along_axis(modes, sharpest[:, None], 1)
        log_spreads = np.log2(np.hypot(sds, modes - centres)) @ np.exp(self._node_log_weights)
        scales = 2 ** np.round(log_spreads + 1.3)
        return self._origin + np.round((centres[:, 0] - self._origin) / scales) * scales, scales

    def __call__(self, z: Array, which: Array) -> Array:
        """The log density at each row of z, for the groups numbered `which`."""
        keys = z[:, [0, z.shape[1] // 2, -1]]
        _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        logs, sharing = np.empty(z.shape), [rows for _, rows in runs(inverse)]
        for part in chunks(len(first), z.shape[1] * len(self._coefficients), cells=2**16):
            table = self._population_log_densities(z[first[part]])
            top = table.max(axis=1)
            table -= top[:, None]
            densities = np.maximum(table, _LEAST_LOG)
            np.exp(densities, out=densities)
            for panel, rows in enumerate(sharing[part]):
                sums = np.log(self._weights[which[rows]] @ densities[panel])
                is_small = sums < _LEAST_LOG / 2
                for row in np.flatnonzero(is_small.any(axis=1)):
                    terms = table[panel][:, is_small[row]].T + self._log_weights[which[rows[row]]]
                    sums[row, is_small[row]] = logsumexp(terms)
                logs[rows] = sums + top[panel]
        logs += (
            self._groups[which[:, None]].log_likelihood_ratio(z) + self._log_factors[which, None]
        )
        return np.where(logs < inf, logs, -inf)

    def _population_log_densities(self, z: Array) -> Array:
        """The log density of each node's population, at [row of z, node, point].

        It is expanded as an exponential family about one origin, which makes it a matrix product. A
        population whose expansion would lose digits by cancellation is evaluated directly.
        """
        changes = self._population.change_in_statistics(self._origin, z - self._origin)
        table = self._coefficients @ np.stack([np.ones(z.shape), *changes], axis=1)
        if self._cancels.any():
            exact = self._population[self._cancels][:, None].distribution().logpdf(z.reshape(1, -1))
            table[:, self._cancels] = np.reshape(exact, (-1, *z.shape)).swapaxes(0, 1)
        return np.asarray(table)
