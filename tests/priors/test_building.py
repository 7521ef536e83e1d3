"""Eliciting, robustifying and approximating a prior."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import raiffa as rf

sizes = st.floats(-1.2, 9).map(lambda power: 10**power)
TWO_BETAS = rf.Mixture([rf.Beta(20, 60), rf.Beta(3, 2)], [0.7, 0.3])


def worst_miss(d, target):
    levels = np.linspace(0.001, 0.999, 200)
    return np.abs(d.cdf(target.ppf(levels)) - levels).max()


@given(sizes, sizes)
def test_two_quantiles_give_back_the_member(a, b):
    for d in (rf.Beta(a, a + b), rf.Gamma(shape=a, rate=b), rf.InverseGamma(shape=a, scale=b)):
        found = rf.elicit(type(d), quantiles={0.9: d.ppf(0.9), 0.2: d.ppf(0.2)})
        assert_allclose(found.parts, d.parts, rtol=1e-6)


@pytest.mark.parametrize(
    "d",
    [
        rf.Normal(mean=-1e6, sd=3),
        rf.LogNormal(mean_log=1, sd_log=2),
        rf.LogitNormal(mean_logit=1, sd_logit=2),
        rf.HalfCauchy(scale=5),
        rf.HalfNormal(scale=1e-9),
        rf.Exponential(rate=3),
    ],
)
def test_more_quantiles_than_parameters(d):
    found = rf.elicit(type(d), quantiles={q: d.ppf(q) for q in (0.1, 0.5, 0.8)})
    assert_allclose(found.parts, d.parts, rtol=1e-8)


@pytest.mark.parametrize(
    ("family", "quantiles", "message"),
    [
        (rf.Beta, {0.5: 0.2}, "at least 2"),
        (rf.Beta, {0.1: 0.4, 0.9: 0.2}, "rise"),
        (rf.Beta, {5: 0.1, 95: 0.4}, "between 0 and 1"),
        (rf.Beta, {0.1: 0.2, 0.9: 1}, "inside the range"),
        (rf.Gamma, {0.1: -1, 0.9: 1}, "inside the range"),
        (rf.Beta(1, 1), {0.1: 0.2, 0.9: 0.5}, "must be one of rf.Beta"),
    ],
)
def test_impossible_beliefs_are_refused(family, quantiles, message):
    with pytest.raises(rf.InputError, match=message):
        rf.elicit(family, quantiles=quantiles)


def test_the_vague_component_comes_last():
    robust = rf.robustify(TWO_BETAS, weight=0.2, vague=rf.Beta(1, 1))
    assert robust.components == (*TWO_BETAS.components, rf.Beta(1, 1))
    assert_allclose(robust.weights, [0.56, 0.24, 0.2])
    with pytest.raises(rf.InputError, match="weight must be from 0 to 1"):
        rf.robustify(TWO_BETAS, weight=20, vague=rf.Beta(1, 1))


@pytest.mark.parametrize(
    ("target", "family"),
    [
        (TWO_BETAS, rf.Beta),
        (rf.Mixture([rf.Gamma(shape=0.3, rate=1e6)]), rf.Gamma),
        (rf.Mixture(list(rf.Normal(mean=[0, 0, 90], sd=[1, 6, 0.1])), [5, 3, 2]), rf.Normal),
    ],
)
def test_a_mixture_of_the_family_is_recovered(target, family):
    found = rf.approximate(target, family)
    assert_allclose(found.weights, target.weights, atol=1e-4)
    assert worst_miss(found, target) < 1e-5


@pytest.mark.parametrize(
    ("target", "family"),
    [(rf.StudentT(df=3), rf.Normal), (stats.lognorm(0.7), rf.Gamma)],
)
def test_enough_components_are_chosen(target, family):
    assert worst_miss(rf.approximate(target, family), target) < 0.005


def test_a_few_outlying_draws_get_their_own_component():
    draws = rf.Mixture(list(rf.Normal(mean=[0, 1e4], sd=1)), [0.99, 0.01]).sample(4000, rng=1)
    assert rf.approximate(draws, rf.Normal).sf(100) == pytest.approx(np.mean(draws > 100), rel=0.1)


def test_draws_get_no_more_components_than_they_can_bear():
    draws = TWO_BETAS.sample(5000, rng=0)
    found = rf.approximate(draws, rf.Beta)
    assert len(found.components) == 2
    assert worst_miss(found, TWO_BETAS) < 0.02
    assert rf.approximate(draws[::-1], rf.Beta) == found
    assert len(rf.approximate(draws, rf.Beta, components=3).components) == 3


@pytest.mark.parametrize(
    ("source", "components", "message"),
    [
        (rf.Normal(mean=0, sd=1), None, "mass outside"),
        (rf.Beta([1, 2], 3), None, "only one continuous"),
        (np.linspace(0, 0.9, 50), None, "1 draws are not inside"),
        ([0.1, 0.2, 0.2], None, "10 distinct draws"),
        (rf.Beta(1, 2), 0, "at least 1"),
        (rf.Beta(1, 2), 500, "at most 12"),
    ],
)
def test_what_cannot_be_approximated_is_refused(source, components, message):
    with pytest.raises(rf.RaiffaError, match=message):
        rf.approximate(source, rf.Beta, components)


def test_a_distribution_beyond_the_range_of_doubles_is_refused_by_name():
    with pytest.raises(rf.AccuracyError, match="orders of magnitude"):
        rf.approximate(rf.LogNormal(mean_log=2000, sd_log=1), rf.Gamma)
