"""The kernel of a direction."""

from math import tau

import numpy as np
from scipy.special import i0e

from raiffa._typing import Floats
from raiffa.distributions import VonMises
from raiffa.kernels.base import Kernel
from raiffa.kernels.scores import Scores
from raiffa.sufficient import Products, Statistic


class VonMisesKernel(Kernel[VonMises]):
    """exp(a cos θ + b sin θ)"""

    __slots__ = ("a", "b")
    family = VonMises
    support = (-tau, tau)
    repeats = (-tau, 0.0, tau)

    def __init__(self, a: Floats, b: Floats) -> None:
        self.a, self.b = a, b

    def log_likelihood(self, theta: Floats) -> Floats:
        return self.a * np.cos(theta) + self.b * np.sin(theta)

    def maximum(self) -> Floats:
        return np.where((self.a == 0) & (self.b == 0), np.nan, np.arctan2(self.b, self.a))[()]

    def scores(self, n: Floats, products: Statistic | None) -> Scores | None:
        """From the products of each row's a and b. Its score is b cos θ − a sin θ."""
        if not isinstance(products, Products):
            return None
        (aa, ab, bb), information = products.sums, np.hypot(self.a, self.b)
        cos, sin = self.a / information, self.b / information
        squares = np.maximum(aa * sin * sin - 2 * ab * sin * cos + bb * cos * cos, 0.0)
        return Scores(squares / information, np.divide(1, n), n)

    def flat(self) -> VonMises:
        return VonMises(direction=0, concentration=0)

    def update(self, prior: VonMises) -> VonMises:
        direction, concentration = prior.parts
        a = self.a + concentration * np.cos(direction)
        b = self.b + concentration * np.sin(direction)
        has_no_data = (self.a == 0) & (self.b == 0)
        return VonMises.unchecked(
            direction=np.where(has_no_data, direction, np.arctan2(b, a)),
            concentration=np.where(has_no_data, concentration, np.hypot(a, b)),
        )

    def log_evidence(self, prior: VonMises) -> Floats:
        return self.log_relative_evidence(prior) + np.hypot(self.a, self.b)

    def log_relative_evidence(self, prior: VonMises) -> Floats:
        """The log evidence less the log of the kernel's maximum, so that nothing cancels."""
        direction, before = prior.parts
        _, after = self.update(prior).parts
        length, gap = np.hypot(self.a, self.b), np.arctan2(self.b, self.a) - direction
        total = after + before + length
        # This is before + length − after, by the law of cosines.
        loss = 4 * before * length * np.sin(gap / 2) ** 2 / (total + (total == 0))
        return np.log(i0e(after) / i0e(before)) - loss
