"""Columns in memory, from any library, as Polars series."""

from collections.abc import Iterable
from contextlib import suppress

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from raiffa.sufficient.rows import nested_key


def as_series(values: Iterable[object]) -> pl.Series:
    """The values, with null for None and NA. Those of mixed or unknown types become text."""
    given = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(given, nw.Series):
        is_typed = isinstance(values, np.ndarray) and values.dtype.kind != "O"
        return pl.Series(values) if is_typed else _from_objects(values)
    # pandas may lack PyArrow, or hold what Arrow has no type for, such as periods and intervals.
    with suppress(ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
        series = given.to_polars()
        if not isinstance(series.dtype, pl.Extension) and series.dtype != pl.Object:
            return series.cast(pl.String) if series.dtype == pl.Categorical else series
    items = zip(given.to_list(), given.is_null().to_list(), strict=True)
    return _from_objects(None if missing else item for item, missing in items)


def as_key(name: str, values: Iterable[object]) -> pl.Series:
    """The values as a key, with null for whatever is missing."""
    series = as_series(values)
    if series.dtype.is_nested():
        raise nested_key(name)
    return series.fill_nan(None) if series.dtype.is_float() else series


def _from_objects(objects: Iterable[object]) -> pl.Series:
    items = [None if type(item).__name__ == "NAType" or item != item else item for item in objects]
    try:
        series = pl.Series(items)
    except (TypeError, pl.exceptions.PolarsError):
        series = pl.Series(dtype=pl.Object)
    if series.dtype == pl.Object:
        return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)
    return series
