"""The numbers of a comparison for pooled groups, averaged over what they share.

Given a node of the pool's quadrature, the groups are independent. The nodes are made finer until
two levels agree.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from raiffa._typing import Array
from raiffa.decisions.best_arm import BestArm, has_finite_loss
from raiffa.decisions.best_arm.conditional import Arms, PositivePairs, best_arm
from raiffa.decisions.best_arm.independent import Contrasts
from raiffa.distributions import (
    Continuous,
    Contrast,
    Distribution,
    Nodes,
    Normal,
    Scalar,
    divide,
    normal_ratio,
    subtract,
)
from raiffa.errors import InputError
from raiffa.inference.analysis import Pooled
from raiffa.inference.hierarchy.gaussian.analysis import Gaussian
from raiffa.inference.hierarchy.gaussian.mixtures import NormalMixture
from raiffa.inference.hierarchy.gaussian.nodes import NormalPairs
from raiffa.numerics import roots, tolerances
from raiffa.numerics.probit import log_probit_error, to_probit
from raiffa.numerics.quadrature import Attempt, refine
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS
from raiffa.numerics.ragged import chunks

_LEVELS = 9
_ARMS_PER_CHUNK = 2**16
_NOT_CONVERGED = "the integral over what the pooled groups share did not converge"

# From the number of the arm that is taken first, some nodes, y and their tolerances, to the chance
# that a contrast is beyond its pivot by more than exp(y), and minus the derivative of that in y.
Tail: TypeAlias = Callable[[Array, Array, Array, Array], Array]


class _Contrast(NamedTuple):
    """The difference or the ratio of a pair at each node, seen from where the two arms are equal.

    `value` turns a signed distance from that pivot into the contrast. `centre` and `sd` are rough
    values of that distance.
    """

    tail: Tail
    value: Callable[[Array], Array]
    centre: Array
    sd: Array


class Dependent:
    """Compares the groups of a pooled analysis, which are dependent through what they share.

    `quantity` takes a posterior to the distribution of what is compared. `arms` are its marginal
    posteriors, `means` has the mean of every group, and `sign` is −1 if less is better.
    """

    def __init__(
        self,
        analysis: Pooled,
        quantity: Callable[[Distribution], Scalar],
        arms: Scalar,
        means: Array,
        sign: int,
    ) -> None:
        self._analysis, self._quantity, self._means, self._sign = analysis, quantity, means, sign
        self._tolerance = analysis.tolerance / 2
        self._has_sign = bool(np.any(arms.support()[0] < 0))
        # Such arms are jointly normal given the variances, so a pair needs nodes only in those.
        is_normal = isinstance(arms, NormalMixture)
        self._gaussian = analysis if is_normal and isinstance(analysis, Gaussian) else None

        @lru_cache(_LEVELS)
        def nodes_of(pools: tuple[int, ...], level: int, near_zero: bool) -> Nodes:
            return analysis.nodes(np.array(pools), level, near_zero=near_zero)

        self._nodes_of = nodes_of

    def best_arm(self, groups: Array) -> BestArm:
        """Each arm's probability of being best and its expected loss, at [arm, segment]."""
        means, (count, size) = self._sign * self._means[groups], groups.shape
        is_finite = has_finite_loss(means)
        # The arm of the highest mean goes first. The others lose what it does, and their gap to it.
        order = np.argsort(np.nan_to_num(-means, nan=-inf, posinf=inf, neginf=-inf), axis=0)
        ranked, last = np.take_along_axis(groups, order, 0), np.full((count + 1, size), np.nan)

        def estimate(level: int, segments: Array) -> Array:
            has_loss = np.asarray(is_finite[:, segments].any(axis=0))
            found, spread = self._average_best_arm(ranked[:, segments], has_loss, level)
            change, last[:, segments] = abs(found - last[:, segments]), found
            change[-1] /= np.maximum(spread, found[-1])
            return np.where((change <= self._tolerance).all(axis=0), found, np.nan)

        found = self._converge(estimate, ranked.shape, count + 1, _NOT_CONVERGED)
        chances, top = np.take_along_axis(found[:-1], order.argsort(axis=0), 0), means.max(axis=0)
        losses = np.maximum(found[-1], 0.0) + np.where(means == top, 0.0, top - means)
        return BestArm(np.minimum(chances, 1.0), np.where(is_finite, losses, inf))

    def _average_best_arm(self, groups: Array, has_loss: Array, level: int) -> tuple[Array, Array]:
        """At one level of nodes: the probabilities of being best, then the first arm's loss.

        The second result is the narrowest arm's sd, against which the error of that loss is judged.
        """
        nodes, allowed = self._nodes(groups[0], level)
        segment, weights = nodes.layout.rows, np.exp(nodes.log_weights)
        typical = self._sign * self._given(nodes, nodes.layout.argmax(weights), groups)
        transform, (_, centre, scale, _) = typical[0, 0].unconstrained()[1], _arms(typical).support
        spread = np.min(transform(centre + scale / SCALE_IN_SDS) - transform(centre), axis=0)
        rounding = tolerances.ROUNDING * np.abs(transform(centre[0])) / self._tolerance
        spread = np.where(has_loss, spread + rounding, inf)
        found = np.zeros((len(groups) + 1, len(weights)))
        for part in chunks(len(weights), len(groups), _ARMS_PER_CHUNK):
            arms = _arms(self._sign * self._given(nodes, part, groups[:, segment[part]]))
            found[:, part] = best_arm(
                arms, transform, allowed[part], (allowed * spread[segment])[part]
            )
        found[np.isnan(found) & (allowed >= 1)] = 0.0
        return nodes.layout.sum((weights * found).T).T, spread

    def contrasts(self, arms: Array, baselines: Array, levels: Array) -> Contrasts:
        """Each arm's chance to beat its baseline, and quantiles of their difference and ratio."""
        pairs = np.array([arms, baselines])
        is_greater, *difference = self._quantiles(pairs, levels, is_ratio=False)
        beats = is_greater if self._sign > 0 else 1 - is_greater
        return Contrasts(beats, np.array(difference), self._quantiles(pairs, levels, True)[1:])

    def _quantiles(self, pairs: Array, levels: Array, is_ratio: bool) -> Array:
        """P(the contrast exceeds its pivot), and then its quantiles. Only a ratio's may be NaN."""
        last_chance = np.full(pairs.shape[1], np.nan)
        last_side, last_y = np.full((2, len(levels), pairs.shape[1]), np.nan)

        def estimate(level: int, some: Array) -> Array:
            search = self._search(pairs[:, some], level, is_ratio)
            side, y, miss = search.solve(levels, last_side[:, some], last_y[:, some])
            agrees = (miss <= self._tolerance).all(axis=0)
            agrees &= abs(search.chance - last_chance[some]) <= self._tolerance
            last_chance[some], last_side[:, some], last_y[:, some] = search.chance, side, y
            values = search.contrast.value(side * np.exp(y))
            return np.where(agrees, np.vstack([search.chance, values]), np.nan)

        failure = None if is_ratio else _NOT_CONVERGED
        return self._converge(estimate, pairs.shape, 1 + len(levels), failure)

    def _search(self, pairs: Array, level: int, is_ratio: bool) -> "_QuantileSearch":
        """The search for the quantiles of these pairs' contrasts, on the nodes of one level."""
        if (gaussian := self._gaussian) is None:
            nodes, allowed = self._nodes(pairs[0], level, near_zero=is_ratio and self._has_sign)
            given = self._given(nodes, slice(None), pairs[:, nodes.layout.rows])
            return _QuantileSearch(_contrast(given, is_ratio), nodes, allowed, self._tolerance)
        nodes, normal_pairs = gaussian.pairs(pairs[0], pairs[1], level)
        contrast = _correlated_contrast(normal_pairs, is_ratio)
        return _QuantileSearch(contrast, nodes, self._allowed(nodes), self._tolerance)

    def _converge(
        self,
        estimate: Callable[[int, Array], Array],
        shape: tuple[int, ...],
        outputs: int,
        failure: str | None,
    ) -> Array:
        """Raise the level for each segment until `estimate` gives numbers, and not NaN."""
        count, size = shape
        attempts = (Attempt(partial(estimate, k), count * 100 << k) for k in range(_LEVELS))
        return refine(attempts, size, outputs=(outputs,), max_nodes=2**40, failure=failure)

    def _nodes(self, groups: Array, level: int, near_zero: bool = False) -> tuple[Nodes, Array]:
        """The nodes of each group's pool, and the error that is allowed at each node."""
        pools, rows = np.unique(self._analysis.pools.codes[groups], return_inverse=True)
        nodes = self._nodes_of(tuple(pools), level, near_zero).take(rows)
        return nodes, self._allowed(nodes)

    def _allowed(self, nodes: Nodes) -> Array:
        """The error allowed at each node: an equal share of the tolerance, over its weight."""
        shares = np.exp(-nodes.log_weights) / nodes.layout.sizes[nodes.layout.rows]
        return np.asarray(np.maximum(self._tolerance / 5 * shares, tolerances.BEST_ARM))

    def _given(self, nodes: Nodes, positions: Array | slice, groups: Array) -> Continuous:
        """What is compared, at [arm, node]."""
        given = self._quantity(self._analysis.given(nodes.point(positions), groups))
        if not isinstance(given, Continuous):
            raise InputError("the arms share this parameter, so they cannot be compared on it")
        return given.pooled(None)


def _arms(given: Continuous) -> Arms:
    return Arms(given.unconstrained()[0])


def _contrast(pairs: Continuous, is_ratio: bool) -> _Contrast:
    """The contrast of independent arms, of shape (2, nodes).

    A ratio of positive arms is measured by its log.
    """
    (lower, upper), arms = pairs[0, 0].support(), _arms(pairs)
    transform, (_, centre, scale, _) = pairs[0, 0].unconstrained()[1], arms.support
    middle = np.asarray(transform(centre))
    sd = transform(centre + scale / SCALE_IN_SDS) - middle
    gap, spread = middle[0] - middle[1], np.hypot(*sd)
    if lower >= 0:
        positive = PositivePairs(arms, float(lower), float(upper))
        if not is_ratio:
            return _Contrast(positive.difference_tail, np.positive, gap, spread)
        return _Contrast(
            positive.ratio_tail, np.exp, np.log(middle[0] / middle[1]), np.hypot(*sd / middle)
        )

    if not is_ratio:
        return _Contrast(_tail_of(subtract(pairs[0], pairs[1]), 0.0), np.positive, gap, spread)
    if isinstance(pairs, Normal):
        tail = _normal_ratio_tail(pairs[0], pairs[1], np.ones(gap.shape))
    else:
        tail = _tail_of(divide(pairs[0], pairs[1]), 1.0)
    return _Contrast(tail, partial(np.add, 1.0), gap / middle[1], spread / abs(middle[1]))


def _correlated_contrast(pairs: NormalPairs, is_ratio: bool) -> _Contrast:
    """The contrast of jointly normal arms.

    For a ratio, the difference is regressed on the baseline, which leaves an independent residual.
    """
    (gap, spread), (mean, sd) = pairs.difference.parts, pairs.baseline.parts
    if not is_ratio:
        return _Contrast(
            _tail_of(pairs.difference, 0.0), np.positive, *map(np.asarray, (gap, spread))
        )
    slope = pairs.covariance / sd**2
    residual_sd = np.sqrt(np.maximum(spread**2 - slope * pairs.covariance, 1e-14 * spread**2))
    residual = Normal.unchecked(mean=gap - slope * mean, sd=residual_sd)
    tail, unit = _normal_ratio_tail(residual, pairs.baseline, -slope), np.asarray(mean)
    return _Contrast(tail, partial(np.add, 1.0), gap / unit, spread / abs(unit))


def _tail_of(given: Scalar, pivot: float) -> Tail:
    """The `Tail` of a contrast whose distribution at each node is `given`."""

    def tail(first: Array, nodes: Array, y: Array, tolerance: Array) -> Array:
        d, x = given[nodes], pivot + (1 - 2 * first) * np.exp(y)
        assert isinstance(d, Continuous)
        cdf, pdf = d.cdf_and_pdf(x, tolerance) if isinstance(d, Contrast) else (d.cdf(x), d.pdf(x))
        return np.array([np.where(first, cdf, 1 - cdf), pdf * np.exp(y)])

    return tail


def _normal_ratio_tail(x: Normal, y: Normal, pivot: Array) -> Tail:
    """The `Tail` of X / Y, which keeps the digits of a distance that is tiny beside the pivot."""

    def tail(first: Array, nodes: Array, log_distance: Array, tolerance: Array) -> Array:
        distance = np.exp(log_distance)
        cdf, pdf = normal_ratio(x[nodes], y[nodes], pivot[nodes], (1 - 2 * first) * distance)
        return np.array([np.where(first, cdf, 1 - cdf), pdf * distance])

    return tail


class _QuantileSearch:
    """Quantiles of a contrast, averaged over the nodes of each pair.

    Where the arms may be all but equal, the contrast has a pole at its pivot, and its mass is
    spread over many decades on each side. So y, the log of a quantile's distance from there, is
    what is sought.

    Attributes:
        chance: that the contrast exceeds its pivot.
    """

    def __init__(self, contrast: _Contrast, nodes: Nodes, allowed: Array, tolerance: float) -> None:
        self.contrast, self._nodes = contrast, nodes
        self._allowed, self._tolerance = allowed, tolerance
        pairs = np.arange(len(nodes.layout.sizes))
        self.chance: Array = self._tail(0 * pairs, pairs, np.full(len(pairs), -inf))[0]

    def _tail(self, first: Array, pairs: Array, y: Array) -> Array:
        """The contrast's `Tail` for these pairs, averaged over their nodes."""
        layout, at = self._nodes.layout.take(pairs)
        found, is_needed = np.zeros((2, len(at))), self._allowed[at] < 1
        some, which = at[is_needed], layout.rows[is_needed]
        found[:, is_needed] = self.contrast.tail(first[which], some, y[which], self._allowed[some])
        return layout.sum((found * np.exp(self._nodes.log_weights[at])).T).T

    def solve(self, levels: Array, last_side: Array, last_y: Array) -> tuple[Array, Array, Array]:
        """Find the quantiles by Newton's method, from those of the last level if there are any.

        The result is each one's side of the pivot, its y, and the error in probability that the
        last level's y has on these nodes.
        """
        side = np.where(1 - levels < self.chance, 1.0, -1.0)
        target, whole = np.where(side > 0, 1 - levels, levels), 0.5 + side * (self.chance - 0.5)
        heaviest = self._nodes.layout.argmax(self._nodes.log_weights)
        centre, sd = self.contrast.centre[heaviest], self.contrast.sd[heaviest]
        guess = np.log(np.fmax(side * (centre + special.ndtri(levels) * sd), sd * (whole - target)))
        is_resumed = (side == last_side) & np.isfinite(last_y)
        start = np.where(is_resumed, last_y, np.nan_to_num(guess, posinf=0.0, neginf=0.0)).ravel()
        first, pair = (side < 0).astype(int).ravel(), np.indices(side.shape)[1].ravel()
        target, (misses, last_steps) = target.ravel(), np.full((2, side.size), np.nan)
        goal, at_pivot = -special.ndtri(target), -special.ndtri(np.clip(whole, 0, 1)).ravel()

        def excess(y: Array, at: Array) -> tuple[Array, Array]:
            tail, density = self._tail(first[at], pair[at], y)
            # Far from 0, the rounding of the contrast itself may change a probability by much.
            rounding = abs(self.contrast.value(np.exp(y))) * np.fmin(np.exp(-y), 1e300) * 1e-15
            miss = abs(tail - target[at]) - np.nan_to_num(
                density * np.fmin(rounding, 1e-3), posinf=1.0
            )
            misses[at] = np.where(np.isnan(misses[at]), miss, misses[at])
            probit, rate = to_probit(tail, density)
            value, slope = log_probit_error(-probit, rate, goal[at], at_pivot[at])
            # One more Newton step leaves about the square of a small error, and needs no check.
            is_near = (abs(value) < 1e-3) & (abs(value) * miss < self._tolerance / 100)
            is_done = is_near | (miss < self._tolerance / 50)
            last_steps[at] = np.where(is_near, np.nan_to_num(value / slope), 0.0)
            return np.where(is_done, 0.0, value), np.where(is_done, 1.0, slope)

        found = np.full(side.size, -inf)
        if (away := np.flatnonzero(whole.ravel() - target > self._tolerance / 50)).size:
            found[away] = roots.solve(excess, start[away], args=[away], tolerance=1e-14)
            found[away] -= last_steps[away]
        y = found.reshape(side.shape)
        miss = np.where(is_resumed & ~np.isnan(y), misses.reshape(side.shape), inf)
        return side, y, np.where((y == -inf) & (last_y == -inf), 0.0, miss)
