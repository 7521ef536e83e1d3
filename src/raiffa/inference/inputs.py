"""From what the user hands to `fit`, to statistics."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from raiffa.errors import InputError
from raiffa.inference import labels
from raiffa.inference.group_predictors import with_group_predictors
from raiffa.inference.reading import key_columns, reduce_rows
from raiffa.inference.vectors import matched, split
from raiffa.likelihoods import Categorical, Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.sufficient import Moments, Row, Statistics
from raiffa.sufficient.accounting import Reduction, RowCounts
from raiffa.sufficient.moments import FromMoments
from raiffa.sufficient.rows import Column, Declaration
from raiffa.sufficient.selection import Selection


class Observed(NamedTuple):
    """The likelihood with the names that the rows gave it, their statistics, and their account."""

    likelihood: Likelihood
    statistics: Statistics
    rows: RowCounts = RowCounts()
    decimal_marks: frozenset[str] = frozenset()
    uncrossed: Mapping[str, Statistics] = {}


def observe(
    likelihood: Likelihood,
    values: object,
    companions: Mapping[str, object],
    data: object = None,
    by: object = None,
    where: object = None,
    unit: object = None,
    group_predictors: Sequence[str] = (),
) -> Observed:
    """Check and reduce the rows. The arguments are those of `fit`."""
    companions = {role: value for role, value in companions.items() if value is not None}
    likelihood, given = likelihood.with_companions(companions), {"x": values, **companions}
    if isinstance(likelihood, Categorical) and not isinstance(values, Moments):
        reduce = partial(reduce_rows, data=data, where=where, unit=unit)
        return _observe_labels(likelihood, given, by, reduce, is_named=data is not None)
    role = likelihood.vector_role
    if isinstance(values, Moments):
        declaration, columns = _from_moments(likelihood, values, companions)
        wanted = with_group_predictors(declaration, columns, group_predictors)
        return Observed(likelihood, *reduce_rows(*wanted, data, by, where, unit))
    is_listed = isinstance(values, list | tuple) and str in map(type, values[:1])
    if is_listed and data is not None and role != "x":
        raise InputError(f"{likelihood!r} takes the name of one column as values, not {values}")
    columns = [column_of(name, value) for name, value in given.items() if name != role]
    if role:
        one_row = role == "x" or isinstance(values, float | int | np.number)
        likelihood, several = matched(likelihood, split(given[role], one_row=one_row))
        columns += [
            column_of(role, column, f"column {name!r}")._replace(is_one_of_several=True)
            for name, column in several.items()
        ]
    wanted = with_group_predictors(likelihood, columns, group_predictors)
    return Observed(likelihood, *reduce_rows(*wanted, data, by, where, unit))


def no_rows(likelihood: Likelihood) -> Statistics:
    """The statistics of no data."""
    required = [role for role in ("x", *likelihood.companions) if not hasattr(Row, role)]
    columns = [Column(role, role, ()) for role in required if role != likelihood.vector_role]
    if role := likelihood.vector_role:
        if not isinstance(likelihood, NamedColumns) or likelihood.names is None:
            raise InputError(f"{likelihood!r} needs data, to know how many columns there are")
        columns += [Column(role, role, (), is_one_of_several=True) for _ in likelihood.names]
    return reduce_rows(likelihood, columns).statistics


def column_of(role: str, values: object, label: str | None = None) -> Column:
    """An input, which messages call by its column's name if it has one, and else by `label`."""
    label = label or ("values" if role == "x" else role)
    return Column(role, f"column {values!r}" if isinstance(values, str) else label, values)


def _observe_labels(
    likelihood: Categorical,
    given: Mapping[str, object],
    by: object,
    reduce: Callable[..., Reduction],
    *,
    is_named: bool,
) -> Observed:
    """The labels are reduced as one more key."""
    values, keys = given["x"], Selection.of(by).by if is_named else key_columns(by)
    if is_named and not isinstance(values, str):
        raise InputError("with data=, the values are the name of the column of labels")
    if is_named and values in keys.values():
        raise InputError(f"{values!r} gives the labels, so it cannot also be a key")
    name = "values"
    while name in keys:
        name += "'"
    weights = [column_of("x", given.get("weights", 1.0), "weights")]
    keyed = {**keys, name: values if is_named else labels.as_column(values)}
    tally, rows, marks, tallies = reduce(labels.Tally(), weights, by=keyed, per_unit=[name])
    label = f"column {values!r}" if is_named else "values"
    likelihood, statistics = labels.pivoted(likelihood, tally, label)
    uncrossed = {key: labels.pivoted(likelihood, each, label)[1] for key, each in tallies.items()}
    return Observed(likelihood, statistics, rows, marks, uncrossed)


def _from_moments(
    likelihood: Likelihood, moments: Moments, companions: Mapping[str, object]
) -> tuple[Declaration, list[Column]]:
    """The declaration and the columns of rows that each stand for several observations."""
    if likelihood.mean_range is None:
        raise InputError(f"{likelihood!r} needs the rows themselves: Moments are not enough")
    if extra := companions.keys() - {"weights"}:
        raise InputError(f"{extra.pop()} belongs to single rows, so it cannot go with Moments")
    if moments.sd is None and likelihood.rescalings():
        raise InputError(f"{likelihood!r} learns a variance, so Moments need their sd")
    others = {"sd": moments.sd, **companions}
    columns = [column_of("x", moments.mean, "mean"), column_of("size", moments.n, "n")]
    columns += [column_of(role, value) for role, value in others.items() if value is not None]
    return FromMoments(likelihood, likelihood.mean_range), columns
