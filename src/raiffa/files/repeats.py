"""Warnings of rows that are counted as independent, though the table suggests that they are not.

No statistic can show either fault, so both are looked for in the first rows of the first table.
"""

import re
from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from raiffa.files.cells import MISSING
from raiffa.files.headers import fold
from raiffa.files.query import columns_of
from raiffa.files.shards import Column, Shard, table_of
from raiffa.files.sql import listed
from raiffa.sufficient.accounting import NOT_INDEPENDENT
from raiffa.sufficient.schema import Wanted

_ROWS_SEARCHED = 50_000
# A few identical events, or a few people who come back, change no decision.
_FEW_DUPLICATES, _FEW_RETURNING = 0.001, 0.05
_PERSON = re.compile("(user|visitor|customer|member|patient|subject|participant|anonymous)id|user")
_TIME_OF_DAY = re.compile(r"\d:\d\d:\d\d")


def repeats_in(shard: Shard, wanted: Wanted, database: DuckDBPyConnection) -> list[str]:
    """Warnings of duplicated events if the rows have a unit, and otherwise of a missed unit."""
    if wanted.units:
        found = _duplicated_events(shard, database)
    else:
        found = _repeated_people(shard, wanted, database)
    return [f"{shard.file.name}: {text}" for text in found]


def _repeated_people(shard: Shard, wanted: Wanted, database: DuckDBPyConnection) -> Iterator[str]:
    """A column such as `user_id` that is not used, and that repeats among rows of one group."""
    used = columns_of(shard, wanted)
    people = [column for column in shard.columns if _PERSON.fullmatch(fold(column.name))]
    if not people or not set(people).isdisjoint(used.values()):
        return
    name, person = people[0].name.strip(), f"{people[0].stored}::VARCHAR"
    measured = set(wanted.numbers) - set(wanted.selectors)
    labels = [column.stored for given, column in used.items() if given not in measured]
    has_person = f"lower({person}) NOT IN {listed(MISSING)}"
    value = f"CASE WHEN {has_person} THEN hash({', '.join([person, *labels])}) END"
    rows, repeats = _count(value, shard, database)
    if repeats > _FEW_RETURNING * rows:
        yield (
            f"{NOT_INDEPENDENT}, but {repeats / rows:.0%} of them repeat a {name}, so the "
            f"intervals may be far too narrow. Give {name} as the unit (--unit or unit=), and roll "
            "its rows up, as in sum(x) or any(x > 0)"
        )


def _duplicated_events(shard: Shard, database: DuckDBPyConnection) -> Iterator[str]:
    """Rows that are equal in every column. Without a time of day, that may be chance."""
    if (time := next((c for c in shard.columns if _holds_times(shard, c)), None)) is None:
        return
    row = ", ".join(column.stored for column in shard.columns)
    value = f"CASE WHEN NOT contains({time.stored}::VARCHAR, '00:00:00') THEN hash({row}) END"
    rows, repeats = _count(value, shard, database)
    if repeats > _FEW_DUPLICATES * rows:
        yield (
            f"{repeats:,} of the {rows:,} rows searched repeat another in every column, time "
            "included, and all were counted. If events were logged twice, remove the copies"
        )


def _holds_times(shard: Shard, column: Column) -> bool:
    texts = (cell for cell in shard.cells(column) if isinstance(cell, str))
    return column.type.startswith("TIMESTAMP") or any(map(_TIME_OF_DAY.search, texts))


def _count(value: str, shard: Shard, database: DuckDBPyConnection) -> tuple[int, int]:
    """How many of the first rows have a `value`, and how many of those repeat an earlier one."""
    first = f"SELECT {value} AS x FROM {table_of([shard])} LIMIT {_ROWS_SEARCHED}"
    ((rows, distinct),) = database.sql(
        f"SELECT count(x), count(DISTINCT x) FROM ({first})"
    ).fetchall()
    return rows, rows - distinct
