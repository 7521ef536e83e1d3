"""Validation and reduction of a lazy table's rows, in one pass of its engine."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import and_

import numpy as np
import polars as pl

from raiffa.errors import DataError
from raiffa.sufficient import distinct
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.aggregation import Aggregation
from raiffa.sufficient.engines import Table
from raiffa.sufficient.expressions import Expression, Reference
from raiffa.sufficient.formulas.checks import Fault, first_error, table_changed_error
from raiffa.sufficient.formulas.preparation import EXCLUDED, Prepared
from raiffa.sufficient.groups import Groups, starts_a_run
from raiffa.sufficient.kinds import Count, Reducer, Statistic
from raiffa.sufficient.reducers import Segments, Whole
from raiffa.sufficient.rows import (
    Declaration,
    Rule,
    assemble,
    declared,
    finiteness_rule,
    rule_error,
    rules_of,
)
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import Term, folded, is_constant, where

# A row that breaks a rule adds this to the count of missing rows, so that one sum reports both.
_INVALID = 2.0**60


def reduce_table(declaration: Declaration, prepared: Prepared, centred: bool = False) -> Reduction:
    """Check the rows and find each group's statistics, by one grouped query.

    The table is read again only to name a rule that some row breaks, or if the query's cubes turn
    out to need centring, which `centred` then asks of `Aggregation`.
    """
    keys, inputs, tallies = prepared.keys, prepared.inputs, prepared.tallies
    columns = list(inputs.values())
    terms = [Reference(name, is_whole=name in prepared.whole) for name in inputs]
    row = assemble(columns, terms)
    required = [term for c, term in zip(columns, terms, strict=True) if not c.may_be_missing]
    rules: list[Rule] = [finiteness_rule(row, term) for term in required]
    rules += rules_of(declaration, row)
    skip = _skip_term(row.weight, required, rules)
    flagged = prepared.table.select([*keys, *inputs, *tallies], {"skip": skip})

    # Terms whose distinct values are kept act as further keys, and are rolled up afterwards.
    kinds, is_counted = declared(declaration, row), Reference("skip").is_null()
    kept = {
        f"kept{i}": Expression("where", is_counted, term, None)
        for i, term in enumerate(distinct.kept_terms(kinds))
    }
    blanked = {name: Reference(name).only_if(is_counted) for name in inputs}
    counted = flagged.select([*keys, *tallies, "skip"], kept | blanked)
    aggregation = Aggregation(counted, [*keys, *kept], inputs, row.weight, kinds, centred)
    result = aggregation.run(tallies, distinct.MOST_DISTINCT_ROWS + 1 if kept else None)
    if kept:
        distinct.require_few(result.height)
    sums = {name: float(result[name].sum()) for name in ("rows", "skip", *tallies)}
    rows = prepared.account(sums)
    if sums["skip"] >= _INVALID:
        labels = {id(term): column.label for column, term in zip(columns, terms, strict=True)}
        raise _first_rule_error(flagged, rules, labels)

    if EXCLUDED in tallies:
        # Rows that a filter left out have been counted as missing rows of the null group.
        result = result.with_columns(pl.col("rows", "skip") - pl.col(EXCLUDED))
        result = result.filter(pl.col("rows") > 0) if keys or kept else result
    if keys:
        result = result.sort(list(keys), nulls_last=True)
    kinds = aggregation.statistics(result) | {"n_missing": Count(result["skip"].to_numpy())}
    if aggregation.needs_centring:
        return reduce_table(declaration, prepared, centred=True)
    if kept:
        return Reduction(_rolled_up(kinds, result, prepared), rows)
    if not keys:
        return Reduction(Statistics(kinds).at(0), rows)
    return Reduction(Statistics(kinds, Groups(prepared.named_keys(result))), rows)


def _skip_term(weight: Term, required: Sequence[Term], rules: Sequence[Rule]) -> Expression:
    """Null in a row that counts. Else 1 if a value is missing, 0 for no weight, or `_INVALID`."""
    is_counted = folded(and_, [holds for *_, holds in rules])
    if not is_constant(weight):
        is_counted = is_counted & (weight != 0)
    is_complete = folded(and_, [Expression("is_number", term) for term in required])
    if_complete = where(weight == 0, 0.0, _INVALID)
    return Expression("where", is_counted, None, where(is_complete, if_complete, 1.0))


def _rolled_up(
    kinds: Mapping[str, Statistic], cells: pl.DataFrame, prepared: Prepared
) -> Statistics:
    """The statistics of the groups, from those of `cells` that are sorted by group."""
    over: Reducer = Whole(cells.height, 1.0)
    groups = None
    if prepared.keys:
        starts = starts_a_run(cells.select(list(prepared.keys))).arg_true().cast(pl.Int64)
        over = Segments(np.diff(starts.to_numpy(), append=cells.height), 1.0)
        groups = Groups(prepared.named_keys(cells[starts]))
    return Statistics({name: kind.reduce(over) for name, kind in kinds.items()}, groups)


def _first_rule_error(table: Table, rules: Sequence[Rule], labels: Mapping[int, str]) -> DataError:
    """Scan again for the first rule that a row breaks. `labels` names each input, by its id."""
    is_invalid = Reference("skip") > 1
    terms, faults = {}, []
    for i, (subject, requirement, holds) in enumerate(rules):
        # A rule is only safe to compute under this guard, so it is not left to `first_error`.
        terms[f"breaks{i}"] = where(is_invalid, where(holds, 0.0, 1.0), 0.0)
        terms[f"subject{i}"] = subject
        error = partial(rule_error, labels[id(subject)], requirement)
        faults.append(Fault(Reference(f"breaks{i}") > 0, Reference(f"subject{i}"), error))
    return first_error(table.select([], terms), faults) or table_changed_error()
