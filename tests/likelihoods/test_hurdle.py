"""The hurdle likelihood, and the expected value of it and of a log-normal."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import likelihoods as lk

SPENT = np.array([0] * 12 + [12, 48, 7, 31, 22, 95, 16])
LEVELS = np.array([1e-6, 0.025, 0.5, 0.975])


def average(f, distribution):
    """E[f(X)], by Gauss-Hermite on the normal score of X."""
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    x = np.where(z < 0, distribution.ppf(special.ndtr(z)), distribution.isf(special.ndtr(-z)))
    return f(x) @ weights / weights.sum()


def test_each_part_takes_any_prior_of_its_own():
    priors = rf.Mixture([rf.Beta(1, 9), rf.Beta(5, 5)]), rf.HalfNormal(scale=1)
    fit = rf.fit(lk.Hurdle(lk.Exponential()), SPENT, prior=priors)
    chance = rf.fit(lk.Bernoulli(), SPENT > 0, prior=priors[0])
    size = rf.fit(lk.Exponential(), SPENT[SPENT > 0], prior=priors[1])
    assert fit.marginal("probability_nonzero") == chance.posterior
    assert fit.posterior.marginal("rate").mean() == pytest.approx(size.posterior.mean())
    assert fit.log_evidence == pytest.approx(chance.log_evidence + size.log_evidence)
    assert fit.mle == pytest.approx({"probability_nonzero": 7 / 19, "rate": 7 / 231})


def test_the_joint_posterior():
    posterior = rf.fit(lk.Hurdle(lk.Normal()), SPENT).posterior
    chance, rest = posterior.factors
    expected = chance.logpdf(0.3) + rest.logpdf(30, 900)
    assert posterior.logpdf(0.3, variance=900, mean=30) == pytest.approx(expected)
    assert list(posterior.sample(3, rng=0)) == ["probability_nonzero", "mean", "variance"]


def test_a_group_of_zeros_still_teaches_the_probability():
    table = rf.fit(lk.Hurdle(lk.LogNormal()), [0, 0, 3, 5, 0], by=list("aabbb")).summary()
    assert table["mean"][:3].to_list() == [pytest.approx(0.5 / 3), None, None]


def test_a_fit_is_saved_with_its_pair_of_priors(tmp_path):
    fit = rf.fit(lk.Hurdle(lk.LogNormal(sd_log=1)), SPENT, prior=(rf.Beta(1, 2), None))
    for each in fit, fit.with_prior(fit.posterior):
        each.save(tmp_path / "fit.parquet")
        assert rf.load(tmp_path / "fit.parquet").posterior == each.posterior


@pytest.mark.parametrize("positive", [lk.Exponential(), lk.Normal(), lk.LogNormal(sd_log=0.8)])
def test_the_expected_value_is_the_chance_times_that_of_the_rest(positive):
    likelihood = lk.Hurdle(positive)
    posterior = rf.fit(likelihood, SPENT).posterior
    distribution, size = (
        likelihood.expectation(posterior),
        positive.expectation(posterior.factors[1]),
    )
    x = distribution.ppf(LEVELS)
    cdf = average(lambda p: size.cdf(x[:, None] / p), stats.beta(7.5, 12.5))
    assert cdf == pytest.approx(LEVELS, abs=1e-9)
    assert distribution.mean() == pytest.approx(7.5 / 20 * size.mean())


@pytest.mark.parametrize("n", [2, 7, 100_000])
def test_the_expected_value_of_a_log_normal(n):
    posterior = rf.fit(lk.Normal(), rf.Moments(n=n, mean=3, sd=0.9)).posterior
    distribution = lk.LogNormal().expectation(posterior)
    log_variance = posterior.marginal("variance").log()
    for level, w in zip(LEVELS[:3], distribution.log().ppf(LEVELS[:3]), strict=True):

        def term(t, w=w):
            score = (w - 3 - np.exp(t) / 2) / np.sqrt(np.exp(t) / n)
            return log_variance.pdf(t) * special.ndtr(score)

        ends = log_variance.ppf(1e-13), min(log_variance.isf(1e-13), 8)
        assert integrate.quad(term, *ends, epsabs=1e-11)[0] == pytest.approx(level, abs=1e-9)
    assert distribution.mean() == np.inf
    assert lk.LogNormal().expectation((3, 2)) == pytest.approx(np.exp(4))


def test_log_normals_of_known_median_are_ranked_by_their_variances():
    fit = rf.fit(lk.LogNormal(mean_log=1), [2, 9, 0.1], by=list("AAB"))
    arms = fit.likelihood.expectation(fit.posterior)
    assert rf.prob_best(arms) == pytest.approx(rf.prob_best(fit.posterior), abs=1e-9)
    assert rf.prob_greater(*arms) == pytest.approx(rf.prob_greater(*fit.posterior), abs=1e-9)


def test_revenue_is_compared_though_its_mean_is_infinite():
    likelihood, rows = lk.Hurdle(lk.LogNormal()), np.r_[SPENT, 1.5 * SPENT]
    fit = rf.fit(likelihood, rows, by=np.repeat(["A", "B"], len(SPENT)))
    row = rf.compare(fit, baseline="A", trust_model=True).row(1, named=True)
    assert (row["mean"], row["expected_loss"]) == (np.inf, np.inf)
    assert row["lift"] == pytest.approx(0.5, abs=1e-8)
    assert (1 + row["lift_lower"]) * (1 + row["lift_upper"]) == pytest.approx(1.5**2)
    assert row["prob_best"] == pytest.approx(row["prob_beats_baseline"], abs=1e-9)


def test_refusals():
    for positive in None, lk.Poisson(), lk.Estimate(), lk.Hurdle(lk.Exponential()), rf.Beta(1, 1):
        with pytest.raises(rf.InputError, match="Hurdle takes"):
            lk.Hurdle(positive)
    with pytest.raises(rf.InputError, match="is a pair"):
        rf.fit(lk.Hurdle(lk.Exponential()), SPENT, prior=rf.Beta(1, 1))
    with pytest.raises(rf.DataError, match="0, or more than 0"):
        rf.fit(lk.Hurdle(lk.LogNormal()), [0, -1])
    assert rf.fit(lk.Hurdle(lk.Geometric(start=1)), [0, 2]).predictive().pmf(0) == pytest.approx(
        0.5
    )


def test_groups_with_too_few_nonzero_values_are_compared_as_nulls():
    data = pl.DataFrame({"arm": ["A", "A", "B", "B"], "spent": [0.0, 11.0, 0.0, 0.0]})
    fit = rf.fit(lk.Hurdle(lk.Normal()), "spent", data=data, by="arm")
    assert rf.compare(fit, "arm", baseline="A", trust_model=True)["prob_best"].is_null().all()
