"""The predictive of a model on a grid, where one grid does not serve every observation."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import raiffa as rf
from raiffa import likelihoods as lk


def test_a_vague_location_before_any_row():
    """Given the sd the predictive is normal, and far wider than the density of one observation."""
    prior = {"mean": rf.Normal(mean=0, sd=30), "sd": rf.Gamma(shape=2, rate=1)}
    fit = rf.fit(lk.Normal(), [1.0, 2.0, 3.5], weights=[0, 1, 1], by=[0, 1, 1], prior=prior)
    found, x = fit.predictive()[0], np.array([-40, -11, 3.7, 22, 70])

    def average(f):
        return integrate.quad_vec(lambda sd: f(x, 0, np.hypot(30, sd)) * sd * np.exp(-sd), 0, 60)[0]

    assert found.cdf(x) == pytest.approx(average(stats.norm.cdf), abs=1e-6)
    assert found.pdf(x) == pytest.approx(average(stats.norm.pdf), rel=1e-6)


def test_a_support_that_moves_at_several_values_of_a_constant():
    """The density of the next row is a ratio of evidences."""
    learn = {"m": "(-inf, inf)", "s": "(0, inf)"}
    model = rf.derive(
        "exp(-(x - m) / (s*exposure)) / (s*exposure)",
        support="(m, inf)",
        learn=learn,
        known={"exposure": "(0, inf)"},
    ).likelihood
    prior = {"m": rf.Normal(mean=0, sd=2), "s": rf.Gamma(shape=3, rate=2)}
    rows, exposures, x = [1.2, 2.0, 1.6, 4.1, 2.7, 1.3], [1.0] * 6, np.array([0.9, 3.0])
    fit = rf.fit(model, rows, exposure=exposures, prior=prior)
    after = [
        rf.fit(model, [*rows, value], exposure=[*exposures, exposure], prior=prior).log_evidence
        for value, exposure in zip(x, [0.5, 2.0], strict=True)
    ]
    found = fit.predictive(exposure=np.array([0.5, 2.0])).logpdf(x)
    assert found == pytest.approx(np.subtract(after, fit.log_evidence), abs=1e-6)


def inverse_gaussian():
    density, positive = "sqrt(l/(2*pi*x^3)) * exp(-l*(x-m)^2/(2*m^2*x))", "(0, inf)"
    return rf.derive(density, support=positive, learn={"m": positive, "l": positive}).likelihood


def test_a_mean_that_a_heavy_tail_decides_and_a_variance_that_diverges():
    """The posterior of the mean m has a tail of index 2, and the variance is m³ / l."""
    samples, m = [[1.4, 2.3, 0.6, 3.9, 1.1, 7.5], [0.1, 9, 3]], np.geomspace(1e-3, 1e16, 2000)
    prior, expected = rf.PseudoObservations([1, 4], weight=0.5), []
    for rows in samples:
        x, weights = np.c_[[*rows, 1, 4]], np.r_[np.ones(len(rows)), 0.5, 0.5]
        # The prior is flat in l / m² and l, and l is then gamma. This is the density of log m.
        density = (weights @ ((x - m) ** 2 / (m * m * x))) ** (-weights.sum() / 2 - 2) / m**2
        expected.append(np.average(m, weights=density))
    fit = rf.fit(inverse_gaussian(), np.hstack(samples), by=[0] * 6 + [1] * 3, prior=prior)
    assert fit.predictive().mean() == pytest.approx(expected, rel=1e-6)
    assert fit.predictive().var().tolist() == [np.inf, np.inf]
    alone = pickle.loads(pickle.dumps(fit[1].predictive()))
    assert alone.mean() == pytest.approx(expected[1], rel=1e-6)


def test_a_mean_that_diverges_with_its_prior():
    """The likelihood levels off as m grows, so the posterior keeps the Cauchy's tail."""
    prior = {"m": rf.HalfCauchy(scale=2), "l": rf.Gamma(shape=2, rate=1)}
    found = rf.fit(inverse_gaussian(), [1.4, 2.3, 0.6, 3.9], prior=prior).predictive()
    assert (found.mean(), found.var()) == (np.inf, np.inf)


@pytest.mark.parametrize("by", [None, [0, 0, 1, 1]])
def test_a_mean_that_cannot_be_computed_is_refused_alone_and_in_a_batch(by):
    """The posterior of m keeps its prior's tail, of index 1.02, so its mean only just exists."""
    prior = {"m": rf.Lomax(shape=1.02, scale=1), "l": rf.LogNormal(mean_log=0, sd_log=1)}
    found = rf.fit(inverse_gaussian(), [1.4, 2.3, 0.6, 3.9], by=by, prior=prior).predictive()
    with pytest.raises(rf.AccuracyError, match="infinite, or so nearly"):
        found.mean()
