"""Log densities whose terms are so large that their rounding would keep a quadrature unsettled."""

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Integrand

ULP = np.finfo(float).eps
LARGE_LOG = 1e4  # From here on, the rounding of a log density is worth removing.
_DEGREE = 12
_NODES = np.cos(np.linspace(0, np.pi, 2 * _DEGREE + 1))


class LocalPolynomial:
    """`log_f` less a constant for each row, in `tops`, with a polynomial about each centre.

    One that is fitted over a stretch far wider than a peak has almost none of the rounding error.
    Stretches fall from `longest` until `log_f` is smooth on one, bar the rounding of its values and
    of x, which is known to within `grain`. A row with none as long as `shortest` is left as it is.
    """

    @quiet
    def __init__(
        self, log_f: Integrand, centres: Array, longest: Floats, shortest: Floats, grain: Floats
    ) -> None:
        self.log_f, self.centres = log_f, centres
        self.tops, self._stretches = np.zeros((2, len(centres)))
        self._polynomials = np.zeros((_DEGREE, len(centres)))
        stretches, shortest, grain, _ = np.broadcast_arrays(longest, shortest, grain, centres)
        while (rows := np.flatnonzero((stretches > shortest) & (self._stretches == 0))).size:
            self._fit(rows, stretches[rows], grain[rows])
            stretches = np.nan_to_num(stretches) / 3

    def _fit(self, rows: Array, stretches: Array, grain: Array) -> None:
        """Keep the polynomials of those rows that are smooth."""
        logs = self.log_f(self.centres[rows, None] + np.outer(stretches, _NODES), rows[:, None])
        middle, powers = logs[:, _DEGREE], np.vander(_NODES, _DEGREE + 1)
        rises = logs - middle[:, None]
        fitted = rises @ (inverse := np.linalg.pinv(powers).T)
        fitted += (rises - fitted @ powers.T) @ inverse  # Powers are ill-conditioned.
        rounding = 1e-13 * abs(middle) + np.ptp(rises, axis=1) * (1e-13 + 16 * grain / stretches)
        # If two degrees fewer would do, then what the polynomial leaves out is far below rounding.
        lesser = powers[:, 2:]
        smooth = abs(rises @ (lesser @ np.linalg.pinv(lesser)) - rises).max(axis=1) < rounding
        rows = rows[smooth]
        self.tops[rows], self._stretches[rows] = middle[smooth], stretches[smooth]
        self._polynomials[:, rows] = fitted[smooth, :-1].T

    def __call__(self, x: Array, rows: Array) -> Array:
        logs = self.log_f(x, rows) - self.tops[rows]
        return self.mend(logs, x - self.centres[rows], rows) if self._stretches.any() else logs

    @quiet
    def mend(self, logs: Array, offsets: Array, rows: Array) -> Array:
        """`logs`, with the polynomial in its place at offsets from the centre within a stretch."""
        u, near = offsets / self._stretches[rows], np.zeros(offsets.shape)
        for coefficients in self._polynomials:
            near = (near + coefficients[rows]) * u
        return np.where(abs(u) < 1, near, logs)
