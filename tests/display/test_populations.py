import re

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk

PRIOR = rf.Hierarchy(rf.Normal, mean=rf.Normal(mean=0, sd=4), sd=rf.HalfNormal(scale=0.5))


def transplants(**options):
    options = {"by": "study", "data": "examples/liver_transplants.csv", "prior": PRIOR} | options
    return rf.fit(lk.Estimate(), "log_odds_ratio", standard_error="standard_error", **options)


def test_the_population_comes_before_the_groups(tmp_path):
    fit = transplants()
    fit.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for text in repr(fit), fit._repr_html_(), page[page.index("<h2>") :]:
        assert text.index("new_group") < text.index("Ganschow")
    assert "mean is -1.574 (95% interval -2.238 to -0.9335)" in page
    assert page.count("<img") == 2


def test_the_forest_has_the_diamond_both_intervals_and_a_null_line():
    fit = transplants()
    ax = fit.plot(Figure())
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["pooled mean", "sd between groups", "a new group", *fit.groups]
    corners = ax.patches[0].get_xy()[:, 0]
    assert (corners.min(), corners.max()) == pytest.approx(fit.hyperposterior["mean"].interval())
    drawn = [tuple(line.get_xdata()) for line in ax.lines]
    own = stats.norm(-2.3097, 0.5995).interval(0.95)
    for ends in own, fit["Heffron (2003)"].posterior.interval(), fit.new_group.interval(), (0, 0):
        assert pytest.approx(ends) in drawn
    assert "−1.57 [−2.24, −0.93]" in [text.get_text() for text in ax.texts]


def test_a_funnel_of_hospitals_names_those_beyond_chance():
    deaths, operations = [20, 45, 9, 31, 60, 14], [400, 900, 200, 600, 500, 300]
    fit = rf.fit(
        lk.Binomial(), deaths, trials=operations, by=list("abcdef"), prior=rf.Hierarchy(rf.Beta)
    )
    ax = fit.plot(Figure(), funnel=True)
    assert [text.get_text() for text in ax.texts] == ["e"]
    size, limit = ax.lines[1].get_xydata()[-1]
    exact = stats.binom(round(size), fit.new_group.median()).ppf(0.975)
    assert limit * size == pytest.approx(exact, abs=1)


def test_a_funnel_of_studies_widens_with_the_standard_error():
    fit = transplants()
    estimates, errors = fit.plot(Figure(), funnel=True).lines[1].get_xydata().T
    assert estimates == pytest.approx(fit.new_group.median() + 1.959964 * errors, abs=1e-4)
    with pytest.raises(rf.InputError, match="one pool"):
        transplants(by=["drug", "study"], pool="study").plot(Figure(), funnel=True)


@pytest.mark.parametrize("pools", [1, 20])
def test_many_groups_are_drawn_in_order_with_their_population(pools):
    rng = np.random.default_rng(0)
    keys = {"study": np.arange(200)} | ({"pool": np.arange(200) % pools} if pools > 1 else {})
    fit = rf.fit(lk.Normal(sd=0.5), rng.normal(size=200), by=keys, pool="study", prior=PRIOR)
    ax = fit.plot(Figure())
    assert "a new group" in ax.get_xlabel() + "".join(t.get_text() for t in ax.get_legend().texts)
    assert ("8 more pools" in repr(fit)) == (pools > 1)


def test_a_printed_fit_gives_each_shrunken_estimate():
    fit = transplants()
    row = fit.summary().row(0, named=True)
    (line,) = (line for line in repr(fit).splitlines() if row["study"] in line)
    printed = re.search(r"mean (\S+) \(95% interval (\S+) to (\S+)\)", line).groups()
    expected = [row["median"], row["lower"], row["upper"]]
    assert list(map(float, printed)) == pytest.approx(expected, abs=1e-3)


def test_a_funnel_of_a_meta_regression_shows_the_residuals():
    prior = rf.Hierarchy(rf.Normal, predictors=["weeks"])
    data = "examples/teacher_expectancy.csv"
    fit = rf.fit(
        lk.Estimate(), "effect", standard_error="standard_error", by="study", data=data, prior=prior
    )
    rows, slope = pl.read_csv(data).sort("study"), fit.hyperposterior["weeks"].median()
    adjusted = rows["effect"] - slope * (rows["weeks"] - rows["weeks"].mean())
    dots = fit.plot(Figure(), funnel=True).lines[-1].get_xydata()
    assert dots == pytest.approx(np.c_[adjusted, rows["standard_error"]], abs=0.01)


def test_a_funnel_of_rates_with_predictors_is_indirectly_standardised():
    rows = {"ward": list("abcdef"), "age": [1, 2, 3, 4, 5, 6], "falls": [2, 19, 8, 60, 31, 170]}
    prior = rf.EmpiricalBayes(rf.Gamma, predictors=["age"])
    fit = rf.fit(lk.Poisson(), "falls", by="ward", data=pl.DataFrame(rows), prior=prior)
    exposures, rates = fit.plot(Figure(), funnel=True).lines[-1].get_xydata().T
    typical = fit.new_group_at(predictors={"age": 3.5}).median()
    assert rates == pytest.approx(typical * np.divide(rows["falls"], fit.prior.median()))
    assert rates * exposures == pytest.approx(rows["falls"])


@pytest.mark.parametrize("prior", [rf.Hierarchy(rf.LogNormal), rf.EmpiricalBayes(rf.Gamma)])
def test_a_printed_fit_holds_no_placeholder_or_array(prior):
    keys = {"site": list("xxxyyy"), "ward": list("abcabc")}
    fit = rf.fit(
        lk.Poisson(),
        [20, 90, 41, 0, 0, 0],
        by=keys,
        pool="ward",
        prior=prior,
        exposure=[1, 1, 1, 0, 0, 0],
    )
    assert not set("<[") & set(repr(fit))
    assert "('y', 'a'): rate unknown" in repr(fit)
