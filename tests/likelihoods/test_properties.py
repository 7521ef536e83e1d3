"""Properties that hold for every likelihood."""

import pickle

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import raiffa as rf
from raiffa.inference.grid.posterior import OnGrid
from tests.likelihoods.examples import assert_same_statistics, each

# Positions among an example's rows, repeats allowed. Every example has at least six.
picks = st.lists(st.integers(0, 5), max_size=8).map(lambda rows: np.array(rows, dtype=int))


@each(repeats=False)
def test_no_data_gives_back_the_prior(example):
    fit = example.fit(slice(0))
    if example.is_on_grid:
        for name, prior in example.prior.items():
            levels = [0.01, 0.5, 0.9]
            assert fit.marginal(name).cdf(prior.ppf(levels)) == pytest.approx(levels, abs=1e-6)
        assert fit.log_evidence == pytest.approx(0, abs=1e-6)
        return
    is_imagined = isinstance(example.prior, rf.PseudoObservations)
    assert fit.posterior == (fit.analysis.prior if is_imagined else example.prior)
    assert fit.log_evidence == pytest.approx(0, abs=1e-12)


@each(repeats=False)
def test_evidence_is_the_product_of_successive_predictives(example):
    total = 0
    for i in range(example.size):
        row = example.rows(i)
        value = row.pop("values")
        if "trials" in example.likelihood.conditions:
            row.setdefault("trials", value.sum())
        distribution = example.fit(slice(i)).predictive(**row)
        if isinstance(distribution, rf.Scalar) and not isinstance(distribution, rf.Continuous):
            total += distribution.log_density(value)
        else:
            total += (
                distribution.logpmf(value)
                if hasattr(distribution, "logpmf")
                else distribution.logpdf(value)
            )
    fit = example.fit()
    allowed = 1e-6 * (example.is_on_grid or isinstance(fit.posterior, OnGrid))
    assert fit.log_evidence == pytest.approx(total, rel=1e-10, abs=allowed)


@each()
@given(first=picks, second=picks)
def test_batch_sequential_and_merged_fits_agree(example, first, second):
    batch = example.fit(np.r_[first, second])
    assert_same_statistics(example.fit(first).update(**example.rows(second)), batch)
    assert_same_statistics(example.fit(first).merge(example.fit(second)), batch)


@each()
@given(weights=st.lists(st.integers(0, 3), min_size=6, max_size=6))
def test_a_weight_repeats_its_row(example, weights):
    repeated = example.fit(np.repeat(np.arange(6), weights))
    assert_same_statistics(example.fit(slice(6), weights=weights), repeated)


@each()
def test_a_discount_multiplies_the_weights(example):
    assert_same_statistics(example.fit().discount(0.25), example.fit(weights=0.25))


@each(lambda example: not example.likelihood.vector_role)
def test_a_scalar_is_one_row(example):
    row = {role: column.item() for role, column in example.rows(1).items()}
    assert_same_statistics(rf.fit(example.likelihood, **row, prior=example.prior), example.fit([1]))


@each(lambda example: example.likelihood.mean_range)
def test_moments_stand_in_for_rows(example):
    values = np.asarray(example.values, dtype=float)
    moments = rf.Moments(n=len(values), mean=values.mean(), sd=values.std(ddof=1))
    fit = rf.fit(example.likelihood, moments, prior=example.prior)
    assert dict(fit.posterior.params) == pytest.approx(dict(example.fit().posterior.params))
    if np.isnan(fit.statistics["log_base"]):
        with pytest.raises(rf.RaiffaError, match="not Moments"):
            _ = fit.log_evidence
    else:
        assert fit.log_evidence == pytest.approx(example.fit().log_evidence)


@each(repeats=False)
def test_fits_pickle(example):
    fit = example.fit(by=np.arange(example.size) % 2)
    copy = pickle.loads(pickle.dumps(fit))
    assert (copy.likelihood, copy.statistics) == (fit.likelihood, fit.statistics)
    assert copy.summary().equals(fit.summary())


@each()
@pytest.mark.parametrize("interval", ["equal-tailed", "hdi"])
def test_a_table_with_no_rows_has_no_groups(example, interval):
    frame, names = example.untidy_table()
    prior = None if example.likelihood.reference_prior is not None else example.prior
    fit = rf.fit(example.likelihood, **names, data=frame.clear(), by="key", prior=prior)
    assert fit.summary(interval=interval).is_empty()


ENGINES = {
    "pandas": pl.DataFrame.to_pandas,
    "arrow": pl.DataFrame.to_arrow,
    "lazy polars": pl.DataFrame.lazy,
    "duckdb": lambda frame: duckdb.from_arrow(frame.to_arrow()),
}


@each()
@pytest.mark.parametrize("weights", [None, "weights"])
def test_all_engines_agree(example, weights):
    frame, names = example.untidy_table()

    def fit(data, by="key"):
        return rf.fit(
            example.likelihood, **names, weights=weights, data=data, by=by, prior=example.prior
        )

    expected = fit(frame)
    assert expected.groups == ["a", "b", "c", None]
    for key in expected.groups:
        alone = fit(frame.filter(pl.col("key").eq_missing(key)), by=None)
        assert_same_statistics(expected[key], alone)
    for convert in ENGINES.values():
        assert_same_statistics(fit(convert(frame)), expected)
    assert_same_statistics(fit(ENGINES["duckdb"](frame), by=None), fit(frame, by=None))
