"""From the arguments of `fit` to the columns that are reduced, for each form that values take."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from raiffa.errors import InputError
from raiffa.inference.inputs import labels
from raiffa.inference.inputs.group_predictors import with_group_predictors
from raiffa.inference.inputs.provenance import Reading
from raiffa.inference.inputs.reduction import key_columns, reduce_rows
from raiffa.inference.inputs.vectors import matched, split
from raiffa.likelihoods import Categorical, Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.sufficient import Moments, Row, Statistics
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.moments import FromMoments
from raiffa.sufficient.rows import Column, Declaration
from raiffa.sufficient.selection import Selection


class Request(NamedTuple):
    """The arguments of `fit` or `update` that say which rows to read."""

    values: object
    companions: Mapping[str, object]
    data: object = None
    by: object = None
    where: str | None = None
    unit: object = None
    group_predictors: tuple[str, ...] = ()

    def with_defaults(self, earlier: Reading, keys: Sequence[str]) -> "Request":
        """This request, with what it leaves out taken from a fit that was grouped by `keys`."""
        if self.data is None:
            # A bare array of keys takes the name of the fit's one key.
            is_bare = self.by is not None and not isinstance(self.by, Mapping) and len(keys) == 1
            return self._replace(by={keys[0]: self.by}) if is_bare else self
        given = dict(self.companions)
        if self.values is not None:
            given["values"] = self.values
        companions, selection = earlier.columns_with(given), earlier.selection
        values = companions.pop("values", None)
        return self._replace(
            values=values,
            companions=companions,
            by={key: selection.by.get(key, key) for key in keys} if self.by is None else self.by,
            where=selection.where if self.where is None else self.where or None,
            unit=(selection.unit or None) if self.unit is None else self.unit,
        )


def reduce_request(likelihood: Likelihood, request: Request) -> tuple[Likelihood, Reduction]:
    """Check and reduce the rows.

    The likelihood is returned too, since the rows may change it: companions choose its form, and
    the first rows name its columns or categories.
    """
    values, given, data, by, where, unit, group_predictors = request
    companions = {role: value for role, value in given.items() if value is not None}
    likelihood = likelihood.with_companions(companions)
    declaration: Declaration
    if isinstance(values, Moments):
        declaration, columns = _columns_of_moments(likelihood, values, companions)
    elif isinstance(likelihood, Categorical):
        return _reduce_labels(likelihood, request, weights=companions.get("weights", 1.0))
    else:
        _refuse_several_values(likelihood, request)
        likelihood, columns = _columns_of_rows(likelihood, values, companions)
        declaration = likelihood
    declaration, all_columns = with_group_predictors(declaration, columns, group_predictors)
    return likelihood, reduce_rows(declaration, all_columns, data, by, where, unit)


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


def _refuse_several_values(likelihood: Likelihood, request: Request) -> None:
    """Refuse a list of columns' names as the values of a likelihood of one number."""
    values = request.values
    lists_names = isinstance(values, list | tuple) and str in map(type, values[:1])
    if lists_names and request.data is not None and likelihood.vector_role != "x":
        raise InputError(f"{likelihood!r} takes the name of one column as values, not {values}")


def _columns_of_rows(
    likelihood: Likelihood, values: object, companions: Mapping[str, object]
) -> tuple[Likelihood, list[Column]]:
    """A column for each input, or several for a vector; and the likelihood with their names."""
    given, vector = {"x": values, **companions}, likelihood.vector_role
    columns = [column_of(role, value) for role, value in given.items() if role != vector]
    if vector:
        one_row = vector == "x" or isinstance(values, float | int | np.number)
        likelihood, several = matched(likelihood, split(given[vector], one_row=one_row))
        columns += [
            column_of(vector, column, f"column {name!r}")._replace(is_one_of_several=True)
            for name, column in several.items()
        ]
    return likelihood, columns


def _reduce_labels(
    likelihood: Categorical, request: Request, weights: object
) -> tuple[Likelihood, Reduction]:
    """Count the rows of each category, by reducing the labels as one more key."""
    values, _, data, by, where, unit, _ = request
    keys: Mapping[str, object]
    if data is None:
        keys, label_column, in_messages = key_columns(by), labels.as_column(values), "values"
    else:
        keys, label_column, in_messages = Selection.of(by).by, values, f"column {values!r}"
        if not isinstance(values, str):
            raise InputError("with data=, the values are the name of the column of labels")
        if values in keys.values():
            raise InputError(f"{values!r} gives the labels, so it cannot also be a key")
    label_key = "values"
    while label_key in keys:
        label_key += "'"
    columns, keys = [column_of("x", weights, "weights")], {**keys, label_key: label_column}
    tally = reduce_rows(labels.Tally(), columns, data, keys, where, unit, per_unit=[label_key])
    likelihood, statistics = labels.pivoted(likelihood, tally.statistics, in_messages)
    uncrossed = {}
    for key, each in tally.uncrossed.items():
        _, uncrossed[key] = labels.pivoted(likelihood, each, in_messages)
    return likelihood, tally._replace(statistics=statistics, uncrossed=uncrossed)


def _columns_of_moments(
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
