"""The joint posterior of the two hyperparameters of every pool, and integrals over it.

The integrals are nested. For each value of one hyperparameter, the other has a sinh-trapezoid rule
about its own conditional mode. That follows ridges and funnels, which defeat a single grid.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Tail
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.families import Family
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.hyperpriors import LOCATION, SPREAD, Hyperpriors
from raiffa.inference.hierarchy.pools import PoolData
from raiffa.inference.hierarchy.populations import Population
from raiffa.inference.hierarchy.populations.base import LARGEST_LOG, LogLikelihood
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.modes import Modes, find_modes
from raiffa.numerics.quadrature import Integrand, SinhTrapezoid

# A function of x on the axes of the location and the spread, and of the number of the integral.
LogFactor: TypeAlias = Callable[[Array, Array, Array], Array]

NOT_INTEGRATED = (
    "the hyperparameters could not be integrated out to 1e-6: where the data say little, "
    "give them smoother or less diffuse hyperpriors"
)
_DIVERGENT = (
    "this moment is too nearly infinite to compute: use the median and an interval, or "
    "hyperpriors with lighter tails"
)


class Hyperposterior:
    """Prior × likelihood, as a function of x on the two axes of `priors`, for each pool of `data`.

    The `inner` axis is the location's, unless that is fixed. The `outer` one may be fixed.
    `has_prior` flags the pools whose data were enough to scale any default hyperprior.
    """

    def __init__(
        self, family: Family, priors: Hyperpriors, data: PoolData[GroupLikelihood], has_prior: Array
    ) -> None:
        self.family, self.priors, self.data = family, priors, data
        self.tail_rates = family.tail_rates(priors, data)
        self.is_proper: Array = self.tail_rates.is_proper & has_prior

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.family, self.priors, self.data, self.is_proper)

    @property
    def inner(self) -> int:
        """The axis that is integrated first, given the other."""
        return LOCATION if self.priors.axes[LOCATION].is_free else SPREAD

    @property
    def outer(self) -> int:
        return 1 - self.inner

    def hyperparameter_tails(self, which: int, pools: Array) -> tuple[Tail, Tail]:
        """The tails of the posterior of x on one axis."""
        return self.tail_rates.of_hyperparameter(which, pools)

    @cached_property
    def edges(self) -> Array:
        """The values of z at which a bounded or fixed location leaves a kink in the groups."""
        location, spread = self.priors.axes
        ends = np.unique(location.ends[np.not_equal(location.support, location.limits)])
        return self.priors.form.convert(ends, np.array(spread.typical))[0]

    def population(self, location: Array, spread: Array) -> Population[GroupLikelihood]:
        """The population at these values of x."""
        return self.family.population(*self.priors.convert(location, spread))

    def log_density(self, location: Array, spread: Array, pools: Array) -> Array:
        """The log of prior × likelihood, at tables whose rows belong to `pools`."""
        logs = self._log_likelihood(*self.priors.convert(location, spread), pools)
        for axis, x in zip(self.priors.axes, (location, spread), strict=True):
            logs = logs + axis.log_prior(x, pools)
        return logs

    @cached_property
    def _log_likelihood(self) -> LogLikelihood:
        return self.family.population.log_likelihood(self.data)

    def log_conditional(self, along: int, other: Array, pools: Array) -> Integrand:
        """The unnormalised log density `along` one axis, for each `other` value and its pool."""

        def log_density(x: Array, batch_index: Array) -> Array:
            return self.log_density(
                *ordered(along, x, other[batch_index]), pools[batch_index[:, 0]]
            )

        return log_density

    @quiet
    def starts(self, along: int, other: Array | None, pools: Array) -> tuple[Array, Array]:
        """Starting points for the search for a `log_conditional`'s mode, and rough sds there.

        They span the hyperprior. One more location puts the population at the centre of the data,
        given the `other` value or else a typical one.
        """
        points = self.priors.axes[along].starts(pools)
        scales = np.gradient(points, axis=1) / 2 + 1e-300
        if along == SPREAD:
            return points, scales
        axis, convert = self.priors.axes[LOCATION], self.priors.form.convert
        spreads, zero = self.priors.axes[SPREAD], np.zeros(len(pools))
        spread = zero + spreads.typical if other is None else spreads.coordinate(other)
        coordinate = self.priors.form.coordinate_of(self.data.centre[pools], spread)
        sd = self.family.population(*convert(coordinate, spread)).laplace()[1]
        precision, count = (total[pools] for total in self._precision_and_count)
        centre, scale = axis.from_coordinate(coordinate), np.sqrt(1 / precision + sd * sd / count)
        is_usable = np.isfinite(centre + scale)
        centre = np.where(is_usable, centre, points[:, 0])
        scale = np.where(is_usable, np.minimum(scale, scales.max(axis=1)), scales[:, 0])
        return np.c_[points, centre], np.c_[scales, scale]

    @cached_property
    def _precision_and_count(self) -> tuple[Array, Array]:
        """For each pool, the total precision of its groups' estimates, and their number."""
        return self.data.total(self.data.groups.estimate()[1]), self.data.total(1.0)

    def conditional_modes(self, along: int, other: Array, pools: Array) -> Modes:
        """The mode of each `log_conditional`: of several, the one with the most mass."""
        return find_modes(
            self.log_conditional(along, other, pools), *self.starts(along, other, pools)
        )

    def laplace_log_marginal(self, along: int, pools: Array) -> Integrand:
        """The log density on one axis, with the other integrated out by Laplace's method."""

        def log_marginal(x: Array, batch_index: Array) -> Array:
            each = pools[batch_index[:, 0]].repeat(x.shape[1])
            return self.conditional_modes(1 - along, x.ravel(), each).log_mass.reshape(x.shape)

        if self.priors.axes[1 - along].is_free:
            return log_marginal
        return self.log_conditional(along, np.zeros(len(pools)), pools)

    def log_marginal(self, along: int, pools: Array, factor: LogFactor | None = None) -> Integrand:
        """The log density on one axis, times any `factor`, with the other integrated out.

        Each point gets its own sinh-trapezoid rule on the other axis, refined until it converges.
        """
        highest = np.full(len(pools), -inf)

        def log_marginal(x: Array, batch_index: Array) -> Array:
            members, other = batch_index[:, 0].repeat(x.shape[1]), x.ravel()
            inner = self.log_conditional(1 - along, other, pools[members])

            def log_f(y: Array, at: Array) -> Array:
                extra = factor(*ordered(along, other[at], y), members[at]) if factor else 0.0
                return np.asarray(inner(y, at) + extra)

            rows = np.arange(x.size)[:, None]
            if not self.priors.axes[1 - along].is_free:
                return log_f(np.zeros(rows.shape), rows).reshape(x.shape)
            rule = SinhTrapezoid.around(log_f, *self.starts(1 - along, other, pools[members]))
            rough = log_f(rule.centre, rows)[:, 0] + np.log(
                np.sqrt(2 * np.pi) * rule.factor[:, 0, 0]
            )
            np.fmax.at(highest, members, rough)
            # An integral far below the highest needs few digits, and may be too noisy for more.
            drop = highest[members] - rough
            tolerance = tolerances.TRAPEZOID * np.exp(np.minimum(drop / 4, 10))
            logs = rule.converge(log_f, tolerance=tolerance, strict=False)[0]
            if (np.isnan(logs) & (drop < tolerances.TRAPEZOID_DEPTH)).any():
                raise AccuracyError(_DIVERGENT if factor else NOT_INTEGRATED)
            return np.where(np.isnan(logs), np.fmax(rough, -inf), logs).reshape(x.shape)

        return log_marginal

    @quiet
    def log_integral(self, pools: Array, factor: LogFactor | None = None) -> Array:
        """The log of the integral of prior × likelihood × exp(`factor`), for each of `pools`."""
        log_f = self.log_marginal(self.outer, pools, factor)
        if not self.priors.axes[self.outer].is_free:
            return np.ravel(log_f(np.zeros((len(pools), 1)), np.arange(len(pools))[:, None]))
        starts, scales = self.starts(self.outer, None, pools)
        if factor:  # It may raise a mode far outside the prior.
            beyond = starts.max(axis=1, keepdims=True) + np.arange(1, 8)
            starts, scales = np.c_[starts, beyond], np.c_[scales, np.ones(beyond.shape)]
        logs = SinhTrapezoid.around(log_f, starts, scales).converge(log_f, strict=False)[0]
        if not np.isfinite(logs).all():
            raise AccuracyError(_DIVERGENT if factor else NOT_INTEGRATED)
        return logs

    def log_average(self, log_f: LogFactor, pools: Array) -> Array:
        """The log of the posterior mean of exp(`log_f`), for each of `pools`.

        It is a ratio of two integrals, each centred on its own mode. So it is right even where the
        integrand has its mass far from the posterior's.
        """

        def factor(location: Array, spread: Array, batch_index: Array) -> Array:
            # The density is dropped where the concentration is clipped to its bound, and where the
            # factor is so vast that rounding hides its balance with the prior. An integral that
            # has mass there then fails to converge.
            logs = log_f(location, spread, batch_index)
            is_clipped = self.priors.convert(location, spread)[1] < -LARGEST_LOG
            return np.where(is_clipped | (logs > 1e10), -inf, logs)

        distinct, inverse = np.unique(pools, return_inverse=True)
        return np.asarray(self.log_integral(pools, factor) - self.log_integral(distinct)[inverse])


def ordered(along: int, x: Array, other: Array) -> tuple[Array, Array]:
    """The location and the spread, given the value `x` on one axis and that on the other."""
    return (x, other) if along == LOCATION else (other, x)
