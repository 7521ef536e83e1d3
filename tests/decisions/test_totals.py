"""Sums and products of independent distributions, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import likelihoods as lk


def test_closed_forms_stay_closed():
    assert rf.total(rf.Normal(mean=1, sd=3), rf.Normal(mean=2, sd=4), 5) == rf.Normal(mean=8, sd=5)
    assert rf.total(rf.Exponential(rate=2), rf.Gamma(shape=3, rate=2)) == rf.Gamma(shape=4, rate=2)
    assert rf.total(rf.Poisson(2), rf.Poisson(3.5)) == rf.Poisson(5.5)
    coins = [rf.Binomial(trials=n, probability=0.3) for n in (2, 5)]
    assert rf.total(*coins) == rf.Binomial(trials=7, probability=0.3)
    factors = rf.LogNormal(mean_log=1, sd_log=3), rf.LogNormal(mean_log=2, sd_log=4)
    assert rf.product(*factors) == rf.LogNormal(mean_log=3, sd_log=5)
    assert rf.total(rf.Beta(2, 3)) == rf.product(rf.Beta(2, 3), 1) == rf.Beta(2, 3)


def test_a_sum_of_exponentials_is_hypoexponential():
    rates, x = np.array([1, 2.5, 4, 7, 30]), np.array([0.2, 1, 3, 20])
    weights = [np.prod([r / (r - own) for r in rates if r != own]) for own in rates]
    d = rf.total(*(rf.Exponential(rate=rate) for rate in rates))
    assert_allclose(d.sf(x), np.exp(-np.outer(x, rates)) @ weights, rtol=1e-8)
    assert_allclose([d.mean(), d.var()], [sum(1 / rates), sum(rates**-2.0)])


def test_a_sum_of_uniforms_is_irwin_hall():
    x = np.array([0.5, 1.3, 2, 3.7])
    assert_allclose(rf.total(*[rf.Uniform(0, 1)] * 4).cdf(x), stats.irwinhall(4).cdf(x), atol=1e-8)


def test_a_long_series_system():
    """Beta(a, b) × Beta(a + b, c) is Beta(a, b + c)."""
    d, twin = rf.product(*(rf.Beta(40 + k / 2, 0.5) for k in range(6))), rf.Beta(40, 3)
    assert_allclose([*d.interval(), d.mean(), d.std()], [*twin.interval(), twin.mean(), twin.std()])


def test_a_product_of_three_betas_by_nested_ratios():
    nested = rf.ratio(rf.ratio(rf.Beta(20, 2), 1 / rf.Beta(22, 1.5)), 1 / rf.Beta(23.5, 1))
    x = np.array([0.3, 0.6, 0.9])
    assert_allclose(nested.cdf(x), rf.Beta(20, 4.5).cdf(x), rtol=0, atol=1e-9)


def test_factors_of_both_signs():
    d = rf.product(rf.Normal(mean=0, sd=1), rf.Normal(mean=0, sd=1))
    x = np.array([0.1, 1, 8])
    assert_allclose(d.pdf(-x), special.k0(x) / np.pi, rtol=1e-8)
    assert_allclose(d.sf(x), [integrate.quad(special.k0, at, 60)[0] / np.pi for at in x], atol=1e-9)
    assert d.sf(d.isf(0.03)) == pytest.approx(0.03, abs=1e-9)
    shifted = rf.product(rf.Normal(mean=2, sd=1), rf.Uniform(-1, 3))
    assert_allclose([shifted.mean(), shifted.var()], [2, 5 * 7 / 3 - 4])
    bounded = rf.product(rf.Uniform(-1, 1), rf.Uniform(-1, 1))
    assert bounded.support() == (-1, 1)
    assert bounded.cdf(0.3) == pytest.approx((1.3 - 0.3 * np.log(0.3)) / 2, abs=1e-9)
    negative = rf.product(-rf.Beta(3, 2), rf.Beta(5, 1))
    assert negative.cdf(-0.4) == pytest.approx(rf.Beta(3, 3).sf(0.4), abs=1e-9)


def test_counts_and_atoms():
    count = rf.total(rf.Binomial(trials=3, probability=0.2), rf.Binomial(trials=2, probability=0.7))
    exact = np.convolve(stats.binom(3, 0.2).pmf(range(4)), stats.binom(2, 0.7).pmf(range(3)))
    assert_allclose(count.pmf(np.arange(6)), exact)
    claim = rf.product(rf.Binomial(trials=1, probability=0.25), rf.Exponential(rate=1))
    assert_allclose([claim.cdf(0), claim.sf(2), claim.mean()], [0.75, np.exp(-2) / 4, 0.25])
    assert_allclose(rf.product(rf.Beta(2, 2), np.array([0, 4])).mean(), [0, 2])


def test_what_is_refused():
    with pytest.raises(rf.InputError, match="at least one"):
        rf.total()
    with pytest.raises(rf.InputError, match="not list"):
        rf.product([rf.Beta(2, 2), rf.Beta(3, 3)])
    fit = rf.fit(lk.Normal(shared_variance=True), [1, 2, 4, 7], by=list("AABB"))
    means = [fit[key].marginal("mean") for key in "AB"]
    with pytest.raises(rf.InputError, match="not independent"):
        rf.total(means[0], 1, means[1])


def test_the_mode_of_a_series_system_is_not_in_its_extrapolated_tail():
    system = rf.product(rf.Beta(20, 2), rf.Beta(22, 1.5), rf.Beta(23.5, 1))
    assert system.mode() == pytest.approx(rf.Beta(20, 4.5).mode(), abs=1e-7)
