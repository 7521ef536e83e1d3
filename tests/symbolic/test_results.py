"""The formulas of a derivation, against SciPy's distributions, quadrature and `fit`."""

import numpy as np
import pytest
import sympy
from scipy import integrate, stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.symbolic.fitting.tails import IntegrableDensity
from tests.symbolic.densities import CASES, TEXTBOOK, derivation
from tests.symbolic.values import at, statistics, words

# A value of the one parameter, and SciPy's distribution at any value.
TWINS = {
    "power plus one": (0.7, lambda t: stats.beta(t + 1, 1)),
    "rayleigh": (0.7, lambda t: stats.rayleigh(scale=t)),
    "lomax": (3.7, stats.lomax),
    "logistic": (0.7, stats.logistic),
    "gumbel": (0.7, stats.gumbel_r),
    "failures": (0.3, lambda p: stats.nbinom(3, p)),
    "logarithmic series": (0.3, stats.logser),
    "triangle": (0.3, stats.triang),
    "normal with mean as sd": (0.7, lambda t: stats.norm(t, t)),
}


def log_density(twin, x):
    return twin.logpmf(x) if hasattr(twin, "pmf") else twin.logpdf(x)


@pytest.mark.parametrize("name", TWINS)
def test_moments_information_and_jeffreys(name):
    d, (theta, twin), [letter] = derivation(TEXTBOOK[name]), TWINS[name], TEXTBOOK[name].learn

    def information(t):
        def squared_score(x):
            return ((log_density(twin(t + 1e-6), x) - log_density(twin(t - 1e-6), x)) / 2e-6) ** 2

        if hasattr(twin(t), "pmf"):
            return twin(t).pmf(x := np.arange(1, 300) - (name == "failures")) @ squared_score(x)
        return squared_score(twin(t).ppf((np.arange(100_000) + 0.5) / 100_000)).mean()

    found = [at(each, **{letter: theta}) for each in (d.mean, d.variance, d.fisher_information)]
    assert found[:2] == pytest.approx([twin(theta).mean(), twin(theta).var()], rel=1e-9)
    assert found[2] == pytest.approx(information(theta), rel=2e-3)
    ratio = at(d.jeffreys, **{letter: theta}) / at(d.jeffreys, **{letter: theta / 2})
    assert ratio**2 == pytest.approx(found[2] / at(d.fisher_information, **{letter: theta / 2}))


def test_what_does_not_exist_is_none_and_what_has_no_closed_form_is_an_integral():
    assert derivation(TEXTBOOK["cauchy"]).mean is None
    assert derivation(TEXTBOOK["uniform by cases"]).fisher_information is None
    assert "Var(X | θ) = θ/((θ − 1)² (θ − 2)) if θ > 2" in str(derivation(TEXTBOOK["lomax"]))
    information = derivation(TEXTBOOK["linear tilt"]).fisher_information
    assert at(information, θ=0.5) == pytest.approx(4 * np.log(3) - 4)


PRIORS = {
    "gamma of shape two": ([1.4, 0.3], rf.Gamma(shape=3, rate=2), (3, 2)),
    "rayleigh": ([1.4, 0.3], rf.InverseGamma(shape=3, scale=2).sqrt(), (3, 2)),
    "failures": ([4, 0, 2], rf.Beta(3, 2), (3, 2)),
    "uniform by cases": ([1.4, 2.3], rf.Pareto(shape=3, minimum=2), (3, 2)),
    "pareto minimum": ([1.4, 0.3], 1 / rf.Pareto(shape=3, minimum=2), (3, 2)),
    "log odds": ([1, 0, 1], rf.Beta(3, 2).logit(), (3, 2)),
}


@pytest.mark.parametrize("name", PRIORS)
def test_posterior_summaries_and_predictive_are_those_of_a_fit(name):
    d, (values, prior, (alpha, beta)) = derivation(TEXTBOOK[name]), PRIORS[name]
    fit, given = rf.fit(d.likelihood, values, prior=prior), statistics(d, values)
    formulas = d.posterior_mean, d.posterior_mode, d.posterior_variance, d.predictive
    found = [at(formula, alpha=alpha, beta=beta, x=values[0], **given) for formula in formulas]
    gain = np.exp(fit.update(values[0]).log_evidence - fit.log_evidence)
    posterior = fit.posterior
    assert found == pytest.approx([posterior.mean(), posterior.mode(), posterior.var(), gain], 1e-6)


def test_evidence_omits_only_the_factors_in_x():
    d, values = derivation(TEXTBOOK["gamma of shape two"]), [1.4, 0.3]
    fit = rf.fit(d.likelihood, values, prior=rf.Gamma(shape=3, rate=2))
    evidence = at(d.evidence, alpha=3, beta=2, **statistics(d, values))
    assert evidence * 1.4 * 0.3 == pytest.approx(np.exp(fit.log_evidence))


@pytest.mark.parametrize(
    ("likelihood", "name", "twin"),
    [
        (lk.Poisson(), "NegativeBinomial(αₙ, βₙ/(βₙ + 1))", stats.nbinom(5, 4 / 5).pmf),
        (lk.Exponential(), "Lomax(αₙ, βₙ)", stats.lomax(4, scale=5).pdf),
        (lk.Geometric(start=0), "BetaNegativeBinomial(1, αₙ, βₙ)", stats.betanbinom(1, 4, 5).pmf),
        (lk.Bernoulli(), "Bernoulli(αₙ/(αₙ + βₙ))", None),
    ],
)
def test_the_predictive_is_named(likelihood, name, twin):
    d = rf.derive(likelihood)
    assert f"X | data ∼ {name}" in str(d)
    expected = twin(1) if twin else 3 / 7
    assert at(d.predictive, alpha=3, beta=3, n=1, T=2 * bool(twin), x=1) == pytest.approx(expected)


def test_textbook_notation():
    normal, binomial = str(rf.derive(lk.Normal())), str(rf.derive(lk.Binomial()))
    assert "βₙ = β + S/2 + k n (x̄ − m)²/(2(k + n))" in normal
    assert "S = ∑ (xᵢ − x̄)²" in normal
    assert "C(m, x) B(αₙ + x, βₙ + m − x)/B(αₙ, βₙ)" in binomial
    shifted = rf.derive("e^(θ-x)", support="x > θ", learn={"θ": "R"})
    assert "p(θ | data) = αₙ exp(αₙ (θ − bₙ)),  θ ≤ bₙ" in str(shifted)


@pytest.mark.parametrize(
    ("model", "text", "prior", "values", "ends"),
    [
        (lk.Bernoulli(), "6θ(1-θ)", lambda t: t * (1 - t), [1, 0, 0], (0, 1)),
        (lk.Bernoulli(), "θ if θ < 0.6 else 0", lambda t: t, [1, 0, 0], (0, 0.6)),
        (lk.Bernoulli(), "1 + θ²", lambda t: 1 + t * t, [1, 0, 0], (0, 1)),
        (lk.Bernoulli(), "sin(πθ)", lambda t: np.sin(np.pi * t), [1, 0, 0], (0, 1)),
        (lk.Poisson(), "Beta(2, 3)", lambda t: t * (1 - t) ** 2, [1, 0], (0, 1)),
        (lk.Poisson(), "I(θ > 0.2) e^-θ", lambda t: np.exp(-t), [1, 0], (0.2, np.inf)),
        (lk.Uniform(), "Uniform(0, 10)", lambda t: 1, [0.3], (0.3, 10)),
        (lk.Uniform(), "Uniform(0, 10)", lambda t: 1, [0.3, 0.1], (0.3, 10)),
    ],
)
def test_a_prior_of_ones_own(model, text, prior, values, ends):
    d = rf.derive(model)
    fit = rf.fit(model, values, prior=rf.Gamma(shape=1, rate=1) if ends[1] > 1 else rf.Beta(1, 1))

    def joint(t):
        return prior(t) * np.exp(fit.analysis.kernel.log_likelihood(t))

    density, given = d.with_prior(text).density, statistics(d, values)
    assert at(density, theta=0.5, **given) == pytest.approx(
        joint(0.5) / integrate.quad(joint, *ends)[0]
    )
    if ends[0] > 0:
        assert at(density, theta=ends[0] / 2, **given) == 0


def test_a_prior_of_ones_own_may_leave_the_posterior_improper():
    T, n = sympy.symbols("T n")  # noqa: N806
    assert rf.derive(lk.Bernoulli()).with_prior("1/(θ(1-θ))").conditions == (T >= 1, n - T >= 1)
    assert rf.derive(lk.Poisson()).with_prior("exp(θ²)").density is None
    assert "NormalInverseGamma(x̄, n, (n − 1)/2, S/2)" in str(
        rf.derive(lk.Normal()).with_prior("1/σ²")
    )
    for text, cause in (
        ("θ - 1", "negative"),
        ("n θ", "already stands"),
        ("I(θ < 0)", "0 through"),
    ):
        with pytest.raises(rf.InputError, match=cause):
            rf.derive(lk.Poisson()).with_prior(text)


def test_a_worked_example_shows_its_arithmetic():
    w = rf.derive(lk.Bernoulli()).worked([1, 0, None, 0, 1, 0], prior=rf.Beta(4, 8), mass=0.9)
    lower, upper = stats.beta(6, 11).interval(0.9)
    assert "βₙ = β + n − T = 8 + 5 − 2 = 11" in str(w)
    assert "so θ | data ~ Beta(6, 11)" in words(w)
    assert "skipped in 1 of the rows" in words(w)
    assert str(w).endswith(f"P({lower:.6g} ≤ θ ≤ {upper:.6g} | data) = 0.9")


def test_a_worked_example_keeps_the_digits_that_differ():
    w = rf.derive(lk.Normal()).worked(1e9 + np.array([0.5, 1.25, 2.0]))
    assert "x̄ = 1000000001.25,  S = 1.125" in str(w)


def test_a_worked_example_on_separate_values_claims_at_least_its_mass():
    w = derivation(TEXTBOOK["serial numbers"]).worked([7], stats.randint(1, 30))
    assert str(w).endswith("| data) ≥ 0.95")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lk.Bernoulli(), "{T: Binomial(n, theta)}"),
        (lk.Geometric(start=1), "{T - n: NegativeBinomial(n, theta)}"),
        (lk.Maxwell(), "{T: Gamma(3*n/2, theta/2)}"),
        (lk.Normal(sd=2), "{T: N(mu*n, 4*n)}"),
        (lk.Pareto(minimum=1), "{T: Gamma(n, theta)}"),
    ],
)
def test_sums_are_recognised_from_their_cumulants(model, expected):
    assert str(rf.derive(model).sampling_distribution().distributions) == expected


@pytest.mark.parametrize(
    ("case", "draw", "truth"),
    [
        (TEXTBOOK["log-normal"], stats.lognorm(0.5, scale=np.e), {"μ": 1, "σ": 0.5}),
        (TEXTBOOK["rayleigh"], stats.rayleigh(scale=2), {"θ": 2}),
        (TEXTBOOK["pareto minimum"], stats.pareto(3, scale=2), {"θ": 2}),
    ],
)
def test_pivots_have_their_distributions_in_simulation(case, draw, truth):
    x = draw.rvs((4, 4000), random_state=0)
    logs = np.log(x)
    values = truth | {"n": 4, "T": (x * x).sum(0), "M": x.min(0)}
    values |= {"ybar": logs.mean(0), "s": logs.std(0, ddof=1)}
    families = {
        "N": stats.norm,
        "ChiSquared": stats.chi2,
        "StudentT": stats.t,
        "Uniform": stats.uniform,
    }
    pivots = derivation(case).sampling_distribution().pivots
    assert len(pivots) == 2 * len(truth) - 1
    for pivot, distribution in pivots.items():
        names = list(pivot.free_symbols)
        draws = sympy.lambdify(names, pivot)(*(values[name.name] for name in names))
        twin = families[distribution.name](*(at(p, n=4) for p in distribution.args))
        assert stats.kstest(draws, twin.cdf).pvalue > 1e-3


def test_marginals_are_those_of_a_fit():
    d, values = rf.derive(lk.Normal()), [1.4, 0.3, 2.9]
    prior = rf.NormalInverseGamma(mean=1, strength=2, shape=3, scale=4)
    fit, given = rf.fit(lk.Normal(), values, prior=prior), {"m": 1, "k": 2, "alpha": 3, "beta": 4}
    for name in ("mean", "variance"):
        found = at(d.marginal(name).density, mu=0.7, v=0.7, **given, **statistics(d, values))
        assert found == pytest.approx(fit.marginal(name).pdf(0.7))


@pytest.mark.parametrize(
    ("name", "theta", "twin"),
    [
        ("weibull", (1.7, 2.0), stats.weibull_min(1.7, scale=2)),
        ("gamma", (1.7, 2.0), stats.gamma(1.7, scale=0.5)),
        ("shifted exponential", (0.5, 2.0), stats.expon(0.5, 2)),
        ("cauchy", (0.5,), stats.cauchy(0.5)),
    ],
)
def test_any_density_is_vectorised(name, theta, twin):
    density, x = (
        IntegrableDensity(derivation(TEXTBOOK[name])._analysis.model),
        np.array([-1, 0.7, 9]),
    )
    np.testing.assert_allclose(density.log_density(x, *theta), twin.logpdf(x))
    np.testing.assert_allclose(density.log_tail(x, True, *theta), twin.logsf(x))
    assert density.support(*theta) == twin.support()


def test_a_vectorised_density_knows_where_a_row_bounds_or_kinks_a_parameter():
    shifted, laplace = (
        IntegrableDensity(derivation(TEXTBOOK[name])._analysis.model)
        for name in ("shifted exponential", "laplace")
    )
    assert shifted.allowed_range("μ", 3.0) == (-np.inf, 3)
    assert laplace.kinks("θ", 3.0) == [3]


@pytest.mark.accuracy
@pytest.mark.parametrize("case", [*TEXTBOOK.values(), *CASES.values()], ids=lambda c: c.density)
def test_every_density_has_a_whole_solution(case):
    text = str(derivation(case))
    assert text.startswith("1.  The model.")
    assert not {"nan", "zoo", "None", "Dummy"} & set(text.replace("_", " ").split())
