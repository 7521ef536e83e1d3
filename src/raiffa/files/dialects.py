"""How the lines of a text file divide into cells, and which of them is the header."""

import csv
import re
from bisect import bisect
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from raiffa.errors import DataError
from raiffa.files.cells import is_blank
from raiffa.files.headers import (
    MAX_TITLE_LINES,
    count_named,
    header_score,
    mentioning,
    span_of_table,
)
from raiffa.files.notation import GIVE_DECIMAL, WITH_MARK, is_number

SEPARATORS = ",;\t|"
ALIGNED = "  "  # Stands for a run of spaces of any length.

_ROWS_COMPARED = 20
# A whole cell in quotes, from one separator or line end to the next.
_QUOTED_CELL = re.compile(
    rf'(?<![^{SEPARATORS}\r\n]) *+"(?:[^"]++|"")*+" *+(?![^{SEPARATORS}\r\n])'
)


class Row(NamedTuple):
    """The cells on the lines from `start` to just before `end`."""

    cells: list[str]
    start: int
    end: int


class _Candidate(NamedTuple):
    """A row that may be the header, as one separator divides it."""

    separator: str
    row: Row


class Layout(NamedTuple):
    """Where a table starts, and how its rows divide.

    Attributes:
        names: one for each cell of a row, "" where the header has none.
        header_width: how many of the cells lie under the header. Any others must be empty.
        may_be_numbers: whether the row names could instead be the starts of numbers, as in `1,5`.
    """

    separator: str
    header: Row
    names: list[str]
    header_width: int
    may_be_numbers: bool = False

    def refuse_ambiguity(self, lines: Sequence[str]) -> None:
        """Raise if the rows can be read in two ways."""
        if self.may_be_numbers:
            example = next(line.strip() for line in lines[self.header.end :] if line.strip())
            raise DataError(
                f"{example!r} could be a number with a decimal comma, or R's name for a row and "
                f"then a number with a decimal point: {GIVE_DECIMAL}"
            )


def split(lines: Sequence[str], separator: str, start: int = 0) -> Iterator[Row]:
    """The rows from the line `start` on, up to the first that cannot be parsed."""
    rest = islice(lines, start, None)
    reader = csv.reader(
        (line.strip() + "\n" for line in rest) if separator == ALIGNED else rest,
        delimiter=separator[0],
        skipinitialspace=separator != " ",
    )
    end = start
    with suppress(csv.Error):
        for cells in reader:
            first, end = end, start + reader.line_num
            yield Row(cells, first, end)


def has_line_breaks(path: Path) -> bool:
    """Whether a line of a file ends within quotes."""
    with path.open("rb") as stream:
        return any(line.count(b'"') % 2 for line in stream)


def has_sound_line_breaks(path: Path, separator: str, start: int) -> bool:
    """Whether cells of a file hold line breaks, from some line on, and all their quotes close."""
    if not has_line_breaks(path):
        return False
    with path.open(encoding="utf-8") as text, suppress(csv.Error):
        # The row "end" is read as a row of its own only if every quote before it has closed.
        lines = chain(islice(text, start, None), ["\n", "end"])
        rows = csv.reader(lines, delimiter=separator[0], skipinitialspace=separator[0] != " ")
        return deque(rows, maxlen=1).pop() == ["end"]
    return False


def find_layout(lines: Sequence[str], wanted: Collection[str], decimal: str | None) -> Layout:
    """The header and separator that show the most of the `wanted` names; of equals, the first."""
    top = range(min(len(lines), MAX_TITLE_LINES))
    on_first_line = max(count_named(row.cells, wanted) for _, row in _separated(lines, [0]))
    starts = sorted({0, *_row_starts_mentioning(lines[: top.stop], wanted, max(1, on_first_line))})

    def best(candidates: Iterator[_Candidate]) -> _Candidate:
        return max(candidates, key=lambda candidate: header_score(candidate.row.cells, wanted))

    separator, header = best(_separated(lines, starts))
    found = count_named(header.cells, wanted)
    # Every title has spaces between its words, so spaces are tried as the separator last.
    if found < len(wanted):
        for spaces, row in sorted(_spaced(lines, starts), key=lambda each: -len(each.row.cells)):
            if (named := count_named(row.cells, wanted)) > found:
                separator, header, found = spaces, row, named
    if not found:
        # The names of this row are suggested to the user.
        separator, header = best(_separated(lines, top[: _ROWS_COMPARED * 2]))
        if len(header.cells) == 1:
            separator, header = next(_spaced(lines, [0]), (separator, header))
    if len(header.cells) == 1:
        return _lone_column(lines, header, decimal)
    return _layout_under(lines, separator, header)


def stacked_table(lines: Sequence[str], wanted: Collection[str], number: int) -> slice:
    """The lines of one of several tables that follow one another."""
    rows = (
        (at, row.cells)
        for at in _row_starts_mentioning(lines, wanted, 1)
        for separator in (*SEPARATORS, ALIGNED)
        for row in split([lines[at]], separator)
    )
    return span_of_table(rows, wanted, number)


def _row_starts_mentioning(lines: Sequence[str], wanted: Collection[str], least: int) -> list[int]:
    """The lines that mention so many of the names, less those that continue a quoted cell."""
    found = mentioning(lines, wanted, least)
    if not any(found):
        return found
    offsets, continuing = [0, *accumulate(map(len, lines))], set[int]()
    for cell in _QUOTED_CELL.finditer("".join(lines)):
        continuing.update(range(bisect(offsets, cell.start()), bisect(offsets, cell.end() - 1)))
    return [at for at in found if at not in continuing]


def _separated(lines: Sequence[str], starts: Sequence[int]) -> Iterator[_Candidate]:
    """The row from each of these lines, as divided by each separator that it holds."""
    for start in starts:
        unreadable = Row([""], start, start + 1)
        for separator in [mark for mark in SEPARATORS if mark in lines[start]] or SEPARATORS:
            yield _Candidate(separator, next(split(lines, separator, start), unreadable))


def _spaced(lines: Sequence[str], starts: Sequence[int]) -> Iterator[_Candidate]:
    """The lines that divide at spaces into as many cells as the rows under them."""
    for start in starts:
        if set(re.sub(r'"[^"]*"', "", lines[start])) & set(SEPARATORS):
            continue
        best, most_rows = None, 0
        # Single spaces, between which a cell may be empty, serve only if they fit more rows.
        for separator in (ALIGNED, " "):
            for header in islice(split(lines, separator, start), 1):
                if header.cells[:1] == ["#"]:  # As NumPy writes a header.
                    header = header._replace(cells=header.cells[1:])
                width = len(_layout_under(lines, separator, header).names)
                widths = [len(row.cells) for row in _first_rows(lines, separator, header)]
                fits = len(header.cells) > 1 and widths[:1] == [width]
                if fits and widths.count(width) > most_rows:
                    best, most_rows = _Candidate(separator, header), widths.count(width)
        if best is not None:
            yield best


def _first_rows(lines: Sequence[str], separator: str, header: Row) -> list[Row]:
    filled = (row for row in split(lines, separator, header.end) if not is_blank(row.cells))
    return list(islice(filled, _ROWS_COMPARED))


def _layout_under(lines: Sequence[str], separator: str, header: Row) -> Layout:
    """Allow for the two ways in which every row may differ in width from the header.

    Rows, or the header alone, may end with a separator. R gives its row names no heading.
    """
    names, width = header.cells, len(header.cells)
    rows = _first_rows(lines, separator, header)
    if rows and (length := len(rows[0].cells)) != width:
        rows = list(takewhile(lambda row: len(row.cells) > min(1, width - 1), rows))
        if all(len(row.cells) == length for row in rows):
            if length < width and is_blank(names[length:]):
                return Layout(separator, header, names[:length], length)
            if length > width and all(is_blank(row.cells[width:]) for row in rows):
                return Layout(separator, header, names + [""] * (length - width), width)
            if length == width + 1 and _have_row_names(rows, lines, separator):
                return Layout(separator, header, ["", *names], length)
    return Layout(separator, header, names, width)


def _have_row_names(rows: Sequence[Row], lines: Sequence[str], separator: str) -> bool:
    """Whether the first cells are R's row names, which are distinct.

    Commas and spaces also occur within values, so with those the names must be quoted or rising.
    """
    firsts = [row.cells[0] for row in rows]
    if len(set(firsts)) < len(firsts):
        return False
    if separator in ";\t|" or all(lines[row.start].startswith('"') for row in rows):
        return True
    is_numbered = len(firsts) > 1 and all(re.fullmatch("[0-9]{1,18}", cell) for cell in firsts)
    return is_numbered and all(a < b for a, b in pairwise(map(int, firsts)))


def _lone_column(lines: Sequence[str], header: Row, decimal: str | None) -> Layout:
    """A lone column may hold commas and spaces without quotes, or may follow row names."""
    # Semicolons seldom occur in a value, so this separator leaves the cells whole.
    whole = Layout(";", header, header.cells, 1)
    values = [lines[row.start] for row in _first_rows(lines, ";", header)]
    are_quoted = all(value.startswith('"') for value in values)
    for separator in f"{SEPARATORS} " if are_quoted else SEPARATORS:
        layout = _layout_under(lines, separator, header)
        if len(layout.names) == 1:
            continue
        if decimal is not None and all(map(WITH_MARK[decimal].covers, values)):
            return whole
        return layout._replace(may_be_numbers=decimal is None and all(map(is_number, values)))
    return whole
