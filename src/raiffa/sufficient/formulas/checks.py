"""Checks on the values of formulas.

The main query counts the rows that fail any check. Only if there are some does a second query find
out which check they fail.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import or_
from typing import NamedTuple

from raiffa.errors import DataError
from raiffa.sufficient.engines import Table, Total
from raiffa.sufficient.expressions import Expression, Operand, Reference
from raiffa.sufficient.terms import folded

# Nearly every literal is met within this many rows.
_FIRST_ROWS = 20_000


class Fault(NamedTuple):
    """A reason to refuse rows.

    Attributes:
        condition: true in the rows that have it.
        example: the value to show from such a row.
        error: the error, given the number of such rows and one example.
    """

    condition: Expression
    example: Operand
    error: Callable[[int, object], DataError]

    def within(self, rows: Expression) -> "Fault":
        """The same fault, excused outside `rows`."""
        return self._replace(condition=rows & self.condition)


class TextMatch(NamedTuple):
    """A comparison of some text, which messages call `label`, with a literal."""

    subject: Expression
    label: str
    literal: str


class Checks(NamedTuple):
    """The checks on the rows of `table`. Their tallies' names begin with `prefix`."""

    table: Table
    faults: Sequence[Fault]
    matches: Sequence[TextMatch]
    prefix: str

    def tallies(self) -> dict[str, Operand]:
        """The columns to sum: the rows at fault, and those that equal each literal."""
        conditions = {
            f"{self.prefix}_equal{i}": match.subject == match.literal
            for i, match in enumerate(self.matches)
        }
        if self.faults:
            at_fault = folded(or_, [fault.condition for fault in self.faults])
            conditions[f"{self.prefix}_faults"] = at_fault
        return {name: count_of(condition) for name, condition in conditions.items()}

    def enforce(self, sums: Mapping[str, float]) -> None:
        """Raise the first error that the sums of the `tallies` point to."""
        faults = [*map(_near_miss, self._absent(sums))]
        has_faults = bool(self.faults and sums[f"{self.prefix}_faults"])
        if has_faults:
            faults += self.faults
        if faults and (error := first_error(self.table, faults)):
            raise error
        if has_faults:
            raise table_changed_error()

    def enforce_now(self) -> int:
        """Make the checks by queries of their own, and give the table's number of rows."""
        sums = self._sums(self.table.head(_FIRST_ROWS))
        if sums["rows"] == _FIRST_ROWS:
            self = self._replace(matches=self._absent(sums))
            sums = self._sums(self.table)
        self.enforce(sums)
        return int(sums["rows"])

    def _absent(self, sums: Mapping[str, float]) -> list[TextMatch]:
        """The comparisons whose literal no row equals."""
        return [m for i, m in enumerate(self.matches) if not sums[f"{self.prefix}_equal{i}"]]

    def _sums(self, table: Table) -> dict[str, float]:
        tallies = self.tallies()
        table = table.select_shared([], tallies) if tallies else table
        totals = {name: Total("sum", Reference(name)) for name in tallies}
        return table.aggregate([], totals).collect().row(0, named=True)


def count_of(condition: Expression) -> Expression:
    """A term whose sum counts the rows in which `condition` holds. A cast needs no branch."""
    return Expression("to_number", condition)


def first_error(table: Table, faults: Sequence[Fault]) -> DataError | None:
    """Scan for the first of the faults that any row has."""
    terms: dict[str, Operand] = {}
    totals = {}
    for i, fault in enumerate(faults):
        terms[f"count{i}"] = count_of(fault.condition)
        terms[f"example{i}"] = Expression("where", fault.condition, fault.example, None)
        totals[f"count{i}"] = Total("sum", Reference(f"count{i}"))
        totals[f"example{i}"] = Total("min", Reference(f"example{i}"))
    found = table.select_shared([], terms).aggregate([], totals).collect().row(0, named=True)
    for i, fault in enumerate(faults):
        if found[f"count{i}"]:
            return fault.error(int(found[f"count{i}"]), found[f"example{i}"])
    return None


def table_changed_error() -> DataError:
    """The error for a fault that a second scan does not find again."""
    return DataError("some rows are impossible, but the table changed before they could be named")


def _near_miss(match: TextMatch) -> Fault:
    """The fault of rows whose text differs from the literal only in case or spaces."""

    def error(rows: int, example: object) -> DataError:
        return DataError(
            f"{match.label} is never {match.literal!r}, but it is {example!r}, which differs only "
            "in case or spaces: write the value as the data have it"
        )

    subject, literal = (
        Expression("lower", Expression("without_spaces", text))
        for text in (match.subject, match.literal)
    )
    return Fault(subject == literal, match.subject, error)
