"""Batches of integrals that check their own error.

Start with `log_integrate`, or `integrate` for an integrand of either sign. For several dimensions,
or for the nodes themselves, use `weighted_nodes`. Integrands are called as `numerics.integrand`
says.

| Module | Rule |
|---|---|
| `adaptive` | Gauss-Legendre panels that are halved until they converge, for any integrand |
| `gauss`, `piecewise_gauss` | one fixed Gauss-Legendre grid, or a few, for a smooth density |
| `trapezoid` | the sinh-trapezoid rule about the mode, in one to four dimensions |
| `golub_welsch` | the Gauss rule of a discrete measure |
| `driver` | `refine`, which tries rules in turn until each member of a batch passes |
"""

from math import prod
from typing import Literal

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import Integrand
from raiffa.numerics.quadrature import adaptive, gauss
from raiffa.numerics.quadrature.driver import Attempt, refine
from raiffa.numerics.quadrature.trapezoid import Grid, SinhTrapezoid, weighted_nodes

__all__ = [
    "Attempt",
    "Grid",
    "Integrand",
    "SinhTrapezoid",
    "adaptive_nodes",
    "integrate",
    "log_integrate",
    "refine",
    "weighted_nodes",
]


def integrate(
    f: Integrand,
    breakpoints: Floats,
    scales: Floats,
    lower: Floats = -np.inf,
    upper: Floats = np.inf,
    *,
    tolerance: float = tolerances.QUADRATURE,
) -> Floats:
    """∫ f from `lower` to `upper` by the adaptive rule, to within `tolerance` × ∫ |f|.

    `breakpoints` are the peaks and kinks of f, and `scales` their rough widths. They broadcast to
    (*batch, breakpoints), and the limits to the batch, whose shape the result has. A breakpoint may
    repeat, or lie outside the limits.

    >>> round(integrate(lambda x, batch_index: 1 / (1 + x * x), 0, 1), 9)
    3.141592654
    """
    ranges = adaptive.flatten_ranges(breakpoints, scales, lower, upper)
    totals = np.zeros(ranges.shape[1:-1])
    for panels, integral, _ in adaptive.subdivide(f, ranges, tolerance, log=False):
        np.add.at(totals.reshape(-1), panels.batch_index, integral)
    return totals if totals.ndim else float(totals)


@quiet
def log_integrate(
    log_f: Integrand,
    breakpoints: Floats,
    scales: Floats,
    lower: Floats = -np.inf,
    upper: Floats = np.inf,
    *,
    rule: Literal["adaptive", "gauss"] = "adaptive",
    tolerance: float = tolerances.QUADRATURE,
    negligible: float = -np.inf,
) -> Floats:
    """log ∫ exp(log_f), however small or large the integral. The arguments are as in `integrate`.

    The rule "gauss" is quicker for many analytic integrands that have one mode and infinite limits.
    The adaptive rule takes over any integral that fails its check. A result below `negligible` is
    not refined, and may be given as −inf.

    >>> rates = np.array([1e-3, 1.0, 1e9])
    >>> np.exp(-log_integrate(lambda x, i: -rates[i] * x, 0, 1 / rates[:, None], lower=0))
    array([1.e-03, 1.e+00, 1.e+09])
    """
    ranges = adaptive.flatten_ranges(breakpoints, scales, lower, upper)
    shape, ranges = ranges.shape[1:-1], ranges.reshape(4, -1, ranges.shape[-1])

    def by_gauss(members: Array) -> Array:
        points, widths = ranges[:2, members]
        return gauss.log_integral_about_mode(_of_members(log_f, members), points, widths, tolerance)

    def by_panels(members: Array) -> Array:
        some, logs = ranges[:, members], np.full(len(members), -np.inf)
        floored = _with_floor(_of_members(log_f, members), some, negligible - 40)
        for panels, integral, log_scale in adaptive.subdivide(floored, some, tolerance, log=True):
            np.logaddexp.at(logs, panels.batch_index, log_scale + np.log(integral))
        return np.where(logs > negligible, logs, -np.inf)

    attempts = [Attempt(by_panels, 1)]  # It divides the batch into chunks by itself.
    if rule == "gauss" and np.all((lower == -np.inf) & (upper == np.inf)):
        attempts.insert(0, Attempt(by_gauss, 4 * gauss.MODE_CENTRED_NODES))
    logs = refine(attempts, prod(shape))
    return logs.reshape(shape) if shape else float(logs[0])


@quiet
def adaptive_nodes(
    log_f: Integrand, breakpoints: Array, scales: Array, *, tolerance: float, negligible: float
) -> tuple[Array, Array, Array]:
    """The nodes on which `log_integrate` converges, for integrands that are parts of exp(log_f).

    The result is the `batch_index` of each panel, and its points and their weights.
    """
    ranges = adaptive.flatten_ranges(breakpoints, scales, -np.inf, np.inf)
    floored = _with_floor(log_f, ranges, negligible)
    chunks = adaptive.subdivide(floored, ranges, tolerance, log=True)
    panels, rule = adaptive.join(*(chunk.panels for chunk in chunks)), adaptive.panel_rule()
    offsets, jacobian = panels.points(rule.nodes)
    return panels.batch_index, panels.centre[:, None] + offsets, abs(jacobian) * rule.weights


def _of_members(log_f: Integrand, members: Array) -> Integrand:
    """The integrand of some members of the batch, which are numbered from 0."""
    return lambda x, batch_index: log_f(x, members[batch_index])


def _with_floor(log_f: Integrand, ranges: Array, log_area: float) -> Integrand:
    """The integrand plus a bump of about that area, so that a smaller integral is not refined."""
    if log_area == -np.inf:
        return log_f

    def floored(x: Array, batch_index: Array) -> Array:
        logs, (centre, scale) = np.array(log_f(x, batch_index)), ranges[:2, batch_index, 0]
        peak = log_area - np.log(scale)
        low = logs.max(axis=1) < peak[:, 0] + 40  # On any other panel the bump is lost in rounding.
        bump = peak[low] - 4 * np.log(np.hypot(1, (x[low] - centre[low]) / scale[low]))
        logs[low] = np.logaddexp(logs[low], bump)
        return logs

    return floored
