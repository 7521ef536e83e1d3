"""Quadrature nodes and weights for the hyperposteriors of some pools.

Every grid is a nested rule, as the integrals of `Hyperposterior` are. The outer axis, usually the
spread, has a sinh-trapezoid rule. Each of its points is a row, which has a rule of its own along
the inner axis, centred on the conditional mode. Each level divides the steps by √2, and callers
raise the level until their own results converge.
"""

from math import inf
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from raiffa._typing import Array
from raiffa.distributions import Nodes
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.hyperposterior import NOT_INTEGRATED, Hyperposterior, ordered
from raiffa.inference.hierarchy.hyperpriors import LOCATION, SPREAD
from raiffa.inference.hierarchy.populations.base import LARGEST_LOG
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import Integrand, evaluate_or_zero
from raiffa.numerics.quadrature import SinhTrapezoid
from raiffa.numerics.quadrature.golub_welsch import gauss_rules
from raiffa.numerics.ragged import Ragged

# The drop in log density to which the grids reach, and that of a grid for far tails.
DEPTH, FAR_DEPTH = 32.0, 92.0

_FIRST_STEP = 0.75  # In the t of the sinh-trapezoid rule, whose unit is an sd.
_SMOOTH_SIZE = 128  # A conditional density that needs more nodes than this is not smooth.
_STRIP = 8  # Rows of any length are evaluated together, in strips of this many nodes.
MAX_NODES_PER_POOL = 600_000
_RIPPLE_DEPTH = 22.0  # A mixture of the populations may oscillate by exp(−this) between nodes.
_FAR_LEVEL = 7  # The least level on the outer axis, in a grid for far tails.


class _Rows(NamedTuple):
    """The points `x` of the rule on the outer axis, with their log weights, sorted by pool.

    `displacement` is how far the population's mode moves, in its own sds, when the inner
    hyperparameter moves by one conditional sd. It is NaN where that has not been computed.
    """

    pool: Array
    x: Array
    log_weights: Array
    displacement: Array

    @classmethod
    def of(cls, pool: Array, x: Array, log_weights: Array) -> "_Rows":
        return cls(pool, x, log_weights, np.full(len(x), np.nan))


class _Strips(NamedTuple):
    """The nodes on the inner axis, in strips of equal length so that they form one array.

    Each strip has the number of its `row` and its `step` in the t of the sinh-trapezoid rule. The
    log weights add up to one within each row, and `log_totals` are the logs of the rows' integrals.
    """

    row: Array
    step: Array
    x: Array
    dx_dt: Array
    log_weights: Array
    log_totals: Array


class Grids:
    """The grids of the proper `pools`, out to a drop of `depth` in the log density.

    Methods take some `members` of those pools, by their positions in ascending order.
    """

    @quiet
    def __init__(self, hyperposterior: Hyperposterior, pools: Array, depth: float = DEPTH) -> None:
        self.hyperposterior, self.pools, self._depth = hyperposterior, pools, depth
        inner, outer = hyperposterior.inner, hyperposterior.outer
        self._outer_rule, outer_mode, outer_sd = None, np.zeros(len(pools)), np.zeros(len(pools))
        if hyperposterior.priors.axes[outer].is_free:
            log_marginal = hyperposterior.laplace_log_marginal(outer, pools)
            starts = hyperposterior.starts(outer, None, pools)
            self._outer_rule = rule = SinhTrapezoid.around(log_marginal, *starts, depth=depth)
            if not rule.is_located.all():
                raise AccuracyError(NOT_INTEGRATED)
            outer_mode, outer_sd = rule.centre[:, 0], rule.factor[:, 0, 0]
        modes = hyperposterior.conditional_modes(inner, outer_mode, pools)
        inner_mode, inner_sd = modes.location[:, 0], modes.factor[:, 0, 0]
        self.mode, self.sd = (
            ordered(inner, inner_mode, outer_mode),
            ordered(inner, inner_sd, outer_sd),
        )
        if (hyperposterior.priors.convert(*self.mode)[1] < -LARGEST_LOG).any():
            raise AccuracyError(NOT_INTEGRATED)
        self._marginals: dict[tuple[int, int], _Rows] = {}
        self._first_steps = [self._first_step(axis) for axis in (0, 1)]

    def _first_step(self, axis: int) -> Array:
        """The step in t at level 0, for each pool.

        A hyperprior may have a kink, which slows the trapezoid rule. The step is then shortened to
        that at which the integral of the conditional density through the joint mode converges.
        """
        if self.hyperposterior.priors.axes[axis].is_smooth:
            return np.full(len(self.pools), _FIRST_STEP)
        log_f = self.hyperposterior.log_conditional(axis, self.mode[1 - axis], self.pools)
        rule = SinhTrapezoid.around(log_f, self.mode[axis][:, None], self.sd[axis][:, None])
        sizes = rule.converge(log_f, strict=False)[1]
        needed = 1.5 * np.diff(rule.limits)[:, 0, 0] / sizes
        return np.where(sizes > _SMOOTH_SIZE, np.minimum(needed, _FIRST_STEP), _FIRST_STEP)

    @quiet
    def trapezoid(self, members: Array, level: int, depth: float, *, near_zero: bool) -> Nodes:
        """The trapezoid rule on both axes, for any smooth function.

        With `near_zero`, the function may also change as quickly as the population's density does
        at z = 0, as a ratio of two groups does.
        """
        rows, rule, strips = self._nested_trapezoid(members, level, level)
        if near_zero and self.hyperposterior.inner == LOCATION:
            steps = self._centre_on_zero(rows, rule) * strips.step[_by_row(strips).starts[:-1]]
            strips = self._weighted_strips(rows, rule, steps)
        return self._nodes(members, rows, strips, depth)

    @quiet
    def gauss(self, members: Array, count: int, finer: int = 0, *, in_sd: bool = False) -> Nodes:
        """A Gauss rule of `count` points on each axis, for nearly polynomial functions.

        It condenses a trapezoid rule, which is `finer` by some levels than usual. With `in_sd`,
        both axes are spreads, and the polynomials are in sd / (sd + its mode). That suits functions
        which are smooth at sd = 0.
        """
        marginal = self._outer_marginal(members, 1, 1 + finer)
        layout = Ragged.of_rows(members.searchsorted(marginal.pool), len(members))
        flat = layout, marginal.x, marginal.log_weights
        x, weights = self._gauss_rules(self.hyperposterior.outer, members, flat, count, in_sd)
        held = weights > np.exp(-DEPTH)
        rows = _Rows.of(members.repeat(held.sum(axis=1)), x[held], np.log(weights[held]))
        nodes = self._nodes(members, rows, self._gauss_strips(rows, count, 2 + finer, in_sd), DEPTH)
        nodes.is_outermost[:] = False
        return nodes

    @quiet
    def along_spread(self, members: Array, level: int, *, gauss_across: bool) -> Nodes:
        """The trapezoid rule in the spread, to the full depth, with a coarser rule across it."""
        across = level if self.hyperposterior.inner == SPREAD else level // 2
        rows = self._nested_trapezoid(members, max(across, 3), level)[0]
        if gauss_across:
            strips = self._gauss_strips(rows, 4 + level, 3, in_sd=True)
        else:
            strips = self._weighted_strips(rows, *self._inner_rules(rows, across))
        return self._nodes(members, rows, strips, self._depth)

    def _gauss_rules(
        self, axis: int, owners: Array, nodes: tuple[Ragged, Array, Array], count: int, in_sd: bool
    ) -> tuple[Array, Array]:
        """The Gauss rule of `count` points for each row of weighted nodes, by Golub-Welsch.

        `owners` has the pool of each row. With `in_sd`, the rule is built in sd / (sd + its mode).
        """
        (layout, x, log_weights), priors = nodes, self.hyperposterior.priors
        if not (in_sd and priors.axes[axis].is_free):
            return gauss_rules(layout, x, np.exp(log_weights), count)
        mode = self.mode[axis][owners]
        power = abs(priors.form.variance_power) / 2 if axis == SPREAD else 0.5
        shares = expit(power * (x - mode[layout.rows]))
        shares, weights = gauss_rules(layout, shares, np.exp(log_weights), count)
        return mode[:, None] + np.clip(logit(shares), -40, 40) / power, weights

    def _gauss_strips(self, rows: _Rows, count: int, level: int, in_sd: bool) -> _Strips:
        """A Gauss rule on the inner axis for each row, built from its trapezoid rule."""
        strips = self._weighted_strips(rows, *self._inner_rules(rows, level))
        layout = Ragged.of_rows(strips.row.repeat(_STRIP), len(rows.x))
        nodes = layout, strips.x.ravel(), strips.log_weights.ravel()
        x, weights = self._gauss_rules(self.hyperposterior.inner, rows.pool, nodes, count, in_sd)
        return strips._replace(row=np.arange(len(x)), x=x, log_weights=np.log(weights))

    @quiet
    def overlapping(self, members: Array, level: int) -> Nodes:
        """A trapezoid rule whose populations overlap, so that their mixture has a smooth density.

        As the variance between the groups goes to 0, the populations become so narrow that a row
        would need ever more nodes. But what a row contributes is analytic in the variance, so one
        Gauss rule in the variance replaces all those rows, and it keeps its nodes away from 0.
        """
        is_far = self._depth > DEPTH
        if is_far:  # Each far tail of the mixture comes from a narrow band of rows.
            rows = self._outer_marginal(members, max(level + 1, 3), max(level, _FAR_LEVEL))
        else:
            rows = self._nested_trapezoid(members, level, level)[0]
        if self._outer_rule is not None:
            rows = self._with_gauss_rule_near_zero_variance(rows, level)
        rule, steps = self._inner_rules(rows, level)
        strips = self._weighted_strips(rows, rule, steps)
        logs = strips.log_weights + rows.log_weights[strips.row, None]
        if is_far and self._outer_rule is None:  # A lone row has no wider one to cover its tails.
            logs = np.where(logs > -2 * DEPTH, 0.0, logs)
        # Normal densities that are d sds apart leave a ripple of 2 exp(−2π² / d²) in their sum.
        spacing = np.pi * np.sqrt(2 / np.maximum(logs + _RIPPLE_DEPTH, 0.0)) / (1 + level / 5)
        steps = spacing / self._displacement(rows.x[strips.row, None], strips.x, strips.dx_dt)
        steps = np.fmin(np.fmin.reduce(steps, axis=1), strips.step)
        strips = self._weighted_strips(rows, rule, _by_row(strips).min(steps))
        return self._nodes(members, rows, strips, self._depth)

    def _outer_marginal(self, members: Array, level: int, outer_level: int) -> _Rows:
        """The marginal posterior on the outer axis, as weighted rows. The last one is cached."""
        if (levels := (level, outer_level)) not in self._marginals:
            self._marginals = {
                levels: self._nested_trapezoid(np.arange(len(self.pools)), *levels)[0]
            }
        rows = self._marginals[levels]
        at = Ragged.of_rows(rows.pool, len(self.pools)).take(members)[1]
        return _Rows(*(field[at] for field in rows))

    def _nested_trapezoid(
        self, members: Array, level: int, outer_level: int
    ) -> tuple[_Rows, SinhTrapezoid, _Strips]:
        """The trapezoid rule on both axes: the rows, their inner rules, and the nodes of those.

        Each row's weight is its posterior probability, found by integrating along it.
        """
        rows = _Rows.of(members, np.zeros(len(members)), np.zeros(len(members)))
        if self._outer_rule is not None:
            step = self._first_steps[self.hyperposterior.outer]
            step = np.minimum(step, self._outer_rule.max_step)[members] * 2 ** (-outer_level / 2)
            which, x, dx_dt = _equal_steps(self._outer_rule, members, step, 1)
            rows = _Rows.of(members[which], x[:, 0], np.log(dx_dt[:, 0] * step[which]))
        rule, steps = self._inner_rules(rows, level, unweighted=True)
        strips = self._weighted_strips(rows, rule, steps)
        logs = rows.log_weights + strips.log_totals
        logs -= Ragged.of_rows(rows.pool, len(self.pools)).log_sum(logs)[rows.pool]
        displacement = self._displacement(rows.x, rule.centre[:, 0], rule.factor[:, 0, 0])
        return rows._replace(log_weights=logs, displacement=displacement), rule, strips

    def _log_conditionals(self, rows: _Rows) -> Integrand:
        """The log conditional density along each row, up to a constant."""
        return self.hyperposterior.log_conditional(
            self.hyperposterior.inner, rows.x, self.pools[rows.pool]
        )

    def _inner_rules(
        self, rows: _Rows, level: int, unweighted: bool = False
    ) -> tuple[SinhTrapezoid, Array]:
        """The sinh-trapezoid rule about each row's conditional mode, and its step in t.

        A row with little probability needs few digits, and gets a longer step. If the rows are
        `unweighted`, their weights do not yet include their integrals. Laplace's method then stands
        in for those, and the rules need not reach the far tails.
        """
        inner, log_f = self.hyperposterior.inner, self._log_conditionals(rows)
        starts = self.hyperposterior.starts(inner, rows.x, self.pools[rows.pool])
        depth = DEPTH if unweighted else self._depth
        rule, logs = SinhTrapezoid.around(log_f, *starts, depth=depth), rows.log_weights
        if unweighted:
            heights = evaluate_or_zero(log_f, rule.centre[None], np.arange(len(logs)))[:, 0]
            logs = logs + heights + np.log(rule.factor[:, 0, 0])
        drop = Ragged.of_rows(rows.pool, len(self.pools)).max(logs)[rows.pool] - logs
        if (~rule.is_located & (drop < DEPTH - 10)).any():
            raise AccuracyError(NOT_INTEGRATED)
        lengthening = np.fmin((1 - np.minimum(drop / 20, 1)) ** -0.5, 1 if depth > DEPTH else 2)
        step = np.minimum(self._first_steps[inner][rows.pool], rule.max_step)
        return rule, step * lengthening * 2 ** (-level / 2)

    def _weighted_strips(self, rows: _Rows, rule: SinhTrapezoid, steps: Array) -> _Strips:
        """Place each row's nodes at its step, and weight them by the posterior density."""
        sizes = np.diff(rule.limits)[:, 0, 0] / steps
        if not (np.bincount(rows.pool, sizes) < MAX_NODES_PER_POOL).all():
            raise AccuracyError(NOT_INTEGRATED)
        row, x, dx_dt = _equal_steps(rule, np.arange(len(steps)), steps, _STRIP)
        logs = evaluate_or_zero(self._log_conditionals(rows), x[None], row) + np.log(
            dx_dt * steps[row, None]
        )
        logs = np.fmax(logs, -inf)
        totals = Ragged.of_rows(row.repeat(_STRIP), len(steps)).log_sum(logs.ravel())
        return _Strips(row, steps[row], x, dx_dt, np.fmax(logs - totals[row, None], -inf), totals)

    def _displacement(self, outer: Array, x: Array, dx_dt: Array) -> Array:
        """How far the population's mode moves for a unit of t along a row, in its own sds."""
        hyperposterior, inner = self.hyperposterior, self.hyperposterior.inner
        (before, sd), (after, _) = (
            hyperposterior.population(*ordered(inner, x + dt * dx_dt, outer)).laplace()
            for dt in (-0.01, 0.01)
        )
        return np.asarray(abs(after - before) / sd / 0.02)

    def _centre_on_zero(self, rows: _Rows, rule: SinhTrapezoid) -> Array:
        """Centre the rules at z = 0, in place, in the rows whose populations are narrow.

        Only rules whose limits include that point are moved. The result is the factor by which each
        row's step must shrink, so that it still resolves the conditional mode.
        """
        zero = self.hyperposterior.priors.axes[LOCATION].from_coordinate(np.zeros(1))
        ends = rule.points(rule.limits[:, 0], np.arange(len(rows.x))[:, None])[0]
        is_moved = (rows.displacement > 1) & (ends[:, 0] < zero) & (zero < ends[:, 1])
        sd, offset = rule.factor[is_moved, 0, 0], zero - rule.centre[is_moved, 0]
        scale, factors = sd / np.minimum(rows.displacement[is_moved], 1e4), np.ones(len(rows.x))
        rule.centre[is_moved, 0], rule.factor[is_moved, 0, 0] = zero, scale
        rule.limits[is_moved, 0] = 3 * np.arcsinh((ends[is_moved] - zero) / (3 * scale[:, None]))
        factors[is_moved] = 3 / (3 + abs(offset) / sd)
        return factors

    def _with_gauss_rule_near_zero_variance(self, rows: _Rows, level: int) -> _Rows:
        """Replace the rows of small variance by a Gauss rule in the variance.

        They are those where the population is narrower than the conditional posterior of its
        location: the neck of the hierarchical funnel.
        """
        priors, size = self.hyperposterior.priors, len(self.pools)
        transform, power = priors.axes[SPREAD].transform, priors.form.variance_power
        variances = np.asarray(transform(rows.x)) ** power
        bound = Ragged.of_rows(rows.pool, size).min(
            np.where(rows.displacement < 1.4**level, variances, inf)
        )
        is_kept = rows.log_weights > -self._depth
        in_neck = is_kept & (variances < bound[rows.pool])
        neck = _Rows(*(field[in_neck] for field in rows))
        layout = Ragged.of_rows(neck.pool, size)
        points, weights = gauss_rules(
            layout, variances[in_neck], np.exp(neck.log_weights), 4 + level // 2
        )
        x = transform.inverse(points ** (1 / power))
        x = np.clip(x, layout.min(neck.x)[:, None], layout.max(neck.x)[:, None])
        held = weights > 1e-20 * layout.sum(np.exp(neck.log_weights))[:, None]
        added = _Rows.of(held.nonzero()[0], x[held], np.log(weights[held]))
        fields = [np.append(a[is_kept & ~in_neck], b) for a, b in zip(rows, added, strict=True)]
        order = fields[0].argsort(kind="stable")
        return _Rows(*(field[order] for field in fields))

    def _nodes(self, members: Array, rows: _Rows, strips: _Strips, depth: float) -> Nodes:
        """Multiply the rows' weights into their nodes', and drop any below exp(−`depth`)."""
        logs = strips.log_weights + rows.log_weights[strips.row, None]
        held = logs > -depth
        row, logs = strips.row[held.nonzero()[0]], logs[held]
        layout = Ragged.of_rows(members.searchsorted(rows.pool[row]), len(members))
        log_totals = layout.log_sum(logs)
        if not (abs(log_totals) < 1e-4).all():
            raise AccuracyError(NOT_INTEGRATED)
        points = ordered(self.hyperposterior.inner, strips.x[held], rows.x[row])
        return Nodes(layout, points, logs - log_totals[layout.rows], logs < 7 - depth)


def _by_row(strips: _Strips) -> Ragged:
    """Which strips belong to each row."""
    return Ragged.of_rows(strips.row, len(strips.log_totals))


def _equal_steps(
    rule: SinhTrapezoid, members: Array, steps: Array, width: int
) -> tuple[Array, Array, Array]:
    """Equal steps in t across each member's limits, in strips of `width` nodes.

    The result is each strip's position in `members`, its values of x, and dx/dt there.
    """
    first, last = rule.limits[members, 0].T
    counts = np.ceil(((last - first) / steps + 1) / width).astype(int)
    layout = Ragged.of_sizes(counts)
    which = layout.rows
    from_middle = np.arange(len(which)) - layout.starts[which] - counts[which] / 2
    offsets = width * from_middle[:, None] + np.arange(width) + 0.5
    t = ((first + last) / 2)[which, None] + steps[which, None] * offsets
    return which, *rule.points(t, members[which, None])
