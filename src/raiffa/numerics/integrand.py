"""How the numerical methods call a batch of functions.

An integrand is called as `f(*coordinates, batch_index)`. Each coordinate has the shape (n, nodes),
and `batch_index`, of shape (n, 1), says which member of the flattened batch each row belongs to. So
`rates[batch_index] * x` gives each member its own rate. A member may come in several rows.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array, Floats

# A function of one coordinate, and the log of one of one to four coordinates.
Integrand: TypeAlias = Callable[[Array, Array], Floats]
LogDensity: TypeAlias = Callable[..., Floats]

_POINTS_PER_CALL = 2**16


def evaluate(log_f: LogDensity, points: Array, batch_index: Array) -> Array:
    """`log_f` at `points` of shape (coordinates, n, nodes), for a flat `batch_index`.

    It is given a block of points at a time, which bounds the memory of its own temporaries.
    """
    _, size, nodes = points.shape
    logs, step = np.empty((size, nodes)), max(1, _POINTS_PER_CALL // max(nodes, 1))
    for start in range(0, size, step):
        rows = slice(start, start + step)
        for first in range(0, nodes, _POINTS_PER_CALL):
            columns = slice(first, first + _POINTS_PER_CALL)
            logs[rows, columns] = log_f(*points[:, rows, columns], batch_index[rows, None])
    return logs


def evaluate_or_zero(log_f: LogDensity, points: Array, batch_index: Array) -> Array:
    """`evaluate`, with a density of zero wherever the formula overflows or is undefined."""
    logs = evaluate(log_f, points, batch_index)
    logs[~(logs < np.inf)] = -np.inf
    return logs
