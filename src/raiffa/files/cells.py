"""Cells of text: the spaces around them, the words for a missing one, and one spelling for keys."""

from collections.abc import Collection, Iterable

import polars as pl

from raiffa.files.sql import listed, literal

SPACES = " \t\r\n\x1a\u00a0\u202f\ufeff"
MISSING = ("", "na", "n/a", "#n/a", "<na>", "null", "nan", "\\n")

# How pandas writes a column of integers that has a missing value.
_WHOLE = r"^(0|-?[1-9][0-9]*)\.0$"
# As spreadsheets, Python and pandas write them. `1:30` could be hours or minutes.
_DURATION = "(-?[0-9]{1,6} days?,? [+]?)?-?[0-9]{1,6}:[0-5][0-9]:[0-5][0-9]([.][0-9]+)?"


def is_blank(row: Iterable[str]) -> bool:
    """Whether a row holds nothing but spaces."""
    return not "".join(row).strip(SPACES)


def is_missing(cell: str, words: Collection[str] = ()) -> bool:
    """Whether `cell` stands for no value, given the user's further `words` for that."""
    cell = cell.strip(SPACES).lower()
    return cell in MISSING or cell in words


def trimmed(cell: str) -> str:
    """The SQL of a cell without the spaces around it, nor the quotes that those hid from DuckDB."""
    return rf"""trim(regexp_replace({cell}, '^ +"(.*)" *$', '\1'), {literal(SPACES)})"""


def as_text(cell: str) -> str:
    """The SQL of a cell trimmed, with its accents composed, and null if nothing is left."""
    # Trimming is slow, and nearly every cell starts and ends with a visible ASCII character.
    is_trim = f"{cell} BETWEEN '!' AND '~' AND {cell}[-1] BETWEEN '!' AND '~'"
    return f"""nfc_normalize(CASE WHEN {is_trim} THEN {cell}
        WHEN {cell} <> '' THEN nullif({trimmed(cell)}, '') END)"""


def as_key(cell: str) -> str:
    """`as_text`, with a whole number such as `7.0` written as that integer."""
    return rf"""(CASE WHEN contains({cell}, '.0')
        THEN regexp_replace({as_text(cell)}, '{_WHOLE}', '\1') ELSE {as_text(cell)} END)"""


def null_if_any(words: Collection[str], cell: str) -> str:
    """The SQL of a cell, null if it is one of these words in any case."""
    is_longer = f"length({cell}::VARCHAR) > {max(map(len, words))}"
    return f"CASE WHEN {is_longer} OR lower({cell}::VARCHAR) NOT IN {listed(words)} THEN {cell} END"


def as_duration(text: str, missing: Collection[str], otherwise: str) -> str:
    """The SQL of text such as `1:30:00` as an interval, with `otherwise` for what is none."""
    return f"""CASE WHEN regexp_full_match({text}, '{_DURATION}')
        THEN translate({text}, ',+', '')::INTERVAL
        WHEN lower({text}) NOT IN {listed([*MISSING, *missing])} THEN {otherwise} END"""


def are_tidy(keys: pl.Series) -> bool:
    """Whether `as_key` would leave all these as they are."""
    same = keys == keys.str.strip_chars(SPACES).str.normalize("NFC")
    return bool((same & ~keys.str.contains(_WHOLE)).all())
