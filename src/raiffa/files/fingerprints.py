"""Recognising a data file by its content, so that its rows are never counted twice.

A fingerprint is the length and the SHA-256 of a file, once unzipped. Only a file's start is hashed
when it is read. The rest waits until another file starts alike, or until the fit is saved.

A log that has grown is recognised too. If the longer file is on disk, its start is hashed to the
length of the shorter. If not, their trails are compared. A trail lists the digests of ever longer
prefixes of a text file, so the trail of a grown log begins with the trail that it had before.
"""

import hashlib
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple, TypeAlias

import polars as pl

from raiffa.errors import DataError
from raiffa.files.sources import EVERY_SHEET, LocalFile, errors_naming
from raiffa.files.unpacking import BLOCK, PARQUET, WORKBOOKS, is_zipped, unzipped

# The bytes that are hashed when a file is read.
START_BYTES = 1 << 16
# A trail's first prefix ends this far past the header, since fewer bytes could agree by chance.
# Each later prefix is a quarter longer than the last.
_FIRST_MARK = 64
_DIGITS_PER_MARK = 8
_LEAST_PARQUET = 256
# In a partition, this stands for the number of a table among several in one file.
_TABLE = "table()"

# In format 1, a digest may stand alone. With no length, it identifies only the fit that holds it.
_ENTRY = re.compile(r"(?:fit:|([0-9]{1,18}):)?([0-9a-f]+)(?::(.*))?", re.DOTALL)

# Keys that have one value in all the rows counted, each with that value.
Partition: TypeAlias = tuple[tuple[str, str], ...]


class FileStamp(NamedTuple):
    """A file on disk, as it was just before it was read.

    Attributes:
        name: what messages call it.
        header: the length of its header line, or None if it is not text.
        counted: how many of its bytes, once unzipped, were certainly counted.
    """

    name: str
    path: Path
    size: int
    modified: int
    header: int | None
    counted: int

    def is_current(self) -> bool:
        """Whether the file is unchanged, by its size and its time."""
        status = self.path.stat()
        return (status.st_size, status.st_mtime_ns) == (self.size, self.modified)


class Fingerprint(NamedTuple):
    """Content whose rows have been counted.

    Attributes:
        length: the bytes that `digest` covers. With 0, `digest` is the checksum of a saved fit,
            which stands for rows that came from no file.
        trail: short digests of ever longer prefixes, one after another.
        sheet: the sheet that was read, if one was named.
        partition: the keys that have one value in all the rows, as in a folder `site=north`.
        stamp: the file that was read. A loaded fit has none.
        pending: whether the file goes on past `length`, and the rest may yet be hashed.
    """

    length: int
    digest: str
    trail: str = ""
    sheet: str | None = None
    partition: Partition = ()
    stamp: FileStamp | None = None
    pending: bool = False

    def within(self, partition: Partition) -> "Fingerprint":
        """The fingerprint of only those rows that have these values of the keys."""
        return self._replace(partition=tuple(dict(self.partition + partition).items()))

    def is_apart_from(self, other: "Fingerprint") -> bool:
        """Whether the two took different rows, even if they took them from the same content."""
        if len({self.sheet, other.sheet} - {None, EVERY_SHEET}) == 2:
            return True
        values = dict(other.partition)
        return any(values.get(key, value) != value for key, value in self.partition)


def before_reading(file: LocalFile, keys: Collection[str]) -> Fingerprint | None:
    """The fingerprint of a file's start, or None if the file is no more than a header.

    A folder such as `site=north` tells a file from its twins elsewhere, if `site` is in `keys`.
    """
    with errors_naming(file):
        status, path, zipped = file.path.stat(), file.path.absolute(), is_zipped(file.path)
        with unzipped(path) as stream:
            start = stream.read(START_BYTES)
        if start.startswith(PARQUET + WORKBOOKS):
            header = None
        elif start.startswith(b"{"):
            header = 0
        elif len(start) < START_BYTES and re.fullmatch(rb"[^\r\n]*[\s\0]*", start):
            return None
        else:
            with unzipped(path) as stream:
                header = len(stream.readline(BLOCK))
        counted = sys.maxsize if zipped else status.st_size
        stamp = FileStamp(file.name, path, status.st_size, status.st_mtime_ns, header, counted)
        length, digest, trail = _hashed(stamp, min(START_BYTES, counted))
    sheet = file.options.sheet
    sheet = str(sheet).casefold() if sheet is not None and start.startswith(WORKBOOKS) else None
    folders = (folder.partition("=") for folder in path.parent.parts)
    partition = tuple((key, value) for key, sign, value in folders if sign and key in keys)
    if file.options.table is not None and header != 0 and not start.startswith(PARQUET):
        partition += ((_TABLE, str(file.options.table)),)
    found = Fingerprint(length, digest, trail, sheet, stamp=stamp, pending=length == START_BYTES)
    found = found.within(partition)
    # Files that are not text are paired by their lengths, and a zipped one does not show its own.
    return completed(found) if zipped and header is None else found


def holds_rows(fingerprint: Fingerprint) -> bool:
    """Once a file has been read: whether it is more than an empty Parquet file, as Spark leaves.

    It is refused if it was rewritten during the reading, since what was counted is then unknown.
    """
    stamp = fingerprint.stamp
    assert stamp is not None
    if not _still_starts(fingerprint):
        raise DataError(f"{stamp.name} was replaced while it was being read: try again")
    if stamp.header is None and not fingerprint.pending:
        with suppress(pl.exceptions.PolarsError), stamp.path.open("rb") as stream:
            content = stream.read()
            # With no rows, the footer is most of the file.
            footer = int.from_bytes(content[-8:-4], "little")
            if content.startswith(PARQUET) and 2 * footer > len(content) - _LEAST_PARQUET:
                return bool(pl.scan_parquet(content).select(pl.len()).collect().item())
    return True


@lru_cache(maxsize=4096)
def completed(fingerprint: Fingerprint) -> Fingerprint:
    """The fingerprint of all that was counted, or only of its start if the file has since gone."""
    stamp = fingerprint.stamp
    if stamp is None or not fingerprint.pending:
        return fingerprint
    with suppress(OSError, DataError):
        length, digest, trail = _hashed(stamp, stamp.counted)
        grown = stamp.path.stat().st_size > stamp.size == length
        if stamp.is_current() or (grown and trail and _still_starts(fingerprint)):
            return fingerprint._replace(length=length, digest=digest, trail=trail, pending=False)
    return fingerprint._replace(pending=False)


def comparable(fingerprints: Sequence[Fingerprint]) -> list[Fingerprint]:
    """The same fingerprints, `completed` wherever one agrees with another in its start or size."""

    def size(each: Fingerprint) -> int:
        return each.stamp.size if each.stamp and each.pending else each.length

    widths = {len(each.trail) for each in fingerprints if each.pending}
    starts = Counter(f.trail[:n] for f in fingerprints for n in widths if n <= len(f.trail))
    sizes = Counter(map(size, fingerprints))

    def may_have_twin(each: Fingerprint) -> bool:
        return (starts[each.trail] if each.trail else sizes[size(each)]) > 1

    return [completed(f) if f.pending and may_have_twin(f) else f for f in fingerprints]


def contained(
    parts: Iterable[Fingerprint], wholes: Iterable[Fingerprint]
) -> Iterator[tuple[Fingerprint, Fingerprint]]:
    """Each pair of a part and a whole that has the part's content, or starts with it.

    All must have been made `comparable` together.
    """
    by_content: defaultdict[tuple[int, str], list[Fingerprint]] = defaultdict(list)
    by_trail: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)
    for part in parts:
        if not part.pending:
            by_content[part.length, part.digest].append(part)
            by_trail[part.trail].add((part.length, part.digest))
    widths = {len(trail) for trail in by_trail if trail}
    lengths = {trail: {length for length, _ in found} for trail, found in by_trail.items()}

    for whole in wholes:
        trails = [whole.trail[:width] for width in widths if width <= len(whole.trail)]
        candidates = set().union(*(lengths.get(trail, ()) for trail in trails))
        # A part has no trail if it is very short, or is the start of a file that is not text.
        if whole.stamp and (header := whole.stamp.header) is not None:
            candidates |= {length for length in lengths.get("", ()) if length > header}
        elif START_BYTES in lengths.get("", ()):
            candidates.add(START_BYTES)
        shorter = [length for length in candidates if whole.pending or length < whole.length]
        prefixes = _digests_on_disk(whole, shorter) if shorter else set()
        if prefixes is None:
            # The file has gone, so a part whose trail begins the whole's is taken to be its prefix.
            alike = (content for trail in trails for content in by_trail.get(trail, ()))
            prefixes = {(length, digest) for length, digest in alike if length < whole.length}
        for content in sorted({(whole.length, whole.digest), *prefixes}):
            for part in by_content.get(content, ()):
                if not part.is_apart_from(whole):
                    yield part, whole


def to_entries(fingerprints: Iterable[Fingerprint]) -> list[str]:
    """The `sources` of a saved fit. A trail or a partition belongs to the entry before it."""
    entries = []
    for each in dict.fromkeys(completed(each)._replace(stamp=None) for each in fingerprints):
        sheet = "" if each.sheet is None else f":{each.sheet}"
        entries.append(f"{each.length or 'fit'}:{each.digest}{sheet}")
        if each.trail:
            entries.append(f"trail:{each.trail}")
        entries += [f"partition:{json.dumps(pair)}" for pair in each.partition]
    return entries


def from_entries(entries: Iterable[str]) -> tuple[Fingerprint, ...]:
    """The fingerprints that `to_entries` wrote."""
    found: list[Fingerprint] = []
    for entry in entries:
        kind, _, rest = entry.partition(":")
        if match := _ENTRY.fullmatch(entry):
            found.append(Fingerprint(int(match[1] or 0), match[2], sheet=match[3]))
        elif kind == "trail" and found:
            found[-1] = found[-1]._replace(trail=rest)
        elif kind == "partition" and found and (pair := _pair(rest)):
            found[-1] = found[-1]._replace(partition=(*found[-1].partition, pair))
        else:
            raise DataError(f"{entry!r:.60} is no source")
    return tuple(found)


def _pair(text: str) -> tuple[str, str] | None:
    """A key and its value from JSON, or None if the text is anything else."""
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case [str(key), str(value)]:
                return key, value
    return None


def _still_starts(fingerprint: Fingerprint) -> bool:
    """Whether the file on disk still starts with the content that was hashed."""
    return _digests_on_disk(fingerprint, ()) is not None


def _digests_on_disk(
    fingerprint: Fingerprint, lengths: Iterable[int]
) -> set[tuple[int, str]] | None:
    """The digests of prefixes of these lengths, or None if the file has changed or gone."""
    if (stamp := fingerprint.stamp) is None:
        return None
    own = fingerprint.length, fingerprint.digest
    wanted = {length for length in lengths if length <= stamp.counted}
    with suppress(OSError, DataError):
        if stamp.is_current():
            return set(_digests(stamp.path, sorted(wanted)))
        if own in (found := set(_digests(stamp.path, sorted({*wanted, fingerprint.length})))):
            return found
    return None


def _hashed(stamp: FileStamp, most: int) -> tuple[int, str, str]:
    """The length, the digest and the trail of up to `most` bytes of a file."""
    marks: Iterable[int] = ()
    if (header := stamp.header) is not None:
        marks = (header + _FIRST_MARK * 5**step // 4**step for step in count())
    lengths = [*takewhile(lambda mark: mark <= most, marks), most]
    *passed, (length, digest) = _digests(stamp.path, lengths)
    return length, digest, "".join(digest[:_DIGITS_PER_MARK] for _, digest in passed)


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
