"""The Gauss grid of `gauss`, in several pieces where an integrand has features far apart.

The logit of a rate after no successes has a cliff a unit wide, and a tail that may be thousands
long with other features in it. One sinh map cannot resolve them all.
"""

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.quadrature.gauss import EffectiveSupport, gauss_legendre
from raiffa.numerics.ragged import Ragged
from raiffa.numerics.threads import serial_matmul


class PiecewiseGauss:
    """For each member of a batch, `size` nodes about each feature between `lower` and `upper`.

    `centres` and `scales` have the shape (features, members). A feature needs no piece of its own
    if a sharper one lies within twice its scale. Values are given at [node, ..., piece], already
    multiplied by the `jacobian`.

    Attributes:
        member, centre: those of each piece.
        steps: the nodes, as steps from the centre.

    >>> features = np.c_[[0, 500]], np.c_[[3, 3]]
    >>> grid = PiecewiseGauss(np.array([-9.0]), np.array([509.0]), *features, 60)
    >>> x = grid.centre + grid.steps
    >>> grid.integral((np.exp(-x * x) + np.exp(-((x - 500) ** 2))) * grid.jacobian).round(6)
    array([3.544908])
    """

    def __init__(
        self, lower: Array, upper: Array, centres: Array, scales: Array, size: int
    ) -> None:
        inside = np.fmin(np.fmax(centres, lower), upper)
        scales = np.fmin(np.hypot(scales, centres - inside), upper - lower)
        rank = scales.argsort(axis=0).argsort(axis=0)
        is_covered = (rank[:, None] < rank) & (abs(inside[:, None] - inside) <= 2 * scales)
        inside = np.where(is_covered.any(axis=0), np.inf, inside)
        order = inside.argsort(axis=0)
        inside, scales = (np.take_along_axis(x, order, 0).T for x in (inside, scales))
        # Each piece ends halfway to the next.
        cuts = np.minimum(inside[:, :-1] / 2 + inside[:, 1:] / 2, upper[:, None])
        self._is_used = is_used = inside < np.inf
        self._layout, self._rule = Ragged.of_sizes(is_used.sum(axis=1)), gauss_legendre(size)
        self.member, self.centre = self._layout.rows, inside[is_used]
        first, last = np.c_[lower, cuts][is_used], np.c_[cuts, upper][is_used]
        piece = EffectiveSupport(
            first - self.centre, 0 * first, scales[is_used], last - self.centre
        )
        self.steps, self.jacobian = piece.grid(self._rule.nodes[:, None])

    def integral(self, values: Array) -> Array:
        """The integral over each member's whole range, at [..., member]."""
        return self._by_member(np.tensordot(self._rule.weights, values, 1))

    def error(self, values: Array) -> Array:
        """An estimate of the error in the integral of these values times a smooth function."""
        errors = self._rule.error(values.reshape(len(values), -1), extrapolate=True)
        return self._by_member(errors.reshape(values.shape[1:]))

    def above(self, values: Array) -> Array:
        """The integral from each node to the member's `upper`."""
        within = serial_matmul(self._rule.upper_integrals, values.reshape(len(values), -1))
        totals = np.zeros((*values.shape[1:-1], *self._is_used.shape))
        totals[..., self._is_used] = np.tensordot(self._rule.weights, values, 1)
        later = totals[..., ::-1].cumsum(axis=-1)[..., ::-1] - totals
        return np.asarray(within.reshape(values.shape) + later[..., self._is_used])

    def _by_member(self, values: Array) -> Array:
        """The sum over each member's pieces, which lie along the last axis."""
        return self._layout.sum(values.T).T
