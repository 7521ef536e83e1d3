"""What the readout of an experiment tells the person who must decide."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import raiffa as rf
from raiffa.display.experiments import readout_of
from raiffa.display.readout_table import readout_text
from raiffa.display.verdicts import findings, headline

N = 4000


@pytest.fixture(scope="module")
def users():
    """B raises y by 3%, which is clear in all the users, but in no twentieth of them."""
    rng, user = np.random.default_rng(2), np.arange(N)
    before, is_treated = rng.normal(10, 1, N), user % 2 == 1
    return pl.DataFrame(
        {
            "user": user,
            "arm": np.where(is_treated, "B", "A"),
            "part": user // 200,
            "before": np.where(user % 7 == 0, np.nan, before),
            "y": before + rng.normal(0, 2, N) + 0.3 * is_treated,
        }
    )


def run(rows, metrics="y", **options):
    defaults = {"across": "arm", "baseline": "A", "unit": "user"}
    return rf.experiment(rows, metrics=metrics, **defaults | options)


def said(result):
    return headline(readout_of(result))


def test_the_overall_result_is_the_one_without_segments(users):
    metrics = {"a": rf.Metric("y", covariates=["before"]), "b": "y > 10"}
    options = {"metrics": metrics, "strata": "user > 1100"}
    overall = run(users, by="part", shrink=True, **options).overall
    assert_frame_equal(overall.table, run(users, **options).table, rel_tol=1e-7)


def test_segments_do_not_hide_the_overall_verdict(users):
    result = run(users, by="part")
    assert said(result) == "Overall: B beats A on y."
    assert "\nOverall: y\n" in repr(result)


def test_a_segment_is_named_if_it_goes_against_the_overall_verdict(users):
    is_treated = pl.col("arm") == "B"
    shift = pl.when(pl.col("part") == 3).then(-4).otherwise(2) * is_treated
    result = run(users.with_columns(y=pl.col("y") + shift), by="part")
    assert said(result).endswith("By part, on y: B is worse than A in 1 of 20 segments.")
    _, segment = findings(readout_of(result))
    assert segment.text.startswith("Worse: B (3)")


@pytest.mark.parametrize("is_file", [False, True])
def test_segments_that_share_units_have_the_overall_result_too(users, tmp_path, is_file):
    log = pl.concat(users.with_columns(day=day, y=pl.col("y") + day) for day in (1, 2))
    log.write_csv(tmp_path / "log.csv")
    daily = run(tmp_path / "log.csv" if is_file else log, "sum(y)", by="day")
    assert_frame_equal(daily.overall.table, run(log, "sum(y)").table, rel_tol=1e-7)
    assert said(daily) == "Overall: B beats A on sum(y)."
    assert not readout_of(daily).warnings
    assert daily.sample_size("sum(y)", lift=0.01) == daily.overall.sample_size("sum(y)", lift=0.01)


def test_the_readout_says_that_higher_was_taken_as_better(users):
    assert "best='lowest'" in dict(readout_of(run(users)).facts)["best"]
    assert "best" not in dict(readout_of(run(users, rf.Metric("y", best="lowest"))).facts)


def test_there_is_no_overall_result_of_daily_values_or_separate_segments(users):
    days = (users.with_columns(day=day, y=pl.col("y") + day) for day in (1, 2))
    daily = run(pl.concat(days), by="day")
    assert daily.overall is None
    with pytest.raises(rf.DataError, match="without by="):
        daily.sample_size("y", lift=0.01)
    assert "no overall result" in readout_text(readout_of(daily), 500)
    assert run(users, by="part", unit=["part", "user"]).overall is None


@pytest.mark.parametrize("dropped", [340, 400, 1500])
def test_segments_are_not_added_up_if_their_splits_differ(users, dropped):
    rows = users.filter((pl.col("arm") == "A") | (pl.col("user") >= dropped))
    rows = rows.with_columns(late=pl.col("user") >= N / 2)
    counts = rows.group_by("late", "arm").len().sort("late", "arm")["len"].to_numpy()
    differs = stats.chi2_contingency(counts.reshape(2, 2), correction=False).pvalue < 0.001
    options = {"by": "late", "split": dict(rows["arm"].value_counts().rows())}
    result = run(rows, **options)
    assert (result.overall is None) == bool(readout_of(result).warnings) == differs
    assert run(rows, strata="late", **options).overall is not None


def test_an_open_guardrail_is_in_the_headline(users):
    guardrail = rf.Metric("y", best="lowest", guardrail=0.03)
    assert said(run(users, {"cost": guardrail})) == "B is not shown to be safe on cost."
    assert said(run(users, {"y": "y", "cost": guardrail})) == (
        "B beats A on y. B is not shown to be safe on cost."
    )


def test_a_covariate_that_the_treatment_changed_is_doubted(users):
    rows = users.with_columns(after=pl.col("before") - (pl.col("arm") == "B"))
    assert said(run(rows, rf.Metric("y", covariates=["before"]))) == "B beats A on y."
    result = run(rows, rf.Metric("y", covariates=["after"]))
    assert said(result).startswith("There is no firm verdict for B on y")
    assert result.table["verdict"][1] == "undecided"
    assert "the treatment may have changed them" in result.table["note"][1]


def test_a_metric_that_nothing_meets_says_so(users):
    assert said(run(users, "y > 100")).endswith("at 0 for every unit, so check its formula.")


@pytest.mark.parametrize(("column", "lacking"), [("user", "no unit"), ("arm", "no arm")])
def test_rows_left_out_are_a_warning_beyond_one_in_a_hundred(users, column, lacking):
    rows = users.with_columns(pl.when(pl.col("user") >= 80).then(column))
    (warning,) = readout_of(run(rows)).warnings
    assert warning.startswith(f"2.0% of the rows have {lacking}")


def test_a_stray_arm_is_told_from_a_broken_split(users):
    rows = users.with_columns(arm=pl.when(pl.col("user") > 2).then("arm").otherwise(pl.lit("qa")))
    assert "leave out its rows with a filter" in readout_of(run(rows)).warnings[0]
    assert said(run(rows, where="arm != 'qa'")) == "B beats A on y."


@pytest.mark.parametrize("other", ["a", "A "])
def test_two_spellings_of_an_arm_are_refused_with_the_formula_that_joins_them(users, other):
    is_respelled = (pl.col("arm") == "A") & (pl.col("user") > 3000)
    rows = users.with_columns(arm=pl.when(is_respelled).then(pl.lit(other)).otherwise("arm"))
    with pytest.raises(rf.DataError, match="differ only in spelling") as refusal:
        run(rows)
    joined = run(rows, across=str(refusal.value).split('"')[1])
    assert_frame_equal(joined.table["n", "lift"], run(users).table["n", "lift"])


def test_a_metric_that_most_units_lack_is_a_warning(users):
    rows = users.with_columns(spent=pl.when(pl.col("part") < 2).then("y"))
    (warning,) = readout_of(run(rows, "mean(spent)")).warnings
    assert warning.startswith("90% of the units have no value of mean(spent)")
    assert not readout_of(run(rows, "sum(spent)")).warnings


def test_a_table_of_totals_is_sent_to_compare():
    totals = pl.DataFrame({"arm": ["A", "B"], "sales": [500, 590], "visits": [10_000, 10_100]})
    (warning,) = readout_of(run(totals, "sales / visits", unit=None)).warnings
    assert "--model Binomial" in warning


def test_one_extreme_unit_is_noted_in_its_own_arm(users):
    rows = users.with_columns(y=pl.when(user=1).then(500.0).otherwise("y"))
    baseline, treated = run(rows).table["note"]
    assert baseline is None
    assert "one extreme unit" in treated
    assert run(rows, "min(y, 20)").table["note"].is_null().all()


def test_common_mistakes_are_refused_with_a_way_on(users):
    log = pl.concat([users, users.with_columns(pl.col("part") + 1)])
    with pytest.raises(rf.DataError, match=r'per="sum\(b\)"'):
        run(log, "sum(y) / sum(y > 10)")
    with pytest.raises(rf.DataError, match="before the treatment can change it"):
        run(log, rf.Metric("sum(y)", covariates=["part"]))
    with pytest.raises(rf.InputError, match=r"0\.02 is 2%"):
        run(users).sample_size("y", lift=5)


def test_rows_that_repeat_a_user_get_no_firm_verdict(users):
    assert said(run(users, unit=None)) == "B beats A on y."
    assert said(run(pl.concat([users] * 3), unit=None)).startswith("There is no firm verdict")


@pytest.mark.parametrize("name", ["crash_free", "no_churn", "refund == 0", "watch_ms"])
def test_the_absence_of_a_harm_is_no_harm(users, name):
    assert said(run(users, {name: "y"})) == f"B beats A on {name}."


def test_the_headline_says_once_that_more_errors_were_taken_as_better(users):
    metrics = {"errors": "y", "latency": rf.Metric("y", best="lowest"), "revenue": "y"}
    text = said(run(users, metrics, by="part"))
    assert text.count("For errors, higher was taken as better") == 1
