"""A costly function of one variable, replaced by polynomials where many values are asked."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from raiffa._typing import Array

_NODES = 25
_SHORT = 4 * _NODES
_ROUNDING = 1e-15


class _Piece(NamedTuple):
    first: float
    last: float
    coefficients: Array

    def fill(self, values: Array, points: Array) -> None:
        """Write the polynomial at those of the sorted `points` that it spans."""
        part = slice(points.searchsorted(self.first), points.searchsorted(self.last, "right"))
        if part.start < part.stop:
            across = 2 * (points[part] - self.first) / (self.last - self.first) - 1
            values[part] = chebyshev.chebval(across, self.coefficients)


class PiecewiseChebyshev:
    """A stand-in for a monotone `function` of flat arrays, right to an absolute `tolerance`.

    A run of points gets one Chebyshev interpolant if its trailing coefficients vanish, and is
    quartered if not. A short run goes to the function itself. Interpolants are kept for reuse.

    >>> x = np.linspace(0, 50, 100_000)
    >>> bool(abs(PiecewiseChebyshev(np.sqrt, 1e-10)(x) - np.sqrt(x)).max() < 1e-10)
    True
    """

    def __init__(self, function: Callable[[Array], Array], tolerance: float) -> None:
        self._function, self._tolerance = function, tolerance
        self._pieces: list[_Piece] = []

    def __call__(self, x: Array) -> Array:
        points, inverse = np.unique(x, return_inverse=True)
        values = np.full(points.size, np.nan)
        for piece in self._pieces:
            piece.fill(values, points)
        left = np.flatnonzero(np.isnan(values))
        runs, direct = np.split(left, np.flatnonzero(np.diff(left) > 1) + 1), []
        while runs:
            direct += [run for run in runs if run.size <= _SHORT]
            rough = self._fit([run for run in runs if run.size > _SHORT], points, values)
            runs = [part for run in rough for part in np.array_split(run, 4)]
        if direct and (left := np.concatenate(direct)).size:
            values[left] = self._function(points[left])
        return values[inverse].reshape(x.shape)

    def _fit(self, runs: list[Array], points: Array, values: Array) -> list[Array]:
        """Fill in the runs that one polynomial can stand for, and return the others."""
        if not runs:
            return []
        shares, transform = _rule()
        ends = np.array([points[run[[0, -1]]] for run in runs])
        samples = self._function((ends @ [1 - shares, shares]).ravel()).reshape(-1, _NODES)
        series = samples @ transform
        allowed = self._tolerance / 4 + _ROUNDING * abs(samples).max(axis=1)
        smooth = abs(series[:, -4:]).max(axis=1) <= allowed
        for (first, last), coefficients in zip(ends[smooth], series[smooth], strict=True):
            self._pieces.append(_Piece(first, last, coefficients))
            self._pieces[-1].fill(values, points)
        return [run for run, done in zip(runs, smooth, strict=True) if not done]


@cache
def _rule() -> tuple[Array, Array]:
    """Chebyshev's extrema as shares of a run, and the map from values there to coefficients."""
    nodes = chebyshev.chebpts2(_NODES)
    return (nodes + 1) / 2, np.linalg.inv(chebyshev.chebvander(nodes, _NODES - 1)).T
