"""Measurements whose logarithms are normal."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import (
    Continuous,
    Distribution,
    Joint,
    JointMixture,
    NormalInverseGamma,
    Scalar,
)
from raiffa.kernels import Kernel
from raiffa.kernels.base import as_scalar
from raiffa.kernels.rows import Given
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.base import Density, Likelihood, Link
from raiffa.likelihoods.normal import MeanAndVariance, Normal
from raiffa.likelihoods.sampling import Quantity
from raiffa.sufficient import Row, Rule, Skewed, Statistic, Statistics
from raiffa.sufficient.terms import Term, log


class LogNormal(Likelihood):
    """Positive measurements whose logs are normal. Give `mean_log`, `sd_log` or neither.

    >>> rf.fit(lk.LogNormal(sd_log=2), np.exp([1, 2, 3, 6])).posterior
    Normal(mean=3, sd=1)
    """

    is_continuous, observation_range = True, (0.0, math.inf)

    def __new__(cls, **known: object) -> "LogNormal":
        is_unknown = all(value is None for value in known.values())
        return super().__new__(_UnknownLogs if is_unknown else cls)

    def __init__(self, *, mean_log: float | None = None, sd_log: float | None = None) -> None:
        self.on_logs = Normal(mean=mean_log, sd=sd_log)
        self.known = {f"{name}_log": value for name, value in self.on_logs.known.items()}
        self.parameters = tuple(f"{name}_log" for name in self.on_logs.parameters)
        self.reference_prior = self.on_logs.reference_prior
        self.link = Link("mean_log") if mean_log is None else None
        self.allows_dispersion = None if sd_log is None else "LogNormal()"

    @property
    def density(self) -> Density:
        normal = self.on_logs.density
        text = normal.text.replace("(x - mu)", "(log(x) - mu)") + " / x"
        return normal._replace(text=text, support="(0, inf)")

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "more than 0", row.x > 0

    def statistics(self, row: Row) -> dict[str, Statistic]:
        kinds = self.on_logs.statistics(Row({"x": log(row.x)})).items()
        return {name: kind.centred() if isinstance(kind, Skewed) else kind for name, kind in kinds}

    def log_base(self, row: Row) -> Term:
        return self.on_logs.log_base(row) - log(row.x)

    def kernel(self, statistics: Statistics) -> Kernel:
        return self.on_logs.kernel(statistics)

    def predictive(self, posterior: Distribution, /) -> Scalar:
        return as_scalar(self.on_logs.predictive(posterior)).exp()

    def sampling(self, theta: Floats, /) -> Scalar:
        return as_scalar(self.on_logs.sampling(theta)).exp()

    def pivot_distribution(self) -> Continuous:
        return distributions.Normal(mean=0, sd=1)

    def pivot(self, x: Floats, theta: Theta, given: Given) -> Floats:
        values = {f"{name}_log": x for name, x in self.on_logs.constants.items()} | dict(theta)
        sd = values["sd_log"] if "sd_log" in values else np.sqrt(values["variance_log"])
        return (np.log(x) - values["mean_log"]) / sd

    def expectation(self, theta: Quantity | Joint | Sequence[Floats]) -> Quantity:
        """exp(mean_log + variance_log / 2)."""
        log_expected: Quantity
        if isinstance(theta, NormalInverseGamma):
            from raiffa.distributions import mean_plus_half_variance

            log_expected = mean_plus_half_variance(theta)
        elif isinstance(theta, JointMixture):
            return as_scalar(theta.with_stacks([self.quantity(s, None) for s in theta.stacks]))
        elif isinstance(theta, Joint):
            return self.scalar_marginal(theta, "expectation()")
        elif isinstance(theta, Sequence):
            mean, variance = theta
            log_expected = mean + variance / 2
        elif "sd_log" in self.known:
            log_expected = theta + self.on_logs.constants["sd"] ** 2 / 2
        else:
            log_expected = theta / 2 + self.on_logs.constants["mean"]
        return log_expected.exp() if isinstance(log_expected, Scalar) else np.exp(log_expected)

    def fisher_information(self, theta: Floats) -> Floats:
        return self.on_logs.fisher_information(theta)


class _UnknownLogs(LogNormal, MeanAndVariance):
    parameters = ("mean_log", "variance_log")
