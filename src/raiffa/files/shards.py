"""A shard is one table of one file. Every format describes its shards to DuckDB in these terms."""

import enum
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from raiffa.files import sql
from raiffa.files.sources import LocalFile

# The sample of a table is this many rows from its start, and this many from its end.
FIRST_ROWS, LAST_ROWS = 100, 20

# Why a row or a line was left out.
TITLE, NOTES, TOTALS, OTHER_TABLES = "title", "notes", "totals", "other tables"
# Part of the warning about a row that is counted, though it is labelled as a total.
LIKE_A_TOTAL = "looks like the label of a total"

Cell: TypeAlias = str | float | None


class Precaution(enum.Flag):
    """Slower steps that a scan adds only once a file has shown that it needs them."""

    NONE = 0
    # Read a copy of the text, with its line ends tidied and its quotes checked.
    TIDY_LINES = enum.auto()
    # Look at every cell of a row, to tell whether it is empty.
    WHOLE_ROWS = enum.auto()
    # Bring the spellings of a key to one.
    TIDY_KEYS = enum.auto()
    # Work out the notation from all the numbers, and not from the sample.
    ALL_NUMBERS = enum.auto()
    # Pass on the cells that cannot be read, since a filter may leave out their rows.
    DEFER_ERRORS = enum.auto()


class Column(NamedTuple):
    """A column, and the SQL that reads it.

    Attributes:
        name: as the file writes it.
        stored: the SQL of its cells.
        type: the SQL type of those.
        number: where each cell has a type of its own, the SQL of those that are numbers.
        is_typed: whether the file declares the type, so that its text needs no tidying.
    """

    name: str
    stored: str
    type: str = "VARCHAR"
    number: str | None = None
    is_typed: bool = False

    @property
    def text(self) -> str:
        """The SQL of the cells that are stored as text."""
        if self.number is None:
            return self.stored
        return f"(CASE WHEN {self.number} IS NULL THEN {self.stored} END)"


class Reader(NamedTuple):
    """A DuckDB table function, its options, and our names for the columns that it gives."""

    function: str
    options: str
    fields: tuple[str, ...]

    def table(self, paths: Sequence[Path]) -> str:
        """The SQL that reads these files."""
        return f"{self.function}({sql.paths(paths)}, {self.options}) t({', '.join(self.fields)})"


class Shard(NamedTuple):
    """A table, ready for DuckDB to read at `path`, which may be a copy.

    Attributes:
        sample: the first and last rows, with a cell for each of `columns`.
        header_width: how many columns a header row spans, or 0 if the format has no such row.
        left_out: how many rows are not at `path`, or are skipped there, for each reason.
        constants: further columns for the reader's table, with their one value.
        precautions: those that the sample shows to be needed.
        point_by_default: whether `1.234` has a decimal point if no other number shows the mark.
    """

    file: LocalFile
    path: Path
    reader: Reader
    columns: tuple[Column, ...]
    sample: Sequence[Sequence[Cell]]
    header_width: int = 0
    left_out: Mapping[str, int] = {}
    constants: Mapping[str, str | None] = {}
    precautions: Precaution = Precaution.NONE
    point_by_default: bool = True

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def cells(self, column: Column) -> list[Cell]:
        """The sample of one column."""
        position = self.columns.index(column)
        return [row[position] for row in self.sample]


class ShardRequest(NamedTuple):
    """What a scan asks of a file.

    Attributes:
        names: all the columns used.
        numbers: those of them that are used as numbers.
        is_sampled: False lets a format do without a sample, if one would cost a query.
        durations: those that are used as durations.
    """

    names: Sequence[str]
    numbers: Sequence[str] = ()
    precautions: Precaution = Precaution.NONE
    is_sampled: bool = True
    durations: Sequence[str] = ()


class Preview(NamedTuple):
    """The columns of a table, and any of its first rows that are at hand."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]] = ()


class Format(Protocol):
    """An open file. Where its table lies may depend on which columns are asked for."""

    def preview(self, names: Sequence[str]) -> Preview:
        """The table that has the most of these columns. Nothing is copied or checked."""

    def shards(self, request: ShardRequest) -> list[Shard]:
        """The tables to read."""


def table_of(shards: Sequence[Shard]) -> str:
    """The SQL of the rows of shards that share a reader, with the constants of each."""
    constants = "".join(
        f", {sql.listed(shard.constants[name] for shard in shards)}[1 + file_index::INT] AS {name}"
        for name in shards[0].constants
    )
    table = shards[0].reader.table([shard.path for shard in shards])
    return f"(SELECT *{constants} FROM {table})"


def fields(width: int, prefix: str = "c") -> tuple[str, ...]:
    """Names for columns by position, since SQL cannot tell `n` from `N`."""
    return tuple(f"{prefix}{position}" for position in range(width))
