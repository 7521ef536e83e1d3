"""Text with a separator between its cells: CSV, TSV, and columns aligned with spaces."""

import re
from collections.abc import Sequence
from itertools import accumulate, islice
from pathlib import Path

from raiffa.errors import DataError
from raiffa.files import sql, unpacking
from raiffa.files.cells import SPACES, is_blank
from raiffa.files.dialects import (
    ALIGNED,
    SEPARATORS,
    Layout,
    Row,
    find_layout,
    has_sound_line_breaks,
    split,
    stacked_table,
)
from raiffa.files.headers import count_subheader, count_title, positions_of
from raiffa.files.notation import is_number
from raiffa.files.notes import MAX_NOTE_LINES, start_of_notes
from raiffa.files.shards import (
    FIRST_ROWS,
    LAST_ROWS,
    NOTES,
    OTHER_TABLES,
    TITLE,
    Column,
    Precaution,
    Preview,
    Reader,
    Shard,
    ShardRequest,
    fields,
)
from raiffa.files.sources import LocalFile

# A row whose quotes each enclose a whole cell, on one line. The comma stands for any separator.
_QUOTED_ROW = r'(?:(?:"[^"\r\n]*")+|[^",]*)(?:[,](?:(?:"[^"\r\n]*")+|[^",]*))*\s*'


class Delimited:
    """A file of delimited UTF-8 text. Python reads its two ends, and DuckDB its rows."""

    def __init__(self, file: LocalFile, path: Path, copy: Path) -> None:
        self._file, self._path, self._copy = file, path, copy
        self._head, self._tail = unpacking.ends(path)
        if not "".join(self._head).strip(" \t\r\n,;"):
            raise DataError("the file is empty")

    def preview(self, names: Sequence[str]) -> Preview:
        layout = find_layout(self._head, names, self._file.options.decimal)
        rows = islice(split(self._head, layout.separator, layout.header.end), FIRST_ROWS)
        return Preview(_columns(layout), _complete_rows(list(rows), layout))

    def shards(self, request: ShardRequest) -> list[Shard]:
        """The file's one table, or a copy of the one that was chosen among several."""
        if (number := self._file.options.table) is None:
            return [self._shard(request)]
        with unpacking.decoding("utf-8"), self._path.open(encoding="utf-8-sig") as text:
            lines = text.readlines()
        span, path = stacked_table(lines, request.names, number), self._copy.with_suffix(".chosen")
        path.write_text("".join(lines[span]), encoding="utf-8", newline="\n")
        del lines[span]
        shard = Delimited(self._file, path, self._copy)._shard(request)
        others = sum(bool(line.strip(SPACES + SEPARATORS)) for line in lines)
        return [shard._replace(left_out={**shard.left_out, OTHER_TABLES: others})]

    def _shard(self, request: ShardRequest) -> Shard:
        """Find the header, the title and the notes, and sample the rows between them."""
        head = self._head
        layout = find_layout(head, request.names, self._file.options.decimal)
        layout.refuse_ambiguity(head)
        separator, header = layout.separator, layout.header
        above = [_cells(line, separator) for line in head[: header.start]]
        title = count_title(above, header.cells, request.names, request.numbers)
        first = list(islice(split(head, separator, header.end), FIRST_ROWS))
        subheader = count_subheader([row.cells for row in first[:2]])
        start, first = first[subheader - 1].end if subheader else header.end, first[subheader:]

        for size in (LAST_ROWS, MAX_NOTE_LINES + LAST_ROWS):
            ending, offset = self._ending(start, size)
            last = list(split(ending, separator))
            # Only notes, or rows of several lines, make it worth looking further back.
            if len(last) == size and _has_numbers(last[-1].cells, layout, request):
                break
        cut = self._start_of_notes(last, ending, layout, request)
        last, notes = last[:cut], last[cut:]
        note_lines = ending[notes[0].start :] if notes else []
        if offset is not None:
            # The two ends overlap, and no row may be in the sample twice.
            first = [row for row in first if not notes or row.start < offset + notes[0].start]
            last = [row for row in last if not first or offset + row.start >= first[-1].end]
        rows = [*first, *last]

        path = self._table(layout, start, note_lines)
        tidies_lines = Precaution.TIDY_LINES in request.precautions
        if separator == ALIGNED:
            sampled = "".join([*head[start:][:FIRST_ROWS], *ending])
            if tidies_lines or re.search(r"(?m)^ |  | \r?$", sampled):
                path = unpacking.with_single_spaces(path, self._copy.with_suffix(".aligned"))
        # DuckDB's threads each guess where a row starts, and stop if line breaks in cells mislead
        # them. One thread does not guess, but drops all that follows a quote which never closes.
        is_serial = tidies_lines and has_sound_line_breaks(path, separator, start)
        has_empty_rows = any(row.cells and is_blank(row.cells) for row in rows)
        return Shard(
            self._file,
            path,
            _reader(layout, start, is_serial),
            _columns(layout),
            sample=_complete_rows(first, layout) + _complete_rows(last, layout)[-LAST_ROWS:],
            header_width=layout.header_width,
            left_out={TITLE: title + subheader, NOTES: sum(not is_blank(r.cells) for r in notes)},
            precautions=Precaution.WHOLE_ROWS if has_empty_rows else Precaution.NONE,
            # Semicolons are the separator wherever the decimal mark is a comma.
            point_by_default=separator != ";" or len(layout.names) == 1,
        )

    def _ending(self, start: int, size: int) -> tuple[list[str], int | None]:
        """The last lines, from the start of a row, and the number of the first if that is known."""
        body = self._tail or self._head[start:]
        lines = body[-size:]
        if self._tail or len(lines) < len(body):
            # A file ends outside quotes, so a row starts where an even number of them is to come.
            to_come = list(accumulate(line.count('"') for line in reversed(lines)))[::-1]
            evens = (at for at in range(len(lines) // 2) if to_come[at] % 2 == 0)
            lines = lines[next(evens, 0) :]
        return lines, None if self._tail else len(self._head) - len(lines)

    def _start_of_notes(
        self, rows: Sequence[Row], lines: Sequence[str], layout: Layout, request: ShardRequest
    ) -> int:
        """Where the notes start. Damaged rows are not taken for notes, so DuckDB refuses them."""
        if not rows or rows[-1].end < len(lines):
            return len(rows)
        words = self._file.options.missing_words
        cut = start_of_notes([row.cells for row in rows], layout.names, request, words)
        notes = ["".join(lines[row.start : row.end]) for row in rows[cut:]]
        has_open_quote = any(note.count('"') % 2 and "\n" in note.strip() for note in notes)
        # Rows of numbers with another separator are data too, though they look like one cell.
        separated_otherwise = sum(
            len(cells := _cells(note, mark)) == len(layout.names) > 1 and any(map(is_number, cells))
            for note in notes
            for mark in SEPARATORS.replace(layout.separator, "")
        )
        return len(rows) if has_open_quote or separated_otherwise > 1 else cut

    def _table(self, layout: Layout, start: int, notes: Sequence[str]) -> Path:
        """The file or, if it has notes or quotes in its title, a copy without those."""
        top = "".join(self._head[:start])
        # DuckDB skips rows and not lines, and can lose the whole file to a stray quote among them.
        is_plain = '"' not in top or (
            start == 1 and re.fullmatch(_QUOTED_ROW.replace(",", layout.separator[0]), top)
        )
        if is_plain and not notes:
            return self._path
        return unpacking.table_alone(self._path, self._copy.with_suffix(".table"), top, notes)


def _cells(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    return next((row.cells for row in split([line], separator)), [])


def _has_numbers(cells: Sequence[str], layout: Layout, request: ShardRequest) -> bool:
    """Whether a row is complete, and has a number in a column that is used as numbers."""
    numeric = positions_of(request.numbers, layout.names)
    return len(cells) == len(layout.names) and any(is_number(cells[at]) for at in numeric)


def _columns(layout: Layout) -> tuple[Column, ...]:
    return tuple(map(Column, layout.names, fields(len(layout.names))))


def _complete_rows(rows: Sequence[Row], layout: Layout) -> list[list[str]]:
    """The cells of the rows that are as wide as the header, and not blank."""
    width = len(layout.names)
    return [row.cells for row in rows if len(row.cells) == width and not is_blank(row.cells)]


def _reader(layout: Layout, skip: int, is_serial: bool) -> Reader:
    """DuckDB's reader for this layout, with every guess turned off and every cell as text."""
    names = fields(len(layout.names))
    options = (
        f"{sql.columns(dict.fromkeys(names, 'VARCHAR'))}, skip = {skip}, header = false, "
        f"delim = '{layout.separator[0]}', parallel = {not is_serial}, auto_detect = false, "
        "strict_mode = true, quote = '\"', escape = '\"', hive_partitioning = false, "
        # DuckDB forgives a cell too many if that is null, so no cell may be null.
        "nullstr = '\n', allow_quoted_nulls = false, compression = 'none'"
    )
    return Reader("read_csv", options, names)
