"""Mixture priors and non-conjugate priors, against direct integration of prior × likelihood."""

from itertools import pairwise

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.inference.nonconjugate import Nonconjugate
from raiffa.likelihoods.grid import RowModel
from raiffa.likelihoods.normal import SharedVarianceNormal
from tests.likelihoods.examples import each

SPIKE_AND_SLAB = rf.Mixture([rf.PointMass(0.5), rf.Beta(1, 1)])


def integrated(density, cuts):
    """The log of ∫ density, and the posterior's cdf at the inner cuts, mean and sd."""
    pieces = [mpmath.quad(density, pair) for pair in pairwise(cuts)]
    total = sum(pieces)
    mean = mpmath.quad(lambda x: x * density(x), cuts) / total
    sd = mpmath.sqrt(mpmath.quad(lambda x: (x - mean) ** 2 * density(x), cuts) / total)
    return np.array([mpmath.log(total), *(np.cumsum(pieces)[:-1] / total), mean, sd], dtype=float)


def found(fit, cuts, d=None):
    d = fit.posterior if d is None else d
    return [fit.log_evidence, *d.cdf(cuts[1:-1]), d.mean(), d.std()]


@each(
    lambda example: not isinstance(example.likelihood, SharedVarianceNormal | lk.Hurdle | RowModel)
)
def test_a_mixture_is_exact_under_every_likelihood(example):
    priors = [example.fit(rows).posterior for rows in (slice(0), slice(3, 6))]
    keys = np.arange(example.size) % 2
    fit = example.fit(prior=rf.Mixture(priors, [0.3, 0.7]), by=keys)
    alone = [example.fit(prior=prior, by=keys) for prior in priors]
    logs = np.log([0.3, 0.7]) + np.transpose([one.log_evidence for one in alone])
    assert_allclose(fit.log_evidence, special.logsumexp(logs, axis=1), rtol=1e-11)
    assert_allclose(fit.posterior.weights, special.softmax(logs, axis=1), rtol=1e-10)
    assert_allclose(fit[1].posterior.weights, fit.posterior.weights[1], rtol=1e-10)
    name = fit.likelihood.parameters[0]
    x = fit.marginal(name).median()
    logs = np.transpose([one.marginal(name).log_density(x) for one in alone])
    mixed = special.logsumexp(logs, b=fit.posterior.weights, axis=1)
    assert_allclose(fit.marginal(name).log_density(x), mixed, atol=1e-8)


@each(
    lambda example: isinstance(
        example.prior, (rf.Beta, rf.Gamma, rf.InverseGamma, rf.Normal, rf.Pareto)
    )
)
def test_quadrature_agrees_with_conjugacy(example):
    exact, row = example.fit(), example.rows(0)
    fit = Nonconjugate(example.likelihood, exact.analysis.kernel, example.prior)
    levels, value = np.array([0.01, 0.4, 0.9]), row.pop("values")
    row = {role: given for role, given in row.items() if role not in ("censored", "events")}
    assert_allclose(fit.posterior.cdf(exact.posterior.ppf(levels)), levels, atol=1e-9)
    assert fit.log_evidence(exact.statistics["log_base"]) == pytest.approx(
        exact.log_evidence, 1e-10
    )
    ours, theirs = fit.predictive(**row), exact.predictive(**row)
    assert_allclose(
        [ours.cdf(value), ours.log_density(value)],
        [theirs.cdf(value), theirs.log_density(value)],
        1e-8,
    )
    assert_allclose([ours.mean(), ours.std()], [theirs.mean(), theirs.std()], 1e-7, 1e-9)


def test_geometric_data_move_the_weights_of_two_betas():
    prior = rf.Mixture([rf.Beta(3, 3), rf.Beta(2, 4)])
    fit = rf.fit(lk.Geometric(start=1), [1, 3, 2, 6], prior=prior)
    assert fit.posterior.components == (rf.Beta(7, 11), rf.Beta(6, 12))
    assert_allclose(fit.posterior.weights, [0.45, 0.55], rtol=1e-13)
    assert "0.5 → 0.45, 0.5 → 0.55" in repr(fit)


def test_conjugate_and_other_components_together():
    prior = rf.Mixture([rf.Gamma(shape=3, rate=2), rf.HalfCauchy(scale=1)], [0.8, 0.2])
    fit, cuts = rf.fit(lk.Poisson(), 7, prior=prior), [0, 2, 5, 9, np.inf]

    def density(x):
        mixed = 0.8 * 4 * x**2 * mpmath.exp(-2 * x) + 0.2 * 2 / mpmath.pi / (1 + x * x)
        return mixed * x**7 * mpmath.exp(-x) / 5040

    assert_allclose(found(fit, cuts), integrated(density, cuts), rtol=1e-10)


def test_the_probability_of_a_point_null():
    fit = rf.fit(lk.Binomial(), 61, trials=100, prior=SPIKE_AND_SLAB)
    null, alternative = stats.binom.pmf(61, 100, 0.5), 1 / 101
    assert fit.posterior.pmf(0.5) == pytest.approx(null / (null + alternative), rel=1e-12)
    assert fit.predictive(trials=1).pmf(1) == pytest.approx(fit.posterior.mean(), rel=1e-12)


def test_a_billion_rows_do_not_underflow_the_weights():
    fit = rf.fit(lk.Binomial(), 6e8, trials=1e9, prior=SPIKE_AND_SLAB)
    exact = stats.binom.logpmf(6e8, 1e9, 0.5) + np.log(1e9 + 1)
    assert fit.posterior.log_weights[0] == pytest.approx(exact, rel=1e-10)


@pytest.mark.parametrize(
    ("prior", "count", "points"),
    [
        (stats.randint(0, 6), 3, np.arange(6)),
        (stats.poisson(3), 400, np.arange(300)),
        (stats.zipf(2), 3, np.arange(1, 99)),
        (rf.Binomial(trials=10, probability=0.5) / 10, 1, np.arange(11) / 10),
        (stats.rv_discrete(values=([0.2, 2.5], [0.3, 0.7])), 1, np.array([0.2, 2.5])),
    ],
)
def test_a_discrete_prior_is_a_mixture_of_its_points(prior, count, points):
    exact = special.softmax(prior.logpmf(points) + stats.poisson.logpmf(count, points))
    posterior = rf.fit(lk.Poisson(), count, prior=prior).posterior
    assert_allclose(posterior.pmf(points), exact, rtol=1e-10, atol=1e-40)


def test_a_point_mass_alone():
    fit = rf.fit(lk.Poisson(), [2, 5], prior=rf.PointMass(3))
    assert fit.posterior == rf.PointMass(3)
    assert fit.predictive(exposure=2) == rf.Poisson(6)
    assert fit.log_evidence == pytest.approx(stats.poisson.logpmf([2, 5], 3).sum())


def test_both_peaks_of_a_conflict():
    fit = rf.fit(lk.Normal(sd=1), 6.5, prior=rf.StudentT(df=1, scale=1e-7))
    cuts = [-np.inf, -1, -1e-3, -1e-6, 0, 1e-6, 1e-3, 1, 6, 9, np.inf]

    def density(x):
        return mpmath.npdf(6.5, x, 1) * 1e-7 / mpmath.pi / (1e-14 + x * x)

    assert_allclose(found(fit, cuts), integrated(density, cuts), rtol=1e-9, atol=1e-12)
    assert len(fit.posterior.hdr(0.9)) == 2


@pytest.mark.parametrize(("successes", "failures"), [(0, 0), (3, 1e12), (4e8, 6e8), (1e9, 0)])
def test_a_narrow_peak_is_found_wherever_it_lies(successes, failures):
    fit = rf.fit(lk.Binomial(), successes, trials=successes + failures, prior=stats.arcsine())
    exact, levels = fit.with_prior(rf.Beta(0.5, 0.5)), np.array([1e-3, 0.3, 0.5, 0.99])
    assert_allclose(
        fit.posterior.logit().cdf(exact.posterior.logit().ppf(levels)), levels, atol=1e-9
    )
    assert fit.log_evidence == pytest.approx(exact.log_evidence, abs=1e-9 + 1e-14 * successes)


def test_a_narrow_prior_and_narrow_data_meet_in_between():
    fit = rf.fit(lk.Normal(sd=1e-3), 4.0, prior=stats.Normal(mu=0, sigma=1e-3))
    assert_allclose(
        fit.posterior.cdf(2 + np.array([-1, 2]) * 1e-3 / np.sqrt(2)),
        special.ndtr([-1, 2]),
        atol=1e-9,
    )


def test_moments_keep_their_digits_in_a_severe_conflict():
    fit = rf.fit(lk.Poisson(), 4e6, prior=stats.weibull_min(1, scale=0.1))
    exact = rf.Gamma(shape=4e6 + 1, rate=11)
    assert_allclose(
        [fit.posterior.mean(), fit.posterior.std()],
        [exact.mean(), exact.std()],
        0,
        1e-7 * exact.std(),
    )


@pytest.mark.parametrize(
    ("likelihood", "value", "prior", "conjugate"),
    [
        (lk.Poisson(), 1e12, stats.weibull_min(1, scale=0.1), rf.Gamma(shape=1, rate=10)),
        (lk.Normal(sd=1e-3), 1e4, rf.HalfNormal(scale=1), rf.Normal(mean=0, sd=1)),
        (lk.Normal(sd=1), 5e3, stats.Normal(), rf.Normal(mean=0, sd=1)),
        (lk.Normal(sd=1), 1e7, stats.Normal(), rf.Normal(mean=0, sd=1)),
        (lk.Normal(sd=1e-2), 1.7e9, rf.StudentT(df=3), rf.Flat()),
    ],
)
def test_a_peak_is_found_however_far_from_the_prior(likelihood, value, prior, conjugate):
    fit = rf.fit(likelihood, value, prior=prior)
    d, exact = fit.posterior, fit.with_prior(conjugate).posterior
    x, ulp = exact.ppf([0.01, 0.5, 0.9]), np.spacing(exact.mean()) / exact.std()
    assert_allclose(d.cdf(x), exact.cdf(x), 0, 1e-9 + 10 * ulp)
    assert d.std() == pytest.approx(exact.std(), rel=1e-7, abs=0)


def test_evidence_in_a_conflict_covers_only_its_own_group():
    fit = rf.fit(lk.Poisson(), [1e12, 3], by=[0, 1], prior=stats.weibull_min(1))
    assert_allclose(fit.log_evidence, -np.log(2) * np.array([1e12 + 1, 4]), rtol=1e-12)


def test_data_far_beyond_an_end_of_the_prior():
    # The posterior is all but exponential from that end, with the kernel's slope as its rate.
    fit = rf.fit(lk.Normal(sd=1e-5), [-3, 4], by=[0, 1], prior=rf.Uniform(0, 1))
    assert_allclose(fit.posterior.std(), 1 / 3e10, rtol=1e-7)
    assert fit.posterior[0].sf(1e-10) == pytest.approx(np.exp(-3), abs=1e-9)


def test_scipys_laplace_prior_keeps_its_far_tail():
    posterior = rf.fit(lk.Normal(sd=1), 1000, prior=stats.laplace()).posterior
    assert posterior.mean() == pytest.approx(999, abs=1e-7)


def test_a_proper_prior_may_leave_a_posterior_improper():
    prior = {"sd": rf.HalfNormal(scale=1)}
    fit = rf.fit(lk.Normal(mean=0), [0, 0, 1, 2], by=[1, 1, 2, 2], prior=prior)
    assert fit.posterior.is_proper.tolist() == [False, True]
    assert fit.summary()["mean"].is_null().to_list() == [True, False]
    # The sd's posterior is Gamma(2, 1).
    fit = rf.fit(lk.Normal(mean=0), 0, prior={"sd": rf.Gamma(shape=3, rate=1)})
    assert fit.posterior.mean() == pytest.approx(6)


def test_a_prior_on_an_sd():
    fit = rf.fit(lk.Normal(mean=0), [2, -3], prior={"sd": rf.HalfCauchy(scale=5)})
    cuts = [0, 2, 9, np.inf]

    def density(s):
        return mpmath.npdf(2, 0, s) * mpmath.npdf(3, 0, s) * 10 / mpmath.pi / (25 + s * s)

    assert_allclose(found(fit, cuts, fit.marginal("sd")), integrated(density, cuts), rtol=1e-8)
    assert fit.posterior.std() == np.inf
    assert fit.predictive().var() == pytest.approx(fit.posterior.mean(), rel=1e-7)


@pytest.mark.parametrize(
    ("named", "plain"),
    [
        ({"precision": rf.Gamma(shape=2, rate=3)}, rf.InverseGamma(shape=2, scale=3)),
        ({"sd": rf.Flat()}, rf.InverseGamma(shape=-0.5, scale=0)),
        ({"sd": rf.Gamma(shape=0, rate=0)}, None),
        ({"variance": rf.Flat()}, rf.Flat()),
    ],
)
def test_a_conjugate_prior_stays_so_on_any_scale(named, plain):
    fit = rf.fit(lk.Normal(mean=0), [2, -3, 1, 4], prior=named)
    assert fit.posterior == fit.with_prior(plain).posterior


def test_the_data_may_bound_the_posterior():
    fit = rf.fit(lk.Uniform(), [1, 4], prior=rf.Exponential(rate=1))
    cuts = [4, 5, 8, np.inf]
    assert fit.posterior.support()[0] == pytest.approx(4)
    assert_allclose(found(fit, cuts), integrated(lambda x: mpmath.exp(-x) / x**2, cuts), rtol=1e-9)


@pytest.mark.parametrize(
    "prior",
    [
        rf.Mixture([rf.PointMass(1), rf.Gamma(shape=2, rate=1), stats.weibull_min(2)]),
        rf.LogNormal(mean_log=0, sd_log=1),
    ],
    ids=["mixture", "log-normal"],
)
def test_groups_are_fitted_as_if_alone(prior):
    fit = rf.fit(lk.Poisson(), [0, 3, 0, 40], exposure=[1, 2, 0, 9], by=list("abcd"), prior=prior)
    table, predictive = fit.summary(), fit.predictive(exposure=[1, 2, 3, 4])
    for at, key in enumerate("abcd"):
        alone = fit[key]
        assert_allclose(table.select("lower", "upper").row(at), alone.posterior.interval(), 1e-9)
        assert fit.log_evidence[at] == pytest.approx(alone.log_evidence, abs=1e-12)
        assert predictive[at].pmf(2) == pytest.approx(alone.predictive(exposure=at + 1).pmf(2))


@pytest.mark.parametrize(
    ("likelihood", "values", "prior", "message"),
    [
        (lk.Bernoulli(), [1], rf.Normal(mean=0.5, sd=0.1), "mass outside"),
        (lk.Bernoulli(), [1], rf.Mixture([rf.PointMass(2), rf.Beta(1, 1)]), "mass outside"),
        (lk.Bernoulli(), [1], rf.PointMass(0), "impossible"),
        (lk.Uniform(), [5, 6, 7], rf.Uniform(1, 4), "impossible"),
        (lk.Uniform(), [5], rf.Uniform(1, 4), "impossible"),
        (lk.Normal(mean=0), [1], rf.HalfCauchy(scale=1), "say which"),
        (lk.Normal(mean=0), [1], {"std": rf.HalfCauchy(scale=1)}, "did you mean 'sd'"),
        (lk.Normal(mean=0), [1], {"sd": rf.Normal(mean=0, sd=1)}, "positive numbers"),
        (lk.Normal(), [1], rf.StudentT(df=3), "takes a NormalInverseGamma"),
        (lk.Normal(sd=1), [1], rf.Gamma(shape=1, rate=0), "improper"),
        (lk.Poisson(), [1], stats.skellam(2, 3), "mass outside"),
        (lk.Poisson(), [1e6], rf.Poisson(1e6), "discrete prior"),
        (lk.Normal(sd=1), [1e3], stats.hypsecant(), "far in the tail"),
        (lk.Normal(sd=1), [1e5], rf.Mixture([rf.Laplace(scale=1e-6)]), "far in the tail"),
        (lk.Exponential(), [0, 0], rf.Mixture([rf.HalfCauchy(scale=1)]), "improper under"),
        (lk.Poisson(), [1], "flat", "not a prior"),
    ],
)
def test_unfit_priors_are_refused(likelihood, values, prior, message):
    with pytest.raises(rf.RaiffaError, match=message):
        rf.fit(likelihood, values, prior=prior)


def test_a_derived_kernel_may_be_undefined_where_its_parameter_underflows():
    """With one row, the flat posterior of an sd is improper, so the kernel itself is integrated."""
    density = "exp(-x**2/(2*s**2))/(s*sqrt(2*pi))"
    likelihood = rf.derive(density, support="(-inf, inf)", learn={"s": "(0, inf)"}).likelihood
    fit = rf.fit(likelihood, [1.0], prior=rf.HalfCauchy(scale=1))
    masses = [
        mpmath.quad(lambda s: mpmath.npdf(1, 0, s) / (1 + s * s), ends)
        for ends in ([0, 2], [2, mpmath.inf])
    ]
    assert fit.posterior.cdf(2) == pytest.approx(float(masses[0] / sum(masses)), abs=1e-9)


def test_scipys_newer_normal_is_conjugate():
    fit = rf.fit(lk.Normal(sd=2), [5.0], prior=stats.Normal(mu=1, sigma=2))
    assert dict(fit.posterior.params) == pytest.approx({"mean": 3, "sd": 2**0.5})
