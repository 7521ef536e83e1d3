"""A hyperparameter as an axis of integration, along the line to which its prior takes it."""

from functools import cached_property, reduce
from math import inf
from typing import Any

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Beta,
    Chain,
    Continuous,
    Exp,
    Expit,
    Flat,
    Gamma,
    InverseGamma,
    Normal,
    Tail,
    Transform,
)
from raiffa.errors import InputError
from raiffa.inference.hierarchy.populations import HALF_LINE, REAL_LINE, UNIT

FAR = 2.0**20

_FROM_LINE: dict[tuple[float, float], Transform] = {
    REAL_LINE: Chain(),
    HALF_LINE: Chain(Exp()),
    UNIT: Chain(Expit()),
}
_SCORES = np.array([-7, -5, -3.2, -1.9, -0.9, 0, 0.9, 1.9, 3.2, 5, 7])


class Axis:
    """A free hyperparameter, whose value is `back(z)`.

    Its coordinate, which a `Form` converts, differs from z if the prior covers only part of the
    hyperparameter's `limits`.
    """

    is_free = True
    back: Transform
    support: tuple[float, float]
    tails: tuple[Tail, Tail]  # Of the prior. An improper one has an order of 0 or less.
    marks: Array  # Values of z that span the prior.

    def __init__(self, limits: tuple[float, float]) -> None:
        self.limits, self._from_line = limits, _FROM_LINE[limits]

    def log_prior(self, z: Array) -> Floats:
        raise NotImplementedError

    def coordinate(self, z: Floats) -> Floats:
        return z if self.support == self.limits else self._from_line.inverse(self.back(z))

    def place(self, coordinate: Floats) -> Floats:
        """The z of a coordinate: NaN outside the support."""
        if self.support == self.limits:
            return coordinate
        return self.back.inverse(self._from_line(coordinate))

    def carried(self, line: Continuous) -> Any:
        """The law of the hyperparameter, from that of z."""
        return reduce(Continuous.transformed, self.back._values, line)

    @property
    def middle(self) -> float:
        return float(np.median(self.marks))

    @property
    def ends(self) -> Floats:
        """The least and the greatest coordinate, with ±FAR for an infinite one."""
        return np.nan_to_num(
            self._from_line.inverse(np.array(self.support)), posinf=FAR, neginf=-FAR
        )

    @property
    def outer_tails(self) -> list[Tail]:
        """The tails towards the `limits`: the lightest there is, if the prior stops short."""
        sides = zip(self.tails, self.support, self.limits, strict=True)
        return [tail if end == limit else Tail() for tail, end, limit in sides]


class _Proper(Axis):
    def __init__(self, prior: Continuous, limits: tuple[float, float]) -> None:
        super().__init__(limits)
        self._line, self.back = prior.unconstrained()
        self.support = prior.support()
        # Tails heavier than any power still hold a finite mass.
        left, right = (tail if tail.order > 0 else Tail(1e-9) for tail in prior._tail_decay())
        self.tails = left, right

    def log_prior(self, z: Array) -> Floats:
        return self._line.logpdf(z)

    @cached_property
    def marks(self) -> Array:  # type: ignore[override]
        return np.unique(np.clip(self._line.ppf(special.ndtr(_SCORES)), -1e150, 1e150))


class _Improper(Axis):
    """A density that goes as a power towards each end, unless an exponential cuts it off."""

    marks = 3 * _SCORES

    def __init__(self, prior: Any, limits: tuple[float, float]) -> None:
        super().__init__(limits)
        if isinstance(prior, Flat):
            flat = {HALF_LINE: Gamma(shape=1, rate=0), UNIT: Beta(1, 1)}
            prior = flat.get(limits, Normal(mean=0, precision=0))
        self._prior = prior.canonical()
        match self._prior:
            case Normal():
                self.support, orders = REAL_LINE, (-1.0, -1.0)
            case Beta(parts=(alpha, beta)):
                self.support, orders = UNIT, (alpha, beta)
            case Gamma(parts=(shape, rate)):
                self.support, orders = HALF_LINE, (shape, inf if rate else -shape)
            case InverseGamma(parts=(shape, scale)):
                self.support, orders = HALF_LINE, (inf if scale else -shape, shape)
            case _:
                raise InputError(
                    f"whether the hyperprior {prior!r} leaves a proper posterior cannot be "
                    "decided: an improper one must be Flat, or a Beta, Gamma or InverseGamma"
                )
        self.back, self.tails = _FROM_LINE[self.support], (Tail(orders[0]), Tail(orders[1]))

    def log_prior(self, z: Array) -> Floats:
        match self._prior:
            case Beta(parts=(alpha, beta)):
                return alpha * special.log_expit(z) + beta * special.log_expit(-z)
            case Gamma(parts=(shape, rate)):
                return shape * z - np.exp(z + np.log(rate))
            case InverseGamma(parts=(shape, scale)):
                return -shape * z - np.exp(np.log(scale) - z)
        return np.zeros_like(z)


class _Fixed(Axis):
    """A known value, which every z gives."""

    is_free, marks, tails = False, np.zeros(1), (Tail(), Tail())

    def __init__(self, value: float, limits: tuple[float, float]) -> None:
        super().__init__(limits)
        self.support = value, value

    def log_prior(self, z: Array) -> Floats:
        return np.zeros_like(z)

    def coordinate(self, z: Floats) -> Floats:
        return np.full_like(z, self._from_line.inverse(self.support[0]))


def axis(name: str, given: Any, limits: tuple[float, float]) -> Axis:
    """The axis of the argument `name`, given as a number or a hyperprior."""
    least, most = limits
    if isinstance(given, float):
        if not least < given < most:
            raise InputError(f"{name} must lie between {least:g} and {most:g}, not at {given:g}")
        return _Fixed(given, limits)
    if not isinstance(given, Continuous | Flat) or given.batch_shape:
        raise InputError(f"{name} must be one number or one continuous distribution, not {given!r}")
    is_proper = isinstance(given, Continuous) and given.is_proper
    found = (_Proper if is_proper else _Improper)(given, limits)  # type: ignore[arg-type]
    if found.support[0] < least or found.support[1] > most:
        raise InputError(
            f"{name} lies between {least:g} and {most:g}, but its hyperprior {given!r} has mass "
            "outside that range"
        )
    return found
