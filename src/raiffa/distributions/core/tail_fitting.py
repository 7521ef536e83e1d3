"""How fast the tails of a density decay, where it is known only as a function."""

from math import inf
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.tails import Tail

if TYPE_CHECKING:
    from raiffa.distributions.core.continuous import Continuous

# exp(z), and its square, are doubles up to here.
_LARGEST_LOG = 280.0


def measured_tails(d: "Continuous", is_logarithm: bool) -> tuple[Tail, Tail]:
    """Each tail, from the log density at three distances that double, which fix a `Tail`'s form.

    They are the furthest at which the density is a number, and exp(X) too if X `is_logarithm`. So
    far out, a power law in X or in exp(X) gives its exponent to many digits.
    """
    lower, upper = d.interval(0.5)
    furthest = (
        np.maximum(_LARGEST_LOG - np.abs(lower), 10.0)
        if is_logarithm
        else 2.0**60 * (upper - lower)
    )
    distances = np.multiply.outer(0.5 ** np.arange(6 if is_logarithm else 60), furthest)

    def tail(sign: float, end: Floats) -> Tail:
        """Fit log density = constant − rate × distance^power. A power of 0 gives a power law."""
        heights = np.asarray(d.logpdf(lower + sign * distances))
        first = np.minimum(np.isfinite(heights).argmax(axis=0), len(heights) - 3)
        at = np.add.outer(np.arange(3), first)
        far, middle, near = np.take_along_axis(heights, at, 0)
        distance = np.take_along_axis(distances, at, 0)[0]
        power = np.log2((middle - far) / (near - middle)).round(2)
        # A factor that is a power of X moves the measured power of an exponential tail a little.
        power = np.where(abs(power - 1) < 0.05, 1.0, power)
        order = np.where(power < 0.01, (middle - far) / np.log(2) - 1, inf).round(8)
        rate = (middle - far) / distance**power / (1 - 0.5**power)
        rate = np.where(rate > 1e-3, rate.round(8), rate)
        unbounded = Tail(order, rate=rate, power=power).where(np.isfinite(power), Tail())
        return unbounded.where(np.isinf(end), Tail(1.0))

    left, right = map(tail, (-1.0, 1.0), d._support())
    return left, right
