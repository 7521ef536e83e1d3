"""The predictive of a model on a grid, where one grid does not serve every observation."""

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


def test_a_moment_that_the_far_tails_would_decide_is_refused():
    """The mean of an inverse Gaussian has a posterior tail of index 2, so E[mean³] is infinite."""
    density, positive = "sqrt(l/(2*pi*x^3)) * exp(-l*(x-m)^2/(2*m^2*x))", "(0, inf)"
    model = rf.derive(density, support=positive, learn={"m": positive, "l": positive}).likelihood
    fit = rf.fit(model, [1.4, 2.3], prior=rf.PseudoObservations([1, 4], weight=0.5))
    assert fit.predictive().mean() == pytest.approx(fit.marginal("m").mean(), abs=1e-6)
    with pytest.raises(rf.AccuracyError, match="far tails"):
        fit.predictive().var()
