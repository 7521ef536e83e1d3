"""Independent priors: reading them from `prior=`, and their densities on a grid."""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Beta,
    Continuous,
    Distribution,
    DoubleLomax,
    Flat,
    Gamma,
    InverseGamma,
    Laplace,
    Mixture,
    Normal,
    Pareto,
    from_scipy,
)
from raiffa.errors import ImproperError, InputError, unknown
from raiffa.inference.dispatch import require_single
from raiffa.inference.rescaled import on_parameter
from raiffa.kernels import Kernel
from raiffa.kernels.theta import Unconstrained
from raiffa.likelihoods.grid import GridModel
from raiffa.numerics import normal


def independent_priors(
    model: GridModel[Kernel], stated: Mapping[str, object]
) -> dict[str, Distribution]:
    """Each parameter's prior: the one stated on it or on a scale of it, or else its default."""
    rescalings, priors = model.rescalings(), dict[str, Distribution]()
    for scale, given in stated.items():
        if scale not in model.parameters and scale not in rescalings:
            raise InputError(
                f"in prior=, {unknown('parameter', scale, [*model.parameters, *rescalings])}"
            )
        name = scale if scale in model.parameters else rescalings[scale].parameter
        if name in priors:
            raise InputError(f"prior= has two priors for the {name}: keep one of them")
        prior = on_parameter(model, scale, from_scipy(given))
        if not isinstance(prior, Continuous | Flat):
            raise InputError(f"the prior of {scale!r} must have a density, unlike {given!r}")
        require_single(prior)
        priors[name] = prior
    priors = {**model.default_priors, **priors}
    if missing := [name for name in model.parameters if name not in priors]:
        entries = ", ".join(f"{name!r}: ..." for name in model.parameters)
        raise InputError(
            f"{model!r} has no default prior for {missing}: give prior={{{entries}}}, "
            "with a distribution for each"
        )
    return {name: priors[name] for name in model.parameters}


class PriorFactor:
    """One parameter's prior.

    Attributes:
        bounds: the part of the parameter's range that it allows.
        gamma: (a, b) if the density of u is ∝ exp(a u − b exp u), with u as in `GammaForm`.
        kinks: the values at which its density has a corner, or may have a narrow peak.
    """

    def __init__(self, name: str, prior: Distribution, within: tuple[float, float]) -> None:
        self.prior, self.bounds, self.is_proper = prior, within, bool(prior.is_proper)
        self.gamma: tuple[float, float] | None = None
        is_rough = isinstance(prior, Laplace | DoubleLomax | Mixture)
        self.kinks = self.centres() if is_rough else np.empty(0)
        if isinstance(prior, Flat) or (isinstance(prior, Normal) and not self.is_proper):
            self.prior = Flat()
            self.gamma = {(0.0, inf): (1.0, 0.0), (-inf, inf): (0.0, 0.0)}.get(within)
            return
        assert isinstance(prior, Continuous)
        lower, upper = self.bounds = float(prior.support()[0]), float(prior.support()[1])
        if lower < within[0] or upper > within[1]:
            raise InputError(
                f"the {name} lies from {within[0]:g} to {within[1]:g}, but the prior {prior!r} "
                "has mass outside that range"
            )
        if isinstance(named := prior.canonical(), Gamma) and within == (0, inf):
            self.gamma = float(named._shape), float(named._rate)
        if self.is_proper:
            self._log_density_of_z = _quick_log_density(prior.unconstrained()[0])
        elif not isinstance(prior, Gamma | InverseGamma | Pareto | Beta):
            raise ImproperError(f"the prior {prior!r} of the {name} is improper: give a proper one")

    def centres(self) -> Array:
        """Values at or between which the peaks of a proper prior are."""
        if self.is_proper and isinstance(self.prior, Continuous):
            return self.prior._breakpoints()
        return np.empty(0)

    def log_density(self, number: Unconstrained) -> Floats:
        """The log density of the number's coordinate, which is exact far into the tails."""
        prior = self.prior
        if self.is_proper and isinstance(prior, Continuous):
            if number.spans(*self.bounds):
                return self._log_density_of_z(number.z)
            return prior.logpdf(number.value()) + number.log_jacobian()
        logs: Floats = 0.0
        if isinstance(prior, Gamma):
            shape, rate = prior._shape, prior._rate
            logs = (shape - 1) * number.log() - (rate * number.value() if rate else 0.0)
        elif isinstance(prior, InverseGamma):
            shape, scale = prior._shape, prior._scale
            logs = -(shape + 1) * number.log() - (scale / number.value() if scale else 0.0)
        elif isinstance(prior, Pareto):
            logs = -(prior.parts[0] + 1) * number.log()
        elif isinstance(prior, Beta):
            logit = number.z if number.spans(0, 1) else special.logit(number.value())
            logs = (prior._alpha - 1) * number.log() + (prior._beta - 1) * special.log_expit(-logit)
        return logs + number.log_jacobian()


def _quick_log_density(d: Continuous) -> Callable[[Floats], Floats]:
    """`logpdf`. That of the default prior, which small fits call often, skips the checks."""
    return partial(_normal_log_density, *d.parts) if isinstance(d, Normal) else d.logpdf


def _normal_log_density(mean: Floats, sd: Floats, z: Floats) -> Floats:
    return normal.logpdf((z - mean) / sd) - np.log(sd)
