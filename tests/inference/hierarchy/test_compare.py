"""Pooled arms against a direct integral over the hyperparameters and both arms."""

import numpy as np
import pytest
from scipy import special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.inference.hierarchy.reference import panels

LEVELS = [0.5, 0.025, 0.975]
ENDS = ("", "_lower", "_upper")


class TwoLogits:
    """Two binomial arms with normal logits, of mean Normal(−1, 1) and sd HalfNormal(0.5).

    Given the sd, the first logit is normal, and so is the second given the first.
    """

    def __init__(self, successes, trials):
        sd, d_sd = panels(np.r_[0, np.geomspace(1e-3, 0.5, 7), 1, 2, 3.2], 8)
        score, d_score = panels(np.linspace(-7, 7, 22), 8)
        variance = (1 + sd * sd)[:, None]
        self.first = -1 + np.sqrt(variance) * score
        self.mean, self.sd = -1 + (self.first + 1) / variance, np.sqrt(variance - 1 / variance)
        self.kernels = list(zip(successes, trials, strict=True))
        prior = np.outer(stats.norm.pdf(2 * sd) * d_sd, stats.norm.pdf(score) * d_score)
        self.weights = prior * self.likelihood(self.first, 0)
        self.total = self.below(np.ones(self.first.shape))

    def likelihood(self, z, arm):
        k, n = self.kernels[arm]
        return np.exp(k * z - n * np.logaddexp(0, z))

    def below(self, bound, f=lambda z: 1.0):
        """The integral of f(second logit), where the second probability is below the bound."""
        top = np.clip((special.logit(np.clip(bound, 0, 1)) - self.mean) / self.sd, -8, 8)
        share, d_share = panels(np.linspace(0, 1, 9), 8)
        score = -8 + (top[..., None] + 8) * share
        z = self.mean[..., None] + self.sd[..., None] * score
        terms = np.exp(-score * score / 2) * self.likelihood(z, 1) * f(z)
        return (self.weights * (top + 8) * (terms @ d_share)).sum()


def test_a_logit_normal_hierarchy_keeps_the_promise(within):
    successes, trials = [1, 4], [9, 10]
    prior = rf.Hierarchy(
        rf.LogitNormal, mean_logit=rf.Normal(mean=-1, sd=1), sd_logit=rf.HalfNormal(scale=0.5)
    )
    fit = rf.fit(lk.Binomial(), successes, trials=trials, by=["A", "B"], prior=prior)
    row, exact = rf.compare(fit, baseline="A").row(1, named=True), TwoLogits(successes, trials)
    first = special.expit(exact.first)
    loses = exact.below(first) / exact.total
    errors = [row["prob_best"] - (1 - loses), row["prob_beats_baseline"] - (1 - loses)]
    for end, level in zip(ENDS, LEVELS, strict=True):
        errors += [exact.below(first + row["difference" + end]) / exact.total - level]
        errors += [exact.below(first * (1 + row["lift" + end])) / exact.total - level]
    loss = exact.below(first, lambda z: first[..., None] - special.expit(z)) / exact.total
    errors += [(row["expected_loss"] - loss) / fit.posterior.std().min()]
    within("hierarchies, comparisons", np.abs(errors).max(), 1e-7)


def test_the_lift_of_pooled_rates_is_a_mixture_of_beta_primes():
    """With a known shape, the ratio of two gamma posteriors is a scaled beta prime."""
    counts, exposure = np.array([0, 3]), np.array([40.0, 5.0])
    prior = rf.Hierarchy(rf.Gamma, shape=0.05, rate=rf.LogNormal(mean_log=0, sd_log=1))
    fit = rf.fit(lk.Poisson(), counts, exposure=exposure, by=["A", "B"], prior=prior)
    row = rf.compare(fit, baseline="A").row(1, named=True)
    log_rate = np.linspace(-9, 9, 181)[:, None]
    rates, shapes = np.exp(log_rate) + exposure, 0.05 + counts
    weights = np.exp(-(log_rate[:, 0] ** 2) / 2 + (0.05 * log_rate - shapes * np.log(rates)).sum(1))
    given = stats.betaprime(*shapes[::-1], scale=rates[:, 0] / rates[:, 1])
    found = [np.average(given.cdf(1 + row["lift" + end]), weights=weights) for end in ENDS]
    assert found == pytest.approx(LEVELS, abs=1e-7)


def test_arms_with_no_successes_are_compared_where_their_rates_underflow():
    """Under a Beta(α, 1) population, a rate after no successes in n trials is Beta(α, 1 + n)."""
    prior = rf.Hierarchy(rf.Beta, alpha=rf.LogNormal(mean_log=-4, sd_log=1), beta=1)
    fit = rf.fit(lk.Binomial(), [0, 0], trials=[30, 50], by=["A", "B"], prior=prior)
    row = rf.compare(fit, baseline="A").row(1, named=True)
    log_alpha = np.linspace(-11, 3, 57)[:, None]
    alpha = np.exp(log_alpha)
    log_evidence = sum(special.betaln(alpha, 1 + n) + log_alpha for n in (30, 50))
    weights = np.exp(log_evidence - (log_alpha + 4) ** 2 / 2)[:, 0]
    a, b = rf.Beta(alpha[:, 0], 31), rf.Beta(alpha[:, 0], 51)
    assert row["prob_best"] == pytest.approx(
        np.average(rf.prob_greater(b, a), weights=weights), abs=1e-7
    )
    z, dz = panels(np.r_[-np.geomspace(1e7, 20, 40), np.arange(-19.0, 0)], 8)
    below = stats.beta.cdf(np.exp(z) + row["difference_upper"], alpha, 51)
    density = np.exp(alpha * z + 30 * np.log1p(-np.exp(z)) - special.betaln(alpha, 31))
    assert np.average((density * below) @ dz, weights=weights) == pytest.approx(0.975, abs=1e-7)


def test_the_loss_of_an_arm_whose_mean_is_infinite():
    """Mean lives are inverse gamma. The first arm has no failure, and a shape of less than 1."""
    prior = rf.Hierarchy(rf.Gamma, shape=0.5, rate=rf.LogNormal(mean_log=0, sd_log=0.5))
    fit = rf.fit(lk.Exponential(), [2, 1, 3], events=[0, 1, 1], by=list("ABB"), prior=prior)
    losses = rf.compare(fit)["expected_loss"]
    log_rate = np.linspace(-4, 4, 41)[:, None]
    rate, (z, dz) = np.exp(log_rate), panels(np.linspace(-8, 24, 33))
    weights = np.exp(-2 * log_rate**2) * rate / (rate + 2) ** 0.5 / (rate + 4) ** 2.5
    between = stats.invgamma.cdf(np.exp(z), 0.5, scale=rate + 2)
    between *= stats.invgamma.sf(np.exp(z), 2.5, scale=rate + 4)
    loss = np.average(between @ (np.exp(z) * dz), weights=weights[:, 0])
    assert losses.to_list() == [pytest.approx(loss, rel=1e-6), np.inf]


def test_one_huge_study_among_small_ones_is_compared_and_ranked():
    values, errors = np.array([0.1, 0.8, -0.5]), np.array([0.002, 0.4, 0.5])
    prior = rf.Hierarchy(rf.Normal, mean=rf.Flat(), sd=rf.HalfNormal(scale=0.5))
    fit = rf.fit(lk.Estimate(), values, standard_error=errors, by=[0, 1, 2], prior=prior)

    # Given the sd, a study is best with the orthant probability of its two differences.
    sd, d_sd = panels(np.r_[0, np.geomspace(1e-3, 3.2, 14)], 8)
    weights, chances = [], []
    for tau in sd:
        population = (np.eye(3) - 1 / 3) / tau**2
        covariance = np.linalg.inv(population + np.diag(errors**-2))
        mean, precisions = covariance @ (values / errors**2), 1 / (errors**2 + tau**2)
        misfit = precisions @ (values - precisions @ values / precisions.sum()) ** 2
        weights.append(np.sqrt(precisions.prod() / precisions.sum()) * np.exp(-misfit / 2))
        gaps = np.array([[-1, 1, 0], [-1, 0, 1]])
        normal = stats.multivariate_normal(gaps @ mean, gaps @ covariance @ gaps.T)
        chances.append(normal.cdf([0, 0]))
    expected = np.average(chances, weights=weights * d_sd * stats.norm.pdf(2 * sd))
    assert rf.compare(fit)["prob_best"][0] == pytest.approx(expected, abs=1e-6)
    assert fit.ranks(top=1)["prob_top"][0] == pytest.approx(expected, abs=1e-6)


def test_a_loss_is_found_beside_an_arm_that_is_all_but_known():
    def losses(error):
        prior = rf.Hierarchy(rf.Normal, mean=rf.Flat(), sd=rf.HalfNormal(scale=10))
        values, errors = [0.1, 0.5, 3, -40], [error, 0.1, 10, 10]
        fit = rf.fit(lk.Estimate(), values, standard_error=errors, by=range(4), prior=prior)
        return rf.compare(fit)["expected_loss"].to_numpy()

    assert losses(1e-6) == pytest.approx(losses(1e-3), rel=1e-5)
