"""A result table as aligned text."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import polars as pl
from rich.cells import cell_len

from raiffa.display.formatting import key_text, number, printable

NULL_CELL = "-"

_LOCATIONS = ("mean", "median", "lower", "upper")


class TextTable(NamedTuple):
    """A table as text, header first. `hidden` rows are left out before the one at `cut`."""

    cells: list[list[str]]
    numeric: list[bool]
    cut: int
    hidden: int
    notes: list[str]


def table(frame: pl.DataFrame, keys: Collection[str] = (), max_rows: int | None = None) -> str:
    """Align `frame`, with its notes below it. A long one loses its middle rows, and says so.

    >>> import polars as pl
    >>> print(table(pl.DataFrame({"pump": ["a"], "mean": [2.5e-7], "note": ["Few rows."]})))
    pump     mean  note
    a     2.5e-07  [1]
    <BLANKLINE>
    [1] Few rows.
    """
    sheet = abridged(frame, keys, max_rows)
    lines = aligned(sheet.cells, sheet.numeric)
    if sheet.hidden:
        gap = f"{sheet.hidden:,} of {frame.height:,} rows not shown"
        lines.insert(sheet.cut, f"... {gap}: --format csv gives them all")
    if sheet.notes:
        lines += ["", *sheet.notes]
    return "\n".join(lines)


def abridged(frame: pl.DataFrame, keys: Collection[str], max_rows: int | None) -> TextTable:
    """The first and last rows of `frame`, rounded, with its notes as footnotes."""
    hidden = frame.height - max_rows if max_rows is not None and frame.height > max_rows else 0
    cut = (frame.height - hidden + 1) // 2
    shown = pl.concat([frame[:cut], frame[cut + hidden :]])
    notes = {}
    if "note" in frame.columns:
        distinct = shown["note"].drop_nulls().unique(maintain_order=True)
        notes = {note: f"[{number}]" for number, note in enumerate(distinct, 1)}
        marks = pl.col("note").cast(pl.String).replace(notes).fill_null("")
        shown = shown.with_columns(marks) if notes else shown.drop("note")
    cells = [list(map(printable, shown.columns))]
    cells += [_cells(row, keys) for row in shown.iter_rows(named=True)]
    footnotes = [f"{mark} {printable(note)}" for note, mark in notes.items()]
    return TextTable(
        cells, [dtype.is_numeric() for dtype in shown.dtypes], 1 + cut, hidden, footnotes
    )


def _cells(row: Mapping[str, object], keys: Collection[str]) -> list[str]:
    """One row as text. Its estimates get digits enough to show the width of its interval."""

    def cell(name: str, value: object) -> str:
        if value is None:
            return key_text(value) if name in keys else NULL_CELL
        if name in keys or not isinstance(value, float):
            return printable(str(value))
        return number(value, spread if name in _LOCATIONS else None)

    lower, upper = row.get("lower"), row.get("upper")
    spread = upper - lower if isinstance(lower, float) and isinstance(upper, float) else None
    return [cell(name, value) for name, value in row.items()]


def aligned(cells: list[list[str]], to_the_right: list[bool], gap: int = 2) -> list[str]:
    """A line for each row, with the cells of each column padded to one width."""
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, right: bool) -> str:
        padding = " " * (width - cell_len(cell))
        return padding + cell if right else cell + padding

    return [(" " * gap).join(map(padded, row, widths, to_the_right)).rstrip() for row in cells]
