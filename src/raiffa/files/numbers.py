"""The numeric columns of each shard, with the notation in which their text is written."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import duckdb

from raiffa.errors import DataError
from raiffa.files import notation, sql
from raiffa.files.cells import is_missing, trimmed
from raiffa.files.database import NUMERIC_TYPE
from raiffa.files.notation import OTHER_MARK, WITH_MARK, WORDS, Notation
from raiffa.files.shards import Cell, Column, Precaution, Shard, table_of
from raiffa.files.sources import LocalFile, errors_naming

# What to do about a cell that is no number, by the first pattern that it fits.
_ADVICE = {
    "^[0-9]{4}-[0-9]{2}-[0-9]{2}|^[0-9]{1,2}[./][0-9]{1,2}[./][0-9]{4}": (
        ". For the time between two dates, write days(start, end)"
    ),
    "^[<>≤≥]=? ?[0-9.]": (
        ". It is a bound, and leaving such rows out would bias the result. To try a value in its "
        "place, give it to --missing or File(path, missing=[...]), and write fill(x, value)"
    ),
    "[0-9]:[0-9]{2}:[0-9]{2}": ". For a duration, write days(x) or hours(x)",
    "^[(][0-9.,]+[)]$|^[0-9.,]+-$": ". If it is negative, save it with a minus sign in front",
    "^[0-9][0-9., ]*[A-Za-z°µ]+$|^[A-Z]{1,3}[$ ] ?[0-9]": (
        ". Of units, only % and a currency symbol are read: remove any other from the column"
    ),
}
_IF_MISSING = (
    ". If it means that the value is missing, say so with --missing or File(path, missing=[...])"
)


class Number(NamedTuple):
    """A column that is used as numbers.

    Attributes:
        name: as the user gave it.
        missing: the user's words for a missing value.
        is_settled: whether the notation is final, so that a cell outside it is no number.
    """

    name: str
    column: Column
    notation: Notation
    missing: tuple[str, ...]
    is_settled: bool

    def sql(self, *, refusing: bool) -> str:
        """The column as doubles. A cell that is no number stops the query, or else is null."""
        if self.column.type != "VARCHAR":
            value = f"{self.column.stored}::DOUBLE"
        else:
            otherwise = sql.refusal(self._complaint) if refusing else "NULL"
            if not self.is_settled:
                otherwise = f"""CASE WHEN {notation.may_be_readable(self._text)}
                    THEN {sql.retry(sql.OUTSIDE_NOTATION)} ELSE {otherwise} END"""
            value = self.notation.sql(self._text, self.missing, otherwise)
            if self.column.number and not self.notation.words:
                value = f"coalesce({self.column.number}, {value})"
        if codes := notation.missing_codes(self.missing, self.notation):
            listed = ", ".join(f"'{code!r}'::DOUBLE" for code in codes)
            return f"(CASE WHEN {value} NOT IN ({listed}) THEN {value} END)"
        return value

    def fault(self) -> str:
        """The SQL of what is wrong with a cell: null unless it is no number."""
        if self.column.type != "VARCHAR":
            return sql.literal(None)
        is_unreadable = self.notation.is_unreadable(self._text, self.missing)
        return f"CASE WHEN {is_unreadable} THEN {self._complaint} END"

    def read(self, cells: Sequence[Cell]) -> list[float | None]:
        """The value of each cell of the sample, or None where it has none."""
        read, codes = self.notation.read, notation.missing_codes(self.missing, self.notation)
        values = (read(cell) if isinstance(cell, str) else cell for cell in cells)
        return [None if value in codes else value for value in values]

    @property
    def _text(self) -> str:
        return self.column.stored if self.notation.words else self.column.text

    @property
    def _complaint(self) -> str:
        """The SQL of the message for a cell that is no number."""
        under = " with a decimal comma (see --decimal)" if self.notation.decimal == "," else ""
        cell = trimmed(self._text)
        cause = sql.message(f"column {self.name!r} holds ", cell, f", which is not a number{under}")
        advice = (
            f"WHEN regexp_matches({cell}, '{start}') THEN {sql.literal(text)}"
            for start, text in _ADVICE.items()
        )
        name = self.name if self.name.isidentifier() else f"`{self.name}`"
        if_label = sql.literal(f"{_IF_MISSING}. If it is a label, compare it, as in {name} == ")
        return f"({cause} || CASE {' '.join(advice)} ELSE {if_label} || {sql.quoted(cell)} END)"


def numbers_of(
    shards: Sequence[Shard],
    columns: Sequence[Mapping[str, Column]],
    precautions: Precaution,
    database: duckdb.DuckDBPyConnection,
) -> tuple[list[tuple[Number, ...]], frozenset[str]]:
    """The numeric `columns` of each shard, and the decimal marks that were given or met in them.

    A file's decimal mark is the one given, or the one that its numbers prove. Failing both, it is
    that of the files read before it or with it.
    """
    examples, proved = [], []
    for shard, used in zip(shards, columns, strict=True):
        with errors_naming(shard.file):
            found = {
                name: _examples(shard, name, c, precautions, database) for name, c in used.items()
            }
            examples.append(found)
            proved.append(_own_notation(shard.file, found))
    known = {marks for marks in proved if marks is not None}
    with errors_naming(shards[0].file) if len(shards) == 1 else nullcontext():
        units = {
            name: notation.unit_of(name, (cell for found in examples for cell in found[name]))
            for name in columns[0]
        }

    is_settled = Precaution.ALL_NUMBERS in precautions
    numbers, marks_met = [], {marks.decimal for marks in known}
    for shard, used, found, marks in zip(shards, columns, examples, proved, strict=True):
        marks = marks or _borrowed_notation(shard, known)
        if marks.decimal and any(marks.decimal in "".join(cells) for cells in found.values()):
            marks_met.add(marks.decimal)
        notations = {
            name: _of_column(shard, cells, marks._replace(unit=units[name]))
            for name, cells in found.items()
        }
        if is_settled:
            with errors_naming(shard.file):
                for name, cells in found.items():
                    notation.refuse_ambiguous(name, cells, notations[name])
        words = shard.file.options.missing_words
        numbers.append(
            tuple(Number(n, c, notations[n], words, is_settled) for n, c in used.items())
        )
    return numbers, frozenset(marks_met)


def _of_column(shard: Shard, cells: Sequence[str], marks: Notation) -> Notation:
    """The notation of a column with these examples, in a file that has these `marks`.

    `1,234` is a whole number if its column has no points, and the file's other columns have
    decimal points and no decimal commas.
    """
    if notation.are_outcomes(cells):
        return WORDS
    written = "".join(cells)
    is_grouped = marks.decimal == "." and "," in written and "." not in written
    if is_grouped and _shows(shard, ".") and not _shows(shard, ","):
        return marks._replace(thousands=",")
    return marks


def _own_notation(file: LocalFile, examples: Mapping[str, Sequence[str]]) -> Notation | None:
    """The notation that is given for the file, or else the one that its numbers prove.

    A mark remembered from earlier files wins over the proved one, so a conflict is refused.
    """
    given = WITH_MARK.get(file.options.decimal or "")
    if given and "decimal" not in file.remembered:
        return given
    shown = notation.notation_of(examples)
    return given if given and shown else shown


def _borrowed_notation(shard: Shard, known: Collection[Notation]) -> Notation:
    """The notation of a file that has none of its own, given those `known` of the others.

    Where the files differ, or its own other columns have the other mark, it has no mark. A number
    such as `1.234` is then refused.
    """
    if remembered := shard.file.options.decimal:
        known = [*known, WITH_MARK[remembered]]
    if len({marks.decimal for marks in known} | shard.file.earlier_marks) > 1:
        return Notation()
    if not known:
        # A decimal comma in any column casts doubt on the default.
        return Notation("." if shard.point_by_default and not _shows(shard, ",") else "")
    shared = max(known)  # One that has shown the mark for thousands too, if any has.
    is_unlike = _shows(shard, OTHER_MARK[shared.decimal]) and not _shows(shard, shared.decimal)
    return Notation() if is_unlike else shared


def _shows(shard: Shard, mark: str) -> bool:
    """Whether a sampled cell, of any column, proves this decimal mark."""
    cells = {cell for row in shard.sample for cell in row if isinstance(cell, str) and mark in cell}
    return mark in map(notation.decimal_mark_of, cells)


def _as_example(cell: str | float) -> str:
    """A stored number has no notation, so it stands as "0" if it could be an outcome, or as "2"."""
    if isinstance(cell, str):
        return cell
    return "0" if cell in (0, 1) else "2"


def _examples(
    shard: Shard,
    name: str,
    column: Column,
    precautions: Precaution,
    database: duckdb.DuckDBPyConnection,
) -> list[str]:
    """Cells that show how a column is written: from the sample, or of every kind in the file."""
    if column.type != "VARCHAR":
        if re.fullmatch(NUMERIC_TYPE, column.type):
            return []
        if column.type == "INTERVAL":
            raise DataError(f"column {name!r} holds durations: give days({name}) or hours({name})")
        raise DataError(f"column {name!r} holds {column.type} values, which are not numbers")
    words = shard.file.options.missing_words
    if Precaution.ALL_NUMBERS not in precautions:
        cells = (cell for cell in dict.fromkeys(shard.cells(column)) if cell is not None)
        texts = dict.fromkeys(map(_as_example, cells))
        return [text for text in texts if not is_missing(text, words)]
    text = column.text
    if number := column.number:
        text = (
            f"(CASE WHEN {number} IN (0, 1) THEN '0' WHEN {number} <> 0 THEN '2' ELSE {text} END)"
        )
    query = notation.survey_query(text, table_of([shard]), words)
    return [cell for (cell,) in database.sql(query).fetchall()]
