"""The kernels of a normal mean, and of a normal mean and variance."""

from collections.abc import Sequence

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions import (
    Distribution,
    InverseGamma,
    Normal,
    NormalInverseGamma,
    PointMass,
    StudentT,
)
from raiffa.kernels.base import Kernel, Pivot, as_scalar, share
from raiffa.kernels.gamma import InverseGammaKernel
from raiffa.kernels.scores import Scores
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Centred, Statistic


class NormalKernel(Kernel[Normal]):
    """exp(−(precision (θ − mean)² + misfit) / 2)"""

    __slots__ = ("mean", "misfit", "precision")
    family = Normal
    support = (-np.inf, np.inf)

    def __init__(self, precision: Floats, mean: Floats, misfit: Floats) -> None:
        self.precision, self.mean, self.misfit = precision, mean, misfit

    def log_likelihood(self, theta: Floats) -> Floats:
        return -(self.precision * (theta - self.mean) ** 2 + self.misfit) / 2

    def maximum(self) -> Floats:
        return np.where(self.precision > 0, self.mean, np.nan)[()]

    def flat(self) -> Normal:
        return Normal(mean=0, precision=0)

    @quiet
    def update(self, prior: Normal) -> Normal:
        centre, sd = prior.parts
        precision = sd**-2.0
        return Normal.unchecked(
            mean=weighted_mean(centre, precision, self.mean, self.precision),
            sd=np.where(self.precision > 0, np.power(precision + self.precision, -0.5), sd),
        )

    def log_evidence(self, prior: Normal) -> Floats:
        centre, sd = prior.parts
        precision_ratio = self.precision * sd * sd
        conflict = self.precision * (self.mean - centre) ** 2 / (1 + precision_ratio)
        return -(np.log1p(precision_ratio) + conflict + self.misfit) / 2

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        limit = self.update(self.flat())
        return [Pivot(as_scalar(prior), limit, limit)]

    def scores(self, n: Floats, products: Statistic | None) -> Scores:
        """A row's score is precision × (x − θ), so these need moments weighted by precision².

        Where those are not kept, the rows are taken to be equally precise.
        """
        equal = Scores(np.divide(self.misfit, n), np.divide(1, n), n)
        if not isinstance(products, Centred):
            return equal
        squares = products.squares + products.weight * (products.mean - self.mean) ** 2
        leverage = np.divide(products.weight, self.precision) / self.precision
        weighted = Scores(np.divide(squares, self.precision), leverage, 1 / leverage)
        is_unknown = np.isnan(squares)
        return Scores(*(np.where(is_unknown, a, b) for a, b in zip(equal, weighted, strict=True)))

    def prior_weight(self, prior: Normal) -> Floats:
        _, sd = prior.parts
        precision = sd**-2.0
        return share(precision, precision + self.precision)


class NormalInverseGammaKernel(Kernel[NormalInverseGamma]):
    """variance^(−n/2) exp(−(n (θ − mean)² + squares) / (2 variance))"""

    __slots__ = ("mean", "n", "squares")
    family = NormalInverseGamma

    def __init__(self, n: Floats, mean: Floats, squares: Floats) -> None:
        self.n, self.mean, self.squares = n, mean, squares

    def joint_log_likelihood(self, theta: Sequence[Floats]) -> Floats:
        mean, variance = theta
        misfit = self.n * (mean - self.mean) ** 2 + self.squares
        return InverseGammaKernel(self.n / 2, misfit / 2).log_likelihood(variance)

    def maximum(self) -> tuple[Floats, Floats]:
        return np.where(self.n > 0, self.mean, np.nan)[()], np.divide(self.squares, self.n)

    def flat(self) -> NormalInverseGamma:
        return NormalInverseGamma(mean=0, strength=0, shape=-1.5, scale=0)

    def update(self, prior: NormalInverseGamma) -> NormalInverseGamma:
        centre, strength, shape, scale = prior.parts
        variance = self.of_variance(prior)
        return NormalInverseGamma.unchecked(
            mean=weighted_mean(centre, strength, self.mean, self.n),
            strength=strength + self.n,
            shape=shape + variance.a,
            scale=scale + variance.b,
        )

    def log_evidence(self, prior: NormalInverseGamma) -> Floats:
        _, _, shape, scale = prior.parts
        variance_prior = InverseGamma.unchecked(shape=shape, scale=scale)
        variance = self.of_variance(prior).log_evidence(variance_prior)
        return variance + np.log(self.prior_weight(prior)) / 2

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        if not isinstance(prior, NormalInverseGamma):
            return []
        mean, variance = prior.marginal("mean"), prior.marginal("variance")
        within = InverseGammaKernel(self.of_variance(prior).a - 0.5, self.squares / 2)
        leverage = np.divide(1.0, self.n)
        return [
            studentised(self.mean, leverage, mean, variance),
            *within.pivots(variance, inverse_sampling),
        ]

    def prior_weight(self, prior: NormalInverseGamma) -> Floats:
        """The prior's weight in the posterior mean of the mean."""
        _, strength, _, _ = prior.parts
        return share(strength, strength + self.n)

    def of_variance(self, prior: NormalInverseGamma) -> InverseGammaKernel:
        """The variance's kernel with the mean integrated out, up to a factor √`prior_weight`."""
        centre, _, _, _ = prior.parts
        gap = self.mean - centre
        conflict = self.n * self.prior_weight(prior) * gap * gap
        return InverseGammaKernel(self.n / 2, (self.squares + conflict) / 2)


def studentised(
    estimate: Floats, leverage: Floats, mean: Distribution, variance: Distribution
) -> Pivot:
    """The t pivot of estimate ~ Normal(mean, leverage × variance).

    `mean` and `variance` are the marginals of a normal-inverse-gamma prior.
    """
    assert isinstance(mean, StudentT)
    assert isinstance(variance, InverseGamma)
    (df, centre, spread), (shape, scale) = mean.parts, variance.parts
    t = (estimate - centre) / np.sqrt(spread * spread + leverage * scale / shape)
    point = PointMass(np.nan_to_num(t))
    return Pivot(StudentT(df=df), point, point)


def weighted_mean(centre: Floats, strength: Floats, mean: Floats, weight: Floats) -> Floats:
    """The weighted average of a prior's centre and a mean: exact where either weighs 0."""
    total = strength + weight
    return (share(strength, total) + (total == 0)) * centre + share(weight, total) * mean
