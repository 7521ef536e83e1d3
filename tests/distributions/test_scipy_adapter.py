"""SciPy's distributions are taken as they are defined, and never summed without limit."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.distributions import from_scipy


class HalfGaussian(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-x * x / 2) * np.sqrt(2 / np.pi)

    def _cdf(self, x):
        return 2 * stats.norm.cdf(x) - 1

    def _ppf(self, q):
        return stats.norm.ppf((1 + q) / 2)


@pytest.mark.parametrize("name", ["own", "norm", "expon", "uniform"])
def test_a_class_of_ones_own_is_not_known_by_its_name(name):
    prior = HalfGaussian(a=0, name=name)()
    # The posterior is a Normal(0.7, 1 / √3), truncated at 0.
    sd = 3**-0.5
    expected = stats.truncnorm(-0.7 / sd, np.inf, loc=0.7, scale=sd).mean()
    posterior = rf.fit(lk.Normal(sd=1), [0.7, 1.4], prior=prior).posterior
    assert posterior.mean() == pytest.approx(expected, rel=1e-7)
    assert repr(from_scipy(prior)) == "HalfGaussian()"


def test_a_subclass_of_a_conjugate_family_keeps_its_own_density():
    class Shifted(type(stats.norm)):
        def _logpdf(self, x):
            return super()._logpdf(x - 1)

    assert from_scipy(Shifted(name="norm")()).logpdf(1) == pytest.approx(stats.norm.logpdf(0))


@pytest.mark.parametrize(
    ("count", "mean", "var"),
    [
        (stats.zipf(1.5), math.inf, math.inf),
        (stats.zipf(2), math.inf, math.inf),
        (stats.zipf(2.5), float(mp.zeta(1.5) / mp.zeta(2.5)), math.inf),
        (stats.yulesimon(0.7), math.inf, math.inf),
        (stats.yulesimon(3), 1.5, 2.25),
        (stats.betanbinom(2, 0.8, 3), math.inf, math.inf),
        (stats.geom(1e-12), 1e12, 1e24),
    ],
)
def test_the_moments_of_a_count_are_infinite_just_where_they_diverge(count, mean, var):
    d = rf.Mixture([count])
    assert (d.mean(), d.var()) == pytest.approx((mean, var), rel=1e-9)


def test_a_count_with_no_formula_for_its_cdf_is_summed_within_a_limit():
    d = from_scipy(stats.zipf(1.5))
    assert d.sf(100) == pytest.approx(float(mp.zeta(1.5, 101) / mp.zeta(1.5)), rel=1e-12)
    assert d.ppf([0.3, 0.5, 0.9]).tolist() == stats.zipf(1.5).ppf([0.3, 0.5, 0.9]).tolist()
    with pytest.raises(rf.AccuracyError, match="sum over more than"):
        d.cdf(1e12)


def test_a_count_of_ones_own_gets_its_moments_by_summing():
    class Halving(stats.rv_discrete):
        def _pmf(self, k):
            return 0.5 ** (k + 1.0)

    d = from_scipy(Halving(name="geom"))
    assert (d.mean(), d.var()) == pytest.approx((1, 2), rel=1e-9)
    assert (d.sf(199), d.isf(1.5 * 0.5**200)) == pytest.approx((0.5**200, 199), rel=1e-12, abs=0)


def test_data_far_in_the_tail_of_a_summed_prior_move_the_posterior_there():
    theirs, ours = stats.betabinom(400, 2, 60), rf.BetaBinomial(trials=400, alpha=2, beta=60)
    means = [rf.fit(lk.Normal(sd=1), [380], prior=p).posterior.mean() for p in (theirs, ours)]
    assert means[0] == pytest.approx(means[1], rel=1e-10)
