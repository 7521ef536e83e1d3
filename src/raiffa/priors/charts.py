"""Each family by a centre and a spread on the line, so that one search serves them all."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from raiffa import distributions as laws
from raiffa._typing import Floats
from raiffa.errors import InputError

Entry = TypeVar("Entry")


class Chart(NamedTuple):
    """`member(centre, spread)` has about that mean and sd where `unconstrained` puts it.

    A family that is not `flexible` ignores the spread.
    """

    member: Callable[[Floats, Floats], Any]
    flexible: bool = True

    def line(self) -> Any:
        """The increasing map from the line to the family's range."""
        return self.member(0.0, 1.0).unconstrained()[1]


CHARTS: dict[Any, Chart] = {
    laws.Beta: Chart(lambda c, s: laws.Beta((1 + np.exp(c)) / s**2, (1 + np.exp(-c)) / s**2)),
    laws.Gamma: Chart(lambda c, s: laws.Gamma(shape=s**-2.0, mean=np.exp(c))),
    laws.InverseGamma: Chart(lambda c, s: laws.InverseGamma(shape=s**-2.0, scale=np.exp(c) / s**2)),
    laws.Normal: Chart(lambda c, s: laws.Normal(mean=c, sd=s)),
    laws.LogNormal: Chart(lambda c, s: laws.LogNormal(mean_log=c, sd_log=s)),
    laws.LogitNormal: Chart(lambda c, s: laws.LogitNormal(mean_logit=c, sd_logit=s)),
    laws.Exponential: Chart(lambda c, s: laws.Exponential(rate=np.exp(-c)), flexible=False),
    laws.HalfNormal: Chart(lambda c, s: laws.HalfNormal(scale=np.exp(c)), flexible=False),
    laws.HalfCauchy: Chart(lambda c, s: laws.HalfCauchy(scale=np.exp(c)), flexible=False),
}


def look_up(family: Any, table: Mapping[Any, Entry]) -> Entry:
    """The entry for a family, or an error that lists those there are."""
    if isinstance(family, type) and family in table:
        return table[family]
    names = ", ".join(f"rf.{each.__name__}" for each in table)
    shown = f"{family.__module__}.{family.__name__}" if isinstance(family, type) else repr(family)
    raise InputError(f"the family must be one of {names}, not {shown}")
