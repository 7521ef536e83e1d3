"""`fit.check()`, and the note on overdispersion."""

import numpy as np
import pytest
from scipy import integrate, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.cli.conftest import EXAMPLES
from tests.likelihoods.examples import JOINT, JOINT_VECTOR, VECTORS, coefficients, each

GAMMA = rf.Gamma(shape=3, rate=2)


def pvalues(*arguments, **options):
    return rf.fit(*arguments, **options).check()["prior_pvalue"].to_list()


def two_sided(distribution, t):
    return min(
        1, 2 * distribution.cdf(t), 2 * distribution.sf(t - hasattr(distribution.dist, "pmf"))
    )


@pytest.mark.parametrize(
    ("likelihood", "values", "options", "predictive", "statistic"),
    [
        (
            lk.Binomial(),
            [9, 8],
            {"trials": 10, "prior": rf.Beta(2, 9)},
            stats.betabinom(20, 2, 9),
            17,
        ),
        (lk.Binomial(), 0, {"trials": 50, "prior": rf.Beta(4, 9)}, stats.betabinom(50, 4, 9), 0),
        (lk.Poisson(), [9, 14], {"exposure": 3, "prior": GAMMA}, stats.nbinom(3, 1 / 4), 23),
        (lk.Poisson(), [1, 0], {"exposure": 3, "prior": GAMMA}, stats.nbinom(3, 1 / 4), 1),
        (lk.Exponential(), [9, 14], {"prior": GAMMA}, stats.betaprime(2, 3, scale=2), 23),
        (lk.Exponential(), [0.01], {"prior": GAMMA}, stats.betaprime(1, 3, scale=2), 0.01),
        (lk.Exponential(), [9, 3], {"events": [0, 1], "prior": GAMMA}, stats.nbinom(3, 1 / 7), 1),
        (lk.Geometric(start=0), [9, 30], {"prior": rf.Beta(4, 3)}, stats.betanbinom(2, 4, 3), 39),
        (lk.Geometric(start=0), [0, 1], {"prior": rf.Beta(2, 9)}, stats.betanbinom(2, 2, 9), 1),
        (lk.Normal(sd=4), [9] * 4, {"prior": rf.Normal(mean=1, sd=1.5)}, stats.norm(1, 2.5), 9),
        (lk.Normal(mean=0), [3, 4], {"prior": 1 / GAMMA}, stats.betaprime(1, 3, scale=4), 25),
        (lk.Poisson(), 9, {"prior": rf.PointMass(2)}, stats.poisson(2), 9),
    ],
)
def test_the_pvalue_is_the_tail_of_the_prior_predictive(
    likelihood, values, options, predictive, statistic
):
    expected = two_sided(predictive, statistic)
    assert pvalues(likelihood, values, **options) == pytest.approx([expected], rel=1e-6)


def test_any_scalar_prior_averages_the_tail():
    for prior in (rf.HalfNormal(scale=2), rf.Mixture([GAMMA, 3 * GAMMA], weights=[0.9, 0.1])):
        tail = integrate.quad(lambda t, d=prior: d.pdf(t) * stats.poisson.sf(11, t), 0, 80)[0]
        assert pvalues(lk.Poisson(), 12, prior=prior) == pytest.approx([2 * tail], rel=1e-6)


def test_a_mixture_of_joint_priors_averages_each_tail():
    other = rf.NormalInverseGamma(mean=3, strength=1, shape=4, scale=1)
    first, second, mixed = (
        np.array(pvalues(lk.Normal(), [9, 14, 5], prior=prior))
        for prior in (JOINT, other, rf.Mixture([JOINT, other], weights=[0.3, 0.7]))
    )
    np.testing.assert_allclose(mixed, 0.3 * first + 0.7 * second)


def _regression_rows(theta, rng):
    x = np.tile(np.array(VECTORS), (len(theta["variance"]), 1))
    mean, sd = (np.repeat(v, 6, axis=0) for v in (theta["mean"], theta["variance"] ** 0.5))
    return {"values": rng.normal(np.vecdot(mean, x), sd), "predictors": x}


def _vector_rows(theta, rng):
    noise = (
        rng.standard_normal((len(theta["mean"]), 6, 2)) @ np.linalg.cholesky(theta["covariance"]).mT
    )
    return {"values": (theta["mean"][:, None] + noise).reshape(-1, 2)}


@pytest.mark.parametrize(
    ("likelihood", "prior", "rows"),
    [
        (
            lk.Uniform(),
            rf.Pareto(shape=3, minimum=2),
            lambda t, rng: {"values": rng.uniform(0, t.repeat(6))},
        ),
        (
            lk.Normal(),
            JOINT,
            lambda t, rng: {
                "values": rng.normal(t["mean"].repeat(6), t["variance"].repeat(6) ** 0.5)
            },
        ),
        (lk.Regression(intercept=False), coefficients(2), _regression_rows),
        (lk.MultivariateNormal(), JOINT_VECTOR, _vector_rows),
    ],
)
def test_data_drawn_from_the_prior_have_uniform_pvalues(likelihood, prior, rows):
    rng, size = np.random.default_rng(1), 1500
    data = rows(prior.sample(size, rng=rng), rng)
    found = pvalues(likelihood, **data, by=np.arange(size).repeat(6), prior=prior)
    for column in np.reshape(found, (size, -1)).T:
        assert stats.kstest(column, "uniform").pvalue > 1e-3


@each()
def test_each_group_is_checked_as_it_would_be_alone(example):
    keys = np.arange(example.size) % 2
    weights = 1.0 * (keys == 0)
    found = example.fit(by=keys, weights=weights).check()
    alone, size = example.fit(keys == 0).check(), len(example.likelihood.parameters)
    assert found["parameter"].to_list() == [*example.likelihood.parameters] * 2
    if alone["prior_pvalue"].has_nulls():
        assert "no exact test" in alone["note"][0]
    else:
        np.testing.assert_allclose(found["prior_pvalue"], [*alone["prior_pvalue"], *[1] * size])


@pytest.mark.parametrize(
    ("prior", "note"),
    [
        (None, "no prior was stated"),
        (rf.Flat(), "the prior is improper"),
        (rf.Hierarchy(rf.Gamma), "learned from these data"),
        (rf.Gamma(shape=50, rate=100), "far higher than the prior"),
        (rf.Gamma(shape=50, rate=1), "far lower than the prior"),
    ],
)
def test_the_note_says_what_is_wrong_or_why_nothing_is_known(prior, note):
    found = rf.fit(lk.Poisson(), [9, 12], by=["a", "b"], prior=prior).check()
    assert note in found["note"][0]
    assert (found["prior_pvalue"][0] is None) == ("far" not in note)


def test_dispersion_is_pearsons_for_large_counts_of_equal_size():
    x = np.array([5100, 4800, 5350, 4950, 4700])
    pearson = x.var(ddof=1) / x.mean()
    assert rf.fit(lk.Poisson(), x).check()["dispersion"][0] == pytest.approx(pearson, rel=1e-3)
    found = rf.fit(lk.Binomial(), x, trials=20_000).check()["dispersion"][0]
    assert found == pytest.approx(pearson / (1 - x.mean() / 20_000), rel=1e-3)


def simulated(kind, rate, rows, spread, *, groups=4000, noise=0.0):
    """A fit to rows of log-normal sizes, whose rates vary with a relative sd of `noise`."""
    rng, size = np.random.default_rng(0), groups * rows
    sizes, by = 30 * rng.lognormal(0, spread, size), np.arange(groups).repeat(rows)
    rates = rate * (rng.gamma(noise**-2, noise**2, size) if noise else 1)
    if kind is lk.Poisson:
        return rf.fit(kind(), rng.poisson(rates * sizes), exposure=sizes, by=by)
    trials = np.ceil(sizes).astype(int)
    return rf.fit(kind(), rng.binomial(trials, np.minimum(rates, 1)), trials=trials, by=by)


def noted(fit):
    return fit.summary()["note"].str.contains("overdispersed").fill_null(False).mean()


@pytest.mark.parametrize("kind", [lk.Poisson, lk.Binomial])
@pytest.mark.parametrize("rate", [1e-3, 0.03, 0.5, 0.998])
@pytest.mark.parametrize(("rows", "spread"), [(2, 0), (60, 0), (5, 1), (20, 2.5)])
def test_honest_rows_are_hardly_ever_noted(kind, rate, rows, spread):
    assert noted(simulated(kind, rate, rows, spread)) <= 1e-3


@pytest.mark.accuracy
@pytest.mark.parametrize("kind", [lk.Poisson, lk.Binomial])
@pytest.mark.parametrize("rate", [1e-3, 0.03, 0.5])
def test_a_million_honest_groups_get_hardly_a_note(kind, rate):
    assert noted(simulated(kind, rate, 10, 1, groups=10**6)) <= 1e-5


@pytest.mark.parametrize("kind", [lk.Poisson, lk.Binomial])
def test_the_score_has_mean_zero_and_at_most_unit_variance(kind):
    z = simulated(kind, 0.3, 10, 1).check()["dispersion_z"]
    assert abs(z.mean()) < 0.05
    assert 0.85 < z.std() < 1.05


@pytest.mark.parametrize("kind", [lk.Poisson, lk.Binomial])
def test_overdispersed_rows_are_noted(kind):
    assert noted(simulated(kind, 0.2, 100, 0.5, groups=200, noise=0.8)) > 0.95


def test_the_rat_tumours_are_noted():
    assert noted(rf.fit(lk.Binomial(), "tumours", trials="rats", data=EXAMPLES / "rat_tumours.csv"))


def test_tallied_rows_and_single_trials_are_not_overdispersed():
    values, weights = np.unique(np.random.default_rng(0).poisson(2, 10**5), return_counts=True)
    tallied = rf.fit(lk.Poisson(), values, weights=weights)
    assert tallied.check()["dispersion"][0] == pytest.approx(1, abs=0.02)
    assert noted(tallied) == noted(tallied.discount(0.01)) == 0
    assert noted(rf.fit(lk.Binomial(), [1, 0], trials=1, weights=[9000, 70])) == 0
