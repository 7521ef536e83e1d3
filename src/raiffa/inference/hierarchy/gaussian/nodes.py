"""Nodes for a `Collapsed` hyperposterior, and the normal posteriors at each node."""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from math import inf, isqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import Nodes, Normal
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.batches import Batches
from raiffa.inference.hierarchy.gaussian.collapsed import Collapsed
from raiffa.inference.hierarchy.hyperposterior import DEPTH, FAR_DEPTH
from raiffa.inference.hierarchy.hyperpriors import SPREAD
from raiffa.inference.hierarchy.integration.grids import LEVELS, MAX_NODES_PER_POOL, Grids
from raiffa.inference.hierarchy.integration.selection import (
    AtPoint,
    Candidate,
    first_converged,
    in_order,
)
from raiffa.inference.hierarchy.populations.base import LARGEST_LOG
from raiffa.numerics import roots, tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.linalg import outer
from raiffa.numerics.ragged import Ragged

_MANY_ROWS = 30  # From these degrees of freedom, the variance within groups has light tails.
_MANY_GROUPS = 12
# The sizes of the Gauss rules, and the fewest spare groups for which each is worth trying.
_GAUSS_COUNTS = {2: 1000, 3: 300, 4: 100, 6: 50} | dict.fromkeys((9, 13, 18, 25), _MANY_GROUPS)
# Where two grids are compared, in units of a quantity's scale: across its bulk, and along a tail.
_ACROSS, _ALONG = np.array([-3, -1.3, -0.4, 0.1, 0.8, 2]), 2.0 ** np.arange(-1, 20)
_LEAST_LOG_TAIL = -FAR_DEPTH / 2
_JOINT_DEPTH = 21.0
_REACH_IN_SDS = 6.0
_MOST_SLOPES = 3  # A product rule in more than these has too many nodes.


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
        difference = Normal.unchecked(mean=gap, sd=sd)
        second = given_variances(*point, *baseline.arguments)
        return cls(difference, second, np.vecdot(other[3], shared) - other[2])


class VarianceNodes:
    """`NodesByPool` in the two variances. Each node holds a `Collapsed.point`."""

    def __init__(self, model: Collapsed) -> None:
        self.hyperposterior = self.model = model
        kinds = np.arange(2).repeat(model.data.size)
        self._batches = Batches(self._choose, kinds, model.pools_per_batch)
        self._is_known = not any(each.is_free for each in model.priors.axes)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.model,)

    def take(self, rows: Array) -> Nodes:
        """The nodes of the given rows."""
        parts = ((nodes.take(members), at) for nodes, members, at in self._batches(rows))
        width = self.model.origin.shape[1]
        return in_order(parts, 2 + width + width * width)

    def log_term(self, log_f: AtPoint, location: Array, spread: Array, pools: Array) -> Array:
        """`log_f` at a node's point, or −inf where a variance is too large or too small to square.

        An integral that has mass there then fails to converge.
        """
        point, width = self.model.point(location, spread, pools), self.model.origin.shape[1]
        is_usable = np.isfinite(sum(point)) & (np.abs(point[:2]) < LARGEST_LOG / 2).all(axis=0)
        stand_in = np.r_[np.zeros(2 + width), np.eye(width).ravel()]
        usable = tuple(np.where(is_usable, *pair) for pair in zip(point, stand_in, strict=True))
        return np.where(is_usable, log_f(usable), -inf)

    def for_pairs(self, pools: Array, level: int) -> Nodes:
        """Nodes in the variances alone, which multiply as `level` rises.

        A small difference of two groups is not smooth at an sd of 0, so this is no Gauss rule.
        """
        grid = partial(
            Grids.trapezoid, level=level + 1, depth=_JOINT_DEPTH + level, near_zero=False
        )
        return self._on_grid(grid, pools)

    @quiet
    def with_coefficients(self, pools: Array, level: int) -> Nodes:
        """Nodes in the two log variances and the coefficients, given which groups are independent.

        Each coefficient in turn is expanded, by `_rule_in_coefficient`, given those before it.
        """
        has_many_groups = _spare_groups(self.model, pools).min() >= _MANY_GROUPS
        count = round((3 if has_many_groups else 4) * 1.45**level)
        nodes = self._on_grid(partial(Grids.gauss_in_sds, count=count), pools)
        width, row, logs = self.model.origin.shape[1], nodes.layout.rows, nodes.log_weights
        table = np.transpose(nodes.points)
        points, covariance = table[:, : 2 + width], table[:, 2 + width :].reshape(-1, width, width)
        shift = self._reordering_shift(pools[row], points[:, 0], points[:, 1])
        for column in self.model.free[::-1]:
            sd = np.sqrt(covariance[:, column, column])
            # In sds of the coefficient: the move that reorders the groups, and where it is 0.
            spread = (np.exp(points[:, 1] / 2) / 2 if column else shift) / sd
            zero = -points[:, 2 + column] / sd if column and width == 2 else None
            at, z, own = _rule_in_coefficient(bool(column), spread, zero, level, row)
            logs = logs[at] + own - Ragged.of_rows(at, len(logs)).log_sum(own)[at]
            held, direction = logs > -_JOINT_DEPTH - level, covariance[:, column] / sd[:, None]
            at, z, logs = at[held], z[held], logs[held]
            # The other coefficients are conditioned on this one's value.
            row, points, covariance = row[at], points[at], (covariance - outer(direction))[at]
            points[:, 2:] += z[:, None] * direction[at]
            shift = shift[at]
        layout = Ragged.of_rows(row, len(pools))
        logs -= layout.log_sum(logs)[row]
        return Nodes(layout, tuple(points.T), logs, is_outermost=np.zeros(len(logs), dtype=bool))

    def _reordering_shift(self, pools: Array, log_within: Array, log_between: Array) -> Array:
        """At each node, the change in the intercept that moves the groups past one another.

        Each group follows the intercept by its own shrinkage, so a very precise one stays behind.
        This is the reciprocal root of the Fisher information that the groups' differences hold.
        """
        data = self.model.data
        layout, at = data.layout.take(pools)
        gains = data.groups[at].estimate()[1] * np.exp(log_between - log_within)[layout.rows]
        count, shrinkage, inverse = (
            layout.sum(data.copies[at] * (1 + gains) ** power) for power in (0, -1, 1)
        )
        return np.exp(log_between / 2) / np.sqrt(np.fmax(shrinkage - count**2 / inverse, 0.0))

    def scattered(self, pools: Array, count: int) -> Nodes:
        """`count` points of equal weight in the same variables, for where no grid is affordable.

        They take the nodes in the variances in turn, by their weights. The coefficients come in
        antithetic pairs from a Kronecker sequence, whose axes step by the roots of the primes.
        """
        rows, steps = np.arange(len(pools))[:, None], np.arange(count)
        variances = self.take(pools).at_levels(rows, (steps + 0.5) / count, by=SPREAD)
        primes = (n for n in itertools.count(2) if all(n % k for k in range(2, n)))
        strides = np.sqrt(list(itertools.islice(primes, len(self.model.free))))[::-1]
        scores = special.ndtri((steps[:, None] // 2 + 1) * strides % 1) * (-1) ** steps[:, None]
        points = self.model.with_coefficients(variances, scores)
        return Nodes.of_table(points, np.zeros((len(pools), count)))

    @cached_property
    @quiet
    def is_too_sharp(self) -> bool:
        """Whether several slopes may so nearly determine the groups that no grid is affordable."""
        model, width = self.model, self.model.origin.shape[1]
        if width <= 2 or not (slopes := model.free[model.free > 0]).size:
            return False
        nodes = self.take(np.flatnonzero(model.is_proper))
        variances = np.array(nodes.points[2 + width :])[slopes * (width + 1)]
        is_sharp = np.exp(nodes.points[1]) < variances.max(axis=0)
        chances = nodes.layout.sum(np.exp(nodes.log_weights) * is_sharp)
        return len(slopes) > _MOST_SLOPES or bool((chances > 10 * tolerances.PROMISED_GRID).any())

    def _on_grid(self, grid: Callable[[Grids, Array], Nodes], pools: Array) -> Nodes:
        """One of the grids of `Grids`, or a single node if both variances are known."""
        if self._is_known:
            return self.take(pools)
        return self._expanded(grid(Grids(self.model, pools), np.arange(len(pools))), pools)

    def _expanded(self, nodes: Nodes, pools: Array) -> Nodes:
        """Add to each node the coefficients' conditional means and covariances."""
        within, spread = (x[:, None] for x in nodes.points)
        points = tuple(x[:, 0] for x in self.model.point(within, spread, pools[nodes.layout.rows]))
        return Nodes(nodes.layout, points, nodes.log_weights, nodes.is_outermost)

    @quiet
    def _choose(self, rows: Array) -> Nodes:
        """The first grid of each row whose test quantities agree with those of the grid before."""
        is_far, pools = bool(rows[0] >= self.model.data.size), rows % self.model.data.size
        if self._is_known:
            zeros = np.zeros((len(pools), 1))
            return self._expanded(Nodes.of_table([zeros, zeros], zeros), pools)
        grids = Grids(self.model, pools, FAR_DEPTH if is_far else DEPTH)

        def expanded(grid: Callable[[Array], Nodes], members: Array) -> Nodes:
            return self._expanded(grid(members), pools[members])

        candidates = (
            each._replace(grid=partial(expanded, each.grid))
            for each in _candidates(self.model, grids, is_far)
        )
        measure = _TestQuantities(self.model, grids, is_far)
        return first_converged(candidates, measure, len(pools))[0]


def _rule_in_coefficient(
    is_slope: bool, spread: Array, zero: Array | None, level: int, pools: Array
) -> tuple[Array, Array, Array]:
    """At each node, a rule for a coefficient's normal score. All is as in `_trapezoid_in_score`.

    It is Gauss-Hermite, unless the coefficient moves the groups past one another. Their order
    then changes abruptly with it, and the trapezoid rule resolves that.
    """
    is_sharp = spread < 2
    smooth, sharp = np.flatnonzero(~is_sharp), np.flatnonzero(is_sharp)
    hermite, weights = special.roots_hermitenorm(3 + level * (1 + is_slope))
    which, z, log_weights = _trapezoid_in_score(
        spread[sharp], None if zero is None else zero[sharp], level, pools[sharp]
    )
    at = np.append(smooth.repeat(len(hermite)), sharp[which])
    z = np.append(np.tile(hermite, len(smooth)), z)
    log_weights = np.append(np.tile(np.log(weights), len(smooth)), log_weights)
    order = at.argsort(kind="stable")
    return at[order], z[order], log_weights[order]


def _trapezoid_in_score(
    spread: Array, zero: Array | None, level: int, pools: Array
) -> tuple[Array, Array, Array]:
    """Rules for a standard normal z, and functions that change over a distance of `spread`.

    A lone slope reorders the groups only as it passes `zero`. So its nodes are equally spaced in
    t = z + arcsinh((z − zero) / spread), which puts them close together only there. For an
    intercept or several slopes, `zero` is None, and they are close everywhere. The result is each
    node's rule, its z and its log weight.
    """
    weight = 0.0 if zero is None else 1.0
    centre = np.zeros(len(spread)) if zero is None else zero
    rate = 1 / np.minimum(spread, 1.0) if zero is None else np.ones(len(spread))

    def t_and_slope(z: Array, at: Array) -> tuple[Array, Array]:
        distance = z - centre[at]
        t = rate[at] * z + weight * np.arcsinh(distance / spread[at])
        return t, rate[at] + weight / np.hypot(distance, spread[at])

    step, every = 1.2 ** (1 - level), np.arange(len(spread))
    first, last = (t_and_slope(0 * spread + z, every)[0] for z in (-_REACH_IN_SDS, _REACH_IN_SDS))
    counts = np.ceil((last - first) / step)
    if not (np.bincount(pools, counts) < MAX_NODES_PER_POOL).all():
        raise AccuracyError(
            "these groups are too nearly determined by their predictors to be compared to 1e-6: "
            "use ranks(top=1), fewer predictors, or EmpiricalBayes"
        )
    layout = Ragged.of_sizes(counts.astype(int))
    which = layout.rows
    targets = first[which] + step * (np.arange(len(which)) - layout.starts[which] + 0.5)

    def excess(z: Array, at: Array, target: Array) -> tuple[Array, Array]:
        t, slope = t_and_slope(z, at)
        return t - target, slope

    z = np.asarray(roots.solve(excess, 0 * targets, args=[which, targets], scale=spread[which]))
    return which, z, -z * z / 2 - np.log(t_and_slope(z, which)[1])


def _spare_groups(model: Collapsed, pools: Array) -> Array:
    """How many more groups than flat coefficients each pool has."""
    return np.asarray(model.data.total(1.0)[pools] - len(model.flat))


def _candidates(model: Collapsed, grids: Grids, is_far: bool) -> Iterator[Candidate]:
    """The grids to try. Only between two trapezoid rules is the finer known to be far better."""
    within, tolerance = model.within, tolerances.TRAPEZOID / 20
    has_many_rows = within is not None and bool(within.misfit[grids.pools].min() >= _MANY_ROWS)
    if not is_far:
        spare = _spare_groups(model, grids.pools)
        for count, fewest in _GAUSS_COUNTS.items():
            applies = spare >= fewest
            yield Candidate(partial(grids.gauss_in_sds, count=count), 200, applies, tolerance)
    for level in range(3 if is_far else 2 if within is None else 1, LEVELS):
        grid = partial(grids.trapezoid, level=level, depth=DEPTH, near_zero=False)
        if is_far:
            grid = partial(grids.along_spread, level=level, gauss_across=has_many_rows)
        yield Candidate(grid, (100 if within is None else 3000) << level // 2, None, tolerance)
        tolerance = tolerances.TRAPEZOID


class _TestQuantities:
    """Some quantities of each pool, whose tails and variances show whether a grid is fine enough.

    They are a new group, the free coefficients, and the groups that the variances move most.
    """

    def __init__(self, model: Collapsed, grids: Grids, is_far: bool) -> None:
        pools, width = grids.pools, model.origin.shape[1]
        (within, spread), (within_sd, spread_sd) = grids.mode, grids.sd
        table = np.c_[within, within - within_sd], np.c_[spread, spread + spread_sd]
        point = model.point(*table, pools)
        arguments = np.zeros((4 + width, len(pools), 1 + len(model.free)))
        arguments[[0, 4], :, 0] = 1.0
        arguments[4 + model.free, :, 1 + np.arange(len(model.free))] = 1.0
        layout, at = model.data.layout.take(pools)
        if at.size and not is_far:
            estimate, precision = model.data.groups[at].estimate()
            groups = np.vstack([1 + 0 * at, estimate, precision, 0 * at, model.design.matrix[at].T])
            given = given_variances(*(x[layout.rows] for x in point), *groups[..., None])
            move = np.diff(given.mean())[:, 0] / np.asarray(given.std())[:, 0]
            picked = np.transpose([layout.argmax(score) for score in (move, -move, -precision)])
            arguments = np.concatenate([arguments, groups[:, picked]], axis=2)
        given = given_variances(*(x[:, None] for x in point), *arguments[..., None])
        mean, sd = np.broadcast_arrays(*given.parts)
        scale = np.hypot(sd[..., :1], np.diff(mean))
        self._model, self._is_far, self._arguments = model, is_far, arguments
        self._points = mean[..., :1] + scale * (_ALONG if is_far else _ACROSS)
        self._may_be_gauss = (_spare_groups(model, pools) >= _MANY_GROUPS) & (not is_far)

    def __call__(self, nodes: Nodes, members: Array) -> Array:
        owner, weights = members[nodes.layout.rows], np.exp(nodes.log_weights)[:, None, None]
        point = (x[:, None, None] for x in nodes.points)
        mean, sd = given_variances(*point, *self._arguments[:, owner, :, None]).parts
        tails = nodes.layout.sum(special.ndtr((mean - self._points[owner]) / sd) * weights)
        if self._is_far:  # They must agree in their logs. With two variances, less closely.
            logs = np.maximum(np.log(tails), _LEAST_LOG_TAIL)
            tails = logs if self._model.within is None else np.exp(logs / 4)
        # A Gauss rule has no outermost nodes to show that it misses part of a variance.
        log_variances = np.log(nodes.layout.sum(sd**2 * weights))
        checked = np.where(self._may_be_gauss[members, None, None], log_variances / 10, 0.0)
        return np.concatenate([tails, checked], axis=2).reshape(len(members), -1)
