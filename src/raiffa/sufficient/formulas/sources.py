"""Where the columns that formulas name come from: a lazy table, or a scan of files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from raiffa.errors import InputError, unknown
from raiffa.sufficient.engines import Table
from raiffa.sufficient.expressions import Expression, Reference
from raiffa.sufficient.schema import DataType, Header, Wanted

NUMERIC = (DataType.INTEGER, DataType.FLOAT, DataType.BOOLEAN)
TEXTUAL = (DataType.TEXT, DataType.OTHER)


class Use(Enum):
    """What a column is read for, which decides how a file's cells are tidied."""

    NUMBER = "number"
    TEXT = "text"
    CELL = "cell"  # Text in which a blank, or a word such as NA, is missing.
    UNIT = "unit"
    DURATION = "duration"


class Stored(NamedTuple):
    """A column as its source gives it.

    Attributes:
        stray: the text of each cell that should be a number, on an engine that allows any.
        complaint: what a reader of files has to say of each cell that it could not read.
    """

    term: Expression
    type: DataType
    stray: Expression | None = None
    complaint: Expression | None = None


class Source(ABC):
    """A `Header` that also gives the columns."""

    is_columnar = False

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The columns."""

    @abstractmethod
    def type_of(self, name: str) -> DataType | None:
        """What the column holds, or None if there is none of this name."""

    @abstractmethod
    def read(self, name: str, use: Use) -> Stored:
        """The column of this name."""

    @abstractmethod
    def table(self) -> Table:
        """The rows, with the columns that have been read."""

    def key(self, name: str, title: str) -> Stored:
        """The column of this name, as the key that a result calls `title`."""
        return self.read(name, Use.TEXT)

    def origin(self, which: str) -> Expression:
        """Each row's "file" or "sheet"."""
        raise InputError(f"{which}() needs data= to be files")

    def given(self, values: object, label: str) -> Expression:
        """A column of numbers that was given as an array."""
        raise InputError(f"with a file or a lazy frame, {label} must name a column")


class TableSource(Source):
    """The columns of a lazy table."""

    def __init__(self, table: Table) -> None:
        self._table, self._schema = table, table.schema()
        self._positions: dict[str, int] = {}

    @cached_property
    def names(self) -> list[str]:
        return [name for name, _ in self._schema]

    def type_of(self, name: str) -> DataType | None:
        return self._schema[self.names.index(name)][1] if name in self.names else None

    def read(self, name: str, use: Use) -> Stored:
        if name not in self.names:
            raise InputError(unknown("column", name, self.names))
        if self.names.count(name) > 1:
            raise InputError(f"two columns are named {name!r}: drop or rename one")
        position = self.names.index(name)
        column, held = Reference(f"column{position}"), self._schema[position][1]
        self._positions[column.name] = position
        if use is Use.NUMBER and held in NUMERIC:
            return Stored(column, held, self._table.stray_text(column))
        return typed(column, held, use)

    def table(self) -> Table:
        return self._table.renamed(self._positions)


def typed(column: Expression, held: DataType, use: Use) -> Stored:
    """A column of a typed table. Text that should be a number or a time is missing if blank."""
    if held not in TEXTUAL or use not in (Use.NUMBER, Use.CELL):
        return Stored(column, held)
    trimmed = Expression("trim", Expression("to_text", column))
    return Stored(trimmed.only_if(trimmed != ""), DataType.TEXT)


class FileSource(Source):
    """The columns of files, which the reader must be asked for before it gives any rows.

    So formulas are compiled twice: without the `scanned` table, to learn what is `wanted`, and
    then with it.
    """

    def __init__(self, header: Header, scanned: Table | None = None) -> None:
        self._header, self._scanned, self.is_columnar = header, scanned, header.is_columnar
        self._types = {} if scanned is None else dict(scanned.schema())
        self._asked: dict[Use, list[str]] = {use: [] for use in Use}
        self._keys: dict[str, str] = {}
        self._origins: dict[str, None] = {}

    @property
    def names(self) -> Sequence[str]:
        return self._header.names

    def wanted(self) -> Wanted:
        """All that has been read so far."""
        return Wanted(
            numbers=self._asked[Use.NUMBER],
            keys=self._keys,
            texts=self._asked[Use.TEXT],
            cells=self._asked[Use.CELL],
            origins=list(self._origins),
            units=self._asked[Use.UNIT],
            durations=self._asked[Use.DURATION],
        )

    def type_of(self, name: str) -> DataType | None:
        return self._header.type_of(name)

    def read(self, name: str, use: Use) -> Stored:
        if name not in self._asked[use]:
            self._asked[use].append(name)
        position = self._asked[use].index(name)
        if use is not Use.NUMBER:
            return self._stored(f"{use.value}{position}", use)
        number, unreadable = Reference(f"number{position}"), Reference(f"unreadable{position}")
        complaint = unreadable if unreadable.name in self._types else None
        return Stored(number, self._types.get(number.name, DataType.FLOAT), complaint=complaint)

    def key(self, name: str, title: str) -> Stored:
        self._keys[title] = name
        return self._stored(f"key{list(self._keys).index(title)}", Use.TEXT)

    def origin(self, which: str) -> Expression:
        self._origins[which] = None
        return Reference(which)

    def table(self) -> Table:
        assert self._scanned is not None
        return self._scanned

    def _stored(self, alias: str, use: Use) -> Stored:
        """Until the scan, a column is taken to hold what suits its use."""
        expected = DataType.DURATION if use is Use.DURATION else DataType.TEXT
        return Stored(Reference(alias), self._types.get(alias, expected))
