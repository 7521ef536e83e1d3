"""The bridge from a module of `numerics` to a family."""

from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.transformed import TransformedScalar


def tail_of(module: ModuleType, upper: bool, log: bool, prefix: str = "") -> Any:
    """The module's `cdf`, `sf`, `logcdf` or `logsf`."""
    return getattr(module, prefix + "log" * log + ("sf" if upper else "cdf"))


def quantile_of(module: ModuleType, upper: bool, prefix: str = "") -> Any:
    """The module's `ppf` or `isf`."""
    return getattr(module, prefix + ("isf" if upper else "ppf"))


class Standard(Continuous):
    """A law whose functions `_module` has, as `<_prefix>cdf(x, *parameters)` and so on."""

    __slots__ = ()

    _module: ModuleType
    _prefix: ClassVar[str] = ""

    def _log_density(self, x: Floats) -> Floats:
        return getattr(self._module, self._prefix + "logpdf")(x, *self._values)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return tail_of(self._module, upper, False, self._prefix)(x, *self._values)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return tail_of(self._module, upper, True, self._prefix)(x, *self._values)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        # Python's own floats take a short cut there.
        level = float(q) if isinstance(q, float) else q
        return quantile_of(self._module, upper, self._prefix)(level, *self._held)

    def _interval(self, mass: Floats) -> Interval:
        if np.ndim(mass) or not self.batch_shape:
            return super()._interval(mass)
        levels = np.reshape([(1 - mass) / 2, (1 + mass) / 2], (2,) + (1,) * len(self.batch_shape))
        lower, upper = self._quantile(levels, False)
        return lower, upper


def has_closed_form(law: Any) -> bool:
    """Whether a law holds no state, and spends its time in ufuncs that release the GIL."""
    return (
        has_closed_form(law._base_and_transform()[0])
        if isinstance(law, TransformedScalar)
        else isinstance(law, Standard)
    )
