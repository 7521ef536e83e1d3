"""P(X ≤ g(z, Y)) on a fixed Gauss grid over Y, which serves every z.

By parts, the probability is F(g(z, y₀)) + ∫ f(g(z, y)) ∂g/∂y P(Y > y) dy, where F and f are the cdf
and density of X, and y₀ is where the grid starts. So it takes densities, which are cheap, and just
two values of F. The second checks that the grid has seen all of f.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.breakpoints import valid_breakpoints
from raiffa.distributions.contrasts.common_support import CommonSupport, Restriction
from raiffa.distributions.contrasts.grid_densities import density_on_grid, write_density
from raiffa.distributions.contrasts.operand import Operand
from raiffa.numerics.quadrature.gauss import EffectiveSupport, gauss_legendre
from raiffa.numerics.threads import serial_matmul
from raiffa.numerics.tolerances import OUTSIDE_MASS

# A density that goes on past an end of a common support falls as exp(−|s|) towards that end, so a
# grid that reaches this far in s leaves out less than `OUTSIDE_MASS`.
_REACH_TO_END = 28.0


class CdfWithError(NamedTuple):
    """A cdf at some points, its derivative, and a bound on the absolute error of the cdf."""

    cdf: Array
    pdf: Array
    error: Array


# From flat points, and the member of the batch at each, to the estimate there.
GridCdf: TypeAlias = Callable[[Array, Array], CdfWithError]
# From (z, y) to g, ∂g/∂y and ∂g/∂z.
Boundary: TypeAlias = Callable[[Array, Array], tuple[Array, Floats, Floats]]


class Convolution:
    """A `GridCdf` with `size` nodes over Y, for a flat batch.

    The grid spans the effective support of Y, or an `interval` of it that is known to hold `mass`.
    """

    def __init__(
        self,
        x: Operand,
        y: Operand,
        boundary: Boundary,
        size: int,
        interval: EffectiveSupport | None = None,
        mass: Floats = 1.0,
    ) -> None:
        self._x, self._is_analytic, self._boundary = x.distribution, x.is_analytic, boundary
        least, _, _, most = x.effective_support
        self._x_ends = np.stack([x.transform(least), x.transform(most)], axis=-1)
        self._rule = rule = gauss_legendre(size)
        interval = interval or y.effective_support.shifted_to_steep_side()
        interval, y = EffectiveSupport(*(field[:, None] for field in interval)), y[:, None]
        t, jacobian = interval.grid(rule.nodes)
        density = np.empty(t.shape)
        write_density(y.unconstrained, interval.centre, t - interval.centre, jacobian, density)
        self._y = np.asarray(y.transform(t))
        self._y_ends = np.asarray(y.transform(np.hstack([interval.lower, interval.upper])))
        self._dy = np.exp(y.transform.log_jacobian(t)) * jacobian
        self._weighted_sf = serial_matmul(rule.upper_integrals * rule.weights[:, None], density.T).T
        self._weighted_pdf = density * rule.weights
        self.mass = np.vecdot(density, rule.weights)
        self._error = rule.error(density.T, y.is_analytic, extrapolate=True)
        self._error += 2 * OUTSIDE_MASS + abs(self.mass - mass)

    def __call__(self, z: Array, batch_index: Array) -> CdfWithError:
        """P(X ≤ g(z, Y), and Y is within the grid), its derivative in z, and its error."""
        tables = (
            self._y,
            self._dy,
            self._weighted_pdf,
            self._weighted_sf,
            self._y_ends,
            self._x_ends,
        )
        y, dy, weighted_pdf, weighted_sf, y_ends, x_ends = (t.take(batch_index, 0) for t in tables)
        d, z = self._x[batch_index[:, None]], z[:, None]
        (x, dx_dy, dx_dz), (ends, _, _) = self._boundary(z, y), self._boundary(z, y_ends)
        # The cdf is the most expensive step, and outside the effective support of X it is known.
        ends = np.where(ends < x_ends[:, :1], -inf, np.where(ends > x_ends[:, 1:], inf, ends))
        first, last = np.transpose(d.cdf(ends))
        density, integrand = density_on_grid(d, x), dy
        integrand *= dx_dy
        integrand *= density
        missed = abs(np.vecdot(integrand, self._rule.weights) - (last - first))
        truncation = self._rule.error(integrand.T, self._is_analytic, extrapolate=True)
        # A distribution that is narrow beside its distance from 0 moves when its nodes are rounded.
        mean_density = np.vecdot(density, weighted_pdf)
        rounding = 2e-16 * abs(x[:, x.shape[1] // 2]) * mean_density
        return CdfWithError(
            first * self.mass[batch_index] + np.vecdot(integrand, weighted_sf),
            np.vecdot(density * dx_dz, weighted_pdf) if np.ndim(dx_dz) else mean_density * dx_dz,
            self._error[batch_index] + 3 * missed + truncation + rounding,
        )


def convolve_on_common_support(
    support: CommonSupport, x: Restriction, y: Restriction, size: int
) -> CdfWithError:
    """P(X ≤ Y) and the density of X − Y at 0, for a flat batch, by the same integration by parts.

    Each member gets its own grid on the common support, where the end of a support is no kink.
    """
    rule, is_analytic = gauss_legendre(size), x.operand.is_analytic and y.operand.is_analytic
    centres, scales = valid_breakpoints(
        *np.hstack([x.breakpoints(support), y.breakpoints(support)])
    )
    centre, scale = centres.mean(axis=1), scales.min(axis=1)
    ends = np.array([x.effective_ends(support), y.effective_ends(support)])
    ends = np.where(np.isnan(ends), centre + np.array([[-_REACH_TO_END], [_REACH_TO_END]]), ends)
    lower, upper = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
    s, jacobian = EffectiveSupport(lower, centre, scale, upper).grid(rule.nodes[:, None])
    point, start, stop = support.point(s), support.point(lower), support.point(upper)
    log_x, log_y = x.log_density(point), y.log_density(point)
    x_density, y_density = np.exp(log_x) * jacobian, np.exp(log_y) * jacobian
    x_cdf_start, x_cdf_stop = (np.exp(x.log_tail(end, upper=False)) for end in (start, stop))
    y_sf_start, y_sf_stop = (np.exp(y.log_tail(end, upper=True)) for end in (start, stop))

    missed = abs(rule.weights @ x_density - (x_cdf_stop - x_cdf_start))
    missed += abs(rule.weights @ y_density - (y_sf_start - y_sf_stop))
    truncation = sum(rule.error(f, is_analytic, extrapolate=True) for f in (x_density, y_density))
    # Past either end of the grid, one distribution or the other must have no mass left.
    outside = x_cdf_start * (1 - y_sf_start) + (1 - x_cdf_stop) * y_sf_stop
    y_sf = y_sf_stop + serial_matmul(rule.upper_integrals, y_density)
    # Farther out than this, the sum of the logs is lost in rounding, and so is the mass.
    log_product = np.where(abs(s) < 1e12, log_x + log_y - point.log_jacobian, -inf)
    return CdfWithError(
        x_cdf_start + rule.weights @ (x_density * y_sf),
        rule.weights @ (np.exp(log_product) * jacobian),
        truncation + 3 * missed + outside,
    )
