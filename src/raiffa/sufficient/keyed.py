"""Reduction of rows in memory that have keys.

Polars does it all, unless NumPy is the quicker: on a table so short that planning a query would be
most of the work, where columns must be multiplied, and on many groups whose keys are dense
integers, which need no hashing. For other keys, Polars still finds each group's rows.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from raiffa._typing import Array
from raiffa.sufficient.arrays import as_numbers, common_size, reduce_arrays, reduce_runs
from raiffa.sufficient.dense import DenseKeys
from raiffa.sufficient.engines.polars import PolarsTable
from raiffa.sufficient.formulas.preparation import Key, Prepared
from raiffa.sufficient.groups import Groups, firsts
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
        groups, places, sizes, order = _runs(pl.DataFrame(labels), keys)
        arrays = [array if order is None else array.take(order) for array in numbers.values()]
        statistics, present, n_missing = reduce_runs(declaration, columns, arrays, sizes)
        counts = {"n_missing": Count(n_missing[np.argsort(places)])}
        return Statistics(statistics.placed(places[present], groups).kinds | counts, groups)
    table = pl.LazyFrame(labels | numbers).cast(dict.fromkeys(inputs, pl.Float64))
    prepared = Prepared(PolarsTable(table), {a: Key(name) for a, name in keys.items()}, inputs)
    return reduce_table(declaration, prepared).statistics


def _runs(
    labels: pl.DataFrame, keys: Mapping[str, str]
) -> tuple[Groups, Array, Array, Array | None]:
    """The groups; the place among them and the size of each run of equal keys; and the order that
    makes those runs, or None if the rows lie so already."""
    if labels.height > _SHORT:
        starts = firsts(labels).arg_true()
        if 2 * len(starts) <= labels.height and (heads := labels[starts]).n_unique() == len(starts):
            sizes: Array = np.diff(starts.to_numpy().astype(np.intp), append=labels.height)
            return *Groups.of(heads.rename(keys)), sizes, None
    grouped = labels.lazy().with_row_index().group_by(*keys).agg("index", pl.len())
    heads = grouped.sort(*keys, nulls_last=True).collect(engine="in-memory")
    lengths, members = heads.drop_in_place("len"), heads.drop_in_place("index")
    sizes, order = (x.to_numpy().astype(np.intp) for x in (lengths, members.explode()))
    return Groups(heads.rename(keys)), np.arange(len(sizes)), sizes, order
