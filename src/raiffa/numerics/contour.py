"""The density and the tail at 0 of S = Σ d G, for independent standard gammas G of shapes a.

The coefficients d have both signs. With the moment generating function M(s) = Π (1 − s d)^(−a), the
density is ∫ M ds / 2πi and P(S > 0) is ∫ M / s ds / 2πi. The contour runs upwards through the
saddle point, where nothing cancels. Each function takes arrays of shape (terms, sums).
"""

import numpy as np
from scipy.special import expit

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Attempt, log_integrate, refine
from raiffa.numerics.roots import solve
from raiffa.numerics.tolerances import NESTED_QUADRATURE

# The trapezoid rule in t on the upper half of a vertical contour, whose height is sinh(t).
_T, _STEP = np.linspace(0, 8.8, 81, retstep=True)
_HEIGHTS, _WEIGHTS = np.sinh(_T), _STEP * np.cosh(_T) * np.where(_T > 0, 1.0, 0.5)


@quiet
def log_density_at_zero(a: Array, d: Array) -> Floats:
    """The log density of S at 0, for Σ a > 1."""
    return _log_integral(a, d, np.ones((len(a), 1)), 1 - d / d.min(axis=0), 1 / d.min(axis=0))


@quiet
def log_positive(a: Array, d: Array) -> Floats:
    """log P(S > 0), to relative accuracy."""
    # 1 / s is one more factor, (0 − s × −1)^(−1).
    one = np.ones((1, a.shape[1]))
    b = np.r_[np.ones(len(a)), 0.0][:, None]
    return _log_integral(np.vstack([a, one]), np.vstack([d, -one]), b, b * one, 0.0)


def _log_integral(a: Array, d: Array, b: Array, at_left: Array, left_pole: Floats) -> Floats:
    """log ∫ Π (b − s d)^(−a) ds / 2πi, on a contour between `left_pole` and the next pole.

    The factors b − s d are `at_left` at the former. The saddle point is sought by v, the logit of
    its position between the poles, from which the factors follow without cancellation.
    """
    largest = d.max(axis=0)
    at_right = b - d / largest

    def factors(v: Array, which: Array | slice) -> Array:
        return np.asarray(expit(-v) * at_left[:, which] + expit(v) * at_right[:, which])

    def saddle_equation(v: Array, which: Array) -> tuple[Array, Array]:
        """The log ratio of the positive to the negative terms of the log integrand's derivative."""
        here = factors(v, which)
        terms = a[:, which] * d[:, which] / here
        slopes = terms * (at_left - at_right)[:, which] / here * expit(v) * expit(-v)
        is_up = terms > 0
        up, down = terms.sum(axis=0, where=is_up), terms.sum(axis=0, where=~is_up)
        slope = slopes.sum(axis=0, where=is_up) / up - slopes.sum(axis=0, where=~is_up) / down
        return np.log(up / -down), slope

    start = np.log((1 / np.sqrt((a * d * d).sum(axis=0)) - left_pole) * largest)
    v = np.asarray(solve(saddle_equation, start, args=[np.arange(largest.size)], tolerance=1e-9))
    here, saddle = factors(v, slice(None)), expit(-v) * left_pole + expit(v) / largest
    log_factors = np.where((b == 1) & (abs(saddle * d) < 0.5), np.log1p(-saddle * d), np.log(here))
    # Along the contour, the integrand is Π (1 − iye)^(−a) times its value at the saddle point.
    sd = np.sqrt((a * (d / here) ** 2).sum(axis=0))
    e = d / here / sd
    attempts = (
        Attempt(lambda which: _along_vertical(a[:, which], e[:, which]), 8 * len(a) * len(_T)),
        Attempt(lambda which: _along_steepest_descent(a[:, which], e[:, which]), 1),
    )
    log_area = refine(attempts, largest.size)
    return np.asarray(log_area - np.log(np.pi * sd) - (a * log_factors).sum(axis=0))


def _along_vertical(a: Array, e: Array) -> Array:
    """log ∫ Re Π (1 − iye)^(−a) dy over y > 0, or NaN where it oscillates or decays too slowly."""
    slopes = e[..., None] * _HEIGHTS
    modulus = np.exp(-0.5 * np.einsum("kp,kpn->pn", a, np.log1p(slopes * slopes))) * _WEIGHTS
    terms = modulus * np.cos(np.einsum("kp,kpn->pn", a, np.arctan(slopes)))
    total = terms.sum(axis=1)
    error = abs(total - 2 * terms[:, ::2].sum(axis=1)) + 1e4 * modulus[:, -1]
    return np.where(error < 2 * NESTED_QUADRATURE * total, np.log(total), np.nan)


def _along_steepest_descent(a: Array, e: Array) -> Array:
    """The same integral along the path x(y) + iy on which the integrand is real and positive."""

    def phase(x: Array, y: Array, which: Array) -> tuple[Array, Array]:
        """The argument of the integrand at x + iy, which is 0 on the path, and its slope in x."""
        real, imaginary = 1 - x * e[:, which], y * e[:, which]
        slope = e[:, which] * imaginary / (real * real + imaginary * imaginary)
        angles = np.arctan2(imaginary, real)
        return (a[:, which] * angles).sum(axis=0), (a[:, which] * slope).sum(axis=0)

    def log_integrand(y: Array, which: Array) -> Array:
        x = solve(phase, 0.0, args=[y, which], scale=y + 0.01, tolerance=1e-7)
        p, q = x * e[:, which], y * e[:, which]
        excess = p * (p - 2) + q * q
        logs = np.where(abs(excess) < 0.5, np.log1p(excess) / 2, np.log(np.hypot(1 - p, q)))
        return np.asarray(-(a[:, which] * logs).sum(axis=0))

    return np.asarray(log_integrate(log_integrand, np.zeros((a.shape[1], 1)), 1.0, lower=0.0))
