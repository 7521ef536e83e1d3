"""The posterior of a logit or a log rate under a normal prior.

Its log density is concave. So Newton's method finds its mode and the ends of its effective support,
and one Gauss-Legendre grid between those gives its normalising constant.
"""

from functools import partial
from math import prod

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import Field, Generator, NumericalDistribution, Shape, effective_support
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.numerics import normal, roots, tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Attempt, refine
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS, EffectiveSupport, gauss_legendre

_DEPTH = -np.log(tolerances.OUTSIDE_MASS)
_REACH_IN_SDS = np.sqrt(2 * _DEPTH)
_GRID_SIZES = 40, 72, 128, 256
# The error of a Gauss rule is about the square of that of its interpolating polynomial.
_INTERPOLATION_ERROR = tolerances.QUADRATURE**0.5
# The scale on which a likelihood of no successes, or of no events, falls from its plateau.
_CLIFF_SCALE = 2.5
# No derivative of a log likelihood is much above its second, so below this sd the density differs
# so little from a normal one that this Gauss-Hermite rule integrates it to 1e-10.
_NARROW = 0.25
_HERMITE, _HERMITE_WEIGHTS = special.roots_hermitenorm(21)


class TiltedNormal(NumericalDistribution):
    """The density ∝ Normal(z | prior_mean, prior_sd) × a group's likelihood at z.

    The last four fields are its `EffectiveSupport`, as steps from `origin`, its mode.
    """

    __slots__ = ()
    prior_mean = Field[Array]()
    prior_sd = Field[Array]()
    groups = Field[GroupLikelihood]()
    origin = Field[Array]()
    log_normaliser = Field[Array]()
    lower = Field[Array]()
    centre = Field[Array]()
    scale = Field[Array]()
    upper = Field[Array]()

    @classmethod
    @quiet
    def of(cls, prior_mean: Array, prior_sd: Array, groups: GroupLikelihood) -> "TiltedNormal":
        mode, sd = cls.laplace(prior_mean, prior_sd, groups)
        flat = cls(prior_mean, prior_sd, groups, mode, *[0.0] * 5).flattened()
        found = np.reshape(flat._normalise(np.ravel(sd)), (5, *np.shape(mode)))
        return cls(prior_mean, prior_sd, groups, mode, *found)

    @classmethod
    @quiet
    def log_integral(cls, prior_mean: Array, prior_sd: Array, groups: GroupLikelihood) -> Array:
        """The log of the integral of prior × likelihood, relative to the likelihood's estimate.

        A narrow density is near normal, and takes adaptive Gauss-Hermite quadrature.
        """
        mode, sd = cls.laplace(prior_mean, prior_sd, groups)
        flat, sd = cls(prior_mean, prior_sd, groups, mode, *[0.0] * 5).flattened(), np.ravel(sd)
        logs, is_wide = np.empty(sd.size), ~(sd < _NARROW)
        if (narrow := np.flatnonzero(~is_wide)).size:
            heights = flat[narrow].log_density_at_step(sd[narrow] * _HERMITE[:, None])
            ratios = np.exp(heights - heights[len(_HERMITE) // 2] + _HERMITE[:, None] ** 2 / 2)
            area = sd[narrow] * (_HERMITE_WEIGHTS @ ratios)
            logs[narrow] = heights[len(_HERMITE) // 2] + np.log(area)
        if is_wide.any():
            logs[is_wide] = flat[is_wide]._normalise(sd[is_wide])[0]
        return logs.reshape(np.shape(mode))

    def _normalise(self, sd: Array) -> tuple[Array, ...]:
        """The log normaliser by Gauss-Legendre, and the effective support, for a flat batch."""
        support = self._find_support(sd)
        attempts = (Attempt(partial(self._integrate, support, n), n) for n in _GRID_SIZES)
        return refine(attempts, sd.size), *support

    @staticmethod
    def laplace(prior_mean: Array, prior_sd: Array, groups: GroupLikelihood) -> tuple[Array, Array]:
        """The mode, to a small share of an sd, and the sd that the curvature there gives."""

        def descent(z: Array, mean: Array, precision: Array, *data: Array) -> tuple[Array, Array]:
            score, information = type(groups)(*data).score_and_information(z)
            return (z - mean) * precision - score, precision + information

        estimate, precision = groups.estimate()
        start, sd = normal_update(prior_mean, prior_sd, estimate, precision)
        # Under a wide prior, a likelihood with a plateau has its mode far out on that plateau,
        # where a score that vanishes exponentially balances the pull of the prior.
        left, right = groups.decay_rates()
        side = np.sign(right) - np.sign(left)
        gap = side * (prior_mean - estimate)
        balance = np.minimum(gap, np.log1p(np.maximum(gap, 0.0)) + 1 - 2 * np.log(prior_sd))
        start = np.where((side != 0) & (prior_sd > 2), estimate + side * balance, start)
        args = prior_mean, prior_sd**-2.0, *groups.columns
        mode = roots.solve(descent, start, args=args, scale=np.minimum(sd, 1), tolerance=0.03)
        return np.asarray(mode), descent(np.asarray(mode), *args)[1] ** -0.5

    def _log_density(self, x: Floats) -> Floats:
        return self.log_density_at_step(np.asarray(x - self.origin))

    def log_density_at_step(self, step: Array) -> Array:
        """The log density at `origin` + `step`, which is exact however narrow the prior is."""
        logs = normal.logpdf((self.origin - self.prior_mean + step) / self.prior_sd)
        logs += self.groups.log_likelihood_ratio(self.origin + step)
        return np.asarray(logs - (np.log(self.prior_sd) + self.log_normaliser))

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        score = special.ndtri(q) * (-1 if upper else 1)
        end = np.where(score < 0, self.lower, self.upper)
        return self.origin + abs(score) / _REACH_IN_SDS * end

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        """By rejection. A log-concave density of height h is below h min(1, exp(1 − h |step|)),
        where the step is from its mode (Devroye, 1984)."""
        members = self.flattened(shape)
        draws, pending = np.array(members.origin), np.arange(prod(shape))
        while pending.size:
            some, size = members[pending], pending.size
            log_height = some.log_density_at_step(np.zeros(size))
            beyond = rng.standard_exponential(size) * rng.integers(2, size=size)
            distance = np.where(beyond > 0, 1 + beyond, rng.random(size))
            step = rng.choice([-1, 1], size) * distance / np.exp(log_height)
            # The margin allows for a mode that is not exact.
            log_bound = log_height - beyond + 0.05
            is_kept = ~(some.log_density_at_step(step) < log_bound - rng.standard_exponential(size))
            draws[pending[is_kept]] += step[is_kept]
            pending = pending[~is_kept]
        return draws.reshape(shape)

    def _find_support(self, sd: Array) -> EffectiveSupport:
        """The steps from the mode to a drop of `_DEPTH` in log density, for a flat batch.

        The likelihood of no successes, or no events, has a plateau that ends in a cliff. Where the
        prior is wide beside that, the grid is centred on the cliff.
        """
        side, top = np.array([[-1.0], [1.0]]), self.log_density_at_step(0 * sd)
        cliff, decay_rates = (
            self.groups.estimate()[0] - self.origin,
            np.array(self.groups.decay_rates()),
        )

        def drop_and_slope(reach: Array) -> tuple[Array, Array]:
            step = side * reach
            pull = (self.origin - self.prior_mean + step) / self.prior_sd**2
            score = self.groups.score_and_information(self.origin + step)[0]
            return top - self.log_density_at_step(step), side * (pull - score)

        limit = np.where(decay_rates > 0, abs(cliff) + _REACH_IN_SDS, np.inf)
        reach = np.minimum(_REACH_IN_SDS * sd, limit)
        for _ in range(2):  # Newton's method on a log-log plot, where a power is a straight line.
            drop, slope = drop_and_slope(reach)
            reach *= (_DEPTH / drop) ** (drop / (reach * slope))
        # The drop is convex, so a plain Newton step outwards is sure to go far enough.
        drop, slope = drop_and_slope(reach)
        below, above = reach + np.maximum(_DEPTH - drop, 0.0) / slope

        scale = np.minimum(below, above) * (SCALE_IN_SDS / _REACH_IN_SDS)
        on_cliff = (
            (scale > _CLIFF_SCALE) & (-below < cliff) & (cliff < above) & decay_rates.any(axis=0)
        )
        # Beside a far wider density, the shape of the cliff is of no account.
        scale = np.maximum(np.where(on_cliff, _CLIFF_SCALE, scale), 1e-9 * (below + above))
        return EffectiveSupport(-below, np.where(on_cliff, cliff, 0.0), scale, above)

    def _integrate(self, support: EffectiveSupport, size: int, members: Array) -> Array:
        """The log of the integral of the density, for some members of a flat batch."""
        rule = gauss_legendre(size)
        steps, jacobian = EffectiveSupport(*(x[members] for x in support)).grid(rule.nodes[:, None])
        logs = self[members].log_density_at_step(steps)
        top = logs.max(axis=0)
        values = np.exp(logs - top) * jacobian
        area = rule.weights @ values
        allowed = _INTERPOLATION_ERROR + tolerances.ROUNDING * abs(top)
        return np.where(rule.error(values) <= allowed * area, top + np.log(area), np.nan)

    def __repr__(self) -> str:
        return "Numeric(<a normal prior times a likelihood>)"


@effective_support.register  # type: ignore[has-type, untyped-decorator, unused-ignore]
def _effective_support(d: TiltedNormal) -> EffectiveSupport:
    return EffectiveSupport(d.origin + d.lower, d.origin + d.centre, d.scale, d.origin + d.upper)


def normal_update(mean: Array, sd: Array, estimate: Array, precision: Array) -> tuple[Array, Array]:
    """The posterior mean and sd of a normal variable, given a normal estimate of it."""
    gain = precision * sd * sd
    pull = (estimate - mean) / (1 + gain)
    return np.where(gain < 1, mean + gain * pull, estimate - pull), sd / np.sqrt(1 + gain)
