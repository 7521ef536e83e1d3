"""Local polynomial smoothing of log densities whose rounding would keep a quadrature unconverged.

With many rows, a log density near its mode is a small sum of very large terms. A polynomial that is
fitted by least squares over an interval far wider than the peak has almost none of their rounding.
"""

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics import chebyshev
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import Integrand

ULP = np.finfo(float).eps
LARGE_LOG = 1e4  # From this size on, the rounding of a log density is worth removing.
_DEGREE = 12


class LocalPolynomial:
    """`log_f` less a `log_constant` for each member, with a polynomial in its place near a centre.

    The radius of that neighbourhood is divided by three from `max_radius` until `log_f` is smooth
    across it, apart from the rounding of its values and the `rounding` of x. A member that has no
    such radius above `min_radius` is left as it is.
    """

    @quiet
    def __init__(
        self,
        log_f: Integrand,
        centres: Array,
        max_radius: Floats,
        min_radius: Floats,
        rounding: Floats,
    ) -> None:
        self.log_f, self.centres = log_f, centres
        self.log_constant, self._radius = np.zeros((2, len(centres)))
        self._coefficients = np.zeros((_DEGREE, len(centres)))
        radius, least, errors, _ = np.broadcast_arrays(max_radius, min_radius, rounding, centres)
        while (members := np.flatnonzero((radius > least) & (self._radius == 0))).size:
            self._fit(members, radius[members], errors[members])
            radius = np.nan_to_num(radius) / 3

    def _fit(self, members: Array, radius: Array, rounding: Array) -> None:
        """Fit a polynomial to each of these members, and keep those that fit."""
        nodes = chebyshev.nodes(2 * _DEGREE + 1)
        x = self.centres[members, None] + np.outer(radius, nodes)
        logs, powers = np.asarray(self.log_f(x, members[:, None])), np.vander(nodes, _DEGREE + 1)
        middle = logs[:, _DEGREE]
        changes = logs - middle[:, None]
        fitted = changes @ (inverse := np.linalg.pinv(powers).T)
        fitted += (changes - fitted @ powers.T) @ inverse  # Powers are ill-conditioned, so refine.
        noise = 1e-13 * abs(middle) + np.ptp(changes, axis=1) * (1e-13 + 16 * rounding / radius)
        # If two degrees fewer would do, then what the polynomial leaves out is far below the noise.
        fewer = powers[:, 2:]
        fits = abs(changes @ (fewer @ np.linalg.pinv(fewer)) - changes).max(axis=1) < noise
        members = members[fits]
        self.log_constant[members], self._radius[members] = middle[fits], radius[fits]
        self._coefficients[:, members] = fitted[fits, :-1].T

    def __call__(self, x: Array, batch_index: Array) -> Array:
        logs = np.asarray(self.log_f(x, batch_index) - self.log_constant[batch_index])
        if not self._radius.any():
            return logs
        return self.replace_near_centre(logs, x - self.centres[batch_index], batch_index)

    @quiet
    def replace_near_centre(self, logs: Array, offsets: Array, batch_index: Array) -> Array:
        """`logs`, with the polynomial wherever the offset from the centre is within the radius."""
        u, polynomial = offsets / self._radius[batch_index], np.zeros(offsets.shape)
        for coefficients in self._coefficients:
            polynomial = (polynomial + coefficients[batch_index]) * u
        return np.where(abs(u) < 1, polynomial, logs)
