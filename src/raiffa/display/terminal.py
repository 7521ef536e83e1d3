"""A result table as aligned text, in which users' text stays text."""

import math
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import polars as pl
from rich.cells import cell_len

DIGITS = 4
NOTHING = "-"
MISSING_KEY = "(missing)"

# Control characters, line separators, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_LABEL = 32
_LOCATIONS = ("mean", "median", "lower", "upper")


class Sheet(NamedTuple):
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
    return "\n".join(lines + ["", *sheet.notes] * bool(sheet.notes))


def abridged(frame: pl.DataFrame, keys: Collection[str], max_rows: int | None) -> Sheet:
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
    cells = [list(map(harmless, shown.columns))]
    cells += [_cells(row, keys) for row in shown.iter_rows(named=True)]
    footnotes = [f"{mark} {harmless(note)}" for note, mark in notes.items()]
    return Sheet(cells, [dtype.is_numeric() for dtype in shown.dtypes], 1 + cut, hidden, footnotes)


def key_text(key: object) -> str:
    """One value of a key."""
    return MISSING_KEY if key is None else str(key)


def harmless(text: str) -> str:
    r"""`text` with whatever a terminal would act on spelled out.

    >>> print(harmless("[/bold]\x1b[2J\n"))
    [/bold]\x1b[2J\n
    """
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def command_line(words: Iterable[str]) -> str:
    """Words quoted for a shell, in double quotes where that is safe and easier to read.

    >>> print(command_line(["raiffa", "--where", "site != 'pilot'", "it's $HOME"]))
    raiffa --where "site != 'pilot'" 'it'"'"'s $HOME'
    """
    return " ".join(
        f'"{word}"'
        if "'" in word and not re.search(r'[$`\\!"]', word.replace("!=", ""))
        else shlex.quote(word)
        for word in words
    )


def short(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Users' text as a label. If long, it loses its middle.

    >>> short("abcdefghij", 7)
    'abc…hij'
    """
    plain, half = harmless(str(text)), longest // 2
    return plain if len(plain) <= longest else f"{plain[:half]}…{plain[-half:]}"


def number(value: float, spread: float | None = None) -> str:
    """Four significant digits, or more to show differences within `spread`, or from 1.

    >>> number(0.000012345678), number(1234567.8), number(1e9 + 0.25, 1.0), number(0.9999996)
    ('1.235e-05', '1234568', '1000000000.25', '0.9999996')
    """
    if not math.isfinite(value) or value == 0:
        return f"{value + 0.0:g}"
    magnitude = _exponent(value)
    digits = max(DIGITS, magnitude + 1) if magnitude < 15 else DIGITS
    if spread and math.isfinite(spread):
        digits = max(digits, magnitude - _exponent(spread) + 3)
    if 0 < value < 1:
        digits = max(digits, -_exponent(1 - value))
    return f"{value:.{digits}g}" if digits < 17 else repr(value)


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _cells(row: Mapping[str, object], keys: Collection[str]) -> list[str]:
    def cell(name: str, value: object) -> str:
        if value is None:
            return MISSING_KEY if name in keys else NOTHING
        if name in keys or not isinstance(value, float):
            return harmless(str(value))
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
