"""The moments of a metric's terms, from totals that any engine computes in one pass.

The terms of a unit are, in order: the metric, its denominator if it has one, each covariate with 0
where that is missing, and an indicator that each covariate is missing. Whatever is estimated is a
linear combination of them, whose coefficients are known only after the scan. So the scan gathers
the sums of their products, of two and of three factors.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations_with_replacement, permutations
from operator import and_, mul, or_
from typing import NamedTuple, TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.sufficient.engines import Total
from raiffa.sufficient.expressions import Expression
from raiffa.sufficient.formulas.checks import count_of
from raiffa.sufficient.terms import folded

# The positions of the terms that are multiplied, in ascending order.
Monomial: TypeAlias = tuple[int, ...]

# Products of three terms grow as the cube of their number. With more covariates than this, the
# skewness is that of the metric before adjustment.
_MOST_COVARIATES_IN_CUBES = 3
# A total over many units is trusted to this share of the sum of its terms' sizes.
ROUNDING = 1e-12


class MetricMoments(NamedTuple):
    """The moments of the terms in each cell, which is a stratum of an arm in a segment.

    Attributes:
        n: the units that have a value.
        n_nonzero: those of them whose value or denominator is not 0.
        means: of shape (cells, terms).
        products: the sums of products of deviations, of shape (cells, terms, terms).
        triples: the sums of products of three terms, not centred.
        n_outcomes: 2 for a ratio, and otherwise 1.
        is_binary: whether the metric is no ratio, and every unit has 0 or 1.
    """

    n: Array
    n_nonzero: Array
    means: Array
    products: Array
    triples: Mapping[Monomial, Array]
    n_outcomes: int
    is_binary: bool

    @property
    def n_covariates(self) -> int:
        return int(self.means.shape[1] - self.n_outcomes) // 2

    def squares(self, coefficients: Array) -> Array:
        """The sum of squared deviations of a combination of the terms: 0 if it is only rounding."""
        squares = np.einsum("ci,cij,cj->c", coefficients, self.products, coefficients)
        spreads = np.sqrt(np.einsum("cii->ci", self.products))
        largest = np.vecdot(abs(coefficients), spreads) ** 2
        return np.where(squares > ROUNDING * largest, squares, 0.0)

    def squares_and_cubes(self, coefficients: Array) -> tuple[Array, Array]:
        """The sums of squared and of cubed deviations of a combination, for its skewness.

        The cubes are 0 where rounding hides them, as it does once the mean is some 10,000 sds.
        """
        if self.n_covariates > _MOST_COVARIATES_IN_CUBES:
            coefficients = coefficients * (np.arange(coefficients.shape[1]) < self.n_outcomes)
        parts = [
            len(set(permutations(monomial))) * coefficients[:, monomial].prod(axis=1) * total
            for monomial, total in self.triples.items()
        ]
        mean, squares = np.vecdot(coefficients, self.means), self.squares(coefficients)
        cubes = np.sum(parts, axis=0) - 3 * mean * squares - self.n * mean**3
        return squares, np.where(abs(cubes) > ROUNDING * np.abs(parts).sum(axis=0), cubes, 0.0)

    def merged(self, codes: Array) -> "MetricMoments":
        """The moments of the unions of the cells that share a code (Chan et al., 1979)."""
        n = total_by(codes, self.n)
        means = total_by(codes, self.n[:, None] * self.means) / np.maximum(n, 1)[:, None]
        gaps = self.means - means[codes]
        between = np.einsum("c,ci,cj->cij", self.n, gaps, gaps)
        return self._replace(
            n=n,
            n_nonzero=total_by(codes, self.n_nonzero),
            means=means,
            products=total_by(codes, self.products + between),
            triples={key: total_by(codes, total) for key, total in self.triples.items()},
        )


def total_by(codes: Array, values: Array) -> Array:
    """The sum of the values that share each code, along their first axis."""
    totals = np.zeros((codes.max() + 1, *values.shape[1:]))
    np.add.at(totals, codes, values)
    return totals


class MomentQuery:
    """The totals that give a metric's moments. Its inputs are finite, or null where missing."""

    def __init__(self, outcomes: Sequence[Expression], covariates: Sequence[Expression]) -> None:
        self._n_outcomes, self._n_covariates = len(outcomes), len(covariates)
        self._n_values = len(outcomes) + len(covariates)
        has_value = folded(and_, [~outcome.is_null() for outcome in outcomes])
        terms = [*outcomes, *(x.otherwise(0.0) for x in covariates)]
        terms += [count_of(x.is_null()) for x in covariates]
        self._terms = terms if len(terms) == 1 else [t.only_if(has_value) for t in terms]

    def totals(self) -> dict[str, Total]:
        """What to ask of each cell."""
        terms, outcomes = self._terms, self._terms[: self._n_outcomes]
        totals = {"n": Total("count", terms[0])}
        if self._n_outcomes == 1:
            totals["not_binary"] = Total("sum", count_of(terms[0] * terms[0] != terms[0]))
        else:
            totals["nonzero"] = Total("sum", count_of(folded(or_, [y != 0.0 for y in outcomes])))
        for monomial in (*self._monomials(1), *self._monomials(2), *self._monomials(3)):
            if (simple := self._simplified(monomial)) and not _is_square(simple):
                product = folded(mul, [terms[i] for i in simple])
                totals[_name("sum", simple)] = Total("sum", product)
        for i, j in combinations_with_replacement(range(self._n_values), 2):
            totals[_name("var", (i, j))] = Total("var", terms[i] if i == j else terms[i] + terms[j])
        return totals

    def moments(self, totals: Mapping[str, Array]) -> MetricMoments:
        """The moments, from the values of the `totals`."""
        n, is_ratio = totals["n"], self._n_outcomes == 2

        def sum_of(monomial: Monomial) -> Array:
            simple = self._simplified(monomial)
            return totals[_name("sum", simple)] if simple else np.zeros_like(n)

        means = np.stack([sum_of(each) / np.maximum(n, 1) for each in self._monomials(1)], axis=1)
        products = np.empty((*means.shape, means.shape[1]))
        for i, j in self._monomials(2):
            if i == j < self._n_values:
                products[:, i, i] = n * totals[_name("var", (i, i))]
                continue
            product = sum_of((i, j)) - n * means[:, i] * means[:, j]
            if j < self._n_values:
                product = _from_variances(product, i, j, n, means, totals)
            products[:, i, j] = products[:, j, i] = product
        # Equal values need a variance of exactly 0, or a constant would pass for a precise mean.
        varies = np.einsum("cii->ci", products) > n[:, None] * (ROUNDING / 100 * means) ** 2
        return MetricMoments(
            n=n,
            n_nonzero=totals["nonzero"] if is_ratio else n,
            means=means,
            products=products * (varies[:, :, None] & varies[:, None, :]),
            triples={monomial: sum_of(monomial) for monomial in self._monomials(3)},
            n_outcomes=self._n_outcomes,
            is_binary=not is_ratio and not totals["not_binary"].any(),
        )

    def _monomials(self, degree: int) -> Iterator[Monomial]:
        is_limited = degree == 3 and self._n_covariates > _MOST_COVARIATES_IN_CUBES
        size = self._n_outcomes if is_limited else len(self._terms)
        return combinations_with_replacement(range(size), degree)

    def _simplified(self, monomial: Monomial) -> Monomial | None:
        """The same product without repeated indicators, or None if it is always 0.

        An indicator is its own square. Times its covariate, which is 0 where missing, it is 0.
        """
        values = [i for i in monomial if i < self._n_values]
        indicators = sorted({i for i in monomial if i >= self._n_values})
        if any(i - self._n_covariates in values for i in indicators):
            return None
        return (*values, *indicators)


def _from_variances(
    from_sums: Array, i: int, j: int, n: Array, means: Array, totals: Mapping[str, Array]
) -> Array:
    """A sum of products of deviations, by 2 cov(a, b) = var(a + b) − var(a) − var(b).

    The engines' variances keep their digits beside a large mean, where raw sums do not. But that
    formula loses them if a and b differ greatly in scale, and `from_sums` is then the better.
    """
    first, second = totals[_name("var", (i, i))], totals[_name("var", (j, j))]
    polarised = n * (totals[_name("var", (i, j))] - first - second) / 2
    sizes = np.sqrt(first + means[:, i] ** 2) * np.sqrt(second + means[:, j] ** 2)
    return np.where(first + second < sizes, polarised, from_sums)


def _is_square(monomial: Monomial) -> bool:
    """The engine's variance stands in for the sum of one of these."""
    return len(monomial) == 2 and monomial[0] == monomial[1]


def _name(function: str, monomial: Monomial) -> str:
    return "_".join([function, *map(str, monomial)])
