"""What every analysis has, and the two kinds that others build on: conjugate and pooled."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Distribution, Draws, Generator, Scalar, Shape
from raiffa.errors import ImproperError, InputError, RaiffaError
from raiffa.kernels import Kernel
from raiffa.kernels.base import Estimate
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import anywhere, everywhere, quiet
from raiffa.numerics.tolerances import PROMISED_GRID
from raiffa.sufficient import Pools
from raiffa.tables import Remark

if TYPE_CHECKING:
    from raiffa.distributions import Nodes

_Prior = TypeVar("_Prior", bound=Distribution)

_GROUPS_AT_ONCE = 256
_SAMPLING_LEVEL = 1


class Analysis:
    """A prior, the likelihood's kernel, and the posterior that they make, batched over groups.

    A subclass gives `log_evidence` and `predictive`, and is chosen by a rule in `dispatch`.
    """

    __slots__ = ("kernel", "likelihood", "posterior", "prior")

    def __init__(
        self, likelihood: Likelihood, kernel: Kernel, prior: object, posterior: Distribution
    ) -> None:
        self.likelihood, self.kernel = likelihood, kernel
        self.prior, self.posterior = prior, posterior

    def log_evidence(self, log_base: Floats) -> Floats:
        """The log density of the rows, given the part of it that is free of the parameters."""
        raise NotImplementedError

    def predictive(self, **companions: Floats) -> Distribution:
        """The distribution of the next observation. The posterior is known to be proper."""
        raise NotImplementedError

    def is_impossible(self) -> bool:
        """Whether some group's data have probability 0 under the prior."""
        return bool(anywhere(self.log_evidence(0.0) == -np.inf))

    def factors(self) -> tuple["Analysis", ...]:
        """The independent analyses of which this is the product, in the parameters' order."""
        return (self,)

    @property
    def improper_factor(self) -> str | None:
        """The prior's improper factor, if any. A Bayes factor needs the same one in both fits."""
        return None

    def maximum(self) -> Estimate:
        """The maximum likelihood estimate."""
        return self.kernel.maximum()

    def sample(self, size: Shape, rng: Generator) -> Draws:
        """Draws from the joint posterior of all the groups."""
        return self.posterior.sample(size, rng=rng)

    def prior_weight(self) -> Floats:
        """The weight of the prior mean in the posterior mean, as in `Fit.prior_weight`."""
        raise InputError("there is a prior_weight only under a conjugate prior")

    def hyperposterior(self) -> Mapping[str, Scalar]:
        raise InputError("there is a hyperposterior only under a Hierarchy that has a hyperprior")

    def new_group(self) -> Scalar:
        raise InputError("there is a new_group only under a Hierarchy or EmpiricalBayes")

    def new_group_at(self, predictors: Mapping[str, object]) -> Scalar:
        return self.new_group()

    def remarks(self) -> Iterable[Remark]:
        """Cautions for a summary's notes, each with a flag for every group."""
        return ()

    def faults(self) -> Mapping[int, RaiffaError | str]:
        """Why some groups have no answer, by their positions."""
        return self.posterior.faults()


class Conjugate(Analysis):
    """A prior in the kernel's own family, whose parameters the statistics add to."""

    __slots__ = ()

    prior: Distribution

    def log_evidence(self, log_base: Floats) -> Floats:
        return log_base + self.kernel.log_evidence(require_evidence(self.prior))

    def is_impossible(self) -> bool:
        """Never: a conjugate prior has mass wherever the kernel has."""
        return False

    @quiet
    def predictive(self, **companions: Floats) -> Distribution:
        return self.likelihood.predictive(self.posterior, **companions).pooled(self.posterior.pool)

    def prior_weight(self) -> Floats:
        return self.kernel.prior_weight(self.prior)


class Pooled(Analysis):
    """An analysis in which the groups of each pool learn from one another."""

    pools: Pools

    @property
    def tolerance(self) -> float:
        """The absolute error allowed in a probability that is averaged over `nodes`."""
        return PROMISED_GRID

    def is_impossible(self) -> bool:
        """Never: a population has mass wherever the kernel has."""
        return False

    def remarks_on_comparisons(self) -> Iterable[Remark]:
        """Notes that belong to `compare`'s table alone, with a flag for each group."""
        return ()

    def nodes(self, pools: Array, level: int, *, near_zero: bool = False) -> "Nodes":
        """Quadrature over what the groups of a pool share, given which they are independent.

        There is a row for each of `pools`, which are proper, distinct and in ascending order. The
        nodes multiply as `level` rises from 0. With `near_zero`, they are closer where a parameter
        of either sign may be near 0, as a ratio needs.
        """
        raise NotImplementedError

    def given(self, point: tuple[Array, ...], groups: Array) -> Distribution:
        """The posteriors of the groups at these positions, given points that broadcast to them."""
        raise NotImplementedError

    def sample(self, size: Shape, rng: Generator) -> Draws:
        """Each draw picks a node for each pool, and then its groups given that."""
        if not self.posterior.batch_shape:
            return super().sample(size, rng)
        self.posterior.require_proper()
        codes, pools = self.pools.codes, np.arange(self.pools.size)
        drawn = self.nodes(pools, _SAMPLING_LEVEL).draw(np.tile(pools, (*size, 1)), rng)
        draws = np.empty((*size, codes.size))
        for part in np.array_split(np.arange(codes.size), codes.size // _GROUPS_AT_ONCE + 1):
            point = tuple(x[..., codes[part]] for x in drawn)
            given = self.given(point, np.tile(part, (*size, 1)))
            draws[..., part] = np.asarray(given.sample(rng=rng))
        return draws

    def member(self, position: int) -> Self:
        """The same analysis, with the posterior of one group."""
        view = copy(self)
        view.posterior = self.posterior[position]
        return view


def require_within(likelihood: Likelihood, kernel: Kernel, prior: Scalar) -> None:
    """Refuse a scalar prior unless there is one parameter, and the prior keeps to its range."""
    if kernel.support is None:
        family = f"a {kernel.family.__name__}" if kernel.family else "its conjugate prior"
        raise InputError(f"{likelihood!r} takes {family}, or a mixture of them, not {prior!r}")
    (least, most), (lower, upper) = kernel.support, prior.support()
    if anywhere((lower < least) | (upper > most)):
        raise InputError(
            f"the {likelihood.parameters[0]} lies from {least:g} to {most:g}, but the prior "
            f"{prior!r} has mass outside that range"
        )


def require_evidence(prior: _Prior) -> _Prior:
    """`prior`, unless it is improper: it would then give the evidence an arbitrary factor."""
    if not everywhere(prior.is_proper):
        raise ImproperError(
            f"there is no evidence under the improper prior {prior!r}: give fit a proper prior="
        )
    return prior
