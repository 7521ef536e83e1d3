"""The outcomes of an arm on a grid, and sets of them, so that a chance is a weighted sum.

Counts are their own grid. A mean gets equally spaced nodes, where the trapezoid rule converges
geometrically. An integral that starts between nodes is that of the sinc interpolant through them
(Stenger's sinc quadrature), which converges as fast.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import sici

from raiffa._typing import Array
from raiffa.distributions import Continuous, Discrete, Scalar
from raiffa.errors import AccuracyError

MOST_NODES = 5000
# The probability of the outcomes that are left out, in each tail and at each look.
_NEGLIGIBLE = 1e-13
# Summing over so many counts is quicker than finding which of them are negligible.
_FEW_COUNTS = 100


class OutcomeGrid(NamedTuple):
    """The likely outcomes of an arm, in order. `step` is their spacing, or None for counts."""

    nodes: Array
    step: float | None

    @classmethod
    def covering(cls, outcome: Scalar, step: float | None) -> Self:
        """The grid on which every member of a batch all but surely falls."""
        ends = outcome.support()
        if not (step is None and np.max(ends[1]) - np.min(ends[0]) <= _FEW_COUNTS):
            ends = outcome.ppf(_NEGLIGIBLE), outcome.isf(_NEGLIGIBLE)
        lowest, highest = np.broadcast_arrays(*np.atleast_1d(*ends))
        return cls.spanning(lowest, highest, step)

    @classmethod
    def spanning(cls, lowest: Array, highest: Array, step: float | None) -> Self:
        """The grid over the union of some intervals."""
        order, spacing = np.argsort(lowest, axis=None), step or 1.0
        firsts = np.floor(lowest.ravel()[order] / spacing)
        lasts = np.maximum.accumulate(np.ceil(highest.ravel()[order] / spacing))
        firsts[1:] = np.maximum(firsts[1:], lasts[:-1] + 1)
        if not np.sum(lasts - firsts + 1) <= MOST_NODES:
            raise AccuracyError(
                f"an arm's outcome may be anything from {lowest.min():.4g} to {highest.max():.4g}, "
                f"and several looks are summed over at most {MOST_NODES:,} outcomes an arm: assume "
                "a narrower distribution or, for large counts, use Normal(sd=)"
            )
        return cls(spacing * np.concatenate(list(map(np.arange, firsts, lasts + 1))), step)

    def masses(self, outcome: Scalar) -> Array:
        """The probability that each node stands for, on a first axis before the batch's."""
        nodes = self.nodes.reshape(-1, *(1,) * len(outcome.batch_shape))
        if isinstance(outcome, Discrete):
            return np.asarray(outcome.pmf(nodes))
        assert isinstance(outcome, Continuous)
        assert self.step is not None
        return np.asarray(self.step * outcome.pdf(nodes))

    def share_above(self, cuts: Array) -> Array:
        """The weight of each node (rows) in a sum over the outcomes above each cut (columns)."""
        if self.step is None:
            return (self.nodes[:, None] > cuts).astype(float)
        return 0.5 + sici(np.pi * (self.nodes[:, None] - cuts) / self.step)[0] / np.pi


@dataclass(frozen=True)
class Region:
    """For each outcome of the control, a union of intervals of the treatment's outcomes.

    A column of `cuts` holds one control's endpoints in order, padded with infinity. The intervals
    are (cuts[0], cuts[1]], (cuts[2], cuts[3]] and so on.
    """

    cuts: Array

    @classmethod
    def between(cls, floor: Array, ceiling: Array) -> Self:
        """One interval for each control, which is empty if its ceiling is below its floor."""
        return cls(np.array([floor, np.maximum(floor, ceiling)]))

    @classmethod
    def with_endpoints(cls, cuts: Array, is_endpoint: Array) -> Self:
        """The region whose endpoints are the flagged `cuts`."""
        rows = max(2, 2 * -(-is_endpoint.sum(axis=0).max() // 2))
        padding = np.full((2, cuts.shape[1]), np.inf)
        padded = np.vstack([np.where(is_endpoint, cuts, np.inf), padding])
        return cls(np.sort(padded, axis=0)[:rows])

    def __and__(self, other: "Region") -> "Region":
        return self._combined(other, np.logical_and)

    def __sub__(self, other: "Region") -> "Region":
        return self._combined(other, lambda mine, theirs: mine & ~theirs)

    def widened(self, by: float) -> "Region":
        """Each interval, longer at both ends. With a negative amount, shorter."""
        outwards = np.resize([-by, by], len(self.cuts))[:, None]
        return Region(np.maximum.accumulate(self.cuts + outwards, axis=0))

    def weights(self, treatments: OutcomeGrid) -> Array:
        """The weight of each pair of outcomes (treatment, control) in a sum over the region."""
        weights = np.zeros((len(treatments.nodes), self.cuts.shape[1]))
        for position, cuts in enumerate(self.cuts):
            if cuts.min() < np.inf:
                weights += (-1) ** position * treatments.share_above(cuts)
        return weights

    def _combined(self, other: "Region", operation: Callable[[Array, Array], Array]) -> "Region":
        cuts = np.sort(np.vstack([self.cuts, other.cuts]), axis=0)
        inside = operation(self._holds_just_above(cuts), other._holds_just_above(cuts))
        return Region.with_endpoints(cuts, np.diff(inside, axis=0, prepend=False))

    def _holds_just_above(self, points: Array) -> Array:
        return (self.cuts[:, None] <= points).sum(axis=0) % 2 == 1
