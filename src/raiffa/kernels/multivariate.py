"""The kernels of a normal vector's mean, its covariance matrix, and both."""

import math
from copy import copy
from typing import Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Gram,
    InverseWishart,
    Multivariate,
    MultivariateNormal,
    NormalInverseWishart,
)
from raiffa.errors import AccuracyError, InputError
from raiffa.kernels.base import Kernel, Pivot, not_a_weighted_average, share
from raiffa.kernels.gamma import InverseGammaKernel
from raiffa.kernels.gaussian import NormalKernel, blend, studentised
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import log_rising


class MomentKernel(Kernel):
    """A kernel in the total weight `n` of some vectors, their `mean`, and their `scatter`: the
    sums of products of their deviations from that mean."""

    __slots__ = ("mean", "n", "scatter")

    def __init__(self, n: Floats, mean: Array, scatter: Array) -> None:
        self.n, self.mean, self.scatter = np.asarray(n), mean, scatter

    @property
    def size(self) -> int:
        """The number of coordinates that a prior has."""
        return int(self.mean.shape[-1])

    def conjugate(self, prior: Any) -> Any:
        member = super().conjugate(prior)
        if isinstance(member, Multivariate) and member.size != self.size:
            raise InputError(f"the prior has {member.size} coordinates, but {self._needs()}")
        return member

    def __getitem__(self, index: Any) -> Any:
        index = index if isinstance(index, tuple) else (index,)
        chosen, whole = copy(self), slice(None)
        chosen.n = self.n[index]
        chosen.mean, chosen.scatter = self.mean[*index, whole], self.scatter[*index, whole, whole]
        return chosen

    def _needs(self) -> str:
        return f"there are {self.size} columns"

    def _sample_mean(self) -> Array:
        return np.where(self.n[..., None] > 0, self.mean, np.nan)

    def _rounding(self) -> Array:
        """The length that each column's own rounding errors may have."""
        return np.sqrt(self.n)[..., None] * np.spacing(abs(self.mean))  # type: ignore[no-any-return]

    def _rows(self, informed: Array) -> Array:
        """Rows R such that R'R is the scatter. A prior is to be added where `informed` holds."""
        root = linalg.cholesky(self.scatter, self._rounding())
        lost = ((linalg.diagonal(root) == 0) & informed).any(axis=-1)
        if lost.any():
            # Taking a column for redundant drops its small products with the later ones, which
            # matter once a prior holds it up. Raising the diagonal by its rounding keeps them.
            raised = self.scatter * (1 + linalg.NOISE * np.eye(self.mean.shape[-1]))
            root = np.where(lost[..., None, None], linalg.cholesky(raised, noise=0.0), root)
        return root.mT

    def _without_residue(self, root: Array, informed: Array) -> Array:
        """`root`, with 0 for the diagonal entries that are only what rotations failed to cancel."""
        residue = np.sqrt(linalg.NOISE * linalg.diagonal(self.scatter)) + self._rounding()
        size = residue.shape[-1]
        void = ~informed & (linalg.diagonal(root)[..., -size:] <= residue)
        root = np.broadcast_to(root, void.shape[:-1] + root.shape[-2:]).copy()
        root[..., range(-size, 0), range(-size, 0)] *= ~void
        return root


class MeanVectorKernel(MomentKernel):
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
        centre, spread = prior.parts
        # Each coordinate is measured from whichever of the two means it will end up nearer.
        reach = self.n[..., None] * linalg.diagonal(spread.matrix)
        origin = np.where(reach > linalg.diagonal(self.covariance.matrix), self.mean, centre)
        rows = linalg.stacked(
            _whitened(spread.root, centre - origin),
            _whitened(self.covariance.root, self.mean - origin) * np.sqrt(self.n)[..., None, None],
        )
        joint = linalg.triangular(rows)
        root = joint[..., :-1, :-1]
        step = linalg.solve_transposed(root, joint[..., -1, :-1])
        mean, found = MultivariateNormal.of_precision(origin + step, root).parts
        return MultivariateNormal.unchecked(mean=mean, covariance=found.where(self.n > 0, spread))

    def pivots(self, prior: Any, waited: Flags) -> list[Pivot]:
        precision = self.n[..., None] / linalg.diagonal(self.covariance.matrix)
        return _by_coordinate(NormalKernel(precision, self.mean, 0 * self.mean), prior)

    def log_evidence(self, prior: MultivariateNormal) -> Floats:
        centre, spread = prior.parts
        known = self.covariance.root
        total = spread.times(self.n).plus(known.mT).root
        conflict = self.n * linalg.squared_length(total, self.mean - centre)
        whitened = linalg.solve_rows(known, linalg.solve_rows(known, self.scatter).mT)
        gain = linalg.log_determinant(total) - linalg.log_determinant(known)
        return -(gain + conflict + linalg.diagonal(whitened).sum(axis=-1)) / 2


class CovarianceKernel(MomentKernel):
    """det(Σ)^(−n/2) exp(−tr(Σ⁻¹ (scatter + n mean mean')) / 2), where the true mean is 0."""

    __slots__ = ()
    family = InverseWishart

    def maximum(self) -> Floats:
        return self.scatter / self.n[..., None, None] + linalg.outer(self.mean)

    def flat(self) -> InverseWishart:
        return InverseWishart(df=-self.size - 1, scale=np.zeros((self.size, self.size)))

    def update(self, prior: InverseWishart) -> InverseWishart:
        df, scale = prior.parts
        informed = linalg.diagonal(scale.root) > 0
        offset = (np.sqrt(self.n)[..., None] * self.mean)[..., None, :]
        root = scale.plus(linalg.stacked(self._rows(informed), offset)).root
        matrix = scale.matrix + self.scatter + self.n[..., None, None] * linalg.outer(self.mean)
        scale = Gram(matrix, self._without_residue(root, informed))
        return InverseWishart.unchecked(df=df + self.n, scale=scale)

    def log_evidence(self, prior: InverseWishart) -> Floats:
        df, before = prior.parts
        after = self.update(prior).parts[1].root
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

    def pivots(self, prior: Any, waited: Flags) -> list[Pivot]:
        n = np.broadcast_to(self.n[..., None], self.mean.shape)
        squares = linalg.diagonal(self.scatter) + n * self.mean**2
        return _by_coordinate(InverseGammaKernel(n / 2, squares / 2), prior)

    def prior_weight(self, prior: InverseWishart) -> Floats:
        df, scale = prior.parts
        excess = df - self.size - 1
        if np.any((excess < 0) | ((excess == 0) & scale.matrix.any(axis=(-2, -1)))):
            raise not_a_weighted_average(f"under {prior!r}, which has no mean")
        return share(excess, excess + self.n)


class NormalInverseWishartKernel(MomentKernel):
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
        df, scale = self._of_covariance(prior).update(prior.marginal("covariance")).parts
        mean = blend(centre, np.asarray(strength)[..., None], self.mean, self.n[..., None])
        return NormalInverseWishart.unchecked(
            mean=mean, strength=strength + self.n, df=df, scale=scale
        )

    def log_evidence(self, prior: NormalInverseWishart) -> Floats:
        covariance = self._of_covariance(prior).log_evidence(prior.marginal("covariance"))
        return covariance + self.size * np.log(self.prior_weight(prior)) / 2

    def pivots(self, prior: Any, waited: Flags) -> list[Pivot]:
        mean, covariance = prior.marginal("mean"), prior.marginal("covariance")
        means = [
            studentised(self.mean[..., j], 1 / self.n, mean.marginal(j), covariance.marginal(j))
            for j in range(self.size)
        ]
        within = CovarianceKernel(self.n - 1, 0 * self.mean, self.scatter)
        return means + within.pivots(covariance, waited)

    def prior_weight(self, prior: NormalInverseWishart) -> Floats:
        """That of the mean."""
        strength = prior.parts[1]
        return share(strength, strength + self.n)

    def _of_covariance(self, prior: NormalInverseWishart) -> CovarianceKernel:
        """What is left once the mean is integrated out, bar a power of `prior_weight`."""
        gap = (self.mean - prior.parts[0]) * np.sqrt(self.prior_weight(prior))[..., None]
        return CovarianceKernel(self.n, gap, self.scatter)


def _by_coordinate(kernel: Any, prior: Any) -> list[Pivot]:
    """The pivots of a scalar kernel whose last axis runs over the prior's coordinates."""
    return [kernel[..., j].pivots(prior.marginal(j), False)[0] for j in range(prior.size)]


def _whitened(root: Array, mean: Array) -> Array:
    """The rows [C⁻¹, C⁻¹ mean] of the least squares problem that a normal density poses."""
    columns = linalg.stacked(np.eye(root.shape[-1]), mean[..., None, :])
    return linalg.solve_rows(root, columns).mT
