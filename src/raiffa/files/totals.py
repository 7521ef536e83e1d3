"""Refusing rows of totals, which would count the data twice.

Labels are looked for only at the top and the end, so an honest file is not read again. The rows
that have such a label, wherever they stand, are then held against the sums of all the others.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import duckdb

from raiffa.errors import DataError
from raiffa.files import sql
from raiffa.files.notation import SPACES, trimmed
from raiffa.files.shards import Shard
from raiffa.files.sources import blaming

# Read by both Python and DuckDB, which disagree on what `\W` is.
_MARKS = r"[\s!-/:-@\[-`{-~–—：" + SPACES + "]*"
LABEL = (
    f"(?i){_MARKS}(?:(?:.*[ _(-])?(?:sub|grand)?tota(?:ls?|le|al)(?:[ _].*)?|all(?: .*)?|sums?"
    "|overall|combined|(?:ins)?gesamt[a-z]*|(?:zwischen)?summ[ae]|somme|suma|итого|всего"
    f"|[合小总總][计計]|Σ){_MARKS}"
)
TOP_CELLS = 100_000

# How many non-zero cells must add up before it is no longer a coincidence: 1, 2 and 3 is one.
EVIDENCE_IF_LABELLED = 2
EVIDENCE_IF_BLANK = 4
# Cells with decimals are often saved as displayed, and their total before rounding.
ROUNDING = 1e-3


class _Sums(NamedTuple):
    """A column's sums and non-zero cells, over the rows that are not suspect and those that are."""

    others: float | None
    terms: int
    fractional: bool
    suspects: float | None
    subtotals: int
    largest: float | None

    def total(self, labelled: bool) -> float | None:
        """The suspect value, or sum of subtotals, that equals the sum of the other rows."""
        tolerance = (ROUNDING if labelled else 1e-12) * self.fractional
        # An arm called "All" may tie with the rest, but is not made of far fewer rows.
        subtotalled = labelled and 3 * self.subtotals <= 2 * self.terms
        for value in (self.largest, self.suspects if subtotalled else None):
            if value and self.others and math.isclose(value, self.others, rel_tol=tolerance):
                return value
        return None


def refuse_totals(
    shards: Sequence[Shard], numbers: Mapping[str, str], database: duckdb.DuckDBPyConnection
) -> None:
    """Raise if rows of a file sum its others.

    The `shards` are laid out alike, and `numbers` has the SQL of each numeric column.
    """
    numeric = {shards[0].columns[name].sql for name in numbers}
    fields = [field for field in shards[0].texts if field not in numeric]
    if not numbers or not fields:
        return

    at_top = _labels_at_top(shards, fields, database)
    for shard in shards:
        ending: list[Sequence[str]] = [shard.cells(field) for field in fields]
        # Other formats need a query for their last rows, so the last file speaks for the rest.
        if shard.ending and shard is shards[-1]:
            filled = ", ".join(f"coalesce({field}, '')" for field in fields)
            rows = database.sql(f"SELECT {filled} FROM {shard.ending}").fetchall()
            ending = list(zip(*rows, strict=True))
        suspects = _suspects(at_top, dict(zip(fields, ending, strict=False)))
        with blaming(shard.file):
            for suspect, label in suspects.items():
                _judge(_sums(shard, numbers, suspect, database), label)


def _labels_at_top(
    shards: Sequence[Shard], fields: Sequence[str], database: duckdb.DuckDBPyConnection
) -> dict[str, str]:
    """A label of a total from each column that shows one."""
    table = shards[0].table([shard.path for shard in shards], with_texts=True)
    top = f"{table} LIMIT {TOP_CELLS // len(fields)}"
    cells = f"unnest({sql.listed(fields)}) AS field, unnest([{', '.join(fields)}]) AS cell"
    query = f"""SELECT field, min(cell) FROM (SELECT {cells} FROM (FROM {top}))
        WHERE {_is_label("cell")} GROUP BY field ORDER BY field"""
    return dict(database.sql(query).fetchall())


def _suspects(known: Mapping[str, str], ending: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Conditions that pick out rows which may be totals, each with their label or with ""."""
    labels, blanks = dict(known), []
    for field, cells in ending.items():
        if label := next(filter(re.compile(LABEL).fullmatch, dict.fromkeys(cells)), None):
            labels[field] = label
        elif cells and not cells[-1].strip() and 2 * sum(map(bool, cells)) >= len(cells):
            blanks.append(f"{trimmed(field)} IS NULL")
    suspects = {_is_label(field): label.strip() for field, label in labels.items()}
    if suspects:
        # Subtotals and their grand total may be labelled in different columns.
        suspects.setdefault(" OR ".join(suspects), min(suspects.values()))
    return suspects | dict.fromkeys(blanks, "")


def _is_label(field: str) -> str:
    return f"regexp_full_match({field}, {sql.literal(LABEL)})"


def _judge(sums: Mapping[str, _Sums], label: str) -> None:
    totals = {name: value for name in sums if (value := sums[name].total(bool(label)))}
    terms = sum(sums[name].terms for name in totals)
    unanimous = all(name in totals for name in sums if sums[name].suspects)
    if terms >= EVIDENCE_IF_LABELLED if label else unanimous and terms >= EVIDENCE_IF_BLANK:
        name, value = next(iter(totals.items()))
        row = f"the row labelled {label!r}" if label else "the last row, which has no label,"
        raise DataError(
            f"{row} is a totals row, and would count the data twice: in column {name!r}, "
            f"{value:.15g} is the sum of the other rows. Delete it, and any like it"
        )


def _sums(
    shard: Shard, numbers: Mapping[str, str], suspect: str, database: duckdb.DuckDBPyConnection
) -> dict[str, _Sums]:
    values = ", ".join(
        f"nullif({value}, 'NaN') AS x{i}" for i, value in enumerate(numbers.values())
    )
    sums = ", ".join(
        f"""(sum(x{i}) FILTER (NOT suspect), count() FILTER (x{i} <> 0 AND NOT suspect),
            coalesce(bool_or(x{i} <> floor(x{i})), false),
            sum(x{i}) FILTER (suspect), count() FILTER (x{i} <> 0 AND suspect),
            arg_max(x{i}, abs(x{i})) FILTER (suspect))"""
        for i in range(len(numbers))
    )
    table = shard.table(with_texts=True)
    rows = f"SELECT coalesce({suspect}, false) AS suspect, {values} FROM {table}"
    (found,) = database.sql(f"SELECT {sums} FROM ({rows})").fetchall()
    return {name: _Sums(*column) for name, column in zip(numbers, found, strict=True)}
