"""The survival plot, and the estimates that it sets beside the model."""

from math import inf

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.inference.nonparametric import kaplan_meier, turnbull
from tests.cli.conftest import EXAMPLES

FANS = {"values": "hours", "events": "failed", "data": EXAMPLES / "genfan.csv"}


def test_kaplan_meier_matches_scipy():
    rng = np.random.default_rng(0)
    x, censored = rng.integers(1, 12, 40).astype(float), rng.random(40) < 0.3
    found = kaplan_meier(x, np.where(censored, inf, x), np.zeros(40), np.ones(40))
    expected = stats.ecdf(stats.CensoredData.right_censored(x, censored)).sf
    assert found.survival == pytest.approx(expected.evaluate(found.ages))


def test_turnbull_is_kaplan_meier_where_both_apply():
    x = np.array([3.1, 7.4, 9.0, 12.6, 8.2, 11.5, 9.9, 15.0])
    upper, weights = np.where(x.round() == x, inf, x), np.arange(1.0, 9)
    entry = np.array([0, 0, 0, 0, 2, 4, 5, 8.0])
    expected = kaplan_meier(x, upper, entry, weights).survival
    assert turnbull(x, upper, entry, weights).survival == pytest.approx(expected, abs=1e-5)


def test_turnbull_pools_adjacent_violators_of_single_inspections():
    x, upper = np.array([0, 1, 0, 2, 0, 3.0]), np.array([1, inf, 2, inf, 3, inf])
    found = turnbull(x, upper, np.zeros(6), np.array([3, 7, 1, 9, 6, 4.0]))
    assert found.survival == pytest.approx([0.8, 0.8, 0.4], abs=1e-4)


@pytest.mark.parametrize("likelihood", [lk.Weibull(), lk.Exponential()], ids=repr)
def test_the_curve_and_the_band_are_those_of_the_posterior(likelihood):
    fit = rf.fit(likelihood, **FANS)
    ax = fit.plot_survival(Figure().subplots(), scales="linear", until=9000, mass=0.9)
    exact, (ages, median) = fit.marginal("survival(9000)"), ax.lines[0].get_data()
    corners = ax.collections[0].get_paths()[0].vertices
    ends = corners[corners[:, 0] == ages[-1], 1]
    assert ages[-1] == pytest.approx(9000)
    assert exact.cdf([ends.min(), median[-1], ends.max()]) == pytest.approx(
        [0.05, 0.5, 0.95], abs=1e-6
    )
    # Between the ages at which it is computed, the band is right to the width of a line.
    for age in ages[[40, 110, 185]]:
        ends = corners[corners[:, 0] == age, 1]
        levels = fit.marginal(f"survival({age})").cdf([ends.min(), ends.max()])
        assert levels == pytest.approx([0.05, 0.95], abs=1e-3)


def test_the_band_of_a_regression_is_that_of_its_posterior():
    x, dose = np.random.default_rng(2).weibull(2, 24), np.arange(24) % 2
    fit = rf.fit(lk.LogLogistic(), x, predictors={"dose": dose})
    ax = fit.plot_survival(Figure().subplots(), scales="linear", until=1.5)
    corners = ax.collections[1].get_paths()[0].vertices
    ends = corners[corners[:, 0] == corners[:, 0].max(), 1]
    exact = fit.marginal("survival(1.5)", predictors={"dose": 1})
    assert exact.cdf([ends.min(), ends.max()]) == pytest.approx([0.025, 0.975], abs=1e-6)


def test_each_group_and_each_setting_of_the_predictors_has_a_curve():
    x, dose = np.random.default_rng(1).weibull(2, 24), np.arange(24) % 2
    fit = rf.fit(lk.LogNormal(sd_log=1), x, predictors={"dose": dose}, by=np.arange(24) < 12)
    ax = fit.plot_survival(Figure().subplots(), predictors={"dose": 3})
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels[:3] == ["False, dose = 0", "False, dose = 1", "False, dose = 3"]
    assert labels[6:] == ["95% interval", "Kaplan-Meier"]
    assert ax.figure.axes[1].get_xscale() == "log"


def test_what_has_no_survival_plot():
    with pytest.raises(rf.InputError, match="is of lifetimes"):
        rf.fit(lk.Poisson(), [1, 2]).plot_survival(Figure().subplots())
    with pytest.raises(rf.InputError, match="pick one"):
        rf.fit(lk.Exponential(), np.ones(7), by=range(7)).plot_survival(Figure().subplots())


def test_a_group_with_no_failures_keeps_its_steps_and_has_no_band():
    hours, failed = [3, 5, 8, 9, 9, 9], [1, 1, 0, 0, 0, 0]
    fit = rf.fit(lk.Weibull(), hours, events=failed, by=list("AAABBB"))
    ax = fit.plot_survival(Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == [
        "A",
        "B (no posterior)",
    ]
    assert np.isfinite([each.get_ylim() for each in ax.figure.axes]).all()
    with pytest.raises(rf.ImproperError, match="no failures"):
        fit["B"].plot_survival(Figure().subplots())
