"""Adaptive quadrature of many integrals at once, which checks its own error.

The caller says where the mass may lie: `centres` are peaks or kinks, and `scales` are their rough
widths. The line is cut at each centre and halfway between neighbours, and each piece is mapped by
x = centre ± scale × sinh(t), which is fine near the centre and geometric away from it. So a narrow
peak, a wide one and a heavy tail cost about the same. Gauss-Legendre panels in t are then halved
until the polynomial through each panel's nodes stands for the integrand.

An integrand is called as `f(x, rows)`. `x` has the shape (panels, nodes), and `rows`, of shape
(panels, 1), says which integral of the flattened batch each panel belongs to.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import AccuracyError

Integrand: TypeAlias = Callable[[Array, Array], Array]

TOLERANCE = 1e-10
_NODES = 36
_FIRST_CUTS = np.array([0, *(1.5 * 2.0**k for k in range(11))])
_LARGEST_X = 1e300
_MOST_ROUNDS = 200
_MOST_SPLITS = 2000
_HINTS_PER_CHUNK = 256
_ROUNDING = 40 * np.finfo(float).eps


class Panels(NamedTuple):
    """Stretches x = centre + scale × sinh(t), start ≤ t ≤ stop, with the integrand on each.

    `scale` is negative to the left of a centre. `values` are those of the integrand at the nodes,
    times dx/du for u from −1 to 1 across the panel, over exp(`shift`).
    """

    rows: Array
    centre: Array
    scale: Array
    start: Array
    stop: Array
    shift: Array
    values: Array


class Rule(NamedTuple):
    """The nodes on [−1, 1], and what turns values there into an integral, its error and slopes."""

    nodes: Array
    weights: Array
    checks: Array
    slopes: Array


def integrate(
    f: Integrand,
    centres: Floats,
    scales: Floats,
    lower: Floats = -np.inf,
    upper: Floats = np.inf,
    *,
    tolerance: float = TOLERANCE,
) -> Floats:
    """∫ f from `lower` to `upper`, to within `tolerance` × ∫ |f|.

    `centres` and `scales` broadcast to (*batch, hints), and the limits to the batch, whose shape
    the result has. A centre may repeat, or lie outside the limits.

    >>> round(integrate(lambda x, rows: 1 / (1 + x * x), 0, 1), 9)
    3.141592654
    """
    shape, chunks = _refined(f, False, centres, scales, lower, upper, tolerance)
    totals = np.zeros(shape)
    for panels in chunks:
        np.add.at(totals.reshape(-1), panels.rows, panels.values @ rule().weights)
    return totals if shape else float(totals)


def log_integrate(
    log_f: Integrand,
    centres: Floats,
    scales: Floats,
    lower: Floats = -np.inf,
    upper: Floats = np.inf,
    *,
    tolerance: float = TOLERANCE,
) -> Floats:
    """log ∫ exp(log_f), however small or large the integral. The arguments are as in `integrate`.

    >>> rates = np.array([1e-3, 1.0, 1e9])
    >>> np.exp(-log_integrate(lambda x, rows: -rates[rows] * x, 0, 1 / rates[:, None], lower=0))
    array([1.e-03, 1.e+00, 1.e+09])
    """
    shape, chunks = _refined(log_f, True, centres, scales, lower, upper, tolerance)
    totals = np.full(shape, -np.inf)
    for panels in chunks:
        np.logaddexp.at(totals.reshape(-1), panels.rows, log_masses(panels))
    return totals if shape else float(totals)


def resolve(
    log_f: Integrand,
    centres: Floats,
    scales: Floats,
    lower: Floats = -np.inf,
    upper: Floats = np.inf,
    *,
    tolerance: float = TOLERANCE,
) -> Panels:
    """The panels on which `log_integrate` settles, in no particular order."""
    _, chunks = _refined(log_f, True, centres, scales, lower, upper, tolerance)
    return Panels(*map(np.concatenate, zip(*chunks, strict=True)))


def log_masses(panels: Panels) -> Floats:
    """The log of the integral over each panel."""
    with np.errstate(divide="ignore"):
        return panels.shift + np.log(panels.values @ rule().weights)


@cache
def rule() -> Rule:
    """Gauss-Legendre nodes, between two sentinels of weight zero that all but touch the ends.

    The checks are the last two Legendre coefficients, and how far the polynomial misses each
    sentinel, times the gap beyond the last node, where a jump could otherwise hide.
    """
    from numpy.polynomial import legendre

    nodes, weights = legendre.leggauss(_NODES)
    ends = np.array([-1, 1]) * (1 - 1e-9)
    to_coefficients = np.linalg.inv(legendre.legvander(nodes, _NODES - 1))
    gap = 1 - nodes[-1]
    misses = gap * legendre.legvander(ends, _NODES - 1) @ to_coefficients
    checks = np.pad(np.vstack([to_coefficients[-2:], misses]), ((0, 0), (1, 1)))
    checks[2, 0] = checks[3, -1] = -gap
    nodes = np.r_[ends[0], nodes, ends[1]]
    slopes = np.pad(legendre.legval(nodes, legendre.legder(to_coefficients)), ((1, 1), (0, 0)))
    return Rule(nodes, np.pad(weights, 1), checks.T.copy(), slopes)


def _refined(
    f: Integrand,
    logs: bool,
    centres: Floats,
    scales: Floats,
    lower: Floats,
    upper: Floats,
    tolerance: float,
) -> tuple[tuple[int, ...], Iterator[Panels]]:
    """The shape of the batch, and its final panels, a chunk of integrals at a time."""
    parts = centres, scales, np.asarray(lower)[..., None], np.asarray(upper)[..., None]
    *shape, hints = np.broadcast(*parts).shape
    table = np.empty((4, *shape, hints))
    table[0], table[1], table[2], table[3] = parts
    table = table.reshape(4, -1, hints)

    def chunk(first: int) -> Panels:
        with np.errstate(all="ignore"):
            rows, spans = _first_panels(*table[:, first : first + step])
            return _refine(f, logs, first, rows, spans, tolerance)

    step = max(1, _HINTS_PER_CHUNK // hints)
    return tuple(shape), map(chunk, range(0, max(table.shape[1], 1), step))


def _first_panels(centres: Array, scales: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """Each panel's row, and its centre, scale, start and stop. A tail's last `stop` is infinite."""
    centres = np.minimum(np.maximum(centres, lower), upper)
    if not (((scales > 0) & np.isfinite(scales + centres)) | (lower >= upper)).all():
        raise AccuracyError("an integrand's mass could not be located")
    if centres.shape[1] > 1:
        centres, scales = _in_order(centres, scales)
    fences = np.hstack([lower[:, :1], centres[:, 1:] / 2 + centres[:, :-1] / 2, upper[:, :1]])
    lengths = np.hstack([centres - fences[:, :-1], fences[:, 1:] - centres])
    centres, scales = np.hstack([centres, centres]), np.hstack([-scales, scales])
    ends = np.arcsinh(lengths / np.abs(scales))
    endless = ends == np.inf
    rows, sides, cuts = np.nonzero(np.where(endless, 4, ends)[..., None] > _FIRST_CUTS)
    stop = np.minimum(_FIRST_CUTS[cuts + 1], ends[rows, sides])
    stop[endless[rows, sides] & (cuts == 2)] = np.inf
    return rows, np.array([centres[rows, sides], scales[rows, sides], _FIRST_CUTS[cuts], stop])


def _in_order(centres: Array, scales: Array) -> tuple[Array, Array]:
    """The hints from left to right, each no wider than any other plus the distance to it."""
    order = np.arange(len(centres))[:, None], centres.argsort(axis=1)
    centres, scales = centres[order], scales[order]
    for step in (2**k for k in range((centres.shape[1] - 1).bit_length())):
        gaps = centres[:, step:] - centres[:, :-step]
        scales[:, step:] = np.minimum(scales[:, step:], scales[:, :-step] + gaps)
        scales[:, :-step] = np.minimum(scales[:, :-step], scales[:, step:] + gaps)
    return centres, scales


def _refine(
    f: Integrand, logs: bool, first: int, rows: Array, spans: Array, tolerance: float
) -> Panels:
    """Halve panels until no error is more than a small share of its own integral's tolerance."""
    values, facts = _measure(f, logs, rows + first, spans)
    most = len(rows) + _MOST_SPLITS * (rows.max(initial=0) + 1)
    for _ in range(_MOST_ROUNDS):
        reach, shift, size, error = facts
        totals = np.full(_HINTS_PER_CHUNK, -np.inf)
        np.logaddexp.at(totals, rows, size)
        split = ~(error <= totals[rows] + np.log(tolerance / 4))
        if not split.any():
            return Panels(rows + first, spans[0], spans[1], spans[2], reach, shift, values)
        if len(rows) > most:
            break
        halves, owners = spans[:, split].repeat(2, axis=1), rows[split].repeat(2)
        halves[3, ::2] = halves[2, 1::2] = (spans[2, split] + reach[split]) / 2
        new_values, new_facts = _measure(f, logs, owners + first, halves)
        kept = ~split
        rows, values = np.concatenate([rows[kept], owners]), np.vstack([values[kept], new_values])
        spans, facts = np.hstack([spans[:, kept], halves]), np.hstack([facts[:, kept], new_facts])
    raise AccuracyError(
        f"an integral did not settle to {tolerance:g}: it diverges, or its integrand is too rough "
        "or too heavy in the tails for double precision"
    )


def _measure(f: Integrand, logs: bool, rows: Array, spans: Array) -> tuple[Array, Array]:
    """Each panel's values, and its reach in t, its shift, and the logs of the most that ∫ |f|
    can be and of its error.

    An endless panel reaches three times as far as its start, and the rest counts as error.
    """
    nodes, weights, checks, slopes = rule()
    centre, scale, start, stop = spans
    endless, width = stop == np.inf, np.abs(scale)
    furthest = np.arcsinh(_LARGEST_X / np.maximum(width, 1))
    reach = np.where(endless, np.minimum(3 * start, furthest), stop)
    half = (reach - start) / 2
    t = (start + half)[:, None] + half[:, None] * nodes
    offsets = scale[:, None] * np.sinh(t)
    x = centre[:, None] + offsets
    values = f(x, rows[:, None]) if len(t) else t
    shift, level = np.zeros(len(t)), np.zeros(len(t), dtype=bool)
    if logs:
        shift = np.maximum(values.max(axis=1), -np.finfo(float).max)
        # A vast logarithm is known to 13 digits once it is level to as many across the panel.
        if (vast := np.abs(shift) > 1e11).any():
            level = vast & (shift - values.min(axis=1) < 1e-13 * np.abs(shift))
        values = np.exp(values - shift[:, None])
    stretch = np.cosh(t) * (half * scale)[:, None]
    grain = _ROUNDING * (np.abs(centre) / (width * np.cosh(start)) + reach) / half
    # On a narrow panel far from 0, values are carried from each double to the node it stands for.
    if (coarse := (grain > 1e-7) & (grain < 0.03)).any():
        misses = (offsets - (x - centre[:, None])) / stretch
        values = np.where(coarse[:, None], values + misses * (values @ slopes), values)
    values = values * np.abs(stretch)
    size, error = np.abs(values) @ weights, np.abs(values @ checks).sum(axis=1)
    if not np.isfinite(size).all():
        raise AccuracyError("an integrand is infinite or undefined within its range")

    # Rounding x, or a large logarithm, leaves noise that no refinement removes. It is forgiven
    # while it leaves six digits of the integral, or eleven of its logarithm.
    noise = np.minimum(grain, 1e-6 + 1e-11 * np.abs(shift))
    error[error <= size * (noise + np.minimum(_ROUNDING * np.abs(shift), 1e-3))] = 0
    error[level] = 0
    # Falling as exp(−t / 100), a tail would hold 100 times its last height in t.
    error += np.where(endless, 100 * np.abs(values[:, -1]) / half, 0)
    return values, np.array([reach, shift, shift + np.log(size + error), shift + np.log(error)])
