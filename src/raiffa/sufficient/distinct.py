"""The statistic of a model that has no sufficient one: each group's distinct rows, with weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import DataError
from raiffa.sufficient.kinds import Reducer, Statistic
from raiffa.sufficient.terms import Condition, Term, indicator, where

# The most distinct rows in all the groups of a fit together. Memory and time follow their number.
MOST_DISTINCT_ROWS = 1_000_000
# Up to this many rows, sorting them takes less time than starting a query does.
_FEW_ROWS = 2_000


class TooManyRowsError(DataError):
    """More distinct rows than a fit may keep."""


class RaggedRows(NamedTuple):
    """The rows of all the groups, one group after another, and sorted within each.

    Group g has the rows from `offsets[g]` up to `offsets[g + 1]`, and may have none. A fit without
    groups has one. Every weight is positive.
    """

    columns: Mapping[str, Array]
    weights: Array
    offsets: Array

    def group_index(self) -> Array:
        """The position of each row's group."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def total(self, values: Floats) -> Array:
        """For each group, the weighted sum of `values`, which has the rows along its last axis."""
        weighted, filled = self.weights * values, np.diff(self.offsets) > 0
        totals = np.zeros((*weighted.shape[:-1], len(filled)))
        totals[..., filled] = np.add.reduceat(weighted, self.offsets[:-1][filled], axis=-1)
        return totals


class DistinctRows(Statistic):
    """The distinct values that some named terms take together, and the total weight of each.

    A likelihood declares the terms, none of which may be NaN, and reads the result as `RaggedRows`.

    >>> from raiffa.sufficient.reducers import Whole
    >>> rows = DistinctRows({"x": np.array([5.0, 2.0, 5.0])}).reduce(Whole(3, 1.0)).value
    >>> rows.columns["x"], rows.weights
    (array([2., 5.]), array([1., 2.]))

    Attributes:
        weights: what multiplies each row's own weight.
        sizes: the number of rows in each group.
    """

    __slots__ = ("columns", "sizes", "weights")

    # The position that stands, in `map`, for a group that has no rows.
    empty = -1.0

    def __init__(self, columns: Mapping[str, Term], weights: Term = 1.0, sizes: Term = 1) -> None:
        self.columns, self.weights, self.sizes = columns, weights, sizes

    @property
    def value(self) -> RaggedRows:
        weights, sizes = _doubles(self.weights), _doubles(self.sizes).astype(np.intp)
        columns = {name: _doubles(column) for name, column in self.columns.items()}
        if not weights.all():
            # A row that `only` left out, or one that `scaled` took below the smallest double.
            kept = weights != 0
            sizes = np.bincount(np.repeat(np.arange(len(sizes)), sizes)[kept], minlength=len(sizes))
            columns, weights = {name: x[kept] for name, x in columns.items()}, weights[kept]
        return RaggedRows(columns, weights, np.concatenate([[0], np.cumsum(sizes)]))

    def parts(self) -> dict[str, Floats]:
        """The columns and the weights have an entry for each row, and `sizes` for each group."""
        columns = {f"[{name}]": column for name, column in self.columns.items()}
        parts = {**columns, ".weights": self.weights, ".sizes": self.sizes}
        return {suffix: _doubles(part) for suffix, part in parts.items()}

    def with_parts(self, parts: Sequence[Term]) -> Self:
        *columns, weights, sizes = parts
        return type(self)(dict(zip(self.columns, columns, strict=True)), weights, _doubles(sizes))

    def reduce(self, over: Reducer) -> Self:
        return self.with_parts(over.distinct(self.weights, list(self.columns.values())))

    def merge(self, other: Self) -> Self:
        both = self.value, other.value
        columns = [np.concatenate([rows.columns[name] for rows in both]) for name in self.columns]
        weights = np.concatenate([rows.weights for rows in both])
        groups = np.concatenate([rows.group_index() for rows in both])
        return self.with_parts(tally(columns, weights, groups, len(both[0].offsets) - 1))

    def scaled(self, factor: Floats) -> Self:
        if np.ndim(factor):
            factor = np.repeat(factor, _doubles(self.sizes).astype(np.intp))
        return type(self)(self.columns, self.weights * factor, self.sizes)

    def overflows(self) -> bool:
        return False

    def only(self, condition: Condition) -> Self:
        columns = {name: where(condition, term, 0.0) for name, term in self.columns.items()}
        return type(self)(columns, self.weights * indicator(condition))

    def map(self, function: Callable[[Floats], Term]) -> Self:
        """The groups that `function` selects or reorders, which is all that it may do.

        It is applied to the groups' positions, and gives `empty` for a new group with no rows.
        """
        columns, weights, offsets = self.value
        picks = _doubles(function(np.arange(len(offsets) - 1.0))).astype(np.intp)
        sizes = np.append(np.diff(offsets), 0)[picks]
        # Each row lies as far past its group's old start as past its new one.
        rows = np.arange(sizes.sum()) + np.repeat(offsets[picks] - (sizes.cumsum() - sizes), sizes)
        return type(self)({name: x[rows] for name, x in columns.items()}, weights[rows], sizes)


def tally(columns: Sequence[Array], weights: Array, groups: Array, size: int) -> list[Floats]:
    """The parts of `DistinctRows`, for weighted rows that are numbered by `size` groups."""
    if 0 < len(weights) <= _FEW_ROWS:
        return _tally_few(columns, weights, groups, size)
    import polars as pl

    # Adding zero makes −0 and 0 one value.
    keys = {"group": groups} | {f"column{i}": column + 0.0 for i, column in enumerate(columns)}
    rows = pl.LazyFrame(keys | {"weight": weights}).filter(pl.col("weight") != 0)
    found = rows.group_by(*keys).agg(pl.col("weight").sum()).collect(engine="in-memory")
    require_few(found.height)
    found_groups, *parts = (column.to_numpy() for column in found.sort(*keys))
    return [*parts, np.bincount(found_groups, minlength=size).astype(float)]


def _tally_few(columns: Sequence[Array], weights: Array, groups: Array, size: int) -> list[Floats]:
    """`tally` by a sort in NumPy."""
    keys = np.array([groups, *columns], dtype=float)[:, weights != 0] + 0.0
    order = np.lexsort(keys[::-1])
    keys = keys[:, order]
    firsts = np.flatnonzero(np.append(keys.size > 0, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    require_few(len(firsts))
    totals = np.add.reduceat(weights[weights != 0][order], firsts)
    sizes = np.bincount(keys[0, firsts].astype(np.intp), minlength=size)
    return [*keys[1:, firsts], totals, sizes.astype(float)]


def require_few(distinct: int) -> None:
    """Refuse more than `MOST_DISTINCT_ROWS`."""
    if distinct > MOST_DISTINCT_ROWS:
        raise TooManyRowsError(
            f"this model keeps each group's distinct rows, and there are over "
            f"{MOST_DISTINCT_ROWS:,} in all: round the values to the digits that matter, as in "
            '"floor(x * 100 + 0.5) / 100", or fit fewer groups at a time'
        )


def kept_terms(kinds: Mapping[str, Statistic]) -> list[Term]:
    """The terms whose distinct values any of these statistics keep."""
    kept = (kind for kind in kinds.values() if isinstance(kind, DistinctRows))
    return [term for kind in kept for term in kind.columns.values()]


def _doubles(values: Term) -> Array:
    return np.atleast_1d(np.asarray(values, dtype=float))
