"""Draws without replacement."""

from types import ModuleType

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.domains import WHOLE, Form, Numbers, require
from raiffa.distributions.core.scalar import Interval, SciPyFrozen
from raiffa.distributions.families.beta_inequality import log_prob_less
from raiffa.distributions.families.counts import Count
from raiffa.numerics.counts import binomial_logpmf


class Hypergeometric(Count):
    """The marked items among `trials` that are drawn from a population, and not put back.

    >>> round(Hypergeometric(population=52, marked=4, trials=5).pmf(1), 6)
    0.299474
    """

    __slots__ = ()
    _population = Field[Floats]()
    _marked = Field[Floats]()
    _trials = Field[Floats]()
    forms = (Form(population=WHOLE, marked=WHOLE, trials=WHOLE),)

    def __init__(self, *, population: Numbers, marked: Numbers, trials: Numbers) -> None:
        self._configure(population=population, marked=marked, trials=trials)
        for name, count in ("marked", self._marked), ("trials", self._trials):
            require(count <= self._population, name, count, "no more than the population")

    def _support(self) -> Interval:
        least = np.maximum(self._trials + self._marked - self._population, 0.0)
        return least, np.minimum(self._trials, self._marked)

    def _log_pmf(self, k: Floats) -> Floats:
        # Two binomial counts, given their sum. Any chance will do, and this one cancels least.
        population, marked, trials, k = np.broadcast_arrays(*self._values, k)
        chance = (trials + 0.5) / (population + 1)
        of_marked = binomial_logpmf(k, marked, chance)
        of_unmarked = binomial_logpmf(trials - k, population - marked, chance)
        return of_marked + of_unmarked - binomial_logpmf(trials, population, chance)

    def _count_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        # Give each item a uniform key, and draw those with the smallest. More than k are marked if
        # the (k + 1)th marked key is below the (trials − k)th unmarked one: two beta variables.
        unmarked_drawn, unmarked = self._trials - k, self._population - self._marked
        first, second = (k + 1, self._marked - k), (unmarked_drawn, unmarked - unmarked_drawn + 1)
        value = log_prob_less(*first, *second) if upper else log_prob_less(*second, *first)
        return value if log else np.exp(value)

    def _mean(self) -> Floats:
        return self._trials * self._marked / np.maximum(self._population, 1)

    def _var(self) -> Floats:
        population = self._population
        unmarked, undrawn = population - self._marked, population - self._trials
        return self._mean() * unmarked * undrawn / np.maximum(population * (population - 1), 1)

    def _mode(self) -> Floats:
        return np.ceil((self._trials + 1) * (self._marked + 1) / (self._population + 2)) - 1

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.hypergeom(*map(np.int64, (self._population, self._marked, self._trials)))
