"""The law of mean + variance / 2 under a normal-inverse-gamma: the log of a log-normal's mean."""

from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.effective_support import is_analytic
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.integrated.numerical import Tabulated
from raiffa.distributions.joint.normal_inverse_gamma import NormalInverseGamma
from raiffa.numerics import normal
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import log_integrate
from raiffa.numerics.tolerances import NESTED_QUADRATURE


@quiet
def mean_plus_half_variance(joint: NormalInverseGamma) -> Tabulated:
    """That law, as a table of its density."""
    joint.require_proper()
    law = _SkewStudent(joint)
    return _Smooth.of(law, *law.flanks()).pooled(joint.pool)


class _Smooth(Tabulated):
    __slots__ = ()


is_analytic.register(_Smooth, lambda line: True)


class _SkewStudent(Continuous):
    """The density and the moments of the skew t law of Aas and Haff (2006), for a table to use."""

    __slots__ = ()
    _names = ("joint",)

    def flanks(self) -> tuple[Floats, Floats]:
        """Points about a standard deviation to each side of the median."""
        mean, half = self._marginal("mean"), self._marginal("variance") / 2
        middle = mean.median() + half.median()
        width = np.hypot(mean.median() - mean.ppf(0.16), half.median() - half.ppf(0.16))
        return middle - width, middle + width

    def _marginal(self, name: str) -> Any:
        return self._values[0].marginal(name)

    def _log_density(self, x: Floats) -> Floats:
        """∫ over log variance: the integrand at its peak, v, times the area of its shape."""
        mean, strength, shape, scale = self._values[0].parts
        gap, order = x - mean, shape + 0.5
        root = np.hypot(order, np.hypot(strength * gap / 2, np.sqrt(strength * scale / 2)))
        v = 2 * scale / (order + root) + strength * gap * (gap / (order + root))
        # gap − v / 2, without its cancellation far to the right.
        miss = np.where(gap > 0, 2 * (order * v - scale) / strength / (v / 2 + gap), gap - v / 2)
        sd = np.sqrt(v / strength)
        peak = self._marginal("variance").log().logpdf(np.log(v)) + normal.logpdf(miss / sd)
        orders, bend = (
            np.broadcast_to(each, v.shape).ravel() for each in (order, strength * v / 2)
        )

        def fall(s: Array, rows: Array) -> Floats:
            return -orders[rows] * (np.expm1(-s) + s) - bend[rows] * np.sinh(s / 2) ** 2

        scales = 3 / np.sqrt(orders + bend / 2)[:, None]
        area = log_integrate(fall, 0.0, scales, rule="gauss", tolerance=NESTED_QUADRATURE)
        return peak - np.log(sd) + np.reshape(area, v.shape)

    def _breakpoints(self) -> Array:
        return np.array([sum(self.flanks()) / 2])

    def _tail_decay(self) -> tuple[Tail, Tail]:
        _, strength, shape, _ = self._values[0].parts
        return Tail(rate=strength), Tail(shape)

    def _mean(self) -> Floats:
        return self._values[0].parts[0] + self._marginal("variance").mean() / 2

    def _var(self) -> Floats:
        variance = self._marginal("variance")
        return variance.mean() / self._values[0].parts[1] + variance.var() / 4

    def _cgf(self, t: Floats) -> Floats:
        mean, strength, *_ = self._values[0].parts
        return t * mean + self._marginal("variance")._cgf(t * (1 + t / strength) / 2)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        draws = self._values[0]._sample(shape, rng)
        return draws["mean"] + draws["variance"] / 2

    def __repr__(self) -> str:
        return f"(mean + variance / 2 of {self._values[0]!r})"
