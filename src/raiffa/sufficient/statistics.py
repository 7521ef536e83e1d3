"""All that a fit keeps of its rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import InputError
from raiffa.sufficient.centred import Centred
from raiffa.sufficient.groups import Groups
from raiffa.sufficient.kinds import Statistic

if TYPE_CHECKING:
    from raiffa.sufficient.distinct import RaggedRows


class Statistics(Mapping[str, object]):
    """Named statistics: floats without `groups`, else arrays in their order.

    Three are always there: `n`, the total weight of the rows; `n_missing`, the number of rows
    skipped; and `log_base`, the part of the rows' log density that is free of the parameters.
    """

    __slots__ = ("groups", "kinds")

    def __init__(self, kinds: dict[str, Statistic], groups: Groups | None = None) -> None:
        self.kinds = kinds
        self.groups = groups

    def merge(self, other: "Statistics") -> "Statistics":
        """The statistics of the rows of both. A group or a statistic may be absent from one."""
        if self.groups is not None or other.groups is not None:
            mine = self._with_groups_if_empty(other.groups)
            theirs = other._with_groups_if_empty(self.groups)
            self, other = mine._aligned(theirs)
        kinds = dict(self.kinds)
        for name, kind in other.kinds.items():
            kinds[name] = kinds[name].merge(kind) if name in kinds else kind
        return Statistics(kinds, self.groups)

    def _aligned(self, other: "Statistics") -> tuple["Statistics", "Statistics"]:
        """These statistics and the other's, each extended to the union of their groups."""
        if set(self.key_names) != set(other.key_names):
            raise InputError(
                f"cannot merge rows grouped by {list(self.key_names) or 'nothing'} "
                f"with rows grouped by {list(other.key_names) or 'nothing'}"
            )
        if self.groups is None or other.groups is None or self.groups == other.groups:
            return self, other
        groups, here, there = self.groups.unite(other.groups)
        return self.placed(here, groups), other.placed(there, groups)

    def _with_groups_if_empty(self, groups: Groups | None) -> "Statistics":
        """The statistics of no rows, as a prior alone has, can be merged with any groups."""
        if groups is None or self.groups is not None or self["n"] or self["n_missing"]:
            return self
        return self.placed(np.arange(0), groups)

    def placed(self, positions: Array, groups: Groups) -> "Statistics":
        """These groups at `positions` among `groups`, the rest of which have no rows."""

        def place(kind: Statistic) -> Statistic:
            def widen(part: Floats) -> Array:
                wide = np.full(len(groups), kind.empty)
                wide[positions] = part
                return wide

            return kind.map(widen)

        return Statistics({name: place(kind) for name, kind in self.kinds.items()}, groups)

    def scaled(self, factor: Floats) -> "Statistics":
        """The statistics of the same rows, with their weights multiplied by `factor`."""
        kinds = {name: kind.scaled(factor) for name, kind in self.kinds.items()}
        return Statistics(kinds | {"n_missing": self.kinds["n_missing"]}, self.groups)

    def map(self, function: Callable[..., Floats], groups: Groups | None = None) -> "Statistics":
        """Apply `function` to every column, which gives the statistics of `groups`."""
        return Statistics({name: kind.map(function) for name, kind in self.kinds.items()}, groups)

    def at(self, position: int) -> "Statistics":
        """The statistics of one group, as floats."""
        return self.map(lambda part: float(np.asarray(part)[position]))

    def columns(self) -> dict[str, Floats]:
        """Every part of every statistic, as the columns of a table."""
        return {
            name + suffix: part
            for name, kind in self.kinds.items()
            for suffix, part in kind.parts().items()
        }

    def with_columns(self, columns: Mapping[str, Floats], groups: Groups | None) -> "Statistics":
        """The same kinds of statistic, with the values in a table such as `columns` gives."""
        kinds = {
            name: kind.with_parts([columns[name + suffix] for suffix in kind.parts()])
            for name, kind in self.kinds.items()
        }
        return Statistics(kinds, groups)

    @property
    def lacking(self) -> list[str]:
        """The statistics that are unknown for some rows, and so are NaN in those rows' groups.

        A saved fit lacks any that were added later, and `Moments` lack those that need the rows.
        """
        return [
            name
            for name, kind in self.kinds.items()
            if any(np.isnan(part).any() for part in kind.parts().values())
        ]

    @property
    def key_names(self) -> tuple[str, ...]:
        return () if self.groups is None else self.groups.names

    # By convention, centred moments are named "x", and distinct rows "rows".
    @overload
    def __getitem__(self, name: Literal["x"]) -> Centred: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, name: Literal["rows"]) -> "RaggedRows": ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, name: str) -> Floats: ...
    def __getitem__(self, name: str) -> object:
        return self.kinds[name].value

    def __iter__(self) -> Iterator[str]:
        return iter(self.kinds)

    def __len__(self) -> int:
        return len(self.kinds)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Statistics):
            return NotImplemented
        mine, theirs = self.columns(), other.columns()
        return (self.groups, mine.keys()) == (other.groups, theirs.keys()) and all(
            np.array_equal(part, theirs[name], equal_nan=True) for name, part in mine.items()
        )

    def __repr__(self) -> str:
        return f"Statistics({', '.join(f'{name}={value}' for name, value in self.items())})"
