"""Finding the columns that a user named, in a header or under a title."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import length_hint
from typing import NamedTuple

from raiffa.errors import DataError, unknown

MAX_TITLE_LINES = 200


class Header(NamedTuple):
    """A header, which takes up the lines from `start` to just before `end`."""

    names: list[str]
    separator: str
    start: int
    end: int


def locate(wanted: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """The position of each wanted column: as written, or else ignoring case and spaces.

    >>> locate(["body_mass"], ["Species", " Body Mass"])
    {'body_mass': 1}
    """
    positions: dict[str, int] = {}
    names = [name.strip() for name in names]
    folded = list(map(_fold, names))
    for name in wanted:
        found = _positions(name.strip(), names) or _positions(_fold(name), folded)
        if not found:
            raise DataError(unknown("column", name, [other[:60] for other in names if other]))
        if len(found) > 1:
            numbers = " and ".join(str(position + 1) for position in found)
            raise DataError(f"columns {numbers} are each called {name!r}: rename all but one")
        if found[0] in positions.values() and name not in positions:
            raise DataError(f"only the column {names[found[0]]!r} matches two of the names given")
        positions[name] = found[0]
    return positions


def find_header(lines: Sequence[str], wanted: Collection[str], separators: str) -> Header:
    """The row, and the separator, that show most of the `wanted` names.

    A title may mention a column too, so among equals the fullest row wins, and then the first.
    """

    def merit(header: Header) -> tuple[int, int]:
        # The first name is empty where a frame was saved with its index.
        filled = sum(bool(name.strip()) for name in header.names[1:])
        return count_found(wanted, header.names), filled

    def best_at(starts: Iterable[int]) -> Header:
        headers = (
            _header(lines, start, separator)
            for start in starts
            for separator in [mark for mark in separators if mark in lines[start]] or separators
        )
        return max(headers, key=merit)

    top = range(min(len(lines), MAX_TITLE_LINES))
    mentions = re.compile("|".join(re.escape(_fold(name)) for name in wanted)).search
    starts = sorted({0, *(start for start in top if mentions(_fold(lines[start])))})
    best = best_at(starts)
    if not merit(best)[0]:
        # Spaces part the words of every title, so they separate columns only as a last resort.
        if merit(spaced := _header(lines, 0, " "))[0] and len(best.names) == 1:
            return spaced
        return best_at(top)
    # A lone column may hold commas without quotes.
    return best._replace(separator=";") if len(best.names) == 1 and ";" in separators else best


def count_found(wanted: Iterable[str], names: Iterable[str]) -> int:
    """How many of the wanted columns are among `names`."""
    return len(set(map(_fold, wanted)).intersection(map(_fold, names)))


def rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The rows in a few lines, as far as they make sense."""
    with suppress(csv.Error):
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _header(lines: Sequence[str], start: int, separator: str) -> Header:
    rest = iter(lines[start:])
    names = next(rows(rest, separator), [])
    return Header(names, separator, start, len(lines) - length_hint(rest))


def _positions(name: str, names: Sequence[str]) -> list[int]:
    return [position for position, other in enumerate(names) if other == name]


def _fold(name: str) -> str:
    return re.sub(r'[\s_"]', "", unicodedata.normalize("NFKC", name)).casefold()
