"""What version 0.1.0 saved opens whole, and goes on learning. It wrote the fixtures."""

import json

import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.saving import envelope
from raiffa.sufficient import Centred, Sum
from tests.saving.fixtures.write_format_1 import FITS, FOLDER, LOG, ROWS


def records(name):
    for line in (FOLDER / f"{name}.jsonl").read_text().splitlines():
        record = json.loads(line)
        yield pytest.param(record, id=f"{record['likelihood']} {record['prior']}"[:90])


def written(record, path):
    """The file that version 0.1.0 saved for a record."""
    fields = {"format": 1, "pool": [], "columns": {}, "sources": []}
    fields |= {"censored": False, "discounted": False}
    fields |= {name: record[name] for name in ("likelihood", "prior", "keys")}
    path.write_bytes(envelope.pack(pl.DataFrame(record["table"]), fields)[0])
    return path


def assert_same_posterior(first, second):
    assert first.groups == second.groups
    for column in ("n", "median", "lower", "upper"):
        np.testing.assert_allclose(first.summary()[column], second.summary()[column], rtol=1e-9)


@pytest.mark.parametrize("record", [*records("likelihoods"), *records("priors")])
def test_every_likelihood_and_prior_keeps_its_meaning(record, tmp_path):
    fit = rf.load(written(record, tmp_path / "fit.parquet"))
    np.testing.assert_allclose(fit.summary()["median"], record["medians"], rtol=1e-5, atol=1e-9)
    # Rows added today must be measured as the saved ones were.
    rows = {role: np.asarray(column) for role, column in record["rows"].items()}
    today = rf.fit(fit.likelihood, **rows, prior=fit.stated_prior).statistics.columns()
    for name, saved in record["table"].items():
        if name not in (*record["keys"], "pairs"):
            np.testing.assert_allclose(today[name], saved, rtol=1e-9, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("name", FITS)
def test_a_fit_updates_merges_and_saves_again(name, tmp_path):
    likelihood, arguments = FITS[name]()
    first, second, whole = (
        rf.fit(likelihood, data=rows, **arguments) for rows in (ROWS[:6], ROWS[6:], ROWS)
    )
    old = rf.load(FOLDER / f"{name}.parquet")
    assert_same_posterior(old, first)
    old.update(data=ROWS[6:]).save(tmp_path / "new.parquet")
    for fit in (rf.load(tmp_path / "new.parquet"), old.merge(second), second.merge(old)):
        assert_same_posterior(fit, whole)


@pytest.mark.parametrize(
    ("name", "on"), [("censored", None), ("derived", "t"), ("mixture", None), ("normal", None)]
)
def test_a_fit_compares(name, on):
    old = rf.load(FOLDER / f"{name}.parquet")
    chances = rf.compare(old, on=on or old.likelihood.parameters[0])["prob_best"]
    assert chances.sum() == pytest.approx(1)
    a, b = (old[arm].marginal(old.likelihood.parameters[0]) for arm in "ab")
    assert (chances[0] > 0.5) == (rf.prob_greater(a, b) > 0.5)


def test_a_fit_from_the_command_knows_its_columns():
    fit = rf.load(FOLDER / "ships.parquet")
    assert fit["B"].posterior == rf.Gamma(shape=2 + 253, rate=1000 + 138317)
    more = fit.update(data=pl.DataFrame({"type": ["B"], "incidents": [5], "months": [683]}))
    assert more["B"].posterior == rf.Gamma(shape=260, rate=140000)


@pytest.mark.parametrize("content", [LOG, LOG + "1.0,2\n", LOG[:252]])
def test_a_log_is_known_at_any_stage(content, tmp_path):
    (tmp_path / "log.csv").write_text(content)
    with pytest.raises(rf.DataError, match="count twice"):
        rf.load(FOLDER / "log.parquet").update(data=tmp_path / "log.csv")


def test_keys_that_were_kept_as_text_are_not_split(tmp_path):
    (tmp_path / "new.csv").write_text("pump,faults\n1.0,100\n3.0,200\n")
    old = rf.load(FOLDER / "log.parquet")
    new = rf.fit(lk.Poisson(), "faults", by="pump", data=tmp_path / "new.csv")
    for fit in (old.update(data=tmp_path / "new.csv"), new.merge(old)):
        assert list(fit.groups) == ["1.0", "2.0", "3.0"]
        assert list(fit.statistics["count"] - old.statistics["count"]) == [100, 0, 200]


def test_companions_that_came_as_arrays_are_still_required():
    for name, role in (("arrays", "exposure"), ("censored", "events")):
        old = rf.load(FOLDER / f"{name}.parquet")
        with pytest.raises(rf.InputError, match=f"came with {role}"):
            old.update([5], by=["a"] if old.groups else None)


def test_a_statistic_added_later_is_unknown_for_the_old_rows(monkeypatch, tmp_path):
    declared = lk.Poisson.statistics

    def statistics(self, row):
        return declared(self, row) | {"cubes": Sum(row.x**3), "joint": Centred(row.x, row.exposure)}

    monkeypatch.setattr(lk.Poisson, "statistics", statistics)
    old = rf.load(FOLDER / "ships.parquet")
    assert {"cubes", "joint"} <= set(old.statistics.lacking)
    new = pl.DataFrame({"type": ["B", "F", "F"], "incidents": [5, 2, 3], "months": [683, 1, 3]})
    old.discount(0.5).update(data=new).save(tmp_path / "new.parquet")
    fit = rf.load(tmp_path / "new.parquet")
    assert fit.statistics.lacking == old.statistics.lacking
    assert fit["B"].posterior == rf.Gamma(shape=2 + 126.5 + 5, rate=1000 + 138317 / 2 + 683)
    assert np.isnan([fit["B"].statistics["cubes"], fit["B"].statistics["joint"].mean]).all()
    assert (fit["F"].statistics["cubes"], fit["F"].statistics["joint"].mean) == (35, 2.5)
    assert fit["F"].statistics.lacking == []
    assert rf.compare(fit)["prob_best"].sum() == pytest.approx(1)
