"""Effective sample sizes, against their definitions and the identities that they obey."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import raiffa as rf
from raiffa import likelihoods as lk

ROBUST = rf.Mixture([rf.Beta(19.2, 57.8), rf.Beta(3.5, 9.4), rf.Beta(1, 1)], [0.5, 0.3, 0.2])


@pytest.mark.parametrize("method", ["elir", "moment", "morita"])
@pytest.mark.parametrize(
    ("prior", "likelihood", "worth"),
    [
        (rf.Beta([4, 1.001, 1, 0.01, 1e9], 20), lk.Bernoulli(), [24, 21.001, 21, 20.01, 1e9 + 20]),
        (rf.Gamma(shape=3, rate=7.5), lk.Poisson(), 7.5),
        (rf.Normal(mean=1e3, sd=0.5), lk.Normal(sd=2), 16),
    ],
)
def test_a_conjugate_prior_is_worth_its_pseudo_observations(prior, likelihood, worth, method):
    assert_allclose(rf.effective_sample_size(prior, likelihood, method), worth, rtol=1e-7)


@pytest.mark.parametrize(
    "prior",
    [
        ROBUST,
        rf.Mixture([rf.Beta(1.01, 5), rf.Beta(1.5, 1.02)]),
        rf.Mixture([rf.Beta(0.5, 9), rf.Beta(0.5, 2)]),
        rf.LogitNormal(mean_logit=-1, sd_logit=0.8),
    ],
)
def test_the_expected_ratio_is_predictively_consistent(prior):
    successes = np.arange(6)
    fit = rf.fit(lk.Binomial(), successes, trials=5, by=successes, prior=prior)
    after = np.exp(fit.log_evidence) @ rf.effective_sample_size(fit.posterior, lk.Bernoulli())
    assert after - 5 == pytest.approx(rf.effective_sample_size(prior, lk.Bernoulli()), rel=1e-6)


@pytest.mark.parametrize(
    ("prior", "likelihood", "sizes"),
    [
        (rf.Gamma(shape=9, rate=2), lk.Exponential(), [8, 9, 9]),
        (rf.Gamma(shape=1, rate=2), lk.Gamma(shape=4), [0, 0.25, 0.25]),
        (rf.Beta(3, 5), lk.Geometric(start=1), [2, 3, 3]),
        (rf.InverseGamma(shape=5, scale=2), lk.Normal(mean=0), [8, 10, 6]),
    ],
)
def test_the_methods_differ_by_an_event_or_two(prior, likelihood, sizes):
    found = [rf.effective_sample_size(prior, likelihood, m) for m in ("elir", "moment", "morita")]
    assert_allclose(found, sizes, rtol=1e-7)


def test_the_expected_ratio_for_a_hazard_is_taken_in_the_hazard():
    def density(x):
        return (x**2 * mpmath.exp(-x) / 2 + 3**6 * x**5 * mpmath.exp(-3 * x) / 120) / 2

    def weighted(x):
        return -mpmath.diff(lambda t: mpmath.log(density(t)), x, 2) * x * x * density(x)

    prior = rf.Mixture([rf.Gamma(shape=3, rate=1), rf.Gamma(shape=6, rate=3)])
    exact = float(mpmath.quad(weighted, [1e-6, 2, 5, 60]))
    assert rf.effective_sample_size(prior, lk.Exponential()) == pytest.approx(exact, rel=1e-7)


def test_the_expected_ratio_of_a_student_prior():
    # Neuenschwander et al. (2020): (σ / s)² (df + 1) / (df + 3).
    size = rf.effective_sample_size(rf.StudentT(df=3, scale=1), lk.Normal(sd=10))
    assert size == pytest.approx(100 * 4 / 6, rel=1e-6)


def test_moritas_size_is_the_curvature_at_the_mean():
    def log_ratio(x):
        """The prior over Haldane's, which is the limit of Morita's vague prior."""
        terms = zip(ROBUST.weights, (each.parts for each in ROBUST.components), strict=True)
        return mpmath.log(sum(w * x**a * (1 - x) ** b / mpmath.beta(a, b) for w, (a, b) in terms))

    mean = ROBUST.mean()
    exact = float(-mpmath.diff(log_ratio, mean, 2)) * mean * (1 - mean)
    assert rf.effective_sample_size(ROBUST, lk.Bernoulli(), "morita") == pytest.approx(exact)


@pytest.mark.parametrize(
    ("prior", "likelihood", "method", "message"),
    [
        (rf.Mixture([rf.Beta(0.5, 3), rf.Beta(0.9, 3)]), lk.Bernoulli(), "elir", "diverges"),
        (rf.Laplace(location=0, scale=1), lk.Normal(sd=1), "elir", "kink"),
        (rf.Mixture([rf.PointMass(0.5), rf.Beta(2, 2)]), lk.Bernoulli(), "elir", "smooth"),
        (rf.Uniform(0.1, 0.5), lk.Bernoulli(), "morita", "whole range"),
        (rf.Mixture([rf.Beta(20, 80), rf.Beta(80, 20)]), lk.Bernoulli(), "morita", "upwards"),
        (rf.Gamma(shape=0.5, rate=1), lk.Exponential(), "elir", "upwards"),
        (rf.StudentT(df=2), lk.Normal(sd=1), "moment", "finite variance"),
        (rf.Gamma(shape=1, rate=1), lk.Bernoulli(), "elir", "mass outside"),
        (rf.Beta(0, 0), lk.Bernoulli(), "elir", "improper"),
        (rf.Beta(1, 1), lk.Normal(), "elir", "conjugate prior is a Beta"),
        (rf.Beta(1, 1), lk.Bernoulli(), "moments", "did you mean 'moment'"),
    ],
)
def test_an_undefined_size_is_refused(prior, likelihood, method, message):
    with pytest.raises(rf.RaiffaError, match=message):
        rf.effective_sample_size(prior, likelihood, method)


def test_a_new_group_whose_shape_can_vanish_has_no_expected_ratio():
    fit = rf.fit(lk.Poisson(), [3, 9, 4], by=list("abc"), prior=rf.Hierarchy(rf.Gamma))
    with pytest.raises(rf.InputError, match="tails are so heavy"):
        rf.effective_sample_size(fit.new_group, lk.Poisson())


def test_the_new_group_of_a_hierarchy_with_one_huge_study_has_a_size():
    prior = rf.Hierarchy(rf.Normal, mean=rf.Flat(), sd=rf.HalfNormal(scale=0.5))
    new = rf.fit(
        lk.Estimate(), [0.1, 0.8, -0.5], standard_error=[0.02, 0.4, 0.5], by=[0, 1, 2], prior=prior
    ).new_group
    # The expected curvature is the expected square of the score.
    y = 0.1 + 0.01 * np.sinh(np.linspace(-8, 8, 8001))
    information = np.trapezoid(new.pdf(y) * np.gradient(new.logpdf(y), y) ** 2, y)
    assert rf.effective_sample_size(new, lk.Normal(sd=1)) == pytest.approx(information, rel=1e-4)
