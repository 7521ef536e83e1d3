"""Gauss rules for discrete measures: a few points that stand for many."""

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.ragged import Ragged


@quiet
def gauss_rules(layout: Ragged, x: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """For each row, `count` points and weights with the first 2 × `count` moments of those given.

    The Lanczos process gives the Jacobi matrix of the row's orthogonal polynomials, and its
    eigenvectors give the rule (Golub and Welsch, 1969). Where a row has fewer points than `count`,
    the spare ones have no weight. Both results have the shape (rows, count).

    >>> binomial = np.array([1, 4, 6, 4, 1.0])
    >>> np.round(gauss_rules(Ragged.of_sizes([5]), np.arange(5.0), binomial, 2), 9)[:, 0]
    array([[1., 3.],
           [8., 8.]])
    """
    rows, total = layout.rows, layout.sum(weights)
    mean = layout.sum(weights * x) / total
    centred, basis = x - mean[rows], [np.sqrt(weights / total[rows])]
    jacobi = np.zeros((len(total), count, count))
    for degree in range(count):
        vector = centred * basis[-1]
        jacobi[:, degree, degree] = layout.sum(vector * basis[-1])
        if degree + 1 == count:
            break
        before = np.sqrt(layout.sum(vector * vector))
        # The three-term recurrence, and then once more against all, which removes its rounding.
        for earlier in (*basis[-2:], *basis):
            vector -= layout.sum(vector * earlier)[rows] * earlier
        norm = np.sqrt(layout.sum(vector * vector))
        is_new = norm > 1e-10 * before
        jacobi[:, degree + 1, degree] = np.where(is_new, norm, 0.0)
        basis.append(vector * np.where(is_new, 1 / norm, 0.0)[rows])
    nodes, vectors = np.linalg.eigh(np.nan_to_num(jacobi))
    points = np.clip(mean[:, None] + nodes, layout.min(x)[:, None], layout.max(x)[:, None])
    return points, total[:, None] * vectors[:, 0] ** 2
