"""Validation and reduction of rows held in memory, by NumPy."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import chain
from typing import SupportsFloat

import numpy as np

from raiffa._typing import Array
from raiffa.errors import DataError
from raiffa.sufficient import distinct
from raiffa.sufficient.groups import Grouping
from raiffa.sufficient.kinds import Count, Reducer
from raiffa.sufficient.reducers import Scattered, Segments, Whole
from raiffa.sufficient.rows import (
    NUMBER_PATTERN,
    Column,
    Declaration,
    Row,
    assemble,
    broken,
    declared,
    finiteness,
    not_numbers,
    rules_of,
)
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import Term, is_constant

# Rows at a time, so that the temporaries stay in the processor's cache.
_CHUNK = 2**17
_ROWS_A_GROUP = 4


def row_of_numbers(given: Mapping[str, object]) -> Row | None:
    """The row of these terms, if each is one number of ordinary size."""
    terms = {}
    for role, value in given.items():
        if not isinstance(value, (int, float)) or (value and not 1e-30 < abs(value) < 1e30):
            return None
        terms[role] = float(value)
    return Row(terms)


def reduce_row(declaration: Declaration, row: Row) -> Statistics | None:
    """The statistics of one valid row of weight 1, which are just its terms. Otherwise None."""
    if row.weight != 1:
        return None
    try:
        for _, _, holds in rules_of(declaration, row):
            if not holds:
                return None
        return Statistics(declared(declaration, row))
    except (ArithmeticError, ValueError):
        return None


def reduce_arrays(
    declaration: Declaration, columns: Sequence[Column], grouping: Grouping | None = None
) -> Statistics:
    """The statistics of each group or, without a `grouping`, of all rows as one."""
    arrays = [as_numbers(column.values, column.label) for column in columns]
    size = common_size({c.label: len(a) for c, a in zip(columns, arrays, strict=True) if a.ndim})
    arrays = [array if array.ndim else np.broadcast_to(array, size) for array in arrays]
    reduced = partial(_reduce_chunk, declaration, columns, arrays, grouping)
    if size <= _CHUNK:
        return reduced(slice(None))
    # A merge passes over all the groups and distinct rows so far, so a chunk must outnumber them.
    kinds = declared(declaration, assemble(columns, [np.zeros(0)] * len(columns)))
    merged = distinct.MOST_DISTINCT_ROWS if distinct.kept_terms(kinds) else 0
    step = max(_CHUNK, merged, 0 if grouping is None else _ROWS_A_GROUP * len(grouping.groups))
    try:
        return reduce(Statistics.merge, (reduced(slice(i, i + step)) for i in range(0, size, step)))
    except distinct.TooManyRowsError:
        raise
    except DataError:
        pass
    # The error must count the faults among all rows, not those of one chunk.
    return reduced(slice(None))


def _reduce_chunk(
    declaration: Declaration,
    columns: Sequence[Column],
    arrays: Sequence[Array],
    grouping: Grouping | None,
    rows: slice,
) -> Statistics:
    arrays = [array[rows] for array in arrays]
    row, kept, missing = _screen(declaration, columns, arrays)

    def over(chosen: Array | None, weight: Term) -> Reducer:
        if grouping is None:
            return Whole(len(arrays[0]) if chosen is None else np.count_nonzero(chosen), weight)
        codes = grouping.codes[rows]
        return Scattered(codes if chosen is None else codes[chosen], len(grouping.groups), weight)

    counted = over(kept, row.weight)
    kinds = {name: kind.reduce(counted) for name, kind in declared(declaration, row).items()}
    if missing is not None:
        kinds["n_missing"] = Count(1.0).reduce(over(missing, 1.0))
    return Statistics(kinds, None if grouping is None else grouping.groups)


def reduce_runs(
    declaration: Declaration, columns: Sequence[Column], arrays: Sequence[Array], sizes: Array
) -> tuple[Statistics, Array, Array]:
    """For runs of rows of these sizes: the statistics of those with a row that counts, a mask of
    which they are, and the number of missing rows in every run."""
    row, kept, missing = _screen(declaration, columns, arrays)
    skipped: Array = np.zeros(len(sizes))
    if kept is not None and missing is not None:
        runs = Segments(sizes, 1.0)
        sizes, skipped = np.asarray(runs.sum(kept), np.intp), np.asarray(runs.sum(missing))
    over = Segments(sizes[sizes > 0], row.weight)
    kinds = {name: kind.reduce(over) for name, kind in declared(declaration, row).items()}
    return Statistics(kinds), sizes > 0, skipped


def _screen(
    declaration: Declaration, columns: Sequence[Column], arrays: Sequence[Array]
) -> tuple[Row, Array | None, Array | None]:
    """Set aside the rows that have a missing value or no weight, and check the rest.

    The masks of the rows kept and of those missing are None if no row is set aside.
    """
    terms = [array.astype(float, copy=False) for array in arrays]
    suspects = [
        position
        for position, (column, array) in enumerate(zip(columns, arrays, strict=True))
        if array.dtype.kind == "f" and not (column.may_be_missing or np.isfinite(array).all())
    ]
    row, kept, missing = assemble(columns, terms), None, None
    if suspects or not (is_constant(row.weight) or np.asarray(row.weight).all()):
        missing = np.zeros(len(terms[0]), dtype=bool)
        for position in suspects:
            missing |= np.isnan(terms[position])
        kept = ~missing & (row.weight != 0)
        terms = [term[kept] for term in terms]
        row = assemble(columns, terms)

    finite = [finiteness(row, terms[position]) for position in suspects]
    for subject, requirement, condition in chain(finite, rules_of(declaration, row)):
        holds = np.asarray(condition)
        if np.count_nonzero(holds) < holds.size:
            label = next(c.label for c, term in zip(columns, terms, strict=True) if term is subject)
            raise broken(
                label, requirement, int((~holds).sum()), float(np.asarray(subject)[~holds][0])
            )
    return row, kept, missing


def as_numbers(values: object, label: str) -> Array:
    """A number or a column of them, with NaN for whatever is missing."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"{label} must be one flat column of numbers") from None
    if array.ndim > 1:
        raise DataError(f"{label} must be one column of numbers, but has shape {array.shape}")
    if array.dtype.kind in "mMc" and array.size:
        raise not_numbers(label, array.flat[0])
    if array.dtype.kind not in "biuf":
        array = _from_objects(array.ravel().tolist(), label).reshape(array.shape)
    mask = getattr(values, "mask", None) if isinstance(values, np.ndarray) else None
    return array if mask is None else np.where(mask, np.nan, array)


def _from_objects(items: list[object], label: str) -> Array:
    if not any(issubclass(kind, str | bytes) for kind in set(map(type, items))):
        with suppress(TypeError, ValueError, OverflowError):
            return np.array(items, dtype=float)
    return np.array([_as_float(item, label) for item in items], dtype=float)


def _as_float(item: object, label: str) -> float:
    if isinstance(item, str):
        if re.fullmatch(NUMBER_PATTERN, text := item.strip(" ") or "nan"):
            return float(text)
    elif item is None or type(item).__name__ == "NAType":
        return np.nan
    elif isinstance(item, SupportsFloat):
        with suppress(TypeError, ValueError, OverflowError):
            return float(item)
    raise not_numbers(label, item)


def common_size(sizes: Mapping[str, int]) -> int:
    """The number of rows, given that of each column by its label: 1 if there are only scalars."""
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"{count:,} in {label}" for label, count in sizes.items())
        raise DataError(f"the numbers of rows differ: {listed}")
    return next(iter(sizes.values()), 1)
