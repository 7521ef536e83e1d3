"""Meta-analysis on the command line."""

from pathlib import Path

import pytest

STUDIES = (
    "fit teacher_expectancy.csv --model Estimate --values effect --standard-error standard_error "
    "--by study --prior "
)
REGRESSION = """'Hierarchy(Normal, predictors=["weeks"], sd=HalfNormal(scale=0.3))'"""


def test_the_population_is_printed_before_the_groups(raiffa):
    out = raiffa(STUDIES + "'Hierarchy(Normal)' --plot funnel.svg --funnel").out
    assert out.index("new_group") < out.index("S01")
    assert "by chance alone" in Path("funnel.svg").read_text()


def test_the_population_can_take_the_place_of_the_groups(raiffa):
    run = raiffa(
        STUDIES + REGRESSION + " --population --format csv --save s.parquet --report r.html"
    )
    assert [row["parameter"] for row in run.rows] == ["intercept", "weeks", "sd"]
    assert run.column("mean")[1] == pytest.approx(-0.0159109, abs=1e-7)
    assert raiffa("show s.parquet --population --format csv").rows == run.rows
    assert len(raiffa("show s.parquet --format csv").rows) == 19


def test_there_is_no_population_without_a_hierarchy(raiffa):
    assert "Hierarchy" in raiffa(STUDIES + "Flat --population").refusal


def test_ranks_can_take_the_place_of_the_summary(raiffa):
    run = raiffa(STUDIES + "'Normal(mean=0, sd=1)' --ranks lowest --top 3 --format csv")
    assert run.column("mean_rank") == sorted(run.column("mean_rank"))
    assert sum(run.column("prob_top")) == pytest.approx(3)
    assert run.rows[0]["study"] == "S08"
