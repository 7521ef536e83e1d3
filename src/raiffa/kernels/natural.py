"""Kernels with no named conjugate family, and their natural conjugates, normalised by quadrature.

The natural conjugate is proportional to the kernel of some pseudo-observations (Raiffa and
Schlaifer, 1961), so an update adds their totals to those of the data.
"""

from collections.abc import Callable, Hashable, Sequence
from math import inf
from typing import TYPE_CHECKING, Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Continuous,
    Distribution,
    Field,
    Flat,
    Scalar,
    Transform,
    TransformedContinuous,
    UnconstrainedDensity,
    format_parameter,
)
from raiffa.errors import InputError
from raiffa.kernels.base import Index, Kernel, share
from raiffa.kernels.scores import Scores
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Products, Statistic
from raiffa.sufficient.kinds import pairs

if TYPE_CHECKING:
    from raiffa.likelihoods import Likelihood


class Natural(Distribution):
    """The distribution whose density is proportional to a kernel. It holds that kernel's parts."""

    __slots__ = ()
    _kernel_class = Field[type["NaturalKernel"]]()
    _likelihood = Field["Likelihood"]()
    _totals = Field[tuple[Array, ...]]()
    _remedy = (
        "give PseudoObservations, or data, whose values differ by more than rounding; or, for one "
        "parameter, any proper prior"
    )

    @property
    def kernel(self) -> "NaturalKernel":
        return self._kernel_class(self._likelihood, *self._totals)

    @property
    def log_total(self) -> Floats:
        """The log of the kernel's integral."""
        raise NotImplementedError

    @property
    def params(self) -> dict[str, Floats]:
        count, *sums = self.kernel.totals
        return {"count": count, "sums": np.stack(sums, axis=-1)}

    def _key(self) -> Hashable:
        return self._likelihood, tuple(field.tobytes() for field in self.kernel.fields)

    def __repr__(self) -> str:
        arguments = ", ".join(
            f"{name}={format_parameter(value)}" for name, value in self._arguments()
        )
        return f"NaturalConjugate({self._likelihood!r}, {arguments})"


class NaturalConjugate(Natural, TransformedContinuous):
    """The distribution that is proportional to a kernel of one parameter."""

    __slots__ = ()
    _is_integrable = Field[Floats]()
    _log_total = Field[Floats]()
    # The parameter on the unconstrained scale, and the transform from that scale.
    _base = Field[Continuous]()
    _from_base = Field[Transform]()

    @classmethod
    @quiet
    def of(cls, kernel: "NaturalKernel") -> Self:
        density, shape, proper = kernel.unconstrained(), kernel.shape, kernel.is_integrable()
        base, log_total = density.normalised(shape, np.ravel(proper))
        return cls(*kernel.parts, 1.0 * proper, log_total, base, density.transform(shape))

    @property
    def log_total(self) -> Floats:
        return self._log_total

    def _proper(self) -> Flags:
        return self._is_integrable > 0

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return self._base, self._from_base

    def _to_unconstrained(self, to_support: Transform) -> Continuous:
        return self._base

    def __reduce__(self) -> tuple[Callable[..., Self], tuple["NaturalKernel"]]:
        return self.of, (self.kernel,)


class NaturalKernel(Kernel[Natural]):
    """A kernel of the likelihood `model`, whose `totals` are the number of rows and their sums.

    A subclass gives `log_likelihood`, `maximum` and `is_integrable`.

    Attributes:
        fields: the totals, as arrays of one shape.
        lower, upper: the range of the first parameter that the data allow.
        farthest: the distance on the unconstrained scale past which tails are extrapolated.
    """

    family: type[Distribution] | None = NaturalConjugate
    support: tuple[float, float] | None = (0.0, inf)
    lower: Floats = 0.0
    upper: Floats = inf
    farthest = 300.0

    def __init__(self, model: "Likelihood", *fields: Floats) -> None:
        self.model, self.shape = model, np.broadcast(*fields).shape
        self.fields = tuple(np.broadcast_to(field, self.shape) for field in fields)
        self.totals = [field[()] for field in self.fields]

    @property
    def parts(self) -> tuple[type["NaturalKernel"], "Likelihood", tuple[Array, ...]]:
        """What a distribution holds, to rebuild the kernel for any of its members."""
        return type(self), self.model, self.fields

    def is_integrable(self) -> Flags:
        """Whether the kernel has a finite integral, for each group."""
        raise NotImplementedError

    def log_marginal(self, theta: Floats) -> Floats:
        """The log of the kernel of one parameter, as it is integrated."""
        return self.log_likelihood(theta)

    def unconstrained(self) -> UnconstrainedDensity:
        """`log_marginal` on the unconstrained scale, for the groups as a flat batch."""
        flat = type(self)(self.model, *map(np.ravel, self.fields))
        lower = flat.lower + np.zeros(flat.shape)
        return UnconstrainedDensity(
            lambda theta, batch_index: flat[batch_index].log_marginal(theta),
            lower,
            flat.upper,
            self.farthest,
        )

    def normalised(self) -> Natural:
        """The kernel as a density."""
        return NaturalConjugate.of(self)

    def as_prior(self) -> Natural:
        """The natural conjugate prior, if these rows are the pseudo-observations."""
        return self.normalised()

    def times(self, other: "NaturalKernel") -> Self:
        """The kernel of the rows of both."""
        return type(self)(self.model, *map(np.add, self.totals, other.totals))

    def scores(self, n: Floats, products: Statistic | None) -> Scores | None:
        """From the products of the terms that each row adds to the sums.

        A score is linear in those terms. Its coefficients, and the information, come from central
        differences. The squared scores are taken to vary as those of exponential rows do.
        """
        if not isinstance(products, Products):
            return None
        theta = np.asarray(self.maximum())
        _, *sums = self.totals
        step = 1e-3 * np.minimum(np.minimum(theta - self.lower, self.upper - theta), 1 + abs(theta))
        below, at, above = (self.log_likelihood(theta + k * step) for k in (-1, 0, 1))
        centred = {
            (i, j): total - sums[i] * sums[j] / n
            for (i, j), total in zip(pairs(len(sums)), products.sums, strict=True)
        }
        # The coefficient of term i is how the score changes with its sum. Like the information
        # below, it is left multiplied by `step`, whose powers cancel in the ratio.
        coefficients = []
        for i, total in enumerate(sums):
            change = np.sqrt(np.maximum(centred[i, i], 0.0))
            moved = type(self)(self.model, n, *sums[:i], total + change, *sums[i + 1 :])
            rise = moved.log_likelihood(theta + step) - moved.log_likelihood(theta - step)
            coefficients.append(share(rise - (above - below), 2 * change))
        squares = sum(
            (2 - (i == j)) * coefficients[i] * coefficients[j] * total
            for (i, j), total in centred.items()
        )
        ratio = np.maximum(squares, 0.0) / (2 * at - above - below)
        return Scores(ratio, leverage=np.divide(1, n), effective_rows=n / 2)

    def conjugate(self, prior: object) -> Natural | None:
        member = super().conjugate(prior)
        return member if member is not None and member.kernel.model == self.model else None

    def flat(self) -> Natural:
        return type(self)(self.model, *np.zeros(len(self.totals))).normalised()

    def update(self, prior: Natural) -> Natural:
        return self.times(prior.kernel).normalised()

    def log_evidence(self, prior: Natural) -> Floats:
        return self.update(prior).log_total - prior.log_total

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.model, *self.fields)

    def __getitem__(self, index: Index) -> Self:
        return type(self)(self.model, *(field[index] for field in self.fields))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(format_parameter, self.totals))})"


class PairKernel(NaturalKernel):
    """A kernel of two positive parameters, whose natural conjugate is integrated on a grid."""

    family = None
    support = None

    def log_joint(self, first: Floats, second: Floats) -> Floats:
        """The log of the kernel at both parameters."""
        raise NotImplementedError

    def joint_log_likelihood(self, theta: Sequence[Floats]) -> Floats:
        return self.log_joint(*theta)

    def normalised(self) -> Natural:
        from raiffa.inference.grid.natural import NaturalPair

        return NaturalPair(*self.parts)

    def conjugate(self, prior: object) -> Natural | None:
        if isinstance(prior, Scalar):
            raise InputError(
                f"{self.model!r} takes PseudoObservations, or a dict with a prior for each of "
                f"{list(self.model.parameters)}, and not {prior!r}"
            )
        if isinstance(prior, Flat):
            return self.flat()
        return prior if isinstance(prior, Natural) and prior.kernel.model == self.model else None
