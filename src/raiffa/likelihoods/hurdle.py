"""Measurements that are often exactly zero, such as a visitor's spending."""

from collections.abc import Iterator, Sequence

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions import Discrete, Distribution, Mixture, Pair, PointMass
from raiffa.errors import InputError
from raiffa.kernels import BetaKernel, ProductKernel
from raiffa.likelihoods.base import Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.likelihoods.grid import RowModel
from raiffa.likelihoods.normal import SharedVarianceNormal
from raiffa.likelihoods.sampling import Quantity
from raiffa.likelihoods.trials import Bernoulli
from raiffa.sufficient import Count, Row, Rule, Statistic, Statistics
from raiffa.sufficient.terms import Term, indicator, where


class Hurdle(Likelihood):
    """Zero, or with `probability_nonzero` a draw from `positive`, a likelihood that is never zero.

    The prior is a pair: one for the probability, and one for the parameters of `positive`. None
    stands for either's reference prior.

    >>> fit = rf.fit(lk.Hurdle(lk.Exponential()), [0, 12, 0, 0, 30], prior=(rf.Beta(1, 1), None))
    >>> fit.marginal("probability_nonzero"), fit.marginal("rate")
    (Beta(alpha=3, beta=4), Gamma(shape=2, rate=42))
    """

    nonzero = Bernoulli()

    def __init__(self, positive: Likelihood | None = None) -> None:
        self.positive = _never_zero(positive)
        self.known = {"positive": self.positive}
        self.parameters = ("probability_nonzero", *self.positive.parameters)
        if (reference := self.positive.reference_prior) is not None:
            self.reference_prior = Pair(Bernoulli.reference_prior, reference, names=self.parameters)

    def rules(self, row: Row) -> Iterator[Rule]:
        for _, requirement, holds in self.positive.rules(_nonzero(row)):
            either = requirement if requirement.startswith("0 or") else f"0, or {requirement}"
            yield row.x, either, holds | (row.x == 0)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        is_nonzero = row.x != 0
        of_positive = {"n": Count(1.0)} | self.positive.statistics(_nonzero(row))
        return {
            "zeros": Count(indicator(row.x == 0)),
            **{f"nonzero_{name}": kind.only(is_nonzero) for name, kind in of_positive.items()},
        }

    def log_base(self, row: Row) -> Term:
        return where(row.x != 0, self.positive.log_base(_nonzero(row)), 0.0)

    def kernel(self, statistics: Statistics) -> ProductKernel:
        return ProductKernel(
            BetaKernel(statistics["nonzero_n"], statistics["zeros"]),
            self.positive.kernel(self.of_nonzero(statistics)),
        )

    def of_nonzero(self, statistics: Statistics) -> Statistics:
        """The statistics that `positive` has of the rows that are not zero."""
        own = {
            name.removeprefix("nonzero_"): kind
            for name, kind in statistics.kinds.items()
            if name.startswith("nonzero_")
        }
        return Statistics(own, statistics.groups)

    def joined(self, nonzero: Distribution, positive: Distribution) -> Mixture:
        """The predictive, from those of the two factors."""
        assert isinstance(nonzero, Discrete)
        weights = np.stack(np.broadcast_arrays(nonzero.pmf(0), nonzero.pmf(1)), axis=-1)
        return Mixture([PointMass(0), positive], weights=weights)

    def expectation(self, theta: Pair | Sequence[Floats]) -> Quantity:
        """`probability_nonzero` times the expected value under `positive`."""
        if isinstance(theta, Pair):
            from raiffa.distributions import multiply

            chance, rest = theta.factors
            return multiply(self.positive.quantity(rest, None), chance)
        probability, *others = theta
        return self.positive.expectation(others if len(others) > 1 else others[0]) * probability

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        return {"n_nonzero": statistics["nonzero_n"]}

    def __repr__(self) -> str:
        return f"Hurdle({self.positive!r})"


def _nonzero(row: Row) -> Row:
    """The row with 1 in place of 0, where terms such as a logarithm would fail."""
    return Row({"x": where(row.x == 0, 1.0, row.x)})


def _never_zero(positive: object) -> Likelihood:
    """`positive`, checked to be a model of one number, with sufficient statistics and no zeros."""
    if not isinstance(positive, Likelihood):
        raise InputError(
            f"Hurdle takes a likelihood, as in Hurdle(Exponential()), not {positive!r}"
        )
    is_composite = isinstance(positive, Hurdle | NamedColumns | SharedVarianceNormal)
    if is_composite or positive.required_companions:
        raise InputError(
            f"Hurdle takes a likelihood of one number with no other column, unlike {positive!r}"
        )
    if isinstance(positive, RowModel):
        raise InputError(
            f"Hurdle takes a likelihood with sufficient statistics, unlike {positive!r}. Its two "
            "parts are independent, so fit Bernoulli() to whether the value is nonzero, and "
            f"{positive!r} to the nonzero values"
        )
    is_discrete = positive.density.support.lstrip().startswith("{")
    if is_discrete and all(holds for *_, holds in positive.rules(Row({"x": 0.0}))):
        raise InputError(f"Hurdle takes a likelihood that is never zero, unlike {positive!r}")
    return positive
