"""`population()`, and predictors of the groups from reading to saving."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.inference.hierarchy.test_gaussian import TEACHERS, studies

REGRESSIONS = [
    rf.Hierarchy(rf.Normal, predictors={"contact": "min(weeks, 3)"}, sd=rf.HalfNormal(scale=0.3)),
    rf.Hierarchy(rf.Normal, predictors=["weeks"], coefficients={"weeks": rf.Normal(mean=0, sd=1)}),
    rf.EmpiricalBayes(rf.Normal, predictors=["weeks"]),
]


def test_each_pool_has_the_rows_of_its_own_fit():
    data = TEACHERS.with_columns(late=pl.col("year") > 1970)
    prior = rf.Hierarchy(rf.Normal, sd=rf.HalfNormal(scale=0.3))
    table = studies(prior, data, by=["late", "study"], pool="study").population(0.8)
    alone = studies(prior, data.filter("late"))
    assert table.columns == ["late", *alone.summary().columns[1:]]
    assert table["parameter"].to_list() == ["mean", "sd", "new_group"] * 2
    assert table["n"][-1] == data["late"].sum()
    assert table["lower", "upper"].row(-1) == pytest.approx(alone.new_group.interval(0.8))
    assert table["mean"][-2] == pytest.approx(alone.hyperposterior["sd"].mean())


@pytest.mark.parametrize(
    ("prior", "said"),
    [
        (rf.Hierarchy(rf.Gamma), "rests on the hyperprior of shape"),
        (rf.EmpiricalBayes(rf.Gamma), "too narrow"),
    ],
)
def test_four_groups_or_fewer_get_a_note(prior, said):
    four, five = (
        rf.fit(lk.Poisson(), [0, 2, 9, 21, 4][:n], by=range(n), prior=prior) for n in (4, 5)
    )
    assert all(
        said in note for table in (four.summary(), four.population()) for note in table["note"]
    )
    assert said in repr(four)
    assert five.summary()["note"].null_count() == 5


def test_rows_without_groups_are_refused_but_kept():
    with pytest.raises(rf.DataError, match="by="):
        studies(rf.Hierarchy(rf.Normal), by=None)
    later = rf.fit(lk.Poisson(), 3, prior=rf.Hierarchy(rf.Gamma)).update([4, 5])
    assert later.with_prior(rf.Gamma(shape=1, rate=1)).posterior == rf.Gamma(shape=13, rate=4)


@pytest.mark.parametrize("family", [rf.Beta, rf.LogitNormal])
def test_a_pool_with_no_maximum_spares_the_others(family):
    counts, prior = [2, 15, 7, 25, 0, 0, 0, 0, 9, 9, 10, 9], rf.EmpiricalBayes(family)
    keys = {"site": np.arange(12) // 4, "line": np.arange(12)}
    fit = rf.fit(lk.Binomial(), counts, trials=60, by=keys, pool="line", prior=prior)
    alone = rf.fit(lk.Binomial(), counts[:4], trials=60, by=range(4), prior=prior)
    table = fit.summary()
    assert table["mean"][:4].to_list() == pytest.approx(alone.posterior.mean(), rel=1e-6)
    assert table["mean"].null_count() == 8
    assert "same extreme" in table["note"][4]
    assert "no more than chance" in fit.population()["note"][-1]
    assert fit.ranks()["mean_rank"].null_count() == 8
    assert rf.compare(fit, across="line")["prob_best"].null_count() == 8


@pytest.mark.parametrize("family", [rf.Beta, rf.Gamma])
@pytest.mark.parametrize("size", [40, pytest.param(5000, marks=pytest.mark.accuracy)])
def test_the_score_of_a_regression_vanishes_at_its_maximum(family, size):
    rng = np.random.default_rng(size)
    x, n = rng.normal([2000, 0], [5, 1], (size, 2)), rng.integers(1, 400, size)
    chance = special.expit(-2 + 0.1 * (x[:, 0] - 2000) + rng.normal(0, 0.5, size))
    data = pl.DataFrame({"k": rng.binomial(n, chance), "n": n, "a": x[:, 0], "b": x[:, 1]})
    model = (lk.Binomial(), "trials") if family is rf.Beta else (lk.Poisson(), "exposure")
    prior = rf.EmpiricalBayes(family, predictors=["a", "b"])
    fit = rf.fit(
        model[0], "k", data=data.with_row_index(), by="index", prior=prior, **{model[1]: "n"}
    )
    intercept, a, b, concentration = fit.population()["mean"]
    design, k, psi = np.c_[np.ones(size), x - [2000, 0]], data["k"].to_numpy(), special.digamma

    def score(theta):
        linear, c = design @ theta[:3], np.exp(theta[3])
        if family is rf.Gamma:
            mean = n * np.exp(linear)
            by_shape = psi(k + c) - psi(c) - np.log1p(mean / c) + (mean - k) / (mean + c)
            return np.r_[(c * (k - mean) / (c + mean)) @ design, c * by_shape.sum()]
        p = special.expit(linear)
        up, down = psi(c * p + k) - psi(c * p), psi(c * (1 - p) + n - k) - psi(c * (1 - p))
        by_strength = p * up + (1 - p) * down + psi(c) - psi(c + n)
        return np.r_[(c * p * (1 - p) * (up - down)) @ design, c * by_strength.sum()]

    found = [intercept + 2000 * a, a, b, np.log(concentration)]
    assert found == pytest.approx(optimize.root(score, np.round(found, 2), tol=1e-12).x, abs=3e-7)


def test_predictors_that_separate_the_groups_have_no_maximum():
    data = pl.DataFrame(
        {"k": [0, 0, 0, 3, 20, 9, 31], "new": [1, 1, 1, 0, 0, 0, 0]}
    ).with_row_index()
    prior = rf.EmpiricalBayes(rf.Beta, predictors="new")
    with pytest.raises(rf.DataError, match="set apart"):
        rf.fit(lk.Binomial(), "k", trials=50, data=data, by="index", prior=prior)


@pytest.mark.parametrize("prior", REGRESSIONS)
def test_predictors_update_merge_save_and_load(prior, tmp_path):
    whole, first = studies(prior), studies(prior, TEACHERS[:12])
    first.save(tmp_path / "first.parquet")
    TEACHERS[12:].write_csv(tmp_path / "rest.csv")
    updated = rf.load(tmp_path / "first.parquet").update(data=tmp_path / "rest.csv")
    merged = studies(prior, TEACHERS[12:]).merge if isinstance(prior, rf.Hierarchy) else None
    for fit in updated, pickle.loads(pickle.dumps(whole)), *([merged(first)] if merged else []):
        assert fit.stated_prior == prior
        assert fit.population()["median"].to_list() == pytest.approx(
            whole.population()["median"].to_list()
        )


def test_a_row_without_its_predictor_is_skipped_and_counted():
    data = TEACHERS.with_columns(weeks=pl.when(pl.col("study") != "S01").then("weeks"))
    fit = studies(REGRESSIONS[2], data)
    first = fit.summary().row(0, named=True)
    assert (first["n_missing"], first["mean"]) == (1, None)
    assert "predictors" in first["note"]
    assert fit.posterior[1:].mean() == pytest.approx(
        studies(REGRESSIONS[2], data[1:]).posterior.mean()
    )


def test_new_groups_take_arrays_of_predictors():
    fit = studies(REGRESSIONS[2])
    intercept, slope, sd = fit.population()["mean"]
    weeks = np.array([0, 1, 30])
    expected = stats.norm(intercept + slope * weeks, sd).cdf(0.1)
    assert fit.new_group_at(predictors={"weeks": weeks}).cdf(0.1) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: studies(REGRESSIONS[1], by="year"), "constant within a group"),
        (lambda: studies(REGRESSIONS[1]).new_group, "new_group_at"),
        (lambda: studies(REGRESSIONS[1]).new_group_at({"week": 1}), "did you mean 'weeks'"),
        (lambda: studies(None).with_prior(REGRESSIONS[1]), "not read with these rows"),
        (lambda: studies(None).population(), "only under a Hierarchy"),
        (lambda: rf.Hierarchy(rf.Beta, predictors=["x"]), "EmpiricalBayes"),
        (lambda: rf.Hierarchy(rf.Normal, predictors=["x"], mean=0), "coefficients="),
        (lambda: rf.Hierarchy(rf.Normal, predictors=["sd"]), "another name"),
        (lambda: rf.Hierarchy(rf.Normal, predictors=[[1, 2]]), "columns or formulas"),
        (
            lambda: rf.Hierarchy(rf.Normal, predictors="x", coefficients={"x": rf.Beta(1, 1)}),
            "Normal, Flat",
        ),
    ],
)
def test_mistakes_are_named(ask, message):
    with pytest.raises(rf.RaiffaError, match=message):
        ask()
