"""`EmpiricalBayes`: the groups' common prior is the one that makes their data likeliest."""

from copy import copy
from math import inf
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Dependence, Distribution, Nodes, Scalar
from raiffa.errors import AccuracyError, NoMaximumError
from raiffa.inference.analysis import Pooled
from raiffa.inference.dispatch import Problem, independently
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.pooling import FamilyPrior, FromPopulation
from raiffa.inference.hierarchy.pools import PoolData
from raiffa.inference.hierarchy.populations import Population
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import LogDensity
from raiffa.numerics.modes import find_modes
from raiffa.sufficient import Pools

_SCAN = np.linspace(0, 1, 80)
# The last Newton step, in standard errors. It leaves an error a hundred times less.
_LAST_STEP = 1e-4


class EmpiricalBayes(FamilyPrior):
    """The member of `family` that maximises the evidence serves as every group's prior.

    The families are those of `Hierarchy`. `fit.prior` is the member found. Its own uncertainty is
    ignored, so with few groups the intervals are too narrow. If the evidence has no maximum, as
    when the groups differ no more than chance would make them, `fit` raises `DataError`.

    >>> fit = rf.fit(lk.Poisson(), [0, 2, 9, 21], by=list("abcd"), prior=EmpiricalBayes(rf.Gamma))
    >>> round(fit.prior.mean(), 4), round(fit.prior.std(), 4)
    (8.0, 10.3685)
    """

    @quiet
    def analyse(self, problem: Problem, pools: Pools) -> Pooled:
        data = self.tally(problem, pools)[0]
        best, reasons = maximise_evidence(self._family.population, data)
        for code in np.flatnonzero(reasons != "")[:1]:
            where = "" if pools.keys is None else f" in the pool {pools.keys[code]!r}"
            raise NoMaximumError(
                f"{self!r} has no maximum{where}, since {reasons[code]}: use "
                f"Hierarchy({self.family.__name__}), which allows for that"
            )
        member = self._family.parameter(best.distribution())
        shared = self.dependence(data, pools.codes)
        return PluggedIn(problem, pools, member[0] if pools.keys is None else member, shared)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.family,)

    def __repr__(self) -> str:
        return f"EmpiricalBayes({self.family.__name__})"


def maximise_evidence(
    population: type[Population[GroupLikelihood]], data: PoolData[GroupLikelihood]
) -> tuple[Population[GroupLikelihood], Array]:
    """Each pool's population of greatest evidence, and why it has none: "" if it has one.

    The evidence levels off as the concentration goes to either extreme. So its profile over the
    location is scanned from one plateau to the other, and a maximum must rise above both. Newton's
    method then climbs from the best point of the scan until the gradient vanishes.
    """
    estimates, precisions = data.groups.estimate()
    finest = data.total(precisions) ** -0.5
    span = data.layout.max(estimates) - data.layout.min(estimates) + finest
    is_bounded = np.all([data.total(rate > 0) > 0 for rate in data.groups.decay_rates()], axis=0)
    reasons = np.full(data.size, "", dtype=object)
    reasons[~is_bounded] = "every observation is at the same extreme"
    reasons[data.total(1.0) < 2] = "fewer than two groups have data"
    best, pools = np.full((2, data.size), np.nan), np.flatnonzero(reasons == "")
    if not pools.size:
        return population(*best), reasons

    log_likelihood = population.log_likelihood(data)
    least = -2 * np.log(span[pools, None]) - 14
    scan = least + np.maximum(32 - 2 * np.log(finest[pools, None]) - least, 20) * _SCAN
    pool_of, concentrations = pools.repeat(len(_SCAN)), scan.ravel()
    starts = data.centre[pool_of, None] + span[pool_of, None] * [-1, 0, 1]
    profile = find_modes(
        lambda x, at: log_likelihood(x, concentrations[at], pool_of[at[:, 0]]),
        starts,
        np.sqrt(finest * span)[pool_of, None],
        precise=True,
    )
    heights = np.fmax(profile.log_height, -inf).reshape(scan.shape)
    top = heights.max(axis=1)
    rounding = 1e-6 + 1e-9 * abs(top)
    above_first, above_last = top - heights[:, 0], top - heights[:, -1]
    reasons[pools[above_first <= rounding]] = (
        "the evidence grows without end as the groups are spread apart"
    )
    reasons[pools[above_last <= rounding]] = "the groups differ no more than chance would make them"
    if not (has_maximum := reasons[pools] == "").any():
        return population(*best), reasons

    # A low maximum is magnified, so that the search does not step off it onto a plateau.
    gain = np.maximum(4 / np.minimum(above_first, above_last), 1.0)[has_maximum]
    at = (np.arange(len(pools)) * len(_SCAN) + heights.argmax(axis=1))[has_maximum]
    pools = pools[has_maximum]

    def magnified(location: Array, log_concentration: Array, row: Array) -> Array:
        return np.asarray(gain[row] * log_likelihood(location, log_concentration, pools[row[:, 0]]))

    starts = profile.location[at], concentrations[at, None]
    scales = profile.factor[at, 0] / np.sqrt(gain[:, None]), 0.3
    found = find_modes(magnified, starts, scales, precise=True)
    location = found.location
    for _ in range(2):
        slope = _gradient(magnified, location, found.factor)
        location = location + np.matvec(found.factor, slope)
    is_highest = found.log_height / gain >= (top - rounding)[has_maximum]
    if not (is_highest & (abs(slope) < _LAST_STEP).all(axis=1)).all():
        raise AccuracyError("the maximum of the evidence could not be found: use a Hierarchy")
    best[:, pools] = location.T
    return population(*best), reasons


def _gradient(log_f: LogDensity, location: Array, factor: Array) -> Array:
    """The gradient along each column of `factor`, by central differences of the fourth order.

    Their stencil is wide enough that the rounding in a sum over millions of groups does not show.
    """
    width = 0.03
    points = location[..., None, None] + factor[..., None] * (width * np.array([-2, -1, 1, 2]))
    coordinates = points.reshape(-1, 2, 8).swapaxes(0, 1)
    logs = np.asarray(log_f(*coordinates, np.arange(len(location))[:, None]))
    return np.asarray((logs - logs[:, :1]).reshape(-1, 2, 4) @ [1, -8, 8, -1] / (12 * width))


class PluggedIn(FromPopulation):
    """Each pool has a prior that is taken as known. With several, `prior` has each group's."""

    def __init__(self, problem: Problem, pools: Pools, member: Scalar, shared: Dependence) -> None:
        likelihood, kernel, self.pools = problem.likelihood, problem.kernel, pools
        self._new_group = kernel.to_parameter(member).broadcast_to(self.each_pool.shape)
        prior = self._new_group if pools.keys is None else self._new_group[pools.codes]
        self._alone = independently(likelihood, kernel, prior)
        super().__init__(
            likelihood, kernel, self._alone.prior, self._alone.posterior.pooled(shared)
        )

    def member(self, position: int) -> Self:
        view = super().member(position)
        view.prior = view._new_group
        return view

    def log_evidence(self, log_base: Floats) -> Floats:
        return self.pools.total(self._alone.log_evidence(log_base))

    def predictive(self, **companions: Floats) -> Distribution:
        alone = copy(self._alone)
        alone.posterior = self.posterior
        return alone.predictive(**companions)

    def prior_weight(self) -> Floats:
        return self._alone.prior_weight()

    def nodes(self, pools: Array, level: int, *, near_zero: bool = False) -> Nodes:
        """Each pool has one node, with no variable."""
        return Nodes.of_table([], np.zeros((len(pools), 1)))

    def given(self, point: tuple[Array, ...], groups: Array) -> Distribution:
        return self._alone.posterior.flattened()[groups]
