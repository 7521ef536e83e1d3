"""A smooth function of one or two parameters, interpolated for a large batch of them.

A quantile at a fixed level costs a microsecond to solve for, but varies smoothly with the shapes.
Solving at a few hundred Chebyshev nodes gives it for a million rows by matrix products.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from math import ceil, log, prod
from typing import NamedTuple, TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics import chebyshev
from raiffa.numerics.elementwise import Formula, quiet
from raiffa.numerics.threads import for_chunks, serial_matmul
from raiffa.numerics.tolerances import INTERPOLATED_QUANTILE

MIN_ROWS_TO_INTERPOLATE = 1000

# The nodes along each axis of a cell: at the first attempt, and at most.
_FIRST_NODES, _MAX_NODES = 13, 44
# The last coefficients along an axis, which must all be negligible.
_CHECKED = 3
# The rows that are sorted into cells at a time, and those that are evaluated at a time.
_CHUNK, _BLOCK = 2**17, 16_000

# The ends of a cell in each coordinate. `()` stands for all that is outside the cells.
_Cell: TypeAlias = tuple[tuple[float, float], ...]


class ShapeCoordinates(NamedTuple):
    """Coordinates for a family's shapes, in which (value − centre) / width is smooth.

    There are one or two, and the first is the width. The `centre` is a function of the shapes.
    `edges` cut the range of each coordinate, and so make cells that each get a polynomial.
    """

    from_shapes: Callable[..., Sequence[Floats]]
    to_shapes: Callable[..., Sequence[Array]]
    centre: Callable[..., Floats]
    edges: tuple[tuple[float, ...], ...]


class Interpolant:
    """A piecewise polynomial for `function(*shapes)`, which returns `count` flat arrays.

    It is called as the function is, and returns an array of shape (count, rows), right to about
    1e-11 of the width. Each cell is fitted when it is first needed, with degrees that
    are raised until the last Chebyshev coefficients vanish. Where they never do, and outside the
    cells, the function itself is called, once for each distinct row. Fits are kept for later calls.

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
        self._edges = [np.array(edges)[:, None] for edges in coordinates.edges]
        # A row's code is one byte, whose digits count the edges below it in each coordinate.
        self._cells: dict[int, _Cell] = {0: ()}
        for edges in coordinates.edges:
            self._cells = {
                code * (len(edges) + 1) + below: (*cell, ends)
                for code, cell in self._cells.items()
                for below, ends in enumerate(pairwise(edges), start=1)
            }
        self._codes = np.arange(prod(len(edges) + 1 for edges in self._edges) + 1, dtype=np.uint8)
        self._polynomials: dict[_Cell, Array | None] = {(): None}

    @quiet
    def __call__(self, *shapes: Array, then: Formula = lambda values, *_: values) -> Array:
        """`then(function(*shapes), *shapes)`. `then` runs on each block while it is in cache."""
        results = np.empty((self._count, shapes[0].size))

        def fill(rows: slice) -> None:
            self._interpolate([shape[rows] for shape in shapes], then, out=results[:, rows])

        for_chunks(fill, shapes[0].size, _CHUNK, parallel=True)
        if (missed := np.isnan(results[0]).nonzero()[0]).size:
            left = [shape[missed] for shape in shapes]
            pairs = left[0] + 1j * left[-1]  # One or two shapes, as a single number that sorts.
            _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
            distinct = [shape[first] for shape in left]
            solved = then(np.asarray(self._function(*distinct)), *distinct)
            results[:, missed] = np.take(solved, inverse, axis=1)
        return results

    def _interpolate(self, shapes: Sequence[Array], then: Formula, out: Array) -> None:
        """Write the results into `out`, with NaN for the rows that no polynomial covers."""
        points = list(map(np.asarray, self._coordinates.from_shapes(*shapes)))
        places, starts = self._sorted_by_cell(points)
        in_order = np.empty((len(points), places.size))
        for target, point in zip(in_order, points, strict=True):
            target[places] = point
        standardised = self._evaluate_cells(in_order, starts)
        for rows in _blocks(0, places.size):
            values, some = standardised.take(places[rows], axis=1), [s[rows] for s in shapes]
            values *= points[0][rows]
            values += self._coordinates.centre(*some)
            out[:, rows] = then(values, *some)

    def _sorted_by_cell(self, points: Sequence[Array]) -> tuple[Array, list[int]]:
        """Each row's place once the rows are sorted by code, and where each code then starts."""
        codes, places = np.zeros(points[0].size, np.uint8), np.arange(points[0].size)
        for point, edges in zip(points, self._edges, strict=True):
            codes *= len(edges) + 1
            codes += (point > edges).view(np.uint8).sum(axis=0, dtype=np.uint8)
        order, span = None, range(codes.min(), codes.max() + 1)
        if len(span) > 1:
            # A few passes that each find one code are quicker than a radix sort.
            found = ((codes == code).nonzero()[0] for code in span)
            order = np.concatenate(list(found)) if len(span) < 5 else codes.argsort(kind="stable")
            places[order] = places.copy()
        return places, codes.searchsorted(self._codes, sorter=order).tolist()

    def _evaluate_cells(self, points: Array, starts: Sequence[int]) -> Array:
        """(value − centre) / width, at points that are sorted by code."""
        runs = [
            (self._cells.get(code, ()), start, stop)
            for code, (start, stop) in enumerate(pairwise(starts))
            if start < stop
        ]
        self._fit({cell for cell, _, _ in runs} - self._polynomials.keys())
        values = np.empty((self._count, points.shape[1]))
        for cell, start, stop in runs:
            if (coefficients := self._polynomials[cell]) is None:
                values[:, start:stop] = np.nan
                continue
            for rows in _blocks(start, stop):
                _evaluate(coefficients, cell, points[:, rows], out=values[:, rows])
        return values

    def _fit(self, cells: set[_Cell]) -> None:
        """Find each cell's polynomial, or that it has none. Each round calls the function once."""
        pending = {cell: [_FIRST_NODES] * len(cell) for cell in sorted(cells)}
        while pending:
            attempts, pending = pending, {}
            points = np.concatenate([_nodes(*attempt) for attempt in attempts.items()], axis=1)
            shapes, width = self._coordinates.to_shapes(*points), points[0]
            values = np.asarray(self._function(*shapes))
            centred, stop = (values - self._coordinates.centre(*shapes)) / width, 0
            for cell, sizes in attempts.items():
                start, stop = stop, stop + prod(sizes)
                own = slice(start, stop)
                # Values that are all small keep their relative accuracy.
                scale = abs(values[:, own] / width[own]).max(axis=1).clip(1e-280, 1.0)
                allowed = INTERPOLATED_QUANTILE * scale
                series = _along_axes(_to_chebyshev, centred[:, own].reshape(-1, *sizes))
                needed = _terms_needed(abs(series.T / allowed).max(axis=-1).T)
                wanted = np.maximum(sizes, np.add(needed, _CHECKED)).tolist()
                if wanted == sizes:
                    kept = series[:, *map(slice, needed)]
                    self._polynomials[cell] = _in_powers(kept, cell, allowed)
                elif max(wanted) <= _MAX_NODES:
                    pending[cell] = wanted
                else:
                    self._polynomials[cell] = None


def _nodes(cell: _Cell, sizes: Sequence[int]) -> Array:
    """The coordinates, a row each, of a grid of Chebyshev zeros in a cell."""
    axes = [
        (low + high) / 2 + (high - low) / 2 * chebyshev.nodes(size, with_ends=False)
        for (low, high), size in zip(cell, sizes, strict=True)
    ]
    return np.reshape(np.meshgrid(*axes, indexing="ij"), (len(axes), -1))


def _terms_needed(magnitudes: Array) -> list[int]:
    """For each axis of a series, the terms to keep so that the magnitudes of the rest are below 1.

    If that leaves too few to check, it is a forecast from the decay so far, with a fifth to spare.
    """
    needed = []
    for axis, size in enumerate(magnitudes.shape):
        largest = np.moveaxis(magnitudes, axis, 0).reshape(size, -1).max(axis=1)
        terms = int(np.flatnonzero(~(largest <= 1)).max(initial=1)) + 1
        if terms > size - _CHECKED:
            last = largest[-_CHECKED:].max()
            rate = np.log(largest.max() / last) / (size - _CHECKED)
            terms = ceil(1.2 * (size - _CHECKED + log(last) / rate)) if rate > 0.1 else _MAX_NODES
        needed.append(terms)
    return needed


def _to_chebyshev(size: int) -> Array:
    """The matrix that takes values at Chebyshev zeros to coefficients."""
    return chebyshev.to_coefficients(size, with_ends=False)


def _along_axes(matrix: Callable[[int], Array], array: Array) -> Array:
    """The array times `matrix(size)`, along every axis but the first."""
    for size in array.shape[1:]:
        array = np.moveaxis(array, 1, -1) @ matrix(size)
    return array


def _in_powers(series: Array, cell: _Cell, allowed: Array) -> Array | None:
    """A series in powers of the distances from the middle of its cell, with the width's axis last.

    Those cost half as much as Chebyshev polynomials. It is None if rounding would exceed `allowed`.
    """
    powers = _along_axes(chebyshev.to_powers, series)
    if (2.0**-53 * abs(powers).reshape(len(powers), -1).sum(axis=1) > allowed).any():
        return None
    for (low, high), degrees in zip(cell, np.indices(powers.shape[1:]), strict=True):
        powers *= (2 / (high - low)) ** degrees
    return np.moveaxis(powers, 1, -1).copy()


def _evaluate(coefficients: Array, cell: _Cell, points: Array, out: Array) -> None:
    """Write a cell's polynomial into `out`, by a matrix product over the powers of the width."""
    count, *sizes = coefficients.shape
    of_width, *others = map(_powers, points, cell, reversed(sizes))
    sums = serial_matmul(coefficients.reshape(-1, sizes[-1]), of_width, None if others else out)
    for powers in others:
        np.einsum("kin,in->kn", sums.reshape(count, *powers.shape), powers, out=out)


def _powers(x: Array, ends: tuple[float, float], size: int) -> Array:
    """The first `size` powers, a row each, of the distance of x from the middle of `ends`."""
    table = np.empty((size, x.size))
    table[0] = 1.0
    power = distance = np.subtract(x, (ends[0] + ends[1]) / 2, out=table[1])
    for row in table[2:]:
        power = np.multiply(power, distance, row)
    return table


def _blocks(start: int, stop: int) -> Iterator[slice]:
    """The rows from `start` to `stop`, a block at a time."""
    return (slice(first, min(first + _BLOCK, stop)) for first in range(start, stop, _BLOCK))
