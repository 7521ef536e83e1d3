"""From what a user gives as data (paths, globs, standard input) to files on disk."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeAlias

from raiffa.errors import DataError, InputError

STANDARD_INPUT = Path("-")
EVERY_SHEET = "*"

# What Spark, Hadoop and Excel leave beside their data. A glob passes over these.
_MARKER = re.compile(r"_(SUCCESS|(common_)?metadata|(started|committed)_\w+)|~\$.*\.xls.?")

PathLike: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = str | int | list[str]


class File(NamedTuple):
    """A path or glob to give as `data`, with how to read it.

    An option that is left as None is taken from the fit being updated, or else has its default.

    Attributes:
        sheet: the sheet of a workbook, or "*" for all of them.
        encoding: that of a text file. The default is UTF-8.
        decimal: "." or ",", which settles numbers such as `1,234`.
        missing: further words for a missing value, such as "Too Few to Report" or "-999".
        totals: False keeps every row, even one that looks like the total of the others.
        table: which to read, counting from 1, of tables that are stacked in one file or sheet.

    >>> File("sales.csv", encoding="cp1252", decimal=",").options
    {'encoding': 'cp1252', 'decimal': ','}
    """

    path: PathLike
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: Sequence[str] | None = None
    totals: bool | None = None
    table: int | None = None

    @property
    def options(self) -> dict[str, Option]:
        """The options that were given, as JSON can hold them."""
        given = self._asdict() | {"path": None, "missing": _words(self.missing)}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def missing_words(self) -> tuple[str, ...]:
        """`missing`, trimmed and in lower case."""
        return tuple(word.strip().lower() for word in _words(self.missing) or ())


class LocalFile(NamedTuple):
    """One file, and what to call it in messages.

    Attributes:
        remembered: the options that come from the fit being updated, and so may not suit this file.
        earlier_marks: the decimal marks of that fit's files.
    """

    name: str
    path: Path
    options: File
    remembered: frozenset[str] = frozenset()
    earlier_marks: frozenset[str] = frozenset()


Source: TypeAlias = PathLike | File | LocalFile | Sequence[PathLike | File | LocalFile]


@contextmanager
def opened(source: Source) -> Iterator[list[LocalFile]]:
    """The files that `source` names. Streams are copied to disk until the block ends."""
    with ExitStack() as stack:
        files = [
            stack.enter_context(_spooled(file)) if _is_stream(file) else file
            for file in _resolve(source)
        ]
        _refuse_repeats(files)
        yield files


def on_disk(source: Source) -> list[LocalFile]:
    """The files that `source` names, without its streams."""
    return [file for file in _resolve(source) if not _is_stream(file)]


def with_defaults(
    source: Source, options: Mapping[str, Option], earlier_marks: frozenset[str] = frozenset()
) -> Source:
    """`source`, with an earlier fit's options wherever it gives none of its own."""

    def filled(file: LocalFile) -> LocalFile:
        own = file.options.options
        merged = {"path": file.options.path, **options, **own}
        return file._replace(
            options=File._make(merged.get(name) for name in File._fields),
            remembered=frozenset(options.keys() - own.keys()),
            earlier_marks=earlier_marks,
        )

    return list(map(filled, _resolve(source)))


def local_path(given: PathLike) -> Path:
    """A path on this machine, with `~` expanded."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a path is text or a Path, not {given!r:.60}")
    name = os.fspath(given)
    if re.match(r"\w{2,}://", name):
        raise InputError(f"{name} is a URL, and raiffa works only on local files")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises on "~draft.csv")


@contextmanager
def os_errors_explained(name: object) -> Iterator[None]:
    """Turn the system's refusal to read or write a file into a one-line error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"{name}: {error.strerror or error}") from None


@contextmanager
def errors_naming(file: LocalFile) -> Iterator[None]:
    """Start the message of any error about the data with the name of the file."""
    with os_errors_explained(file.name):
        try:
            yield
        except DataError as error:
            raise DataError(f"{file.name}: {error}") from None


def _resolve(source: Source) -> Iterator[LocalFile]:
    """The files of a source of any kind, in order."""
    if isinstance(source, LocalFile):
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


def _matches(options: File) -> list[LocalFile]:
    """The files that one path or glob names, once its options are checked."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {options.decimal!r}")
    if not isinstance(options.totals, bool | None):
        raise InputError(f"totals must be True or False, not {options.totals!r}")
    if options.table is not None and not (type(options.table) is int and options.table > 0):
        raise InputError(f"table must be 1, 2, 3 and so on, not {options.table!r}")
    path, name = local_path(options.path), os.fspath(options.path)
    if name == "-":
        return [LocalFile("standard input", STANDARD_INPUT, options)]
    with os_errors_explained(name):
        if path.is_dir():
            example = next(path.rglob("[!._]*.*"), path / "*.parquet")
            pattern = path / ("" if example.parent == path else "**") / f"*{example.suffix}"
            raise DataError(f"{name} is a folder: name its files, as in '{pattern}'")
        if path.exists():
            return [LocalFile(name, path.absolute(), options)]
        matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files = [
            match for match in matches if match.is_file() and not _MARKER.fullmatch(match.name)
        ]
        if files:
            return [LocalFile(str(file), file.absolute(), options) for file in files]
    raise DataError(f"no file matches {name}" if glob.has_magic(name) else f"{name}: no such file")


def _words(given: object) -> list[str] | None:
    """`missing` as a list of text, from one word or number or from several."""
    if given is None:
        return None
    words = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(word, str | int | float) for word in words):
        raise InputError(f'missing takes a list of words, such as ["n.d."], not {given!r:.60}')
    return list(map(str, words))


def _is_stream(file: LocalFile) -> bool:
    return file.path is STANDARD_INPUT or not file.path.is_file()


@contextmanager
def _spooled(file: LocalFile) -> Iterator[LocalFile]:
    """A copy on disk of a stream, which a scan may need to read more than once."""
    with TemporaryDirectory(prefix="raiffa-") as scratch:
        spool = Path(scratch, "stream")
        with os_errors_explained(file.name), spool.open("wb") as copy:
            standard = file.path is STANDARD_INPUT
            with nullcontext(sys.stdin.buffer) if standard else file.path.open("rb") as stream:
                shutil.copyfileobj(stream, copy)
        yield file._replace(path=spool)


def _refuse_repeats(files: list[LocalFile]) -> None:
    """Refuse a file that is given twice, unless for different sheets or tables."""
    seen: dict[str, list[File]] = {}
    for file in files:
        earlier = seen.setdefault(os.path.realpath(file.path), [])
        if not all(_are_apart(file.options, other) for other in earlier):
            raise DataError(f"{file.name} is given twice, so its rows would count twice")
        earlier.append(file.options)


def _are_apart(first: File, second: File) -> bool:
    """Only different sheets or tables, each chosen by itself, are sure to hold different rows."""
    sheets = {str(file.sheet).casefold() for file in (first, second) if file.sheet is not None}
    return len(sheets - {EVERY_SHEET}) == 2 or len({first.table, second.table} - {None}) == 2
