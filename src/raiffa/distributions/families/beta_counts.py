"""Counts of successes and of failures when the chance of a success is a beta variable."""

from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import POSITIVE, WHOLE, Form, everywhere
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.families.beta import BetaPrime
from raiffa.distributions.families.beta_inequality import log_prob_less
from raiffa.distributions.families.counts import Count, binomial_draws, last_rise, poisson_draws
from raiffa.distributions.families.standard import quantile_of
from raiffa.numerics import beta, counts
from raiffa.numerics.special import log1mexp


class BetaBinomial(Count):
    """The successes in `trials` trials whose shared chance is Beta(alpha, beta).

    >>> BetaBinomial(trials=10_000_000, alpha=30, beta=70).median()
    2986620.0
    """

    __slots__ = ()
    forms = (Form(trials=WHOLE, alpha=POSITIVE, beta=POSITIVE),)

    def __init__(self, *, trials: Floats, alpha: Floats, beta: Floats) -> None:
        self._configure(trials=trials, alpha=alpha, beta=beta)

    def _proper(self) -> Flags:
        _, a, b = self._values
        return (a > 0) & (b > 0)

    def _support(self) -> Interval:
        return 0.0, self._values[0]

    def _log_pmf(self, k: Floats) -> Floats:
        return counts.beta_binomial_logpmf(k, *self._values)

    def _dual_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        # There are at most k successes if the chance is below the (k + 1)th of n uniform draws.
        n, a, b = self._values
        value = log_prob_less(k + 1, n - k, a, b) if upper else log_prob_less(a, b, k + 1, n - k)
        return value if log else np.exp(value)

    def _mean(self) -> Floats:
        n, a, b = self._values
        return n * a / (a + b)

    def _var(self) -> Floats:
        n, a, b = self._values
        return self._mean() * b / (a + b) * (a + b + n) / (a + b + 1)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        # The beta law with about the same mean and variance.
        n, a, b = self._values
        share = n / (a + b + n)
        return n * quantile_of(beta, upper)(q, a * share + 1e-3, b * share + 1e-3)

    def _unimodal(self) -> Flags:
        n, a, b = self._values
        return (a >= 1) | (b >= 1) | (n <= 1)

    def _mode(self) -> Floats:
        n, a, b = self._values
        inner = np.minimum(last_rise((n + 1) * (a - 1) / (a + b - 2)), n)
        return np.where((a > 1) & (b > 1), inner, np.where(a <= b, 0.0, n))

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        n, a, b = self._values
        return binomial_draws(n, rng.beta(a, b, shape), shape, rng)

    def _scipy(self, stats: Any) -> Any:
        n, a, b = self._values
        return stats.betabinom(n.astype(int), a, b)


class BetaNegativeBinomial(Count):
    """The failures before a number of successes, whose shared chance is Beta(alpha, beta).

    Its tail falls as k^(−alpha), so moments from that order on are infinite.

    >>> trials = BetaNegativeBinomial(successes=1, alpha=6, beta=11) + 1
    >>> round(trials.sf(10), 6), trials.mean()
    (0.034783, 3.2)
    """

    __slots__ = ()
    forms = (Form(successes=POSITIVE, alpha=POSITIVE, beta=POSITIVE),)

    def __init__(self, *, successes: Floats, alpha: Floats, beta: Floats) -> None:
        self._configure(successes=successes, alpha=alpha, beta=beta)

    def _proper(self) -> Flags:
        _, a, b = self._values
        return (a > 0) & (b > 0)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(), Tail(self._values[1])

    def _log_pmf(self, k: Floats) -> Floats:
        return counts.beta_negative_binomial_logpmf(k, *self._values)

    def _dual_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        r, a, b = self._values
        if everywhere(r == 1):
            all_fail = counts.log_run(k + 1, b, a)
            value = all_fail if upper else log1mexp(all_fail)
        else:
            value = log_prob_less(a, b, r, k + 1) if upper else log_prob_less(r, k + 1, a, b)
        return value if log else np.exp(value)

    def _mean(self) -> Floats:
        r, a, b = self._values
        return r * b / np.maximum(a - 1, 0.0)

    def _var(self) -> Floats:
        r, a, b = self._values
        return np.where(a > 2, self._mean() * (a - 1 + r) / (a - 1) * (a - 1 + b) / (a - 2), inf)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        # A ratio of gammas, with the same mean and tail, and about the same variance.
        r, a, b = self._values
        shape = r * b / (r + b + a)
        return BetaPrime._of(shape, a, r * b / shape)._quantile(q, upper)

    def _mode(self) -> Floats:
        r, a, b = self._values
        return last_rise(np.maximum(r - 1, 0) * np.maximum(b - 1, 0) / (a + 1))

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        r, a, b = self._values
        odds = BetaPrime._of(b, a, 1.0)._sample(shape, rng)
        return poisson_draws(np.nan_to_num(odds) * rng.standard_gamma(r, shape), shape, rng)

    def _scipy(self, stats: Any) -> Any:
        r, a, b = self._values
        return stats.betanbinom(r, a, b) if everywhere(r % 1 == 0) else super()._scipy(stats)
