"""Log probabilities of counts, for whole k within the support.

They are written through a beta or gamma density, which keeps its digits at counts where sums of
log-gamma terms would cancel.
"""

import numpy as np
from scipy import special

from raiffa._typing import Floats
from raiffa.numerics import beta, gamma
from raiffa.numerics.elementwise import branch, patch, quiet, select
from raiffa.numerics.special import STIRLING, log_rising, stirling_remainder

# Up to here, a sum of rising factorials' logs is right to 1e-12.
_FEW_TRIALS = 100


def poisson_logpmf(k: Floats, mean: Floats) -> Floats:
    """log P(K = k) for a Poisson count."""
    return gamma.logpdf(mean, k + 1.0)


@quiet
def binomial_logpmf(k: Floats, n: Floats, p: Floats) -> Floats:
    """log P(K = k) for the successes in n trials."""
    log: Floats = beta.logpdf(p, k + 1.0, n - k + 1.0) - np.log1p(n)
    log = patch(log, k == 0, special.xlog1py, n, -p)
    return patch(log, k == n, special.xlogy, n, p)


@quiet
def negative_binomial_logpmf(k: Floats, r: Floats, logit: Floats) -> Floats:
    """log P(K = k) for the failures before r successes, whose chance has the given logit."""
    some = select(k == 0, 1.0, k)
    log: Floats = beta.logit_logpdf(logit, r, some) - np.log(some)
    return patch(log, k == 0, lambda r, logit: r * special.log_expit(logit), r, logit)


@quiet
def beta_binomial_logpmf(k: Floats, n: Floats, a: Floats, b: Floats) -> Floats:
    """log P(K = k) for the successes in n trials, whose chance is Beta(a, b)."""
    log = branch(n <= _FEW_TRIALS, _by_rising_factorials, _by_densities, k, n, a, b)
    # Near a probability of 1, only the densities keep the relative accuracy of its log.
    return patch(log, log > -0.1, _by_densities, k, n, a, b)


def _by_rising_factorials(k: Floats, n: Floats, a: Floats, b: Floats) -> Floats:
    """The beta-binomial as a ratio of rising factorials, which is quick for few trials."""

    def ways(k: Floats, a: Floats) -> Floats:
        return log_rising(a, k) - special.gammaln(k + 1.0)

    return ways(k, a) + ways(n - k, b) - ways(n, a + b)


def _by_densities(k: Floats, n: Floats, a: Floats, b: Floats) -> Floats:
    """The beta-binomial as likelihood × prior / posterior, which is exact for any trials."""
    failures = n - k
    t, log_ratio = _prior_over_posterior(k, failures, a, b)
    # C(n, k) = n / (k (n − k) B(k, n − k)) between the ends.
    i, j = select(k == 0, 1.0, k), select(failures == 0, 1.0, failures)
    log: Floats = beta.logit_logpdf(t, i, j) + np.log(1 / i + 1 / j) + log_ratio
    log = patch(log, k == 0, log_all_successes, n, b, a)
    return patch(log, failures == 0, log_all_successes, n, a, b)


@quiet
def beta_negative_binomial_logpmf(k: Floats, r: Floats, a: Floats, b: Floats) -> Floats:
    """log P(K = k) for the failures before r successes, whose chance is Beta(a, b)."""
    t, log_ratio = _prior_over_posterior(r, k, a, b)
    return patch(negative_binomial_logpmf(k, r, t) + log_ratio, k == 0, log_all_successes, r, a, b)


@quiet
def log_all_successes(n: Floats, a: Floats, b: Floats) -> Floats:
    """log B(a + n, b) − log B(a, b): n successes in a row, when their chance is Beta(a, b).

    It keeps its relative accuracy near 0, so 1 − exp of it does too. n need not be whole.

    >>> print(f"{log_all_successes(2.0, 1e15, 1.0):.10e}")
    -2.0000000000e-15
    """
    t, log_ratio = _prior_over_posterior(n, 0.0, a, b)
    log = n * special.log_expit(t) + log_ratio
    return patch(log, log > -0.1, _log_all_successes_near_zero, n, a, b)


def _prior_over_posterior(
    successes: Floats, failures: Floats, a: Floats, b: Floats
) -> tuple[Floats, Floats]:
    """A logit, and the log ratio of the two densities there.

    By Bayes' rule the evidence is likelihood × prior / posterior at any point. At the posterior's
    mode the errors in that point cancel, and no term is much larger than the result.
    """
    t = np.log((a + successes) / (b + failures))
    return t, beta.logit_logpdf(t, a, b) - beta.logit_logpdf(t, a + successes, b + failures)


def _log_all_successes_near_zero(n: Floats, a: Floats, b: Floats) -> Floats:
    """`log_all_successes` where it is near 0, as a second difference of log Γ at a.

    The recurrence of Γ raises a to where Stirling's series holds, and each term is differenced.
    """

    def cross(z: Floats) -> Floats:
        return np.log1p(n / z * b / (z + n + b))

    z = a + STIRLING
    leading = (z - 0.5) * cross(z) - n * np.log1p(b / (z + n)) - b * np.log1p(n / (z + b))
    rest = stirling_remainder
    remainder = (rest(z + n) - rest(z)) - (rest(z + n + b) - rest(z + b))
    return leading + remainder - sum(cross(a + j) for j in range(int(STIRLING)))
