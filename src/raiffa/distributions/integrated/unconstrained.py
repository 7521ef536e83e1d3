"""Densities that are known only as functions, moved to the unconstrained scale to be integrated."""

from math import inf

import numpy as np
from scipy.special import expit

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.transforms import Chain, from_unconstrained
from raiffa.distributions.integrated.numerical import normalise
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.modes import best_start, find_modes
from raiffa.numerics.quadrature import Integrand, log_integrate
from raiffa.numerics.smoothing import LocalPolynomial

_SEARCH_GRID = np.sinh(np.linspace(-6.3, 6.3, 64))
_SMOOTHING_RADIUS = 0.1


class UnconstrainedDensity:
    """A flat batch of log densities of x on an interval, as log densities of z on the real line.

    z is a logit, the log of a distance or x itself, as in `from_unconstrained`. `log_f` and this
    object are called as `numerics.integrand` says. The formula is used for z in `exact_range`.
    Beyond it, where |z| passes `farthest` or x would round to an end, the log density is continued
    as a straight line, which is a power law in x.
    """

    @quiet
    def __init__(
        self, log_f: Integrand, lower: Floats, upper: Floats, farthest: float = 300.0
    ) -> None:
        self.log_f = log_f
        self.lower, self.upper = lower, upper = np.broadcast_arrays(*np.atleast_1d(lower, upper))
        self.batch_index = np.arange(len(lower))[:, None]
        self.is_bounded = bool(np.isfinite(lower).all()), bool(np.isfinite(upper).all())
        # x keeps enough digits until its distance from an end is 1e-9 of the size of that end.
        width, nearest = (upper - lower, -8) if all(self.is_bounded) else (1.0, inf)
        left, right = (
            np.clip(np.log(np.where(np.isinf(end), 0, abs(end)) * 1e-9 / width), -farthest, nearest)
            for end in (lower, upper)
        )
        self.exact_range = (left, -right) if any(self.is_bounded) else (lower, upper)

    @quiet
    def __call__(self, z: Array, batch_index: Array) -> Array:
        """The log density of z: by the formula in `exact_range`, and along a line beyond it."""
        edge = np.clip(z, self.exact_range[0][batch_index], self.exact_range[1][batch_index])
        logs, beyond = self._by_formula(edge, batch_index), z - edge
        if not beyond.any():
            return logs
        side = np.sign(beyond)
        # So near an end, the rounding of x would tilt the line unless it were allowed for.
        shift, inner_shift = (self._rounding(at, side, batch_index) for at in (edge, edge - side))
        last, inner = logs + shift, self._by_formula(edge - side, batch_index) + inner_shift
        slope = (last - inner) / (1 + inner_shift - shift)
        return np.where((beyond == 0) | (logs == -inf), logs, last + slope * (abs(beyond) + shift))

    def _rounding(self, z: Array, side: Array, batch_index: Array) -> Array:
        """How much the log of the distance from the end on this side grows as x is rounded."""
        lower, upper = self.lower[batch_index], self.upper[batch_index]
        end = np.where(side < 0, lower, upper)
        gap = (upper - lower) * expit(-side * z) if all(self.is_bounded) else np.exp(-side * z)
        rounded_gap = abs(end - side * gap - end)
        return np.asarray(np.nan_to_num(np.log(rounded_gap / gap), posinf=0, neginf=0))

    def _by_formula(self, z: Array, batch_index: Array) -> Array:
        """log_f(x) + log dx/dz, where an undefined or infinite value counts as zero density."""
        lower, upper = self.lower[batch_index], self.upper[batch_index]
        transform = from_unconstrained(lower, upper)
        if all(self.is_bounded):
            # Measured from the nearer end, x keeps its digits even where that end is 0.
            gap = (upper - lower) * expit(-abs(z))
            x: Floats = np.where(z < 0, lower + gap, upper - gap)
        else:
            x = transform(z)
        logs = self.log_f(np.asarray(x), batch_index) + transform.log_jacobian(z)
        return np.where(logs < inf, logs, -inf)

    def transform(self, shape: Shape) -> Chain:
        """The transform from z to x, for a batch of this shape."""
        return from_unconstrained(self.lower.reshape(shape), self.upper.reshape(shape))

    @quiet
    def is_integrable(self) -> Array:
        """Whether each density decays at both ends faster than 1 / |z|."""
        ends = np.nan_to_num(np.stack(self.exact_range, axis=-1), posinf=1e6, neginf=-1e6)
        far = ends * 2 + [-10, 10]
        near, further = self(far, self.batch_index), self(2 * far, self.batch_index)
        return np.asarray(((further == -inf) | (further < near - 0.7)).all(axis=1))

    @quiet
    def modes(self) -> tuple[Array, Array]:
        """The mean and the sd of the normal approximation to each density of z.

        One that has no mode gets the highest point that was found, and the last step to it.
        """

        def within_range(z: Array, batch_index: Array) -> Array:
            # Beyond the exact range the log density is a straight line, which has no mode.
            first, last = (end[batch_index] for end in self.exact_range)
            inside = np.clip(z, first, last)
            return np.where(z == inside, self(inside, batch_index), -inf)

        grid = _SEARCH_GRID if any(self.is_bounded) else np.sinh(_SEARCH_GRID)
        start, spacing = best_start(within_range, grid, len(self.lower))
        modes = find_modes(within_range, start, spacing)
        found = modes.location[:, 0], modes.factor[:, 0, 0]
        mean, sd = np.where(
            modes.converged | any(self.is_bounded), found, (start[:, 0], spacing[:, 0])
        )
        return mean, sd

    def log_totals(self, tolerance: float) -> Array:
        """The log of each integral, to a relative `tolerance`."""
        modes, sds = self.modes()
        log_f = self._smoothed(modes, sds)
        log_totals = log_integrate(log_f, *_breakpoints(modes, sds), tolerance=tolerance)
        return np.asarray(log_f.log_constant + log_totals)

    def normalised(self, shape: Shape, proper: Flags = True) -> tuple[Continuous, Floats]:
        """The distributions of z, and the logs of the integrals. An improper one is made normal."""
        is_proper = np.broadcast_to(proper, len(self.lower))
        modes, sds = np.where(is_proper, self.modes(), 1.0)
        smoothed = self._smoothed(modes, sds)

        def log_f(z: Array, batch_index: Array) -> Array:
            logs = smoothed(z, batch_index)
            return logs if is_proper.all() else np.where(is_proper[batch_index], logs, -z * z)

        breakpoints, scales = (each.reshape(*shape, 2) for each in _breakpoints(modes, sds))
        distribution, log_totals = normalise(log_f, breakpoints, scales)
        return distribution, log_totals + smoothed.log_constant.reshape(shape)

    def _smoothed(self, modes: Array, sds: Array) -> LocalPolynomial:
        """The log density, with its rounding noise smoothed away about each mode.

        A narrow peak comes from many rows, whose terms are far larger than their sum.
        """
        min_radius = np.maximum(5 * sds, _SMOOTHING_RADIUS / 2)
        return LocalPolynomial(self, modes, _SMOOTHING_RADIUS, min_radius, rounding=1e-14)


def _breakpoints(modes: Array, sds: Array) -> tuple[Array, Array]:
    """The mode and z = 0, where a kink or a second mode most often is, and their scales."""
    return np.c_[modes, np.zeros_like(modes)], np.c_[2 * sds, np.ones_like(sds)]
