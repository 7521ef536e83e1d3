"""The keys of the groups in a fit, and the pools that they fall into."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import InputError, unknown
from raiffa.sufficient.dense import DenseKeys

if TYPE_CHECKING:
    import polars as pl


class UnknownGroupError(InputError, KeyError):
    """No group has the key that was asked for."""

    __str__ = InputError.__str__


class Groups(Sequence[Hashable]):
    """Distinct keys, sorted with nulls last.

    As a sequence, it holds what `fit[...]` takes: a value for one key column, a tuple for several.
    `groups["name"]` is one column, and `frame` has them all.
    """

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    @classmethod
    def of(cls, keys: pl.DataFrame) -> tuple[Groups, Array]:
        """The distinct rows of `keys`, and the position among them of each row."""
        if (dense := DenseKeys.of(keys)) is not None:
            return cls(dense.distinct()), dense.codes(slice(None))
        index = "+".join([*keys.columns, "row"])  # Longer than any key's name, so unlike them all.
        ordered = keys.with_row_index(index).sort(keys.columns, nulls_last=True)
        order = ordered.drop_in_place(index)
        first = starts_a_run(ordered)
        positions = np.empty(keys.height, dtype=np.intp)
        positions[order.to_numpy()] = first.to_numpy().cumsum() - 1
        return cls(ordered.filter(first)), positions

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.frame.columns)

    def position(self, key: object) -> int:
        """Where the group with this key stands."""
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) != self.frame.width or any(map(np.ndim, parts)):
            raise UnknownGroupError(
                f"a group is named by a value for each of {list(self.names)}, not by {key!r}"
            )
        if parts in self._positions:
            return self._positions[parts]
        # Keys read from text may be numbers in one fit and text in the next.
        written = [tuple(map(str, row)) for row in self._positions]
        if (text := tuple(map(str, parts))) in written:
            return written.index(text)
        raise UnknownGroupError(unknown("group", key, self[:1000]))

    def unite(self, other: Groups) -> tuple[Groups, Array, Array]:
        """The union of the groups, and the positions in it of these and of the other's."""
        import polars as pl

        mine, theirs = self.frame, other.frame.select(self.names)
        for name in self.names:
            mine, theirs = _with_common_type(name, mine, theirs)
        united, positions = Groups.of(pl.concat([mine, theirs], how="vertical_relaxed"))
        return united, positions[: len(self)], positions[len(self) :]

    def pools(self, across: Sequence[str]) -> Pools:
        """Gather the groups that differ only in the keys `across`."""
        for name in across:
            if name not in self.names:
                raise InputError(unknown("key", name, self.names))
        rest = [name for name in self.names if name not in across]
        if not rest:
            return Pools(np.zeros(len(self), dtype=np.intp), None)
        keys, codes = Groups.of(self.frame.select(rest))
        return Pools(codes, keys)

    @cached_property
    def _positions(self) -> dict[tuple[Hashable, ...], int]:
        return {row: position for position, row in enumerate(self.frame.iter_rows())}

    def __len__(self) -> int:
        return self.frame.height

    def __iter__(self) -> Iterator[Hashable]:
        return self.frame.iter_rows() if self.frame.width > 1 else iter(self.frame.to_series())

    @overload
    def __getitem__(self, index: int) -> Hashable: ...
    @overload
    def __getitem__(self, index: slice) -> list[Hashable]: ...
    @overload
    def __getitem__(self, index: str) -> pl.Series: ...
    def __getitem__(self, index: int | slice | str) -> Hashable | list[Hashable] | pl.Series:
        if isinstance(index, str):
            return self.frame[index]
        if isinstance(index, slice):
            return list(Groups(self.frame[index]))
        row = self.frame.row(int(index))
        return row if len(row) > 1 else row[0]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Groups):
            return self is other or self.frame.equals(other.frame)
        return isinstance(other, list | tuple) and list(self) == list(other)

    def __reduce__(self) -> tuple[type[Groups], tuple[pl.DataFrame]]:
        return Groups, (self.frame,)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:8])) + (f", ... {len(self):,} in all" * (len(self) > 8))
        return f"Groups({', '.join(self.names)}: {shown})"


def _with_common_type(
    name: str, mine: pl.DataFrame, theirs: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The keys of two fits, with the column `name` in types that can be concatenated."""
    import polars as pl

    kinds = mine.schema[name], theirs.schema[name]
    if kinds[0] == kinds[1] or pl.Null in kinds or all(kind.is_numeric() for kind in kinds):
        return mine, theirs
    is_naive = [kind.time_zone is None for kind in kinds if isinstance(kind, pl.Datetime)]
    if is_naive in ([True, True], [False, False]):
        # The same instants, whatever the zone and the unit in which each fit met them.
        has_nanoseconds = any(getattr(kind, "time_unit", None) == "ns" for kind in kinds)
        common = pl.Datetime("ns" if has_nanoseconds else "us", None if all(is_naive) else "UTC")
        return mine.cast({name: common}), theirs.cast({name: common})
    if any(kind.is_float() or kind == pl.Datetime for kind in kinds):
        raise InputError(f"key {name!r} is {kinds[0]} in one fit and {kinds[1]} in another")
    return _as_text(mine, theirs[name]), _as_text(theirs, mine[name])


def _as_text(keys: pl.DataFrame, other: pl.Series) -> pl.DataFrame:
    """`keys` with its column of `other`'s name as text. True and false are spelled as there."""
    import polars as pl

    column = keys[other.name].cast(pl.String)
    if keys.schema[other.name] == pl.Boolean:
        column = column.replace({key.lower(): key for key in other.cast(pl.String).drop_nulls()})
    return keys.with_columns(column)


def starts_a_run(keys: pl.DataFrame) -> pl.Series:
    """Whether each row differs from the one before."""
    import polars as pl

    changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    return keys.select(changes | (pl.int_range(pl.len()) == 0)).to_series()


class Pools(NamedTuple):
    """A partition of the groups. `codes` numbers each group's pool, in the order of `keys`.

    `keys` is None for a single pool. A fit with no groups has one pool, and `codes` of shape ().
    """

    codes: Array
    keys: Groups | None

    @property
    def size(self) -> int:
        """The number of pools."""
        return 1 if self.keys is None else len(self.keys)

    def total(self, values: Floats) -> Floats:
        """The sum in each pool of a value for each group: a float for a single pool."""
        if self.keys is None:
            return float(np.sum(values))
        return np.bincount(self.codes, values, self.size)

    def spread(self, values: Floats) -> Floats:
        """For each group, the value of its pool."""
        return values if self.keys is None else np.asarray(values)[self.codes]
