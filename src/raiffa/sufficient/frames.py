"""Reduction of any kind of frame.

A lazy one stays with its engine. One in memory goes to Polars if it has formulas to compute, and
is otherwise taken as arrays.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from narwhals.stable.v2.typing import IntoDataFrame

from raiffa.errors import InputError, unknown
from raiffa.sufficient import patterns, repeats
from raiffa.sufficient.accounting import Reduction, RowCounts
from raiffa.sufficient.arrays import as_numbers, common_size, reduce_arrays
from raiffa.sufficient.batches import reduce_and_search, reduce_prepared
from raiffa.sufficient.engines import Table, table_of
from raiffa.sufficient.engines.polars import PolarsTable, data_type
from raiffa.sufficient.expressions import Expression, Reference
from raiffa.sufficient.formulas.preparation import Preparation
from raiffa.sufficient.formulas.sources import Source, Stored, TableSource, Use, typed
from raiffa.sufficient.keyed import reduce_keyed
from raiffa.sufficient.rows import Column, Declaration
from raiffa.sufficient.schema import DataType
from raiffa.sufficient.selection import Selection
from raiffa.sufficient.series import as_key, as_series, with_index_as_columns
from raiffa.sufficient.terms import is_constant


def reduce_frame(
    declaration: Declaration,
    columns: Sequence[Column],
    data: object,
    selection: Selection,
    per_unit: Collection[str] = (),
) -> Reduction:
    """The statistics of each group. A column's `values`, if text, are its name or formula.

    A frame in memory is also searched for `patterns` and `repeats` to warn of.
    """
    source = source_of(data)
    _refuse_numbers_as_names(columns, source.names)
    if not isinstance(source, FrameSource):
        return reduce_prepared(declaration, Preparation(source, columns, selection, per_unit))
    formulas = [column.values for column in columns if isinstance(column.values, str)]
    are_names = {*selection.by.values(), *formulas} <= set(source.names)
    if are_names and selection.where is None and not selection.unit:
        reduction = _reduce_as_arrays(declaration, columns, source, selection.by)
    else:
        preparation = Preparation(source, columns, selection, per_unit)
        reduction = reduce_and_search(declaration, preparation)
    return reduction.with_warnings(repeats.in_frame(source.frame, selection, formulas))


def _reduce_as_arrays(
    declaration: Declaration,
    columns: Sequence[Column],
    source: "FrameSource",
    by: Mapping[str, str],
) -> Reduction:
    """`reduce_and_search` where there is no formula to compute."""
    columns = [column._replace(values=source.numbers(column.values)) for column in columns]
    keys = {title: as_key(title, source.frame.get_column(name)) for title, name in by.items()}
    if keys:
        statistics = reduce_keyed(declaration, columns, keys)
    else:
        statistics = reduce_arrays(declaration, columns)
    reduction = Reduction(statistics, RowCounts(len(source.frame)))
    if not patterns.are_sought(reduction, columns):
        return reduction
    return reduction.with_warnings(patterns.warnings_of(columns, pl.DataFrame(keys)))


def _refuse_numbers_as_names(columns: Sequence[Column], names: Sequence[object]) -> None:
    """Refuse a constant that also names a column, as 1 or True may in a crosstab."""
    for number in (column.values for column in columns if is_constant(column.values)):
        if number in names and not isinstance(number, str):
            raise InputError(
                f"{number} could be a number or a column: name the columns with text, as "
                "pandas does with .rename(columns=str)"
            )


def source_of(data: object) -> Source:
    """The columns of a frame, lazy or in memory."""
    if (table := table_of(data)) is not None:
        return TableSource(table)
    try:
        frame = nw.from_native(with_index_as_columns(data), pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(" ".join(str(error).split())) from None
    if isinstance(frame, nw.DataFrame):
        return FrameSource(frame)
    if isinstance(frame, nw.LazyFrame) and (table := table_of(frame.to_native())) is not None:
        return TableSource(table)
    if type(data).__name__ == "RecordBatch":
        import pyarrow as pa

        return source_of(pa.table(data))
    raise InputError(
        "data must be a path, a pandas, Polars, Arrow or Spark frame, a DuckDB relation or an "
        f"Ibis table, not {type(data).__name__}"
    )


class FrameSource(Source):
    """The columns of a frame in memory. Only those that are named are converted."""

    is_columnar = True

    def __init__(self, frame: nw.DataFrame[IntoDataFrame]) -> None:
        self.frame = frame
        self._converted: dict[str, pl.Series] = {}
        self._read: dict[str, pl.Series] = {}

    @cached_property
    def names(self) -> list[str]:
        return self.frame.columns

    def type_of(self, name: str) -> DataType | None:
        return data_type(self._series(name).dtype) if name in self.names else None

    def read(self, name: str, use: Use) -> Stored:
        if name not in self.names:
            raise InputError(unknown("column", name, self.names))
        alias = f"column{self.names.index(name)}"
        self._read[alias] = series = self._series(name)
        return typed(Reference(alias), data_type(series.dtype), use)

    def given(self, values: object, label: str) -> Expression:
        numbers, alias = as_numbers(values, label), f"array{len(self._read)}"
        size = common_size({"data": len(self.frame), label: numbers.size})
        self._read[alias] = pl.Series(np.broadcast_to(numbers, size), dtype=pl.Float64)
        return Reference(alias)

    def table(self) -> Table:
        columns = self._read or {"any": pl.repeat(None, len(self.frame), eager=True)}
        return PolarsTable(pl.LazyFrame(columns))

    def numbers(self, values: object) -> object:
        """A column by its name, or a constant, as an array. Anything else is as it was given."""
        if not isinstance(values, str):
            return np.broadcast_to(values, len(self.frame)) if is_constant(values) else values
        series = self.frame.get_column(values)
        kind = type(series.dtype)
        if kind in (nw.Decimal, nw.Int128, nw.Boolean):
            series = series.cast(nw.Float64)
        return (self._series(values) if kind in (nw.Categorical, nw.Enum) else series).to_numpy()

    def _series(self, name: str) -> pl.Series:
        if name not in self._converted:
            self._converted[name] = as_series(self.frame.get_column(name))
        return self._converted[name]
