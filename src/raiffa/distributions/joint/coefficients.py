"""The conjugate distribution of a regression's coefficients and variance."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import NONNEGATIVE, REAL, as_floats, broadcast_shape
from raiffa.distributions.families.gamma import InverseGamma, check_shape_sign
from raiffa.distributions.families.normal import StudentT
from raiffa.distributions.joint import normal_inverse_gamma as scalar
from raiffa.distributions.joint.elliptical import MultivariateT
from raiffa.distributions.joint.matrices import Gram, Multivariate, read_vector
from raiffa.errors import AccuracyError, ImproperError, RaiffaError
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import LOG_ROOT_TWO_PI

INTERCEPT = "intercept"
_OF_VARIANCE = ("variance", "sd", "precision")


class NormalInverseGamma(Multivariate, scalar.NormalInverseGamma):
    """variance ~ InverseGamma(shape, scale), and mean ~ Normal(`mean`, variance × strength⁻¹).

    This is what `NormalInverseGamma` builds from a vector and a matrix. The marginal "mean" is a
    `MultivariateT`, and a list of positions gives the joint law of those and the variance.

    A posterior has a last part, `names`, by which it knows its coefficients too. Its scale is NaN
    where rounding has left too few digits to give it.

    >>> d = rf.NormalInverseGamma(mean=[1, 2], strength=[[1, 0], [0, 4]], shape=3, scale=48)
    >>> d.marginal("mean").marginal(1)
    StudentT(df=6, location=2, scale=2)
    """

    __slots__ = ()
    _axes = (1, 0, 0, 0, 0)

    def __init__(self, *, mean: Any, strength: Any, shape: Floats, scale: Floats) -> None:
        mean = read_vector("mean", mean)
        strength = Gram.read("strength", strength, mean.shape[-1])
        self._set(mean, strength, REAL("shape", shape), NONNEGATIVE("scale", scale), ())
        check_shape_sign(self._values[2], "scale", self._values[3])

    @classmethod
    def unchecked(cls, **params: Any) -> "NormalInverseGamma":
        return cls._of(*map(params.__getitem__, cls._names), params.get("names", ()))

    @property
    def names(self) -> tuple[str, ...]:
        return self.parts[4]  # type: ignore[no-any-return]

    @quiet
    def logpdf(self, mean: Any, variance: Floats) -> Floats:
        """The log of the joint density."""
        self.require_proper()
        centre, strength, *_ = self._values
        variance = as_floats("variance", variance)
        gap = np.vecmat(self._point("mean", mean) - centre, strength.root)
        broadcast_shape("mean and variance", gap.shape[:-1], variance.shape)
        outer = self._variance().logpdf(variance)
        inner = linalg.log_determinant(strength.root) - np.vecdot(gap, gap) / variance
        inner = (inner - self.size * np.log(variance)) / 2 - self.size * LOG_ROOT_TWO_PI
        return self._result(outer + np.where(outer > -np.inf, inner, 0.0))

    @quiet
    def combination(self, weights: Any, noise: float = 0.0) -> StudentT:
        """The law of weights · mean, plus a normal error with `noise` times the variance."""
        mean, strength, shape, *_ = self._values
        if not self.batch_shape:
            self._refuse_faults()
        weights = self._point("weights", REAL("weights", weights))
        leverage = linalg.squared_length(strength.root, weights)
        spread = np.sqrt(self._proper_scale() / shape * (leverage + noise))
        return StudentT._of(2 * shape, np.vecdot(mean, weights), spread)

    def faults(self) -> dict[int, RaiffaError]:
        if not self.names or np.all(self._proper()):
            return {}
        _, strength, shape, scale, _ = self.flattened()._values
        shape, scale = np.broadcast_arrays(shape, scale, strength.is_definite)[:2]
        # With too few rows, any predictors are collinear and any fit is exact.
        enough = (shape > 0) & strength.root.any(axis=(-2, -1))
        singular = np.flatnonzero(enough & ~strength.is_definite)
        kinds, which = np.unique(
            self._collinear(strength.root[singular]), return_inverse=True, axis=0
        )
        collinear = [_collinearity(np.array(self.names)[kind].tolist()) for kind in kinds]
        return {
            **dict.fromkeys(np.flatnonzero(enough & (scale == 0)).tolist(), _exact_fit()),
            **dict.fromkeys(np.flatnonzero(np.isnan(scale)).tolist(), _too_few_digits()),
            **dict(zip(singular.tolist(), map(collinear.__getitem__, which.flat), strict=True)),
        }

    def require_proper(self) -> None:
        self._refuse_faults()
        if self.names and not self.batch_shape and self._values[2] <= 0:
            raise ImproperError(
                f"improper posterior, as there are too few rows for {len(self.names)} coefficients "
                "and a variance: give more data, or a proper prior"
            )
        super().require_proper()

    def _refuse_faults(self) -> None:
        for position, fault in self.faults().items():
            where = f"at position {position} in the batch, " if self.batch_shape else ""
            raise type(fault)(f"{where}{fault}")

    def _collinear(self, root: Array) -> Array:
        """Which coefficients take part in some combination that the data say nothing of."""
        redundant = linalg.diagonal(root) == 0
        recipes = linalg.solve_transposed(root[..., None, :, :], root)
        # Beside an intercept, what counts in a predictor is its spread and not its mean.
        centred = self.names[0] == INTERCEPT
        spread = np.linalg.norm(root[..., int(centred) :], axis=-1)
        counts = abs(recipes) * spread[..., None, :] > 1e-6 * spread[..., None]
        involved: Array = redundant | (counts & redundant[..., None]).any(axis=-2)
        involved[..., 0] |= centred & (spread[..., 1:] == 0).any(axis=-1)
        return involved

    def _variance(self) -> InverseGamma:
        return InverseGamma._of(self._values[2], self._proper_scale())

    def _proper_scale(self) -> Floats:
        """The scale, or 0 where the strength is singular, which leaves no marginal proper."""
        return self._values[3] * self._gram.is_definite

    def _proper(self) -> Flags:
        return self._variance()._proper()

    @quiet
    def _marginal(self, key: Any) -> Distribution:
        mean, strength, shape, _, names = self._values
        if not self.batch_shape:
            self._refuse_faults()
        identity = np.eye(self.size)
        if np.ndim(key) == 0 and key in names:
            return self.combination(identity[names.index(key)])
        if np.ndim(key) == 0 and key in ("mean", 0):
            inverse = Gram.of_rows(linalg.solve_rows(strength.root, identity).mT)
            return MultivariateT._of(2 * shape, mean, inverse.times(self._proper_scale() / shape))
        if np.ndim(key) == 0 and key in (*_OF_VARIANCE, 1):
            alone = scalar.NormalInverseGamma._of(0.0, 1.0, *self._variance().parts)
            return alone.broadcast_to(self.batch_shape)._marginal(key)
        return self._keeping(self._subset(key, (*names, "mean", *_OF_VARIANCE)))

    def _keeping(self, positions: list[int]) -> "NormalInverseGamma":
        mean, strength, shape, scale, names = self._values
        dropped = [i for i in range(self.size) if i not in positions]
        strength = strength.take(dropped + positions)
        if dropped:
            # What is left of the strength, once the dropped coordinates have been integrated out.
            root = strength.root[..., len(dropped) :, len(dropped) :]
            strength, scale = Gram(linalg.gram(root), root), self._proper_scale()
        names = tuple(names[i] for i in positions if names)
        return self._of(mean[..., positions], strength, shape, scale, names)

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        centre, strength, *_ = self._values
        variance = self._result(self._variance()._sample(shape, rng))
        noise = linalg.solve_transposed(strength.root, rng.standard_normal((*shape, self.size)))
        return {"mean": centre + np.sqrt(variance)[..., None] * noise, "variance": variance}

    def _key(self) -> Hashable:
        return super()._key() if not self.names else self._of(*self.parts[:4], ())._key()


def _collinearity(names: list[str]) -> ImproperError:
    listed = ", ".join(map(repr, names))
    cause = f"{listed} are collinear" if len(names) > 1 else f"{listed} is always 0"
    return ImproperError(
        f"improper posterior, as {cause}: drop a predictor, or give a proper prior"
    )


def _exact_fit() -> ImproperError:
    return ImproperError(
        "improper posterior, as the values are fitted exactly: give a proper prior"
    )


def _too_few_digits() -> AccuracyError:
    return AccuracyError(
        "the predictors are so nearly collinear, or fit so nearly exactly, that rounding could "
        "reach the sixth digit: drop or combine predictors, or give a stronger prior"
    )
