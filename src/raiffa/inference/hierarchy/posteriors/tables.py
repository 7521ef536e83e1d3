"""Tables of a hierarchy's posterior densities, built in batches when first needed."""

from collections.abc import Callable
from functools import cache, partial
from math import inf
from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Field, Interval, ReadFromTable, Tail
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.batches import Batches
from raiffa.inference.hierarchy.hyperposterior import (
    DEPTH,
    FAR_DEPTH,
    NOT_INTEGRATED,
    Hyperposterior,
)
from raiffa.inference.hierarchy.integration.selection import PoolNodes
from raiffa.inference.hierarchy.posteriors.densities import PosteriorDensities
from raiffa.numerics import tolerances
from raiffa.numerics.density_table import DensityTable
from raiffa.numerics.elementwise import quiet

_TOLERANCE = tolerances.PROMISED_GRID / 30
_GROUPS_PER_BATCH, _TABLES_KEPT = 512, 2**16


class Tables:
    """A density for each entry. All slices of a posterior share this, and so its work.

    Entries are tabulated `step` at a time, and only with others of the same one of the `kinds`.

    Attributes:
        pools: the pool of each entry.
        name: what the densities describe.
        means: for each transform of X, the mean of every entry, or NaN until it is computed.
    """

    def __init__(
        self, hyperposterior: Hyperposterior, pools: Array, kinds: Array, step: int, name: str
    ) -> None:
        self.hyperposterior, self.pools, self.name = hyperposterior, pools, name
        self.means = dict[str, Array]()
        self._batches = Batches(quiet(self._build), kinds, step, _TABLES_KEPT)

    def read(self, method: Callable[..., Array], entry: Floats, *args: Floats) -> Array:
        """`method(table, *args, batch_index)` for each entry, on the table that holds it."""
        entry, *spread = np.broadcast_arrays(entry, *args)
        entries, columns = entry.ravel().astype(int), [arg.ravel() for arg in spread]
        results = np.empty(entries.size)
        for table, members, at in self._batches(entries):
            results[at] = table.read(method, *(column[at] for column in columns), members)
        return results.reshape(entry.shape)

    def _build(self, entries: Array) -> DensityTable:
        """Interpolate the log densities of these entries."""
        raise NotImplementedError


class GroupTables(Tables):
    """The entries are the distinct groups that have data, and then a new group for each pool.

    Last comes each new group again, on the nodes that resolve its far tails.

    Attributes:
        groups: the data of each entry.
        node_rows: its row of `nodes`.
    """

    def __init__(self, nodes: PoolNodes) -> None:
        data, self.nodes = nodes.hyperposterior.data, nodes
        new = np.arange(2 * data.size)
        self.groups = type(data.groups)(*(np.append(x, 0.0 * new) for x in data.groups.columns))
        self.node_rows = np.append(data.layout.rows, new)
        kinds = np.append(0 * data.layout.rows, 1 + (new >= data.size))
        pools = np.append(data.layout.rows, np.tile(new[: data.size], 2))
        name = "averaged over the hyperposterior"
        super().__init__(nodes.hyperposterior, pools, kinds, _GROUPS_PER_BATCH, name)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.nodes,)

    def _build(self, entries: Array) -> DensityTable:
        """Interpolate each group's mixture over its pool's nodes, and check that it totals 1."""
        rows, row_of = np.unique(self.node_rows[entries], return_inverse=True)

        @cache  # It is large, so it is dropped once the table is built.
        def densities() -> PosteriorDensities:
            nodes = self.nodes.take(rows)
            population = self.hyperposterior.population(*nodes.points)
            return PosteriorDensities(population, nodes, self.groups[entries], row_of)

        centres, scales = densities().breakpoints()
        table = DensityTable(
            lambda z, batch_index: densities()(z, batch_index),
            np.c_[centres, np.tile(self.hyperposterior.edges, (len(entries), 1))],
            scales[:, None],
            tolerance=_TOLERANCE,
            depth=FAR_DEPTH if rows[0] >= self.hyperposterior.data.size else DEPTH,
        )
        if not (abs(table.log_total) < tolerances.TRAPEZOID).all():
            raise AccuracyError(NOT_INTEGRATED)
        densities.cache_clear()
        return table


class HyperparameterTables(Tables):
    """The marginal posterior on one `axis` of the hyperposterior. The entries are the pools."""

    def __init__(self, hyperposterior: Hyperposterior, axis: int) -> None:
        self.axis, pools = axis, np.arange(hyperposterior.data.size)
        name = f"the posterior of {hyperposterior.priors.form[:2][axis]}"
        super().__init__(hyperposterior, pools, 0 * pools, hyperposterior.pools_per_batch, name)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.hyperposterior, self.axis)

    def _build(self, entries: Array) -> DensityTable:
        """Interpolate each pool's log marginal density, with a breakpoint at every mode."""
        rule = self.hyperposterior.nested(self.axis, entries)
        modes, sds = rule.modes
        table = DensityTable(rule.log_marginal, modes, 1.5 * sds, tolerance=_TOLERANCE, depth=DEPTH)
        if not np.isfinite(table.log_total).all():  # This builds it, so a failure is not cached.
            raise AccuracyError(NOT_INTEGRATED)
        return table


class FromTables(ReadFromTable):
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

    def kept_mean(self, transform: str, formula: Callable[[Self], Floats]) -> Floats:
        """`formula(self)`, the mean of the named `transform` of X, computed once for each entry.

        A variance needs it up to three more times, and it may cost a new integral each time.
        """
        if transform not in self.tables.means:
            self.tables.means[transform] = np.full(len(self.tables.pools), np.nan)
        means, members = self.tables.means[transform], self.flattened()
        entries = np.asarray(members.entry, dtype=int)
        if (missing := np.flatnonzero(np.isnan(means[entries]))).size:
            distinct, first = np.unique(entries[missing], return_index=True)
            means[distinct] = formula(members[missing[first]])
        return means[entries].reshape(self.batch_shape)

    def _cgf(self, t: Floats) -> Floats:
        """log E[exp(tX)]. At t = ±1 it is the log of the mean of a rate or a scale, and is kept."""
        for sign in 1.0, -1.0:
            if np.all(t == sign):
                formula = partial(type(self)._computed_cgf, t=sign)
                return self.kept_mean(f"exp({sign} X)", formula) + np.zeros(np.shape(t))
        return self._computed_cgf(t)

    def _computed_cgf(self, t: Floats) -> Floats:
        raise NotImplementedError

    def upper_tail_of_exp(self) -> Tail:
        """The upper tail of exp X, where that is lighter than any power. `Tail()` if unknown."""
        raise NotImplementedError

    def _tabulate(self) -> Self:
        return self

    def _from_table(self, method: Callable[..., Array], *args: Floats) -> Array:
        return self.tables.read(method, self.entry, *args)

    def _proper(self) -> Flags:
        return np.asarray(self._hyperposterior.is_proper[self._pools])

    def _support(self) -> Interval:
        return -inf, inf

    def __repr__(self) -> str:
        return f"Numeric(<{self.tables.name}>)"
