"""The first rows of a file, read for the warnings of `sufficient.repeats` if they could apply."""

from collections.abc import Sequence

import narwhals.stable.v2 as nw
import polars as pl
from duckdb import DuckDBPyConnection

from raiffa.files.cells import MISSING, null_if_any
from raiffa.files.query import columns_of
from raiffa.files.shards import Column, Shard, table_of
from raiffa.sufficient import repeats
from raiffa.sufficient.schema import Wanted


def repeats_in(shard: Shard, wanted: Wanted, database: DuckDBPyConnection) -> list[str]:
    """Warnings of duplicated events if the rows have a unit, and otherwise of a forgotten unit."""

    def first_rows(terms: Sequence[str]) -> nw.DataFrame[pl.DataFrame]:
        selected = ", ".join(f"{term} AS text{at}" for at, term in enumerate(terms))
        query = f"SELECT {selected} FROM {table_of([shard])} LIMIT {repeats.ROWS_SEARCHED}"
        return nw.from_native(pl.DataFrame(database.sql(query)), eager_only=True)

    found: Sequence[str] = ()
    if wanted.units:
        if times := [c.stored for c in shard.columns if _may_hold_times(shard, c)]:
            others = [column.stored for column in shard.columns if column.stored not in times]
            digest = f"hash({', '.join(['0', *others])})"
            rows = first_rows([*(f"{time}::VARCHAR" for time in times), digest])
            found = repeats.duplicated_events(rows.filter(nw.nth(0) != ""))
    elif name := repeats.person_among(shard.names):
        used, person = columns_of(shard, wanted), shard.columns[shard.names.index(name)]
        measured = set(wanted.numbers) - set(wanted.selectors)
        labels = [f"{c.stored}::VARCHAR" for given, c in used.items() if given not in measured]
        if person not in used.values():
            rows = first_rows([null_if_any(MISSING, f"{person.stored}::VARCHAR"), *labels])
            found = repeats.forgotten_unit(rows, name.strip())
    return [f"{shard.file.name}: {text}" for text in found]


def _may_hold_times(shard: Shard, column: Column) -> bool:
    texts = (cell for cell in shard.cells(column) if isinstance(cell, str))
    return column.type.startswith("TIMESTAMP") or any(map(repeats.TIME_OF_DAY.search, texts))
