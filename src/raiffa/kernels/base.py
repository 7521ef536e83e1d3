"""What every kernel has."""

from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Distribution, Flat, Scalar
from raiffa.errors import InputError
from raiffa.kernels.scores import Scores
from raiffa.sufficient import Statistic

# A value of one parameter, of each of several, or of each of some vectors and matrices by name.
Estimate: TypeAlias = Floats | tuple[Floats, ...] | dict[str, Array]

_AxisIndex: TypeAlias = int | slice | EllipsisType | Array | None
Index: TypeAlias = _AxisIndex | tuple[_AxisIndex, ...]

# The conjugate family. It is covariant so that any kernel can be passed as a plain `Kernel`. The
# methods that take a member stay safe, as callers get that member from the kernel's `conjugate`.
if TYPE_CHECKING:
    import typing_extensions

    Prior_co = typing_extensions.TypeVar(
        "Prior_co", bound=Distribution, covariant=True, default=Distribution
    )
else:
    Prior_co = TypeVar("Prior_co", bound=Distribution, covariant=True)


class Pivot(NamedTuple):
    """A parameter's prior, and the confidence distributions of a statistic T observed as t.

    Given the parameter θ, P(T ≥ t) = P(θ > `lower`) and P(T ≤ t) = P(θ < `upper`). The two differ
    only for a discrete T. With θ drawn from `prior`, these are the prior predictive tails of T.
    """

    prior: Scalar
    lower: Scalar
    upper: Scalar


class Kernel(Generic[Prior_co]):
    """The likelihood of each group's rows as a function of the parameter θ, up to a constant.

    A subclass lists its fields in `__slots__`, each with the groups along its first axis.

    Attributes:
        family: the conjugate family, if there is one.
        support: the range of θ, or None if there are several parameters.
        repeats: for a periodic kernel, the shifts of θ that leave it unchanged, in rising order.
    """

    __slots__: tuple[str, ...] = ()

    family: type[Distribution] | None = None
    support: tuple[float, float] | None = None
    repeats: tuple[float, ...] = (0.0,)

    @property
    def history(self) -> tuple[Floats, ...]:
        """What `Likelihood.sampling` must know of the rows, if they are not independent given θ."""
        return ()

    def log_likelihood(self, theta: Floats) -> Floats:
        """The log of the kernel at a single parameter θ, which broadcasts against the groups."""
        raise NotImplementedError

    def joint_log_likelihood(self, theta: Sequence[Floats]) -> Floats:
        """The log of the kernel at a value of each parameter, in the likelihood's order."""
        return self.log_likelihood(*theta)

    def maximum(self) -> Estimate:
        """The maximum likelihood estimate, which is NaN for a group with no data."""
        raise NotImplementedError

    def conjugate(self, prior: object) -> Prior_co | None:
        """`prior` as a member of the conjugate family, or None if it is not one."""
        if self.family is None or not isinstance(prior, Distribution):
            return None
        if type(prior) is not self.family:
            prior = self.flat() if isinstance(prior, Flat) else prior.canonical()
        return prior if type(prior) is self.family else None  # type: ignore[return-value]

    def flat(self) -> Prior_co:
        """The member of the conjugate family whose density is constant."""
        raise NotImplementedError

    def update(self, prior: Prior_co) -> Distribution:  # type: ignore[misc]
        """The posterior, for a prior that `conjugate` gave."""
        raise NotImplementedError

    def log_evidence(self, prior: Prior_co) -> Floats:  # type: ignore[misc]
        """log ∫ kernel × prior, for a proper prior that `conjugate` gave."""
        raise NotImplementedError

    def prior_weight(self, prior: Prior_co) -> Floats:  # type: ignore[misc]
        """w such that posterior mean = w × prior mean + (1 − w) × `maximum()`."""
        raise not_a_weighted_average("under this likelihood")

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> Iterable[Pivot]:
        """A `Pivot` for each parameter, or none, to test the data for conflict with the prior.

        The prior is proper, and need not be conjugate.
        `inverse_sampling` says that the rows ran until their events, whose number is then fixed.
        """
        return ()

    def scores(self, n: Floats, products: Statistic | None) -> Scores | None:
        """The spread of the scores of n rows, if the kernel is smooth in a single parameter.

        `products` is the likelihood's statistic "scores", whose terms each kernel specifies.
        """
        return None

    def in_conjugate_variable(self) -> "Kernel":
        """This kernel in the variable that has a named conjugate family: θ, or a function of it."""
        return self

    def to_parameter(self, distribution: Scalar) -> Scalar:
        """A distribution of that variable, transformed into one of θ."""
        return distribution

    def __getitem__(self, index: Index) -> Self:
        """The kernel of some of the groups, by any NumPy index."""
        chosen = object.__new__(type(self))
        for name in self.__slots__:
            setattr(chosen, name, np.asarray(getattr(self, name))[index])
        return chosen

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in self.__slots__)
        return f"{type(self).__name__}({fields})"


def share(part: Floats, total: Floats) -> Floats:
    """part / total, and 0 where both are 0."""
    return part / (total + (total == 0))


def as_scalar(prior: Distribution) -> Scalar:
    """A prior, or a marginal of one, that is known to be of one number."""
    assert isinstance(prior, Scalar)
    return prior


def not_a_weighted_average(when: str) -> InputError:
    return InputError(
        f"there is no prior_weight {when}: the posterior mean is not a weighted average of the "
        "prior mean and the maximum likelihood estimate"
    )
