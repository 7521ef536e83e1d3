"""The quick way to P(X ≤ g(z, Y)): one fixed set of nodes over the bulk of Y serves every z.

By parts, the probability is F(g(z, y₀)) + ∫ f(g(z, y)) ∂g/∂y P(Y > y) dy, where F and f are those
of X and y₀ is where the nodes start. So it takes densities, which are cheap, and just two values
of F: the second shows whether the nodes have seen all of f.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.common_support import Operand, View, Window, usable
from raiffa.distributions.contrasts.grid_densities import density, write_weighted
from raiffa.numerics.quadrature.gauss import EffectiveSupport, gauss_legendre
from raiffa.numerics.threads import serial_matmul
from raiffa.numerics.tolerances import OUTSIDE_MASS

# From (z, y) to g, ∂g/∂y and ∂g/∂z.
Boundary: TypeAlias = Callable[[Array, Array], tuple[Floats, Floats, Floats]]
# From points, and the member of the batch at each, to the cdf, the density and the cdf's error.
Estimator: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array]]

_REACH, _ROUNDING = 28.0, 2e-16


class Sweep:
    """Nodes over Y for a flat batch: across its bulk, or a `stretch` of it of known `mass`."""

    def __init__(
        self,
        x: Operand,
        y: Operand,
        boundary: Boundary,
        size: int,
        stretch: EffectiveSupport | None = None,
        mass: Floats = 1.0,
    ) -> None:
        self._x, self._boundary, self._rule = x.law, boundary, gauss_legendre(size)
        self._analytic = x.is_analytic
        nodes, weights, remaining, _ = self._rule
        stretch, y = (
            EffectiveSupport(
                *(field[:, None] for field in stretch or y.bulk.shifted_to_steep_side())
            ),
            y[:, None],
        )
        (t, slope), line, back = stretch.grid(nodes), y.line, y.back
        heights = np.empty(t.shape)
        write_weighted(line, stretch.centre, t - stretch.centre, slope, heights)
        self._y, self._ends = back(t), back(np.hstack(stretch[::3]))
        self._dy = np.exp(back.log_jacobian(t)) * slope
        self._beyond, self._masses = (
            serial_matmul(remaining, heights.T).T * weights,
            heights * weights,
        )
        self.mass = np.vecdot(heights, weights)
        self._error = self._rule.error(heights.T, y.is_analytic, extrapolate=True)
        self._error += OUTSIDE_MASS + abs(self.mass - mass)

    def __call__(self, z: Array, rows: Array) -> tuple[Array, Array, Array]:
        """P(X ≤ g(z, Y), and Y within the nodes), its slope in z, and its error."""
        law, z = self._x[rows[:, None]], z[:, None]
        x, along_y, along_z = self._boundary(z, self._y[rows])
        first, last = law.cdf(self._boundary(z, self._ends[rows])[0]).T
        heights = density(law, x)
        rise = heights * (along_y * self._dy[rows])
        unseen = abs(np.vecdot(rise, self._rule.weights) - (last - first))
        rough = self._rule.error(rise.T, self._analytic, extrapolate=True)
        # Far from 0 beside its width, as near 1, a law moves when its nodes are rounded.
        masses = self._masses[rows]
        rounding = _ROUNDING * abs(x[:, x.shape[1] // 2]) * np.vecdot(heights, masses)
        return (
            first * self.mass[rows] + np.vecdot(rise, self._beyond[rows]),
            np.vecdot(heights * along_z, masses),
            self._error[rows] + 3 * unseen + rough + rounding,
        )


def sweep_window(
    window: Window, x: View, y: View, size: int, analytic: bool
) -> tuple[Array, Array, Array]:
    """P(X ≤ Y), the density of X − Y at 0, and the former's error, for a flat batch of views.

    The same by nodes on the line of each window, where the end of a support is no kink.
    """
    nodes, weights, remaining, _ = spectral = gauss_legendre(size)
    centres, scales = usable(*np.hstack([x.hints(window), y.hints(window)]))
    centre, scale = centres.mean(axis=1), scales.min(axis=1)
    # A density that goes on past an end of the window falls as exp(−|s|) towards it.
    ends = np.array([x.reach(window), y.reach(window)])
    ends = np.where(np.isnan(ends), centre + np.array([[-_REACH], [_REACH]]), ends)
    lower, upper = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
    s, slope = EffectiveSupport(lower, centre, scale, upper).grid(nodes[:, None])
    point, start, stop = window.point(s), window.point(lower), window.point(upper)
    logs = x.log_density(point), y.log_density(point)
    rise, heights = (np.exp(each) * slope for each in logs)
    (first, last), (before, after) = (
        [np.exp(view.log_tail(end, view is y)) for end in (start, stop)] for view in (x, y)
    )
    unseen = abs(weights @ rise - (last - first)) + abs(weights @ heights - (before - after))
    rough = sum(spectral.error(each, analytic, extrapolate=True) for each in (rise, heights))
    # Past either end, one law or the other must have nothing left.
    outside = first * (1 - before) + (1 - last) * after
    return (
        first + weights @ (rise * (after + serial_matmul(remaining, heights))),
        weights @ (np.exp(sum(logs) - point.log_slope) * slope),
        rough + 3 * unseen + outside,
    )
