"""Problems typed as they stand in a textbook, with answers that were found by hand."""

import math

import numpy as np
import pytest
import sympy
from scipy import integrate, stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.symbolic import time_limit
from raiffa.symbolic.conjugacy import estimation
from tests.symbolic.values import at, words

COIN = {"density": "θ^x (1-θ)^(1-x)", "support": "x = 0, 1"}


def test_a_variance_is_learned_under_its_own_name():
    d = rf.derive("exp(-x²/(2σ²))/(σ√(2π))", support="ℝ", learn={r"\sigma^2": "σ² > 0"})
    assert "I(σ²) = E[(∂ log f/∂σ²)²] = 1/(2σ⁴)" in str(d)
    fit = rf.fit(d.likelihood, [1, 3], prior=rf.InverseGamma(shape=3, scale=2))
    assert fit.marginal("σ²").mean() == pytest.approx(7 / 3)
    assert fit.marginal("1/σ²").mean() == pytest.approx(4 / 7)


def test_a_variance_is_known_under_its_own_name():
    density = "exp(-(x-μ)²/(2σ²))/√(2πσ²)"
    assert rf.derive(density, support="R", learn={"μ": "R"}, known={"σ²": 4}).variance == 4
    with pytest.raises(rf.InputError, match="different names"):
        rf.derive(density, support="R", learn={"μ": "R", "σ": "σ > 0"}, known={"σ²": 4})


def test_the_support_names_the_observation():
    d = rf.derive("λ^k e^(-λ)/k!", support="k ∈ ℕ₀", learn={"λ": "ℝ⁺"})
    assert "From here on, k is written x" in words(d)
    assert d.worked([2, 5], prior=rf.Gamma(shape=1, rate=1)).posterior.mean() == pytest.approx(
        8 / 3
    )


@pytest.mark.parametrize(
    "density",
    [
        r"\frac{1}{\theta} \mathbf{1}_{(0, \theta)}(x)",
        r"1/θ I_{[0,θ]}(x)",
        r"\mathbb{1}_{\{0 < x < \theta\}} / \theta",
        "1/θ if x ∈ (0, θ] else 0",
        "1/θ, 0 < x < θ, θ > 0",
    ],
)
def test_a_support_is_cut_however_the_condition_is_written(density):
    d = rf.derive(density, support="R", learn={"θ": "θ > 0"})
    assert (d.prior_family, at(d.mean, θ=3)) == (rf.Pareto, 1.5)


@pytest.mark.parametrize(
    ("density", "support", "message"),
    [
        ("θ(1-θ)^x", "x ∈ ℕ", "whether ℕ has 0"),
        ("θ e^(-λx)", "x > 0", "unknown name 'λ'"),
        ("θ(1-θ)^x, x = 0, 1, 2", "ℕ₀", "only a condition"),
        ("θ e^(-θx)", "θ ∈ (0, 1)", "where the observation lies"),
    ],
)
def test_a_slip_is_named(density, support, message):
    with pytest.raises(rf.InputError, match=message):
        rf.derive(density, support=support, learn={"θ": "0 < θ < 1"})


def test_an_estimate_without_a_formula_has_its_equation_or_is_the_median():
    def steps(density, where="R"):
        return str(rf.derive(density, support="R", learn={"θ": where}))

    assert "∂ log L/∂θ = ∑ 2(xᵢ − θ)/((xᵢ − θ)² + 1) = 0" in steps("1/(π(1+(x-θ)²))")
    assert "θ̂ = median(xᵢ)" in steps("exp(-|x-θ|)/2")
    restricted = steps("exp(-|x-θ|)/2", "θ > 0")
    assert "median" not in restricted
    assert "∂ log L" not in restricted


def test_the_hypergeometric_mean_is_cancelled():
    d = rf.derive("C(10,x) C(N-10,5-x)/C(N,5)", support="0, ..., 5", learn={"N": "{15, 16, ...}"})
    assert d.mean == 50 / sympy.Symbol("N")


def test_a_density_of_p_is_not_called_p():
    text = str(rf.derive("p^x (1-p)^(1-x)", support="{0, 1}", learn={"p": "(0, 1)"}))
    assert "π(p | data)" in text
    assert " p(" not in text


@pytest.mark.parametrize(
    ("text", "density"),
    [
        ("6θ(1-θ)", stats.beta(2, 2).pdf),
        ("4θ if θ < 0.5 else 4(1-θ)", stats.triang(0.5).pdf),
        ("θ, θ < 1/2", lambda t: 8 * t * (t < 0.5)),
        ("1 + cos(2πθ)", lambda t: 1 + np.cos(2 * np.pi * t)),
    ],
)
def test_data_are_worked_through_under_a_typed_prior(text, density):
    example = rf.derive(**COIN, learn={"θ": "(0, 1)"}).worked([1, 1, 0], prior=text)
    total, first = (
        integrate.quad(lambda t, k=k: t**k * (1 - t) * density(t), 0, 1, points=[0.5])[0]
        for k in (2, 3)
    )
    assert example.posterior.mean() == pytest.approx(first / total, rel=1e-8)
    assert example.fit.log_evidence == pytest.approx(np.log(total), rel=1e-8)


def test_a_prior_on_a_few_values_ends_in_their_probabilities():
    example = rf.derive(**COIN, learn={"θ": "{1/4, 1/2, 3/4}"}).worked([1, 1, 0], prior="1/3")
    assert "P(θ = 0.25 | data) = 0.15,  P(θ = 0.5 | data) = 0.4" in str(example)


def test_a_typed_prior_that_cannot_be_fitted_is_refused():
    d = rf.derive(lk.Poisson())
    with pytest.raises(rf.InputError, match="a number in place of a"):
        d.worked([1], prior="exp(-aθ)")
    with pytest.raises(rf.ImproperError, match="flat or conjugate"):
        d.worked([1], prior="1/(1+θ)")


def test_an_improper_prior_is_worked_without_infinities():
    product = str(rf.derive(lk.Normal(sd=2)).worked([0, 3, 1])).partition("The posterior.")[2]
    assert "mₙ = x̄ = 1.33333" in product
    assert "∞" not in product


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("f(x|θ) = θ^r x^(r-1) e^(-θx)/Γ(r), x > 0, θ > 0", {"known": "r = 3"}),
        ("θ^r x^(r-1) e^(-θx)/Γ(r), θ > 0, r > 0, x > 0", {"known": {"r": 3}}),
        ("f(x;θ) = θ³x² e^(-θx)/2; x > 0; θ > 0", {}),
        ("θ³x² e^(-θx)/2 for x > 0, where θ > 0, and 0 otherwise.", {}),
        ("θ^r x^(r-1) e^(-θx)/Γ(r), for x > 0 and r, θ > 0", {"known": "r = 3"}),
        ("θ³y² e^(-θy)/2, 0 < y < ∞, θ ∈ (0, ∞)", {}),
        ("θ³x² e^(-θx)/2, x > 0, θ > 0", {"learn": {"θ": "(0, inf)"}}),
        ("θ³x² e^(-θx)/2", {"support": "x > 0", "learn": "θ > 0"}),
        (r"\theta^3 \, x^2 \, e^{-\theta x}/2, \quad x > 0", {"learn": ["θ > 0"]}),
        (r"\theta^r x^2 e^{-\theta x}/2,\quad x>0,\ r,\theta \in (0,\infty)", {"known": "r = 3"}),
        (r"\theta^3 x^2 e^{-\theta x}/2 \text{ for } x>0 \text{ and } \theta>0", {}),
    ],
)
def test_ranges_may_be_stated_as_a_textbook_states_them(text, arguments):
    assert str(rf.derive(text, **arguments).mle) == "3*n/T"


def test_a_list_of_values_and_cases_may_come_before_the_ranges():
    assert str(rf.derive("p(1-p)^(x-1), x = 1, 2, ..., 0 < p < 1").mean) == "1/p"
    assert str(rf.derive("p if x = 1, 1 - p if x = 0, x = 0, 1, 0 < p < 1").mean) == "p"
    with pytest.raises(rf.InputError, match="not a density"):
        rf.derive("θe^(-θx), x > 0, θ > 1", learn="θ > 0")


def test_the_end_of_a_run_of_counts_is_a_whole_number():
    d = rf.derive("C(m,x) p^x (1-p)^(m-x), x = 0, 1, ..., m, 0 < p < 1", known="m > 0")
    assert "m ∈ {1, 2, …}" in str(d)


def test_an_estimate_may_be_smaller_than_any_rounding_margin():
    assert str(rf.derive("3θx² exp(-θx³), x > 0, θ > 0").mle) == "n/T"
    inverse_gaussian = "√(λ/(2πx³)) exp(-λ(x-μ)²/(2μ²x)), x > 0, λ > 0"
    assert str(rf.derive(inverse_gaussian, known="μ > 0").mle) == "n*μ**2/T"


def test_the_moments_of_a_symmetric_beta_density():
    d = rf.derive("Γ(2a)/Γ(a)² [x(1-x)]^(a-1), 0 < x < 1, a > 0")
    assert float(d.variance.subs("a", 3)) == pytest.approx(1 / 28)
    # 2 ψ′(1) − 4 ψ′(2)
    assert float(d.fisher_information.subs("a", 1)) == pytest.approx(4 - math.pi**2 / 3)


def test_a_search_that_is_stopped_says_so(monkeypatch):
    def never_ending(analysis):
        while True:
            yield from ()

    monkeypatch.setattr(estimation, "_proposals", never_ending)
    monkeypatch.setattr(time_limit, "SEARCH_SHARE", 0.01)
    d = rf.derive("7θx⁶ exp(-θx⁷), x > 0, θ > 0")
    with pytest.warns(UserWarning, match="was stopped after 0.1 seconds"):
        assert d.mle is None
    [step] = (step for step in d.steps if step.heading == "Maximum likelihood")
    assert "was stopped after 0.1 seconds" in step.sentence


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("3θ³/x⁴, 0 < θ ≤ x < ∞", 3),
        ("1/θ, 0 ≤ x ≤ θ", 1),
        ("1/3, x = θ-1, θ, θ+1, θ ∈ Z", 2),
        ("θ^x/(1+θ), x = 0 or 1, θ > 0", 2 / 3),
    ],
)
def test_a_support_may_imply_a_range_or_list_its_values_in_words_and_names(text, mean):
    assert at(rf.derive(text).mean, θ=2) == pytest.approx(mean)


def test_a_support_that_cannot_be_solved_for_x_points_to_the_density():
    with pytest.raises(rf.InputError, match="into the density"):
        rf.derive("1", support="1 + θx > 0", learn="θ > 0")


@pytest.mark.parametrize(
    ("prior", "shape", "rate"),
    [("Exp(2)", 1, 2), ("exp(-θ)", 1, 1), ("gamma(2, 3)", 2, 3), ("Ga(2, 3)", 2, 3), ("c", 1, 0)],
)
def test_a_family_may_be_abbreviated_as_in_a_book(prior, shape, rate):
    law = rf.derive(lk.Poisson()).with_prior(prior).law
    assert [at(p, n=0, T=0) for p in law.args] == [shape, rate]


@pytest.mark.parametrize(
    "prior", ["6p²", "1/λ", "Jeffreys", "t(3)", "Beta(2, 3), θ < 1/2", "Beta(2, 3) + Beta(3, 2)"]
)
def test_a_prior_is_not_flat_by_a_misreading(prior):
    d = rf.derive(lk.Bernoulli())
    with pytest.raises(rf.InputError, match="would be read as a constant"):
        d.with_prior(prior)


def test_nor_is_a_hyperprior_and_a_family_is_not_put_on_the_first_of_two_parameters():
    with pytest.raises(rf.InputError, match="would be read as a constant"):
        rf.derive(lk.Poisson()).hierarchy("Exp(b)", learn={"b": "b > 0"}, hyperprior="Exp(1)")
    with pytest.raises(rf.InputError, match="of one parameter"):
        rf.derive(lk.Normal()).with_prior("Gamma(2, 1)")


def test_a_prior_may_pick_values_from_a_continuous_range():
    d = rf.derive("θe^(-θx), x > 0, θ > 0")
    joint = np.array([0.3 * math.exp(-3), 0.7 * 4 * math.exp(-6)])
    example = d.worked([1, 2], prior="0.3 if θ = 1, 0.7 if θ = 2")
    assert example.posterior.pmf([1, 2]) == pytest.approx(joint / joint.sum())
    with pytest.raises(rf.InputError, match="point mass beside a density"):
        d.with_prior("1/2 if θ = 1 else exp(-θ)/2")
    with pytest.raises(rf.InputError, match="outside its range"):
        d.with_prior("1/2, θ ∈ {-1, 1}")


def test_a_typed_prior_on_whole_numbers_serves_a_model_that_keeps_its_rows():
    """Under a Poisson prior, the trials that failed are a Poisson count of their own."""
    d = rf.derive("C(N,x)/2^N, x = 0, ..., N, N = 1, 2, ...")
    posterior = d.worked([3], prior="5^N/N!, N ≤ 100").posterior
    assert posterior.pmf([3, 6]) == pytest.approx(stats.poisson(2.5).pmf([0, 3]))
