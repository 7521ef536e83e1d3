"""The gamma distributions that have names of their own: chi-squared and exponential."""

from collections.abc import Mapping
from types import MappingProxyType, ModuleType

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import NONNEGATIVE, Form, Numbers
from raiffa.distributions.core.scalar import SciPyFrozen
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.distributions.families.gamma import Gamma, StandardGamma
from raiffa.distributions.families.positive import HazardDefined


class ChiSquared(Gamma):
    """The chi-squared distribution: a `Gamma` of shape df / 2 and rate 1/2 (see `canonical`).

    >>> ChiSquared(4) / 3, 120 / ChiSquared(5)
    (Gamma(shape=2, rate=1.5), InverseGamma(shape=2.5, scale=60))
    """

    __slots__ = ()
    forms = (Form(lambda df: (df / 2, 0.5), df=NONNEGATIVE),)

    def __init__(self, df: Numbers) -> None:
        self._configure(df=df)

    @property
    def params(self) -> Mapping[str, Floats]:
        df, batch = 2 * super().params["shape"], self.batch_shape
        return MappingProxyType({"df": np.broadcast_to(df, batch) if batch else df})

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.chi2(**self.params)


class StandardExponential(HazardDefined, StandardGamma):
    """The standard gamma distribution of shape 1, which needs no special function."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return -x

    def _cumulative_hazard(self, x: Floats) -> Floats:
        return x

    def _inverse_cumulative_hazard(self, hazard: Floats) -> Floats:
        return hazard


class Exponential(Gamma):
    """The exponential distribution: a `Gamma` of shape 1 (see `canonical`).

    >>> Exponential(rate=4).mean()
    0.25
    """

    __slots__ = ()
    forms = (Form(lambda rate: (1.0, rate), rate=NONNEGATIVE),)

    def __init__(self, *, rate: Numbers) -> None:
        self._configure(rate=rate)

    @property
    def params(self) -> Mapping[str, Floats]:
        return MappingProxyType({"rate": super().params["rate"]})

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return StandardExponential(1.0), Affine(1 / self._rate, 0.0)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.expon(scale=1 / self._rate)
