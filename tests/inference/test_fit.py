"""`fit` and its result, as a user meets them."""

import math
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk

SHOP = pl.DataFrame(
    {
        "shop": ["b", None, "a", "b", None, "a", "a", "c"],
        "day": [2, 1, 1, 10, 1, 2, 2, 1],
        "sold": [3.0, 1.0, math.nan, 2.0, 4.0, None, 6.0, None],
        "seen": [9, 5, 7, None, 6, 8, 10, 3],
    }
)
PRIOR = rf.Gamma(shape=2, rate=1)


def fit_shops(data=SHOP, by="shop"):
    return rf.fit(lk.Binomial(), "sold", trials="seen", data=data, by=by, prior=rf.Beta(2, 2))


def test_summary_has_the_documented_columns():
    table = fit_shops().summary(mass=0.9)
    assert table.columns == [
        *("shop", "parameter", "n", "n_missing", "total", "trials"),
        *("mean", "sd", "median", "lower", "upper", "note"),
    ]
    beta = rf.Beta(8, 6)
    estimates = beta.mean(), beta.std(), beta.median(), *beta.interval(0.9)
    assert table.row(0) == pytest.approx(("a", "probability", 1, 2, 6, 10, *estimates, None))
    assert table["shop"].to_list() == ["a", "b", "c", None]
    assert table["n_missing"].to_list() == [2, 1, 1, 0]


def test_summary_lists_each_groups_parameters_together():
    table = rf.fit(lk.Normal(), [1, 2, 4, 7, 5, 5], by=list("aaabcc")).summary()
    assert table["parameter"].to_list() == ["mean", "variance"] * 3
    assert table["group"].to_list() == list("aabbcc")
    assert table["sd"].to_list() == [math.inf, math.inf, None, None, None, None]
    assert table["note"][1] == "the mean is infinite; the sd is infinite"
    assert all("improper" in note for note in table["note"][2:])


def test_an_improper_posterior_without_groups_is_refused_with_a_remedy():
    with pytest.raises(rf.ImproperError, match=r"Beta\(0.5, 0.5\)"):
        rf.fit(lk.Bernoulli(), [0, 0], prior=rf.Beta(0, 0)).summary()


@pytest.mark.parametrize(
    ("convert", "kind"),
    [
        (pl.DataFrame.to_pandas, pd.DataFrame),
        (pl.DataFrame.to_arrow, pa.Table),
        (pl.DataFrame.lazy, pl.DataFrame),
        (lambda frame: duckdb.from_arrow(frame.to_arrow()), pl.DataFrame),
    ],
)
def test_results_come_in_the_kind_of_frame_that_came_in(convert, kind):
    table = fit_shops(convert(SHOP)).summary()
    assert isinstance(table, kind)
    assert np.array_equal(table["mean"], fit_shops().summary()["mean"])


def test_groups_are_sorted_and_name_their_fits():
    fit = fit_shops(by=["shop", "day"])
    assert fit.groups == [("a", 1), ("a", 2), ("b", 2), ("b", 10), ("c", 1), (None, 1)]
    assert fit.groups["day"].to_list() == [1, 2, 2, 10, 1, 1]
    assert [fit[key].posterior for key in fit.groups] == list(fit.posterior)
    assert fit["b", "2"].posterior == fit["b", 2].posterior == rf.Beta(5, 8)
    with pytest.raises(KeyError, match="unknown group"):
        fit["z", 1]
    with pytest.raises(rf.RaiffaError, match="a value for each"):
        fit["a"]


@pytest.mark.parametrize(
    "keys",
    [
        pd.Categorical(["y", None, "x", "y"], categories=["y", "unused", "x"]),
        pd.array([2, None, 1, 2], dtype="Int64"),
        [2.5, np.nan, 0.5, 2.5],
        pd.to_datetime(["2020-02-01", None, "2020-01-01", "2020-02-01"]),
        pd.Series(["y", None, 1, "y"], dtype=object),
        pd.cut([7, np.nan, 1, 8], [0, 5, 10]),
        pd.PeriodIndex(["2020-02", None, "2020-01", "2020-02"], freq="M"),
    ],
)
def test_every_kind_of_pandas_key(keys):
    frame = pd.DataFrame({"key": keys, "k": pd.array([1, 2, 4, 8], dtype="Int64")})
    fit = rf.fit(lk.Poisson(), "k", data=frame, by="key")
    assert fit.statistics["count"].tolist() == [4, 9, 2]
    assert fit.groups[-1] is None
    assert fit[frame["key"].tolist()[0]].statistics["count"] == 9


@pytest.mark.parametrize(
    "keys",
    [pd.array([2**60 + 1, None], dtype="Int64"), pd.to_datetime(["2020-01-01", None], utc=True)],
)
def test_a_pandas_summary_gives_the_keys_back_exactly(keys):
    frame = pd.DataFrame({"key": keys, "k": [1, 2]})
    table = rf.fit(lk.Poisson(), "k", data=frame, by="key").summary()
    assert table["key"].tolist() == frame["key"].tolist()


def test_a_fit_without_rows_takes_any_groups():
    start = rf.fit(lk.Binomial(), prior=rf.Beta(2, 2))
    fit = start.update("sold", trials="seen", data=SHOP[:3], by="shop").update(data=SHOP[3:])
    assert fit.summary().equals(fit_shops().summary())
    assert fit.merge(start).statistics == fit.statistics


def test_a_known_spread_is_the_same_however_it_is_given():
    merged = rf.fit(lk.Normal(sd=2), [1, 2]).merge(rf.fit(lk.Normal(variance=4), [3, 6]))
    assert merged.posterior == rf.Normal(mean=3, sd=1)
    assert lk.Normal(sd=2) not in (lk.Normal(variance=2), lk.Normal(mean=2))


@pytest.mark.parametrize("spelling", [("True", "False"), ("true", "false"), ("TRUE", "FALSE")])
def test_boolean_keys_meet_their_text(spelling):
    typed = rf.fit(lk.Poisson(), [1, 2], by=[True, False])
    text = rf.fit(lk.Poisson(), [4, 8], by=list(spelling))
    for merged in (typed.merge(text), text.merge(typed)):
        assert merged.statistics["count"].tolist() == [10, 5]


@pytest.mark.parametrize("convert", [lambda f: f, lambda f: duckdb.from_arrow(f.to_arrow())])
def test_moments_need_no_sd_unless_a_variance_is_learned(convert):
    data, moments = convert(pl.DataFrame({"g": "a", "m": [2.0, 4.0]})), rf.Moments(n=2, mean="m")
    fit = rf.fit(lk.Normal(sd=2), moments, data=data, by="g")
    assert fit["a"].posterior == rf.Normal(mean=3, sd=1)
    with pytest.raises(rf.RaiffaError, match="needs rows"):
        _ = fit.with_prior(rf.Normal(mean=0, sd=1)).log_evidence
    counts = rf.fit(lk.Poisson(), moments, data=data, prior=PRIOR)
    assert counts.posterior == rf.Gamma(shape=14, rate=5)
    assert "scores" in counts.statistics.lacking
    with pytest.raises(rf.RaiffaError, match="need their sd"):
        rf.fit(lk.Normal(mean=0), moments, data=data)


def test_update_remembers_the_columns_and_unites_the_groups():
    fit = fit_shops(SHOP[:3]).update(data=SHOP[3:])
    assert fit.summary().equals(fit_shops().summary())


def test_merge_unites_numbers_and_text_as_text():
    first = rf.fit(lk.Poisson(), [1, 2], by=[7, 12])
    merged = first.merge(rf.fit(lk.Poisson(), [4, 8], by=["007", "7"]))
    assert dict(zip(merged.groups, merged.statistics["count"], strict=True)) == {
        "007": 4,
        "12": 2,
        "7": 9,
    }


def test_with_prior_rereads_nothing_and_a_batch_of_priors_follows_the_groups():
    fit = rf.fit(lk.Poisson(), [1, 5], by=["a", "b"], prior=PRIOR)
    twice = fit.with_prior(fit.posterior)
    assert twice["b"].posterior == rf.Gamma(shape=12, rate=3)
    with pytest.raises(rf.RaiffaError, match="none can be added"):
        twice.update([1], by=["c"])


def test_no_data_gives_the_prior_predictive():
    assert rf.fit(lk.Binomial(), prior=rf.Beta(1, 1)).predictive(trials=9).pmf(4) == pytest.approx(
        0.1
    )
    empty = fit_shops(SHOP.clear())
    assert (len(empty.groups), empty.summary().height) == (0, 0)


def test_rows_that_carry_nothing_affect_nothing():
    plain = rf.fit(lk.Poisson(), [3], exposure=[2])
    padded = rf.fit(lk.Poisson(), [3, 0, -1, math.inf], exposure=[2, 0, 1, 1], weights=[1, 1, 0, 0])
    assert padded.statistics == plain.statistics
    assert rf.fit(lk.Binomial(), [3, 0], trials=[5, 0]).summary()["n"][0] == 1


@pytest.mark.parametrize("convert", [lambda f: f, lambda f: duckdb.from_arrow(f.to_arrow())])
def test_moments_from_a_warehouse_have_no_sd_for_one_observation(convert):
    table = pl.DataFrame({"g": "a", "n": [3, 1], "m": [2.0, 6.0], "s": [1.0, None]})
    moments = rf.Moments(n="n", mean="m", sd="s")
    fit = rf.fit(lk.Normal(), moments, data=convert(table), by="g")
    assert fit["a"].posterior == rf.fit(lk.Normal(), [1, 2, 3, 6]).posterior
    with pytest.raises(rf.DataError, match=r"'s' must be finite.*missing"):
        rf.fit(lk.Normal(), moments, data=convert(table.with_columns(n=2)), by="g")


def test_printing_shows_model_prior_rows_and_posterior():
    assert repr(rf.fit(lk.Poisson(), [3, None, 5])).splitlines() == [
        "model      Poisson()",
        "prior      Gamma(shape=0.5, rate=0) (the reference prior)",
        "data       n = 2; 1 row skipped for missing values",
        "posterior  rate ~ Gamma(shape=8.5, rate=2)",
    ]
    assert "15 more groups" in repr(rf.fit(lk.Poisson(), np.ones(25), by=np.arange(25)))


def test_a_shared_variance_is_pooled_within_the_other_keys():
    values, arm, site = [1, 2, 4, 7, 9, 30, 50, 20, 80], list("aaabbaabb"), list("xxxxxyyyy")
    model = lk.Normal(shared_variance=True)
    fit = rf.fit(model, values, by={"site": site, "arm": arm}, pool="arm")
    variance = fit["x", "b"].marginal("variance")
    assert variance.as_chi_squared() == pytest.approx((3, 14 / 3 + 2))
    assert fit["y", "a"].mle == pytest.approx({"mean": 40, "variance": 2000 / 4})
    with pytest.raises(rf.RaiffaError, match="pooled with others"):
        fit["x", "b"].update([1.0])


def test_shared_variance_evidence_is_a_multivariate_t():
    from scipy import stats

    values, arm = np.array([1.0, 2, 4, 7, 9]), np.array(list("aaabb"))
    prior = rf.NormalInverseGamma(mean=3, strength=0.5, shape=2, scale=5)
    fit = rf.fit(lk.Normal(shared_variance=True), values, by=arm, prior=prior)
    spread = 5 / 2 * (np.eye(5) + (arm[:, None] == arm) / 0.5)
    assert fit.log_evidence == pytest.approx(
        stats.multivariate_t([3] * 5, spread, 4).logpdf(values)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rf.fit(rf.Normal(mean=0, sd=1), [1]), "lk.Normal"),
        (lambda: rf.fit(rf.Normal, [1]), "lk.Normal"),
        (lambda: rf.fit(lk.Poisson, [1]), r"lk.Poisson\(\)"),
        (lambda: rf.fit(lk.Normal(), [1], prior=lk.Normal()), "rf.Normal"),
        (lambda: rf.fit(lk.Binomial(), [1]), "needs trials="),
        (lambda: rf.fit(lk.Poisson(), [1], exposures=[1]), "did you mean 'exposure'"),
        (lambda: rf.fit(lk.Poisson(), [1, 2], exposure=[1, 2, 3]), "2 in values, 3 in exposure"),
        (lambda: rf.fit(lk.Poisson(), [1, 2], by=["a"]), "1 in key 'group', 2 in values"),
        (lambda: rf.fit(lk.Poisson(), [[1, 2]]), r"shape \(1, 2\)"),
        (lambda: rf.fit(lk.Poisson(), "k"), "data="),
        (lambda: rf.fit(lk.Poisson(), "sould", data=SHOP), "did you mean 'sold'"),
        (lambda: rf.fit(lk.Poisson(), "k", data=3), "not int"),
        (lambda: rf.fit(lk.Poisson(), ["sold", "seen"], data=SHOP), "name of one column"),
        (lambda: rf.fit(lk.Poisson(), 0, data=pd.DataFrame([[3]])), "a number or a column"),
        (lambda: rf.fit(lk.Poisson(), "k", data=pd.DataFrame(columns=["k", "k"])), "'k' 2 times"),
        (lambda: rf.fit(lk.Poisson(), [1], prior=rf.Gamma), "needs its parameters"),
        (lambda: rf.fit(lk.Poisson(), [1]).save(3), "a path is text"),
        (lambda: fit_shops().predictive(trials=[1, 2]), "trials and the groups"),
        (lambda: rf.fit(lk.Poisson(), [1], by={"mean": ["a"]}), "'mean' is named like"),
        (lambda: rf.fit(lk.Poisson(), [1], pool="a"), "pool="),
        (lambda: rf.fit(lk.Normal(), [1e200, -1e200]), "overflows"),
        (lambda: rf.fit(lk.LogNormal(), rf.Moments(n=3, mean=1, sd=1)), "needs the rows"),
        (lambda: rf.fit(lk.Poisson(), [1]).prior_weight, "no prior_weight"),
        (lambda: rf.fit(lk.Poisson(), [1]).discount(0), "above 0"),
        (lambda: rf.fit(lk.Poisson(), [1], prior=PRIOR).discount(0.5).log_evidence, "discounted"),
        (lambda: rf.fit(lk.Poisson(), [1]).marginal("rat"), "did you mean 'rate'"),
        (lambda: rf.fit(lk.Poisson(), [1]).predictive(trials=3), "unknown companion"),
        (lambda: rf.fit(lk.Estimate(), 1, standard_error=1).predictive(), "standard_error"),
        (lambda: rf.fit(lk.Poisson(), [1]).summary(interval="hpd"), "hdi"),
        (lambda: rf.fit(lk.Poisson(), 1).merge(rf.fit(lk.Poisson(), 1, prior=PRIOR)), "priors"),
        (lambda: rf.fit(lk.Poisson(), 1).merge(rf.fit(lk.Exponential(), 1)), "likelihoods"),
        (lambda: fit_shops().merge(fit_shops(by="day")), "grouped by"),
        (
            lambda: rf.fit(lk.Normal(shared_variance=True), "sold", data=SHOP, by=["shop", "day"]),
            "pool=",
        ),
        (lambda: lk.Geometric(), "start=1"),
        (lambda: lk.Weibull(shape=-1), "positive"),
        (lambda: lk.Normal(mean=0, sd=1), "only one"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(rf.RaiffaError, match=message):
        call()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_keys_groups_by_its_columns(frame):
    fit = rf.fit(lk.Poisson(), [3, 5], by=frame({"shop": ["a", "a"], "day": [2, 1]}))
    assert fit["a", 1].posterior == rf.Gamma(shape=5.5, rate=1)


def test_a_list_of_series_is_several_keys():
    keys = pd.DataFrame({"shop": ["a", "a", "b"], "day": [2, 1, 1]})
    assert rf.fit(lk.Poisson(), [3, 5, 7], by=[keys.shop, keys.day])["b", 1].mle == 7
    with pytest.raises(rf.RaiffaError, match="different names"):
        rf.fit(lk.Poisson(), [3, 5, 7], by=[np.arange(3), np.arange(3)])


class Thinned(lk.Poisson):
    def __init__(self, share):
        self.kept = share


def test_a_likelihood_of_ones_own_is_known_by_its_arguments():
    half = rf.fit(Thinned(0.5), 3)
    assert pickle.loads(pickle.dumps(half)).likelihood.kept == 0.5
    assert half.merge(rf.fit(Thinned(share=0.5), 5)).mle == 4
    with pytest.raises(rf.RaiffaError, match=r"Thinned\(share=0.5\) and Thinned\(share=0.1\)"):
        half.merge(rf.fit(Thinned(0.1), 5))
    assert Thinned(np.arange(99.0)) != Thinned(np.arange(99.0) * (np.arange(99) != 50))


def test_a_summary_of_categories_keeps_each_with_its_group():
    labels, by = list("xyzzxyxxyz"), list("aaaabbcccc")
    table = rf.fit(lk.Categorical(), labels, by=by, prior=rf.Dirichlet([0, 0, 0])).summary()
    assert table["group"].to_list() == list("aaabbbccc")
    assert table["parameter"].to_list() == [f"probability[{name}]" for name in "xyz" * 3]
    counts = np.array([1, 1, 2, 2, 1, 1])
    upper = table.filter(pl.col("group") != "b")["upper"]
    assert upper.to_list() == pytest.approx(stats.beta.ppf(0.975, counts, 4 - counts), rel=1e-10)
    assert table["upper"][5] is None
    assert "improper" in table["note"][5]
