"""The data of every pool, and sums over each pool's groups."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from raiffa._typing import Array
from raiffa.inference.hierarchy.groups import GroupLikelihood, NormalGroups
from raiffa.kernels import NormalInverseGammaKernel
from raiffa.numerics.ragged import Ragged
from raiffa.sufficient import Pools

Groups = TypeVar("Groups", bound=GroupLikelihood)


class PoolData(Generic[Groups]):
    """The distinct `groups` that have data, pool by pool, and how many `copies` there are of each.

    `layout` has a row for each pool, and `predictors` one for each distinct group.
    """

    def __init__(
        self, layout: Ragged, groups: Groups, copies: Array, predictors: Array | None = None
    ) -> None:
        self.layout, self.groups, self.copies = layout, groups, copies
        self.predictors = np.zeros((len(copies), 0)) if predictors is None else predictors
        self.size = len(layout.sizes)

    @classmethod
    def tally(
        cls, groups: Groups, predictors: Array, codes: Array, size: int
    ) -> tuple["PoolData[Groups]", Array]:
        """The data of `size` pools, and each group's position in them: −1 if it has no data."""
        groups = groups.flattened(codes.shape)
        seen = np.flatnonzero(groups.has_data)
        predictors = predictors.reshape(codes.size, predictors.shape[-1])[seen]
        columns = [*predictors.T, *(column[seen] for column in groups.columns)]
        layout, firsts, inverse = distinct(codes.ravel()[seen], size, *columns)
        positions = np.full(codes.size, -1)
        positions[seen] = inverse
        copies = np.bincount(inverse).astype(float)
        data = cls(layout, groups[seen[firsts]], copies, predictors[firsts])
        return data, positions.reshape(codes.shape)

    def where(self, chosen: Array) -> "PoolData[Groups]":
        """The same pools, with only the flagged groups."""
        layout = Ragged.of_sizes(self.layout.sum(chosen))
        return PoolData(layout, self.groups[chosen], self.copies[chosen], self.predictors[chosen])

    def total(self, values: Array | float) -> Array:
        """In each pool, the sum over all its groups of a value for each distinct one."""
        return self.layout.sum(self.copies * values)

    @cached_property
    def centre(self) -> Array:
        """The estimate of z in each pool under complete pooling."""
        if isinstance(self.groups, NormalGroups):
            mean, precision = self.groups.estimate()
            return np.nan_to_num(self.total(precision * mean) / self.total(precision))
        return type(self.groups)(*map(self.total, self.groups.columns)).estimate()[0]

    def sum(self, term: Callable[[Array, Groups], Array], pools: Array, *shape: int) -> Array:
        """For each of `pools`, the sum over its groups of an array of the given shape.

        `term(which, groups)` is given a column of groups, and their pools' places in `pools`.
        """

        def weighted(which: Array, positions: Array) -> Array:
            copies = self.copies[positions].reshape(-1, *[1] * len(shape))
            return np.asarray(copies * term(which, self.groups[positions[:, None]]))

        return self.layout.sum_terms(pools, weighted, shape)


class WithinVariance(NamedTuple):
    """What the rows of each pool tell of a variance that its normal groups share.

    Attributes:
        estimate: the pooled variance, or 1 if no group's rows differ.
        n: the number of rows.
        misfit: their squared deviations from their groups' means, summed, over that estimate.
    """

    estimate: Array
    n: Array
    misfit: Array

    @classmethod
    def of(cls, kernel: NormalInverseGammaKernel, pools: Pools) -> Self:
        """The within-group mean square of a one-way analysis of variance, for each pool."""
        count, groups, squares = (
            np.atleast_1d(pools.total(x)) for x in (kernel.n, kernel.n > 0, kernel.squares)
        )
        estimate = np.where(squares > 0, squares / np.maximum(count - groups, count / 1000), 1.0)
        return cls(estimate, count, squares / estimate)


def distinct(pools: Array, size: int, *columns: Array) -> tuple[Ragged, Array, Array]:
    """Deduplicate the entries within each of `size` pools, by their values in `columns`.

    The result is the layout of the sorted distinct entries, the position of one copy of each, and
    for every entry the number of its distinct one.
    """
    order = np.lexsort((*columns[::-1], pools))
    is_first = np.ones(order.size, dtype=bool)
    is_first[1:] = np.any([np.diff(column[order]) != 0 for column in (pools, *columns)], axis=0)
    inverse = np.empty_like(order)
    inverse[order] = is_first.cumsum() - 1
    return Ragged.of_rows(pools[order[is_first]], size), order[is_first], inverse
