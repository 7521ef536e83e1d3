"""A log density that sums over many rows, replaced by a polynomial about its mode.

With many rows a posterior is nearly normal, so its log is nearly quadratic in the `Frame` of its
mode. A few hundred values then fix it in two dimensions, where a marginal takes ten thousand.
"""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Self

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.frames import DEPTH, heights
from raiffa.numerics import chebyshev, tolerances
from raiffa.numerics.integrand import LogDensity
from raiffa.numerics.ragged import chunks

# By the number of coordinates: the fewest rows that repay it, and the nodes on an axis to try.
FEWEST_ROWS = {1: 2000, 2: 200, 3: 200, 4: 1000}
_SIZES = {1: (17, 33), 2: (13, 21, 33), 3: (13, 19, 25), 4: (11, 15)}
# Half the side of the box, in standard deviations.
_RADIUS = 12.0
_TOLERANCE = tolerances.PROMISED_GRID / 100


class InterpolatedDensity:
    """A tensor Chebyshev series on a box, beyond which the density is negligible and is taken to
    fall as a normal one does."""

    def __init__(self, centre: Array, factor: Array, log_peak: float, coefficients: Array) -> None:
        self.centre, self.log_peak, self.coefficients = centre[:, None], log_peak, coefficients
        self.to_box = np.linalg.inv(_RADIUS * factor)

    @classmethod
    def fitted(cls, log_f: LogDensity, group: int, centre: Array, factor: Array) -> Self | None:
        """None unless the last coefficients vanish, and so does the density at the box's faces."""
        dimensions = len(centre)
        for size in _SIZES[dimensions]:
            box = np.stack(np.meshgrid(*[chebyshev.nodes(size)] * dimensions, indexing="ij"), -1)
            points = centre + _RADIUS * box.reshape(1, -1, dimensions) @ factor.T
            logs = heights(log_f, points, np.array([group])).reshape(box.shape[:-1])
            log_peak, is_face = float(logs.max()), (abs(box) > 1 - 1e-9).any(axis=-1)
            if not (np.isfinite(logs).all() and logs[is_face].max() < log_peak - DEPTH - 5):
                return None
            series = logs - log_peak
            for _ in range(dimensions):
                series = np.tensordot(series, chebyshev.to_coefficients(size), axes=(0, 0))
            last = max(abs(series.take([-2, -1], axis)).max() for axis in range(dimensions))
            if last < _TOLERANCE:
                degrees = np.argwhere(abs(series) > _TOLERANCE / 100).max(axis=0, initial=1)
                return cls(
                    centre, factor, log_peak, series[*(slice(k + 1) for k in degrees)].copy()
                )
        return None

    def __call__(self, z: Sequence[Array]) -> Array:
        """The log density at coordinates of one shape."""
        points = self.to_box @ (np.reshape(z, (len(z), -1)) - self.centre)
        inside, sizes = np.clip(points, -1.0, 1.0), self.coefficients.shape
        logs = self.log_peak - _RADIUS**2 / 2 * (points**2 - inside**2).sum(axis=0)
        # The first half of the coordinates is summed by one matrix product, and then the second.
        half = (len(sizes) + 1) // 2
        matrix = self.coefficients.reshape(prod(sizes[:half]), -1).T
        for some in chunks(len(logs), matrix.shape[1], 2**16):
            tables = list(map(chebyshev.polynomials, inside[:, some], sizes))
            first, second = (
                reduce(_products, part, np.ones((1, 1))) for part in (tables[:half], tables[half:])
            )
            logs[some] += (matrix @ first * second).sum(axis=0)
        return np.asarray(logs.reshape(z[0].shape))


def _products(first: Array, second: Array) -> Array:
    """Each row of one table times each row of the other."""
    return np.asarray((first[:, None] * second).reshape(-1, second.shape[1]))
