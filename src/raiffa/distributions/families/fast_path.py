"""A short way to the mean and interval of one posterior, which is all that a small fit needs."""

from raiffa._typing import Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import Numbers
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval

# The types of a plain number, which a constructor can take without looking through its forms.
PLAIN_NUMBERS = frozenset({int, float})


class FloatFastPath(Family, Continuous):
    """A family whose `_proper`, `_mean` and `_float_interval` read their parameters from `_parts`.

    For a single member those are Python's floats, which never warn. So the general methods' checks
    and silencing of warnings, which cost more than the formulas, can be skipped.
    """

    __slots__ = ()

    def mean(self) -> Floats:
        if not self.batch_shape and self._proper():
            return self._mean()
        return super().mean()

    def interval(self, mass: Numbers = 0.95) -> Interval:
        if type(mass) is float and 0 < mass < 1 and not self.batch_shape and self._proper():
            return self._float_interval(mass)
        return super().interval(mass)

    def _float_interval(self, mass: float) -> Interval:
        """The equal-tailed interval of a single, proper member."""
        raise NotImplementedError
