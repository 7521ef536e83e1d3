"""Models on a grid, from the command line."""

from pathlib import Path

import pytest

import raiffa as rf
from raiffa import likelihoods as lk


def test_inspections_a_dict_of_priors_and_formulas(raiffa):
    run = raiffa(
        "fit cracks.csv --model Weibull --values last_sound --upper found_cracked --weights count "
        "--entry 0 --prior \"{'shape': Gamma(shape=4, rate=2)}\" --on shape --on 'quantile(0.1)' "
        "--survival-plot cracks.svg --save fit.parquet --format csv"
    )
    rows = {"upper": "found_cracked", "weights": "count", "data": "cracks.csv"}
    fit = rf.fit(lk.Weibull(), "last_sound", **rows, prior={"shape": rf.Gamma(shape=4, rate=2)})
    expected = [fit.marginal(name).median() for name in ("shape", "quantile(0.1)")]
    assert run.column("median") == pytest.approx(expected)
    assert raiffa("show fit.parquet --on shape --format csv").column("median") == [
        pytest.approx(expected[0])
    ]
    assert "Turnbull" in Path("cracks.svg").read_text(encoding="utf-8")


def test_a_named_predictor_and_a_formula_that_starts_with_a_minus(raiffa):
    run = raiffa(
        "fit bioassay.csv --model Binomial --values deaths --trials animals "
        "--predictors 'twice=2 * dose' --on '-intercept / twice' --format csv"
    )
    assert run.column("median") == [pytest.approx(-0.22, abs=0.01)]


def test_a_report_has_the_survival_plot_and_a_command_that_repeats_it(raiffa):
    fit = rf.fit(lk.LogNormal(), "hours", events="failed", data="genfan.csv")
    fit.report("fans.html", on="quantile(0.1)")
    page = Path("fans.html").read_text(encoding="utf-8")
    assert "posterior survival curve" in page
    assert "raiffa fit genfan.csv" in page
