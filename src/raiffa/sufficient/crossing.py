"""Crossed units: those that were seen with several values of a key, such as a user in two arms.

The roll-up gives such a unit a row in each of its groups. A fit counts them all, but a comparison
across that key must leave them out. So the query has one further key, whose bit i is set in the
rows of a unit that is crossed in key i, and the groups are merged over it afterwards.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.engines.base import Table, min_max_count
from raiffa.sufficient.expressions import Expression, Reference, Term
from raiffa.sufficient.groups import Groups
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import folded, where


class Crossing(NamedTuple):
    """What a unit's other rows show of one key.

    Attributes:
        is_crossed: true if the row has a value of the key, and the unit has another.
        share: 1 over the number of the unit's rows that have a value, so that it counts once.
    """

    is_crossed: Expression
    share: Term


def with_crossings(
    table: Table, unit: Sequence[str], labels: Mapping[str, Expression]
) -> tuple[Table, dict[str, Crossing]]:
    """The rolled-up `table` with what gives the `Crossing` of each label. A null is no label."""
    terms, crossings = {}, {}
    for name, label in labels.items():
        terms[column := f"{name}_label"] = label
        least, greatest, n_labelled = (Reference(total) for total, _, _ in min_max_count([column]))
        # The inner test is then made only in the few rows that pass the outer one.
        is_crossed = (~label.is_null()).only_if(least != greatest)
        share = 1.0 / where(n_labelled > 1.0, Expression("to_number", n_labelled), 1.0)
        crossings[name] = Crossing(is_crossed, share)
    return table.with_repeats(unit, terms), crossings


def crossing_bits(crossings: Sequence[Crossing]) -> Expression:
    """The extra key: a number whose bit i is set where `crossings[i]` is crossed."""
    bits = [Expression("where", each.is_crossed, 2.0**i, 0.0) for i, each in enumerate(crossings)]
    return folded(add, bits)


def merged_over_crossings(reduction: Reduction, keys: Sequence[str]) -> Reduction:
    """The reduction without its last key, which has the `crossing_bits` of these `keys`."""
    cells = reduction.statistics
    assert cells.groups is not None
    *names, last = cells.groups.names
    frame, bits = cells.groups.frame.select(names), cells.groups[last].to_numpy()
    if not bits.any():
        return reduction._replace(statistics=Statistics(cells.kinds, Groups(frame)))
    groups, positions = Groups.of(frame)

    def of_cells(chosen: Array) -> Statistics:
        return cells.map(lambda part: part[chosen]).placed(positions[chosen], groups)

    by_bits = {value: of_cells(bits == value) for value in np.union1d(0, bits).tolist()}

    def without_bit(i: int) -> Statistics:
        kept = [statistics for value, statistics in by_bits.items() if not value & (1 << i)]
        return reduce(Statistics.merge, kept)

    uncrossed = {key: without_bit(i) for i, key in enumerate(keys) if key in reduction.rows.crossed}
    statistics = reduce(Statistics.merge, by_bits.values())
    return reduction._replace(statistics=statistics, uncrossed=uncrossed)
