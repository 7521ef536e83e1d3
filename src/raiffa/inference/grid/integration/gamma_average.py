"""An average of log-gamma distributions over nodes, each shifted and scaled in its own way."""

from math import inf
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Affine,
    Continuous,
    Field,
    Gamma,
    Interval,
    NodeCompound,
    NodeMixing,
    Nodes,
    NumericalDistribution,
    Tail,
    Transformed,
    is_analytic,
)
from raiffa.numerics import gamma
from raiffa.numerics.probit import to_probit
from raiffa.numerics.ragged import chunks
from raiffa.numerics.roots import solve

# The quantiles that are computed together.
_AT_ONCE = 512
# The last step of Halley's method, in standard deviations. It leaves an error of about its cube.
_LAST_STEP = 2e-3


class LogGammas(NamedTuple):
    """The distributions of shift + slope × log Gamma(shape), with a rate of 1.

    `log_peak` is the log density at the mode, which is computed once as it is the costly part.
    """

    shape: Floats
    slope: Array
    shift: Array
    log_peak: Floats

    @classmethod
    def of(cls, shape: Floats, slope: Array, shift: Array) -> "LogGammas":
        log_peak = gamma.loggamma_logpdf(np.log(shape), shape) - np.log(abs(slope))
        return cls(shape, slope, shift, log_peak)

    def moments(self) -> tuple[Array, Array]:
        """The mean and roughly the standard deviation."""
        sd = abs(self.slope) * np.sqrt(1 / self.shape + 0.6 / self.shape**2)
        return self.shift + self.slope * special.digamma(self.shape), sd

    def log_density(self, y: Floats) -> tuple[Array, Array]:
        """The log density, and its derivative."""
        u = np.minimum((y - self.shift) / self.slope - np.log(self.shape), 300.0)
        excess = np.expm1(u)
        return self.log_peak - self.shape * (excess - u), -self.shape / self.slope * excess

    def tail(self, y: Array, is_upper: Array) -> Array:
        """The mass above y where `is_upper`, and else that below it, for flat arrays."""
        z, is_above = (y - self.shift) / self.slope, is_upper == (self.slope > 0)
        tails, shape = np.empty(z.shape), np.asarray(self.shape)
        for chosen, formula in (is_above, gamma.loggamma_sf), (~is_above, gamma.loggamma_cdf):
            if chosen.any():
                tails[chosen] = formula(z[chosen], shape[chosen])
        return tails


class GammaAverage(NodeCompound, NumericalDistribution):
    """An average over nodes that hold the fields of `LogGammas`, with a stated upper tail.

    Each value of it is a sum over the nodes, so inside another integral a table stands in for it.
    """

    __slots__ = ()
    _order = Field[Floats]()
    _rate = Field[Floats]()

    @classmethod
    def over(cls, nodes: Nodes, rows: Array, upper_tail: Tail) -> "GammaAverage":
        """The batch whose members have these `rows` of the nodes."""
        return cls(NodeMixing(nodes, rows), _log_gamma, (), upper_tail.order, upper_tail.rate)

    def _support(self) -> Interval:
        return -inf, inf

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(), Tail(self._order, rate=self._rate)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._quantile(q, upper)

    def _log_density(self, x: Floats) -> Floats:
        def term(point: tuple[Floats, ...], y: Floats) -> Floats:
            return LogGammas(*map(np.asarray, point)).log_density(y)[0]

        logs = self.mixing.log_average(term, np.clip(x, -1e100, 1e100), bounded=True)
        return np.where(np.isinf(x), -inf, logs)

    def _interval(self, mass: Floats) -> Interval:
        tail = np.broadcast_to((1 - mass) / 2, self._shape_with("mass", mass))
        lower, upper = self._solve(tail, np.reshape([False, True], (2,) + (1,) * tail.ndim))
        return lower, upper

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._solve(np.minimum(q, 1 - q), np.not_equal(q > 0.5, upper))

    def _solve(self, tail: Floats, is_upper: Array) -> Array:
        """Halley's method on the probit of a tail, from the Cornish-Fisher approximation."""
        assert isinstance(self.mixing, NodeMixing)
        nodes, rows = self.mixing.nodes()
        weights = np.exp(nodes.log_weights)

        def miss(y: Array, rows: Array, sign: Array, target: Array) -> tuple[Array, Array, Array]:
            layout, at = nodes.layout.take(rows)
            given, y = LogGammas(*nodes.point(at)), y[layout.rows]
            logs, log_slopes = given.log_density(y)
            densities = np.exp(logs)
            tails = given.tail(y, sign[layout.rows] < 0)
            terms = np.array([tails, densities, densities * log_slopes])
            mass, density, derivative = layout.sum((weights[at] * terms).T).T
            probit, slope = to_probit(mass, density)
            curvature = slope * (derivative / density + sign * probit * slope)
            return sign * (probit - target), slope, curvature

        mean, sd, skewness, scale = _cumulants(nodes)[:, rows]
        sign, target = np.where(is_upper, -1.0, 1.0), special.ndtri(tail)
        start = mean + sd * (sign * target + skewness * (np.minimum(target**2, 9.0) - 1) / 6)
        columns = np.broadcast_arrays(start, scale, rows, sign, target)
        found = np.empty(columns[0].shape)
        for some in chunks(found.size, 1, _AT_ONCE):
            start, scale, *args = (column.flat[some] for column in columns)
            found.flat[some] = solve(miss, start, args=args, scale=scale, tolerance=_LAST_STEP)
        return found


def _cumulants(nodes: Nodes) -> Array:
    """Roughly, each average's mean, sd and skewness, and the usual sd of its components."""
    parts, weights, layout = LogGammas(*nodes.points), np.exp(nodes.log_weights), nodes.layout
    means, sds = parts.moments()
    mean = layout.sum(weights * means)
    gaps, own_third = means - mean[layout.rows], -((parts.slope / parts.shape) ** 2) * parts.slope
    terms = [sds**2 + gaps**2, own_third + gaps * (3 * sds**2 + gaps**2), np.log(sds)]
    variance, third, log_sd = layout.sum((weights * terms).T).T
    skewness = np.fmin(np.fmax(third / variance**1.5, -1.0), 1.0)
    return np.array([mean, np.sqrt(variance), skewness, np.exp(log_sd)])


def _log_gamma(shape: Floats, slope: Floats, shift: Floats, _: Floats) -> Continuous:
    return Transformed(Gamma.unchecked(shape=shape, rate=1.0).log(), Affine(slope, shift))


is_analytic.register(GammaAverage, lambda d: True)
