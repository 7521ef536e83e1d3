"""Meta-regression and hierarchies on `Normal()`, against dense multivariate normal algebra.

The reference never integrates a coefficient out by least squares. It writes down the joint normal
distribution of the rows and of the quantities, with a flat prior as the limit of kriging.
"""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats

import raiffa as rf
from raiffa import likelihoods as lk

TEACHERS = pl.read_csv("examples/teacher_expectancy.csv")
CHICKS = pl.read_csv("examples/chick_weights.csv")
LEVELS = np.array([0.002, 0.1, 0.5, 0.85, 0.99])


def studies(prior, data=TEACHERS, **options):
    options = {"by": "study", "standard_error": "standard_error"} | options
    return rf.fit(lk.Estimate(), "effect", data=data, prior=prior, **options)


def legendre(cuts, size=12):
    x, w = special.roots_legendre(size)
    half = np.diff(cuts)[:, None] / 2
    return (cuts[:-1, None] + half * (1 + x)).ravel(), (half * w).ravel()


class Dense:
    """The joint posterior of (coefficients, group means), on given nodes in the two variances."""

    def __init__(self, y, noise, design, prior_mean, prior_sd, between, log_weights):
        groups, width = design.shape
        # The unknowns are the coefficients and the standardised deviations of the groups.
        to_means = np.concatenate(
            [np.tile(design, (len(between), 1, 1)), between[:, None, None] * np.eye(groups)], axis=2
        )
        start = np.r_[prior_mean, np.zeros(groups)]
        precision = np.diag(np.r_[np.power(prior_sd, -2.0), np.ones(groups)])
        information = precision + to_means.mT @ (to_means / noise[..., None])
        covariance = np.linalg.inv(information)
        shift = np.matvec(covariance, np.vecmat((y - to_means @ start) / noise, to_means))
        misfit = ((y - np.matvec(to_means, start + shift)) ** 2 / noise).sum(axis=1)
        misfit += np.vecdot(shift, shift @ precision) + np.linalg.slogdet(information)[1]
        self.logs = log_weights - (misfit + np.log(2 * np.pi * noise).sum(axis=1)) / 2
        self.weights, self.between = special.softmax(self.logs), between
        every = np.concatenate(
            [np.tile(np.eye(width + groups)[:width], (len(noise), 1, 1)), to_means], 1
        )
        self.mean, self.covariance = np.matvec(every, start + shift), every @ covariance @ every.mT

    def check(self, found, combination, extra=0.0):
        combination = np.pad(combination, (0, self.mean.shape[1] - len(combination)))
        means, variances = (
            self.mean @ combination,
            self.covariance @ combination @ combination + extra,
        )
        x = found.ppf(LEVELS)
        below = special.ndtr((x[:, None] - means) / np.sqrt(variances)) @ self.weights
        assert below == pytest.approx(LEVELS, abs=1e-7)
        assert found.cdf(x) == pytest.approx(below, abs=1e-7)
        mean = means @ self.weights
        sd = np.sqrt((variances + (means - mean) ** 2) @ self.weights)
        assert [found.mean(), found.std()] == pytest.approx([mean, sd], abs=1e-7 * sd)


def regression(data, names, spread, coefficients):
    logs, weights = legendre(np.r_[-30:-6:2, -6:4:0.25, 4:12])
    design = np.c_[np.ones(len(data)), data.select(names).to_numpy().reshape(len(data), -1)]
    priors = [coefficients.get(name, (0, np.inf)) for name in ("intercept", *names)]
    noise = np.tile(data["standard_error"].to_numpy() ** 2, (len(logs), 1))
    log_weights = np.log(weights) + logs + spread.logpdf(np.exp(logs))
    y = data["effect"].to_numpy()
    return Dense(y, noise, design, *np.transpose(priors), np.exp(logs), log_weights)


def simulated(count, sd):
    rng = np.random.default_rng(count)
    errors, weeks = rng.uniform(0.05, 0.5, count), rng.integers(0, 20, count)
    effects = rng.normal(0.3 - 0.02 * weeks, np.hypot(errors, sd))
    columns = {"study": range(count), "effect": effects, "standard_error": errors, "weeks": weeks}
    return pl.DataFrame(columns).with_columns(year=rng.normal(size=count))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.accuracy)


SPREADS = {
    "half-normal": (rf.HalfNormal(scale=0.3), stats.halfnorm(scale=0.3)),
    "half-t": (rf.HalfStudentT(4, scale=0.5), stats.t(4, scale=0.5)),
    "log-normal": (rf.LogNormal(mean_log=-2, sd_log=1), stats.lognorm(1, scale=np.exp(-2))),
}
TABLES = {
    "teachers": TEACHERS,
    "five": TEACHERS[:5],
    "alike": simulated(60, 0.0),
    "apart": simulated(60, 2.0),
}


@pytest.mark.parametrize("spread", ["half-normal", slow("half-t"), slow("log-normal")])
@pytest.mark.parametrize("table", ["teachers", *map(slow, ["five", "alike", "apart"])])
@pytest.mark.parametrize(
    ("names", "priors"),
    [
        (["weeks"], {}),
        (["weeks"], {"intercept": (0.1, 0.2)}),
        slow(["weeks", "year"], {"year": (0, 0.01)}),
    ],
)
def test_meta_regression(names, priors, table, spread):
    data, (ours, theirs) = TABLES[table], SPREADS[spread]
    given = {name: rf.Normal(mean=m, sd=s) for name, (m, s) in priors.items()}
    fit = studies(rf.Hierarchy(rf.Normal, predictors=names, coefficients=given, sd=ours), data)
    dense, width = regression(data, names, theirs, priors), 1 + len(names)
    unit = np.eye(width + len(data))
    for place, name in enumerate(["intercept", *names]):
        dense.check(fit.hyperposterior[name], unit[place])
    for group in 0, 3, 4:
        dense.check(fit.posterior[group], unit[width + group])
    at = {name: data[name].mean() + 1 for name in names}
    dense.check(fit.new_group_at(predictors=at), [1, *at.values()], dense.between**2)
    assert fit.hyperposterior["sd"].mean() == pytest.approx(dense.weights @ dense.between, rel=1e-7)


def test_the_evidence_needs_proper_coefficients():
    priors = {"intercept": (0.1, 0.2), "weeks": (0, 0.05)}
    given = {name: rf.Normal(mean=m, sd=s) for name, (m, s) in priors.items()}
    ours, theirs = SPREADS["half-normal"]
    fit = studies(rf.Hierarchy(rf.Normal, predictors="weeks", coefficients=given, sd=ours))
    logs = regression(TEACHERS, ["weeks"], theirs, priors).logs
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs) - np.log(0.01), abs=1e-7)
    with pytest.raises(rf.ImproperError, match="each coefficient"):
        _ = studies(rf.Hierarchy(rf.Normal, predictors="weeks")).log_evidence


def test_a_fixed_coefficient_is_an_offset():
    sd = rf.HalfNormal(scale=0.3)
    fit = studies(rf.Hierarchy(rf.Normal, predictors="weeks", coefficients={"weeks": -0.01}, sd=sd))
    shifted = TEACHERS.with_columns(effect=pl.col("effect") + 0.01 * pl.col("weeks"))
    plain = studies(rf.Hierarchy(rf.Normal, mean=rf.Flat(), sd=sd), shifted)
    assert list(fit.hyperposterior) == ["intercept", "sd"]
    assert fit.hyperposterior["intercept"].interval() == pytest.approx(
        plain.hyperposterior["mean"].interval()
    )


def test_differences_and_lifts_allow_for_the_shared_slope():
    data, (ours, theirs) = TEACHERS[3:10], SPREADS["half-normal"]
    fit = studies(rf.Hierarchy(rf.Normal, predictors="weeks", sd=ours), data)
    dense = regression(data, ["weeks"], theirs, {})
    row = rf.compare(fit, across="study", baseline="S04").row(4, named=True)
    pair = [2 + 4, 2]
    means, covariances = dense.mean[:, pair], dense.covariance[:, pair][..., pair]
    gap = np.array([1, -1])
    scores = (row["difference_lower"] - means @ gap) / np.sqrt(covariances @ gap @ gap)
    assert special.ndtr(scores) @ dense.weights == pytest.approx(0.025, abs=1e-6)
    draws = fit.analysis.sample((200_000,), np.random.default_rng(0))
    assert np.mean(draws[:, 4] / draws[:, 0] - 1 < row["lift_upper"]) == pytest.approx(
        0.975, abs=1e-3
    )
    assert np.mean(draws.argmax(axis=1) == 4) == pytest.approx(row["prob_best"], abs=3e-3)


def on_rows(data, mean, spread_logs, log_weights):
    """The reference for `Normal()`, and the variance within the groups at each of its nodes."""
    groups = (
        data.group_by("feed").agg(n=pl.len(), y=pl.mean("weight"), v=pl.var("weight")).sort("feed")
    )
    n, y, v = groups["n", "y", "v"].fill_null(0).to_numpy().T
    squares, df = (n - 1) @ v, n.sum() - len(n)
    reach = np.sqrt(2 / df) * np.array([-8, -5, -3, -1.5, 0, 1.5, 3, 5, 8, 12, 18, 26])
    logs, weights = legendre(np.log(squares / df) + reach, 10)
    within = np.tile(np.exp(logs), len(spread_logs))
    log_weights = np.add.outer(log_weights, np.log(weights)).ravel()
    log_weights -= (df * np.log(within) + squares / within) / 2
    between, design = np.exp(spread_logs).repeat(len(logs)), np.ones((len(n), 1))
    return Dense(
        y, within[:, None] / n, design, *np.transpose([mean]), between, log_weights
    ), within


@pytest.mark.parametrize("rows", [slice(None), slow(slice(None, None, 5)), slow(slice(8, 24))])
@pytest.mark.parametrize("mean", [(250, 100), slow((0, np.inf))])
def test_means_with_an_unknown_variance(rows, mean):
    data, location = CHICKS[rows], rf.Normal(mean=mean[0], precision=mean[1] ** -2)
    prior = rf.Hierarchy(rf.Normal, mean=location, sd=rf.HalfNormal(scale=50))
    fit = rf.fit(lk.Normal(), "weight", by="feed", data=data, prior=prior)
    logs, weights = legendre(np.r_[-18:0:3, 0:3, 3:6.6:0.5], 10)
    dense, within = on_rows(data, mean, logs, np.log(weights) + logs - np.exp(2 * logs) / 5000)
    dense.check(fit.hyperposterior["mean"], [1])
    dense.check(fit.new_group, [1], dense.between**2)
    dense.check(fit.marginal("mean")[1], [0, 0, 1])
    dense.check(fit[fit.groups[1]].predictive(), [0, 0, 1], within)
    assert fit.marginal("sd")[0].mean() == pytest.approx(dense.weights @ np.sqrt(within), rel=1e-7)
    assert fit.hyperposterior["sd"].mean() == pytest.approx(dense.weights @ dense.between, rel=1e-7)


def test_empirical_bayes_integrates_the_unknown_variance_out():
    fit = rf.fit(lk.Normal(), "weight", by="feed", data=CHICKS, prior=rf.EmpiricalBayes(rf.Normal))

    def model(mean, sd):
        return on_rows(CHICKS, (mean, 1e-7), np.log([sd]), np.zeros(1))[0]

    def slopes(x):
        steps = 0.01 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
        return np.diff(np.reshape([special.logsumexp(model(*x + s).logs) for s in steps], (2, 2)))[
            :, 0
        ]

    found = fit.prior.mean(), fit.prior.std()
    assert found == pytest.approx(optimize.root(slopes, [260.0, 55.0]).x, rel=1e-6)
    model(*found).check(fit.marginal("mean")[2], [0, 0, 0, 1])


def test_draws_share_one_variance_and_agree_with_the_marginals():
    fit = rf.fit(lk.Normal(), "weight", by="feed", data=CHICKS, prior=rf.Hierarchy(rf.Normal))
    draws = fit.analysis.sample((4000,), np.random.default_rng(1))
    assert np.ptp(draws["variance"], axis=1).max() == 0
    for name in "mean", "variance":
        assert stats.kstest(draws[name][:, 2], fit.marginal(name)[2].cdf).pvalue > 0.001
    copy = pickle.loads(pickle.dumps(fit.posterior))
    assert copy.marginal("mean").mean() == pytest.approx(fit.marginal("mean").mean())


def test_what_cannot_be_learned_is_improper_and_says_why():
    single = rf.fit(lk.Normal(), [1, 2, 4], by=list("abc"), prior=rf.Hierarchy(rf.Normal))
    assert single.summary()["mean"].null_count() == 6
    assert "two rows that differ" in single.summary()["note"][0]
    twice = studies(rf.Hierarchy(rf.Normal, predictors=["weeks", "2 * weeks + 1"]))
    assert "collinear" in twice.summary()["note"][0]
    assert twice.population()["median"].null_count() == 4
    for count, is_proper in (3, False), (4, True):
        flat = studies(rf.Hierarchy(rf.Normal, predictors="weeks", sd=rf.Flat()), TEACHERS[:count])
        assert flat.posterior.is_proper.all() == is_proper
    assert np.isnan(flat.hyperposterior["weeks"].mean())


def test_the_sd_of_a_pooled_mean_whose_variance_lies_far_out():
    """With two groups, the integral reaches variances that overflow, and must pass over them."""
    values, prior = [0.3, 1.9, 1.2, -0.4, 0.8], rf.Hierarchy(rf.Normal)
    table = rf.fit(lk.Normal(), values, by=list("aabbb"), prior=prior).population()
    assert 0 < table["sd"][0] < 10 * np.ptp(values)
