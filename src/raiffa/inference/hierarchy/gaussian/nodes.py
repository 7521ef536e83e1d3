"""Nodes for a `Collapsed` hyperposterior, and the normal posteriors at each node."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from math import inf, isqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import Nodes, Normal
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.design import outer
from raiffa.inference.hierarchy.gaussian.collapsed import Collapsed
from raiffa.inference.hierarchy.grids import DEPTH, FAR_DEPTH, MAX_NODES_PER_POOL, Grids
from raiffa.inference.hierarchy.hyperposterior import NOT_INTEGRATED
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Attempt, refine
from raiffa.numerics.ragged import Ragged, runs

_POOLS_PER_BLOCK, _POOLS_PER_SLOW_BLOCK = 1024, 32
_LEVELS = 12
_MANY_ROWS = 30  # From these degrees of freedom, the variance within groups has light tails.
# With this many more groups than flat coefficients, Gauss rules are worth trying.
_MANY_GROUPS, _GAUSS_COUNTS = 16, (2, 3, 4, 6, 9, 12, 16, 21)
# Where two grids are compared, in units of a quantity's scale: across its bulk, and along a tail.
_ACROSS, _ALONG = np.array([-3, -1.3, -0.4, 0.1, 0.8, 2]), 2.0 ** np.arange(-1, 20)
_LEAST_LOG_TAIL = -FAR_DEPTH / 2
_JOINT_DEPTH = 21.0
_REACH_IN_SDS = 6.0


class Quantity(NamedTuple):
    """A group's mean, a coefficient, or a prediction: each is normal given the variances.

    Attributes:
        row: the multiple of each coefficient that it has, as a tuple of arrays.
        is_group: 1 if it also has a deviation of its own from the population's mean, or else 0.
        estimate, precision: what the group's own rows say, at the estimated within variance.
        noise: the estimated variance of any observation that is added to it.
    """

    is_group: Floats
    estimate: Floats
    precision: Floats
    noise: Floats
    row: tuple[Floats, ...]

    @property
    def arguments(self) -> tuple[Floats, ...]:
        """What `given_variances` takes after the point."""
        return *self[:4], *self.row

    @classmethod
    def of(cls, arguments: tuple[Floats, ...]) -> "Quantity":
        is_group, estimate, precision, noise, *row = arguments
        return cls(is_group, estimate, precision, noise, tuple(row))


def given_variances(*values: Floats) -> Normal:
    """The posterior at a `Collapsed.point`, of the `Quantity` whose arguments follow that."""
    width = isqrt(len(values) - 5) - 1  # There are 2 + width + width² values, and then 4 + width.
    within, between = np.exp(values[0]), np.exp(values[1])
    means, covariances = values[2 : 2 + width], values[2 + width : -4 - width]
    is_group, estimate, precision, noise, row = Quantity.of(values[-4 - width :])
    fitted = sum(x * mean for x, mean in zip(row, means, strict=True))
    of_fitted = sum(row[k // width] * row[k % width] * c for k, c in enumerate(covariances))
    shrinkage = 1 / (1 + precision * (between / within))
    variance = shrinkage * (is_group * between + shrinkage * of_fitted) + noise * within
    return Normal.unchecked(mean=estimate + shrinkage * (fitted - estimate), sd=np.sqrt(variance))


class NormalPairs(NamedTuple):
    """The difference of two groups, the second of them, and the covariance of those two."""

    difference: Normal
    baseline: Normal
    covariance: Array

    @classmethod
    def given(cls, point: tuple[Array, ...], arm: Quantity, baseline: Quantity) -> "NormalPairs":
        """At a `Collapsed.point`. The difference keeps its digits where the groups are alike."""
        within, between, width = np.exp(point[0]), np.exp(point[1]), len(arm.row)
        means, covariance = np.split(np.transpose(point[2:]), [width], axis=1)
        covariance = covariance.reshape(-1, width, width)

        def parts(group: Quantity) -> tuple[Array, Array, Array, Array]:
            """Its fitted mean and its step from that, its own variance, and its loadings."""
            gain, row = group.precision * (between / within), np.stack(group.row, axis=-1)
            fitted = np.vecdot(row, means)
            step = (group.estimate - fitted) * (gain / (1 + gain))
            return fitted, step, between / (1 + gain), row / (1 + gain)[:, None]

        (fitted, step, own, loadings), other = parts(arm), parts(baseline)
        gap, apart = (fitted - other[0]) + (step - other[1]), loadings - other[3]
        shared = np.matvec(covariance, apart)
        sd = np.sqrt(own + other[2] + np.vecdot(apart, shared))
        difference, second = (
            Normal.unchecked(mean=gap, sd=sd),
            given_variances(*point, *baseline.arguments),
        )
        return cls(difference, second, np.vecdot(other[3], shared) - other[2])


class VarianceNodes:
    """The nodes of every pool, which are found a block of pools at a time, when first needed.

    As a `NodeSource`, row i serves pool i. The rows after those reach further, and resolve the far
    tails of the coefficients and of new groups, which may be the priors of data in conflict.
    """

    def __init__(self, model: Collapsed) -> None:
        self.model, self._blocks = model, dict[tuple[int, bool], _Block]()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.model,)

    def take(self, rows: Array) -> Nodes:
        """The nodes of the given rows, which are in ascending order."""
        size = self.model.data.size
        bulk, far = (
            self._by_block(rows[rows < size]),
            self._by_block(rows[rows >= size] - size, True),
        )
        parts = [block.nodes.take(members) for block, members in (*bulk, *far)]
        width = self.model.origin.shape[1]
        empty = np.ones((2 + width + width * width, 0, 0))
        return Nodes.joined(parts) if parts else Nodes.of_table(list(empty), empty[0])

    def for_pairs(self, pools: Array, level: int) -> Nodes:
        """Nodes in the variances alone, which multiply as `level` rises."""
        return Nodes.joined([b.for_pairs(members, level) for b, members in self._by_block(pools)])

    @quiet
    def with_coefficients(self, pools: Array, level: int) -> Nodes:
        """Nodes in the two log variances and the coefficients, given which groups are independent.

        Each coefficient in turn is expanded, given those before it. It gets a Gauss-Hermite rule,
        unless the groups move with it by more than their own spread. Their order may do so with a
        slope, and a trapezoid rule then resolves that.
        """
        nodes = Nodes.joined([b.gauss(members, level) for b, members in self._by_block(pools)])
        width, row, logs = self.model.origin.shape[1], nodes.layout.rows, nodes.log_weights
        table = np.transpose(nodes.points)
        points, covariance = table[:, : 2 + width], table[:, 2 + width :].reshape(-1, width, width)
        hermite, hermite_weights = special.roots_hermitenorm(round(3 * 1.35**level))
        for column in self.model.free[::-1]:
            sd = np.sqrt(covariance[:, column, column])
            spread = np.exp(points[:, 1] / 2) / sd / 2
            is_sharp = (spread < 2) & bool(column)
            steps = np.minimum(spread, 1.0) * 1.2 ** (1 - level)
            counts = np.where(is_sharp, np.ceil(2 * _REACH_IN_SDS / steps), len(hermite))
            if not np.bincount(row, counts).max() < MAX_NODES_PER_POOL:
                raise AccuracyError(
                    "these groups are too nearly determined by their predictors to be compared "
                    "to 1e-6: use fewer predictors, or EmpiricalBayes"
                )
            layout = Ragged.of_sizes(counts.astype(int))
            at = layout.rows
            place = np.arange(len(at)) - layout.starts[at]
            even, slot = (place - (counts[at] - 1) / 2) * steps[at], place % len(hermite)
            z = np.where(is_sharp[at], even, hermite[slot])
            own = np.where(is_sharp[at], -z * z / 2, np.log(hermite_weights)[slot])
            logs = logs[at] + own - layout.log_sum(own)[at]
            held, direction = logs > -_JOINT_DEPTH - level, covariance[:, column] / sd[:, None]
            at, z, logs = at[held], z[held], logs[held]
            row, points, covariance = row[at], points[at], (covariance - outer(direction))[at]
            points[:, 2:] += z[:, None] * direction[at]
        layout = Ragged.of_rows(row, len(pools))
        return Nodes(layout, tuple(points.T), logs - layout.log_sum(logs)[row], logs > inf)

    def _by_block(self, pools: Array, is_far: bool = False) -> Iterator[tuple["_Block", Array]]:
        """Each block that holds some of `pools`, with their positions in it."""
        is_slow = is_far or self.model.within is not None
        size = _POOLS_PER_SLOW_BLOCK if is_slow else _POOLS_PER_BLOCK
        for number, at in runs(pools // size):
            if (number, is_far) not in self._blocks:
                held = number * size + np.flatnonzero(self.model.is_proper[number * size :][:size])
                self._blocks[number, is_far] = _Block(self.model, held, is_far)
            block = self._blocks[number, is_far]
            yield block, block.pools.searchsorted(pools[at])


class _Block:
    """Some proper pools. Grids are tried until two in a row agree on some test quantities."""

    def __init__(self, model: Collapsed, pools: Array, is_far: bool) -> None:
        self._model, self.pools, self._is_far = model, pools, is_far
        spare = model.data.total(1.0)[pools] - len(model.flat)
        self._has_many = (spare >= _MANY_GROUPS) & (not is_far)
        self._is_known = not any(each.is_free for each in model.priors.axes)

    @cached_property
    def _grids(self) -> Grids:
        return Grids(self._model, self.pools, FAR_DEPTH if self._is_far else DEPTH)

    def gauss(self, members: Array, level: int) -> Nodes:
        """A Gauss rule in the sds, whose size grows with `level`."""
        if self._is_known:
            return self.nodes.take(members)
        count = round((3 if self._has_many[members].all() else 4) * 1.45**level)
        return self._expanded(self._grids.gauss(members, count, 2 + level, in_sd=True), members)

    def for_pairs(self, members: Array, level: int) -> Nodes:
        """A small difference is not smooth at an sd of 0, so this is no Gauss rule."""
        if self._is_known:
            return self.nodes.take(members)
        nodes = self._grids.trapezoid(members, level + 1, _JOINT_DEPTH + level, near_zero=False)
        return self._expanded(nodes, members)

    @cached_property
    @quiet
    def nodes(self) -> Nodes:
        """The first grid of each pool whose test quantities' tails agree with the grid before."""
        size = len(self.pools)
        if self._is_known:
            zeros = np.zeros((size, 1))
            return self._expanded(Nodes.of_table([zeros, zeros], zeros), np.arange(size))
        arguments, points = self._test_cases()
        last, chosen = (
            np.full((*points.shape[:2], points.shape[2] + 1), np.nan),
            list[tuple[Array, Nodes]](),
        )

        def attempt(grid: Callable[[Array], Nodes], tolerance: float, members: Array) -> Array:
            nodes = self._expanded(grid(members), members)
            owner, weights = members[nodes.layout.rows], np.exp(nodes.log_weights)
            point = (x[:, None, None] for x in nodes.points)
            mean, sd = given_variances(*point, *arguments[:, owner, :, None]).parts
            tails = nodes.layout.sum(
                special.ndtr((mean - points[owner]) / sd) * weights[:, None, None]
            )
            found = self._on_checked_scale(tails)
            # A Gauss rule has no outermost nodes to show that it misses part of a variance.
            log_variances = np.log(nodes.layout.sum(sd**2 * weights[:, None, None]))
            checked = np.where(self._has_many[members, None, None], log_variances / 10, 0.0)
            found = np.concatenate([found, checked], axis=2)
            passed = abs(found - last[members]).max(axis=(1, 2)) <= tolerance
            last[members] = found
            chosen.append((members[passed], nodes.take(np.flatnonzero(passed))))
            return np.where(passed, 1.0, np.nan)

        attempts = (
            Attempt(partial(attempt, grid, tolerance), nodes, applies)
            for grid, tolerance, nodes, applies in self._candidates()
        )
        refine(attempts, size, failure=NOT_INTEGRATED)
        members, parts = zip(*chosen, strict=True)
        return Nodes.joined(parts).take(np.concatenate(members).argsort())

    def _on_checked_scale(self, tails: Array) -> Array:
        """Far tails must agree in their logs. With two variances, the furthest get less care."""
        if not self._is_far:
            return tails
        logs = np.maximum(np.log(tails), _LEAST_LOG_TAIL)
        return np.asarray(logs if self._model.within is None else np.exp(logs / 4))

    def _candidates(self) -> Iterator[tuple[Callable[[Array], Nodes], float, int, Array | None]]:
        """Each grid, its tolerance, about how many nodes it has, and the pools that it may suit.

        Agreement shows that the finer grid is far better only between two trapezoid rules.
        """
        grids, tolerance = self._grids, tolerances.TRAPEZOID / 20
        within = self._model.within
        has_many_rows = within is not None and bool(within.misfit[self.pools].min() >= _MANY_ROWS)
        for count in _GAUSS_COUNTS:
            grid = partial(grids.gauss, count=count, finer=2, in_sd=True)
            yield grid, tolerance, 200, self._has_many
        first_level = 3 if self._is_far else 2 if within is None else 1
        for level in range(first_level, _LEVELS):
            grid = partial(grids.trapezoid, level=level, depth=DEPTH, near_zero=False)
            if self._is_far:
                grid = partial(grids.along_spread, level=level, gauss_across=has_many_rows)
            yield grid, tolerance, (100 if within is None else 3000) << level // 2, None
            tolerance = tolerances.TRAPEZOID

    def _expanded(self, nodes: Nodes, members: Array) -> Nodes:
        """Add to each node the coefficients' conditional means and covariances."""
        within, spread = (x[:, None] for x in nodes.points)
        point = self._model.point(within, spread, self.pools[members][nodes.layout.rows])
        points = tuple(x[:, 0] for x in point)
        return Nodes(nodes.layout, points, nodes.log_weights, nodes.is_outermost)

    def _test_cases(self) -> tuple[Array, Array]:
        """The arguments of some quantities, at [argument, pool, quantity]; and points for each.

        They are a new group, the free coefficients, and the groups that the variances move most.
        """
        model, pools, width = self._model, self.pools, self._model.origin.shape[1]
        (within, spread), (within_sd, spread_sd) = self._grids.mode, self._grids.sd
        table = np.c_[within, within - within_sd], np.c_[spread, spread + spread_sd]
        point = model.point(*table, pools)
        shared = np.zeros((4 + width, len(pools), 1 + len(model.free)))
        shared[[0, 4], :, 0] = 1.0
        shared[4 + model.free, :, 1 + np.arange(len(model.free))] = 1.0
        layout, at = model.data.layout.take(pools)
        if at.size and not self._is_far:
            estimate, precision = model.data.groups[at].estimate()
            groups = np.vstack([1 + 0 * at, estimate, precision, 0 * at, model.design.matrix[at].T])
            given = given_variances(*(x[layout.rows] for x in point), *groups[..., None])
            move = np.diff(given.mean())[:, 0] / np.asarray(given.std())[:, 0]
            picked = np.transpose([layout.argmax(score) for score in (move, -move, -precision)])
            shared = np.concatenate([shared, groups[:, picked]], axis=2)
        given = given_variances(*(x[:, None] for x in point), *shared[..., None])
        mean, sd = np.broadcast_arrays(*given.parts)
        scale = np.hypot(sd[..., :1], np.diff(mean))
        return shared, mean[..., :1] + scale * (_ALONG if self._is_far else _ACROSS)
