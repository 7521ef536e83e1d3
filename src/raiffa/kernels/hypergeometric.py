"""The kernel of a number of marked items."""

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions import (
    Beta,
    BetaBinomial,
    Continuous,
    Distribution,
    Flat,
    Hypergeometric,
    Scalar,
)
from raiffa.errors import InputError
from raiffa.kernels.base import Kernel, Pivot
from raiffa.kernels.beta import BetaKernel
from raiffa.numerics.special import log_choose


class HypergeometricKernel(Kernel[BetaBinomial]):
    """The chance of drawing a marked items and then b others, if θ of the population are marked."""

    __slots__ = ("a", "b", "population")
    family = BetaBinomial

    def __init__(self, a: Floats, b: Floats, population: Floats) -> None:
        self.a, self.b, self.population = a, b, population + 0 * a

    @property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        return 0.0, float(np.max(self.population, initial=0.0))

    @property
    def history(self) -> tuple[Floats, ...]:
        return self.a, self.b

    def log_likelihood(self, theta: Floats) -> Floats:
        trials = self.a + self.b
        drawn = Hypergeometric.unchecked(population=self.population, marked=theta, trials=trials)
        return np.where(theta % 1 == 0, drawn.logpmf(self.a) - log_choose(trials, self.a), -np.inf)

    def maximum(self) -> Floats:
        best = np.floor(np.divide(self.a * (self.population + 1), self.a + self.b))
        return np.minimum(best, self.population)

    def conjugate(self, prior: object) -> BetaBinomial | None:
        if isinstance(prior, Continuous):
            raise InputError(
                f"the number marked is whole, so its prior is discrete, unlike {prior!r}: give a "
                f"BetaBinomial(trials={self.support[1]:.0f}, alpha=, beta=)"
            )
        if isinstance(prior, Flat):
            return BetaBinomial(trials=self.support[1], alpha=1, beta=1)
        if type(prior) is BetaBinomial and np.all(prior.parts[0] == self.population):
            return prior
        return None

    def update(self, prior: BetaBinomial) -> Scalar:
        """Those found, plus the marked among the items that are left."""
        size, alpha, beta = prior.parts
        a, b = self.a, self.b
        return BetaBinomial.unchecked(trials=size - a - b, alpha=alpha + a, beta=beta + b) + a

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        if (member := self.conjugate(prior)) is None:
            return []
        _, alpha, beta = member.parts
        return BetaKernel(self.a, self.b).pivots(Beta(alpha, beta), inverse_sampling)

    def log_evidence(self, prior: BetaBinomial) -> Floats:
        """Under a beta-binomial prior, the draws are as if their chance were Beta(alpha, beta)."""
        _, alpha, beta = prior.parts
        return BetaKernel(self.a, self.b).log_evidence(Beta(alpha, beta))
