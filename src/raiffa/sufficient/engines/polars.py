"""Polars, which reduces its own lazy frames and every frame in memory."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import polars as pl

from raiffa.sufficient import terms as functions
from raiffa.sufficient.engines.base import (
    Definitions,
    Function,
    Table,
    Total,
    min_max_count,
    operators,
)
from raiffa.sufficient.expressions import Expression, Operand, Reference, Term, transform
from raiffa.sufficient.schema import DataType
from raiffa.sufficient.times import DAY, ISO_LOCAL, ISO_ZONED


def data_type(dtype: pl.DataType) -> DataType:
    """What a column of this Polars type holds."""
    if dtype.is_numeric():
        return DataType.INTEGER if dtype.is_integer() else DataType.FLOAT
    if dtype.is_nested():
        return DataType.NESTED
    types: dict[object, DataType] = {
        pl.Boolean: DataType.BOOLEAN,
        pl.String: DataType.TEXT,
        pl.Categorical: DataType.TEXT,
        pl.Date: DataType.DATE,
        pl.Datetime: DataType.TIMESTAMP,  # A zoned one is stored in UTC, so it is read alike.
        pl.Duration: DataType.DURATION,
    }
    return types.get(dtype.base_type(), DataType.OTHER)


def _by_numpy(function: Callable[..., Term]) -> Callable[..., pl.Expr]:
    """An operation that hands each batch of rows to the function's array form."""

    @np.errstate(all="ignore")
    def apply(batch: Sequence[pl.Series]) -> pl.Series:
        values = function(*(column.to_numpy() for column in batch))
        return pl.Series(np.asarray(values), nan_to_null=True)  # NumPy took each null for NaN.

    return lambda *columns: pl.map_batches(
        list(columns), apply, return_dtype=pl.Float64, is_elementwise=True
    )


def _divide(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Polars multiplies by the reciprocal of a constant, so that 49 / 49 would fall short of 1."""
    return a / b if b.meta.root_names() else _by_numpy(np.divide)(a, b)


def _parse(text: pl.Expr, time_format: str) -> pl.Expr:
    time = text.str.to_datetime(time_format, time_unit="us", strict=False)
    return time.dt.epoch("us").cast(pl.Float64)


def _from_iso(text: pl.Expr) -> pl.Expr:
    """Polars parses one format, so every spelling is first given a time, seconds and an offset."""
    is_date_alone = text.str.len_bytes() == 10
    suffix = pl.when(is_date_alone).then(pl.lit("T00:00+00")).otherwise(pl.lit("+00"))
    zoned = (
        pl.when(text.str.contains(f"^{ISO_ZONED}$"))
        .then(text.str.replace(" ?(Z|UTC)$", "+00").str.replace(" ([-+])", "$1"))
        .when(text.str.contains(f"^{ISO_LOCAL}$"))
        .then(text + suffix)
    )
    whole = zoned.str.replace(" ", "T", literal=True).str.replace("(T..:..)([-+])", "${1}:00${2}")
    return _parse(whole, "%Y-%m-%dT%H:%M:%S%.f%#z")


def _date(days: pl.Expr) -> pl.Expr:
    return days.cast(pl.Int32, strict=False).cast(pl.Date)


_OPERATIONS: dict[str, Callable[..., pl.Expr]] = {
    **operators(pl.Expr),
    "divide": _divide,
    "power": pl.Expr.pow,
    **{
        name: getattr(pl.Expr, name)
        for name in ("abs", "cos", "exp", "floor", "log", "log1p", "sin", "sqrt")
    },
    "is_null": pl.Expr.is_null,
    "is_finite": pl.Expr.is_finite,
    "is_number": pl.Expr.is_not_nan,
    "log_gamma": _by_numpy(functions.log_gamma),
    "log_choose": _by_numpy(functions.log_choose),
    "where": lambda condition, chosen, other: pl.when(condition).then(chosen).otherwise(other),
    "coalesce": pl.coalesce,
    "constant": lambda x: x,
    "to_number": lambda x: x.cast(pl.Float64, strict=False),
    "to_text": lambda x: x.cast(pl.String, strict=False),
    "trim": lambda text: text.str.strip_chars(" "),
    "lower": lambda text: text.str.to_lowercase(),
    "without_spaces": lambda text: text.str.replace_all(" ", "", literal=True),
    "from_date": lambda x: x.cast(pl.Int32).cast(pl.Float64) * DAY,
    "from_timestamp": lambda x: x.dt.epoch("us").cast(pl.Float64),
    "from_duration": lambda x: x.dt.total_microseconds().cast(pl.Float64),
    "from_iso": _from_iso,
    "year": lambda days: _date(days).dt.year().cast(pl.Float64),
    "day_of_month": lambda days: _date(days).dt.day().cast(pl.Float64),
}


def _leaf(term: Operand) -> pl.Expr:
    if isinstance(term, Reference):
        return pl.col(term.name)
    is_number = functions.is_constant(term) and not isinstance(term, bool)
    return pl.lit(term, pl.Float64 if is_number else None)


def _branch(node: Expression, operands: list[pl.Expr]) -> pl.Expr:
    if node.operation == "matches":
        return operands[0].str.contains(f"^(?:{node.operands[1]})$")
    if node.operation == "from_format":
        return _parse(operands[0], str(node.operands[1]))
    return _OPERATIONS[node.operation](*operands)


def _total(name: str, function: Function) -> pl.Expr:
    return pl.col(name).var(ddof=0) if function == "var" else getattr(pl.col(name), function)()


class PolarsTable(Table):
    is_local = True
    definitions: ClassVar[Definitions] = {}

    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame

    def schema(self) -> list[tuple[str, DataType]]:
        return [(name, data_type(dtype)) for name, dtype in self.frame.collect_schema().items()]

    def renamed(self, positions: Mapping[str, int]) -> Self:
        columns = [pl.nth(position).alias(name) for name, position in positions.items()]
        frame = self.frame.select(columns or pl.first().alias("any"))
        return type(self)(frame.cast({pl.Categorical: pl.String}))

    def head(self, rows: int) -> Self:
        return type(self)(self.frame.limit(rows))

    def collect(self) -> pl.DataFrame:
        return self.frame.collect(engine="streaming")

    def with_totals(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        """A join keeps memory in proportion to the groups, where a window would hold every row."""
        groups = self.aggregate(keys, totals).frame.drop("rows")
        if not keys:
            return type(self)(self.frame.join(groups, how="cross"))
        return type(self)(self.frame.join(groups, on=keys, how="left", nulls_equal=True))

    def filter(self, condition: Expression) -> Self:
        flagged = self.select_shared(self.frame.collect_schema().names(), {"passes": condition})
        return type(self)(flagged.frame.filter("passes").drop("passes"))

    def with_repeats(self, keys: Sequence[str], terms: Mapping[str, Operand]) -> Self:
        """Joining the few groups that repeat costs a fraction of what a window does."""
        rows = self.frame.cache()
        repeated = type(self)(rows.filter(pl.len().over(keys) > 1)).select(keys, terms)
        totals = {name: _total(column, how) for name, how, column in min_max_count(terms)}
        groups = repeated.frame.group_by(keys).agg(**totals)
        return type(self)(rows.join(groups, on=keys, how="left"))

    def write_parquet(self, folder: Path, rows_at_once: int) -> None:
        path = folder / "rows.parquet"
        self.frame.sink_parquet(path, compression="uncompressed", row_group_size=rows_at_once)

    def _project(self, terms: Mapping[str, Operand], *, keep: bool) -> Self:
        # Unlike select, with_columns repeats a constant for every row.
        frame = self.frame.with_columns(**transform(terms, _leaf, _branch))
        return type(self)(frame if keep else frame.select(list(terms)))

    def _group(self, keys: Sequence[str], totals: Mapping[str, Function]) -> Self:
        wanted = [pl.len().alias("rows")] + [_total(*each) for each in totals.items()]
        frame = self.frame.group_by(keys).agg(wanted) if keys else self.frame.select(wanted)
        return type(self)(frame)


wrap = PolarsTable
