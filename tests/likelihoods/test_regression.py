"""Regression, against the normal equations in mpmath."""

from functools import reduce

import duckdb
import mpmath as mp
import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.distributions.test_accuracy import sweep
from tests.likelihoods.examples import coefficients

NAMES = ["a", "b", "c"]


def simulate(rows=40, offset=0.0, twin=1.0, noise=1.0, seed=0):
    """`twin` is how far b strays from a."""
    a, b, c, error = np.random.default_rng(seed).normal(size=(4, rows))
    b = a + twin * b
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": a + b - c + noise * error}) + offset


def regress(data, intercept=True, predictors=NAMES, **options):
    return rf.fit(lk.Regression(intercept), "y", predictors=predictors, data=data, **options)


@mp.workdps(90)
def exact(frame, prior, intercept=True):
    """The coefficients, their t scales, the variance's scale, the first row's predictive scale,
    and the evidence if the prior is proper."""
    x = mp.matrix([[1] * intercept + list(row) for row in frame.select(NAMES).rows()])
    y = mp.matrix(frame["y"].to_list())
    m, strength = (mp.matrix(prior.params[name].tolist()) for name in ("mean", "strength"))
    a, b = mp.mpf(prior.params["shape"]), mp.mpf(prior.params["scale"])
    inverse = (strength + x.T * x) ** -1
    mean = inverse * (strength * m + x.T * y)
    shape = a + mp.mpf(x.rows) / 2
    scale = b + (mp.norm(y - x * mean) ** 2 + ((mean - m).T * strength * (mean - m))[0]) / 2
    scales = [mp.sqrt(scale / shape * inverse[i, i]) for i in range(x.cols)]
    spread = mp.sqrt(scale / shape * (1 + (x[0, :] * inverse * x[0, :].T)[0]))
    evidence = b and mp.log(
        mp.sqrt(mp.det(strength) * mp.det(inverse) / (2 * mp.pi) ** x.rows)
        * (mp.gammaprod([shape], [a]) * b**a / scale**shape)
    )
    return (
        np.array(list(mean), float),
        np.array(scales, float),
        *map(float, (scale, spread, evidence)),
    )


def tolerance(frame):
    """1e-14 κ / (1 − R²)"""
    correlations = np.corrcoef(frame.select(*NAMES, "y").to_numpy().T)
    return 1e-14 * np.linalg.cond(correlations[:3, :3]) * np.linalg.inv(correlations)[3, 3]


def assert_exact(fit, frame, rtol):
    """Returns the largest error, as a share of `rtol`."""
    intercept = "intercept" in fit.likelihood.parameters
    mean, scales, scale, _, evidence = exact(frame, fit.prior, intercept)
    distributions = [fit.marginal(name).params for name in fit.likelihood.parameters]
    errors = np.append(
        abs(
            [distribution["scale"] for distribution in distributions] / np.append(scales, scale) - 1
        ),
        abs([distribution["location"] for distribution in distributions[:-1]] - mean)
        / (abs(mean) + scales),
    )
    np.testing.assert_array_less(errors, rtol)
    if evidence:
        assert fit.log_evidence == pytest.approx(evidence, rel=max(rtol, 1e-10))
    return errors.max() / rtol


@sweep(3, 300)
def test_sweep(indices, within):
    for index in indices:
        rng = np.random.default_rng(index)
        offset, twin, noise = 10 ** rng.uniform([-2, -1.5, -1.5], [9, 0, 0])
        frame = simulate(int(rng.integers(8, 80)), offset, twin, noise, seed=index)
        fit = regress(frame, prior=coefficients(4) if index % 2 else None)
        within("regression, share of its allowance", assert_exact(fit, frame, tolerance(frame)))


@pytest.mark.parametrize("offset", [0, 1e4, 1e9])
@pytest.mark.parametrize(("twin", "noise"), [(1, 1), (1e-3, 1), (1, 1e-3)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("proper", [False, True])
def test_accuracy(offset, twin, noise, intercept, proper):
    frame = simulate(offset=offset, twin=twin, noise=noise)
    fit = regress(frame, intercept, prior=coefficients(3 + intercept) if proper else None)
    assert_exact(fit, frame, tolerance(frame))
    spread = exact(frame, fit.prior, intercept)[3]
    rtol = tolerance(frame) + 1e-15 * offset / twin  # the rounding of the new row's distance
    assert fit.predictive(predictors=frame[0])[0].params["scale"] == pytest.approx(spread, rel=rtol)


@pytest.mark.parametrize(
    "route",
    [
        lambda frame: reduce(rf.Fit.merge, map(regress, frame.iter_slices(7))),
        lambda frame: regress(frame[:9]).merge(regress(frame[9:], predictors=["c", "a", "b"])),
        lambda frame: regress(frame[:1]).update(data=frame[1:], predictors=["b", "c", "a"]),
        lambda frame: regress(frame.lazy()),
        lambda frame: regress(duckdb.from_arrow(frame.to_arrow())),
        lambda frame: regress(frame.with_columns(key=1), by="key")[1],
    ],
    ids=["pieces", "reordered", "online", "lazy", "duckdb", "grouped"],
)
def test_every_route_keeps_its_digits_far_from_zero(route):
    frame = simulate(offset=1e9, twin=0.1)
    assert_exact(route(frame), frame, tolerance(frame))


@pytest.mark.parametrize("strength", [1e-3, 1, 1e30])
@pytest.mark.parametrize(("rows", "twin"), [(2, 1), (40, 0), (40, 1e-8)])
def test_a_proper_prior_mends_collinearity(rows, twin, strength):
    frame = simulate(rows, twin=twin)
    prior = rf.NormalInverseGamma(
        mean=[1, 2, 3, 4], strength=strength * np.eye(4), shape=2, scale=1
    )
    assert_exact(regress(frame, prior=prior), frame, 1e-14 * (10 + 200 / strength))


@pytest.mark.parametrize("intercept", [True, False])
def test_a_near_predictor_before_far_ones(intercept):
    frame = simulate().with_columns(pl.col("b") + 1e9, pl.col("c") - 3e8)
    fit = regress(frame, intercept, prior=coefficients(4) if intercept else None)
    expected = exact(frame, fit.prior, intercept)[0]
    np.testing.assert_allclose(fit.posterior.params["mean"][-3:], expected[-3:], rtol=1e-12)


def test_ragged_shuffled_groups_match_least_squares():
    rng = np.random.default_rng(1)
    keys = rng.permutation(np.repeat(np.arange(5), [6, 9, 9, 1024, 2500]))
    frame = simulate(len(keys)).with_columns(key=keys, w=rng.integers(1, 4, len(keys)))
    for weights in None, "w":
        found = np.array(list(regress(frame, by="key", weights=weights).mle.values()))
        for (key,), part in frame.group_by("key"):
            rows = np.repeat(part.select(1.0, *NAMES, "y"), part["w"] if weights else 1, axis=0)
            best, squares, *_ = np.linalg.lstsq(rows[:, :-1], rows[:, -1])
            np.testing.assert_allclose(found[:, key], [*best, *squares / len(rows)], rtol=1e-11)


def test_reference_intervals_are_the_classical_ones():
    frame = simulate()
    line, fit = stats.linregress(frame["a"], frame["y"]), regress(frame, predictors="a")
    assert fit.marginal("a").interval() == pytest.approx(
        stats.t.interval(0.95, 38, line.slope, line.stderr)
    )
    assert fit.marginal("coefficients").marginal(0).params["scale"] == pytest.approx(
        line.intercept_stderr
    )
    assert fit.summary()["parameter"].to_list() == ["intercept", "a", "variance"]


def test_coefficients_are_compared_by_a_contrast():
    frame = simulate(twin=0.1)
    fit, moved = regress(frame), regress(frame.with_columns(b=pl.col("a") + pl.col("b")))
    contrast = fit.posterior.combination([0, 1, -1, 0])
    assert contrast.interval() == pytest.approx(moved.marginal("a").interval())
    with pytest.raises(rf.InputError, match="independent"):
        rf.prob_greater(fit.marginal("a"), fit.marginal("b"))


def test_a_mixture_weighs_each_group_by_its_evidence():
    frame = simulate().with_columns(key=np.arange(40) % 3)
    priors = [coefficients(4), regress(simulate(seed=1)).posterior]
    fit, *parts = (regress(frame, by="key", prior=p) for p in (rf.Mixture(priors), *priors))
    weights = np.exp([part.log_evidence - fit.log_evidence for part in parts]) / 2
    np.testing.assert_allclose(fit.posterior.weights, weights.T)
    mixed, *densities = (each.predictive(predictors=[1, 2, 3]).pdf(0.5) for each in (fit, *parts))
    np.testing.assert_allclose(mixed, (weights * densities).sum(axis=0))


def test_the_flat_posterior_peaks_at_the_mle():
    fit = regress(simulate(), prior=rf.Flat())
    *best, variance = fit.mle.values()
    assert np.argmax(fit.posterior.logpdf(best, variance * np.array([0.999, 1, 1.001]))) == 1


def test_new_predictors_come_in_any_form():
    frame = simulate()
    fit, new = regress(frame), frame[:2]
    matrix = new.select(NAMES).to_numpy()
    expected = fit.predictive(predictors=matrix)
    columns = {name: new[name].to_list() for name in "cab"}
    for given in new, new.to_pandas(), new.to_arrow(), columns, matrix.tolist(), list(matrix.T):
        assert fit.predictive(predictors=given) == expected
    for given in matrix[0], matrix[0].tolist(), new.row(0, named=True):
        assert fit.predictive(predictors=given).interval() == pytest.approx(expected[0].interval())
    line = regress(frame, predictors="a")
    shapes = [line.predictive(predictors=a).batch_shape for a in (1, [1], [1, 2], [[1], [2]])]
    assert shapes == [(), (), (2,), (2,)]
    grouped = regress(frame.with_columns(key=np.arange(40) % 4), by="key")
    assert grouped.predictive(predictors=matrix[:, None]).batch_shape == (2, 4)


def test_a_posterior_far_from_zero_serves_as_a_saved_prior(tmp_path):
    frame = simulate(offset=1e6)
    fit = regress(frame[20:], prior=regress(frame[:20]).posterior)
    fit.save(tmp_path / "fit.parquet")
    for each in fit, rf.load(tmp_path / "fit.parquet"):
        assert each.marginal("b").interval() == pytest.approx(
            regress(frame).marginal("b").interval(), 1e-8
        )


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize(
    ("c", "named"),
    [
        (pl.col("a") * 0.3, "'a', 'c' are"),
        (pl.col("a") - pl.col("b"), "'a', 'b', 'c' are"),
        (pl.lit(0.1), "'intercept', 'c' are"),
    ],
)
@pytest.mark.parametrize("prior", [None, rf.Flat(), rf.Zellner()])
def test_collinear_predictors_are_named(offset, c, named, prior):
    fit = regress(simulate(offset=offset, twin=0.01).with_columns(c=c), prior=prior)
    assert not fit.posterior.is_proper
    for ask in fit.summary, fit.posterior.sample, lambda: fit.marginal("b"), lambda: fit.mle:
        with pytest.raises(rf.ImproperError, match=f"as {named} collinear"):
            ask()


def test_collinearity_without_an_intercept():
    frame = simulate(offset=3)
    with pytest.raises(rf.ImproperError, match="'a', 'c' are collinear"):
        regress(frame.with_columns(c=pl.col("a") * 0.3), intercept=False).summary()
    dummies = frame.with_columns(b=pl.col("b") > 3, c=pl.col("b") <= 3).cast(pl.Float64)
    assert_exact(regress(dummies, intercept=False), dummies, 1e-13)


@pytest.mark.parametrize(("twin", "noise"), [(1e-5, 1), (1, 1e-5), (1e-2, 1e-2)])
def test_past_its_accuracy_it_refuses(twin, noise):
    frame = simulate(twin=twin, noise=noise)
    assert tolerance(frame) > 1e-6
    with pytest.raises(rf.AccuracyError):
        regress(frame).summary()


def test_each_group_gets_its_own_note():
    parts = [simulate(), simulate(3), simulate(twin=0), simulate(noise=0), simulate(twin=1e-5)]
    fit = regress(pl.concat(p.with_columns(key=i) for i, p in enumerate(parts)), by="key")
    summary = fit.summary()
    assert summary["median"].is_not_null().equals(summary["key"] == 0)
    notes = summary.filter(parameter="c")["note"]
    assert notes[0] is None
    for note, cause in zip(
        notes[1:], ["more data", "'a', 'b' are", "fitted exactly", "sixth"], strict=True
    ):
        assert cause in note
    assert np.isfinite(fit.mle["c"]).tolist() == [True, False, False, True, False]


@pytest.mark.parametrize("g", [None, 3.0])
def test_zellner_bayes_factor_and_shrinkage(g):
    frame = simulate(offset=1e6)
    fit, null = (regress(frame, predictors=p, prior=rf.Zellner(g)) for p in (NAMES, []))
    g, least_squares = g or 40, regress(frame).mle
    unexplained = least_squares["variance"] / frame["y"].var(ddof=0)
    # Liang, Paulo, Molina, Clyde and Berger (2008)
    expected = (40 - 4) / 2 * np.log1p(g) - 39 / 2 * np.log1p(g * unexplained)
    assert fit.log_evidence - null.log_evidence == pytest.approx(expected, rel=1e-10)
    assert fit.marginal("b").mean() == pytest.approx((1 - fit.prior_weight) * least_squares["b"])
    assert fit.prior_weight == 1 / (1 + g)


@pytest.mark.parametrize("intercept", [True, False])
def test_zellner_evidence_is_the_integral(intercept):
    x, y = np.array([0.0, 1, 2, 4]), np.array([1.0, 3, 4, 8])
    fit = rf.fit(lk.Regression(intercept), y, predictors=x, prior=rf.Zellner(g=2))
    x = x - intercept * x.mean()
    # An intercept of enormous variance, with its own normaliser taken back out.
    wide = 1e8 * intercept
    shape = np.eye(4) + 2 * np.outer(x, x) / (x @ x) + wide

    def density(log_variance):
        variance = np.exp(log_variance)
        normaliser = np.sqrt(2 * np.pi * wide * variance) if intercept else 1
        return stats.multivariate_normal.pdf(y, cov=variance * shape) * normaliser

    assert fit.log_evidence == pytest.approx(np.log(integrate.quad(density, -5, 20)[0]), abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda f: regress(f.rename({"a": "variance"}), predictors="variance"),
            "'variance' is named",
        ),
        (
            lambda f: regress(f.rename({"a": "intercept"}), False, "intercept"),
            "'intercept' is named",
        ),
        (lambda f: regress(f, predictors=["a", "a"]), "named twice"),
        (lambda f: regress(f, False, []), "needs a predictor"),
        (lambda f: regress(f, prior=coefficients(3)), r"\['intercept', 'a', 'b', 'c'\]"),
        (lambda f: regress(f, prior=rf.fit(lk.Normal(), [1, 2]).posterior), "vector mean"),
        (lambda f: rf.fit(lk.Normal(), f["y"], prior=coefficients(1)), "prior"),
        (lambda f: rf.fit(lk.Normal(), f["y"], prior=rf.Zellner()), "for a Regression"),
        (lambda f: regress(f).merge(regress(f, predictors="a")), "different likelihoods"),
        (lambda f: regress(f).predictive(), "needs predictors="),
        (lambda f: regress(f).predictive(predictors=[1, 2]), "not 2 unnamed"),
        (lambda f: regress(f).predictive(predictors=[1, 2, np.nan]), "finite"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rf.InputError, match=message):
        call(simulate())


def test_a_row_of_a_pandas_frame_is_matched_by_its_labels():
    data = simulate().to_pandas()
    fit, row = regress(data), data.iloc[0]
    expected = fit.predictive(predictors=row[NAMES].to_list())
    assert fit.predictive(predictors=row[["c", "y", "a", "b"]]) == expected
    updated = fit.update(row["y"], predictors=row[["c", "a", "b"]])
    assert updated.mle == pytest.approx(fit.update(data=data[:1]).mle, rel=1e-12)


@pytest.mark.parametrize("by", [None, "key"])
@pytest.mark.parametrize("lazy", [pl.DataFrame.lazy, lambda f: duckdb.from_arrow(f.to_arrow())])
def test_a_wide_lazy_table_is_reduced_in_batches(monkeypatch, lazy, by):
    monkeypatch.setattr("raiffa.sufficient.batches._VALUES_AT_ONCE", 1500)
    names = [f"x{i}" for i in range(20)]
    data = pl.DataFrame(np.random.default_rng(1).normal(1e3, 1, (200, 21)), schema=[*names, "y"])
    data = data.with_columns(key=pl.Series(["a", None] * 100), x0=data["x0"].scatter(150, None))
    found, whole = (regress(table, predictors=names, by=by) for table in (lazy(data), data))
    assert found.groups == whole.groups
    assert np.sum(found.statistics["n_missing"]) == 1
    assert found.summary()["upper"].to_list() == pytest.approx(whole.summary()["upper"], rel=1e-9)
    assert np.sum(regress(lazy(data.clear()), predictors=names, by=by).statistics["n"]) == 0
    with pytest.raises(rf.DataError, match="'x3' must be finite, but 199 rows"):
        regress(lazy(data.with_columns(x3=np.inf)), predictors=names, by=by)


def test_too_few_rows_are_named_as_the_cause():
    with pytest.raises(rf.ImproperError, match="too few rows for 3 coefficients"):
        rf.fit(lk.Regression(), [1, 2, 4], predictors=[[0, 1], [1, 5], [3, 2]]).summary()
