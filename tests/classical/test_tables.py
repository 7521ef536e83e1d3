from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import raiffa as rf
from raiffa.classical import t_test, variance_test, z_test

EXAMPLES = Path(__file__).parents[2] / "examples"
PENGUINS, SLEEP = (pl.read_csv(EXAMPLES / name) for name in ("penguins.csv", "sleep.csv"))
ENGINES = pytest.mark.parametrize(
    "engine",
    [
        lambda frame: frame,
        pl.DataFrame.lazy,
        pl.DataFrame.to_pandas,
        lambda f: duckdb.from_arrow(f.to_arrow()),
    ],
)


def numbers(result):
    return np.array([result.statistic, result.df, result.pvalue, *result.interval()])


def mass(**keys):
    return PENGUINS.filter(**keys)["body_mass_g"].to_numpy()


@ENGINES
def test_each_segment_gets_the_test_of_its_own_rows(engine):
    table = {"data": engine(PENGUINS), "across": "sex", "by": "species"}
    result = t_test("body_mass_g", equal_variance=True, **table)
    assert result.groups == [(name, "male") for name in ("Adelie", "Chinstrap", "Gentoo")]
    assert list(result.n_missing) == [6, 0, 5]
    for i, (species, _) in enumerate(result.groups):
        x, y = (mass(species=species, sex=sex) for sex in ("male", "female"))
        alone = t_test(x, y, equal_variance=True)
        assert numbers(result)[:, i] == pytest.approx(numbers(alone), rel=1e-10, abs=0)
        assert result.log_bayes_factor()[i] == pytest.approx(alone.log_bayes_factor())


def test_every_arm_is_set_against_the_baseline():
    result = z_test(
        "body_mass_g", sd=(400, 500), data=PENGUINS, across="species", baseline="Chinstrap"
    )
    assert result.groups == ["Adelie", "Gentoo"]
    alone = z_test(mass(species="Gentoo"), mass(species="Chinstrap"), sd=(400, 500))
    assert numbers(result)[:, 1] == pytest.approx(numbers(alone))


def test_two_arms_and_no_segments_give_plain_numbers():
    result = t_test("extra", data=EXAMPLES / "sleep.csv", across="group", equal_variance=True)
    assert (type(result.pvalue), result.estimate) == (float, pytest.approx(1.58))
    assert result.summary().select("group", "baseline", "n", "n_baseline").rows() == [
        (2, 1, 10, 10)
    ]


def test_a_segment_that_cannot_be_tested_gets_nulls_and_a_note():
    rows = pd.DataFrame({"k": ["a", "a", "b", "c", "c", None, None], "x": [1, 2, 3, 4, 4, 5, 8]})
    for result in t_test("x", data=rows, by="k"), variance_test("x", 1, data=rows, by="k"):
        table = result.summary(bayesian=True)
        assert isinstance(table, pd.DataFrame)
        assert list(table["pvalue"].isna()) == [False, True, True, False]
        assert list(table["credible_lower"].isna()) == [False, True, True, False]
        assert "too small" in table["note"][1]
        assert "no variance" in table["note"][2]
    nothing = t_test("x", data=rows[2:5], by="k").summary(bayesian=True)
    assert nothing["log_bayes_factor"].isna().all()


@ENGINES
def test_pairs_come_from_two_columns_or_from_a_key(engine):
    holes = SLEEP.with_columns(pl.col("extra").replace(-1.6, None), half=pl.col("patient") % 2)
    strays = pl.DataFrame({"patient": [11, None, None], "group": [1, 1, 2], "half": [1, 0, 0]})
    long = pl.concat([holes, strays.with_columns(extra=9.0)], how="diagonal").reverse()
    wide = holes.pivot("group", index=["patient", "half"], values="extra")
    keyed = t_test("extra", data=engine(long), across="group", pair="patient", by="half")
    columns = t_test("2", "1", paired=True, data=engine(wide), by="half")
    even = wide.filter(half=0).drop_nulls()
    assert numbers(keyed) == pytest.approx(numbers(columns))
    assert numbers(keyed)[:, 0] == pytest.approx(numbers(t_test(even["2"] - even["1"])))
    assert (list(columns.n_missing), list(keyed.n_missing)) == ([1, 0], [2, 1])


def test_rows_may_be_weighted_or_summarised():
    expected = numbers(t_test("extra", data=SLEEP, across="group"))
    counted = SLEEP.group_by("group", "extra").len()
    extra = pl.col("extra")
    moments = SLEEP.group_by("group").agg(n=extra.len(), m=extra.mean(), s=extra.std())
    for result in (
        t_test("extra", weights="len", data=counted, across="group"),
        t_test(rf.Moments(n="n", mean="m", sd="s"), data=moments, across="group"),
    ):
        assert numbers(result) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"across": "group", "baseline": 3}, "unknown baseline 3"),
        ({"across": "group", "data": SLEEP.filter(group=1)}, "two arms, but there is only 1"),
        ({"across": "group", "data": SLEEP.clear()}, "two arms"),
        ({"across": "group", "data": SLEEP[:11]}, "too small"),
        ({"across": "grp"}, "unknown column"),
        ({"across": "group", "by": "group"}, "named twice"),
        ({"across": "group", "y": "extra"}, "in place of y"),
        ({"across": "group", "paired": True}, "pair="),
        (
            {"across": "group", "pair": "patient", "data": pl.concat([SLEEP, SLEEP[3]])},
            "4 has more",
        ),
        ({"pair": "patient"}, "go with across="),
    ],
)
def test_bad_tables_are_named(arguments, message):
    with pytest.raises(rf.RaiffaError, match=message):
        t_test("extra", **{"data": SLEEP, **arguments})


def test_a_table_with_no_sound_segment_has_nulls_throughout():
    table = t_test("extra", data=SLEEP, across="patient", by="group").summary(bayesian=True)
    for name in "pvalue", "prob_above_null", "credible_lower":
        assert table[name].null_count() == table.height == 18


def test_a_unit_seen_in_two_arms_is_left_out_unless_the_test_is_paired():
    rows = pl.DataFrame({"user": range(8), "arm": ["A", "B"] * 4, "y": [1, 4, 2, 6, 4, 5, 3, 9]})
    crossed = pl.DataFrame({"user": [8, 8], "arm": ["A", "B"], "y": [50, 70]})
    found = t_test("sum(y)", data=pl.concat([rows, crossed]), across="arm", unit="user")
    assert found.pvalue == pytest.approx(t_test([4, 6, 5, 9], [1, 2, 4, 3]).pvalue)
    assert "1 left out (units seen in more than one arm)" in repr(found)

    twice = rows.with_columns(pl.col("user") // 2)
    with pytest.raises(rf.DataError, match="name the unit with pair="):
        t_test("sum(y)", data=twice, across="arm", unit="user")
    paired = t_test("sum(y)", data=twice, across="arm", unit="user", pair="user")
    assert paired.estimate == pytest.approx(3.5)
