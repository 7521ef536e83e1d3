"""The choice of a quadrature grid for each pool, by refinement until two grids agree.

Grids are tried from the coarsest, until two in a row give the same posteriors to the groups that
depend most on the hyperparameters. Many groups usually leave so little doubt about those that a
Gauss rule of a few nodes will do.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import NodeMixing, Nodes
from raiffa.inference.hierarchy.densities import PosteriorDensities
from raiffa.inference.hierarchy.grids import DEPTH, FAR_DEPTH, Grids
from raiffa.inference.hierarchy.groups import BinomialGroups, GroupLikelihood
from raiffa.inference.hierarchy.hyperposterior import NOT_INTEGRATED, Hyperposterior
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Attempt, refine
from raiffa.numerics.ragged import runs

_POOLS_PER_BLOCK = 48
_MANY_GROUPS = 40  # From this many distinct groups, Gauss rules are worth trying.
_GAUSS_COUNTS = 2, 3, 4, 6, 9, 13
_LEVELS = 10
# Where two grids are compared, in units of a group's scale: across its density, and beside an edge.
_ACROSS = np.sinh(np.linspace(-9, 9, 56)) / 2
_BESIDE = np.sinh(np.linspace(-9, 9, 44)) * 1e-4


class PoolNodes:
    """The nodes of every pool, which are found a block of pools at a time, when first needed.

    As a `NodeSource`, row i serves the groups of pool i that have data. The rows after those serve
    each pool's new group, and reach further, since that may be the prior of data far out in a tail.
    """

    def __init__(self, hyperposterior: Hyperposterior) -> None:
        self.hyperposterior, self._size = hyperposterior, hyperposterior.data.size
        self._blocks: dict[tuple[int, bool], _Block] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.hyperposterior,)

    def take(self, rows: Array) -> Nodes:
        """The nodes of the given rows, which are in ascending order."""
        parts = [
            block.nodes.take(members)
            for is_new, pools in (
                (False, rows[rows < self._size]),
                (True, rows[rows >= self._size]),
            )
            for block, members in self._by_block(pools % self._size, is_new)
        ]
        return (
            Nodes.joined(parts) if parts else Nodes.of_table([np.ones((0, 0))] * 2, np.ones((0, 0)))
        )

    def for_joint_results(self, pools: Array, level: int, near_zero: bool) -> Nodes:
        """Nodes for smooth functions of several groups, which need no overlap."""
        blocks = self._by_block(pools, is_new=False)
        return Nodes.joined(
            [block.for_joint_results(members, level, near_zero) for block, members in blocks]
        )

    def _by_block(self, pools: Array, is_new: bool) -> Iterator[tuple["_Block", Array]]:
        """Each block that holds some of `pools`, with their positions in it."""
        for number, at in runs(pools // _POOLS_PER_BLOCK):
            if (number, is_new) not in self._blocks:
                held = np.arange(self._size)[number * _POOLS_PER_BLOCK :][:_POOLS_PER_BLOCK]
                held = held[self.hyperposterior.is_proper[held]]
                self._blocks[number, is_new] = _Block(self.hyperposterior, held, is_new)
            block = self._blocks[number, is_new]
            yield block, block.grids.pools.searchsorted(pools[at])


class HyperposteriorMixing(NodeMixing):
    """The nodes of some pools, beyond which the hyperposterior can be integrated afresh."""

    __slots__ = ()

    def far_log_average(self, log_f: Callable[..., Floats], *args: Floats) -> Floats:
        """log E[exp(log_f)] by a new integral, for a function whose mass is beyond the nodes."""
        assert isinstance(self.source, PoolNodes)
        hyperposterior, (rows, *spread) = (
            self.source.hyperposterior,
            np.broadcast_arrays(self.row, *args),
        )
        columns = [arg.flatten() for arg in spread]

        def factor(location: Array, spread: Array, batch_index: Array) -> Array:
            return np.asarray(log_f((location, spread), *(c[batch_index] for c in columns)))

        pools = rows.ravel().astype(int) % hyperposterior.data.size
        return hyperposterior.log_average(factor, pools).reshape(rows.shape)


class _Block:
    """Some proper pools, and the grid chosen for the groups of each or for its new group."""

    def __init__(self, hyperposterior: Hyperposterior, pools: Array, is_new: bool) -> None:
        self.grids = Grids(hyperposterior, pools, FAR_DEPTH if is_new else DEPTH)
        self._hyperposterior, self._is_new = hyperposterior, is_new
        self._has_many = (hyperposterior.data.layout.sizes[pools] >= _MANY_GROUPS) & (not is_new)

    @property
    def nodes(self) -> Nodes:
        return self._converged[0]

    def for_joint_results(self, members: Array, level: int, near_zero: bool) -> Nodes:
        """Nodes at `level`: a Gauss rule where one served the groups, or else the trapezoid."""
        counts = self._converged[1][members] if self._has_many[members].any() else 0 * members
        parts, order = [], []
        for count, at in runs(counts):
            order.append(at)
            if count:
                parts.append(self.grids.gauss(members[at], round(count * 1.45**level)))
            else:
                depth = min(19.0 + 2 * level, DEPTH)
                parts.append(self.grids.trapezoid(members[at], level, depth, near_zero=near_zero))
        return Nodes.joined(parts).take(np.concatenate(order).argsort())

    @cached_property
    @quiet
    def _converged(self) -> tuple[Nodes, Array]:
        """The converged grid of each pool, and the size of its Gauss rule, or 0 for none.

        Gauss rules of growing size are tried first, and then the levels of the trapezoid rule. A
        grid passes if the test groups' cdfs, and a new group's sd, agree with the grid before.
        """
        size, (groups, points) = len(self._has_many), self._test_cases()
        last_cdfs, last_nodes = np.full(points.shape, np.nan), dict[int, tuple[Nodes, int]]()
        last_log_sd, chosen = np.full(size, np.nan), dict[int, Nodes]()

        def attempt(grid: Callable[[Array], Nodes], count: int, members: Array) -> Array:
            nodes, counts = grid(members), np.full(len(members), np.nan)
            for row, member in enumerate(members):
                own = nodes.take(np.array([row])), count
                cdfs = self._riemann_cdfs(own[0], groups[member], points[member])
                log_sd = self._log_sd_of_new_group(own[0], member)
                change = np.abs(
                    np.append(cdfs - last_cdfs[member], log_sd - last_log_sd[member])
                ).max()
                if change <= tolerances.TRAPEZOID:
                    # The change is about the coarser grid's error, which may itself be negligible.
                    is_negligible = change <= tolerances.TRAPEZOID / 10
                    chosen[member], counts[row] = last_nodes[member] if is_negligible else own
                last_cdfs[member], last_log_sd[member], last_nodes[member] = cdfs, log_sd, own
            return counts

        # Where each node is costly, a new group is spared the level that is never fine enough.
        first_level = int(self._is_new and not self._hyperposterior.family.population.is_conjugate)
        attempts = [
            Attempt(partial(attempt, partial(self.grids.gauss, count=n), n), 1, self._has_many)
            for n in _GAUSS_COUNTS
        ] + [
            Attempt(partial(attempt, partial(self.grids.overlapping, level=n), 0), 2000 << n)
            for n in range(first_level, _LEVELS)
        ]
        counts = refine(attempts, size, failure=NOT_INTEGRATED).astype(int)
        return Nodes.joined([chosen[member] for member in range(size)]), counts

    def _riemann_cdfs(self, nodes: Nodes, groups: GroupLikelihood, points: Array) -> Array:
        """The test groups' cdfs by Riemann sums, whose error cancels between two grids."""
        population = self._hyperposterior.population(*nodes.points)
        densities = PosteriorDensities(population, nodes.log_weights, groups)
        logs = densities(points, np.arange(len(points)))
        return np.asarray((np.exp(logs) * np.gradient(points, axis=1)).cumsum(axis=1))

    def _log_sd_of_new_group(self, nodes: Nodes, member: int) -> float:
        """The log of a new group's root mean square distance from a fixed centre.

        This is checked apart from the cdfs, since it may depend on nodes of negligible weight. It
        is given as 0 for a probability, and where the nodes would not be used to compute it.
        """
        hyperposterior = self._hyperposterior
        if not self._is_new or hyperposterior.family.groups is BinomialGroups:
            return 0.0
        given, typical = (
            hyperposterior.family.parameter(hyperposterior.population(*point).distribution())
            for point in (nodes.points, [x[[member]] for x in self.grids.mode])
        )
        if not np.all(given.is_proper):
            return 0.0
        terms = np.exp(nodes.log_weights) * (given.var() + (given.mean() - typical.median()) ** 2)
        is_held = terms[nodes.is_outermost].sum() < tolerances.TRAPEZOID * terms.sum() < np.inf
        return float(np.log(terms.sum()) / 2) if is_held else 0.0

    def _test_cases(self) -> tuple[GroupLikelihood, Array]:
        """Some groups of each pool, and points across their posteriors, at [pool, group, point].

        They are the widest, the one that the location moves most, and those that the spread moves
        most in each direction.
        """
        hyperposterior, data = self._hyperposterior, self._hyperposterior.data
        (location, spread), (location_sd, spread_sd) = self.grids.mode, self.grids.sd
        moves = (location, spread), (location + location_sd, spread), (location, spread + spread_sd)
        at_mode, *moved = (hyperposterior.population(*point) for point in moves)
        groups = type(data.groups)(*np.zeros((2, len(location), 1)))
        layout, at = data.layout.take(self.grids.pools)
        if at.size and not self._is_new:
            (mode, sd), *others = (
                p[layout.rows].laplace(data.groups[at]) for p in (at_mode, *moved)
            )
            by_location, by_spread = ((other[0] - mode) / sd for other in others)
            scores = sd, abs(by_location), by_spread, -by_spread
            groups = data.groups[at[np.transpose([layout.argmax(score) for score in scores])]]
        mode, sd = at_mode[:, None].laplace(groups)
        scale = 2 * np.hypot(sd, moved[0][:, None].laplace(groups)[0] - mode)[..., None]
        edges = hyperposterior.edges
        around = [mode[..., None] + scale * _ACROSS, *(edge + scale * _BESIDE for edge in edges)]
        return groups, np.sort(np.concatenate(around, axis=-1))
