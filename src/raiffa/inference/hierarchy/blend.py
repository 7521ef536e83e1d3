"""Some groups' posteriors: for each, a mixture over the nodes of a rule."""

from functools import cached_property
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.inference.hierarchy.plane import unresolved
from raiffa.inference.hierarchy.populations import Population
from raiffa.inference.hierarchy.rules import Rule
from raiffa.inference.hierarchy.sums import blocks
from raiffa.numerics.density_table import DensityTable
from raiffa.numerics.quadrature import integrate, log_integrate

TOLERANCE = 1e-8
_FEW, _MOST_SHARED_PANELS = 4, 64


class Blend:
    """The densities of z in the groups with statistics a and b.

    The components are of one exponential family. Expanded about a centre for each group, their
    log densities at any points are one matrix product. Groups that hardly differ need many nodes,
    but they can share a centre, and so their points, and then the sum over nodes is a product too.
    """

    def __init__(self, population: Population, rule: Rule, a: Array, b: Array) -> None:
        self.population, self._rule, self._a, self._b = population, rule, a[:, None], b[:, None]
        given = rule.m, rule.c, self._a, self._b
        modes, widths = population.peak(*given)
        # No double falls within a component so narrow.
        log_weights = np.where(widths > 1e-14 * abs(modes), rule.log_weights, -inf)
        sharpest = (log_weights - 2 * np.log(widths)).argmax(axis=1)
        self.centres = np.take_along_axis(modes, sharpest[:, None], 1)
        spreads = np.log(np.hypot(widths, modes - self.centres))
        self.scales = 2 * np.exp(spreads @ np.exp(rule.log_weights))[:, None]
        centre, scale = np.median(self.centres), np.median(self.scales)
        self._shares = len(a) > _FEW and bool(np.all(abs(self.centres - centre) < self.scales))
        if self._shares:
            self.centres[:], self.scales[:] = centre, scale

        self._offsets = log_weights - population.log_normaliser(*given)
        heights = population.log_density(self.centres, *given)
        terms = self._offsets + heights, *population.natural(self.centres, *given)
        self._terms = np.stack(np.broadcast_arrays(*terms), axis=-1)
        # The expansion must cancel the height of a narrow component that is far from the centre.
        errors = np.expm1(1e-15 * abs(heights)) + (modes - self.centres > population.reach)
        self._expands = not np.any(log_weights + np.log(errors) > np.log(TOLERANCE / 100))

    def log_density(self, z: Array, rows: Array) -> Floats:
        """At z of shape (panels, points), where `rows`, a column, has each panel's group."""
        logs = self._together(z, rows[:, 0]) if self._shares and self._expands else None
        logs = self._apart(z, rows[:, 0]) if logs is None else logs
        logs += self.population.log_tilt(z, self._a[rows, 0], self._b[rows, 0])
        return np.where(logs < inf, logs, -inf)

    def _together(self, z: Array, rows: Array) -> Array | None:
        """From the first group's components, if panels repeat and no sum can underflow.

        Another group's differ by a factor for each node, times a factor for each point.
        """
        _, first, panel = np.unique(z[:, 0] + 1j * z[:, -1], return_index=True, return_inverse=True)
        by_node = self._terms[..., 0] - self._terms[0, :, 0]
        repeats = len(first) <= min(len(z) / _FEW, _MOST_SHARED_PANELS)
        if not (repeats and abs(by_node).max() < 250 and np.array_equal(z[first][panel], z)):
            return None
        features = self._features(z[first], self.centres[0])
        table = self._terms[0] @ features
        top = table.max(axis=1)
        sums = np.exp(by_node) @ np.exp(np.maximum(table - top[:, None], -700.0))
        # The widest component's terms are the least, and so leave their differences exact.
        widest = self._terms[:, abs(self._terms[0, :, -1]).argmin(), 1:]
        by_point = np.vecmat((widest - widest[0])[rows], features[panel, 1:])
        return np.asarray(top[panel] + np.log(sums[panel, rows]) + by_point)

    def _apart(self, z: Array, rows: Array) -> Array:
        logs, components = np.empty(z.shape), self._expanded if self._expands else self._direct
        for part in blocks(len(z), z.shape[1] * len(self._rule.m), cells=2**16):
            table = components(z[part], rows[part])
            top = table.max(axis=1)
            table -= top[:, None]
            # Underflow is slow.
            np.exp(np.maximum(table, -700.0, out=table), out=table)
            logs[part] = top + np.log(table.sum(axis=1))
        return logs

    def _features(self, z: Array, centres: Array) -> Array:
        return np.stack([np.ones(z.shape), *self.population.features(centres, z - centres)], axis=1)

    def _expanded(self, z: Array, rows: Array) -> Floats:
        terms = self._terms[rows] if len(self._terms) > 1 else self._terms
        return terms @ self._features(z, self.centres[rows])

    def _direct(self, z: Array, rows: Array) -> Floats:
        m, c, _ = self._rule
        given = m[:, None], c[:, None], self._a[rows, None], self._b[rows, None]
        logs = self.population.log_density(*np.broadcast_arrays(z[:, None], *given))
        return self._offsets[rows, :, None] + logs

    @cached_property
    def table(self) -> DensityTable:
        endless = np.full(len(self.centres), inf)
        table = DensityTable(
            self.log_density,
            self.centres,
            self.scales,
            -endless,
            endless,
            tolerance=TOLERANCE,
            depth=35,
        )
        if not np.all(abs(table.log_total) < 20 * TOLERANCE):
            raise unresolved()
        return table

    def moments(self) -> Array:
        """The mean and the variance of θ in each group, by quadrature."""

        def about(centres: Array, power: int) -> Floats:
            def integrand(z: Array, rows: Array) -> Floats:
                density = np.exp(self.log_density(z, rows))
                return np.where(density > 0, density * (back(z) - centres[rows]) ** power, 0.0)

            return integrate(integrand, self.centres, self.scales, tolerance=TOLERANCE)

        back = self.population.back
        middles = back(self.centres[:, 0])
        means = middles + about(middles, 1)
        return np.array([means, about(means, 2)])

    def cgf(self, t: Array, rows: Array) -> Floats:
        """log E[exp(t z)], by quadrature."""

        def log_integrand(z: Array, at: Array) -> Floats:
            return self.log_density(z, rows[at]) + t[at] * z

        hints = self.centres[rows], self.scales[rows]
        return log_integrate(log_integrand, *hints, tolerance=TOLERANCE)
