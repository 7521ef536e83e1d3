"""Frames as pandas' own methods leave them."""

import numpy as np
import pandas as pd
import pytest

import raiffa as rf
from raiffa import likelihoods as lk


@pytest.fixture
def log():
    return pd.DataFrame(
        {"user_id": [1, 1, 2, 3, 3, 4], "arm": list("AAABBB"), "bought": [0, 1, 0, 1, 1, 1]}
    )


def test_the_keys_that_groupby_leaves_in_the_index_are_columns(log):
    totals = log.groupby(["arm", "user_id"])["bought"].agg(["sum", "count"])
    fit = rf.fit(lk.Binomial(), "sum", trials="count", data=totals, by="arm", where="user_id < 4")
    assert [fit[arm].posterior for arm in "AB"] == [rf.Beta(1.5, 2.5), rf.Beta(2.5, 0.5)]
    assert list(totals.columns) == ["sum", "count"]


def test_a_column_is_preferred_to_a_level_of_its_name(log):
    log.index = pd.Index(["Z"] * 6, name="arm")
    assert list(rf.fit(lk.Bernoulli(), "bought", data=log, by="arm").groups) == ["A", "B"]


def test_people_who_repeat_in_the_index_are_noticed(log):
    fit = rf.fit(lk.Bernoulli(), "bought", data=log.set_index("user_id"), by="arm")
    assert "repeat a user_id" in " ".join(repr(fit).split())


@pytest.mark.parametrize("label", [True, 1, 1.0, np.int64(1)])
def test_a_crosstab_column_is_not_taken_for_a_constant(log, label):
    counts = pd.crosstab(log["arm"], log["bought"].astype(type(label)))
    with pytest.raises(rf.InputError, match="could be a number or a column"):
        rf.fit(lk.Binomial(), label, trials=3, data=counts, by="arm")
    fit = rf.fit(lk.Binomial(), str(label), trials=3, data=counts.rename(columns=str), by="arm")
    assert fit["B"].posterior == rf.Beta(3.5, 0.5)


@pytest.mark.parametrize("offset", [2**70, 2**130])
def test_units_may_be_integers_of_any_size(log, offset):
    log["user_id"] = [user + offset for user in log["user_id"].tolist()]
    fit = rf.fit(lk.Bernoulli(), "any(bought)", data=log, unit="user_id")
    assert fit.posterior == rf.Beta(3.5, 1.5)
