"""Populations that are normal on the unconstrained scale."""

from functools import cached_property

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Continuous, Normal
from raiffa.errors import InputError
from raiffa.inference.hierarchy.groups import GroupLikelihood, NormalGroups, PoissonGroups
from raiffa.inference.hierarchy.pools import Groups, PoolData
from raiffa.inference.hierarchy.populations.base import LogLikelihood, Population
from raiffa.inference.hierarchy.populations.tilted_normal import TiltedNormal, normal_update


class _Gaussian(Population[Groups]):
    """The location is the mean of z, and the concentration is its precision."""

    @cached_property
    def sd(self) -> Array:
        return np.exp(-self.clipped_log_concentration / 2)

    def distribution(self) -> Continuous:
        return Normal.unchecked(mean=self.location, sd=self.sd)

    def natural_parameters(self, origin: Array) -> tuple[Array, Array]:
        return (self.location - origin) / self.sd**2, -0.5 / self.sd**2

    @staticmethod
    def change_in_statistics(origin: Array, step: Array) -> tuple[Array, Array]:
        return step, step * step


class NormalPopulation(_Gaussian[NormalGroups]):
    """The conjugate population of means."""

    def posterior(self, groups: NormalGroups) -> Continuous:
        mean, sd = self.laplace(groups)
        return Normal.unchecked(mean=mean, sd=sd)

    def laplace(self, groups: NormalGroups | None = None) -> tuple[Array, Array]:
        if groups is None:
            return self.location, self.sd
        return normal_update(self.location, self.sd, groups.mean, groups.precision)

    def log_evidence(self, groups: NormalGroups) -> Array:
        variance = self.sd**2
        squares = (groups.mean - self.location) ** 2 / (1 / groups.precision + variance)
        return np.asarray(-(squares + np.log1p(groups.precision * variance)) / 2)

    @classmethod
    def log_likelihood(
        cls, data: PoolData[NormalGroups], *, tabulate: bool = False
    ) -> LogLikelihood:
        """The log likelihood is quadratic in the location, so each variance takes one pass."""

        def total(location: Array, log_concentration: Array, pools: Array) -> Array:
            variance, centre = cls(location, log_concentration).sd ** 2, data.centre[pools, None]

            def coefficients(at: Array, groups: NormalGroups) -> Array:
                weight, gap = 1 / (1 / groups.precision + variance[at]), groups.mean - centre[at]
                constant = weight * gap * gap + np.log1p(groups.precision * variance[at])
                return np.stack([weight, weight * gap, constant], axis=1)

            sums = data.sum(coefficients, pools, 3, variance.shape[1])
            (precision, linear, constant), step = sums.swapaxes(0, 1), location - centre
            return np.asarray(step * (linear - precision * step / 2) - constant / 2)

        return total


class LatentNormalPopulation(_Gaussian[GroupLikelihood]):
    """A normal population of logits or of logs, to which no likelihood is conjugate."""

    is_conjugate = False

    @staticmethod
    def require_suitable(groups: GroupLikelihood) -> None:
        if isinstance(groups, PoissonGroups) and np.any(groups.has_data & (groups.exposure == 0)):
            raise InputError(
                "a group whose values total 0 puts no limit on its rate, which a LogNormal "
                "population cannot supply: use Gamma"
            )

    def posterior(self, groups: GroupLikelihood) -> Continuous:
        return TiltedNormal.of(self.location, self.sd, groups)

    def laplace(self, groups: GroupLikelihood | None = None) -> tuple[Array, Array]:
        if groups is None:
            return self.location, self.sd
        return TiltedNormal.laplace(self.location, self.sd, groups)

    def log_evidence(self, groups: GroupLikelihood) -> Array:
        """The log of the integral of the normal density times each group's likelihood."""
        log_normaliser = TiltedNormal.log_integral(self.location, self.sd, groups)
        return np.asarray(log_normaliser + groups.log_likelihood_at_estimate())
