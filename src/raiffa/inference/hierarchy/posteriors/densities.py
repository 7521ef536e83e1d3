"""The posterior densities of groups, as sums over the nodes of their pools' grids.

At a node, a group's density is population density × likelihood / evidence. So over all the nodes it
is its likelihood, times a mixture of the populations with the weights (node weight / evidence). The
populations are the same for all the groups of a pool, and groups whose posteriors overlap are given
the same breakpoints. They are then asked about the same points, and the sum is a matrix product.
"""

from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Nodes
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.pools import distinct
from raiffa.inference.hierarchy.populations import Population
from raiffa.inference.hierarchy.populations.tilted_normal import normal_update
from raiffa.numerics.ragged import Ragged
from raiffa.numerics.special import logsumexp
from raiffa.numerics.threads import serial_matmul

# Terms below exp(this) are raised to it, since underflow is slow. A small sum is redone.
_LEAST_LOG = -400.0
_LARGEST_TERM = 1e6  # The expansion of a log density may cancel terms up to this size.


class PosteriorDensities:
    """The densities of z in a flat batch of `groups`, given a `population` at each of the `nodes`.

    `pools` has each group's row of the nodes, in ascending order.
    """

    def __init__(
        self,
        population: Population[GroupLikelihood],
        nodes: Nodes,
        groups: GroupLikelihood,
        pools: Array,
    ) -> None:
        modes, sds = population.laplace()
        is_seen = sds > 1e-14 * abs(modes)  # No double falls within a narrower population.
        self._population, self._modes, sds = population[is_seen], modes[is_seen], sds[is_seen]
        self._nodes = layout = Ragged.of_sizes(nodes.layout.sum(is_seen))
        self._groups, self._pools, log_weights = groups, pools, nodes.log_weights[is_seen]
        self._first_groups = Ragged.of_rows(pools, len(layout.sizes)).starts

        # Each pool has an origin at a heavy, narrow population, and a typical distance from it.
        self._origins = self._modes[layout.argmax(log_weights - 2 * np.log(sds))]
        log_distances = np.log(np.hypot(sds, self._modes - self._origins[layout.rows]))
        self._widths = np.exp(layout.sum(np.exp(log_weights) * log_distances))

        # Each population's density is multiplied by its sd, which keeps its peak near 1.
        self._expand_populations(sds)
        self._weigh_nodes(log_weights - np.log(sds))

    def _expand_populations(self, sds: Array) -> None:
        """Find each log density's coefficients about its origin, and flag those that cancel."""
        population, modes, origin = self._population, self._modes, self._origins[self._nodes.rows]
        natural = np.array(np.broadcast_arrays(*population.natural_parameters(origin)))
        logs, self._log_peaks = population.distribution().logpdf([origin, modes]) + np.log(sds)
        self._coefficients = np.c_[logs, natural.T]
        steps = modes - origin + np.array([[-5], [5]]) * np.minimum(sds, population.location_scale)
        terms = natural[:, None] * population.change_in_statistics(origin, steps)
        self._cancels = ~(abs(terms) < _LARGEST_TERM).all(axis=(0, 1))

    def _weigh_nodes(self, log_weights: Array) -> None:
        """Pair each group with every node of its pool, at that node's weight over its evidence."""
        self._pairs, node_of = self._nodes.take(self._pools)
        groups, group_of, logs = self._groups, self._pairs.rows, log_weights[node_of]
        at = np.flatnonzero(groups.has_data[group_of])
        logs[at] -= self._population.paired_log_evidence(node_of[at], groups, group_of[at])
        logs[~(logs < inf)] = -inf
        top = self._pairs.max(logs)
        self._log_weights = logs - top[group_of]
        self._weights = np.exp(np.maximum(self._log_weights, _LEAST_LOG / 1.5))
        self._log_factors = top + groups.log_likelihood_at_estimate()

    def breakpoints(self) -> tuple[Array, Array]:
        """A centre and a scale for each group, rounded so coarsely that most of a pool share them.

        It is the log of a density that is interpolated, so they need not be near its own.
        """
        origins, width = self._origins[self._pools], self._widths[self._pools]
        centres, sds = normal_update(origins, width, *self._groups.estimate())
        scales = 1.5 * width * 32.0 ** np.round(np.log2(sds / width) / 5)
        return origins + np.round((centres - origins) / (8 * scales)) * (8 * scales), scales

    def __call__(self, z: Array, batch_index: Array) -> Array:
        """The log density at each row of z, for the numbered groups."""
        which = batch_index[:, 0]
        ends = z[:, [0, z.shape[1] // 2, -1]].T
        layout, firsts, panel_of = distinct(self._pools[which], len(self._origins), *ends)
        panels, origins = z[firsts], self._origins[layout.rows, None]
        changes = self._population.change_in_statistics(origins, panels - origins)
        statistics = np.array([np.ones(panels.shape), *changes])

        order = panel_of.argsort()
        sharing, logs = Ragged.of_rows(panel_of[order], len(firsts)), np.empty(z.shape)
        sizes, starts = self._nodes.sizes.tolist(), layout.starts.tolist()
        for pool in np.flatnonzero(layout.sizes).tolist():
            step = max(1, 2**16 // (sizes[pool] * z.shape[1]))
            for first in range(starts[pool], starts[pool + 1], step):
                some = slice(first, min(first + step, starts[pool + 1]))
                rows = order[sharing.starts[first] : sharing.starts[some.stop]]
                table = self._population_log_densities(pool, panels[some], statistics[:, some])
                logs[rows] = self._log_mixtures(pool, table, which[rows], panel_of[rows] - first)
        logs += self._groups[batch_index].log_likelihood_ratio(z) + self._log_factors[batch_index]
        return np.where(logs < inf, logs, -inf)

    def _population_log_densities(self, pool: int, z: Array, statistics: Array) -> Array:
        """The log density of each of a pool's populations, at [node, row of z, point].

        It is expanded as an exponential family about one origin, which makes it a matrix product. A
        population whose expansion would lose digits by cancellation is expanded about its own mode.
        """
        nodes = slice(*self._nodes.starts[pool : pool + 2])
        table = serial_matmul(self._coefficients[nodes], statistics.reshape(3, -1))
        if (apart := np.flatnonzero(self._cancels[nodes])).size:
            at = nodes.start + apart[:, None]
            population, modes = self._population[at], self._modes[at]
            natural = population.natural_parameters(modes)
            changes = population.change_in_statistics(modes, z.ravel() - modes)
            table[apart] = self._log_peaks[at] + natural[0] * changes[0] + natural[1] * changes[1]
        return np.reshape(table, (-1, *z.shape))

    def _log_mixtures(self, pool: int, table: Array, groups: Array, panels: Array) -> Array:
        """The log of the mixture of a pool's `table`, for each group on its own row of points."""
        first, last = self._first_groups[pool : pool + 2]
        pairs, count = slice(self._pairs.starts[first], self._pairs.starts[last]), len(table)
        densities = np.maximum(table, _LEAST_LOG).reshape(count, -1)
        weights = self._weights[pairs].reshape(-1, count)
        sums = serial_matmul(weights, np.exp(densities, out=densities))
        logs = np.log(sums.reshape(-1, *table.shape[1:])[groups - first, panels])
        if (is_small := logs < _LEAST_LOG / 2).any():
            if ((highest := table.max(axis=0)) < 0).any():  # Scale each point's densities up to 1.
                scaled = self._log_mixtures(pool, table - highest, groups, panels)
                return np.asarray(scaled + highest[panels])
            row, point = np.nonzero(is_small)
            log_weights = self._log_weights[pairs].reshape(-1, count)[groups[row] - first]
            logs[row, point] = logsumexp(table[:, panels[row], point].T + log_weights)
        return np.asarray(logs)
