"""Data files as one DuckDB relation, with every cell read exactly or refused.

Checking each cell for all that people do to files would double the time of a scan. So a scan
assumes that a file goes on as it starts, and proves it: anything else stops the scan, which is
then run again with the `Precaution` that was lacking.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from raiffa.errors import DataError
from raiffa.files import sql
from raiffa.files.cells import are_tidy
from raiffa.files.database import allow_arrays, connected, explain, pass_on_interrupt
from raiffa.files.dialects import has_line_breaks
from raiffa.files.formats import OpenFile
from raiffa.files.query import columns_of, names_in, query_of
from raiffa.files.repeats import repeats_in
from raiffa.files.schema import FileHeader
from raiffa.files.shards import TOTALS, Precaution, Shard, ShardRequest
from raiffa.files.sources import LocalFile, Source, opened
from raiffa.sufficient import Groups, Statistics
from raiffa.sufficient.accounting import Reduction, RowCounts
from raiffa.sufficient.schema import Header, Wanted

# Among more files than twice this, only so many at each end are sampled by a query.
SAMPLED_FILES = 4

_SPELLED_MANY_WAYS = re.compile("BOOLEAN|FLOAT|DOUBLE|DECIMAL|TIME")


def scan(
    source: Source,
    choose: Callable[[Header], Wanted],
    reduce: Callable[[duckdb.DuckDBPyRelation], Reduction],
) -> Reduction:
    """What `reduce` makes of the columns that `choose` asks for, given the first file's header.

    `reduce` may be called several times. Its account of the rows gains the titles, notes and totals
    that were left out. Keys from text stay as written, unless a whole column is plain integers.
    """
    with opened(source) as files, _workspace() as (database, scratch):

        def open_all(precautions: Precaution) -> list[OpenFile]:
            return [
                OpenFile(f, scratch / str(i), database, precautions) for i, f in enumerate(files)
            ]

        open_files = open_all(Precaution.NONE)
        wanted = choose(FileHeader(open_files[0]))
        shards = _shards(open_files, wanted, Precaution.NONE)
        _refuse_unlike_labels(shards, wanted)
        size = sum(shard.path.stat().st_size for shard in shards)
        allow_arrays(database, size, len(wanted.numbers))
        precautions = _needed_by_samples(shards, wanted)
        while True:
            try:
                query = query_of(shards, wanted, precautions, database)
                reduction = reduce(query.relation)
            # Polars relays the errors of a query whose result it is reading.
            except (duckdb.Error, pl.exceptions.ComputeError) as error:
                pass_on_interrupt(error)
                needed = _needed_after(error, wanted)
                is_last_resort = needed in precautions and Precaution.TIDY_LINES not in precautions
                if is_last_resort and any(map(_may_mislead, shards)):
                    needed = Precaution.TIDY_LINES
                if needed in precautions:
                    raise _unreadable(shards, error) from None
                precautions |= needed
                if needed is Precaution.TIDY_LINES:
                    shards = _shards(open_all(precautions), wanted, precautions)
                continue
            keys = _keys_from_text(reduction.statistics, shards, wanted)
            if Precaution.TIDY_KEYS in precautions or all(map(are_tidy, keys)):
                warnings = (*query.warnings, *repeats_in(shards[0], wanted, database))
                found = _left_out(shards, query.totals)._replace(warnings=warnings)
                return Reduction(
                    _with_integer_keys(reduction.statistics, keys),
                    reduction.rows.merge(found),
                    query.decimal_marks,
                    {name: _with_integer_keys(s, keys) for name, s in reduction.uncrossed.items()},
                )
            precautions |= Precaution.TIDY_KEYS


def has_columns(file: LocalFile, names: Sequence[str]) -> bool:
    """Whether `file` can be read, and has all these columns."""
    with _workspace() as (database, scratch):
        try:
            header = FileHeader(OpenFile(file, scratch / "copy", database, Precaution.NONE))
            return all(header.type_of(name) is not None for name in names)
        except DataError:
            return False


@contextmanager
def _workspace() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    with connected() as database, TemporaryDirectory(prefix="raiffa-") as scratch:
        yield database, Path(scratch)


def _shards(files: Sequence[OpenFile], wanted: Wanted, precautions: Precaution) -> list[Shard]:
    shards = []
    for place, file in enumerate(files):
        is_sampled = min(place, len(files) - 1 - place) < SAMPLED_FILES
        request = ShardRequest(
            names_in(wanted), wanted.numbers, precautions, is_sampled, wanted.durations
        )
        shards += file.shards(request)
    return shards


def _needed_by_samples(shards: Sequence[Shard], wanted: Wanted) -> Precaution:
    """The precautions that the samples show to be needed."""
    precautions, labels = Precaution.NONE, set[str]()
    for shard in shards:
        precautions |= shard.precautions
        columns = columns_of(shard, wanted)
        for column in (columns[name] for name in wanted.keys.values()):
            if not column.is_typed:
                labels.update(cell for cell in shard.cells(column) if isinstance(cell, str))
    if not are_tidy(pl.Series(list(labels), dtype=pl.String)):
        precautions |= Precaution.TIDY_KEYS
    return precautions


def _needed_after(error: Exception, wanted: Wanted) -> Precaution:
    """The precaution that may mend `error`, which is none if the error is final."""
    if sql.REFUSAL in str(error):
        return Precaution.DEFER_ERRORS if wanted.is_filtered else Precaution.NONE
    if sql.OUTSIDE_NOTATION in str(error):
        return Precaution.ALL_NUMBERS
    return Precaution.WHOLE_ROWS if sql.EMPTY_ROW in str(error) else Precaution.TIDY_LINES


def _may_mislead(shard: Shard) -> bool:
    """Whether a thread of DuckDB may have taken part of a cell for a row, and stopped at that."""
    return shard.reader.function == "read_csv" and has_line_breaks(shard.path)


def _refuse_unlike_labels(shards: Sequence[Shard], wanted: Wanted) -> None:
    """Beside text, a typed label would be compared as text, and `true` would part from `TRUE`."""
    used = [(columns_of(shard, wanted), shard.file.name) for shard in shards]
    for name in (*wanted.keys.values(), *wanted.units):
        types = {columns[name].type: file for columns, file in used}
        for kind in filter(_SPELLED_MANY_WAYS.match, types if "VARCHAR" in types else ()):
            raise DataError(
                f"key {name!r} is {kind} in {types[kind]}, but text in {types['VARCHAR']}"
            )


def _keys_from_text(
    statistics: Statistics, shards: Sequence[Shard], wanted: Wanted
) -> list[pl.Series]:
    """The plain keys of the groups, but for those whose type every file declares."""
    if statistics.groups is None:
        return []
    used = [columns_of(shard, wanted) for shard in shards]
    return [
        statistics.groups[key]
        for key, name in wanted.keys.items()
        if not all(columns[name].is_typed for columns in used)
        and statistics.groups[key].dtype == pl.String
    ]


def _with_integer_keys(statistics: Statistics, keys: Sequence[pl.Series]) -> Statistics:
    """Turn a column of text into integers only if nothing is lost: `007` is not `7`."""
    integers = [
        parsed
        for key in keys
        if key.null_count() < len(key)
        and (parsed := key.cast(pl.Int64, strict=False)).cast(pl.String).equals(key)
    ]
    if statistics.groups is None or not integers:
        return statistics
    groups, positions = Groups.of(statistics.groups.frame.with_columns(integers))
    return statistics.placed(positions, groups)


def _left_out(shards: Sequence[Shard], totals: int) -> RowCounts:
    """Totals are rows of the table, and so count as read. Titles and notes are not."""
    left_out = Counter({TOTALS: totals})
    for shard in shards:
        left_out.update(shard.left_out)
    return RowCounts(left_out[TOTALS], left_out)


def _unreadable(shards: Sequence[Shard], error: Exception) -> DataError:
    if refusal := re.search(f"{sql.REFUSAL}(.*)", str(error)):
        return DataError(refusal[1])
    named = [shard for shard in shards if str(shard.path.absolute()) in str(error)]
    if not named and len(shards) > 1:
        return DataError(f"one of the files cannot be read: {explain(error)}")
    culprit = max(named or shards, key=lambda shard: len(str(shard.path)))
    return DataError(f"{culprit.file.name}: {explain(error)}")
