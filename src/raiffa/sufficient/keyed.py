"""Reduction of rows in memory that have keys.

Polars does it all, unless NumPy is the quicker once Polars has found each group's rows: on a table
so short that planning a query would be most of the work, or where columns must be multiplied.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from raiffa._typing import Array
from raiffa.errors import InputError
from raiffa.sufficient.arrays import as_numbers, common_size, reduce_runs
from raiffa.sufficient.engines import PolarsTable
from raiffa.sufficient.groups import Groups, firsts
from raiffa.sufficient.kinds import Count
from raiffa.sufficient.queries import reduce_table
from raiffa.sufficient.rows import Column, Declaration
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import is_number

_SHORT = 30_000


def reduce_keyed(
    declaration: Declaration, columns: Sequence[Column], by: Mapping[str, Any]
) -> Statistics:
    """The statistics of each group, given a column of values for each key."""
    keys, inputs = aliases(list(by), columns)
    labels = {alias: _key_series(name, by[name]) for alias, name in keys.items()}
    numbers = {alias: as_numbers(column.values, column.label) for alias, column in inputs.items()}
    size = common_size(
        {f"key {keys[alias]!r}": len(series) for alias, series in labels.items()}
        | {inputs[alias].label: len(array) for alias, array in numbers.items() if array.ndim}
    )
    numbers = {alias: np.broadcast_to(array, size) for alias, array in numbers.items()}
    if size and (size <= _SHORT or any(column.is_one_of_several for column in columns)):
        groups, places, sizes, order = _runs(pl.DataFrame(labels), keys)
        arrays = [array if order is None else array.take(order) for array in numbers.values()]
        statistics, present, n_missing = reduce_runs(declaration, columns, arrays, sizes)
        counts = {"n_missing": Count(n_missing[np.argsort(places)])}
        return Statistics(statistics.placed(places[present], groups).kinds | counts, groups)
    table = pl.LazyFrame(labels | numbers).cast(dict.fromkeys(inputs, pl.Float64))
    return reduce_table(declaration, PolarsTable(table), inputs, keys)


def _runs(
    labels: pl.DataFrame, keys: Mapping[str, str]
) -> tuple[Groups, Array, Array, Array | None]:
    """The groups; the place among them and the size of each run of equal keys; and the order that
    makes those runs, or None if the rows lie so already."""
    if labels.height > _SHORT:
        starts = firsts(labels).arg_true()
        if 2 * len(starts) <= labels.height and (heads := labels[starts]).n_unique() == len(starts):
            sizes: Array = np.diff(starts.to_numpy().astype(np.intp), append=labels.height)
            return *Groups.of(heads.rename(keys)), sizes, None
    grouped = labels.lazy().with_row_index().group_by(*keys).agg("index")
    heads = grouped.sort(*keys, nulls_last=True).collect(engine="in-memory")
    members = heads.drop_in_place("index")
    sizes, order = (x.to_numpy().astype(np.intp) for x in (members.list.len(), members.explode()))
    return Groups(heads.rename(keys)), np.arange(len(sizes)), sizes, order


def aliases(
    by: Sequence[str], columns: Sequence[Column]
) -> tuple[dict[str, str], dict[str, Column]]:
    """Names of our own, so that no user's name is written into a query or collides in it."""
    return (
        {f"key{i}": name for i, name in enumerate(by)},
        {f"input{i}": column for i, column in enumerate(columns)},
    )


def tidy_key(name: str, column: nw.Expr, dtype: nw.dtypes.DType) -> nw.Expr:
    """A key that sorts alike on every engine, with null for whatever is missing."""
    if dtype.is_nested():
        raise InputError(f"the key {name!r} has several values in a row: give each as a key")
    if dtype == nw.Categorical:
        return column.cast(nw.String)
    return nw.when(is_number(column)).then(column) if dtype.is_float() else column


def _key_series(name: str, values: Any) -> pl.Series:
    series, column = _in_polars(values), nw.col("key")
    frame = nw.from_native(series.to_frame("key"))
    tidy = tidy_key(name, column, frame.schema["key"])
    return series if tidy is column else frame.select(tidy).to_native().to_series()


def _in_polars(values: Any) -> pl.Series:
    given = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(given, nw.Series):
        native = isinstance(values, np.ndarray) and values.dtype.kind != "O"
        return pl.Series(values) if native else _from_objects(list(values))
    # pandas may lack PyArrow, or hold what Arrow has no type for, such as periods and intervals.
    with suppress(ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
        series = given.to_polars()
        if not isinstance(series.dtype, pl.Extension):
            return series
    items = zip(given.to_list(), given.is_null().to_list(), strict=True)
    return _from_objects([None if missing else item for item, missing in items])


def _from_objects(items: list[Any]) -> pl.Series:
    items = [None if item != item else item for item in items]
    try:
        series = pl.Series(items)
    except (TypeError, pl.exceptions.PolarsError):
        series = pl.Series(dtype=pl.Object)
    if series.dtype == pl.Object:
        return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)
    return series
