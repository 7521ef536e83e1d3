"""Batched linear algebra on Cholesky roots: lower triangles C that stand for the matrices C C'.

Vectors lie along the last axis and matrices along the last two; the rest broadcast. A singular
matrix has a root too, with zeros on its diagonal, so that one bad member cannot stop a batch.
"""

import sys

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet

# The relative error to allow for in a sum of products.
NOISE = 16 * sys.float_info.epsilon


def diagonal(matrix: Array) -> Array:
    """The diagonal of each matrix."""
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def outer(vector: Array) -> Array:
    """The outer product v v'."""
    product: Array = vector[..., :, None] * vector[..., None, :]
    return product


def gram(rows: Array) -> Array:
    """The inner products of the rows, exactly symmetric."""
    products: Array = np.vecdot(rows[..., :, None, :], rows[..., None, :, :])
    return products


def stacked(*blocks: Array, axis: int = -2) -> Array:
    """Matrices joined one below another, or side by side, with their batches broadcast."""
    batch = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    return np.concatenate([np.broadcast_to(b, batch + b.shape[-2:]) for b in blocks], axis=axis)


@quiet
def cholesky(matrix: Array, rounding: Floats = 0.0, noise: float = NOISE) -> Array:
    """The Cholesky root of a matrix of inner products of columns, by symmetric elimination.

    A diagonal entry is the length of a column's residual on the columns before it. It is set to 0,
    which marks the column as collinear, if rounding could account for it: `noise` is the relative
    error of the products, and `rounding` the length of each column's own errors.

    >>> cholesky(np.array([[4.0, 2.0], [2.0, 1.0]]))
    array([[2., 0.],
           [1., 0.]])
    """
    size, shape = matrix.shape[-1], matrix.shape
    errors = np.sqrt(noise * abs(diagonal(matrix))) + rounding
    errors = errors.reshape(-1, size).T
    # With the batch last, each step runs over long rows.
    rest = np.moveaxis(matrix.reshape(-1, size, size), 0, -1).copy()
    combinations = np.zeros_like(rest) + np.eye(size)[..., None]
    root = np.zeros_like(rest)
    for j in range(size):
        pivot, combination = rest[j, j], combinations[j, : j + 1]
        is_independent = pivot > (abs(combination) * errors[: j + 1]).sum(axis=0) ** 2
        root[j:, j] = np.where(is_independent, rest[j:, j] / np.sqrt(pivot), 0.0)
        multiples = np.where(is_independent, rest[j + 1 :, j] / pivot, 0.0)[:, None]
        rest[j + 1 :, j + 1 :] -= multiples * rest[j + 1 :, j]
        combinations[j + 1 :, : j + 1] -= multiples * combination
    return np.moveaxis(root, -1, 0).reshape(shape)


@quiet
def triangular(rows: Array) -> Array:
    """The Cholesky root of R'R for a matrix of rows R, by a QR decomposition of R.

    Givens rotations keep the digits of short rows beside very long ones. Those that clear a
    column are done at once, since each row only meets the running total of the rows above it.
    """
    count, size = rows.shape[-2:]
    rest = np.zeros((count + 1, size, *rows.shape[:-2]))
    rest[1:] = np.moveaxis(rows, (-2, -1), (0, 1))
    root = np.zeros((size, *rest.shape[1:]))
    for j in range(size):
        totals = np.cumsum(rest[:, j, None] * rest[:, j:], axis=0)
        squares = totals[:, :1]
        root[j:, j] = _quotient(totals[-1], np.sqrt(squares[-1]))
        rest[1:, j + 1 :] -= rest[1:, j, None] * _quotient(totals[:-1, 1:], squares[:-1])
        rest[1:, j + 1 :] *= np.where(squares[1:] > 0, np.sqrt(squares[:-1] / squares[1:]), 1.0)
    return np.moveaxis(root, (0, 1), (-2, -1))


@quiet
def solve(root: Array, vector: Array) -> Array:
    """The x such that C x = vector, by forward substitution. It is 0 wherever the diagonal is."""
    x = np.zeros(np.broadcast_shapes(root.shape[:-1], vector.shape), order="F")
    for i in range(root.shape[-1]):
        known = np.einsum("...j,...j->...", root[..., i, :i], x[..., :i])
        x[..., i] = _quotient(vector[..., i] - known, root[..., i, i])
    return x


def solve_transposed(root: Array, vector: Array) -> Array:
    """The x such that C' x = vector, by back substitution."""
    return solve(root.mT[..., ::-1, ::-1], vector[..., ::-1])[..., ::-1]


def solve_rows(root: Array, rows: Array) -> Array:
    """`solve` for each row of a matrix."""
    return solve(root[..., None, :, :], rows)


def squared_length(root: Array, vector: Array) -> Floats:
    """v' (C C')⁻¹ v, the squared Mahalanobis length, by forward substitution."""
    whitened = solve(root, vector)
    return np.vecdot(whitened, whitened)


@quiet
def log_determinant(root: Array) -> Floats:
    """log det(C C')"""
    return 2 * np.log(diagonal(root)).sum(axis=-1)


def _quotient(top: Array, bottom: Array) -> Array:
    """top / bottom, or 0 where the bottom is 0."""
    return np.where(bottom == 0, 0.0, top / bottom)
