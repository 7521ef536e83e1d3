"""The kernels of a normal vector's mean, its covariance matrix, and both."""

import math
from copy import copy
from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Distribution,
    Gram,
    InverseWishart,
    Multivariate,
    MultivariateNormal,
    NormalInverseWishart,
)
from raiffa.errors import AccuracyError, InputError
from raiffa.kernels.base import (
    Index,
    Kernel,
    Pivot,
    Prior_co,
    not_a_weighted_average,
    share,
)
from raiffa.kernels.gamma import InverseGammaKernel
from raiffa.kernels.gaussian import NormalKernel, studentised, weighted_mean
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import log_rising


class MomentKernel(Kernel[Prior_co]):
    """A kernel in the total weight `n` of some vectors, their `mean`, and their `scatter`: the
    sums of products of their deviations from that mean."""

    __slots__ = ("mean", "n", "scatter")

    def __init__(self, n: Floats, mean: Array, scatter: Array) -> None:
        self.n, self.mean, self.scatter = np.asarray(n), mean, scatter

    @property
    def size(self) -> int:
        """The number of coordinates that a prior has."""
        return int(self.mean.shape[-1])

    def conjugate(self, prior: object) -> Prior_co | None:
        member = super().conjugate(prior)
        if isinstance(member, Multivariate) and member.size != self.size:
            raise InputError(
                f"the prior has {member.size} coordinates, but {self._expected_coordinates()}"
            )
        return member

    def __getitem__(self, index: Index) -> Self:
        index = index if isinstance(index, tuple) else (index,)
        chosen, whole = copy(self), slice(None)
        chosen.n = self.n[index]
        chosen.mean, chosen.scatter = self.mean[*index, whole], self.scatter[*index, whole, whole]
        return chosen

    def _expected_coordinates(self) -> str:
        return f"there are {self.size} columns"

    def _sample_mean(self) -> Array:
        return np.where(self.n[..., None] > 0, self.mean, np.nan)

    def _rounding_error(self) -> Array:
        """A bound on the norm of each column's rounding errors."""
        return np.sqrt(self.n)[..., None] * np.spacing(abs(self.mean))

    def _scatter_root(self, has_prior: Array) -> Array:
        """R such that R'R is the scatter, by a Cholesky factorisation that allows low rank.

        `has_prior` flags the columns to which a prior will be added.
        """
        root = linalg.cholesky(self.scatter, self._rounding_error())
        dropped = ((linalg.diagonal(root) == 0) & has_prior).any(axis=-1)
        if dropped.any():
            # Treating a column as redundant drops its small products with later columns, which
            # matter once a prior makes it full rank. Jitter of the size of rounding keeps them.
            jittered = self.scatter * (1 + linalg.NOISE * np.eye(self.mean.shape[-1]))
            root = np.where(dropped[..., None, None], linalg.cholesky(jittered, noise=0.0), root)
        return root.mT

    def _zero_rounding_error(self, root: Array, has_prior: Array) -> Array:
        """`root`, with 0 for each diagonal entry that is no more than rounding error."""
        error = np.sqrt(linalg.NOISE * linalg.diagonal(self.scatter)) + self._rounding_error()
        size = error.shape[-1]
        is_zero = ~has_prior & (linalg.diagonal(root)[..., -size:] <= error)
        root = np.broadcast_to(root, is_zero.shape[:-1] + root.shape[-2:]).copy()
        root[..., range(-size, 0), range(-size, 0)] *= ~is_zero
        return root


class MeanVectorKernel(MomentKernel[MultivariateNormal]):
    """exp(−(n (θ − mean)' Σ⁻¹ (θ − mean) + tr(Σ⁻¹ scatter)) / 2), for a known covariance Σ."""

    __slots__ = ("covariance",)
    family = MultivariateNormal

    def __init__(self, n: Floats, mean: Array, scatter: Array, covariance: Gram) -> None:
        super().__init__(n, mean, scatter)
        self.covariance = covariance

    def maximum(self) -> Array:
        return self._sample_mean()

    def flat(self) -> MultivariateNormal:
        return MultivariateNormal(mean=np.zeros(self.size), precision=0)

    @quiet
    def update(self, prior: MultivariateNormal) -> MultivariateNormal:
        """By least squares on the whitened prior and data, so no covariance is inverted."""
        centre, spread = prior.parts
        # Each coordinate is measured from whichever of the two means it will end up nearer.
        scaled_variance = self.n[..., None] * linalg.diagonal(spread.matrix)
        origin = np.where(
            scaled_variance > linalg.diagonal(self.covariance.matrix), self.mean, centre
        )
        rows = linalg.stacked(
            _whitened(spread.root, centre - origin),
            _whitened(self.covariance.root, self.mean - origin) * np.sqrt(self.n)[..., None, None],
        )
        joint = linalg.triangular(rows)
        root = joint[..., :-1, :-1]
        step = linalg.solve_transposed(root, joint[..., -1, :-1])
        mean, found = MultivariateNormal.of_precision(origin + step, root).parts
        return MultivariateNormal.unchecked(mean=mean, covariance=found.where(self.n > 0, spread))

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        precision = self.n[..., None] / linalg.diagonal(self.covariance.matrix)
        return _by_coordinate(NormalKernel(precision, self.mean, 0 * self.mean), prior)

    def log_evidence(self, prior: MultivariateNormal) -> Floats:
        """The sample mean is normal about the prior's, with the prior's covariance plus Σ / n."""
        centre, spread = prior.parts
        known = self.covariance.root
        total = spread.times(self.n).plus(known.mT).root
        conflict = self.n * linalg.squared_length(total, self.mean - centre)
        whitened = linalg.solve_rows(known, linalg.solve_rows(known, self.scatter).mT)
        log_determinant_ratio = linalg.log_determinant(total) - linalg.log_determinant(known)
        return -(log_determinant_ratio + conflict + linalg.diagonal(whitened).sum(axis=-1)) / 2


class CovarianceKernel(MomentKernel[InverseWishart]):
    """det(Σ)^(−n/2) exp(−tr(Σ⁻¹ (scatter + n mean mean')) / 2), where the true mean is 0."""

    __slots__ = ()
    family = InverseWishart

    def maximum(self) -> Floats:
        return self.scatter / self.n[..., None, None] + linalg.outer(self.mean)

    def flat(self) -> InverseWishart:
        return InverseWishart(df=-self.size - 1, scale=np.zeros((self.size, self.size)))

    def update(self, prior: InverseWishart) -> InverseWishart:
        df, scale = prior.parts
        has_prior = linalg.diagonal(scale.root) > 0
        offset = (np.sqrt(self.n)[..., None] * self.mean)[..., None, :]
        root = scale.plus(linalg.stacked(self._scatter_root(has_prior), offset)).root
        matrix = scale.matrix + self.scatter + self.n[..., None, None] * linalg.outer(self.mean)
        scale = Gram(matrix, self._zero_rounding_error(root, has_prior))
        return InverseWishart.unchecked(df=df + self.n, scale=scale)

    def log_evidence(self, prior: InverseWishart) -> Floats:
        """The ratio of the two normalisers, as a sum over the pivots of their scales' roots."""
        df, before = prior.parts
        _, scale = self.update(prior).parts
        after = scale.root
        if (linalg.diagonal(after) ** 2 < 1e-8 * linalg.diagonal(self.scatter)).any():
            raise AccuracyError(
                "the columns are so nearly collinear that rounding would show in the evidence: "
                "drop one, or give the prior a larger scale"
            )
        half = self.n[..., None] / 2
        shapes = np.subtract.outer(df, np.arange(self.size)) / 2
        growth = linalg.diagonal(after) / linalg.diagonal(before.root)
        terms = log_rising(shapes, half) - np.expand_dims(df, -1) * np.log(growth)
        return (terms + half * (math.log(2) - 2 * np.log(linalg.diagonal(after)))).sum(axis=-1)

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        n = np.broadcast_to(self.n[..., None], self.mean.shape)
        squares = linalg.diagonal(self.scatter) + n * self.mean**2
        return _by_coordinate(InverseGammaKernel(n / 2, squares / 2), prior)

    def prior_weight(self, prior: InverseWishart) -> Floats:
        df, scale = prior.parts
        excess = df - self.size - 1
        if np.any((excess < 0) | ((excess == 0) & scale.matrix.any(axis=(-2, -1)))):
            raise not_a_weighted_average(f"under {prior!r}, which has no mean")
        return share(excess, excess + self.n)


class NormalInverseWishartKernel(MomentKernel[NormalInverseWishart]):
    """det(Σ)^(−n/2) exp(−(n (θ − mean)' Σ⁻¹ (θ − mean) + tr(Σ⁻¹ scatter)) / 2)"""

    __slots__ = ()
    family = NormalInverseWishart

    def maximum(self) -> dict[str, Array]:
        return {"mean": self._sample_mean(), "covariance": self.scatter / self.n[..., None, None]}

    def flat(self) -> NormalInverseWishart:
        zeros = np.zeros((self.size, self.size))
        return NormalInverseWishart(mean=zeros[0], strength=0, df=-self.size - 2, scale=zeros)

    def update(self, prior: NormalInverseWishart) -> NormalInverseWishart:
        centre, strength, *_ = prior.parts
        df, scale = self._of_covariance(prior).update(_covariance_prior(prior)).parts
        mean = weighted_mean(centre, np.asarray(strength)[..., None], self.mean, self.n[..., None])
        return NormalInverseWishart.unchecked(
            mean=mean, strength=strength + self.n, df=df, scale=scale
        )

    def log_evidence(self, prior: NormalInverseWishart) -> Floats:
        covariance = self._of_covariance(prior).log_evidence(_covariance_prior(prior))
        return covariance + self.size * np.log(self.prior_weight(prior)) / 2

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        assert isinstance(prior, NormalInverseWishart)
        mean, covariance = prior.marginal("mean"), _covariance_prior(prior)
        assert isinstance(mean, Multivariate)
        means = [
            studentised(self.mean[..., j], 1 / self.n, mean.marginal(j), covariance.marginal(j))
            for j in range(self.size)
        ]
        within = CovarianceKernel(self.n - 1, 0 * self.mean, self.scatter)
        return means + within.pivots(covariance, inverse_sampling)

    def prior_weight(self, prior: NormalInverseWishart) -> Floats:
        """The prior's weight in the posterior mean of the mean."""
        _, strength, _, _ = prior.parts
        return share(strength, strength + self.n)

    def _of_covariance(self, prior: NormalInverseWishart) -> CovarianceKernel:
        """The covariance's kernel with the mean integrated out, up to a power of `prior_weight`."""
        centre, _, _, _ = prior.parts
        gap = (self.mean - centre) * np.sqrt(self.prior_weight(prior))[..., None]
        return CovarianceKernel(self.n, gap, self.scatter)


def _covariance_prior(prior: NormalInverseWishart) -> InverseWishart:
    _, _, df, scale = prior.parts
    return InverseWishart.unchecked(df=df, scale=scale)


def _by_coordinate(kernel: Kernel, prior: Distribution) -> list[Pivot]:
    """The pivots of a scalar kernel whose last axis runs over the prior's coordinates."""
    assert isinstance(prior, Multivariate)
    each = (
        kernel[..., j].pivots(prior.marginal(j), inverse_sampling=False) for j in range(prior.size)
    )
    return [pivot for (pivot,) in each]


def _whitened(root: Array, mean: Array) -> Array:
    """The rows [C⁻¹, C⁻¹ mean] of the least squares problem that a normal density poses."""
    columns = linalg.stacked(np.eye(root.shape[-1]), mean[..., None, :])
    return linalg.solve_rows(root, columns).mT
