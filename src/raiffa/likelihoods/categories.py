"""Draws from a set of categories, which teach their shares."""

from collections.abc import Iterator, Sequence
from operator import add
from typing import Any

import numpy as np

from raiffa import distributions as laws
from raiffa._typing import Floats
from raiffa.distributions import Dirichlet, DirichletMultinomial, Labels, Mixture, componentwise
from raiffa.errors import InputError
from raiffa.kernels.dirichlet import DirichletKernel
from raiffa.likelihoods.base import Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.sufficient import Count, Row, Rule, Statistic, Statistics
from raiffa.sufficient.rows import COUNT
from raiffa.sufficient.terms import Term, folded, indicator, is_count, log_gamma


class _Shares(NamedColumns):
    """The `names` are the categories, and each has a statistic: its count."""

    parameters: tuple[str, ...] = ("probability[category]",)
    labels = Labels(())
    most: int

    def __init__(self, categories: Sequence[Any] | None = None) -> None:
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

    def expectation(self, theta: Any) -> Any:
        from raiffa.distributions import mean_score

        try:
            scores = np.array(self.names, dtype=float)
        except ValueError:
            return super().expectation(theta)
        return componentwise(theta, lambda shares: mean_score(shares, scores))

    def named(self, names: Sequence[Any]) -> Likelihood:
        return type(self)(names)

    def reordered(
        self, names: Sequence[Any], prior: Any, statistics: Statistics
    ) -> tuple[Likelihood, Any, Statistics]:
        order = [self.labels.find(name) for name in names]

        def moved(law: Any) -> Any:
            return Dirichlet(law.parts[0][..., order]) if isinstance(law, Dirichlet) else law

        return self.named(names), componentwise(prior, moved), statistics


class Categorical(_Shares):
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

    def predictive(self, posterior: Dirichlet, /) -> laws.Categorical:
        return laws.Categorical.unchecked(categories=self.labels, probabilities=posterior.mean())

    def mixture_predictive(self, mixture: Any) -> laws.Categorical:
        each = np.stack([law.params["probabilities"] for law in mixture.components], axis=-1)
        average = np.vecdot(each, mixture.weights[..., None, :])
        return laws.Categorical.unchecked(categories=self.labels, probabilities=average)

    def before_data(self, prior: Any) -> Likelihood:
        if self.names is None:
            raise InputError("with no data, Categorical needs categories=")
        return self

    def widened(self, other: Likelihood) -> "Categorical | None":
        if not isinstance(other, Categorical) or self == other:
            return None
        new = [name for name in other.labels.items if str(name) not in self.labels.positions]
        if any(self.labels.find(name) is not None for name in new):
            return None  # One category has two spellings, and so two statistics.
        names = sorted([*self.labels.items, *new], key=lambda name: (isinstance(name, str), name))
        return Categorical(names) if new else self


class Multinomial(_Shares):
    """The count of each category in a row: a matrix, or a column for each category.

    >>> fit = rf.fit(lk.Multinomial(), {"yes": [3, 1], "no": [2, 0], "unsure": [0, 1]})
    >>> fit.predictive(trials=10)
    DirichletMultinomial(trials=10, alpha=[4.5, 2.5, 1.5])
    """

    vector_role = "x"
    conditions = ("trials",)
    most = 500

    def rules(self, row: Row) -> Iterator[Rule]:
        return ((count, COUNT, is_count(count)) for count in row.x)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"n": Count(indicator(folded(add, row.x) > 0)), **self.counted(row.x)}

    def log_base(self, row: Row) -> Term:
        orders = folded(add, [log_gamma(count + 1.0) for count in row.x])
        return log_gamma(folded(add, row.x) + 1.0) - orders

    def predictive(self, posterior: Dirichlet, /, trials: Floats = 1.0) -> DirichletMultinomial:
        return DirichletMultinomial(trials=trials, alpha=posterior.parts[0])

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        return {"trials": self.kernel(statistics).counts.sum(axis=-1)}

    def expectation(self, theta: Any) -> Any:
        unnamed = self.names == tuple(range(len(self.parameters)))
        return (Likelihood if unnamed else _Shares).expectation(self, theta)

    def before_data(self, prior: Any) -> Likelihood:
        law = prior.stacks[0] if isinstance(prior, Mixture) else prior
        unnamed = self.names is None and isinstance(law, Dirichlet)
        return self.named(range(law.size)) if unnamed else self
