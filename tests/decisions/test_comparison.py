"""`compare`, and `log_bayes_factor`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import likelihoods as lk

DIFFERENCE = ["difference_lower", "difference", "difference_upper"]
LIFT = ["lift_lower", "lift", "lift_upper"]
LEVELS = [0.025, 0.5, 0.975]

VISITS = pl.DataFrame(
    [
        ("NO", "A", 30, 400),
        ("NO", "B", 45, 410),
        ("NO", "C", 38, 390),
        ("SE", "A", 0, 75),
        ("SE", "C", 4, 60),
        ("DK", "B", 9, 100),
        ("DK", "C", 14, 100),
        ("FI", "A", 5, 50),
        (None, "A", 7, 70),
        (None, "B", 3, 80),
    ],
    schema=["country", "variant", "bought", "visits"],
    orient="row",
)


def visits(data=VISITS, **options):
    by = ["country", "variant"]
    return rf.fit(lk.Binomial(), "bought", trials="visits", data=data, by=by, **options)


def by_key(table):
    return {(row["country"], row["variant"]): row for row in table.iter_rows(named=True)}


@pytest.mark.parametrize(("best", "sign"), [("highest", 1), ("lowest", -1)])
def test_each_segment_is_compared_as_if_alone(best, sign):
    fit = visits()
    rows = by_key(rf.compare(fit, "variant", baseline="A", best=best, mass=0.9))
    for country, variants in ("NO", "ABC"), ("SE", "AC"), (None, "AB"):
        arms = [fit[country, variant].posterior for variant in variants]
        own, ranked = [rows[country, variant] for variant in variants], [sign * arm for arm in arms]
        assert [row["prob_best"] for row in own] == pytest.approx(rf.prob_best(ranked))
        assert [row["expected_loss"] for row in own] == pytest.approx(rf.expected_loss(ranked))
        assert own[0]["lift"] is None
        last, levels = own[-1], [0.05, 0.5, 0.95]
        assert (last["mean"], last["median"]) == pytest.approx((arms[-1].mean(), arms[-1].median()))
        assert last["prob_beats_baseline"] == pytest.approx(rf.prob_greater(ranked[-1], ranked[0]))
        difference, ratio = rf.difference(arms[-1], arms[0]), rf.ratio(arms[-1], arms[0])
        assert difference.cdf([last[name] for name in DIFFERENCE]) == pytest.approx(levels)
        assert ratio.cdf([1 + last[name] for name in LIFT]) == pytest.approx(levels)


def test_segments_that_lack_something_get_nulls_and_a_note():
    rows = by_key(rf.compare(visits(prior=rf.Beta(0, 0)), "variant", baseline="A"))
    assert rows["DK", "B"]["prob_best"] > 0
    assert (rows["DK", "B"]["lift"], rows["DK", "B"]["note"]) == (
        None,
        "no baseline in this segment",
    )
    assert rows["FI", "A"]["note"] == "no other arm in this segment"
    assert (rows["FI", "A"]["mean"], rows["FI", "A"]["prob_best"]) == (0.1, None)
    assert rows["SE", "A"]["note"].startswith("improper posterior")
    assert rows["SE", "C"]["note"] == "another arm's posterior is improper"
    assert (
        rows["SE", "C"]["prob_best"] is rows["SE", "A"]["mean"] is rows["NO", "B"]["note"] is None
    )


def test_an_arm_that_wins_by_its_default_prior_is_noted():
    def noted(**options):
        counts = {"values": [461, 27, 0, 0], "trials": [1172, 222, 1052, 1]}
        fit = rf.fit(lk.Binomial(), **counts, by=list("ABCD"), **options)
        return rf.compare(fit)["note"].is_not_null().to_list()

    assert noted() == [False, False, False, True]
    assert not any(noted(prior=rf.Beta(1, 1)))


def test_the_frame_is_of_the_kind_that_came_in():
    table = rf.compare(visits(VISITS.to_pandas()), "variant")
    assert isinstance(table, pd.DataFrame)
    assert list(table)[2:] == [
        *("quantity", "n", "n_missing", "mean", "median", "prob_best", "expected_loss"),
        *("dispersion", "note"),
    ]


def test_a_baseline_may_be_named_by_its_text():
    fit = rf.fit(lk.Poisson(), [3, 9, 4], by=[10, 20, 30])
    assert rf.compare(fit, baseline="20").equals(rf.compare(fit, baseline=20))


def test_waits_are_compared_on_their_mean_unless_the_rate_is_named():
    fit = rf.fit(lk.Exponential(), [12, 3, 41, 55, 8, 31, 2], by=list("AAABBBC"))
    table, by_rate = rf.compare(fit), rf.compare(fit, on="rate", best="lowest")
    assert table["prob_best"].to_list() == pytest.approx(by_rate["prob_best"].to_list())
    assert table["mean"].to_list() == pytest.approx([28, 47, np.inf])
    assert table["expected_loss"].is_infinite().to_list() == [True, True, False]
    assert table["note"].to_list() == ["the expected loss is infinite"] * 2 + [
        "the mean is infinite"
    ]


def test_point_masses_tie_and_give_no_lift():
    prior = rf.Mixture([rf.PointMass(0), rf.Normal(mean=0, sd=1)])
    table = rf.compare(rf.fit(lk.Normal(sd=1), [1, 1], by=["A", "B"], prior=prior), baseline="A")
    row = table.row(1, named=True)
    assert (row["prob_best"], row["difference"], row["lift"]) == (pytest.approx(0.5), 0, None)
    assert row["note"].startswith("no lift")


@pytest.mark.parametrize("n", [2, 6, 2000])
def test_a_shared_variance_gives_the_pooled_t_interval(n):
    x, y = np.random.default_rng(n).normal([[5], [5.5]], 1, (2, n))
    fit = rf.fit(lk.Normal(shared_variance=True), [*x, *y], by=np.repeat([0, 1], n))
    row, test = rf.compare(fit, baseline=0).row(1, named=True), stats.ttest_ind(y, x)
    gap = y.mean() - x.mean()
    distribution = stats.t(test.df, gap, gap / test.statistic)
    assert distribution.cdf([row[name] for name in DIFFERENCE]) == pytest.approx(LEVELS, abs=1e-9)
    assert [row["prob_best"], row["prob_beats_baseline"]] == pytest.approx(
        [distribution.sf(0)] * 2, abs=1e-9
    )
    loss = integrate.quad(distribution.cdf, -np.inf, 0, epsabs=1e-12)[0]
    assert row["expected_loss"] == pytest.approx(
        loss, abs=1e-7 * distribution.kwds.get("scale", distribution.args[2])
    )
    with pytest.raises(rf.InputError, match="share this parameter"):
        rf.compare(fit, on="variance")


def test_a_hierarchy_is_integrated_over():
    """With a known mean, the arms are normal and independent given the sd."""
    effects, errors = np.array([18.0, 26.0]), np.array([3.0, 2.0])
    prior = rf.Hierarchy(rf.Normal, mean=20, sd=rf.HalfNormal(scale=4))
    fit = rf.fit(lk.Estimate(), effects, standard_error=errors, by=["A", "B"], prior=prior)
    row = rf.compare(fit, baseline="A").row(1, named=True)

    def below(shift, factor):
        """P(B − factor × A ≤ shift)."""

        def terms(sd):
            share = sd**2 / (sd**2 + errors**2)
            means, sds = 20 + share * (effects - 20), errors * np.sqrt(share)
            weight = stats.norm.pdf([sd, *effects], [0, 20, 20], [4, *np.hypot(sd, errors)]).prod()
            score = (shift - means[1] + factor * means[0]) / np.hypot(sds[1], factor * sds[0])
            return weight * np.array([special.ndtr(score), 1])

        return np.divide(*integrate.quad_vec(terms, 0, 40, epsrel=1e-8)[0])

    assert row["prob_best"] == pytest.approx(1 - below(0, 1), abs=1e-6)
    assert below(row["difference_lower"], 1) == pytest.approx(0.025, abs=1e-6)
    assert below(0, 1 + row["lift_upper"]) == pytest.approx(0.975, abs=1e-6)


def test_a_hierarchy_gives_a_lift_over_a_baseline_that_may_be_negative():
    """Given the sd, the arms are jointly normal."""
    effects, errors = np.array([4.0, 9.0]), np.array([3.0, 2.0])
    prior = rf.Hierarchy(rf.Normal, mean=rf.Normal(mean=0, sd=5), sd=rf.HalfNormal(scale=4))
    fit = rf.fit(lk.Estimate(), effects, standard_error=errors, by=["A", "B"], prior=prior)
    ratios = 1 + np.array(rf.compare(fit, baseline="A").select(LIFT).row(1))

    def terms(sd):
        between = 25 + sd**2 * np.eye(2)
        total = between + np.diag(errors**2)
        gain = between @ np.linalg.inv(total)
        (a, b), ((aa, ab), (_, bb)) = gain @ effects, gain * errors**2

        def given(x):
            score = (ratios * x - b - ab / aa * (x - a)) / np.sqrt(bb - ab**2 / aa)
            return special.ndtr(np.sign(x) * score) * np.exp(-((x - a) ** 2) / 2 / aa)

        below = integrate.quad_vec(given, -20, 30, points=[0])[0] / np.sqrt(2 * np.pi * aa)
        weight = stats.norm.pdf(sd, 0, 4) * stats.multivariate_normal.pdf(effects, cov=total)
        return weight * np.append(below, 1)

    *below, whole = integrate.quad_vec(terms, 0, 30, epsrel=1e-7)[0]
    assert np.divide(below, whole) == pytest.approx(LEVELS, abs=1e-6)


def test_arms_in_different_pools_are_independent():
    fit = visits(
        VISITS.filter(pl.col("variant") != "B"), prior=rf.Hierarchy(rf.Beta), pool="country"
    )
    arms = [fit["NO", variant].posterior.pooled(None) for variant in "AC"]
    row = by_key(rf.compare(fit, "variant"))["NO", "A"]
    assert row["prob_best"] == pytest.approx(rf.prob_greater(*arms), abs=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name the key"),
        ({"across": "varient"}, "did you mean 'variant'"),
        ({"across": "variant", "baseline": "Z"}, "unknown baseline 'Z'"),
        ({"across": "variant", "best": "most"}, "best must be"),
        ({"across": "variant", "on": "rate"}, "unknown parameter"),
        ({"across": "variant", "mass": 95}, "mass must be"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(rf.InputError, match=message):
        rf.compare(visits(), **options)


def test_fits_that_cannot_be_compared():
    for fit, message in [
        (rf.fit(lk.Poisson(), [1, 2]), "with groups"),
        (rf.fit(lk.Poisson(), [1, 2], by=["A", "A"]), "two arms"),
        (rf.fit(lk.Normal(mean=0), [1, 2], by=["A", "B"]), "on="),
    ]:
        with pytest.raises(rf.InputError, match=message):
            rf.compare(fit)


def test_a_bayes_factor_may_set_groups_against_none():
    options = {"values": [3, 9], "trials": 12, "prior": rf.Beta(1, 1)}
    apart, together = (rf.fit(lk.Binomial(), **options, by=by) for by in (["A", "B"], None))
    expected = 2 * special.betaln(4, 10) - special.betaln(13, 13)
    assert rf.log_bayes_factor(apart, together) == pytest.approx(expected)


def test_a_bayes_factor_needs_the_same_rows_and_proper_priors():
    def fit(values, shape=2):
        return rf.fit(lk.Poisson(), values, prior=rf.Gamma(shape=shape, rate=1))

    for other in [1, 2], [1, 2, 4]:
        with pytest.raises(rf.InputError, match="same rows"):
            rf.log_bayes_factor(fit([1, 2, 3]), fit(other))
    with pytest.raises(rf.ImproperError):
        rf.log_bayes_factor(fit([1, 2]), fit([1, 2], shape=0))


def test_a_shared_variance_far_from_zero_still_gives_a_lift():
    values = 1e9 + np.random.default_rng(0).normal(size=20)
    fit = rf.fit(lk.Normal(shared_variance=True), values, by=np.arange(20) % 2)
    row = rf.compare(fit, baseline=0).row(1, named=True)
    assert row["lift_upper"] == pytest.approx(row["difference_upper"] / 1e9, rel=1e-5, abs=0)


def test_a_tail_that_no_data_can_rule_out_does_not_make_the_loss_infinite():
    rng = np.random.default_rng(0)
    fit = rf.fit(lk.NegativeBinomial(), rng.negative_binomial(2, 0.4, 400), by=["A", "B"] * 200)
    table, (a, b) = rf.compare(fit), fit.marginal("rate").sample(200_000, rng=rng).T
    assert table["mean"].to_list() == pytest.approx([a.mean(), b.mean()], abs=0.003)
    losses = [np.maximum(b - a, 0).mean(), np.maximum(a - b, 0).mean()]
    assert table["expected_loss"].to_list() == pytest.approx(losses, abs=0.003)
    assert "ignore a tail" in table["note"][0]
    assert rf.compare(fit, trust_model=True)["expected_loss"].is_infinite().all()
