"""Logarithms of special functions, free of cancellation."""

import math
import sys

import numpy as np
from scipy import special

from raiffa._typing import Floats
from raiffa.numerics.elementwise import absolute, apply_to_each, branch, patch, quiet, select

STIRLING = 15.0  # From here on, `stirling_remainder` is exact in a double.
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_LARGEST = sys.float_info.max


def stirling_remainder(a: Floats) -> Floats:
    """log Γ(a) − (a − ½) log a + a − log √(2π), for a ≥ STIRLING, by Stieltjes' fraction."""
    inner = a + 53 / 210 / (a + 195 / 371 / (a + 22999 / 22737 / a))
    return 1 / 12 / (a + 1 / 30 / inner)


def log_height_at_mode(a: Floats) -> Floats:
    """a log a − a − log Γ(a): the highest log density of the log of a Gamma(a) variable."""
    by_stirling = 0.5 * np.log(a) - LOG_ROOT_TWO_PI - stirling_remainder(a)
    return patch(by_stirling, a < STIRLING, lambda a: a * np.log(a) - a - special.gammaln(a), a)


def log_beta_height_at_mode(a: Floats, b: Floats) -> Floats:
    """The highest log density of the logit of a Beta(a, b) variable."""
    first, second, both = apply_to_each(log_height_at_mode, a, b, a + b)
    return first + second - both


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
    small, large = np.minimum(a, b), np.maximum(a, b)
    return branch(small < STIRLING, _log_beta_small, _log_beta_large, small, large)


def _log_beta_small(small: Floats, large: Floats) -> Floats:
    """log Γ(small) less a log rising factorial, for one small shape."""
    return special.gammaln(small) - log_rising(large, small)


def _log_beta_large(a: Floats, b: Floats) -> Floats:
    """By Stirling's series, for two large shapes."""
    return -(a * np.log1p(b / a) + b * np.log1p(a / b) + log_beta_height_at_mode(a, b))


@quiet
def log_choose(n: Floats, k: Floats) -> Floats:
    """The log of the binomial coefficient, for 0 ≤ k ≤ n."""
    return select((k == 0) | (k == n), 0.0, -np.log1p(n) - log_beta(k + 1.0, n - k + 1.0))


@quiet
def log1mexp(x: Floats) -> Floats:
    """log(1 − exp(x)), for x ≤ 0 (Mächler, 2012)."""
    return select(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def log_abs_expm1(x: Floats) -> Floats:
    """log |exp(x) − 1|, without overflow."""
    return np.maximum(x, 0.0) + np.log(-np.expm1(-np.abs(x)))


def log_add_exp(x: Floats, y: Floats) -> Floats:
    """log(exp x + exp y), several times as fast as `np.logaddexp`."""
    if np.all(y == -math.inf):
        return x
    # The gap between two infinities is NaN, and the exponential is slow where it underflows.
    return np.maximum(x, y) + np.log1p(np.exp(-np.fmin(np.abs(x - y), 700.0)))


@quiet
def logsumexp(x: Floats, axis: int = -1) -> Floats:
    """log Σ exp(x) along an axis: SciPy's function, without its overhead on each call."""
    top = np.minimum(np.maximum.reduce(x, axis, keepdims=True, initial=-_LARGEST), _LARGEST)
    return np.log(np.add.reduce(np.exp(x - top), axis)) + top.squeeze(axis)
