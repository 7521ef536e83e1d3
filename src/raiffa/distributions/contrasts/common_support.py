"""Distributions with different supports, integrated together over an interval that they share.

The interval has its own unconstrained coordinate s, on which the end of a support is no kink. A
point is kept as the logs of its distances to the two ends, so that it is exact even where a
distribution has half of its mass within 1e-308 of one.
"""

from collections.abc import Callable
from math import inf, prod
from typing import NamedTuple, Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.breakpoints import valid_breakpoints
from raiffa.distributions.contrasts.operand import Operand
from raiffa.distributions.core.batched import Batched, Field
from raiffa.numerics.elementwise import everywhere
from raiffa.numerics.quadrature import log_integrate
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS
from raiffa.numerics.special import log1mexp, log_add_exp

# Below this, the rounding of a log integrand defeats refinement.
_NEGLIGIBLE_LOG = -1e4
# The search for modes that the Gauss rule needs is repaid only by this many integrals.
_MANY = 256


class SupportPoint(NamedTuple):
    """A point x, the logs of its distances to the two ends of an interval, and log dx/ds."""

    x: Floats
    log_below: Floats
    log_above: Floats
    log_jacobian: Floats


class CommonSupport(Batched):
    """An interval. Each end is finite throughout the batch, or infinite throughout it."""

    __slots__ = ()

    lower = Field[Floats]()
    upper = Field[Floats]()

    @property
    def is_bounded(self) -> tuple[bool, bool]:
        """Whether each end is finite."""
        return _is_finite(self.lower), _is_finite(self.upper)

    def point(self, s: Floats) -> SupportPoint:
        """The point at s: `from_unconstrained`, but with the distances to the ends kept as logs."""
        lower, upper = self.lower, self.upper
        match self.is_bounded:
            case True, True:
                log_width, softplus = np.log(upper - lower), np.log1p(np.exp(-np.abs(s)))
                below = log_width + np.minimum(s, 0) - softplus
                above = log_width - np.maximum(s, 0) - softplus
                return SupportPoint(lower + np.exp(below), below, above, below + above - log_width)
            case True, False:
                return SupportPoint(lower + np.exp(s), s, inf, s)
            case False, True:
                return SupportPoint(upper - np.exp(-s), inf, -s, -s)
        return SupportPoint(s, inf, inf, 0.0)


class Restriction(Batched):
    """The distribution of (X − shift) × factor, on a `CommonSupport` that lies within its own.

    The two gaps say how far its own support extends below and above the common one.
    """

    __slots__ = ()

    operand = Field[Operand]()
    shift = Field[Floats]()
    log_factor = Field[Floats]()
    log_gap_below = Field[Floats]()
    log_gap_above = Field[Floats]()

    @classmethod
    def of(
        cls,
        operand: Operand,
        gap_below: Floats,
        gap_above: Floats,
        shift: Floats = 0.0,
        factor: Floats = 1.0,
    ) -> Self:
        """The restriction with these gaps, of which a negative one counts as 0."""
        log_gaps = (
            np.where(np.isinf(end), inf, np.log(np.fmax(gap, 0)))
            for gap, end in zip((gap_below, gap_above), operand.distribution.support(), strict=True)
        )
        return cls(operand, shift, np.log(factor), *log_gaps)

    def log_density(self, point: SupportPoint) -> Floats:
        """The log density of s."""
        z, log_jacobian = self._z_of(point)
        return self.operand.unconstrained.logpdf(z) + log_jacobian

    def log_tail(self, point: SupportPoint, upper: bool) -> Floats:
        """The log of all the mass above the point, or below it, on the common support or off it."""
        d, z = self.operand.unconstrained, self._z_of(point)[0]
        return d.logsf(z) if upper else d.logcdf(z)

    def breakpoints(self, support: CommonSupport) -> tuple[Array, Array]:
        """The breakpoints in s and their scales, along a first axis: NaN outside `support`."""
        z, scale = self.operand.breakpoints
        s = self._s_of(support, z)
        scale = scale * np.exp(-self._z_of(support.point(s))[1])
        widest = np.full(s.shape, SCALE_IN_SDS if any(support.is_bounded) else inf)
        return s, np.minimum(np.maximum(scale, 1e-14 * abs(s)), widest)

    def effective_ends(self, support: CommonSupport) -> Array:
        """The ends of the effective support in s, along a first axis: NaN outside `support`."""
        effective = self.operand.effective_support
        return self._s_of(support, np.array([effective.lower, effective.upper]))

    def _z_of(self, point: SupportPoint) -> tuple[Floats, Floats]:
        """The point on the operand's own unconstrained scale, z, and log dz/ds."""
        log_factor = self.log_factor
        has_lower = everywhere(self.log_gap_below < inf)
        has_upper = everywhere(self.log_gap_above < inf)
        below = log_add_exp(point.log_below, self.log_gap_below) - log_factor if has_lower else inf
        above = log_add_exp(point.log_above, self.log_gap_above) - log_factor if has_upper else inf
        z = _unconstrain(
            point.x / np.exp(log_factor) + self.shift, below, above, has_lower, has_upper
        )
        if has_lower and has_upper:
            return z, point.log_jacobian - log_factor + log_add_exp(-below, -above)
        log_distance = below if has_lower else above if has_upper else 0.0
        return z, point.log_jacobian - log_factor - log_distance

    def _s_of(self, support: CommonSupport, z: Array) -> Array:
        """The inverse of `_z_of`."""
        own_support = CommonSupport(*self.operand.distribution.support())
        own, (has_lower, has_upper) = own_support.point(z), own_support.is_bounded
        x = (own.x - self.shift) * np.exp(self.log_factor)
        below: Floats = np.log(x - support.lower)
        above: Floats = np.log(support.upper - x)
        if has_lower:
            below = _log_subtract(own.log_below + self.log_factor, self.log_gap_below)
        if has_upper:
            above = _log_subtract(own.log_above + self.log_factor, self.log_gap_above)
        return np.asarray(_unconstrain(x, below, above, *support.is_bounded))


def log_expectation(
    support: CommonSupport,
    x: Restriction,
    y: Restriction,
    log_f: Callable[[Restriction, SupportPoint], Floats],
    tolerance: float,
) -> Floats:
    """log ∫ exp(log_f(x, point)) × the density of `y`, over each support of a flat batch.

    The rule is Gauss's about the mode if that is likely to serve, and adaptive if not.
    """

    def integrand(s: Array, batch_index: Array) -> Floats:
        point = support[batch_index].point(s)
        return y[batch_index].log_density(point) + log_f(x[batch_index], point)

    is_easy = prod(support.batch_shape) >= _MANY and all(
        d.operand.has_light_tails() for d in (x, y)
    )
    both = np.concatenate([x.breakpoints(support), y.breakpoints(support)], axis=1)
    return log_integrate(
        integrand,
        *valid_breakpoints(*both),
        rule="gauss" if is_easy else "adaptive",
        tolerance=tolerance,
        negligible=_NEGLIGIBLE_LOG,
    )


def _unconstrain(
    x: Floats, log_below: Floats, log_above: Floats, has_lower: bool, has_upper: bool
) -> Floats:
    """The unconstrained coordinate of x, from the logs of its distances to the finite ends."""
    if has_lower:
        return log_below - log_above if has_upper else log_below
    return -log_above if has_upper else x


def _is_finite(end: Floats) -> bool:
    """Whether this end is finite throughout the batch."""
    return everywhere(np.isfinite(end))


def _log_subtract(a: Floats, b: Floats) -> Floats:
    """log(exp a − exp b)."""
    return a + log1mexp(b - a)
