"""Telling a file's format from its content, and adding the columns that its path supplies."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import duckdb

from raiffa.errors import DataError
from raiffa.files import unpacking
from raiffa.files.delimited import Delimited
from raiffa.files.headers import positions_of
from raiffa.files.json_lines import JsonLines
from raiffa.files.parquet import Parquet
from raiffa.files.shards import Column, Format, Precaution, Preview, Shard, ShardRequest
from raiffa.files.sources import LocalFile, errors_naming

_SAVE_AS = "save it as CSV or Parquet, or give it as a frame"

# The first bytes of the formats that are not read, and what to do about each.
_UNSUPPORTED = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": f"a Stata file: {_SAVE_AS}",
    rb"HEADER RECORD\*{7}LIB|\x00{12}\xc2\xea\x81\x60": f"a SAS file: {_SAVE_AS}",
    rb"\$FL[23]": f"an SPSS file: {_SAVE_AS}",
    rb"RD[ABX][23]\n|X\n\x00\x00\x00": f"an R data file: {_SAVE_AS}",
    rb"ARROW1\x00\x00|FEA1\x00": f"an Arrow or Feather file: {_SAVE_AS}",
    rb"\x89HDF": f"an HDF5 file: {_SAVE_AS}",
    rb"\x80[\x02-\x05]": f"a Python pickle: {_SAVE_AS}",
    rb"SQLite format 3|.{8}DUCK.\x00": "a database: give a table of it, through Ibis or DuckDB",
    rb"\x28\xb5\x2f\xfd|BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf": "compressed, and not by gzip: unpack it",
    rb"%PDF-": "a PDF document: save its table as CSV",
    rb"(?i:\s*<(!doctype html|html|table|\?xml)\b)": "HTML or XML: save its table as CSV or xlsx",
}
# A comment or a code fence above JSON makes it invalid, but not a table of text.
_JSON = rb'(\xef\xbb\xbf)?\s*((```|//|#).*\n)?(\[\s*)?\{\s*["}]'
_NULL_FOLDERS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


class OpenFile:
    """A file in any format. Any copies of it are made at `copy`, with suffixes added."""

    def __init__(
        self,
        file: LocalFile,
        copy: Path,
        database: duckdb.DuckDBPyConnection,
        precautions: Precaution,
    ) -> None:
        self.file = file
        with errors_naming(file):
            self._format = _open(file, copy, database, precautions)
        self.is_columnar = isinstance(self._format, Parquet)

    def preview(self, names: Sequence[str]) -> Preview:
        """The table that has the most of these columns."""
        with errors_naming(self.file):
            columns, rows = self._format.preview(names)
        added, values = self._folders(columns)
        return Preview(
            [*columns, *added], [[*row, *values] for row in rows or [[None] * len(columns)]]
        )

    def shards(self, request: ShardRequest) -> list[Shard]:
        """The tables to read."""
        with errors_naming(self.file):
            return list(map(self._with_origin, self._format.shards(request)))

    def _with_origin(self, shard: Shard) -> Shard:
        """The shard, with the name of its file and the columns that its folders give."""
        added, values = self._folders(shard.columns)
        folders = {column.stored: value for column, value in zip(added, values, strict=True)}
        return shard._replace(
            columns=(*shard.columns, *added),
            sample=[[*row, *values] for row in shard.sample] if added else shard.sample,
            constants={"file": self.file.name, "sheet": None, **shard.constants, **folders},
        )

    def _folders(self, columns: Sequence[Column]) -> tuple[list[Column], list[str | None]]:
        """The columns, and their values, of folders such as `year=2024` that the file lacks."""
        names = [column.name for column in columns]
        parts = (part.partition("=") for part in self.file.path.absolute().parent.parts)
        pairs = {unquote(name): unquote(value) for name, equals, value in parts if name and equals}
        pairs = {name: value for name, value in pairs.items() if not positions_of([name], names)}
        return (
            [Column(name, f"folder{at}") for at, name in enumerate(pairs)],
            [None if value in _NULL_FOLDERS else value for value in pairs.values()],
        )


def _open(
    file: LocalFile, copy: Path, database: duckdb.DuckDBPyConnection, precautions: Precaution
) -> Format:
    """The reader for a file's format, given a copy if it must be unzipped or decoded first."""
    path, encoding = file.path, file.options.encoding or "utf-8"
    if unpacking.is_zipped(path):
        path = unpacking.gunzip(path, copy.with_suffix(".unzipped"))
    head = unpacking.first_bytes(path)
    if head.startswith(unpacking.PARQUET):
        return Parquet(file, path, copy, database)
    if head.startswith(unpacking.WORKBOOKS):
        from raiffa.files.workbooks import Workbook

        return Workbook(file, path, copy)
    for start, advice in _UNSUPPORTED.items():
        if re.match(start, head, re.DOTALL):
            raise DataError(f"this is {advice}")
    with unpacking.decoding(encoding):
        is_utf8 = codecs.lookup(encoding).name.removesuffix("-sig") == "utf-8"
        # Encodings such as cp1252 take nearly any bytes, so decoding would not show the mistake.
        if "encoding" in file.remembered and not is_utf8 and unpacking.is_utf8_beyond_ascii(path):
            raise DataError(
                f"the fit's earlier files were {encoding}, but this one is valid UTF-8, which "
                "reads differently: give its encoding, with --encoding or File(path, encoding=...)"
            )
        # DuckDB stops at mixed line ends among the rows, but not among those that it skips.
        is_mixed = b"\r" in head and len(set(re.findall(rb"\r\n?|\n", head.rstrip(b"\r")))) > 1
        if Precaution.TIDY_LINES in precautions or is_mixed or not is_utf8:
            path = unpacking.tidy(path, copy, encoding)
    if re.match(_JSON, unpacking.first_bytes(path)):
        return JsonLines(file, path, database)
    return Delimited(file, path, copy)
