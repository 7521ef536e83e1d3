"""Log-gamma differences and log probabilities of counts against 50-digit references."""

import numpy as np
import pytest

from raiffa.numerics import counts, special
from tests.numerics.test_standard_families import draw_shape
from tests.reference import assert_accurate, mp

SWEEP = pytest.mark.parametrize("draws", [200, pytest.param(10_000, marks=pytest.mark.accuracy)])


def exactly(formula):
    """Compute from the inputs as they stand, with digits to spare for what cancels."""
    return mp.workdps(90)(lambda *inputs: formula(*map(mp.mpf, inputs)))


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def log_choose(n, k):
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


def poisson(k, mean):
    return k * mp.log(mean) - mean - mp.loggamma(k + 1)


def binomial(k, n, p):
    return log_choose(n, k) + k * mp.log(p) + (n - k) * mp.log1p(-p)


def negative_binomial(k, r, t):
    return log_choose(r + k - 1, k) - r * mp.log1p(mp.exp(-t)) - k * mp.log1p(mp.exp(t))


def beta_binomial(k, n, a, b):
    return log_choose(n, k) + log_beta(a + k, b + n - k) - log_beta(a, b)


def beta_negative_binomial(k, r, a, b):
    return log_choose(r + k - 1, k) + log_beta(a + r, b + k) - log_beta(a, b)


def differences(rng):
    a, b = draw_shape(rng), draw_shape(rng)
    yield special.log_beta, log_beta, a, b
    yield special.log_choose, log_choose, float(np.ceil(a) + np.floor(b)), float(np.floor(b))
    for k in b, -a * rng.random():
        yield special.log_rising, lambda a, k: mp.loggamma(a + k) - mp.loggamma(a), a, k
    yield special.log1mexp, lambda x: mp.log1p(-mp.exp(x)), -(10 ** rng.uniform(-30, 2.8))


def probabilities(rng):
    """Each distribution at a count within some sds of its mean, where the terms cancel the most."""
    a, b, r = draw_shape(rng), draw_shape(rng), draw_shape(rng)
    n, p = float(np.ceil(r)), a / (a + b) * 0.999

    def near(mean, variance, most=1e15):
        return float(np.clip(np.rint(mean + 4 * rng.normal() * np.sqrt(variance)), 0, most))

    yield counts.poisson_logpmf, poisson, near(a, a), a
    yield counts.binomial_logpmf, binomial, near(n * p, n * p * (1 - p), n), n, p
    k = near(n * a / (a + b), n * a * b / (a + b) ** 2 * (1 + n / (a + b)), n)
    yield counts.beta_binomial_logpmf, beta_binomial, k, n, a, b
    k = near(r * b / a, r * b / a * (1 + b / a))
    yield counts.negative_binomial_logpmf, negative_binomial, k, r, float(np.log(a / b))
    yield counts.beta_negative_binomial_logpmf, beta_negative_binomial, k, r, a, b
    yield counts.log_all_successes, lambda n, a, b: log_beta(a + n, b) - log_beta(a, b), r, a, b


@SWEEP
@pytest.mark.parametrize("cases", [differences, probabilities])
def test_random_arguments_agree_with_mpmath(cases, draws):
    rng = np.random.default_rng(draws)
    for same_function in zip(*(list(cases(rng)) for _ in range(draws)), strict=True):
        (function, *_), (formula, *_), *columns = zip(*same_function, strict=True)
        results = function(*map(np.array, columns))
        for result, *inputs in zip(results, *columns, strict=True):
            assert function(*inputs) == result
            assert_accurate(result, exactly(formula), *inputs)
            if cases is probabilities and result > -690:
                pmf = exactly(lambda *inputs, formula=formula: mp.exp(formula(*inputs)))
                assert_accurate(np.exp(result), pmf, *inputs)


def test_certain_and_impossible_counts():
    k = np.array([0.0, 1.0, 40.0, 100.0])
    certain = np.array([0, -np.inf, -np.inf, -np.inf])
    np.testing.assert_array_equal(counts.poisson_logpmf(k, 0.0), certain)
    np.testing.assert_array_equal(counts.binomial_logpmf(k, 100.0, 0.0), certain)
    np.testing.assert_array_equal(counts.binomial_logpmf(k, 100.0, 1.0), certain[::-1])
    np.testing.assert_array_equal(counts.negative_binomial_logpmf(k, 30.0, np.inf), certain)
    assert counts.beta_binomial_logpmf(0.0, 0.0, 0.3, 7.0) == 0


def test_logsumexp():
    x = np.array([[1000.0, 1000.0], [-np.inf, -np.inf], [-np.inf, 2.0], [np.inf, 0.0]])
    expected = [1000 + np.log(2), -np.inf, 2, np.inf]
    np.testing.assert_allclose(special.logsumexp(x), expected, rtol=1e-15)
    np.testing.assert_allclose(special.logsumexp(x.T, axis=0), expected, rtol=1e-15)
    assert special.logsumexp(x[0]) == expected[0]
