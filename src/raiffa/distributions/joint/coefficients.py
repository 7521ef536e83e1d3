"""The conjugate distribution of a regression's coefficients and variance."""

from collections.abc import Hashable
from math import inf
from typing import TYPE_CHECKING, Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, Joint, MarginalKey
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.domains import NONNEGATIVE, REAL, Numbers, as_floats, broadcast_shape
from raiffa.distributions.families.gamma import InverseGamma, check_shape_sign
from raiffa.distributions.families.normal import StudentT
from raiffa.distributions.joint import normal_inverse_gamma as scalar
from raiffa.distributions.joint.elliptical import MultivariateT
from raiffa.distributions.joint.gram import Gram
from raiffa.distributions.joint.multivariate import Multivariate, read_vector
from raiffa.errors import AccuracyError, ImproperError, RaiffaError
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import LOG_ROOT_TWO_PI

INTERCEPT = "intercept"
_OF_VARIANCE = ("variance", "sd", "precision")

if TYPE_CHECKING:
    # To users this is the scalar class. It shares no formula with it, and its
    # parameters have other types, so a type checker is told only that it is a joint distribution.
    _UsersFamily = Joint
else:
    _UsersFamily = scalar.NormalInverseGamma


class NormalInverseGamma(Multivariate, _UsersFamily):
    """variance ~ InverseGamma(shape, scale), and mean ~ Normal(`mean`, variance × strength⁻¹).

    This is what `rf.NormalInverseGamma` builds from a vector and a matrix. The marginal "mean" is a
    `MultivariateT`, and a list of positions gives the joint distribution of those and the variance.

    A posterior also has `names`, by which it knows its coefficients. Its scale is NaN where
    rounding has left too few digits to give it.

    >>> d = rf.NormalInverseGamma(mean=[1, 2], strength=[[1, 0], [0, 4]], shape=3, scale=48)
    >>> d.marginal("mean").marginal(1)
    StudentT(df=6, location=2, scale=2)
    """

    __slots__ = ()
    _mean = Field[Array](axes=1)
    _strength = Field[Gram]()
    _shape = Field[Floats]()
    _scale = Field[Floats]()
    names = Field[tuple[str, ...]]()
    _names = scalar.NormalInverseGamma._names

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Array, Gram, Floats, Floats, tuple[str, ...]]: ...

    def __init__(self, *, mean: Numbers, strength: object, shape: Numbers, scale: Numbers) -> None:
        mean = read_vector("mean", mean)
        strength = Gram.read("strength", strength, mean.shape[-1])
        self._set(mean, strength, REAL("shape", shape), NONNEGATIVE("scale", scale), ())
        check_shape_sign(self._shape, "scale", self._scale)

    @classmethod
    def unchecked(cls, **params: object) -> Self:
        return cls._of(*map(params.__getitem__, cls._names), params.get("names", ()))

    @quiet
    def logpdf(self, mean: Numbers, variance: Numbers) -> Floats:
        """The log of the joint density."""
        self.require_proper()
        variance, root = as_floats("variance", variance), self._strength.root
        whitened = np.vecmat(self._point("mean", mean) - self._mean, root)
        broadcast_shape("mean and variance", whitened.shape[:-1], variance.shape)
        of_variance = self._variance().logpdf(variance)
        of_mean = linalg.log_determinant(root) - np.vecdot(whitened, whitened) / variance
        of_mean = (of_mean - self.size * np.log(variance)) / 2 - self.size * LOG_ROOT_TWO_PI
        return self._result(of_variance + np.where(of_variance > -inf, of_mean, 0.0))

    @quiet
    def combination(self, weights: Numbers, noise: float = 0.0) -> StudentT:
        """The distribution of weights · mean, plus a normal error of `noise` times the variance."""
        if not self.batch_shape:
            self._raise_first_fault()
        weights = self._point("weights", REAL("weights", weights))
        leverage = linalg.squared_length(self._strength.root, weights)
        scale = np.sqrt(self._proper_scale() / self._shape * (leverage + noise))
        return StudentT._of(2 * self._shape, np.vecdot(self._mean, weights), scale)

    def faults(self) -> dict[int, RaiffaError]:
        if not self.names or np.all(self._proper()):
            return {}
        members = self.flattened()
        strength = members._strength
        shape, scale, _ = np.broadcast_arrays(members._shape, members._scale, strength.is_definite)
        # With too few rows, any predictors are collinear and any fit is exact.
        enough_rows = (shape > 0) & strength.root.any(axis=(-2, -1))
        singular = np.flatnonzero(enough_rows & ~strength.is_definite)
        patterns, which = np.unique(
            self._collinear(strength.root[singular]), return_inverse=True, axis=0
        )
        errors = [_collinearity(np.array(self.names)[pattern].tolist()) for pattern in patterns]
        return {
            **dict.fromkeys(np.flatnonzero(enough_rows & (scale == 0)).tolist(), _exact_fit()),
            **dict.fromkeys(np.flatnonzero(np.isnan(scale)).tolist(), _too_few_digits()),
            **dict(zip(singular.tolist(), map(errors.__getitem__, which.flat), strict=True)),
        }

    def require_proper(self) -> None:
        self._raise_first_fault()
        if self.names and not self.batch_shape and self._shape <= 0:
            raise ImproperError(
                f"improper posterior, as there are too few rows for {len(self.names)} coefficients "
                "and a variance: give more data, or a proper prior"
            )
        super().require_proper()

    def _raise_first_fault(self) -> None:
        """Raise the error of the first member that is known to be improper, if there is one."""
        for position, fault in self.faults().items():
            where = f"at position {position} in the batch, " if self.batch_shape else ""
            raise type(fault)(f"{where}{fault}")

    def _collinear(self, root: Array) -> Array:
        """Which coefficients take part in some combination that the data say nothing of.

        A predictor with a zero pivot is a combination of those before it. Both it and any that
        carry more than a millionth of its spread are involved.
        """
        redundant = linalg.diagonal(root) == 0
        combinations = linalg.solve_transposed(root[..., None, :, :], root)
        # Beside an intercept, what counts in a predictor is its spread and not its mean.
        centred = self.names[0] == INTERCEPT
        spread = np.linalg.norm(root[..., int(centred) :], axis=-1)
        contributes = abs(combinations) * spread[..., None, :] > 1e-6 * spread[..., None]
        involved: Array = redundant | (contributes & redundant[..., None]).any(axis=-2)
        involved[..., 0] |= centred & (spread[..., 1:] == 0).any(axis=-1)
        return involved

    def _variance(self) -> InverseGamma:
        """The marginal distribution of the variance."""
        return InverseGamma._of(self._shape, self._proper_scale())

    def _proper_scale(self) -> Floats:
        """The scale, or 0 where the strength is singular, which leaves no marginal proper."""
        return self._scale * self._strength.is_definite

    def _proper(self) -> Flags:
        return self._variance()._proper()

    @quiet
    def _marginal(self, key: MarginalKey) -> Distribution:
        if not self.batch_shape:
            self._raise_first_fault()
        identity = np.eye(self.size)
        if isinstance(key, str) and key in self.names:
            return self.combination(identity[self.names.index(key)])
        if np.ndim(key) == 0 and key in ("mean", 0):
            inverse = Gram.of_rows(linalg.solve_rows(self._strength.root, identity).mT)
            scale = inverse.times(self._proper_scale() / self._shape)
            return MultivariateT._of(2 * self._shape, self._mean, scale)
        if np.ndim(key) == 0 and key in (*_OF_VARIANCE, 1):
            same_variance = scalar.NormalInverseGamma._of(0.0, 1.0, *self._variance().parts)
            return same_variance.broadcast_to(self.batch_shape)._marginal(key)
        return self._of_positions(self._subset(key, (*self.names, "mean", *_OF_VARIANCE)))

    def _of_positions(self, positions: list[int]) -> Self:
        """The joint marginal of the coefficients at these positions, and the variance."""
        dropped = [i for i in range(self.size) if i not in positions]
        strength, scale = self._strength.take(dropped + positions), self._scale
        if dropped:
            # Integrating coefficients out leaves the Schur complement of their block.
            root = strength.root[..., len(dropped) :, len(dropped) :]
            strength, scale = Gram(linalg.gram(root), root), self._proper_scale()
        names = tuple(self.names[i] for i in positions if self.names)
        return self._of(self._mean[..., positions], strength, self._shape, scale, names)

    def _sample(self, shape: Shape, rng: Generator) -> dict[str, Floats]:
        variance = self._result(self._variance()._sample(shape, rng))
        normals = rng.standard_normal((*shape, self.size))
        deviation = linalg.solve_transposed(self._strength.root, normals)
        mean = self._mean + np.expand_dims(np.sqrt(variance), -1) * deviation
        return {"mean": mean, "variance": variance}

    def _key(self) -> Hashable:
        # The names are no parameter: a posterior equals the prior that its repr builds.
        return super()._key() if not self.names else self._of(*self.parts[:-1], ())._key()


# The name by which other packages tell it from the scalar class.
VectorNormalInverseGamma = NormalInverseGamma


def _collinearity(names: list[str]) -> ImproperError:
    """The error for predictors that are collinear."""
    listed = ", ".join(map(repr, names))
    cause = f"{listed} are collinear" if len(names) > 1 else f"{listed} is always 0"
    return ImproperError(
        f"improper posterior, as {cause}: drop a predictor, or give a proper prior"
    )


def _exact_fit() -> ImproperError:
    """The error for a regression that leaves no residual."""
    return ImproperError(
        "improper posterior, as the values are fitted exactly: give a proper prior"
    )


def _too_few_digits() -> AccuracyError:
    """The error for a regression that rounding would spoil."""
    return AccuracyError(
        "the predictors are so nearly collinear, or fit so nearly exactly, that rounding could "
        "reach the sixth digit: drop or combine predictors, or give a stronger prior"
    )
