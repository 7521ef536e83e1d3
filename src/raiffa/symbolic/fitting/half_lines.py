"""Integrals of densities that have no closed form for them: over a tail, or the whole support.

A grid asks for thousands at once, each at other parameters. So each is taken outwards from one
point of the unconstrained scale, by a single Gauss-Legendre rule that is fitted to the rate at
which the density falls there. A second mode beyond a deep valley would be missed, so a mixture
comes one component at a time. An integral that cannot be computed is NaN, as happens at parameters
that a posterior all but excludes.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import UnconstrainedDensity
from raiffa.errors import AccuracyError
from raiffa.numerics.integrand import evaluate
from raiffa.numerics.quadrature import Attempt, log_integrate, refine
from raiffa.numerics.quadrature.gauss import gauss_legendre
from raiffa.numerics.roots import solve
from raiffa.numerics.tolerances import NESTED_QUADRATURE, ROUNDING

# The drop in log density that sets the scale of a rule, and the drop at which the rule ends.
_FIRST_DROP, _LAST_DROP = 2.0, 32.0
# Below the first, a log density stands for the log of its tail, from which it differs little.
# Below the second, a tail is not worth the adaptive rule.
_LOG_FAR, _LOG_NEGLIGIBLE = -1e9, -100.0
# The values of t at which that drop is sought, where the distance is scale × sinh(t).
_LADDER = np.array([0, 1.2, 1.8, 2.4, 3, 3.6, 4.4, 6, 10, 35, 150])


def log_falling_tail(density: UnconstrainedDensity, x: Array) -> tuple[Array, Array]:
    """The log of the integral beyond each x, on the side towards which the density falls, and
    whether that is the upper side."""
    start = np.asarray(density.transform(x.shape).inverse(x))
    logs = density(start[:, None], density.batch_index)[:, 0]
    is_upper, is_far = np.empty(len(x), dtype=bool), logs < _LOG_FAR

    def excess_drop(log_step: Array, members: Array) -> tuple[Array, Array]:
        sides = start[members, None] + np.outer(np.exp(log_step), [-1, 1])
        below, above = density(sides, members[:, None]).T
        is_upper[members] = above <= below
        drop = np.fmax(logs[members] - np.minimum(below, above), 1e-9)
        excess = np.log(drop / _FIRST_DROP)
        # The drop grows as the step in a tail, and as its square at the mode.
        return np.where((abs(excess) < 1) | is_far[members], 0.0, excess), np.full(len(drop), 1.5)

    everyone, near = np.arange(len(x)), np.flatnonzero(~is_far)
    # Far out, a step only shows which way the density falls, and must not be lost to rounding.
    first_steps = np.where(is_far, 1e-4 + 1e-9 * abs(start), 0.6)
    steps = np.exp(solve(excess_drop, np.log(first_steps), args=[everyone]))
    scales = np.where(is_upper, steps, -steps)
    logs[near] = _log_half_lines(density, near, start[near], scales[near])
    return np.where(logs > -np.inf, logs, np.nan), is_upper


def log_total(density: UnconstrainedDensity) -> Array:
    """The log of each integral over the whole support, as two halves that meet at the mode."""
    modes, sds = density.modes()
    members = np.tile(np.arange(len(modes)), 2)
    halves = _log_half_lines(density, members, modes[members], np.r_[-2 * sds, 2 * sds])
    return np.asarray(np.logaddexp(*halves.reshape(2, -1)))


def _log_half_lines(
    density: UnconstrainedDensity, members: Array, starts: Array, scales: Array
) -> Array:
    """The log of each integral over z = start + scale × sinh(t), for t from 0 to infinity."""

    def log_f(t: Array, index: Array) -> Array:
        rising = np.exp(t)
        falling = 1 / rising
        z = starts[index] + scales[index] / 2 * (rising - falling)
        return density(z, members[index]) + np.log((rising + falling) / 2)

    everyone = np.arange(len(starts))
    logs = evaluate(log_f, np.tile(_LADDER, (1, len(starts), 1)), everyone)
    log_heights = logs[:, 0]
    log_drops = np.log(np.fmax(log_heights[:, None] - logs, 0.5) / _LAST_DROP)
    # The rule ends after the last rung that is too high, as the log of the drop is nearly linear.
    beyond = np.minimum(len(_LADDER) - (log_drops[:, ::-1] < 0).argmax(axis=1), len(_LADDER) - 1)
    before, after = log_drops[everyone, beyond - 1], log_drops[everyone, beyond]
    shortfall = np.where(after < np.inf, after / (after - before), 0.0)
    rungs = _LADDER[beyond]
    ends = rungs - shortfall * (rungs - _LADDER[beyond - 1])

    def by_gauss(size: int, ends: Array, index: Array) -> Array:
        rule, half = gauss_legendre(size), ends[index] / 2
        logs = evaluate(log_f, np.outer(half, rule.nodes + 1)[None], index)
        values = np.exp(logs - log_heights[index, None])
        areas, allowed = values @ rule.weights, NESTED_QUADRATURE + ROUNDING * abs(logs[:, 0])
        is_accurate = rule.error(values.T, extrapolate=True) + values[:, -1] < allowed * areas
        return np.where(is_accurate, log_heights[index] + np.log(areas * half), np.nan)

    def adaptively(index: Array) -> Array:
        """For a kink or a jump. One integral that fails takes the others with it."""
        with suppress(AccuracyError):
            limits = np.zeros(len(index)), rungs[index]
            return np.asarray(
                log_integrate(
                    lambda t, i: log_f(t, index[i]), 0.0, 1.0, *limits, tolerance=NESTED_QUADRATURE
                )
            )
        return np.full(len(index), np.nan)

    rules = (32, ends), (64, (ends + rungs) / 2), (200, rungs)
    attempts = [Attempt(partial(by_gauss, size, end), size) for size, end in rules]
    attempts.append(Attempt(adaptively, 1, applies=log_heights > _LOG_NEGLIGIBLE))
    pending = np.flatnonzero(np.isfinite(log_heights + scales) & (after >= 0))
    return np.asarray(refine(attempts, len(starts), pending=pending) + np.log(abs(scales)))
