"""The interval that a plot or a sentence gives for a law."""

from typing import Any

import numpy as np

from raiffa._typing import Array
from raiffa.display.terminal import number
from raiffa.distributions import OPEN_UNIT
from raiffa.errors import InputError, unknown
from raiffa.inference.summary import INTERVALS
from raiffa.likelihoods.base import constant


class Region:
    """The interval to show of any law."""

    def __init__(self, mass: float, kind: str) -> None:
        if kind not in INTERVALS:
            raise InputError(unknown("interval", kind, INTERVALS))
        self.mass, self.is_hdi = constant(OPEN_UNIT, "mass", mass), kind == "hdi"
        self.name = f"{percent(self.mass)} {'HDI' if self.is_hdi else 'interval'}"

    def __call__(self, law: Any) -> Any:
        return law.hdi(self.mass) if self.is_hdi else law.interval(self.mass)

    def written(self, law: Any) -> str:
        lower, upper = self(law)
        return f"{self.name} {number(lower, upper - lower)} to {number(upper, upper - lower)}"

    def estimates(self, laws: Any) -> Array:
        """The medians and the ends of a flat batch, with NaN for improper members."""
        proper = laws.is_proper
        found, laws = np.full((3, proper.size), np.nan), laws if proper.all() else laws[proper]
        if proper.any():
            found[:, proper] = laws.median(), *self(laws)
        return found


def percent(mass: float) -> str:
    return f"{100 * mass:.12g}%"
