"""The numbers of a comparison, for groups that are independent."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from raiffa._typing import Array
from raiffa.decisions.best_arm import BestArm, best_arm
from raiffa.decisions.pairs import difference, prob_greater, ratio
from raiffa.distributions import Continuous


class Contrasts(NamedTuple):
    """For each pair of an arm and its baseline: the chance that the arm is the better, and the
    quantiles of their difference and their ratio, on a first axis. A ratio may be NaN."""

    beats: Array
    difference: Array
    ratio: Array


class Comparator(Protocol):
    """What ranks groups, given by their positions in a fit."""

    def best_arm(self, groups: Array) -> BestArm:
        """For `groups` of shape (arms, segments)."""

    def contrasts(self, arms: Array, baselines: Array, levels: Array) -> Contrasts:
        """For flat pairs of groups, at `levels` of shape (quantiles, 1)."""


class Independent(NamedTuple):
    """A group's quantity has the posterior `law[places[group]]`. `sign` is −1 if less is better."""

    law: Any
    places: Array
    sign: int

    def best_arm(self, groups: Array) -> BestArm:
        return best_arm([self.sign * self.law[self.places[groups]]])

    def contrasts(self, arms: Array, baselines: Array, levels: Array) -> Contrasts:
        a, b = self.law[self.places[arms]], self.law[self.places[baselines]]
        ratios = np.full((len(levels), len(arms)), np.nan)
        nonzero = np.full(len(arms), isinstance(b, Continuous) or b.pmf(0) == 0)
        if nonzero.any():
            ratios[:, nonzero] = ratio(a[nonzero], b[nonzero]).ppf(levels)
        return Contrasts(prob_greater(*(a, b)[:: self.sign]), difference(a, b).ppf(levels), ratios)
