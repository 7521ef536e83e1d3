"""Polynomials of a total degree, against their own formulas and smooth functions."""

import numpy as np
import pytest

from raiffa.numerics.total_degree import Polynomials, exponents, nodes


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
def test_polynomials_are_recovered_and_evaluated_for_members_in_any_order(dimensions):
    rng, powers = np.random.default_rng(dimensions), exponents(5, dimensions)
    coefficients = rng.normal(size=(3, powers.shape[1]))

    def monomials(x):
        return np.prod(np.moveaxis(x, 0, -1)[..., None] ** powers, axis=-2)

    found = Polynomials.through(coefficients @ monomials(nodes(5, dimensions)).T, 5, dimensions)
    assert found.coefficients == pytest.approx(coefficients, abs=1e-8)
    members = rng.choice(3, 40, p=[0.8, 0.05, 0.15])
    x = rng.uniform(-1, 1, (dimensions, 40, 7))
    exact = np.matvec(monomials(x), coefficients[members])
    assert found(x, members) == pytest.approx(exact, abs=1e-8)


def test_a_higher_degree_only_adds_nodes_and_converges():
    lower, higher = nodes(6, 3), nodes(14, 3)
    assert np.array_equal(higher[:, : lower.shape[1]], lower)
    x = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 200))
    found = Polynomials.through(np.exp(higher.sum(axis=0))[None], 14, 3).at(x)
    assert found[0] == pytest.approx(np.exp(x.sum(axis=0)), abs=1e-9)
