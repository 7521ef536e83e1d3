"""The gamma distributions that have names of their own: chi-squared and exponential."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.domains import NONNEGATIVE, Form
from raiffa.distributions.core.transforms import Transform
from raiffa.distributions.families.gamma import Gamma, StandardGamma
from raiffa.distributions.families.shapes import HazardDefined


class ChiSquared(Gamma):
    """The chi-squared distribution: a `Gamma` of shape df / 2 and rate 1/2 (see `canonical`).

    >>> ChiSquared(4) / 3, 120 / ChiSquared(5)
    (Gamma(shape=2, rate=1.5), InverseGamma(shape=2.5, scale=60))
    """

    __slots__ = ()
    forms = (Form(lambda df: (df / 2, 0.5), df=NONNEGATIVE),)

    def __init__(self, df: Floats) -> None:
        self._configure(df=df)

    @property
    def params(self) -> Mapping[str, Any]:
        df = 2 * super().params["shape"]
        return MappingProxyType({"df": np.broadcast_to(df, df.shape) if self.batch_shape else df})

    def _scipy(self, stats: Any) -> Any:
        return stats.chi2(**self.params)


class StandardExponential(HazardDefined, StandardGamma):
    """The standard gamma law of shape 1, which needs no special function."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return -x

    def _hazard(self, x: Floats) -> Floats:
        return x

    def _time_to(self, hazard: Floats) -> Floats:
        return hazard


class Exponential(Gamma):
    """The exponential distribution: a `Gamma` of shape 1 (see `canonical`).

    >>> Exponential(rate=4).mean()
    0.25
    """

    __slots__ = ()
    forms = (Form(lambda rate: (1.0, rate), rate=NONNEGATIVE),)

    def __init__(self, *, rate: Floats) -> None:
        self._configure(rate=rate)

    @property
    def params(self) -> Mapping[str, Any]:
        return MappingProxyType({"rate": super().params["rate"]})

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return StandardExponential(1.0), super()._base_and_transform()[1]

    def _scipy(self, stats: Any) -> Any:
        return stats.expon(scale=1 / self._values[1])
