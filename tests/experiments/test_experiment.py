"""What `experiment` does with awkward logs and wrong arguments."""

import pickle
import shutil

import numpy as np
import polars as pl
import pytest

import raiffa as rf

LOG = "examples/checkout.csv"


def users(a=200, b=200, shift=0.0):
    rng, n = np.random.default_rng(1), a + b
    is_treated = np.arange(n) >= a
    columns = {"user": np.arange(n), "arm": np.where(is_treated, "B", "A"), "part": "main"}
    return pl.DataFrame(columns | {"y": rng.normal(10, 1, n) + shift * is_treated})


def run(rows, metric="y", **options):
    options = {"across": "arm", "baseline": "A", "unit": None, "metrics": {"m": metric}} | options
    return rf.experiment(rows, **options)


def treated(result, **keys):
    return result.table.filter(arm="B", **keys).row(0, named=True)


def test_the_table_is_ordered_by_segment_then_metric_then_arm():
    table = run(
        users(), metrics={"z": "y", "a": "y > 10"}, by={"is_late": "user / 2 > floor(user / 2)"}
    ).table
    assert table.columns[:6] == ["is_late", "metric", "arm", "n", "value", "prob_best"]
    assert table.columns[-5:] == ["log_lift", "log_lift_se", "log_bayes_factor", "verdict", "note"]
    assert table["is_late", "metric", "arm"].rows() == [
        (key, metric, arm) for key in (False, True) for metric in "za" for arm in "AB"
    ]


@pytest.mark.parametrize(
    ("metric", "shift", "verdict"),
    [
        ("y", 0.0, "undecided"),
        ("y", 1.0, "better"),
        ("y", -1.0, "worse"),
        (rf.Metric("y", best="lowest"), 1.0, "worse"),
        (rf.Metric("y", guardrail=0.08), 0.0, "safe"),
        (rf.Metric("y", guardrail=0.02), -1.0, "harmed"),
        (rf.Metric("y", guardrail=0.1), -1.0, "undecided"),
        (rf.Metric("y", best="lowest", guardrail=0.02), 1.0, "harmed"),
        ("y - 20", 1.0, "better"),
        ("y - 10.5", 1.0, "better"),
        (rf.Metric("y - 20", guardrail=0.2), -1.0, "safe"),
        (rf.Metric("y - 20", guardrail=0.01), -1.0, "harmed"),
    ],
)
@pytest.mark.parametrize("final", [False, True])
def test_verdicts(metric, shift, verdict, final):
    verdicts = run(users(shift=shift), metric, final=final).table["verdict"]
    assert verdicts.to_list() == [None, verdict]


def test_a_mean_of_zero_or_less_has_no_lift():
    row = treated(run(users(shift=1), "y - 10.5", prior=rf.Normal(mean=0, sd=0.01)))
    assert row["lift"] is row["lift_upper"] is row["log_lift"] is None
    assert "no lift" in row["note"]
    assert row["difference_lower"] < 1 < row["difference_upper"]


def test_a_verdict_needs_twenty_units_that_count():
    assert treated(run(users(20, 20, shift=5)))["verdict"] == "better"
    sparse = rf.Metric("y if user < 5 or user > 394 else 0", per="user < 5 or user > 394")
    for row in (treated(run(users(19, 20, shift=5))), treated(run(users(shift=5), sparse))):
        assert row["verdict"] == "undecided"
        assert "needs 20 units" in row["note"]


@pytest.mark.parametrize(
    ("metric", "note"),
    [
        ("0.1", "constant"),
        ("y > 99", "constant"),
        ("y < 99", "constant"),
        ("3 if arm == 'A' else 4", "constant"),
        (rf.Metric("y", per="3 * y"), "constant"),
        (rf.Metric("y", covariates=["y / 7"]), "constant"),
        (rf.Metric("y", per="0"), "denominator"),
    ],
)
def test_a_degenerate_metric_gets_nulls_and_the_rest_are_answered(metric, note):
    result = run(users(), metrics={"bad": metric, "good": "y"})
    bad, good = treated(result, metric="bad"), treated(result, metric="good")
    assert bad["value"] is bad["prob_best"] is bad["lift"] is bad["log_bayes_factor"] is None
    assert (bad["n"], bad["verdict"]) == (200, "undecided")
    assert note in bad["note"]
    assert good | {"metric": "m"} == treated(run(users()))


@pytest.mark.parametrize("metric", ["y", "y > 10", rf.Metric("y", per="2", covariates=["user"])])
@pytest.mark.parametrize("options", [{}, {"shrink": True}, {"final": True}, {"strata": "y > 0"}])
def test_small_segments_get_nulls_and_the_rest_are_answered(metric, options):
    odd = pl.DataFrame({"arm": list("ABBBBB"), "part": ["tiny"] * 3 + ["lone"] * 3})
    odd = odd.with_columns(user=pl.int_range(1000, 1006), y=pl.int_range(8, 14).cast(float))
    result = run(pl.concat([users(), odd], how="diagonal"), metric, by="part", **options)
    assert treated(result, part="main")["lift"] is not None
    for part in ("tiny", "lone"):
        row = treated(result, part=part)
        assert (row["lift"], row["verdict"]) == (None, "undecided")
        assert row["note"]


def test_an_arm_that_is_constant_borrows_the_variance():
    result = run(users(), "0 if arm == 'A' else y")
    assert "pooled variance" in result.table["note"][0]
    assert treated(result)["verdict"] == "better"
    assert treated(run(users(), "arm == 'B'"))["prob_beats_baseline"] > 0.999


def test_units_with_no_value_are_counted_for_that_metric_alone():
    rows = users().with_columns(z=pl.when(pl.col("user") < 393).then("y").otherwise(np.nan))
    result = run(rows, metrics=["y", "z"])
    assert [treated(result, metric=name)["n"] for name in "yz"] == [200, 193]
    assert treated(result, metric="z")["note"] == "left out 7 units with no value"


def test_many_blanks_are_refused_with_both_readings():
    rows = users().with_columns(y=pl.when(pl.col("y") > 10).then("y"))
    with pytest.raises(rf.DataError, match=r"fill\(y, 0\).*not missing\(y\)"):
        run(rows)
    present = rows.filter(arm="B")["y"].mean()
    for result in (
        run(rows, rf.Metric("fill(y, 0)", per="not missing(y)")),
        run(rows, "mean(y)", unit="user"),
    ):
        assert treated(result)["value"] == pytest.approx(present, rel=1e-3)


def test_a_small_stratum_is_left_out_and_counted():
    rows = users().with_columns(week=pl.col("user").is_between(197, 200))
    table = run(rows, strata="week").table
    assert table["n"].to_list() == [197, 199]
    assert table["note"].str.extract(r"left out (\d+) ").to_list() == ["3", "1"]
    assert table["value"].to_list() == pytest.approx(run(rows, where="not week").table["value"])


def test_a_mismatch_makes_every_verdict_invalid():
    rows = users(300, 100, shift=1)
    result = run(rows)
    assert result.split_pvalue == pytest.approx(1.524e-23, rel=1e-3)
    assert set(result.table["verdict"]) == {"invalid"}
    assert run(rows, split={"A": 3, "B": 1}).split_pvalue == 1
    assert run(rows, strata="part").split_pvalue is None
    assert run(rows, strata="part", split={"A": 0.5, "B": 0.5}).split_pvalue < 0.001


def test_a_unit_in_many_segments_counts_once_in_the_split():
    once = users(210, 190)
    daily = once.join(pl.DataFrame({"day": range(30)}), how="cross")
    found = run(daily, "sum(y)", unit="user", by="day")
    assert found.split_pvalue == pytest.approx(run(once).split_pvalue)


def test_a_unit_that_changes_arm_between_segments_is_crossed():
    later = users()[:3].with_columns(arm=pl.lit("B"), part=pl.lit("later"))
    result = run(pl.concat([users(), later]), "sum(y)", unit="user", by="part")
    assert result.n_crossed == 3
    assert result.table["part", "n"].rows() == [("main", 197), ("main", 200)]


def test_an_arm_that_only_some_events_record_can_be_rolled_up():
    purchases = users().with_columns(arm=None)
    log = pl.concat([users().with_columns(y=0.0), purchases], how="vertical_relaxed")
    assert run(log, "sum(y)", unit="user").n_unassigned == 400
    crossed = users()[199:201].with_columns(user=pl.lit(999))
    log = pl.concat([log, crossed], how="vertical_relaxed")
    result = run(log, "sum(y)", unit="user", across="only(arm)")
    assert result.n_unassigned == 2
    assert result.table["value"].to_list() == pytest.approx(run(users()).table["value"])


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("1.1", "1.10"), ("007", "7")])
def test_arms_keep_their_labels(labels, tmp_path):
    rows = users().with_columns(arm=pl.Series(labels).gather(np.arange(400) // 200))
    assert run(rows, baseline=labels[0], unit="user").table["arm"].to_list() == list(labels)
    rows.write_csv(path := tmp_path / "log.csv")
    written = [str(label).lower() for label in labels]
    result = run(path, baseline=written[0], unit="user", split=dict.fromkeys(written, 1))
    assert result.table["arm"].cast(str).to_list() == written


def test_a_file_that_repeats_another_is_refused(tmp_path):
    paths = [LOG, shutil.copy(LOG, tmp_path)]
    options = {"across": "variant", "baseline": "control", "unit": "user_id"}
    with pytest.raises(rf.RaiffaError, match="force"):
        run(paths, "count()", **options)
    assert run(paths, "count()", force=True, **options).rows.read > 15_000


def test_a_result_can_be_pickled():
    result = run(users(), where="user > 3")
    assert pickle.loads(pickle.dumps(result)).table.equals(result.table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "control"}, "unknown baseline 'control'"),
        ({"baseline": None}, "baseline="),
        ({"across": "arms"}, "did you mean 'arm'"),
        ({"across": "part", "baseline": "main"}, "two arms"),
        ({"by": "user"}, "no segment has two arms of 'arm'"),
        ({"by": "arm"}, "cannot also be in by="),
        ({"by": {"n": "part"}}, "named like a column"),
        ({"split": {"A": 0.5, "C": 0.5}}, "unknown arm 'C'"),
        ({"split": {"A": 1}}, "no share for the arm 'B'"),
        ({"split": {"A": 1, "B": 0}}, "more than 0"),
        ({"split": [0.5, 0.5]}, "is a dict"),
        ({"metrics": {}}, "give a metric"),
        ({"metrics": ["y", "y"]}, "one name"),
        ({"metrics": {"m": 3}}, "formulas"),
        ({"metrics": "sum(y)"}, "unit="),
        ({"metrics": "y * 1e200"}, "must be finite"),
        ({"metrics": rf.Metric("count()", covariates="y"), "unit": "user > 7"}, "constant within"),
        ({"metrics": "count()", "unit": "part"}, "every unit was seen in more than one arm"),
        ({"where": "y > 99"}, "none of the 400 rows meets the filter 'y > 99'"),
        ({"shrink": True}, "by="),
        ({"mass": 95}, "mass"),
        ({"prior": rf.Flat()}, "proper distribution"),
        ({"prior": 0.02}, "distribution"),
        ({"prior": {"n": rf.Normal(mean=0, sd=1)}}, "unknown metric 'n'"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(rf.RaiffaError, match=message):
        run(users(), **options)


@pytest.mark.parametrize("options", [{"best": "low"}, {"guardrail": 2}, {"covariates": [1]}])
def test_a_metric_checks_its_arguments(options):
    with pytest.raises(rf.InputError):
        rf.Metric("y", **options)


def test_planning_refuses_what_has_no_answer():
    result = run(users(), metrics={"m": "y", "flat": "2"})
    for message, call in {
        "unknown metric": lambda: result.sample_size("n", lift=0.1),
        "other than 0": lambda: result.sample_size("m", lift=0),
        "power": lambda: result.detectable_lift("m", n=100, power=80),
        "does not vary": lambda: result.sample_size("flat", lift=0.1),
    }.items():
        with pytest.raises(rf.RaiffaError, match=message):
            call()
