"""Comparisons of pooled arms at each node of what they share, given which they are independent.

A light node may be allowed a large error, so each has a `tolerance` of its own. The arms are smooth
densities on the unconstrained scale, but those at the far nodes are extreme: a Beta with a shape of
1e-6 is usual. Only densities are used, on a `PiecewiseGauss` grid, and cdfs are their integrals.
"""

from functools import partial
from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Continuous, Transform, effective_support, write_density
from raiffa.numerics import tolerances
from raiffa.numerics.quadrature import Attempt, refine
from raiffa.numerics.quadrature.gauss import EffectiveSupport
from raiffa.numerics.quadrature.piecewise_gauss import PiecewiseGauss
from raiffa.numerics.special import log_abs_expm1, log_add_exp

_SIZES = (32, 52, 88, 160, 320)
# The scale on which log(1 + exp(t)) bends.
_BEND_SCALE = 3.0


class Arms:
    """Distributions `z` on the unconstrained scale, of shape (arms, nodes), with their supports."""

    def __init__(self, z: Continuous) -> None:
        self.z = z
        fields = (np.broadcast_to(field, z.batch_shape) for field in effective_support(z))
        self.support = EffectiveSupport(*map(np.array, fields))

    def density(self, arms: Array | int, nodes: Array, origin: Array, steps: Array) -> Array:
        """The density at `origin` + `steps`, for some arms at some nodes."""
        centre = self.support.centre[arms, nodes]
        steps = (origin - centre) + steps
        write_density(
            self.z[arms, nodes], centre, steps, np.ones(()), found := np.empty(steps.shape)
        )
        return found


def best_arm(arms: Arms, transform: Transform, tolerance: Array, loss_tolerance: Array) -> Array:
    """For each node, the probability that each arm is the highest, and then the first arm's loss.

    The loss is E[highest − first] of the arms as `transform` gives them. It is given as 0 where
    `loss_tolerance` is infinite. A node that no grid serves is NaN.
    """
    lower, centre, scale, upper = arms.support
    count, size = lower.shape
    each, last = np.arange(size), lower.argmax(axis=0)
    start, origin = lower[last, each], np.asarray(transform(centre[last, each]))
    loss_tolerance = loss_tolerance + tolerances.ROUNDING * abs(origin)

    def extended(arm: slice, ends: Array) -> Array:
        """The ends moved outwards, until a heavy tail beyond them adds nothing to the loss."""
        for _ in range(10):
            reach = ends - centre[arm]
            beyond = arms.z[arm].pdf(ends) * reach * (transform(ends) - origin)
            if not (is_heavy := abs(beyond) > loss_tolerance / 10).any():
                break
            ends = ends + is_heavy * reach
        return ends

    rivals_top = extended(slice(1, None), upper[1:]).max(axis=0)
    first_bottom, stop = extended(slice(1), lower[:1])[0], np.maximum(rivals_top, upper[0])
    sharpest = np.where(upper > start, scale, inf).argmin(axis=0)
    features = np.array([last, sharpest, upper.argmax(axis=0), 0 * last])

    def excess(grid: PiecewiseGauss, at: Array, mass: Array, is_counted: Array) -> Array:
        """Each mass times how far its point is above the origin."""
        distance = transform(grid.centre + grid.steps) - origin[at]
        return np.where(is_counted & (loss_tolerance[at] < inf) & (mass != 0), mass * distance, 0.0)

    def estimate(nodes_per_piece: int, nodes: Array) -> Array:
        chosen = features[:, nodes], nodes
        grid = PiecewiseGauss(
            start[nodes], stop[nodes], centre[chosen], scale[chosen], nodes_per_piece
        )
        at = nodes[grid.member]
        masses = arms.density(np.arange(count)[:, None], at, grid.centre, grid.steps[:, None])
        masses *= grid.jacobian[:, None]
        below = np.clip(1 - grid.above(masses), 1e-30, 1.0)
        rivals_below = below[:, 1:].prod(axis=1)
        wins = masses / below * (rivals_below * below[:, 0])[:, None]
        chances = grid.integral(wins)
        error = grid.error(masses).sum(axis=0) + abs(chances.sum(axis=0) - 1)

        # The loss is E[highest; the first loses] − E[first; it loses]. Below `start` it loses.
        balance = wins[:, 1:].sum(axis=1) - masses[:, 0] * (1 - rivals_below)
        terms = excess(grid, at, balance, grid.centre + grid.steps < rivals_top[at])
        loss, loss_error = (
            grid.integral(terms),
            grid.error(terms) + error * grid.integral(abs(terms)),
        )
        if (low := np.flatnonzero((first_bottom < start)[nodes])).size:
            at = nodes[low]
            grid = PiecewiseGauss(
                first_bottom[at], start[at], centre[:1, at], scale[:1, at], nodes_per_piece
            )
            mass = arms.density(0, at, grid.centre, grid.steps) * grid.jacobian
            terms = excess(grid, at, mass, np.ones(len(at), dtype=bool))
            loss[low] -= grid.integral(terms)
            loss_error[low] += grid.error(terms)
        # Beside a very narrow arm, the loss may be far larger than the spread that it is judged by.
        allowed = np.maximum(loss_tolerance[nodes], tolerances.EXPECTED_LOSS * loss)
        is_accurate = (error <= tolerance[nodes]) & (loss_error <= allowed)
        return np.where(is_accurate, np.vstack([chances.clip(0, 1), loss]), np.nan)

    attempts = (Attempt(partial(estimate, n), n * count) for n in _SIZES)
    return refine(attempts, size, outputs=(count + 1,), max_nodes=2**40)


class PositivePairs:
    """Pairs of arms, of shape (2, nodes), whose support is (`lower`, ∞) or (`lower`, `upper`).

    In standard units, where the support is (0, ∞) or (0, 1), a difference or a ratio exceeds a
    bound just when A > rB + x, for some r ≥ 1 and x ≥ 0. The line A = rB + x is followed by a
    coordinate t: the log of B, or the logit of the position along the line. Each arm's own log or
    logit is then ±log(exp(±t + p) + exp(q)), which keeps its digits where the arm underflows.
    """

    def __init__(self, arms: Arms, lower: float, upper: float) -> None:
        self._arms, self._is_bounded = arms, upper < inf
        self._log_unit = np.log(upper - lower) if self._is_bounded else 0.0
        self._log_lower = np.log(lower) - self._log_unit

    def difference_tail(self, first: Array, nodes: Array, y: Array, tolerance: Array) -> Array:
        """P(A − B > exp(y)) and minus its derivative, where A is the arm numbered `first`."""
        log_x = y - self._log_unit
        return self._tail(first, nodes, (0 * first, log_x), (0 * first, log_x), tolerance)

    def ratio_tail(self, first: Array, nodes: Array, y: Array, tolerance: Array) -> Array:
        """The same for P(log(A / B) > exp(y))."""
        log_r = np.exp(y)
        line = log_r, self._log_lower + np.asarray(log_abs_expm1(log_r))
        return self._tail(first, nodes, line, (log_r, self._log_lower + y), tolerance)

    def _tail(
        self,
        first: Array,
        nodes: Array,
        line: tuple[Array, Array],
        motion: tuple[Array, Array],
        tolerance: Array,
    ) -> Array:
        """P(A > rB + x) for a `line` of (log r, log x), and how fast it falls as the line moves.

        For a `motion` of (u, log v), the line moves up at the speed uA + v.
        """
        (log_r, log_x), arm = line, np.array([first, 1 - first])
        p, q = np.array([log_r, 0 * log_r]), np.array([log_x, np.full(len(nodes), -inf)])
        if self._is_bounded:
            p = np.array([0 * log_r, log_r]) - np.log(-np.expm1(log_x))
            q = np.array([log_x, np.logaddexp(log_abs_expm1(log_r), log_x)]) + p[0]
        sign = np.array([[1.0], [-1.0]])

        def to_t(signed_z: Array) -> Array:
            """sign × t, from sign × z."""
            return np.where(signed_z > q, signed_z + np.log(-np.expm1(q - signed_z)) - p, -inf)

        lower, centre, scale, upper = (field[arm, nodes] for field in self._arms.support)
        outer, inner = to_t(np.array([upper[0], -lower[1]])), to_t(np.array([lower[0], -upper[1]]))
        flank = np.fmax(to_t(sign * centre + scale), outer - (upper - lower))
        middle = np.fmax(to_t(sign * centre), flank - np.maximum(scale, _BEND_SCALE))
        centres = np.vstack([sign * middle, sign * (q - p)])
        scales = np.vstack([flank - middle, np.full(q.shape, _BEND_SCALE)])

        def estimate(size: int, members: Array) -> Array:
            where = centres[:, members], scales[:, members]
            grid = PiecewiseGauss(-outer[1, members], outer[0, members], *where, size)
            at, t = members[grid.member], grid.centre + grid.steps

            def along(k: int) -> tuple[Array, Array, Array]:
                """An arm's z on the line, its density there, and its masses in t."""
                straight = sign[k] * t + p[k, at]
                z = np.asarray(log_add_exp(straight, q[k, at]))
                density = self._arms.density(arm[k, at], nodes[at], np.zeros(()), sign[k] * z)
                return z, density, density * np.exp(straight - z) * grid.jacobian

            (z, density, a), (_, _, b) = along(0), along(1)
            speed = np.exp(motion[1][at] - z) + motion[0][at]
            if self._is_bounded:
                odds = np.exp(np.minimum(z, 600.0))
                speed = (speed + np.exp(motion[1][at])) * (1 + odds)
            found = grid.integral(b * grid.above(a)).clip(0, 1), grid.integral(b * density * speed)
            return np.where(grid.error(a) + grid.error(b) <= tolerance[members], found, np.nan)

        is_certain, is_possible = inner[0] >= -inner[1], outer[0] > -outer[1]
        pending = np.flatnonzero(is_possible & ~is_certain)
        attempts = (Attempt(partial(estimate, n), 4 * n) for n in _SIZES)
        found = refine(attempts, len(nodes), outputs=(2,), pending=pending)
        return np.where(is_possible & ~is_certain, found, [is_certain & is_possible, 0 * first])
