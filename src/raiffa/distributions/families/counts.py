"""Counts: binomial, Poisson and negative binomial."""

from collections.abc import Callable
from math import inf
from types import ModuleType

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.discrete import Discrete
from raiffa.distributions.core.domains import (
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    WHOLE,
    Domain,
    Form,
    Numbers,
)
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval, SciPyFrozen
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.families.standard import quantile_of, tail_of
from raiffa.numerics import beta, counts, gamma
from raiffa.numerics.elementwise import everywhere

_POSITIVE_PROBABILITY = Domain("above 0 and at most 1", lambda p: (p > 0) & (p <= 1))


class Count(Family, Discrete):
    """A unimodal family of counts, whose tail probabilities need no sum over its values.

    Each tail is that of a continuous distribution which has the count among its parameters.
    """

    __slots__ = ()
    _fixed_support = (0.0, inf)

    def _log_pmf(self, k: Floats) -> Floats:
        """log P(K = k), for whole k within the support."""
        raise NotImplementedError

    def _count_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        """P(K > k) if `upper`, and P(K ≤ k) if not; or its log."""
        raise NotImplementedError

    def _log_density(self, x: Floats) -> Floats:
        return self._once_per_value(self._log_pmf, x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._once_per_value(lambda k: self._count_tail(k, upper, log=False), x)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._once_per_value(lambda k: self._count_tail(k, upper, log=True), x)

    def _once_per_value(self, formula: Callable[[Floats], Floats], k: Floats) -> Floats:
        """`formula(k)`, from a table if one member is asked about many counts in a short range."""
        if np.size(k) > 100 and not self.batch_shape and np.ptp(k) < np.size(k) / 2:
            least = np.min(k)
            return np.take(formula(least + np.arange(np.ptp(k) + 1)), np.intp(k - least))
        return formula(k)

    def _unimodal(self) -> Flags:
        return True


class Binomial(Count):
    """The number of successes in `trials` trials. With one, it is the Bernoulli distribution.

    >>> Binomial(trials=10, probability=0.3).interval(0.9)
    (1.0, 5.0)
    """

    __slots__ = ()
    _trials = Field[Floats]()
    _chance = Field[Floats]()
    forms = (Form(trials=WHOLE, probability=PROBABILITY),)

    def __init__(self, *, trials: Numbers, probability: Numbers) -> None:
        self._configure(trials=trials, probability=probability)

    def _support(self) -> Interval:
        # With a probability of 0 or 1, only one count is possible.
        return self._trials * np.floor(self._chance), self._trials * np.ceil(self._chance)

    def _log_pmf(self, k: Floats) -> Floats:
        return counts.binomial_logpmf(k, self._trials, self._chance)

    def _count_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        # P(K > k) = P(Beta(k + 1, trials − k) ≤ chance).
        return tail_of(beta, upper=not upper, log=log)(self._chance, k + 1, self._trials - k)

    def _mean(self) -> Floats:
        return self._trials * self._chance

    def _var(self) -> Floats:
        return self._trials * self._chance * (1 - self._chance)

    def _third_moment_over_variance(self) -> Floats:
        return 1 - 2 * self._chance

    def _mode(self) -> Floats:
        return mode_below((self._trials + 1) * self._chance)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return binomial_draws(self._trials, self._chance, shape, rng)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.binom(np.int64(self._trials), self._chance)


class Poisson(Count):
    """The Poisson distribution, with P(k) = mean^k exp(−mean) / k!.

    >>> Poisson(mean=4).hdi(0.9)
    (1.0, 7.0)
    """

    __slots__ = ()
    _expected = Field[Floats]()
    forms = (Form(mean=NONNEGATIVE),)

    def __init__(self, mean: Numbers) -> None:
        self._configure(mean=mean)

    def _support(self) -> Interval:
        return 0.0, np.where(self._expected > 0, inf, 0.0)[()]

    def _log_pmf(self, k: Floats) -> Floats:
        return counts.poisson_logpmf(k, self._expected)

    def _count_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        # P(K > k) = P(Gamma(k + 1) ≤ mean).
        return tail_of(gamma, upper=not upper, log=log)(self._expected, k + 1)

    def _mean(self) -> Floats:
        return self._expected

    _var = _mean

    def _third_moment_over_variance(self) -> Floats:
        return 1.0

    def _mode(self) -> Floats:
        return mode_below(self._expected)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return poisson_draws(self._expected, shape, rng)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.poisson(self._expected)


def _from_probability(successes: Floats, probability: Floats) -> tuple[Floats, Floats]:
    """The successes and the mean, from the probability of a success."""
    return successes, successes * (1 - probability) / probability


class NegativeBinomial(Count):
    """The failures before a number of successes, which need not be whole.

    It is also a Poisson count whose mean is Gamma(shape=successes, mean=mean). The chance of a
    success is successes / (successes + mean), which keeps both it and its complement exact.

    >>> NegativeBinomial(successes=3, probability=0.25)
    NegativeBinomial(successes=3, mean=9)
    """

    __slots__ = ()
    _successes = Field[Floats]()
    _expected = Field[Floats]()
    forms = (
        Form(successes=POSITIVE, mean=NONNEGATIVE),
        Form(_from_probability, successes=POSITIVE, probability=_POSITIVE_PROBABILITY),
    )

    def __init__(
        self, *, successes: Numbers, mean: Numbers | None = None, probability: Numbers | None = None
    ) -> None:
        self._configure(successes=successes, mean=mean, probability=probability)

    def _odds_of_success(self) -> Floats:
        """The odds that one trial is a success."""
        return self._successes / self._expected

    def _proper(self) -> Flags:
        return (self._successes > 0) & (self._expected >= 0) & (self._expected < inf)

    def _support(self) -> Interval:
        return 0.0, np.where(self._expected > 0, inf, 0.0)[()]

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(), Tail(rate=np.log1p(self._odds_of_success()))

    def _log_pmf(self, k: Floats) -> Floats:
        logs = counts.negative_binomial_logpmf(k, self._successes, np.log(self._odds_of_success()))
        return np.where(self._expected > 0, logs, 0 * k)

    def _count_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        # P(K ≤ k) = P(Beta(successes, k + 1) ≤ the chance of a success), here in logits.
        logit = np.log(self._odds_of_success())
        return tail_of(beta, upper, log, prefix="logit_")(logit, self._successes, k + 1)

    def _mean(self) -> Floats:
        return self._expected

    def _var(self) -> Floats:
        return self._expected + self._expected / self._successes * self._expected

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """That of the shifted gamma distribution with the same first three moments."""
        scale = 0.5 + self._expected / self._successes
        shape = self._var() / scale / scale
        return self._expected + scale * (quantile_of(gamma, upper)(q, shape) - shape)

    def _mode(self) -> Floats:
        return mode_below(self._expected - self._expected / self._successes)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        means = rng.gamma(self._successes, self._expected / self._successes, shape)
        return poisson_draws(means, shape, rng)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.nbinom(self._successes, self._successes / (self._successes + self._expected))


def mode_below(bound: Floats) -> Floats:
    """The mode of a count for which P(k) > P(k − 1) just when k < `bound`."""
    return np.maximum(np.ceil(bound) - 1, 0.0)


def binomial_draws(trials: Floats, chance: Floats, shape: Shape, rng: Generator) -> Floats:
    """NumPy's draws, from floats and as floats."""
    return np.float64(rng.binomial(np.int64(trials), chance, shape))


def poisson_draws(mean: Floats, shape: Shape, rng: Generator) -> Floats:
    """NumPy's draws, and beyond their range normal ones, whose error is then below rounding."""
    small = mean < 1e18
    draws = np.float64(rng.poisson(np.where(small, mean, 0.0), shape))
    if everywhere(small):
        return draws
    return np.where(small, draws, mean * (1 + rng.standard_normal(shape) / np.sqrt(mean)))
