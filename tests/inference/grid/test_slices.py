"""Each way of integrating slices, against dense Gauss-Legendre grids and closed forms."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.inference.grid.density.interpolation import DensityInterpolant
from raiffa.inference.grid.integration import hermite
from tests.inference.grid.models import Cauchy, Gaussian, Gumbel, Laplace

LEVELS = np.array([1e-5, 0.025, 0.3, 0.5, 0.8, 0.975, 1 - 1e-5])
PRIOR = {"location": rf.Normal(mean=0, sd=30), "scale": rf.LogNormal(mean_log=0, sd_log=1)}
SIZES = [2, 3, 5, 15, 40, 150]


def dense_rule(quantiles, cuts, reach, panels):
    """Gauss-Legendre panels in a sinh scale, with an edge at each quantile and each cut.

    They reach that far from the median on each side.
    """
    nodes, weights = special.roots_legendre(12)
    centre, scale = quantiles[3], (quantiles[4] - quantiles[2]) / 2
    wanted = np.arcsinh((np.r_[quantiles, cuts] - centre) / scale)
    edges = np.unique(np.r_[np.arcsinh(reach / scale) * np.linspace(-1, 1, panels), wanted])
    halves = np.diff(edges)[:, None] / 2
    t = edges[:-1, None] + halves * (nodes + 1)
    return (centre + scale * np.sinh(t)).ravel(), (halves * weights * scale * np.cosh(t)).ravel()


def worst_error(model, standard, samples):
    """In the evidence, probabilities and moments of a location and a log scale, by a dense grid."""
    keys = np.arange(len(samples)).repeat(list(map(len, samples)))
    fit, worst = rf.fit(model, np.hstack(samples), by=keys, prior=PRIOR), 0.0
    marginals = fit.marginal("location"), fit.marginal("scale").log()
    quantiles = np.array([d.ppf(LEVELS[:, None]) for d in marginals])
    moments = np.array([(d.mean(), d.std()) for d in marginals])
    for group, x in enumerate(samples):
        of_location, of_scale = quantiles[..., group]
        few = len(x) < 10
        m, m_weights = dense_rule(of_location, x if few else [], 300, 100 if few else 30)
        u, u_weights = dense_rule(of_scale, [], 10, 28)
        logs = stats.norm.logpdf(m[:, None], 0, 30) + stats.norm.logpdf(u)
        with np.errstate(over="ignore"):
            logs = sum((standard((row - m[:, None]) * np.exp(-u)) - u for row in x), logs)
        mass = np.exp(logs - logs.max()) * m_weights[:, None] * u_weights
        errors = [np.log(mass.sum()) + logs.max() - fit.log_evidence[group]]
        for axis, values in enumerate((m, u)):
            weights = mass.sum(axis=1 - axis) / mass.sum()
            errors += list((values < quantiles[axis, :, group, None]) @ weights - LEVELS)
            mean = weights @ values
            sd = np.sqrt(weights @ (values - mean) ** 2)
            errors += list((moments[axis, :, group] - [mean, sd]) / sd)
        worst = max(worst, np.abs(errors).max())
    return worst


SEEDS = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.accuracy) for seed in range(1, 8))]
)


@SEEDS
def test_skewed_groups_of_every_size(seed, within):
    rng = np.random.default_rng(seed)
    samples = [rng.gumbel(5, rng.lognormal(), size) for size in SIZES]
    within("posteriors on a grid", worst_error(Gumbel(), lambda z: -z - np.exp(-z), samples), 1e-6)


@SEEDS
def test_heavy_tailed_groups_of_every_size(seed, within):
    rng = np.random.default_rng(seed)
    samples = [3 + rng.standard_cauchy(size) for size in SIZES]
    within(
        "posteriors on a grid",
        worst_error(Cauchy(), lambda z: -np.log(np.pi * (1 + z * z)), samples),
        1e-6,
    )


def test_many_kinks():
    """With the scale integrated out, the location's density is (Σ |x − location|)^−n."""
    x = np.sort(np.random.default_rng(0).laplace(size=120))
    nodes, weights = special.roots_legendre(8)
    halves = np.diff(x)[:, None] / 2
    distances = abs(x - (x[:-1, None] + halves * (nodes + 1))[..., None]).sum(axis=2)
    mass = halves * weights * (distances / distances.min()) ** -len(x)
    below = (mass * special.gammaincc(len(x), distances / 1.1)).sum() / mass.sum()
    fit = rf.fit(Laplace(), x)
    assert fit.marginal("scale").cdf(1.1) == pytest.approx(below, abs=1e-6)
    left = mass[:62].sum() / mass.sum()
    assert fit.marginal("location").cdf(x[62]) == pytest.approx(left, abs=1e-6)


def test_too_many_kinks_are_refused_with_the_way_on():
    x = np.random.default_rng(0).laplace(size=30_000)
    with pytest.raises(rf.DataError, match="round the values"):
        rf.fit(Laplace(), x).summary()
    assert rf.fit(Laplace(), x.round(2)).marginal("scale").median() == pytest.approx(1, abs=0.02)


def test_one_row_leaves_a_neck_that_is_too_narrow_for_doubles():
    prior = {"mean": rf.Normal(mean=0.3, sd=3), "sd": rf.HalfCauchy(scale=2)}
    fit = rf.fit(lk.Normal(), [1.3], prior=prior)

    def density(sd):
        return stats.halfcauchy.pdf(sd, 0, 2) * stats.norm.pdf(1, 0, np.hypot(3, sd))

    total, below = (integrate.quad(density, 0, end)[0] for end in (np.inf, 1))
    assert fit.log_evidence == pytest.approx(np.log(total), abs=1e-6)
    assert fit.marginal("sd").cdf(1) == pytest.approx(below / total, abs=1e-6)
    assert fit.marginal("sd").cdf(1e-14) == pytest.approx(1e-14 * density(0) / total, rel=1e-3)


def test_a_typed_density_keeps_its_digits_far_from_zero():
    learn = {"m": "(-inf, inf)", "s": "(0, inf)"}
    typed = rf.derive("1 / (pi * s * (1 + ((x - m) / s)^2))", support="(-inf, inf)", learn=learn)
    x = np.round(1024 * np.random.default_rng(0).standard_cauchy(20)) / 1024
    exact = rf.fit(Cauchy(), x, prior={"scale": PRIOR["scale"]}).marginal("scale")
    fit = rf.fit(typed.likelihood, 1e8 + x, prior={"m": rf.Flat(), "s": PRIOR["scale"]})
    assert fit.marginal("s").cdf(exact.ppf(LEVELS)) == pytest.approx(LEVELS, abs=1e-6)


def test_a_run_with_one_slice_unlike_the_checked_ones_is_refused():
    """The first run is normal throughout. In the second, one slice has a wide second component."""
    shares = np.zeros((2, 9))
    shares[1, 4] = 1e-3

    def log_f(w, index):
        share = shares.ravel()[index]
        return np.log((1 - share) * stats.norm.pdf(w) + share * stats.cauchy.pdf(w, 0, 30))

    with np.errstate(all="ignore"):
        logs = hermite.log_integrals(log_f, 1, 0 * shares, np.array([1, 3, 5, 7]), np.arange(2))
    assert logs[0] == pytest.approx(np.zeros(9), abs=2e-7)
    assert np.isnan(logs[1]).all()


def test_groups_with_and_without_enough_rows_to_be_interpolated():
    sizes = [6, 400, 30, 3000, 150]
    keys = np.arange(5).repeat(sizes)
    x = np.random.default_rng(0).normal(keys, 1 + keys)
    fit, exact = rf.fit(Gaussian(), x, by=keys), rf.fit(lk.Normal(), x, by=keys)
    for name, exact_name in ("location", "mean"), ("scale", "sd"):
        found = fit.marginal(name).cdf(exact.marginal(exact_name).ppf(LEVELS[:, None]))
        assert abs(found - LEVELS[:, None]).max() < 1e-6


def test_a_ridge_that_leaves_the_ellipsoid_is_not_interpolated():
    """Both log densities are quartics, which a polynomial matches exactly."""
    curvature = np.array([0.001, 0.3])

    def log_f(a, b, index):
        return -(a * a + (b - curvature[index] * a * a) ** 2) / 2

    with np.errstate(all="ignore"):
        interpolant = DensityInterpolant(log_f, 2, np.full(2, 10_000))
    assert interpolant.is_fitted.tolist() == [True, False]
    a, b = np.random.default_rng(0).normal(size=(2, 1, 50))
    assert interpolant([a, b], np.array([0])) == pytest.approx(log_f(a, b, 0), abs=1e-9)
