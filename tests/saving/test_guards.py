"""No row is counted twice, lost, or read differently from the rows before it."""

import gzip
import json
import multiprocessing
import os
import pickle
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.files import fingerprints
from raiffa.inference.inputs import recording

# Rows enough for a file longer than the start that is hashed on reading.
LONG = 12_000


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *lines, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(lines) + "\n", encoding=encoding)
    return name


def log(name, length, start=0):
    """The first rows of one log. Another start gives another log."""
    return write(name, "t,y", *[f"{t},{t % 7}" for t in range(start, start + length)])


def workbook(name, **sheets):
    with xlsxwriter.Workbook(name) as book:
        for title, y in sheets.items():
            book.add_worksheet(title).write_column(0, 0, ["y", y])
    return name


def counts(data, **options):
    return rf.fit(lk.Poisson(), "y", data=data, **options)


def n(fit):
    return np.sum(fit.statistics["n"])


def reloaded(fit, name="reloaded.parquet"):
    fit.save(name, force=True)
    return rf.load(name)


def ways_to_join(first, second):
    """Each way to count two files, as a function of `force`."""
    yield lambda force: counts([first, second], force=force)
    for kept in (counts(first), reloaded(counts(first)), pickle.loads(pickle.dumps(counts(first)))):
        yield lambda force, fit=kept: fit.update(data=second, force=force)
        yield lambda force, fit=kept: fit.merge(reloaded(counts(second)), force=force)


@pytest.mark.parametrize("size", [100, LONG])
@pytest.mark.parametrize("twin", ["copy", "zipped", "later"])
def test_content_is_counted_once_unless_forced(size, twin):
    more = size // 2 * (twin == "later")
    names = log("first.csv", size), log("second.csv", size + more)
    if twin == "zipped":
        Path("second.csv").write_bytes(gzip.compress(Path("second.csv").read_bytes()))
    for first, second in permutations(names):
        for join in ways_to_join(first, second):
            with pytest.raises(rf.DataError, match=r"count twice.*force=True"):
                join(False)
        assert n(join(True)) == 2 * size + more


@pytest.mark.parametrize("size", [3, 100, LONG])
def test_files_that_differ_only_at_their_ends_are_both_counted(size):
    lines = ["t,y", *(f"{t},{t % 7}" for t in range(size))]
    for join in ways_to_join(write("a.csv", *lines, "0,1"), write("b.csv", *lines, "0,2")):
        assert n(join(False)) == 2 * size + 2
    assert n(counts(["a.csv", write("c.csv", *lines, "0,20")])) == 2 * size + 2


@pytest.mark.parametrize("size", [10, 4 * LONG])
def test_a_parquet_file_is_known_after_it_has_been_moved(size):
    rng = np.random.default_rng(0)
    for name in ("today.parquet", "other.parquet"):
        pl.DataFrame({"t": rng.random(size), "y": 1}).write_parquet(name)
    fit = counts("today.parquet")
    Path("today.parquet").rename("archive.parquet")
    for kept in (fit, reloaded(fit)):
        assert n(kept.update(data="other.parquet")) == 2 * size
        with pytest.raises(rf.DataError, match="count twice"):
            kept.update(data="archive.parquet")


@pytest.mark.parametrize("size", [100, LONG])
def test_a_name_may_be_used_again_for_other_rows(size):
    fit = counts(log("today.csv", size))
    fit = reloaded(fit.update(data=log("today.csv", size + 20, start=10**6)))
    assert n(fit) == 2 * size + 20
    with pytest.raises(rf.DataError, match="count twice"):
        fit.update(data=log("yesterday.csv", size))


def test_a_long_file_is_hashed_only_if_it_may_be_a_repeat(monkeypatch):
    digests, hashed = fingerprints._digests, []

    def spy(path, lengths):
        for found in digests(path, lengths):
            hashed.append(found[0])
            yield found

    monkeypatch.setattr(fingerprints, "_digests", spy)
    fit = counts([log("a.csv", LONG), log("b.csv", LONG + 9, start=1)])
    fit = fit.update(data=log("c.csv", LONG + 19, start=2))
    assert max(hashed) == fingerprints.START_BYTES
    fit.save("fit.parquet")
    assert max(hashed) == Path("c.csv").stat().st_size


def test_files_without_rows_are_no_repeats():
    for name in "abc":
        write(f"{name}.csv", "y", *["4"] * (name == "c"))
        pl.DataFrame({"y": [4]}).head(int(name == "c")).write_parquet(f"{name}.parquet")
    assert n(counts("*.csv")) == n(counts("*.parquet")) == 1


def test_twins_in_the_folders_of_different_groups_are_different_rows():
    for site in ("north", "south"):
        Path(f"site={site}").mkdir()
        pl.DataFrame({"y": [1, 0]}).write_parquet(f"site={site}/part.parquet")
    fit = reloaded(counts("site=north/*", by="site")).update(data="site=south/*")
    assert fit.statistics == counts("site=*/*", by="site").statistics
    with pytest.raises(rf.DataError, match="count twice"):
        reloaded(fit).update(data="site=south/*")


def test_sheets_of_one_workbook_are_different_rows():
    book = workbook("book.xlsx", jan=1, feb=2)
    fit = reloaded(counts(rf.File(book, sheet="jan"))).update(data=rf.File(book, sheet="feb"))
    assert fit.statistics["count"] == 3
    with pytest.raises(rf.DataError, match="count twice"):
        fit.update(data=rf.File(book, sheet="feb"))


def test_groups_of_one_file_merge_with_each_other_but_not_with_themselves():
    fit = counts(write("a.csv", "g,y", "a,1", "b,2", "c,4"), by="g")
    pooled = reloaded(fit["a"]).merge(fit["b"])
    assert pooled.merge(fit["c"]).statistics["count"] == 7
    with pytest.raises(rf.DataError, match="count twice"):
        pooled.merge(fit["a"])


def test_arrays_are_never_taken_for_repeats():
    fit = rf.fit(lk.Poisson(), [1, 2])
    assert n(fit.update([1, 2]).merge(fit)) == 6


@pytest.mark.parametrize("size", [100, LONG])
def test_no_more_is_recorded_than_was_there_before_the_scan(monkeypatch, size):
    before, reduce_request = Path(log("log.csv", size)).stat().st_size, recording.reduce_request

    def growing(*arguments):
        found = reduce_request(*arguments)
        log("log.csv", size + 50)
        return found

    monkeypatch.setattr(recording, "reduce_request", growing)
    counts("log.csv").save("fit.parquet")
    sources = json.loads(pl.read_parquet_metadata("fit.parquet")["raiffa"])["sources"]
    assert sources[0].startswith(f"{before}:")


def test_a_file_that_is_replaced_during_the_scan_is_refused(monkeypatch):
    reduce_request = recording.reduce_request
    monkeypatch.setattr(
        recording, "reduce_request", lambda *a: (log("a.csv", 9, 5), reduce_request(*a))[1]
    )
    with pytest.raises(rf.DataError, match=r"a\.csv was replaced"):
        counts(log("a.csv", 5))


def test_file_options_are_remembered_unless_others_are_given():
    first = rf.File(write("a.tsv", "g\ty", "é\t1.200", encoding="utf-16"), None, "utf-16", ",")
    fit = reloaded(rf.fit(lk.Normal(sd=1), "y", data=first))
    frame = pl.DataFrame({"y": [1300.0]})
    frame.write_parquet("c.parquet")
    for data in (
        write("b.tsv", "g\ty", "é\t1.300", encoding="utf-16"),
        rf.File(write("d.tsv", "g\ty", "é\t1300.000"), encoding="utf-8", decimal="."),
        "c.parquet",
        frame,
    ):
        assert fit.update(data=data).posterior.mean() == 1250


def test_an_option_that_a_later_file_needed_is_remembered():
    fit = rf.fit(lk.Normal(sd=1), "y", data=write("a.tsv", "g\ty", "a\t1100"))
    fit = fit.update(data=rf.File(write("b.tsv", "g\ty", "a\t1.200"), decimal=","))
    assert fit.update(data=write("c.tsv", "g\ty", "a\t1.300")).posterior.mean() == 1200


def test_rows_need_the_companions_of_the_rows_before():
    fit, bare = reloaded(rf.fit(lk.Poisson(), [3, 4], exposure=1000)), rf.fit(lk.Poisson(), [5])
    for join in (
        lambda **force: fit.update([5], **force),
        lambda **force: fit.merge(bare, **force),
        lambda **force: bare.merge(fit, **force),
    ):
        with pytest.raises(rf.InputError, match=r"came with exposure.*force=True"):
            join()
        assert join(force=True).statistics["exposure"] == 2001
    assert n(rf.fit(lk.Poisson()).merge(fit).update([])) == 2
    assert n(rf.fit(lk.Poisson(), [1], weights=[3]).update([5])) == 4


def test_either_coding_of_censoring_will_do():
    fit = rf.fit(lk.Exponential(), "t", censored="c", data=pl.DataFrame({"t": [2], "c": [1]}))
    more = fit.update(data=pl.DataFrame({"t": [3], "e": [1]}), events="e").update(4, events=1)
    assert more.statistics["n_events"] == 2
    with pytest.raises(rf.InputError, match="came with censored"):
        fit.update(4)


def test_fits_of_different_columns_merge_only_by_force():
    frame = pl.DataFrame({"y": [1], "z": [2], "c": [0]})
    with pytest.raises(rf.InputError, match="values='y' and the other values='z'"):
        counts(frame).merge(rf.fit(lk.Poisson(), "z", data=frame))
    assert n(counts(frame).merge(rf.fit(lk.Poisson(), "z", data=frame), force=True)) == 2
    assert n(counts(frame, exposure=3).merge(counts(frame, exposure="z"))) == 2
    with pytest.raises(rf.InputError, match="the key 'k' from 'z' and the other from 'c'"):
        counts(frame, by={"k": "z"}).merge(counts(frame, by={"k": "c"}))
    one, other = (
        rf.fit(lk.Exponential(), "y", data=frame, **{r: "c"}) for r in lk.base.CENSORING[:2]
    )
    with pytest.raises(rf.InputError, match="censored='c' and the other events='c'"):
        one.merge(other)


def test_saving_replaces_another_kind_of_file_only_by_force():
    fit = counts(log("a.csv", 10))
    pl.DataFrame({"raw": [1]}).write_parquet("raw.parquet")
    fit.save("damaged.parquet")
    damaged = Path("damaged.parquet")
    damaged.write_bytes(damaged.read_bytes().replace(b"Poisson", b"Poissom"))
    for name in ("raw.parquet", "damaged.parquet", write("notes.txt", "keep")):
        before = Path(name).read_bytes()
        with pytest.raises(rf.InputError, match=f"would replace {name}.*force=True"):
            fit.save(name)
        assert Path(name).read_bytes() == before
        assert n(reloaded(fit, name)) == 10
    with pytest.raises(rf.InputError, match="overwrite the input"):
        fit.save("a.csv", force=True)


@pytest.mark.parametrize("size", [100, LONG])
def test_saving_replaces_a_fit_only_if_it_holds_all_its_files(size):
    counts([log("a.csv", size), log("b.csv", 5, start=-9)]).save("fit.parquet")
    for data in ("a.csv", [log("earlier.csv", size // 2), "b.csv"], pl.DataFrame({"y": [1]})):
        with pytest.raises(rf.InputError, match="that this fit lacks"):
            counts(data).save("fit.parquet")
    counts([log("a.csv", size + 1), "b.csv"], by="t").save("fit.parquet")
    assert n(rf.load("fit.parquet")) == size + 6


def test_saving_does_not_undo_the_update_of_another():
    rf.fit(lk.Poisson(), [1]).save("fit.parquet")
    mine, theirs = rf.load("fit.parquet"), rf.load("fit.parquet")
    for y in (2, 4):
        (theirs := theirs.update(y)).save("fit.parquet")
    for stale in (mine.update(8), rf.fit(lk.Poisson(), 8).merge(mine)):
        with pytest.raises(rf.InputError, match="changed since it was loaded"):
            stale.save(Path("fit.parquet").absolute())
    mine.save("elsewhere.parquet")
    assert rf.load("fit.parquet").statistics["count"] == 7


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_refuses_what_would_hang():
    counts(log("a.csv", 10), by="t")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert n(pool.apply_async(rf.fit, (lk.Poisson(), [1, 2])).get(10)) == 2
        with pytest.raises(rf.InputError, match="spawn"):
            pool.apply_async(rf.fit, (lk.Poisson(), "y"), {"data": "a.csv", "by": "t"}).get(10)


def test_formulas_the_filter_and_the_account_are_remembered():
    header = "day,site,faults,minutes"
    monday = write("a.csv", header, "2024-01-08,a,1,60", "2024-01-09,pilot,50,60")
    tuesday = write(
        "b.csv", header, "2024-01-31,a,4,30", "2024-02-01,a,--,90", "2024-02-02,pilot,9,6"
    )
    fit = rf.fit(
        lk.Poisson(),
        "fill(faults, 0)",
        exposure="minutes / 60",
        where="site != 'pilot'",
        by={"month": "month(day)"},
        data=rf.File(monday, missing=["--"]),
    )
    more = reloaded(reloaded(fit).update(data=tuesday))
    assert more.summary().select("total", "exposure").rows() == [(5, 1.5), (0, 1.5)]
    assert more.provenance.rows[:2] == (5, {"filtered": 2})
    assert list(fit.update(data=tuesday, where="").statistics["count"]) == [5, 9]


def test_units_are_added_to_only_by_force():
    monday, tuesday = write("a.csv", "u,y", "1,1", "1,2"), write("b.csv", "u,y", "2,4", "2,8")
    first, second = (rf.fit(lk.Poisson(), "sum(y)", data=d, unit="u") for d in (monday, tuesday))
    for join in (
        lambda **force: reloaded(first).update(data=tuesday, **force),
        lambda **force: first.merge(second, **force),
        lambda **force: rf.fit(lk.Poisson(), 3).merge(second, **force),
    ):
        with pytest.raises(rf.InputError, match=r"unit \(u\).*force=True"):
            join()
        assert (n(fit := join(force=True)), fit.statistics["count"]) == (2, 15)
    assert n(rf.fit(lk.Poisson()).update("sum(y)", data=monday, unit="u")) == 1


def test_two_days_may_have_the_same_lines_in_another_order():
    quiet = [f"{store},0" for store in range(40)]
    days = write("a.csv", "store,y", *quiet), write("b.csv", "store,y", *reversed(quiet))
    for join in ways_to_join(*days):
        assert n(join(False)) == 80


def test_the_dates_of_a_file_join_the_midnights_of_a_frame():
    rows = pl.DataFrame({"day": np.array(["2026-03-01"], "datetime64[ns]"), "y": [1]})
    fit = counts(rows, by="day").update(
        data=write("new.csv", "day,y", "2026-03-01,2", "2026-03-02,4")
    )
    assert fit.summary()["total"].to_list() == [3, 4]


def test_a_new_group_that_is_spelled_like_an_old_one_gets_one_warning():
    fit = rf.fit(lk.Poisson(), [1, 2, 3], by={"region": ["North", "mS", "MS"]})
    assert not fit.update([4], by={"region": ["East"]}).provenance.rows.warnings
    for region in ("north", "north", "West"):
        fit = fit.update([4], by={"region": [region]})
    assert repr(fit).count("made 'North' and 'north' separate groups of region") == 1
