"""Distributions are dependent just when they come from one pool, however they were copied."""

import pickle

import numpy as np
import pytest

import raiffa as rf
from raiffa import likelihoods as lk

VALUES = np.array([1.0, 2.0, 9.0, 7.0, 20.0, 23.0])
MODELS = [
    (lk.Poisson(), rf.Hierarchy(rf.Gamma, shape=3)),
    (lk.Poisson(), rf.EmpiricalBayes(rf.Gamma)),
    (lk.Normal(shared_variance=True), None),
]


def is_refused(function, *arms):
    try:
        function(*arms)
    except rf.InputError as error:
        return "not independent" in str(error)
    return False


def first_parameter(fit):
    return fit.marginal(fit.likelihood.parameters[0])


@pytest.fixture(params=MODELS, ids=["hierarchy", "empirical Bayes", "shared variance"])
def fit(request):
    """Two pools with the same data, of three groups each."""
    likelihood, prior = request.param
    keys = {"site": np.repeat([1, 2], 6), "unit": np.tile(np.repeat([1, 2, 3], 2), 2)}
    return rf.fit(likelihood, np.tile(VALUES, 2), by=keys, pool="unit", prior=prior)


def test_copies_stay_dependent(fit, tmp_path):
    fit.save(tmp_path / "fit.parquet")
    for copy in (pickle.loads(pickle.dumps(fit)), rf.load(tmp_path / "fit.parquet")):
        assert is_refused(rf.prob_greater, first_parameter(fit[1, 1]), first_parameter(copy[1, 2]))
    copied = pickle.loads(pickle.dumps(first_parameter(fit)))
    assert is_refused(rf.difference, first_parameter(fit)[4], 2 * copied[3])


def test_separate_pools_are_independent_even_with_the_same_data(fit):
    groups = first_parameter(fit)
    assert rf.prob_greater(groups[:3], groups[3:]) == pytest.approx(0.5, abs=1e-6)
    assert rf.prob_best(groups[[0, 3]]) == pytest.approx(0.5, abs=1e-6)
    assert is_refused(rf.prob_best, groups[[0, 3, 4]])
    assert is_refused(rf.prob_greater, groups[[0, 3]], groups[[4, 4]])


def test_contrasts_and_mixtures_depend_on_every_pool_that_they_involve(fit):
    groups = first_parameter(fit)
    for a, b in ((groups[0], groups[3]), (groups[3], groups[0])):
        for both in (rf.difference(a, b), rf.Mixture([a, b])):
            assert is_refused(rf.prob_greater, both, groups[1])
            assert is_refused(rf.prob_greater, groups[4], both)
