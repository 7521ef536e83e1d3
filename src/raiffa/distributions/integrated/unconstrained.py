"""Densities known only as functions, moved onto the whole real line to be integrated."""

from math import inf
from typing import Any

import numpy as np
from scipy.special import expit

from raiffa._typing import Array, Floats
from raiffa.distributions.core.transforms import Affine, Chain, Exp, Expit
from raiffa.distributions.integrated.numerical import normalise
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Integrand, log_integrate
from raiffa.numerics.smoothing import LocalPolynomial

_SEARCH = np.sinh(np.linspace(-6.3, 6.3, 64))
_ROWS_PER_CHUNK = 4096
_STRETCH = 0.1


class UnconstrainedDensity:
    """A flat batch of log densities of x as those of z: a logit, the log of a distance, or x.

    `log_f(x, rows)` is as in `numerics.quadrature`. Where |z| passes `farthest` or x would round
    to an end, the log density goes on as a straight line, which in x is a power law.
    """

    @quiet
    def __init__(
        self, log_f: Integrand, lower: Floats, upper: Floats, farthest: float = 300.0
    ) -> None:
        self.log_f = log_f
        self.lower, self.upper = lower, upper = np.broadcast_arrays(*np.atleast_1d(lower, upper))
        self.rows = np.arange(len(lower))[:, None]
        self.ends = bool(np.isfinite(lower).all()), bool(np.isfinite(upper).all())
        width = upper - lower if all(self.ends) else 1.0
        nearest = (
            np.log(np.where(np.isinf(end), 0, abs(end)) * 1e-9 / width) for end in (lower, upper)
        )
        left, right = (np.clip(each, -farthest, -8 if all(self.ends) else inf) for each in nearest)
        self.reach = (left, -right) if any(self.ends) else (lower, upper)

    @quiet
    def __call__(self, z: Array, rows: Array) -> Array:
        inside = np.clip(z, self.reach[0][rows], self.reach[1][rows])
        logs, beyond = self._exact(inside, rows), z - inside
        if beyond.any():
            side = np.sign(beyond)
            inner = inside - side
            # So near an end, the rounding of x would tilt the line unless it were allowed for.
            slip, inner_slip = self._slip(inside, side, rows), self._slip(inner, side, rows)
            last = logs + slip
            slope = (last - self._exact(inner, rows) - inner_slip) / (1 + inner_slip - slip)
            logs = np.where(
                (beyond == 0) | (logs == -inf), logs, last + slope * (abs(beyond) + slip)
            )
        return logs

    def _slip(self, z: Array, side: Array, rows: Array) -> Floats:
        """How much the log of the distance from the end on this side grows as x is rounded."""
        lower, upper = self.lower[rows], self.upper[rows]
        end = np.where(side < 0, lower, upper)
        gap = (upper - lower) * expit(-side * z) if all(self.ends) else np.exp(-side * z)
        return np.nan_to_num(np.log(abs(end - side * gap - end) / gap), posinf=0, neginf=0)

    def _exact(self, z: Array, rows: Array) -> Array:
        lower, upper = self.lower[rows], self.upper[rows]
        match self.ends:
            case True, True:
                gap = (upper - lower) * expit(-abs(z))
                x, stretch = np.where(z < 0, lower + gap, upper - gap), np.log(gap * expit(abs(z)))
            case True, False:
                x, stretch = lower + np.exp(z), z
            case False, True:
                x, stretch = upper - np.exp(-z), -z
            case _:
                x, stretch = z, 0 * z
        logs = self.log_f(x, rows) + stretch
        return np.where(logs < inf, logs, -inf)

    def back(self, shape: tuple[int, ...]) -> Chain:
        """The map from z to x, for a batch of this shape."""
        lower, upper = self.lower.reshape(shape), self.upper.reshape(shape)
        match self.ends:
            case True, True:
                return Chain(Expit(), Affine(upper - lower, lower))
            case True, False:
                return Chain(Exp(), Affine(1.0, lower))
            case False, True:
                return Chain(Affine(-1.0, 0.0), Exp(), Affine(-1.0, upper))
        return Chain()

    @quiet
    def is_integrable(self) -> Array:
        """Whether each density falls away at both ends faster than 1 / |z|."""
        ends = np.nan_to_num(np.stack(self.reach, axis=-1), posinf=1e6, neginf=-1e6)
        far = ends * 2 + [-10, 10]
        near, further = self(far, self.rows), self(2 * far, self.rows)
        return np.asarray(((further == -inf) | (further < near - 0.7)).all(axis=1))

    def peaks(self) -> tuple[Array, Array]:
        """Where each density is highest, and roughly how wide it is there."""
        grid = _SEARCH if any(self.ends) else np.sinh(_SEARCH)
        chunks = np.array_split(self.rows, len(self.rows) // _ROWS_PER_CHUNK + 1)
        centres, widths = np.hstack([peaks(self, grid, rows) for rows in chunks])
        return centres, widths

    @quiet
    def bulk(self) -> tuple[Array, Array]:
        """The mean and sd of the normal law that fits each peak, or `peaks` where none does."""
        centres, widths = self.peaks()
        left, top, right = self(centres[:, None] + np.outer(widths, [-0.5, 0, 0.5]), self.rows).T
        bend = 2 * top - left - right
        fits = (bend > 0) & (abs(right - left) <= bend) & (bend < inf)
        vertex = centres + widths * (right - left) / (4 * bend)
        return np.where(fits, vertex, centres), np.where(fits, widths / 2 / np.sqrt(bend), widths)

    def log_totals(self, tolerance: float) -> Array:
        centres, widths = self.bulk()
        log_f, hints = self._steadied(centres, widths), self._hints(centres, widths)
        return np.asarray(log_f.tops + log_integrate(log_f, *hints, tolerance=tolerance))

    def normalised(self, shape: tuple[int, ...], proper: Any = True) -> tuple[Any, Floats]:
        """The laws of z and the logs of their totals. An improper one gets a stand-in."""
        proper = np.broadcast_to(proper, len(self.rows))
        centres, widths = np.where(proper, self.bulk(), 1.0)
        steady = self._steadied(centres, widths)

        def log_f(z: Array, rows: Array) -> Array:
            logs = steady(z, rows)
            return logs if proper.all() else np.where(proper[rows], logs, -z * z)

        hints = (each.reshape(*shape, 2) for each in self._hints(centres, widths))
        law, log_totals = normalise(log_f, *hints)
        return law, log_totals + steady.tops.reshape(shape)

    def _steadied(self, centres: Array, widths: Array) -> LocalPolynomial:
        """A narrow peak comes of many rows, whose terms are far larger than their sum."""
        return LocalPolynomial(
            self, centres, _STRETCH, np.maximum(5 * widths, _STRETCH / 2), grain=1e-14
        )

    def _hints(self, centres: Array, widths: Array) -> tuple[Array, Array]:
        """The peak, and the middle of the line, where a kink or a second peak is most often."""
        return np.c_[centres, 0 * centres], np.c_[widths, 1 + 0 * widths]


@quiet
def peaks(log_f: Integrand, grid: Array, rows: Array) -> Array:
    """The place and the width of each row's highest point, by zooming in from a grid."""
    found, going = np.empty((2, len(rows))), np.arange(len(rows))
    grid = np.broadcast_to(grid, (len(rows), grid.shape[-1]))
    while going.size:
        heights = log_f(grid, rows[going])
        around = np.clip(heights.argmax(axis=1)[:, None] + [-1, 0, 1], 0, grid.shape[1] - 1)
        left, best, right = np.take_along_axis(grid, around, 1).T
        found[:, going] = best, np.maximum(right - left, 1e-300)
        drop = np.ptp(np.take_along_axis(heights, around, 1), axis=1)
        noise = 1e-14 * abs(heights.max(axis=1))
        is_coarse = (drop > 2 + noise) & (right - left > 1e-13 * abs(best) + 1e-100)
        going, grid = going[is_coarse], np.linspace(left, right, 13, axis=1)[is_coarse]
    return found
