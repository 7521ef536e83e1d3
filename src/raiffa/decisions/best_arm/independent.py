"""What `compare` asks of the posteriors of a fit, and the answers when they are independent."""

from typing import NamedTuple, Protocol

import numpy as np

from raiffa._typing import Array
from raiffa.decisions.best_arm import BestArm, best_arm
from raiffa.decisions.pairs import difference, prob_greater, ratio
from raiffa.distributions import Scalar, atom_at_zero


class Contrasts(NamedTuple):
    """Each arm against its baseline, with a column for each pair.

    `beats` is the probability that the arm is the better. The others are quantiles, a row for each
    level. A ratio is NaN where the baseline may be exactly 0.
    """

    beats: Array
    difference: Array
    ratio: Array


class Comparator(Protocol):
    """What compares groups, which are given by their positions in a fit."""

    def best_arm(self, groups: Array) -> BestArm:
        """For `groups` of shape (arms, segments)."""

    def contrasts(self, arms: Array, baselines: Array, levels: Array) -> Contrasts:
        """For flat pairs of groups, with quantiles at `levels` of shape (quantiles, 1)."""


class Independent(NamedTuple):
    """A group's posterior is `posteriors[positions[group]]`. `sign` is −1 if less is better."""

    posteriors: Scalar
    positions: Array
    sign: int

    def best_arm(self, groups: Array) -> BestArm:
        return best_arm([self.sign * self.posteriors[self.positions[groups]]])

    def contrasts(self, arms: Array, baselines: Array, levels: Array) -> Contrasts:
        a, b = (self.posteriors[self.positions[groups]] for groups in (arms, baselines))
        ratios = np.full((len(levels), len(arms)), np.nan)
        if (has_ratio := np.full(len(arms), atom_at_zero(b) == 0)).any():
            ratios[:, has_ratio] = ratio(a[has_ratio], b[has_ratio]).ppf(levels)
        beats = prob_greater(a, b) if self.sign > 0 else prob_greater(b, a)
        return Contrasts(np.asarray(beats), np.asarray(difference(a, b).ppf(levels)), ratios)
