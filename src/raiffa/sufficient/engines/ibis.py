"""The databases behind Ibis on which every result is tested: PostgreSQL, SQLite and DuckDB.

Others are refused, since they differ where it matters: ClickHouse's variance, for one, loses all
its digits to a large mean.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import ClassVar, Self

import ibis
import polars as pl
from ibis.expr import datatypes
from ibis.expr.types import Table as IbisRelation
from ibis.expr.types import Value

from raiffa.errors import DataError, InputError
from raiffa.sufficient.engines.base import (
    Definitions,
    Function,
    Table,
    Total,
    min_max_count,
    operators,
)
from raiffa.sufficient.engines.duckdb import DuckDBTable
from raiffa.sufficient.expressions import Expression, Operand, Reference, transform
from raiffa.sufficient.schema import DataType
from raiffa.sufficient.terms import is_constant
from raiffa.sufficient.times import DIRECTIVES, ISO_LOCAL, ISO_ZONED, read_time, split_format

Operations = Mapping[str, Callable[..., Value]]


def wrap(relation: IbisRelation) -> Table:
    """The `Table` for this relation's database."""
    backend = ibis.get_backend(relation)
    if backend.name == "duckdb":
        relation.limit(0).to_pyarrow()  # Running a query registers its tables in memory.
        return DuckDBTable(backend.con.sql(backend.compile(relation)))
    tables = {"postgres": PostgresTable, "sqlite": SqliteTable}
    if backend.name not in tables:
        raise InputError(
            f"Ibis's {backend.name} back end is not supported, as PostgreSQL, SQLite and DuckDB "
            "are: give the table's .to_polars(), or aggregate it there and fit Moments or weights"
        )
    return tables[backend.name](relation)


def _call(name: str, *operands: Value, result: str = "float64") -> Value:
    """A call of one of the database's own functions."""
    return _builtin(name, tuple(operand.type() for operand in operands), result)(*operands)


@cache
def _builtin(name: str, types: tuple[datatypes.DataType, ...], result: str) -> Callable[..., Value]:
    # Ibis counts a function's arguments from a Python signature.
    signatures = (lambda a: None, lambda a, b: None, lambda a, b, c: None)
    stub = signatures[len(types) - 1]
    stub.__name__ = name
    return ibis.udf.scalar.builtin(stub, name=name, signature=(types, result))


def _data_type(stored: datatypes.DataType) -> DataType:
    tests = {
        DataType.BOOLEAN: stored.is_boolean(),
        DataType.INTEGER: stored.is_integer(),
        DataType.FLOAT: stored.is_numeric(),
        DataType.TEXT: stored.is_string() or stored.is_uuid(),
        DataType.DATE: stored.is_date(),
        DataType.TIMESTAMP: stored.is_timestamp(),
        DataType.DURATION: stored.is_interval(),
        DataType.NESTED: stored.is_nested(),
    }
    return next((name for name, holds in tests.items() if holds), DataType.OTHER)


class IbisTable(Table):
    operations: ClassVar[Operations] = {
        **operators(Value),
        # Ibis's own floor is an integer, which cannot hold a large or an infinite double.
        **{name: partial(_call, name) for name in ("abs", "cos", "floor", "power", "sin", "sqrt")},
        "exp": partial(_call, "exp"),
        "log": partial(_call, "ln"),
        "is_null": lambda x: x.isnull(),
        "where": ibis.ifelse,
        "coalesce": ibis.coalesce,
        "constant": lambda x: x,
        "to_text": lambda x: x.cast("string"),
        "trim": partial(_call, "trim", result="string"),
        "lower": lambda text: text.lower(),
        "without_spaces": lambda text: text.replace(" ", ""),
    }

    def __init__(self, relation: IbisRelation) -> None:
        self.relation = relation

    def schema(self) -> list[tuple[str, DataType]]:
        return [(name, _data_type(stored)) for name, stored in self.relation.schema().items()]

    def renamed(self, positions: Mapping[str, int]) -> Self:
        names = self.relation.columns
        columns = {name: self.relation[names[position]] for name, position in positions.items()}
        texts = {name: x.cast("string") for name, x in columns.items() if x.type().is_uuid()}
        return type(self)(self.relation.select(**columns | texts)) if columns else self

    def head(self, rows: int) -> Self:
        return type(self)(self.relation.limit(rows))

    def collect(self) -> pl.DataFrame:
        return pl.DataFrame(self.relation.to_pyarrow())

    def with_totals(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        """A window, which spills to disk. A join that matches nulls would be a nested loop."""
        terms = {name: total.term for name, total in totals.items()}
        rows = self._project(self._expanded(terms), keep=True).relation
        window = ibis.window(group_by=list(keys))
        totalled = {n: _total(rows[n], total.function).over(window) for n, total in totals.items()}
        return type(self)(rows.mutate(**totalled))

    def with_repeats(self, keys: Sequence[str], terms: Mapping[str, Operand]) -> Self:
        totals = {name: Total(how, Reference(column)) for name, how, column in min_max_count(terms)}
        return self._project(self._expanded(terms), keep=True).with_totals(keys, totals)

    def _project(self, terms: Mapping[str, Operand], *, keep: bool) -> Self:
        def apply(node: Expression, operands: list[Value]) -> Value:
            return self.operations[node.operation](*operands)

        columns = transform(terms, self._leaf, apply)
        return type(self)((self.relation.mutate if keep else self.relation.select)(**columns))

    def _group(self, keys: Sequence[str], totals: Mapping[str, Function]) -> Self:
        wanted = {name: _total(self.relation[name], how) for name, how in totals.items()}
        groups = self.relation.aggregate(by=list(keys), rows=self.relation.count(), **wanted)
        return type(self)(groups)

    def _leaf(self, term: Operand) -> Value:
        if isinstance(term, Reference):
            return self.relation[term.name]
        if is_constant(term) and not isinstance(term, bool):
            return self._double(float(term))
        return ibis.literal(term)

    def _double(self, value: float) -> Value:
        """A bare number would be a decimal."""
        return ibis.literal(repr(value)).cast("float64")


def _total(column: Value, function: Function) -> Value:
    return column.var(how="pop") if function == "var" else getattr(column, function)()


def _microseconds(time: Value) -> Value:
    """Of a date, a time or an interval in PostgreSQL. Ibis keeps its sessions in UTC."""
    return _call("round", _call("date_part", ibis.literal("epoch"), time) * 1_000_000)


def _calendar(field: str, days: Value) -> Value:
    time = _call("to_timestamp", days * 86_400, result="timestamp")
    return getattr(time, field)().cast("float64")


def _postgres_format(text: Expression, time_format: str) -> Expression:
    """`from_format`, with the format translated into PostgreSQL's template patterns."""
    fields = []
    for piece in split_format(time_format):
        field = DIRECTIVES[piece].postgres if piece in DIRECTIVES else f'"{piece}"'
        if field is None:
            raise InputError(f"PostgreSQL reads {piece} in its own way: convert the column there")
        fields.append(field)
    return Expression("from_timestamp", Expression("parse", text, "".join(fields)))


def _postgres_iso(text: Expression) -> Expression:
    time = Expression("from_timestamp", Expression("to_zoned", text))
    return time.only_if(Expression("matches", text, f"{ISO_LOCAL}|{ISO_ZONED}"))


class PostgresTable(IbisTable):
    definitions: ClassVar[Definitions] = {
        **Table.definitions,
        # NaN lies above infinity.
        "is_number": lambda x: x <= math.inf,
        "from_iso": _postgres_iso,
        "from_format": _postgres_format,
    }
    operations: ClassVar[Operations] = {
        **IbisTable.operations,
        # PostgreSQL raises where other engines underflow to 0.
        "exp": lambda x: ibis.ifelse(x < -745, 0, _call("exp", x)),
        # It takes a boolean to a double only by way of an integer.
        "to_number": lambda x: _call("float8", x.cast("int32") if x.type().is_boolean() else x),
        "matches": lambda text, pattern: _call(
            "textregexeq", text, "^(?:" + pattern + ")$", result="boolean"
        ),
        "to_zoned": lambda text: _call("timestamptz", text, result="timestamp"),
        "parse": partial(_call, "to_timestamp", result="timestamp"),
        **dict.fromkeys(("from_date", "from_timestamp", "from_duration"), _microseconds),
        "year": partial(_calendar, "year"),
        "day_of_month": partial(_calendar, "day"),
    }

    def collect(self) -> pl.DataFrame:
        import psycopg

        try:
            return super().collect()
        except psycopg.DataError as error:
            raise DataError(f"PostgreSQL refuses a row: {error.diag.message_primary}") from None


# SQLite runs in this process, so it can call Python for what it lacks.
def _log_gamma(x: float) -> float:
    return math.lgamma(x)


def _lower(text: str) -> str:
    return str(text).lower()


def _read_time(text: str, time_format: str) -> float | None:
    return read_time(str(text), time_format or None)


def _matches(text: str, pattern: str) -> bool:
    return re.fullmatch(pattern, str(text)) is not None


def _stray_text(x: Value) -> Value:
    is_text = _call("typeof", x, result="string") == "text"
    return ibis.ifelse(is_text, x.cast("string"), None)


def _sqlite_calendar(directive: str, days: Value) -> Value:
    operands = ibis.literal(directive), days * 86_400, ibis.literal("unixepoch")
    return _call("strftime", *operands, result="string").cast("float64")


class SqliteTable(IbisTable):
    definitions: ClassVar[Definitions] = {
        **{name: Table.definitions[name] for name in ("is_finite", "log1p", "log_choose")},
        # SQLite stores NaN as null.
        "is_number": lambda x: ~x.is_null(),
        "from_iso": lambda text: Expression("from_format", text, ""),
    }
    operations: ClassVar[Operations] = {
        **IbisTable.operations,
        "log_gamma": ibis.udf.scalar.python(_log_gamma),
        "lower": ibis.udf.scalar.python(_lower),
        "matches": ibis.udf.scalar.python(_matches),
        "to_number": lambda x: x.cast("float64") * 1.0,
        "stray_text": _stray_text,
        "from_format": ibis.udf.scalar.python(
            _read_time, signature=(("string", "string"), "float64")
        ),
        "year": partial(_sqlite_calendar, "%Y"),
        "day_of_month": partial(_sqlite_calendar, "%d"),
    }

    def schema(self) -> list[tuple[str, DataType]]:
        """A column that is declared to hold times holds text."""
        times = (DataType.DATE, DataType.TIMESTAMP)
        return [(n, DataType.OTHER if held in times else held) for n, held in super().schema()]

    def stray_text(self, number: Reference) -> Expression:
        return Expression("stray_text", number)

    def _double(self, value: float) -> Value:
        """SQLite has no name for infinity, but overflows to it."""
        if math.isinf(value):
            return ibis.literal(math.copysign(1e308, value)) * 10.0
        return ibis.literal(value)
