"""The few things that a query does to a lazy table, on each engine.

narwhals speaks to all engines. Polars and DuckDB, which read most users' data, are addressed in
their own expressions: they have what narwhals does not reach (log-gamma, compensated sums, joins
that match nulls), and take a tenth of the time to plan. Spark takes SQL, since each
expression object costs it dozens of calls to the JVM.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias

import narwhals.stable.v2 as nw
import polars as pl

from raiffa.sufficient.sql import Sql, staged
from raiffa.sufficient.terms import Term, is_constant

Total: TypeAlias = Literal["sum", "compensated", "min", "max", "var"]

# Multiplying by this splits a double into 24 high bits and the rest (Veltkamp).
_SPLITTER = 2.0**29 + 1
_SPARK = (nw.Implementation.PYSPARK, nw.Implementation.PYSPARK_CONNECT)


class Table:
    """A lazy table in narwhals. Its columns have plain names of our own choosing."""

    engine: Any = nw

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def column(self, name: str) -> Term:
        return self.engine.col(name)

    def is_null(self, term: Term) -> Term:
        return term.is_null()

    def select(self, kept: Sequence[str], terms: Mapping[str, Term]) -> Self:
        """The columns `kept`, and one for each term."""
        made = {n: self.engine.lit(t) if is_constant(t) else t for n, t in terms.items()}
        return type(self)(self.frame.with_columns(**made).select(*kept, *terms))

    def aggregate(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        """For each group, its number of `rows` and the total of each column, passing over nulls."""
        split = [name for name, how in totals.items() if how == "compensated"]
        if not split:
            return self._grouped(keys, totals)
        # High bits add up exactly, and what is left is too small for its rounding to matter.
        column, parts = self.column, {}
        for name in split:
            scaled = column(name) * _SPLITTER
            parts[name] = scaled - (scaled - column(name))
            parts[f"{name}_low"] = column(name) - parts[name]
        kept = [*keys, *(name for name in totals if name not in split)]
        sums: dict[str, Total] = dict.fromkeys(parts, "sum")
        groups = self.select(kept, parts)._grouped(keys, {**totals, **sums})
        whole = {name: column(name) + column(f"{name}_low") for name in split}
        return groups.select([*kept, "rows"], whole)

    def beside(self, groups: Self, keys: Sequence[str]) -> Self:
        """Each row with the columns of its group, the null group included."""
        if not keys:
            return type(self)(self.frame.join(groups.frame, how="cross"))
        return type(self)(self._join(groups.frame, keys))

    def collect(self) -> pl.DataFrame:
        """Run the query, and bring its result here."""
        result: pl.DataFrame = self.frame.collect(backend="polars").to_native()
        return result

    def _grouped(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        """`aggregate`, by the engine's own functions."""
        column, wanted = self.column, [self.engine.len().alias("rows")]
        for name, how in totals.items():
            wanted.append(
                column(name).var(ddof=0) if how == "var" else getattr(column(name), how)()
            )
        frame = self.frame.group_by(keys).agg(wanted) if keys else self.frame.select(wanted)
        # PostgreSQL sums literals to a decimal, and Ibis drops a cast that it takes to be needless.
        zero = column("rows").cast(self.engine.Float64) * 0.0
        return type(self)(frame.with_columns(**{name: column(name) + zero for name in totals}))

    def _join(self, groups: Any, keys: Sequence[str]) -> Any:
        schema, handles = self.frame.collect_schema(), {}
        for key in keys:
            column = nw.col(key)
            filled = column.cast(nw.String).fill_null("")
            handles[f"{key}_null"] = column.is_null()
            handles[f"{key}_value"] = column.fill_null(0) if schema[key].is_integer() else filled
        groups = groups.with_columns(**handles).drop(keys)
        return self.frame.with_columns(**handles).join(groups, on=list(handles))


class PolarsTable(Table):
    engine = pl

    def collect(self) -> pl.DataFrame:
        result: pl.DataFrame = self.frame.collect(engine="streaming")
        return result

    def _join(self, groups: Any, keys: Sequence[str]) -> Any:
        return self.frame.join(groups, on=keys, nulls_equal=True)


class DuckDBTable(Table):
    @property
    def engine(self) -> Any:
        import duckdb

        return duckdb

    def column(self, name: str) -> Term:
        return self.engine.ColumnExpression(name)

    def is_null(self, term: Term) -> Term:
        return term.isnull()

    def select(self, kept: Sequence[str], terms: Mapping[str, Term]) -> Self:
        constant = self.engine.ConstantExpression
        made = [(constant(t) if is_constant(t) else t).alias(name) for name, t in terms.items()]
        return type(self)(self.frame.select(*kept, *made))

    def aggregate(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        query = ", ".join([*keys, *_in_sql(totals)])
        return type(self)(self.frame.aggregate(query, ", ".join(keys)))

    def beside(self, groups: Self, keys: Sequence[str]) -> Self:
        match = " AND ".join(f"r.{key} IS NOT DISTINCT FROM g.{key}" for key in keys) or "1 = 1"
        joined = self.frame.set_alias("r").join(groups.frame.set_alias("g"), match)
        added = [f"g.{name}" for name in groups.frame.columns if name not in keys]
        return type(self)(joined.project(", ".join(["r.*", *added])))

    def collect(self) -> pl.DataFrame:
        return pl.DataFrame(self.frame)  # by the Arrow C interface, which needs no PyArrow


class SparkTable(Table):
    def column(self, name: str) -> Term:
        return Sql(name)

    def select(self, kept: Sequence[str], terms: Mapping[str, Term]) -> Self:
        frame, (*shared, last) = self.frame.to_native(), staged(terms)
        for stage in shared:
            frame = frame.selectExpr("*", *stage)
        return type(self)(nw.from_native(frame.selectExpr(*kept, *last)))

    def _grouped(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        from pyspark.sql.functions import expr

        groups = self.frame.to_native().groupBy(*keys).agg(*map(expr, _in_sql(totals)))
        return type(self)(nw.from_native(groups))


def _in_sql(totals: Mapping[str, Total]) -> list[str]:
    functions = {"compensated": "fsum", "var": "var_pop"}
    wanted = [f"{functions.get(how, how)}({name}) AS {name}" for name, how in totals.items()]
    return ["count(*) AS rows", *wanted]


def table_of(frame: nw.LazyFrame[Any]) -> Table:
    """The frame, in the hands of its engine."""
    if frame.implementation is nw.Implementation.POLARS:
        return PolarsTable(frame.to_native())
    if frame.implementation is nw.Implementation.DUCKDB:
        return DuckDBTable(frame.to_native())
    if frame.implementation in _SPARK:
        return SparkTable(frame)
    return Table(frame)


def addressable(frame: nw.LazyFrame[Any]) -> tuple[nw.LazyFrame[Any], dict[str, str]]:
    """The frame, and a handle for each column. To Spark, a dot in a name means a field."""
    names = frame.collect_schema().names()
    if frame.implementation not in _SPARK:
        return frame, {name: name for name in names}
    handles = [f"column{i}" for i in range(len(names))]
    return nw.from_native(frame.to_native().toDF(*handles)), dict(zip(names, handles, strict=True))
