"""Mixtures, against sums over SciPy's distributions."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import raiffa as rf

shapes = st.floats(-2, 6).map(lambda power: 10**power)
BIMODAL = rf.Mixture([rf.Beta(20, 80), rf.Beta(70, 30)], weights=[0.6, 0.4])
SPIKED = rf.Mixture([rf.PointMass(1), rf.Normal(mean=0, sd=1), rf.PointMass(-3)], [0.3, 0.6, 0.1])


def test_formulas_are_weighted_sums():
    peer = stats.Mixture(
        [stats.Normal(mu=-1, sigma=2), stats.Uniform(a=0, b=3)], weights=[0.7, 0.3]
    )
    d, x = rf.Mixture([rf.Normal(mean=-1, sd=2), rf.Uniform(0, 3)], [7, 3]), np.linspace(-9, 9, 20)
    assert_allclose([d.pdf(x), d.cdf(x), d.sf(x)], [peer.pdf(x), peer.cdf(x), peer.ccdf(x)], 1e-12)
    assert_allclose(
        [d.mean(), d.var(), d.moment(3)], [peer.mean(), peer.variance(), peer.moment(3)]
    )
    assert_allclose(d.ppf([0.01, 0.6, 0.9]), peer.icdf([0.01, 0.6, 0.9]), rtol=1e-10)


@given(st.lists(st.tuples(shapes, shapes, st.floats(1e-6, 1)), min_size=2, max_size=4))
def test_quantiles_have_ten_digits(components):
    a, b, weights = np.transpose(components)
    line = rf.Mixture(list(rf.Beta(a, b)), weights).logit()
    levels = np.array([1e-200, 1e-9, 0.0251, 0.31, 0.497])
    for quantile, tail, sign in ((line.ppf, line.cdf, 1), (line.isf, line.sf, -1)):
        x = quantile(levels)
        margin = sign * 1e-10 * np.maximum(abs(x), 1)
        assert (tail(x - margin) <= levels * (1 + 1e-13)).all()
        assert (tail(x + margin) >= levels * (1 - 1e-13)).all()


def test_a_pole_of_the_density_does_not_stop_the_search():
    d = rf.Mixture([k - rf.Beta(0.001, 10) for k in range(14)], stats.poisson.pmf(range(14), 0.7))
    assert d.ppf([0.499, 0.9]) == pytest.approx([1, 2], abs=1e-3)


def test_far_tails_do_not_underflow():
    d = rf.Mixture([rf.Normal(mean=0, sd=1), rf.Normal(mean=0, sd=2)], [0.9, 0.1])
    assert d.logsf(200) == pytest.approx(np.log(0.1) + special.log_ndtr(-100), rel=1e-13)
    assert d.logcdf(40) == pytest.approx(-0.1 * special.ndtr(-20), rel=1e-12, abs=0)


def test_each_mode_has_its_interval():
    ends = np.array(BIMODAL.hdr(0.9))
    assert ends.shape == (2, 2)
    assert np.diff(BIMODAL.cdf(ends)).sum() == pytest.approx(0.9, abs=1e-9)
    assert_allclose(BIMODAL.pdf(ends), BIMODAL.pdf(ends[0, 0]), rtol=1e-8)


def test_a_narrow_peak_in_the_tail_of_a_wide_one_is_found():
    d = rf.Mixture([rf.Normal(mean=0, sd=1), rf.Normal(mean=2.7, sd=1e-6)], [0.999, 0.001])
    assert d.mode() == pytest.approx(2.7, abs=1e-12)
    assert len(d.hdr(0.9)) == 2


def test_a_component_of_weight_zero_counts_for_nothing():
    gamma = rf.Gamma(shape=3, rate=2)
    d = rf.Mixture([rf.StudentT(df=1), gamma], [0, 1])
    assert d.support() == gamma.support()
    for method in ("mean", "std", "mode", "interval", "hdi"):
        assert_allclose(getattr(d, method)(), getattr(gamma, method)(), rtol=1e-7)
    assert d.log().mean() == pytest.approx(gamma.log().mean())
    assert (d.sample(1000, rng=0) > 0).all()


def test_a_weight_that_underflows_still_makes_a_moment_infinite():
    stack = rf.InverseGamma(shape=[5, 0.5], scale=1)
    assert rf.Mixture.stacked([stack], np.array([0, -1e4])).mean() == np.inf


def test_a_batch_is_its_members():
    means, weights = np.array([-3.0, 0.5, 9]), np.array([[[1, 3]], [[1, 0]]])
    batch = rf.Mixture([rf.Normal(mean=means, sd=1), rf.StudentT(df=3)], weights)
    assert batch.batch_shape == (2, 3)
    for i, j in np.ndindex(2, 3):
        alone = rf.Mixture([rf.Normal(mean=means[j], sd=1), rf.StudentT(df=3)], weights[i, 0])
        assert batch[i, j] == alone
        assert_allclose(np.array(batch.interval())[:, i, j], alone.interval(), rtol=1e-10)


def test_thousands_of_components_at_many_points():
    nodes, weights = special.roots_hermitenorm(2000)
    with np.errstate(divide="ignore"):
        d = rf.Mixture.stacked([rf.Normal(mean=3 * nodes, sd=4)], np.log(weights))
    x = np.linspace(-20, 20, 600)
    assert_allclose(d.cdf(x), special.ndtr(x / 5), rtol=1e-11)
    assert d.ppf(0.01) == pytest.approx(5 * special.ndtri(0.01), rel=1e-10)


def test_draws_follow_each_members_weights():
    d = rf.Mixture([rf.Normal(mean=-50, sd=1), rf.Exponential(rate=1)], [[0.2, 0.8], [0.7, 0.3]])
    draws = d.sample(4000, rng=1)
    assert min(stats.kstest(draws[:, k], d[k].cdf).pvalue for k in (0, 1)) > 0.01
    assert isinstance(d[0].sample(rng=1), float)


def test_counts_with_extra_zeros():
    d, k = rf.Mixture([rf.PointMass(0), rf.Poisson(30)], [0.25, 0.75]), np.arange(100)
    pmf = 0.75 * stats.poisson.pmf(k, 30) + 0.25 * (k == 0)
    assert_allclose(d.pmf(k), pmf, rtol=1e-12)
    assert_array_equal(d.ppf([0.25, 0.26, 0.9]), np.searchsorted(pmf.cumsum(), [0.25, 0.26, 0.9]))
    assert d.hdr(0.5)[0] == (0, 0)
    assert (d + 1).components[0] == rf.PointMass(1)
    assert (d / 4).pmf(7.5) == pytest.approx(pmf[30])


def test_spikes_and_slab():
    assert_allclose(SPIKED.pmf([-3, 0, 1]), [0.1, 0, 0.3])
    assert_allclose(SPIKED.pdf([0, 1, np.inf]), 0.6 * stats.norm.pdf([0, 1, np.inf]))
    below = 0.1 + 0.6 * special.ndtr(1)
    assert_array_equal(SPIKED.ppf([0.05, below + 1e-9, below + 0.3]), [-3, 1, 1])
    levels = np.array([1e-20, 0.3, 0.95])
    assert_allclose(SPIKED.cdf(SPIKED.ppf(levels)), levels, rtol=1e-10)
    assert_allclose(SPIKED.sf(SPIKED.isf([1e-20, 0.5, 0.7])), [1e-20, 0.5, 0.7], rtol=1e-10)
    assert SPIKED.mode() == 1
    assert SPIKED.hdr(0.35) == [(-3, -3), (1, 1)]
    assert_allclose(SPIKED.hdr(0.97), [(-3, -3), stats.norm.interval(0.95)])


def test_the_shortest_interval_may_end_on_a_spike_or_pass_it():
    start = optimize.brentq(lambda x: 0.3 + 0.6 * (special.ndtr(1) - special.ndtr(x)) - 0.5, -2, 1)
    assert_allclose(SPIKED.hdi(0.5), (start, 1), atol=1e-9)
    assert_allclose(SPIKED.hdi(0.84), stats.norm.interval(0.9), atol=1e-7)
    assert SPIKED.hdi(0.2) == (1, 1)


def test_a_mixture_of_joint_distributions():
    first = rf.NormalInverseGamma(mean=5, strength=4, shape=3, scale=2)
    second = rf.NormalInverseGamma(mean=0, strength=1, shape=4, scale=6)
    d = rf.Mixture([first, second], [0.7, 0.3])
    density = 0.7 * np.exp(first.logpdf(3, 2)) + 0.3 * np.exp(second.logpdf(3, 2))
    assert d.logpdf(3, variance=2) == pytest.approx(np.log(density))
    assert d.marginal("mean").components == (first.marginal("mean"), second.marginal("mean"))
    assert stats.kstest(d.sample(2000, rng=0)["mean"], d.marginal("mean").cdf).pvalue > 0.01


@pytest.mark.parametrize("d", [BIMODAL, SPIKED, rf.Mixture([BIMODAL, rf.Beta(1, 1)], [1, 2])])
def test_a_mixture_is_a_value(d):
    assert eval(repr(d), vars(rf)) == d == pickle.loads(pickle.dumps(d))
    assert len({d, d * 1, d * 2}) == 2


@pytest.mark.parametrize(
    ("components", "weights", "message"),
    [
        ([], None, "list of distributions"),
        (rf.Beta(1, 1), None, "list of distributions"),
        ([0.5], None, "0.5 is not one"),
        ([rf.Beta(0, 0), rf.Beta(1, 1)], None, "improper"),
        ([rf.Flat()], None, "improper"),
        ([rf.Beta(1, 1), rf.Poisson(1)], None, "all continuous"),
        ([rf.Beta(1, 1)], [0.5, 0.5], "1 components but 2 weights"),
        ([rf.Beta(1, 1)] * 2, [-1, 2], "at least 0"),
        ([rf.Beta(1, 1)] * 2, [0, 0], "sum of the weights"),
        ([rf.Beta([1, 2], 1), rf.Beta([1, 2, 3], 1)], None, "broadcast"),
    ],
)
def test_bad_mixtures_are_refused(components, weights, message):
    with pytest.raises(rf.RaiffaError, match=message):
        rf.Mixture(components, weights)


def test_a_batch_large_enough_to_be_shared_among_threads():
    alpha, beta = np.random.default_rng(0).uniform(2, 300, (2, 40_000, 2))
    mixture = rf.Mixture([rf.Beta(alpha[:, k], beta[:, k]) for k in (0, 1)], weights=[0.7, 0.3])
    below = stats.beta.cdf(mixture.ppf(0.1)[:, None], alpha, beta) @ [0.7, 0.3]
    assert_allclose(below, 0.1, rtol=1e-9)


@pytest.mark.parametrize(
    "numerator",
    [rf.PointMass(2), rf.Poisson(2), rf.Mixture([rf.PointMass(0), rf.Normal(mean=4, sd=1)])],
)
def test_a_ratio_to_a_denominator_with_a_gap_about_zero_has_moments(numerator):
    sides = rf.Uniform([-2, 1], [-1, 3])
    first, second = np.array([-np.log(2), np.log(3) / 2]), np.array([1 / 2, 1 / 3])
    assert rf.ratio(numerator, sides).mean() == pytest.approx(2 * first)
    ratio = rf.ratio(numerator, rf.Mixture([sides[0], sides[1]]))
    assert ratio.mean() == pytest.approx(2 * first.mean())
    assert ratio.moment(2) == pytest.approx(numerator.moment(2) * second.mean())
    assert np.isnan(rf.ratio(numerator, rf.Mixture([sides[0], sides[1], rf.Uniform(-1, 1)])).var())
