"""Lifetimes as field data bring them: with blanks, failures at 0, and a model that is wrong."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk

RETURNS = pl.DataFrame(
    {
        "line": ["a", "b"] * 30,
        "shipped": ["2024-01-01"] * 60,
        "returned": [f"2024-{month:02}-15" for month in range(2, 12)] + [None] * 50,
    }
)
AGE, FAILED = "days(shipped, fill(returned, '2025-01-01'))", "not missing(returned)"


@pytest.mark.parametrize("events", [{}, {"events": FAILED}])
def test_survivors_that_were_skipped_as_blanks_are_noticed(events):
    fit = rf.fit(lk.LogNormal(), "days(shipped, returned)", data=RETURNS, by="line", **events)
    assert fit.summary()["note"].str.contains("has not failed").all()
    with pytest.raises(rf.DataError, match="has not failed"):
        rf.compare(fit, on="mean_log")


def test_other_blanks_get_no_such_note():
    whole = rf.fit(lk.Exponential(), AGE, events=FAILED, data=RETURNS)
    revenue = rf.fit(lk.LogNormal(), [1, 2, 4, 3, 8, 5, None, None])
    assert whole.summary()["note"].is_null().all()
    assert revenue.summary()["note"].is_null().all()


def test_a_failure_at_age_zero_is_told_the_way_on():
    with pytest.raises(rf.DataError, match="give upper="):
        rf.fit(lk.Weibull(), [0, 3, 5])
    assert rf.fit(lk.Weibull(), [0, 3, 5], upper=[1, 3, 5]).marginal("shape").median() > 0


def test_the_dispersion_of_two_parameters_is_the_sandwich_ratio():
    """Under a normal model of the logs, that of the variance is half of the kurtosis less one."""
    logs, arms = stats.laplace.rvs(size=(2, 600), random_state=0), np.repeat([0, 1], 600)
    fit = rf.fit(lk.LogNormal(), np.exp(logs).ravel(), censored=False, by=arms)
    table, trusting = (rf.compare(fit, on="variance_log", trust_model=t) for t in (False, True))
    expected = (stats.kurtosis(logs, axis=1, fisher=False) - 1) / 2
    assert table["dispersion"].to_numpy() == pytest.approx(expected, rel=0.01)
    assert table["prob_best"].max() < trusting["prob_best"].max()
    assert rf.compare(fit, on="mean_log")["dispersion"].to_numpy() == pytest.approx(1, rel=0.01)


def test_a_censored_regression_through_the_origin():
    """With no row in fact censored, it is the conjugate fit."""
    rows = {"values": [1.1, 2.3, 2.8, 4.4, 4.9], "predictors": {"dose": [1, 2, 3, 4, 5]}}
    exact = rf.fit(lk.Regression(intercept=False), **rows)
    fit = rf.fit(lk.Regression(intercept=False), **rows, censored=False)
    for name in "dose", "variance":
        assert fit.marginal(name).cdf(exact.marginal(name).ppf(0.2)) == pytest.approx(0.2, abs=1e-6)
    assert repr(fit.likelihood) == "WithPredictors(Normal(), intercept=False, names=['dose'])"


@pytest.mark.parametrize(
    ("likelihood", "reason"),
    [(lk.VonMises(concentration=1), "no order"), (lk.Normal(shared_variance=True), "Regression")],
)
def test_a_model_that_takes_no_censoring_says_why(likelihood, reason):
    with pytest.raises(rf.InputError, match=reason):
        rf.fit(likelihood, [1, 2], censored=[0, 1])
