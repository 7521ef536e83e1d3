"""Missing and infinite bounds of a value, on every engine."""

from math import inf

import polars as pl

import raiffa as rf
from raiffa import likelihoods as lk
from tests.likelihoods.examples import assert_same_statistics


def test_a_missing_or_infinite_bound_is_no_bound(upload):
    x, upper = [-inf, 1.0, 2.0, 2.0, 3.0], [0.5, 1.0, None, inf, 4.0]
    data = upload(pl.DataFrame({"x": x, "upper": upper}))
    found = rf.fit(lk.Normal(), "x", upper="upper", data=data)
    assert_same_statistics(found, rf.fit(lk.Normal(), x, upper=upper))
    assert found.statistics["rows"].weights.tolist() == [1, 1, 2, 1]
