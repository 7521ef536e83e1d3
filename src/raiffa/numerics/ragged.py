"""Rows of unequal length, stored end to end in flat arrays, and sums along them."""

from collections.abc import Callable, Iterator
from math import inf, prod
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array

_TERMS_IN_CACHE = 2**15


class Ragged(NamedTuple):
    """The layout of the rows: row i holds the entries from `starts[i]` up to `starts[i + 1]`.

    >>> layout = Ragged.of_sizes(np.array([2, 0, 3]))
    >>> layout.rows, layout.sum(np.arange(5.0))
    (array([0, 0, 2, 2, 2]), array([1., 0., 9.]))
    """

    starts: Array

    @classmethod
    def of_sizes(cls, sizes: Array) -> "Ragged":
        """The layout of rows with these numbers of entries."""
        return cls(np.append(0, np.cumsum(sizes, dtype=np.intp)))

    @classmethod
    def of_rows(cls, rows: Array, count: int) -> "Ragged":
        """The layout of `count` rows, given the row of each entry in ascending order."""
        return cls(np.searchsorted(rows, np.arange(count + 1)))

    @property
    def sizes(self) -> Array:
        """The number of entries in each row."""
        return np.diff(self.starts)

    @property
    def rows(self) -> Array:
        """The row of each entry."""
        return np.arange(len(self.starts) - 1).repeat(self.sizes)

    def take(self, rows: Array) -> tuple["Ragged", Array]:
        """The layout of the chosen rows, which may repeat, and the positions of their entries."""
        sizes = self.starts[rows + 1] - self.starts[rows]
        taken = Ragged.of_sizes(sizes)
        shifts = self.starts[rows] - taken.starts[:-1]
        return taken, np.arange(taken.starts[-1]) + shifts.repeat(sizes)

    def sum(self, values: Array) -> Array:
        """The sum of each row, for entries along the first axis of `values`."""
        return self._reduce(np.add, 0.0, values)

    def max(self, values: Array) -> Array:
        """The greatest entry of each row, ignoring NaN."""
        return self._reduce(np.fmax, -inf, values)

    def min(self, values: Array) -> Array:
        """The least entry of each row, ignoring NaN."""
        return self._reduce(np.fmin, inf, values)

    def argmax(self, values: Array) -> Array:
        """The position of the last greatest entry of each row: 0 if the row has none."""
        positions = np.arange(len(values)) * (values == self.max(values)[self.rows])
        return np.maximum(self.max(positions), 0).astype(int)

    def log_sum(self, logs: Array) -> Array:
        """log Σ exp(logs) in each row."""
        top = np.nan_to_num(self.max(logs), posinf=0.0, neginf=0.0)
        return np.asarray(top + np.log(self.sum(np.exp(logs - top[self.rows]))))

    def sum_terms(
        self, rows: Array, term: Callable[[Array, Array], Array], shape: tuple[int, ...]
    ) -> Array:
        """For each of `rows`, the sum of a term over its entries, in bounded memory.

        `term(which, positions)` gives an array of the given `shape` for each of some entries, where
        `which` is the place in `rows` of the entry's row.
        """
        taken = Ragged.of_sizes(self.starts[rows + 1] - self.starts[rows])
        shifts, totals = self.starts[rows] - taken.starts[:-1], np.zeros((len(rows), *shape))
        for chunk in chunks(taken.starts[-1], prod(shape)):
            entries = np.arange(chunk.start, chunk.stop)
            which = taken.starts.searchsorted(entries, side="right") - 1
            span = slice(which[0], which[-1] + 1)
            part = Ragged.of_rows(which - span.start, span.stop - span.start)
            totals[span] += part.sum(term(which, entries + shifts[which]))
        return totals

    def _reduce(self, ufunc: np.ufunc, if_empty: float, values: Array) -> Array:
        """The reduction of each row by a ufunc, with `if_empty` for a row of no entries."""
        filled = self.sizes > 0
        if filled.all():
            return np.asarray(ufunc.reduceat(values, self.starts[:-1], dtype=float))
        results = np.full((len(filled), *values.shape[1:]), if_empty)
        results[filled] = ufunc.reduceat(values, self.starts[:-1][filled], dtype=float)
        return results


def chunks(rows: int, columns: int, cells: int = _TERMS_IN_CACHE) -> Iterator[slice]:
    """Slices of the rows of a table, each of at most `cells` cells or else of one row."""
    step = max(1, cells // max(columns, 1))
    return (slice(first, min(first + step, rows)) for first in range(0, rows, step))


def alike_chunks(sizes: Array, cells: int) -> Iterator[Array]:
    """The positions of some rows of these sizes, in chunks of at most about `cells` cells.

    The rows of a chunk are of like size, so padding them to a table wastes little.
    """
    if sizes.size * sizes.max(initial=0) <= cells:
        if sizes.size:
            yield np.arange(sizes.size)
        return
    _, size_classes = np.frexp(sizes**2.0)  # The sizes in a class differ by a factor under √2.
    for _, rows in runs(size_classes):
        yield from (rows[part] for part in chunks(len(rows), sizes[rows].max(), cells))


def runs(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct whole number among `keys`, and the positions at which it stands."""
    if keys.size and keys.min() == keys.max():
        yield int(keys[0]), np.arange(keys.size)
        return
    order = keys.argsort(kind="stable")
    for positions in np.split(order, 1 + np.flatnonzero(np.diff(keys[order]))):
        if positions.size:
            yield int(keys[positions[0]]), positions


def sort_keys(groups: Array, values: Array) -> Array:
    """Keys that sort by group and then by value: complex numbers sort by their real part first."""
    keys = np.empty(values.shape, complex)
    keys.real, keys.imag = groups, values
    return keys


def search_columns(ascending: Array, targets: Array) -> Array:
    """`np.searchsorted` down each column of a table, for the targets in the same column."""
    columns = np.arange(ascending.shape[1])
    keys, sought = sort_keys(columns, ascending), sort_keys(columns, targets)
    return np.asarray(keys.T.ravel().searchsorted(sought) - columns * len(ascending))
