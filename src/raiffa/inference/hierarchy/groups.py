"""The likelihood of one group, as a function of its parameter z on the unconstrained scale.

There is a class for each kernel that can be pooled. Each holds a batch of groups, whose fields are
all 0 where a group has no data.
"""

from math import inf
from typing import Self

import numpy as np
from scipy.special import expit, gammaln, xlogy

from raiffa._typing import Array
from raiffa.distributions import Batched, Field
from raiffa.errors import InputError
from raiffa.kernels import BetaKernel, GammaKernel, InverseGammaKernel, Kernel, NormalKernel
from raiffa.numerics import counts
from raiffa.numerics.special import log_choose

_LONGEST_STEP = 600.0  # Its exponential is a double.


class GroupLikelihood(Batched):
    """The likelihood of each group in a batch.

    It is scaled as the probability of the observed counts, so that its log stays small.
    """

    __slots__ = ()

    @classmethod
    def of(cls, kernel: Kernel) -> Self:
        """The groups of a kernel of the matching class."""
        assert isinstance(kernel, BetaKernel | GammaKernel | InverseGammaKernel)
        if np.any(kernel.a < 0) or np.any(kernel.b < 0):
            raise InputError("a hierarchy needs a likelihood whose exponents are at least 0")
        return cls(kernel.a, kernel.b)

    @classmethod
    def log_constant(cls, kernel: Kernel) -> Array:
        """The log of the kernel divided by this likelihood, which the evidence must restore."""
        return -cls.of(kernel).log_coefficient()

    def log_coefficient(self) -> Array:
        """The log of the factor that makes the kernel a probability of the counts."""
        raise NotImplementedError

    @property
    def columns(self) -> tuple[Array, ...]:
        """The fields, in order."""
        return tuple(getattr(self, name) for name in self._fields)

    @property
    def has_data(self) -> Array:
        first, second = self.columns
        return np.asarray((first != 0) | (second != 0))

    def estimate(self) -> tuple[Array, Array]:
        """A finite estimate of z from the group alone, and roughly its precision."""
        raise NotImplementedError

    def log_likelihood_at_estimate(self) -> Array:
        """The log likelihood at `estimate`, which is near its maximum."""
        raise NotImplementedError

    def log_likelihood_ratio(self, z: Array) -> Array:
        """The log likelihood at z, less that at the estimate."""
        raise NotImplementedError

    def score_and_information(self, z: Array) -> tuple[Array, Array]:
        """The first derivative of the log likelihood, and minus the second."""
        raise NotImplementedError

    def decay_rates(self) -> tuple[Array, Array]:
        """The exponential rates at which the likelihood falls as z goes to −∞ and to ∞."""
        raise NotImplementedError


class BinomialGroups(GroupLikelihood):
    """θ^successes (1 − θ)^failures, where z is the logit of θ."""

    __slots__ = ()
    successes = Field[Array]()
    failures = Field[Array]()

    def log_coefficient(self) -> Array:
        return np.asarray(log_choose(self.trials, self.successes))

    @property
    def trials(self) -> Array:
        return np.asarray(self.successes + self.failures)

    def estimate(self) -> tuple[Array, Array]:
        """The empirical logit, with ½ added to each count, and its precision."""
        successes, failures = self.successes + 0.5, self.failures + 0.5
        return np.log(successes / failures), 1 / (1 / successes + 1 / failures)

    def log_likelihood_at_estimate(self) -> Array:
        rarer, trials = np.minimum(self.successes, self.failures), self.trials
        return np.asarray(counts.binomial_logpmf(rarer, trials, (rarer + 0.5) / (trials + 1)))

    def log_likelihood_ratio(self, z: Array) -> Array:
        # In the logit of the rarer outcome, the two terms cancel no more than they must.
        rarer, trials = np.minimum(self.successes, self.failures), self.trials
        step = (z - self.estimate()[0]) * np.where(self.successes <= self.failures, 1.0, -1.0)
        short = np.minimum(step, _LONGEST_STEP)
        loss = np.log1p((rarer + 0.5) / (trials + 1) * np.expm1(short)) + (step - short)
        return np.asarray(rarer * step - trials * loss)

    def score_and_information(self, z: Array) -> tuple[Array, Array]:
        success, failure = expit(z), expit(-z)
        return self.successes * failure - self.failures * success, self.trials * success * failure

    def decay_rates(self) -> tuple[Array, Array]:
        return self.successes, self.failures


class PoissonGroups(GroupLikelihood):
    """θ^events exp(−exposure × θ), where z is the log of θ."""

    __slots__ = ()
    events = Field[Array]()
    exposure = Field[Array]()

    def log_coefficient(self) -> Array:
        events, exposure = self.columns
        return np.asarray(xlogy(events * (exposure > 0), exposure) - gammaln(events + 1))

    def estimate(self) -> tuple[Array, Array]:
        """log((events + ½) / exposure), and its precision."""
        events, is_exposed = self.events + 0.5, self.exposure > 0
        log_exposure = np.log(np.where(is_exposed, self.exposure, 1.0))
        return np.log(events) - log_exposure, events * is_exposed

    def log_likelihood_at_estimate(self) -> Array:
        expected = self.events + 0.5
        log_probability = counts.poisson_logpmf(self.events, expected)
        return np.asarray(log_probability + expected * (self.exposure == 0))

    def log_likelihood_ratio(self, z: Array) -> Array:
        estimate, expected = self.estimate()
        step = z - estimate
        return np.asarray(self.events * step - expected * np.expm1(np.minimum(step, _LONGEST_STEP)))

    def score_and_information(self, z: Array) -> tuple[Array, Array]:
        expected = np.exp(z + np.log(self.exposure))
        return self.events - expected, expected

    def decay_rates(self) -> tuple[Array, Array]:
        return self.events, np.where(self.exposure > 0, inf, 0.0)


class NormalGroups(GroupLikelihood):
    """exp(−precision × (z − mean)² / 2), where z is θ itself."""

    __slots__ = ()
    precision = Field[Array]()
    mean = Field[Array]()

    @classmethod
    def of(cls, kernel: Kernel) -> Self:
        assert isinstance(kernel, NormalKernel)
        if (most := np.max(kernel.precision, initial=0.0)) and not 1e-200 < most < 1e200:
            raise InputError("rescale the values: their standard errors are too far from 1 to pool")
        return cls(kernel.precision, np.where(kernel.precision > 0, kernel.mean, 0.0))

    @classmethod
    def log_constant(cls, kernel: Kernel) -> Array:
        assert isinstance(kernel, NormalKernel)
        return np.asarray(-kernel.misfit / 2)

    def estimate(self) -> tuple[Array, Array]:
        return self.mean, self.precision

    def log_likelihood_at_estimate(self) -> Array:
        return np.zeros_like(self.mean)

    def log_likelihood_ratio(self, z: Array) -> Array:
        return np.asarray(-((np.sqrt(self.precision / 2) * (z - self.mean)) ** 2))

    def decay_rates(self) -> tuple[Array, Array]:
        rate = np.where(self.precision > 0, inf, 0.0)
        return rate, rate
