"""A comparison for people: the decision, the short table, and its plots."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from rich.cells import cell_len

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.display.pages import report
from raiffa.display.readout_table import readout_text
from raiffa.display.verdicts import findings, headline
from raiffa.display.views import View

ARMS = ["control", "new", "old", "same"]


def conversions(bought=(1000, 1250, 800, 1010), arms=ARMS, prior=None, **options):
    rows = pl.DataFrame({"arm": arms, "conversion": bought})
    fit = rf.fit(lk.Binomial(), "conversion", trials=10_000, data=rows, by="arm", prior=prior)
    return View(fit, **{"baseline": arms[0]} | options)


def test_the_headline_gives_the_decision_in_the_users_words():
    assert headline(conversions().readout) == (
        "new beats control on conversion. old is worse than control on conversion."
    )
    assert headline(conversions(best="lowest", metric="churn").readout) == (
        "old beats control on churn. new is worse than control on churn."
    )
    assert headline(conversions([1000, 1010], [1, 2]).readout) == (
        "No clear difference in conversion between arm 2 and arm 1."
    )


def test_the_table_has_lifts_as_percentages():
    lower, upper = 100 * np.subtract(
        rf.ratio(rf.Beta(1250.5, 8750.5), rf.Beta(1000.5, 9000.5)).interval(), 1
    )
    line = re.search("\n +new .*", readout_text(conversions().readout))[0]
    interval = [f"{lower:+.1f}%", "to", f"{upper:+.1f}%"]
    assert line.split() == ["new", "10,000", "12.50%", "+25.0%", *interval, ">99.9%", "better"]


def test_a_table_of_totals_shows_its_trials():
    rows = pl.DataFrame({"arm": ["A", "B"], "x": [500, 590], "visitors": [10_000, 10_100]})
    fit = rf.fit(lk.Binomial(), "x", trials="visitors", data=rows, by="arm")
    assert re.search(r"trials.*\n.*\n +A +10,000", readout_text(View(fit, baseline="A").readout))


def test_arms_that_may_be_a_total_or_a_second_spelling_are_noted():
    table = rf.compare(conversions(arms=["Total", "new", "New ", "old"]).fit)
    notes = dict(table["arm", "note"].rows())
    assert "a total of the other arms" in notes["Total"]
    assert "only in spelling" in notes["new"] == notes["New "]
    assert notes["old"] is None


def test_there_is_no_note_on_a_column_that_is_not_shown():
    fit = rf.fit(lk.Exponential(), [3.0, 4.0], by=["A", "B"])
    assert "the mean is infinite" in rf.compare(fit, baseline="A")["note"][0]
    assert "infinite" not in readout_text(View(fit, baseline="A").readout)


def test_a_tiny_lift_keeps_its_digits():
    large = rf.fit(lk.Binomial(), [1e8, 1.0002e8], trials=1e9, by=["A", "B"])
    # The lift has the standard error √(2 × 0.9 / 1e8), which is 0.0134%.
    (finding,) = findings(View(large, baseline="A").readout)
    assert "+0.020% against A (95% interval -0.006% to +0.046%)" in finding.text


@pytest.mark.parametrize("width", [40, 60, 80, 120])
def test_the_text_fits_the_terminal(width):
    text = readout_text(conversions(arms=[f"{'a long name ' * 9}{a}" for a in ARMS]).readout, width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert re.search(r"\+25.0% .*better", text)


def test_every_worse_arm_is_named():
    names = [f"arm{number:03}" for number in range(300)]
    view = conversions([1000] + [500] * 299, names)
    (finding,) = findings(view.readout)
    assert re.findall(r"arm\d+", finding.text) == names[1:]
    assert "293 more are worse" in headline(view.readout)


def test_a_verdict_that_a_check_undermines_is_not_claimed():
    overdispersed = rf.fit(lk.Poisson(), [0, 90] * 20 + [0, 110] * 20, by=["A"] * 40 + ["B"] * 40)
    conflicted = conversions(prior=rf.Beta(900, 100))
    for view in (View(overdispersed, baseline="A", trust_model=True), conflicted):
        assert headline(view.readout).startswith("There is no firm verdict")
        assert not any("%" in finding.text for finding in findings(view.readout))
        assert "better?" in readout_text(view.readout)
    assert "no clear winner" in headline(
        View(overdispersed, best="highest", trust_model=True).readout
    )


def test_an_invalid_experiment_says_so_first_and_claims_nothing():
    readout = conversions().readout
    table = readout.table.with_columns(
        metric=pl.lit("m"), value="median", verdict=pl.lit("invalid")
    )
    invalid = replace(readout, table=table, metric=None, warnings=["The split is off."])
    first, second, *_ = readout_text(invalid).split("\n\n")
    assert first.startswith("Do not act on these results")
    assert second == "The split is off."
    assert findings(invalid) == []


def test_an_arm_keeps_its_colour_in_both_panels_and_in_the_page():
    view = conversions()
    densities, lifts = view.fit.plot(Figure(), baseline="control").figure.axes
    legend = densities.get_legend()
    colours = {
        t.get_text(): to_hex(h.get_color())
        for t, h in zip(legend.texts, legend.legend_handles, strict=True)
    }
    assert len(set(colours.values())) == len(ARMS)
    page = report(view, "").decode().lower()
    for label, colour in zip(
        lifts.get_yticklabels(), lifts.collections[0].get_colors(), strict=True
    ):
        assert colours[label.get_text()] == to_hex(colour)
        assert f'{to_hex(colour)}">●</span>&nbsp;{label.get_text()}' in page


@pytest.mark.parametrize("dtype", ["datetime64[D]", str])
def test_dates_are_plotted_in_order_of_time(dtype):
    days = np.datetime64("2026-01-01") + np.arange(100)
    x = np.random.default_rng(0).poisson(50, 200)
    fit = rf.fit(lk.Poisson(), x, by={"day": days.repeat(2).astype(dtype), "arm": ["A", "B"] * 100})
    _, lifts = fit.plot(Figure(), across="arm", baseline="A").figure.axes
    assert (lifts.lines[0].get_xdata() == days).all()
    expected = rf.compare(fit, "arm", baseline="A")["lift"][1::2]
    np.testing.assert_allclose(lifts.lines[0].get_ydata(), expected)
    forest = rf.fit(lk.Poisson(), x[:100], by=days.astype(dtype)).plot(Figure())
    np.testing.assert_array_equal(forest.lines[1].get_xdata(), x[:100])


def test_a_ranking_that_is_cut_short_starts_with_its_leader():
    fit = rf.fit(lk.Binomial(), np.arange(100, 200), trials=1000, by=np.arange(100))
    lines = readout_text(View(fit, best="highest").readout).splitlines()
    assert [line.split()[0] for line in lines if "1,000" in line][:3] == ["99", "98", "97"]


def test_the_headline_says_when_more_of_a_harm_was_taken_as_better():
    assert "For churn, higher was taken as better" in headline(conversions(metric="churn").readout)


def test_a_comparison_warns_of_censoring_that_is_the_wrong_way_round():
    rows = pl.DataFrame({"arm": ["A", "B"] * 4, "t": range(1, 9), "failed": [0, 0, 1, 1] * 2})
    fit = rf.fit(lk.Exponential(), "t", censored="failed", data=rows, by="arm")
    (warning,) = View(fit, baseline="A").readout.warnings
    assert warning.startswith("failed was given as censored")
