"""Knowing a data file again by its content, so that its rows are never counted twice."""

import hashlib
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from raiffa.files.sources import Local, Source, blaming, on_disk
from raiffa.files.unpacking import BLOCK, PARQUET, WORKBOOKS, unzipped

# A trail lists the digests of ever longer starts of a file, so a file's trail starts with the one
# that it had before it grew. Each start is a quarter longer than the last.
TRAIL = "trail:"
FIRST_MARK = 64  # bytes past the header: fewer could agree by chance


class Stamp(NamedTuple):
    """A file as it was when a fit read it. Hashing can wait until the fit is saved."""

    path: Path
    sheet: str | None
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path, sheet: str | None) -> "Stamp":
        status = path.stat()
        return cls(path.absolute(), sheet, status.st_size, status.st_mtime_ns)


def stamps(source: Source) -> tuple[Stamp, ...]:
    """The stamps of the files that `source` names. A stream leaves none."""
    return tuple(Stamp.of(file.path, file.options.sheet) for file in on_disk(source))


def fingerprint(file: Local) -> str:
    """`LENGTH:SHA-256` of a file, once unzipped, with `:sheet` if one is named."""
    with blaming(file):
        return _fingerprints(Stamp.of(file.path, file.options.sheet))[0]


def fingerprints(sources: Iterable[Stamp | str]) -> list[str]:
    """The fingerprints of a fit's sources, but for files that have since been rewritten or gone."""
    found = []
    for source in sources:
        with suppress(OSError):
            if isinstance(source, str):
                found.append(source)
            elif (now := Stamp.of(source.path, source.sheet)) == source:
                found += _fingerprints(source)
            elif now.size > source.size:  # A log that is still being written.
                found += _fingerprints(now, source.size)
    return list(dict.fromkeys(found))


def grown_from(file: Local, known: Collection[str]) -> str | None:
    """The fingerprint, among those `known`, of a file that this one starts with."""
    lengths = {int(found[1]) for text in known if (found := re.match(r"([0-9]{1,18}):", text))}
    with blaming(file):
        # Every table starts with its header, which is all that a day without rows leaves.
        header = len(_header(file.path))
        starts = _digests(file.path, sorted(length for length in lengths if length > header))
        return next((start for n, digest in starts if (start := f"{n}:{digest}") in known), None)


def overlap(holdings: Mapping[str, Iterable[str]]) -> tuple[str, str] | None:
    """Two names whose fingerprints show the same file, or one file at two stages of its growth."""
    held = sorted((text, name) for name, texts in holdings.items() for text in texts)
    starts: list[tuple[str, str]] = []
    for text, name in held:
        starts = [
            (start, holder)
            for start, holder in starts
            if start == text or (start.startswith(TRAIL) and text.startswith(start))
        ]
        if other := next((holder for _, holder in starts if holder != name), None):
            return other, name
        starts.append((text, name))
    return None


@lru_cache(maxsize=4096)
def _fingerprints(stamp: Stamp, most: int = sys.maxsize) -> tuple[str, ...]:
    """That of the whole file and, if it is text of some length, its trail."""
    header = _header(stamp.path)
    marks = (len(header) + FIRST_MARK * 5**step // 4**step for step in count())
    lengths = [*takewhile(lambda mark: mark <= most, marks), most]
    *passed, (length, digest) = _digests(stamp.path, lengths)
    whole = f"{length}:{digest}" + ("" if stamp.sheet is None else f":{stamp.sheet.casefold()}")
    trail = "".join(digest[:8] for _, digest in passed)
    return (
        (whole, TRAIL + trail) if trail and not header.startswith(PARQUET + WORKBOOKS) else (whole,)
    )


def _header(path: Path) -> bytes:
    with unzipped(path) as stream:
        line = stream.readline(BLOCK)
    return b"" if line.startswith(b"{") else line


def _digests(path: Path, lengths: Iterable[int]) -> Iterator[tuple[int, str]]:
    """The SHA-256 of a file up to each of the rising `lengths`, as far as its end."""
    digest = hashlib.sha256()
    with unzipped(path) as stream:
        for length in lengths:
            while block := stream.read(min(BLOCK, length - stream.tell())):
                digest.update(block)
            yield stream.tell(), digest.hexdigest()
            if stream.tell() < length:
                return
