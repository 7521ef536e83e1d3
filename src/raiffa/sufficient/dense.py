"""Keys of dense integers, whose groups are found by indexing, with no hash table and no sort."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Array

if TYPE_CHECKING:
    import polars as pl

_ROWS_AT_ONCE = 2**17


class DenseKeys:
    """Integer keys whose `ranges` have no more combinations, `n_cells`, than there are rows."""

    def __init__(self, keys: pl.DataFrame, ranges: Sequence[range]) -> None:
        self._keys, self._ranges = keys, ranges
        self.n_cells = prod(map(len, ranges))

    @classmethod
    def of(cls, keys: pl.DataFrame) -> DenseKeys | None:
        """These keys, or None unless they are dense integers with no nulls."""
        ranges = []
        for key in keys.get_columns():
            if not key.dtype.is_integer() or key.has_nulls() or "128" in str(key.dtype):
                return None
            low, high = key.min(), key.max()
            if not (isinstance(low, int) and isinstance(high, int) and max(-low, high) < 2**62):
                return None
            ranges.append(range(low, high + 1))
        return cls(keys, ranges) if ranges and prod(map(len, ranges)) <= keys.height else None

    def distinct(self) -> pl.DataFrame:
        """The distinct rows of the keys, sorted."""
        import polars as pl

        offsets = np.unravel_index(np.flatnonzero(self._is_present), list(map(len, self._ranges)))
        return pl.DataFrame(
            [
                pl.Series(key.name, (offset + span.start).astype(column.dtype))
                for key, column, offset, span in zip(
                    self._keys, self._columns, offsets, self._ranges, strict=True
                )
            ]
        )

    def codes(self, rows: slice) -> Array:
        """The position among the `distinct` keys of each of these rows."""
        return self._cells(rows) if self._codes is None else self._codes[rows].astype(np.intp)

    @cached_property
    def _columns(self) -> list[Array]:
        return [key.to_numpy() for key in self._keys]

    @cached_property
    def _is_present(self) -> Array:
        is_present = np.zeros(self.n_cells, bool)
        for rows in self._chunks():
            is_present[self._cells(rows)] = True
        return is_present

    @cached_property
    def _codes(self) -> Array | None:
        """The codes of all rows, or None if every cell has a row, so that its number is its code.

        They are found all at once, while the table of positions is in the processor's cache.
        """
        if self._is_present.all():
            return None
        positions = self._is_present.cumsum(dtype=np.min_scalar_type(self.n_cells)) - 1
        codes = np.empty(self._keys.height, positions.dtype)
        for rows in self._chunks():
            codes[rows] = positions.take(self._cells(rows))
        return codes

    def _chunks(self) -> list[slice]:
        starts = range(0, self._keys.height, _ROWS_AT_ONCE)
        return [slice(start, start + _ROWS_AT_ONCE) for start in starts]

    def _cells(self, rows: slice) -> Array:
        """Each row's cell: its flat index in a table that has an axis for each key."""
        cells, *others = (
            column[rows].astype(np.intp, copy=False) - span.start
            for column, span in zip(self._columns, self._ranges, strict=True)
        )
        for offsets, span in zip(others, self._ranges[1:], strict=True):
            cells = cells * len(span) + offsets
        return np.asarray(cells)
