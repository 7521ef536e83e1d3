"""Running integrals from one set of nodes, for the bulk of a smooth density.

The nodes are Gauss-Legendre's in u, and t = centre + scale × sinh(u). The polynomial through them
integrates to every node by one matrix product, and its last coefficients tell its error.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.interpolation import product

OUTSIDE = 1.4e-11
# A grid's scale, in standard deviations of a normal law, that needs the fewest nodes.
SCALE = 3.5


class Rule(NamedTuple):
    """Nodes on [−1, 1], and what takes values there to integrals and to their error.

    Row j of `remaining` integrates from node j to 1, and `checks` gives two Legendre coefficients
    at three quarters of the degree, and the last two.
    """

    nodes: Array
    weights: Array
    remaining: Array
    checks: Array

    def error(self, values: Array, analytic: bool = True, *, hopeful: bool = False) -> Array:
        """For each column of values, the error of its integral times a smooth function.

        That is the size of the last coefficients if the integrand is `analytic`. A kink's fall
        slowly, and may hide under those of the rest.

        Gauss's rule sees beyond the last coefficient, so a `hopeful` estimate carries their fall on
        for half the degree again, by up to three digits. A faint, sharp feature can belie that: it
        is for callers that also check the total against one that they know.
        """
        sizes = np.abs(product(self.checks, values), order="C")
        earlier, last = sizes[0] + sizes[1], sizes[2] + sizes[3]
        gain = np.fmax(np.fmin(last / earlier, 1.0) ** 2, 1e-3) if hopeful else 1.0
        return np.asarray((gain if analytic else 30.0) * last)


class EffectiveSupport(NamedTuple):
    """Where a law on the line has all but `OUTSIDE` of its mass on each side, and how it bends."""

    lower: Array
    centre: Array
    scale: Array
    upper: Array

    def leaning(self) -> "EffectiveSupport":
        """The same stretch, centred towards its steeper side, which needs more nodes."""
        lower, centre, scale, upper = self
        scale, lean = 1.2 * scale, (2 * centre - lower - upper) / (upper - lower)
        return EffectiveSupport(lower, centre + scale * lean, scale, upper)

    def grid(self, nodes: Array) -> tuple[Array, Array]:
        """The points for `nodes` on [−1, 1], which broadcast with the fields, and their slopes."""
        first, last = (np.arcsinh((end - self.centre) / self.scale) for end in self[::3])
        half = (last - first) / 2
        # Without AVX-512, sinh and cosh take five times as long as one exponential.
        rising = np.exp((first + half) + half * nodes)
        falling, scale = 1 / rising, self.scale / 2
        return self.centre + scale * (rising - falling), (scale * half) * (rising + falling)


@cache
def gauss_legendre(size: int) -> Rule:
    """The rule of `size` nodes.

    >>> nodes, weights, remaining, _ = gauss_legendre(8)
    >>> np.allclose(remaining @ (3 * nodes**2), 1 - nodes**3)
    True
    """
    from numpy.polynomial import legendre

    nodes, weights = legendre.leggauss(size)
    series = legendre.legvander(nodes, size - 1).T * weights * (np.arange(size)[:, None] + 0.5)
    remaining = -legendre.legvander(nodes, size) @ legendre.legint(series, lbnd=1)
    return Rule(
        nodes, weights, remaining, series[[size * 3 // 4 - 2, size * 3 // 4 - 1, -2, -1]] / size
    )
