"""Quadrature nodes and weights for the hyperposteriors of some pools.

Every grid is laid out on a `NestedRule`. The outer axis, usually the spread, has a sinh-trapezoid
rule. Each of its points is a row, which has a rule of its own along the inner axis. Each level
divides the steps by √2, and callers raise the level until their own results converge. Where few
nodes will do, a Gauss rule is built from the trapezoid rule's nodes and weights.

| Grid | Serves |
|---|---|
| `gauss`, and failing that `overlapping` | each group's posterior |
| `gauss` or `trapezoid` | comparisons and ranks |
| `gauss_in_sds`, `trapezoid`, and `along_spread` for far tails | the same, in `gaussian` |
"""

from functools import cached_property
from math import inf

import numpy as np
from scipy.special import expit, logit

from raiffa._typing import Array
from raiffa.distributions import Nodes
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.hyperposterior import (
    DEPTH,
    NOT_INTEGRATED,
    Hyperposterior,
    ordered,
)
from raiffa.inference.hierarchy.hyperpriors import LOCATION, SPREAD
from raiffa.inference.hierarchy.integration.nested import laplace_log_mass
from raiffa.inference.hierarchy.integration.points import STRIP, Points, Strips, equal_steps
from raiffa.inference.hierarchy.populations.base import LARGEST_LOG
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import evaluate_or_zero
from raiffa.numerics.quadrature import SinhTrapezoid
from raiffa.numerics.ragged import Ragged

LEVELS = 12
MAX_NODES_PER_POOL = 600_000
_FIRST_STEP = 0.75  # In the t of the sinh-trapezoid rule, whose unit is an sd.
_SMOOTH_SIZE = 128  # A conditional density that needs more nodes than this is not smooth.
_RIPPLE_DEPTH = 22.0  # A mixture of the populations may oscillate by exp(−this) between nodes.
_GAUSS_DEPTH = 18.0  # A Gauss rule along a row may leave an error of exp(−this).
_FAR_LEVEL = 7  # The least level on the outer axis, in a grid for far tails.
_SMALL_DISPLACEMENT = 0.3  # Below this, the populations along a row overlap under any rule.


class Grids:
    """The grids of the proper `pools`, out to a drop of `depth` in the log density.

    Methods take some `members` of those pools, by their positions in ascending order.

    Attributes:
        mode, sd: for each axis, those of the outer marginal, and of the conditional through it.
    """

    @quiet
    def __init__(self, hyperposterior: Hyperposterior, pools: Array, depth: float = DEPTH) -> None:
        self.hyperposterior, self.pools, self._depth = hyperposterior, pools, depth
        self._rule = hyperposterior.nested(hyperposterior.outer, pools, depth)
        self._all, (centre, sd) = np.arange(len(pools)), np.zeros((2, len(pools)))
        if (outer := self._rule.outer) is not None:
            centre, sd = outer.centre[:, 0], outer.factor[:, 0, 0]
        inner = self._rule.inner(self._all, centre)
        self.mode = ordered(hyperposterior.inner, inner.centre[:, 0], centre)
        self.sd = ordered(hyperposterior.inner, inner.factor[:, 0, 0], sd)
        if (hyperposterior.priors.convert(*self.mode)[1] < -LARGEST_LOG).any():
            raise AccuracyError(NOT_INTEGRATED)
        self._first_steps = [self._first_step(axis) for axis in (0, 1)]

    @quiet
    def trapezoid(self, members: Array, level: int, depth: float, *, near_zero: bool) -> Nodes:
        """The trapezoid rule on both axes, for any smooth function.

        With `near_zero`, the function may also change as quickly as the population's density does
        at z = 0, as a ratio of two groups does.
        """
        rows, rule, steps, strips = self._nested_trapezoid(members, level, level)
        if near_zero and self.hyperposterior.inner == LOCATION:
            strips = self._strips(rows, rule, steps * self._centre_on_zero(rows, rule))
        return self._nodes(members, rows, strips.points, depth)

    @quiet
    def overlapping(self, members: Array, level: int) -> Nodes:
        """A trapezoid rule whose populations overlap, so that their mixture has a smooth density.

        In the neck of the hierarchical funnel, the populations become so narrow that a row would
        need ever more nodes. But what a row contributes is analytic in the variance, so one Gauss
        rule replaces all those rows, and it keeps its nodes away from a variance of 0. Beside
        a bound on the location that holds less well, so the neck then shrinks faster with `level`.
        """
        # Far less refinement is needed across the spread than along its heavy tails.
        across = level if self._rule.outer is None else 0.6 * level
        if self._depth > DEPTH:  # Each far tail of the mixture comes from a narrow band of rows.
            rows = self._nested_trapezoid(members, across + 1, max(level, _FAR_LEVEL))[0]
        else:
            rows = self._nested_trapezoid(members, across, level)[0]
        if self._rule.outer is not None:
            rows = rows.take(rows.log_weights > -self._depth)
            bound = self._neck(rows, (2.0 if self.hyperposterior.edges.size else 1.4) ** level)
            in_neck = self._variances(rows) < bound[rows.owner]
            neck = self._gauss_in_variance(rows.take(in_neck), 4 + level // 2, bound)
            rows = rows.take(~in_neck).merged(neck)
        strips = self._overlapping_strips(rows, across)
        return self._nodes(members, rows, strips.points, self._depth)

    @quiet
    def gauss(self, members: Array, count: int) -> Nodes:
        """A Gauss rule of `count` points on each axis, for nearly polynomial functions.

        A row whose populations would not overlap under that rule keeps the trapezoid rule.
        """
        rows = self._marginal_of(members)
        if self._rule.outer is not None:
            rows = self._gauss_in_variance(rows, count, self._funnel[0])
        across = self._overlapping_strips(rows, 2).points
        # A Gauss-Hermite rule of n points averages normal densities that move by d sds with an
        # error of about (1 + 1 / d²)^−n. Each row takes the fewer points if they are enough.
        displacement = self._central_displacement(rows)
        needed = (rows.log_weights + _GAUSS_DEPTH) / np.log1p(displacement**-2.0)
        fewer = _fewer(count)
        is_wide = (needed <= count) | (displacement < _SMALL_DISPLACEMENT)
        sizes = np.select([needed <= fewer, is_wide], [fewer, count])[across.owner]
        nodes = across.take(sizes == 0)
        for size in {fewer, count}:
            wide = across.take(sizes == size)
            nodes = nodes.merged(wide.condensed(size, wide.x, lambda x, _: x))
        return self._nodes(members, rows, nodes, DEPTH, has_edges=False)

    @quiet
    def gauss_in_sds(self, members: Array, count: int) -> Nodes:
        """A Gauss rule of `count` points in the spread, for functions smooth at an sd of 0.

        Any other axis is the variance within the groups, which is better known and takes fewer.
        """
        hyperposterior, rows = self.hyperposterior, self._marginal_of(members)
        level = 2 + count // 8
        if self._rule.outer is None:
            level += 2
        else:
            rows, count = self._gauss_in_sd(SPREAD, rows, self._all, count), _fewer(count)
        across = self._strips(rows, *self._inner_rules(rows, level)).points
        across = self._gauss_in_sd(hyperposterior.inner, across, rows.owner, count)
        return self._nodes(members, rows, across, DEPTH, has_edges=False)

    @quiet
    def along_spread(self, members: Array, level: int, *, gauss_across: bool) -> Nodes:
        """The trapezoid rule in the spread, to the full depth, with a coarser rule across it."""
        inner = self.hyperposterior.inner
        coarser = level if inner == SPREAD else level // 2
        rows = self._nested_trapezoid(members, max(coarser, 3), level)[0]
        across = self._strips(rows, *self._inner_rules(rows, 3 if gauss_across else coarser)).points
        if gauss_across:
            across = self._gauss_in_sd(inner, across, rows.owner, 4 + level)
        return self._nodes(members, rows, across, self._depth)

    @property
    def reaches_neck(self) -> Array:
        """Flags the pools whose groups may be all but equal, with a chance that matters."""
        return np.asarray(self._funnel[1] > tolerances.TRAPEZOID / 100)

    def _first_step(self, axis: int) -> Array:
        """The step in t at level 0, for each pool.

        A hyperprior may have a kink, which slows the trapezoid rule. The step is then shortened to
        that at which the integral of the conditional density through the joint mode converges.
        """
        if self.hyperposterior.priors.axes[axis].is_smooth:
            return np.full(len(self.pools), _FIRST_STEP)

        def log_f(x: Array, batch_index: Array) -> Array:
            point = ordered(axis, x, self.mode[1 - axis][batch_index])
            return self.hyperposterior.log_density(*point, self.pools[batch_index[:, 0]])

        rule = SinhTrapezoid.around(log_f, self.mode[axis][:, None], self.sd[axis][:, None])
        sizes = rule.converge(log_f, strict=False)[1]
        needed = 1.5 * np.diff(rule.limits)[:, 0, 0] / sizes
        return np.where(sizes > _SMOOTH_SIZE, np.minimum(needed, _FIRST_STEP), _FIRST_STEP)

    def _nested_trapezoid(
        self, members: Array, level: float, outer_level: int
    ) -> tuple[Points, SinhTrapezoid, Array, Strips]:
        """The trapezoid rule on both axes: the rows, their inner rules and steps, and the nodes.

        Each row's weight is its posterior probability, found by integrating along it.
        """
        rows = Points(members, np.zeros(len(members)), np.zeros(len(members)))
        if (outer := self._rule.outer) is not None:
            step = np.minimum(self._first_steps[self.hyperposterior.outer], outer.max_step)
            step = step[members] * 2 ** (-outer_level / 2)
            which, x, dx_dt = equal_steps(outer, members, step, 1)
            rows = Points(members[which], x[:, 0], np.log(dx_dt[:, 0] * step[which]))
        rule, steps = self._inner_rules(rows, level, unweighted=True)
        strips = self._strips(rows, rule, steps)
        logs = rows.log_weights + strips.log_totals
        logs -= self._by_pool(rows).log_sum(logs)[rows.owner]
        return rows._replace(log_weights=logs), rule, steps, strips

    @cached_property
    def _marginal(self) -> Points:
        """The posterior on the outer axis, at the first level that agrees with the one before."""
        pending, last = self._all, np.full((len(self.pools), 3), np.nan)
        found = Points(pending[:0], np.zeros(0), np.zeros(0))
        outer = self.hyperposterior.outer
        for level in range(LEVELS):
            rows = self._nested_trapezoid(pending, level, level)[0]
            distance = (rows.x - self.mode[outer][rows.owner]) / self.sd[outer][rows.owner]
            powers = np.tanh(np.nan_to_num(distance) / 4)[:, None] ** np.arange(1, 4)
            moments = self._by_pool(rows).sum(np.exp(rows.log_weights)[:, None] * powers)
            agrees = abs(moments - last).max(axis=1) < tolerances.TRAPEZOID
            found, last = found.merged(rows.take(agrees[rows.owner])), moments
            if not (pending := pending[~agrees[pending]]).size:
                return found
        raise AccuracyError(NOT_INTEGRATED)

    def _marginal_of(self, members: Array) -> Points:
        """The points of `_marginal` that belong to these members."""
        return self._marginal.take(self._by_pool(self._marginal).take(members)[1])

    @cached_property
    @quiet
    def _funnel(self) -> tuple[Array, Array]:
        """The variance at which each pool's neck begins, and the probability of the neck."""
        if self._rule.outer is None:
            return np.ones(len(self.pools)), np.zeros(len(self.pools))
        rows = self._marginal
        bound = self._neck(rows, 1.0)
        in_neck = self._variances(rows) < bound[rows.owner]
        return bound, self._by_pool(rows).sum(np.exp(rows.log_weights) * in_neck)

    def _by_pool(self, rows: Points) -> Ragged:
        """The layout that groups the rows by their pool."""
        return Ragged.of_rows(rows.owner, len(self.pools))

    def _variances(self, rows: Points) -> Array:
        """The power of the spread that is in proportion to the groups' variance, near 0."""
        priors = self.hyperposterior.priors
        return np.asarray(priors.axes[SPREAD].transform(rows.x)) ** priors.form.variance_power

    def _neck(self, rows: Points, displacement: float) -> Array:
        """In each pool, the least variance at which a row has less than that displacement."""
        variances, pools = self._variances(rows), self._by_pool(rows)
        wide = np.where(self._central_displacement(rows) < displacement, variances, inf)
        return np.clip(pools.min(wide), 1e-300, pools.max(variances))

    def _gauss_in_variance(self, rows: Points, count: int, neck: Array) -> Points:
        """A Gauss rule in log(variance + `neck`), in which what a row contributes is analytic."""
        priors = self.hyperposterior.priors

        def inverse(u: Array, pools: Array) -> Array:
            spreads = (neck[pools] * np.expm1(u)) ** (1 / priors.form.variance_power)
            return np.asarray(priors.axes[SPREAD].transform.inverse(spreads))

        rows = rows.take(rows.log_weights > -self._depth)
        return rows.condensed(count, np.log1p(self._variances(rows) / neck[rows.owner]), inverse)

    def _gauss_in_sd(self, axis: int, points: Points, pools: Array, count: int) -> Points:
        """A Gauss rule in sd / (sd + its mode). `pools` has the pool of each of the owners."""
        priors, mode = self.hyperposterior.priors, self.mode[axis][pools]
        power = abs(priors.form.variance_power) / 2 if axis == SPREAD else 0.5
        shares = expit(power * (points.x - mode[points.owner]))
        return points.condensed(count, shares, lambda u, owners: mode[owners] + logit(u) / power)

    def _inner_rules(
        self, rows: Points, level: float, unweighted: bool = False
    ) -> tuple[SinhTrapezoid, Array]:
        """The sinh-trapezoid rule about each row's conditional mode, and its step in t.

        A row with little probability needs few digits, and gets a longer step. If the rows are
        `unweighted`, their weights do not yet include their integrals, and Laplace's method stands
        in for those.
        """
        rule, logs = self._rule.inner(rows.owner, rows.x), rows.log_weights
        if unweighted:
            logs = logs + laplace_log_mass(self._rule.log_conditional(rows.owner, rows.x), rule)
        drop = self._by_pool(rows).max(logs)[rows.owner] - logs
        if (~rule.is_located & (drop < DEPTH - 10)).any():
            raise AccuracyError(NOT_INTEGRATED)
        longest = 2 if unweighted or self._depth == DEPTH else 1
        lengthening = np.fmin((1 - np.minimum(drop / 20, 1)) ** -0.5, longest)
        step = np.minimum(self._first_steps[self.hyperposterior.inner][rows.owner], rule.max_step)
        return rule, step * lengthening * 2 ** (-level / 2)

    def _strips(self, rows: Points, rule: SinhTrapezoid, steps: Array) -> Strips:
        """Place each row's nodes at its step, and weight them by the posterior density."""
        sizes = np.diff(rule.limits)[:, 0, 0] / steps
        if not (np.bincount(rows.owner, sizes) < MAX_NODES_PER_POOL).all():
            raise AccuracyError(NOT_INTEGRATED)
        row, x, dx_dt = equal_steps(rule, np.arange(len(steps)), steps, STRIP)
        logs = evaluate_or_zero(self._rule.log_conditional(rows.owner, rows.x), x[None], row)
        logs = np.fmax(logs + np.log(dx_dt * steps[row, None]), -inf)
        totals = Ragged(STRIP * Ragged.of_rows(row, len(steps)).starts).log_sum(logs.ravel())
        return Strips(row, x, dx_dt, np.fmax(logs - totals[row, None], -inf), totals)

    def _overlapping_strips(self, rows: Points, level: float) -> Strips:
        """The trapezoid rule on each row, with a step so short that its populations overlap."""
        rule, steps = self._inner_rules(rows, level)
        rough = self._strips(rows, rule, np.maximum(steps, np.diff(rule.limits)[:, 0, 0] / 14))
        logs = rough.log_weights + rows.log_weights[rough.row, None]
        if self._depth > DEPTH and self._rule.outer is None:
            logs = np.where(logs > -2 * DEPTH, 0.0, logs)  # No wider row covers a lone row's tails.
        # Normal densities that are d sds apart leave a ripple of 2 exp(−2π² / d²) in their sum.
        spacing = np.pi * np.sqrt(2 / np.maximum(logs + _RIPPLE_DEPTH, 0.0)) / (1 + level / 5)
        needed = spacing / self._displacement(rows.x[rough.row, None], rough.x, rough.dx_dt)
        needed = Ragged.of_rows(rough.row, len(steps)).min(np.fmin.reduce(needed, axis=1))
        return self._strips(rows, rule, np.fmin(needed, steps))

    def _displacement(self, outer: Array, x: Array, dx_dt: Array) -> Array:
        """How far the population's mode moves for a unit of t along a row, in its own sds."""
        hyperposterior, inner = self.hyperposterior, self.hyperposterior.inner
        (before, sd), (after, _) = (
            hyperposterior.population(*ordered(inner, x + dt * dx_dt, outer)).laplace()
            for dt in (-0.01, 0.01)
        )
        return np.asarray(abs(after - before) / sd / 0.02)

    def _central_displacement(self, rows: Points) -> Array:
        """The displacement at each row's conditional mode, where a unit of t is one sd."""
        rule = self._rule.inner(rows.owner, rows.x)
        return self._displacement(rows.x, rule.centre[:, 0], rule.factor[:, 0, 0])

    def _centre_on_zero(self, rows: Points, rule: SinhTrapezoid) -> Array:
        """Centre the rules at z = 0, in place, in the rows whose populations are narrow.

        Only rules whose limits include that point are moved. The result is the factor by which each
        row's step must shrink, so that it still resolves the conditional mode.
        """
        zero = self.hyperposterior.priors.axes[LOCATION].from_coordinate(np.zeros(1))
        ends = rule.points(rule.limits[:, 0], np.arange(len(rows.x))[:, None])[0]
        displacement = self._displacement(rows.x, rule.centre[:, 0], rule.factor[:, 0, 0])
        is_moved = (displacement > 1) & (ends[:, 0] < zero) & (zero < ends[:, 1])
        sd, offset = rule.factor[is_moved, 0, 0], zero - rule.centre[is_moved, 0]
        scale, factors = sd / np.minimum(displacement[is_moved], 1e4), np.ones(len(rows.x))
        rule.centre[is_moved, 0], rule.factor[is_moved, 0, 0] = zero, scale
        rule.limits[is_moved, 0] = 3 * np.arcsinh((ends[is_moved] - zero) / (3 * scale[:, None]))
        factors[is_moved] = 3 / (3 + abs(offset) / sd)
        return factors

    def _nodes(
        self, members: Array, rows: Points, across: Points, depth: float, has_edges: bool = True
    ) -> Nodes:
        """Multiply the rows' weights into their nodes', and drop any below exp(−`depth`).

        The lightest nodes are flagged as outermost, if the rule `has_edges`. A Gauss rule has none.
        """
        logs = across.log_weights + rows.log_weights[across.owner]
        row, x, logs = across._replace(log_weights=logs).take(logs > -depth)
        layout = Ragged.of_rows(members.searchsorted(rows.owner[row]), len(members))
        log_totals = layout.log_sum(logs)
        if not (abs(log_totals) < 1e-4).all():
            raise AccuracyError(NOT_INTEGRATED)
        points = ordered(self.hyperposterior.inner, x, rows.x[row])
        # The band of the outermost must be wider than the gaps between nodes, which may be coarse.
        band = np.clip(15 - np.log(layout.sizes), 3, 7)[layout.rows]
        is_outermost = has_edges & (logs < band - depth)
        return Nodes(layout, points, logs - log_totals[layout.rows], is_outermost)


def _fewer(count: int) -> int:
    """The size of a Gauss rule on the axis that matters less. It too grows with `count`."""
    return min(count, (count + 3) // 2)
