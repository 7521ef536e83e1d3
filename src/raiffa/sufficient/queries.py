"""Validation and reduction of a lazy table's rows, in one pass of its engine."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import and_

import polars as pl

from raiffa.errors import DataError
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.aggregation import Aggregation
from raiffa.sufficient.engines import Table
from raiffa.sufficient.expressions import Expression, Reference
from raiffa.sufficient.formulas.checks import Fault, changed, first_error
from raiffa.sufficient.formulas.preparation import EXCLUDED, Prepared
from raiffa.sufficient.groups import Groups
from raiffa.sufficient.kinds import Count
from raiffa.sufficient.rows import Declaration, Rule, assemble, broken, declared, rules_of
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import folded, is_constant, is_finite, where

# A broken row adds this to the count of missing ones, so a clean table pays for one sum only.
_BROKEN = 2.0**60


def reduce_table(declaration: Declaration, prepared: Prepared) -> Reduction:
    """The statistics of each group."""
    table, keys, inputs, tallies, _ = prepared
    columns, terms = list(inputs.values()), [Reference(name) for name in inputs]
    row = assemble(columns, terms)
    required = [term for c, term in zip(columns, terms, strict=True) if not c.may_be_missing]
    rules: list[Rule] = [(term, "finite", is_finite(term)) for term in required]
    rules += rules_of(declaration, row)

    counts = folded(and_, [holds for *_, holds in rules])
    penalty = where(row.weight == 0, 0.0, _BROKEN)
    if not is_constant(row.weight):
        counts = counts & (row.weight != 0)
    present = folded(and_, [Expression("is_number", term) for term in required])
    skip = Expression("where", counts, None, where(present, penalty, 1.0))
    flagged = table.select([*keys, *inputs, *tallies], {"skip": skip})

    aggregation = Aggregation(flagged, list(keys), row.weight, declared(declaration, row))
    result = aggregation.run(tallies)
    sums = {name: float(result[name].sum()) for name in ("rows", "skip", *tallies)}
    rows = prepared.account(sums)
    if sums["skip"] >= _BROKEN:
        labels = {id(term): column.label for column, term in zip(columns, terms, strict=True)}
        raise _first_broken(flagged, rules, labels)

    if EXCLUDED in tallies:
        result = result.with_columns(pl.col("rows", "skip") - pl.col(EXCLUDED))
        result = result.filter(pl.col("rows") > 0) if keys else result
    if keys:
        result = result.sort(list(keys), nulls_last=True)
    kinds = aggregation.statistics(result) | {"n_missing": Count(result["skip"].to_numpy())}
    if not keys:
        return Reduction(Statistics(kinds).at(0), rows)
    return Reduction(Statistics(kinds, Groups(prepared.named_keys(result))), rows)


def _first_broken(table: Table, rules: Sequence[Rule], labels: Mapping[int, str]) -> DataError:
    """Scan again, now that something is known to be wrong, to say what."""
    is_broken = Reference("skip") > 1
    terms, faults = {}, []
    for i, (subject, requirement, holds) in enumerate(rules):
        # A rule is only safe to compute under this guard, so it is not left to `first_error`.
        terms[f"breaks{i}"] = where(is_broken, where(holds, 0.0, 1.0), 0.0)
        terms[f"subject{i}"] = subject
        error = partial(broken, labels[id(subject)], requirement)
        faults.append(Fault(Reference(f"breaks{i}") > 0, Reference(f"subject{i}"), error))
    return first_error(table.select([], terms), faults) or changed()
