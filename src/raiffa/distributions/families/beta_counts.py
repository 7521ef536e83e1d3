"""Counts of successes and of failures when the chance of a success is a beta variable."""

from math import inf
from types import ModuleType

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.domains import POSITIVE, WHOLE, Form, Numbers
from raiffa.distributions.core.scalar import Interval, SciPyFrozen
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.families.beta import BetaPrime
from raiffa.distributions.families.beta_inequality import log_prob_less
from raiffa.distributions.families.counts import Count, binomial_draws, mode_below, poisson_draws
from raiffa.distributions.families.standard import quantile_of
from raiffa.numerics import beta as beta_functions
from raiffa.numerics import counts
from raiffa.numerics.elementwise import everywhere
from raiffa.numerics.special import log1mexp


class BetaBinomial(Count):
    """The successes in `trials` trials whose shared chance is Beta(alpha, beta).

    >>> BetaBinomial(trials=10_000_000, alpha=30, beta=70).median()
    2986620.0
    """

    __slots__ = ()
    _trials = Field[Floats]()
    _alpha = Field[Floats]()
    _beta = Field[Floats]()
    forms = (Form(trials=WHOLE, alpha=POSITIVE, beta=POSITIVE),)

    def __init__(self, *, trials: Numbers, alpha: Numbers, beta: Numbers) -> None:
        self._configure(trials=trials, alpha=alpha, beta=beta)

    def _proper(self) -> Flags:
        return (self._alpha > 0) & (self._beta > 0)

    def _support(self) -> Interval:
        return 0.0, self._trials

    def _log_pmf(self, k: Floats) -> Floats:
        return counts.beta_binomial_logpmf(k, self._trials, self._alpha, self._beta)

    def _count_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        # There are at most k successes if the chance is below the (k + 1)th smallest of one
        # uniform draw for each trial, and that order statistic is a beta variable.
        chance, order = (self._alpha, self._beta), (k + 1, self._trials - k)
        value = log_prob_less(*order, *chance) if upper else log_prob_less(*chance, *order)
        return value if log else np.exp(value)

    def _mean(self) -> Floats:
        return self._trials * self._alpha / (self._alpha + self._beta)

    def _var(self) -> Floats:
        strength = self._alpha + self._beta
        return self._mean() * self._beta / strength * (strength + self._trials) / (strength + 1)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """That of the beta distribution with about the same mean and variance."""
        shrinkage = self._trials / (self._alpha + self._beta + self._trials)
        shapes = self._alpha * shrinkage + 1e-3, self._beta * shrinkage + 1e-3
        return self._trials * quantile_of(beta_functions, upper)(q, *shapes)

    def _unimodal(self) -> Flags:
        return (self._alpha >= 1) | (self._beta >= 1) | (self._trials <= 1)

    def _mode(self) -> Floats:
        trials, alpha, beta = self._trials, self._alpha, self._beta
        peak = np.minimum(mode_below((trials + 1) * (alpha - 1) / (alpha + beta - 2)), trials)
        return np.where((alpha > 1) & (beta > 1), peak, np.where(alpha <= beta, 0.0, trials))

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return binomial_draws(self._trials, rng.beta(self._alpha, self._beta, shape), shape, rng)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.betabinom(np.int64(self._trials), self._alpha, self._beta)


class BetaNegativeBinomial(Count):
    """The failures before a number of successes, whose shared chance is Beta(alpha, beta).

    Its tail falls as k^(−alpha), so moments from that order on are infinite.

    >>> trials = BetaNegativeBinomial(successes=1, alpha=6, beta=11) + 1
    >>> round(trials.sf(10), 6), trials.mean()
    (0.034783, 3.2)
    """

    __slots__ = ()
    _successes = Field[Floats]()
    _alpha = Field[Floats]()
    _beta = Field[Floats]()
    forms = (Form(successes=POSITIVE, alpha=POSITIVE, beta=POSITIVE),)

    def __init__(self, *, successes: Numbers, alpha: Numbers, beta: Numbers) -> None:
        self._configure(successes=successes, alpha=alpha, beta=beta)

    def _proper(self) -> Flags:
        return (self._alpha > 0) & (self._beta > 0)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(), Tail(self._alpha)

    def _log_pmf(self, k: Floats) -> Floats:
        return counts.beta_negative_binomial_logpmf(k, self._successes, self._alpha, self._beta)

    def _count_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        if everywhere(self._successes == 1):
            all_fail = counts.log_all_successes(k + 1, self._beta, self._alpha)
            value = all_fail if upper else log1mexp(all_fail)
        else:
            # There are over k failures if the chance is below a Beta(successes, k + 1) variable.
            chance, order = (self._alpha, self._beta), (self._successes, k + 1)
            value = log_prob_less(*chance, *order) if upper else log_prob_less(*order, *chance)
        return value if log else np.exp(value)

    def _mean(self) -> Floats:
        return self._successes * self._beta / np.maximum(self._alpha - 1, 0.0)

    def _var(self) -> Floats:
        successes, alpha, beta = self._successes, self._alpha, self._beta
        dispersion = (alpha - 1 + successes) / (alpha - 1) * (alpha - 1 + beta) / (alpha - 2)
        return np.where(alpha > 2, self._mean() * dispersion, inf)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """That of a ratio of gammas with the same mean and tail, and about the same variance."""
        successes, alpha, beta = self._successes, self._alpha, self._beta
        scale = successes + beta + alpha
        return BetaPrime._of(successes * beta / scale, alpha, scale)._quantile(q, upper)

    def _mode(self) -> Floats:
        product = np.maximum(self._successes - 1, 0) * np.maximum(self._beta - 1, 0)
        return mode_below(product / (self._alpha + 1))

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        odds_of_failure = np.nan_to_num(
            BetaPrime._of(self._beta, self._alpha, 1.0)._sample(shape, rng)
        )
        means = odds_of_failure * rng.standard_gamma(self._successes, shape)
        return poisson_draws(means, shape, rng)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        if everywhere(self._successes % 1 == 0):
            return stats.betanbinom(self._successes, self._alpha, self._beta)
        return super()._scipy(stats)
