"""Piecewise Chebyshev interpolation of log densities, from which a `DensityTable` is made."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.numerics import chebyshev
from raiffa.numerics.integrand import Integrand, evaluate
from raiffa.numerics.quadrature import adaptive
from raiffa.numerics.quadrature.adaptive import Panels
from raiffa.numerics.tolerances import MAX_BISECTIONS, MAX_TABLE_PANELS, ROUNDING

SAMPLES = 21
# To keep it finite, a log density is floored at this far below the highest sample of its panel.
_MAX_RANGE = 1e4
# An interpolant with a larger error than this is replaced by a constant of the same mass.
_ROUGH = 1e-3
# A kink keeps two panels unconverged. This many in one density are a sign of noise.
_NOISY_PANELS = 32
# An outer panel ends at this many times its start.
_GROWTH = 1.5


class FittedPanels(NamedTuple):
    """Panels, the log density of t at their Chebyshev points, its error, and their log masses."""

    panels: Panels
    logs: Array
    error: Array
    log_mass: Array

    def take(self, which: Array) -> "FittedPanels":
        """The panels that a mask or an index selects."""
        return FittedPanels(self.panels.take(which), *(field[which] for field in self[1:]))


def fit_log_density(
    log_f: Integrand, ranges: Array, tolerance: float, depth: float, extent: Array | None
) -> FittedPanels:
    """Panels that cover each density of a flat batch, down to a drop of `depth` in its log.

    They are sorted by density and then from left to right, with a positive scale and a signed t.
    """
    sampled, log_total = _sample_adaptively(log_f, ranges, tolerance, depth, extent)
    panels, logs, error, log_mass = _split_for_quadrature(sampled, log_total - depth, tolerance)
    is_left = panels.scale < 0
    start, stop = np.where(is_left, [-panels.stop, -panels.start], [panels.start, panels.stop])
    panels = Panels(panels.batch_index, panels.centre, abs(panels.scale), start, stop)
    logs[is_left] = logs[is_left, ::-1]
    fitted = FittedPanels(panels, logs, error, log_mass)
    return fitted.take(np.lexsort((start, panels.centre, panels.batch_index)))


def _sample_adaptively(
    log_f: Integrand, ranges: Array, tolerance: float, depth: float, extent: Array | None
) -> tuple[FittedPanels, Array]:
    """Halve panels until the interpolants converge, and add panels outwards to reach `depth`.

    Also gives a rough log of each integral.
    """
    size, panels = ranges.shape[1], adaptive.first_panels(ranges, finite_panels=int(extent is None))
    budget, accepted = len(panels.start) + MAX_TABLE_PANELS, list[FittedPanels]()
    log_accepted = np.full(size, -np.inf)
    for _ in range(MAX_BISECTIONS):
        is_open, largest_t = panels.stop == np.inf, panels.largest_t()
        # The first outermost panel is long enough to take a normal density to the table's depth.
        farther = np.maximum(_GROWTH * panels.start, 3.3 if extent is None else 0.0)
        if extent is not None and not accepted:
            ends = extent[(panels.scale > 0).astype(int), panels.batch_index]
            farther = np.arcsinh((ends - panels.centre) / panels.scale)
        stop = np.where(is_open, np.minimum(farther, largest_t), panels.stop)
        panels = panels._replace(stop=stop)
        fitted, log_at_stop = _sample(log_f, panels)
        member, log_total = panels.batch_index, log_accepted.copy()
        np.logaddexp.at(log_total, member, fitted.log_mass)
        done = _has_converged(fitted, log_total[member], tolerance, depth)
        accepted.append(fitted if done.all() else fitted.take(done))
        np.logaddexp.at(log_accepted, member[done], fitted.log_mass[done])

        drop = log_total[member] - log_at_stop
        goes_on, at_overflow = is_open & (drop < depth), stop >= largest_t
        if (goes_on & at_overflow & (drop < np.log(adaptive.TAIL_BOUND / tolerance))).any():
            break
        goes_on &= ~at_overflow
        outer = _panels_beyond(fitted.take(goes_on), depth - drop[goes_on])
        panels = adaptive.join(panels.take(~done).halves(), *outer)
        if not len(panels.start):
            return _join(accepted), log_accepted
        if sum(len(part.error) for part in accepted) + len(panels.start) > budget:
            break
    raise adaptive.not_converged(tolerance)


def _panels_beyond(last: FittedPanels, drop_left: Array) -> Iterator[Panels]:
    """The next panels outwards, of which each density's last has no `stop`.

    A heavy tail falls linearly in t, so its slope tells how far off the table's depth is, and long
    panels can cover all of that distance in one pass.
    """
    panels, step = last.panels, (chebyshev.nodes(SAMPLES)[-1] - chebyshev.nodes(SAMPLES)[-3]) / 2
    slope = (last.logs[:, -3] - last.logs[:, -1]) / (step * (panels.stop - panels.start))
    end = np.where(slope > 0.1, panels.stop + 1.05 * drop_left / slope, 0.0)
    # It is rounded up, so that alike densities ask for the same points and can share their work.
    end = 2 ** (np.ceil(4 * np.log2(end)) / 4)
    last_start = np.minimum(end, panels.largest_t()) / _GROWTH
    while len(last_start):
        goes_on = _GROWTH * panels.stop < last_start
        stop = np.where(goes_on, np.minimum(3 * panels.stop, last_start), np.inf)
        yield (panels := panels._replace(start=panels.stop, stop=stop))
        panels, last_start = panels.take(goes_on), last_start[goes_on]


def _sample(log_f: Integrand, panels: Panels) -> tuple[FittedPanels, Array]:
    """The log density of t on each panel with the error of its interpolant, and its last sample."""
    nodes, matrices = chebyshev.nodes(SAMPLES), _matrices()
    # The end samples are taken just inside the panel, since a breakpoint may be a jump or a pole.
    offsets, jacobian = panels.points(np.clip(nodes, -1 + 1e-13, 1 - 1e-13))
    x, width = panels.centre[:, None] + offsets, panels.stop - panels.start
    x[:, [0, -1]] = np.nextafter(x[:, [0, -1]], x[:, [SAMPLES // 2]])
    logs = evaluate(log_f, x[None], panels.batch_index)
    if not (logs < np.inf).all():
        raise adaptive.undefined_integrand()
    top = np.maximum(logs.max(axis=1), -1e300)
    is_zero, logs = top == -1e300, np.maximum(logs - top[:, None], -_MAX_RANGE)

    # A first-order correction moves each value from the double where it was computed to its node.
    rounding = panels.rounding_error()
    spread = -logs.min(axis=1)
    misses = (offsets - (x - panels.centre[:, None])) / jacobian
    logs += np.where(rounding[:, None] < 0.03, misses * (logs @ matrices.derivative), 0.0)
    logs += np.log(abs(jacobian) * (2 / width[:, None]))
    error = abs(logs @ chebyshev.to_coefficients(SAMPLES)[:, -2:]).sum(axis=1)
    # Noise from rounding is accepted on the same terms as in adaptive quadrature.
    noise = np.minimum(rounding * spread, 1e-6 + 1e-11 * abs(top))
    error[error <= noise + np.minimum(ROUNDING * abs(top), 1e-3)] = 0

    highest = logs.max(axis=1)
    log_mean = highest + np.log(np.exp(logs - highest[:, None]) @ matrices.mean)
    log_at_stop = np.where(is_zero, -np.inf, logs[:, -1] + top)
    log_mass = np.where(is_zero, -np.inf, top + log_mean + np.log(width))
    return FittedPanels(panels, logs + top[:, None], error, log_mass), log_at_stop


def _has_converged(fitted: FittedPanels, log_total: Array, tolerance: float, depth: float) -> Array:
    """Whether each panel's error is negligible beside the mass within a unit of t around it.

    The tolerance widens a hundredfold in the tails, and without limit at the very end of the table.
    """
    panels, error = fitted.panels, np.minimum(fitted.error, 1.0)
    drop = log_total - fitted.logs.max(axis=1)
    widening = np.clip(np.exp(drop / 4), 1, 100) + np.exp(drop - depth + max(depth / 4, 20))
    # The last coefficients understate the error of a jump or a pole, which is cheap to isolate.
    error_bound = error * np.where(error > 1e-6, 100, 1) * np.minimum(panels.stop - panels.start, 1)
    converged = ~(drop < depth) | (
        error_bound * np.maximum(np.exp(-drop), 1) <= tolerance / 4 * widening
    )
    # Where the formula is noisy, a tail keeps only its absolute accuracy, and its error says so.
    is_noisy = np.bincount(panels.batch_index, ~converged)[panels.batch_index] > _NOISY_PANELS
    return np.asarray(converged | is_noisy & (error_bound * np.exp(-drop) <= tolerance / 100))


def _split_for_quadrature(fitted: FittedPanels, log_floor: Array, tolerance: float) -> FittedPanels:
    """Halve panels until the adaptive rule integrates the exponential of each polynomial.

    The halves are interpolated, so the density is not evaluated again.
    """
    rule, matrices, accepted = adaptive.panel_rule(), _matrices(), list[FittedPanels]()
    panels, logs, error, log_mass = fitted
    log_mean = np.maximum(log_mass - np.log(panels.stop - panels.start), -1e300)
    logs = np.where(
        (error > _ROUGH)[:, None] | (log_mass == -np.inf)[:, None], log_mean[:, None], logs
    )
    while True:
        top = logs.max(axis=1)
        logs_from_top = logs - top[:, None]
        values = np.exp(logs_from_top @ matrices.to_panel_rule)
        area = values @ rule.weights
        log_mass = np.where(
            top > -1e300, top + np.log(area * (panels.stop - panels.start) / 2), -np.inf
        )
        is_rough = rule.error(values) > tolerance / 100 * area
        split = is_rough & (top > log_floor[panels.batch_index])
        accepted.append(FittedPanels(panels, logs, error, log_mass).take(~split))
        if not split.any():
            return _join(accepted)
        panels, error = panels.take(split).halves(), error[split].repeat(2)
        logs = (logs_from_top[split] @ matrices.to_halves + top[split, None]).reshape(-1, SAMPLES)


def _join(parts: list[FittedPanels]) -> FittedPanels:
    """Several sets of fitted panels as one."""
    if len(parts) == 1:
        return parts[0]
    panels, *others = zip(*parts, strict=True)
    return FittedPanels(adaptive.join(*panels), *map(np.concatenate, others))


class _Matrices(NamedTuple):
    """What takes the samples of a panel to their mean (by the Clenshaw-Curtis rule), to their
    derivatives, to the nodes of the adaptive rule, and to the samples of the panel's halves."""

    mean: Array
    derivative: Array
    to_panel_rule: Array
    to_halves: Array


@cache
def _matrices() -> _Matrices:
    """The matrices, computed once from the Chebyshev series through the samples."""
    from numpy.polynomial.chebyshev import chebder, chebint, chebval

    nodes, series = chebyshev.nodes(SAMPLES), chebyshev.to_coefficients(SAMPLES).T
    return _Matrices(
        chebval(1.0, chebint(series, lbnd=-1)) / 2,
        chebval(nodes, chebder(series)),
        chebval(adaptive.panel_rule().nodes, series),
        chebval(np.r_[nodes - 1, nodes + 1] / 2, series),
    )
