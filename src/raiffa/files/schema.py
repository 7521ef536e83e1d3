"""What a file's columns hold, as far as can be told before its rows are read."""

import re
from collections.abc import Iterable, Sequence

from raiffa.files.cells import is_missing
from raiffa.files.database import INTEGER_TYPE
from raiffa.files.formats import OpenFile
from raiffa.files.headers import find, fold
from raiffa.files.notation import is_number
from raiffa.files.shards import Cell, Preview
from raiffa.files.sources import errors_naming
from raiffa.sufficient.schema import DataType

_SQL_TYPES = {
    INTEGER_TYPE + '|"NULL"': DataType.INTEGER,
    r"FLOAT|DOUBLE|DECIMAL\([\d, ]*\)": DataType.FLOAT,
    "BOOLEAN": DataType.BOOLEAN,
    "VARCHAR|UUID": DataType.TEXT,
    "DATE": DataType.DATE,
    r"TIMESTAMP(_\w?S)?": DataType.TIMESTAMP,
    r"TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ\w*": DataType.ZONED,
    "INTERVAL": DataType.DURATION,
    r"(STRUCT|MAP)\(.*|.*\]": DataType.NESTED,
}


class FileHeader:
    """The header of a file, which is found as the row that holds the names asked about so far."""

    def __init__(self, file: OpenFile) -> None:
        self._file, self._preview = file, Preview(())
        self._found: dict[str, DataType] = {}
        self._absent: set[str] = set()

    @property
    def names(self) -> Sequence[str]:
        columns = self._file.preview(list(self._found)).columns
        return [column.name.strip() for column in columns if column.name.strip()]

    @property
    def is_columnar(self) -> bool:
        return self._file.is_columnar

    def type_of(self, name: str) -> DataType | None:
        """The type that a column declares, or that its sample shows. None if it is absent."""
        if name in self._found or name in self._absent:
            return self._found.get(name)
        if (position := self._find(name, self._preview)) is None:
            # Another row may be the header, if it has this name as well as the others.
            other = self._file.preview([*self._found, name])
            has_others = {fold(c.name) for c in other.columns}.issuperset(map(fold, self._found))
            if (position := self._find(name, other)) is None or not has_others:
                self._absent.add(name)
                return None
            self._preview = other
        column, rows = self._preview.columns[position], self._preview.rows
        if column.is_typed:
            kinds = (kind for sql, kind in _SQL_TYPES.items() if re.fullmatch(sql, column.type))
            self._found[name] = next(kinds, DataType.OTHER)
        else:
            self._found[name] = self._type_of_cells(row[position] for row in rows)
        return self._found[name]

    def _find(self, name: str, preview: Preview) -> int | None:
        with errors_naming(self._file.file):
            return find(name, [column.name for column in preview.columns])

    def _type_of_cells(self, cells: Iterable[Cell]) -> DataType:
        """A column is numeric if at least half of its cells that have a value are numbers."""
        words = self._file.file.options.missing_words
        are_numbers = [
            not isinstance(cell, str) or is_number(cell)
            for cell in cells
            if cell is not None and not (isinstance(cell, str) and is_missing(cell, words))
        ]
        is_numeric = any(are_numbers) and 2 * sum(are_numbers) >= len(are_numbers)
        return DataType.FLOAT if is_numeric else DataType.TEXT
