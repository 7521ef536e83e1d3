"""One file opened for DuckDB: its format, where the wanted columns are, and a few of its rows."""

import codecs
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb

from raiffa.errors import DataError
from raiffa.files import sql, unpacking
from raiffa.files.database import complaining
from raiffa.files.headers import find_header, locate, rows
from raiffa.files.sources import Local

HEAD_BYTES = 1 << 15
TAIL_BYTES = 1 << 12
SAMPLE_LINES = 100
LAST_LINES = 20
MAX_LINE_BYTES = 1 << 21
ROW = "file_row_number"  # DuckDB's column, unless a Parquet file has one of that name

# A row whose quotes each enclose a whole cell, on one line. The comma stands for any separator.
QUOTED_ROW = r'(?:(?:"[^"\r\n]*")+|[^",]*)(?:[,](?:(?:"[^"\r\n]*")+|[^",]*))*\s*'


class Column(NamedTuple):
    """A column's name in SQL, and its type."""

    sql: str
    type: str = "VARCHAR"


class Shard(NamedTuple):
    """How to read one file. `reader` and `options` are a DuckDB function and its arguments."""

    file: Local
    path: Path
    reader: str
    options: str
    columns: dict[str, Column]
    # The columns of text, whether wanted or not, and any other options needed to read them all.
    texts: tuple[str, ...] = ()
    text_options: str = ""
    # The SQL of the last rows, where they are not in the sample.
    ending: str = ""
    # Only delimited text has these: all its columns, and its first and last rows.
    fields: tuple[str, ...] = ()
    sample: Sequence[list[str]] = ()
    # Whether `1.234` is taken at its face value when no other number shows the decimal mark.
    point_by_default: bool = True

    @property
    def typed(self) -> bool:
        """Whether the file states the types of its columns."""
        return self.reader == "read_parquet"

    def table(self, paths: Sequence[Path] = (), *, with_texts: bool = False) -> str:
        """The SQL that reads this file, or others laid out like it."""
        options = (with_texts and self.text_options) or self.options
        return f"{self.reader}({sql.paths(paths or [self.path])}, {options})"

    def cells(self, field: str) -> list[str]:
        """The sampled cells of a column, by its name in SQL."""
        if not self.fields:
            return []
        position = self.fields.index(field)
        return [row[position] for row in self.sample]


def open_shard(
    file: Local,
    numbers: Sequence[str],
    labels: Sequence[str],
    database: duckdb.DuckDBPyConnection,
    copy: Path,
    tidy: bool,
) -> Shard:
    """Tell the format from the content. Any copies are made at `copy`, with suffixes added."""
    path, encoding, wanted = file.path, (file.options.encoding or "utf-8"), [*numbers, *labels]
    if unpacking.is_zipped(path):
        path = unpacking.gunzip(path, copy.with_suffix(".unzipped"))
    head = _head(path)
    if head.startswith(unpacking.WORKBOOKS):
        return _workbook(file, path, wanted, labels, copy)
    if head.startswith(unpacking.PARQUET):
        with complaining("not a whole Parquet file"):
            return _parquet(file, path, wanted, database)
    with unpacking.decoding(encoding):
        # DuckDB stops at mixed line ends among the rows, but not among those that it skips.
        mixed = b"\r" in head and len(set(re.findall(rb"\r\n?|\n", head.rstrip(b"\r")))) > 1
        if tidy or mixed or codecs.lookup(encoding).name != "utf-8":
            path = unpacking.tidy(path, copy, encoding)
    if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]', _head(path)):
        with complaining("not valid JSON Lines"):
            return _json(file, path, wanted, database, copy)
    return _delimited(file, path, wanted, ",;\t|", copy)


def _workbook(
    file: Local, path: Path, wanted: Sequence[str], labels: Sequence[str], copy: Path
) -> Shard:
    from raiffa.files.workbooks import export_sheet

    exported = copy.with_suffix(".sheet")
    sure = export_sheet(path, exported, file.options.sheet, wanted, labels)
    shard = _delimited(file, unpacking.tidy(exported, copy, "utf-8"), wanted, ",", copy)
    return shard._replace(point_by_default=sure)


def _parquet(
    file: Local, path: Path, wanted: Sequence[str], database: duckdb.DuckDBPyConnection
) -> Shard:
    def shard(options: str) -> Shard:
        # Otherwise DuckDB trusts the file's statistics, which leave NaN out, and finds none.
        unread = Shard(file, path, "read_parquet", f"{options}, can_have_nan = true", {})
        table = database.sql(f"FROM {unread.table()}")
        every = list(map(Column, map(sql.identifier, table.columns), map(str, table.types)))
        numbered = ROW not in map(str.lower, table.columns)
        size = f"SELECT num_rows FROM parquet_file_metadata({sql.paths([path])})"
        return unread._replace(
            columns={name: every[place] for name, place in locate(wanted, table.columns).items()},
            texts=tuple(column.sql for column in every if column.type == "VARCHAR"),
            ending=f"{unread.table()} WHERE {ROW} >= ({size}) - {LAST_LINES}" * numbered,
        )

    try:
        return shard("hive_partitioning = false")
    except DataError:
        # Only now may folders such as `year=2020` supply columns: they would mask the file's own.
        return shard("hive_partitioning = true, hive_types_autocast = false")


def _json(
    file: Local, path: Path, wanted: Sequence[str], database: duckdb.DuckDBPyConnection, copy: Path
) -> Shard:
    def keys(limit: str) -> list[str]:
        objects = f"FROM read_json_objects({sql.paths([path])}, compression = 'none') {limit}"
        found = database.sql(f"SELECT DISTINCT unnest(json_keys(json)) FROM ({objects}) ORDER BY 1")
        return list({key.lower(): key for (key,) in found.fetchall()}.values())

    try:
        positions = locate(wanted, names := keys(f"LIMIT {SAMPLE_LINES}"))
    except DataError:
        positions = locate(wanted, names := keys(""))
    columns = {name: Column(sql.identifier(names[place])) for name, place in positions.items()}
    others = [name for name in names if name and "\0" not in name]  # SQL can name no more.

    def options(keys: Iterable[str]) -> str:
        return (
            f"columns = {sql.text_columns(keys)}, records = true, "
            "case_insensitive_keys = true, hive_partitioning = false, compression = 'none'"
        )

    # A fault in a key that is not wanted must not stop the search for totals.
    all_keys = f"{options(others)}, ignore_errors = true"
    last_lines = copy.with_suffix(".ending")
    head, tail = _ends(path, (file.options.encoding or "utf-8"))
    last_lines.write_text("".join([*head, *tail][-LAST_LINES:]), encoding="utf-8")
    return Shard(
        file,
        path,
        "read_json",
        options(names[place] for place in positions.values()),
        columns,
        texts=tuple(map(sql.identifier, others)),
        text_options=all_keys,
        ending=f"read_ndjson({sql.paths([last_lines])}, {all_keys})",
    )


def _delimited(
    file: Local, path: Path, wanted: Sequence[str], separators: str, copy: Path
) -> Shard:
    head, tail = _ends(path, (file.options.encoding or "utf-8"))
    if not "".join(head).strip(" \t\r\n,;"):
        raise DataError("the file is empty")
    names, separator, start, end = find_header(head, wanted, separators)
    positions = locate(wanted, names)
    # DuckDB skips rows and not lines, and can lose the whole file to a stray quote among them.
    top, skip = "".join(head[:end]), start + 1
    if '"' in top and (start or not re.fullmatch(QUOTED_ROW.replace(",", separator), top)):
        with unpacking.decoding(file.options.encoding or "utf-8"):
            path, skip = unpacking.blank_title(path, copy.with_suffix(".body"), end), end
    first, rest = head[end:][:SAMPLE_LINES], [*head[end:][SAMPLE_LINES:], *tail]
    body = [*rows(first, separator), *rows(rest[-LAST_LINES:], separator)]
    # A separator that ends the header may or may not end the rows.
    width = len(names)
    while not names[width - 1].strip() and any(len(row) == width - 1 for row in body):
        width -= 1
    fields = tuple(f"c{position}" for position in range(width))
    options = (
        f"columns = {sql.text_columns(fields)}, delim = {sql.literal(separator)}, skip = {skip}, "
        "header = false, auto_detect = false, strict_mode = true, quote = '\"', escape = '\"', "
        # With one column, only the quotes tell a missing value from an empty row.
        f"allow_quoted_nulls = {width > 1}, hive_partitioning = false, compression = 'none'"
    )
    columns = {name: Column(fields[position]) for name, position in positions.items()}
    sample = [row[:width] for row in body if len(row) >= width and "".join(row).strip()]
    # Semicolons are the separator wherever the decimal mark is a comma.
    point_by_default = separator != ";" or width == 1
    shard = Shard(file, path, "read_csv", options, columns, texts=fields, fields=fields)
    return shard._replace(sample=sample, point_by_default=point_by_default)


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def _ends(path: Path, encoding: str) -> tuple[list[str], list[str]]:
    """The first lines of a UTF-8 file, and the last if the first are not all."""
    with path.open("rb") as stream:
        head = stream.read(HEAD_BYTES) + stream.readline(MAX_LINE_BYTES)
        start = max(stream.tell(), path.stat().st_size - TAIL_BYTES)
        stream.seek(start - bool(start))
        tail = stream.read().splitlines(keepends=True)[1:]
    with unpacking.decoding(encoding):
        # The head may stop within a character.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(head)
        if "\0" in text[:4]:
            raise UnicodeError
        return io.StringIO(text, newline="").readlines(), [line.decode() for line in tail]
