"""A workbook's sheets, copied to Parquet with each cell's text and, if it is one, its number."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import fastexcel
import numpy as np
import polars as pl

from raiffa.errors import DataError, unknown
from raiffa.files.cells import SPACES, is_blank
from raiffa.files.headers import (
    MAX_TITLE_LINES,
    count_named,
    count_subheader,
    count_title,
    header_score,
    positions_of,
    span_of_table,
)
from raiffa.files.notation import is_number
from raiffa.files.notes import MAX_NOTE_LINES, start_of_notes
from raiffa.files.shards import (
    FIRST_ROWS,
    LAST_ROWS,
    NOTES,
    OTHER_TABLES,
    TITLE,
    TOTALS,
    Cell,
    Column,
    Preview,
    Reader,
    Shard,
    ShardRequest,
    fields,
)
from raiffa.files.sources import EVERY_SHEET, LocalFile
from raiffa.files.spreadsheet_xml import Area, markup_of, with_errors_as_text

_HOUR = 3600 * 10**9


class Workbook:
    """An Excel or OpenDocument workbook, read into memory."""

    def __init__(self, file: LocalFile, path: Path, copy: Path) -> None:
        self._file, self._copy = file, copy
        with _errors_explained():
            self._content = with_errors_as_text(path.read_bytes())
            # From bytes, because fastexcel would trust the file's extension.
            self._book = fastexcel.read_excel(self._content)
            tops = {
                name: _rows(pl.DataFrame(self._load(name, "string", MAX_TITLE_LINES)))
                for name in _chosen(self._book.sheet_names, file.options.sheet)
            }
        # The first rows of each sheet that is not empty, among which its header must be.
        self._tops = {name: top for name, top in tops.items() if not all(map(is_blank, top))}
        if not self._tops:
            raise DataError("the file is empty")

    def preview(self, names: Sequence[str]) -> Preview:
        top = self._tops[self._likeliest_sheets(names)[0]]
        header, *rows = top[_header_row(top, names) :]
        return Preview(_columns(header), rows)

    def shards(self, request: ShardRequest) -> list[Shard]:
        """The one sheet that has the columns or, given "*", every sheet that is not just prose."""
        sheets = self._likeliest_sheets(request.names)
        notes = 0
        if self._file.options.sheet == EVERY_SHEET:
            prose = {
                name: sum(not is_blank(row) for row in top)
                for name, top in self._tops.items()
                if name not in sheets and _is_prose(top, request)
            }
            sheets, notes = [name for name in self._tops if name not in prose], sum(prose.values())
        elif len(sheets) > 1:
            raise DataError(
                f"the table could be on the sheets {', '.join(map(repr, sheets))}: choose one, or "
                'all with "*", by --sheet or File(path, sheet=...)'
            )
        with _errors_explained():
            first, *others = (self._shard(name, request) for name in sheets)
        left_out = {**first.left_out, NOTES: first.left_out[NOTES] + notes}
        return [first._replace(left_out=left_out), *others]

    def _likeliest_sheets(self, names: Sequence[str]) -> list[str]:
        """The sheets that have the most of these columns in one row."""
        found = {
            sheet: max(count_named(row, names) for row in top) for sheet, top in self._tops.items()
        }
        return [name for name in found if found[name] == max(found.values())]

    def _shard(self, sheet: str, request: ShardRequest) -> Shard:
        """The table on one sheet, copied to Parquet without what surrounds it."""
        top, options = self._tops[sheet], self._file.options
        texts, numbers, indices = self._cells(sheet)
        # Find the header, and count what lies above it or belongs to other tables.
        if options.table is None:
            header, title_start, others = _header_row(top, request.names), 0, 0
        else:
            rows = _rows(texts)
            span = span_of_table(enumerate(rows), request.names, options.table)
            del rows[span]
            header, title_start, others = span.start, span.start, sum(not is_blank(r) for r in rows)
            texts, numbers = texts[: span.stop], numbers[: span.stop]
        names = _rows(texts[header])[0]
        title = count_title(top[title_start:header], names, request.names, request.numbers)
        subheader = count_subheader(top[header + 1 :])
        start = header + 1 + subheader

        # Restore what fastexcel loses: the labels of merged cells, and durations.
        markup, used = markup_of(self._content, sheet), positions_of(request.names, names)
        for at in set(used) - set(positions_of(request.numbers, names)):
            merged = [a for a in markup.merged if a.columns.start == indices[at]]
            texts.replace_column(at, _unmerged(texts[:, at], merged, start))
        for at in positions_of(request.durations, names):
            durations = pl.DataFrame(self._load(sheet, "duration"))[: texts.height, at]
            texts.replace_column(at, _with_durations(texts[:, at], durations))

        # Leave out the notes, any declared totals and the empty rows.
        ending = max(start, texts.height - MAX_NOTE_LINES - LAST_ROWS)
        last = _rows(texts[ending:])
        cut = start_of_notes(last, names, request, options.missing_words)
        declared_totals = [
            area.rows.start
            for area in markup.totals
            if start <= area.rows.start < ending + cut
            and options.totals is not False
            and any(indices[at] in area.columns for at in used)
        ]

        row, has_text = pl.int_range(pl.len()), pl.col(pl.String).str.strip_chars(SPACES) != ""
        table = texts.hstack(numbers).filter(
            row.is_between(start, ending + cut, closed="left"),
            ~row.is_in(declared_totals),
            pl.any_horizontal(has_text),
        )
        path = self._copy.with_suffix(f".sheet{self._book.sheet_names.index(sheet)}")
        table.write_parquet(path, compression="uncompressed")
        is_alone = len(self._book.sheet_names) == 1
        name = self._file.name if is_alone else f"{self._file.name}, sheet {sheet!r}"
        return Shard(
            self._file._replace(name=name),
            path,
            Reader("read_parquet", "hive_partitioning = false", tuple(table.columns)),
            _columns(names),
            _sample(table),
            header_width=len(names),
            left_out={
                TITLE: title + subheader,
                NOTES: sum(not is_blank(note) for note in last[cut:]),
                TOTALS: len(declared_totals),
                OTHER_TABLES: others,
            },
            constants={"sheet": sheet},
            # A spreadsheet leaves as text what is no number in its own locale.
            point_by_default=False,
        )

    def _cells(self, sheet: str) -> tuple[pl.DataFrame, pl.DataFrame, list[int]]:
        """A sheet's cells as text, those that are numbers, and each column's place in the sheet."""
        as_text = self._load(sheet, "string")
        floats, flags = (pl.DataFrame(self._load(sheet, kind)) for kind in ("float", "boolean"))
        texts, numbers = [], []
        for text, value, flag in zip(pl.DataFrame(as_text), floats, flags, strict=True):
            # fastexcel reads "007" as a float too, but reads only numbers and booleans as booleans.
            is_number = flag.is_not_null() & ~text.is_in(["true", "false"])
            numbers.append(number := pl.select(pl.when(is_number).then(value)).to_series())
            # As text, it rounds a number to nine decimals, and gives a date a time.
            is_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
            plain = text.str.strip_suffix(" 00:00:00")
            texts.append(number.cast(pl.String).zip_with(is_rounded, plain))
        return (
            pl.DataFrame(dict(zip(fields(len(texts)), texts, strict=True))),
            pl.DataFrame(dict(zip(fields(len(texts), "n"), numbers, strict=True))),
            [column.absolute_index for column in as_text.selected_columns],
        )

    def _load(
        self, sheet: str, kind: fastexcel.DType, rows: int | None = None
    ) -> fastexcel.ExcelSheet:
        return self._book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind)


@contextmanager
def _errors_explained() -> Iterator[None]:
    try:
        yield
    except (fastexcel.FastExcelError, BadZipFile, zlib.error, ParseError, KeyError) as error:
        cause = str(error).splitlines()[0]
        raise DataError(
            f"not a readable workbook ({cause}): if it is a zip archive of data, unpack it"
        ) from None


def _chosen(sheets: Sequence[str], sheet: str | None) -> Sequence[str]:
    """The sheets that `sheet` names. An exact match wins over one that ignores case."""
    if sheet is None or sheet == EVERY_SHEET:
        return sheets
    for name in sorted(sheets, key=lambda name: name != sheet):
        if name.casefold() == str(sheet).casefold():
            return [name]
    raise DataError(unknown("sheet", sheet, sheets))


def _rows(texts: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").removesuffix(" 00:00:00") for cell in row] for row in texts.iter_rows()]


def _header_row(top: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    """The position of the row that is most like a header with these names."""
    filled = (at for at, row in enumerate(top) if not is_blank(row))
    return max(filled, key=lambda at: header_score(top[at], names))


def _is_prose(top: Sequence[Sequence[str]], request: ShardRequest) -> bool:
    """Whether a sheet is a cover or a page of notes, and no table with its columns misspelt."""
    if len(top) == MAX_TITLE_LINES or (not request.numbers and len(top[0]) > 1):
        return False
    return not any(count_named(row, request.names) or any(map(is_number, row)) for row in top)


def _columns(names: Sequence[str]) -> tuple[Column, ...]:
    sources = zip(names, fields(len(names)), fields(len(names), "n"), strict=True)
    return tuple(Column(name, text, number=number) for name, text, number in sources)


def _unmerged(labels: pl.Series, merged: Sequence[Area], start: int) -> pl.Series:
    """Repeat each merged label in all its rows. A number is not repeated: it would count twice."""
    sources = np.arange(len(labels))
    for rows in (area.rows for area in merged if area.rows.start >= start):
        sources[rows.start : rows.stop] = rows.start
    return labels[sources]


def _with_durations(texts: pl.Series, durations: pl.Series) -> pl.Series:
    """Write durations as h:mm:ss. As text, fastexcel gives the time that long after day 0."""
    is_duration = texts.str.contains("^(1899-|190[0-4]-|-?P)") & durations.is_not_null()
    length = durations.dt.total_nanoseconds().abs()
    hours, rest = length // _HOUR, (length % _HOUR).cast(pl.Time).dt.to_string("%M:%S%.3f")
    sign = pl.when(durations.to_physical() < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    written = pl.format("{}{}:{}", sign, pl.lit(hours), pl.lit(rest))
    return pl.select(pl.when(is_duration).then(written).otherwise(texts).alias(texts.name))[:, 0]


def _sample(table: pl.DataFrame) -> list[list[Cell]]:
    """The first and last rows of a table that has its columns of text, then those of numbers."""
    width = table.width // 2
    rows = [*table[:FIRST_ROWS].rows(), *table[FIRST_ROWS:][-LAST_ROWS:].rows()]
    return [list(map(_number_or_text, row[width:], row[:width])) for row in rows]


def _number_or_text(number: float | None, text: str | None) -> Cell:
    return text if number is None else number
