import re

import numpy as np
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


def test_a_funnel_of_a_meta_regression_is_refused_with_advice_that_works():
    prior = rf.Hierarchy(rf.Normal, predictors=["weeks"])
    data = "examples/teacher_expectancy.csv"
    fit = rf.fit(
        lk.Estimate(), "effect", standard_error="standard_error", by="study", data=data, prior=prior
    )
    with pytest.raises(rf.InputError, match="with_prior to drop them"):
        fit.plot(Figure(), funnel=True)
    assert fit.with_prior(PRIOR).plot(Figure(), funnel=True).get_ylabel() == "standard error"


def test_a_forest_of_few_studies_carries_the_caution():
    few, more = transplants(where="standard_error < 0.7"), transplants()
    for fit, is_few in (few, True), (more, False):
        texts = [text.get_text() for text in fit.plot(Figure()).texts]
        assert any("rests on the hyperprior" in text for text in texts) == is_few
