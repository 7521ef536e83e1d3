"""A prior that is stated as imagined data."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from raiffa.distributions.core.base import Joint
from raiffa.distributions.core.domains import POSITIVE, REAL
from raiffa.errors import InputError


class PseudoObservations(Joint):
    """The prior proportional to the likelihood of imagined `values`, each worth `weight` rows.

    It is the conjugate prior of a likelihood that has no named one, such as `Gamma()`. Only the
    likelihood makes it a law: fit with no data to see it.

    >>> prior = PseudoObservations([1.2, 3.4], weight=2)
    >>> round(rf.fit(lk.Gamma(rate=1), prior=prior).posterior.median(), 4)
    2.5825
    """

    __slots__ = ()
    _names = ("values", "weight")

    def __init__(self, values: Any, *, weight: float = 1.0) -> None:
        values, weight = np.atleast_1d(REAL("values", values)), POSITIVE("weight", weight)
        if values.ndim > 1 or not values.size or np.ndim(weight):
            raise InputError("PseudoObservations takes a list of numbers, and one weight for all")
        super().__init__(values, weight)

    def _own_axes(self) -> tuple[int, ...]:
        return 1, 0

    def _arguments(self) -> Iterable[tuple[str, Any]]:
        return ("values", self._held[0].tolist()), ("weight", self._held[1])

    def _needs_a_likelihood(self, *arguments: Any, **named: Any) -> Any:
        raise InputError(f"to see {self!r} as a law, fit a likelihood with it and no data")

    logpdf = _marginal = _sample = _needs_a_likelihood
