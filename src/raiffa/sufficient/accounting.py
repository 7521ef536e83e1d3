"""The account of a table's rows: how many were read, and how many were left out and why."""

from collections import Counter
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from raiffa.sufficient.statistics import Statistics

FILTERED = "filtered"
NO_UNIT = "no unit"
# The start of the warning that a table seems to need `unit=`.
NOT_INDEPENDENT = "The rows were counted as independent"


class RowCounts(NamedTuple):
    """What became of the rows of `data=`, beyond the `n` and `n_missing` of each group.

    Attributes:
        read: the rows of the table, before any filter. Lines around the table are not among them.
        left_out: how many rows or lines were left out, for each reason that applied to any.
        warnings: sentences about rows that were counted, but perhaps should not have been.
        crossed: for each key that has any, the units that were seen with several of its values.
    """

    read: int = 0
    left_out: Mapping[str, int] = MappingProxyType({})
    warnings: tuple[str, ...] = ()
    crossed: Mapping[str, int] = MappingProxyType({})

    def merge(self, other: "RowCounts") -> "RowCounts":
        """The account of the rows of both."""
        left_out = dict(Counter(self.left_out) + Counter(other.left_out))
        crossed = dict(Counter(self.crossed) + Counter(other.crossed))
        warnings = tuple(dict.fromkeys(self.warnings + other.warnings))
        return RowCounts(self.read + other.read, left_out, warnings, crossed)

    def __reduce__(self) -> tuple[type["RowCounts"], tuple[object, ...]]:
        return RowCounts, (self.read, dict(self.left_out), self.warnings, dict(self.crossed))


class Reduction(NamedTuple):
    """The statistics of some rows, the account of them, and the decimal marks of their files.

    Attributes:
        uncrossed: for each key in `rows.crossed`, the statistics without its crossed units.
    """

    statistics: Statistics
    rows: RowCounts = RowCounts()
    decimal_marks: frozenset[str] = frozenset()
    uncrossed: Mapping[str, Statistics] = {}

    def with_warnings(self, warnings: tuple[str, ...]) -> "Reduction":
        """This reduction, with further warnings in its account."""
        if not warnings:
            return self
        return self._replace(rows=self.rows.merge(RowCounts(warnings=warnings)))
