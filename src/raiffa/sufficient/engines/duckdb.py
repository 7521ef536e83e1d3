"""DuckDB, which reads all files, and users' own relations."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

import polars as pl
from duckdb import DuckDBPyRelation

from raiffa.sufficient.engines.base import Definitions, Function, Total, min_max_count
from raiffa.sufficient.engines.sql import SqlTable, aggregate_list
from raiffa.sufficient.expressions import Expression, Operand, Term, is_whole
from raiffa.sufficient.schema import DataType
from raiffa.sufficient.terms import log1p_by_log, log_gamma, log_rising_by_stirling, where
from raiffa.sufficient.times import ISO_LOCAL, ISO_ZONED

_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint")
_TYPES = {
    **{sign + name: DataType.INTEGER for name in _INTEGERS for sign in ("", "u")},
    **dict.fromkeys(("float", "double", "decimal"), DataType.FLOAT),
    **{f"timestamp{unit}": DataType.TIMESTAMP for unit in ("", "_s", "_ms", "_ns")},
    **dict.fromkeys(("list", "array", "struct", "map", "union"), DataType.NESTED),
    "boolean": DataType.BOOLEAN,
    "varchar": DataType.TEXT,
    "date": DataType.DATE,
    "timestamp with time zone": DataType.ZONED,
    "interval": DataType.DURATION,
}
# log Γ of the whole numbers up to this is looked up in a list.
_LISTED = 4096
# A list in a column is shared by all the rows. One in a constant is copied for each batch of them.
_LOG_GAMMAS = f"(SELECT list(lgamma(i) ORDER BY i) FROM range(1, {_LISTED + 1}) t(i)) AS log_gammas"
# The rows of r in those blocks of 64 consecutive integers that have more rows than keys. A block's
# keys are the bits of one word, so numbered users need a far smaller hash table than one each.
_IN_BLOCKS_THAT_REPEAT = """r SEMI JOIN (
    SELECT {key} >> 6 AS block FROM r GROUP BY ALL
    HAVING count({key}) > bit_count(bit_or(1::UBIGINT << ({key} & 63)::UBIGINT))
) ON {key} >> 6 = block"""


def _looked_up(x: Term) -> Expression:
    """log Γ(x) of a whole number above 0, at a third of the cost. It is null past the list."""
    return Expression("listed_log_gamma", x)


def _log_gamma(x: Term) -> Expression:
    computed = Expression("lgamma", x)
    return _looked_up(x).otherwise(computed) if is_whole(x) else computed


def _log_choose(a: Term, b: Term) -> Term:
    """DuckDB computes only the branch that a row takes."""
    top, few = a + b + 1.0, Expression("least", a, b)
    large = log_rising_by_stirling(top, few) - Expression("lgamma", few + 1.0)
    if is_whole(a) and is_whole(b):
        listed = _looked_up(top) - _looked_up(a + 1.0) - _looked_up(b + 1.0)
        # Without this condition, DuckDB would compute the parts that `large` repeats in every row.
        return listed.otherwise(Expression("where", top > _LISTED, large, None))
    return where(top <= _LISTED, log_gamma(top) - log_gamma(a + 1.0) - log_gamma(b + 1.0), large)


def _escaped(pattern: str) -> str:
    return pattern.replace("{", "{{").replace("}", "}}")


class DuckDBTable(SqlTable):
    is_local = True
    definitions: ClassVar[Definitions] = {
        "log1p": log1p_by_log,
        "log_choose": _log_choose,
        "log_gamma": _log_gamma,
    }
    templates: ClassVar[Mapping[str, str]] = {
        **SqlTable.templates,
        "is_finite": "isfinite({})",
        # DuckDB would answer isnan from a Parquet file's statistics, which pass over NaN.
        "is_number": "(isfinite({0}) OR abs({0}) = 'inf'::DOUBLE)",
        "least": "least({}, {})",
        "lgamma": "lgamma({})",
        "listed_log_gamma": "log_gammas[try_cast({} AS BIGINT)]",
        "matches": "regexp_full_match({}, {})",
        **dict.fromkeys(
            ("from_date", "from_timestamp", "from_zoned", "from_duration"), "epoch_us({})::DOUBLE"
        ),
        # LIKE spares the usual spellings a regular expression. TIMESTAMP would drop an offset, and
        # TIMESTAMPTZ would put a time without one in the session's zone.
        "from_iso": f"""CASE
            WHEN {{0}} LIKE '____-__-__' OR {{0}} LIKE '____-__-_____:__:__'
                OR regexp_full_match({{0}}, '{_escaped(ISO_LOCAL)}')
            THEN epoch_us(try_cast({{0}} AS TIMESTAMP))
            WHEN regexp_full_match({{0}}, '{_escaped(ISO_ZONED)}')
            THEN epoch_us(try_cast(regexp_replace({{0}}, ' ([-+Z])', '\\1') AS TIMESTAMPTZ))
            END::DOUBLE""",
        "from_format": "epoch_us(try_strptime({}, {}))::DOUBLE",
        "year": "year(DATE '1970-01-01' + try_cast({} AS INTEGER))::DOUBLE",
        "day_of_month": "day(DATE '1970-01-01' + try_cast({} AS INTEGER))::DOUBLE",
    }

    def __init__(self, relation: DuckDBPyRelation) -> None:
        self.relation = relation

    def schema(self) -> list[tuple[str, DataType]]:
        types = [_TYPES.get(stored.id, DataType.OTHER) for stored in self.relation.types]
        return list(zip(self.relation.columns, types, strict=True))

    def renamed(self, positions: Mapping[str, int]) -> Self:
        columns = [f"#{position + 1} AS {name}" for name, position in positions.items()]
        return type(self)(self.relation.project(", ".join(columns) or "1 AS one"))

    def head(self, rows: int) -> Self:
        return type(self)(self.relation.limit(rows))

    def collect(self) -> pl.DataFrame:
        """By the Arrow C interface, which needs no PyArrow.

        Polars cannot take an interval that way, so it travels as microseconds. A month counts as
        30 days, as it does when DuckDB compares intervals.
        """
        intervals = [name for name, held in self.schema() if held is DataType.DURATION]
        if not intervals:
            return pl.DataFrame(self.relation)
        microseconds = ", ".join(f"epoch_us({name}) AS {name}" for name in intervals)
        frame = pl.DataFrame(self.relation.project(f"* REPLACE ({microseconds})"))
        return frame.with_columns(pl.col(intervals).cast(pl.Duration("us")))

    def with_totals(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        """A join keeps memory in proportion to the groups, where a window would hold every row."""
        groups = self.aggregate(keys, totals).relation.set_alias("g")
        match = " AND ".join(f"r.{key} IS NOT DISTINCT FROM g.{key}" for key in keys) or "1 = 1"
        joined = self.relation.set_alias("r").join(groups, match, how="left" if keys else "inner")
        return type(self)(joined.project(", ".join(["r.*", *(f"g.{name}" for name in totals)])))

    def filter(self, condition: Expression) -> Self:
        flagged = self.select_shared(self.relation.columns, {"passes": condition})
        return type(self)(flagged.relation.filter("passes").project("* EXCLUDE (passes)"))

    def with_repeats(self, keys: Sequence[str], terms: Mapping[str, Operand]) -> Self:
        """Joining the few groups that repeat costs a fraction of what a window does."""
        by, columns = ", ".join(keys), ", ".join(self._select_list(self._expanded(terms)))
        totals = ", ".join(
            f"{how}({column}) AS {name}" for name, how, column in min_max_count(terms)
        )
        is_integer = len(keys) == 1 and dict(self.schema())[keys[0]] is DataType.INTEGER
        suspects = _IN_BLOCKS_THAT_REPEAT.format(key=keys[0]) if is_integer else "r"
        query = f"""
            WITH r AS MATERIALIZED (FROM raiffa_rows),
            repeated AS (SELECT {by} FROM {suspects} GROUP BY ALL HAVING count(*) > 1),
            terms AS (SELECT {by}, {columns} FROM r SEMI JOIN repeated USING ({by}))
            FROM r LEFT JOIN (SELECT {by}, {totals} FROM terms GROUP BY ALL) USING ({by})"""
        joined = self.relation.query("raiffa_rows", query)
        assert joined is not None  # Only a statement that gives no rows has no relation.
        return type(self)(joined)

    def write_parquet(self, folder: Path, rows_at_once: int) -> None:
        # To write one file in order, DuckDB would hold back more and more rows.
        self.relation.write_parquet(
            str(folder),
            per_thread_output=True,
            compression="uncompressed",
            row_group_size=rows_at_once,
        )

    def _project(self, terms: Mapping[str, Operand], *, keep: bool) -> Self:
        relation, columns = self.relation, self._select_list(terms)
        kept = relation.columns if keep else []
        if any("log_gammas[" in column for column in columns):
            relation = relation.project(f"*, {_LOG_GAMMAS}")
        return type(self)(relation.project(", ".join([*kept, *columns])))

    def _group(self, keys: Sequence[str], totals: Mapping[str, Function]) -> Self:
        columns = ", ".join([*keys, *aggregate_list(totals)])
        return type(self)(self.relation.aggregate(columns, ", ".join(keys)))

    _group_compensated = _group  # DuckDB has Kahan's summation, as fsum.

    @staticmethod
    def _double(value: float) -> str:
        """A number with an exponent is a double, and is much quicker to parse than a cast."""
        if not math.isfinite(value):
            return f"'{value}'::DOUBLE"
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    @staticmethod
    def _string(text: str) -> str:
        return "'" + text.replace("'", "''") + "'"


wrap = DuckDBTable
