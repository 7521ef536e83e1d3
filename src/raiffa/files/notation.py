"""How a file writes its numbers: worked out from examples, then enforced on every cell.

A notation is never trusted. A scan stops at the first number that it does not cover, and the
notation is then worked out again from examples of every kind in the files.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from raiffa.errors import DataError
from raiffa.files.cells import MISSING, SPACES, trimmed
from raiffa.files.sql import listed, literal

OTHER_MARK = {".": ",", ",": "."}
GIVE_DECIMAL = "give the decimal mark, with --decimal or File(path, decimal=...)"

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
        return _compiled(self).fullmatch(cell.strip(SPACES).lower()) is not None

    def read(self, cell: str) -> float | None:
        """The value of a cell, or None unless it is a number in this notation."""
        if self.decimal == "." and cell.removeprefix("-").replace(".", "", 1).isdecimal():
            return float(cell)
        if self.words or not self.covers(cell):
            return None
        return float(cell.strip(SPACES).translate(_to_python(self)))

    def sql(self, text: str, missing: Collection[str], otherwise: str) -> str:
        """Cells of text as doubles, with `otherwise` for those neither covered nor missing."""
        cell = _normalised(text)
        if self.words:
            value = f"({cell}[1] IN ('t', 'y', '1'))::DOUBLE"
        else:
            marks = literal("−" + (self.decimal or ".") + GROUPING + self.thousands)
            value = f"translate({cell}, {marks}, '-.')::DOUBLE"
        return f"""coalesce({self._cast(text)}, CASE WHEN {_is_missing(text, missing)} THEN NULL
            WHEN {_is(self.pattern, text)} THEN {value} ELSE {otherwise} END)"""

    def is_unreadable(self, text: str, missing: Collection[str]) -> str:
        """The SQL condition under which `sql` gives its `otherwise`."""
        return f"""CASE WHEN {self._cast(text)} IS NOT NULL OR {_is_missing(text, missing)}
            THEN false ELSE NOT {_is(self.pattern, text)} END"""

    def _cast(self, text: str) -> str:
        """The value of an ordinary cell, for the cost of one cast, and null for any other."""
        if self.words:
            return f"try_cast({text} AS BOOLEAN)::DOUBLE"
        # DuckDB's cast would read "1_2" as 12, and any "." as a decimal point.
        foreign = "_" if self.decimal == "." else "_."
        plain = " AND ".join(f"NOT contains({text}, '{mark}')" for mark in foreign)
        pointed = f"replace({text}, ',', '.')" if self.decimal == "," else text
        return f"(CASE WHEN {plain} THEN try_cast({pointed} AS DOUBLE) END)"


WITH_MARK = {mark: Notation(mark, other) for mark, other in OTHER_MARK.items()}
WORDS = Notation(words=True)
_NUMBER = "|".join(notation.pattern for notation in WITH_MARK.values())


def is_number(cell: str) -> bool:
    """Whether `cell` is a number under either decimal mark."""
    return _matches(_NUMBER, cell)


def is_readable(text: str) -> str:
    """The SQL condition that some notation covers a cell."""
    return _is(f"{_NUMBER}|{WORD}", text)


def shown_by(examples: Mapping[str, Iterable[str]]) -> Notation | None:
    """The marks that the examples of some columns prove, if they prove any.

    >>> shown_by({"x": ["1,234", "0,5"]})
    Notation(decimal=',', thousands='', words=False)
    """
    proofs: dict[str, str] = {}
    seen: set[str] = set()
    for name, cells in examples.items():
        for cell in cells:
            marks = {mark for mark in OTHER_MARK if mark in cell}
            is_news = marks and not marks == seen == proofs.keys()
            if is_news and (mark := proved_by(cell)):
                proofs.setdefault(mark, f"{cell!r} in column {name!r}")
                seen |= marks
    if len(proofs) > 1:
        raise DataError(f"decimal commas and points are mixed: {proofs[',']}, but {proofs['.']}")
    for mark in proofs:
        return Notation(mark, OTHER_MARK[mark] if OTHER_MARK[mark] in seen else "")
    return None


def proved_by(cell: str) -> str | None:
    """The decimal mark under which `cell` is a number, if there is just one."""
    marks = [mark for mark, notation in WITH_MARK.items() if notation.covers(cell)]
    return marks[0] if len(marks) == 1 else None


def are_outcomes(cells: Collection[str]) -> bool:
    """Whether a column holds yes and no. Among measurements, a "no" is a stray word, not a zero."""
    if {cell.strip(SPACES).lower() for cell in cells}.isdisjoint(WORD.split("|")):
        return False
    return all(WORDS.covers(cell) for cell in cells if is_number(cell))


def refuse_doubts(name: str, cells: Iterable[str], notation: Notation) -> None:
    """Raise at a number such as `1,234`, unless the notation settles it."""
    for cell in cells:
        if _matches(DOUBTFUL, cell) and not notation.covers(cell):
            readings = " or ".join(f"{either.read(cell):g}" for either in WITH_MARK.values())
            raise DataError(
                f"column {name!r} holds {cell!r}, which could be {readings}: {GIVE_DECIMAL}"
            )


def codes(words: Iterable[str], notation: Notation) -> list[float]:
    """The numbers among the words for a missing value, such as -999."""
    values = (WITH_MARK[proved_by(word) or notation.decimal or "."].read(word) for word in words)
    return [value for value in values if value is not None]


def survey(text: str, table: str, missing: Collection[str]) -> str:
    """The query for one example of each kind of cell that the functions above tell apart."""
    patterns = [WORD, BINARY, *(notation.pattern for notation in WITH_MARK.values())]
    kinds = [f"regexp_full_match(cell, {literal(pattern)})" for pattern in patterns]
    return f"""SELECT min(written) FROM (
            SELECT {trimmed(text)} AS written, lower(written) AS cell FROM {table})
        WHERE cell NOT IN {listed([*MISSING, *missing])}
        GROUP BY contains(cell, '.'), contains(cell, ','), {", ".join(kinds)} ORDER BY 1"""


@cache
def _compiled(notation: Notation) -> re.Pattern[str]:
    return re.compile(notation.pattern)


@cache
def _to_python(notation: Notation) -> dict[int, int | None]:
    """The table that translates a number into Python's notation."""
    marks = "−" + notation.decimal
    return str.maketrans(marks, "-."[: len(marks)], GROUPING + notation.thousands)


def _is_missing(text: str, words: Collection[str]) -> str:
    is_usual = f"coalesce({text}, '') IN ('', 'NA')"
    return f"{is_usual} OR {_normalised(text)} IN {listed([*MISSING, *words])}"


def _is(pattern: str, text: str) -> str:
    return f"regexp_full_match({_normalised(text)}, {literal(pattern)})"


def _normalised(text: str) -> str:
    return f"lower({trimmed(text)})"


def _matches(pattern: str, cell: str) -> bool:
    return re.fullmatch(pattern, cell.strip(SPACES).lower()) is not None
