"""Reduction of prepared rows: by one query or, for a wide local table, by NumPy in batches."""

from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from raiffa.errors import DataError
from raiffa.sufficient import patterns
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.arrays import reduce_arrays
from raiffa.sufficient.crossing import merged_over_crossings
from raiffa.sufficient.formulas.preparation import EXCLUDED, Preparation, Prepared
from raiffa.sufficient.keyed import reduce_keyed
from raiffa.sufficient.kinds import Statistic
from raiffa.sufficient.queries import reduce_table
from raiffa.sufficient.rows import Column, Declaration, Row
from raiffa.sufficient.statistics import Statistics

# A query takes a sum for each pair of columns, and past this many is slow even to plan.
_MOST_COLUMNS_IN_A_QUERY = 16
_VALUES_AT_ONCE = 1 << 21


def reduce_prepared(declaration: Declaration, preparation: Preparation) -> Reduction:
    """The statistics of each group of the rows that the formulas give."""
    prepared = preparation.prepared()
    reduction = _reduce(declaration, prepared)
    arms = [prepared.keys[alias].name for alias in prepared.arms]
    return merged_over_crossings(reduction, arms) if arms else reduction


def reduce_and_search(declaration: Declaration, preparation: Preparation) -> Reduction:
    """`reduce_prepared`, with warnings of `patterns`, for rows that are cheap to read again."""
    if preparation.has_units:
        return reduce_prepared(declaration, preparation)
    prepared = preparation.prepared()
    reduction = _reduce(declaration, prepared)
    if not patterns.are_sought(reduction, prepared.inputs.values()):
        return reduction
    return reduction.with_warnings(
        patterns.warnings_of(*_columns_and_keys(prepared, prepared.table.collect()))
    )


def _columns_and_keys(prepared: Prepared, rows: pl.DataFrame) -> tuple[list[Column], pl.DataFrame]:
    """The inputs and the keys of some prepared rows, less those that the filter leaves out."""
    if EXCLUDED in prepared.tallies:
        rows = rows.filter(pl.col(EXCLUDED) == 0)
    columns = [column._replace(values=rows[alias]) for alias, column in prepared.inputs.items()]
    return columns, prepared.named_keys(rows)


def _reduce(declaration: Declaration, prepared: Prepared) -> Reduction:
    """By one query, or in batches if the table is wide."""
    if not prepared.table.is_local or len(prepared.inputs) <= _MOST_COLUMNS_IN_A_QUERY:
        return reduce_table(declaration, prepared)
    try:
        return _reduce_batches(declaration, prepared)
    except DataError:
        # The error must count the faults among all rows, not those of one batch.
        reduce_table(_RulesOf(declaration), prepared)
        raise


def _reduce_batches(declaration: Declaration, prepared: Prepared) -> Reduction:
    """Reduce a batch of rows at a time by NumPy, and merge the results.

    The rows come from a copy on disk, since a stream from DuckDB to Polars cannot be interrupted.
    """

    def reduced(batch: pl.DataFrame) -> Statistics:
        columns, keys = _columns_and_keys(prepared, batch)
        if not prepared.keys:
            return reduce_arrays(declaration, columns)
        return reduce_keyed(declaration, columns, keys.to_dict())

    step = _VALUES_AT_ONCE // len(prepared.inputs)
    with TemporaryDirectory(prefix="raiffa-") as scratch:
        prepared.table.write_parquet(Path(scratch), step)
        rows = pl.scan_parquet(list(Path(scratch).iterdir()), glob=False)
        tallies = [pl.col(name).sum() for name in prepared.tallies]
        sums = rows.select(*tallies, rows=pl.len()).collect().row(0, named=True)
        account = prepared.account(sums)
        batches = (rows.slice(i, step).collect() for i in range(0, sums["rows"] or 1, step))
        return Reduction(reduce(Statistics.merge, map(reduced, batches)), account)


class _RulesOf:
    """A declaration that only checks the rows."""

    def __init__(self, declaration: Declaration) -> None:
        self.rules = declaration.rules

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {}

    def log_base(self, row: Row) -> float:
        return 0.0
