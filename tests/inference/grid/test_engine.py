"""Posteriors on a grid, against closed forms and against SciPy's quadrature."""

import pickle
from itertools import pairwise
from math import inf

import numpy as np
import pytest
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.inference.grid.models import Cauchy, Gaussian, Laplace, Pareto, Plane

ROWS = np.array([0.3, 1.1, 1.15, 2.4, 3.9, 7.5])
HOURS, FAILED = np.array([41.0, 58, 63, 77, 90, 110, 110]), np.array([1, 1, 0, 1, 1, 0, 0])
LEVELS = np.array([1e-4, 0.03, 0.5, 0.9, 0.9999])


def quad(f, lower, upper, points=()):
    edges = [lower, *sorted(p for p in points if lower < p < upper), upper]
    parts = pairwise(edges)
    return sum(integrate.quad(f, a, b, epsabs=0, epsrel=1e-10, limit=200)[0] for a, b in parts)


def assert_same(found, exact):
    assert found.cdf(exact.ppf(LEVELS)) == pytest.approx(LEVELS, abs=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e12])
@pytest.mark.parametrize("size", [2, 6])
def test_a_funnel_in_any_unit(size, unit):
    x = unit * (100 + ROWS[:size])
    fit, exact = rf.fit(Gaussian(), x), rf.fit(lk.Normal(), x)
    assert_same(fit.marginal("location"), exact.marginal("mean"))
    assert_same(fit.marginal("scale"), exact.marginal("sd"))
    assert list(fit.mle.values()) == pytest.approx([x.mean(), x.std()], rel=1e-5)


def test_a_normal_quantile_is_a_noncentral_t_and_the_predictive_a_t():
    fit, n = rf.fit(Gaussian(), ROWS), len(ROWS)
    exact = stats.nct(n - 1, n**0.5 * special.ndtri(0.9), ROWS.mean(), ROWS.std(ddof=1) / n**0.5)
    assert_same(fit.marginal("quantile(0.9)"), exact)
    assert_same(fit.predictive(), rf.fit(lk.Normal(), ROWS).predictive())
    x = ROWS[2]
    assert fit.marginal(f"survival({x})").sf(0.1) == pytest.approx(exact.sf(x), abs=1e-6)


def test_many_rows_are_interpolated_without_loss():
    x = np.random.default_rng(0).normal(5, 2, 20_000)
    fit, exact = rf.fit(Gaussian(), x), rf.fit(lk.Normal(), x)
    assert_same(fit.marginal("location"), exact.marginal("mean"))
    assert_same(fit.marginal("scale"), exact.marginal("sd"))


@pytest.mark.accuracy
@pytest.mark.parametrize("size", [9, 5000])
def test_four_parameters_with_predictors_that_are_not_centred(size):
    rng = np.random.default_rng(1)
    a, b = 2000 + rng.integers(20, size=size), rng.uniform(size=size)
    y = 0.3 * a + b + rng.normal(size=size)
    fit = rf.fit(Plane(), y, trials=a, exposure=b)
    exact = rf.fit(lk.Regression(), y, predictors={"a": a, "b": b})
    for formula in ("sd", "a", "intercept + 2030 * a"):
        assert_same(fit.marginal(formula), exact.marginal(formula))


def test_kinks():
    """With the scale integrated out, the location's density is (Σ |x − location|)^−n."""
    fit, n = rf.fit(Laplace(), ROWS), len(ROWS)

    def mass(f, upper=inf):
        def weighted(m):
            distance = abs(ROWS - m).sum()
            return f(distance) * distance**-n

        return quad(weighted, -inf, upper, ROWS)

    total = mass(lambda _: 1)
    for m in (0.0, 1.12, 3.0):
        assert fit.marginal("location").cdf(m) == pytest.approx(
            mass(lambda _: 1, m) / total, abs=1e-6
        )
    below = mass(lambda distance: special.gammaincc(n, distance / 2))
    assert fit.marginal("scale").cdf(2) == pytest.approx(below / total, abs=1e-6)
    odd = rf.fit(Laplace(), ROWS[:5]).mle
    assert list(odd.values()) == pytest.approx([1.15, abs(ROWS[:5] - 1.15).mean()], rel=1e-5)


def test_a_support_that_moves():
    """Given the shape, (minimum / least row)^(n × shape) is uniform."""
    x = 2 + ROWS
    fit, n, logs = rf.fit(Pareto(), x), len(x), np.log(x / x.min()).sum()
    shape = rf.Gamma(shape=n + 1, rate=1 + logs)
    assert_same(fit.marginal("shape"), shape)
    assert fit.marginal("minimum").cdf([2, 2.3]) == pytest.approx(
        [shape.expect(lambda a: (2 / 2.3) ** (n * a)), 1], abs=1e-6
    )
    assert list(fit.mle.values()) == pytest.approx([n / logs, 2.3], rel=1e-5)


@pytest.mark.accuracy
def test_the_predictive_under_a_support_that_moves():
    x = 2 + ROWS
    n, predictive = len(x), rf.fit(Pareto(), x).predictive()
    shape = rf.Gamma(shape=n + 1, rate=1 + np.log(x / 2.3).sum())
    below = shape.expect(lambda a: (2 / 2.3) ** (n * a)) / (n + 1)
    above = shape.expect(lambda a: (2.3 / 5) ** a) * n / (n + 1)
    assert [predictive.cdf(2), predictive.sf(5)] == pytest.approx([below, above], abs=1e-6)


def test_modes_with_no_mass_between_them():
    x = np.r_[ROWS, 1e4 + 1.05 * ROWS]
    prior = {"location": rf.Normal(mean=0, sd=1e5), "scale": rf.LogNormal(mean_log=0, sd_log=0.02)}
    z, weights = special.roots_hermitenorm(12)
    scales = np.exp(0.02 * z)

    def density(m):
        likelihoods = stats.cauchy.pdf(x[:, None], m, scales).prod(axis=0)
        return likelihoods @ weights / weights.sum() * stats.norm.pdf(m, 0, 1e5)

    left, right = (quad(density, m - 200, m + 200, [m, m + 5]) for m in (0, 1e4))
    fit = rf.fit(Cauchy(), x, prior=prior)
    assert fit.marginal("location").cdf(5e3) == pytest.approx(left / (left + right), abs=1e-6)
    assert fit.log_evidence == pytest.approx(np.log(left + right), abs=1e-6)


def test_a_prior_in_conflict_with_the_rows_has_a_mode_of_its_own():
    x = 30 + np.random.default_rng(0).normal(size=134)
    fit = rf.fit(Gaussian(), x, prior={"location": rf.Normal(mean=0, sd=1)})

    def log_density(m):
        return -m * m / 2 - len(x) / 2 * np.log(((x - m) ** 2).sum())

    near, far = (
        quad(lambda m: np.exp(log_density(m) - log_density(5)), *ends, [5, 29.8])
        for ends in ((-10, 20), (20, 40))
    )
    assert 1e-4 < near / (near + far) < 1 - 1e-4
    assert fit.marginal("location").cdf(20) == pytest.approx(near / (near + far), abs=1e-6)


def weibull_average(f, x, failed):
    """E[f(shape, Σ x^shape)] under the default priors, where scale^−shape is Gamma(r, that sum)."""

    def weight(z):
        k, r = np.exp(z), failed.sum()
        logs = (r - 1) * z + k * np.log(x) @ failed - r * special.logsumexp(k * np.log(x))
        return np.exp(logs - z * z / 2)

    most = np.log(500 / np.log(2 + x.max()))
    total = quad(weight, -9, most, [-2, 0, 2])
    return (
        quad(lambda z: weight(z) * f(np.exp(z), (x ** np.exp(z)).sum()), -9, most, [-2, 0, 2])
        / total
    )


@pytest.mark.parametrize("failed", [FAILED, np.array([1, 0, 0, 0, 0, 0, 0])])
def test_weibull_with_its_rate_integrated_out(failed):
    fit, r = rf.fit(lk.Weibull(), HOURS, events=failed), failed.sum()
    b10 = fit.marginal("quantile(0.1)")
    for level, t in zip((0.025, 0.975), b10.interval(), strict=True):

        def below(k, total, t=t):
            return special.gammaincc(r, -np.log(0.9) * total * np.exp(-k * np.log(t)))

        assert weibull_average(below, HOURS, failed) == pytest.approx(level, abs=1e-6)
    survival = weibull_average(lambda k, total: (1 + 50**k / total) ** -r, HOURS, failed)
    assert fit.marginal("survival(50)").mean() == pytest.approx(survival, abs=1e-7)
    assert fit.predictive().sf(50) == pytest.approx(survival, abs=1e-6)
    shape = fit.marginal("shape")
    mean = weibull_average(lambda k, _: k, HOURS, failed)
    assert shape.mean() == pytest.approx(mean, abs=1e-6 * shape.std())


def test_a_moment_is_infinite_or_a_number_or_null_with_a_note():
    weibull = rf.fit(lk.Weibull(), HOURS, events=FAILED)
    assert weibull.marginal("scale").mean() == weibull.predictive().mean() == inf
    fit, exact = (rf.fit(model, ROWS[:4]) for model in (Gaussian(), lk.Normal()))
    row = fit.summary().row(0, named=True)
    assert row["mean"] == pytest.approx(exact.marginal("mean").mean(), abs=1e-6)
    assert (row["sd"], row["note"]) == (None, "no sd: the far tails would decide it")
    sd = rf.fit(Gaussian(), ROWS).marginal("location").std()
    assert sd == pytest.approx(rf.fit(lk.Normal(), ROWS).marginal("mean").std(), rel=1e-6)


def test_a_group_that_fails_gets_nulls_and_alone_is_refused():
    fit = rf.fit(Gaussian(), [*ROWS, 5.0, 7.0, 7.0], by=[*"aaaaaa", "one", "tied", "tied"])
    table = fit.summary()
    assert table["median"].is_null().to_list() == [False] * 2 + [True] * 4
    assert table["note"][2:].str.contains("may be improper").all()
    assert table["median"][0] == pytest.approx(ROWS.mean(), abs=1e-6)
    for key in ("one", "tied"):
        with pytest.raises(rf.AccuracyError, match="may be improper"):
            fit[key].summary()
    lifetimes = rf.fit(lk.Weibull(), HOURS, events=FAILED, by=[*"aaaaabb"])
    assert "no failures" in lifetimes.summary(on="quantile(0.1)")["note"][1]
    with pytest.raises(rf.ImproperError, match="no failures"):
        lifetimes["b"].marginal("shape").median()


def test_draws_have_the_marginals_and_their_dependence():
    fit = rf.fit(lk.Weibull(), HOURS, events=FAILED)
    draws = fit.posterior.sample(20_000, rng=0)
    b10 = draws["scale"] * (-np.log(0.9)) ** (1 / draws["shape"])
    for name, values in (draws | {"quantile(0.1)": b10}).items():
        found = fit.marginal(name).cdf(np.quantile(values, [0.02, 0.3, 0.7, 0.98]))
        assert found == pytest.approx([0.02, 0.3, 0.7, 0.98], abs=0.01)


def test_the_joint_density_is_normalised():
    found = rf.fit(Gaussian(), ROWS).posterior.logpdf(2.0, scale=3.0)
    exact = rf.fit(lk.Normal(), ROWS).posterior.logpdf(2.0, 9.0) + np.log(2 * 3.0)
    assert found == pytest.approx(exact, abs=1e-6)


def test_a_marginal_can_be_pickled_and_be_a_prior():
    shape = rf.fit(lk.Weibull(), HOURS, events=FAILED).marginal("shape")
    assert pickle.loads(pickle.dumps(shape)).median() == shape.median()
    again = rf.fit(lk.Weibull(), prior={"shape": shape, "scale": rf.Gamma(shape=2, rate=1)})
    assert_same(again.marginal("shape"), shape)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"shap": rf.Flat()}, "did you mean 'shape'"),
        ({"shape": rf.Normal(mean=2, sd=1)}, "mass outside"),
        ({"shape": 2}, "must have a density"),
        (rf.Gamma(shape=2, rate=1), "a prior for each parameter"),
    ],
)
def test_a_wrong_prior_is_named(prior, message):
    with pytest.raises(rf.InputError, match=message):
        rf.fit(lk.Weibull(), HOURS, prior=prior)


@pytest.mark.parametrize("size", [4, pytest.param(100, marks=pytest.mark.accuracy)])
def test_weibull_samples_of_every_size_and_censoring(size, within):
    """With the rate integrated out, and again by slices: a prior of 1 / scale, but in disguise."""
    rng = np.random.default_rng(size)
    lives = [rng.weibull(rng.lognormal(), 2 + int(rng.lognormal(2, 1))) for _ in range(size)]
    ends = [np.quantile(x, rng.uniform(0.05, 1)) for x in lives]
    hours = [np.minimum(x, end) / end for x, end in zip(lives, ends, strict=True)]
    failed = [x <= end for x, end in zip(lives, ends, strict=True)]
    keys, worst = np.arange(size).repeat(list(map(len, lives))), 0.0
    for prior in (None, {"scale": rf.InverseGamma(shape=0, scale=0)}):
        fit = rf.fit(lk.Weibull(), np.hstack(hours), events=np.hstack(failed), by=keys, prior=prior)
        for level in (0.025, 0.9):
            logs = fit.marginal("log(quantile(0.1))").ppf(level)
            for x, events, log in zip(hours, failed, logs, strict=True):

                def below(k, total, events=events, log=log):
                    return special.gammaincc(
                        events.sum(), -np.log(0.9) * total * np.exp(min(-k * log, 600))
                    )

                worst = max(worst, abs(weibull_average(below, x, events) - level))
    within("posteriors on a grid", worst, 1e-6)


def test_a_narrow_component_of_a_prior_is_not_missed():
    spike, slab = rf.Normal(mean=0, sd=0.001), rf.Normal(mean=0, sd=10)
    fit = rf.fit(lk.Normal(), ROWS, prior={"mean": rf.Mixture([spike, slab], [0.01, 0.99])})

    def density(m):
        return (0.01 * spike.pdf(m) + 0.99 * slab.pdf(m)) * ((ROWS - m) ** 2).sum() ** -3

    below, above = quad(density, -90, 0.01, [-0.01]), quad(density, 0.01, 90, [3])
    assert fit.marginal("mean").cdf(0.01) == pytest.approx(below / (below + above), abs=1e-6)


def test_three_cauchy_rows_each_have_a_peak_where_the_scale_is_small():
    """The scale integrates out to π / (2 (a + b)(b + c)(c + a)), of the rows' distances a, b, c."""
    x = np.array([1.0, 2.0, 7.0])

    def density(m):
        distances = abs(x - m)
        return 1 / (distances + np.roll(distances, 1)).prod()

    exact = quad(density, -inf, 1.5, x) / quad(density, -inf, inf, x)
    assert rf.fit(Cauchy(), x).marginal("location").cdf(1.5) == pytest.approx(exact, abs=1e-6)


def test_the_predictive_of_a_long_funnel_is_a_ratio_of_evidences():
    counts = [0, 1, 3, 0, 0, 8, 2]
    before, after = (rf.fit(lk.NegativeBinomial(), x) for x in (counts, [*counts, 2]))
    log_ratio = after.posterior.integrals.log_total - before.posterior.integrals.log_total
    assert before.predictive().pmf(2) == pytest.approx(np.exp(log_ratio[0]), abs=1e-6)


def test_a_batch_keeps_each_group_apart():
    keys = np.arange(70).repeat(12)
    x = np.random.default_rng(0).normal(keys, 1 + keys / 10)
    fit, exact = rf.fit(Gaussian(), x, by=keys), rf.fit(lk.Normal(), x, by=keys)
    for name, exact_name in ("location", "mean"), ("scale", "sd"):
        found = fit.marginal(name).cdf(exact.marginal(exact_name).ppf(0.9))
        assert found == pytest.approx(np.full(70, 0.9), abs=1e-6)


def test_a_model_that_keeps_its_rows_takes_a_prior_of_point_masses():
    """A Cauchy density is twice as high at its centre as one scale away."""
    cauchy = rf.derive("1/(π(1 + (x-θ)²))", support="(-inf, inf)", learn={"θ": "(-inf, inf)"})
    prior = rf.Mixture([rf.PointMass(1), rf.PointMass(2)], [0.5, 0.5])
    assert rf.fit(cauchy.likelihood, [2.0], prior=prior).posterior.cdf(1) == pytest.approx(1 / 3)
