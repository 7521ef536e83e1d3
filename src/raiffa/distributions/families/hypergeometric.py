"""Draws without replacement."""

from typing import Any

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.domains import WHOLE, Form, require
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.families.beta_inequality import log_prob_less
from raiffa.distributions.families.counts import Count
from raiffa.numerics.counts import binomial_logpmf


class Hypergeometric(Count):
    """The marked items among `trials` that are drawn from a population, and not put back.

    >>> round(Hypergeometric(population=52, marked=4, trials=5).pmf(1), 6)
    0.299474
    """

    __slots__ = ()
    forms = (Form(population=WHOLE, marked=WHOLE, trials=WHOLE),)

    def __init__(self, *, population: Floats, marked: Floats, trials: Floats) -> None:
        self._configure(population=population, marked=marked, trials=trials)
        for name, count in zip(self._names[1:], self._values[1:], strict=True):
            require(count <= self._values[0], name, count, "no more than the population")

    def _support(self) -> Interval:
        size, marked, n = self._values
        return np.maximum(n + marked - size, 0.0), np.minimum(n, marked)

    def _log_pmf(self, k: Floats) -> Floats:
        # Two binomial counts, given their sum. Any chance will do, and this one cancels least.
        size, marked, n, k = np.broadcast_arrays(*self._values, k)
        p = (n + 0.5) / (size + 1)
        both = binomial_logpmf(k, marked, p) + binomial_logpmf(n - k, size - marked, p)
        return both - binomial_logpmf(n, size, p)

    def _dual_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        # With uniform keys, more than k are marked if the (k + 1)th marked key is below the
        # (n − k)th of the others.
        size, marked, n = self._values
        own, others = (k + 1, marked - k), (n - k, size - marked - n + k + 1)
        value = log_prob_less(*own, *others) if upper else log_prob_less(*others, *own)
        return value if log else np.exp(value)

    def _mean(self) -> Floats:
        size, marked, n = self._values
        return n * marked / np.maximum(size, 1)

    def _var(self) -> Floats:
        size, marked, n = self._values
        return self._mean() * (size - marked) * (size - n) / np.maximum(size * (size - 1), 1)

    def _mode(self) -> Floats:
        size, marked, n = self._values
        return np.ceil((n + 1) * (marked + 1) / (size + 2)) - 1

    def _scipy(self, stats: Any) -> Any:
        return stats.hypergeom(*(count.astype(int) for count in self._values))
