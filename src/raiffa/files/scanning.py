"""Data files as one DuckDB relation, with every cell read exactly or refused.

Checking each cell for all that people do to files would double the time of a scan. So a scan
assumes that the file goes on as it starts, and proves it: anything else stops the scan, which is
then run again with the `Care` that was lacking.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from raiffa.errors import DataError
from raiffa.files.database import allow_arrays, connected, explain, pass_on_interrupt
from raiffa.files.notation import SPACES
from raiffa.files.selection import Care, Selection
from raiffa.files.shards import Shard, open_shard
from raiffa.files.sources import Local, Source, blaming, opened
from raiffa.sufficient import Groups, Statistics

SPELLED_MANY_WAYS = re.compile("BOOLEAN|FLOAT|DOUBLE|DECIMAL|TIME")


def scan(
    source: Source,
    reduce: Callable[[duckdb.DuckDBPyRelation], Statistics],
    *,
    numbers: Sequence[str],
    labels: Sequence[str],
) -> Statistics:
    """What `reduce` makes of the rows of the files, grouped by `labels`.

    Its relation has `numbers` as doubles, null where missing, and then `labels` as they are
    stored. The columns have names of their own, since SQL cannot tell `n` from `N`. Labels from
    text stay as written, unless a whole column is plain integers. `reduce` may be called again.
    """
    with (
        opened(source) as files,
        connected() as database,
        TemporaryDirectory(prefix="raiffa-") as scratch,
    ):

        def open_all(tidy: bool) -> Iterator[Shard]:
            for number, file in enumerate(files):
                copy = Path(scratch, str(number))
                with blaming(file):
                    yield open_shard(file, numbers, labels, database, copy, tidy)

        shards = list(open_all(tidy=False))
        _refuse_unlike_keys(shards, labels)
        allow_arrays(database, sum(shard.path.stat().st_size for shard in shards), len(numbers))
        care = Care.foreseen(shards, numbers, labels)
        while True:
            try:
                statistics = reduce(Selection(numbers, labels, care, database).relation(shards))
            # Polars relays the errors of a query whose result it is reading.
            except (duckdb.Error, pl.exceptions.ComputeError) as error:
                pass_on_interrupt(error)
                if (needed := Care.called_for(error)) in care:
                    raise _unreadable(shards, error) from None
                care |= needed
                shards = list(open_all(tidy=True)) if needed is Care.LINES else shards
                continue
            if statistics.groups is None:
                return statistics
            keys = pl.DataFrame(dict(zip(labels, statistics.groups.frame, strict=True)))
            if all(shard.typed for shard in shards):
                return Statistics(statistics.kinds, Groups(keys))
            # Trimming is checked on the groups, which are far fewer than the rows.
            if Care.CELLS in care or _are_trimmed(keys):
                return _with_integer_keys(statistics, keys)
            care |= Care.CELLS


def has_columns(file: Local, names: Sequence[str]) -> bool:
    """Whether `file` can be read, and has all these columns."""
    with connected() as database, TemporaryDirectory(prefix="raiffa-") as scratch:
        try:
            open_shard(file, names, (), database, Path(scratch, "copy"), tidy=False)
        except (DataError, OSError):
            return False
    return True


def _refuse_unlike_keys(shards: Sequence[Shard], labels: Sequence[str]) -> None:
    """Beside text, a typed key would be compared as text, and `2.0` would part from `2`."""
    for name in labels:
        types = {shard.columns[name].type: shard.file.name for shard in shards}
        for kind in filter(SPELLED_MANY_WAYS.match, types if "VARCHAR" in types else ()):
            raise DataError(
                f"key {name!r} is {kind} in {types[kind]}, but text in {types['VARCHAR']}"
            )


def _are_trimmed(keys: pl.DataFrame) -> bool:
    texts = (key for key in keys if key.dtype == pl.String)
    return all(((key == key.str.strip_chars(SPACES)) & (key != "")).all() for key in texts)


def _with_integer_keys(statistics: Statistics, keys: pl.DataFrame) -> Statistics:
    """Turn a column of text into integers only if nothing is lost: `007` is not `7`."""
    integers = [
        parsed
        for key in keys
        if key.dtype == pl.String
        and key.null_count() < len(key)
        and (parsed := key.cast(pl.Int64, strict=False)).cast(pl.String).equals(key)
    ]
    if not integers:
        return Statistics(statistics.kinds, Groups(keys))
    groups, positions = Groups.of(keys.with_columns(integers))
    return statistics.placed(positions, groups)


def _unreadable(shards: Sequence[Shard], error: Exception) -> DataError:
    named = [shard for shard in shards if str(shard.path.absolute()) in str(error)]
    if not named and len(shards) > 1:
        return DataError(f"one of the files cannot be read: {explain(error)}")
    culprit = max(named or shards, key=lambda shard: len(str(shard.path)))
    return DataError(f"{culprit.file.name}: {explain(error)}")
