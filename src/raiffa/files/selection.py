"""The SQL that turns a file's columns into numbers and labels."""

import enum
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import duckdb

from raiffa.errors import DataError
from raiffa.files import notation
from raiffa.files.notation import SPACES, SURPRISE, Notation, trimmed
from raiffa.files.shards import Column, Shard
from raiffa.files.sources import blaming
from raiffa.files.totals import refuse_totals

EMPTY_ROW = "raiffa: a row that may be empty"
NUMERIC_TYPE = (
    r'BOOLEAN|FLOAT|DOUBLE|DECIMAL\(.*\)|U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|"NULL"'
)
OPAQUE_TYPE = r"BLOB|UUID|INTERVAL|(STRUCT|MAP)\(.*|.*\]"


class Care(enum.Flag):
    """The slower measures that a scan can take."""

    NONE = 0
    LINES = enum.auto()  # Copy the text, with its line ends and blank lines tidied.
    CELLS = enum.auto()  # Trim each label, and look at all of a row before dropping it as empty.
    SURVEY = enum.auto()  # Work out the notation from all the numbers.

    @staticmethod
    def foreseen(shards: Iterable[Shard], numbers: Sequence[str], labels: Sequence[str]) -> "Care":
        """The care that is sure to be needed."""
        columns = (shard.cells(shard.columns[name].sql) for shard in shards for name in labels)
        cells = chain.from_iterable(columns)
        padded = any(cell != cell.strip(SPACES) for cell in cells)
        return Care.CELLS if padded or not numbers else Care.NONE

    @staticmethod
    def called_for(error: Exception) -> "Care":
        """The care that may mend `error`."""
        if SURPRISE in str(error):
            return Care.SURVEY
        return Care.CELLS if EMPTY_ROW in str(error) else Care.LINES


class Selection(NamedTuple):
    """The columns wanted, and how carefully to read them."""

    numbers: Sequence[str]
    labels: Sequence[str]
    care: Care
    database: duckdb.DuckDBPyConnection

    def relation(self, shards: Iterable[Shard]) -> duckdb.DuckDBPyRelation:
        """The rows of all the files. Those that are laid out alike share a reader."""
        alike: dict[tuple[Any, ...], list[Shard]] = defaultdict(list)
        for shard in shards:
            with blaming(shard.file):
                notations = tuple(self._notations(shard).items())
            alike[notations, shard.options, shard.texts, *shard.columns.values()].append(shard)
        queries = [self._query(group, dict(notations)) for (notations, *_), group in alike.items()]
        return self.database.sql(" UNION ALL ".join(queries))

    def _query(self, shards: Sequence[Shard], notations: dict[str, Notation]) -> str:
        shard = shards[0]
        with blaming(shard.file):
            values = {name: _number(shard, name, notations.get(name)) for name in self.numbers}
        refuse_totals(shards, values, self.database)
        careful = Care.CELLS in self.care and not shard.typed
        if shard.fields and not careful:
            # Empty rows are looked for where a number is missing, which is slow and rare already.
            first = self.numbers[0]
            alarm = f"CASE WHEN {_are_empty(_witnesses(shard))} THEN error('{EMPTY_ROW}') END"
            values[first] = notations[first].sql(shard.columns[first].sql, if_missing=alarm)
        terms = [values[name] for name in self.numbers]
        terms += [_label(shard.columns[name], careful) for name in self.labels]
        columns = ", ".join(f"{term} AS column{i}" for i, term in enumerate(terms))
        # With one column, only quotes tell a missing value from an empty row.
        empty = "c0 IS NULL" if len(shard.fields) == 1 else _are_empty(shard.fields)
        query = f"SELECT {columns} FROM {shard.table([each.path for each in shards])}"
        return f"{query} WHERE NOT ({empty})" if shard.fields and careful else query

    def _notations(self, shard: Shard) -> dict[str, Notation]:
        """The notation of each numeric column that is stored as text."""
        texts = [name for name in self.numbers if shard.columns[name].type == "VARCHAR"]

        def infer(examples: Callable[[str], Iterable[str]]) -> dict[str, Notation]:
            return notation.infer(
                {name: dict.fromkeys(examples(shard.columns[name].sql)) for name in texts},
                shard.file.options.decimal,
                point_by_default=shard.point_by_default,
            )

        def survey(field: str) -> list[str]:
            query = notation.survey(field, shard.table())
            return [cell for (cell,) in self.database.sql(query).fetchall()]

        if Care.SURVEY in self.care:
            return infer(survey)
        try:
            return infer(shard.cells)
        except DataError:
            # A later row may settle what the first ones leave in doubt.
            return infer(survey)


def _number(shard: Shard, name: str, written_in: Notation | None) -> str:
    column = shard.columns[name]
    if written_in is not None:
        return written_in.sql(column.sql)
    if not re.fullmatch(NUMERIC_TYPE, column.type):
        raise DataError(f"column {name!r} holds {column.type} values, which are not numbers")
    return f"{column.sql}::DOUBLE"


def _label(column: Column, trim: bool) -> str:
    if re.fullmatch(OPAQUE_TYPE, column.type):
        return f"{column.sql}::VARCHAR"
    return trimmed(column.sql) if trim else column.sql


def _witnesses(shard: Shard) -> list[str]:
    """Columns that are read anyway, and enough of them that only an empty row lacks them all."""
    wanted = [column.sql for column in shard.columns.values()]
    return wanted if len(wanted) > 1 else [*wanted, *shard.fields[:2]]


def _are_empty(columns: Sequence[str]) -> str:
    # The comparison is quick, and settles nearly every row.
    blank = f"{trimmed('concat(' + ', '.join(columns) + ')')} IS NULL"
    return (
        f"CASE WHEN {columns[0]} BETWEEN '!' AND '~' THEN false ELSE {blank} END" if columns else ""
    )
