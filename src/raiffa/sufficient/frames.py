"""Any kind of frame, as a table of keys and doubles for its engine to reduce.

A lazy frame (DuckDB, Spark, Ibis, Polars) stays where it is, unless it is local and so wide that
NumPy should multiply its columns.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from raiffa.errors import DataError, InputError, unknown
from raiffa.sufficient.arrays import reduce_arrays
from raiffa.sufficient.engines import addressable, table_of
from raiffa.sufficient.keyed import aliases, reduce_keyed, tidy_key
from raiffa.sufficient.kinds import Statistic
from raiffa.sufficient.queries import reduce_table
from raiffa.sufficient.rows import Column, Declaration, Row, not_numbers
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import is_constant

# A query takes a sum for each pair of columns, and past this many is slow even to plan.
_MOST_COLUMNS_IN_A_QUERY = 16
_VALUES_AT_ONCE = 1 << 21


def reduce_frame(
    declaration: Declaration, columns: Sequence[Column], data: Any, by: Sequence[str]
) -> Statistics:
    """The statistics of each group of a frame. A column's `values` name it if they are text."""
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(" ".join(str(error).split())) from None
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise InputError(
            "data must be a path, a pandas, Polars, Arrow or Spark frame, a DuckDB relation or an "
            f"Ibis table, not {type(data).__name__}"
        )
    present: list[Any] = (
        frame.columns if isinstance(frame, nw.DataFrame) else frame.collect_schema().names()
    )
    for name in (*by, *(column.values for column in columns if isinstance(column.values, str))):
        if name not in present:
            raise InputError(unknown("column", name, present))
    for number in (column.values for column in columns if type(column.values) is int):
        if number in present:
            raise InputError(f"{number} could be a number or a column: name the columns with text")
    if isinstance(frame, nw.LazyFrame):
        return _reduce_lazy(declaration, columns, frame, by)
    columns = [column._replace(values=_in_memory(frame, column.values)) for column in columns]
    if not by:
        return reduce_arrays(declaration, columns)
    return reduce_keyed(declaration, columns, {name: frame[name] for name in by})


def _reduce_lazy(
    declaration: Declaration, columns: Sequence[Column], frame: nw.LazyFrame[Any], by: Sequence[str]
) -> Statistics:
    keys, inputs = aliases(by, columns)
    frame, handles = addressable(frame)
    schema = frame.collect_schema()
    table = frame.select(
        *(tidy_key(k, nw.col(handles[k]), schema[handles[k]]).alias(a) for a, k in keys.items()),
        *(_doubles(frame, schema, handles, column).alias(a) for a, column in inputs.items()),
    )
    local = table.implementation.is_duckdb() or table.implementation.is_polars()
    if local and len(inputs) > _MOST_COLUMNS_IN_A_QUERY:
        try:
            return _reduce_batches(declaration, table, inputs, keys)
        except DataError:
            # The error must count the faults among all rows, not those of one batch.
            reduce_table(_RulesOf(declaration), table_of(table), inputs, keys)
            raise
    return reduce_table(declaration, table_of(table), inputs, keys)


def _reduce_batches(
    declaration: Declaration,
    table: nw.LazyFrame[Any],
    inputs: Mapping[str, Column],
    keys: Mapping[str, str],
) -> Statistics:
    """Reduce a local table in memory, some rows at a time.

    They come from a copy on disk, as a stream from DuckDB to Polars cannot be interrupted.
    """

    def reduced(batch: pl.DataFrame) -> Statistics:
        columns = [column._replace(values=batch[alias]) for alias, column in inputs.items()]
        if not keys:
            return reduce_arrays(declaration, columns)
        return reduce_keyed(declaration, columns, {name: batch[a] for a, name in keys.items()})

    native, step = table.to_native(), _VALUES_AT_ONCE // len(inputs)
    options = {"compression": "uncompressed", "row_group_size": step}
    with TemporaryDirectory(prefix="raiffa-") as scratch:
        if table.implementation.is_duckdb():
            # To write one file in order, DuckDB would hold back more and more rows.
            native.write_parquet(scratch, per_thread_output=True, **options)
        else:
            native.sink_parquet(Path(scratch, "rows.parquet"), **options)
        rows = pl.scan_parquet(list(Path(scratch).iterdir()), glob=False)
        starts = range(0, rows.select(pl.len()).collect().item() or 1, step)
        return reduce(Statistics.merge, (reduced(rows.slice(i, step).collect()) for i in starts))


class _RulesOf:
    """A declaration that only checks the rows."""

    def __init__(self, declaration: Declaration) -> None:
        self.rules = declaration.rules

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {}

    def log_base(self, row: Row) -> float:
        return 0.0


def _doubles(
    frame: nw.LazyFrame[Any], schema: nw.Schema, handles: Mapping[str, str], column: Column
) -> nw.Expr:
    if is_constant(column.values):
        return nw.lit(float(column.values), nw.Float64)
    if not isinstance(column.values, str):
        raise InputError(f"with a file or a lazy frame, {column.label} must name a column")
    name = handles[column.values]
    if not (schema[name].is_numeric() or schema[name] == nw.Boolean):
        found = table_of(frame.select(name).drop_nulls().head(1)).collect()
        if found.height:
            raise not_numbers(column.label, found.item())
    # PostgreSQL takes a boolean to a double only by way of an integer.
    values = nw.col(name).cast(nw.Int32) if schema[name] == nw.Boolean else nw.col(name)
    return values.cast(nw.Float64)


def _in_memory(frame: nw.DataFrame[Any], values: Any) -> Any:
    if not isinstance(values, str):
        return np.broadcast_to(values, len(frame)) if is_constant(values) else values
    series = frame[values]
    if series.dtype in (nw.Decimal, nw.Int128, nw.Boolean):
        series = series.cast(nw.Float64)
    return series.to_numpy()
