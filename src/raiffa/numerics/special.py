"""Logarithms of special functions, free of cancellation."""

import math

import numpy as np
from scipy import special

from raiffa._typing import Floats
from raiffa.numerics.elementwise import absolute, branch, quiet, select

STIRLING = 15.0  # From here on, six terms of Stirling's series are exact in a double.
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def stirling_remainder(a: Floats) -> Floats:
    """log Γ(a) − (a − ½) log a + a − log √(2π), for a ≥ STIRLING."""
    u = 1 / a
    v = u * u
    inner = 1 / 1260 - v * (1 / 1680 - v * (1 / 1188 - v * (691 / 360360)))
    return u * (1 / 12 - v * (1 / 360 - v * inner))


def log_height_at_mode(a: Floats) -> Floats:
    """a log a − a − log Γ(a), for a ≥ STIRLING: the highest log density of log Gamma(a)."""
    return np.log(a) / 2 - LOG_ROOT_TWO_PI - stirling_remainder(a)


@quiet
def log_rising(a: Floats, k: Floats) -> Floats:
    """log Γ(a + k) − log Γ(a), for a > 0 and a + k > 0.

    >>> print(f"{log_rising(1e15, 2.0):.12f}")
    69.077552789821
    """
    return branch(a > 2 * absolute(k) + STIRLING, _log_rising_far, _log_rising_near, a, k)


def _log_rising_near(a: Floats, k: Floats) -> Floats:
    """By the definition, which is exact unless a is much larger than k."""
    return special.gammaln(a + k) - special.gammaln(a)


def _log_rising_far(a: Floats, k: Floats) -> Floats:
    """By the difference of two Stirling series, whose large terms are cancelled by hand."""
    leading = (a - 0.5) * np.log1p(k / a) + k * (np.log(a + k) - 1)
    return leading + (stirling_remainder(a + k) - stirling_remainder(a))


@quiet
def log_beta(a: Floats, b: Floats) -> Floats:
    """log B(a, b), for positive a and b."""
    small, large = select(a < b, a, b), select(a < b, b, a)
    return branch(small < STIRLING, _log_beta_small, _log_beta_large, small, large)


def _log_beta_small(small: Floats, large: Floats) -> Floats:
    """log Γ(small) less a log rising factorial, for one small shape."""
    return special.gammaln(small) - log_rising(large, small)


def _log_beta_large(a: Floats, b: Floats) -> Floats:
    """By Stirling's series, for two large shapes."""
    peak = log_height_at_mode(a) + log_height_at_mode(b) - log_height_at_mode(a + b)
    return -a * np.log1p(b / a) - b * np.log1p(a / b) - peak


@quiet
def log_choose(n: Floats, k: Floats) -> Floats:
    """The log of the binomial coefficient, for 0 ≤ k ≤ n."""
    return select((k == 0) | (k == n), 0.0, -np.log1p(n) - log_beta(k + 1.0, n - k + 1.0))


@quiet
def log1mexp(x: Floats) -> Floats:
    """log(1 − exp(x)), for x ≤ 0 (Mächler, 2012)."""
    return select(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


@quiet
def logsumexp(x: Floats, axis: int = -1) -> Floats:
    """log Σ exp(x) along an axis: SciPy's function, without its overhead on each call."""
    top = np.max(x, axis=axis, keepdims=True, initial=-np.inf)
    top[~np.isfinite(top)] = 0.0
    return np.log(np.exp(x - top).sum(axis=axis)) + top.squeeze(axis)
