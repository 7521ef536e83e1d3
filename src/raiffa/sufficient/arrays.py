"""Validation and reduction of rows held in memory, by NumPy."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain
from typing import NamedTuple, SupportsFloat

import numpy as np

from raiffa._typing import Array
from raiffa.errors import DataError
from raiffa.numerics.memory import reuse_freed_memory
from raiffa.numerics.threads import map_chunks
from raiffa.sufficient import distinct
from raiffa.sufficient.dense import DenseKeys
from raiffa.sufficient.groups import Groups
from raiffa.sufficient.kinds import Count, Products, Reducer, Statistic, Sum, all_finite
from raiffa.sufficient.reducers import RunningSums, Scattered, Segments, Whole
from raiffa.sufficient.rows import (
    NUMBER_PATTERN,
    Column,
    Declaration,
    Row,
    assemble,
    declared,
    finiteness_rule,
    not_numbers,
    rule_error,
    rules_of,
)
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import Term, is_constant

# Rows at a time: few enough for the processor's cache, and enough that threads seldom need the GIL.
_CHUNK = 2**18


class _Screened(NamedTuple):
    """Rows that have been checked. Both masks are None if no row was set aside.

    Attributes:
        row: the terms of the rows that count.
        kept: a mask of those rows.
        missing: a mask of the rows that have a missing value.
    """

    row: Row
    kept: Array | None
    missing: Array | None


def row_of_numbers(given: Mapping[str, object]) -> Row | None:
    """The row of these terms, if each is one number whose powers cannot overflow or underflow."""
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
    declaration: Declaration, columns: Sequence[Column], keys: DenseKeys | None = None
) -> Statistics:
    """The statistics of each group or, without `keys`, of all rows as one."""
    rows = _Rows(declaration, columns, keys)
    if rows.size > _CHUNK:
        try:
            return rows.reduced_in_chunks()
        except distinct.TooManyRowsError:
            raise
        except DataError:
            pass  # The error must count the faults among all rows, not those of one chunk.
    return rows.reduced(slice(None))


class _Rows:
    """Columns in memory, and the keys of their groups if they have any."""

    def __init__(
        self, declaration: Declaration, columns: Sequence[Column], keys: DenseKeys | None
    ) -> None:
        self._declaration, self._columns, self._keys = declaration, columns, keys
        self._groups = None if keys is None else Groups(keys.distinct())
        self._n_groups = 1 if self._groups is None else len(self._groups)
        arrays = [as_numbers(column.values, column.label) for column in columns]
        sizes = {c.label: len(a) for c, a in zip(columns, arrays, strict=True) if a.ndim}
        self.size = common_size(sizes)
        self._arrays = [a if a.ndim else np.broadcast_to(a, self.size) for a in arrays]

    def reduced(self, rows: slice) -> Statistics:
        """The statistics of some of the rows."""
        whole, (row, kept, missing) = self._screened(rows)

        def over(chosen: Array | None, weight: Term) -> Reducer:
            """A reducer over the rows that the mask chooses, or over all if there is none."""
            if self._keys is not None:
                return Scattered(_masked(self._keys.codes(rows), chosen), self._n_groups, weight)
            if chosen is None and is_constant(weight):
                return whole
            return Whole(whole.size if chosen is None else int(chosen.sum()), weight)

        counted = over(kept, row.weight)
        kinds = {name: k.reduce(counted) for name, k in declared(self._declaration, row).items()}
        if missing is not None:
            kinds["n_missing"] = Count(1.0).reduce(over(missing, 1.0))
        return Statistics(kinds, self._groups)

    def reduced_in_chunks(self) -> Statistics:
        """The statistics of all rows, in bounded memory: by running sums, or by merging chunks."""
        no_rows = assemble(self._columns, [np.zeros(0)] * len(self._columns))
        kinds = declared(self._declaration, no_rows)
        if self._keys is not None and all(isinstance(k, Sum | Products) for k in kinds.values()):
            return self._running_sums(self._keys, kinds, not is_constant(no_rows.weight))
        # A merge passes over all the groups and distinct rows so far, so a chunk must have more.
        merged = distinct.MOST_DISTINCT_ROWS if distinct.kept_terms(kinds) else 4 * self._n_groups
        # Larger chunks than `_CHUNK` take much memory, so threads do not hold several at once.
        step = max(_CHUNK, merged)
        parts = map_chunks(self.reduced, self.size, step, parallel=step == _CHUNK)
        return reduce(Statistics.merge, parts)

    def _running_sums(
        self, keys: DenseKeys, kinds: Mapping[str, Statistic], is_weighted: bool
    ) -> Statistics:
        """The statistics of all rows, where each is a sum, added up in place chunk by chunk."""
        reuse_freed_memory()
        # The skipped rows are counted apart, as they are usually few.
        summed = {name: kind for name, kind in kinds.items() if name != "n_missing"}
        sums, skipped = RunningSums(summed, self._n_groups, is_weighted), np.zeros(self._n_groups)
        # The table of sums needs most of the cache, so these chunks are smaller.
        for start in range(0, self.size, step := _CHUNK // 4):
            rows = slice(start, start + step)
            _, (row, kept, missing) = self._screened(rows)
            codes = keys.codes(rows)
            of_rows = declared(self._declaration, row)
            sums.add({name: of_rows[name] for name in summed}, _masked(codes, kept), row.weight)
            if missing is not None:
                np.add.at(skipped, codes[missing], 1.0)
        columns = sums.columns() | {"n_missing": skipped}
        return Statistics(dict(kinds)).with_columns(columns, self._groups)

    def _screened(self, rows: slice) -> tuple[Whole, _Screened]:
        """These rows, checked, with a reducer over them all that keeps the sums it has taken."""
        arrays = [array[rows] for array in self._arrays]
        whole = Whole(len(arrays[0]), 1.0)
        return whole, _screen(self._declaration, self._columns, arrays, whole)


def _masked(codes: Array, chosen: Array | None) -> Array:
    return codes if chosen is None else codes[chosen]


def reduce_runs(
    declaration: Declaration, columns: Sequence[Column], arrays: Sequence[Array], sizes: Array
) -> tuple[Statistics, Array, Array]:
    """Reduce groups of the given sizes, whose rows follow one another.

    Returns:
        The statistics of the groups that have a row that counts, a mask of those groups, and the
        number of missing rows in every group.
    """
    over = Segments(sizes, 1.0)
    row, kept, missing = _screen(declaration, columns, arrays, over)
    skipped: Array = np.zeros(len(sizes))
    if kept is not None and missing is not None:
        sizes, skipped = np.asarray(over.sum(kept), np.intp), np.asarray(over.sum(missing))
    if kept is not None or not is_constant(row.weight):
        over = Segments(sizes[sizes > 0], row.weight)
    kinds = {name: kind.reduce(over) for name, kind in declared(declaration, row).items()}
    return Statistics(kinds), sizes > 0, skipped


def _screen(
    declaration: Declaration, columns: Sequence[Column], arrays: Sequence[Array], over: Reducer
) -> _Screened:
    """Set aside the rows that have a missing value or no weight, and check the rest.

    A column whose sum is finite has no missing or infinite value, and is searched no further. That
    sum is taken `over` all the rows, by a reducer that keeps it in case the model needs it too.
    """
    terms = [array.astype(float, copy=False) for array in arrays]
    suspects = [
        position
        for position, (column, array) in enumerate(zip(columns, arrays, strict=True))
        if array.dtype.kind == "f"
        and not (column.may_be_missing or all_finite(over.sum(terms[position])))
    ]
    row, kept, missing = assemble(columns, terms), None, None
    if suspects or not (is_constant(row.weight) or np.asarray(row.weight).all()):
        missing = np.zeros(len(terms[0]), dtype=bool)
        for position in suspects:
            missing |= np.isnan(terms[position])
        kept = ~missing & (row.weight != 0)
        terms = [term[kept] for term in terms]
        row = assemble(columns, terms)

    finite = [finiteness_rule(row, terms[position]) for position in suspects]
    for subject, requirement, condition in chain(finite, rules_of(declaration, row)):
        holds = np.asarray(condition)
        if np.count_nonzero(holds) < holds.size:
            label = next(c.label for c, term in zip(columns, terms, strict=True) if term is subject)
            raise rule_error(
                label, requirement, int((~holds).sum()), float(np.asarray(subject)[~holds][0])
            )
    return _Screened(row, kept, missing)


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
