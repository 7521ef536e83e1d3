"""Tables for people keep the digits that matter; those for programs keep them all."""

import csv
import io
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raiffa.display.formatting import number
from raiffa.display.records import to_csv, to_json
from raiffa.display.terminal import table

FINITE = st.floats(allow_nan=False, allow_infinity=False)


@given(FINITE.filter(lambda value: abs(value) < 1e308))
def test_a_number_keeps_four_digits_however_small(value):
    assert float(number(value)) == pytest.approx(value, rel=5e-4, abs=0)


@pytest.mark.parametrize(
    ("lower", "upper"), [(1e9, 1e9 + 1e-3), (0.999991, 0.999999), (-5e5, -499999.9)]
)
def test_the_ends_of_a_narrow_interval_differ(lower, upper):
    shown = table(pl.DataFrame({"lower": [lower], "upper": [upper]})).split()[2:]
    assert list(map(float, shown)) == pytest.approx(
        [lower, upper], rel=0, abs=(upper - lower) / 100
    )


def test_a_long_table_says_what_it_leaves_out():
    lines = table(pl.DataFrame({"key": range(1000)}), ["key"], max_rows=4).splitlines()
    assert [line.split()[0] for line in lines] == ["key", "0", "1", "...", "998", "999"]
    assert "996 of 1,000 rows not shown" in lines[3]


def test_keys_appear_as_written_and_columns_line_up():
    keys = ["[/bold]", "<script>", "$\\frac{$", ":smile:", "東京", "a\x1b[2J\nb", None]
    frame = pl.DataFrame({"key": keys, "dose": 0.123456789, "mean": [1.0] * 6 + [None]})
    assert table(frame, ["key", "dose"]).splitlines() == [
        "key                 dose  mean",
        "[/bold]      0.123456789     1",
        "<script>     0.123456789     1",
        "$\\frac{$     0.123456789     1",
        ":smile:      0.123456789     1",
        "東京         0.123456789     1",
        "a\\x1b[2J\\nb  0.123456789     1",
        "(missing)    0.123456789     -",
    ]


@given(st.lists(FINITE, min_size=1))
def test_csv_and_json_are_exact(values):
    frame = pl.DataFrame({"mean": values})
    assert list(map(float, to_csv(frame).split()[1:])) == values
    assert [row["mean"] for row in json.loads(to_json(frame))] == values


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_formulas_are_disarmed_in_csv_and_kept_in_json(dtype):
    formulas, texts = ["=A1", "+1+1", "-x", "@SUM(1)", "\t=1", " =1"], ["-1.5", "a=b", 'a,"\nb']
    frame = pl.DataFrame({"=key": pl.Series(formulas + texts, dtype=dtype)})
    cells = [cell for (cell,) in csv.reader(io.StringIO(to_csv(frame).decode()))]
    assert cells == ["'" + formula for formula in ["=key", *formulas]] + texts
    assert [row["=key"] for row in json.loads(to_json(frame))] == formulas + texts
