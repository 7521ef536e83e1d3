"""Populations of probabilities, rates and scales, under their conjugate families."""

from collections.abc import Mapping
from math import inf
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, gammaln, log_expit, xlogy

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Beta,
    BetaPrime,
    Distribution,
    Exp,
    Expit,
    Flat,
    Gamma,
    InverseGamma,
    LogNormal,
    Lomax,
    Tail,
)
from raiffa.inference.hierarchy.populations import (
    LARGEST_LOG,
    UNIT,
    Form,
    Horizon,
    LogLikelihood,
    Population,
    Tally,
    bounded_exp,
    order,
    rise,
)
from raiffa.inference.hierarchy.sums import condensed, log_multiset, multiset_sum, summed
from raiffa.kernels import BetaKernel, GammaKernel, InverseGammaKernel, Kernel
from raiffa.numerics import beta, counts, gamma
from raiffa.numerics.elementwise import branch, patch
from raiffa.numerics.special import log_choose, log_rising

# The evidence keeps its digits as a sum of terms in one statistic each, if either a group's count
# or the population's concentration is no more than these.
_SMALL_COUNT, _SMALL_CONCENTRATION = 1e5, 1e4
# It makes 1 / √(1 + concentration) uniform: for a Beta, the sd as a share of its greatest value.
_WEAK_CONCENTRATION = Lomax(shape=0.5, scale=1)


class _Counting(Population):
    """A population whose evidence separates, so that groups need not be visited one by one."""

    def _count(self, tally: Tally) -> Array:
        raise NotImplementedError

    def _separated(self, tally: Tally) -> LogLikelihood:
        raise NotImplementedError

    def log_likelihood(self, tally: Tally) -> LogLikelihood:
        small, large = _split(tally, self._count(tally) <= _SMALL_COUNT)
        if not large.a.size:
            return self._separated(small)
        some, rest = self._separated(small), self._separated(large)
        singly, limit = super().log_likelihood(large), np.log(_SMALL_CONCENTRATION)
        return lambda m, c: some(m, c) + branch(c < limit, rest, singly, m, c)


class BetaPopulation(_Counting):
    """z is the logit of θ, m that of its mean, and c the log of the strength."""

    family, kernel, back = Beta, BetaKernel, Expit()
    forms = (
        Form("mean", "strength", -1, lambda mean, strength: (mean, strength), UNIT),
        Form("alpha", "beta", -1, lambda alpha, beta: (alpha - beta, np.logaddexp(alpha, beta))),
        Form("mean", "sd", 2, lambda mean, sd: (mean, _log_strength(mean, sd)), UNIT),
    )
    has_defaults = "mean", "strength"

    def defaults(self, tally: Tally) -> Mapping[str, Distribution]:
        return {"mean": Beta(1, 1), "strength": _WEAK_CONCENTRATION}

    def member(self, m: Floats, c: Floats) -> Beta:
        alpha, beta = _shapes(m, c)
        return Beta.unchecked(alpha=alpha, beta=beta)

    def estimate(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return np.log((a + 0.5) / (b + 0.5)), 1 / (1 / (a + 0.5) + 1 / (b + 0.5))

    def log_evidence(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        return counts.beta_binomial_logpmf(*np.broadcast_arrays(a, a + b, *_shapes(m, c)))

    def log_constant(self, kernel: Any) -> Floats:
        return -log_choose(kernel.a + kernel.b, kernel.a)

    def _count(self, tally: Tally) -> Array:
        return np.add(tally.a, tally.b)

    def _separated(self, tally: Tally) -> LogLikelihood:
        a, b, weights = tally
        successes, failures, trials = (condensed(x, weights) for x in (a, b, a + b))

        def total(m: Array, c: Array) -> Floats:
            alpha, beta = _shapes(m, c)
            both = multiset_sum(alpha, *successes) + multiset_sum(beta, *failures)
            return both - multiset_sum(bounded_exp(c), *trials)

        return total

    def peak(self, m: Floats, c: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        alpha, beta = _shapes(m, c, a, b)
        return np.log(alpha) - np.log(beta), np.sqrt(1 / alpha + 1 / beta)

    def log_density(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        return beta.logit_logpdf(z, *_shapes(m, c, a, b))

    def natural(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> list[Floats]:
        return list(_shapes(m, c, a, b))

    def features(self, z: Floats, step: Floats) -> list[Floats]:
        return [_gain(z, step), _gain(-z, -step)]

    def cgf(self, t: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        t, alpha, beta = np.broadcast_arrays(t, *_shapes(m, c, a, b))
        return log_rising(alpha, t) + log_rising(beta, -t)

    def walls(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return a, b

    def decay(self, horizon: Horizon, tally: Tally) -> Floats:
        (m, c, *_), (a, b, weights) = horizon, tally
        alpha, beta = c - rise(-m), c - rise(m)
        large = (weights @ a) * (rise(c) - rise(alpha)) + (weights @ b) * (rise(c) - rise(beta))
        small = (weights @ (a > 0)) * rise(-alpha) + (weights @ (b > 0)) * rise(-beta)
        return large + small - (weights @ (a + b > 0)) * rise(-c)

    def tails(self, horizon: Horizon, decay: Array, a: Array, b: Array) -> tuple[Tail, Tail]:
        m, c, corners, _ = horizon
        left, right = (
            _tail_at_zero(decay, shape, _least(least) + count, order(decay, rise(c) - rise(shape)))
            for shape, least, count in zip(
                (c - rise(-m), c - rise(m)), _shapes(*corners), (a, b), strict=True
            )
        )
        return left, right


class GammaPopulation(_Counting):
    """z is the log of θ, m that of its mean, and c that of the shape."""

    family: ClassVar[type[Distribution]] = Gamma
    kernel: ClassVar[type[Kernel]] = GammaKernel
    back, reach = Exp(), 600.0
    forms: ClassVar[tuple[Form, ...]] = (
        Form("mean", "shape", -1, lambda mean, shape: (mean, shape)),
        Form("rate", "shape", -1, lambda rate, shape: (shape - rate, shape)),
        Form("scale", "shape", -1, lambda scale, shape: (shape + scale, shape)),
        Form("mean", "sd", 2, lambda mean, sd: (mean, 2 * (mean - sd))),
    )
    has_defaults = "mean", "shape"

    def defaults(self, tally: Tally) -> Mapping[str, Distribution]:
        mean = LogNormal(mean_log=self.centre(tally), sd_log=3) if tally.b.any() else Flat()
        return {"mean": mean, "shape": _WEAK_CONCENTRATION}

    def member(self, m: Floats, c: Floats) -> Any:
        return Gamma.unchecked(shape=bounded_exp(c), rate=bounded_exp(_log_rate(m, c)))

    def estimate(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return np.log(a + 0.5) - np.log(np.where(b > 0, b, 1.0)), (a + 0.5) * (b > 0)

    def log_evidence(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        a, shape, log_rate, b = np.broadcast_arrays(a, bounded_exp(c), _log_rate(m, c), b)
        logs = counts.negative_binomial_logpmf(a, shape, log_rate - np.log(b))
        return patch(logs, b == 0, _log_moment, shape, log_rate, a)

    def log_constant(self, kernel: Any) -> Floats:
        return gammaln(kernel.a + 1) - xlogy(kernel.a * (kernel.b > 0), kernel.b)

    def _count(self, tally: Tally) -> Array:
        return tally.a

    def _separated(self, tally: Tally) -> LogLikelihood:
        (a, b, weights), unexposed = _split(tally, tally.b > 0)
        events, (exposures, groups) = condensed(a, weights), condensed(b, weights)
        exposed, hits = condensed(b, weights * a)
        rest, eventful = Population.log_likelihood(self, unexposed), tally.counts @ (tally.a > 0)

        def total(m: Array, c: Array) -> Floats:
            shape, log_rate = bounded_exp(c), _log_rate(m, c)
            quiet = summed(_log_share, (log_rate,), (np.log(exposures),), groups)
            busy = summed(_log_share, (-log_rate,), (-np.log(exposed),), hits)
            busy += eventful * _underflow(c)
            return multiset_sum(shape, *events) + shape * quiet + busy + rest(m, c)

        return total

    def peak(self, m: Floats, c: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        shape = bounded_exp(c) + a
        return np.log(shape) - _log_rate(m, c, b), shape**-0.5

    def log_density(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        return gamma.log_logpdf(z + _log_rate(m, c, b), bounded_exp(c) + a)

    def natural(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> list[Floats]:
        return [bounded_exp(c) + a, bounded_exp(z + _log_rate(m, c, b))]

    def features(self, z: Floats, step: Floats) -> list[Floats]:
        return [step, -np.expm1(step)]

    def cgf(self, t: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        rising = log_rising(*np.broadcast_arrays(bounded_exp(c) + a, t)) + (a == 0) * _underflow(c)
        return rising - t * _log_rate(m, c, b)

    def walls(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return a, np.where(b > 0, inf, 0.0)

    def decay(self, horizon: Horizon, tally: Tally) -> Floats:
        (m, c, (_, shapes), _), (a, b, weights) = horizon, tally
        rate, exposed = c - m, weights * (b > 0)
        decay = (exposed @ a) * (rise(rate) - rise(c)) + (weights @ (a > 0)) * rise(-c)
        decay += ((weights - exposed) @ a) * (rate - rise(c))
        # As the rate falls, the likelihood goes as rate^shape. A free shape is a little above its
        # least value: enough for a balanced integral to converge, if too slowly to be computed.
        least = _least(np.exp(shapes)) + 1e-9 * (np.ptp(shapes) > 0)
        decay += exposed.sum() * least * rise(-rate) * (c == 0)
        return np.where((c > rise(rate)) & exposed.any(), inf, decay)

    def tails(self, horizon: Horizon, decay: Array, a: Array, b: Array) -> tuple[Tail, Tail]:
        m, c, (_, shapes), _ = horizon
        growths = np.array([rise(c) - (c - m), rise(c) - rise(c - m)])
        left = np.array([order(decay, -growth) for growth in growths])
        right = np.array([[order(d, g) for g in growths] for d in (decay + rise(-c), decay)])
        has_events, is_exposed = (a > 0).astype(int), (b > 0).astype(int)
        at_zero = _tail_at_zero(decay, c, _least(np.exp(shapes)) + a, left[is_exposed])
        return at_zero, Tail(rate=right[has_events, is_exposed])


class InverseGammaPopulation(GammaPopulation):
    """1 / θ has a gamma population, whose z, m and c these are."""

    family, kernel, sign = InverseGamma, InverseGammaKernel, -1.0
    forms = (Form("scale", "shape", -1, lambda scale, shape: (shape - scale, shape)),)
    has_defaults = "scale", "shape"

    def defaults(self, tally: Tally) -> Mapping[str, Distribution]:
        scale = BetaPrime(0.5, 0.5, scale=np.exp(-self.centre(tally))) if tally.b.any() else Flat()
        return {"scale": scale, "shape": _WEAK_CONCENTRATION}

    def member(self, m: Floats, c: Floats) -> Any:
        return 1 / super().member(m, c)


def _split(tally: Tally, chosen: Flags) -> tuple[Tally, Tally]:
    return Tally(*(x[chosen] for x in tally)), Tally(*(x[~chosen] for x in tally))


def _shapes(m: Floats, c: Floats, a: Floats = 0.0, b: Floats = 0.0) -> tuple[Floats, Floats]:
    c = np.clip(c, -LARGEST_LOG, LARGEST_LOG)
    return bounded_exp(c + log_expit(m)) + a, bounded_exp(c + log_expit(-m)) + b


def _log_strength(logit_mean: Floats, log_sd: Floats) -> Floats:
    excess = log_expit(logit_mean) + log_expit(-logit_mean) - 2 * log_sd
    # Rounding can take a hyperprior that ends at the greatest possible sd just past it.
    return excess + np.log(-np.expm1(-np.where(excess > -1e-12, rise(excess), excess)))


def _gain(z: Floats, step: Floats) -> Floats:
    """log expit(z + step) − log expit(z), without cancellation."""
    near = -np.log1p(expit(-z) * np.expm1(-step))
    far = (step > 5) | (step < -600)
    return patch(near, far, lambda z, step: log_expit(z + step) - log_expit(z), z, step)


def _log_rate(m: Floats, c: Floats, b: Floats = None) -> Floats:
    log_rate = np.minimum(c, LARGEST_LOG) - m
    return log_rate if b is None else np.logaddexp(log_rate, np.log(b))


def _underflow(c: Floats) -> Floats:
    """What the log of a term in proportion to the shape gains from `bounded_exp`, negated."""
    return np.minimum(c + LARGEST_LOG, 0.0)


def _log_share(log_part: Floats, log_rest: Floats) -> Floats:
    """log(part / (part + rest)), several times as fast as SciPy's `log_expit`."""
    gap = log_part - log_rest
    return np.minimum(gap, 0.0) - np.log1p(np.exp(-abs(gap)))


def _log_moment(shape: Floats, log_rate: Floats, a: Floats) -> Floats:
    return log_multiset(shape, a) - a * log_rate


def _least(shapes: Array) -> float:
    """The least of some shapes, free of the rounding that their logarithms left."""
    return float(shapes.min().round(12))


def _tail_at_zero(decay: Array, shape: Array, least: Array, rate: Floats) -> Tail:
    """The tail of log θ, where θ has a density near 0 like θ^(shape − 1), for shapes ≥ `least`.

    If the shape can vanish, log θ goes as −1 / shape.
    """
    return Tail(np.where(least > 0, inf, order(decay, -shape)), rate=np.minimum(least, rate))
