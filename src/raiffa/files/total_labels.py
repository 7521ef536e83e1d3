"""Finding the labels of totals in a table, and summing the rows that have each kind of label."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from mmap import ACCESS_READ, mmap
from typing import NamedTuple

import duckdb
import polars as pl

from raiffa.files import sql
from raiffa.files.cells import SPACES, trimmed
from raiffa.files.numbers import Number
from raiffa.files.shards import Cell, Column, Shard, table_of
from raiffa.files.unpacking import END_BYTES

_TOTAL = "tota(?:ls?|le|al)"
# Each kind of label, as Python, DuckDB and Polars read it. A label is of the first kind that fits.
LABELS = {
    "total": f"(?:{_TOTAL}|(?:ins)?gesamt(?:ergebnis|summe)?|итого|всего|[合小总總][计計])"
    f"(?: ?[:(].*)?|(?:.* )?(?:(?:sub|grand|sous)[ _-]?{_TOTAL}|zwischensumme)(?:[ :].*)?",
    "phrase": f"(?:.*[ _(-])?{_TOTAL}(?:[ _].*)?|sums?|summ[ae]|somme|suma|Σ",
    "all": "all(?: .*)?",
    "overall": "overall",
    "combined": "combined",
}
MAY_NAME_A_GROUP = ("all", "overall", "combined")
_MARKS = r"[\s!-/:-@\[-`{-~–—：" + SPACES + "]*"
_PATTERNS = {kind: f"(?i){_MARKS}(?:{label}){_MARKS}" for kind, label in LABELS.items()}
_ANY_LABEL = f"(?i){_MARKS}(?:{'|'.join(LABELS.values())}){_MARKS}"
_LONGEST_LABEL = 80

_TOP_CELLS = 100_000
# Parquet is compressed, so to look for a word in more cells than this would slow the scan.
_MOST_PARQUET_CELLS = 2_000_000
_SOUGHT_THROUGHOUT = ("Total", "TOTAL")


class Sums(NamedTuple):
    """A summary of one numeric column over some rows.

    Attributes:
        filled, terms: how many cells have a value, and how many have one other than 0.
        largest: the value that is farthest from 0.
    """

    total: float = 0.0
    filled: int = 0
    terms: int = 0
    largest: float = 0.0
    is_fractional: bool = False

    def merge(self, other: "Sums") -> "Sums":
        return Sums(
            self.total + other.total,
            self.filled + other.filled,
            self.terms + other.terms,
            max(self.largest, other.largest, key=abs),
            self.is_fractional or other.is_fractional,
        )


class LabelledRows(NamedTuple):
    """The rows that have the same `kinds` of label, each as (column, kind), with one `label`."""

    kinds: frozenset[tuple[str, str]]
    label: str
    size: int
    sums: Sequence[Sums]


def labelled_columns(shards: Sequence[Shard], database: duckdb.DuckDBPyConnection) -> set[Column]:
    """The columns that hold a label of a total, in shards that are laid out alike.

    Matching every cell would take longer than the scan. So every label is sought in the first
    cells, and beyond them only "Total" and "TOTAL", where that is quick.
    """
    first = shards[0]
    # Where the sample shows a column to be stored as numbers, it is searched no further.
    columns = [c for c in first.columns if c.type == "VARCHAR" and not _is_numeric(first.cells(c))]
    if not columns:
        return set()
    texts = ", ".join(f"{column.text} AS c{place}" for place, column in enumerate(columns))
    most = _TOP_CELLS // len(columns)
    rows = pl.DataFrame(database.sql(f"SELECT {texts} FROM {table_of(shards)} LIMIT {most}"))
    if len(rows) == most and (searched := _worth_searching(shards, len(columns), database)):
        row = f"concat({', '.join(column.text for column in columns)})"
        mentions = " OR ".join(f"contains({row}, '{word}')" for word in _SOUGHT_THROUGHOUT)
        query = f"SELECT {texts} FROM {table_of(searched)} WHERE {mentions} LIMIT {most}"
        rows = pl.concat([rows, pl.DataFrame(database.sql(query))])
    # DuckDB takes longer to compile this pattern than Polars does to match every cell.
    is_label = pl.all().str.contains(f"^(?:{_ANY_LABEL})$")
    return set(compress(columns, rows.select(is_label.any()).row(0)))


def _worth_searching(
    shards: Sequence[Shard], width: int, database: duckdb.DuckDBPyConnection
) -> Sequence[Shard]:
    """The shards in which to look beyond the first cells, in `width` columns of text."""
    if not shards[0].columns[0].is_typed:
        return [shard for shard in shards if _mentions_total_late(shard)]
    too_many = _MOST_PARQUET_CELLS // width + 1
    counted = database.sql(
        f"SELECT count() FROM (SELECT 1 FROM {table_of(shards)} LIMIT {too_many})"
    )
    return shards if counted.fetchall()[0][0] < too_many else ()


def _mentions_total_late(shard: Shard) -> bool:
    """Whether the bytes past the header spell one of the words."""
    if shard.path.stat().st_size <= END_BYTES:
        return False
    with shard.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        # One letter is found ten times as fast as a word, and many files have no capital T.
        start = content.find(b"T", END_BYTES)
        return start >= 0 and any(content.find(w.encode(), start) >= 0 for w in _SOUGHT_THROUGHOUT)


def kinds_of_label(
    shard: Shard, labelled: Collection[Column], named: Collection[str]
) -> dict[str, str]:
    """For each column known to be `labelled`, or shown to be by the sample, the SQL of its kinds.

    A label that is `named` in the user's filter has no kind: it is left to that filter.
    """
    return {
        column.stored: _kind(column.text, named)
        for column, cells in zip(shard.columns, _sampled_columns(shard), strict=True)
        if column in labelled or _has_label(cells)
    }


def _has_label(cells: Sequence[Cell]) -> bool:
    texts = {cell for cell in cells if isinstance(cell, str) and cell.strip("0123456789.,-")}
    return any(len(text) <= _LONGEST_LABEL and re.fullmatch(_ANY_LABEL, text) for text in texts)


def sums_by_label(
    shard: Shard,
    numbers: Sequence[Number],
    kinds: dict[str, str],
    database: duckdb.DuckDBPyConnection,
) -> list[LabelledRows]:
    """One pass over a shard, which sums the rows of each combination of `kinds` of label."""
    labels = [f"CASE WHEN {kind} IS NOT NULL THEN {column} END" for column, kind in kinds.items()]
    terms = [f"[{', '.join(kinds.values())}] AS kinds"]
    terms += [f"coalesce({', '.join([*labels, sql.literal('')])}) AS label"]
    terms += [f"nullif({n.sql(refusing=False)}, 'NaN') AS x{i}" for i, n in enumerate(numbers)]
    sums = "".join(
        f""", (coalesce(fsum({x}), 0), count({x}), count() FILTER ({x} <> 0),
            coalesce(arg_max({x}, abs({x})), 0), coalesce(bool_or({x} <> floor({x})), false))"""
        for x in (f"x{i}" for i in range(len(numbers)))
    )
    rows = f"SELECT {', '.join(terms)} FROM {table_of([shard])}"
    query = f"SELECT kinds, min(label), count(){sums} FROM ({rows}) GROUP BY kinds"
    return [
        LabelledRows(
            frozenset(pair for pair in zip(kinds, found, strict=True) if pair[1]),
            label.strip(SPACES),
            size,
            [Sums(*column) for column in columns],
        )
        for found, label, size, *columns in database.sql(query).fetchall()
    ]


def _kind(text: str, named: Collection[str]) -> str:
    """The SQL of the kind of a label, null for any other cell."""
    cases = [f"WHEN {text} IS NULL OR NOT {_matches(_ANY_LABEL, text)} THEN NULL"]
    if named:
        cases.append(f"WHEN {trimmed(text)} IN {sql.listed(named)} THEN NULL")
    cases += [
        f"WHEN {_matches(pattern, text)} THEN '{kind}'" for kind, pattern in _PATTERNS.items()
    ]
    return f"(CASE {' '.join(cases)} END)"


def _matches(pattern: str, text: str) -> str:
    is_short = f"length({text}) <= {_LONGEST_LABEL}"
    return f"({is_short} AND regexp_full_match({text}, {sql.literal(pattern)}))"


def _sampled_columns(shard: Shard) -> Iterable[Sequence[Cell]]:
    return zip(*shard.sample, strict=True) if shard.sample else [()] * len(shard.columns)


def _is_numeric(cells: Sequence[Cell]) -> bool:
    return set(map(type, cells)) - {type(None)} == {float}
