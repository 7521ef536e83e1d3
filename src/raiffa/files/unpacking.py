"""Copies of a file in a form that DuckDB reads strictly: unzipped, in UTF-8, with tidy lines."""

import codecs
import gzip
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase, StringIO
from pathlib import Path

from raiffa.errors import DataError, InputError, unknown

BLOCK = 1 << 22
END_BYTES = 1 << 15
MAX_LINE_BYTES = 1 << 21

# With the first byte of a page or of the footer, since a column may be called PAR1.
PARQUET = (b"PAR1\x15", b"PAR1\x19")
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_ALIGNED_CELL = re.compile(r'(?:"[^"]*"|[^ \n])+')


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


def is_utf8_beyond_ascii(path: Path) -> bool:
    """Whether a file is valid UTF-8 that any other encoding would read differently."""
    try:
        with path.open(encoding="utf-8") as text:
            # Every block is read, since an invalid byte may come after the first accent.
            are_ascii = [block.isascii() for block in iter(partial(text.read, BLOCK), "")]
        return not all(are_ascii)
    except UnicodeError:
        return False


def table_alone(path: Path, copy: Path, top: str, notes: Iterable[str]) -> Path:
    """Copy UTF-8 text without the `notes` at its end, or the quotes in its first lines, `top`.

    The rows keep their line numbers, for messages.
    """
    shutil.copyfile(path, copy)
    with copy.open("r+b") as stream:
        if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            stream.seek(0)
        stream.write(top.replace('"', "'").encode())
        stream.truncate(path.stat().st_size - len("".join(notes).encode()))
    return copy


def with_single_spaces(path: Path, copy: Path) -> Path:
    """Copy UTF-8 text whose columns are aligned, with one space between its cells."""
    with (
        decoding("utf-8"),
        path.open(encoding="utf-8") as text,
        copy.open("w", encoding="utf-8", newline="\n") as target,
    ):
        target.writelines(" ".join(_ALIGNED_CELL.findall(line)) + "\n" for line in text)
    return copy


def first_bytes(path: Path) -> bytes:
    """Enough of a file to tell its format."""
    with path.open("rb") as stream:
        return stream.read(END_BYTES)


def ends(path: Path) -> tuple[list[str], list[str]]:
    """The first lines of a UTF-8 file, and its last lines, or none if the first are all of it."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        head = stream.read(END_BYTES) + stream.readline(MAX_LINE_BYTES)
        if size - len(head) <= END_BYTES:
            head += stream.read(END_BYTES)
            tail = []
        else:
            stream.seek(size - END_BYTES)
            # A last line that is longer than this is stood in for by a blank one.
            tail = stream.read(END_BYTES).splitlines(keepends=True)[1:] or [b""]
    with decoding("utf-8"):
        # The head may stop within a character.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(head)
        if "\0" in text[:4]:  # As in UTF-16 without its mark.
            raise UnicodeError
        return StringIO(text, newline="").readlines(), [line.decode() for line in tail]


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
