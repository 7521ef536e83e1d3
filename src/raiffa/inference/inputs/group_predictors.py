"""Predictors of the groups: formulas that a prior adds to the reduction of the rows.

Each is constant within a group. Its greatest and its least value are kept, which merge and save as
any statistic does, and which differ if it is not constant after all.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.errors import DataError, InputError
from raiffa.sufficient import Maximum, Row, Rule, Statistic, Statistics
from raiffa.sufficient.rows import Column, Declaration
from raiffa.sufficient.terms import Term

_ROLE = "group_predictors"


def formulas_of(prior: object) -> tuple[str, ...]:
    """The formulas that a prior needs of each group."""
    return getattr(prior, "group_formulas", ())


def with_group_predictors(
    declaration: Declaration, columns: Sequence[Column], formulas: Sequence[str]
) -> tuple[Declaration, Sequence[Column]]:
    """The declaration and the columns of a reduction that also keeps these formulas."""
    if not formulas:
        return declaration, columns
    added = [
        Column(_ROLE, f"predictor {text!r}", text, is_one_of_several=True) for text in formulas
    ]
    return _WithPredictors(declaration, formulas), [*columns, *added]


def group_values(statistics: Statistics, formulas: Sequence[str]) -> Array:
    """Each group's predictors along a last axis. They are NaN in a group that has no rows."""
    has_rows = np.asarray(statistics["n"]) > 0
    values = np.full((*has_rows.shape, len(formulas)), np.nan)
    for place, text in enumerate(formulas):
        most, negated_least = (np.asarray(statistics.get(name, -np.inf)) for name in _names(text))
        if np.any(has_rows & ~np.isfinite(most)):
            raise InputError(
                f"the predictor {text!r} was not read with these rows: fit them with this prior"
            )
        varies = np.flatnonzero(most + negated_least > 1e-12 * abs(most))
        if varies.size:
            first, groups = varies[0], statistics.groups
            where = "and there is no by=" if groups is None else f"in {groups[int(first)]!r}"
            raise DataError(
                f"the predictor {text!r} must be constant within a group, but it runs from "
                f"{-negated_least.flat[first]:g} to {most.flat[first]:g} {where}"
            )
        values[..., place] = np.where(np.isfinite(most), most, np.nan)
    return values


def _names(formula: str) -> tuple[str, str]:
    """The names of the statistics for a formula's greatest value, and for its least negated."""
    return f"max({formula})", f"max(-({formula}))"


class _WithPredictors(NamedTuple):
    """A model's declaration, which also keeps the range of each formula."""

    model: Declaration
    formulas: Sequence[str]

    def rules(self, row: Row) -> Iterable[Rule]:
        return self.model.rules(row)

    def log_base(self, row: Row) -> Term:
        return self.model.log_base(row)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        kinds = self.model.statistics(row)
        for text, term in zip(self.formulas, vars(row)[_ROLE], strict=True):
            kinds = kinds | dict(zip(_names(text), (Maximum(term), Maximum(-term)), strict=True))
        return kinds
