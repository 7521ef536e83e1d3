"""Compound distributions on fixed nodes, against closed forms."""

import numpy as np
import pytest

import raiffa as rf
from raiffa.distributions import CountCompound, NodeCompound, NodeMixing, Nodes

LEVELS = np.array([[1e-4], [0.3], [0.99]])


def gamma_nodes(shapes):
    """Trapezoid nodes for a Gamma(shape, rate=shape) variable in each row."""
    log = np.tile(np.linspace(-14, 4, 91), (len(shapes), 1))
    return Nodes.of_table([np.exp(log)], np.c_[shapes] * (log - np.exp(log)))


def normal(precision, mean):
    return rf.Normal(mean=mean, precision=precision)


def test_a_normal_with_a_gamma_precision_is_students_t():
    mixing = NodeMixing(gamma_nodes([4, 9]), np.array([1.0, 0, 1]))
    d = NodeCompound(mixing, normal, (np.array([0, 2, 5.0]),))
    exact = rf.StudentT(df=[18, 8, 18], location=[0, 2, 5])
    points = exact.ppf(LEVELS)
    assert d.ppf(LEVELS) == pytest.approx(points, rel=1e-8)
    assert d.logsf(points) == pytest.approx(exact.logsf(points), rel=1e-8)
    assert d.pdf(points) == pytest.approx(exact.pdf(points), rel=1e-8)
    assert d[1:].var() == pytest.approx(exact.var()[1:], rel=1e-8)
    assert d.sample(4000, rng=0).std(axis=0) == pytest.approx(exact.std(), rel=0.06)


def test_a_poisson_with_a_gamma_mean_is_negative_binomial():
    d = CountCompound(NodeMixing(gamma_nodes([4]), 0), lambda mean: rf.Poisson(mean=3 * mean), ())
    exact = rf.fit(rf.likelihoods.Poisson(), [], prior=rf.Gamma(shape=4, mean=3)).predictive()
    assert d.pmf(np.arange(9)) == pytest.approx(exact.pmf(np.arange(9)), rel=1e-8)
    assert [d.mean(), d.var(), d.ppf(0.9)] == pytest.approx([3, exact.var(), exact.ppf(0.9)])
