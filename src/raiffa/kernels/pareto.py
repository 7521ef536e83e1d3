"""The kernel of an upper bound."""

import numpy as np
from scipy.special import xlogy

from raiffa._typing import Flags, Floats
from raiffa.distributions import Distribution, Pareto
from raiffa.kernels.base import Kernel, Pivot, as_scalar


class ParetoKernel(Kernel[Pareto]):
    """θ^(−a) for θ ≥ largest, and 0 below it."""

    __slots__ = ("a", "largest")
    family = Pareto
    support = (0.0, np.inf)

    def __init__(self, a: Floats, largest: Floats) -> None:
        self.a, self.largest = a, largest

    def log_likelihood(self, theta: Floats) -> Floats:
        return np.where(theta >= self.largest, -xlogy(self.a, theta), -np.inf)[()]

    def maximum(self) -> Floats:
        return np.where(self.a > 0, self.largest, np.nan)[()]

    def flat(self) -> Pareto:
        return Pareto(shape=-1, minimum=0)

    def update(self, prior: Pareto) -> Pareto:
        shape, minimum = prior.parts
        return Pareto.unchecked(shape=shape + self.a, minimum=np.maximum(minimum, self.largest))

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        limit = Pareto.unchecked(shape=self.a, minimum=self.largest)
        return [Pivot(as_scalar(prior), limit, limit)]

    def log_evidence(self, prior: Pareto) -> Floats:
        shape, minimum = prior.parts
        bound = np.maximum(minimum, self.largest)
        log_ratio = np.log1p((bound - minimum) / minimum)
        return -np.log1p(self.a / shape) - shape * log_ratio - self.a * np.log(bound)
