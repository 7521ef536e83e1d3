"""Successes and failures, from which a probability is learned."""

from collections.abc import Iterator
from math import inf

import numpy as np

from raiffa import distributions
from raiffa._typing import Array, Floats
from raiffa.distributions import (
    WHOLE,
    Beta,
    BetaBinomial,
    BetaNegativeBinomial,
    Scalar,
)
from raiffa.errors import InputError
from raiffa.kernels import BetaKernel
from raiffa.kernels.rows import Given, Rows
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.base import RIGHT_CENSORING, Density, Likelihood, Link
from raiffa.likelihoods.sampling import Quantity
from raiffa.numerics import special
from raiffa.sufficient import Count, Products, Row, Rule, Statistic, Statistics
from raiffa.sufficient.rows import COUNT, FLAG
from raiffa.sufficient.terms import Term, indicator, is_count, is_flag, log_choose

_THETA = {"theta": "(0, 1)"}


class _Trials(Likelihood):
    parameters = ("probability",)

    def kernel(self, statistics: Statistics) -> BetaKernel:
        return BetaKernel(statistics["successes"], statistics["failures"])


class _FixedTrials(_Trials):
    """The successes in a set number of trials."""

    reference_prior = Beta(0.5, 0.5)
    observation_range = (0.0, inf)
    link = Link("probability")

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        """The logit keeps its digits where the probability rounds to 1."""
        logit, trials = theta.logit("probability"), given.get("trials", 1.0)
        softplus = np.log1p(np.exp(-np.abs(logit)))
        # Whichever outcome is the less likely costs |logit| more, each time that it happens.
        unlikely = np.where(logit > 0, x - trials, x)
        return unlikely * logit - trials * softplus + special.log_choose(trials, x)

    def link_bounds(self, data: Rows) -> tuple[Array, Array]:
        successes = data.all.x
        failures = data.all.given.get("trials", 1.0) - successes
        logit = np.log((successes + 0.5) / (failures + 0.5))
        return np.where(successes > 0, logit, -inf), np.where(failures > 0, logit, inf)

    def predictive(self, posterior: Beta, /, trials: Floats = 1.0) -> Scalar:
        alpha, beta = posterior.parts
        return BetaBinomial.unchecked(trials=WHOLE("trials", trials), alpha=alpha, beta=beta)

    def sampling(self, theta: Floats, /, trials: Floats = 1.0) -> Scalar:
        return distributions.Binomial.unchecked(trials=WHOLE("trials", trials), probability=theta)

    def expectation(self, theta: Quantity) -> Quantity:
        return theta

    def fisher_information(self, theta: Floats) -> Floats:
        return 1 / (theta * (1 - theta))

    def as_one_row(self, n: Floats) -> tuple[Likelihood, dict[str, Floats]]:
        return Binomial(), {"trials": n}


class Bernoulli(_FixedTrials):
    """One trial a row: 1 or true for a success, 0 or false for a failure.

    >>> rf.fit(lk.Bernoulli(), [1, 0, 1, 1], prior=rf.Beta(1, 1)).posterior
    Beta(alpha=4, beta=2)
    """

    mean_range = (0.0, 1.0)
    density = Density("theta**x * (1 - theta)**(1 - x)", "{0, 1}", _THETA)

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, FLAG, is_flag(row.x)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"successes": Count(row.x), "failures": Count(1.0 - row.x)}


class Binomial(_FixedTrials):
    """The number of successes in `trials` trials.

    >>> rf.fit(lk.Binomial(), [3, 4], trials=[10, 12], prior=rf.Beta(1, 1)).posterior
    Beta(alpha=8, beta=16)
    """

    companions = ("trials",)
    allows_dispersion = "BetaBinomial()"
    density = Density(
        "binomial(trials, x) * theta**x * (1 - theta)**(trials - x)",
        "{0, 1, ..., trials}",
        _THETA,
        {"trials": "{1, 2, ...}"},
    )

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, COUNT, is_count(row.x)
        yield row.x, "no more than the trials", row.x <= row.trials

    def statistics(self, row: Row) -> dict[str, Statistic]:
        x, failures = row.x, row.trials - row.x
        return {
            "n": Count(indicator(row.trials > 0)),
            "successes": Count(x),
            "failures": Count(failures),
            "scores": Products((x, x), (x, failures), (failures, failures)),
        }

    def log_base(self, row: Row) -> Term:
        return log_choose(row.x, row.trials - row.x)

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        successes = statistics["successes"]
        return {"total": successes, "trials": successes + statistics["failures"]}


class InverseSampling(_Trials):
    """`start` plus the failures before a set number of successes."""

    reference_prior = Beta(0, 0.5)
    inverse_sampling = True
    successes = 1.0
    start = 0.0

    def predictive(self, posterior: Beta, /) -> Scalar:
        alpha, beta = posterior.parts
        return self._from_start(
            BetaNegativeBinomial.unchecked(successes=self.successes, alpha=alpha, beta=beta)
        )

    def sampling(self, theta: Floats, /) -> Scalar:
        mean = self.successes * (1 - theta) / theta
        return self._from_start(
            distributions.NegativeBinomial.unchecked(successes=self.successes, mean=mean)
        )

    def expectation(self, theta: Quantity) -> Quantity:
        failures = self.successes / theta - self.successes
        return failures + self.start if self.start else failures

    def fisher_information(self, theta: Floats) -> Floats:
        return self.successes / (theta * theta * (1 - theta))

    def _from_start(self, failures: Scalar) -> Scalar:
        return failures + self.start if self.start else failures


class Geometric(InverseSampling):
    """The wait for a first success: `start=1` counts the trials, and `start=0` the failures.

    >>> rf.fit(lk.Geometric(start=1), [1, 3, 2, 6], prior=rf.Beta(2, 3)).posterior
    Beta(alpha=6, beta=11)
    """

    companions = RIGHT_CENSORING

    def __init__(self, *, start: int | None = None) -> None:
        if not isinstance(start, int | float) or start not in (0, 1):
            raise InputError(
                "Geometric needs start=1 to count trials, or start=0 to count failures"
            )
        self.start = float(start)
        self.known = {"start": self.start}
        self.mean_range = (self.start, inf)

    @property
    def density(self) -> Density:
        if self.start:
            return Density("theta * (1 - theta)**(x - 1)", "{1, 2, ...}", _THETA)
        return Density("theta * (1 - theta)**x", "{0, 1, ...}", _THETA)

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, COUNT, is_count(row.x)
        yield row.x, "1 or more, as start=1 counts trials", self._failures(row) >= 0

    def statistics(self, row: Row) -> dict[str, Statistic]:
        events, failures = row.observed, self._failures(row)
        return {
            "n_events": Count(events),
            "failures": Count(failures),
            "scores": Products(events, (events, failures), row.square(failures)),
        }

    def kernel(self, statistics: Statistics) -> BetaKernel:
        return BetaKernel(statistics["n_events"], statistics["failures"])

    def _failures(self, row: Row) -> Term:
        """A censored row says X > x: its last trial failed too."""
        return row.x + ((1.0 - self.start) - row.observed)
