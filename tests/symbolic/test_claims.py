"""A derivation states nothing false, however near the edge its model lies."""

import numpy as np
import pytest
import sympy
from scipy import optimize, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.symbolic.densities import TEXTBOOK, derivation
from tests.symbolic.values import at, statistics, words

NORMAL = "exp(-(x - {})^2/2)/sqrt(2*pi)"
LINKAGE = "(2+θ)/4 if x == 1 else (1-θ)/4 if x < 4 else θ/4"


@pytest.mark.parametrize(
    ("density", "support", "where", "samples", "estimates"),
    [
        ("1/t", "0 < x < t", "t ≥ 1", [[0.2, 0.5], [0.2, 3.5]], [1, 3.5]),
        ("exp(t - x)", "x > t", "t ≤ 2", [[1, 5], [3, 5]], [1, 2]),
        (NORMAL.format("t"), "R", "[-1e5, 1e5]", [[1, 2], [3e5], [-2e5]], [1.5, 1e5, -1e5]),
        (NORMAL.format("t^2"), "R", "t ≥ 0", [[3, 5], [-3, 1]], [2, 0]),
        (NORMAL.format("t^2"), "R", "t ≤ 0", [[3, 5], [-3, 1]], [-2, 0]),
        (NORMAL.format("1/t"), "R", "t ≥ 1", [[0.25], [7]], [4, 1]),
        ("t e^(-tx)", "x > 0", "2 ≤ t ≤ 3", [[0.4], [0.1], [9]], [2.5, 3, 2]),
        ("t^x (1-t)^(1-x)", "{0, 1}", "[0, 1/2]", [[1, 0, 0, 0], [1, 1, 0]], [0.25, 0.5]),
        ("exp(2cos(x-t))/(2πI0(2))", "[0, 2π)", "[0, 2π)", [[1], [5]], [1, 5]),
    ],
)
def test_an_estimate_keeps_to_its_range(density, support, where, samples, estimates):
    d = rf.derive(density, support=support, learn={"t": where})
    assert [at(d.mle, **statistics(d, x)) for x in samples] == pytest.approx(estimates)


def test_a_quadratic_score_is_solved():
    d = rf.derive(LINKAGE, support="{1, 2, 3, 4}", learn={"θ": "0 < θ < 1"})
    root = optimize.brentq(lambda t: 125 / (2 + t) - 38 / (1 - t) + 34 / t, 0.1, 0.9)
    assert at(d.mle, n=197, n_1=125, n_4=34) == pytest.approx(root)
    assert "θ^n₄ (1 − θ)^(n₂ + n₃) (θ + 2)^n₁" in str(d)


def test_a_mean_that_is_cut_off_moves_the_variance_too():
    d = rf.derive("exp(-(x-m)²/(2v))/√(2πv)", support="R", learn={"m": "m ≥ 0", "v": "v > 0"})
    assert [at(e, **statistics(d, [-3, 1])) for e in d.mle] == pytest.approx([0, 5])


@pytest.mark.parametrize("name", ["seven values", "a hundred values"])
def test_counts_are_sufficient_on_a_finite_support(name):
    d = derivation(TEXTBOOK[name])
    assert d.is_exponential_family
    assert "so the counts are sufficient" in words(d) or "counts nₖ" in words(d)
    assert statistics(d, [1, 7, 3]) == statistics(d, [3, 1, 7]) != statistics(d, [2, 6, 3])


def test_only_the_zeros_matter_where_only_they_are_inflated():
    for support, rest in (("{0, 1, ...}", "e^-2 2^x/x!"), ("{0, ..., 10}", "C(10, x)/1024")):
        d = rf.derive(f"θ 0^x + (1-θ) {rest}", support=support, learn={"θ": "0 < θ < 1"})
        assert statistics(d, [0, 3, 0, 1]) == statistics(d, [5, 0, 0, 2]) == {"n": 4, "n_0": 2}


def test_a_rare_case_is_not_missed():
    text = "θ + (1-θ)e^-9 9^x/x! if x == 37 else (1-θ)e^-9 9^x/x!"
    d = rf.derive(text, support="{0, 1, ...}", learn={"θ": "0 < θ < 1"})
    assert statistics(d, [37, 9, 37]) == {"n": 3, "n_37": 2}


def test_where_nothing_is_found_no_more_is_said():
    text = words(derivation(TEXTBOOK["cauchy"]))
    assert "No sufficient statistic was found" in text
    assert "not an exponential family with 4 statistics or fewer" in text
    assert "The mean does not exist" in text


def test_only_a_parameter_that_moves_the_support_is_said_to():
    d = rf.derive("k b^k/x^(k+1)", support="x ≥ b", learn={"k": "k > 0", "b": "b > 0"})
    assert "support depends on b, so" in words(d)


@pytest.mark.parametrize(
    ("prior", "where", "hyperprior"),
    [
        ("Exponential(rate=1/m)", "m > 0", "1"),
        ("Exponential(rate=1/m)", "m > 1", "1"),
        ("Gamma(1, m)", "m > 0", "1/m^3"),
        ("Gamma(1, m)", "0 < m < 5", "1/m^2"),
        ("Gamma(1, m)", "0 < m < 5", "1/(5 - m)"),
    ],
)
def test_an_improper_hierarchy_has_no_distribution(prior, where, hyperprior):
    r = rf.derive(lk.Poisson()).hierarchy(prior, learn={"m": where}, hyperprior=hyperprior)
    assert (r.density, r.law, r.marginal, r.conditions) == (None, None, None, (sympy.false,))
    assert "improper, whatever the data" in words(r)


def test_a_conjugate_prior_that_is_never_proper_is_not_advised():
    d = derivation(TEXTBOOK["inverse gaussian mean"])
    assert "always improper" in words(d)
    for prior in (None, rf.Flat(), rf.PseudoObservations([0.2, 0.7])):
        with pytest.raises(rf.RaiffaError, match="a proper distribution of μ") as raised:
            rf.fit(d.likelihood, [0.4, 1.3], prior=prior)
        assert "PseudoObservations" not in str(raised.value)


def test_a_constant_is_said_to_be_common_and_its_sum_is_shown():
    d = rf.derive("(rt)^x e^(-rt)/x!", support="0, 1, ...", learn={"r": "r>0"}, known={"t": "t>0"})
    assert "t is known, and the same for every observation" in words(d)
    assert "βₙ = β + ∑ tᵢ" in str(d)


def test_one_flat_prior_is_used_where_the_variable_changes():
    d = derivation(TEXTBOOK["rayleigh"])
    assert words(d).count("flat in") == 1
    assert "imagined" not in words(d)
    flat = rf.fit(d.likelihood, [1, 3], prior=rf.Flat()).marginal("θ**2")
    assert [at(p, n=2, T=10) for p in d.kernel.args] == list(flat.params.values())


@pytest.mark.parametrize("name", ["tail in 1/log x", "log-cauchy", "head in 1/log x"])
def test_a_density_with_mass_beyond_any_double_is_accepted_only_if_it_is_one(name):
    case = TEXTBOOK[name]
    assert derivation(case).steps
    with pytest.raises(rf.InputError, match="not a density"):
        derivation(case._replace(density=f"1.01 * {case.density}"))


def test_a_count_that_is_given_an_interval_gets_a_hint():
    with pytest.raises(rf.InputError, match=r"support as \{0, 1, …\}"):
        rf.derive("λ^x e^(-λ)/x!", support="x ≥ 0", learn={"λ": "λ > 0"})


def test_a_parameter_on_the_whole_numbers_is_summed_over():
    model, sizes = derivation(TEXTBOOK["serial numbers"]).likelihood, np.arange(60, 6000)
    fit, joint = rf.fit(model, [60, 1], prior=stats.geom(0.01)), stats.geom(0.01).pmf(sizes)
    assert fit.log_evidence == pytest.approx(np.log(joint @ sizes**-2.0))
    assert fit.mle == 60
    with pytest.raises(rf.InputError, match="a discrete distribution of N"):
        rf.fit(model, [60], prior=rf.Gamma(shape=2, rate=0.01))

    model, dfs = derivation(TEXTBOOK["chi-squared"]).likelihood, np.arange(1, 21)
    fit = rf.fit(model, [3.1, 6.4], prior=stats.randint(1, 21))
    likelihood = stats.chi2(dfs).pdf(3.1) * stats.chi2(dfs).pdf(6.4)
    assert fit.posterior.mean() == pytest.approx(likelihood @ dfs / likelihood.sum())
    assert fit.mle == dfs[likelihood.argmax()]


@pytest.mark.parametrize(
    ("text", "equation"),
    [
        ("x^(a-1) e^(-x/b)/(Γ(a) b^a), x > 0, a, b > 0", "∂a = T₂ − n log(b) − n digamma(a) = 0"),
        ("α β^α/x^(α+1), x ≥ β, α > 0, β > 0", "∂α = n/α + n log(β) − T = 0"),
    ],
)
def test_the_score_has_a_term_for_a_parameter_in_an_exponent(text, equation):
    assert equation in str(rf.derive(text))


def test_the_information_of_a_gamma_shape_and_scale():
    d = rf.derive("x^(a-1) e^(-x/b)/(Γ(a) b^a), x > 0, a, b > 0")
    entries = [at(entry, a=1, b=2) for entry in d.fisher_information]
    assert entries == pytest.approx([np.pi**2 / 6, 1 / 2, 1 / 2, 1 / 4])


@pytest.mark.parametrize("values", ["1, 2, 5", "1, ..., 5"])
def test_a_bound_rules_out_some_separate_values(values):
    posterior = rf.derive(f"1/t, 0 < x < t, t = {values}").with_prior("1").density
    possible = np.array([2, 5] if values == "1, 2, 5" else [2, 3, 4, 5])
    found = [at(posterior, t=t, n=2, M=1.5) for t in (1, *possible)]
    assert found == pytest.approx([0, *(possible**-2.0 / np.sum(possible**-2.0))])


def test_a_truncated_posterior_is_named_only_if_it_has_a_name():
    r = rf.derive("exp(t - x), x > t, t ∈ R").with_prior("exp(-t), t > 0")
    assert "Normal" not in str(r)
    assert at(r.density, t=1, n=3, M=2) == pytest.approx(2 * np.exp(2) / np.expm1(4))
    assert str(rf.derive("1/t, 0 < x < t, t > 0").with_prior("1/t").law) == "Pareto(n, M)"


NORMAL = "exp(-(x-μ)²/(2σ²))/(σ √(2π)), x ∈ R, μ ∈ R, σ > 0"


@pytest.mark.parametrize("prior", ["1/σ, μ > 0", "1/σ if σ < 100"])
def test_a_truncated_prior_of_two_parameters_is_not_conjugate(prior):
    assert rf.derive(NORMAL).with_prior(prior).law is None


def test_a_gap_in_a_hyperprior_stays_in_the_posterior():
    d = rf.derive("θ^x e^(-θ)/x!, x = 0, 1, ..., θ > 0")
    r = d.hierarchy("Exp(b)", learn={"b": "b > 0"}, hyperprior="b < 1 or b > 2")
    assert at(r.density, b=1.5, n=2, T=3) == 0 < at(r.density, b=3, n=2, T=3)


@pytest.mark.parametrize("prior", ["p(μ, σ^2) ∝ 1/σ^2", "π(μ, σ²) ∝ 1/σ²", "p(μ, log σ) ∝ 1"])
def test_the_density_of_another_variable_is_not_taken_for_the_parameter_s(prior):
    with pytest.raises(rf.InputError, match="Jacobian"):
        rf.derive(NORMAL).with_prior(prior)


@pytest.mark.parametrize("prior", ["θ^-1/2", "θ^1/2", "e^-θ/2", "e^-θ^2/b", "e^2θ", "√θ(1+θ)"])
def test_a_prior_is_refused_if_an_exponent_or_a_root_may_end_in_two_places(prior):
    with pytest.raises(rf.InputError, match="ambiguous"):
        rf.derive("θe^(-θx), x > 0, θ > 0").with_prior(prior)


@pytest.mark.parametrize(
    ("text", "prior", "parameters"),
    [
        ("exp(-(x-θ)²/2)/√(2π), x ∈ R, θ ∈ R", "N(70, 1)", [73 / 61, 1 / 61]),
        ("θe^(-θx), x > 0, θ > 0", "Gamma(500, 1/10)", [560, 3.1]),
        ("1/θ, 0 < x < θ", "θ^50", [9, 2]),
    ],
)
def test_a_prior_may_lie_far_from_the_test_points(text, prior, parameters):
    law = rf.derive(text).with_prior(prior).law
    assert [at(p, n=60, T=3, M=2) for p in law.args] == pytest.approx(parameters)


def test_sums_and_products_keep_their_brackets_in_print():
    shifted = rf.derive("(θ-1) e^(-(θ-1)x), x > 0, θ > 1")
    assert "(m + 2T) (θ − 1) ∼" in str(shifted.chi_squared())
    wide = rf.derive("exp(-(x-μ)²/(8σ²))/(2σ √(2π)), x ∈ R, μ ∈ R, σ > 0")
    assert "s²/(4σ²) ∼" in str(wide.sampling_distribution())
    known = {"a": "a > 0"}
    padded = rf.derive("exp(-(x-μ)²/(2(a+1)²))/((a+1) √(2π)), x ∈ R, μ ∈ R", known=known)
    assert "((a + 1)/√n)" in str(padded.sampling_distribution())
    joint = rf.de_finetti("Γ(2n+1)/(1+s)^(2n+1)", support="x > -1", statistic="x+1", base="x+1")
    assert "∏ (xᵢ + 1),  s = ∑ (xᵢ + 1)" in str(joint)


def test_a_light_tail_may_be_mixed_with_a_heavy_one():
    d = rf.derive("θe^(-x) + (1-θ)/(1+x)², x > 0, 0 < θ < 1")
    x = np.array([0.1, 1000.0])
    light, heavy = np.exp(-x), (1 + x) ** -2
    evidence = (light.prod() + heavy.prod()) / 3 + light @ heavy[::-1] / 6
    fit = rf.fit(d.likelihood, x, prior=rf.Beta(1, 1))
    assert fit.log_evidence == pytest.approx(np.log(evidence))


def test_the_square_of_a_parameter_may_end_the_support():
    assert at(rf.derive("1/θ², 0 < x < θ², 0 < θ < 5").mean, θ=3) == pytest.approx(4.5)
