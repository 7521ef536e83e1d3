"""Statistics that keep means, and sums of powers of the deviations from them."""

import sys
from collections.abc import Sequence
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet, select
from raiffa.sufficient.kinds import Reducer, Statistic, all_finite, as_part, pairs
from raiffa.sufficient.terms import Condition, Term, is_constant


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
        self.weight, self.means = as_part(weight), tuple(map(as_part, means))
        self.products = tuple(map(as_part, products)) or (0.0,) * len(pairs(len(means)))
        kept = remainders if remainders and len(means) > 1 else (0.0,) * len(means)
        self.remainders = tuple(map(as_part, kept))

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
        on_diagonal = i * (i + 3) // 2  # The position of (i, i) among `pairs`.
        return self.products[on_diagonal] > self.weight * rounding * rounding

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
        weight, *rest = parts
        size = len(self.means)
        first_product = len(rest) - len(self.products)  # One term has no remainder.
        means, remainders, products = rest[:size], rest[size:first_product], rest[first_product:]
        return type(self)(*means, weight=weight, products=products, remainders=remainders)

    def reduce(self, over: Reducer) -> Self:
        weight, shifts, corrections, between = over.centre(self.weight, self.means)
        products = [
            total + over.sum(within) for total, within in zip(between, self.products, strict=True)
        ]
        return self._with_corrected_means(weight, shifts, corrections, products)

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
        return self._with_corrected_means(weight, starts, steps, products)

    def scaled(self, factor: Floats) -> Self:
        weight, products = self.weight * factor, [product * factor for product in self.products]
        return type(self)(*self.means, weight=weight, products=products, remainders=self.remainders)

    def _with_corrected_means(
        self,
        weight: Floats,
        starts: Sequence[Floats],
        steps: Sequence[Floats],
        products: Sequence[Floats],
    ) -> Self:
        """The moments whose means are start + step. What that sum rounds away is the remainder."""
        if len(starts) == 1:
            return type(self)(starts[0] + steps[0], weight=weight, products=products)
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
        self.weight, self.means, self.remainders = as_part(weight), (as_part(mean),), (0.0,)
        self.products, self.cubes = (as_part(squares),), as_part(cubes)

    def parts(self) -> dict[str, Floats]:
        return super().parts() | {".cubes": self.cubes}

    def with_parts(self, parts: Sequence[Term]) -> Self:
        weight, mean, squares, cubes = parts
        return type(self)(mean, weight=weight, squares=squares, cubes=cubes)

    def reduce(self, over: Reducer) -> Self:
        moments, (squares,) = self.centred().reduce(over), self.products
        is_one_observation = is_constant(self.weight) and is_constant(squares) and squares == 0
        cubes = over.cubes(self.mean, moments) if is_one_observation else over.sum(np.nan)
        return self._with_cubes(moments, cubes)

    @quiet
    def merge(self, other: Self) -> Self:
        """Each side's cubes are moved to the common mean (Pébay, 2008)."""
        moments = self.centred().merge(other.centred())
        gap, divisor = other.mean - self.mean, moments.weight + (moments.weight == 0)
        cubes = self.cubes + other.cubes
        for side, share in (self, -other.weight / divisor), (other, self.weight / divisor):
            shift = gap * share
            cubes = cubes + shift * (3 * side.products[0] + side.weight * shift * shift)
        return self._with_cubes(moments, cubes)

    def scaled(self, factor: Floats) -> Self:
        weight, squares, cubes = (x * factor for x in (self.weight, *self.products, self.cubes))
        return type(self)(self.mean, weight=weight, squares=squares, cubes=cubes)

    def overflows(self) -> bool:
        return not all(map(all_finite, (self.weight, self.mean, *self.products)))

    def only(self, condition: Condition) -> Statistic:
        """The cubes are kept only of all the rows."""
        return self.centred().only(condition)

    def centred(self) -> Centred:
        """The same moments without the cubes."""
        return Centred(self.mean, weight=self.weight, products=self.products)

    @classmethod
    def _with_cubes(cls, moments: Centred, cubes: Floats) -> Self:
        return cls(moments.mean, weight=moments.weight, squares=moments.products[0], cubes=cubes)
