"""Spark, addressed in SQL, since each expression object costs it dozens of calls to the JVM."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql.functions import expr

from raiffa.errors import InputError
from raiffa.sufficient.engines.base import Definitions, Function, Total, min_max_count
from raiffa.sufficient.engines.sql import SqlTable, aggregate_list
from raiffa.sufficient.expressions import Expression, Operand
from raiffa.sufficient.schema import DataType
from raiffa.sufficient.terms import Term, where
from raiffa.sufficient.times import DIRECTIVES, ISO_LOCAL, ISO_ZONED, split_format

_TYPES = {
    **dict.fromkeys(("byte", "short", "integer", "long"), DataType.INTEGER),
    **dict.fromkeys(("float", "double", "decimal"), DataType.FLOAT),
    **dict.fromkeys(("array", "struct", "map"), DataType.NESTED),
    "boolean": DataType.BOOLEAN,
    "string": DataType.TEXT,
    "date": DataType.DATE,
    "timestamp_ntz": DataType.TIMESTAMP,
    "timestamp": DataType.ZONED,
    "daytimeinterval": DataType.DURATION,
}


def _floor(x: Expression) -> Term:
    """Spark's own floor is a long, which cannot hold a large or an infinite double."""
    nearest = Expression("round", x)
    return where(nearest > x, nearest - 1.0, nearest)


def _from_iso(text: Expression) -> Expression:
    local = Expression("from_timestamp", Expression("to_timestamp", text))
    zoned = Expression("from_zoned", Expression("to_zoned", text))
    return local.only_if(Expression("matches", text, ISO_LOCAL)).otherwise(
        zoned.only_if(Expression("matches", text, ISO_ZONED))
    )


def _from_format(text: Expression, time_format: str) -> Expression:
    """`from_format`, with the format translated into a Java pattern, and read in UTC."""
    parts, java = split_format(time_format), []
    for piece, before, after in zip(parts, ["", *parts], [*parts[1:], ""], strict=False):
        if piece not in DIRECTIVES:
            java.append(f"'{piece}'")
        elif (field := DIRECTIVES[piece].java) is None:
            raise InputError(f"Spark reads {piece} in its own way: convert the column there")
        else:
            # With no separator beside it, a field must have its full width.
            is_packed = field in "MdHh" and (before in DIRECTIVES or after in DIRECTIVES)
            java.append(field * (1 + is_packed))
    pattern = "".join(java).replace("''", "")
    return Expression("from_zoned", Expression("parse_in_utc", text, pattern + " XX"))


class SparkTable(SqlTable):
    definitions: ClassVar[Definitions] = {
        **{name: SqlTable.definitions[name] for name in ("is_finite", "log_gamma", "log_choose")},
        "floor": _floor,
        "from_iso": _from_iso,
        "from_format": _from_format,
    }
    # In ANSI mode a plain division or cast raises, even in a branch that is not taken.
    templates: ClassVar[Mapping[str, str]] = {
        **SqlTable.templates,
        "divide": "try_divide({}, {})",
        "round": "rint({})",
        "log1p": "log1p({})",
        "is_number": "({0} IS NOT NULL AND NOT isnan({0}))",
        "to_number": "try_cast({} AS DOUBLE)",
        "matches": "rlike({} COLLATE UTF8_BINARY, concat('^(?:', {}, ')$'))",
        "to_timestamp": "try_cast({} AS TIMESTAMP_NTZ)",
        # Before a zone, Spark needs the seconds.
        "to_zoned": "try_cast(regexp_replace({}, '^(.{{16}})([^:])', '$1:00$2') AS TIMESTAMP_LTZ)",
        "parse_in_utc": "try_to_timestamp(concat({}, ' +0000'), {})",
        "from_date": "(unix_date({}) * 864e8)",
        "from_timestamp": "double(timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {}))",
        "from_zoned": "double(unix_micros({}))",
        "from_duration": "double(CAST(CAST({} AS INTERVAL SECOND) AS DECIMAL(24, 6)) * 1000000)",
        "year": "double(year(date_from_unix_date(try_cast({} AS INT))))",
        "day_of_month": "double(day(date_from_unix_date(try_cast({} AS INT))))",
    }

    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame

    def schema(self) -> list[tuple[str, DataType]]:
        return [
            (field.name, _TYPES.get(field.dataType.typeName(), DataType.OTHER))
            for field in self.frame.schema.fields
        ]

    def renamed(self, positions: Mapping[str, int]) -> Self:
        numbered = self.frame.toDF(*(f"stored{i}" for i in range(len(self.frame.columns))))
        columns = [f"stored{position} AS {name}" for name, position in positions.items()]
        return type(self)(numbered.selectExpr(*columns or ["*"]))

    def head(self, rows: int) -> Self:
        return type(self)(self.frame.limit(rows))

    def collect(self) -> pl.DataFrame:
        return pl.DataFrame(self.frame.toArrow())

    def with_totals(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        """A join, since a window would gather each group's rows on one executor."""
        twins = [f"{key} AS group_{key}" for key in keys]
        groups = self.aggregate(keys, totals).frame.selectExpr(*twins, *totals)
        match = " AND ".join(f"{key} <=> group_{key}" for key in keys) or "true"
        joined = self.frame.join(groups, expr(match), "left")
        return type(self)(joined.drop(*(f"group_{key}" for key in keys)))

    def with_repeats(self, keys: Sequence[str], terms: Mapping[str, Operand]) -> Self:
        rows, group = self._project(self._expanded(terms), keep=True), Window.partitionBy(*keys)
        totals = {name: expr(f"{how}({x})").over(group) for name, how, x in min_max_count(terms)}
        return type(self)(rows.frame.withColumns(totals))

    def select(self, kept: Sequence[str], terms: Mapping[str, Operand]) -> Self:
        """Always with common subexpressions eliminated.

        Spark generates code for each use of a repeated part, and the JVM compiles no method of over
        8,000 bytes. Stirling's series would pass that, and make a scan a hundred times slower.
        """
        return self.select_shared(kept, terms)

    def _project(self, terms: Mapping[str, Operand], *, keep: bool) -> Self:
        return type(self)(
            self.frame.selectExpr(*(["*"] if keep else []), *self._select_list(terms))
        )

    def _group(self, keys: Sequence[str], totals: Mapping[str, Function]) -> Self:
        return type(self)(self.frame.groupBy(*keys).agg(*map(expr, aggregate_list(totals))))

    @staticmethod
    def _string(text: str) -> str:
        """In hexadecimal, since a session may change what `\\` and `${...}` mean within quotes."""
        return f"CAST(X'{text.encode().hex()}' AS STRING)"


wrap = SparkTable
