"""Natural conjugates, normalised by quadrature, against plain grids of SciPy's densities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import raiffa as rf
from raiffa import likelihoods as lk

IMAGINED, ROWS = [0.2, 0.7], [0.14, 0.23, 0.69, 0.42]
PRIOR = rf.PseudoObservations(IMAGINED, weight=1.5)
LAWS = {
    lk.Gamma(rate=2): lambda shape: stats.gamma(shape, scale=0.5),
    lk.VonMises(direction=0.5): lambda kappa: stats.vonmises(kappa, loc=0.5),
    lk.Gamma(): lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    lk.Beta(): stats.beta,
}
models = pytest.mark.parametrize("model", LAWS, ids=repr)


def on_grid(model, rows, first_below=np.inf):
    """The parameters at Gauss nodes in their logs, and the mass of prior × likelihood at each."""
    nodes, weights = special.roots_legendre(500)
    ends = np.log([min(first_below, 5e3), 5e3])[: len(model.parameters)]
    theta = np.ix_(*(np.exp(-28 + (end + 28) * (nodes + 1) / 2) for end in ends))
    mass = np.prod((ends + 28) / 2)
    for each, weight in zip(theta, np.ix_(*[weights] * len(ends)), strict=True):
        mass = mass * each * weight
    distribution = LAWS[model](*theta)
    return theta, mass * np.exp(
        sum(1.5 * distribution.logpdf(x) for x in IMAGINED) + sum(map(distribution.logpdf, rows))
    )


@models
def test_posterior_evidence_and_predictive_match_integration(model):
    fit, (theta, mass) = rf.fit(model, ROWS, prior=PRIOR), on_grid(model, ROWS)
    total, distribution = mass.sum(), LAWS[model](*theta)
    assert fit.log_evidence == pytest.approx(np.log(total / on_grid(model, [])[1].sum()), abs=1e-10)
    for name, values in zip(model.parameters, theta, strict=True):
        found, mean = fit.marginal(name), (mass * values).sum() / total
        assert found.mean() == pytest.approx(mean, rel=1e-9)
        assert found.var() == pytest.approx((mass * (values - mean) ** 2).sum() / total, rel=1e-8)
    point = fit.marginal(model.parameters[0]).ppf(0.3)
    assert on_grid(model, ROWS, point)[1].sum() / total == pytest.approx(0.3, abs=1e-10)
    following = fit.predictive()
    assert following.pdf(0.6) == pytest.approx(
        (mass * distribution.pdf(0.6)).sum() / total, rel=1e-9
    )
    if not isinstance(model, lk.VonMises):
        assert following.cdf(0.6) == pytest.approx(
            (mass * distribution.cdf(0.6)).sum() / total, abs=1e-9
        )
        expected = (mass * distribution.mean()).sum() / total
        assert following.mean() == pytest.approx(expected, rel=1e-9)
        assert model.quantity(fit.posterior, None).mean() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("model", [lk.Gamma(), lk.Beta()], ids=repr)
def test_joint_density_and_samples(model):
    posterior, (theta, mass) = rf.fit(model, ROWS, prior=PRIOR).posterior, on_grid(model, ROWS)
    distribution = LAWS[model](2.0, 3.0)
    kernel = 1.5 * distribution.logpdf(IMAGINED).sum() + distribution.logpdf(ROWS).sum()
    assert posterior.logpdf(2, 3) == pytest.approx(kernel - np.log(mass.sum()), rel=1e-10)
    first, second = posterior.sample(2000, rng=1).values()
    expected = (mass * np.log(theta[0] / theta[1]) ** 2).sum() / mass.sum()
    assert np.mean(np.log(first / second) ** 2) == pytest.approx(expected, rel=0.1)


@models
@pytest.mark.filterwarnings("error")
def test_groups_are_answered_together(model):
    fit = rf.fit(model, ROWS, by=[1, 1, 2, 1], prior=PRIOR)
    assert_allclose(fit.predictive().cdf(0.5), [fit[g].predictive().cdf(0.5) for g in (1, 2)], 1e-9)
    assert rf.fit(model, [], by=[], prior=PRIOR).summary().is_empty()


@pytest.mark.parametrize("model", [lk.Gamma(), lk.Beta()], ids=repr)
@pytest.mark.parametrize("weight", [1, 20])
def test_the_shortest_interval_of_a_predictive_has_level_ends(model, weight):
    distribution = rf.fit(model, ROWS, weights=weight, prior=PRIOR).predictive()
    lower, upper = distribution.hdi(0.8)
    assert distribution.cdf(upper) - distribution.cdf(lower) == pytest.approx(0.8, abs=1e-9)
    assert distribution.pdf(lower) == pytest.approx(distribution.pdf(upper), rel=1e-7)


def test_a_predictive_is_exact_beyond_the_range_of_a_double():
    distribution = rf.fit(lk.Gamma(rate=1), ROWS, prior=PRIOR).predictive()
    assert distribution.logsf(1e15) == pytest.approx(-1e15, rel=1e-12)
    logs = distribution.log()
    assert logs.ppf(1e-40) < -1000
    assert logs.cdf(logs.ppf(1e-40)) == pytest.approx(1e-40, rel=1e-8, abs=0)


@models
def test_ten_billion_rows_give_a_normal_posterior_at_the_mle(model):
    few, many = (rf.fit(model, ROWS, weights=w, prior=rf.Flat()) for w in (2.5e5, 2.5e9))
    name = model.parameters[0]
    distribution, mle = (
        many.marginal(name),
        many.mle[name] if len(model.parameters) > 1 else many.mle,
    )
    assert distribution.cdf(mle + distribution.std()) == pytest.approx(special.ndtr(1), abs=1e-4)
    assert distribution.std() == pytest.approx(few.marginal(name).std() / 100, rel=1e-4)


@pytest.mark.parametrize("model", [lk.Gamma(), lk.Beta(), lk.VonMises(direction=0.3)], ids=repr)
def test_values_that_are_all_equal_leave_the_posterior_improper(model):
    fit = rf.fit(model, [0.3, 0.3, 0.6], by=["a", "a", "b"], prior=rf.PseudoObservations([0.3]))
    assert fit.posterior.is_proper.tolist() == [False, True]
    assert fit.summary()["mean"].null_count() == len(model.parameters)
    with pytest.raises(rf.ImproperError, match="values differ"):
        fit["a"].summary()
    with pytest.raises(rf.ImproperError, match="no evidence"):
        _ = fit.log_evidence


@pytest.mark.parametrize("model", [lk.Gamma(rate=2), lk.VonMises(direction=0.5)], ids=repr)
def test_one_parameter_takes_any_scalar_prior(model):
    prior = stats.lognorm(0.8)
    theta, step = np.linspace(-8, 8, 801, retstep=True)
    theta = np.exp(theta)
    mass = step * theta * prior.pdf(theta) * np.prod([LAWS[model](theta).pdf(x) for x in ROWS], 0)
    fit = rf.fit(model, ROWS, prior=prior)
    assert_allclose(
        [fit.log_evidence, fit.posterior.mean()],
        [np.log(mass.sum()), mass @ theta / mass.sum()],
        1e-9,
    )


def test_a_posterior_is_the_next_prior_and_mixtures_are_saved(tmp_path):
    prior = rf.fit(lk.Gamma(), IMAGINED, prior=rf.Flat()).posterior
    again = rf.fit(lk.Gamma(), ROWS, prior=rf.PseudoObservations(IMAGINED))
    assert rf.fit(lk.Gamma(), ROWS, prior=prior).posterior == again.posterior
    mixed = again.with_prior(rf.Mixture([PRIOR, rf.PseudoObservations([3, 9])]))
    mixed.save(tmp_path / "fit.parquet")
    assert rf.load(tmp_path / "fit.parquet").posterior == mixed.posterior


@pytest.mark.parametrize(
    ("model", "prior", "message"),
    [
        (lk.Beta(), None, r"as in PseudoObservations\(\["),
        (lk.Beta(), rf.PseudoObservations([0.5, 2]), "in PseudoObservations, values must be"),
        (lk.Gamma(), rf.Gamma(shape=1, rate=1), "takes PseudoObservations"),
        (lk.Exponential(), PRIOR, "has a named conjugate prior"),
    ],
)
def test_refusals(model, prior, message):
    with pytest.raises(rf.InputError, match=message):
        rf.fit(model, ROWS, prior=prior)
