"""Draws from a set of categories, from which their probabilities are learned."""

from collections.abc import Hashable, Iterator, Sequence
from operator import add
from typing import Self

import numpy as np

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import (
    Dirichlet,
    DirichletMultinomial,
    Distribution,
    Labels,
    Mixture,
    componentwise,
)
from raiffa.errors import InputError
from raiffa.kernels.base import as_scalar
from raiffa.kernels.dirichlet import DirichletKernel
from raiffa.likelihoods.base import Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.likelihoods.sampling import Quantity
from raiffa.sufficient import Count, Row, Rule, Statistic, Statistics
from raiffa.sufficient.rows import COUNT
from raiffa.sufficient.terms import Term, folded, indicator, is_count, log_gamma


class _Categories(NamedColumns):
    """The `names` are the categories, and each has a statistic: its count."""

    parameters: tuple[str, ...] = ("probability[category]",)
    labels = Labels(())
    most: int  # The most categories that it takes.

    def __init__(self, categories: Sequence[Hashable] | None = None) -> None:
        if categories is None:
            return
        if isinstance(categories, str) or not hasattr(categories, "__len__"):
            raise InputError(f"categories must be a list of labels, not {categories!r}")
        if not 2 <= len(categories) <= self.most:
            raise InputError(
                f"{type(self).__name__} takes from 2 to {self.most:,} categories, "
                f"not {len(categories):,}"
            )
        if isinstance(categories, set) or any(c is None or c != c for c in categories):
            raise InputError("categories must be in order, and none of them missing")
        self.labels = Labels(categories)
        self.names, self.known = self.labels.items, {"categories": list(self.labels.items)}
        self.parameters = tuple(f"probability[{name}]" for name in self.names)
        self.reference_prior = Dirichlet(np.full(len(self.names), 0.5))

    def counted(self, counts: Sequence[Term]) -> dict[str, Statistic]:
        """The statistics that hold a count for each category."""
        names = self.names or ()
        return {f"count[{name}]": Count(k) for name, k in zip(names, counts, strict=True)}

    def kernel(self, statistics: Statistics) -> DirichletKernel:
        counts = [statistics[f"count[{name}]"] for name in self.names or ()]
        return DirichletKernel(np.moveaxis(np.array(counts), 0, -1))

    def expectation(self, theta: Dirichlet | Mixture) -> Quantity:
        """The mean of the categories, if they are numbers."""
        from raiffa.distributions import mean_score

        try:
            scores = np.array(self.names, dtype=float)
        except ValueError:
            return super().expectation(theta)
        return as_scalar(componentwise(theta, lambda shares: mean_score(shares, scores)))

    def named(self, names: Sequence[Hashable]) -> Self:
        return type(self)(names)

    def reordered(
        self, names: Sequence[Hashable], prior: object, statistics: Statistics
    ) -> tuple[Self, object, Statistics]:
        order = np.array([self.labels.find(name) for name in names])

        def reorder(part: Distribution) -> Distribution:
            return Dirichlet(part.parts[0][..., order]) if isinstance(part, Dirichlet) else part

        if isinstance(prior, Distribution):
            prior = componentwise(prior, reorder)
        return self.named(names), prior, statistics


class Categorical(_Categories):
    """One label a row. Unless they are given, the `categories` are those of the first fit, sorted.

    Categories that are numbers, such as ratings, have an expected value for `compare`.

    >>> fit = rf.fit(lk.Categorical(), ["car", "bus", "car"])
    >>> fit.posterior, fit.predictive().pmf("car")
    (Dirichlet(alpha=[1.5, 2.5]), 0.625)
    >>> fit.marginal("probability[bus]")
    Beta(alpha=1.5, beta=2.5)
    """

    most = 10_000

    def statistics(self, row: Row) -> dict[str, Statistic]:
        """Here `x` is the position of the row's category."""
        return self.counted([indicator(row.x == i) for i in range(len(self.parameters))])

    def predictive(self, posterior: Dirichlet, /) -> distributions.Categorical:
        return distributions.Categorical.unchecked(
            categories=self.labels, probabilities=posterior.mean()
        )

    def mixture_predictive(self, mixture: Mixture) -> distributions.Categorical:
        each = np.stack(
            [np.asarray(part.params["probabilities"]) for part in mixture.components], axis=-1
        )
        average = np.vecdot(each, mixture.weights[..., None, :])
        return distributions.Categorical.unchecked(categories=self.labels, probabilities=average)

    def before_data(self, prior: object) -> Self:
        if self.names is None:
            raise InputError("with no data, Categorical needs categories=")
        return self

    def widened(self, other: Likelihood) -> Self | None:
        if not isinstance(other, Categorical) or self == other:
            return None
        new = [name for name in other.labels.items if str(name) not in self.labels.positions]
        if any(self.labels.find(name) is not None for name in new):
            return None  # One category has two spellings, and so two statistics.
        names = sorted([*self.labels.items, *new], key=lambda name: (isinstance(name, str), name))
        return self.named(names) if new else self


class Multinomial(_Categories):
    """The count of each category in a row: a matrix, or a column for each category.

    >>> fit = rf.fit(lk.Multinomial(), {"yes": [3, 1], "no": [2, 0], "unsure": [0, 1]})
    >>> fit.predictive(trials=10)
    DirichletMultinomial(trials=10, alpha=[4.5, 2.5, 1.5])
    """

    vector_role = "x"
    conditions = ("trials",)
    most = 500

    def rules(self, row: Row) -> Iterator[Rule]:
        return ((count, COUNT, is_count(count)) for count in row.vector)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"n": Count(indicator(folded(add, row.vector) > 0)), **self.counted(row.vector)}

    def log_base(self, row: Row) -> Term:
        orders = folded(add, [log_gamma(count + 1.0) for count in row.vector])
        return log_gamma(folded(add, row.vector) + 1.0) - orders

    def predictive(self, posterior: Dirichlet, /, trials: Floats = 1.0) -> DirichletMultinomial:
        return DirichletMultinomial(trials=trials, alpha=posterior.parts[0])

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        return {"trials": self.kernel(statistics).counts.sum(axis=-1)}

    def expectation(self, theta: Dirichlet | Mixture) -> Quantity:
        """Columns that are merely numbered have no scores to average."""
        if self.names == tuple(range(len(self.parameters))):
            return Likelihood.expectation(self, theta)
        return super().expectation(theta)

    def before_data(self, prior: object) -> Self:
        component = prior.stacks[0] if isinstance(prior, Mixture) else prior
        if self.names is None and isinstance(component, Dirichlet):
            return self.named(range(component.size))
        return self
