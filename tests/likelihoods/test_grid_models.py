"""The models on a grid, against brute-force quadrature, simulation and published estimates."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.inference import dispersion
from tests.cli.conftest import EXAMPLES
from tests.likelihoods.reference import each_model

FANS = {"values": "hours", "events": "failed", "data": EXAMPLES / "genfan.csv"}
COUNTED = {"values": "hours", "events": "event == 'Failed'", "weights": "count"}
SHIPS = {"values": "incidents", "exposure": "months", "data": EXAMPLES / "ships.csv"}
CRACKS = {"values": "last_sound", "upper": "found_cracked", "weights": "count"}
CRACKS["data"] = EXAMPLES / "cracks.csv"
DEVICES = {"predictors": ["11605 / (celsius + 273.15)"], "data": EXAMPLES / "device_a.csv"}
BIOASSAY = {"values": "deaths", "trials": "animals", "predictors": ["dose"]}
BIOASSAY["data"] = EXAMPLES / "bioassay.csv"


@each_model
@pytest.mark.parametrize(
    "size", [7, *(pytest.param(n, marks=pytest.mark.accuracy) for n in (1, 3))]
)
def test_evidence_and_posterior_match_quadrature(model, size):
    rng = np.random.default_rng(size)
    rows = model.simulate([prior.median() for prior in model.priors.values()], size, rng)
    fit, expected = model.fit(rows), model.log_integral(rows)
    assert fit.log_evidence == pytest.approx(expected, abs=1e-6)
    point = fit.marginal(next(iter(model.priors))).ppf(0.3)
    below = model.log_integral(rows, point)
    assert np.exp(below - expected) == pytest.approx(0.3, abs=1e-6)


@pytest.mark.accuracy
@each_model
def test_ranks_of_parameters_drawn_from_the_prior_are_uniform(model):
    """Simulation-based calibration (Talts et al., 2018), with each replicate as a group."""
    replicates, size, rng = 150 if len(model.priors) < 3 else 60, 10, np.random.default_rng(0)
    if "sqrt" in repr(model.likelihood):
        replicates = 30  # Its survival function is itself a quadrature.
    truths = {name: prior.sample(replicates, rng=rng) for name, prior in model.priors.items()}
    rows = model.simulate([each.repeat(size) for each in truths.values()], replicates * size, rng)
    fit = model.fit(rows, by=np.arange(replicates).repeat(size))
    for name, truth in truths.items():
        assert stats.kstest(fit.marginal(name).cdf(truth), "uniform").pvalue > 1e-3, name


@pytest.mark.parametrize(
    ("likelihood", "rows", "expected"),
    [
        (lk.Weibull(), FANS, [1.05845, 26296.8]),
        (lk.LogLogistic(), FANS, [1.13592, 21166.1]),
        (lk.LogNormal(), FANS, [10.1433, 2.82112]),
        (lk.Weibull(), FANS | {"entry": "hours / 4 if hours > 3000 else 0"}, [0.735352, 31757.1]),
        (lk.Weibull(), COUNTED | {"data": EXAMPLES / "bearing_cage.csv"}, [2.03532, 11792.2]),
        (lk.Weibull(), CRACKS, [1.48477, 2182]),
        (lk.LogNormal(), COUNTED | DEVICES, [-13.4686, 0.627853, 0.956137]),
        (lk.Binomial(), BIOASSAY, [0.84658, 7.74882]),
        (lk.Poisson(), SHIPS | {"predictors": ["year"]}, [-11.2038, 0.0772335]),
        (lk.NegativeBinomial(), SHIPS, [0.00328594, 2.9232]),
    ],
)
def test_estimates_match_those_of_other_programs(likelihood, rows, expected):
    """The figures are those of lifelines for lifetimes, and of statsmodels for counts."""
    assert list(rf.fit(likelihood, **rows).mle.values()) == pytest.approx(expected, rel=2e-4)


def test_an_overdispersed_regression_is_noted():
    noted = rf.fit(lk.Poisson(), **SHIPS, predictors=["period"]).summary()["note"][0]
    assert "overdispersed" in noted
    assert "NegativeBinomial()" in noted
    rng = np.random.default_rng(0)
    dose = rng.normal(size=3000)
    counts, groups = rng.poisson(np.exp(1 + dose)), np.arange(3000) // 30
    fit = rf.fit(lk.Poisson(), counts, predictors={"dose": dose}, by=groups)
    found = dispersion.estimate(fit.likelihood, fit.statistics)
    assert found.value.mean() == pytest.approx(1, abs=0.1)


def test_a_whole_number_parameter_without_sufficient_statistics():
    d = rf.derive(
        "C(N,x) * 0.3^x * 0.7^(N-x)", support="{0, 1, ..., N}", learn={"N": "{1, 2, ...}"}
    )
    rows, sizes = np.array([3, 5, 2, 4]), np.arange(1, 200)
    fit = rf.fit(d.likelihood, rows, prior=rf.Poisson(12) + 1)
    joint = stats.binom(sizes[:, None], 0.3).pmf(rows).prod(axis=1) * stats.poisson(12).pmf(
        sizes - 1
    )
    assert fit.log_evidence == pytest.approx(np.log(joint.sum()))
    assert fit.posterior.mean() == pytest.approx(np.average(sizes, weights=joint))
    with pytest.raises(rf.InputError, match="separate values"):
        rf.fit(d.likelihood, rows, prior=rf.Gamma(shape=9, rate=1))


def test_a_typed_weibull_has_the_formulas_of_the_built_in_one():
    density, positive = "k / s * (x / s)^(k - 1) * exp(-(x / s)^k)", "(0, inf)"
    typed = rf.derive(density, support=positive, learn={"k": positive, "s": positive})
    prior = {"k": rf.LogNormal(mean_log=0, sd_log=1), "s": rf.Gamma(shape=0, rate=0)}
    fit, built_in = rf.fit(typed.likelihood, **FANS, prior=prior), rf.fit(lk.Weibull(), **FANS)
    for formula in "quantile(0.1)", "survival(8000)":
        points = built_in.marginal(formula).ppf([0.05, 0.9])
        assert fit.marginal(formula).cdf(points) == pytest.approx([0.05, 0.9], abs=1e-6)


def test_the_chance_of_a_large_count_averages_to_the_predictive():
    fit = rf.fit(lk.NegativeBinomial(), [0, 3, 1, 7, 2, 0, 4, 12, 1, 2, 5, 3])
    assert fit.marginal("survival(5)").mean() == pytest.approx(fit.predictive().sf(5), abs=1e-6)


def test_censoring_under_a_shared_variance_is_refused_with_a_model_that_takes_it():
    arms, shared = np.repeat(["A", "B", "C"], 5), lk.Normal(shared_variance=True)
    data = pl.DataFrame({"arm": arms, "y": np.random.default_rng(0).normal(size=15)})
    rows = {"values": "y", "censored": "y > 99", "data": data}
    with pytest.raises(rf.InputError, match="fit Regression"):
        rf.fit(shared, **rows, by="arm")
    fit = rf.fit(lk.Regression(), **rows, predictors={"B": "arm == 'B'", "C": "arm == 'C'"})
    ends = rf.fit(shared, "y", data=data, by="arm")["C"].marginal("mean").interval()
    assert fit.marginal("intercept + C").cdf(ends) == pytest.approx([0.025, 0.975], abs=1e-6)
