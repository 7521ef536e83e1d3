"""An improper posterior is named, and a proper one near to it is not refused."""

from math import inf

import numpy as np
import pytest
from scipy.optimize import linprog

import raiffa as rf
from raiffa import likelihoods as lk

X = np.array([1.4, 2.3, 6.9, 1.85, 3.1, 4.2])
WIDE = rf.Normal(mean=0, sd=3)


@pytest.mark.parametrize(
    ("likelihood", "values", "companions", "cause"),
    [
        (lk.Weibull(), X, {"events": 0}, "no failures"),
        (lk.Gamma(), X, {"events": 0}, "no failures"),
        (lk.Maxwell(), X, {"events": 0}, "no failures"),
        (lk.LogLogistic(), 0 * X, {"upper": X}, "censored on the left"),
        (lk.LogLogistic(), X, {"entry": X / 2}, "enters late"),
        (lk.LogNormal(), X, {"entry": X / 2}, "enters late"),
        (lk.LogNormal(), [0, 0, 3, 1], {"upper": [2, 4, inf, inf]}, "left or the right"),
        (lk.LogNormal(), X, {"events": X == 3.1}, "too few rows"),
        (lk.Normal(), [2, 2, 2, 1], {"censored": [0, 0, 0, 1]}, "agree on one value"),
        (lk.StudentT(df=1), [1, 1, 1, 2, 3], {}, "tied"),
        (lk.Weibull(), X, {"prior": rf.Flat()}, "at a small shape"),
        (lk.NegativeBinomial(), [0, 0, 0], {}, "every count is 0"),
        (lk.NegativeBinomial(), [1, 5, 2], {"prior": {"shape": rf.Flat()}}, "rule out Poisson"),
        (lk.Bernoulli(), [1, 1, 1], {"predictors": [1, 2, 3]}, "every trial is a success"),
        (lk.Bernoulli(), [0, 0, 1, 1], {"predictors": [1, 2, 2, 3]}, "separation"),
        (lk.Poisson(), [0, 0, 1, 3], {"predictors": [0, 0, 1, 1]}, "separation"),
        (lk.Weibull(), X, {"predictors": X > 3, "events": X < 3}, "separation"),
        (lk.Poisson(), [1, 2, 1], {"predictors": [5, 5, 5]}, "constant, or collinear"),
        (lk.LogNormal(), X, {"predictors": np.log(X)}, "fit every row exactly"),
    ],
)
def test_the_cause_and_the_way_on_are_named(likelihood, values, companions, cause):
    with pytest.raises(rf.ImproperError, match=f"{cause}.*prior="):
        rf.fit(likelihood, values, **companions).summary()


@pytest.mark.parametrize(
    ("likelihood", "values", "companions"),
    [
        (lk.Weibull(), X, {"entry": X / 2}),
        (lk.Weibull(), [3.0], {}),
        (lk.StudentT(df=4), [1, 1, 1, 2, 3], {}),
        (lk.Maxwell(), X, {"events": 0, "prior": rf.Flat()}),
        (lk.Bernoulli(), [0, 0, 1, 1], {"predictors": [1, 2, 3, 4], "prior": {"x0": WIDE}}),
    ],
)
def test_a_proper_neighbour_is_answered(likelihood, values, companions):
    fit = rf.fit(likelihood, values, **companions)
    assert np.isfinite(fit.marginal(fit.likelihood.parameters[0]).median())


def test_separation_agrees_with_linear_programming():
    rng, groups, size = np.random.default_rng(0), 60, 7
    a, b = rng.integers(0, 4, (2, groups, size))
    outcomes = rng.random((groups, size)) < 0.5
    predictors = {"a": 1e6 + a.ravel(), "b": b.ravel() / 1e3}
    by = np.arange(groups).repeat(size)
    fit = rf.fit(lk.Bernoulli(), outcomes.ravel(), predictors=predictors, by=by)
    causes = fit.likelihood.improper(fit.analysis.kernel, fit.likelihood.default_priors)
    found = np.any([flags for flags, _ in causes], axis=0)
    for i in range(groups):
        signed = np.c_[np.ones(size), a[i], b[i]] * (2 * outcomes[i] - 1)[:, None]
        gain = -linprog(-signed.sum(axis=0), -signed, np.zeros(size), bounds=(-1, 1)).fun
        assert found[i] == (gain > 1e-9 or np.linalg.matrix_rank(signed) < 3)
    assert 5 < found.sum() < groups - 5


def test_a_group_that_fails_gets_nulls_and_a_note():
    table = rf.fit(lk.Weibull(), X, events=X < 3, by=X > 3).summary()
    assert table["median"].is_null().to_list() == [False, False, True, True]
    assert "no failures" in table["note"][2]


@pytest.mark.parametrize(
    ("predictors", "message"),
    [({"a": X, "b": X, "c": X}, "up to 2 predictors"), ({"shape": X}, "means something else")],
)
def test_predictors_that_cannot_be_fitted(predictors, message):
    with pytest.raises(rf.InputError, match=message):
        rf.fit(lk.Weibull(), X, predictors=predictors)
