import numpy as np
import pytest
from scipy.special import digamma

import raiffa as rf
from raiffa import likelihoods as lk

COUNTS, SIZES = np.array([0, 4, 19, 7, 2, 30]), np.array([20, 25, 40, 31, 50, 90])
KEYS = np.arange(6)


@pytest.mark.parametrize(
    ("family", "likelihood", "companions"),
    [
        (rf.Beta, lk.Binomial(), {"trials": SIZES}),
        (rf.LogitNormal, lk.Binomial(), {"trials": SIZES}),
        (rf.Gamma, lk.Poisson(), {"exposure": SIZES * 1e-9}),
        (rf.LogNormal, lk.Poisson(), {"exposure": SIZES}),
        (rf.Normal, lk.Estimate(), {"standard_error": SIZES / 10}),
        (rf.InverseGamma, lk.Normal(mean=-1), {}),
    ],
)
def test_no_neighbour_has_more_evidence(family, likelihood, companions):
    fit = rf.fit(likelihood, COUNTS, by=KEYS, prior=rf.EmpiricalBayes(family), **companions)
    found = fit.prior.params
    assert type(fit.prior) is family
    assert fit.log_evidence == pytest.approx(fit.with_prior(fit.prior).log_evidence.sum())
    for name, value in found.items():
        below, above = (
            fit.with_prior(family(**{**found, name: value * factor})).log_evidence.sum()
            for factor in (1 - 1e-4, 1 + 1e-4)
        )
        assert max(below, above) < fit.log_evidence


def test_equal_standard_errors_give_the_moment_estimates():
    fit = rf.fit(lk.Normal(sd=2), COUNTS + 1e9, by=KEYS, prior=rf.EmpiricalBayes(rf.Normal))
    assert fit.prior.mean() - 1e9 == pytest.approx(COUNTS.mean(), abs=1e-5)
    assert fit.prior.var() == pytest.approx(COUNTS.var() - 4, rel=1e-6)
    assert fit.prior_weight == pytest.approx(4 / COUNTS.var(), rel=1e-6)


def test_each_pool_has_a_prior_of_its_own():
    keys = {"site": np.repeat([1, 2], 6), "unit": np.tile(KEYS, 2)}
    prior = rf.EmpiricalBayes(rf.Beta)
    counts, sizes = np.r_[COUNTS, SIZES - COUNTS], np.tile(SIZES, 2)
    fit = rf.fit(lk.Binomial(), counts, trials=sizes, by=keys, pool="unit", prior=prior)
    first, second = fit[1, 0].prior, fit[2, 0].prior
    assert first.parts == pytest.approx(second.parts[::-1], rel=1e-6)
    assert fit.new_group[1] == second
    assert fit[2, 3].predictive(trials=9).mean() == pytest.approx(9 * fit.posterior.mean()[9])


@pytest.mark.parametrize(
    ("successes", "trials", "reason"),
    [
        ([10, 11, 9], [200] * 3, "no more than chance"),
        ([1e9, 1e9], [1e10] * 2, "no more than chance"),
        ([9000, 9001] * 5000, [90_000] * 10_000, "no more than chance"),
        ([0, 0, 0], [10, 20, 30], "same extreme"),
        ([5, 9], [5, 9], "same extreme"),
        ([0, 9, 0], [5, 9, 7], "spread apart"),
        ([0, 1, 1], [1, 1, 1], "no maximum"),
        ([3, 0], [9, 0], "fewer than two"),
    ],
)
@pytest.mark.parametrize("family", [rf.Beta, rf.LogitNormal])
def test_an_optimum_on_the_boundary_recommends_a_hierarchy(family, successes, trials, reason):
    with pytest.raises(ValueError, match=f"{reason}.*Hierarchy"):
        rf.fit(
            lk.Binomial(),
            successes,
            trials=trials,
            by=np.arange(len(trials)),
            prior=rf.EmpiricalBayes(family),
        )


@pytest.mark.parametrize("copies", [1, 200, 5000])
def test_the_gradient_vanishes_however_many_groups_there_are(copies):
    """The mean of the groups that have many trials is far from the pooled rate of the rest."""
    count = copies * np.array([30, 10, 10, 15, 10, 5, 2, 3, 2])
    hits, trials = np.array([[0, 1, 1, 2, 3, 4, 18, 25, 33], [2, 2, 10, 10, 10, 10, 100, 100, 100]])
    rows = {"trials": trials.repeat(count), "by": np.arange(count.sum())}
    fit = rf.fit(lk.Binomial(), hits.repeat(count), **rows, prior=rf.EmpiricalBayes(rf.Beta))
    alpha, beta = fit.prior.parts
    both = digamma(alpha + beta) - digamma(alpha + beta + trials)
    for shape, seen in ((alpha, hits), (beta, trials - hits)):
        slope = shape * (digamma(shape + seen) - digamma(shape) + both)
        assert np.average(slope, weights=count) == pytest.approx(0, abs=1e-8)


def test_a_comparison_of_a_few_groups_warns_of_its_certainty():
    counts, prior = [0, 2, 9, 21, 5, 14], rf.EmpiricalBayes(rf.Gamma)
    fit = rf.fit(lk.Poisson(), counts, by=list("abcdef"), prior=prior)
    assert "overstates the certainty: use a Hierarchy" in rf.compare(fit)["note"][0]
    assert fit.summary()["note"][0] is None


@pytest.mark.parametrize(
    ("likelihood", "family"),
    [
        (lk.Poisson(), rf.Gamma),
        (lk.Poisson(), rf.LogNormal),
        (lk.Normal(mean=0), rf.InverseGamma),
        (lk.Geometric(start=0), rf.Beta),
        (lk.Geometric(start=0), rf.LogitNormal),
        (lk.Normal(sd=1), rf.Normal),
    ],
)
def test_in_every_family_a_pool_with_no_maximum_spares_the_others(likelihood, family):
    keys, prior = {"site": list("xxxyyy"), "ward": list("abcabc")}, rf.EmpiricalBayes(family)
    fit = rf.fit(likelihood, [2, 900, 41, 5, 5, 5], by=keys, pool="ward", prior=prior)
    alone = rf.fit(likelihood, [2, 900, 41], by=list("abc"), prior=prior)
    medians = fit.summary()["median"].to_list()
    assert medians[:3] == pytest.approx(alone.summary()["median"].to_list(), rel=1e-5)
    assert medians[3:] == [None] * 3
    assert fit.population()["median"].null_count() == 3
