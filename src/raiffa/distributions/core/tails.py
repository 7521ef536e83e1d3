"""How fast a distribution's tails decay, which decides the moments that it has."""

from math import inf

import numpy as np

from raiffa._typing import Flags, Floats


class Tail:
    """The decay of P(T > t) for large t, at one end of the support of X.

    T is |X| if that end is infinite, and 1 / |X − end| if it is finite. The probability decays like
    t^(−order), so `order` is the tail index. Where that is infinite, it decays like
    exp(−rate × t^power). `Tail()` is lighter than any of these.
    """

    __slots__ = ("order", "power", "rate")

    def __init__(self, order: Floats = inf, *, rate: Floats = inf, power: Floats = 1.0) -> None:
        self.order, self.rate = order, rate
        self.power = np.where(order < inf, 0.0, power)

    def scaled(self, factor: Floats) -> "Tail":
        """The tail of factor × T."""
        return Tail(self.order, rate=self.rate / factor**self.power, power=self.power)

    def raised(self, exponent: Floats) -> "Tail":
        """The tail of T^exponent, for a positive exponent."""
        power = np.where(self.rate < inf, self.power / exponent, self.power)
        return Tail(self.order / exponent, rate=self.rate, power=power)

    def log(self) -> "Tail":
        """The tail of log T."""
        return Tail(rate=self.order)

    def exp(self) -> "Tail":
        """The tail of exp T."""
        order = np.select([self.power < 1, self.power == 1], [0.0, self.rate], inf)
        return Tail(order, power=0.0)

    def is_lighter_than(self, other: "Tail") -> Flags:
        """Tails are compared by their order, then by their power, and then by their rate."""
        by_rate = (self.power == other.power) & (self.rate > other.rate)
        by_power = (self.order == other.order) & ((self.power > other.power) | by_rate)
        return np.asarray((self.order > other.order) | by_power)

    def where(self, flags: Flags, otherwise: "Tail") -> "Tail":
        """This tail for the flagged members of a batch, and the other for the rest."""
        return Tail(
            np.where(flags, self.order, otherwise.order),
            rate=np.where(flags, self.rate, otherwise.rate),
            power=np.where(flags, self.power, otherwise.power),
        )
