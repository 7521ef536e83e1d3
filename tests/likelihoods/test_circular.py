"""Angles: the von Mises distribution, and fits whose direction is near the cut at ±π."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import raiffa as rf
from raiffa import likelihoods as lk

ANGLES = np.array([3.1, -2.9, 2.5, -3.0])
MODEL = lk.VonMises(concentration=3)


@pytest.mark.parametrize("kappa", [0, 1e-3, 1, 9, 18, 19, 40, 1e3, 1e12])
def test_tails_and_variance_against_integration(kappa):
    d, width = rf.VonMises(direction=0, concentration=kappa), 1 / np.sqrt(1 + kappa)

    def beyond(x, power=0):
        cuts = sorted({min(x + k * width, mp.pi) for k in (0, 0.1, 0.5, 2, 6, 15)} | {mp.pi})
        top = kappa * mp.cos(x)
        mass = mp.quad(lambda t: (t / width) ** power * mp.exp(kappa * mp.cos(t) - top), cuts)
        return mass * mp.exp(top) / (2 * mp.pi * mp.besseli(0, kappa))

    with mp.workdps(30):
        for x in np.minimum(np.array([0.01, 1, 3, 30]) * width, 3.1):
            expected = float(mp.log(beyond(mp.mpf(x))))
            assert d.logsf(x) == d.logcdf(-x) == pytest.approx(expected, rel=1e-13, abs=1e-11)
        assert d.var() == pytest.approx(
            float(2 * beyond(mp.mpf(0), 2)) * width**2, rel=1e-11, abs=0
        )
    levels = np.array([1e-4, 0.025, 0.4999, 0.5, 0.9])
    assert_allclose(d.cdf(d.ppf(levels)), levels, rtol=1e-10)
    assert_allclose(d.sf(d.isf(levels)), levels, rtol=1e-10)


def test_far_quantiles():
    d = rf.VonMises(direction=0, concentration=[400, 1e6, 1e12])
    assert_allclose(d.sf(d.isf(1e-200)), 1e-200, rtol=1e-10)
    assert rf.VonMises(direction=0, concentration=1).isf(1e-200) == pytest.approx(np.pi, abs=1e-15)


def test_the_density_repeats_and_the_interval_does_not_split():
    fit = rf.fit(MODEL, ANGLES)
    for distribution in (fit.posterior, fit.predictive()):
        lower, upper = distribution.interval()
        assert lower < np.pi < upper < lower + np.pi
        assert distribution.mode() == pytest.approx(fit.mle, abs=1e-7)
        assert_allclose(distribution.hdr(), [(lower, upper)], atol=1e-7)
        assert_allclose(distribution.pdf([-3, -3 + 6 * np.pi]), distribution.pdf(2 * np.pi - 3))


def test_evidence_and_predictive_are_bessel_functions():
    fit = rf.fit(MODEL, ANGLES, prior=rf.VonMises(direction=1, concentration=2))
    resultant = 2 * np.exp(1j) + 3 * np.exp(1j * ANGLES).sum()
    each = 2 * np.pi * special.i0(3)
    expected = special.i0(abs(resultant)) / special.i0(2) / each**4
    assert fit.log_evidence == pytest.approx(np.log(expected), rel=1e-12)
    density = special.i0(abs(resultant + 3 * np.exp(0.3j))) / special.i0(abs(resultant)) / each
    assert fit.predictive().pdf(0.3) == pytest.approx(density, rel=1e-10)


@pytest.mark.parametrize(
    "uniform",
    [
        rf.Uniform(0, 2 * np.pi),
        rf.Uniform(-np.pi, np.pi),
        rf.Mixture([rf.VonMises(direction=d, concentration=1e-12) for d in (2, -2)]),
    ],
)
def test_any_prior_is_read_on_the_circle(uniform):
    fit, exact = rf.fit(MODEL, ANGLES, prior=uniform), rf.fit(MODEL, ANGLES)
    assert fit.log_evidence == pytest.approx(exact.log_evidence, rel=1e-9)
    assert_allclose(fit.marginal("direction").interval(), exact.posterior.interval(), atol=1e-8)
    assert fit.predictive().cdf(3.5) == pytest.approx(exact.predictive().cdf(3.5), abs=1e-9)


@pytest.mark.parametrize("angle", [np.pi, 3.1, -0.2])
@pytest.mark.parametrize("ends", [(-1, 1), (0, 2), (-2, 2)])
def test_a_sharp_peak_is_found_on_every_turn(angle, ends):
    exact = rf.fit(MODEL, [angle], weights=1e8)
    fit = exact.with_prior(rf.Uniform(*np.pi * np.array(ends)))
    assert fit.log_evidence == pytest.approx(exact.log_evidence, abs=1e-6)
    assert np.ptp(fit.marginal("direction").interval()) == pytest.approx(
        np.ptp(exact.posterior.interval()), rel=1e-7
    )


def test_a_sharp_predictive_is_normal():
    distribution = rf.fit(lk.VonMises(concentration=1e12), [2.0, 2.0]).predictive()
    assert_allclose(distribution.cdf(2 + np.sqrt(1.5e-12)), special.ndtr(1), atol=1e-9)


def test_a_posterior_with_jumps_is_wrapped_about_its_mean_direction():
    """The prior's lower end falls on the far side of the turn, beyond a gap."""
    fit = rf.fit(lk.VonMises(concentration=1), [2.8, 3.0], prior=rf.Uniform(-2, 3))
    direction, predictive = fit.marginal("direction"), fit.predictive()

    def integral(lower, upper, factor=lambda t: 1):
        return mp.quad(
            lambda t: mp.exp(mp.cos(t - 2.8) + mp.cos(t - 3)) * factor(t), [lower, upper]
        )

    start, total = direction.support()[0], integral(-2, 3)
    assert -2 < start < 0
    expected = [float(integral(start, end) / total) for end in (1, 3)]
    assert_allclose(direction.cdf([1, 3.5]), expected, atol=1e-10)
    density = (
        integral(-2, 3, lambda t: mp.exp(mp.cos(t - 0.3))) / total / (2 * np.pi * special.i0(1))
    )
    assert predictive.pdf(0.3) == pytest.approx(float(density), rel=1e-9)
    assert_allclose(predictive.cdf(predictive.interval()), [0.025, 0.975], atol=1e-10)
