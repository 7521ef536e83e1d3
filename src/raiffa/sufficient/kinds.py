"""The kinds of statistic: sums, extremes and centred moments.

A likelihood wraps each row term in a kind, which makes it the statistic of that one row. The kind
knows how such statistics combine: over all rows (`reduce`) and two at a time (`merge`).
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cache
from math import isqrt
from operator import add
from typing import ClassVar, Protocol, Self, TypeAlias, cast

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet, select
from raiffa.sufficient.terms import Condition, Factors, Term, is_constant, times, where

Centring: TypeAlias = tuple[Floats, Sequence[Floats], Sequence[Floats], Sequence[Floats]]


class Reducer(Protocol):
    """Totals over weighted rows, as some engine computes them."""

    def sum(self, term: Term, *, compensated: bool = True) -> Floats: ...

    def dot(self, first: Term, second: Term) -> Floats:
        """The rough sum of a product."""
        return self.sum(times(first, second), compensated=False)

    def maximum(self, term: Term) -> Floats: ...

    def centre(self, weight: Term, terms: Sequence[Term]) -> Centring:
        """The total weight, rough means, their errors, and each pair's centred sum of products."""

    def cubes(self, term: Term, moments: "Centred") -> Floats:
        """The sum of a term's cubed deviations, given the `moments` just found for it."""

    def distinct(self, weight: Term, terms: Sequence[Term]) -> Sequence[Floats]:
        """The distinct rows of the terms, column by column; their weights; each group's number."""


class Statistic:
    """A value for each group, held as a few named parts.

    Attributes:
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
        raise NotImplementedError

    def merge(self, other: Self) -> Self:
        raise NotImplementedError

    def scaled(self, factor: Floats) -> Self:
        """The statistic of the same rows, with their weights multiplied by `factor`."""
        raise NotImplementedError

    def overflows(self) -> bool:
        """Whether a part that a posterior depends on is not finite."""
        return not (self.is_rough or all(map(_is_finite, self.parts().values())))

    def only(self, condition: Condition) -> "Statistic":
        """The statistic of one row, which is that of no rows unless `condition` holds there."""
        return self.map(lambda term: where(condition, term, self.empty))

    def map(self, function: Callable[[Floats], Term]) -> Self:
        return self.with_parts([function(part) for part in self.parts().values()])


class _Single(Statistic):
    __slots__ = ("value",)

    value: Floats

    def __init__(self, value: Term) -> None:
        self.value = value  # type: ignore[assignment]  # `_part`, without the cost of a call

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
        return not (self.is_rough or _is_finite(self.value))


class Count(Sum):
    """A sum of whole numbers, which is exact without care."""

    __slots__ = ()

    compensated = False


class RoughSum(Sum):
    """A sum that no posterior depends on, and so is not worth the cost of care."""

    __slots__ = ()

    compensated = False
    is_rough = True


class Products(Statistic):
    """The rough sums of the products of some terms, one for each of their `pairs`.

    Those of the terms that make a row's score give the dispersion. A row may give a product as its
    two factors, which spares arrays a pass.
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
        return tuple(_part(times(*p) if isinstance(p, tuple) else p) for p in self._products)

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


class Centred(Statistic):
    """The total weight, the means and the centred sums of products of one or more terms.

    `weight` multiplies the row's own. `products` has one entry for each of `pairs`; it is zero for
    a row that is one observation. Raw sums of squares would lose the variance to a large mean.

    Several terms also keep `remainders`: what rounding has cut from each mean. A merge would pass
    that error to the products, where collinearity magnifies it.
    """

    __slots__ = ("means", "products", "remainders", "weight")

    def __init__(
        self,
        *means: Term,
        weight: Term = 1.0,
        products: Sequence[Term] = (),
        remainders: Sequence[Term] = (),
    ) -> None:
        self.weight, self.means = _part(weight), tuple(map(_part, means))
        self.products = tuple(map(_part, products)) or (0.0,) * len(pairs(len(means)))
        kept = remainders if remainders and len(means) > 1 else (0.0,) * len(means)
        self.remainders = tuple(map(_part, kept))

    @property
    def value(self) -> Self:
        return self

    @property
    def mean(self) -> Floats:
        """The mean of the first term."""
        return self.means[0]

    @property
    def squares(self) -> Floats:
        """The first term's sum of squared deviations from its mean."""
        return self.products[0] * self._varies(0)

    def vector(self) -> Array:
        """The means, along a last axis."""
        return np.stack(self.means, axis=-1)

    def matrix(self) -> Array:
        """The sums of products of deviations, along two last axes."""
        size = len(self.means)
        varies = [self._varies(i) for i in range(size)]
        matrix = np.empty((*np.shape(self.weight), size, size))
        for (i, j), product in zip(pairs(size), self.products, strict=True):
            matrix[..., i, j] = matrix[..., j, i] = product * (varies[i] & varies[j])
        return matrix

    def reordered(self, order: Sequence[int]) -> Self:
        """The same moments, with the first terms in the given order."""
        order = [*order, *range(len(order), len(self.means))]
        products = dict(zip(pairs(len(order)), self.products, strict=True))
        moved = [products[max(order[i], order[j]), min(order[i], order[j])] for i, j in products]
        means, remainders = ([each[i] for i in order] for each in (self.means, self.remainders))
        return self.with_parts([self.weight, *means, *remainders, *moved])

    @quiet
    def _varies(self, i: int) -> bool | Array:
        """Whether term i varies by more than the rounding of its mean.

        Equal values must have a variance of exactly 0, or an improper posterior would pass for a
        very narrow one.
        """
        rounding = 2 * sys.float_info.epsilon * self.means[i]
        return self.products[i * (i + 3) // 2] > self.weight * rounding * rounding

    def parts(self) -> dict[str, Floats]:
        if len(self.means) == 1:
            return {".weight": self.weight, ".mean": self.mean, ".squares": self.products[0]}
        products = zip(pairs(len(self.means)), self.products, strict=True)
        return {
            ".weight": self.weight,
            **{f".mean[{i}]": mean for i, mean in enumerate(self.means)},
            **{f".remainder[{i}]": remainder for i, remainder in enumerate(self.remainders)},
            **{f".product[{i},{j}]": product for (i, j), product in products},
        }

    def with_parts(self, parts: Sequence[Term]) -> Self:
        end, start = 1 + len(self.means), len(parts) - len(self.products)
        weight, remainders, products = parts[0], parts[end:start], parts[start:]
        return type(self)(*parts[1:end], weight=weight, products=products, remainders=remainders)

    def reduce(self, over: Reducer) -> Self:
        weight, rough, errors, between = over.centre(self.weight, self.means)
        products = [
            total + over.sum(within) for total, within in zip(between, self.products, strict=True)
        ]
        return self._stepped(weight, rough, errors, products)

    def merge(self, other: Self) -> Self:
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        weight = self.weight + other.weight
        divisor = weight + (weight == 0)
        own, share = self.weight / divisor, other.weight / divisor
        gaps, starts, steps = [], [], []
        for mine, theirs, my_rest, their_rest in zip(
            self.means, other.means, self.remainders, other.remainders, strict=True
        ):
            gaps.append(gap := (theirs - mine) + (their_rest - my_rest))
            # Step from the heavier side, or a light row far away could cancel the mean's digits.
            starts.append(select(share > own, theirs, mine))
            steps.append(select(share > own, their_rest - gap * own, my_rest + gap * share))
        products = [
            mine + theirs + (gaps[i] * self.weight) * (gaps[j] * share)
            for (i, j), mine, theirs in zip(
                pairs(len(gaps)), self.products, other.products, strict=True
            )
        ]
        return self._stepped(weight, starts, steps, products)

    def scaled(self, factor: Floats) -> Self:
        weight, products = self.weight * factor, [product * factor for product in self.products]
        return type(self)(*self.means, weight=weight, products=products, remainders=self.remainders)

    def _stepped(
        self,
        weight: Floats,
        starts: Sequence[Floats],
        steps: Sequence[Floats],
        products: Sequence[Floats],
    ) -> Self:
        """The moments whose means are exactly start + step."""
        means = [start + step for start, step in zip(starts, steps, strict=True)]
        rests = [
            step - (mean - start) for start, step, mean in zip(starts, steps, means, strict=True)
        ]
        return type(self)(*means, weight=weight, products=products, remainders=rests)

    def __repr__(self) -> str:
        parts = ", ".join(f"{name[1:]}={part}" for name, part in self.parts().items())
        return f"Centred({parts})"


class RoughCentred(Centred):
    """Centred moments that no posterior depends on."""

    __slots__ = ()

    is_rough = True


class Skewed(Centred):
    """The centred moments of one term, with `cubes`: the sum of its cubed deviations.

    That sum only serves to check a model. It is NaN where it is unknown, as it is if a row stands
    for several observations that differ.
    """

    __slots__ = ("cubes",)

    def __init__(
        self, mean: Term, *, weight: Term = 1.0, squares: Term = 0.0, cubes: Term = 0.0
    ) -> None:
        self.weight, self.means, self.remainders = _part(weight), (_part(mean),), (0.0,)
        self.products, self.cubes = (_part(squares),), _part(cubes)

    def parts(self) -> dict[str, Floats]:
        return super().parts() | {".cubes": self.cubes}

    def with_parts(self, parts: Sequence[Term]) -> Self:
        weight, mean, squares, cubes = parts
        return type(self)(mean, weight=weight, squares=squares, cubes=cubes)

    def reduce(self, over: Reducer) -> Self:
        moments, (squares,) = super().reduce(over), self.products
        is_one_observation = is_constant(self.weight) and is_constant(squares) and squares == 0
        moments.cubes = over.cubes(self.mean, moments) if is_one_observation else over.sum(np.nan)
        return moments

    @quiet
    def merge(self, other: Self) -> Self:
        """Each side's cubes are moved to the common mean (Pébay, 2008)."""
        moments = super().merge(other)
        gap, divisor = other.mean - self.mean, moments.weight + (moments.weight == 0)
        cubes = self.cubes + other.cubes
        for side, share in (self, -other.weight / divisor), (other, self.weight / divisor):
            shift = gap * share
            cubes = cubes + shift * (3 * side.products[0] + side.weight * shift * shift)
        moments.cubes = cubes
        return moments

    def scaled(self, factor: Floats) -> Self:
        weight, squares, cubes = (x * factor for x in (self.weight, *self.products, self.cubes))
        return type(self)(self.mean, weight=weight, squares=squares, cubes=cubes)

    def overflows(self) -> bool:
        return not all(map(_is_finite, (self.weight, *self.means, *self.products)))

    def only(self, condition: Condition) -> Statistic:
        """The cubes are kept only of all the rows."""
        return self.centred().only(condition)

    def centred(self) -> Centred:
        """The same moments without the cubes."""
        return Centred(self.mean, weight=self.weight, products=self.products)

    def _stepped(
        self,
        weight: Floats,
        starts: Sequence[Floats],
        steps: Sequence[Floats],
        products: Sequence[Floats],
    ) -> Self:
        """The cubes are left for the caller to set."""
        return type(self)(starts[0] + steps[0], weight=weight, squares=products[0])


def _is_finite(part: Floats) -> bool:
    return math.isfinite(part) if isinstance(part, float) else bool(np.isfinite(part).all())


def _part(term: Term) -> Floats:
    """A part is an engine's expression only until it is reduced, and is read only after that."""
    return cast("Floats", term)


@cache
def pairs(size: int) -> Sequence[tuple[int, int]]:
    """The positions in the lower triangle of a matrix, row by row."""
    return tuple((i, j) for i in range(size) for j in range(i + 1))
