"""Parquet, with the types that only Arrow's schema in its metadata records."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import duckdb
import polars as pl

from raiffa.errors import DataError
from raiffa.files import sql
from raiffa.files.database import NUMERIC_TYPE, duckdb_errors_explained
from raiffa.files.headers import positions_of
from raiffa.files.shards import (
    FIRST_ROWS,
    LAST_ROWS,
    Cell,
    Column,
    Preview,
    Reader,
    Shard,
    ShardRequest,
    fields,
)
from raiffa.files.sources import LocalFile

# Without can_have_nan, DuckDB trusts the file's statistics, which leave NaN out, and finds none.
_OPTIONS = "hive_partitioning = false, can_have_nan = true"
# Footers that are read beforehand all stay in memory, and repay the time only on this many bytes.
_MOST_FOOTERS, _LEAST_BYTES = 128, 2**26
_DAMAGED = "not a whole Parquet file"


class Parquet:
    """A Parquet file, whose columns keep their types."""

    def __init__(
        self, file: LocalFile, path: Path, copy: Path, database: duckdb.DuckDBPyConnection
    ) -> None:
        self._file, self._path, self._copy, self._database = file, path, copy, database
        with duckdb_errors_explained(_DAMAGED):
            table = database.sql(f"FROM read_parquet({sql.paths([path])}, {_OPTIONS})")
            names, types = table.columns, list(map(str, table.types))
            # Beside `n`, DuckDB renames `N` to `N_1`.
            if any(re.search(r"_\d+$", name) for name in names):
                names = self._names_as_written()
        self._arrow = _arrow_schema(path) if "BIGINT" in types else {}
        self._reader = Reader("read_parquet", _OPTIONS, fields(len(names)))
        self._columns = tuple(map(self._column, names, self._reader.fields, types))

    def preview(self, names: Sequence[str]) -> Preview:
        return Preview(self._columns)

    def shards(self, request: ShardRequest) -> list[Shard]:
        path, names = self._path, [column.name for column in self._columns]
        for name in (names[at] for at in positions_of(request.names, names)):
            kind = self._arrow.get(name)
            if isinstance(kind, pl.Extension) and kind.ext_name() == "pandas.period":
                raise DataError(
                    f"column {name!r} holds pandas periods, which are stored as bare integers: "
                    "save them as times, with .dt.to_timestamp(), or as text"
                )
            if kind == pl.Duration("ms") and path == self._path:
                # Polars calls seconds milliseconds too, and scales them. Its copy holds those.
                path = self._copy.with_suffix(".durations")
                _scan(self._path).sink_parquet(path)
        sample = self._sample(path, request) if request.is_sampled else []
        return [Shard(self._file, path, self._reader, self._columns, sample)]

    def _column(self, name: str, stored: str, kind: str) -> Column:
        if isinstance(arrow := self._arrow.get(name), pl.Duration):
            microseconds = {"ms": "* 1000", "us": "", "ns": "// 1000"}[arrow.time_unit]
            stored, kind = f"to_microseconds({stored} {microseconds})", "INTERVAL"
        return Column(name, stored, kind, is_typed=True)

    def _names_as_written(self) -> list[str]:
        query = f"SELECT name, num_children FROM parquet_schema({sql.paths([self._path])})"
        _, *nodes = self._database.sql(query).fetchall()
        names, nested = [], 0
        for name, children in nodes:
            names += [name] * (nested == 0)
            nested = max(nested - 1, 0) + (children or 0)
        return names

    def _sample(self, path: Path, request: ShardRequest) -> list[Sequence[Cell]]:
        """The text and the numbers used, in the first and last rows."""
        numeric = positions_of(request.numbers, [column.name for column in self._columns])

        def term(position: int, column: Column) -> str:
            if position in numeric and re.fullmatch(NUMERIC_TYPE, column.type):
                return f"nullif({column.stored}::DOUBLE, 'NaN')"
            return column.stored if column.type == "VARCHAR" else "NULL"

        terms = ", ".join(term(*pair) for pair in enumerate(self._columns))
        rows = f"SELECT {terms} FROM {self._reader.table([path])}"
        size = f"(SELECT num_rows FROM parquet_file_metadata({sql.paths([path])}))"
        last = f"file_row_number >= greatest({FIRST_ROWS}, {size} - {LAST_ROWS})"
        start = f"{rows} LIMIT {FIRST_ROWS}"
        ending = f"{rows} WHERE {last} ORDER BY file_row_number"
        with duckdb_errors_explained(_DAMAGED):
            return list(self._database.execute(f"({start}) UNION ALL ({ending})").fetchall())


def with_key_ranges(shards: Sequence[Shard]) -> Sequence[Shard]:
    """Shards of one layout, to be read together. If they are a few large Parquet files, DuckDB is
    made to read all their footers first, and can then keep integer keys' totals in an array."""
    reader = shards[0].reader
    if reader.function != "read_parquet" or not 1 < len(shards) <= _MOST_FOOTERS:
        return shards
    if sum(shard.path.stat().st_size for shard in shards) < _LEAST_BYTES:
        return shards
    reader = reader._replace(options=f"{reader.options}, union_by_name = true")
    return [shard._replace(reader=reader) for shard in shards]


@dataclass(frozen=True)
class _Encoded:
    """An Arrow schema as a footer holds it, and any one file that has it."""

    content: bytes
    path: Path = field(compare=False)


@lru_cache(maxsize=16)
def _decoded(schema: _Encoded) -> Mapping[str, pl.DataType]:
    """The parts of a data set share one schema, so it is decoded once."""
    return _scan(schema.path).collect_schema()


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def _arrow_schema(path: Path) -> Mapping[str, pl.DataType]:
    """The types that Arrow recorded, if it wrote the file. DuckDB does not read them."""
    with path.open("rb") as stream:
        end = stream.seek(-8, 2)
        stream.seek(end - int.from_bytes(stream.read(4), "little"))
        encoded = re.search(rb"(?s)ARROW:schema.{2,6}[A-Za-z0-9+/=]+", stream.read())
    if encoded is None:
        return {}
    try:
        return _decoded(_Encoded(encoded[0], path))
    except pl.exceptions.PolarsError as error:
        raise DataError(f"its Arrow schema cannot be read ({error})") from None
