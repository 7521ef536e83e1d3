"""The conjugate distribution of a normal mean and variance."""

from typing import Any

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, Joint
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import NONNEGATIVE, REAL, Form, as_floats
from raiffa.distributions.families.gamma import Gamma, InverseGamma, check_shape_sign
from raiffa.distributions.families.normal import StudentT
from raiffa.errors import InputError, unknown
from raiffa.numerics import normal
from raiffa.numerics.elementwise import quiet


class NormalInverseGamma(Joint):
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
    forms = (Form(mean=REAL, strength=NONNEGATIVE, shape=REAL, scale=NONNEGATIVE),)
    _remedy = (
        "give more varied data, or a proper prior such as "
        "NormalInverseGamma(mean=0, strength=0.01, shape=1, scale=1) in their units"
    )

    def __new__(cls, **given: Any) -> "NormalInverseGamma":
        if _is_matrix(given.get("strength"), given.get("mean")):
            from raiffa.distributions.joint import coefficients

            return super().__new__(coefficients.NormalInverseGamma)
        return super().__new__(cls)

    def __init__(self, *, mean: Floats, strength: Floats, shape: Floats, scale: Floats) -> None:
        self._configure(mean=mean, strength=strength, shape=shape, scale=scale)
        check_shape_sign(self._values[2], "scale", self._values[3])

    @quiet
    def logpdf(self, mean: Floats, variance: Floats) -> Floats:
        """The log of the joint density."""
        self.require_proper()
        centre, strength, *_ = self._values
        mean, variance = as_floats("mean", mean), as_floats("variance", variance)
        outer = self._variance().logpdf(variance)
        sd = np.sqrt(variance / strength)
        inner = normal.logpdf((mean - centre) / sd) - np.log(sd)
        return self._result(outer + np.where(outer > -np.inf, inner, 0.0))

    def _variance(self) -> InverseGamma:
        return InverseGamma._of(*self._values[2:])

    def _proper(self) -> Flags:
        return (self._values[1] > 0) & self._variance()._proper()

    @quiet
    def _marginal(self, key: str | int) -> Distribution:
        mean, strength, shape, scale = self._values
        marginal: Distribution
        match key:
            case "mean" | 0:
                return StudentT._of(2 * shape, mean, np.sqrt(scale / shape / strength))
            case "variance" | 1:
                marginal = self._variance()
            case "sd":
                marginal = self._variance().sqrt()
            case "precision":
                marginal = Gamma._of(shape, scale)
            case _:
                raise InputError(unknown("marginal", key, ("mean", "variance", "sd", "precision")))
        return marginal.broadcast_to(self.batch_shape)

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        centre, strength, *_ = self._values
        variance = self._variance()._sample(shape, rng)
        mean = centre + np.sqrt(variance / strength) * rng.standard_normal(shape)
        return {"mean": self._result(mean), "variance": self._result(variance)}


def _is_matrix(strength: Any, mean: Any) -> bool:
    if strength is None or isinstance(strength, float | int | dict):
        return isinstance(strength, dict)
    shape = as_floats("strength", strength).shape
    return bool(len(shape) > as_floats("mean", mean).ndim > 0 and shape[-1] == shape[-2])
