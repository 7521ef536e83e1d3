"""Columns in memory, from any library, as Polars series."""

import sys
from collections.abc import Iterable
from contextlib import suppress

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from raiffa._typing import Array
from raiffa.sufficient.rows import nested_key


def as_series(values: Iterable[object]) -> pl.Series:
    """The values, with null for None and NA. Those of mixed or unknown types become text."""
    is_wrapped = isinstance(values, nw.Series)
    given = values if is_wrapped else nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(given, nw.Series):
        if isinstance(values, np.ndarray) and values.dtype.kind != "O":
            return pl.Series(_in_polars_units(values))
        return pl.Series(values) if hasattr(values, "__arrow_c_array__") else _from_objects(values)
    # pandas may lack PyArrow, or hold what Arrow has no type for, such as periods and intervals.
    with suppress(ImportError, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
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


def with_index_as_columns(data: object) -> object:
    """`data`, where a pandas frame also has a column for each named level of its index.

    That is where `groupby` leaves its keys. No column is copied, and `data` is not changed.
    """
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(data, pandas.DataFrame):
        return data
    levels = [name for name in data.index.names if isinstance(name, str) and name not in data]
    if not levels or len(set(levels)) < len(levels):
        return data
    frame = data.copy(deep=False)
    for name in levels:
        frame[name] = data.index.get_level_values(name)
    return frame


def _in_polars_units(values: Array) -> Array:
    """NumPy's times may be in years, hours or seconds, which Polars lacks."""
    if values.dtype.kind not in "mM":
        return values
    unit, _ = np.datetime_data(values.dtype)
    if unit in ("ms", "us", "ns"):
        return values
    is_date = values.dtype.kind == "M" and unit in ("Y", "M", "W", "D")
    return values.astype(f"{values.dtype.kind}8[{'D' if is_date else 'us'}]")


def _from_objects(objects: Iterable[object]) -> pl.Series:
    items = [None if type(item).__name__ == "NAType" or item != item else item for item in objects]
    try:
        series = pl.Series(items)
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        series = pl.Series(dtype=pl.Object)
    if series.dtype == pl.Object:
        return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)
    return series
