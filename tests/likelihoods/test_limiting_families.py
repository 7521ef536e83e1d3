"""Typed densities whose formulas cancel as they tend to another family, or whose support moves."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import raiffa as rf

EXTREME = "(1/σ) (1 + ξ(x - μ)/σ)^(-1/ξ - 1) exp(-(1 + ξ(x - μ)/σ)^(-1/ξ))"
SHAPE = "-1/2 < ξ < 1/2"


def student(x, nu):
    constant = mpmath.gamma((nu + 1) / 2) / mpmath.gamma(nu / 2) / mpmath.sqrt(nu * mpmath.pi)
    return constant * (1 + x**2 / nu) ** (-(nu + 1) / 2)


def negative_binomial(x, r, m):
    return mpmath.binomial(x + r - 1, x) * (r / (r + m)) ** r * (m / (r + m)) ** x


@pytest.mark.parametrize(
    ("text", "exact", "theta"),
    [
        ("Γ((ν+1)/2) / (Γ(ν/2) √(νπ)) (1 + x²/ν)^(-(ν+1)/2), x ∈ R, ν > 0", student, [1e14]),
        (
            "C(x + r - 1, x) (r/(r + m))^r (m/(r + m))^x, x = 0, 1, ..., r > 0, m > 0",
            negative_binomial,
            [1e14, 2.5],
        ),
        (
            "a b^a / (x + b)^(a + 1), x > 0, a > 0, b > 0",
            lambda x, a, b: a * b**a / (x + b) ** (a + 1),
            [1e14, 3e14],
        ),
        (
            "(1/σ) (1 + ξx/σ)^(-1/ξ - 1), x > 0, σ > 0, ξ > 0",
            lambda x, sigma, xi: (1 + xi * x / sigma) ** (-1 / xi - 1) / sigma,
            [7.0, 1e-14],
        ),
    ],
)
def test_a_log_density_keeps_its_digits_near_the_limit(text, exact, theta):
    with mpmath.workdps(60):
        expected = float(mpmath.log(exact(*map(mpmath.mpf, [3, *theta]))))
    found = rf.derive(text).likelihood.vectorised.log_density(3.0, *map(np.float64, theta))
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("xi", [-0.3, 1e-13, 0.3])
def test_the_extreme_value_distribution_with_a_shape_of_either_sign(xi):
    text = f"{EXTREME} if 1 + ξ(x - μ)/σ > 0 else 0"
    density = rf.derive(text, support="R", learn=["μ ∈ R", "σ > 0", SHAPE]).likelihood.vectorised
    twin, x = stats.genextreme(-xi, 5, 2), np.array([-2.0, 3.0, 8.0, 20.0])
    assert density.log_tail(x, False, 5.0, 2.0, xi) == pytest.approx(twin.logcdf(x), rel=1e-10)
    assert density.quantile(0.99, 5.0, 2.0, xi) == pytest.approx(twin.ppf(0.99), rel=1e-10)


def test_a_bound_of_censoring_that_may_lie_beyond_the_support():
    text, x = "(1/σ) (1 + ξx/σ)^(-1/ξ - 1) if 1 + ξx/σ > 0 else 0", np.linspace(0.5, 9, 30) ** 1.3
    model = rf.derive(text, support="x > 0", learn=["σ > 0", SHAPE]).likelihood
    prior = {"σ": rf.LogNormal(mean_log=2, sd_log=1), "ξ": rf.Beta(12, 12) - 0.5}
    fit = rf.fit(model, [*x, 5], upper=[*x, 40], prior=prior)

    log_sigma, xi = np.linspace(0.5, 4, 200)[:, None], np.linspace(-0.499, 0.499, 300)
    twin = stats.genpareto(xi, scale=np.exp(log_sigma))
    logs = sum(twin.logpdf(row) for row in x) + prior["ξ"].logpdf(xi)
    logs += stats.norm.logpdf(log_sigma, 2, 1)
    cell = np.ptp(log_sigma[:2]) * np.ptp(xi[:2])
    exact = special.logsumexp(logs, b=(twin.sf(5) - twin.sf(40)) * cell)
    assert fit.log_evidence == pytest.approx(exact, abs=1e-6)


@pytest.mark.accuracy
@np.errstate(all="ignore")
def test_a_return_level():
    """The reference integrates over the level itself, in place of the scale."""
    text = f"{EXTREME} if 1 + ξ(x - μ)/σ > 0 else 0"
    model = rf.derive(text, support="R", learn=["μ ∈ R", "σ > 0", SHAPE]).likelihood
    x = stats.genextreme.rvs(-0.1, 3870, 200, size=45, random_state=2)
    prior = {"μ": rf.Flat(), "σ": rf.LogNormal(mean_log=5, sd_log=2), "ξ": rf.Beta(6, 6) - 0.5}
    level = rf.fit(model, x, prior=prior).marginal("quantile(0.99)").ppf(0.9)

    t, weights = special.roots_legendre(100)
    mu, xi = 3850 + 200 * t[:, None, None], t[:, None] / 2
    cut = np.clip(np.log((level - mu) / stats.genextreme.ppf(0.99, -xi)), 4.1, 6.2)

    def mass(lower, upper):
        log_sigma = lower + (upper - lower) * (t + 1) / 2
        logs = sum(stats.genextreme.logpdf(row, -xi, mu, np.exp(log_sigma)) for row in x)
        logs += prior["ξ"].logpdf(xi) + stats.norm.logpdf(log_sigma, 5, 2)
        return (np.exp(logs) * (upper - lower)) @ weights @ weights @ weights

    below, above = mass(4.1, cut), mass(cut, 6.2)
    assert below / (below + above) == pytest.approx(0.9, abs=1e-6)
