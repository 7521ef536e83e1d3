"""The credible interval that a plot or a sentence gives for a distribution."""

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.display.formatting import number, percent
from raiffa.distributions import OPEN_UNIT, Scalar
from raiffa.errors import InputError, unknown
from raiffa.inference.summary import INTERVALS
from raiffa.likelihoods.base import constant


class IntervalRule:
    """A choice of interval: its mass, and whether it is equal-tailed or of highest density."""

    def __init__(self, mass: float, kind: str) -> None:
        if kind not in INTERVALS:
            raise InputError(unknown("interval", kind, INTERVALS))
        self.mass, self.is_hdi = constant(OPEN_UNIT, "mass", mass), kind == "hdi"
        self.name = f"{percent(self.mass)} {'HDI' if self.is_hdi else 'interval'}"

    def of(self, distribution: Scalar) -> tuple[float, float]:
        """The interval of a single distribution."""
        lower, upper = self._ends(distribution)
        return float(lower), float(upper)

    def written(self, distribution: Scalar) -> str:
        """The interval of a single distribution, as in "95% interval 1.2 to 3.4"."""
        lower, upper = self.of(distribution)
        return f"{self.name} {number(lower, upper - lower)} to {number(upper, upper - lower)}"

    def estimates(self, batch: Scalar) -> Array:
        """The medians, lower ends and upper ends of a flat batch, with NaN for improper members."""
        proper = np.asarray(batch.is_proper)
        found = np.full((3, proper.size), np.nan)
        if proper.any():
            batch = batch if proper.all() else batch[proper]
            found[:, proper] = batch.median(), *self._ends(batch)
        return found

    def _ends(self, distribution: Scalar) -> tuple[Floats, Floats]:
        return distribution.hdi(self.mass) if self.is_hdi else distribution.interval(self.mass)


def with_interval(median: float, lower: float, upper: float, mass: float) -> str:
    """A median and any interval about it, with digits enough to tell them apart.

    >>> with_interval(2.0, 1.25, 3.5, 0.95), with_interval(2.0, 2.0, 2.0, 0.95)
    ('2 (95% interval 1.25 to 3.5)', '2')
    """
    middle, least, most = (number(x, upper - lower) for x in (median, lower, upper))
    return middle if lower == upper else f"{middle} ({percent(mass)} interval {least} to {most})"
