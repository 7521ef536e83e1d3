"""JSON Lines, or one array of objects."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import duckdb

from raiffa.files import sql, unpacking
from raiffa.files.database import duckdb_errors_explained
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

Value = TypeVar("Value")

_OBJECTS = Reader("read_json_objects", "compression = 'none', hive_partitioning = false", ("c0",))


class JsonLines:
    """A file of JSON objects. Its columns are their keys, in any letter case."""

    def __init__(self, file: LocalFile, path: Path, database: duckdb.DuckDBPyConnection) -> None:
        self._file, self._path, self._database = file, path, database
        texts = self._query(f"FROM {_OBJECTS.table([path])} LIMIT {FIRST_ROWS}")
        if len(texts) == FIRST_ROWS:
            head, tail = unpacking.ends(path)
            texts += (tail or head[FIRST_ROWS:])[-LAST_ROWS:]
        self._objects = list(_parsed(texts))
        self._keys = list(dict.fromkeys(key for found in self._objects for key in found))
        # DuckDB's reader of records cannot tell apart keys that differ only in case. If an object
        # has such keys, they are read one by one, which is slower.
        self._heeds_case = any(len(_by_lower(found)) < len(found) for found in self._objects)

    def preview(self, names: Sequence[str]) -> Preview:
        # A formula is not worth a search of the whole file for a key of that name.
        plain = [name for name in names if not re.search(r"[()<>=*+`]| [-/] |^[\d.]+$", name)]
        (shard,) = self.shards(ShardRequest(plain))
        return Preview(shard.columns, shard.sample)

    def shards(self, request: ShardRequest) -> list[Shard]:
        """The file's one table. All of it is searched for keys only if the sample lacks a name."""
        keys = self._keys
        if not all(positions_of([name], keys) for name in request.names):
            keys = list(dict.fromkeys([*keys, *self._all_keys]))
        if self._heeds_case:
            reader, objects = _OBJECTS, self._objects
            paths = ("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
            columns = tuple(map(_value, keys, (f"(c0 -> {sql.literal(p)})" for p in paths)))
        else:
            keys = [key for key in _by_lower(dict(zip(keys, keys, strict=True))).values() if key]
            numeric = positions_of(request.numbers, keys)
            types = {key: "JSON" if at in numeric else "VARCHAR" for at, key in enumerate(keys)}
            options = f"{sql.columns(types)}, records = true, case_insensitive_keys = true"
            reader = Reader("read_json", f"{options}, {_OBJECTS.options}", fields(len(keys)))
            columns = tuple(
                (_value if at in numeric else Column)(key, reader.fields[at])
                for at, key in enumerate(keys)
            )
            keys, objects = [key.lower() for key in keys], list(map(_by_lower, self._objects))
        sample = [[_cell(found.get(key)) for key in keys] for found in objects]
        return [Shard(self._file, self._path, reader, columns, sample)]

    @cached_property
    def _all_keys(self) -> list[str]:
        table = _OBJECTS.table([self._path])
        return self._query(f"SELECT DISTINCT unnest(json_keys(c0)) FROM {table} ORDER BY 1")

    def _query(self, query: str) -> list[str]:
        with duckdb_errors_explained("not valid JSON Lines"):
            return [text for (text,) in self._database.sql(query).fetchall()]


def _value(key: str, value: str) -> Column:
    """A column of JSON values, among which only the numbers are free of quotes and words."""
    return Column(key, f"({value} ->> '$')", number=f"try_cast({value}::VARCHAR AS DOUBLE)")


def _parsed(texts: Iterable[str]) -> Iterator[dict[str, object]]:
    """The objects among some lines. Others are skipped here, and refused by the scan."""
    for text in texts:
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(text.strip("[], \r\n"), parse_int=float), dict):
                yield found


def _by_lower(found: Mapping[str, Value]) -> dict[str, Value]:
    return {key.lower(): value for key, value in found.items()}


def _cell(value: object) -> Cell:
    if isinstance(value, bool):
        return str(value)
    return value if isinstance(value, str | float) else None
