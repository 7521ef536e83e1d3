"""`raiffa update`, `merge` and `show`: no row is lost, and none counts twice."""

import gzip
import io
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.cli import main

MODEL = "--model Poisson --values x --exposure t --by k --prior 'Gamma(shape=1, rate=1)'"


@pytest.fixture
def state(raiffa):
    Path("monday.csv").write_text("k,x,t\n1,3,2\n2,4,1\n")
    Path("tuesday.csv").write_text("T;K;X\n0,5;2;1\n2;007;6\n")
    assert raiffa(f"fit monday.csv {MODEL} --save state").status == 0
    return Path("state")


def test_update_and_merge_equal_one_fit(raiffa, state):
    whole = raiffa(f"fit monday.csv tuesday.csv {MODEL}")
    raiffa(f"fit tuesday.csv {MODEL} --save shard")
    assert raiffa("merge state shard --save all") == whole
    assert raiffa("update state tuesday.csv") == whole
    assert raiffa("show state") == raiffa("show all") == whole
    assert raiffa("show all --format csv").column("mean") == pytest.approx([7 / 3, 4 / 3, 6 / 2.5])


def test_discount_weighs_only_the_earlier_rows(raiffa, state):
    before = state.read_bytes()
    run = raiffa("update state tuesday.csv --discount 0.5 --save new --format csv")
    assert run.column("mean") == pytest.approx([7 / 3, 2.5 / 2, 4 / 2])
    assert state.read_bytes() == before
    assert raiffa("show new --prior Flat --format csv").column("mean")[0] == pytest.approx(7 / 2)


def test_content_is_absorbed_once_unless_forced(raiffa, state, monkeypatch):
    monday = Path("monday.csv").read_bytes()
    Path("renamed.csv.gz").write_bytes(gzip.compress(monday))
    Path("copy.csv").write_bytes(Path("tuesday.csv").read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(monday)))
    for new in ("monday.csv", "renamed.csv.gz", "-", "tuesday.csv copy.csv"):
        assert "--force" in raiffa(f"update state {new}").refusal
    assert raiffa("update state monday.csv --force --format csv").column("n") == [2, 2]
    Path("monday.csv").write_text("k,x,t\n1,0,9\n")
    assert raiffa("update state monday.csv --format csv").column("n") == [3, 2]
    assert "already counted" in raiffa("update state monday.csv").refusal


@pytest.mark.parametrize(
    ("start", "more"),
    [("k,x,t\n1,5,2\n", "2,1,1\n"), ('{"k": 1, "x": 5, "t": 2}\n', '{"k": 2, "x": 1, "t": 1}\n')],
)
def test_a_log_that_has_grown_is_not_counted_again(raiffa, state, start, more):
    Path("log").write_text(start)
    assert raiffa("update state log").status == 0
    Path("log").write_text(start + more)
    Path("log.gz").write_bytes(gzip.compress(Path("log").read_bytes()))
    for grown in ("log", "log.gz"):
        refusal = raiffa(f"update state {grown}").refusal
        assert f"{grown} starts with the content" in refusal
        assert "Fit the longer file afresh" in refusal
    assert raiffa("update state log --force --format csv").column("n") == [3, 2]


def test_a_day_without_rows_does_not_bar_the_next(raiffa, state):
    Path("idle.csv").write_text("k,x,t\n")
    Path("busy.csv").write_text("k,x,t\n1,1,1\n")
    assert raiffa("update state idle.csv").status == 0
    assert raiffa("update state busy.csv --format csv").column("n") == [2, 1]


def test_moments_without_an_sd_are_remembered(raiffa, state):
    assert raiffa("fit monday.csv --model Normal(sd=2) --n 4 --mean x --save means").status == 0
    run = raiffa("update means tuesday.csv --format csv")
    assert (run.column("n"), run.column("mean"), run.column("sd")) == ([16], [3.5], [0.5])


def test_standard_input_is_remembered(raiffa, state, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("tuesday.csv").read_bytes()))
    )
    assert raiffa("update state -").status == 0
    assert "already counted" in raiffa("update state tuesday.csv").refusal


def test_python_and_the_command_line_share_saved_fits(raiffa, state):
    rf.load(state).update(data="tuesday.csv").save(state)
    for day in ("monday", "tuesday"):
        assert "already counted" in raiffa(f"update state {day}.csv").refusal
    rf.fit(lk.Poisson(), [1, 2]).save("arrays")
    assert "--values" in raiffa("update arrays monday.csv").refusal
    assert raiffa("update arrays monday.csv --values x --format csv").column("total") == [10]


@pytest.mark.parametrize("rows", [12, 13, 100, 5000])
def test_shards_of_one_log_at_two_stages_are_not_merged(raiffa, rows):
    lines = ["k,x,t\n", *(f"{i % 3},{i % 7},{i + 1}\n" for i in range(2 * rows))]
    for name, part in {
        "early": lines[: rows + 1],
        "late": lines,
        "rest": lines[rows + 1 :],
    }.items():
        Path("log").write_text("".join(lines[:1] * (name == "rest") + part))
        assert raiffa(f"fit log {MODEL} --save {name}").status == 0
    for pair in ("early late", "late rest early"):
        assert "starts with the content" in raiffa(f"merge {pair}").refusal
    assert raiffa("merge early rest") == raiffa("show late")


def test_shards_with_a_common_ancestor_from_python_are_not_merged(raiffa, state):
    for name, rows in {"some": [1, 2], "none": None}.items():
        rf.fit(lk.Poisson(), rows).save(name)
        for day in ("monday", "tuesday"):
            assert raiffa(f"update {name} {day}.csv --values x --save {name}-{day}").status == 0
    assert "count twice" in raiffa("merge some-monday some-tuesday").refusal
    assert raiffa("merge none-monday none-tuesday --format csv").column("total") == [14]


def test_a_log_that_grows_before_the_fit_is_saved_is_still_known(raiffa, state):
    fit = rf.fit(lk.Poisson(), "x", data="monday.csv")
    Path("monday.csv").write_text(Path("monday.csv").read_text() + "1,1,1\n")
    fit.save(state)
    assert "starts with the content" in raiffa("update state monday.csv").refusal


def test_shards_that_overlap_or_differ_are_refused(raiffa, state):
    raiffa("update state tuesday.csv --save both")
    assert "same content" in raiffa("merge state both").refusal
    assert raiffa("merge state both --force --format csv").column("n") == [1, 2, 3]
    assert "twice" in raiffa("merge state ./state").refusal
    raiffa("fit tuesday.csv --model Poisson --values x --by k --save other")
    assert "different priors" in raiffa("merge state other").refusal


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("update state tuesday.csv bad.csv", "column 'x'"),
        ("update state tuesday.csv --discount 2", "discount"),
        ("update state tuesday.csv --mass 2", "mass"),
        ("update state tuesday.csv --output nowhere/a.csv", "cannot write"),
        ("update state tuesday.csv --output state", "overwrite the input"),
        ("update state tuesday.csv --save tuesday.csv", "overwrite the input"),
        ("update state tuesday.csv --output results.xlsx", "results.xlsx is none of them"),
        ("update state tuesday.csv --output results.csv.gz", "--format"),
        ("update state tuesday.csv --save results.csv", "use --output"),
        ("update state tuesday.csv --report page.pdf", "writes .html"),
        ("update state tuesday.csv --report -", "not standard output"),
        ("update state state", "overwrite the input"),
        ("update tuesday.csv state", "not a saved fit"),
        ("update absent tuesday.csv", "no such file"),
        ("update 'sta*' tuesday.csv", "one file"),
        ("show state --output state", "overwrite the input"),
        ("merge state --save state", "overwrite the input"),
    ],
)
def test_a_refusal_leaves_the_state_as_it_was(raiffa, state, line, message):
    Path("bad.csv").write_text("k,x,t\n1,-1,2\n")
    before = state.read_bytes()
    assert message in raiffa(line).refusal
    assert state.read_bytes() == before


def test_fit_and_compare_have_the_same_guards(raiffa, state):
    Path("copy.csv").write_bytes(Path("monday.csv").read_bytes())
    for command in ("fit", "compare --across k"):
        line = f"{command} monday.csv copy.csv {MODEL} --format csv"
        assert "copy.csv has the same content as monday.csv" in raiffa(line).refusal
        assert raiffa(f"{line} --force").column("n") == [2, 2]
    assert "1 file that this fit lacks" in raiffa(f"fit tuesday.csv {MODEL} --save state").refusal
    assert raiffa(f"fit tuesday.csv {MODEL} --save state --force").status == 0
    assert rf.load(state).statistics["count"].sum() == 7


@pytest.mark.parametrize(
    "line",
    [
        f"fit tuesday.csv {MODEL} --force --format csv --output state",
        f"fit tuesday.csv {MODEL} --report state",
        "derive --model Poisson --output state",
    ],
)
def test_results_never_replace_a_saved_fit(raiffa, state, line):
    before = state.read_bytes()
    assert "would replace a saved fit" in raiffa(line).refusal
    assert state.read_bytes() == before


def test_update_remembers_the_decimal_mark(raiffa):
    Path("monday.tsv").write_text("g\ty\na\t1.200\n")
    Path("tuesday.tsv").write_text("g\ty\na\t1.300\n")
    raiffa("fit monday.tsv --model Normal(sd=1) --values y --decimal , --save state")
    assert raiffa("update state tuesday.tsv --format csv").column("mean") == [1250]


def test_no_file_changes_if_the_results_cannot_be_written(state):
    before = state.read_bytes()
    with Path("monday.csv").open() as read_only:
        line = [sys.executable, "-m", "raiffa", "update", "state", "tuesday.csv"]
        done = subprocess.run(line, stdout=read_only, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n"), state.read_bytes()) == (2, 1, before)


def test_rows_are_kept_when_empirical_bayes_loses_its_maximum(raiffa):
    Path("a.csv").write_text("g,y,n\nA,10,100\nB,25,100\nC,14,100\n")
    Path("b.csv").write_text("g,y,n\nA,20,100\nB,11,100\nC,17,100\n")
    model = "--model Binomial --values y --trials n --by g --prior EmpiricalBayes(Beta)"
    assert raiffa(f"fit a.csv {model} --save state").status == 0
    run = raiffa("update state b.csv")
    assert (run.status, run.out) == (0, "")
    assert "no maximum" in run.err
    assert "no maximum" in repr(rf.load("state"))
    assert "no maximum" in raiffa("show state").refusal
    assert raiffa("show state --prior Beta(1,1) --format csv").column("total") == [30, 36, 31]


def test_parquet_is_not_written_to_a_terminal(raiffa, state, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "--output" in raiffa("show state --format parquet").refusal


def test_an_improper_fit_is_saved_until_more_rows_come(raiffa):
    Path("one.csv").write_text("speed\n15\n")
    assert "improper" in raiffa("fit one.csv --model Normal --values speed").refusal
    assert raiffa("fit one.csv --model Normal --values speed --save state")[:2] == (0, "")
    assert raiffa("update state cars.csv --format csv").column("n") == [51, 51]


def test_updates_at_once_lose_nothing(state):
    days = [f"day{day}.csv" for day in range(6)]
    for count, day in enumerate(days):
        Path(day).write_text(f"k,x,t\n1,{10**count},1\n")
    with ThreadPoolExecutor(len(days)) as pool:
        assert set(pool.map(main, (["update", "state", day] for day in days))) == {0}
    assert rf.load(state)[1].statistics["count"] == 3 + 111111


def test_a_kill_while_writing_leaves_the_state_whole_and_unlocked(raiffa, state):
    code = (
        "import os, signal; os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL);"
        "from raiffa.cli import main; main()"
    )
    before = state.read_bytes()
    killed = subprocess.run([sys.executable, "-c", code, "update", "state", "tuesday.csv"])
    assert (killed.returncode, state.read_bytes()) == (-signal.SIGKILL, before)
    assert raiffa("update state tuesday.csv --format csv").column("n") == [1, 1, 2]
