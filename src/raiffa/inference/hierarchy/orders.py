"""The probability that each group takes each rank.

Given what they share, the groups are independent. If group i is at z, the number of others above
it is a sum of coin flips, whose characteristic function is a product over the groups. So one
product at each z serves every i, divided by that group's own factor.
"""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any, TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.sums import blocks
from raiffa.numerics.quadrature import adaptive
from raiffa.numerics.quadrature.gauss import gauss_legendre
from raiffa.numerics.special import logsumexp

# The nodes' log weights, and the groups' laws given each node, at a level of refinement.
Conditionals: TypeAlias = Callable[[int], tuple[Array, Any]]

TOLERANCE = 1e-6
_LEVELS = 8
_POINTS_PER_PANEL, _NODES_AT_ONCE = 36, 48
_NEGLIGIBLE = 1e-10


def rank_probabilities(conditionals: Conditionals, *, exact: bool = False) -> Array:
    """P(group i has r groups above it), at [i, r]. The nodes are refined unless `exact`."""
    coarse = None
    for level in range(_LEVELS):
        fine = _averaged(*conditionals(level))
        if exact or (coarse is not None and abs((fine - coarse).cumsum(axis=1)).max() < TOLERANCE):
            return fine
        coarse = fine
    raise AccuracyError("the ranks could not be averaged over what the groups share to 1e-6")


def _averaged(log_weights: Array, laws: Any) -> Array:
    """Nodes of like weight go together, since a light one needs less care."""
    if all(end.min() == end.max() for end in laws.support()):
        laws = laws.unconstrained()[0]
    ranked = np.argsort(-log_weights)[: np.count_nonzero(log_weights > -inf)]
    size = laws.batch_shape[1]
    table = np.zeros((size, size))
    for part in blocks(len(ranked), max(size, 32), cells=32 * _NODES_AT_ONCE):
        table += _table(laws[ranked[part]], np.exp(log_weights[ranked[part]]))
    return table


def _table(laws: Any, weights: Array) -> Array:
    """The share of some nodes in the table. Each row and each column must add up to that."""
    size, share = laws.batch_shape[1], weights.sum()
    allowed = 0.1 * TOLERANCE * (share**0.5 + 0.1)
    panels, masses = _panels(laws, min(allowed / share, 0.01))
    needed = masses * weights[panels.batch_index] > _NEGLIGIBLE / 10
    panels = panels.take(needed)
    for halvings in range(5):
        table = np.zeros((size, size))
        for masses, above in _points(laws, weights, panels, 2**halvings):
            # Points with about as many groups above them share a window of ranks.
            kept = np.flatnonzero(masses.sum(axis=1) > _NEGLIGIBLE / 1000)
            kept = kept[above[kept].sum(axis=1).argsort()]
            for part in blocks(len(kept), min(size, 128), cells=2**12):
                _add(table, masses[kept[part]], above[kept[part]])
        if max(abs(table.sum(axis=axis) - share).max() for axis in (0, 1)) < allowed:
            return table
    raise AccuracyError("the groups' posteriors are too rough or too narrow for ranks to 1e-6")


def _panels(laws: Any, tolerance: float) -> tuple[adaptive.Panels, Array]:
    """For each node, panels that resolve every group's density."""
    lower, upper = laws.interval(0.5)
    # Groups that overlap come to share a hint.
    middles, grain = (lower + upper) / 2, 2 ** np.ceil(np.log2(4 * (upper - lower)))
    origin = np.median(middles, axis=1, keepdims=True)
    shared = np.round(middles / grain) * grain
    centres = np.where(abs(middles - origin) < grain / 2, origin, shared)
    least, most = (np.broadcast_to(end, laws.batch_shape) for end in laws.support())
    ranges = adaptive.flatten_ranges(centres, grain / 4, least.min(axis=1), most.max(axis=1))
    chunks = adaptive.subdivide(
        lambda z, nodes: logsumexp(_log_densities(laws[nodes[:, 0]], z)),
        ranges,
        tolerance,
        log=True,
    )
    panels, integrals, log_scales = zip(*chunks, strict=True)
    return adaptive.join(*panels), np.concatenate(integrals) * np.exp(np.concatenate(log_scales))


def _log_densities(laws: Any, z: Array) -> Array:
    """At [panel, point, group]. With a row of points for each law, its constant is found once."""
    panels, size = laws.batch_shape
    logs = laws.flattened()[:, None].logpdf(z.repeat(size, axis=0))
    return np.reshape(logs, (panels, size, -1)).swapaxes(1, 2)


def _points(
    laws: Any, weights: Array, panels: adaptive.Panels, parts: int
) -> Iterator[tuple[Array, Array]]:
    """Some points at a time: each group's mass at each, and its chance to be above it."""
    rule = gauss_legendre(_POINTS_PER_PANEL)
    first, last = np.sort(np.sign(panels.scale) * [panels.start, panels.stop], axis=0)
    at = np.lexsort((first, panels.centre, panels.batch_index)).repeat(parts)[:, None]
    half, scale = (last - first)[at] / (2 * parts), abs(panels.scale[at])
    t = first[at] + half * (2 * (np.arange(len(at))[:, None] % parts) + 1 + rule.nodes)
    z, slopes = panels.centre[at] + scale * np.sinh(t), scale * np.cosh(t) * half

    size, passed = laws.batch_shape[1], np.zeros(laws.batch_shape)
    for part in blocks(len(z), _POINTS_PER_PANEL * size, cells=2**18):
        nodes = panels.batch_index[at[part, 0]]
        densities = np.exp(_log_densities(laws[nodes], z[part])) * slopes[part, :, None]
        wholes = rule.weights @ densities
        # The mass up to the end of each panel, from that of the panels of its own node.
        running = wholes.cumsum(axis=0)
        running += passed[nodes] - (running - wholes)[np.searchsorted(nodes, nodes)]
        np.add.at(passed, nodes, wholes)
        above = np.clip(1 - running[:, None] + rule.upper_integrals @ densities, 0, 1)
        masses = densities * (weights[nodes, None] * rule.weights)[..., None]
        yield masses.reshape(-1, size), above.reshape(-1, size)


def _add(table: Array, masses: Array, above: Array) -> None:
    """Add some points, at which each group has `masses` and a chance to be `above`."""
    doubt = np.minimum(above.max(axis=0), 1 - above.min(axis=0))
    present = (doubt > _NEGLIGIBLE) | (masses.sum(axis=0) > _NEGLIGIBLE / 1000)
    if not present.any():
        return
    certain = int(above[0, ~present].round().sum())
    masses, above = masses[:, present], above[:, present]
    # The count lies in a window, and its characteristic function dies away past some frequency.
    mean, variance = above.sum(axis=1), (above * (1 - above)).sum(axis=1)
    reach = 6 * np.sqrt(variance) + 8
    counts = np.arange(
        max(int((mean - reach).min()), 0), min(int((mean + reach).max()), present.sum())
    )
    period = len(counts) | 1
    angles = 2 * np.pi / period * np.arange(period // 2 + 1)
    angles = angles[(variance.min() - 0.25) * (1 - np.cos(angles)) < 21]

    factors = np.expm1(1j * angles)[:, None, None] * above.T
    factors += 1
    products = factors.prod(axis=1)
    spectra = np.matvec(np.divide(masses.T, factors, out=factors), products)
    waves = np.exp(-1j * np.outer(angles, counts)) * (np.where(angles > 0, 2, 1) / period)[:, None]
    table[np.ix_(present, certain + counts)] += (spectra.T @ waves).real
