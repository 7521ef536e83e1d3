"""A Parquet file with versioned metadata, and a checksum that proves it unchanged.

Polars checks nothing that it reads: one damaged byte can change a number, or abort the process.
So a file is judged by its bytes before Polars sees it.
"""

import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

import polars as pl

from raiffa.errors import DataError

FORMAT = 2
KEY = "raiffa"

_MAGIC = b"PAR1"
# In the footer, a few bytes of framing lie between a key and its value.
_VERSION = re.compile(KEY.encode() + rb'.{2,6}?\{.*?"format": ?([0-9]{1,9})', re.DOTALL)
_CHECKSUM = b'"crc32": "'
_BLANK = "0" * 8
_UNREADABLE = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    KeyError,
    ValueError,
    TypeError,
    RecursionError,
)


def pack(table: pl.DataFrame, metadata: Mapping[str, object]) -> tuple[memoryview, str]:
    """The content of the file, and its checksum."""
    text = json.dumps({"format": FORMAT, **metadata, "crc32": _BLANK})
    table.write_parquet(buffer := io.BytesIO(), metadata={KEY: text})
    digits, checksum = _checksum(buffer.getvalue())
    content = buffer.getbuffer()
    content[digits] = checksum
    return content, checksum.decode()


def unpack(stream: IO[bytes]) -> tuple[pl.DataFrame, dict[str, object]]:
    """The table and the metadata that were packed."""
    content = _verified(stream)
    with _reading():
        return pl.read_parquet(content), _metadata(content)


def unpack_metadata(stream: IO[bytes]) -> dict[str, object]:
    """The metadata alone."""
    content = _verified(stream)
    with _reading():
        return _metadata(content)


def version(stream: IO[bytes]) -> int:
    """The format that a file claims, from its footer alone."""
    if stream.read(len(_MAGIC)) != _MAGIC:
        raise DataError("not a saved fit, which is a Parquet file written by --save or Fit.save")
    end = stream.seek(max(stream.seek(0, io.SEEK_END) - 8, len(_MAGIC)))
    length, magic = int.from_bytes(stream.read(4), "little"), stream.read()
    if magic != _MAGIC or length > end:
        raise DataError("the file is truncated")
    stream.seek(end - length)
    if not (found := _VERSION.search(stream.read(length))):
        raise DataError("a Parquet file, but not a saved fit: its metadata name no raiffa format")
    return int(found[1])


def _verified(stream: IO[bytes]) -> bytes:
    if (found := version(stream)) > FORMAT:
        raise DataError(
            f"saved in format {found}, which is newer than the format {FORMAT} that this version "
            "reads: upgrade raiffa"
        )
    stream.seek(0)
    content = stream.read()
    digits, checksum = _checksum(content)
    if content[digits] != checksum:
        raise DataError("the file is damaged, or was altered after it was saved")
    return content


def _metadata(content: bytes) -> dict[str, object]:
    return dict(json.loads(pl.read_parquet_metadata(content)[KEY]))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _UNREADABLE:
        raise DataError("the file is damaged") from None


def _checksum(content: bytes) -> tuple[slice, bytes]:
    """Where the checksum's digits stand, and the CRC-32 of all the other bytes."""
    start = content.rfind(_CHECKSUM) + len(_CHECKSUM)
    end, view = start + len(_BLANK), memoryview(content)
    return slice(start, end), b"%08x" % zlib.crc32(view[end:], zlib.crc32(view[:start]))
