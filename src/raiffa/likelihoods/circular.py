"""Angles."""

import math

import numpy as np
from scipy.special import i0e

from raiffa import distributions
from raiffa._typing import Array, Floats
from raiffa.distributions import (
    POSITIVE,
    REAL,
    Continuous,
    Distribution,
    Mixture,
    mean_direction,
)
from raiffa.errors import InputError
from raiffa.kernels import Kernel
from raiffa.kernels.circular import VonMisesKernel
from raiffa.likelihoods.base import Density, Likelihood, constant
from raiffa.sufficient import Products, Row, Statistic, Statistics, Sum
from raiffa.sufficient.terms import Term, cos, sin

_DENSITY = "exp(kappa * cos(x - mu)) / (2 * pi * besseli(0, kappa))"
_TURN = "[-pi, pi]"


class VonMises(Likelihood):
    """Angles in radians. Give the `concentration` or the `direction`, and the other is learned.

    The concentration has no reference prior: give `PseudoObservations`, or any scalar prior.

    >>> fit = rf.fit(lk.VonMises(concentration=4), [3.0, -3.1, 2.9, -3.0])
    >>> np.round(fit.posterior.interval(), 3)
    array([2.589, 3.594])
    """

    why_uncensored = "angles have no order: on a circle, every value lies beyond every other"

    def __new__(cls, **known: object) -> "VonMises":
        form = _KnownConcentration if known.get("direction") is None else _KnownDirection
        return super().__new__(form)

    def __init__(
        self, *, concentration: float | None = None, direction: float | None = None
    ) -> None:
        if (concentration is None) == (direction is None):
            raise InputError("VonMises learns one parameter: give concentration= or direction=")
        if direction is None:
            self.concentration = constant(POSITIVE, "concentration", concentration)
            self.known = {"concentration": self.concentration}
        else:
            self.direction = constant(REAL, "direction", direction)
            self.known = {"direction": self.direction}


class _KnownConcentration(VonMises):
    parameters = ("direction",)
    reference_prior = distributions.VonMises(direction=0, concentration=0)

    @property
    def density(self) -> Density:
        return Density(_DENSITY, _TURN, {"mu": _TURN}, {"kappa": self.concentration})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        x, y, kappa = cos(row.x), sin(row.x), self.concentration
        return {"cos": Sum(x), "sin": Sum(y), "scores": Products.of(kappa * x, kappa * y)}

    def log_base(self, row: Row) -> Term:
        return -self.concentration - math.log(math.tau * i0e(self.concentration))

    def kernel(self, statistics: Statistics) -> VonMisesKernel:
        return VonMisesKernel(*(self.concentration * statistics[name] for name in ("cos", "sin")))

    def predictive(self, posterior: distributions.VonMises, /) -> Continuous:
        """By quadrature: the predictive density of an angle is the evidence of that one row."""
        from raiffa.distributions import normalise

        kappa, (direction, strength) = self.concentration, posterior.params.values()
        centred = distributions.VonMises.unchecked(direction=0.0, concentration=np.ravel(strength))

        def log_evidence(x: Array, batch_index: Array) -> Floats:
            kernel = VonMisesKernel(kappa * np.cos(x), kappa * np.sin(x))
            return kernel.log_relative_evidence(centred[batch_index])

        width = np.sqrt(1 / (1 + kappa) + 1 / (1 + np.expand_dims(strength, -1)))
        deviation, _ = normalise(log_evidence, 0.0, width, -math.pi, math.pi)
        return _wrapped(deviation + direction, direction)

    def sampling(self, theta: Floats, /) -> distributions.VonMises:
        return distributions.VonMises.unchecked(direction=theta, concentration=self.concentration)

    def averaged(self, posterior: Continuous, /) -> Distribution:
        return _wrapped(super().averaged(posterior), mean_direction(posterior))

    def mixture_predictive(self, mixture: Mixture) -> Distribution:
        return _about_mean_direction(mixture)

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        return _about_mean_direction(super().marginal(posterior, name))


class _KnownDirection(VonMises):
    parameters = ("concentration",)

    @property
    def density(self) -> Density:
        return Density(_DENSITY, _TURN, {"kappa": "(0, inf)"}, {"mu": self.direction})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        half = sin((row.x - self.direction) / 2.0)
        versine = 2.0 * half * half  # 1 − cos, exact for small deviations
        return {"versine": Sum(versine), "scores": Products.of(versine)}

    def log_base(self, row: Row) -> Term:
        return -math.log(math.tau)

    def kernel(self, statistics: Statistics) -> Kernel:
        from raiffa.kernels.shapes import ConcentrationKernel

        return ConcentrationKernel(self, statistics["n"], statistics["versine"])

    def sampling(self, theta: Floats, /) -> distributions.VonMises:
        return distributions.VonMises.unchecked(direction=self.direction, concentration=theta)

    def averaged(self, posterior: Continuous, /) -> Continuous:
        return _wrapped(super().averaged(posterior), self.direction)

    def mixture_predictive(self, mixture: Mixture) -> Continuous:
        return _wrapped(mixture, self.direction)


def _wrapped(angle: Distribution, centre: Floats) -> Continuous:
    assert isinstance(angle, Continuous)
    return distributions.Wrapped(angle, centre)


def _about_mean_direction(angle: Distribution) -> Distribution:
    """A continuous angle, on the turn centred on its mean direction, as a `VonMises` already is."""
    if isinstance(angle, distributions.VonMises) or not isinstance(angle, Continuous):
        return angle
    return _wrapped(angle, mean_direction(angle))
