"""Priors from what an expert believes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    OPEN_UNIT,
    PROBABILITY,
    REAL,
    Distribution,
    Mixture,
    flat_mixture,
    require,
)
from raiffa.errors import AccuracyError, InputError, RaiffaError
from raiffa.numerics.elementwise import quiet
from raiffa.priors.charts import CHARTS, look_up


@quiet
def elicit(family: type[Distribution], quantiles: Mapping[float, float]) -> Any:
    """The member of `family` with these `quantiles`, given as {probability below: value}.

    As many quantiles as the family has parameters are matched exactly. More are matched by least
    squares: in logits for a probability, and in logs for a positive number.

    >>> elicit(rf.Beta, quantiles={0.05: 0.1, 0.95: 0.4})
    Beta(alpha=4.775196..., beta=15.555559...)
    """
    from scipy.optimize import least_squares

    chart = look_up(family, CHARTS)
    free = 1 + chart.flexible
    levels, values = _ordered(quantiles, free)
    targets = chart.line().inverse(values)
    require(np.isfinite(targets), "a quantile", values, f"inside the range of {family.__name__}")

    # The search starts from the normal law on the line that fits, and is in units of its sd.
    scores = ndtri(levels)
    spread = np.ptp(targets) / np.ptp(scores) if chart.flexible else 1.0
    centre = np.mean(targets - spread * scores)

    def member(point: Array) -> Any:
        return chart.member(centre + spread * point[0], spread * np.exp(point[-1]))

    def misses(point: Array) -> Floats:
        try:
            return (member(point).unconstrained()[0].ppf(levels) - targets) / spread
        except RaiffaError:  # A step so wild that a parameter overflows is only a bad step.
            return np.full(levels.size, 1e100)

    found = least_squares(misses, np.zeros(free), jac="3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15)
    rounding = 1e-14 * np.abs(targets).max() / spread
    if found.cost > 1e100 or (levels.size == free and np.abs(found.fun).max() > 1e-9 + rounding):
        raise AccuracyError(f"no {family.__name__} that doubles can hold has these quantiles")
    return member(found.x)


def robustify(prior: Any, *, weight: float, vague: Any) -> Any:
    """The mixture of `prior` with a `vague` one, which comes last and has this `weight`.

    If the data conflict with `prior`, the vague component takes over (Schmidli et al., 2014).

    >>> robustify(rf.Beta(19, 58), weight=0.25, vague=rf.Beta(1, 1))
    Mixture([Beta(alpha=19, beta=58), Beta(alpha=1, beta=1)], weights=[0.75, 0.25])
    """
    share = PROBABILITY("weight", weight)
    weights = np.stack([1 - share, share], axis=-1)
    if isinstance(prior, Mixture):
        return flat_mixture([prior, vague], weights)
    return Mixture([prior, vague], weights)


def _ordered(quantiles: Mapping[float, float], least: int) -> tuple[Array, Array]:
    if not isinstance(quantiles, Mapping) or len(quantiles) < least:
        raise InputError(
            f"give at least {least} quantiles, as in {{0.05: low, 0.95: high}}, not {quantiles!r}"
        )
    levels = OPEN_UNIT("a quantile's probability", list(quantiles))
    values = REAL("a quantile", list(quantiles.values()))
    order = np.argsort(levels)
    if values.ndim > 1 or (np.diff(values[order]) <= 0).any():
        raise InputError(
            f"quantiles are numbers that rise with their probability, unlike {quantiles}"
        )
    return levels[order], values[order]
