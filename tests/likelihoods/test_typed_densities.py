"""Densities from the literature, typed: their tails and their formulas, against SciPy's twins."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, special, stats

import raiffa as rf
from raiffa.kernels.theta import Theta, Unconstrained
from tests.likelihoods.reference import POSITIVE, REAL, Model, typed

SHAPE, SIZE = rf.LogNormal(mean_log=0.5, sd_log=0.4), rf.LogNormal(mean_log=1, sd_log=0.5)
BIRNBAUM = "(sqrt(x/b) + sqrt(b/x)) / (2*a*x*sqrt(2*pi)) * exp(-(x/b + b/x - 2) / (2*a^2))"
LIFETIMES = {
    "Gompertz": (
        "a * exp(b*x) * exp(-a * (exp(b*x) - 1) / b)",
        (SIZE / 15, SHAPE / 5),
        lambda a, b: stats.gompertz(a / b, scale=1 / b),
    ),
    "Lomax": (
        "a/b * (1 + x/b)^(-a - 1)",
        (SHAPE + 1.5, SIZE),
        lambda a, b: stats.lomax(a, scale=b),
    ),
    "Burr": ("a*b * x^(a - 1) / (1 + x^a)^(b + 1)", (SHAPE + 1, SHAPE + 1), stats.burr12),
    "Frechet": (
        "a/b * (x/b)^(-1 - a) * exp(-(x/b)^(-a))",
        (SHAPE + 1.5, SIZE),
        lambda a, b: stats.invweibull(a, scale=b),
    ),
    "exponentiated exponential": (
        "a/b * (1 - exp(-x/b))^(a - 1) * exp(-x/b)",
        (SHAPE, SIZE),
        lambda a, b: stats.exponweib(a, 1, scale=b),
    ),
    "inverse Gaussian": (
        "sqrt(b / (2*pi*x^3)) * exp(-b * (x - a)^2 / (2*a^2*x))",
        (SIZE, 2 * SIZE),
        lambda a, b: stats.invgauss(a / b, scale=b),
    ),
    "Birnbaum-Saunders": (BIRNBAUM, (SHAPE / 3, SIZE), lambda a, b: stats.fatiguelife(a, scale=b)),
}


def model_of(name):
    density, (a, b), twin = LIFETIMES[name]
    return Model(typed(density, POSITIVE, a=POSITIVE, b=POSITIVE), {"a": a, "b": b}, twin)


# SciPy's inverse Gaussian quantiles are rough in the far tails, where any point will do.
@pytest.mark.filterwarnings("ignore:Error in function boost")
@pytest.mark.parametrize("name", LIFETIMES)
def test_both_tails_keep_their_digits(name):
    model, levels = model_of(name), np.c_[[1e-10, 1e-5, 0.3]]
    density = model.likelihood.vectorised
    theta = [prior.ppf(np.array([0.01, 0.5, 0.99])) for prior in model.priors.values()]
    twin = model.twin(*theta)
    for upper, x in (False, twin.ppf(levels)), (True, twin.isf(levels)):
        small = twin.sf(x) if upper else twin.cdf(x)
        assert density.log_tail(x, upper, *theta) == pytest.approx(np.log(small), abs=1e-8)
        assert density.log_tail(x, not upper, *theta) == pytest.approx(np.log1p(-small), rel=1e-8)


def test_a_tail_holds_a_component_that_lies_beyond_a_valley():
    def part(mean):
        return f"exp(-(x - {mean})^2 / ({mean}^2 * x / 2000)) * sqrt(1000 / (2*pi*x^3))"

    density = typed(f"{part('a')} + {part('b')}", POSITIVE, a=POSITIVE, b=POSITIVE)().vectorised
    x, parts = np.array([0.95, 1.1, 4.0, 9.5]), stats.invgauss(np.c_[[1, 9]] / 4000, scale=4000)
    assert np.exp(density.log_tail(x, True, 1.0, 9.0)) == pytest.approx(parts.sf(x).mean(axis=0))
    assert density.mean(1.0, 9.0) == pytest.approx(5)


def test_the_mean_of_a_density_on_the_whole_line():
    skewed = "exp(-(x - m)^2 / (2*s^2)) / (s*sqrt(2*pi)) * (1 + erf(sqrt(2) * (x - m) / s))"
    density, s = typed(skewed, REAL, m=REAL, s=POSITIVE)().vectorised, np.array([1e-3, 1, 1e4])
    assert density.mean(-s, s) == pytest.approx(stats.skewnorm(2, -s, s).mean(), rel=1e-8)


@np.errstate(all="ignore")
def probability_below(model, rows, quantity, value):
    """P(quantity(twin) ≤ value), by Gauss rules in the priors' normal scores.

    The axes are turned so that the quantity rises along the inner one, which is cut at the root.
    """
    t, weights = special.roots_legendre(120)

    def parameters(scores):
        pairs = zip(model.priors.values(), scores, strict=True)
        return [prior.ppf(special.ndtr(np.clip(z, -8, 8))) for prior, z in pairs]

    near = quantity(model.twin(*parameters([np.array([0, 0.1, 0]), np.array([0, 0, 0.1])])))
    cos, sin = (near[1:] - near[0]) / np.hypot(*(near[1:] - near[0]))

    def at(along):
        across = 7 * t[:, None]
        return cos * along - sin * across, sin * along + cos * across

    root = np.zeros((len(t), 1))
    for step in 3.5 / 2.0 ** np.arange(30):
        root += np.where(quantity(model.twin(*parameters(at(root)))) < value, step, -step)

    def mass(upper):
        a, b = at(-7 + (upper + 7) * (t + 1) / 2)
        logs = model.log_likelihood(rows, parameters([a, b])) - (a * a + b * b) / 2
        return weights @ (np.exp(logs) * (upper + 7)) @ weights

    return mass(root) / mass(7)


FORMULAS = {
    "quantile(0.1)": lambda d: d.ppf(0.1),
    "survival(1.5)": lambda d: d.sf(1.5),
    "expectation()": lambda d: d.mean(),
    "quantile(0.9) - quantile(0.1)": lambda d: d.ppf(0.9) - d.ppf(0.1),
}
QUANTILE, SURVIVAL, MEAN, SPREAD = FORMULAS
# Left out are the means and quantiles that SciPy finds numerically, and two slow spreads.
CASES = [
    *product(["Lomax", "Burr", "Frechet"], FORMULAS),
    *product(["Gompertz"], [SURVIVAL, SPREAD]),
    *product(["exponentiated exponential"], [QUANTILE, SURVIVAL]),
    *product(["inverse Gaussian"], [SURVIVAL, MEAN]),
    *product(["Birnbaum-Saunders"], [QUANTILE, SURVIVAL, MEAN]),
]


@pytest.mark.parametrize(
    ("name", "formula"),
    [("Gompertz", QUANTILE), *(pytest.param(*case, marks=pytest.mark.accuracy) for case in CASES)],
)
def test_formulas_match_quadrature(name, formula):
    model = model_of(name)
    theta = [prior.median() for prior in model.priors.values()]
    rows = model.simulate(theta, 6, np.random.default_rng(0))
    value = model.fit(rows).marginal(formula).ppf(0.3)
    assert probability_below(model, rows, FORMULAS[formula], value) == pytest.approx(0.3, abs=1e-6)


def test_a_mixture_has_both_tails_in_closed_form():
    density = rf.derive("p a e^(-ax) + (1 - p) b e^(-bx), x > 0, 0 < p < 1, a > 0, b > 0")
    density, x = density.likelihood.vectorised, np.array([1e-12, 1.0, 5e3])
    parts, log_shares = stats.expon(scale=np.c_[[1 / 2, 1 / 5]]), np.log(np.c_[[0.3, 0.7]])
    assert [tail.is_upper for tail in density.closed_tails] == [False, True]
    lower, upper = (special.logsumexp(f(x) + log_shares, 0) for f in (parts.logcdf, parts.logsf))
    assert density.log_tail(x[:2], False, 0.3, 2.0, 5.0) == pytest.approx(lower[:2], rel=1e-12)
    assert density.log_tail(x[1:], True, 0.3, 2.0, 5.0) == pytest.approx(upper[1:], rel=1e-12)


@pytest.mark.accuracy
@np.errstate(all="ignore")
def test_the_chance_of_failing_between_two_ages_under_a_model_with_no_spread():
    """The reference sums the posterior of a, between the two roots, for each b."""
    model, (t, weights) = model_of("Gompertz"), special.roots_legendre(150)
    rows = model.simulate([0.2, 0.3], 30, np.random.default_rng(0))
    level = model.fit(rows).marginal("survival(2) - survival(4)").ppf(0.3)

    def chance(log_a, b):
        return -np.diff(stats.gompertz.sf(np.c_[[2, 4]] * b, np.exp(log_a) / b), axis=0)[0]

    def peak(b):
        first, last = np.expm1(np.c_[[2, 4]] * b) / b
        return np.log(np.log(last / first) / (last - first))

    def mass(least_b, roots):
        log_b = np.log(least_b) + np.log(2 / least_b) * (t + 1) ** 2 / 4
        lower, upper = (end[:, None] for end in roots(np.exp(log_b)))
        a, b = np.exp(lower + (upper - lower) * (t + 1) / 2), np.exp(log_b)[:, None]
        logs = model.log_likelihood(rows, [a, b + 0 * a]) + model.priors["a"].log().logpdf(
            np.log(a)
        )
        inner = np.exp(logs + model.priors["b"].log().logpdf(np.log(b))) * (upper - lower)
        return np.log(2 / least_b) * (weights * (t + 1)) @ inner @ weights

    def roots(b):
        ends = np.array([peak(b), peak(b)])
        for step in 4 / 2.0 ** np.arange(45):
            ends += [
                np.where(chance(e, b) > level, s, -s)
                for e, s in zip(ends, [-step, step], strict=True)
            ]
        return ends

    least = optimize.brentq(lambda b: chance(peak(np.r_[b]), np.r_[b])[0] - level, 1e-3, 2)
    whole = mass(0.01, lambda b: np.add.outer([-6, 1], 0 * b))
    assert mass(least, roots) / whole == pytest.approx(0.7, abs=1e-6)


IN_ODD_UNITS = {
    "exp((x-m)/s - exp((x-m)/s)) / s, x ∈ R, m ∈ R, s > 0": (stats.gumbel_l, [1.7e9, 400]),
    "exp(-(x-m)/s - exp(-(x-m)/s)) / s, x ∈ R, m ∈ R, s > 0": (stats.gumbel_r, [710, 1]),
    "exp(-(x-m)/s) / (s (1 + exp(-(x-m)/s))^2), x ∈ R, m ∈ R, s > 0": (stats.logistic, [-3e5, 2]),
    "k x^(k-1) / s^k exp(-(x/s)^k), x > 0, k > 0, s > 0": (
        lambda k, s: stats.weibull_min(k, scale=s),
        [60, 1e-12],
    ),
    "k s^k x^(k-1) / (s^k + x^k)^2, x > 0, k > 0, s > 0": (
        lambda k, s: stats.fisk(k, scale=s),
        [60, np.array([1e9, 1e-9])],
    ),
    "(k/s) (x/s)^(k-1) / (1 + (x/s)^k)^2, x > 0, k > 0, s > 0": (
        lambda k, s: stats.fisk(k, scale=s),
        [60, 1e-9],
    ),
    "k s^k / (x + s)^(k+1), x > 0, k > 0, s > 0": (
        lambda k, s: stats.lomax(k, scale=s),
        [1e3, 1e9],
    ),
    "k s^k / x^(k+1), x > s, k > 0, s > 0": (lambda k, s: stats.pareto(k, scale=s), [90, 1e9]),
}


@pytest.mark.parametrize("text", IN_ODD_UNITS)
def test_tails_and_quantiles_in_odd_units(text):
    (family, values), model = IN_ODD_UNITS[text], rf.derive(text).likelihood
    theta = Theta.of(dict(zip(model.parameters, map(np.float64, values), strict=True)))
    for p in 1e-6, 0.3, 0.999:
        x = family(*values).ppf(p)
        assert model.log_survival(x, theta, {}) == pytest.approx(np.log1p(-p), rel=1e-7)
        assert model.log_cdf(x, theta, {}) == pytest.approx(np.log(p), rel=1e-7)
        assert model.quantile(p, theta, {}) == pytest.approx(x, rel=1e-9, abs=0)


SKEW_NORMAL = "2/(s√(2π)) exp(-(x-m)²/(2s²)) Φ(a(x-m)/s), x ∈ R, m ∈ R, s > 0, a ∈ R"


@np.errstate(all="ignore")
def test_the_quantiles_of_a_location_a_scale_and_a_shape():
    model, a = rf.derive(SKEW_NORMAL).likelihood, np.array([-40, -15, -0.3, 2, 60])
    theta, exact = Theta.of({"m": 1.0, "s": 2.0, "a": a}), stats.skewnorm(a, 1, 2).ppf(0.1)
    assert model.quantile(0.1, theta, {}) == pytest.approx(exact, abs=1e-7)
    assert model.distribution(theta, {}).ppf(0.1) == pytest.approx(exact, abs=1e-7)
    assert model.vectorised.log_tail(-1e100, False, 0.0, 1.0, -15.0) == pytest.approx(-5e199)


@np.errstate(all="ignore")
def test_the_quantile_of_a_tail_so_heavy_that_its_formula_may_overflow():
    model = rf.derive("Γ((a+1)/2)/(√(aπ)Γ(a/2)) (1+x²/a)^(-(a+1)/2), x ∈ R, a > 0").likelihood
    found = model.distribution(Theta.of({"a": 0.5}), {}).ppf(0.1)
    assert found == pytest.approx(stats.t(0.5).ppf(0.1), rel=1e-7)


def test_the_evidence_counts_every_mode_of_a_skewness():
    """At some scales the location and the skewness have a second mode. The reference is a grid."""
    rows, wide = stats.skewnorm(3, 1, 2).rvs(40, random_state=1), stats.norm(0, 3)
    prior = {"m": wide, "s": rf.LogNormal(mean_log=0, sd_log=1), "a": wide}
    fit = rf.fit(rf.derive(SKEW_NORMAL).likelihood, rows, prior=prior)
    axes = np.arange(-1, 6.5, 0.05), np.arange(-0.9, 2, 0.05), np.arange(-16, 20, 0.2)
    m, log_s, a = np.ix_(*axes)
    logs = wide.logpdf(m) + stats.norm.logpdf(log_s) + wide.logpdf(a)
    for z in ((x - m) / np.exp(log_s) for x in rows):
        logs = logs + np.log(2) - log_s + stats.norm.logpdf(z) + special.log_ndtr(a * z)
    assert fit.log_evidence == pytest.approx(
        special.logsumexp(logs) + np.log(0.05**2 * 0.2), abs=2e-6
    )


def test_an_incomplete_gamma_tail_does_not_underflow():
    model = rf.derive("p x^(d-1) exp(-(x/a)^p)/(a^d Γ(d/p)), x > 0, a, d, p > 0").likelihood
    # With d = 2p, that is a gamma of shape 2 in z = (x/a)^p, whose upper tail is (1 + z) exp(−z).
    found = model.vectorised.log_tail(np.array([1.0, 100.0]), True, 1.0, 4.0, 2.0)
    assert found == pytest.approx([np.log(2) - 1, np.log(10_001) - 10_000], rel=1e-12)


@np.errstate(all="ignore")
def test_a_beta_binomial_has_a_tail_where_a_shape_underflows():
    theta = Theta({"probability": Unconstrained(-800.0, 0, 1), "strength": Unconstrained(1.0, 0)})
    assert rf.likelihoods.BetaBinomial().log_survival(5.0, theta, {"trials": 10.0}) < -300
