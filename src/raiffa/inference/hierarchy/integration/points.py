"""Weighted points on one axis of a grid, and their condensation to Gauss rules."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.quadrature import SinhTrapezoid
from raiffa.numerics.quadrature.golub_welsch import gauss_rules
from raiffa.numerics.ragged import Ragged

STRIP = 8  # Rows of any length are evaluated together, in strips of this many nodes.


class Points(NamedTuple):
    """Weighted values `x` on one axis, sorted by their `owner`.

    On the outer axis they are the rows, and a pool owns each. On the inner axis, a row does.
    """

    owner: Array
    x: Array
    log_weights: Array

    def take(self, which: Array) -> Self:
        return type(self)(*(field[which] for field in self))

    def merged(self, other: Self) -> Self:
        both = type(self)(*map(np.append, self, other))
        return both.take(both.owner.argsort(kind="stable"))

    def condensed(self, count: int, u: Array, inverse: Callable[[Array, Array], Array]) -> Self:
        """For each owner, the Gauss rule of `count` points for polynomials in u (Golub-Welsch).

        `inverse(u, owners)` gives x again, for a table of u and a column of owners.
        """
        owners, rows = np.unique(self.owner, return_inverse=True)
        layout, weights = Ragged.of_rows(rows, len(owners)), np.exp(self.log_weights)
        u, shares = gauss_rules(layout, u, weights, count)
        least, most = layout.min(self.x)[:, None], layout.max(self.x)[:, None]
        x = np.fmax(np.fmin(inverse(u, owners[:, None]), most), least)
        held = shares > 1e-20 * layout.sum(weights)[:, None]
        return type(self)(owners[held.nonzero()[0]], x[held], np.log(shares[held]))


class Strips(NamedTuple):
    """The trapezoid rule on the inner axis, in strips of equal length that form one array.

    Each strip has the number of its `row`. The log weights add up to one within each row, and
    `log_totals` are the logs of the rows' integrals.
    """

    row: Array
    x: Array
    dx_dt: Array
    log_weights: Array
    log_totals: Array

    @property
    def points(self) -> Points:
        return Points(self.row.repeat(STRIP), self.x.ravel(), self.log_weights.ravel())


def equal_steps(
    rule: SinhTrapezoid, members: Array, steps: Array, width: int
) -> tuple[Array, Array, Array]:
    """Equal steps in t across each member's limits, in strips of `width` nodes.

    The result is each strip's position in `members`, its values of x, and dx/dt there.
    """
    first, last = rule.limits[members, 0].T
    counts = np.ceil(((last - first) / steps + 1) / width).astype(int)
    layout = Ragged.of_sizes(counts)
    which = layout.rows
    from_middle = np.arange(len(which)) - layout.starts[which] - counts[which] / 2
    offsets = width * from_middle[:, None] + np.arange(width) + 0.5
    t = ((first + last) / 2)[which, None] + steps[which, None] * offsets
    return which, *rule.points(t, members[which, None])
