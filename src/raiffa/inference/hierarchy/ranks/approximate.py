"""Approximate ranks among very many groups, in a time that grows in proportion to them.

A group at z has a Poisson binomial number of others above it. The mean and the variance of that
count are tabulated on one grid in z, to which each group adds only where it has mass. With the
group's own posterior they give its mean rank, and its quantiles by a normal approximation. The
chance of a top rank takes the count's whole distribution, from its characteristic function.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array
from raiffa.distributions import Continuous, Nodes, tabulated
from raiffa.numerics.ragged import Ragged

# A group's quantiles at these normal scores propose points for the grid, with these weights.
_SCORES = np.array([-5.0, -2.5, -0.9, 0.0, 0.9, 2.5, 5.0])
_SHARES = np.array([0.1, 0.5, 2.0, 2.0, 2.0, 0.5, 0.1])
_LEAST_POINTS, _TOP_POINTS = 64, 96
# A grid is as fine as this many tail probabilities allow, in all or for each distinct group.
_TERMS, _TERMS_PER_GROUP, _TERMS_PER_CHUNK = 2**20, 24, 2**18
# A probability of being above z is interpolated between these, which are closest near 0 and 1.
_CHANCES = np.sin(np.linspace(0, np.pi / 2, 257)) ** 2


def strata(nodes: Nodes, count: int) -> tuple[Array, tuple[Array, ...]]:
    """The weights and the mean points of at most `count` strata of one pool's nodes.

    The groups' order hardly depends on anything but their spread, the second variable if there are
    several, so the nodes are divided by that.
    """
    weights = np.exp(nodes.log_weights)
    if len(weights) == 1:
        return weights, nodes.points
    order = nodes.points[:2][-1].argsort()
    middles = weights[order].cumsum() - weights[order] / 2
    which = np.unique(np.minimum(middles * count, count - 1).astype(int), return_inverse=True)[1]
    totals = np.bincount(which, weights[order])
    return totals, tuple(np.bincount(which, (weights * x)[order]) / totals for x in nodes.points)


def mixed_quantiles(weights: Array, ranks: Array, scores: Array, levels: Array) -> Array:
    """The quantiles of each group's rank, at [level, group], in a mixture of some strata.

    `ranks` has them at [stratum, score, group] for these rising normal `scores`. Within a stratum,
    the probit of the cdf is interpolated between them. The mixture is inverted by bisection.
    """
    own = ranks[:, abs(scores - special.ndtri(levels)[:, None]).argmin(axis=1)]
    lower, upper = own.min(axis=0), own.max(axis=0)
    while (upper - lower).max() > 0.1:
        middle = (lower + upper) / 2
        count = np.stack([(ranks <= each).sum(axis=1) for each in middle], axis=1)
        after = np.clip(count, 1, len(scores) - 1)
        left, right = (np.take_along_axis(ranks, at, axis=1) for at in (after - 1, after))
        share = np.clip((middle - left) / np.maximum(right - left, 1e-9), 0.0, 1.0)
        probits = scores[after - 1] + share * (scores[after] - scores[after - 1])
        is_below = np.tensordot(weights, special.ndtr(probits), 1) < levels[:, None]
        lower, upper = np.where(is_below, middle, lower), np.where(is_below, upper, middle)
    return np.asarray((lower + upper) / 2)


class _Terms(NamedTuple):
    """Some groups' chances of being `above` consecutive points of a grid, laid end to end.

    Each group's first point is below all its mass, and its last is above.
    """

    layout: Ragged
    members: slice
    points: Array
    above: Array

    def expectation(self, values: Array) -> Array:
        """For each group, the trapezoid rule in its own probability, over a value for each term."""
        masses = np.maximum(-np.diff(self.above, append=1.0), 0.0)
        masses[self.layout.starts[1:] - 1] = 0.0
        return self.layout.sum(masses * (values + np.roll(values, -1)) / 2)


class ManyRanks:
    """The ranks of a flat batch of independent groups, where the highest has rank 1.

    They are one of so many `strata`, which share the budget for the grid.
    """

    def __init__(self, groups: Continuous, strata: int = 1) -> None:
        self._budget = _TERMS // min(strata, 8)
        if all(np.min(end) == np.max(end) for end in groups.support()):
            groups = groups.unconstrained()[0]
        groups = tabulated(groups)
        lower, upper = np.asarray(groups.ppf(np.array([[0.2], [0.9]])))
        _, first, self._inverse, self._copies = np.unique(
            lower + 1j * upper, return_index=True, return_inverse=True, return_counts=True
        )
        self._groups, self.size = groups[first], len(lower)
        self._quantiles = np.asarray(self._groups.ppf(special.ndtr(_SCORES)[:, None]))
        self._grid = self._choose_grid()
        self._terms = list(self._tabulate(self._grid))
        self._mean = self._certain(self._grid) + self._total(self._terms, len(self._grid), 1)
        self._variance = self._mean - self._certain(self._grid)
        self._variance -= self._total(self._terms, len(self._grid), 2)

    def mean(self) -> Array:
        found = [terms.expectation(self._mean[terms.points]) for terms in self._terms]
        return np.asarray(np.concatenate(found)[self._inverse] + 0.5)

    def quantiles(self, levels: Array) -> Array:
        """The rank at each level, unrounded, along a first axis.

        The distance from the median that the group's own posterior gives, and that which the
        count's variance gives, are added in quadrature.
        """
        tails = np.append(0.5, levels)[:, None]
        z = np.asarray(self._groups.isf(tails))
        middle, *others = 1 + self._count_above(z) - tails
        variance = np.interp(z[1:], self._grid, self._variance) - (tails * (1 - tails))[1:]
        score = special.ndtri(levels)[:, None]
        distance = np.sqrt((others - middle) ** 2 + score**2 * np.maximum(variance, 0.0))
        return np.clip(middle + np.sign(score) * distance, 1, self.size)[:, self._inverse]

    def prob_top(self, count: int) -> Array:
        """The chance of a rank of `count` or better."""
        if count >= self.size:
            return np.ones(self.size)
        # The points are evenly spaced in the root of the mean count, whose sd is then at most 1/2.
        roots = np.linspace(np.sqrt(count) + 4, max(np.sqrt(count) - 4, 0.01), _TOP_POINTS)
        shares = np.minimum(roots**2 / self.size, 1 - 1e-9)
        inner = np.interp(-special.ndtri(shares), -self._probits, self._grid)
        near = self._grid[(self._grid > inner[0]) & (self._grid < inner[-1])]
        grid = np.unique(np.r_[self._grid[[0, -1]], inner, near[:: len(near) // 1000 + 1]])
        grid[0] = np.nextafter(grid[1], -np.inf) if grid[1] > grid[0] else grid[0]
        every, histogram = list(self._tabulate(grid)), np.zeros((len(grid), len(_CHANCES)))
        for terms in every:
            slot, share = _interpolation(terms.above)
            copies = self._copies[terms.members][terms.layout.rows]
            np.add.at(histogram, (terms.points, slot), copies * (1 - share))
            np.add.at(histogram, (terms.points, slot + 1), copies * share)
        histogram[:, -1] += self._certain(grid)
        table, found = _chance_of_fewer(histogram, count), []
        table[0] = table[1]
        for terms in every:
            slot, share = _interpolation(terms.above)
            below, beyond = table[terms.points, slot], table[terms.points, slot + 1]
            found.append(terms.expectation(below + share * (beyond - below)))
        return np.clip(np.concatenate(found), 0.0, 1.0)[self._inverse]

    @property
    def _probits(self) -> Array:
        """At each point of the grid, the probit of the share of groups above it."""
        return np.asarray(special.ndtri(np.clip(self._mean / self.size, 1e-15, 1 - 1e-15)))

    def _count_above(self, z: Array) -> Array:
        """The mean number of groups above z."""
        return np.asarray(self.size * special.ndtr(np.interp(z, self._grid, self._probits)))

    def _choose_grid(self) -> Array:
        """Evenly spaced quantiles of the proposed points, as many as the budget allows."""
        order = self._quantiles.argsort(axis=None)
        points = self._quantiles.ravel()[order]
        shares = np.outer(_SHARES, self._copies).ravel()[order]
        cumulative, size = shares.cumsum() - shares / 2, 16 * self.size
        budget = max(self._budget, _TERMS_PER_GROUP * len(self._copies))
        lower, upper = (np.interp(ends, points, cumulative) for ends in self._quantiles[[0, -1]])
        size = int(np.clip(budget * shares.sum() / (upper - lower).sum(), _LEAST_POINTS, size))
        # The spacing closes towards each end, where one rank is a larger part of the answer.
        levels = np.sin(np.linspace(0, np.pi / 2, size)) ** 2
        return np.unique(np.interp(levels * shares.sum(), cumulative, points))

    def _windows(self, grid: Array) -> tuple[Array, Array]:
        """For each group, the last point below its mass and the first above it."""
        first = np.maximum(grid.searchsorted(self._quantiles[0], side="right") - 1, 0)
        return first, np.clip(grid.searchsorted(self._quantiles[-1]), first, len(grid) - 1)

    def _tabulate(self, grid: Array) -> Iterator[_Terms]:
        first, last = self._windows(grid)
        sizes = last - first + 1
        cuts = np.flatnonzero(np.diff(sizes.cumsum() // _TERMS_PER_CHUNK, prepend=-1, append=-1))
        for members in map(slice, cuts[:-1], cuts[1:]):
            layout = Ragged.of_sizes(sizes[members])
            rows = layout.rows
            points = np.arange(len(rows)) + (first[members] - layout.starts[:-1])[rows]
            above = np.array(self._groups[members][rows].sf(grid[points]))
            above[layout.starts[:-1][first[members] > 0]] = 1.0
            above[layout.starts[1:] - 1] = 0.0
            yield _Terms(layout, members, points, above)

    def _certain(self, grid: Array) -> Array:
        """How many groups have their whole window above each point."""
        starting = np.bincount(self._windows(grid)[0], self._copies, len(grid))
        return np.asarray(self.size - starting.cumsum())

    def _total(self, every: list[_Terms], size: int, power: int) -> Array:
        """At each point, the sum of a power of the chances of those whose window holds it."""
        sums = (
            np.bincount(t.points, self._copies[t.members][t.layout.rows] * t.above**power, size)
            for t in every
        )
        return sum(sums, np.zeros(size))


def _interpolation(chances: Array) -> tuple[Array, Array]:
    """The last of `_CHANCES` below each chance, and the weight of the one after it."""
    slot = np.clip(_CHANCES.searchsorted(chances, side="right") - 1, 0, len(_CHANCES) - 2)
    return slot, (chances - _CHANCES[slot]) / np.diff(_CHANCES)[slot]


def _chance_of_fewer(histogram: Array, count: int) -> Array:
    """P(fewer than `count` others are above), at [point, the group's own chance of being above].

    `histogram` has the number of groups at each of `_CHANCES`. The count's characteristic function
    is the product of theirs, and a group's own factor is divided out.
    """
    mean, variance = histogram @ _CHANCES, histogram @ (_CHANCES * (1 - _CHANCES))
    reach = int(6 * np.sqrt(variance.max()) + 10)
    angles = 2 * np.pi / (2 * reach + 1) * np.arange(reach + 1)
    factors = 1 + np.outer(np.expm1(1j * angles), _CHANCES)
    first = mean.round() - reach
    spectra = np.exp(histogram @ np.log(factors).T - 1j * np.outer(first, angles))
    # The sum of exp(−i angle j) over the counts j of the window that are below `count`.
    below = np.clip(count - first, 0, 2 * reach + 1)[:, None]
    sums = np.c_[below, 2 * np.expm1(-1j * angles[1:] * below) / np.expm1(-1j * angles[1:])]
    return np.asarray(((spectra * sums) @ (1 / factors)).real / (2 * reach + 1))
