"""What a hierarchy needs of a population."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Continuous
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.pools import Groups, PoolData
from raiffa.numerics.ragged import chunks

# From a table of locations and log concentrations, and the pool of each of its rows, to the log
# likelihood of that pool. Either table may be a single column.
LogLikelihood: TypeAlias = Callable[[Array, Array, Array], Array]

# A concentration is held within the exponentials of ± this. The groups are by then all alike, or
# unrelated, to the last digit.
LARGEST_LOG = 600.0
PAIRS_PER_CHUNK = 2**14


@dataclass(frozen=True)
class Population(Generic[Groups]):
    """A batch of distributions of z, a group's parameter on the unconstrained scale.

    Each has a `location` on that scale, and a concentration that grows as the groups become alike.
    The two broadcast with each other, and with the groups that a method is given.
    """

    location: Array
    log_concentration: Array
    is_conjugate: ClassVar[bool] = True  # Whether `posterior` is a closed form.
    # The longest distance in the location over which a group's evidence can be near quadratic.
    location_scale: ClassVar[float] = np.inf

    def __getitem__(self, index: Array | slice | tuple[Array | slice | None, ...]) -> Self:
        return type(self)(self.location[index], self.log_concentration[index])

    @property
    def clipped_log_concentration(self) -> Array:
        return np.clip(self.log_concentration, -LARGEST_LOG, LARGEST_LOG)

    @staticmethod
    def require_suitable(groups: GroupLikelihood) -> None:
        """Refuse groups whose evidence may be infinite under this kind of population."""

    def distribution(self) -> Continuous:
        """The distribution of z."""
        raise NotImplementedError

    def posterior(self, groups: Groups) -> Continuous:
        """The distribution of each group's z, given its data."""
        raise NotImplementedError

    def laplace(self, groups: Groups | None = None) -> tuple[Array, Array]:
        """The mode and the sd of the Laplace approximation to `posterior`, or to `distribution`."""
        raise NotImplementedError

    def log_evidence(self, groups: Groups) -> Array:
        """The log of each group's likelihood, averaged over z."""
        raise NotImplementedError

    def paired_log_evidence(self, members: Array, groups: Groups, partners: Array) -> Array:
        """`log_evidence` for the numbered members of a flat batch, each with one of the groups."""
        logs = np.empty(len(members))
        for part in chunks(len(logs), 1, PAIRS_PER_CHUNK):
            logs[part] = self[members[part]].log_evidence(groups[partners[part]])
        return logs

    @classmethod
    def log_likelihood(cls, data: PoolData[Groups], *, tabulate: bool = False) -> LogLikelihood:
        """The sum of `log_evidence` over the groups of a pool.

        With `tabulate`, it may be interpolated, which repays thousands of evaluations in each pool.
        """

        def total(location: Array, log_concentration: Array, pools: Array) -> Array:
            population = cls(*np.broadcast_arrays(location, log_concentration))
            width = population.location.shape[1]
            return data.sum(lambda at, groups: population[at].log_evidence(groups), pools, width)

        return total

    # Every population is an exponential family. Its log density at origin + step is that at the
    # origin, plus the natural parameters times the change in the sufficient statistics.

    def natural_parameters(self, origin: Array) -> tuple[Array, Array]:
        """The two natural parameters, for statistics that are measured from `origin`."""
        raise NotImplementedError

    @staticmethod
    def change_in_statistics(origin: Array, step: Array) -> tuple[Array, Array]:
        """How the two sufficient statistics change from `origin` to `origin` + `step`."""
        raise NotImplementedError
