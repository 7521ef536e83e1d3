"""Each arm's probability of being the highest, and its expected loss, for many segments at once.

Independent arms come in stacks: batches of shape (arms, segments), one for each family. `grid`
serves smooth densities with one support, and `adaptive` serves whatever is left.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.decisions.best_arm import adaptive, grid
from raiffa.distributions import Scalar, table_error, tabulated
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import everywhere, quiet


class BestArm(NamedTuple):
    """Arrays of shape (arms, segments). One that was not asked for is NaN."""

    prob_best: Array
    expected_loss: Array


class IndependentArms:
    """Stacks of arms, and the one pass over a grid from which both results come.

    `tolerance` is the absolute error allowed in a probability, and may differ by segment.
    """

    @quiet
    def __init__(self, stacks: Sequence[Scalar], tolerance: Floats = tolerances.BEST_ARM) -> None:
        self._stacks = grid.near_zero([tabulated(stack) for stack in stacks])
        tolerance = np.maximum(tolerance, table_error(tuple(self._stacks)))
        self._on_grid = grid.integrate(self._stacks, tolerance)

    @quiet
    def prob_best(self) -> Array:
        """The probability that each arm is the highest."""
        chances = self._on_grid.prob_best.clip(0.0, 1.0)
        if (missing := np.isnan(chances[0]).nonzero()[0]).size:
            some = [stack[:, missing] for stack in self._stacks]
            chances[:, missing] = adaptive.prob_best(some).clip(0.0, 1.0)
        return chances

    @quiet
    def expected_loss(self) -> Array:
        """E[highest − each arm]: the loss of the arm of highest mean, plus the gap in means."""
        means = np.concatenate([stack.mean() for stack in self._stacks])
        top, is_finite = means.max(axis=0), has_finite_loss(means)
        least = self._on_grid.mean_of_highest - top
        if (missing := (~np.isfinite(least) & is_finite.any(axis=0)).nonzero()[0]).size:
            some = [stack[:, missing] for stack in self._stacks]
            least[missing] = adaptive.expected_loss(some, means[:, missing].argmax(axis=0))
        gaps = np.where(means == top, 0.0, top - means)
        return np.where(is_finite, np.maximum(least, 0.0) + gaps, inf)


def best_arm(
    stacks: Sequence[Scalar], *, losses: bool = True, tolerance: Floats = tolerances.BEST_ARM
) -> BestArm:
    """The probabilities of `IndependentArms`, and their expected `losses` if those are wanted."""
    arms = IndependentArms(stacks, tolerance)
    chances = arms.prob_best()
    return BestArm(chances, arms.expected_loss() if losses else np.full(chances.shape, np.nan))


def has_finite_loss(means: Array) -> Array:
    """Whether no rival's mean is +∞ and the arm's own is not −∞. NaN counts as both."""
    if everywhere(is_finite := np.isfinite(means)):
        return is_finite
    is_unbounded = ~(means < inf)
    return np.asarray((means > -inf) & (is_unbounded.sum(axis=0) == is_unbounded))
