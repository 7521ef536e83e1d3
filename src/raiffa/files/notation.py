"""How a file writes its numbers: worked out from examples, then enforced on every cell.

A notation is never trusted. Its SQL stops the scan with `SURPRISE` at the first cell that it does
not cover, and the notation is then worked out again from examples of every kind in the file.
"""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from raiffa.errors import DataError
from raiffa.files.sql import listed, literal

SURPRISE = "raiffa: a cell outside the notation"

SPACES = " \t\r\n\u00a0\u202f"
MISSING = ("", "na", "n/a", "#n/a", "<na>", "null", "nan", "\\n")
OTHER_MARK = {".": ",", ",": "."}

# The patterns are read by both Python and DuckDB, and meet trimmed cells in lower case.
WORD = "true|false|yes|no|t|f|y|n"
BINARY = "[01](?:[.,]0)?"
DOUBTFUL = "[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
GROUPING = " '’_\u00a0\u202f"


class Notation(NamedTuple):
    """The marks of a column's numbers, "" for those it has not shown; or that it holds yes and no.

    >>> Notation(decimal=",", thousands=".").read("1.234,5")
    1234.5
    """

    decimal: str = ""
    thousands: str = ""
    words: bool = False

    @property
    def pattern(self) -> str:
        """A regular expression for the cells that are covered."""
        if self.words:
            return f"{WORD}|{BINARY}"
        digits = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{GROUPING}{self.thousands}][0-9]{{3}})+"
        if self.decimal:
            digits = f"(?:{digits})(?:[{self.decimal}][0-9]*)?|[{self.decimal}][0-9]+"
        return f"[-+−]?(?:(?:{digits})(?:e[-+]?[0-9]+)?|inf|infinity)"

    def covers(self, cell: str) -> bool:
        """Whether `cell` is written in this notation."""
        return _matches(self.pattern, cell)

    def read(self, cell: str) -> float:
        """The value of a cell that is covered and is not a word."""
        marks = str.maketrans("−" + self.decimal, "-."[: 1 + len(self.decimal)], self._dropped)
        return float(cell.translate(marks))

    def sql(self, column: str, if_missing: str = "NULL") -> str:
        """A text column as doubles. Ordinary cells cost one cast; the rest meet the pattern."""
        cell = _normalised(column)
        if self.words:
            ordinary = f"try_cast({column} AS BOOLEAN)::DOUBLE"
            value = f"({cell}[1] IN ('t', 'y', '1'))::DOUBLE"
        else:
            # DuckDB's cast would read "1_2" as 12, and any "." as a decimal point.
            foreign = "_" if self.decimal == "." else "_."
            plain = " AND ".join(f"NOT contains({column}, '{mark}')" for mark in foreign)
            pointed = f"replace({column}, ',', '.')" if self.decimal == "," else column
            ordinary = f"CASE WHEN {plain} THEN try_cast({pointed} AS DOUBLE) END"
            marks = literal("−" + (self.decimal or ".") + self._dropped)
            value = f"translate({cell}, {marks}, '-.')::DOUBLE"
        return f"""coalesce({ordinary}, CASE
            WHEN {column} IS NULL OR {cell} IN {listed(MISSING)} THEN {if_missing}
            WHEN regexp_full_match({cell}, {literal(self.pattern)}) THEN {value}
            ELSE error('{SURPRISE}') END)"""

    @property
    def _dropped(self) -> str:
        return GROUPING + self.thousands


def infer(
    examples: Mapping[str, Collection[str]], decimal: str | None, *, point_by_default: bool
) -> dict[str, Notation]:
    """The notation of each column, from examples of its cells; or why there is none.

    A mark in a cell such as `1,234` is read only if another number shows what it is for, or
    `decimal` says so.

    >>> infer({"x": ["1,234", "0,5"]}, None, point_by_default=False)["x"].read("1,234")
    1.234
    """
    present = {
        name: [cell for cell in cells if not is_missing(cell)] for name, cells in examples.items()
    }
    outcomes = [name for name, cells in present.items() if _are_outcomes(cells)]
    cells = {cell: name for name in present if name not in outcomes for cell in present[name]}
    sure = {cell: name for cell, name in cells.items() if decimal or not _matches(DOUBTFUL, cell)}
    mark = _decimal_mark(sure, decimal)
    shown = {".", ","} if decimal else {".", ","}.intersection("".join(sure))
    notation = Notation(
        decimal=mark if shown or point_by_default else "",
        thousands=OTHER_MARK[mark] if OTHER_MARK[mark] in shown else "",
    )
    for cell in cells:
        if cell not in sure and not notation.covers(cell):
            readings = (_liberal(mark).read(cell) for mark in OTHER_MARK)
            raise DataError(
                f"column {cells[cell]!r} holds {cell!r}, which could be "
                + " or ".join(f"{reading:g}" for reading in readings)
                + ": give the decimal mark, with --decimal or File(path, decimal=...)"
            )
    return {name: Notation(words=True) if name in outcomes else notation for name in examples}


def survey(column: str, table: str) -> str:
    """The query for one example of each kind of cell that `infer` tells apart."""
    patterns = [WORD, BINARY, DOUBTFUL, *(_liberal(mark).pattern for mark in OTHER_MARK)]
    kinds = [f"regexp_full_match(cell, {literal(pattern)})" for pattern in patterns]
    return f"""SELECT min(written) FROM (
            SELECT {column} AS written, {_normalised(column)} AS cell FROM {table})
        WHERE cell NOT IN {listed(MISSING)}
        GROUP BY contains(cell, '.'), contains(cell, ','), {", ".join(kinds)} ORDER BY 1"""


def trimmed(column: str) -> str:
    """A text column without the spaces around its cells, and null where nothing is left."""
    return f"nullif(trim({column}, '{SPACES}'), '')"


def is_missing(cell: str) -> bool:
    """Whether `cell` stands for no number."""
    return cell.strip(SPACES).lower() in MISSING


def _are_outcomes(cells: Collection[str]) -> bool:
    # Among measurements, a "no" is a stray word and not a zero.
    covered = all(map(Notation(words=True).covers, cells))
    return covered and any(_matches(WORD, cell) for cell in cells)


def _decimal_mark(cells: Mapping[str, str], given: str | None) -> str:
    """The mark under which all `cells`, each with the name of its column, are numbers."""
    misfits = []
    for mark in given or OTHER_MARK:
        covers = _liberal(mark).covers
        misfits.append([cell for cell in cells if not covers(cell)])
        if not misfits[-1]:
            return mark
    if texts := [cell for cell in misfits[0] if cell in misfits[-1]]:
        # Words are blamed last: it may be the other text that keeps them from being outcomes.
        text = min(texts, key=lambda cell: _matches(WORD, cell))
        under = f" with the decimal mark {given!r}" if given else ""
        raise DataError(f"column {cells[text]!r} holds {text[:60]!r}, which is not a number{under}")
    comma, point = (f"{found[0]!r} in column {cells[found[0]]!r}" for found in misfits)
    raise DataError(f"decimal commas and points are mixed: {comma}, but {point}")


def _liberal(decimal: str) -> Notation:
    return Notation(decimal, OTHER_MARK[decimal])


def _normalised(column: str) -> str:
    return f"lower(trim({column}, '{SPACES}'))"


def _matches(pattern: str, cell: str) -> bool:
    return re.fullmatch(pattern, cell.strip(SPACES).lower()) is not None
