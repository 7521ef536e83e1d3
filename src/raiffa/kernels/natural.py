"""Kernels with no named conjugate family, and their natural conjugates, normalised by quadrature.

The natural conjugate is proportional to the kernel of some pseudo-observations (Raiffa and
Schlaifer, 1961), so an update adds their totals to those of the data.
"""

from math import inf
from typing import Any, ClassVar, Self

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions import (
    Distribution,
    Transform,
    TransformedContinuous,
    format_parameter,
)
from raiffa.distributions.integrated.unconstrained import UnconstrainedDensity
from raiffa.kernels.base import Kernel
from raiffa.numerics.elementwise import quiet


class Natural(Distribution):
    """A kernel as a density. Its first parts are those of the kernel."""

    __slots__ = ()
    _remedy = (
        "give PseudoObservations, or data, whose values differ by more than rounding; or, for one "
        "parameter, any proper prior"
    )

    @property
    def kernel(self) -> Any:
        kind, model, fields, *_ = self._values
        return kind(model, *fields)

    @property
    def params(self) -> dict[str, Any]:
        count, *sums = self.kernel.totals
        return {"count": count, "sums": np.stack(sums, axis=-1)}

    def _key(self) -> Any:
        return self._values[1], tuple(field.tobytes() for field in self.kernel.fields)

    def __repr__(self) -> str:
        arguments = ", ".join(
            f"{name}={format_parameter(value)}" for name, value in self._arguments()
        )
        return f"NaturalConjugate({self._values[1]!r}, {arguments})"


class NaturalConjugate(Natural, TransformedContinuous):
    """The law of a kernel's first parameter, which is usually its only one."""

    __slots__ = ()
    _names = ("kind", "model", "fields", "proper", "log_total", "line", "back")

    @classmethod
    @quiet
    def of(cls, kernel: "NaturalKernel") -> Self:
        line, shape, proper = kernel.unconstrained(), kernel.shape, kernel.is_integrable()
        law, log_total = line.normalised(shape, np.ravel(proper))
        return cls(*kernel.parts, 1.0 * proper, log_total, law, line.back(shape))

    @property
    def log_total(self) -> Floats:
        """The log of the kernel's integral."""
        return self._values[4]

    def _proper(self) -> Flags:
        return self._values[3] > 0

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return self._values[5], self._values[6]

    def _to_unconstrained(self, back: Transform) -> Any:
        return self._values[5]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.kernel,)


class NaturalKernel(Kernel):
    """A kernel of the likelihood `model`, whose `totals` are the number of rows and their sums.

    A subclass gives `log_likelihood`, `maximum` and `is_integrable`.
    """

    family: ClassVar[Any] = NaturalConjugate
    support: Any = (0.0, inf)
    lower: Floats = 0.0
    upper: Floats = inf
    farthest = 300.0

    def __init__(self, model: Any, *fields: Floats) -> None:
        self.model, self.shape = model, np.broadcast(*fields).shape
        self.fields = tuple(np.broadcast_to(field, self.shape) for field in fields)
        self.totals = [field[()] for field in self.fields]

    @property
    def parts(self) -> tuple[Any, ...]:
        """What a distribution holds, to rebuild the kernel for any of its members."""
        return type(self), self.model, self.fields

    def is_integrable(self) -> Flags:
        raise NotImplementedError

    def log_marginal(self, theta: Floats) -> Floats:
        """The log of the kernel at its first parameter, with any other integrated out."""
        return self.log_likelihood(theta)

    def unconstrained(self) -> UnconstrainedDensity:
        """`log_marginal`, for each group."""
        flat = type(self)(self.model, *map(np.ravel, self.fields))
        lower = flat.lower + np.zeros(flat.shape)
        return UnconstrainedDensity(
            lambda theta, rows: flat[rows].log_marginal(theta), lower, flat.upper, self.farthest
        )

    def normalised(self) -> Any:
        """The kernel as a density."""
        return self.family.of(self)

    def as_prior(self) -> Any:
        """The natural conjugate prior, if these rows are the pseudo-observations."""
        return self.normalised()

    def times(self, other: Self) -> Self:
        """The kernel of the rows of both."""
        return type(self)(self.model, *map(np.add, self.totals, other.totals))

    def conjugate(self, prior: Any) -> Any:
        member = super().conjugate(prior)
        return member if member is not None and member.kernel.model == self.model else None

    def flat(self) -> Any:
        return type(self)(self.model, *np.zeros(len(self.totals))).normalised()

    def update(self, prior: Natural) -> Any:
        return self.times(prior.kernel).normalised()

    def log_evidence(self, prior: Any) -> Floats:
        return self.update(prior).log_total - prior.log_total

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.model, *(field[index] for field in self.fields))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(format_parameter, self.totals))})"
