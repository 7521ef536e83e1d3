"""Tables of a hierarchy's posterior densities, built a block at a time when first needed."""

from collections.abc import Callable
from functools import cache, partial
from math import inf
from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Chain,
    Continuous,
    Field,
    Interval,
    NumericalDistribution,
    Transform,
)
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.densities import PosteriorDensities
from raiffa.inference.hierarchy.grids import DEPTH, FAR_DEPTH
from raiffa.inference.hierarchy.hyperposterior import NOT_INTEGRATED, Hyperposterior
from raiffa.inference.hierarchy.selection import PoolNodes
from raiffa.numerics import tolerances
from raiffa.numerics.density_table import DensityTable
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.modes import local_modes
from raiffa.numerics.ragged import Ragged, runs

_TOLERANCE = tolerances.PROMISED_GRID / 30
_GROUPS_PER_BLOCK, _POOLS_PER_BLOCK = 512, 32
_BLOCKS_KEPT = 64
_POINTS_PER_CALL = 2**13


class Tables:
    """A density for each entry. All slices of a posterior share this, and so its work.

    Attributes:
        pools: the pool of each entry.
        name: what the densities describe.
    """

    def __init__(
        self, hyperposterior: Hyperposterior, pools: Array, blocks: Array, name: str
    ) -> None:
        self.hyperposterior, self.pools, self.name = hyperposterior, pools, name
        self._blocks, self._tables = blocks, dict[int, tuple[Array, DensityTable]]()

    def read(self, method: Callable[..., object], entry: Floats, *args: Floats) -> Array:
        """`method(table, *args, batch_index)` for each entry, with any axis of its own first."""
        entry, *spread = np.broadcast_arrays(entry, *args)
        entries, columns = entry.ravel().astype(int), [arg.ravel() for arg in spread]
        gives_both_tails = getattr(method, "func", method) is DensityTable.log_tails
        results = np.empty((2, entries.size) if gives_both_tails else entries.size)
        for block, positions in runs(self._blocks[entries]):
            held, table = self._table(block)
            for at in np.array_split(positions, len(positions) // _POINTS_PER_CALL + 1):
                found = np.asarray(
                    method(table, *(c[at] for c in columns), held.searchsorted(entries[at]))
                )
                results[..., at] = found
        return results.reshape(results.shape[:-1] + entry.shape)

    @quiet
    def _table(self, block: int) -> tuple[Array, DensityTable]:
        """A block's proper entries and their table. Only so many blocks are cached."""
        if block not in self._tables:
            if len(self._tables) == _BLOCKS_KEPT:
                self._tables.popitem()
            entries = np.arange(*self._blocks.searchsorted([block, block + 1]))
            entries = entries[self.hyperposterior.is_proper[self.pools[entries]]]
            self._tables[block] = entries, self._build(entries)
        return self._tables[block]

    def _build(self, entries: Array) -> DensityTable:
        """Interpolate the log densities of these entries."""
        raise NotImplementedError


class GroupTables(Tables):
    """The entries are the distinct groups that have data, and then each pool's new group.

    Attributes:
        groups: the data of each entry.
        node_rows: its row of `nodes`.
    """

    def __init__(self, nodes: PoolNodes) -> None:
        data, self.nodes = nodes.hyperposterior.data, nodes
        with_data, new = data.layout.rows, np.arange(data.size)
        self.groups = type(data.groups)(*(np.append(x, 0.0 * new) for x in data.groups.columns))
        self.node_rows = np.append(with_data, data.size + new)
        # A block ends after so many groups, or so many pools.
        keys = np.arange(len(with_data)) // _GROUPS_PER_BLOCK + with_data // _POOLS_PER_BLOCK
        blocks = np.append(keys, keys.max(initial=0) + 1 + new // _POOLS_PER_BLOCK)
        name = "averaged over the hyperposterior"
        super().__init__(nodes.hyperposterior, np.append(with_data, new), blocks, name)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.nodes,)

    def _build(self, entries: Array) -> DensityTable:
        """Interpolate each group's mixture over its pool's nodes, and check that it totals 1."""
        rows, row_of = np.unique(self.node_rows[entries], return_inverse=True)
        starts, groups = Ragged.of_rows(row_of, len(rows)).starts, self.groups[entries]

        @cache
        def densities(row: int) -> PosteriorDensities:
            nodes = self.nodes.take(rows[[row]])
            population = self.hyperposterior.population(*nodes.points)
            own = groups[starts[row] : starts[row + 1]]
            return PosteriorDensities(population, nodes.log_weights, own)

        def log_density(z: Array, batch_index: Array) -> Array:
            logs = np.empty(z.shape)
            for row, at in runs(row_of[batch_index[:, 0]]):
                logs[at] = densities(row)(z[at], batch_index[at, 0] - starts[row])
            return logs

        centres, scales = np.hstack([densities(row).breakpoints() for row in range(len(rows))])
        edges = np.tile(self.hyperposterior.edges, (len(entries), 1))
        depth = DEPTH if groups.has_data.any() else FAR_DEPTH
        table = DensityTable(
            log_density, np.c_[centres, edges], scales[:, None], tolerance=_TOLERANCE, depth=depth
        )
        is_whole = abs(table.log_total) < tolerances.TRAPEZOID
        densities.cache_clear()
        if not is_whole.all():
            raise AccuracyError(NOT_INTEGRATED)
        return table


class HyperparameterTables(Tables):
    """The marginal posterior on one `axis` of the hyperposterior. The entries are the pools."""

    def __init__(self, hyperposterior: Hyperposterior, axis: int) -> None:
        self.axis, pools = axis, np.arange(hyperposterior.data.size)
        name = f"the posterior of {hyperposterior.priors.form[:2][axis]}"
        is_nested = hyperposterior.priors.axes[1 - axis].is_free
        blocks = pools // (_POOLS_PER_BLOCK if is_nested else _GROUPS_PER_BLOCK)
        super().__init__(hyperposterior, pools, blocks, name)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.hyperposterior, self.axis)

    def _build(self, entries: Array) -> DensityTable:
        """Interpolate each pool's log marginal density, with a breakpoint at every mode."""
        hyperposterior, axis = self.hyperposterior, self.axis
        rough = hyperposterior.laplace_log_marginal(axis, entries)
        modes = local_modes(rough, *hyperposterior.starts(axis, None, entries))
        highest = modes.heaviest()
        if not highest.converged.all():
            raise AccuracyError(NOT_INTEGRATED)
        # Every mode of some weight is a breakpoint. A pool with fewer repeats its last.
        held = np.flatnonzero(modes.log_mass >= highest.log_mass[modes.batch_index] - DEPTH)
        layout = Ragged.of_rows(modes.batch_index[held], len(entries))
        slots = np.minimum(np.arange(layout.sizes.max()), layout.sizes[:, None] - 1)
        at = held[layout.starts[:-1, None] + slots]
        log_f = hyperposterior.log_marginal(axis, entries)
        breakpoints, scales = modes.location[at, 0], 3 * modes.factor[at, 0, 0]
        return DensityTable(log_f, breakpoints, scales, tolerance=_TOLERANCE, depth=DEPTH)


class FromTables(NumericalDistribution):
    """A distribution on the unconstrained scale that is read from an `entry` of some `tables`."""

    __slots__ = ()
    _remedy = "the hyperpriors leave too much mass where these data say nothing: give proper ones"
    tables: Field[Tables]
    entry: Field[Floats]

    @property
    def _hyperposterior(self) -> Hyperposterior:
        return self.tables.hyperposterior

    @property
    def _pools(self) -> Array:
        return np.asarray(self.tables.pools[np.asarray(self.entry, dtype=int)])

    @property
    def _extrapolates(self) -> bool:
        return True

    def once_each(self, formula: Callable[..., Floats], *args: Floats) -> Floats:
        """`formula(self, *args)`, computed once for members with the same entry and arguments."""
        axes = len(self.batch_shape)
        if not axes or any(np.prod(np.shape(arg)[-axes:]) != 1 for arg in args):
            return formula(self, *args)
        _, first, inverse = np.unique(self.entry, return_index=True, return_inverse=True)
        shared = [np.reshape(a, (*np.shape(a)[:-axes], 1)) if np.ndim(a) else a for a in args]
        return np.asarray(formula(self.flattened()[first], *shared))[..., inverse]

    def _tabulate(self) -> Self:
        return self

    def _from_table(self, method: Callable[..., Array | tuple[Array, ...]], *args: Floats) -> Array:
        return self.tables.read(method, self.entry, *args)

    def _proper(self) -> Flags:
        return np.asarray(self._hyperposterior.is_proper[self._pools])

    def _support(self) -> Interval:
        return -inf, inf

    def _log_density(self, x: Floats) -> Floats:
        return self._from_table(partial(DensityTable.log_pdf, extrapolate=True), x)

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        """E[function(X)] from the table, or by adaptive quadrature if it holds too little."""
        found = self._expect_on_table(function, *args)
        return self._evaluate_where(
            np.isnan(found), found, lambda d, *args: Continuous._expect(d, function, *args), *args
        )

    def _cgf_on_table(self, t: Floats) -> Array:
        """log E[exp(tX)], or NaN where the table does not hold all of it."""
        centre = self.median()
        excess = self._expect_on_table(lambda x, t, centre: np.expm1(t * (x - centre)), t, centre)
        return np.asarray(t * centre + np.log1p(excess))

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()

    def __repr__(self) -> str:
        return f"Numeric(<{self.tables.name}>)"
