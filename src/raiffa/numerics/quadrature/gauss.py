"""A fixed Gauss-Legendre grid over the effective support of a smooth density.

The nodes are Gauss-Legendre's in u, where x = centre + scale × sinh(u). The polynomial through them
gives the integral up to every node by one matrix product, and its last coefficients give its error.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.integrand import Integrand, evaluate
from raiffa.numerics.modes import local_modes
from raiffa.numerics.threads import serial_matmul

# The scale of the sinh map, in standard deviations, at which a normal density needs fewest nodes.
SCALE_IN_SDS = 3.5

MODE_CENTRED_NODES = 56
_MODE_CENTRED_DEPTH = 27.0
# An integrand whose mode takes longer to find is seldom one that the grid can serve.
_MODE_ITERATIONS = 8


class GaussLegendre(NamedTuple):
    """Nodes on [−1, 1], and the matrices that take values there to integrals and to their error.

    Row j of `upper_integrals` integrates from node j to 1. `checks` gives two Legendre coefficients
    at three quarters of the degree, and then the last two.
    """

    nodes: Array
    weights: Array
    upper_integrals: Array
    checks: Array

    def error(self, values: Array, analytic: bool = True, *, extrapolate: bool = False) -> Array:
        """For each column of values, the error in the integral of it times a smooth function.

        If the integrand is `analytic`, that is the size of the last coefficients. Those of a kink
        decay slowly and may hide under the rest, so otherwise it is thirty times as much.

        Gauss's rule is exact to twice the degree, so `extrapolate` continues the decay of the
        coefficients for half the degree again, by at most three digits. A faint, sharp feature can
        defeat that estimate: it is for callers that also check a total which they know.
        """
        sizes = np.abs(serial_matmul(self.checks, values), order="C")
        earlier, last = sizes[0] + sizes[1], sizes[2] + sizes[3]
        decay = np.fmax(np.fmin(last / earlier, 1.0) ** 2, 1e-3) if extrapolate else 1.0
        return np.asarray((decay if analytic else 30.0) * last)


class EffectiveSupport(NamedTuple):
    """The interval that holds all but `OUTSIDE_MASS` on each side, and the sinh map across it."""

    lower: Array
    centre: Array
    scale: Array
    upper: Array

    def shifted_to_steep_side(self) -> "EffectiveSupport":
        """The same interval, with its centre moved towards the side that needs more nodes."""
        lower, centre, scale, upper = self
        scale, asymmetry = 1.2 * scale, (2 * centre - lower - upper) / (upper - lower)
        return EffectiveSupport(lower, centre + scale * asymmetry, scale, upper)

    def grid(self, nodes: Array) -> tuple[Array, Array]:
        """The points for `nodes` on [−1, 1], which broadcast with the fields, and the Jacobian."""
        first = np.arcsinh((self.lower - self.centre) / self.scale)
        half = (np.arcsinh((self.upper - self.centre) / self.scale) - first) / 2
        # Without AVX-512, sinh and cosh take five times as long as one exponential.
        rising = np.exp((first + half) + half * nodes)
        falling, scale = 1 / rising, self.scale / 2
        return self.centre + scale * (rising - falling), (scale * half) * (rising + falling)


@cache
def gauss_legendre(size: int) -> GaussLegendre:
    """The rule of `size` nodes.

    >>> rule = gauss_legendre(8)
    >>> np.allclose(rule.upper_integrals @ (3 * rule.nodes**2), 1 - rule.nodes**3)
    True
    """
    from numpy.polynomial import legendre

    nodes, weights = legendre.leggauss(size)
    series = legendre.legvander(nodes, size - 1).T * weights * (np.arange(size)[:, None] + 0.5)
    upper_integrals = -legendre.legvander(nodes, size) @ legendre.legint(series, lbnd=1)
    checks = series[[size * 3 // 4 - 2, size * 3 // 4 - 1, -2, -1]] / size
    return GaussLegendre(nodes, weights, upper_integrals, checks)


def log_integral_about_mode(
    log_f: Integrand, breakpoints: Array, scales: Array, tolerance: float
) -> Array:
    """log ∫ exp(log_f) over the real line, by one Gauss grid that is centred on the mode.

    The integrand is analytic, and usually a product of factors that each peak at a breakpoint. The
    result is NaN unless the grid is seen to hold the whole integral, to within `tolerance`.
    """
    # The mode is sought from that of a product of normal factors.
    batch_index, narrowest = np.arange(len(scales)), scales.min(axis=1, keepdims=True)
    precisions = (narrowest / scales) ** 2
    precision = precisions.sum(axis=1, keepdims=True)
    start = (breakpoints * precisions).sum(axis=1, keepdims=True) / precision
    modes = local_modes(
        log_f, start, narrowest / np.sqrt(precision) / SCALE_IN_SDS, iterations=_MODE_ITERATIONS
    )
    mode, sd = modes.location, modes.factor[:, 0]

    # Where the log is concave, a secant from the mode overshoots the point of a given drop.
    reach = sd * np.array([-1, 1]) * np.sqrt(2 * _MODE_CENTRED_DEPTH)
    drop = modes.log_height[:, None] - evaluate(log_f, (mode + reach)[None], batch_index)
    ends = mode + reach * np.fmin(np.fmax(_MODE_CENTRED_DEPTH / drop, 1.0), 20.0)
    rule, (lower, upper) = gauss_legendre(MODE_CENTRED_NODES), np.hsplit(ends, 2)
    x, jacobian = EffectiveSupport(lower, mode, SCALE_IN_SDS * sd, upper).grid(rule.nodes)
    others = np.hstack([ends, breakpoints])
    both = evaluate(log_f, np.hstack([x, others])[None], batch_index)
    logs, other_logs = np.hsplit(both, [MODE_CENTRED_NODES])
    top = logs.max(axis=1, keepdims=True)
    values = np.exp(logs - top) * jacobian
    area = np.vecdot(values, rule.weights)

    # Any other mode is near a breakpoint, and may be as wide as its distance from this one.
    bounds = np.exp(other_logs - top) * np.maximum(abs(others - mode), scales.max(1)[:, None])
    missed = bounds.sum(axis=1, where=(others <= lower) | (others >= upper))
    is_accurate = rule.error(values.T) + missed < tolerance / 5 * area
    return np.where(is_accurate, top[:, 0] + np.log(area), np.nan)
