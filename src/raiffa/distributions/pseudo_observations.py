"""A prior that is stated as pseudo-observations."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from raiffa._typing import Array
from raiffa.distributions.core.base import Joint
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.domains import POSITIVE, REAL, Numbers
from raiffa.errors import InputError


class PseudoObservations(Joint):
    """The prior proportional to the likelihood of imagined `values`, each worth `weight` rows.

    It is the conjugate prior of a likelihood that has no named one, such as `Gamma()`. Only the
    likelihood makes it a distribution: fit with no data to see it.

    >>> prior = PseudoObservations([1.2, 3.4], weight=2)
    >>> round(rf.fit(lk.Gamma(rate=1), prior=prior).posterior.median(), 4)
    2.5825
    """

    __slots__ = ()
    values = Field[Array](axes=1)
    weight = Field[float]()

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Array, float]: ...

    def __init__(self, values: Numbers, *, weight: float = 1.0) -> None:
        values, checked = np.atleast_1d(REAL("values", values)), POSITIVE("weight", weight)
        if values.ndim > 1 or not values.size or np.ndim(checked):
            raise InputError("PseudoObservations takes a list of numbers, and one weight for all")
        super().__init__(values, checked)

    def _arguments(self) -> Iterable[tuple[str, object]]:
        return ("values", self.values.tolist()), ("weight", self.weight)

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise InputError(f"to see {self!r} as a distribution, fit a likelihood with it and no data")

    logpdf = _marginal = _sample = _refuse
