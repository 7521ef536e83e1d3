"""The kernel of a probability."""

import numpy as np
from scipy.special import xlog1py, xlogy

from raiffa._typing import Flags, Floats
from raiffa.distributions import Beta, Distribution
from raiffa.kernels.base import Kernel, Pivot, as_scalar, share
from raiffa.kernels.scores import Scores, count_scores
from raiffa.numerics.elementwise import anywhere
from raiffa.numerics.special import log_beta, log_rising
from raiffa.sufficient import Products, Statistic


class BetaKernel(Kernel[Beta]):
    """θ^a (1 − θ)^b"""

    __slots__ = ("a", "b")
    family = Beta
    support = (0.0, 1.0)

    def __init__(self, a: Floats, b: Floats) -> None:
        self.a, self.b = a, b

    def log_likelihood(self, theta: Floats) -> Floats:
        return np.add(xlogy(self.a, theta), xlog1py(self.b, -theta))

    def maximum(self) -> Floats:
        return np.divide(self.a, self.a + self.b)

    def flat(self) -> Beta:
        return Beta(1, 1)

    def update(self, prior: Beta) -> Beta:
        alpha, beta = prior.parts
        return Beta._of(alpha + self.a, beta + self.b)

    def log_evidence(self, prior: Beta) -> Floats:
        (alpha, beta), a, b = prior.parts, self.a, self.b
        evidence = log_beta(alpha + a, beta + b) - log_beta(alpha, beta)
        # The two terms cancel where the prior far outweighs the data. Rising factorials do not.
        strong = alpha + beta > 1000 + a + b
        if not anywhere(strong):
            return evidence
        rising = log_rising(alpha, a) + log_rising(beta, b) - log_rising(alpha + beta, a + b)
        return np.where(strong, rising, evidence)[()]

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        """The distributions behind the limits of Clopper and Pearson."""
        lower = Beta.unchecked(alpha=self.a, beta=self.b + 1)
        upper = Beta.unchecked(alpha=self.a + (1 - inverse_sampling), beta=self.b)
        return [Pivot(as_scalar(prior), lower, upper)]

    def scores(self, n: Floats, products: Statistic | None) -> Scores | None:
        """From the products of each row's a and b. Its score is a − θ (a + b), up to a factor."""
        if not isinstance(products, Products):
            return None
        (aa, ab, bb), size = products.sums, self.a + self.b
        sums = aa, aa + ab, aa + 2 * ab + bb
        return count_scores(self.a, size, sums, information=np.divide(self.a * self.b, size))

    def prior_weight(self, prior: Beta) -> Floats:
        strength = sum(prior.parts)
        return share(strength, strength + self.a + self.b)
