"""The classical results of conjugate analysis, reproduced through `fit`."""

import math

import numpy as np
import pytest
from scipy import stats

import raiffa as rf
from raiffa import Beta, Gamma, InverseGamma
from raiffa import likelihoods as lk

X = np.array([1, 3, 2, 6])
N, T, Q = 4, 12, 50
A, B = 2.5, 3.0
AGES = [9, 18, 21, 26, 14, 18, 22, 27, 15, 19, 22, 29, 15, 19, 24, 30, 16, 20, 24, 32]


def gamma(shape, rate):
    return Gamma(shape=shape, rate=rate)


def inverse(shape, scale):
    return InverseGamma(shape=shape, scale=scale)


@pytest.mark.parametrize(
    ("model", "values", "family", "kernel", "posterior"),
    [
        (lk.Bernoulli(), [1, 0, 1, 1], Beta, (3 + 1, N - 3 + 1), (A + 3, B + N - 3)),
        (lk.Normal(mean=0), X, inverse, (N / 2 - 1, Q / 2), (A + N / 2, B + Q / 2)),
        (lk.Maxwell(), X, gamma, (3 * N / 2 + 1, Q / 2), (A + 3 * N / 2, B + Q / 2)),
        (lk.Geometric(start=1), X, Beta, (N + 1, T - N + 1), (A + N, B + T - N)),
        (lk.Laplace(location=0), -X, inverse, (N - 1, T), (A + N, B + T)),
        (lk.Exponential(), X, gamma, (N + 1, T), (A + N, B + T)),
        (lk.Poisson(), X, gamma, (T + 1, N), (A + T, B + N)),
    ],
)
def test_kernels_and_posteriors(model, values, family, kernel, posterior):
    assert rf.fit(model, values, prior=rf.Flat()).posterior == family(*kernel)
    assert rf.fit(model, values, prior=family(A, B)).posterior == family(*posterior)


@pytest.mark.parametrize(("model", "least"), [(lk.Normal(mean=0), 3), (lk.Laplace(location=0), 2)])
def test_when_a_kernel_is_a_distribution(model, least):
    samples = X[: least - 1], X[:least], np.zeros(least)
    proper = [rf.fit(model, x, prior=rf.Flat()).posterior.is_proper for x in samples]
    assert proper == [False, True, False]


def test_maxwell_moments():
    distribution = lk.Maxwell().sampling(0.7)
    assert distribution.mean() == pytest.approx(2 * math.sqrt(2 / (math.pi * 0.7)), rel=1e-12)
    assert distribution.var() == pytest.approx((3 * math.pi - 8) / (math.pi * 0.7), rel=1e-12)


def test_weights_of_the_prior_mean():
    waits = rf.fit(lk.Geometric(start=1), X, prior=Beta(A, B))
    counts = rf.fit(lk.Poisson(), X, prior=gamma(A, B))
    assert (waits.prior_weight, waits.mle) == pytest.approx(((A + B) / (A + B + T), N / T))
    assert (counts.prior_weight, counts.mle) == pytest.approx((B / (B + N), T / N))


def test_the_reciprocal_of_a_laplace_scale_is_gamma():
    assert 1 / rf.fit(lk.Laplace(location=0), X, prior=inverse(A, B)).posterior == gamma(
        A + N, B + T
    )


def test_evidence_is_de_finettis_exchangeable_density():
    fit = rf.fit(lk.Exponential(), X, prior=gamma(1, 1))
    assert fit.log_evidence == pytest.approx(math.log(math.factorial(N) * (1 + T) ** -(N + 1)))


def test_priors_written_with_chi_squared():
    counts = rf.fit(lk.Poisson(), X, prior=rf.ChiSquared(5) / 3)
    assert counts.posterior.as_chi_squared() == pytest.approx((5 + 2 * T, 3 + 2 * N))
    spread = rf.fit(lk.Normal(mean=0), X, prior=7 / rf.ChiSquared(5))
    assert spread.posterior.as_chi_squared() == pytest.approx((5 + N, 7 + Q))
    assert spread.with_prior(0 / rf.ChiSquared(0)).posterior.as_chi_squared() == (N, Q)


@pytest.mark.parametrize(
    ("mean", "squares", "df", "interval", "digits"),
    [
        (22, 684, 20, (21.7762, 63.0368), 4),
        (21, 664, 20, (21.1395, 61.1936), 4),
        (None, 664, 19, (22.03, 65.63), 2),
    ],
)
def test_intervals_for_a_variance(mean, squares, df, interval, digits):
    variance = rf.fit(lk.Normal(mean=mean), AGES).marginal("variance")
    assert variance.as_chi_squared() == pytest.approx((df, squares))
    assert tuple(np.round(variance.interval(0.9), digits)) == interval
    pivot = squares / stats.chi2(df).ppf([0.95, 0.05])
    assert variance.interval(0.9) == pytest.approx(pivot, rel=1e-12)


def test_shortest_interval_for_a_variance():
    assert rf.fit(lk.Normal(mean=22), AGES).posterior.hdi(0.9) == pytest.approx(
        (18.84, 56.73), abs=5e-3
    )


def test_reference_intervals_for_a_mean_are_the_classical_ones():
    t = stats.ttest_1samp(AGES, 0).confidence_interval()
    assert rf.fit(lk.Normal(), AGES).marginal("mean").interval() == pytest.approx(t, rel=1e-12)
    z = stats.norm(21, 6 / math.sqrt(20)).interval(0.95)
    assert rf.fit(lk.Normal(sd=6), AGES).posterior.interval() == pytest.approx(z, rel=1e-12)


def test_moments_of_students_t():
    assert (rf.StudentT(df=5).mean(), rf.StudentT(df=5).var()) == (0, pytest.approx(5 / 3))
    assert rf.StudentT(df=2).var() == math.inf
    assert rf.StudentT(df=1e12).cdf(-1.5) == pytest.approx(stats.norm.cdf(-1.5), rel=1e-10)
