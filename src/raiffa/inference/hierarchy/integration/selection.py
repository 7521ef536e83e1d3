"""The choice of a quadrature grid for each pool, by refinement until two grids agree.

Grids are tried from the coarsest, until two in a row give the same posteriors to the groups that
depend most on the hyperparameters. With a dozen groups, a Gauss rule of a few nodes usually will.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Beta, Chain, Field, InverseGamma, NodeMixing, Nodes
from raiffa.inference.hierarchy.batches import Batches
from raiffa.inference.hierarchy.groups import GroupLikelihood, PoissonGroups
from raiffa.inference.hierarchy.hyperposterior import (
    DEPTH,
    FAR_DEPTH,
    NOT_INTEGRATED,
    Hyperposterior,
)
from raiffa.inference.hierarchy.integration.grids import LEVELS, Grids
from raiffa.inference.hierarchy.populations import Population
from raiffa.inference.hierarchy.posteriors.densities import PosteriorDensities
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Attempt, refine
from raiffa.numerics.ragged import Ragged, runs

# A function of the variables that a node holds.
AtPoint: TypeAlias = Callable[[tuple[Array, ...]], Floats]

# The sizes of the Gauss rules, and the fewest groups for which each is worth trying.
_GAUSS_COUNTS = {2: 1000, 3: 300, 4: 100, 6: 12, 9: 12, 13: 12, 19: 12}
# Where two grids are compared, in units of a group's scale: across its density, and beside an edge.
_ACROSS = np.sinh(np.linspace(-7, 7, 28)) / 2
_BESIDE = np.sinh(np.linspace(-9, 9, 44)) * 1e-4


class Candidate(NamedTuple):
    """A `grid` for some members of a batch of pools, with about so many `nodes` for each.

    It is tried on the pools to which it `applies`, and must match the last within `tolerance`.
    Their difference is about the error of the last, which is kept instead if that is `negligible`.
    """

    grid: Callable[[Array], Nodes]
    nodes: int
    applies: Array | None = None
    tolerance: float = tolerances.TRAPEZOID
    negligible: float = 0.0


def first_converged(
    candidates: Iterable[Candidate], measure: Callable[[Nodes, Array], Array], size: int
) -> tuple[Nodes, Array]:
    """For each of `size` pools, the grid at which a row of test values converges, and its number.

    `measure(nodes, members)` gives those values.
    """
    tried, history = list[Nodes](), list[Array]()
    last = np.zeros((2, size))  # The row of each pool's latest grid in `tried`, and its candidate.

    def attempt(number: int, candidate: Candidate, members: Array) -> Array:
        nodes, first_row = candidate.grid(members), sum(len(each.layout.sizes) for each in tried)
        values = measure(nodes, members)
        if not history:
            history.append(np.full((size, values.shape[1]), np.nan))
        change = abs(values - history[0][members]).max(axis=1)
        own = np.array([first_row + np.arange(len(members)), np.full(len(members), number)])
        chosen = np.where(change < candidate.negligible, last[:, members], own)
        history[0][members], last[:, members] = values, own
        tried.append(nodes)
        return np.where(change <= candidate.tolerance, chosen, np.nan)

    attempts = (
        Attempt(partial(attempt, number, each), each.nodes, each.applies)
        for number, each in enumerate(candidates)
    )
    rows, numbers = refine(attempts, size, outputs=(2,), failure=NOT_INTEGRATED).astype(int)
    return Nodes.joined(tried).take(rows), numbers


def in_order(parts: Iterable[tuple[Nodes, Array]], variables: int = 2) -> Nodes:
    """The rows of several sets of nodes, each put at the place that is given for it."""
    empty = Nodes.of_table([np.ones((0, 0))] * variables, np.ones((0, 0))), np.zeros(0, dtype=int)
    nodes, places = zip(*(list(parts) or [empty]), strict=True)
    return Nodes.joined(nodes).take(np.concatenate(places).argsort())


class NodesByPool(Protocol):
    """A `NodeSource` for a hyperposterior, whose nodes are chosen when they are first needed.

    Row i serves pool i. Then each pool has a second row, which reaches further. It resolves the far
    tails of a new group, which may be the prior of data in conflict with it.
    """

    @property
    def hyperposterior(self) -> Hyperposterior: ...

    def take(self, rows: Array) -> Nodes:
        """The nodes of the given rows."""

    def log_term(self, log_f: AtPoint, location: Array, spread: Array, pools: Array) -> Array:
        """`log_f` at the point that a node at these values of x would hold."""


class PoolNodes:
    """`NodesByPool` in the location and the spread."""

    def __init__(self, hyperposterior: Hyperposterior) -> None:
        self.hyperposterior, self._size = hyperposterior, hyperposterior.data.size
        kinds = np.arange(2).repeat(self._size)
        self._batches = Batches(self._choose, kinds, hyperposterior.pools_per_batch)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.hyperposterior,)

    def take(self, rows: Array) -> Nodes:
        """The nodes of the given rows."""
        return in_order((batch.nodes.take(own), at) for batch, own, at in self._batches(rows))

    def log_term(self, log_f: AtPoint, location: Array, spread: Array, pools: Array) -> Array:
        return np.asarray(log_f((location, spread)))

    def for_joint_results(self, pools: Array, level: int, near_zero: bool) -> Nodes:
        """Nodes at `level`, for smooth functions of several groups, which need no overlap.

        They are a Gauss rule where one served the groups and there is no funnel, in whose neck a
        difference of two groups is not smooth. Otherwise they are the trapezoid rule.
        """
        parts, depth = [], min(19.0 + 2 * level, DEPTH)
        for (_, grids, counts), members, at in self._batches(pools):
            counts = counts[members] * ~grids.reaches_neck[members] if counts.any() else 0 * members
            for count, some in runs(counts):
                if count:
                    nodes = grids.gauss(members[some], round(count * 1.45**level))
                else:
                    nodes = grids.trapezoid(members[some], level, depth, near_zero=near_zero)
                parts.append((nodes, at[some]))
        return in_order(parts)

    @quiet
    def _choose(self, rows: Array) -> "_Batch":
        """The converged grids of some rows, which either all reach far or all do not."""
        is_far, pools = bool(rows[0] >= self._size), rows % self._size
        grids = Grids(self.hyperposterior, pools, FAR_DEPTH if is_far else DEPTH)
        sizes = self.hyperposterior.data.layout.sizes[pools] * (not is_far)

        def candidates() -> Iterator[Candidate]:
            negligible = tolerances.TRAPEZOID / 10
            for count, fewest in _GAUSS_COUNTS.items():
                grid = partial(grids.gauss, count=count)
                yield Candidate(grid, 50 * count, sizes >= fewest, negligible=negligible)
            for level in range(0 if is_far else 1, LEVELS - 2):
                grid = partial(grids.overlapping, level=level)
                yield Candidate(grid, 1000 << level, negligible=negligible)

        nodes, numbers = first_converged(candidates(), _TestGroups(grids, is_far), len(pools))
        return _Batch(nodes, grids, np.array([*_GAUSS_COUNTS, *[0] * LEVELS])[numbers])


class _Batch(NamedTuple):
    """The chosen nodes of some pools, and the size of each one's Gauss rule, or 0 for none."""

    nodes: Nodes
    grids: Grids
    gauss_counts: Array


class HyperposteriorMixing(NodeMixing):
    """The nodes of some pools, beyond which the hyperposterior can be integrated afresh."""

    __slots__ = ()
    source = Field[NodesByPool]()

    @property
    def pools(self) -> Array:
        """The pool of each member."""
        return np.asarray(self.row, dtype=int) % self.source.hyperposterior.data.size

    def far_log_average(self, log_f: Callable[..., Floats], *args: Floats) -> Floats:
        """log E[exp(log_f)] by a new integral, for a function whose mass is beyond the nodes."""
        pools, *arrays = np.broadcast_arrays(self.pools, *args)
        flat, columns = pools.flatten(), [array.flatten() for array in arrays]

        def factor(location: Array, spread: Array, batch_index: Array) -> Array:
            def at_point(point: tuple[Array, ...]) -> Floats:
                return log_f(point, *(column[batch_index] for column in columns))

            return self.source.log_term(at_point, location, spread, flat[batch_index[:, 0]])

        return self.source.hyperposterior.log_average(factor, flat).reshape(pools.shape)


class _TestGroups:
    """Some groups of each pool, whose cdfs and sds show whether a grid is fine enough.

    They are a new group, which is the widest; the group that the location moves most; and those
    that the spread moves most in each direction. A grid for far tails has only the first.
    """

    def __init__(self, grids: Grids, is_far: bool) -> None:
        self._hyperposterior = hyperposterior = grids.hyperposterior
        (location, spread), (location_sd, spread_sd) = grids.mode, grids.sd
        at_mode = hyperposterior.population(location, spread)
        shifted = hyperposterior.population(location + location_sd, spread)
        widened = hyperposterior.population(location, spread + spread_sd)

        data, columns = hyperposterior.data, np.zeros((2, len(location), 1 if is_far else 4))
        layout, at = data.layout.take(grids.pools)
        if at.size and not is_far:
            picked = _most_moved(data.groups[at], layout, at_mode, shifted, widened)
            columns[..., 1:] = data.groups[at[picked]].columns
            columns[:, layout.sizes == 0] = 0.0
        self._groups = groups = type(data.groups)(*columns)

        mode, sd = at_mode[:, None].laplace(groups)
        scale = 2 * np.hypot(sd, shifted[:, None].laplace(groups)[0] - mode)[..., None]
        beside_edges = (edge + scale * _BESIDE for edge in hyperposterior.edges)
        around = [mode[..., None] + scale * _ACROSS, *beside_edges]
        self._points, self._centres = np.sort(np.concatenate(around, axis=-1)), mode[:, 0]
        self._is_finite = self._finite_moments(grids.pools) & (not is_far)

    def _finite_moments(self, pools: Array) -> Array:
        """At [pool, moment], whether each of the `_log_moments` is finite and in closed form."""
        family = self._hyperposterior.family
        left, right = self._hyperposterior.tail_rates.of_groups(self._groups[:, 0], pools)
        order, rate = np.minimum(left.order, right.order), np.zeros(len(pools))
        if family.groups is PoissonGroups:
            rate += (left if family.distribution is InverseGamma else right).rate
        elif family.distribution is Beta:
            rate += np.inf
        return np.column_stack(np.broadcast_arrays(order > 2, rate > 1, rate > 2))

    def __call__(self, nodes: Nodes, members: Array) -> Array:
        """The cdfs by Riemann sums, whose error cancels between two grids; then the moments."""
        groups, points = self._groups[members].flattened(), np.vstack(self._points[members])
        pools = np.arange(len(members)).repeat(self._points.shape[1])
        population = self._hyperposterior.population(*nodes.points)
        densities = PosteriorDensities(population, nodes, groups, pools)
        logs = densities(points, np.arange(len(points))[:, None])
        masses = np.exp(logs) * np.gradient(points, axis=1)
        values, family = masses.cumsum(axis=1), self._hyperposterior.family
        if not family.population.is_conjugate:
            # The moments of θ then come from these densities, and may hang on their tails.
            theta = np.asarray(Chain(*family.to_parameter)(np.minimum(points, 300.0)))
            squares = (theta - theta[:, [points.shape[1] // 2]]) ** 2
            is_bounded = groups.has_data | (family.groups is not PoissonGroups)
            log_sds = np.log(np.vecdot(masses, squares) + 1e-300) / 2
            values = np.c_[values, np.where(is_bounded, log_sds, 0.0)]
        return np.c_[values.reshape(len(members), -1), self._log_moments(nodes, members)]

    def _log_moments(self, nodes: Nodes, members: Array) -> Array:
        """The logs of a new group's rough sd of z, and of its mean and sd of θ in closed form.

        These are checked apart from the cdfs, since they may depend on nodes of negligible weight.
        One that is infinite, or has mass beyond the nodes, is given as 0.
        """
        family, centres = self._hyperposterior.family, self._centres[members[nodes.layout.rows]]
        population = self._hyperposterior.population(*nodes.points)
        values = np.ones((3, len(centres)))
        mode, sd = population.laplace()
        values[0] = sd**2 + (mode - centres) ** 2
        if self._is_finite[:, 1].any():
            theta = family.parameter(population.distribution())
            values[1] = theta._mean()
            values[2] = theta._var() + (values[1] - Chain(*family.to_parameter)(centres)) ** 2
        terms = (np.exp(nodes.log_weights) * values).T
        total, outermost = map(nodes.layout.sum, (terms, terms * nodes.is_outermost[:, None]))
        is_held = (outermost < tolerances.TRAPEZOID / 10 * total) & (total < np.inf)
        return np.where(is_held & self._is_finite[members], np.log(total) / [2, 1, 2], 0.0)


def _most_moved(
    groups: GroupLikelihood, pools: Ragged, *populations: Population[GroupLikelihood]
) -> Array:
    """For each pool, the positions of the three groups whose posteriors are the most sensitive.

    The `populations` are that at the mode, and those an sd away in the location and in the spread.
    """
    (mode, sd), *moved = (population[pools.rows].laplace(groups) for population in populations)
    by_location, by_spread = ((other - mode) / sd for other, _ in moved)
    scores = abs(by_location), by_spread, -by_spread
    return np.transpose([pools.argmax(score) for score in scores])
