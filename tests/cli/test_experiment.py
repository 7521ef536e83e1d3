"""`raiffa experiment`, and the readout that it shares with Python."""

import html
import re
from pathlib import Path

import polars as pl
import pytest

import raiffa as rf

COMMAND = "experiment checkout.csv --across variant --baseline control"
BY_USER = f"{COMMAND} --unit user_id"
CONVERSION = '--metric "conversion=any(revenue > 0)"'
OPTIONS = {"across": "variant", "baseline": "control", "unit": "user_id"}


def test_flags_are_the_keywords(raiffa):
    run = raiffa(
        f"""{BY_USER} --metric "any(clicks == 3)" --format csv --by "phone=device == 'mobile'" """
        """--metric "load (ms)=Metric('sum(load_ms)', per='count()', """
        """covariates=['spent_before'], best='lowest', guardrail=0.03)" """
        """--strata "week(min(day))" --where "clicks > 0" """
        """--split control=1,one_page=1 --prior "Normal(mean=0, sd=0.05)" --final --mass 0.9"""
    )
    load = rf.Metric(
        "sum(load_ms)", per="count()", covariates=["spent_before"], best="lowest", guardrail=0.03
    )
    table = rf.experiment(
        "checkout.csv",
        metrics={"any(clicks == 3)": "any(clicks == 3)", "load (ms)": load},
        by={"phone": "device == 'mobile'"},
        strata="week(min(day))",
        where="clicks > 0",
        split={"control": 1, "one_page": 1},
        prior=rf.Normal(mean=0, sd=0.05),
        final=True,
        mass=0.9,
        **OPTIONS,
    ).table
    found = pl.read_csv(run.out.encode())
    assert found.columns == table.columns
    assert found["metric", "verdict"].equals(table["metric", "verdict"])
    assert found["lift_lower"].drop_nulls().to_list() == pytest.approx(
        table["lift_lower"].drop_nulls()
    )
    assert "9 seen in more than one arm" in run.err


def test_the_decision_comes_first_and_fits_the_terminal(raiffa, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    out = raiffa(f"{BY_USER} {CONVERSION}").out
    assert out.startswith("one_page beats control on conversion.")
    assert max(map(len, out.splitlines())) <= 80
    result = rf.experiment("checkout.csv", metrics={"conversion": "any(revenue > 0)"}, **OPTIONS)
    assert out == f"{result}\n"


@pytest.mark.parametrize(
    "split", ["control=0.6 --split one_page=0.4", "\"{'control': 6, 'one_page': 4}\""]
)
def test_a_mismatch_comes_first_everywhere(raiffa, split):
    line = f"{BY_USER} {CONVERSION} --split {split}"
    assert raiffa(f"{line} --report r.html --plot p.svg").out.startswith("Do not act")
    assert "beats" not in Path("r.html").read_text()
    assert "Invalid" in Path("p.svg").read_text()
    assert "to be chance" in raiffa(f"{line} --format json").err.splitlines()[0]


def test_each_row_may_be_a_unit(raiffa):
    run = raiffa(f"{COMMAND} --unit None --metric clicks --format csv")
    assert sum(run.column("n")) == 8051 - 9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (CONVERSION, "--unit"),
        ("--unit user_id", "--metric"),
        (f"--unit user_id {CONVERSION} {CONVERSION}", "one name"),
        (f"--unit user_id {CONVERSION} --split 0.5,0.5", "--split takes"),
        (f"--unit user_id {CONVERSION} --split control=a", "--split takes"),
        ("--unit user_id --metric clicks", "sum(clicks)"),
        ("--unit user_id --metric \"m=Metric('count()', pre='x')\"", "pre"),
        ("--unit user_id --metric \"m=Metric(open('x'))\"", "unknown name 'open'"),
        (f"--unit user_id {CONVERSION} --output checkout.csv", "overwrite the input"),
    ],
)
def test_refusals(raiffa, flags, message):
    assert message in raiffa(f"{COMMAND} {flags}").refusal


def test_a_report_holds_the_call_that_gives_it_again(raiffa):
    metrics = {"<b>spend</b>": rf.Metric("sum(revenue)", covariates="spent_before")}
    log = rf.File("checkout.csv", missing=["0"])
    result = rf.experiment(
        log, metrics=metrics, by="device", prior=rf.Normal(mean=0, sd=1), **OPTIONS
    )
    result.report("r.html")
    page = Path("r.html").read_text()
    assert "<b>spend" not in page + result._repr_html_()
    call = html.unescape(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1])
    assert repr(eval(call)) == repr(result)
    with pytest.raises(rf.InputError, match="overwrite the input"):
        result.report("checkout.csv")


def test_much_that_is_left_out_is_a_warning(raiffa):
    log = pl.read_csv("checkout.csv").with_row_index()
    swapped = pl.when(pl.col("index") % 10 == 1).then(pl.lit("control")).otherwise("variant")
    log = log.with_columns(variant=pl.when(pl.col("index") % 10 > 0).then(swapped))
    text = " ".join(str(rf.experiment(log, metrics="count()", **OPTIONS)).split())
    assert "of the units were seen in more than one arm" in text
    assert "10.1% of the rows have no arm" in text
