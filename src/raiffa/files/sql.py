"""Quoting for DuckDB, so that no name or value is ever read as SQL."""

import glob
from collections.abc import Iterable
from pathlib import Path


def literal(text: str) -> str:
    """A string constant.

    >>> print(literal("O'Hare"))
    'O''Hare'
    """
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    """A column's name."""
    return '"' + name.replace('"', '""') + '"'


def listed(texts: Iterable[str]) -> str:
    """A list of string constants."""
    return f"[{', '.join(map(literal, texts))}]"


def paths(files: Iterable[Path]) -> str:
    """A list of exactly these files: DuckDB would take `[`, `*`, `?` and `~` as patterns."""
    return listed(glob.escape(str(file.absolute())) for file in files)


def text_columns(names: Iterable[str]) -> str:
    """The `columns` option that makes a reader guess no types."""
    return "{" + ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names) + "}"
