"""Cholesky roots, against their definitions."""

import mpmath as mp
import numpy as np
import pytest

from raiffa.numerics import linalg

ROWS = np.random.default_rng(0).normal(size=(2, 3, 7, 4))
PRODUCTS = ROWS.mT @ ROWS


def test_both_routes_give_the_cholesky_root():
    root = np.linalg.cholesky(PRODUCTS)
    np.testing.assert_allclose(linalg.cholesky(PRODUCTS), root, atol=1e-13)
    np.testing.assert_allclose(linalg.triangular(ROWS), root, atol=1e-13)
    np.testing.assert_allclose(linalg.log_determinant(root), np.linalg.slogdet(PRODUCTS)[1])


def test_solutions_broadcast():
    root, vector = linalg.cholesky(PRODUCTS), np.arange(12.0).reshape(3, 4)
    expected = np.broadcast_to(vector, (2, 3, 4))
    np.testing.assert_allclose(np.matvec(root, linalg.solve(root, vector)), expected, atol=1e-12)
    x = linalg.solve_transposed(root, vector)
    np.testing.assert_allclose(np.vecmat(x, root), expected, atol=1e-12)


@pytest.mark.parametrize("margin", [1, 1e-2, 1e-4])
def test_a_difference_of_nearly_equal_columns_is_collinear(margin):
    a, b, c = np.random.default_rng(1).normal(size=(3, 200, 30))
    columns = np.stack([a, a + margin * b, margin * b, c], axis=-2)
    pivots = linalg.diagonal(linalg.cholesky(columns @ columns.mT))
    assert ((pivots == 0) == [False, False, True, False]).all()


@pytest.mark.parametrize("position", [0, 3, 6])
def test_a_long_row_does_not_swamp_the_short_ones(position):
    rows = ROWS[0, 0].copy()
    rows[position] *= 1e12
    with mp.workdps(60):
        exact = mp.matrix(rows.tolist())
        expected = np.array(mp.cholesky(exact.T * exact).tolist(), dtype=float)
    np.testing.assert_allclose(linalg.triangular(rows), expected, rtol=1e-12)
