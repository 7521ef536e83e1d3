"""Quoting for DuckDB, so that no name or value is ever read as SQL."""

import glob
from collections.abc import Iterable, Mapping
from pathlib import Path

# A query stops with one of these to say why. The words after REFUSAL are for the user.
REFUSAL = "raiffa refuses: "
OUTSIDE_NOTATION = "raiffa: a number outside the notation"
EMPTY_ROW = "raiffa: a row that may be empty"


def literal(text: str | None) -> str:
    """A string constant.

    >>> print(literal("O'Hare"))
    'O''Hare'
    """
    if text is None:
        return "NULL::VARCHAR"
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def listed(texts: Iterable[str | None]) -> str:
    """A list of string constants."""
    return f"[{', '.join(map(literal, texts))}]"


def paths(files: Iterable[Path]) -> str:
    """A list of exactly these files: DuckDB would take `[`, `*`, `?` and `~` as patterns."""
    return listed(glob.escape(str(file.absolute())) for file in files)


def columns(types: Mapping[str, str]) -> str:
    """The `columns` option, which keeps a reader from guessing types."""
    pairs = (f"{literal(name)}: {literal(kind)}" for name, kind in types.items())
    return "columns = {" + ", ".join(pairs) + "}"


def message(before: str, cell: str, after: str) -> str:
    """One line about the row's file, which quotes the start of `cell`."""
    return f"concat(file, ': ', {literal(before)}, {quoted(cell)}, {literal(after)})"


def quoted(cell: str) -> str:
    """The start of `cell` on one line, in quotes."""
    return rf"concat('''', regexp_replace(left({cell}, 60), '[\x00-\x1f]', ' ', 'g'), '''')"


def refusal(message: str) -> str:
    """An expression that stops the query with this message."""
    return f"error({literal(REFUSAL)} || {message})"


def retry(signal: str) -> str:
    """An expression that stops the query, so that it is run again with another `Precaution`."""
    return f"error({literal(signal)})"
