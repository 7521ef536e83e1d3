"""How often `compare` is wrong where there is no effect, and what it does about wrong models."""

import re
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.cli.conftest import EXAMPLES

FORMAT_1 = Path(__file__).parents[1] / "saving" / "fixtures" / "format-1"
LIFT = ["lift_lower", "lift", "lift_upper"]


def counts(rng, is_treated, dispersions, mean=3):
    p = 1 / np.take(dispersions, is_treated)
    return {"values": rng.negative_binomial(mean * p / (1 - p), p)}


def users_over_days(rng, size, unlike=True):
    days = rng.geometric(0.2, size)
    return {"values": rng.poisson(rng.gamma(2, days / 2) if unlike else days), "exposure": days}


def users_with_trials(rng, size):
    trials = rng.geometric(1 / 8, size)
    return {"values": rng.binomial(trials, rng.beta(1, 5, size)), "trials": trials}


def censored_lives(rng, size):
    life, end = rng.lognormal(2, 1.5, size), rng.uniform(0, 120, size)
    return {"values": np.minimum(life, end), "censored": life > end}


def discordant_estimates(rng, size):
    error = rng.uniform(0.5, 1.5, size)
    return {"values": rng.normal(20, np.hypot(error, 1)), "standard_error": error}


def revenue(rng, size):
    return {"values": (rng.random(size) < 0.2) * rng.lognormal(3, 1.5, size)}


# Each has a likelihood, the arms' sizes, and its rows as a function of a generator and their arms.
HONEST = {
    "Poisson": (lk.Poisson(), (200, 200), lambda r, arm: users_over_days(r, arm.size, False)),
    "rare events": (lk.Poisson(), (300, 300), lambda r, arm: {"values": r.poisson(0.03, arm.size)}),
    "Exponential": (
        lk.Exponential(),
        (150, 150),
        lambda r, a: {"values": r.exponential(9, a.size)},
    ),
    "Normal": (lk.Normal(), (100, 100), lambda r, arm: {"values": r.normal(50, 10, arm.size)}),
}
WRONG = {
    "Poisson, 5 times the variance": (lk.Poisson(), (200, 200), lambda r, a: counts(r, a, [5, 5])),
    "Poisson, ten rows an arm": (lk.Poisson(), (10, 10), lambda r, a: counts(r, a, [5, 5], 40)),
    "Poisson, a wilder small arm": (lk.Poisson(), (50, 450), lambda r, a: counts(r, a, [5, 1.5])),
    "Poisson, unlike users": (lk.Poisson(), (300, 300), lambda r, a: users_over_days(r, a.size)),
    "Binomial, unlike users": (
        lk.Binomial(),
        (300, 300),
        lambda r, a: users_with_trials(r, a.size),
    ),
    "Exponential, censored": (lk.Exponential(), (300, 300), lambda r, a: censored_lives(r, a.size)),
    "Estimate": (lk.Estimate(), (40, 40), lambda r, arm: discordant_estimates(r, arm.size)),
    "Normal, a 5% holdout": (lk.Normal(), (150, 2850), lambda r, arm: revenue(r, arm.size)),
}


def null_experiments(scenario, runs):
    """The chance that B beats A in each run: by default, and with the model trusted."""
    likelihood, sizes, rows = scenario
    arm = np.tile(np.repeat([0, 1], sizes), runs)
    keys = {"run": np.arange(runs).repeat(sum(sizes)), "arm": arm}
    fit = rf.fit(likelihood, **rows(np.random.default_rng(0), arm), by=keys)
    tables = (rf.compare(fit, "arm", baseline=0, trust_model=trust) for trust in (False, True))
    return [table["prob_beats_baseline"][1::2].to_numpy() for table in tables]


def false_calls(chances):
    return np.mean(~(abs(chances - 0.5) <= 0.475))


def margin(share, runs):
    return 3 * np.sqrt(share * (1 - share) / runs)


RUNS = pytest.mark.parametrize("runs", [500, pytest.param(8000, marks=pytest.mark.accuracy)])


@RUNS
@pytest.mark.parametrize("name", HONEST)
def test_rows_that_agree_with_the_model_are_nearly_always_left_alone(name, runs):
    default, trusting = null_experiments(HONEST[name], runs)
    changed = np.mean(abs(default - trusting) > 1e-8)
    print(f"{name}: {false_calls(default):.1%} false, {changed:.1%} changed")
    assert false_calls(default) == pytest.approx(0.05, abs=margin(0.05, runs))
    assert changed < 0.053 + margin(0.053, runs)


@RUNS
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_model_makes_few_false_calls_unless_it_is_trusted(name, runs):
    default, trusting = map(false_calls, null_experiments(WRONG[name], runs))
    print(f"{name}: {default:.1%} false, and {trusting:.1%} if trusted")
    assert 0.04 - margin(0.04, runs) < default < 0.07 + margin(0.07, runs) < trusting


def sandwich(log_density, theta):
    """Σ score² / information at the maximum, by differences, from each row's log density."""
    found = optimize.minimize_scalar(
        lambda t: -log_density(t).sum(), bounds=theta, options={"xatol": 1e-10}
    )
    below, at, above = (log_density(found.x * (1 + step)) for step in (-1e-4, 0, 1e-4))
    return np.sum(((above - below) / 2) ** 2) / np.sum(2 * at - above - below)


_rng = np.random.default_rng(5)
SIZE = 3000
SKEWED, SIZES = _rng.lognormal(0, 0.8, SIZE), _rng.integers(1, 20, SIZE)
COUNTS, ANGLES = _rng.binomial(SIZES, _rng.beta(1, 3, SIZE)), _rng.vonmises(1, 2, SIZE)
IS_CUT, WIDE = SKEWED > 3, (0.01, 30)
FLAT = {"prior": rf.Gamma(shape=1, rate=0.1)}
MODELS = [
    (
        lk.Poisson(),
        COUNTS,
        {"exposure": SIZES},
        lambda t: stats.poisson.logpmf(COUNTS, t * SIZES),
        WIDE,
    ),
    (
        lk.Binomial(),
        COUNTS,
        {"trials": SIZES},
        lambda t: stats.binom.logpmf(COUNTS, SIZES, t),
        (0.01, 0.99),
    ),
    (lk.Geometric(start=0), COUNTS, {}, lambda t: stats.geom.logpmf(COUNTS + 1, t), (0.01, 0.99)),
    (
        lk.NegativeBinomial(successes=3),
        COUNTS,
        {},
        lambda t: stats.nbinom.logpmf(COUNTS, 3, t),
        (0.01, 0.99),
    ),
    (
        lk.Exponential(),
        SKEWED,
        {"censored": IS_CUT},
        lambda t: ~IS_CUT * np.log(t) - t * SKEWED,
        WIDE,
    ),
    (lk.Gamma(shape=2.5), SKEWED, {}, lambda t: stats.gamma.logpdf(SKEWED, 2.5, scale=1 / t), WIDE),
    (lk.Gamma(rate=2), SKEWED, FLAT, lambda t: stats.gamma.logpdf(SKEWED, t, scale=0.5), WIDE),
    (lk.Laplace(location=1), SKEWED, {}, lambda t: stats.laplace.logpdf(SKEWED, 1, t), WIDE),
    (lk.Normal(mean=1), SKEWED, {}, lambda t: stats.norm.logpdf(SKEWED, 1, t), WIDE),
    (lk.Normal(sd=0.5), SKEWED, {}, lambda t: stats.norm.logpdf(SKEWED, t, 0.5), WIDE),
    (
        lk.Estimate(),
        SKEWED,
        {"standard_error": SIZES**-0.5},
        lambda t: stats.norm.logpdf(SKEWED, t, SIZES**-0.5),
        WIDE,
    ),
    (
        lk.VonMises(concentration=5),
        ANGLES,
        {},
        lambda t: stats.vonmises.logpdf(ANGLES, 5, t),
        (0.1, 2),
    ),
    (
        lk.VonMises(direction=0.5),
        ANGLES,
        FLAT,
        lambda t: stats.vonmises.logpdf(ANGLES, t, 0.5),
        WIDE,
    ),
]


@pytest.mark.parametrize(
    ("model", "x", "options", "density", "ends"), MODELS, ids=[repr(m[0]) for m in MODELS]
)
def test_the_dispersion_is_the_sandwich_estimate(model, x, options, density, ends):
    found = rf.fit(model, x, **options).check()["dispersion"].item()
    # The estimate allows for the one degree of freedom that the maximum takes.
    assert found == pytest.approx(sandwich(density, ends) * SIZE / (SIZE - 1), rel=3e-4)


@pytest.mark.parametrize(
    ("text", "density"),
    [
        ("t * exp(-t*x)", lambda t: np.log(t) - t * SKEWED),
        ("t**2 / (1 + t) * (1 + x) * exp(-t*x)", lambda t: np.log(t * t / (1 + t)) - t * SKEWED),
    ],
)
def test_a_derived_likelihood_has_a_dispersion(text, density):
    model = rf.derive(text, support="(0, inf)", learn={"t": "(0, inf)"}).likelihood
    found = rf.fit(model, SKEWED, **FLAT).check()["dispersion"].item()
    assert found == pytest.approx(sandwich(density, WIDE), rel=1e-3)


def test_a_model_that_keeps_its_rows_has_a_dispersion():
    def density(t):
        return np.where(IS_CUT, stats.norm.logsf(x, t, 0.5), stats.norm.logpdf(x, t, 0.5))

    x = np.minimum(SKEWED, 3)
    found = rf.fit(lk.Normal(sd=0.5), x, censored=IS_CUT).check()["dispersion"].item()
    assert found == pytest.approx(sandwich(density, WIDE), rel=1e-3)


@pytest.mark.parametrize(
    ("model", "x", "options"),
    [
        (lk.Poisson(), 3 * COUNTS, {"exposure": SIZES}),
        (lk.Binomial(), COUNTS, {"trials": SIZES}),
        (lk.Exponential(), SKEWED**2, {"censored": IS_CUT}),
        (lk.Normal(sd=0.1), SKEWED, {}),
    ],
    ids=["Poisson", "Binomial", "Exponential", "Normal"],
)
def test_the_model_that_a_note_advises_takes_the_same_rows(model, x, options):
    rows = {name: column[:400] for name, column in {"values": x, **options}.items()}
    note = rf.fit(model, **rows).summary()["note"].item()
    advised = getattr(lk, re.search(r"\((\w+)\(\)", note)[1])
    summary = rf.fit(advised(), **rows).summary()
    assert not summary["median"].has_nulls()
    assert not summary["note"].str.contains("overdispersed").any()


def test_each_arm_takes_the_larger_of_its_own_dispersion_and_the_pooled_one():
    x = np.array([[0, 30, 2, 28], [10, 19, 12, 23]]).repeat(5, axis=1)
    own = x.var(axis=1, ddof=1) / x.mean(axis=1)
    fit = rf.fit(
        lk.Poisson(), x.ravel(), by=np.repeat([0, 1], 20), prior=rf.Gamma(shape=30, rate=2)
    )
    table, factor = rf.compare(fit), np.maximum(own, own.mean())
    np.testing.assert_allclose(table["dispersion"], own)
    expected = stats.gamma(30 + x.sum(axis=1) / factor, scale=1 / (2 + 20 / factor))
    np.testing.assert_allclose(table["median"], expected.median())
    assert f"{own.mean():.3g} times" in table["note"][1]
    trusting = rf.compare(fit, trust_model=True)
    np.testing.assert_allclose(trusting["median"], fit.posterior.median())
    assert "too narrow" in trusting["note"][0]


def test_only_a_skewed_segment_is_corrected_whatever_its_origin():
    x = np.concatenate(
        [SKEWED[:400], stats.norm.ppf(np.arange(1, 401) / 401).reshape(-1, 2).T.ravel()]
    )
    rows = pl.DataFrame({"x": x, "segment": np.repeat([0, 1], 400), "arm": np.arange(800) % 2})
    tables = []
    for origin in (0, 1e8):
        data = duckdb.from_arrow(rows.with_columns(pl.col("x") + origin).to_arrow())
        fit = rf.fit(lk.Normal(), "x", data=data, by=["segment", "arm"])
        tables.append(rf.compare(fit, "arm"))
        shifts = tables[-1]["median"] - fit.marginal("mean").median()
        assert (shifts[:2] > 1e-3).all() and (shifts[2:].abs() < 1e-7).all()  # noqa: PT018
    np.testing.assert_allclose(*(table["prob_best"] for table in tables), atol=1e-6)
    assert [note and "skewed" in note for note in tables[0]["note"]] == [True, True, None, None]


@pytest.mark.parametrize("model", [lk.LogNormal(), lk.Hurdle(lk.LogNormal())], ids=repr)
def test_an_expected_value_that_rests_on_a_shape_is_refused_with_ways_on(model):
    fit = rf.fit(model, SKEWED[:60], by=["A", "B"] * 30)
    with pytest.raises(rf.InputError, match=r"experiment.*mean_log.*trust_model"):
        rf.compare(fit)
    assert rf.compare(fit, on="mean_log")["prob_best"].sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["spend", "spend (USD)"])
def test_many_blanks_are_refused_with_two_readings_that_work(name):
    rows = pl.DataFrame({name: [*SKEWED[:140], *[None] * 60], "arm": ["A", "B"] * 100})
    fit = rf.fit(lk.Normal(), name, data=rows, by="arm")
    with pytest.raises(rf.DataError, match="30 of the 100 rows of 'A'") as refusal:
        rf.compare(fit)
    filled, where = str(refusal.value).split('"')[1::2]
    assert rf.compare(rf.fit(lk.Normal(), filled, data=rows, by="arm"))["n"][0] == 100
    assert rf.compare(rf.fit(lk.Normal(), name, data=rows, by="arm", where=where))["n"][0] == 70
    assert rf.compare(fit, trust_model=True)["n_missing"][0] == 30
    assert rf.compare(rf.fit(lk.Normal(), name, data=rows[:170], by="arm"))["n_missing"][0] == 15


@pytest.mark.parametrize("keys", [["A", "B", None, " "], [1.0, 2.0, np.nan, None]])
def test_rows_with_no_arm_are_left_out_and_counted(keys):
    table = rf.compare(rf.fit(lk.Poisson(), [3, 4, 90, 70], by=keys, weights=[1, 1, 5, 2]))
    assert table["prob_best"].equals(
        rf.compare(rf.fit(lk.Poisson(), [3, 4], by=keys[:2]))["prob_best"]
    )
    assert "7 rows with no arm" in table["note"][0]


@pytest.mark.parametrize(
    ("model", "x"), [(lk.Poisson(), 5), (lk.Bernoulli(), 0.1), (lk.Normal(sd=1), 5)], ids=repr
)
def test_an_arm_that_discounting_has_starved_is_noted(model, x):
    fit = rf.fit(model, rf.Moments(n=[50, 50], mean=x), by=["fed", "starved"]).discount(1e-4)
    fit = fit.update(rf.Moments(n=[200], mean=x), by=["fed"])
    assert ["default prior" in (note or "") for note in rf.compare(fit)["note"]] == [False, True]


def test_a_fit_of_format_1_uses_what_it_kept_and_says_so(tmp_path):
    ships, old = pl.read_csv(EXAMPLES / "ships.csv"), rf.load(FORMAT_1 / "ships.parquet")
    x, months = ships.filter(type="B")["incidents", "months"].drop_nulls().to_numpy().T
    x, expected = x[months > 0], months[months > 0] * x.sum() / months.sum()
    pearson = np.sum((x - expected) ** 2 / expected) / (len(x) - 1)
    row = rf.compare(old).row(1, named=True)
    assert row["dispersion"] == pytest.approx(pearson, rel=0.05)
    assert "format 1" in row["note"]
    old.update(data=ships.filter(type="B")).save(tmp_path / "new.parquet")
    row = rf.compare(rf.load(tmp_path / "new.parquet")).row(1, named=True)
    assert row["dispersion"] > 5 and "format 1" in row["note"]  # noqa: PT018
    for name in ("censored", "normal"):
        assert "not checked" in rf.compare(rf.load(FORMAT_1 / f"{name}.parquet"))["note"][0]
