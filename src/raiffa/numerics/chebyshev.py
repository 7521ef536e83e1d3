"""Chebyshev interpolation: the nodes and transforms that every interpolant shares, and an adaptive
piecewise interpolant of a function of one variable."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet

_NODES = 25
_SHORT_RUN = 4 * _NODES


@cache
def nodes(size: int, *, with_ends: bool = True) -> Array:
    """Chebyshev points on [−1, 1], rising: the extrema if `with_ends`, and otherwise the zeros."""
    angles = np.arange(size) / (size - 1) if with_ends else (np.arange(size) + 0.5) / size
    return np.asarray(np.sin(np.pi * (angles - 0.5)))


@cache
def to_coefficients(size: int, *, with_ends: bool = True) -> Array:
    """The matrix M such that `values @ M` are the Chebyshev coefficients of values at `nodes`."""
    return np.linalg.inv(polynomials(nodes(size, with_ends=with_ends), size))


@cache
def to_powers(size: int) -> Array:
    """The matrix M such that `coefficients @ M` are those of 1, x, x², … in a Chebyshev series."""
    matrix = np.eye(size)
    for degree in range(2, size):
        matrix[degree] = 2 * np.roll(matrix[degree - 1], 1) - matrix[degree - 2]
    return matrix


def polynomials(x: Array, size: int) -> Array:
    """The first `size` Chebyshev polynomials at flat x, along a first axis, by their recurrence.

    This takes a fraction of the time of NumPy's `chebvander`.
    """
    table, twice = np.empty((size, x.size)), 2 * x
    table[0], table[1] = 1.0, x
    for before, last, row in zip(table, table[1:], table[2:], strict=False):
        np.multiply(twice, last, out=row)
        row -= before
    return table


class _Piece(NamedTuple):
    """A Chebyshev series on the interval from `first` to `last`."""

    first: float
    last: float
    coefficients: Array

    def fill(self, values: Array, points: Array) -> None:
        """Write the polynomial into `values` at those of the sorted `points` that it spans."""
        from numpy.polynomial.chebyshev import chebval

        part = slice(points.searchsorted(self.first), points.searchsorted(self.last, "right"))
        if part.start < part.stop:
            across = 2 * (points[part] - self.first) / (self.last - self.first) - 1
            values[part] = chebval(across, self.coefficients).T


class PiecewiseChebyshev:
    """An expensive `function` of flat arrays, interpolated to an absolute `tolerance`.

    A run of neighbouring points gets one Chebyshev interpolant if its last coefficients vanish, and
    is cut in four if not. A short run goes to the function itself. Interpolants are kept for reuse.
    The function must have no narrow peak that could fall between the nodes.

    With `columns`, it gives that many values at each point, along a last axis. With `whole`, it is
    defined only at whole numbers, and the nodes are rounded to them.

    >>> x = np.linspace(0, 50, 100_000)
    >>> bool(abs(PiecewiseChebyshev(np.sqrt, 1e-10)(x) - np.sqrt(x)).max() < 1e-10)
    True
    """

    def __init__(
        self,
        function: Callable[[Array], Floats],
        tolerance: float,
        *,
        columns: int | None = None,
        whole: bool = False,
    ) -> None:
        self._function, self._tolerance, self._whole = function, tolerance, whole
        self._value_shape = () if columns is None else (columns,)
        self._pieces: list[_Piece] = []

    def __call__(self, x: Array) -> Array:
        """The values at x: from the pieces already fitted, then from new ones, then directly."""
        points, inverse = np.unique(x, return_inverse=True)
        values = np.full((points.size, prod(self._value_shape)), np.nan)
        for piece in self._pieces:
            piece.fill(values, points)
        missing = np.flatnonzero(np.isnan(values[:, 0]))
        runs, direct = np.split(missing, np.flatnonzero(np.diff(missing) > 1) + 1), []
        while runs:
            direct += [run for run in runs if run.size <= _SHORT_RUN]
            rough = self._fit([run for run in runs if run.size > _SHORT_RUN], points, values)
            runs = [part for run in rough for part in np.array_split(run, 4)]
        if direct and (missing := np.concatenate(direct)).size:
            values[missing] = np.reshape(self._function(points[missing]), (missing.size, -1))
        return values[inverse].reshape(x.shape + self._value_shape)

    @quiet
    def _fit(self, runs: list[Array], points: Array, values: Array) -> list[Array]:
        """Fill in the runs that one polynomial interpolates, and return the others."""
        if not runs:
            return []
        shares = (nodes(_NODES) + 1) / 2
        ends = np.array([points[run[[0, -1]]] for run in runs])
        x, transform = ends @ [1 - shares, shares], to_coefficients(_NODES).T
        if self._whole:
            # Rounding towards the middle keeps the nodes next to each end apart from that end.
            x = np.where(shares < 0.5, np.ceil(x), np.floor(x))
            across = 2 * (x - ends[:, :1]) / np.diff(ends) - 1
            transform = np.linalg.inv(polynomials(across.ravel(), _NODES).T.reshape(*x.shape, -1))
        samples = np.reshape(self._function(x.ravel()), (*x.shape, -1))
        series = transform @ samples
        allowed = self._tolerance / 4 + 1e-15 * abs(samples).max(axis=1)
        is_small = (abs(series[:, -4:]).max(axis=1) <= allowed) & (allowed < np.inf)
        smooth = is_small.all(axis=1)
        for (first, last), coefficients in zip(ends[smooth], series[smooth], strict=True):
            self._pieces.append(_Piece(first, last, coefficients))
            self._pieces[-1].fill(values, points)
        return [run for run, done in zip(runs, smooth, strict=True) if not done]
