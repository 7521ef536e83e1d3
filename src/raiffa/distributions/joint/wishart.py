"""The conjugate distributions of a covariance matrix, and of a mean vector with it."""

import math
from typing import Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import NONNEGATIVE, REAL, require
from raiffa.distributions.families.gamma import InverseGamma
from raiffa.distributions.joint.elliptical import MultivariateNormal, MultivariateT
from raiffa.distributions.joint.matrices import Gram, Multivariate, read_vector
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
    _names, _axes = ("df", "scale"), (0, 0)
    _remedy = (
        "with p coordinates, df must exceed p − 1 and the scale must be positive definite, which "
        "takes more than p rows in which no column is constant or collinear, or a proper prior"
    )

    def __init__(self, *, df: Floats, scale: Any) -> None:
        self._set(REAL("df", df), Gram.read("scale", scale))
        df, scaled = self._values[0], self._gram.matrix.any(axis=(-2, -1))
        require((df >= 0) | ~scaled, "df", df, "at least 0 unless scale is 0")

    @quiet
    def logpdf(self, covariance: Any) -> Floats:
        """The log of the density at matrices that lie along the last two axes."""
        self.require_proper()
        df, scale = self._values
        matrix = self._point("covariance", covariance, axes=2)
        point = Gram.of(matrix)
        # Bartlett's factor, whose entries are independent: normal, or on the diagonal chi.
        factor = linalg.solve_rows(point.root, scale.root.mT)
        halves = linalg.diagonal(factor) ** 2 / 2
        steps = np.arange(self.size) / 2
        chi = gamma.logpdf(halves, df[..., None] / 2 - steps) + (steps + 1) * np.log(halves)
        above = normal.logpdf(factor[..., *np.triu_indices(self.size, 1)]) + math.log(2) / 2
        volume = (self.size + 1) * linalg.log_determinant(point.root) / 2
        log_density = chi.sum(axis=-1) + above.sum(axis=-1) - volume
        scales = linalg.outer(np.sqrt(linalg.diagonal(matrix)))
        inside = point.is_definite & (abs(matrix - matrix.mT) <= 1e-8 * scales).all(axis=(-2, -1))
        outside = np.where(np.isnan(matrix).any(axis=(-2, -1)), np.nan, -np.inf)
        return self._result(np.where(inside, log_density, outside))

    @quiet
    def mean(self) -> Array:
        """scale / (df − p − 1). Where that diverges, it is inf on the diagonal and NaN off it."""
        self.require_proper()
        df, scale = self._values
        excess = (df - self.size - 1)[..., None, None]
        divergent = np.where(np.eye(self.size), np.inf, np.nan)
        return np.where(excess > 0, scale.matrix / excess, divergent)

    def normal_marginal(self, centre: Array, factor: Floats = 1.0) -> MultivariateT:
        """The law of a normal vector with mean `centre` and covariance `factor` × Σ."""
        df = self._values[0] - (self.size - 1)
        return MultivariateT._of(df, centre, self._gram.times(np.divide(factor, df)))

    def _proper(self) -> Flags:
        return (self._values[0] > self.size - 1) & self._gram.is_definite

    def _marginal(self, key: Any) -> Distribution:
        df, scale = self._values
        at = self._positions(key)
        df = df - (self.size - np.size(at))
        # The marginals of an improper law are improper, whatever their own block of the scale.
        if isinstance(at, list):
            return InverseWishart._of(df, scale.take(at).times(1.0 * scale.is_definite))
        return InverseGamma._of(df / 2, scale.matrix[..., at, at] / 2 * scale.is_definite)

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        return linalg.gram(self._sample_factor(shape, rng))

    def _sample_factor(self, shape: Shape, rng: Generator) -> Array:
        """Draws of a matrix F such that F F' is Σ, by Bartlett's decomposition."""
        df, scale = self._values
        steps = np.arange(self.size)
        bartlett = np.tril(rng.standard_normal((*shape, self.size, self.size)))
        bartlett[..., steps, steps] = np.sqrt(
            rng.chisquare(df[..., None] - steps, (*shape, self.size))
        )
        return linalg.solve_rows(bartlett, scale.root)


class NormalInverseWishart(Multivariate):
    """covariance ~ InverseWishart(df, scale), and mean ~ Normal(`mean`, covariance / strength).

    The marginals are "mean" and "covariance", and a sample is a dict of them. A list of positions
    gives the joint law for those coordinates.

    >>> d = NormalInverseWishart(mean=[1, 2], strength=1, df=5, scale=[[4, 1], [1, 16]])
    >>> d.marginal("mean").marginal(1)
    StudentT(df=4, location=2, scale=2)
    """

    __slots__ = ()
    _names, _axes = ("mean", "strength", "df", "scale"), (1, 0, 0, 0)
    _remedy = f"its strength must be positive and, {InverseWishart._remedy}"

    def __init__(self, *, mean: Any, strength: Floats, df: Floats, scale: Any) -> None:
        mean = read_vector("mean", mean)
        Gram.read("scale", scale, mean.shape[-1])
        covariance = InverseWishart(df=df, scale=scale)
        self._set(mean, NONNEGATIVE("strength", strength), *covariance.parts)

    @quiet
    def logpdf(self, mean: Any, covariance: Any) -> Floats:
        """The log of the joint density."""
        self.require_proper()
        centre, strength, *_ = self._values
        outer = self._covariance().logpdf(covariance)
        inside = np.isfinite(outer)
        given = self._point("covariance", covariance, axes=2)
        spread = Gram.of(np.where(inside[..., None, None], given, np.eye(self.size)))
        inner = MultivariateNormal._of(centre, spread.times(1 / strength))
        return self._result(outer + inner.logpdf(self._point("mean", mean)))

    def _covariance(self) -> InverseWishart:
        return InverseWishart._of(*self._values[2:])

    def _proper(self) -> Flags:
        return (self._values[1] > 0) & self._covariance()._proper()

    @quiet
    def _marginal(self, key: Any) -> Distribution:
        mean, strength, *_ = self._values
        if np.ndim(key) == 0 and key in ("mean", 0):
            return self._covariance().normal_marginal(mean, 1 / strength)
        if np.ndim(key) == 0 and key in ("covariance", 1):
            return self._covariance().broadcast_to(self.batch_shape)
        at = self._subset(key, ("mean", "covariance"))
        return self._of(mean[..., at], strength, *self._covariance()._marginal(at).parts)

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        centre, strength, *_ = self._values
        factor = self._covariance()._sample_factor(shape, rng)
        noise = np.matvec(factor, rng.standard_normal((*shape, self.size)))
        mean = centre + noise / np.sqrt(strength)[..., None]
        return {"mean": mean, "covariance": linalg.gram(factor)}
