"""The probability that each group takes each rank.

Given what they share, the groups are independent. If group i is at z, the number of others above it
has a Poisson binomial distribution, whose characteristic function is a product over the groups. So
one product at each z serves every i, divided by that group's own factor.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Continuous, NumericalDistribution
from raiffa.errors import AccuracyError
from raiffa.numerics.quadrature import adaptive
from raiffa.numerics.quadrature.gauss import gauss_legendre
from raiffa.numerics.ragged import chunks
from raiffa.numerics.special import logsumexp
from raiffa.numerics.threads import serial_matmul
from raiffa.numerics.tolerances import PROMISED_GRID

# From a level of refinement to the nodes' weights, and the groups' posteriors at [node, group].
Conditionals: TypeAlias = Callable[[int], tuple[Array, Continuous]]

_LEVELS, _HALVINGS = 8, 5
_POINTS_PER_PANEL, _NODES_AT_ONCE = 36, 96
_NEGLIGIBLE = 1e-10


def independent_rank_probabilities(groups: Continuous) -> Array:
    """P(group i has r groups above it), at [i, r], for a flat batch of independent groups."""
    return _average(np.ones(1), groups[None])


def pooled_rank_probabilities(
    conditionals: Conditionals, tolerance: float = PROMISED_GRID
) -> Array:
    """The same for groups that share nodes, which are refined until the ranks converge."""
    table, change = np.full((1, 1), np.nan), np.nan
    for level in range(_LEVELS):
        last, last_change, table = table, change, _average(*conditionals(level), tolerance)
        change = float(abs((table - last).cumsum(axis=1)).max())
        # The change is about the last level's error, and each level gains more digits than the one
        # before. So a change just above the tolerance will do, if it is falling fast.
        is_near = change < 10 * tolerance and change**2 < last_change * tolerance / 10
        if change < tolerance or is_near:
            return table
    raise AccuracyError(
        f"the ranks could not be averaged over what the groups share to {tolerance:g}"
    )


def _average(weights: Array, groups: Continuous, tolerance: float = PROMISED_GRID) -> Array:
    """The rank probabilities, averaged over nodes at which `groups` are independent.

    Nodes of like weight are integrated together, since a light one needs fewer digits.
    """
    if all(np.min(end) == np.max(end) for end in groups.support()):
        groups = groups.unconstrained()[0]
    order, size = np.argsort(-weights), groups.batch_shape[1]
    table = np.zeros((size, size))
    for part in chunks(len(order), max(size, 16), cells=16 * _NODES_AT_ONCE):
        table += _weighted_sum(weights[order[part]], groups[order[part]], tolerance)
    return table


def _weighted_sum(weights: Array, groups: Continuous, tolerance: float) -> Array:
    """The rank probabilities at some nodes, times their weights, by Gauss-Legendre panels in z.

    Every row and column of the table must add up to the total weight. The panels are halved until
    they do.
    """
    size, share = groups.batch_shape[1], weights.sum()
    allowed = 0.1 * tolerance * (share**0.5 + 0.1)
    panels, masses = _panels(groups, min(allowed / share, 0.01))
    panels = panels.take(masses * weights[panels.batch_index] > _NEGLIGIBLE / 10)
    for halvings in range(_HALVINGS):
        table = np.zeros((size, size))
        for masses, above in _quadrature_points(groups, weights, panels, 2**halvings):
            # Points with about as many groups above them share a window of ranks.
            kept = np.flatnonzero(masses.sum(axis=1) > _NEGLIGIBLE / 1000)
            kept = kept[above[kept].sum(axis=1).argsort()]
            for part in chunks(len(kept), min(size, 128), cells=2**12):
                _add_poisson_binomial(table, masses[kept[part]], above[kept[part]])
        if max(abs(table.sum(axis=axis) - share).max() for axis in (0, 1)) < allowed:
            return table
    raise AccuracyError("the groups' posteriors are too rough or too narrow for ranks to 1e-6")


def _panels(groups: Continuous, tolerance: float) -> tuple[adaptive.Panels, Array]:
    """For each node, adaptive panels in z that resolve every group's density, and their masses."""
    quantile = groups._quantile
    if isinstance(groups, NumericalDistribution):
        quantile = groups._approximate_quantile
    lower, upper = (groups._result(quantile(0.25, side)) for side in (False, True))
    # The breakpoints are rounded, so that groups which overlap share one.
    middles, unit = (lower + upper) / 2, 2 ** np.ceil(np.log2(4 * (upper - lower)))
    origin = np.median(middles, axis=1, keepdims=True)
    centres = np.where(abs(middles - origin) < unit / 2, origin, np.round(middles / unit) * unit)
    least, most = (np.broadcast_to(end, groups.batch_shape) for end in groups.support())
    ranges = adaptive.flatten_ranges(centres, unit / 4, least.min(axis=1), most.max(axis=1))

    def log_total_density(z: Array, nodes: Array) -> Array:
        return np.asarray(logsumexp(_log_densities(groups[nodes[:, 0]], z)))

    found = adaptive.subdivide(log_total_density, ranges, tolerance, log=True)
    panels, integrals, log_scales = zip(*found, strict=True)
    return adaptive.join(*panels), np.concatenate(integrals) * np.exp(np.concatenate(log_scales))


def _log_densities(groups: Continuous, z: Array) -> Array:
    """At [panel, point, group]. An angle's is that on its own turn, and does not repeat.

    Each group gets a row of points, so its normalising constant is found once for the row.
    """
    panels, size = groups.batch_shape
    logs = groups.flattened()[:, None].log_density(z.repeat(size, axis=0))
    return np.reshape(logs, (panels, size, -1)).swapaxes(1, 2)


def _quadrature_points(
    groups: Continuous, weights: Array, panels: adaptive.Panels, parts: int
) -> Iterator[tuple[Array, Array]]:
    """Yield chunks of quadrature points, with each panel split in `parts`.

    Each chunk has, at [point, group], the group's weighted probability mass at the point and its
    probability of lying above it.
    """
    rule = gauss_legendre(_POINTS_PER_PANEL)
    first, last = np.sort(np.sign(panels.scale) * [panels.start, panels.stop], axis=0)
    at = np.lexsort((first, panels.centre, panels.batch_index)).repeat(parts)[:, None]
    half, scale = (last - first)[at] / (2 * parts), abs(panels.scale[at])
    t = first[at] + half * (2 * (np.arange(len(at))[:, None] % parts) + 1 + rule.nodes)
    z, jacobian = panels.centre[at] + scale * np.sinh(t), scale * np.cosh(t) * half

    size, passed = groups.batch_shape[1], np.zeros(groups.batch_shape)
    for part in chunks(len(z), _POINTS_PER_PANEL * size, cells=2**18):
        nodes = panels.batch_index[at[part, 0]]
        densities = np.exp(_log_densities(groups[nodes], z[part])) * jacobian[part, :, None]
        panel_masses = rule.weights @ densities
        # The mass up to the end of each panel, from that of the panels of its own node.
        running = panel_masses.cumsum(axis=0)
        running += passed[nodes] - (running - panel_masses)[np.searchsorted(nodes, nodes)]
        np.add.at(passed, nodes, panel_masses)
        above = np.clip(1 - running[:, None] + rule.upper_integrals @ densities, 0, 1)
        masses = densities * (weights[nodes, None] * rule.weights)[..., None]
        yield masses.reshape(-1, size), above.reshape(-1, size)


def _add_poisson_binomial(table: Array, masses: Array, above: Array) -> None:
    """Add some points to the table, by inverting the Poisson binomial characteristic function.

    At each point, every group has `masses` and a probability of being `above`. The inversion is a
    discrete Fourier transform over the counts that are not negligible.
    """
    uncertainty = np.minimum(above.max(axis=0), 1 - above.min(axis=0))
    present = (uncertainty > _NEGLIGIBLE) | (masses.sum(axis=0) > _NEGLIGIBLE / 1000)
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
    # BLAS would share a matrix product this small among threads, and wait for them.
    spectra = np.vecdot(products.conj()[:, None], np.divide(masses.T, factors, out=factors))
    waves = np.exp(-1j * np.outer(angles, counts)) * (np.where(angles > 0, 2, 1) / period)[:, None]
    real_part = serial_matmul(np.r_[spectra.real, -spectra.imag].T, np.r_[waves.real, waves.imag])
    table[np.ix_(present, certain + counts)] += real_part
