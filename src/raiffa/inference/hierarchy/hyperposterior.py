"""The joint posterior of the two hyperparameters of every pool, and integrals over it."""

from collections.abc import Callable
from functools import cached_property, partial
from math import inf
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Tail
from raiffa.inference.hierarchy.families import PopulationFamily
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.hyperpriors import LOCATION, SPREAD, Hyperpriors
from raiffa.inference.hierarchy.integration.nested import NestedRule, Starts
from raiffa.inference.hierarchy.pools import PoolData
from raiffa.inference.hierarchy.populations import Population
from raiffa.inference.hierarchy.populations.base import LARGEST_LOG, LogLikelihood
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.ragged import chunks

# A function of x on the axes of the location and the spread, and of the number of the integral.
LogFactor: TypeAlias = Callable[[Array, Array, Array], Array]

# The drop in log density to which the grids reach, and that of a grid for far tails.
DEPTH, FAR_DEPTH = 32.0, 92.0
_DEPTH_WITH_FACTOR = 25.0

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
        self,
        family: PopulationFamily,
        priors: Hyperpriors,
        data: PoolData[GroupLikelihood],
        has_prior: Array,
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

    @property
    def pools_per_batch(self) -> int:
        """How many pools are integrated together: enough to repay NumPy's cost for each call."""
        return 512 if all(axis.is_free for axis in self.priors.axes) else 1024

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
        return self.family.population.log_likelihood(self.data, tabulate=True)

    @quiet
    def starts(self, along: int, other: Array | None, pools: Array) -> Starts:
        """Starting points for the search for a mode `along` one axis, and rough sds there.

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

    def nested(self, outer: int, pools: Array, depth: float = DEPTH) -> NestedRule:
        """The nested rule for these pools whose outer variable is the axis numbered `outer`."""
        if (key := (outer, depth, pools.tobytes())) not in self._rules:
            self._rules[key] = self._nested(outer, pools, depth, None)
        return self._rules[key]

    @cached_property
    def _rules(self) -> dict[tuple[int, float, bytes], NestedRule]:
        return {}

    def _nested(
        self, outer: int, pools: Array, depth: float, factor: LogFactor | None
    ) -> NestedRule:
        """The nested rule for prior × likelihood × exp(`factor`)."""

        def log_f(x: Array, y: Array, batch_index: Array) -> Array:
            location, spread = ordered(outer, x, y)
            logs = self.log_density(location, spread, pools[batch_index[:, 0]])
            return logs + factor(location, spread, batch_index) if factor else logs

        def starts(axis: int, other: Array | None, members: Array) -> Starts:
            points, scales = self.starts(axis, other, pools[members])
            if factor is None or axis != SPREAD:
                return points, scales
            # The factor may raise a mode far out in the prior's tail, or beyond it.
            middle, last = np.quantile(points, [0.5, 1], axis=1, keepdims=True)
            far = np.c_[middle + np.arange(4, 10, 2), last + np.arange(1, 8)]
            return np.c_[points, far], np.c_[scales, np.ones(far.shape)]

        everyone, across = np.arange(len(pools)), partial(starts, 1 - outer)
        along = starts(outer, None, everyone) if self.priors.axes[outer].is_free else None
        inner = across if self.priors.axes[1 - outer].is_free else None
        is_smooth = all(axis.is_smooth for axis in self.priors.axes)
        failure = _DIVERGENT if factor else NOT_INTEGRATED
        return NestedRule(log_f, len(pools), along, inner, depth, is_smooth, failure)

    def log_integral(self, pools: Array) -> Array:
        """The log of the integral of prior × likelihood, for each of `pools`."""
        logs = np.empty(len(pools))
        for part in chunks(len(pools), 1, self.pools_per_batch):
            logs[part] = self.nested(self.outer, pools[part]).log_integral()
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
        rule = self._nested(self.outer, pools, _DEPTH_WITH_FACTOR, factor)
        return np.asarray(rule.log_integral() - self.log_integral(distinct)[inverse])


def ordered(along: int, x: Array, other: Array) -> tuple[Array, Array]:
    """The location and the spread, given the value `x` on one axis and that on the other."""
    return (x, other) if along == LOCATION else (other, x)
