"""The kinds of statistic: sums and extremes. `centred` has the moments.

A likelihood wraps each row term in a kind, which makes it the statistic of that one row. The kind
knows how such statistics combine: over all rows (`reduce`) and two at a time (`merge`).

A *rough* statistic only serves to check the model or to complete the evidence. No posterior depends
on it, so it is summed without compensation for rounding, and it may overflow or be unknown.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from math import isqrt
from operator import add
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, Self, cast

import numpy as np

from raiffa._typing import Floats
from raiffa.sufficient.terms import Condition, Factors, Term, times, where

if TYPE_CHECKING:
    from raiffa.sufficient.centred import Centred


class Centring(NamedTuple):
    """The result of the corrected two-pass algorithm for the moments of some terms.

    Attributes:
        weight: the total weight.
        shifts: each term's mean from the first pass, which has rounding error.
        corrections: the mean deviation from each shift. Added to it, this gives the exact mean.
        products: for each of the terms' `pairs`, the sum of products of deviations from the means.
    """

    weight: Floats
    shifts: Sequence[Floats]
    corrections: Sequence[Floats]
    products: Sequence[Floats]


class Reducer(Protocol):
    """Totals over weighted rows, as some engine computes them."""

    def sum(self, term: Term, *, compensated: bool = True) -> Floats:
        """The weighted sum. If `compensated`, its rounding error does not grow with the rows."""

    def dot(self, first: Term, second: Term) -> Floats:
        """The weighted sum of a product, without compensation."""
        return self.sum(times(first, second), compensated=False)

    def maximum(self, term: Term) -> Floats:
        """The largest value, which is −inf for no rows."""

    def centre(self, weight: Term, terms: Sequence[Term]) -> Centring:
        """The moments of the terms, where `weight` multiplies each row's own."""

    def cubes(self, term: Term, moments: "Centred") -> Floats:
        """The sum of a term's cubed deviations, given the `moments` just found for it."""

    def distinct(self, weight: Term, terms: Sequence[Term]) -> Sequence[Floats]:
        """A column of distinct rows for each term, then their weights, then each group's count."""


class Statistic:
    """A value for each group, held as a few named parts.

    Attributes:
        empty: the value of each part for a group that has no rows.
        is_rough: whether no posterior depends on it, so that it may overflow or be unknown.
    """

    __slots__ = ()

    empty: ClassVar[float] = 0.0
    is_rough: ClassVar[bool] = False

    @property
    def value(self) -> object:
        """What a likelihood reads, as `statistics[name]`."""
        raise NotImplementedError

    def parts(self) -> dict[str, Floats]:
        """Each part, under the suffix that its column takes in a table."""
        raise NotImplementedError

    def with_parts(self, parts: Sequence[Term]) -> Self:
        """The same kind of statistic, from parts in the order of `parts`."""
        raise NotImplementedError

    def reduce(self, over: Reducer) -> Self:
        """The statistic of each group, from this one, whose parts are the terms of each row."""
        raise NotImplementedError

    def merge(self, other: Self) -> Self:
        """The statistic of the rows of both, which have the same groups."""
        raise NotImplementedError

    def scaled(self, factor: Floats) -> Self:
        """The statistic of the same rows, with their weights multiplied by `factor`."""
        raise NotImplementedError

    def overflows(self) -> bool:
        """Whether a part that a posterior depends on is not finite."""
        return not (self.is_rough or all(map(all_finite, self.parts().values())))

    def only(self, condition: Condition) -> "Statistic":
        """The statistic of one row, which is that of no rows unless `condition` holds there."""
        return self.map(lambda term: where(condition, term, self.empty))

    def map(self, function: Callable[[Floats], Term]) -> Self:
        """The same kind of statistic, with `function` applied to each part."""
        return self.with_parts([function(part) for part in self.parts().values()])


class _Single(Statistic):
    """A statistic of one part."""

    __slots__ = ("value",)

    value: Floats

    def __init__(self, value: Term) -> None:
        self.value = value  # type: ignore[assignment]  # `as_part`, without the cost of a call

    def parts(self) -> dict[str, Floats]:
        return {"": self.value}

    def with_parts(self, parts: Sequence[Term]) -> Self:
        return type(self)(*parts)


class Sum(_Single):
    """The weighted sum of a term, kept free of rounding error that grows with the rows."""

    __slots__ = ()

    compensated: ClassVar[bool] = True

    def reduce(self, over: Reducer) -> Self:
        return type(self)(over.sum(self.value, compensated=self.compensated))

    def merge(self, other: Self) -> Self:
        return type(self)(self.value + other.value)

    def scaled(self, factor: Floats) -> Self:
        return type(self)(self.value * factor)

    def overflows(self) -> bool:
        return not (self.is_rough or all_finite(self.value))


class Count(Sum):
    """A sum of whole numbers, which is exact without compensation."""

    __slots__ = ()

    compensated = False


class RoughSum(Sum):
    """A sum that no posterior depends on, and that is therefore not compensated."""

    __slots__ = ()

    compensated = False
    is_rough = True


class Products(Statistic):
    """The rough sums of the products of some terms, one for each of their `pairs`.

    Likelihoods keep them for the terms of a row's score, to estimate the dispersion. A product may
    be given as a pair of factors, which arrays then sum by one dot product.
    """

    __slots__ = ("_products",)

    is_rough = True

    def __init__(self, *products: Term | Factors) -> None:
        self._products = products

    @classmethod
    def of(cls, *terms: Term) -> Self:
        """The products of one row's terms."""
        return cls(*[(terms[i], terms[j]) for i, j in pairs(len(terms))])

    @property
    def sums(self) -> tuple[Floats, ...]:
        return tuple(as_part(times(*p) if isinstance(p, tuple) else p) for p in self._products)

    @property
    def value(self) -> tuple[Floats, ...]:
        return self.sums

    def parts(self) -> dict[str, Floats]:
        size = isqrt(2 * len(self._products))
        return {f"[{i},{j}]": total for (i, j), total in zip(pairs(size), self.sums, strict=True)}

    def with_parts(self, parts: Sequence[Term]) -> Self:
        return type(self)(*parts)

    def reduce(self, over: Reducer) -> Self:
        factors = (p if isinstance(p, tuple) else (p, 1.0) for p in self._products)
        return type(self)(*[over.dot(*pair) for pair in factors])

    def merge(self, other: Self) -> Self:
        return type(self)(*map(add, self.sums, other.sums))

    def scaled(self, factor: Floats) -> Self:
        return type(self)(*[total * factor for total in self.sums])


class Maximum(_Single):
    """The largest value of a term. For the smallest, negate the term."""

    __slots__ = ()

    empty = -np.inf

    def reduce(self, over: Reducer) -> Self:
        return type(self)(over.maximum(self.value))

    def merge(self, other: Self) -> Self:
        return type(self)(np.maximum(self.value, other.value))

    def scaled(self, factor: Floats) -> Self:
        return self

    def overflows(self) -> bool:
        return False


def all_finite(part: Floats) -> bool:
    """Whether a number, or each of an array, is finite."""
    return math.isfinite(part) if isinstance(part, float) else bool(np.isfinite(part).all())


def as_part(term: Term) -> Floats:
    """A term, typed as numbers. A part may be an expression, but is only read once reduced."""
    return cast("Floats", term)


@cache
def pairs(size: int) -> Sequence[tuple[int, int]]:
    """The positions in the lower triangle of a matrix, row by row."""
    return tuple((i, j) for i in range(size) for j in range(i + 1))
