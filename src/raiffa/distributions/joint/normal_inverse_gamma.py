"""The conjugate distribution of a normal mean and variance."""

from math import inf
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, Joint, MarginalKey
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import NONNEGATIVE, REAL, Form, Numbers, as_floats
from raiffa.distributions.core.family import Family
from raiffa.distributions.families.gamma import Gamma, InverseGamma, check_shape_sign
from raiffa.distributions.families.normal import StudentT
from raiffa.errors import InputError, unknown
from raiffa.numerics import normal
from raiffa.numerics.elementwise import quiet


class NormalInverseGamma(Family, Joint):
    """variance ~ InverseGamma(shape, scale), and mean ~ Normal(`mean`, variance / strength).

    The marginals are "mean", "variance", "sd" and "precision", and a sample is a dict of the
    first two. With strength and scale 0 the density is variance^(−shape − 3/2): shape −1/2 is the
    reference prior, and shape −3/2 is flat.

    A regression's prior has a vector `mean`, and a square matrix for its `strength`. That is how
    they are read whenever `strength` has more axes than `mean`, and its last two are equally long.

    >>> NormalInverseGamma(mean=1, strength=2, shape=3, scale=24).marginal("mean")
    StudentT(df=6, location=1, scale=2)
    """

    __slots__ = ()
    _mean = Field[Floats]()
    _strength = Field[Floats]()
    _shape = Field[Floats]()
    _scale = Field[Floats]()
    forms = (Form(mean=REAL, strength=NONNEGATIVE, shape=REAL, scale=NONNEGATIVE),)
    _remedy = (
        "give more varied data, or a proper prior such as "
        "NormalInverseGamma(mean=0, strength=0.01, shape=1, scale=1) in their units"
    )

    if TYPE_CHECKING:

        def marginal(self, key: MarginalKey) -> Continuous: ...

    def __new__(cls, **given: object) -> Self:
        if _is_matrix(given.get("strength"), given.get("mean")):
            from raiffa.distributions.joint import coefficients

            return cast(Self, object.__new__(coefficients.NormalInverseGamma))
        return super().__new__(cls)

    def __init__(self, *, mean: Numbers, strength: Numbers, shape: Numbers, scale: Numbers) -> None:
        self._configure(mean=mean, strength=strength, shape=shape, scale=scale)
        check_shape_sign(self._shape, "scale", self._scale)

    @quiet
    def logpdf(self, mean: Numbers, variance: Numbers) -> Floats:
        """The log of the joint density."""
        self.require_proper()
        mean, variance = as_floats("mean", mean), as_floats("variance", variance)
        of_variance, sd = self._variance().logpdf(variance), np.sqrt(variance / self._strength)
        of_mean = normal.logpdf((mean - self._mean) / sd) - np.log(sd)
        return self._result(of_variance + np.where(of_variance > -inf, of_mean, 0.0))

    def _variance(self) -> InverseGamma:
        """The marginal distribution of the variance."""
        return InverseGamma._of(self._shape, self._scale)

    def _proper(self) -> Flags:
        return (self._strength > 0) & self._variance()._proper()

    @quiet
    def _marginal(self, key: MarginalKey) -> Distribution:
        marginal: Distribution
        match key:
            case "mean" | 0:
                scale = np.sqrt(self._scale / self._shape / self._strength)
                return StudentT._of(2 * self._shape, self._mean, scale)
            case "variance" | 1:
                marginal = self._variance()
            case "sd":
                marginal = self._variance().sqrt()
            case "precision":
                marginal = Gamma._of(self._shape, self._scale)
            case _:
                raise InputError(unknown("marginal", key, ("mean", "variance", "sd", "precision")))
        return marginal.broadcast_to(self.batch_shape)

    def _sample(self, shape: Shape, rng: Generator) -> dict[str, Floats]:
        variance = self._variance()._sample(shape, rng)
        mean = self._mean + np.sqrt(variance / self._strength) * rng.standard_normal(shape)
        return {"mean": self._result(mean), "variance": self._result(variance)}


def _is_matrix(strength: object, mean: object) -> bool:
    """Whether these arguments are a regression's, and not a batch of single numbers."""
    if strength is None or isinstance(strength, float | int | dict):
        return isinstance(strength, dict)
    shape = as_floats("strength", strength).shape
    return bool(len(shape) > as_floats("mean", mean).ndim > 0 and shape[-1] == shape[-2])
