"""Priors from what an expert believes."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from raiffa._typing import Array
from raiffa.distributions import (
    OPEN_UNIT,
    PROBABILITY,
    REAL,
    Continuous,
    Distribution,
    Mixture,
    Numbers,
    flat_mixture,
    require,
)
from raiffa.errors import AccuracyError, InputError, RaiffaError
from raiffa.numerics.elementwise import quiet
from raiffa.priors.parameterisations import parameterisation_of


@quiet
def elicit(family: type[Distribution], quantiles: Mapping[float, float]) -> Continuous:
    """The member of `family` with these `quantiles`, given as {probability below: value}.

    As many quantiles as the family has parameters are matched exactly. More are matched by least
    squares: in logits for a probability, and in logs for a positive number.

    >>> elicit(rf.Beta, quantiles={0.05: 0.1, 0.95: 0.4})
    Beta(alpha=4.775196..., beta=15.555559...)
    """
    from scipy.optimize import least_squares

    parameterisation = parameterisation_of(family)
    n_parameters = 1 + parameterisation.has_spread
    levels, values = _read_quantiles(quantiles, n_parameters)
    targets = np.asarray(parameterisation.to_support().inverse(values))
    require(np.isfinite(targets), "a quantile", values, f"inside the range of {family.__name__}")

    # The search starts from the normal that fits on the unconstrained scale, in units of its sd.
    probits = ndtri(levels)
    spread = np.ptp(targets) / np.ptp(probits) if parameterisation.has_spread else 1.0
    centre = np.mean(targets - spread * probits)

    def member(point: Array) -> Continuous:
        return parameterisation.member(centre + spread * point[0], spread * np.exp(point[-1]))

    def residuals(point: Array) -> Array:
        try:
            return (member(point).unconstrained()[0].ppf(levels) - targets) / spread
        except RaiffaError:  # A step so long that a parameter overflows is only a bad step.
            return np.full(levels.size, 1e100)

    start = np.zeros(n_parameters)
    found = least_squares(residuals, start, jac="3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15)
    rounding = 1e-14 * np.abs(targets).max() / spread
    is_inexact = levels.size == n_parameters and np.abs(found.fun).max() > 1e-9 + rounding
    if found.cost > 1e100 or is_inexact:
        raise AccuracyError(
            f"no {family.__name__} has these quantiles, within the range of floating-point numbers"
        )
    return member(found.x)


def robustify(prior: object, *, weight: Numbers, vague: object) -> Mixture:
    """The mixture of `prior` with a `vague` one, which comes last and has this `weight`.

    If the data conflict with `prior`, the vague component takes over (Schmidli et al., 2014).

    >>> robustify(rf.Beta(19, 58), weight=0.25, vague=rf.Beta(1, 1))
    Mixture([Beta(alpha=19, beta=58), Beta(alpha=1, beta=1)], weights=[0.75, 0.25])
    """
    share = PROBABILITY("weight", weight)
    weights = np.stack([1 - share, share], axis=-1)
    if isinstance(prior, Mixture):
        last = vague if isinstance(vague, Mixture) else Mixture([vague])
        mixture = flat_mixture([prior, last], weights)
    else:
        mixture = Mixture([prior, vague], weights)
    return mixture._labelled_like(mixture, weight)


def _read_quantiles(quantiles: object, least: int) -> tuple[Array, Array]:
    """The probabilities and the values of at least so many quantiles, checked and in order."""
    if not isinstance(quantiles, Mapping) or len(quantiles) < least:
        raise InputError(
            f"give at least {least} quantiles, as in {{0.05: low, 0.95: high}}, not {quantiles!r}"
        )
    levels = np.asarray(OPEN_UNIT("a quantile's probability", list(quantiles)))
    values = np.asarray(REAL("a quantile", list(quantiles.values())))
    order = np.argsort(levels)
    if values.ndim > 1 or (np.diff(values[order]) <= 0).any():
        raise InputError(
            f"quantiles are numbers that rise with their probability, unlike {quantiles}"
        )
    return levels[order], values[order]
