"""The distribution of mean + variance / 2 under a normal-inverse-gamma.

That is the log of the mean of log-normal data.
"""

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.effective_support import is_analytic
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.integrated.nesting import tabulated
from raiffa.distributions.integrated.numerical import NumericalDistribution
from raiffa.distributions.joint.normal_inverse_gamma import NormalInverseGamma
from raiffa.numerics import normal
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import log_integrate
from raiffa.numerics.tolerances import NESTED_QUADRATURE


@quiet
def mean_plus_half_variance(joint: NormalInverseGamma) -> Continuous:
    """The distribution of mean + variance / 2, as a table of its density."""
    joint.require_proper()
    return tabulated(_SkewStudent(joint)).pooled(joint.pool)


class _SkewStudent(NumericalDistribution):
    """The density and the moments of the skew t distribution of Aas and Haff (2006)."""

    __slots__ = ()
    _joint = Field[NormalInverseGamma]()

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        mean, half = self._joint.marginal("mean"), self._joint._variance() / 2
        middle = mean.median() + half.median()
        width = np.hypot(mean.median() - mean.ppf(0.16), half.median() - half.ppf(0.16))
        return middle + width * (normal.isf(q) if upper else normal.ppf(q))

    def _log_density(self, x: Floats) -> Floats:
        """By Gauss-Legendre quadrature over the log variance, about the integrand's exact mode."""
        mean, strength, shape, scale = self._joint.parts
        offset, order = x - mean, shape + 0.5
        root = np.hypot(order, np.hypot(strength * offset / 2, np.sqrt(strength * scale / 2)))
        variance = 2 * scale / (order + root) + strength * offset * (offset / (order + root))
        # offset − variance / 2, without its cancellation far to the right.
        rearranged = 2 * (order * variance - scale) / strength / (variance / 2 + offset)
        residual = np.where(offset > 0, rearranged, offset - variance / 2)
        sd = np.sqrt(variance / strength)
        log_peak = self._joint._variance().log().logpdf(np.log(variance))
        log_peak = log_peak + normal.logpdf(residual / sd) - np.log(sd)
        orders, curvatures = (
            np.broadcast_to(each, variance.shape).ravel()
            for each in (order, strength * variance / 2)
        )

        def log_shape(s: Array, i: Array) -> Floats:
            """The log integrand less its peak, at a distance s from there."""
            return -orders[i] * (np.expm1(-s) + s) - curvatures[i] * np.sinh(s / 2) ** 2

        scales = 3 / np.sqrt(orders + curvatures / 2)[:, None]
        log_area = log_integrate(log_shape, 0.0, scales, rule="gauss", tolerance=NESTED_QUADRATURE)
        return log_peak + np.reshape(log_area, variance.shape)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(rate=self._joint._strength), Tail(self._joint._shape)

    def _mean(self) -> Floats:
        return self._joint._mean + self._joint._variance().mean() / 2

    def _var(self) -> Floats:
        variance = self._joint._variance()
        return variance.mean() / self._joint._strength + variance.var() / 4

    def _cgf(self, t: Floats) -> Floats:
        joint = self._joint
        return t * joint._mean + joint.marginal("variance")._cgf(t * (1 + t / joint._strength) / 2)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        draws = self._joint._sample(shape, rng)
        return draws["mean"] + draws["variance"] / 2

    def __repr__(self) -> str:
        return f"(mean + variance / 2 of {self._joint!r})"


is_analytic.register(_SkewStudent, lambda d: True)
