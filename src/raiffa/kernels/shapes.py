"""The kernels of shapes and concentrations, which have no named conjugate family.

Each is written in terms of the `spread` of its rows, such as log mean − mean log, which is positive
if and only if they differ. That decides whether the kernel can be normalised, and keeps large
terms from cancelling.
"""

from collections.abc import Callable
from math import inf

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.kernels.base import share
from raiffa.kernels.natural import NaturalKernel, PairKernel
from raiffa.numerics import beta, gamma
from raiffa.numerics.roots import solve

# A spread is a difference of logarithms, and below this share of them it is mostly rounding.
_RESOLUTION = 1e-10


class ShapeKernel(NaturalKernel):
    """exp(θ Σ log x) / Γ(θ)^n, for standard gammas x."""

    def log_likelihood(self, theta: Floats) -> Floats:
        n, logs = self.totals
        mean = share(logs, n)
        return np.where(n > 0, n * (gamma.loggamma_logpdf(mean, theta) + np.exp(mean)), 0.0)

    def is_integrable(self) -> Flags:
        n, _ = self.totals
        return n > 0

    def maximum(self) -> Floats:
        """The root of digamma(θ) = mean log x."""
        n, logs = self.totals
        return _inverse_digamma(np.divide(logs, n))


class ConcentrationKernel(NaturalKernel):
    """exp(θ Σ cos x) / I₀(θ)^n, from n and Σ (1 − cos x)."""

    def log_likelihood(self, theta: Floats) -> Floats:
        n, spread = self.totals
        q = theta * theta / 4  # Near 0, I₀ − 1 comes from its series, as it would round away.
        small = np.log1p(q * (1 + q / 4 * (1 + q / 9 * (1 + q / 16 * (1 + q / 25)))))
        large = -theta * spread - n * np.log(special.i0e(theta))
        return np.where(theta < 0.1, theta * (n - spread) - n * small, large)

    def is_integrable(self) -> Flags:
        n, spread = self.totals
        return spread > 1e-30 * n

    def maximum(self) -> Floats:
        """The root of I₁(θ) / I₀(θ) = mean cos x, or 0 if that mean is not positive."""

        def excess(theta: Array, spread: Array) -> Floats:
            asymptotic = (1 + (1 + 1 / theta) / (4 * theta)) / (2 * theta)
            return spread - np.where(
                theta > 1e4, asymptotic, 1 - special.i1e(theta) / special.i0e(theta)
            )

        n, total = self.totals
        spread = np.divide(total, n)
        return np.where(spread >= 1, 0.0, _positive_root(excess, spread))[()]


class ShapeRateKernel(PairKernel):
    """(rate^shape / Γ(shape))^n exp(shape Σ log x − rate Σ x), from n, Σ x and Σ log x."""

    def _spread(self) -> tuple[Floats, Floats]:
        """log mean − mean log, and that log mean."""
        n, total, logs = self.totals
        return _difference_or_zero(np.log(total / n), logs / n), np.log(total / n)

    def is_integrable(self) -> Flags:
        return self._spread()[0] > 0

    def log_joint(self, shape: Floats, rate: Floats) -> Floats:
        return self.at_log_rate(shape, np.log(rate))

    def at_log_rate(self, shape: Floats, log_rate: Floats) -> Floats:
        """`log_joint`, for a rate that may underflow. Without rows it is 0."""
        (n, _, _), (spread, log_mean) = self.totals, self._spread()
        logs = n * (gamma.loggamma_logpdf(log_mean + log_rate, shape) - shape * spread)
        return np.where(n > 0, logs, 0.0)

    def log_profile(self, shape: Floats) -> Floats:
        """`log_joint` at the best rate for this shape."""
        (n, _, _), (spread, _) = self.totals, self._spread()
        return n * (gamma.logpdf(shape, shape) + np.log(shape) - shape * spread)

    def maximum(self) -> tuple[Floats, Floats]:
        """The shape k is the root of log k − digamma(k) = log mean − mean log."""

        def excess(k: Array, spread: Array) -> Floats:
            asymptotic = (1 + 1 / (6 * k)) / (2 * k)
            return spread - np.where(k > 1e4, asymptotic, np.log(k) - special.digamma(k))

        spread, log_mean = self._spread()
        shape = _positive_root(excess, spread)
        return shape, shape * np.exp(-log_mean)


class BetaShapesKernel(PairKernel):
    """exp(α Σ log x + β Σ log(1 − x)) / B(α, β)^n, from n and those sums."""

    def _spread(self) -> tuple[Floats, Floats]:
        """−log of the sum of the two geometric means, and the log of their ratio."""
        n, left, right = self.totals
        most, gap = np.maximum(left, right) / n, (left - right) / n
        return _difference_or_zero(-most, np.log1p(np.exp(-abs(gap))), unit=0.0), gap

    def is_integrable(self) -> Flags:
        return self._spread()[0] > 0

    def log_joint(self, a: Floats, b: Floats) -> Floats:
        spread, logit = self._spread()
        n, _, _ = self.totals
        return np.where(n > 0, n * (beta.logit_logpdf(logit, a, b) - (a + b) * spread), 0.0)

    def maximum(self) -> tuple[Floats, Floats]:
        """Given α + β, each shape solves digamma(shape) = its mean log + digamma(α + β).

        So one search finds the total for which the two shapes add up to it.
        """

        def shapes(total: Floats, *means: Floats) -> list[Floats]:
            return [_inverse_digamma(mean + special.digamma(total)) for mean in means]

        def excess(total: Array, _: Array, *means: Array) -> Floats:
            return total - sum(shapes(total, *means))

        (n, *sums), (spread, _) = self.totals, self._spread()
        means = [np.divide(logs, n) for logs in sums]
        total = _positive_root(excess, spread, *means)
        a, b = (np.where(total == inf, inf, shape)[()] for shape in shapes(total, *means))
        return a, b


def _difference_or_zero(larger: Floats, smaller: Floats, unit: float = 1.0) -> Floats:
    """The difference, or 0 where rounding has taken most of its digits."""
    spread = larger - smaller
    return np.where(spread < _RESOLUTION * (unit + np.abs(larger)), 0.0, spread)[()]


def _positive_root(excess: Callable[..., Floats], spread: Floats, *args: Floats) -> Floats:
    """The root in θ of the increasing `excess(θ, spread, *args)`, by Newton's method in log θ."""

    def on_logs(z: Array, *args: Array) -> tuple[Array, Array]:
        here, there = (np.asarray(excess(np.exp(at), *args)) for at in (z, z + 1e-5))
        return here, (there - here) / 1e-5

    root = np.exp(solve(on_logs, -np.log(2 * spread), -200, 200, args=(spread, *args)))
    return np.where(spread == 0, inf, root)[()]


def _inverse_digamma(y: Floats) -> Floats:
    """By Newton's method, from Minka's (2000) approximation."""

    def excess(x: Array, y: Array) -> tuple[Array, Array]:
        return special.digamma(x) - y, special.zeta(2, x)

    start = np.where(y > -2.22, np.exp(y) + 0.5, -1 / (y + np.euler_gamma))
    return solve(excess, start, 0.0, args=[y], scale=start, tolerance=1e-9)
