"""Adaptive Gauss-Legendre quadrature of many integrals at once.

The caller gives breakpoints, which are the peaks and kinks of the integrand, and the rough scale of
each. The range is cut at each breakpoint and halfway between neighbours, and each segment is mapped
by x = breakpoint + scale × sinh(t), which is fine near the breakpoint and geometric away from it.
So a narrow peak, a wide one and a heavy tail cost about the same. Panels in t are then halved until
the polynomial through the nodes of each one matches the integrand.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import AccuracyError
from raiffa.numerics.integrand import Integrand
from raiffa.numerics.tolerances import MAX_BISECTIONS, MAX_PANELS, ROUNDING

_NODES = 36
_FIRST_EDGES = np.array([0, *(1.5 * 2.0**k for k in range(11))])
_BREAKPOINTS_PER_CHUNK = 256
# A tail that falls as slowly as exp(−t / 100) holds this many times its last height in t.
TAIL_BOUND = 100.0


class PanelRule(NamedTuple):
    """Nodes on [−1, 1], and what takes values there to an integral, its error and derivatives."""

    nodes: Array
    weights: Array
    checks: Array
    derivative: Array

    def error(self, values: Array) -> Array:
        """The error in the integral of each row of values."""
        return np.asarray(abs(values @ self.checks).sum(axis=1))


class Panels(NamedTuple):
    """Intervals x = centre + scale × sinh(t), for start ≤ t ≤ stop, of the members of a batch.

    To the left of a centre `scale` is negative, so t always runs away from it.
    """

    batch_index: Array
    centre: Array
    scale: Array
    start: Array
    stop: Array

    def take(self, which: Array) -> "Panels":
        """The panels that a mask or an index selects."""
        return Panels(*(field[which] for field in self))

    def halves(self) -> "Panels":
        """The first half of each panel and then its second."""
        halves = Panels(*(field.repeat(2) for field in self))
        halves.stop[::2] = halves.start[1::2] = (self.start + self.stop) / 2
        return halves

    def offsets(self, nodes: Array) -> Array:
        """For nodes on [−1, 1], x − centre, of shape (panels, nodes)."""
        return np.asarray(self.scale[:, None] * np.sinh(self._t(nodes)))

    def points(self, nodes: Array) -> tuple[Array, Array]:
        """The `offsets`, and their derivative with respect to the node."""
        t, half = self._t(nodes), (self.stop - self.start) / 2
        return self.scale[:, None] * np.sinh(t), np.cosh(t) * (half * self.scale)[:, None]

    def _t(self, nodes: Array) -> Array:
        """The value of t at each node of each panel."""
        half = (self.stop - self.start) / 2
        return np.asarray((self.start + half)[:, None] + half[:, None] * nodes)

    def rounding_error(self) -> Array:
        """The rounding error of the nodes, as a share of half of each panel."""
        in_t = abs(self.centre / self.scale) / np.cosh(self.start) + self.stop
        return np.asarray(ROUNDING * in_t / ((self.stop - self.start) / 2))

    def largest_t(self) -> Array:
        """Where x comes close to overflowing."""
        return np.asarray(np.arcsinh(1e300 / np.maximum(abs(self.scale), 1)))


class Evaluated(NamedTuple):
    """Panels, with the integral over each one, which is `integral` × exp(`log_scale`)."""

    panels: Panels
    integral: Array
    log_scale: Array


def join(*parts: Panels) -> Panels:
    """Several sets of panels as one."""
    return Panels(*map(np.concatenate, zip(*parts, strict=True)))


@cache
def panel_rule() -> PanelRule:
    """Gauss-Legendre nodes, between two guard nodes of weight zero that almost touch the ends.

    The checks are the last two Legendre coefficients, and how far the polynomial misses each guard
    node times the gap beyond the last Gauss node, where a jump could otherwise hide.
    """
    from numpy.polynomial import legendre

    nodes, weights = legendre.leggauss(_NODES)
    guards = np.array([-1, 1]) * (1 - 1e-9)
    to_coefficients = np.linalg.inv(legendre.legvander(nodes, _NODES - 1))
    gap = 1 - nodes[-1]
    misses = gap * legendre.legvander(guards, _NODES - 1) @ to_coefficients
    checks = np.pad(np.vstack([to_coefficients[-2:], misses]), ((0, 0), (1, 1)))
    checks[2, 0] = checks[3, -1] = -gap
    nodes = np.r_[guards[0], nodes, guards[1]]
    derivative = np.pad(legendre.legval(nodes, legendre.legder(to_coefficients)), ((1, 1), (0, 0)))
    return PanelRule(nodes, np.pad(weights, 1), checks.T.copy(), derivative)


def flatten_ranges(breakpoints: Floats, scales: Floats, lower: Floats, upper: Floats) -> Array:
    """The four arguments as one array of shape (4, *batch, breakpoints)."""
    parts = breakpoints, scales, np.asarray(lower)[..., None], np.asarray(upper)[..., None]
    ranges = np.empty((4, *np.broadcast(*parts).shape))
    ranges[0], ranges[1], ranges[2], ranges[3] = parts
    return ranges


def subdivide(f: Integrand, ranges: Array, tolerance: float, *, log: bool) -> Iterator[Evaluated]:
    """The panels on which the integrals of f, or of exp(f) if `log`, have converged.

    `ranges` is from `flatten_ranges`. The panels come for a chunk of the batch at a time.
    """
    ranges = ranges.reshape(4, -1, ranges.shape[-1])
    step = max(1, _BREAKPOINTS_PER_CHUNK // ranges.shape[-1])
    for first in range(0, ranges.shape[1], step):
        with np.errstate(all="ignore"):
            panels = first_panels(ranges[:, first : first + step], finite_panels=2)
            converged = _bisect(f, log, panels, first, tolerance)
        yield converged


def first_panels(ranges: Array, *, finite_panels: int) -> Panels:
    """Panels that double in t away from each breakpoint, for ranges of a flat batch.

    Towards an infinite limit there are `finite_panels` of them, and then one with no `stop`.
    """
    breakpoints, scales, lower, upper = ranges
    breakpoints = np.minimum(np.maximum(breakpoints, lower), upper)
    if not (((scales > 0) & np.isfinite(scales + breakpoints)) | (lower >= upper)).all():
        raise AccuracyError("an integral could not be computed: its integrand's mass was not found")
    if breakpoints.shape[1] > 1:
        breakpoints, scales = _sort_breakpoints(breakpoints, scales)
    midpoints = breakpoints[:, 1:] / 2 + breakpoints[:, :-1] / 2
    cuts = np.hstack([lower[:, :1], midpoints, upper[:, :1]])
    lengths = np.hstack([breakpoints - cuts[:, :-1], cuts[:, 1:] - breakpoints])
    centres, scales = np.hstack([breakpoints, breakpoints]), np.hstack([-scales, scales])
    ends = np.arcsinh(lengths / abs(scales))
    infinite = ends == np.inf
    covered = np.where(infinite, _FIRST_EDGES[finite_panels + 1], ends)
    member, segment, edge = np.nonzero(covered[..., None] > _FIRST_EDGES)
    stop = np.minimum(_FIRST_EDGES[edge + 1], ends[member, segment])
    stop[infinite[member, segment] & (edge == finite_panels)] = np.inf
    at = member, segment
    return Panels(member, centres[at], scales[at], _FIRST_EDGES[edge], stop)


def _sort_breakpoints(breakpoints: Array, scales: Array) -> tuple[Array, Array]:
    """Breakpoints from left to right, each no wider than any other plus the distance to it."""
    order = np.arange(len(breakpoints))[:, None], breakpoints.argsort(axis=1)
    breakpoints, scales = breakpoints[order], scales[order]
    for step in (2**k for k in range((breakpoints.shape[1] - 1).bit_length())):
        gaps = breakpoints[:, step:] - breakpoints[:, :-step]
        scales[:, step:] = np.minimum(scales[:, step:], scales[:, :-step] + gaps)
        scales[:, :-step] = np.minimum(scales[:, :-step], scales[:, step:] + gaps)
    return breakpoints, scales


def not_converged(tolerance: float) -> AccuracyError:
    """The error for a subdivision that has used up its budget."""
    return AccuracyError(
        f"an integral did not converge to {tolerance:g}: it diverges, or its integrand is too "
        "rough or too heavy in the tails for double precision"
    )


def undefined_integrand() -> AccuracyError:
    """The error for an integrand that gave NaN or infinity."""
    return AccuracyError("an integrand is infinite or undefined within its range")


def _bisect(f: Integrand, log: bool, panels: Panels, first: int, tolerance: float) -> Evaluated:
    """Halve panels until the error of each is a small share of its integral's tolerance.

    The chunk's `batch_index` counts from 0, and stands for the batch's from `first`.
    """

    def evaluate(panels: Panels) -> tuple[Panels, Array]:
        # A panel with no end is cut off at three times its start, and the rest counts as error.
        is_open = panels.stop == np.inf
        stop = np.where(is_open, np.minimum(3 * panels.start, panels.largest_t()), panels.stop)
        panels = panels._replace(stop=stop)
        return panels, np.array([*_integrate_panels(f, log, panels, first, is_open), is_open])

    panels, results = evaluate(panels)
    budget = len(panels.start) + MAX_PANELS * (panels.batch_index.max(initial=0) + 1)
    for _ in range(MAX_BISECTIONS):
        integral, log_scale, log_bound, log_error, is_open = results
        log_totals = np.full(_BREAKPOINTS_PER_CHUNK, -np.inf)
        np.logaddexp.at(log_totals, panels.batch_index, log_bound)
        split = ~(log_error <= log_totals[panels.batch_index] + np.log(tolerance / 4))
        if not split.any():
            panels = panels._replace(batch_index=panels.batch_index + first)
            return Evaluated(panels, integral, log_scale)
        if len(split) > budget:
            break
        halves = panels.take(split).halves()
        halves.stop[1::2][is_open[split] > 0] = np.inf
        halves, new_results = evaluate(halves)
        panels = join(panels.take(~split), halves)
        results = np.hstack([results[:, ~split], new_results])
    raise not_converged(tolerance)


def _integrate_panels(
    f: Integrand, log: bool, panels: Panels, first: int, is_open: Array
) -> tuple[Array, Array, Array, Array]:
    """Each panel's integral, its log scale, and the logs of a bound on ∫ |f| and of the error."""
    rule = panel_rule()
    offsets, jacobian = panels.points(rule.nodes)
    x = panels.centre[:, None] + offsets
    values = np.asarray(f(x, panels.batch_index[:, None] + first)) if len(x) else x
    log_scale, is_flat = np.zeros(len(x)), np.zeros(len(x), dtype=bool)
    if log:
        log_scale = np.maximum(values.max(axis=1), -np.finfo(float).max)
        # The log of an integral is known to 13 digits once the log integrand is constant to 13.
        if (is_huge := abs(log_scale) > 1e11).any():
            is_flat = is_huge & (log_scale - values.min(axis=1) < 1e-13 * abs(log_scale))
        values = np.exp(values - log_scale[:, None])
    rounding = panels.rounding_error()
    # On a narrow panel far from 0, a first-order correction moves each value from the double at
    # which it was computed to the node that it stands for.
    if (is_coarse := (rounding > 1e-7) & (rounding < 0.03)).any():
        misses = (offsets - (x - panels.centre[:, None])) / jacobian
        values = np.where(is_coarse[:, None], values + misses * (values @ rule.derivative), values)
    values = values * abs(jacobian)
    size, error = abs(values) @ rule.weights, rule.error(values)
    if not np.isfinite(size).all():
        raise undefined_integrand()

    # Rounding x, or a large logarithm, leaves noise that no refinement removes. It is accepted
    # while it leaves six digits of the integral, or eleven of its logarithm.
    noise = np.minimum(rounding, 1e-6 + 1e-11 * abs(log_scale))
    error[is_flat | (error <= size * (noise + np.minimum(ROUNDING * abs(log_scale), 1e-3)))] = 0
    last_height = 2 * abs(values[:, -1]) / (panels.stop - panels.start)
    error += np.where(is_open, TAIL_BOUND * last_height, 0)
    log_bound, log_error = log_scale + np.log(size + error), log_scale + np.log(error)
    return values @ rule.weights, log_scale, log_bound, log_error
