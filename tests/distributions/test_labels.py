"""A batch that is built from series."""

import pandas as pd
import polars as pl
import pytest

import raiffa as rf

ALPHA = pd.Series([2.0, 5.0], index=["north", "south"])


@pytest.mark.parametrize(
    "build",
    [
        lambda: rf.Beta(ALPHA, 2 * ALPHA),
        lambda: 1 - rf.Beta(ALPHA, 3),
        lambda: ALPHA * rf.Gamma(shape=2, rate=1),
        lambda: ALPHA / rf.ChiSquared(4),
        lambda: rf.Normal(mean=ALPHA, sd=1).exp(),
        lambda: rf.robustify(rf.Beta(ALPHA, 3), weight=0.2, vague=rf.Beta(1, 1)),
        lambda: rf.robustify(rf.Beta(2, 3), weight=ALPHA / 10, vague=rf.Beta(1, 1)),
    ],
)
def test_a_batch_keeps_the_index_of_its_series(build):
    assert build().batch_labels.tolist() == ["north", "south"]


def test_series_with_different_indexes_are_refused():
    with pytest.raises(rf.InputError, match="different indexes"):
        rf.Beta(ALPHA, ALPHA[::-1])
    with pytest.raises(rf.InputError, match="different indexes"):
        rf.Gamma(shape=ALPHA, rate=1) * ALPHA[::-1]


def test_a_polars_series_scales_a_distribution_from_the_right():
    scaled = rf.Gamma(shape=2, rate=1) * pl.Series([2, 4])
    assert scaled == rf.Gamma(shape=2, rate=[0.5, 0.25])
    assert scaled.batch_labels is None
