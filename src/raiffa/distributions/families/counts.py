"""Counts: binomial, Poisson and negative binomial."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.discrete import Discrete
from raiffa.distributions.core.domains import (
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    WHOLE,
    Domain,
    Form,
    everywhere,
)
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.families.standard import quantile_of, tail_of
from raiffa.numerics import beta, counts, gamma

_POSSIBLE = Domain("above 0 and at most 1", lambda p: (p > 0) & (p <= 1))


class Count(Discrete):
    """A count, whose tail is that of a continuous law with the count among its parameters."""

    __slots__ = ()
    _fixed_support = (0.0, inf)

    def _log_pmf(self, k: Floats) -> Floats:
        raise NotImplementedError

    def _dual_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        raise NotImplementedError

    def _log_density(self, x: Floats) -> Floats:
        return self._once_each(self._log_pmf, x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._once_each(lambda k: self._dual_tail(k, upper, log=False), x)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._once_each(lambda k: self._dual_tail(k, upper, log=True), x)

    def _once_each(self, formula: Callable[[Floats], Floats], k: Floats) -> Floats:
        """`formula(k)`, from a table if one law is asked about many counts in a short range."""
        if np.size(k) > 100 and not self.batch_shape and np.ptp(k) < k.size / 2:
            return formula(k.min() + np.arange(np.ptp(k) + 1))[(k - k.min()).astype(int)]
        return formula(k)

    def _unimodal(self) -> Flags:
        return True


class Binomial(Count):
    """The number of successes in `trials` trials. With one trial, it is the Bernoulli law.

    >>> Binomial(trials=10, probability=0.3).interval(0.9)
    (1.0, 5.0)
    """

    __slots__ = ()
    forms = (Form(trials=WHOLE, probability=PROBABILITY),)

    def __init__(self, *, trials: Floats, probability: Floats) -> None:
        self._configure(trials=trials, probability=probability)

    def _support(self) -> Interval:
        n, p = self._values
        return n * (p == 1), n * (p > 0)

    def _log_pmf(self, k: Floats) -> Floats:
        return counts.binomial_logpmf(k, *self._values)

    def _dual_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        n, p = self._values
        return tail_of(beta, not upper, log)(p, k + 1, n - k)

    def _mean(self) -> Floats:
        n, p = self._values
        return n * p

    def _var(self) -> Floats:
        n, p = self._values
        return n * p * (1 - p)

    def _third_moment_over_variance(self) -> Floats:
        return 1 - 2 * self._values[1]

    def _mode(self) -> Floats:
        n, p = self._values
        return last_rise((n + 1) * p)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        n, p = self._values
        return binomial_draws(n, p, shape, rng)

    def _scipy(self, stats: Any) -> Any:
        n, p = self._values
        return stats.binom(n.astype(int), p)


class Poisson(Count):
    """The Poisson distribution.

    >>> Poisson(mean=4).hdi(0.9)
    (1.0, 7.0)
    """

    __slots__ = ()
    forms = (Form(mean=NONNEGATIVE),)

    def __init__(self, mean: Floats) -> None:
        self._configure(mean=mean)

    def _support(self) -> Interval:
        return 0.0, np.where(self._mean() > 0, inf, 0.0)[()]

    def _log_pmf(self, k: Floats) -> Floats:
        return counts.poisson_logpmf(k, self._mean())

    def _dual_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        return tail_of(gamma, not upper, log)(self._mean(), k + 1)

    def _mean(self) -> Floats:
        return self._values[0]

    _var = _mean

    def _third_moment_over_variance(self) -> Floats:
        return 1.0

    def _mode(self) -> Floats:
        return last_rise(self._mean())

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return poisson_draws(self._mean(), shape, rng)

    def _scipy(self, stats: Any) -> Any:
        return stats.poisson(self._mean())


class NegativeBinomial(Count):
    """The failures before a number of successes, which need not be whole.

    It is also a Poisson count whose mean is Gamma(shape=successes, mean=mean). The chance of a
    success is successes / (successes + mean), which keeps both it and its complement exact.

    >>> NegativeBinomial(successes=3, probability=0.25)
    NegativeBinomial(successes=3, mean=9)
    """

    __slots__ = ()
    forms = (
        Form(successes=POSITIVE, mean=NONNEGATIVE),
        Form(lambda r, p: (r, r * (1 - p) / p), successes=POSITIVE, probability=_POSSIBLE),
    )

    def __init__(
        self, *, successes: Floats, mean: Floats = None, probability: Floats = None
    ) -> None:
        self._configure(successes=successes, mean=mean, probability=probability)

    def _proper(self) -> Flags:
        r, mean = self._values
        return (r > 0) & (mean >= 0) & (mean < inf)

    def _support(self) -> Interval:
        return 0.0, np.where(self._mean() > 0, inf, 0.0)[()]

    def _tail_decay(self) -> tuple[Tail, Tail]:
        r, mean = self._values
        return Tail(), Tail(rate=np.log1p(r / mean))

    def _log_pmf(self, k: Floats) -> Floats:
        r, mean = self._values
        return np.where(mean > 0, counts.negative_binomial_logpmf(k, r, np.log(r / mean)), 0 * k)

    def _dual_tail(self, k: Floats, upper: bool, log: bool) -> Floats:
        r, mean = self._values
        return tail_of(beta, upper, log, "logit_")(np.log(r / mean), r, k + 1)

    def _mean(self) -> Floats:
        return self._values[1]

    def _var(self) -> Floats:
        r, mean = self._values
        return mean + mean / r * mean

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        # The gamma law with the same first three moments.
        r, mean = self._values
        scale = 0.5 + mean / r
        shape = self._var() / scale / scale
        return mean + scale * (quantile_of(gamma, upper)(q, shape) - shape)

    def _mode(self) -> Floats:
        r, mean = self._values
        return last_rise(mean - mean / r)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        r, mean = self._values
        return poisson_draws(rng.gamma(r, mean / r, shape), shape, rng)

    def _scipy(self, stats: Any) -> Any:
        r, mean = self._values
        return stats.nbinom(r, r / (r + mean))


def last_rise(turn: Floats) -> Floats:
    """The mode of a count for which P(k) > P(k − 1) just when k < `turn`."""
    return np.maximum(np.ceil(turn) - 1, 0.0)


def binomial_draws(n: Floats, p: Floats, shape: Shape, rng: Generator) -> Floats:
    """NumPy's draws, from floats and as floats."""
    return np.float64(rng.binomial(n.astype(int), p, shape))


def poisson_draws(mean: Floats, shape: Shape, rng: Generator) -> Floats:
    """NumPy's draws, and beyond their range normal ones, whose error is then below rounding."""
    small = mean < 1e18
    draws = np.float64(rng.poisson(np.where(small, mean, 0.0), shape))
    if everywhere(small):
        return draws
    return np.where(small, draws, mean * (1 + rng.standard_normal(shape) / np.sqrt(mean)))
