"""Dirichlet shares, their counts and their mean score."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import BSpline

import raiffa as rf
from raiffa.distributions.joint.mean_score import mean_score

ALPHA = [2, 0.5, 3.25]


def test_the_density_and_the_marginals():
    d, x = rf.Dirichlet(ALPHA), [0.2, 0.1, 0.7]
    assert d.logpdf(x) == pytest.approx(stats.dirichlet(ALPHA).logpdf(x), rel=1e-13)
    assert d.logpdf([0.2, 0.2, 0.7]) == -np.inf
    assert d.marginal(1) == rf.Beta(0.5, 5.25)
    assert rf.Dirichlet([1e12, 1e-3, 2e-3]).marginal(0) == rf.Beta(1e12, 3e-3)
    assert rf.Dirichlet([ALPHA, [1, 1, 1]])[1] == rf.Dirichlet([1, 1, 1])


def test_counts_have_the_probabilities_that_scipy_gives():
    d = rf.DirichletMultinomial(trials=4, alpha=ALPHA)
    counts = np.array([k for k in product(range(5), repeat=3) if sum(k) == 4])
    assert_allclose(d.pmf(counts), stats.dirichlet_multinomial(ALPHA, 4).pmf(counts), rtol=1e-12)
    assert d.pmf([1, 1, 1]) == d.pmf([5, -1, 0]) == d.pmf([1.5, 1.5, 1]) == 0
    assert d.marginal(0).pmf(2) == pytest.approx(d.pmf(counts)[counts[:, 0] == 2].sum())


@pytest.mark.parametrize(
    "d",
    [
        rf.Dirichlet(ALPHA),
        rf.Dirichlet([1e-4, 2e-4, 1e-4]),
        rf.DirichletMultinomial(trials=2, alpha=ALPHA),
    ],
)
def test_samples_have_the_right_means(d):
    assert_allclose(d.sample(20_000, rng=1).mean(axis=0), d.mean(), atol=0.02)


def test_a_categorical_takes_and_gives_labels():
    d = rf.Categorical(["bus", 5], probabilities=[[0.25, 0.75], [1, 0]])
    assert d.pmf([["bus"], ["5"], [5.0]]).tolist() == [[0.25, 1], [0.75, 0], [0.75, 0]]
    assert d.mode().tolist() == [5, "bus"]
    assert (d.sample(4000, rng=1) == "bus").mean(axis=0) == pytest.approx([0.25, 1], abs=0.03)
    with pytest.raises(rf.InputError, match="unknown category 'boat'"):
        d.pmf("boat")


@pytest.mark.parametrize("counts", [[1, 1, 1, 1, 1], [1, 2, 9, 1, 3], [4, 1, 1, 1, 12]])
def test_the_mean_score_of_whole_alphas_is_a_spline(counts):
    scores = np.array([1, 2, 3.5, 4, 5])
    knots, x = np.repeat(scores, counts), np.linspace(1.25, 4.75, 15)
    spline, height = BSpline.basis_element(knots), (len(knots) - 1) / 4
    d = mean_score(rf.Dirichlet(counts), scores)
    assert_allclose(d.pdf(x), height * spline(x), rtol=1e-10)
    assert_allclose(d.cdf(x), [height * spline.integrate(1, end) for end in x], atol=1e-11)


@pytest.mark.parametrize(
    ("low", "high"), [(1e-3, 2e-3), (0.3, 0.4), (1, 1e6), (0.01, 30), (40, 7), (3e9, 1e9)]
)
def test_two_distinct_scores_make_a_beta(low, high):
    shares = rf.Dirichlet([low / 4, high / 2, 3 * low / 4, high / 2])
    found = mean_score(shares, np.array([0, 1, 0, 1])).unconstrained()[0]
    exact, levels = rf.Beta(high, low).logit(), np.array([1e-30, 1e-4, 0.3, 0.6])
    z = np.r_[exact.ppf(levels), exact.isf(levels)]
    for method in ("logpdf", "logcdf", "logsf"):
        assert_allclose(getattr(found, method)(z), getattr(exact, method)(z), rtol=0, atol=2e-9)
    assert_allclose(exact.cdf(found.ppf(levels)), levels, rtol=1e-8)


@pytest.mark.parametrize("alpha", [(0.5, 0.5, 0.5), (0.5, 300.5, 0.5), (20.5, 0.5, 3.5)])
@pytest.mark.parametrize("t", [0.2, 0.399, 0.4, 0.7])
def test_three_scores_against_integration(alpha, t):
    low, middle, top = alpha

    def below(level):
        """The top share at a level, and then the chance that the middle one leaves Y ≤ t."""
        share = stats.beta.ppf(float(level), top, low + middle)
        return stats.beta.cdf((t - share) / (0.4 * (1 - share)), middle, low)

    cuts = stats.beta.cdf([0, max(0, (t - 0.4) / 0.6), t], top, low + middle)
    with mp.workdps(12):
        expected = float(mp.quad(below, list(cuts)))
    d = mean_score(rf.Dirichlet(alpha), np.array([0, 0.4, 1]))
    assert d.cdf(t) == pytest.approx(expected, abs=1e-9)


def test_scores_with_a_pole_in_their_density_can_be_compared():
    d = mean_score(rf.Dirichlet([0.5, 1.5, 0.5]), np.array([1, 2, 3]))
    assert_allclose(rf.prob_best([d, d]), 0.5, atol=1e-9)


def test_the_mean_score_is_batched_and_has_exact_moments():
    alpha, scores = np.array([[2, 0.5, 3], [40, 9, 1]]), np.array([1.0, 2, 7])
    d = mean_score(rf.Dirichlet(alpha), scores)
    for member, shares in zip(d, map(stats.dirichlet, alpha), strict=True):
        assert member.mean() == pytest.approx(shares.mean() @ scores)
        assert member.var() == pytest.approx(scores @ shares.cov() @ scores)
        assert stats.kstest(member.sample(500, rng=1), member.cdf).pvalue > 0.01
    assert_allclose(d.cdf(np.array(d.interval(0.9))), [[0.05] * 2, [0.95] * 2], atol=1e-10)
