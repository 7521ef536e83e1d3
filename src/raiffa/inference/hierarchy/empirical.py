"""`EmpiricalBayes`: the groups' common prior is the one that makes their data likeliest."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Dependence
from raiffa.errors import NoMaximumError
from raiffa.inference.analysis import Pooled
from raiffa.inference.dispatch import independently
from raiffa.inference.hierarchy.lattice import find_peaks
from raiffa.inference.hierarchy.pooling import Drawn, FamilyPrior
from raiffa.inference.hierarchy.populations import Population, Tally
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics import roots
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Pools

_SCAN_STEP = 0.5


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
    def analyse(self, likelihood: Likelihood, kernel: Kernel, pools: Pools) -> Pooled:
        found = []
        for code, tally in enumerate(self.tallies(likelihood, kernel, pools)[0]):
            if isinstance(maximum := _maximum(self._population, tally), str):
                where = "" if pools.keys is None else f" in the pool {pools.keys[code]!r}"
                raise NoMaximumError(
                    f"{self!r} has no maximum{where}, since {maximum}: use "
                    f"Hierarchy({self.family.__name__}), which allows for that"
                )
            found.append(maximum)
        m, c = np.transpose(found[0] if pools.keys is None else found)
        return PluggedIn(likelihood, kernel, pools, self._population.member(m, c))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.family,)

    def __repr__(self) -> str:
        return f"EmpiricalBayes({self.family.__name__})"


class PluggedIn(Drawn):
    """Each pool has a prior that is taken as known. With several, `prior` has each group's."""

    def __init__(self, likelihood: Likelihood, kernel: Kernel, pools: Pools, member: Any) -> None:
        self.pools, member = pools, kernel.to_parameter(member)
        self._new_group = member.broadcast_to(() if pools.keys is None else (pools.size,))
        self._given = independently(likelihood, kernel, pools.spread(self._new_group))
        own = kernel.in_conjugate_variable()
        fields = [getattr(own, name) for name in own.__slots__]
        shared = Dependence.of_pools(repr(member), [*fields, pools.codes], pools.codes)
        super().__init__(
            likelihood, kernel, self._given.prior, self._given.posterior.pooled(shared)
        )

    def member(self, position: int) -> Self:
        view = super().member(position)
        view.prior = view._new_group
        return view

    def log_evidence(self, log_base: Floats) -> Floats:
        return self.pools.total(self._given.log_evidence(log_base))

    def predictive(self, **companions: Any) -> Any:
        given = copy(self._given)
        given.posterior = self.posterior
        return given.predictive(**companions)

    def prior_weight(self) -> Floats:
        return self._given.prior_weight()

    def conditionals(self, groups: Array, level: int) -> tuple[Array, Any]:
        laws = self._given.posterior.flattened()
        return np.zeros((1, len(groups))), laws[groups[None]]


def _maximum(population: Population, tally: Tally) -> tuple[float, float] | str:
    """The (m, c) of greatest evidence, or the reason why there is none."""
    if tally.counts.sum() < 2:
        return "fewer than two groups have data"
    if not all(wall.any() for wall in population.walls(tally.a, tally.b)):
        return "every observation is at the same extreme"
    log_likelihood, centre = population.log_likelihood(tally), population.centre(tally)
    estimates, precisions = population.estimate(tally.a, tally.b)
    finest = (tally.counts @ precisions) ** -0.5
    span = np.ptp(estimates) + finest

    def best_m(c: Array) -> Floats:
        def along(m: Array, rows: Array) -> Array:
            return np.nan_to_num(log_likelihood(m, c[rows]), nan=-np.inf, neginf=-np.inf)

        peaks = find_peaks(along, centre + np.outer(np.ones(len(c)), [-span, 0, span]))
        start, width = np.full((2, len(c)), np.nan)
        ranked = peaks.log_masses.argsort()
        start[peaks.rows[ranked]], width[peaks.rows[ranked]] = (
            peaks.centres[ranked],
            peaks.widths[ranked],
        )
        return _summit(along, start, width)

    def profile(c: Array, _: object = None) -> Array:
        return log_likelihood(best_m(c), c)

    least, most = -2 * np.log(span) - 14, -2 * np.log(finest) + 32
    scan = np.arange(least, max(most, least + 20), _SCAN_STEP)
    heights = np.nan_to_num(profile(scan), nan=-np.inf)
    # A maximum must stand out from the rounding on the plateaus at either end.
    top = heights.max() - 1e-6 - 1e-9 * abs(heights.max())
    if heights[-1] >= top:
        return "the groups differ no more than chance would make them"
    if heights[0] >= top:
        return "the evidence grows without end as the groups are spread apart"
    c = _summit(profile, scan[[heights.argmax()]], np.array([_SCAN_STEP]))
    return float(best_m(c)[0]), float(c[0])


def _summit(f: Callable[[Array, Array], Array], start: Array, width: Array) -> Floats:
    """The top of each row's peak, within a few widths of `start`, by differences."""

    def fall(x: Array, step: Array, rows: Array) -> tuple[Array, Array]:
        points = x + np.outer([-2, -1, 1, 2], step)
        far_left, left, right, far_right = f(points.ravel(), np.tile(rows, 4)).reshape(4, -1)
        slope = (8 * (right - left) - (far_right - far_left)) / (12 * step)
        return -slope, (left + right - far_left - far_right) / (3 * step**2)

    args = width / 50, np.arange(len(start))
    return roots.solve(
        fall, start, start - 3 * width, start + 3 * width, args=args, scale=width, tolerance=1e-5
    )
