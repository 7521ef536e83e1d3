"""From what a user gives as data (paths, globs, standard input) to files on disk."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeAlias

from raiffa.errors import DataError, InputError

STANDARD_INPUT = Path("-")

PathLike: TypeAlias = str | os.PathLike[str]


class File(NamedTuple):
    """A path or glob to give as `data`, with how to read it.

    `sheet` names a workbook's sheet. `encoding` is that of a text file. `decimal` is "." or ",",
    and settles numbers such as `1,234`.

    >>> File("sales.csv", encoding="cp1252", decimal=",").decimal
    ','
    """

    path: PathLike
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None


class Local(NamedTuple):
    """One file, and what to call it in messages."""

    name: str
    path: Path
    options: File


Source: TypeAlias = PathLike | File | Local | Sequence[PathLike | File | Local]


@contextmanager
def opened(source: Source) -> Iterator[list[Local]]:
    """The files that `source` names. Streams are copied to disk until the block ends."""
    with ExitStack() as stack:
        files = [
            stack.enter_context(_spooled(file)) if _is_stream(file) else file
            for file in _resolve(source)
        ]
        _refuse_repeats(files)
        yield files


def on_disk(source: Source) -> list[Local]:
    """The files that `source` names, without its streams."""
    return [file for file in _resolve(source) if not _is_stream(file)]


def local_path(given: PathLike) -> Path:
    """A path on this machine, with `~` expanded."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a path is text or a Path, not {given!r:.60}")
    name = os.fspath(given)
    if re.match(r"\w{2,}://", name):
        raise InputError(f"{name} is a URL, and raiffa works only on local files")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises on "~draft.csv")


@contextmanager
def explaining(name: object) -> Iterator[None]:
    """Turn the system's refusal to read or write a file into a one-line error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"{name}: {error.strerror or error}") from None


@contextmanager
def blaming(file: Local) -> Iterator[None]:
    """Start any complaint about the data with the name of the file."""
    with explaining(file.name):
        try:
            yield
        except DataError as error:
            raise DataError(f"{file.name}: {error}") from None


def _resolve(source: Source) -> Iterator[Local]:
    if isinstance(source, Local):
        yield source
    elif isinstance(source, File):
        yield from _matches(source)
    elif isinstance(source, str | os.PathLike):
        yield from _matches(File(source))
    elif isinstance(source, list | tuple) and source:
        for item in source:
            yield from _resolve(item)
    else:
        raise InputError(f"data must be a frame, a path or a list of paths, not {source!r:.60}")


def _matches(options: File) -> list[Local]:
    if options.decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {options.decimal!r}")
    path, name = local_path(options.path), os.fspath(options.path)
    if name == "-":
        return [Local("standard input", STANDARD_INPUT, options)]
    with explaining(name):
        if path.is_dir():
            raise DataError(f"{name} is a folder: name its files, as in '{path / '*.parquet'}'")
        if path.exists():
            return [Local(name, path, options)]
        matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if files := [Local(str(match), match, options) for match in matches if match.is_file()]:
            return files
    raise DataError(f"no file matches {name}" if glob.has_magic(name) else f"{name}: no such file")


def _is_stream(file: Local) -> bool:
    return file.path is STANDARD_INPUT or not file.path.is_file()


@contextmanager
def _spooled(file: Local) -> Iterator[Local]:
    with TemporaryDirectory(prefix="raiffa-") as scratch:
        spool = Path(scratch, "stream")
        with explaining(file.name), spool.open("wb") as copy:
            standard = file.path is STANDARD_INPUT
            with nullcontext(sys.stdin.buffer) if standard else file.path.open("rb") as stream:
                shutil.copyfileobj(stream, copy)
        yield file._replace(path=spool)


def _refuse_repeats(files: list[Local]) -> None:
    seen = set()
    for file in files:
        identity = file.path.resolve(), file.options.sheet
        if identity in seen:
            raise DataError(f"{file.name} is given twice, so its rows would count twice")
        seen.add(identity)
