"""The best of any arms at all, atoms included, by adaptive quadrature.

The real line is cut at every atom, and at each end of every density's support. On the interval
between two cuts the atoms add a constant to each cdf, and the densities are smooth.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    MAX_BREAKPOINTS,
    CommonSupport,
    Continuous,
    Operand,
    Restriction,
    Scalar,
    SpikeAndSlab,
    SupportPoint,
    as_atoms_and_densities,
    valid_breakpoints,
)
from raiffa.errors import AccuracyError
from raiffa.numerics import tolerances
from raiffa.numerics.quadrature import adaptive_nodes, log_integrate
from raiffa.numerics.quadrature.gauss import gauss_legendre
from raiffa.numerics.ragged import sort_keys
from raiffa.numerics.special import log1mexp, logsumexp

_ARMS_PER_CHUNK = 1024


def prob_best(stacks: Sequence[Scalar]) -> Array:
    """The probability that each arm is the highest. Arms that tie share the win equally."""

    def chances(partition: _Partition, _: Array) -> Array:
        wins = partition.wins_at_cuts()
        for intervals in partition.intervals():
            wins[:, intervals.cuts] += intervals.wins()
        return partition.sum_by_segment(wins)

    best = _in_chunks(stacks, chances)
    if not (abs(best.sum(axis=0) - 1) < tolerances.PROMISED_PROBABILITY).all():
        raise AccuracyError(
            "the probabilities of being best do not add up to one: an arm's density has too "
            "narrow a peak to be integrated"
        )
    return best


def expected_loss(stacks: Sequence[Scalar], arms: Array) -> Array:
    """The expected loss of the given arm in each segment, which is known to be finite."""

    def losses(partition: _Partition, segments: Array) -> Array:
        loss = np.zeros((1, len(partition.values)))
        for intervals in partition.intervals(everywhere=True):
            owners = segments[partition.segments[intervals.cuts]]
            loss[0, intervals.cuts] = intervals.loss(arms[owners])
        return partition.sum_by_segment(loss)

    return _in_chunks(stacks, losses).ravel()


def _in_chunks(stacks: Sequence[Scalar], work: Callable[["_Partition", Array], Array]) -> Array:
    """The results of `work` for some segments at a time, joined along the last axis."""
    arms, size = sum(stack.batch_shape[0] for stack in stacks), stacks[0].batch_shape[1]
    step = max(1, _ARMS_PER_CHUNK // arms)
    chunks = np.split(np.arange(size), range(step, size, step))
    results = [work(_Partition([stack[:, some] for stack in stacks]), some) for some in chunks]
    return np.concatenate(results, axis=-1)


class _Decomposed(NamedTuple):
    """A stack of arms as atoms, along a last axis, and a density that has the rest of the mass."""

    values: Array
    masses: Array
    density: Operand | None
    density_weight: Array

    @classmethod
    def of(cls, stack: Scalar) -> "_Decomposed":
        shape = stack.batch_shape
        if isinstance(stack, Continuous):
            no_atoms = np.empty((*shape, 0))
            return cls(no_atoms, no_atoms, Operand.of(stack, shape), np.ones(shape))
        mixture = as_atoms_and_densities(stack)
        assert isinstance(mixture, SpikeAndSlab)
        (values, masses), (slab, weight) = mixture.spikes(), mixture.slab()
        density = Operand.of(slab, shape) if isinstance(slab, Continuous) else None
        return cls(values, masses, density, np.broadcast_to(weight, shape))

    def cuts(self) -> tuple[Array, Array]:
        """Its atoms, the ends of its density and −inf, with the mass at each."""
        ends = () if self.density is None else self.density.distribution.support()
        extra = np.stack([*ends, np.full(self.density_weight.shape, -inf)], axis=-1)
        return np.dstack([self.values, extra]), np.dstack([self.masses, np.zeros(extra.shape)])

    def density_below(self, x: Array, segments: Array) -> Array:
        """The mass that its density has below each x."""
        cdf = 0.0 if self.density is None else self.density.distribution[:, segments].cdf(x)
        return np.asarray(self.density_weight[:, segments] * cdf)


class _Partition:
    """The distinct cuts of every segment, in order, along one flat axis.

    `values` are the cuts and `next_values` their successors. For each arm, `atoms` is its mass at
    a cut, and `atoms_below` and `atoms_above` add up its atoms up to that cut and past it.
    """

    def __init__(self, stacks: Sequence[Scalar]) -> None:
        self.stacks = [_Decomposed.of(stack) for stack in stacks]
        self.least_highest = np.concatenate([stack.support()[0] for stack in stacks]).max(axis=0)
        entries, count = [], 0
        for values, masses in (stack.cuts() for stack in self.stacks):
            arms, segments, _ = np.indices(values.shape).reshape(3, -1)
            entries.append((arms + count, segments, values.ravel(), masses.ravel()))
            count += len(values)
        arms, segments, values, masses = map(np.concatenate, zip(*entries, strict=True))
        cuts, positions = np.unique(sort_keys(segments, values), return_inverse=True)
        self.segments, self.values = cuts.real.astype(int), cuts.imag
        self.atoms = np.zeros((count, len(self.values)))
        np.add.at(self.atoms, (arms, positions), masses)
        first = np.searchsorted(self.segments, self.segments)
        last = np.searchsorted(self.segments, self.segments, side="right") - 1
        running = self.atoms.cumsum(axis=1)
        self.atoms_below, self.atoms_above = running - running[:, first], running[:, last] - running
        self.next_values = np.where(last == np.arange(len(last)), inf, np.roll(self.values, -1))

    def sum_by_segment(self, values: Array) -> Array:
        """The sum over each segment's cuts."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.segments, prepend=-1)), axis=1)

    def wins_at_cuts(self) -> Array:
        """The probability that each arm wins by its atom at each cut.

        An arm that ties with m others wins 1 / (m + 1) = ∫ uᵐ du of the time. So the probability is
        the integral of a polynomial in u, which a Gauss rule gives exactly.
        """
        wins = np.zeros(self.atoms.shape)
        if self.atoms.any():
            densities = [stack.density_below(self.values, self.segments) for stack in self.stacks]
            below = np.maximum(self.atoms_below - self.atoms, 0) + np.concatenate(densities)
            nodes, weights, *_ = gauss_legendre(len(wins) // 2 + 2)
            for u, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
                log_rivals_lose = _sum_over_rivals(np.log(below + u * self.atoms))
                wins += weight * self.atoms * np.exp(log_rivals_lose)
        return wins

    def intervals(self, everywhere: bool = False) -> list["_Intervals"]:
        """The intervals where the highest arm may lie, or all, grouped by their finite ends."""
        may_win = self.next_values > self.least_highest[self.segments]
        used = (self.values < self.next_values) & (everywhere | may_win)
        kinds = 2 * np.isinf(self.values) + np.isinf(self.next_values)
        return [
            _Intervals(self, np.flatnonzero(used & (kinds == k))) for k in np.unique(kinds[used])
        ]


class _Intervals:
    """The intervals that start at some of the cuts, all bounded on the same sides."""

    def __init__(self, partition: _Partition, cuts: Array) -> None:
        self.cuts, segments = cuts, partition.segments[cuts]
        lower, upper = partition.values[cuts], partition.next_values[cuts]
        self._support, self._widths = CommonSupport(lower, upper), upper - lower
        # The weight of each arm's density in an interval, and its mass that is wholly to each side.
        self._weights = np.concatenate(
            [each.density_weight[:, segments] for each in partition.stacks]
        )
        below, above = partition.atoms_below[:, cuts], partition.atoms_above[:, cuts]
        self._densities: list[tuple[slice, Restriction]] = []
        found, stop = [np.full((2, 1, len(cuts)), np.nan)], 0
        for stack in partition.stacks:
            arms = slice(stop, stop := stop + len(stack.density_weight))
            if stack.density is not None:
                operand = stack.density[:, segments]
                least, most = operand.distribution.support()
                restriction = Restriction.of(operand, lower - least, most - upper)
                above[arms] += self._weights[arms] * (least >= upper)
                below[arms] += self._weights[arms] * (most <= lower)
                self._weights[arms] *= (least < upper) & (most > lower)
                self._densities.append((arms, restriction))
                found.append(np.reshape(restriction.breakpoints(self._support), (2, -1, len(cuts))))
        self._log_below, self._log_above = np.log(below), np.log(above)
        points, scales = np.hstack(found)
        # Once the highest arms are resolved, a lower one shows as a jump in their integrand.
        highest = np.argsort(-points, axis=0)[: min(MAX_BREAKPOINTS, max(1, len(points) - 1))]
        kept = (np.take_along_axis(each, highest, 0) for each in (points, scales))
        self._breakpoints = valid_breakpoints(*kept)

    def wins(self) -> Array:
        """The probability that each arm is the highest and lies in each interval.

        The nodes are those that integrate the density of the highest arm, which is their sum.
        """

        def log_wins(s: Array, batch_index: Array) -> Array:
            point = self._support[batch_index].point(s)
            log_densities = self._log_weighted(Restriction.log_density, point, batch_index)
            return log_densities + _sum_over_rivals(self._log_tails(point, batch_index, False))

        wins = np.zeros((len(self.cuts), len(self._weights)))
        if self._weights.any():
            owners, s, weights = adaptive_nodes(
                lambda s, batch_index: logsumexp(log_wins(s, batch_index), axis=0),
                *self._breakpoints,
                tolerance=tolerances.NESTED_QUADRATURE,
                negligible=-40.0,
            )
            np.add.at(wins, owners, np.vecdot(np.exp(log_wins(s, owners[:, None])), weights).T)
        return wins.T

    def loss(self, arms: Array) -> Array:
        """∫ P(the interval's arm ≤ x < some rival) dx over each interval."""

        def log_probability(point: SupportPoint, batch_index: Array) -> Array:
            is_own = arms[batch_index] == np.arange(len(self._weights))[:, None, None]
            below, above = (self._log_tails(point, batch_index, upper) for upper in (False, True))
            # Far out, the union of the rivals' tails is their sum, which does not cancel.
            union_bound = logsumexp(np.where(is_own, -inf, above), axis=0)
            none_above = np.minimum(np.where(is_own, 0.0, below).sum(axis=0), 0.0)
            some_above = np.where(union_bound < -30, union_bound, log1mexp(none_above))
            return np.asarray(np.where(is_own, below, 0.0).sum(axis=0) + some_above)

        def integrand(s: Array, batch_index: Array) -> Array:
            point = self._support[batch_index].point(s)
            logs = log_probability(point, batch_index)
            return np.where(logs > -inf, logs + point.log_jacobian, -inf)

        if not self._densities:
            every = np.arange(len(self.cuts))[:, None]
            constant = np.exp(
                log_probability(self._support[every].point(np.zeros(every.shape)), every)
            )[:, 0]
            return np.where(constant > 0, constant * self._widths, 0.0)
        logs = log_integrate(
            integrand, *self._breakpoints, tolerance=tolerances.EXPECTED_LOSS, negligible=-660.0
        )
        return np.asarray(np.exp(logs))

    def _log_weighted(
        self,
        formula: Callable[[Restriction, SupportPoint], Floats],
        point: SupportPoint,
        batch_index: Array,
    ) -> Array:
        """For each arm, `formula` of its density, plus the log of its weight in the interval."""
        weights = self._weights[:, batch_index]
        logs = np.zeros((len(weights), *np.shape(point.x)))
        for arms, restriction in self._densities:
            logs[arms] = formula(restriction[:, batch_index], point)
        return np.where(weights > 0, np.log(weights) + logs, -inf)

    def _log_tails(self, point: SupportPoint, batch_index: Array, upper: bool) -> Array:
        """For each arm, the log of its mass above the point or below it, atoms included."""
        logs = self._log_weighted(lambda d, point: d.log_tail(point, upper), point, batch_index)
        constant = (self._log_above if upper else self._log_below)[:, batch_index]
        return np.logaddexp(logs, constant) if (constant > -inf).any() else logs


def _sum_over_rivals(logs: Array) -> Array:
    """For each arm, the sum of the other arms' logs, which are first floored to stay finite."""
    logs = np.maximum(logs, -800.0)
    return np.asarray(logs.sum(axis=0) - logs)
