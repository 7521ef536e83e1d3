"""Result tables: built in Polars, and handed back in the kind of frame that came in."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.errors import InputError
from raiffa.sufficient import Groups

if TYPE_CHECKING:
    import polars as pl
    from narwhals.stable.v2.typing import IntoDataFrame

Backend: TypeAlias = Literal["polars", "pandas", "pyarrow"]
# A part of the `note` column: the rows that it applies to, and its text.
Remark: TypeAlias = tuple[Flags, str]


def backend_of(data: object) -> Backend:
    """The kind of frame in which results for `data` are given."""
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    return "pandas" if "pandas" in packages else "pyarrow" if "pyarrow" in packages else "polars"


def refuse_clashes(keys: Iterable[str], columns: Sequence[str]) -> None:
    """Refuse a key that has the name of one of a result's own columns."""
    for key in keys:
        if key in columns:
            raise InputError(f"the key {key!r} is named like a column of the results: rename it")


def table(groups: Groups | None, columns: Mapping[str, object]) -> "pl.DataFrame":
    """A row for each group: its keys, then `columns`.

    A column is an array, a masked array (null where masked), a Polars series, or one value for all.
    """
    import polars as pl

    body = series(columns, 1 if groups is None else len(groups))
    if groups is None:
        return pl.DataFrame(body)
    refuse_clashes(groups.names, list(columns))
    return groups.frame.hstack(body)


def series(columns: Mapping[str, object], size: int) -> "list[pl.Series]":
    """Columns such as `table` takes, each with `size` rows."""
    return [_series(name, column, size) for name, column in columns.items()]


def for_each(rows: "pl.DataFrame", name: str, labels: Sequence[str], before: str) -> "pl.DataFrame":
    """Each row once for each label, which stands in a new column."""
    import polars as pl

    column = pl.Series(name, labels, dtype=pl.String)
    if len(labels) == 1:
        column = column.new_from_index(0, rows.height)
    else:
        row, label = np.divmod(np.arange(rows.height * len(labels)), len(labels))
        rows, column = rows[row], column.gather(label)
    return rows.clone().insert_column(rows.get_column_index(before), column)


def interleaved(columns: Sequence[Floats], size: int) -> Array:
    """The first value of each column, then the second of each, and so on. A number is repeated."""
    if len(columns) == 1:
        return np.broadcast_to(columns[0], size)
    result = np.empty((size, len(columns)), np.result_type(columns[0]))
    for position, column in enumerate(columns):
        result[:, position] = column
    return result.ravel()


def notes(size: int, remarks: Iterable[Remark]) -> "pl.Series":
    """For each row, the remarks whose flag is set there, joined; null if none is."""
    import polars as pl

    raised = [(flags, text) for flags, text in remarks if np.any(flags)]
    if not raised:
        return pl.Series([None], dtype=pl.String).new_from_index(0, size)
    # Each row's remarks are the bits of a number, which picks its text from all the combinations.
    combination = np.zeros(size, dtype=np.int64)
    for bit, (flags, _) in enumerate(raised):
        combination |= np.asarray(flags, dtype=np.int64) << bit
    texts = [
        "; ".join(text for bit, (_, text) in enumerate(raised) if chosen >> bit & 1) or None
        for chosen in range(1 << len(raised))
    ]
    return pl.Series(texts, dtype=pl.String).gather(combination)


def scattered(values: Floats, where: Array) -> Floats:
    """A column with `values` in the rows flagged by `where`, and null in the rest."""
    if where.all():
        return values
    column = np.ma.masked_array(np.zeros(where.shape), mask=True)
    column[where] = values
    return column


def interleaved_rows(tables: Sequence["pl.DataFrame"]) -> "pl.DataFrame":
    """The first row of each table, then the second of each, and so on."""
    import polars as pl

    if len(tables) == 1:
        return tables[0]
    order = np.arange(len(tables) * tables[0].height).reshape(len(tables), -1).T.ravel()
    return pl.concat(tables, rechunk=True)[order]


def convert(result: "pl.DataFrame", backend: Backend) -> "IntoDataFrame":
    """`result` as the given kind of frame."""
    if backend == "pyarrow":
        return result.to_arrow()
    if backend == "pandas":
        import pandas as pd

        def array(column: "pl.Series") -> object:
            zoned = getattr(column.dtype, "time_zone", None)
            beyond_numpy = zoned or (column.dtype.is_integer() and column.has_nulls())
            return pd.array(column.to_list()) if beyond_numpy else column.to_numpy(writable=True)

        # Polars' own conversion needs PyArrow, which pandas does not.
        return pd.DataFrame({column.name: array(column) for column in result}, copy=False)
    return result


def _series(name: str, column: object, size: int) -> "pl.Series":
    """One column of `table` as a series."""
    import polars as pl

    if isinstance(column, pl.Series):
        return column.alias(name)
    if isinstance(column, str):
        return pl.Series(name, [column]).new_from_index(0, size)
    series = pl.Series(name, np.broadcast_to(np.asarray(column), size))
    if isinstance(column, np.ma.MaskedArray) and column.mask.any():
        return series.scatter(np.flatnonzero(column.mask), None)
    return series
