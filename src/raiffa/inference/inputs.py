"""From what the user hands to `fit`, to statistics."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from raiffa.errors import InputError
from raiffa.inference import labels
from raiffa.inference.vectors import matched, split
from raiffa.likelihoods import Categorical, Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.sufficient import Moments, Row, Statistics
from raiffa.sufficient.arrays import reduce_arrays, reduce_numbers
from raiffa.sufficient.moments import FromMoments
from raiffa.sufficient.rows import Column, Declaration, within_range


def observe(
    likelihood: Likelihood,
    values: Any,
    companions: dict[str, Any],
    data: Any = None,
    by: Any = None,
) -> tuple[Likelihood, Statistics]:
    """The statistics of the rows, and the likelihood with the names that the rows gave it."""
    companions = {role: value for role, value in companions.items() if value is not None}
    likelihood, given = likelihood.with_companions(companions), {"x": values, **companions}
    if isinstance(likelihood, Categorical) and not isinstance(values, Moments):
        return _observe_labels(likelihood, values, given.get("weights", 1.0), data, by)
    if data is None and by is None and not likelihood.vector_role:
        statistics = reduce_numbers(likelihood, given)
        if statistics is not None:
            return likelihood, statistics
    if isinstance(values, Moments):
        return likelihood, reduce_rows(*_from_moments(likelihood, given), data, by)
    listed = isinstance(values, list | tuple) and str in map(type, values[:1])
    if listed and data is not None and likelihood.vector_role != "x":
        raise InputError(f"{likelihood!r} takes the name of one column as values, not {values}")
    columns = [
        _column(role, value) for role, value in given.items() if role != likelihood.vector_role
    ]
    if role := likelihood.vector_role:
        one_row = role == "x" or isinstance(values, float | int | np.number)
        likelihood, several = matched(likelihood, split(given[role], one_row=one_row))
        columns += [
            _column(role, column, f"column {name!r}")._replace(is_one_of_several=True)
            for name, column in several.items()
        ]
    return likelihood, reduce_rows(likelihood, columns, data, by)


def _observe_labels(
    likelihood: Likelihood, values: Any, weights: Any, data: Any, by: Any
) -> tuple[Likelihood, Statistics]:
    if data is None:
        keys: Any = labels.as_key(values, {} if by is None else _key_columns(by))
    elif isinstance(values, str):
        keys = key_names([*key_names(by), values])
    else:
        raise InputError("with data=, the values are the name of the column of labels")
    tally = reduce_rows(labels.Tally(), [_column("x", weights, "weights")], data, keys)
    return labels.pivoted(likelihood, tally, "values" if data is None else f"column {values!r}")


def no_rows(likelihood: Likelihood) -> Statistics:
    """The statistics of no data."""
    required = [role for role in ("x", *likelihood.companions) if not hasattr(Row, role)]
    columns = [Column(role, role, ()) for role in required if role != likelihood.vector_role]
    if role := likelihood.vector_role:
        if not isinstance(likelihood, NamedColumns) or likelihood.names is None:
            raise InputError(f"{likelihood!r} needs data, to know how many columns there are")
        columns += [Column(role, role, (), is_one_of_several=True) for _ in likelihood.names]
    return reduce_rows(likelihood, columns)


@np.errstate(all="ignore")
def reduce_rows(
    declaration: Declaration, columns: Sequence[Column], data: Any = None, by: Any = None
) -> Statistics:
    """Check the rows and reduce each group of them, wherever they live."""
    named = [column.values for column in columns if isinstance(column.values, str)]
    if data is None and named:
        raise InputError(f"{named[0]!r} names a column, so give the table with data=")
    if data is None and by is None:
        return within_range(reduce_arrays(declaration, columns))

    from raiffa.sufficient.frames import reduce_frame
    from raiffa.sufficient.keyed import reduce_keyed

    if data is None:
        return within_range(reduce_keyed(declaration, columns, _key_columns(by)))
    keys = key_names(by)
    if not is_path(data):
        return within_range(reduce_frame(declaration, columns, data, keys))

    from raiffa.files.scanning import scan
    from raiffa.sufficient.accounting import Reduction
    from raiffa.sufficient.schema import Wanted

    def reduce(relation: Any) -> Reduction:
        aliases = iter(relation.columns)
        inputs = [
            column._replace(values=next(aliases)) if isinstance(column.values, str) else column
            for column in columns
        ]
        statistics = reduce_frame(declaration, inputs, relation, list(aliases))
        if statistics.groups is not None:
            statistics.groups.frame.columns = keys
        return Reduction(statistics)

    wanted = Wanted(named, {key: key for key in keys})
    return within_range(scan(data, lambda header: wanted, reduce).statistics)


def key_names(by: Any) -> list[str]:
    """One name, or several, as a list."""
    names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise InputError("with data=, a key is the name of a column")
    if len(set(names)) < len(names):
        raise InputError(f"a key is named twice in {names}")
    return names


def _key_columns(by: Any) -> Mapping[str, Any]:
    if isinstance(by, Mapping):
        return by
    import narwhals.stable.v2 as nw

    frame = nw.from_native(by, pass_through=True) if hasattr(by, "columns") else None
    if isinstance(frame, nw.DataFrame):
        return {str(column.name): column.to_native() for column in frame.iter_columns()}
    if isinstance(by, str) or not np.iterable(by):
        raise InputError(f"by={by!r} names a column, so give the table with data=")
    if isinstance(by, list | tuple) and by and getattr(by[0], "shape", ()):
        named = {_name(column): column for column in by}
        if len(named) < len(by):
            raise InputError("several keys need different names: give by= a dict of them")
        return named
    return {_name(by): by}


def _name(key: Any) -> str:
    name = getattr(key, "name", None)
    return name if name and isinstance(name, str) else "group"


def is_path(data: Any) -> bool:
    """Whether `data` names files."""
    return isinstance(data, str | os.PathLike | list | tuple)


def _column(role: str, values: Any, label: str | None = None) -> Column:
    label = label or ("values" if role == "x" else role)
    return Column(role, f"column {values!r}" if isinstance(values, str) else label, values)


def _from_moments(
    likelihood: Likelihood, given: dict[str, Any]
) -> tuple[Declaration, list[Column]]:
    if likelihood.mean_range is None:
        raise InputError(f"{likelihood!r} needs the rows themselves: Moments are not enough")
    if extra := given.keys() - {"x", "weights"}:
        raise InputError(f"{extra.pop()} belongs to single rows, so it cannot go with Moments")
    moments = given["x"]
    if moments.sd is None and likelihood.rescalings():
        raise InputError(f"{likelihood!r} learns a variance, so Moments need their sd")
    others = {"sd": moments.sd, "weights": given.get("weights")}
    columns = [_column("x", moments.mean, "mean"), _column("size", moments.n, "n")]
    columns += [_column(role, value) for role, value in others.items() if value is not None]
    return FromMoments(likelihood, likelihood.mean_range), columns
