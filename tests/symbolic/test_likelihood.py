import math
import pickle

import duckdb
import mpmath
import numpy as np
import polars as pl
import pytest
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.symbolic.densities import CASES, POSITIVE, REAL, UNIT, Case, derivation, python_function

GAMMA, INVERSE_GAMMA = rf.Gamma(shape=6, rate=4), rf.InverseGamma(shape=6, scale=4)
SIZES, ERRORS, COUNTS = [1.4, 0.3, 2.9, 0.85], [0.8, -1.9, 0.35, 2.6], [1, 3, 2, 5]

# A proper prior, valid rows, and whether the prior is conjugate.
FITS = {
    "signs": (2 * rf.Beta(2, 3) - 1, [1, -1, 1], True),
    "log odds": (rf.Normal(mean=0, sd=1.5), [1, 1, 0], False),
    "linkage": (rf.Beta(2, 3), [0, 2, 1, 0], False),
    "geometric by a rate": (-rf.Beta(5, 6).log(), COUNTS, True),
    "poisson by its log rate": (GAMMA.log(), COUNTS, True),
    "poisson without zero": (GAMMA, COUNTS, False),
    "gumbel location": (GAMMA.log(), ERRORS, True),
    "rayleigh": (INVERSE_GAMMA.sqrt(), SIZES, True),
    "laplace about a constant": (INVERSE_GAMMA, ERRORS, True),
    "normal sd": (rf.HalfNormal(scale=3), ERRORS, False),
    "log-normal median": (rf.LogNormal(mean_log=0, sd_log=1), SIZES, True),
    "lindley": (GAMMA, SIZES, False),
    "gamma shape": (rf.LogNormal(mean_log=0, sd_log=1), SIZES, False),
    "normal with mean as sd": (GAMMA, ERRORS, False),
    "uniform about zero": (rf.Pareto(shape=3, minimum=2), ERRORS, True),
    "pareto minimum": (1 / rf.Pareto(shape=3, minimum=0.5), SIZES, True),
}


def likelihood(name):
    return derivation(CASES[name]).likelihood


@pytest.mark.parametrize("name", FITS)
def test_evidence_and_mean_against_integration(name):
    prior, values, is_conjugate = FITS[name]
    fit, density = rf.fit(likelihood(name), values, prior=prior), python_function(CASES[name])
    assert (fit.analysis.kernel.conjugate(prior) is not None) == is_conjugate

    [parameter] = fit.likelihood.parameters
    knots = fit.posterior.ppf([1e-14, 1e-7, 0.01, 0.5, 0.99, 1 - 1e-7, 1 - 1e-14])
    nodes, weights = np.polynomial.legendre.leggauss(40)
    half = np.diff(knots)[:, None] / 2
    theta, weights = (knots[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()
    rows = [float(mpmath.fprod(density(x=v, **{parameter: t}) for v in values)) for t in theta]
    masses = weights * rows * prior.pdf(theta)
    assert fit.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-8)
    assert fit.posterior.mean() == pytest.approx(masses @ theta / masses.sum(), rel=1e-7)
    assert max(rows) <= mpmath.fprod(density(x=v, **{parameter: fit.mle}) for v in values) * (
        1 + 1e-12
    )


@pytest.mark.parametrize("name", FITS)
def test_predictive_is_the_evidence_of_one_more_row(name):
    prior, values, _ = FITS[name]
    fit = rf.fit(likelihood(name), values, prior=prior)
    predictive = fit.predictive()
    gain = fit.update(values[1]).log_evidence - fit.log_evidence
    assert predictive.log_density(values[1]) == pytest.approx(gain, abs=1e-8)

    lower, upper = predictive.ppf([0.6, 0.9])
    if hasattr(predictive, "pmf"):
        between = predictive.pmf(np.arange(lower + 1, upper + 1)).sum()
    else:
        between = float(
            mpmath.quad(
                lambda x: predictive.pdf(float(x)),
                [lower, upper],
                method="gauss-legendre",
                maxdegree=4,
            )
        )
    assert predictive.cdf(upper) - predictive.cdf(lower) == pytest.approx(between, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "mean"),
    [
        ("poisson without zero", lambda t: t / -np.expm1(-t)),
        ("lindley", lambda t: (t + 2) / (t * (t + 1))),
        ("gamma shape", lambda t: t),
    ],
)
def test_numeric_predictive_mean_is_the_average_of_the_sampling_mean(name, mean):
    prior, values, _ = FITS[name]
    fit = rf.fit(likelihood(name), values, prior=prior)
    expected = mpmath.quad(
        lambda t: mean(float(t)) * fit.posterior.pdf(float(t)),
        [1e-9, 0.5, 2, 6, 60],
        method="gauss-legendre",
        maxdegree=5,
    )
    assert fit.predictive().mean() == pytest.approx(float(expected), rel=1e-7)
    assert fit.likelihood.expectation(1.5) == pytest.approx(mean(1.5))
    assert fit.likelihood.sampling(1.5).mean() == pytest.approx(mean(1.5), rel=1e-8)


def test_a_numeric_predictive_knows_which_moments_diverge():
    # The posterior is ∝ p^0.5 exp(−2p) near 0, so the tail falls as x^−1.5.
    fit = rf.fit(likelihood("exponential of a small rate"), prior=rf.Beta(1.5, 1))
    assert fit.predictive().mean() == pytest.approx(3, rel=1e-6)
    assert fit.predictive().var() == np.inf


@pytest.mark.parametrize(
    "name", ["gumbel location", "poisson without zero", "pareto minimum", "signs"]
)
def test_groups_on_every_engine(name):
    prior, values, _ = FITS[name]
    frame = pl.DataFrame({"v": [*values, *values[:2]], "g": [0] * len(values) + [1, 1]})
    expected = [
        rf.fit(likelihood(name), rows, prior=prior).log_evidence for rows in (values, values[:2])
    ]
    for data in (frame, duckdb.from_arrow(frame.to_arrow())):
        fit = rf.fit(likelihood(name), "v", data=data, by="g", prior=prior)
        np.testing.assert_allclose(fit.log_evidence, expected, rtol=1e-10)


@pytest.mark.parametrize("name", ["rayleigh", "poisson by its log rate", "poisson without zero"])
def test_flat_prior_gives_the_normalised_likelihood(name):
    posterior = rf.fit(likelihood(name), FITS[name][1], prior=rf.Flat()).posterior
    first, second = (
        mpmath.fprod(python_function(CASES[name])(x=v, t=t) for v in FITS[name][1])
        for t in (0.9, 1.7)
    )
    assert posterior.pdf(0.9) / posterior.pdf(1.7) == pytest.approx(float(first / second), rel=1e-9)


def test_reference_prior_does_not_depend_on_the_parameterisation():
    by_sd = rf.fit(likelihood("normal sd"), ERRORS).posterior
    assert by_sd.interval() == pytest.approx(
        rf.fit(lk.Normal(mean=5), ERRORS).marginal("sd").interval()
    )
    by_log = rf.fit(likelihood("poisson by its log rate"), COUNTS).posterior
    assert np.exp(by_log.median()) == pytest.approx(rf.fit(lk.Poisson(), COUNTS).posterior.median())


def test_natural_prior_is_worth_its_imagined_rows():
    for name in ("lindley", "rayleigh"):
        d = derivation(CASES[name])
        power = 2 if name == "rayleigh" else 1
        prior = d.natural_prior(sums=[1.4**power + 0.3**power + 2.9**power], count=3)
        assert rf.fit(d.likelihood, [0.85], prior=prior).mle == pytest.approx(
            rf.fit(d.likelihood, [0.85], prior=GAMMA).mle
        )
        kernel = rf.fit(d.likelihood, SIZES, prior=rf.Flat()).analysis.kernel
        posterior = rf.fit(d.likelihood, [0.85], prior=prior).posterior
        logs = [
            posterior.logpdf(t) - kernel.log_likelihood(t) - (power - 1) * np.log(t)
            for t in (0.7, 2.0)
        ]
        assert logs[0] == pytest.approx(logs[1])


def test_mean_and_sd_far_from_zero():
    case = Case(
        "exp(-(x**2 - 2*m*x + m**2)/s**2)/(s*sqrt(pi))", REAL, {"s": POSITIVE, "m": REAL}, 2
    )
    values = 1e9 + np.array(ERRORS)
    fit, built_in = rf.fit(derivation(case).likelihood, values), rf.fit(lk.Normal(), values)
    assert fit.marginal("m").std() == pytest.approx(built_in.marginal("mean").std(), rel=1e-9)
    assert fit.marginal("s").mean() == pytest.approx(
        2**0.5 * built_in.marginal("sd").mean(), rel=1e-9
    )
    assert fit.mle == pytest.approx({"s": 2**0.5 * values.std(), "m": values.mean()}, rel=1e-7)
    assert fit.predictive().std() == pytest.approx(built_in.predictive().std(), rel=1e-9)


def test_a_positive_mean_far_from_zero():
    d = derivation(Case("exp(-(x - m)**2/2)/sqrt(2*pi)", REAL, {"m": POSITIVE}, 1))
    values, prior = 1e7 + np.array(ERRORS), rf.Gamma(mean=1e7, sd=1e6)
    fit, built_in = (rf.fit(each, values, prior=prior) for each in (d.likelihood, lk.Normal(sd=1)))
    assert fit.log_evidence == pytest.approx(built_in.log_evidence, rel=1e-8)
    assert fit.mle == built_in.mle
    assert rf.fit(d.likelihood, [-1, -2], prior=GAMMA).mle == 0

    imagined = rf.fit(d.likelihood, ERRORS, prior=d.natural_prior(sums=[3], count=2))
    cut = rf.Normal(mean=(3 + sum(ERRORS)) / 6, variance=1 / 6)
    assert imagined.posterior.sf(1) == pytest.approx(cut.sf(1) / cut.sf(0), rel=1e-9)


def test_two_parameters_without_a_named_family():
    prior = rf.PseudoObservations([1.0, 2.5, 0.7])
    mine, theirs = (rf.fit(each, SIZES, prior=prior) for each in (likelihood("gamma"), lk.Gamma()))
    assert mine.log_evidence == pytest.approx(theirs.log_evidence, rel=1e-8)
    assert mine.marginal("b").mean() == pytest.approx(theirs.marginal("rate").mean(), rel=1e-7)
    assert list(mine.mle.values()) == pytest.approx(list(theirs.mle.values()), rel=1e-8)
    assert not rf.fit(likelihood("gamma"), [2.0, 2.0], prior=rf.Flat()).posterior.is_proper


def test_imagined_rows_give_one_prior_however_two_parameters_are_written():
    prior, by_scale = rf.PseudoObservations([1.0, 2.5, 0.7]), likelihood("gamma by its scale")
    mine, theirs = (rf.fit(each, SIZES, prior=prior) for each in (by_scale, lk.Gamma()))
    assert mine.log_evidence == pytest.approx(theirs.log_evidence, rel=1e-8)
    assert mine.marginal("s").cdf(0.5) == pytest.approx(theirs.marginal("rate").sf(2), abs=1e-9)
    # Flat in the scale, the integral over it diverges for shapes below 1/n.
    assert not rf.fit(by_scale, SIZES, prior=rf.Flat()).posterior.is_proper


def test_the_predictive_of_two_parameters_without_a_named_family():
    values, prior = [0.2, 0.55, 0.8, 0.4], rf.PseudoObservations([0.3, 0.6, 0.7])
    mine, theirs = (rf.fit(each, values, prior=prior) for each in (likelihood("beta"), lk.Beta()))
    predictive, gain = mine.predictive(), mine.update(0.9).log_evidence - mine.log_evidence
    assert predictive.logpdf(0.9) == pytest.approx(gain, abs=1e-6)
    assert predictive.mean() == pytest.approx(theirs.predictive().mean(), abs=1e-7)
    assert predictive.var() == pytest.approx(theirs.predictive().var(), abs=1e-7)


def test_a_positive_mean_and_a_variance_far_from_zero():
    case = Case("exp(-(x - m)**2/(2*v))/sqrt(2*pi*v)", REAL, {"m": POSITIVE, "v": POSITIVE}, 2)
    imagined, values = 1e4 + np.array(SIZES), 1e4 + np.array(ERRORS)
    fit = rf.fit(derivation(case).likelihood, values, prior=rf.PseudoObservations(imagined))
    # Flat in m/v and 1/v is v^−3, so with 8 rows the variance is InverseGamma(5.5, squares/2).
    squares = 8 * np.var([*imagined, *values])
    assert fit.marginal("m").var() == pytest.approx(squares / 2 / 4.5 / 8, rel=1e-7)
    assert fit.mle == pytest.approx({"m": values.mean(), "v": values.var()}, rel=1e-9)


def test_a_kernel_that_is_normal_in_the_log_keeps_the_jacobian():
    model = rf.derive("exp(-log(x/m)**2/2)/(x*sqrt(2*pi))", support=POSITIVE, learn={"m": POSITIVE})
    flat = rf.fit(model.likelihood, SIZES, prior=rf.Flat()).posterior.log()
    assert (flat.mean(), flat.var()) == pytest.approx((np.log(SIZES).mean() + 1 / 4, 1 / 4))

    def joint(m):
        return m**5 * mpmath.exp(-4 * m - sum(mpmath.log(x / m) ** 2 for x in SIZES) / 2)

    mean = mpmath.quad(lambda m: m * joint(m), [0, 1, 30]) / mpmath.quad(joint, [0, 1, 30])
    fit = rf.fit(model.likelihood, SIZES, prior=GAMMA)
    assert fit.posterior.mean() == pytest.approx(float(mean), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("gumbel location", rf.Normal(mean=0, sd=2)),
        ("geometric by a rate", GAMMA),
        ("normal sd", rf.HalfCauchy(scale=2)),
    ],
)
def test_predictive_of_a_changed_variable_under_any_prior(name, prior):
    values = FITS[name][1]
    fit = rf.fit(likelihood(name), values, prior=prior)
    gain = fit.update(values[0]).log_evidence - fit.log_evidence
    assert fit.predictive().log_density(values[0]) == pytest.approx(gain, abs=1e-8)


def test_predictive_with_a_tail_that_is_extrapolated():
    borel = Case("exp(-m*x)*(m*x)**(x - 1)/factorial(x)", "{1, 2, ...}", {"m": "(0, 1)"}, 1)
    predictive = rf.fit(derivation(borel).likelihood, COUNTS, prior=rf.Beta(1, 1)).predictive()
    assert predictive.sf(500) == pytest.approx(1 - predictive.pmf(np.r_[1:501]).sum(), abs=1e-9)


# Each density is t g′ exp(−t g), so the predictive tail on g's side is (T / (T + g))^n.
@pytest.mark.parametrize(
    ("density", "support", "g", "x"),
    [
        ("2*t*x/(1 + x^2)^(t + 1)", POSITIVE, lambda x: np.log1p(x * x), 1e-7),
        ("t/2.537*(1 + x/2.537)^(-t - 1)", POSITIVE, lambda x: np.log1p(x / 2.537), 1e-12),
        ("3*t*x^2*(1 - x^3)^(t - 1)", UNIT, lambda x: -np.log1p(-(x**3)), 1e-5),
        ("t*exp(t + x - t*exp(x))", POSITIVE, np.expm1, 1e-13),
        ("t*exp(-x)/(1 + exp(-x))^(t + 1)", REAL, lambda x: np.logaddexp(0, -x), 30),
        ("t*(1 - exp(-x))^(t - 1)*exp(-x)", POSITIVE, lambda x: -np.log1p(-np.exp(-x)), 30),
        ("2*t*x^(2*t - 1)/(x^2 + 1)^(t + 1)", POSITIVE, lambda x: np.log1p(x**-2.0), 1e7),
        ("t*(1 - 1/(1 + x))^(t - 1)/(1 + x)^2", POSITIVE, lambda x: np.log1p(1 / x), 1e-30),
        ("t*exp(x)*2^t/(exp(x) + 1)^(t + 1)", POSITIVE, lambda x: np.log1p(np.expm1(x) / 2), 1e-12),
        ("t*exp(-t*x/(1 - x))/(1 - x)^2", UNIT, lambda x: x / (1 - x), 1e-13),
        ("2*t*(1 - x)*(x*(2 - x))^(t - 1)", UNIT, lambda x: -np.log(x * (2 - x)), 1e-200),
    ],
)
def test_predictive_keeps_its_digits_in_the_tails(density, support, g, x):
    values = np.array([0.2, 0.55, 0.8, 0.35])
    model = rf.derive(density, support=support, learn={"t": POSITIVE}).likelihood
    predictive, log_tail = rf.fit(model, values).predictive(), -4 * np.log1p(g(x) / g(values).sum())
    smaller = min(predictive.cdf(x), predictive.sf(x))
    assert smaller == pytest.approx(min(np.exp(log_tail), -np.expm1(log_tail)), rel=1e-9, abs=0)


def test_mean_of_a_predictive_that_is_a_log_of_exponentials():
    d = rf.derive("t*(1 - exp(-x))^(t - 1)*exp(-x)", support=POSITIVE, learn={"t": POSITIVE})
    fit = rf.fit(d.likelihood, SIZES)
    mean = integrate.quad(lambda t: special.digamma(t + 1) * fit.posterior.pdf(t), 0, 60)[0]
    assert fit.predictive().mean() == pytest.approx(mean + np.euler_gamma, rel=1e-9)


def test_a_logit_normal_is_a_normal_on_the_logits():
    values = np.array([0.2, 0.55, 0.8])
    mine = rf.fit(likelihood("logit-normal"), values).predictive()
    theirs = rf.fit(lk.Normal(), special.logit(values)).predictive()
    assert mine.interval() == pytest.approx(special.expit(theirs.interval()), rel=1e-12)


def test_predictive_with_mass_that_rounds_to_an_end():
    d = rf.derive("(x*(1 - x))^(a - 1)/beta(a, a)", support=UNIT, learn={"a": POSITIVE})
    fit = rf.fit(d.likelihood, [0.2, 0.55, 0.8], prior=rf.Gamma(shape=2, rate=1))
    assert fit.predictive().cdf(0.5) == pytest.approx(0.5, abs=1e-10)


def test_a_predictive_is_refused_if_its_formula_cancels_where_it_has_mass():
    text = "2*t*(1 - erfc(x))^(t - 1)*exp(-x^2)/sqrt(pi)"
    model = rf.derive(text, support=POSITIVE, learn={"t": POSITIVE}).likelihood
    with pytest.raises(rf.AccuracyError):
        rf.fit(model, [0.4, 1.3, 0.8, 2.0]).predictive()


def test_jeffreys_prior_is_found_whatever_constants_the_density_has():
    model = rf.derive("(3/x)^exp(t)*exp(t)/x", support="(3, inf)", learn={"t": REAL}).likelihood
    shape = rf.fit(lk.Pareto(minimum=3), [4, 9]).posterior
    assert rf.fit(model, [4, 9]).marginal("exp(t)").interval() == pytest.approx(shape.interval())


@pytest.mark.parametrize("typical", [900, 1100, 1300])
def test_predictive_under_a_posterior_that_is_noisy_far_out(typical):
    fit = rf.fit(likelihood("logarithmic series"), [typical], weights=[1000], prior=rf.Flat())
    p = fit.posterior
    ones = integrate.quad(lambda t: -t / np.log1p(-t) * p.pdf(t), *p.interval(1 - 1e-10))[0]
    assert fit.predictive().pmf(1) == pytest.approx(ones, rel=1e-8)


def test_a_predictive_moment_that_only_just_exists():
    fit = rf.fit(likelihood("lindley"), [1.0], prior=rf.Gamma(shape=0.3, rate=1))

    def average(function):
        def on_logs(z):
            t = np.exp(z)
            return t**2.3 * np.exp(-2 * t) / (1 + t) * function(t)

        return integrate.quad(on_logs, -150, 5, points=[-20, -5, 0])[0]

    second = average(lambda t: 2 * (t + 3) / (t * t * (t + 1))) / average(lambda t: 1)
    predictive = fit.predictive()
    assert predictive.var() + predictive.mean() ** 2 == pytest.approx(second, rel=1e-8)
    with pytest.raises(rf.AccuracyError, match="only just"):
        fit.with_prior(rf.Gamma(shape=0.05, rate=1)).predictive().var()


def test_a_formula_that_has_no_value_at_the_centre_of_the_posterior():
    text = "log(p/(1 - p))/(2*p - 1)*p^x*(1 - p)^(1 - x)"
    model = rf.derive(text, support=UNIT, learn={"p": UNIT}).likelihood
    fit = rf.fit(model, [0.25, 0.75], prior=rf.Beta(2, 2))
    half = integrate.quad(lambda p: 6 * (special.logit(p) * p * (1 - p) / (2 * p - 1)) ** 2, 0, 0.5)
    assert fit.log_evidence == pytest.approx(np.log(2 * half[0]), abs=1e-8)
    assert fit.predictive().cdf(0.5) == pytest.approx(0.5, abs=1e-9)


def test_a_threshold_far_from_zero():
    model = rf.derive("2*exp(-2*(x - m))", support="[m, inf)", learn={"m": REAL}).likelihood
    values = 1e6 + np.array([0.5, 0.25, 2.0])
    fit, least = rf.fit(model, values), values.min()
    assert (fit.mle, fit.posterior.cdf(least - 0.5)) == pytest.approx(
        (least, np.exp(-3)), rel=1e-12
    )
    assert fit.predictive().sf(least + 1) == pytest.approx(0.75 * np.exp(-2))

    fit = fit.with_prior(1e6 + 1 - rf.Exponential(rate=3))
    joint = integrate.quad(lambda m: 24 * np.exp(3 * (m - 1) - 2 * (2.75 - 3 * m)), -9, 0.25)[0]
    assert fit.log_evidence == pytest.approx(np.log(joint), abs=1e-8)
    sharp = rf.fit(model, [1000], weights=[4096], prior=rf.Normal(mean=1000, sd=1e3)).posterior
    assert sharp.cdf(1000 - 1 / 8192) == pytest.approx(np.exp(-1), abs=1e-8)
    gain = fit.update(1e6).log_evidence - fit.log_evidence
    assert fit.predictive().logpdf(1e6) == pytest.approx(gain, abs=1e-8)


def test_a_sharp_posterior_at_a_bound_that_the_data_set():
    model = rf.derive("exp(t - x)", support="(t, inf)", learn={"t": POSITIVE}).likelihood
    posterior = rf.fit(model, [1000], weights=[8192], prior=rf.Flat()).posterior
    assert posterior.cdf(1000 - 1 / 8192) == pytest.approx(np.exp(-1), abs=1e-9)


def test_predictive_where_the_support_moves():
    model = derivation(Case("1/t", "[t, 2*t]", {"t": POSITIVE}, None)).likelihood
    fit = rf.fit(model, [2, 3], prior=GAMMA)
    predictive, gain = fit.predictive(), fit.update(3.5).log_evidence - fit.log_evidence
    assert predictive.support() == pytest.approx((1.5, 4))
    assert predictive.logpdf(3.5) == pytest.approx(gain, abs=1e-9)
    assert predictive.mean() == pytest.approx(1.5 * fit.posterior.mean(), rel=1e-8)
    with pytest.raises(rf.DataError, match="impossible"):
        rf.fit(model, [2, 30], prior=GAMMA)


def test_a_prior_or_a_marginal_may_be_on_a_formula_in_the_parameter():
    model, built_in = likelihood("normal sd"), lk.Normal(mean=5)
    [name] = model.parameters
    for prior, same in (
        ({f"{name}^2": INVERSE_GAMMA}, INVERSE_GAMMA),
        ({f"1/{name}**2": GAMMA}, INVERSE_GAMMA),
        ({f"log({name})": rf.Flat()}, None),
        (rf.Gamma(shape=0, rate=0), None),
    ):
        variance = rf.fit(model, ERRORS, prior=prior).marginal(f"{name}**2")
        assert variance.interval() == pytest.approx(
            rf.fit(built_in, ERRORS, prior=same).posterior.interval(), rel=1e-12
        )
    with pytest.raises(rf.InputError, match="rise or fall"):
        rf.fit(model, ERRORS, prior={f"({name} - 1)**2": GAMMA})


def test_a_symbolic_constant_is_a_companion():
    fit = rf.fit(likelihood("binomial of n"), [1, 3], n=[4, 5], prior=rf.Beta(1, 1))
    assert fit.posterior == rf.Beta(5, 6)
    assert fit.predictive(n=7) == rf.BetaBinomial(trials=7, alpha=5, beta=6)
    with pytest.raises(rf.InputError, match="needs n="):
        fit.predictive()
    with pytest.raises(rf.DataError, match=r"in \{0, 1, …, n\}"):
        rf.fit(likelihood("binomial of n"), [5], n=[4])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("signs", 0),
        ("geometric on odd numbers", 2),
        ("poisson in logs", 1.5),
        ("rayleigh", 0),
        ("pareto", 2.5),
        ("pareto minimum", -1),
        ("gumbel location", 800),
    ],
)
def test_impossible_rows_are_refused(name, value):
    with pytest.raises(rf.DataError, match="must be"):
        rf.fit(likelihood(name), [value])


@pytest.mark.parametrize("name", ["cauchy location", "weibull scale", "unidentified"])
def test_a_density_with_no_kernel_keeps_its_rows_and_needs_a_prior(name):
    with pytest.raises(rf.InputError, match="no default prior"):
        rf.fit(likelihood(name))


def test_is_a_value_that_can_be_saved(tmp_path):
    first = likelihood("pareto")
    assert pickle.loads(pickle.dumps(first)) == first == likelihood("pareto") != likelihood("levy")
    natural = rf.fit(lk.Gamma(rate=2), prior=rf.PseudoObservations([1, 2])).posterior
    for model, prior in (
        (likelihood("rayleigh"), INVERSE_GAMMA.sqrt()),
        (likelihood("rayleigh"), {"t**2": INVERSE_GAMMA}),
        (likelihood("lindley"), derivation(CASES["lindley"]).natural_prior(sums=[3], count=2)),
        (lk.Gamma(rate=2), natural),
    ):
        fit = rf.fit(model, SIZES, prior=prior)
        fit.save(tmp_path / "fit.parquet")
        assert rf.load(tmp_path / "fit.parquet").posterior == fit.posterior


def test_a_beta_binomial_of_a_fixed_size_keeps_its_digits_under_wide_priors():
    density = "C(n,x) B(x+a, n-x+b)/B(a,b), x = 0, ..., n, a > 0, b > 0"
    x, wide = np.array([3, 2, 5, 4, 3, 4, 3, 2]), rf.LogNormal(mean_log=0, sd_log=4)
    fit = rf.fit(rf.derive(density, known="n = 10").likelihood, x, prior={"a": wide, "b": wide})
    z = np.linspace(-12, 30, 400)
    a, b, k = np.exp(z)[:, None, None], np.exp(z)[:, None], np.arange(10)
    logs = sum(np.log(np.where(k < each, a + k, b + k - each) / (a + b + k)).sum(-1) for each in x)
    prior = stats.norm(0, 4).pdf(z) * (z[1] - z[0])
    evidence = prior @ np.exp(logs) @ prior * math.prod(math.comb(10, each) for each in x)
    assert fit.log_evidence == pytest.approx(np.log(evidence), abs=1e-6)
