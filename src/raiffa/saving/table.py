"""The statistics of a fit as a table, with a row for each group."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from raiffa._typing import Array, Floats
from raiffa.errors import DataError
from raiffa.sufficient import Count, DistinctRows, Groups, RaggedRows, Statistic, Statistics
from raiffa.sufficient.rows import within_range


def to_table(statistics: Statistics) -> pl.DataFrame:
    """The keys, and then a column for each part of each statistic."""
    parts = [column for name, kind in statistics.kinds.items() for column in _columns(name, kind)]
    if (groups := statistics.groups) is None:
        return pl.DataFrame(parts)
    stored = _stored_names(groups.names, [part.name for part in parts])
    return pl.DataFrame([*(groups.frame[key].alias(name) for key, name in stored.items()), *parts])


def from_table(
    table: pl.DataFrame, keys: Sequence[str], empty: Statistics, lacking: Collection[str]
) -> Statistics:
    """The statistics in `table`, which are of the kinds in `empty`.

    A column that the table does not have was added to the likelihood after the fit was saved. It is
    NaN in each group that has rows, as are the statistics that the file says it is `lacking`.
    """
    schema = to_table(empty).schema
    stored, found = table.columns[: len(keys)], table.columns[len(keys) :]
    if (
        stored != list(_stored_names(keys, found).values())
        or not {"n", "n_missing"} <= set(found)
        or any(table.schema[name] != schema.get(name) for name in found)
    ):
        raise DataError(f"its columns should be the keys {keys}, then the numbers {list(schema)}")
    if not keys and table.height != 1:
        raise DataError(f"it has no keys, but {table.height} rows")

    parts = {name: table[name] for name in found}
    has_rows = parts["n"].to_numpy() != 0
    kinds = {name: _statistic(name, kind, parts, has_rows) for name, kind in empty.kinds.items()}
    added = {n for n, kind in empty.kinds.items() if {c.name for c in _columns(n, kind)} - {*found}}
    _refuse_impossible({n: kind for n, kind in kinds.items() if n not in {*added, *lacking}})
    if not keys:
        return Statistics(kinds).map(lambda part: float(part[0]))
    labels = {key: table[name] for key, name in zip(keys, stored, strict=True)}
    return Statistics(kinds, Groups(pl.DataFrame(labels)))


def _stored_names(keys: Sequence[str], taken: Collection[str]) -> dict[str, str]:
    return {key: f"{key} (key)" if key in taken else key for key in keys}


def _columns(name: str, kind: Statistic) -> list[pl.Series]:
    if isinstance(kind, DistinctRows):
        return _lists(name, kind.value)
    parts = kind.parts().items()
    return [pl.Series(name + suffix, np.atleast_1d(part), pl.Float64) for suffix, part in parts]


def _statistic(
    name: str, kind: Statistic, columns: dict[str, pl.Series], has_rows: Array
) -> Statistic:
    if isinstance(kind, DistinctRows):
        return _distinct_rows(name, kind, columns, has_rows)

    def part(column: str) -> Floats:
        if column in columns:
            return columns[column].to_numpy()
        return np.where(has_rows, np.nan, kind.empty)

    return kind.with_parts([part(name + suffix) for suffix in kind.parts()])


def _lists(name: str, rows: RaggedRows) -> list[pl.Series]:
    """Each column of the rows, and their weights, with a list for each group."""
    flat = {f"{name}[{column}]": values for column, values in rows.columns.items()}
    table = pl.DataFrame(flat | {f"{name}.weights": rows.weights, "group": rows.group_index()})
    lists = table.group_by("group").agg(pl.all())
    groups = pl.DataFrame({"group": np.arange(len(rows.offsets) - 1)})
    placed = groups.join(lists, on="group", how="left", maintain_order="left").drop("group")
    return placed.select(pl.all().fill_null([])).get_columns()


def _distinct_rows(
    name: str, kind: DistinctRows, columns: dict[str, pl.Series], has_rows: Array
) -> DistinctRows:
    """Rows that the file did not keep are one row of NaN."""
    lists = [columns.get(empty.name) for empty in _lists(name, kind.value)]
    found = [column for column in lists if column is not None]
    if len(found) < len(lists):
        unknown = np.full(has_rows.sum(), np.nan)
        return kind.with_parts([*[unknown] * len(lists), has_rows.astype(float)])
    sizes = found[0].list.len()
    if sizes.has_nulls() or not all(column.list.len().equals(sizes) for column in found):
        raise DataError(f"the lists of its {name!r} differ in length")
    flat = (column.filter(sizes > 0).explode().to_numpy() for column in found)
    return kind.with_parts([*flat, sizes.to_numpy()])


def _refuse_impossible(kinds: dict[str, Statistic]) -> None:
    """Refuse what no rows could have given."""
    for name, kind in kinds.items():
        if isinstance(kind, Count) and not np.all(kind.value >= 0):
            raise DataError(f"its {name!r} is not a count")
        if isinstance(kind, DistinctRows) and not np.all(kind.value.weights > 0):
            raise DataError(f"the weights of its {name!r} are not all positive")
    statistics = Statistics(kinds)
    if not kinds.keys() >= {"n", "n_missing"} or np.any(statistics["n_missing"] >= 2**63):
        raise DataError("its 'n' or 'n_missing' is not a count")
    within_range(statistics)
