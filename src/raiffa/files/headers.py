"""Finding the columns that a user named, in a header that may stand under a title."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from raiffa.errors import DataError, unknown
from raiffa.files.cells import is_blank
from raiffa.files.notation import is_number

MAX_TITLE_LINES = 200
CHOOSE_TABLE = "choose one table, counting from 1, with --table or File(path, table=...)"


def find(name: str, names: Sequence[str]) -> int | None:
    """The position of a column: as written, or else ignoring case, spaces and underscores.

    >>> find("body_mass", ["Species", " Body Mass"])
    1
    """
    for spelling in (str.strip, fold):
        found = [place for place, other in enumerate(names) if spelling(other) == spelling(name)]
        if len(found) > 1:
            numbers = " and ".join(str(place + 1) for place in found)
            raise DataError(f"columns {numbers} are each called {name!r}: rename all but one")
        if found:
            return found[0]
    return None


def locate(wanted: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """The position of each wanted column."""
    positions: dict[str, int] = {}
    for name in dict.fromkeys(wanted):
        if (position := find(name, names)) is None:
            outer, dot, _ = name.partition(".")
            if dot and outer and find(outer, names) is not None:
                raise DataError(
                    f"unknown column {name!r}. The fields within {outer!r} are not read: give a "
                    f"frame in which they are columns, as Polars makes with .unnest({outer!r})"
                )
            choices = [other.strip()[:60] for other in names if other.strip()]
            raise DataError(unknown("column", name, choices))
        if position in positions.values():
            raise DataError(f"only the column {names[position]!r} matches two of the names given")
        positions[name] = position
    return positions


def positions_of(wanted: Iterable[str], row: Sequence[str]) -> list[int]:
    """Where a row holds any of the wanted names."""
    folded = set(map(fold, wanted))
    return [position for position, cell in enumerate(row) if fold(cell) in folded]


def count_named(row: Sequence[str], wanted: Iterable[str]) -> int:
    """How many of the wanted names a row holds."""
    return len(set(map(fold, wanted)).intersection(map(fold, row)))


def header_score(row: Sequence[str], wanted: Iterable[str]) -> tuple[int, int]:
    """How like the header a row is: by the wanted names in it, and then by its filled cells.

    A title may mention a column too, but is seldom as full. The first cell is not counted, as it is
    empty where a frame was saved with its index.
    """
    return count_named(row, wanted), sum(bool(cell.strip()) for cell in row[1:])


def mentioning(lines: Sequence[str], wanted: Collection[str], least: int) -> list[int]:
    """The lines in which at least so many of the wanted names appear, and so may be a header."""
    # Folding the lines in one call is quicker, and `__wrapped__` keeps that call out of the cache.
    # They are joined by a character that text never has.
    folded = fold.__wrapped__("\uffff".join(lines)).split("\uffff", len(lines) - 1)
    counts = Counter(
        at for name in set(map(fold, wanted)) for at, line in enumerate(folded) if name in line
    )
    return sorted(at for at, count in counts.items() if count >= least)


def span_of_table(
    rows: Iterable[tuple[int, Sequence[str]]], wanted: Collection[str], number: int
) -> slice:
    """Where one of several stacked tables lies, given the place and the cells of some rows.

    Each table runs from a row that has all the wanted names to the next such row.
    """
    names = set(map(fold, wanted))
    starts = sorted({at for at, row in rows if names <= set(map(fold, row))})
    if len(starts) < number:
        raise DataError(
            f"there is no table {number}: the number of header rows with all the columns "
            f"{', '.join(map(repr, wanted))} is {len(starts)}"
        )
    return slice(starts[number - 1], starts[number] if number < len(starts) else None)


def count_title(
    above: Sequence[Sequence[str]],
    header: Sequence[str],
    wanted: Collection[str],
    numbers: Collection[str],
) -> int:
    """How many rows of title stand above a header. They are refused if they are a table too."""
    for start, row in enumerate(above):
        if not positions_of(wanted, row):
            continue
        below = [other for other in above[start + 1 :] if not is_blank(other)]
        if numeric := positions_of(numbers, row):
            below = [r for r in below if any(is_number(r[at]) for at in numeric if at < len(r))]
        # A row with the header's own names needs only one row of data to be another table.
        names = set(map(fold, row)) - {""}
        if len(names) > 1 and names <= set(map(fold, header)):
            is_table = len(below) >= 1
        else:
            is_table = len(below) >= 2 and bool(numeric)
        if is_table:
            raise DataError(
                f"lines {start + 1} and {len(above) + 1} are each the header of a table: "
                + CHOOSE_TABLE
            )
    return sum(not is_blank(row) for row in above)


def count_subheader(rows: Sequence[Sequence[str]]) -> int:
    """How many of the first rows under a header go on describing the columns.

    Qualtrics writes two: each question's text, and its identifier as JSON.
    """
    is_qualtrics = len(rows) > 1 and any(cell.startswith('{"ImportId":') for cell in rows[1])
    return 2 if is_qualtrics else 0


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without letter case, spaces, underscores, quotes, or the `# ` that NumPy writes."""
    words = unicodedata.normalize("NFKC", name).removeprefix("# ").split()
    return "".join(words).replace("_", "").replace('"', "").casefold()
