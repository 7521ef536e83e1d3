"""What a fit remembers of where its rows came from, and how they were read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from raiffa import tables
from raiffa.likelihoods.base import CENSORING
from raiffa.sufficient import Moments, Statistics
from raiffa.sufficient.accounting import RowCounts
from raiffa.sufficient.selection import Selection

if TYPE_CHECKING:
    from raiffa.files.fingerprints import Fingerprint, Partition
    from raiffa.files.sources import Option

# What can stand for the values or a companion in any table: columns, formulas or a constant.
ColumnSpec: TypeAlias = str | float | list[str] | dict[str, str] | Moments


class Reading(NamedTuple):
    """How a table was read, so that `update` can read the next one in the same way.

    Attributes:
        columns: what was given for `values` and for each companion.
        selection: the keys, the filter and the unit.
        options: the options of `File` that were given.
        decimal_marks: those that the files were given, or were found to have.
    """

    columns: Mapping[str, ColumnSpec] = {}
    selection: Selection = Selection()
    options: Mapping[str, "Option"] = {}
    decimal_marks: frozenset[str] = frozenset()

    @property
    def defaults(self) -> Mapping[str, "Option"]:
        """The options of `File` with which to read the next file.

        That file may hold only ambiguous numbers, such as 1.300. So it inherits a decimal comma
        that was found in the earlier files, and no mark if they have had both.
        """
        if len(self.decimal_marks) > 1:
            return {name: value for name, value in self.options.items() if name != "decimal"}
        return {"decimal": ",", **self.options} if "," in self.decimal_marks else self.options

    def is_equivalent_to(self, other: "Reading") -> bool:
        """Whether both would read the next file in the same way."""
        mine, theirs = ((each.columns, each.selection, each.defaults) for each in (self, other))
        return mine == theirs

    def followed_by(self, later: "Reading") -> "Reading":
        """This reading, with any companion, unit or notation that only the later one names.

        The later one's other options, such as its sheet, are not kept. They describe one file, and
        could silently misread the next.
        """
        marks = self.decimal_marks | later.decimal_marks
        if not self.columns and self.selection.where is None:
            return later._replace(options={**later.options, **self.options}, decimal_marks=marks)
        covered = {"weights", *map(canonical_role, self.columns)}
        added = {
            role: v for role, v in later.columns.items() if canonical_role(role) not in covered
        }
        selection = self.selection._replace(unit=self.selection.unit or later.selection.unit)
        notation = {k: v for k, v in later.options.items() if k in ("decimal", "missing")}
        return Reading({**self.columns, **added}, selection, {**notation, **self.options}, marks)

    def columns_with(self, given: Mapping[str, object]) -> dict[str, object]:
        """The values and companions for the next table: those `given`, and the rest as before."""
        replaced = set(map(canonical_role, given))
        kept = {
            role: named
            for role, named in self.columns.items()
            if canonical_role(role) not in replaced
        }
        return {**kept, **given}


@dataclass(eq=False)
class SavedFile:
    """A file that a fit was loaded from, and its checksum when this process last read or wrote it.

    All the fits that descend from one `load` share this record, and `save` keeps it up to date.
    """

    path: Path
    checksum: str


class Provenance(NamedTuple):
    """All that a fit knows of its rows besides their statistics.

    Attributes:
        companions: the companions that any of the rows came with, apart from `weights`.
        rows: the account of the tables that were read. Arrays and files of format 1 have none.
        backend: the kind of frame that results are given in.
        discounted: whether any rows have been discounted.
        fingerprints: those of the files that were counted, whole. See also `sources`.
        group: the keys of a group that was picked out of a fit.
        inputs: the files that were read, which nothing may overwrite.
        repeatable: whether the same reading of those files gives all the rows again.
        loaded: the saved fits that this one descends from.
        uncrossed: for each key in `rows.crossed`, the statistics without its crossed units. Only
            the fit that read the rows has them.
    """

    reading: Reading = Reading()
    companions: frozenset[str] = frozenset()
    rows: RowCounts = RowCounts()
    backend: tables.Backend = "polars"
    discounted: bool = False
    fingerprints: "tuple[Fingerprint, ...]" = ()
    group: "Partition" = ()
    inputs: tuple[Path, ...] = ()
    repeatable: bool = False
    loaded: tuple[SavedFile, ...] = ()
    uncrossed: Mapping[str, Statistics] = {}

    @property
    def censored(self) -> bool:
        """Whether any rows came with censoring."""
        return not self.companions.isdisjoint(CENSORING)

    @property
    def sources(self) -> "tuple[Fingerprint, ...]":
        """The fingerprints, each limited to the rows of `group` if one was picked out."""
        if not self.group:
            return self.fingerprints
        return tuple(each.within(self.group) for each in self.fingerprints)

    def of_group(self, keys: Mapping[str, object]) -> "Provenance":
        """The provenance of one group. The account of rows is not kept by group."""
        group = tuple((name, str(value)) for name, value in keys.items())
        return self._replace(group=group, rows=RowCounts(), repeatable=False, uncrossed={})

    def merge(self, other: "Provenance") -> "Provenance":
        """The provenance of the rows of both."""
        if self is other and not (self.fingerprints or self.rows.read):
            return self
        return Provenance(
            reading=self.reading.followed_by(other.reading),
            companions=self.companions | other.companions,
            rows=self.rows.merge(other.rows),
            backend=self.backend,
            discounted=self.discounted or other.discounted,
            fingerprints=self.sources + other.sources,
            inputs=self.inputs + other.inputs,
            repeatable=(
                self.repeatable
                and other.repeatable
                and self.reading.is_equivalent_to(other.reading)
            ),
            loaded=tuple(dict.fromkeys(self.loaded + other.loaded)),
        )


@cache
def provenance_of_arrays(*roles: str) -> Provenance:
    """The provenance of rows that were given as arrays, with these companions."""
    return Provenance(companions=frozenset(roles) - {"weights"})


# The provenance of arrays with no companions, and of no rows at all.
FROM_ARRAYS = provenance_of_arrays()


def canonical_role(role: str) -> str:
    """The role, or "censoring" for any of the interchangeable ways of giving that."""
    return "censoring" if role in CENSORING else role
