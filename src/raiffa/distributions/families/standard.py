"""Families with no location or scale, whose density, tails and quantiles are in `numerics`."""

from collections.abc import Callable
from types import ModuleType
from typing import ClassVar

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Distribution
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.transformed import TransformedScalar


def tail_of(module: ModuleType, upper: bool, log: bool, prefix: str = "") -> Callable[..., Floats]:
    """The module's `cdf`, `sf`, `logcdf` or `logsf`."""
    return getattr(module, prefix + ("log" if log else "") + ("sf" if upper else "cdf"))


def quantile_of(module: ModuleType, upper: bool, prefix: str = "") -> Callable[..., Floats]:
    """The module's `ppf` or `isf`."""
    return getattr(module, prefix + ("isf" if upper else "ppf"))


class Standard(Family, Continuous):
    """A family with no location or scale, whose formulas are the functions of a module.

    With `_module = numerics.beta` and `_prefix = "logit_"`, its cdf is `beta.logit_cdf(x,
    *parameters)`, and likewise its `logpdf`, `sf`, `logcdf`, `logsf`, `ppf` and `isf`.
    """

    __slots__ = ()

    _module: ModuleType
    _prefix: ClassVar[str] = ""

    def _log_density(self, x: Floats) -> Floats:
        return getattr(self._module, self._prefix + "logpdf")(x, *self._values)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return tail_of(self._module, upper, log=False, prefix=self._prefix)(x, *self._values)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return tail_of(self._module, upper, log=True, prefix=self._prefix)(x, *self._values)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        # Those functions are quickest on Python's own floats.
        level = float(q) if isinstance(q, float) else q
        return quantile_of(self._module, upper, self._prefix)(level, *self._parts)

    def _interval(self, mass: Floats) -> Interval:
        if np.ndim(mass) or not self.batch_shape:
            return super()._interval(mass)
        # In a large batch, two levels asked together are interpolated together.
        levels = np.reshape([(1 - mass) / 2, (1 + mass) / 2], (2,) + (1,) * len(self.batch_shape))
        lower, upper = np.asarray(self._quantile(levels, upper=False))
        return lower, upper


class LogStandard(Standard):
    """The log of a standard gamma variable or of a ratio of two, whose density is log-concave."""

    __slots__ = ()
    _exp_is_named = True

    def _unimodal(self) -> Flags:
        return True

    def _equal_density_point(self, width: Floats) -> Floats:
        """The z at which the density is the same as at z + width."""
        raise NotImplementedError


def has_closed_form(d: Distribution) -> bool:
    """Whether it is a standard family, or a transform of one.

    Its formulas are then exact to rounding, hold no state and release the GIL.
    """
    if isinstance(d, TransformedScalar):
        return has_closed_form(d._base_and_transform()[0])
    return isinstance(d, Standard)
