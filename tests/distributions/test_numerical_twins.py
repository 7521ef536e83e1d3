"""Every numerical distribution, against its twin in closed form, and in the shared tests."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.distributions import (
    NodeCompound,
    NodeMixing,
    Nodes,
    Symmetrised,
    UnconstrainedDensity,
    compound,
    from_unconstrained,
    mean_plus_half_variance,
    mean_score,
    normalise,
    tabulated,
)
from raiffa.kernels.natural import NaturalKernel
from tests.distributions import test_properties as shared

LEVELS = np.array([1e-25, 1e-9, 1e-3, 0.2, 0.5])


def gamma(shape):
    return rf.Gamma(shape=shape, rate=1)


def from_a_function():
    density = UnconstrainedDensity(lambda x, _: 2 * np.log(x) + 4 * np.log1p(-x), 0.0, 1.0)
    return density.normalised(())[0].expit()


class PoissonKernel(NaturalKernel):
    """A kernel that does not know that its natural conjugate is a gamma distribution."""

    def log_likelihood(self, theta):
        exposure, events = self.totals
        return events * np.log(theta) - exposure * theta

    def maximum(self):
        return self.totals[1] / self.totals[0]

    def is_integrable(self):
        return self.totals[0] > 0


def normal_with_gamma_precision():
    log = np.arange(-24, 4, 0.15)[None]
    nodes = Nodes.of_table([np.exp(log)], 4 * (log - np.exp(log)))
    return NodeCompound(NodeMixing(nodes, 0), lambda p: rf.Normal(mean=1, precision=p), ())


@cache
def known_spread():
    """A normal hierarchy whose sd is known, so that all of its posteriors are normal.

    Each estimate has a variance of 2 about the population's mean, which is then Normal(1, ½).
    """
    prior = rf.Hierarchy(rf.Normal, mean=rf.Normal(mean=0, sd=1), sd=1)
    data = pl.DataFrame({"study": ["a", "b"], "y": [1.0, 3.0], "se": [1.0, 1.0]})
    return rf.fit(lk.Estimate(), "y", standard_error="se", data=data, by="study", prior=prior)


# Each entry makes a numerical distribution, and gives its twin. Adding one is all that enrols it.
TWINS = {
    "normalised": (
        lambda: normalise(
            lambda z, _: 4 * z - np.exp(z), 1.0, 0.5, transform=from_unconstrained(0.0, np.inf)
        )[0],
        gamma(4),
    ),
    "a bare function": (from_a_function, rf.Beta(3, 5)),
    "numeric posterior": (
        lambda: rf.fit(lk.Binomial(), 1, trials=10, prior=stats.powerlaw(2)).posterior,
        rf.Beta(3, 10),
    ),
    "difference": (lambda: rf.difference(gamma(1), gamma(1)), rf.Laplace(location=0, scale=1)),
    "difference of logs": (
        lambda: rf.difference(gamma(3).log(), gamma(5).log()),
        rf.Beta(3, 5).logit(),
    ),
    "table of a difference": (
        lambda: tabulated(rf.difference(gamma(3).log(), gamma(5).log())),
        rf.Beta(3, 5).logit(),
    ),
    "positive ratio": (lambda: rf.ratio(rf.Beta(3, 4), 1 / gamma(7)), gamma(3)),
    "signed ratio": (
        lambda: rf.ratio(rf.Normal(mean=0, sd=1), rf.Gamma(shape=3.5, rate=3.5).sqrt()),
        rf.StudentT(df=7),
    ),
    "normal ratio": (
        lambda: rf.ratio(rf.Normal(mean=0, sd=1), rf.Normal(mean=0, sd=1)),
        rf.StudentT(df=1),
    ),
    "reciprocal": (lambda: rf.ratio(1, rf.StudentT(df=1)), rf.StudentT(df=1)),
    "product": (
        lambda: rf.product(rf.Beta(3, 2), rf.Beta(5, 1.5), rf.Beta(6.5, 2)),
        rf.Beta(3, 5.5),
    ),
    "mean score": (
        lambda: mean_score(rf.Dirichlet([1, 2, 4]), np.array([1.0, 1.0, 0.0])),
        rf.Beta(3, 4),
    ),
    "product of both signs": (
        lambda: rf.product(rf.Normal(mean=0, sd=1), Symmetrised((2 * gamma(1)).sqrt())),
        rf.Laplace(location=0, scale=1),
    ),
    # Half of so small a variance adds nothing to the mean.
    "skew t": (
        lambda: mean_plus_half_variance(
            rf.NormalInverseGamma(mean=1, strength=1e-40, shape=4, scale=4e-40)
        ),
        rf.StudentT(df=8, location=1),
    ),
    "natural conjugate": (
        lambda: PoissonKernel(lk.Poisson(), 2.0, 4.0).normalised(),
        rf.Gamma(shape=5, rate=2),
    ),
    "compound": (
        lambda: compound(gamma(5), lambda rate: rf.Gamma(shape=3, rate=rate)),
        rf.BetaPrime(3, 5),
    ),
    "compound on nodes": (normal_with_gamma_precision, rf.StudentT(df=8, location=1)),
}
# Hierarchies promise 1e-6 in probability, and nothing of relative error in the tails.
HIERARCHY_TWINS = {
    "hyperparameter": (
        lambda: known_spread().hyperposterior["mean"],
        rf.Normal(mean=1, variance=0.5),
    ),
    "group": (lambda: known_spread().posterior[1], rf.Normal(mean=2, variance=0.625)),
    "new group": (lambda: known_spread().new_group, rf.Normal(mean=1, variance=1.5)),
}
COUNT_TWINS = {
    "compound count": (
        lambda: compound(gamma(6) * 3, rf.Poisson),
        rf.NegativeBinomial(successes=6, mean=18),
    ),
    "difference of counts": (
        lambda: rf.difference(*(rf.Binomial(trials=n, probability=0.5) for n in (9, 4))),
        rf.Binomial(trials=13, probability=0.5) - 4,
    ),
}
twins = pytest.mark.parametrize("name", TWINS | HIERARCHY_TWINS)


@cache
def pair(name):
    make, twin = (TWINS | HIERARCHY_TWINS | COUNT_TWINS)[name]
    return make(), twin


def promised(name, usual):
    return 1e-6 if name in HIERARCHY_TWINS else usual


@pytest.mark.parametrize("name", TWINS)
def test_probabilities_keep_six_digits_far_into_the_tails(name):
    d, twin = pair(name)
    low, high = LEVELS, LEVELS[1:] if twin.support()[1] == 1 else LEVELS  # Doubles end near 1.
    assert_allclose(d.cdf(twin.ppf(low)), low, rtol=1e-6)
    assert_allclose(d.sf(twin.isf(high)), high, rtol=1e-6)


@twins
def test_probabilities_and_densities_are_those_of_the_twin(name):
    d, twin = pair(name)
    x = twin.ppf(np.array([0.01, 0.3, 0.7, 0.99]))
    assert_allclose(d.cdf(x), twin.cdf(x), rtol=0, atol=promised(name, 1e-9))
    assert_allclose(d.logpdf(x), twin.logpdf(x), rtol=0, atol=promised(name, 1e-8))


@pytest.mark.parametrize("name", COUNT_TWINS)
def test_a_count_is_its_twin(name):
    d, twin = pair(name)
    k = np.unique(twin.ppf(np.array([1e-9, 0.01, 0.3, 0.7, 0.99])))
    for method in ("pmf", "cdf", "sf"):
        assert_allclose(getattr(d, method)(k), getattr(twin, method)(k), rtol=1e-8)
    for method in ("support", "mean", "std", "median", "interval", "hdi"):
        assert_allclose(getattr(d, method)(), getattr(twin, method)(), rtol=1e-8)
    shared.test_samples_follow_the_cdf(d)


@twins
def test_summaries_are_those_of_the_twin(name):
    d, twin = pair(name)
    allowed = promised(name, 1e-7) * (twin.isf(0.16) - twin.ppf(0.16))
    for method in ("support", "mean", "std", "median", "interval", "hdi"):
        assert_allclose(getattr(d, method)(), getattr(twin, method)(), rtol=0, atol=allowed)


@twins
def test_it_serves_as_an_arm_as_its_twin_does(name):
    d, twin = pair(name)
    rival = rf.Normal(mean=twin.isf(0.3), sd=twin.isf(0.3) - twin.median())
    assert rf.prob_greater(d, rival) == pytest.approx(
        rf.prob_greater(twin, rival), abs=promised(name, 1e-9)
    )


@twins
@pytest.mark.parametrize(
    "check",
    [
        shared.test_tails_and_their_logs_agree,
        shared.test_the_ends_of_the_support_and_beyond,
        shared.test_samples_follow_the_cdf,
        shared.test_an_empty_batch_gives_empty_results,
    ],
)
def test_the_shared_properties(name, check):
    check(pair(name)[0])


@pytest.mark.accuracy
@twins
@pytest.mark.parametrize(
    "check",
    [
        shared.test_scalars_in_give_floats_out,
        shared.test_a_batch_is_its_members,
        shared.test_the_density_is_highest_in_the_hdr_and_at_the_mode,
    ],
)
def test_the_slower_shared_properties(name, check):
    check(pair(name)[0])


def test_a_numeric_posterior_is_right_in_a_far_tail_of_a_comparison():
    """The posterior is Beta(3, 10000), and the answers are about 6e-27 and 4e-29."""
    posterior = rf.fit(lk.Binomial(), 1, trials=10000, prior=stats.powerlaw(2)).posterior
    rivals = rf.Beta([68000, 73000], [9932000, 9927000])
    assert_allclose(
        rf.prob_greater(posterior, rivals), rf.prob_greater(rf.Beta(3, 10000), rivals), rtol=1e-7
    )


def test_nothing_is_tabulated_twice():
    posterior, contrast = (
        pair("numeric posterior")[0],
        rf.difference(gamma([2, 3]).log(), gamma(5).log()),
    )
    assert tabulated(posterior).logit()._table is posterior.logit()._table
    table = tabulated(contrast)
    assert tabulated(table) is table
    assert tabulated(contrast[1])._table is table._table
