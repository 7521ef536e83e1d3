"""Estimates from one scan, against the same methods applied to the units themselves."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import raiffa as rf
from raiffa.experiments.estimates import Layout, estimate


@pytest.fixture
def units():
    rng, n = np.random.default_rng(0), 600
    x, z, visits = rng.gamma(2, 3, n), rng.normal(size=n), 1.0 + rng.poisson(2, n)
    is_treated = rng.random(n) < 0.4
    y = visits * (2 + (0.5 + 0.2 * is_treated) * x + z) + rng.lognormal(1, 1, n)
    columns = {"arm": np.where(is_treated, "B", "A"), "week": rng.integers(0, 3, n)}
    return pl.DataFrame(columns | {"y": y, "x": x, "z": z, "visits": visits})


def run(rows, metric="y", **options):
    options = {"split": {"A": 0.6, "B": 0.4}} | options
    return rf.experiment(
        rows, across="arm", baseline="A", unit=None, metrics={"m": metric}, **options
    )


def estimates(rows, metric="y", **options):
    scan = run(rows, metric, **options).scan
    return estimate(scan.moments["m"], Layout(scan.keys, scan.strata, "A"))


def arms(rows):
    return [rows.filter(arm=arm) for arm in "AB"]


def regress(arm, everyone, covariates, outcome):
    """The intercept at the covariates' overall mean, its leverage, and the residuals."""
    centred = [arm[x].fill_null(everyone[x].mean()) - everyone[x].mean() for x in covariates]
    design = np.column_stack([np.ones(len(arm)), *centred])
    fitted = np.linalg.lstsq(design, outcome)[0]
    return fitted[0], np.linalg.inv(design.T @ design)[0, 0], outcome - design @ fitted


def about_shared_slopes(arm, everyone, covariates, outcome):
    """An arm's residuals in a regression with an intercept for each arm, and common slopes."""
    columns = [everyone[x].fill_null(everyone[x].mean()) for x in covariates]
    design = np.column_stack([everyone["arm"] == "A", everyone["arm"] == "B", *columns]) * 1.0
    residuals = outcome - design @ np.linalg.lstsq(design, outcome)[0]
    return residuals[(everyone["arm"] == arm["arm"][0]).to_numpy()]


def pooled_skewness(residuals):
    return sum(np.sum(e**3) for e in residuals) / sum(len(e) * e.std() ** 3 for e in residuals)


@pytest.mark.parametrize("covariates", [[], ["x"], ["x", "z"]])
@pytest.mark.parametrize("is_ratio", [False, True])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_each_arm_is_its_own_regression(units, covariates, is_ratio, has_gaps):
    if has_gaps:
        units = units.with_columns(
            x=pl.when(pl.col("visits") != 2).then("x"), z=pl.when(pl.col("week") > 0).then("z")
        )
    found = estimates(
        units, rf.Metric("y", per="visits" if is_ratio else None, covariates=covariates)
    )
    residuals = []
    for i, arm in enumerate(arms(units)):
        y, d = arm["y"].to_numpy(), arm["visits"].to_numpy() if is_ratio else np.ones(len(arm))
        top, bottom = (regress(arm, units, covariates, each)[0] for each in (y, d))
        _, leverage, _ = regress(arm, units, covariates, y)
        linearised = (units["y"] - top / bottom * (units["visits"] if is_ratio else 1)) / bottom
        e = about_shared_slopes(arm, units, covariates, linearised.to_numpy())
        df = len(arm) - 1 - len(covariates)
        assert found.mean[i] == pytest.approx(top / bottom, rel=1e-11)
        assert found.variance[i] == pytest.approx(e @ e / df * leverage, rel=1e-9)
        assert found.df[i] == pytest.approx(df)
        residuals.append(e)
    assert found.skew * np.sqrt(found.n) == pytest.approx(pooled_skewness(residuals), rel=1e-8)


def test_a_small_skewed_arm_keeps_its_own_slopes_and_allows_for_their_error(units, monkeypatch):
    units = units.with_columns(y=pl.col("y") + (pl.col("z") * 1.5).exp() * 10)
    found = estimates(units, rf.Metric("y", covariates=["x"]))
    design = np.column_stack([units["arm"] == "A", units["arm"] == "B", units["x"]]) * 1.0
    design[:, 2] -= design[:, 2].mean()
    shared = np.linalg.lstsq(design, units["y"])[0][:2]
    own = np.linalg.lstsq(np.hstack([design[:, :2], design[:, :2] * design[:, 2:]]), units["y"])[0]
    assert found.mean == pytest.approx(own[:2])
    monkeypatch.setattr("raiffa.experiments.estimates._MOST_SKEW_FOR_SOUND_SLOPES", np.inf)
    plain = estimates(units, rf.Metric("y", covariates=["x"]))
    assert found.variance - plain.variance == pytest.approx((own[:2] - shared) ** 2)


def test_strata_are_weighted_by_their_share_of_all_units(units):
    found = estimates(units, strata="week")
    weights = np.bincount(units["week"]) / len(units)
    for i, arm in enumerate(arms(units)):
        strata = [arm.filter(week=week)["y"] for week in range(3)]
        n = np.array([len(y) for y in strata])
        parts = weights**2 * [y.var() for y in strata] / n
        assert found.mean[i] == pytest.approx(weights @ [y.mean() for y in strata])
        assert found.variance[i] == pytest.approx(parts.sum())
        assert found.df[i] == pytest.approx(parts.sum() ** 2 / np.sum(parts**2 / (n - 1)))


def test_a_covariate_that_the_strata_fix_changes_nothing(units):
    plain = estimates(units, strata="week")
    adjusted = estimates(units, rf.Metric("y", covariates=["week"]), strata="week")
    assert np.allclose(plain, adjusted, rtol=1e-9)


@pytest.mark.parametrize("extra", [["x + 0"], ["2 * x - 7"], ["0.1"], ["0.3 * x", "1", "x / 3"]])
def test_constant_and_repeated_covariates_are_passed_over(units, extra):
    one, more = (estimates(units, rf.Metric("y", covariates=["x", *c])) for c in ([], extra))
    assert np.allclose(one[:-3], more[:-3], rtol=1e-8)


@pytest.mark.parametrize(("y", "x"), [("y + 1e9", "x + 1e9"), ("y", "1e12 * x"), ("y", "x / 1e12")])
def test_offsets_and_scales_cost_no_digits(units, y, x):
    plain, moved = (estimates(units, rf.Metric(a, covariates=[b])) for a, b in [("y", "x"), (y, x)])
    assert np.diff(moved.mean) == pytest.approx(np.diff(plain.mean), rel=1e-5)
    assert moved.variance == pytest.approx(plain.variance, rel=1e-5)


def test_segments_are_read_out_by_themselves(units):
    metric = rf.Metric("y", per="visits", covariates=["x"])
    together = run(units, metric, by="week").table.filter(week=1).drop("week")
    alone = run(units.filter(week=1), metric).table
    for name in ("value", "lift_lower", "prob_best", "log_bayes_factor"):
        assert together[name][1] == pytest.approx(alone[name][1], rel=1e-7)


def test_a_binary_metric_has_its_beta_posterior(units):
    table = run(units, "y > 20").table
    a, b = (
        stats.beta(0.5 + (arm["y"] > 20).sum(), 0.5 + (arm["y"] <= 20).sum()) for arm in arms(units)
    )
    beats = integrate.quad(lambda p: b.pdf(p) * a.cdf(p), 0, 1, points=[b.mean()])[0]
    assert table["value"].to_list() == pytest.approx([a.median(), b.median()])
    assert table["prob_beats_baseline"][1] == pytest.approx(beats, abs=1e-8)


@pytest.mark.parametrize(
    "prior", [None, stats.t(3, 0.02, 0.05), rf.Laplace(location=0, scale=0.03)]
)
@pytest.mark.parametrize("guardrail", [None, 0.05])
def test_the_bayes_factor_is_the_integral_of_the_likelihood(units, prior, guardrail):
    row = run(units, rf.Metric("y", guardrail=guardrail), prior=prior).table.row(1, named=True)
    a, b = (arm["y"] for arm in arms(units))
    pooled = ((len(a) - 1) * a.var() + (len(b) - 1) * b.var()) / (len(units) - 2)
    error = np.sqrt(sum(max(y.var(), pooled) / len(y) / y.mean() ** 2 for y in (a, b)))
    assert [row["log_lift"], row["log_lift_se"]] == pytest.approx(
        [np.log(b.mean() / a.mean()), error]
    )

    density, null = (prior or stats.norm(0, 0.1)).pdf, np.log(1 - (guardrail or 0))
    likelihood = stats.norm(row["log_lift"], error).pdf
    evidence = integrate.quad(lambda t: likelihood(null + t) * density(t), -1, 1, points=[0])[0]
    assert row["log_bayes_factor"] == pytest.approx(np.log(evidence / likelihood(null)), abs=1e-6)


def test_a_normal_prior_shrinks_the_lift_by_its_precision(units):
    metrics = {"shrunk": rf.Metric("y", best="lowest"), "plain": rf.Metric("y", best="lowest")}
    prior = {"shrunk": rf.Normal(mean=0, sd=0.04)}
    table = rf.experiment(
        units, across="arm", baseline="A", unit=None, metrics=metrics, prior=prior
    ).table
    shrunk, plain = table.filter(arm="B").iter_rows(named=True)
    x, error = plain["log_lift"], plain["log_lift_se"]
    weight = 0.04**2 / (0.04**2 + error**2)
    posterior = stats.norm(weight * x, np.sqrt(weight) * error)
    assert shrunk["lift_upper"] == pytest.approx(np.expm1(posterior.ppf(0.975)))
    assert shrunk["prob_beats_baseline"] == pytest.approx(posterior.cdf(0))
    assert plain["lift"] == pytest.approx(np.expm1(x), abs=0.003)


def test_a_hierarchy_shrinks_lifts_but_leaves_the_evidence(units):
    plain, shrunk = (run(units, by="week", shrink=s).table.filter(arm="B") for s in (False, True))
    alone = rf.fit(
        rf.likelihoods.Estimate(),
        "log_lift",
        standard_error="log_lift_se",
        data=plain,
        by="week",
        prior=rf.Hierarchy(rf.Normal),
    )
    assert shrunk["lift"].to_numpy() == pytest.approx(np.expm1(alone.posterior.median()))
    assert shrunk["log_bayes_factor"].to_list() == pytest.approx(plain["log_bayes_factor"])
    assert shrunk["verdict"].equals(plain["verdict"])


def test_planning_takes_the_segments_as_one(units):
    metric = rf.Metric("y", covariates=["x"])
    baseline = arms(units)[0]
    mean, _, _ = regress(baseline, units, ["x"], baseline["y"].to_numpy())
    e = about_shared_slopes(baseline, units, ["x"], units["y"].to_numpy())
    z = stats.norm.ppf(0.975) + stats.norm.ppf(0.9)
    needed = 2 * z**2 * (e @ e / (len(e) - 2)) / (0.02 * mean) ** 2
    for result in (run(units, metric), run(units, metric, by="visits > 2")):
        assert result.sample_size("m", lift=-0.02, power=0.9) == np.ceil(needed)
        assert result.detectable_lift("m", n=needed, power=0.9) == pytest.approx(0.02)
