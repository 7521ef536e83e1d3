"""Censoring on either side or in an interval, and late entry, under every continuous likelihood."""

import pickle
from math import inf

import duckdb
import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.likelihoods.grid import RowModel
from tests.likelihoods.examples import SIZES, assert_same_statistics, each

X = np.array(SIZES)


def is_of_one_number(example):
    return example.likelihood.is_continuous and not example.likelihood.vector_role


@each(is_of_one_number)
def test_each_kind_of_row_adds_its_predictive_probability_to_the_evidence(example):
    before, last = example.fit(slice(5)), example.rows(5)
    x = float(last.pop("values"))
    predictive, upper = before.predictive(**last), x + 0.1
    rows = example.rows()
    rows["upper"] = np.r_[rows["values"][:5], upper]
    expected = before.log_evidence + np.log(predictive.cdf(upper) - predictive.cdf(x))
    fit = rf.fit(example.likelihood, **rows, prior=example.prior)
    assert fit.log_evidence == pytest.approx(expected, abs=1e-6)
    assert repr(fit.likelihood) == repr(example.likelihood)
    assert pickle.loads(pickle.dumps(fit)).likelihood == fit.likelihood


@pytest.mark.parametrize(
    "likelihood", [lk.Exponential(), lk.Weibull(shape=2), lk.Pareto(minimum=1)]
)
def test_late_entry_keeps_a_constant_hazard_conjugate(likelihood):
    entry, events = [0, 2, 3, 0.5, 3.1, 1.5], np.array([1, 1, 0, 1, 1, 0])
    sums = rf.fit(likelihood, X, events=events, entry=entry)
    rows = rf.fit(likelihood, X, upper=np.where(events, X, inf), entry=entry)
    assert isinstance(sums.posterior, rf.Gamma)
    assert isinstance(rows.likelihood, RowModel)
    assert rows.posterior.cdf(sums.posterior.ppf([0.1, 0.8])) == pytest.approx([0.1, 0.8], abs=1e-6)


def test_a_normal_value_is_censored_on_the_left_at_minus_infinity():
    left = rf.fit(lk.Normal(), [-inf, -inf, *X], upper=[1, 2, *X])
    right = rf.fit(lk.Normal(), [-1, -2, *-X], censored=[1, 1, *0 * X])
    assert left.marginal("mean").cdf(2) == pytest.approx(right.marginal("mean").sf(-2), abs=1e-6)


@pytest.mark.parametrize("likelihood", [lk.Weibull(), lk.Normal(), lk.Exponential()], ids=repr)
def test_a_missing_upper_bound_is_no_bound_on_any_engine(likelihood, tmp_path):
    frame = pl.DataFrame(
        {"x": X, "upper": [1.4, None, np.nan, inf, 4, 5], "entry": X / 2 * (X > 3)}
    )
    names = {"values": "x", "upper": "upper", "entry": "entry"}
    expected = rf.fit(likelihood, X, upper=[1.4, inf, inf, inf, 4, 5], entry=frame["entry"])
    frame.write_csv(tmp_path / "rows.csv")
    for data in (frame, frame.lazy(), duckdb.from_arrow(frame.to_arrow()), tmp_path / "rows.csv"):
        assert_same_statistics(fit := rf.fit(likelihood, **names, data=data), expected)
    fit.save(tmp_path / "fit.parquet")
    loaded = rf.load(tmp_path / "fit.parquet")
    assert (loaded.likelihood, loaded.statistics) == (fit.likelihood, fit.statistics)
    assert (loaded.statistics["n"], loaded.statistics["n_events"]) == (6, 3)


@pytest.mark.parametrize(
    ("likelihood", "companions", "error", "message"),
    [
        (lk.Weibull(), {"upper": X - 1}, rf.DataError, "upper must be at least"),
        (lk.Exponential(), {"entry": X + 1}, rf.DataError, "entry must be at most"),
        (lk.Weibull(), {"upper": X, "events": 1}, rf.InputError, "upper takes the place"),
        (lk.Geometric(start=1), {"upper": X}, rf.InputError, "takes no upper"),
        (lk.Normal(shared_variance=True), {"censored": 0}, rf.InputError, "takes no censored"),
        (lk.Pareto(minimum=2), {"upper": X + 9}, rf.DataError, "at least the minimum"),
    ],
)
def test_what_is_refused(likelihood, companions, error, message):
    with pytest.raises(error, match=message):
        rf.fit(likelihood, X, **companions)


def test_only_a_censored_lifetime_may_be_zero():
    assert rf.fit(lk.LogNormal(), [0, *X], upper=[1, *X]).statistics["n"] == 7
    for x, upper in ((0, 0), (-1, 1)):
        with pytest.raises(rf.DataError, match="more than 0"):
            rf.fit(lk.LogNormal(), x, upper=upper)


def test_rows_that_were_kept_as_sums_cannot_be_joined_to_censored_ones():
    plain, censored = rf.fit(lk.Normal(), X), rf.fit(lk.Normal(), X, censored=X > 4)
    for join in (
        lambda: plain.merge(censored),
        lambda: plain.update(X, censored=X > 4),
        lambda: rf.fit(lk.Weibull(), X).update(X, predictors=X),
    ):
        with pytest.raises(rf.InputError, match="all the rows together"):
            join()


def test_censored_normal_groups_are_compared_by_their_means():
    fit = rf.fit(lk.Normal(), np.r_[X, X + 1], censored=np.r_[X, X] > 6, by=np.arange(12) // 6)
    assert rf.compare(fit)["prob_best"].equals(rf.compare(fit, on="mean")["prob_best"])
    expected = fit.marginal("mean").median()
    assert fit.marginal("expectation()").median() == pytest.approx(expected, abs=1e-5)
