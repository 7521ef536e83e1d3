"""Independent draws from a density on a grid, by rejection sampling.

The envelope is constant on each cell of a grid that resolves the density, at a little above the
cell's highest corner. If a proposal shows that to be too low, it is raised and the draws start
again (Caffo, Booth and Davison, 2002).
"""

from functools import reduce

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Generator
from raiffa.errors import AccuracyError
from raiffa.inference.grid.density.joint import JointDensity, Standardised
from raiffa.numerics.integrand import evaluate_or_zero
from raiffa.numerics.quadrature import SinhTrapezoid
from raiffa.numerics.quadrature.trapezoid import NOT_CONVERGED
from raiffa.numerics.ragged import runs

# The grid need only show where the mass is, so a kink does not hold it up.
_TOLERANCE = 1e-3
# How far above the corners the log of the envelope starts, and the furthest that it is raised.
_MARGIN, _LARGEST_MARGIN = 0.25, 6.0
_MOST_PROPOSALS = 2**20


def draw(density: JointDensity, groups: Array, rng: Generator) -> list[Array]:
    """The coordinates of one draw from each of `groups`, which may repeat."""
    distinct, places = np.unique(groups, return_inverse=True)
    draws = np.empty((len(density.names), groups.size))
    if groups.size:
        standard = Standardised(density, distinct)
        rule = SinhTrapezoid.around(standard.log_f, *standard.starts)
        _, sizes = rule.converge(standard.log_f, tolerance=_TOLERANCE)
        for member, positions in runs(places.ravel()):
            w = _Envelope(standard, rule, member, sizes[member]).draw(len(positions), rng)
            draws[:, positions] = standard.coordinates(list(w), np.array(member))
    return list(draws.reshape(len(draws), *groups.shape))


class _Envelope:
    """For one member, the cells between the nodes of a rule, which are boxes once unsheared."""

    def __init__(self, standard: Standardised, rule: SinhTrapezoid, member: int, size: int) -> None:
        self.log_f, self.index = standard.log_f, np.array([member])
        self.centre, self.factor = rule.centre[member, :, None], rule.factor[member]
        points, dimensions = rule.grid(lambda *_: 0.0, size, self.index).points, len(self.factor)
        diagonal = points[:, 0, :: (size**dimensions - 1) // (size - 1)]
        self.edges = np.linalg.solve(self.factor, diagonal - self.centre)
        logs = evaluate_or_zero(self.log_f, points, self.index).reshape([size] * dimensions)
        for _ in range(dimensions):
            logs = np.moveaxis(np.maximum(logs[1:], logs[:-1]), 0, -1)
        self.log_bounds = logs
        volumes = reduce(np.multiply.outer, np.diff(self.edges))
        self.cumulative = (volumes * np.exp(logs - logs.max())).cumsum()

    def draw(self, count: int, rng: Generator) -> Array:
        margin, accepted = _MARGIN, list[Array]()
        while (missing := count - sum(part.shape[1] for part in accepted)) > 0:
            wanted = int(missing * np.exp(margin) * 1.5 ** len(self.factor)) + 100
            points, log_ratios = self._propose(min(wanted, _MOST_PROPOSALS), rng)
            if log_ratios.max() <= margin:
                accepted.append(
                    points[:, rng.exponential(size=len(log_ratios)) > margin - log_ratios]
                )
            elif (margin := log_ratios.max() + _MARGIN) < _LARGEST_MARGIN:
                accepted = []
            else:
                raise AccuracyError(NOT_CONVERGED)
        return np.hstack(accepted)[:, :count]

    def _propose(self, count: int, rng: Generator) -> tuple[Array, Array]:
        """Draws from the envelope, and the log of the density over that of their cells' corners."""
        flat = self.cumulative.searchsorted(self.cumulative[-1] * rng.random(count), side="right")
        cells = np.array(np.unravel_index(flat, self.log_bounds.shape))
        lower, upper = (np.take_along_axis(self.edges, cells + side, 1) for side in (0, 1))
        points = self.centre + self.factor @ rng.uniform(lower, upper)
        logs = evaluate_or_zero(self.log_f, points[:, None], self.index)[0]
        return points, logs - self.log_bounds.flat[flat]
