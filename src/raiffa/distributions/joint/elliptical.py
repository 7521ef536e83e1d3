"""The multivariate normal and t distributions."""

from collections.abc import Callable, Iterable
from math import inf, pi
from typing import TYPE_CHECKING, Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, MarginalKey
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import POSITIVE, Numbers
from raiffa.distributions.families.normal import Normal, StudentT
from raiffa.distributions.joint.gram import Gram, as_lists
from raiffa.distributions.joint.multivariate import Multivariate, read_vector
from raiffa.errors import InputError
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import LOG_ROOT_TWO_PI, log_rising


class _Elliptical(Multivariate):
    """The distribution of location + C z, for a spherical z. Its scale matrix is C C'.

    A subclass declares those two as its last fields.
    """

    __slots__ = ()
    _location: Field[Array]
    _scale: Field[Gram]

    @quiet
    def logpdf(self, x: Numbers) -> Floats:
        """The log of the density at vectors that lie along the last axis."""
        self.require_proper()
        x, root = self._point("x", x), self._scale.root
        squared = np.where(
            np.isinf(x).any(axis=-1), inf, linalg.squared_length(root, x - self._location)
        )
        return self._result(self._log_spherical_density(squared) - linalg.log_determinant(root) / 2)

    def mean(self) -> Array:
        """The vector of means."""
        return self._for_each_coordinate(Continuous.mean)

    def var(self) -> Array:
        """The vector of variances."""
        return self._for_each_coordinate(Continuous.var)

    def std(self) -> Array:
        """The vector of standard deviations."""
        return self._for_each_coordinate(Continuous.std)

    def _log_spherical_density(self, squared_length: Floats) -> Floats:
        """The log density of z, given z'z."""
        raise NotImplementedError

    def _univariate(self, location: Floats, scale: Floats) -> Continuous:
        """The distribution of one coordinate that has this location and scale."""
        raise NotImplementedError

    @quiet
    def _coordinate(self, position: int) -> Continuous:
        """The marginal distribution of one coordinate."""
        scale = np.sqrt(self._scale.matrix[..., position, position])
        scale = np.where(self._scale.is_definite, scale, inf)
        return self._univariate(self._location[..., position], scale)

    def _for_each_coordinate(self, summary: Callable[[Continuous], Floats]) -> Array:
        """A summary of each coordinate's marginal, along a last axis."""
        self.require_proper()
        return np.stack([summary(self._coordinate(i)) for i in range(self.size)], axis=-1)

    @quiet
    def _marginal(self, key: MarginalKey) -> Distribution:
        at = self._positions(key)
        if isinstance(at, list):
            return self._of(*self._parts[:-2], self._location[..., at], self._scale.take(at))
        return self._coordinate(at)

    def _normal_draws(self, shape: Shape, rng: Generator) -> Array:
        """Normal vectors of mean 0, whose covariance is the scale matrix."""
        return np.matvec(self._scale.root, rng.standard_normal((*shape, self.size)))


class MultivariateNormal(_Elliptical):
    """The normal distribution of a vector. With a precision of 0 it is the flat prior on a mean.

    A marginal is named by the position of a coordinate, or by a list of them.

    >>> MultivariateNormal(mean=[1, 2], covariance=[[4, 1], [1, 9]]).marginal(1)
    Normal(mean=2, sd=3)
    """

    __slots__ = ()
    _location = Field[Array](axes=1)
    _scale = Field[Gram]()
    _names = ("mean", "covariance")
    _remedy = "give an observation, or a prior whose precision is positive definite"

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Array, Gram]: ...

    def __init__(
        self, *, mean: Numbers, covariance: object = None, precision: object = None
    ) -> None:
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
        flat = np.where(identity, inf, 0.0)
        return cls._of(mean, covariance.where(covariance.is_definite, Gram(flat, flat)))

    def _proper(self) -> Flags:
        return self._scale.is_definite

    def _log_spherical_density(self, squared_length: Floats) -> Floats:
        return -squared_length / 2 - self.size * LOG_ROOT_TWO_PI

    def _univariate(self, location: Floats, scale: Floats) -> Normal:
        return Normal._of(location, scale)

    def _sample(self, shape: Shape, rng: Generator) -> Array:
        return self._location + self._normal_draws(shape, rng)

    def _arguments(self) -> Iterable[tuple[str, object]]:
        if self._scale.is_definite.any():
            return super()._arguments()
        return ("mean", as_lists(self.params["mean"], 1)), ("precision", 0.0)


class MultivariateT(_Elliptical):
    """The distribution of location + Z / √(χ²(df) / df), where Z is normal with covariance `scale`.

    >>> MultivariateT(df=5, location=[1, 2], scale=[[4, 1], [1, 9]]).marginal(1)
    StudentT(df=5, location=2, scale=3)
    """

    __slots__ = ()
    _df = Field[Floats]()
    _location = Field[Array](axes=1)
    _scale = Field[Gram]()
    _remedy = StudentT._remedy

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Floats, Array, Gram]: ...

    def __init__(self, *, df: Numbers, location: Numbers, scale: object) -> None:
        location = read_vector("location", location)
        scale = Gram.read("scale", scale, location.shape[-1]).definite("scale")
        self._set(POSITIVE("df", df), location, scale)

    def _proper(self) -> Flags:
        return (self._df > 0) & self._scale.is_definite

    def _log_spherical_density(self, squared_length: Floats) -> Floats:
        df, half_size = self._df, self.size / 2
        constant = log_rising(df / 2, half_size) - half_size * np.log(pi * df)
        return constant - (df / 2 + half_size) * np.log1p(squared_length / df)

    def _univariate(self, location: Floats, scale: Floats) -> StudentT:
        return StudentT._of(self._df, location, scale)

    def _sample(self, shape: Shape, rng: Generator) -> Array:
        factor = np.sqrt(self._df / rng.chisquare(self._df, shape))
        return self._location + factor[..., None] * self._normal_draws(shape, rng)
