"""The kernels of a rate and of its reciprocal, a scale."""

import numpy as np
from scipy.special import xlogy

from raiffa._typing import Flags, Floats
from raiffa.distributions import Distribution, Gamma, InverseGamma
from raiffa.kernels.base import (
    Kernel,
    Pivot,
    as_scalar,
    not_a_weighted_average,
    share,
)
from raiffa.kernels.scores import Scores, rate_scores
from raiffa.numerics.special import log_rising
from raiffa.sufficient import Statistic


class GammaKernel(Kernel[Gamma]):
    """θ^a exp(−b θ)"""

    __slots__ = ("a", "b")
    family = Gamma
    support = (0.0, np.inf)

    def __init__(self, a: Floats, b: Floats) -> None:
        self.a, self.b = a, b

    def log_likelihood(self, theta: Floats) -> Floats:
        return np.subtract(xlogy(self.a, theta), self.b * theta)

    def maximum(self) -> Floats:
        return np.divide(self.a, self.b)

    def flat(self) -> Gamma:
        return Gamma(shape=1, rate=0)

    def update(self, prior: Gamma) -> Gamma:
        shape, rate = prior.parts
        return Gamma.unchecked(shape=shape + self.a, rate=rate + self.b)

    def log_evidence(self, prior: Gamma) -> Floats:
        return log_gamma_integral(self.a, self.b, *prior.parts)

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        lower = Gamma.unchecked(shape=self.a, rate=self.b)
        upper = Gamma.unchecked(shape=self.a + (1 - inverse_sampling), rate=self.b)
        return [Pivot(as_scalar(prior), lower, upper)]

    def scores(self, n: Floats, products: Statistic | None) -> Scores | None:
        return rate_scores(self.a, self.b, products)

    def prior_weight(self, prior: Gamma) -> Floats:
        shape, rate = prior.parts
        if np.any((rate == 0) & (shape != 0)):
            raise not_a_weighted_average(f"under {prior!r}, which has no mean")
        return share(rate, rate + self.b)


class InverseGammaKernel(Kernel[InverseGamma]):
    """θ^(−a) exp(−b / θ)"""

    __slots__ = ("a", "b")
    family = InverseGamma
    support = (0.0, np.inf)

    def __init__(self, a: Floats, b: Floats) -> None:
        self.a, self.b = a, b

    def log_likelihood(self, theta: Floats) -> Floats:
        return -np.add(xlogy(self.a, theta), self.b / theta)

    def maximum(self) -> Floats:
        return np.divide(self.b, self.a)

    def flat(self) -> InverseGamma:
        return InverseGamma(shape=-1, scale=0)

    def update(self, prior: InverseGamma) -> InverseGamma:
        shape, scale = prior.parts
        return InverseGamma.unchecked(shape=shape + self.a, scale=scale + self.b)

    def log_evidence(self, prior: InverseGamma) -> Floats:
        return log_gamma_integral(self.a, self.b, *prior.parts)

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        limit = InverseGamma.unchecked(shape=self.a, scale=self.b)
        return [Pivot(as_scalar(prior), limit, limit)]

    def scores(self, n: Floats, products: Statistic | None) -> Scores | None:
        return rate_scores(self.a, self.b, products)

    def prior_weight(self, prior: InverseGamma) -> Floats:
        shape, scale = prior.parts
        if np.any((shape < 1) | ((shape == 1) & (scale > 0))):
            raise not_a_weighted_average(f"under {prior!r}, which has no mean")
        return share(shape - 1, shape - 1 + self.a)


def log_gamma_integral(a: Floats, b: Floats, shape: Floats, rate: Floats) -> Floats:
    """log E[θ^a exp(−b θ)] for θ ~ Gamma(shape, rate)."""
    return log_rising(shape, a) - shape * np.log1p(b / rate) - a * np.log(rate + b)
