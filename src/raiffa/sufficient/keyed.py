"""Reduction of rows in memory that have keys.

There are three routes, and the quickest for the table is taken:

- Dense integer keys index NumPy's sums directly, if the table is short or has many groups.
- Other keys are sorted into runs, which NumPy reduces, if the table is so short that planning a
  query would be most of the work, or has columns that must be multiplied as a matrix.
- Otherwise Polars runs one query.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from raiffa._typing import Array
from raiffa.sufficient.arrays import as_numbers, common_size, reduce_arrays, reduce_runs
from raiffa.sufficient.dense import DenseKeys
from raiffa.sufficient.engines.polars import PolarsTable
from raiffa.sufficient.formulas.preparation import Key, Prepared
from raiffa.sufficient.groups import Groups, starts_a_run
from raiffa.sufficient.kinds import Count
from raiffa.sufficient.queries import reduce_table
from raiffa.sufficient.rows import Column, Declaration
from raiffa.sufficient.series import as_key
from raiffa.sufficient.statistics import Statistics

_SHORT = 30_000
_MANY_GROUPS = 10_000


def reduce_keyed(
    declaration: Declaration, columns: Sequence[Column], by: Mapping[str, Iterable[object]]
) -> Statistics:
    """The statistics of each group, given a column of values for each key."""
    keys = {f"key{i}": name for i, name in enumerate(by)}
    inputs = {f"input{i}": column for i, column in enumerate(columns)}
    labels = {alias: as_key(name, by[name]) for alias, name in keys.items()}
    numbers = {alias: as_numbers(column.values, column.label) for alias, column in inputs.items()}
    size = common_size(
        {f"key {keys[alias]!r}": len(series) for alias, series in labels.items()}
        | {inputs[alias].label: len(array) for alias, array in numbers.items() if array.ndim}
    )
    numbers = {alias: a if a.ndim else np.broadcast_to(a, size) for alias, a in numbers.items()}
    named = pl.DataFrame([series.alias(keys[alias]) for alias, series in labels.items()])
    is_wide = any(column.is_one_of_several for column in columns)
    dense = None if is_wide else DenseKeys.of(named)
    if dense is not None and (size <= _SHORT or dense.n_cells > _MANY_GROUPS):
        columns = [column._replace(values=numbers[alias]) for alias, column in inputs.items()]
        return reduce_arrays(declaration, columns, dense)
    if size and (size <= _SHORT or is_wide):
        groups, positions, sizes, order = _runs(pl.DataFrame(labels), keys)
        arrays = [array if order is None else array.take(order) for array in numbers.values()]
        statistics, present, n_missing = reduce_runs(declaration, columns, arrays, sizes)
        counts = {"n_missing": Count(n_missing[np.argsort(positions)])}
        return Statistics(statistics.placed(positions[present], groups).kinds | counts, groups)
    table = pl.LazyFrame(labels | numbers).cast(dict.fromkeys(inputs, pl.Float64))
    prepared = Prepared(PolarsTable(table), {a: Key(name) for a, name in keys.items()}, inputs)
    return reduce_table(declaration, prepared).statistics


class _Runs(NamedTuple):
    """The rows, as one run of equal keys for each group.

    Attributes:
        positions: each run's position among the `groups`.
        sizes: the number of rows in each run.
        order: the order of the rows that makes the runs, or None if they lie so already.
    """

    groups: Groups
    positions: Array
    sizes: Array
    order: Array | None


def _runs(labels: pl.DataFrame, keys: Mapping[str, str]) -> _Runs:
    """Gather each group's rows, unless a long table turns out to have them together already."""
    if labels.height > _SHORT:
        starts = starts_a_run(labels).arg_true()
        if 2 * len(starts) <= labels.height and (heads := labels[starts]).n_unique() == len(starts):
            sizes: Array = np.diff(starts.to_numpy().astype(np.intp), append=labels.height)
            return _Runs(*Groups.of(heads.rename(keys)), sizes, order=None)
    grouped = labels.lazy().with_row_index().group_by(*keys).agg("index", pl.len())
    heads = grouped.sort(*keys, nulls_last=True).collect(engine="in-memory")
    lengths, members = heads.drop_in_place("len"), heads.drop_in_place("index")
    sizes, order = (x.to_numpy().astype(np.intp) for x in (lengths, members.explode()))
    return _Runs(Groups(heads.rename(keys)), np.arange(len(sizes)), sizes, order)
