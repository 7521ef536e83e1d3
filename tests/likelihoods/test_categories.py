"""Labels, counts of labels, and samples that are not put back."""

from datetime import date

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import raiffa as rf
from raiffa import likelihoods as lk

RATINGS = pl.DataFrame({"stars": [5, 4, 5, 3, None, 1, 5, 2, 5, 4], "shop": list("ABABABABAB")})


def test_labels_reach_the_summary_and_the_predictive():
    fit = rf.fit(lk.Categorical(), ["car", "bus", None, "car", "tram"], weights=[1, 2, 9, 1, 0])
    summary = fit.summary()
    assert summary["parameter"].to_list() == ["probability[bus]", "probability[car]"]
    assert summary.select("n", "n_missing").row(0) == (4, 1)
    assert fit.predictive().pmf("bus") == 0.5
    assert fit.mle == {"probability[bus]": 0.5, "probability[car]": 0.5}


def test_evidence_is_a_ratio_of_gamma_functions():
    alpha, counts = np.array([2, 0.5, 3]), np.array([[3, 1, 2], [0, 4, 4]])
    fit = rf.fit(lk.Multinomial(), counts, prior=rf.Dirichlet(alpha))
    distribution = stats.dirichlet_multinomial
    expected = distribution(alpha, 6).logpmf(counts[0]) + distribution(alpha + counts[0], 8).logpmf(
        counts[1]
    )
    assert fit.log_evidence == pytest.approx(expected, rel=1e-12)
    weight = fit.prior_weight
    average = weight * alpha / alpha.sum() + (1 - weight) * np.array([*fit.mle.values()])
    assert_allclose(fit.posterior.mean(), average)


def test_evidence_does_not_cancel():
    fit = rf.fit(lk.Categorical(), ["a", "b"], weights=[1e12, 3])
    with mp.workdps(50):
        expected = float(mp.log(mp.beta(1e12 + 0.5, 3.5) / mp.pi))
    assert fit.log_evidence == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("categories", [None, [1, 2, 3, 4, 5], ["1", "2", "3", "4", "5"]])
def test_a_label_is_matched_by_its_text(categories, tmp_path):
    RATINGS.write_csv(tmp_path / "ratings.csv")
    for data in (RATINGS, RATINGS.to_pandas(), tmp_path / "ratings.csv"):
        fit = rf.fit(lk.Categorical(categories), "stars", data=data)
        assert fit.marginal("probability[5]") == rf.Beta(4.5, 7)


@pytest.mark.parametrize(
    "labels",
    [
        [True, False, True],
        [date(2020, 1, 2), date(2020, 1, 1), date(2020, 1, 2)],
        pd.Series(["b", "a", "b", None], dtype="category"),
        np.array([2.5, 1, 2.5, np.nan]),
    ],
)
def test_labels_of_any_kind_are_found_again(labels):
    fit = rf.fit(lk.Categorical(), labels).update(labels[0])
    assert fit.posterior == rf.Dirichlet([1.5, 3.5])


def test_decimals_are_the_same_categories_in_a_file(tmp_path):
    frame = pl.DataFrame({"score": [10.0, 2.5, 1.0, 2.5]})
    frame.write_csv(tmp_path / "scores.csv")
    fits = (rf.fit(lk.Categorical(), "score", data=d) for d in (frame, tmp_path / "scores.csv"))
    assert {fit.likelihood for fit in fits} == {lk.Categorical([1, 2.5, 10])}


def test_shards_that_found_different_categories_merge_under_the_reference_prior():
    first, second = (
        rf.fit(lk.Categorical(), "stars", data=RATINGS[rows], by="shop")
        for rows in (slice(4), slice(4, None))
    )
    whole = rf.fit(lk.Categorical(), "stars", data=RATINGS, by="shop")
    assert first.merge(second).summary().equals(whole.summary())
    flat = rf.Flat()
    with pytest.raises(rf.InputError, match="different likelihoods"):
        first.with_prior(flat).merge(second.with_prior(flat))


def test_a_merge_aligns_the_order_of_categories():
    first = rf.fit(lk.Categorical(["b", "a"]), ["a", "a"], prior=rf.Dirichlet([1, 2]))
    second = rf.fit(lk.Categorical(), ["a", "b"], prior=rf.Dirichlet([2, 1]))
    assert first.merge(second).posterior == rf.Dirichlet([2, 5])


def test_a_mixture_predicts_the_weighted_probabilities():
    priors = [rf.Dirichlet([1, 1]), rf.Dirichlet([9, 1])]
    for model, rows, more, x in (
        (lk.Categorical(), ["a", "b", "b"], {}, "a"),
        (lk.Multinomial(), [[1, 2]], {"trials": 3}, [2, 1]),
    ):
        fit = rf.fit(model, rows, prior=rf.Mixture(priors))
        expected = np.exp(fit.update(x).log_evidence - fit.log_evidence)
        assert fit.predictive(**more).pmf(x) == pytest.approx(expected)


def test_ratings_compare_by_their_expected_value_or_by_one_share():
    fit = rf.fit(lk.Categorical(), "stars", data=RATINGS, by="shop")
    scores = fit.posterior.sample(400_000, rng=1) @ np.arange(1, 6)
    table = rf.compare(fit, across="shop", baseline="A")
    assert_allclose(table["mean"], fit.posterior.mean() @ np.arange(1, 6))
    assert table["prob_best"][1] == pytest.approx(np.mean(scores[:, 1] > scores[:, 0]), abs=1e-3)
    assert table["difference"][1] == pytest.approx(np.median(np.diff(scores)), abs=5e-3)
    share = rf.compare(fit, across="shop", on="probability[5]")
    assert_allclose(share["prob_best"], rf.prob_best(rf.Beta([4.5, 0.5], [2, 7])), atol=1e-9)


def test_many_columns_of_counts_are_one_query(tmp_path):
    frame = pl.DataFrame({f"c{i}": [1, i % 3] for i in range(500)})
    frame.write_parquet(tmp_path / "wide.parquet")
    fit = rf.fit(lk.Multinomial(), frame.columns, data=tmp_path / "wide.parquet")
    assert fit.log_evidence == pytest.approx(rf.fit(lk.Multinomial(), frame).log_evidence)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (
            lambda: rf.fit(lk.Categorical(), ["a", "b"]).update(["c", "c"]),
            r"2 rows are not.*'c'\]\)",
        ),
        (lambda: rf.fit(lk.Categorical(["a", "b"]), ["z"]), "such as 'z': declare"),
        (lambda: rf.fit(lk.Categorical(), ["a", "a"]), "only the categories"),
        (lambda: rf.fit(lk.Categorical(), np.arange(10_001)), "at most 10,000"),
        (lambda: rf.fit(lk.Categorical(), [[1, 2], [3, 4]]), "use Multinomial"),
        (lambda: rf.fit(lk.Categorical(), ["a", "b"], weights=[1, -1]), "weights must be"),
        (lambda: rf.fit(lk.Categorical(), ["a", "b"], prior=rf.Dirichlet([1] * 3)), "3 shares"),
        (lambda: rf.fit(lk.Categorical()), "needs categories="),
        (lambda: lk.Categorical([1, "1"]), "named twice"),
        (lambda: lk.Categorical("ab"), "list of labels"),
        (lambda: rf.fit(lk.Multinomial(), [[1, 2.5]]), "whole number"),
        (lambda: lk.Categorical(["a", "b"]).expectation(rf.Dirichlet([1, 1])), "on="),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(rf.RaiffaError, match=message):
        attempt()


URN = lk.Hypergeometric(population=40)


@pytest.mark.parametrize(
    "prior",
    [
        rf.BetaBinomial(trials=40, alpha=2, beta=3.5),
        rf.BetaBinomial(trials=25, alpha=2, beta=1),
        rf.Binomial(trials=40, probability=0.3),
        rf.Mixture([rf.BetaBinomial(trials=40, alpha=a, beta=3) for a in (1, 9)]),
    ],
)
def test_a_sample_without_replacement_follows_bayes_rule(prior):
    fit, marked = rf.fit(URN, 7, trials=10, prior=prior), np.arange(41)
    joint = prior.pmf(marked) * stats.hypergeom(40, marked, 10).pmf(7)
    assert fit.log_evidence == pytest.approx(np.log(joint.sum()), rel=1e-12)
    assert_allclose(fit.posterior.pmf(marked), joint / joint.sum(), atol=1e-13)
    found = np.arange(6)[:, None]
    further = special.comb(marked - 7, found) * special.comb(37 - marked, 5 - found)
    expected = further @ joint / joint.sum() / special.comb(30, 5)
    assert_allclose(fit.predictive(trials=5).pmf(found[:, 0]), expected, rtol=1e-11)
    assert fit.mle == stats.hypergeom(40, marked, 10).pmf(7).argmax()


def test_each_group_has_its_own_sample():
    frame = pl.DataFrame({"k": [7, 0, None], "n": [10, 40, 3], "lot": ["a", "b", "a"]})
    fit = rf.fit(URN, "k", trials="n", by="lot", data=frame.lazy())
    assert fit.summary()["mean"].to_list() == [27, 0]
    assert fit.merge(rf.fit(URN, [1], trials=[2], by={"lot": ["c"]})).groups == ["a", "b", "c"]
    with pytest.raises(rf.DataError, match="the group 'a' has 2"):
        fit.update([1], trials=[2], by=["a"])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rf.fit(URN, 1, trials=41), "no more than the population"),
        (lambda: rf.fit(URN, [1, 2], trials=5, weights=0.5), "0 or 1"),
        (lambda: rf.fit(URN, 1, trials=5).discount(0.5), "one whole sample"),
        (lambda: rf.fit(URN, 1, trials=38).predictive(trials=3), "items that are left"),
        (lambda: rf.fit(URN, 1, trials=5, prior=rf.Uniform(0, 40)), "prior is discrete"),
    ],
)
def test_refusals_of_samples(attempt, message):
    with pytest.raises(rf.RaiffaError, match=message):
        attempt()
