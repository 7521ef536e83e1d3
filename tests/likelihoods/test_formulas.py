"""Each likelihood's algebra, against integration of its written density times the prior."""

import inspect

import mpmath as mp
import numpy as np
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.likelihoods.catalogue import BY_NAME, FORMS
from tests.likelihoods.examples import EXAMPLES, each, has_density


def density(example, theta, x, **companions):
    """The likelihood's text, evaluated by mpmath."""
    text, support, learn, known = example.likelihood.density
    names = vars(mp) | dict(known) | dict(zip(learn, theta, strict=True)) | companions
    if support.endswith(", theta]") and x > theta[0]:
        return 0
    return eval(text, names | {"x": mp.mpf(float(x)), "abs": abs})


def likelihood_at(example, *theta):
    rows = example.rows()
    values = rows.pop("values")
    return mp.fprod(
        density(example, theta, x, **{role: float(column[i]) for role, column in rows.items()})
        for i, x in enumerate(values)
    )


def one_continuous_parameter(example):
    return has_density(example) and isinstance(example.prior, rf.Continuous)


def test_every_likelihood_is_registered_and_has_an_example():
    exported = {name for name in lk.__all__ if issubclass(getattr(lk, name), lk.Likelihood)}
    assert exported - {"Likelihood"} == set(BY_NAME)
    assert set(FORMS) <= {example.likelihood for example in EXAMPLES}


@each(one_continuous_parameter)
def test_posterior_and_evidence_match_integration(example):
    fit = example.fit()
    lowest, highest = fit.posterior.support()
    median = fit.posterior.median()

    def joint(theta):
        return likelihood_at(example, theta) * example.prior.pdf(float(theta))

    below, above = mp.quad(joint, [lowest, median]), mp.quad(joint, [median, highest])
    assert fit.log_evidence == pytest.approx(float(mp.log(below + above)), rel=1e-9)
    assert float(below / (below + above)) == pytest.approx(0.5, abs=1e-9)
    assert fit.posterior.pdf(median) == pytest.approx(
        float(joint(median) / (below + above)), rel=1e-9
    )


@each(lambda example: has_density(example) and isinstance(example.prior, rf.NormalInverseGamma))
@pytest.mark.parametrize("theta", [(0.3, 0.7), (2.0, 5.0), (-1.0, 1.5)])
def test_joint_posterior_follows_bayes_rule(example, theta):
    fit = example.fit()
    joint = float(mp.log(likelihood_at(example, *theta))) + example.prior.logpdf(*theta)
    assert fit.posterior.logpdf(*theta) + fit.log_evidence == pytest.approx(joint, rel=1e-12)


@each(one_continuous_parameter)
def test_kernel_base_and_sampling_distribution_are_the_density(example):
    fit = example.fit()
    theta = fit.posterior.ppf(0.7)
    expected = float(mp.log(likelihood_at(example, theta)))
    kernel = example.likelihood.kernel(fit.statistics)
    assert kernel.log_likelihood(theta) + fit.statistics["log_base"] == pytest.approx(expected)
    rows = example.rows()
    values = rows.pop("values")
    distribution = example.likelihood.sampling(theta, **rows)
    assert distribution.log_density(values).sum() == pytest.approx(expected, rel=1e-12)


@each(has_density)
def test_mle_beats_its_neighbours(example):
    estimate = example.fit().mle
    best = np.array(list(estimate.values()) if isinstance(estimate, dict) else [estimate])
    size = 1e-3 * np.abs(best) if example.is_on_grid else 1e-5
    for step in np.vstack([np.eye(len(best)), -np.eye(len(best))]) * size:
        assert likelihood_at(example, *best) > likelihood_at(example, *(best + step))


@each(one_continuous_parameter)
def test_expectation_and_information_where_they_are_stated(example):
    model, theta = example.likelihood, example.prior.median()
    if "standard_error" in inspect.signature(model.sampling).parameters:
        assert model.expectation(theta) == theta
        return
    distribution = model.sampling(theta)
    if type(model).expectation is not lk.Likelihood.expectation:
        assert model.expectation(theta) == pytest.approx(distribution.mean())
    if type(model).fisher_information is not lk.Likelihood.fisher_information:
        x = distribution.ppf((np.arange(200_000) + 0.5) / 200_000)
        step = 1e-6 * theta
        above, below = (model.sampling(theta + h).log_density(x) for h in (step, -step))
        score = (above - below) / (2 * step)
        assert model.fisher_information(theta) == pytest.approx(np.mean(score**2), rel=2e-3)


@each(lambda example: isinstance(example.prior, rf.Beta | rf.Gamma | rf.InverseGamma | rf.Normal))
def test_posterior_mean_is_a_weighted_average(example):
    fit = example.fit()
    weight = fit.prior_weight
    assert 0 < weight < 1
    average = weight * example.prior.mean() + (1 - weight) * fit.mle
    assert fit.posterior.mean() == pytest.approx(average, rel=1e-13)


@each(lambda example: "censored" in example.likelihood.companions and not example.is_on_grid)
def test_a_censored_row_contributes_its_survival(example):
    censored = np.arange(example.size) % 3 == 1
    fit, observed = example.fit(censored=censored), example.fit(~censored)
    assert fit.posterior == example.fit(events=~censored).posterior
    times = np.asarray(example.values)[censored]

    def joint(theta):
        survival = example.likelihood.sampling(float(theta)).sf(times).prod()
        return survival * observed.posterior.pdf(float(theta))

    lowest, highest = fit.posterior.interval(1 - 1e-14)
    expected = mp.log(mp.quad(joint, [lowest, fit.posterior.median(), highest]))
    assert fit.log_evidence - observed.log_evidence == pytest.approx(float(expected), rel=1e-9)
    assert fit.summary()["n_events"][0] == (~censored).sum()


def test_exposure_scales_the_poisson_mean():
    counts, exposure = [5, 0, 14], [94.3, 15.7, 126.0]
    fit = rf.fit(lk.Poisson(), counts, exposure=exposure, prior=rf.Gamma(shape=2, rate=1))

    def joint(rate):
        rows = zip(counts, exposure, strict=True)
        terms = ((rate * e) ** k * mp.exp(-rate * e) / mp.factorial(k) for k, e in rows)
        return mp.fprod(terms) * rate * mp.exp(-rate)

    evidence = mp.quad(joint, [0, 0.1, 1, 10])
    assert fit.log_evidence == pytest.approx(float(mp.log(evidence)), rel=1e-12)


@pytest.mark.parametrize(
    ("successes", "trials", "alpha", "beta"),
    [(3, 10**12, 1, 1), (3, 10, 1e11, 3e11), (40, 10**9, 2, 1e8), (3, 7, 1e-3, 1e-3)],
)
def test_evidence_does_not_cancel(successes, trials, alpha, beta):
    with mp.workdps(50):
        a, b = mp.mpf(alpha), mp.mpf(beta)
        ratio = mp.beta(a + successes, b + trials - successes) / mp.beta(a, b)
        expected = float(mp.log(mp.binomial(trials, successes) * ratio))
    for count in (successes, [successes]):
        fit = rf.fit(lk.Binomial(), count, trials=trials, prior=rf.Beta(alpha, beta))
        assert fit.log_evidence == pytest.approx(expected, rel=1e-11)
