"""Log densities that sum over many rows, replaced by polynomials about their modes.

With many rows a posterior is nearly normal, so its log is nearly quadratic in the `Frame` of its
mode. A few hundred values then fix it in two dimensions, where each marginal takes thousands.
"""

from collections.abc import Sequence
from functools import cache
from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.density.frames import DEPTH, distance_to_drop
from raiffa.numerics import tolerances, total_degree
from raiffa.numerics.integrand import LogDensity, evaluate_or_zero
from raiffa.numerics.ragged import runs
from raiffa.numerics.total_degree import Polynomials

# The degrees that are tried, by the number of coordinates. Past these, the nodes would be a large
# share of the values that they save.
_DEGREES = {
    1: (6, 12),
    2: (6, 9, 12, 16, 20, 25, 30),
    3: (5, 7, 9, 12, 15, 18, 22, 26),
    4: (5, 6, 8, 10, 12, 14, 17, 20),
}
# A degree is tried if its polynomial is cheaper than the rows are at so many nanoseconds each.
_ROW_COST = 2.0
# With fewer rows, a polynomial seldom passes its tests, or costs more than the rows do.
_FEWEST_ROWS = {1: 2000, 2: 80, 3: 80, 4: 80}
# The ellipsoid ends on each axis at this drop in log density, if that is within these steps.
_AXIS_DEPTH, _AXIS_STEPS = DEPTH + 45, np.array([7.0, 11.0, 17.0, 27.0])
_SURFACE_POINTS = {1: 2, 2: 100, 3: 800, 4: 3000}
# The error that is allowed at the mode. Elsewhere it grows as density^(−1/7).
_TOLERANCE = tolerances.PROMISED_GRID / 20


class DensityInterpolant:
    """For each density that allows it, a polynomial on an ellipsoid that holds all of its mass.

    Beyond the ellipsoid, the density is taken to fall as a normal one does. The degree is raised
    until the polynomial matches the log density at test points, none of which is a node.

    Attributes:
        is_fitted: flags the densities that have a polynomial.
    """

    def __init__(self, log_f: LogDensity, dimensions: int, row_counts: Array) -> None:
        """`log_f` is in coordinates in which each density is roughly standard normal."""
        self._log_f, self._dimensions = log_f, dimensions
        size = len(row_counts)
        # Each density's place among `_polynomials`, and within that batch.
        self._batch, self._place = np.full(size, -1), np.zeros(size, dtype=int)
        self._polynomials: list[Polynomials] = []
        self._fit(self._find_ellipsoids(size), row_counts)
        self.is_fitted = self._batch >= 0

    @staticmethod
    def may_repay(dimensions: int, row_counts: Array) -> Array:
        """Whether each density has rows enough for an interpolant to be worth trying."""
        return np.asarray(row_counts >= _FEWEST_ROWS[dimensions])

    def __call__(self, w: Sequence[Array], members: Array) -> Array:
        """The log density at points of shape (rows, nodes), for a fitted member in each row."""
        centres, radii = self._centres[:, members, None], self._radii[:, members, None]
        v = [(x - centre) / radius for x, centre, radius in zip(w, centres, radii, strict=True)]
        square = np.maximum(sum(x * x for x in v), 1.0)
        inside = np.broadcast_arrays(*v) / np.sqrt(square)
        logs = np.empty(square.shape)
        for batch, some in runs(self._batch[members]):
            logs[some] = self._polynomials[batch](inside[:, some], self._place[members[some]])
        return np.asarray(self._log_peak[members, None] + logs * square)

    def _find_ellipsoids(self, size: int) -> Array:
        """Set the centres, the radii and the log peaks, and give the members that have them."""
        axes = np.kron(np.c_[[-1, 1]], np.eye(self._dimensions))
        steps = np.append(np.zeros((self._dimensions, 1)), np.kron(axes.T, _AXIS_STEPS), axis=1)
        points = np.broadcast_to(steps[:, None], (len(steps), size, steps.shape[1]))
        logs = evaluate_or_zero(self._log_f, points, np.arange(size))
        self._log_peak = logs[:, 0]
        drops = (logs[:, :1] - logs[:, 1:]).reshape(size, 2, self._dimensions, -1)
        below, above = distance_to_drop(_AXIS_DEPTH, _AXIS_STEPS, drops).transpose(1, 2, 0)
        self._centres, self._radii = (above - below) / 2, (above + below) / 2
        return np.flatnonzero((drops[..., -1] > _AXIS_DEPTH).all(axis=(1, 2)))

    def _fit(self, members: Array, row_counts: Array) -> None:
        """Raise the degree for each member until it passes the tests, or costs too much."""
        tests = _test_points(self._dimensions)
        exact, values = self._values(tests, members), np.empty((len(members), 0))
        is_going = (exact > -inf).all(axis=1)
        is_going &= (exact[:, np.linalg.norm(tests, axis=0) > 0.99] < -DEPTH - 15).all(axis=1)
        for degree in _DEGREES[self._dimensions]:
            cost = total_degree.cost(degree, self._dimensions)
            is_going &= cost < _ROW_COST * row_counts[members]
            if not is_going.any():
                return
            members, exact, values = members[is_going], exact[is_going], values[is_going]
            new = total_degree.nodes(degree, self._dimensions)[:, values.shape[1] :]
            values = np.hstack([values, self._values(new, members)])
            fitted = Polynomials.through(values, degree, self._dimensions)
            noise = np.minimum(10 * tolerances.ROUNDING * abs(self._log_peak[members]), _TOLERANCE)
            allowed = np.minimum((_TOLERANCE + noise[:, None]) * np.exp(-exact / 7), 1.0)
            passed = (abs(fitted.at(tests) - exact) < allowed).all(axis=1)
            self._keep(members[passed], fitted.take(passed))
            is_going = ~passed & (values > -inf).all(axis=1)

    def _keep(self, members: Array, fitted: Polynomials) -> None:
        """Keep those that are low all over the surface, which a curved ridge might cross."""
        if members.size:
            surface = _directions(self._dimensions, _SURFACE_POINTS[self._dimensions])
            is_held = fitted.at(surface).max(axis=1) < -DEPTH
            self._batch[members[is_held]] = len(self._polynomials)
            self._place[members[is_held]] = np.arange(is_held.sum())
            self._polynomials.append(fitted.take(is_held))

    def _values(self, v: Array, members: Array) -> Array:
        """The log density less that at the mode, at the same points of each member's ellipsoid."""
        w = self._centres[:, members, None] + self._radii[:, members, None] * v[:, None]
        logs = evaluate_or_zero(self._log_f, w, members)
        return np.asarray(logs - self._log_peak[members, None])


def _test_points(dimensions: int) -> Array:
    """Points of shape (coordinates, points) in the unit ball. A third are on its surface."""
    count = 8 * dimensions**2
    return np.asarray(_directions(dimensions, count) * np.minimum(np.linspace(0.08, 1.5, count), 1))


@cache
def _directions(dimensions: int, count: int) -> Array:
    """Scattered unit vectors, in opposite pairs. They are the same in every run."""
    vectors = np.random.default_rng(0).normal(size=(dimensions, count // 2))
    vectors = np.stack([vectors, -vectors], axis=2).reshape(dimensions, count)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=0))
