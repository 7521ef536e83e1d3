"""A sample drawn without replacement, to learn how many of a population are marked."""

from collections.abc import Iterator

import numpy as np

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import (
    POSITIVE_WHOLE,
    WHOLE,
    BetaBinomial,
    Scalar,
    require,
)
from raiffa.errors import DataError
from raiffa.kernels.hypergeometric import HypergeometricKernel
from raiffa.likelihoods.base import Likelihood, constant
from raiffa.likelihoods.sampling import Quantity
from raiffa.likelihoods.trials import Binomial
from raiffa.sufficient import Row, Rule, Statistic, Statistics
from raiffa.sufficient.terms import Term, is_constant, is_flag

_BINOMIAL = Binomial()


class Hypergeometric(Likelihood):
    """The marked items among `trials` drawn from a `population`: one sample for each group.

    The predictive is for further draws, from the items that are left.

    >>> fit = rf.fit(lk.Hypergeometric(population=100), 7, trials=10)
    >>> fit.posterior
    (BetaBinomial(trials=90, alpha=8, beta=4) + 7)
    >>> fit.predictive(trials=5)
    BetaBinomial(trials=5, alpha=8, beta=4)
    """

    parameters = ("marked",)
    companions = ("trials",)

    def __init__(self, *, population: float | None = None) -> None:
        self.population = constant(POSITIVE_WHOLE, "population", population)
        self.known = {"population": self.population}
        self.reference_prior = BetaBinomial(trials=self.population, alpha=1, beta=1)

    def rules(self, row: Row) -> Iterator[Rule]:
        yield from _BINOMIAL.rules(row)
        limit = f"no more than the population, {self.population:.0f}"
        yield row.trials, limit, row.trials <= self.population
        if not is_constant(row.weights):
            yield row.weights, "0 or 1, as a group has one sample", is_flag(row.weights)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        kinds = _BINOMIAL.statistics(row)
        return {name: kinds[name] for name in ("n", "successes", "failures")}

    def log_base(self, row: Row) -> Term:
        return _BINOMIAL.log_base(row)

    def kernel(self, statistics: Statistics) -> HypergeometricKernel:
        samples = np.atleast_1d(statistics["n"])
        for at in np.flatnonzero((samples != 0) & (samples != 1))[:1]:
            groups = statistics.groups
            owner = "the data have" if groups is None else f"the group {groups[at]!r} has"
            raise DataError(
                f"{self!r} takes one whole sample for each group, but {owner} {samples[at]:g}: "
                "if no item was put back, add the samples up into one row"
            )
        counts = statistics["successes"], statistics["failures"]
        return HypergeometricKernel(*counts, self.population)

    def predictive(
        self, posterior: BetaBinomial | distributions.TransformedDiscrete, /, trials: Floats = 1.0
    ) -> BetaBinomial:
        undrawn = posterior if isinstance(posterior, BetaBinomial) else posterior.parts[0]
        assert isinstance(undrawn, BetaBinomial)
        left, alpha, beta = undrawn.parts
        return BetaBinomial.unchecked(trials=_checked_trials(trials, left), alpha=alpha, beta=beta)

    def sampling(
        self, theta: Floats, found: Floats = 0.0, others: Floats = 0.0, /, trials: Floats = 1.0
    ) -> Scalar:
        left = self.population - found - others
        marked, trials = np.clip(theta - found, 0, left), _checked_trials(trials, left)
        return distributions.Hypergeometric.unchecked(population=left, marked=marked, trials=trials)

    def expectation(self, theta: Quantity) -> Quantity:
        return theta / self.population

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        return _BINOMIAL.totals(statistics)


def _checked_trials(trials: Floats, left: Floats) -> Floats:
    trials = WHOLE("trials", trials)
    require(trials <= left, "trials", trials, "no more than the items that are left")
    return trials
