"""What the columns of a table hold, and what is asked of a reader that has yet to type them."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple, Protocol


class DataType(Enum):
    """What a column holds, on any engine. Each value is the word for it in messages."""

    INTEGER = "whole numbers"
    FLOAT = "numbers"
    BOOLEAN = "true or false"
    TEXT = "text"
    DATE = "dates"
    TIMESTAMP = "times"
    ZONED = "zoned times"
    DURATION = "durations"
    NESTED = "several values in a row"
    OTHER = "other values"


class Header(Protocol):
    """What is known of a table before its rows are read."""

    @property
    def names(self) -> Sequence[str]:
        """The columns, for suggestions in messages."""

    @property
    def is_columnar(self) -> bool:
        """Whether a query reads only the columns that it uses, and counts rows at no cost."""

    def type_of(self, name: str) -> DataType | None:
        """What the column holds, or None if there is none of this name.

        Cells that are stored as text count as `FLOAT` if the first of them are numbers.
        """


class Wanted(NamedTuple):
    """The columns that a scan of files must give, and in what form. A name may be in several.

    The scan's relation calls them `number0`, `key0`, `text0`, `cell0` and so on, by position.
    Where `number{i}` is null because its cell is no number, a further column `unreadable{i}` holds
    that cell, so that a filter can excuse it. Without `is_filtered`, the reader may refuse at once.

    Attributes:
        numbers: as doubles, or as integers if stored so. They are null where missing.
        keys: for each key of the result that is a plain column, its name there and in the file.
            They come as stored, and the reader tidies them once they are grouped.
        texts: as stored. Text is trimmed, and null if blank or a word such as NA, unless a formula
            has `compared` text with that word.
        cells: as `texts`, but with no such exception. Times are read from these.
        durations: as intervals, if they are stored so or as text.
        units: as `keys`, but tidied in the scan, and null as `cells` are.
        origins: which of "file" and "sheet" to add, as columns of those names.
        literals: the text that the filter names, which is never the label of a total.
        selectors: the `numbers` that only filter or group the rows, which a total need not sum.
    """

    numbers: Sequence[str] = ()
    keys: Mapping[str, str] = {}
    texts: Sequence[str] = ()
    cells: Sequence[str] = ()
    origins: Sequence[str] = ()
    is_filtered: bool = False
    literals: Sequence[str] = ()
    units: Sequence[str] = ()
    selectors: Sequence[str] = ()
    durations: Sequence[str] = ()
    compared: Sequence[str] = ()
