"""The multivariate normal and t distributions."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import POSITIVE
from raiffa.distributions.families.normal import Normal, StudentT
from raiffa.distributions.joint.matrices import Gram, Multivariate, as_lists, read_vector
from raiffa.errors import InputError
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import LOG_ROOT_TWO_PI, log_rising


class _Elliptical(Multivariate):
    """The law of centre + C z, for a spherical z. Its last two parts are the centre and C C'."""

    __slots__ = ()

    @quiet
    def logpdf(self, x: Any) -> Floats:
        """The log of the density at vectors that lie along the last axis."""
        self.require_proper()
        *_, centre, spread = self._values
        x = self._point("x", x)
        distance = linalg.squared_length(spread.root, x - centre)
        distance = np.where(np.isinf(x).any(axis=-1), np.inf, distance)
        return self._result(self._log_radial(distance) - linalg.log_determinant(spread.root) / 2)

    def mean(self) -> Array:
        """The vector of means."""
        return self._each_coordinate("mean")

    def var(self) -> Array:
        """The vector of variances."""
        return self._each_coordinate("var")

    def std(self) -> Array:
        """The vector of standard deviations."""
        return self._each_coordinate("std")

    def _log_radial(self, distance: Floats) -> Floats:
        """The log density of z, given z'z."""
        raise NotImplementedError

    def _coordinate(self, centre: Floats, scale: Floats) -> Distribution:
        raise NotImplementedError

    def _each_coordinate(self, summary: str) -> Array:
        self.require_proper()
        return np.stack([getattr(self._marginal(i), summary)() for i in range(self.size)], axis=-1)

    @quiet
    def _marginal(self, key: Any) -> Distribution:
        *others, centre, spread = self._values
        at = self._positions(key)
        if isinstance(at, list):
            return self._of(*others, centre[..., at], spread.take(at))
        scale = np.where(spread.is_definite, np.sqrt(spread.matrix[..., at, at]), np.inf)
        return self._coordinate(centre[..., at], scale)

    def _noise(self, shape: Shape, rng: Generator) -> Array:
        noise: Array = np.matvec(self._gram.root, rng.standard_normal((*shape, self.size)))
        return noise


class MultivariateNormal(_Elliptical):
    """The normal distribution of a vector. With a precision of 0 it is the flat prior on a mean.

    A marginal is named by the position of a coordinate, or by a list of them.

    >>> MultivariateNormal(mean=[1, 2], covariance=[[4, 1], [1, 9]]).marginal(1)
    Normal(mean=2, sd=3)
    """

    __slots__ = ()
    _names, _axes = ("mean", "covariance"), (1, 0)
    _remedy = "give an observation, or a prior whose precision is positive definite"

    def __init__(self, *, mean: Any, covariance: Any = None, precision: Any = None) -> None:
        if (covariance is None) == (precision is None):
            raise InputError("MultivariateNormal takes (mean=, covariance=) or (mean=, precision=)")
        mean = read_vector("mean", mean)
        size = mean.shape[-1]
        if precision is None:
            self._set(mean, Gram.read("covariance", covariance, size).definite("covariance"))
            return
        flat = isinstance(precision, int | float) and precision == 0
        precision = Gram.read("precision", np.zeros((size, size)) if flat else precision, size)
        if precision.matrix.any():
            precision.definite("precision, unless it is 0,")
        self._set(*self.of_precision(mean, precision.root).parts)

    @classmethod
    def of_precision(cls, mean: Array, root: Array) -> Self:
        """The member whose precision has this Cholesky root, unchecked. A singular one is flat."""
        identity = np.eye(root.shape[-1])
        covariance = Gram.of_rows(linalg.solve_rows(root, identity).mT)
        flat = np.where(identity, np.inf, 0.0)
        return cls._of(mean, covariance.where(covariance.is_definite, Gram(flat, flat)))

    def _proper(self) -> Flags:
        return self._gram.is_definite

    def _log_radial(self, distance: Floats) -> Floats:
        return -distance / 2 - self.size * LOG_ROOT_TWO_PI

    def _coordinate(self, centre: Floats, scale: Floats) -> Normal:
        return Normal._of(centre, scale)

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        return self._values[0] + self._noise(shape, rng)

    def _arguments(self) -> Iterable[tuple[str, Any]]:
        if self._gram.is_definite.any():
            return super()._arguments()
        return ("mean", as_lists(self.params["mean"], 1)), ("precision", 0.0)


class MultivariateT(_Elliptical):
    """The law of location + Z / √(χ²(df) / df), where Z is normal with covariance `scale`.

    >>> MultivariateT(df=5, location=[1, 2], scale=[[4, 1], [1, 9]]).marginal(1)
    StudentT(df=5, location=2, scale=3)
    """

    __slots__ = ()
    _names, _axes = ("df", "location", "scale"), (0, 1, 0)
    _remedy = StudentT._remedy

    def __init__(self, *, df: Floats, location: Any, scale: Any) -> None:
        location = read_vector("location", location)
        scale = Gram.read("scale", scale, location.shape[-1]).definite("scale")
        self._set(POSITIVE("df", df), location, scale)

    def _proper(self) -> Flags:
        return (self._values[0] > 0) & self._gram.is_definite

    def _log_radial(self, distance: Floats) -> Floats:
        df, half = self._values[0], self.size / 2
        constant = log_rising(df / 2, half) - half * np.log(math.pi * df)
        return constant - (df / 2 + half) * np.log1p(distance / df)

    def _coordinate(self, centre: Floats, scale: Floats) -> StudentT:
        return StudentT._of(self._values[0], centre, scale)

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        df, location, _ = self._values
        stretch = np.sqrt(df / rng.chisquare(df, shape))
        return location + stretch[..., None] * self._noise(shape, rng)
