"""Ranks that the rows do not support."""

import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk


@pytest.mark.parametrize("prior", [None, rf.Hierarchy(rf.Gamma)])
def test_every_rank_is_noted_if_some_group_is_overdispersed(prior):
    rng = np.random.default_rng(1)
    counts, sites = rng.poisson(50, 120), np.arange(120) % 5
    assert rf.fit(lk.Poisson(), counts, by=sites, prior=prior).ranks()["note"].count() == 0
    counts[sites == 0] = rng.negative_binomial(1, 0.02, 24)
    fit = rf.fit(lk.Poisson(), counts, by=sites, prior=prior)
    notes = fit.ranks()["note"]
    assert notes.str.contains("too sure: use compare").sum() == 5
    assert notes[0].startswith(fit.summary()["note"][0])


def test_a_tiny_group_at_the_top_is_noted():
    rows = {"values": [2, *range(30, 50)], "trials": [2] + [1000] * 20, "by": np.arange(21)}
    fit = rf.fit(lk.Binomial(), **rows)
    for table in (fit.ranks(), rf.compare(fit)):
        assert "mostly luck: give prior=Hierarchy(Beta)" in table["note"][0]
        assert table["note"].count() == 1
    assert fit.with_prior(rf.Beta(4, 96)).ranks()["note"].count() == 0


def test_labels_and_empty_filters_get_a_way_on():
    rows = pl.DataFrame({"bought": ["yes", "no"], "arm": ["A", "B"]})
    with pytest.raises(rf.DataError, match=r"compare it, as in .bought == '(yes|no)'"):
        rf.fit(lk.Bernoulli(), "bought", data=rows)
    with pytest.raises(rf.InputError, match="no rows to compare"):
        rf.compare(
            rf.fit(lk.Bernoulli(), "bought == 'yes'", data=rows, by="arm", where="arm == 'C'")
        )
