"""The conjugate distributions of a covariance matrix, and of a mean vector with it."""

from math import inf, log
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, MarginalKey
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.domains import NONNEGATIVE, REAL, Numbers, require
from raiffa.distributions.families.gamma import InverseGamma
from raiffa.distributions.joint.elliptical import MultivariateNormal, MultivariateT
from raiffa.distributions.joint.gram import Gram
from raiffa.distributions.joint.multivariate import Multivariate, read_vector
from raiffa.numerics import gamma, linalg, normal
from raiffa.numerics.elementwise import quiet


class InverseWishart(Multivariate):
    """A p × p covariance Σ, with density ∝ det(Σ)^(−(df + p + 1)/2) exp(−tr(scale Σ⁻¹) / 2).

    It is proper if df > p − 1 and the scale is positive definite. The marginal at a position is
    that coordinate's variance, and at a list of positions, their covariance matrix.

    >>> InverseWishart(df=7, scale=[[4, 1], [1, 9]]).marginal(0)
    InverseGamma(shape=3, scale=2)
    """

    __slots__ = ()
    _df = Field[Floats]()
    _scale = Field[Gram]()
    _remedy = (
        "with p coordinates, df must exceed p − 1 and the scale must be positive definite, which "
        "takes more than p rows in which no column is constant or collinear, or a proper prior"
    )

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Floats, Gram]: ...

    def __init__(self, *, df: Numbers, scale: object) -> None:
        self._set(REAL("df", df), Gram.read("scale", scale))
        is_zero = ~self._scale.matrix.any(axis=(-2, -1))
        require((self._df >= 0) | is_zero, "df", self._df, "at least 0 unless scale is 0")

    @quiet
    def logpdf(self, covariance: Numbers) -> Floats:
        """The log of the density at matrices that lie along the last two axes."""
        self.require_proper()
        matrix = self._point("covariance", covariance, axes=2)
        point = Gram.of(matrix)
        # The entries of Bartlett's factor are independent: chi on the diagonal, normal above it.
        factor = linalg.solve_rows(point.root, self._scale.root.mT)
        half_squares, offsets = linalg.diagonal(factor) ** 2 / 2, np.arange(self.size) / 2
        shapes = np.expand_dims(self._df, -1) / 2 - offsets
        diagonal = gamma.logpdf(half_squares, shapes) + (offsets + 1) * np.log(half_squares)
        above = normal.logpdf(factor[..., *np.triu_indices(self.size, 1)]) + log(2) / 2
        log_jacobian = (self.size + 1) * linalg.log_determinant(point.root) / 2
        log_density = np.sum(diagonal, axis=-1) + np.sum(above, axis=-1) - log_jacobian

        scales = linalg.outer(np.sqrt(linalg.diagonal(matrix)))
        inside = point.is_definite & (abs(matrix - matrix.mT) <= 1e-8 * scales).all(axis=(-2, -1))
        outside = np.where(np.isnan(matrix).any(axis=(-2, -1)), np.nan, -inf)
        return self._result(np.where(inside, log_density, outside))

    @quiet
    def mean(self) -> Array:
        """scale / (df − p − 1). Where that diverges, it is inf on the diagonal and NaN off it."""
        self.require_proper()
        divisor = np.expand_dims(self._df - self.size - 1, (-2, -1))
        divergent = np.where(np.eye(self.size), inf, np.nan)
        return np.where(divisor > 0, self._scale.matrix / divisor, divergent)

    def normal_marginal(self, centre: Array, factor: Floats = 1.0) -> MultivariateT:
        """A normal vector of mean `centre` and covariance `factor` × Σ, with Σ integrated out."""
        df = self._df - (self.size - 1)
        return MultivariateT._of(df, centre, self._scale.times(np.divide(factor, df)))

    def _proper(self) -> Flags:
        return (self._df > self.size - 1) & self._scale.is_definite

    def _marginal(self, key: MarginalKey) -> Distribution:
        at, scale = self._positions(key), self._scale
        df = self._df - (self.size - np.size(at))
        # A singular scale makes every marginal improper, whatever its own block of that scale.
        if isinstance(at, list):
            return InverseWishart._of(df, scale.take(at).times(1.0 * scale.is_definite))
        return InverseGamma._of(df / 2, scale.matrix[..., at, at] / 2 * scale.is_definite)

    def _sample(self, shape: Shape, rng: Generator) -> Array:
        return linalg.gram(self._sample_factor(shape, rng))

    def _sample_factor(self, shape: Shape, rng: Generator) -> Array:
        """Draws of a matrix F such that F F' is Σ, by Bartlett's decomposition."""
        diagonal = np.arange(self.size)
        bartlett = np.tril(rng.standard_normal((*shape, self.size, self.size)))
        bartlett[..., diagonal, diagonal] = np.sqrt(
            rng.chisquare(np.expand_dims(self._df, -1) - diagonal, (*shape, self.size))
        )
        return linalg.solve_rows(bartlett, self._scale.root)


class NormalInverseWishart(Multivariate):
    """covariance ~ InverseWishart(df, scale), and mean ~ Normal(`mean`, covariance / strength).

    The marginals are "mean" and "covariance", and a sample is a dict of them. A list of positions
    gives the joint distribution for those coordinates.

    >>> d = NormalInverseWishart(mean=[1, 2], strength=1, df=5, scale=[[4, 1], [1, 16]])
    >>> d.marginal("mean").marginal(1)
    StudentT(df=4, location=2, scale=2)
    """

    __slots__ = ()
    _mean = Field[Array](axes=1)
    _strength = Field[Floats]()
    _df = Field[Floats]()
    _scale = Field[Gram]()
    _remedy = f"its strength must be positive and, {InverseWishart._remedy}"

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Array, Floats, Floats, Gram]: ...

    def __init__(self, *, mean: Numbers, strength: Numbers, df: Numbers, scale: object) -> None:
        mean = read_vector("mean", mean)
        Gram.read("scale", scale, mean.shape[-1])
        covariance = InverseWishart(df=df, scale=scale)
        self._set(mean, NONNEGATIVE("strength", strength), *covariance.parts)

    @quiet
    def logpdf(self, mean: Numbers, covariance: Numbers) -> Floats:
        """The log of the joint density."""
        self.require_proper()
        of_covariance = np.asarray(self._covariance().logpdf(covariance))
        inside = np.isfinite(of_covariance)[..., None, None]
        given = np.where(inside, self._point("covariance", covariance, axes=2), np.eye(self.size))
        conditional = MultivariateNormal._of(self._mean, Gram.of(given).times(1 / self._strength))
        return self._result(of_covariance + conditional.logpdf(self._point("mean", mean)))

    def _covariance(self) -> InverseWishart:
        """The marginal distribution of the covariance."""
        return InverseWishart._of(self._df, self._scale)

    def _proper(self) -> Flags:
        return (self._strength > 0) & self._covariance()._proper()

    @quiet
    def _marginal(self, key: MarginalKey) -> Distribution:
        if np.ndim(key) == 0 and key in ("mean", 0):
            return self._covariance().normal_marginal(self._mean, 1 / self._strength)
        if np.ndim(key) == 0 and key in ("covariance", 1):
            return self._covariance().broadcast_to(self.batch_shape)
        at = self._subset(key, ("mean", "covariance"))
        covariance = self._covariance()._marginal(at)
        return self._of(self._mean[..., at], self._strength, *covariance.parts)

    def _sample(self, shape: Shape, rng: Generator) -> dict[str, Array]:
        factor = self._covariance()._sample_factor(shape, rng)
        deviation = np.matvec(factor, rng.standard_normal((*shape, self.size)))
        mean = self._mean + deviation / np.expand_dims(np.sqrt(self._strength), -1)
        return {"mean": mean, "covariance": linalg.gram(factor)}
