"""The columns of a vector of values or of predictors, however they are given."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import REAL, broadcast_shape
from raiffa.errors import DataError, InputError
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.columns import NamedColumns

Columns: TypeAlias = dict[Hashable, object]


def split(values: object, *, one_row: bool) -> Columns:
    """The columns by name, or by number where they have no names.

    A list of arrays holds columns, and a list of lists holds rows. A flat list of numbers is
    `one_row`, or else one column.
    """
    if isinstance(values, Mapping):
        return dict(values)
    if hasattr(values, "columns") and hasattr(values, "__getitem__"):
        names = getattr(values, "column_names", None) or values.columns
        return _distinct(list(names), [values[name] for name in names])
    # A row of a pandas frame is labelled with its columns' names.
    if one_row and hasattr(values, "items"):
        labelled = list(values.items())
        if all(isinstance(key, str) for key, _ in labelled):
            return _distinct([key for key, _ in labelled], [value for _, value in labelled])
    if isinstance(values, str) or (_name(values) and not one_row):
        values = [values]
    if isinstance(values, list | tuple) and all(map(_is_column, values)):
        names = [_name(column) for column in values]
        return _distinct(names, values) if all(names) else dict(enumerate(values))
    try:
        matrix = np.asanyarray(values)
    except ValueError:
        raise DataError("the rows of a matrix must be equally long") from None
    if matrix.ndim == 0 or (matrix.ndim == 1 and not one_row):
        matrix = matrix[..., None]
    return dict(enumerate(np.moveaxis(matrix, -1, 0)))


def matched(likelihood: Likelihood, columns: Columns) -> tuple[Likelihood, Columns]:
    """The likelihood with its columns' names, and the columns in that order.

    The first columns that have names give them to the likelihood. Unnamed ones match by position.
    """
    assert isinstance(likelihood, NamedColumns)
    names = likelihood.names
    if names is not None and set(columns) == set(names):
        return likelihood, {name: columns[name] for name in names}
    if names is None or (_are_positions(names) and len(names) == len(columns)):
        return likelihood.named(list(columns)), columns
    if _are_positions(list(columns)) and len(names) == len(columns):
        return likelihood, dict(zip(names, columns.values(), strict=True))
    given = f"{len(columns)} unnamed ones" if _are_positions(list(columns)) else list(columns)
    raise InputError(f"{likelihood!r} takes the columns {list(names)}, not {given}")


def points(likelihood: Likelihood, role: str, values: object) -> Array:
    """New rows to predict at, as an array with the likelihood's columns along its first axis.

    Of named columns, those that the likelihood does not know are ignored.
    """
    assert isinstance(likelihood, NamedColumns)
    names = likelihood.names or ()
    is_one_column = len(names) == 1 and not (isinstance(values, list | tuple) and len(values) == 1)
    columns = split(values, one_row=not is_one_column)
    if not _are_positions(list(columns)) and set(names) <= set(columns):
        columns = {name: columns[name] for name in names}
    arrays = [REAL(role, column) for column in matched(likelihood, columns)[1].values()]
    broadcast_shape(role, *map(np.shape, arrays))
    return np.array(np.broadcast_arrays(*arrays))


def _name(column: object) -> str | None:
    name = column if isinstance(column, str) else getattr(column, "name", None)
    return name if isinstance(name, str) else None


def _is_column(item: object) -> bool:
    return isinstance(item, str) or (hasattr(item, "__array__") and np.asarray(item).ndim == 1)


def _are_positions(names: Sequence[object]) -> bool:
    return all(isinstance(name, int) for name in names)


def _distinct(names: Sequence[Hashable], columns: Sequence[object]) -> Columns:
    if len(set(names)) < len(names):
        raise InputError(f"a column is named twice in {names}")
    return dict(zip(names, columns, strict=True))
