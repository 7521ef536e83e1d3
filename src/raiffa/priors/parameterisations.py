"""Each family by a centre and a spread on the unconstrained scale, so one search serves all."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions import (
    Beta,
    Continuous,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogitNormal,
    LogNormal,
    Normal,
    Transform,
)
from raiffa.errors import InputError


class Parameterisation(NamedTuple):
    """`member(centre, spread)` has about that mean and sd on the unconstrained scale.

    A family of one parameter has no spread of its own, and ignores the second argument.
    """

    member: Callable[[Floats, Floats], Continuous]
    has_spread: bool = True

    def to_support(self) -> Transform:
        """The increasing transform from the unconstrained scale to the family's support."""
        return self.member(0.0, 1.0).unconstrained()[1]


def _beta(centre: Floats, spread: Floats) -> Beta:
    """The logit of a Beta(α, β) has a mean near log(α / β), and a variance near 1/α + 1/β."""
    return Beta((1 + np.exp(centre)) / spread**2, (1 + np.exp(-centre)) / spread**2)


def _gamma(centre: Floats, spread: Floats) -> Gamma:
    """The log of a gamma variable has a variance near 1 / shape."""
    return Gamma(shape=spread**-2.0, mean=np.exp(centre))


def _inverse_gamma(centre: Floats, spread: Floats) -> InverseGamma:
    """The reciprocal of a gamma variable, whose log has the same variance."""
    return InverseGamma(shape=spread**-2.0, scale=np.exp(centre) / spread**2)


_FAMILIES: dict[type, Parameterisation] = {
    Beta: Parameterisation(_beta),
    Gamma: Parameterisation(_gamma),
    InverseGamma: Parameterisation(_inverse_gamma),
    Normal: Parameterisation(lambda centre, spread: Normal(mean=centre, sd=spread)),
    LogNormal: Parameterisation(lambda centre, spread: LogNormal(mean_log=centre, sd_log=spread)),
    LogitNormal: Parameterisation(
        lambda centre, spread: LogitNormal(mean_logit=centre, sd_logit=spread)
    ),
    Exponential: Parameterisation(lambda centre, _: Exponential(rate=np.exp(-centre)), False),
    HalfNormal: Parameterisation(lambda centre, _: HalfNormal(scale=np.exp(centre)), False),
    HalfCauchy: Parameterisation(lambda centre, _: HalfCauchy(scale=np.exp(centre)), False),
}


def parameterisation_of(family: object, *, needs_spread: bool = False) -> Parameterisation:
    """The parameterisation of a user's family, or an error that lists the families there are."""
    known = {kind: each for kind, each in _FAMILIES.items() if each.has_spread or not needs_spread}
    if isinstance(family, type) and family in known:
        return known[family]
    names = ", ".join(f"rf.{kind.__name__}" for kind in known)
    given = f"{family.__module__}.{family.__name__}" if isinstance(family, type) else repr(family)
    raise InputError(f"the family must be one of {names}, not {given}")
