"""Copies of a file in a form that DuckDB reads strictly: unzipped, in UTF-8, with tidy lines."""

import gzip
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import islice
from pathlib import Path

from raiffa.errors import DataError, InputError, unknown

BLOCK = 1 << 22

# With the first byte of a page or of the footer, since a column may be called PAR1.
PARQUET = (b"PAR1\x15", b"PAR1\x19")
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def unzipped(path: Path) -> Iterator[BufferedIOBase]:
    """A file's content, decompressed if need be."""
    try:
        with gzip.open(path) if is_zipped(path) else path.open("rb") as stream:
            yield stream
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"the gzip file is damaged ({error})") from None


def is_zipped(path: Path) -> bool:
    """Whether the content is gzip, whatever the name."""
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def gunzip(path: Path, copy: Path) -> Path:
    """Decompress to disk, where DuckDB can read in parallel and the last rows are in reach."""
    with unzipped(path) as stream, copy.open("wb") as target:
        shutil.copyfileobj(stream, target, BLOCK)
    return copy


def tidy(path: Path, copy: Path, encoding: str) -> Path:
    """Rewrite text in UTF-8 with one kind of line end, and with its empty rows left blank."""
    with (
        decoding(encoding),
        path.open(encoding=encoding) as text,
        copy.open("w", encoding="utf-8", newline="\n") as target,
    ):
        while block := text.read(BLOCK) + text.readline():
            target.write(re.sub(r"\n[ \t,;|\x1a]+(?=\n|\Z)", "\n", "\n" + block)[1:])
    return copy


def blank_title(path: Path, copy: Path, lines: int) -> Path:
    """Rewrite UTF-8 text with its first lines left blank, so that the others keep their numbers."""
    with (
        path.open(encoding="utf-8") as text,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        target.writelines("\n" for _ in islice(text, lines))
        shutil.copyfileobj(text, target, BLOCK)
    return copy


@contextmanager
def decoding(encoding: str) -> Iterator[None]:
    """Explain a failure to decode text."""
    try:
        yield
    except UnicodeError as error:
        found = ""
        if isinstance(error, UnicodeDecodeError):
            around = error.object[max(error.start - 12, 0) : error.end + 12]
            found = f" (it holds {repr(around)[1:]})"
        raise DataError(
            f"the text is not {encoding.upper()}{found}: give its encoding, such as cp1252 or "
            "utf-16, with --encoding or File(path, encoding=...)"
        ) from None
    except LookupError:
        raise InputError(unknown("encoding", encoding, ["utf-8", "utf-16", "cp1252"])) from None
