from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.inference.hierarchy.ranks.exact import independent_rank_probabilities


def test_exponential_waits_finish_in_the_orders_of_plackett_and_luce():
    rates, expected = np.array([1, 2, 2, 50, 1e-3]), np.zeros((5, 5))
    for order in map(list, permutations(range(5))):
        expected[order, range(5)] += np.prod(rates[order] / rates[order].cumsum())
    assert independent_rank_probabilities(rf.Exponential(rate=rates)) == pytest.approx(
        expected, abs=1e-7
    )


def test_equal_groups_take_every_rank_alike():
    assert independent_rank_probabilities(rf.Beta(np.full(300, 3.0), 0.5)) == pytest.approx(
        1 / 300, abs=1e-8
    )


def test_groups_that_do_not_overlap_are_in_order():
    fit = rf.fit(lk.Binomial(), [2e8, 1e8, 3e8], trials=[1e9] * 3, by=list("abc"))
    assert fit.ranks()["mean_rank"].to_list() == pytest.approx([2, 3, 1])
    assert fit.ranks(best="lowest").select("lower", "upper").rows() == [(2, 2), (1, 1), (3, 3)]


def test_pooled_ranks_allow_for_what_the_groups_share():
    """With a flat mean and a known sd, the groups are jointly normal."""
    values, errors = np.array([1.0, 3.0, 2.5, -1.0]), np.array([2.0, 0.5, 4.0, 1.0])
    prior = rf.Hierarchy(rf.Normal, mean=rf.Flat(), sd=1)
    fit = rf.fit(lk.Estimate(), values, standard_error=errors, by=list("abcd"), prior=prior)
    covariance = np.linalg.inv(np.diag(errors**-2) + np.eye(4) - 1 / 4)
    means, variances = covariance @ (values / errors**2), np.diag(covariance)
    gaps = np.sqrt(variances + variances[:, None] - 2 * covariance + np.eye(4))
    expected = stats.norm.cdf((means - means[:, None]) / gaps).sum(axis=1) + 0.5
    table = fit.ranks(0.8)
    assert table["mean_rank"].to_numpy() == pytest.approx(expected, abs=1e-6)

    draws = np.random.default_rng(0).multivariate_normal(means, covariance, 100_000)
    drawn = np.quantile(
        stats.rankdata(-draws, axis=1), [0.1, 0.5, 0.9], axis=0, method="inverted_cdf"
    )
    assert table.select("lower", "median_rank", "upper").to_numpy().T.tolist() == drawn.tolist()


def test_ranks_that_cannot_be_given_are_refused():
    many = rf.fit(lk.Poisson(), np.ones(3), by=np.arange(3), prior=rf.Hierarchy(rf.Gamma))
    several = rf.fit(lk.Normal(), [1, 2, 4, 3, 5, 9], by=list("aaabbb"))
    for ask, message in (
        (lambda: many.ranks(top=0), "top"),
        (many[0].ranks, "whole fit"),
        (several.ranks, "on="),
        (rf.fit(lk.Poisson(), [1]).ranks, "by="),
        (lambda: several.ranks(on="mean", best="top"), "unknown best"),
    ):
        with pytest.raises(rf.InputError, match=message):
            ask()
    assert several.ranks(on="mean")["median_rank"].to_list() == [2, 1]


def test_means_that_share_a_variance_are_ranked_by_pooled_t_tests():
    values = np.array([[1.0, 2.0], [2.5, 3.0], [0.5, 2.9]])
    fit = rf.fit(lk.Normal(shared_variance=True), values.ravel(), by=list("aabbcc"))
    means, sd = values.mean(axis=1), np.sqrt(values.var(axis=1, ddof=1).mean())
    expected = stats.t.cdf((means - means[:, None]) / sd, df=3).sum(axis=1) + 0.5
    assert fit.ranks()["mean_rank"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_angles_are_ranked_on_the_turn_about_each_direction():
    fit = rf.fit(lk.VonMises(concentration=1), [-0.5, 0.1, 2.0, 2.4], by=list("aabb"))
    a, b = (stats.vonmises(k, loc=d) for d, k in zip(*fit.posterior.params.values(), strict=True))
    (a_start, a_stop), (b_start, b_stop) = (d.mean() + np.array([-1, 1]) * np.pi for d in (a, b))
    b_is_above = 1 - integrate.quad(lambda x: a.pdf(x) * b.cdf(x), b_start, a_stop)[0]
    assert a_start < b_start < a_stop < b_stop
    assert fit.ranks()["mean_rank"][0] == pytest.approx(1 + b_is_above, abs=1e-6)


def test_the_chance_of_first_place_is_that_of_being_best():
    fit = rf.fit(lk.Binomial(), [3, 9, 5], trials=40, by=list("abc"))
    assert fit.ranks(top=1)["prob_top"].to_numpy() == pytest.approx(
        rf.prob_best(fit.posterior), abs=1e-6
    )
    assert fit.ranks(top=5)["prob_top"].to_numpy() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    ("size", "prior", "typical_trials"),
    [
        (300, rf.EmpiricalBayes(rf.Beta), 50),
        (300, None, 3),
        (300, None, 1e7),
        pytest.param(400, rf.Hierarchy(rf.Beta), 50, marks=pytest.mark.accuracy),
    ],
)
@pytest.mark.parametrize("best", ["highest", "lowest"])
def test_the_approximation_for_many_groups_is_near_the_exact_ranks(
    size, prior, typical_trials, best, monkeypatch
):
    rng = np.random.default_rng(0)
    trials = np.ceil(typical_trials * rng.lognormal(0, 1.2, size)).astype(int)
    successes = rng.binomial(trials, rng.beta(4, 36, size))
    fit = rf.fit(lk.Binomial(), successes, trials=trials, by=np.arange(size), prior=prior)
    exact = fit.ranks(best=best, top=10)
    monkeypatch.setattr("raiffa.inference.hierarchy.ranks.MOST_EXACT", 10)
    near = fit.ranks(best=best, top=10)
    allowed = {"mean_rank": size / 2000, "median_rank": 2, "lower": 2, "upper": 2, "prob_top": 2e-3}
    errors = {name: (near[name] - exact[name]).abs().max() for name in allowed}
    assert all(errors[name] <= most for name, most in allowed.items()), errors
    assert "within about 0.01" in near["note"][0]


def test_a_hundred_thousand_groups_of_two_kinds():
    """Each group's rank is its share of the others above it, which has a closed form."""
    size, gap = 100_000, 1.0
    values = gap * (np.arange(size) % 2)
    table = rf.fit(lk.Normal(sd=1), values, by=np.arange(size)).ranks(top=100)
    beaten = stats.norm.cdf(gap / np.sqrt(2))
    assert table["mean_rank"][0] == pytest.approx(0.5 + size * (0.5 + beaten) / 2, abs=0.1)
    z = stats.norm.isf(0.025)
    assert table["lower"][0] == pytest.approx(size * (0.025 + stats.norm.sf(z - gap)) / 2, abs=3)
    assert table["prob_top"].sum() == pytest.approx(100, rel=1e-3)


def regression(x, y, standard_error, predictors):
    data = pl.DataFrame({"study": np.arange(len(x)), "x": x, "y": y, "se": standard_error})
    prior = rf.Hierarchy(rf.Normal, predictors=predictors, sd=rf.HalfNormal(scale=0.3))
    return rf.fit(lk.Estimate(), "y", standard_error="se", by="study", data=data, prior=prior)


def simulated_ranks(fit, count):
    return 1 + (-fit.analysis.sample((count,), np.random.default_rng(0))).argsort().argsort()


@pytest.mark.parametrize("predictors", [["x"], ["x", "x > 2"]])
def test_a_meta_regression_is_ranked_and_compared_to_the_stated_accuracy(predictors):
    fit = regression(np.arange(6), [0.1, 0, 0.3, 0.2, 0.5, 0.3], 0.2, predictors)
    ranks, compared, drawn = fit.ranks(top=2), rf.compare(fit), simulated_ranks(fit, 500_000)
    assert ranks["note"][0] == "probabilities are within 0.002"
    assert ranks["prob_top"].to_numpy() == pytest.approx((drawn <= 2).mean(axis=0), abs=0.003)
    assert compared["prob_best"].to_numpy() == pytest.approx((drawn == 1).mean(axis=0), abs=0.003)
    assert ("within 0.002" in (compared["note"][0] or "")) == (len(predictors) > 1)


def test_ranks_of_many_groups_allow_for_an_uncertain_slope_and_spread(monkeypatch):
    """The groups are alike but for the slope, whose very sign is in doubt."""
    monkeypatch.setattr("raiffa.inference.hierarchy.ranks.MOST_EXACT", 10)
    rng = np.random.default_rng(1)
    x, errors = rng.normal(size=1000), rng.lognormal(-1.5, 0.6, 1000)
    fit = regression(x, rng.normal(0.004 * x, errors), errors, ["x"])
    table, drawn = fit.ranks(), simulated_ranks(fit, 5000)
    for column, level in ("lower", 0.025), ("upper", 0.975):
        end = table[column].to_numpy()
        misses = (drawn < end - 1).mean(axis=0) - level, level - (drawn <= end + 1).mean(axis=0)
        assert np.max(misses) < 0.01 + 0.006  # The second term is for the simulation.
