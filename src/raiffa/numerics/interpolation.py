"""A smooth function of one or two parameters, interpolated for a large batch of them.

A quantile at a fixed level costs a microsecond to solve for, but varies smoothly with the shapes.
Solving at a few hundred Chebyshev nodes gives it for a million rows by matrix products.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics import chebyshev
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.threads import for_chunks, serial_matmul
from raiffa.numerics.tolerances import INTERPOLATED_QUANTILE

MIN_ROWS_TO_INTERPOLATE = 1000

_DEGREES = 12, 20, 32, 52
_CHUNK = 2**15  # Rows at a time, so that their polynomials stay in the cache.


class ShapeCoordinates(NamedTuple):
    """Coordinates for a family's shapes, in which (value − centre) / width is smooth.

    The first coordinate is the width, s ≥ 0. A second, if there is one, lies in [−1, 1]. The
    `centre` is a function of the shapes. `edges` cut the range of s into intervals, each of which
    gets a polynomial of its own.
    """

    from_shapes: Callable[..., Sequence[Floats]]
    to_shapes: Callable[..., Sequence[Array]]
    centre: Callable[..., Floats]
    edges: tuple[float, ...]


class Interpolant:
    """A Chebyshev interpolant of `function(*shapes)`, which returns `count` flat arrays.

    It is called as the function is, and returns an array of shape (count, rows), right to about
    1e-11 of the width. Each interval of widths is fitted when it is first needed, with degrees that
    are raised until the last coefficients vanish. Where they never do, and outside the intervals,
    the function itself is called, once for each distinct row. The fits are kept for later calls.

    Anything that behaves like a quantile on a family's unconstrained scale can use that family's
    coordinates. The mode of a Beta reaches an end where a shape is 1, so its logit is interpolated
    over a − 1 and b − 1, as are those of the ends of a shortest interval:

    >>> from raiffa.numerics import beta
    >>> logit_mode = Interpolant(lambda a, b: [np.log(a / b)], beta.SHAPE_COORDINATES, count=1)
    >>> a, b = np.array([3.0, 101.0]), np.array([3.0, 11.0])
    >>> np.exp(logit_mode(a - 1, b - 1))
    array([[ 1., 10.]])
    """

    def __init__(
        self, function: Callable[..., Floats], coordinates: ShapeCoordinates, *, count: int
    ) -> None:
        self._function, self._coordinates, self._count = function, coordinates, count
        self._fits: dict[tuple[float, float], Array | None] = {}

    @quiet
    def __call__(self, *shapes: Array) -> Array:
        values = np.empty((self._count, shapes[0].size))

        def fill(rows: slice) -> None:
            self._interpolate([shape[rows] for shape in shapes], out=values[:, rows])

        for_chunks(fill, shapes[0].size, _CHUNK, parallel=False)
        if (missed := np.flatnonzero(np.isnan(values[0]))).size:
            left = [shape[missed] for shape in shapes]
            _, first, inverse = np.unique(left[0] + 1j * left[-1], True, True)
            values[:, missed] = np.asarray(self._function(*(s[first] for s in left)))[:, inverse]
        return values

    def _interpolate(self, shapes: list[Array], out: Array) -> None:
        """Write the interpolated values into `out`, with NaN for rows that no polynomial covers."""
        width, *others = map(np.asarray, self._coordinates.from_shapes(*shapes))
        for other in others:
            width[abs(other) > 1] = np.nan
        out.fill(np.nan)
        for interval in pairwise(self._coordinates.edges):
            low, high = interval
            rows = np.flatnonzero((low < width) & (width <= high))
            if rows.size and interval not in self._fits:
                self._fits[interval] = self._fit(low, high, len(shapes))
            if rows.size and (coefficients := self._fits[interval]) is not None:
                across = (width[rows] - (low + high) / 2) * (2 / (high - low))
                values = _evaluate(coefficients, across, *(other[rows] for other in others))
                for target, source in zip(out, values, strict=True):
                    target[rows] = source
        out *= width
        out += self._coordinates.centre(*shapes)

    def _fit(self, low: float, high: float, dimensions: int) -> Array | None:
        """Chebyshev coefficients, indexed by value and then by the degree in each coordinate."""
        ranks = [0] * dimensions
        while max(ranks) < len(_DEGREES):
            nodes = [chebyshev.nodes(_DEGREES[rank], with_ends=False) for rank in ranks]
            across, *others = np.meshgrid(*nodes, indexing="ij")
            width = (low + high) / 2 + (high - low) / 2 * across.ravel()
            shapes = self._coordinates.to_shapes(width, *map(np.ravel, others))
            values = np.asarray(self._function(*shapes))
            if not np.isfinite(values).all():
                return None
            scaled = (values - self._coordinates.centre(*shapes)) / width
            coefficients = _to_coefficients(scaled.reshape(-1, *across.shape))
            # Values that are all small keep their relative accuracy.
            allowed = INTERPOLATED_QUANTILE * np.minimum(1, abs(values / width).max(axis=1))
            needed = (abs(coefficients.T) > allowed).any(axis=-1).T
            sizes = [int(degrees.max(initial=0)) + 1 for degrees in np.nonzero(needed)]
            short = [size > len(axis) - 3 for size, axis in zip(sizes, nodes, strict=True)]
            if not any(short):
                return coefficients[:, *(slice(size + 1) for size in sizes)].copy()
            ranks = [rank + more for rank, more in zip(ranks, short, strict=True)]
        return None


def _to_coefficients(values: Array) -> Array:
    """From values at Chebyshev zeros to coefficients, along every axis but the first."""
    for size in values.shape[1:]:
        values = np.tensordot(values, chebyshev.to_coefficients(size, with_ends=False), (1, 0))
    return values


def _evaluate(coefficients: Array, *points: Array) -> Array:
    """The Chebyshev series at points in one or two dimensions, by a matrix product in the last."""
    count, *sizes = coefficients.shape
    last = chebyshev.polynomials(points[-1], sizes[-1])
    sums = serial_matmul(coefficients.reshape(-1, sizes[-1]), last)
    if len(points) == 2:
        first = chebyshev.polynomials(points[0], sizes[0])
        sums = np.einsum("kin,in->kn", sums.reshape(count, *first.shape), first)
    return sums
