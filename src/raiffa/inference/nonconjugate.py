"""The posterior under a continuous prior outside the conjugate family, by quadrature."""

from functools import partial
from math import inf

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Continuous,
    Distribution,
    from_unconstrained,
    is_analytic,
    normalise,
)
from raiffa.errors import AccuracyError, ImproperError
from raiffa.inference.analysis import Analysis
from raiffa.inference.prior_times_kernel import PriorTimesKernel
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import anywhere, everywhere, quiet
from raiffa.numerics.modes import best_start, find_modes
from raiffa.numerics.smoothing import LARGE_LOG, ULP, LocalPolynomial

# Rounding a log density of this size moves probabilities by 1e-9.
_LARGEST_LOG = 3e7
_SEARCH_GRID = np.sinh(np.linspace(-40, 40, 81))


class Nonconjugate(Analysis):
    """The posterior is prior × kernel, normalised on the prior's unconstrained scale."""

    __slots__ = ("_log_evidence",)

    @quiet
    def __init__(
        self, likelihood: Likelihood, kernel: Kernel, prior: Continuous, has_prior: Flags = True
    ) -> None:
        """A group that is not flagged by `has_prior` has only a stand-in, and gets no posterior."""
        if not everywhere(prior.is_proper):
            raise ImproperError(
                f"an improper prior must be conjugate to {likelihood!r}, unlike {prior!r}: "
                "give a proper one"
            )
        product = PriorTimesKernel(prior, kernel)
        breakpoints, scales, lower, upper = product.breakpoints_and_limits()
        log_f, breakpoints, scales = _smooth_conflicts(product, breakpoints, scales)
        shape = product.shape
        # A named family's kernel has no kink, unless the data set a limit on the parameter.
        has_no_limits = everywhere(np.isinf(lower) & np.isinf(upper))
        is_smooth = (
            has_no_limits and kernel.family is not None and is_analytic(prior.unconstrained()[0])
        )
        posterior, log_total = normalise(
            partial(_zero_if_undefined, log_f),
            *(each.reshape(shape + each.shape[1:]) for each in (breakpoints, scales, lower, upper)),
            transform=from_unconstrained(*prior._support()),
            proper=~product.diverges.reshape(shape) & has_prior,
            analytic=is_smooth,
        )
        is_rounded = np.isfinite(log_total) & (np.abs(log_total) > _LARGEST_LOG)
        if anywhere(is_rounded) or product.prior_underflows(posterior):
            raise AccuracyError(
                f"the data lie so far in the tail of the prior {prior!r} that rounding would "
                "spoil the posterior: check the prior and the units"
            )
        log_constant = product.log_constant + log_f.log_constant
        self._log_evidence: Floats = log_total + log_constant.reshape(shape)
        super().__init__(likelihood, kernel, prior, posterior)

    def log_evidence(self, log_base: Floats) -> Floats:
        return log_base + self._log_evidence

    def predictive(self, **companions: Floats) -> Distribution:
        return self.likelihood.averaged(self.posterior, **companions)


def _zero_if_undefined(log_f: LocalPolynomial, z: Array, batch_index: Array) -> Floats:
    """Where a power of θ underflows, a kernel that has long since vanished may give inf − inf."""
    return np.asarray(np.fmax(log_f(z, batch_index), -inf))


def _smooth_conflicts(
    product: PriorTimesKernel, breakpoints: Array, scales: Array
) -> tuple[LocalPolynomial, Array, Array]:
    """The product and its breakpoints, made fit to integrate where the prior and the data conflict.

    The mode then lies between the breakpoints, and must be added to them. The log density there is
    a small sum of large terms, and must be smoothed.
    """
    unchanged = LocalPolynomial(product, breakpoints[:, 0], 0.0, 0.0, 0.0), breakpoints, scales
    if not product.may_conflict(breakpoints):
        return unchanged
    everyone = np.arange(len(breakpoints))
    heights = np.fmax(product(breakpoints, everyone[:, None]), -inf)
    best = everyone, heights.argmax(axis=1)
    modes, sds, some = breakpoints[best], scales[best], everyone[heights[best] < -LARGE_LOG]
    if not some.size:
        return unchanged

    def in_conflict(z: Array, batch_index: Array) -> Array:
        return product(z, some[batch_index])

    grid = modes[some, None] + sds[some, None] * _SEARCH_GRID
    found = find_modes(in_conflict, *best_start(in_conflict, grid, some.size))
    modes[some], sds[some] = found.location[:, 0], found.factor[:, 0, 0]

    size, transform = -product(modes[:, None], everyone[:, None])[:, 0], product.transform
    rounding = ULP * (abs(modes) + abs(transform(modes)) / np.exp(transform.log_jacobian(modes)))
    # The error in a polynomial's slope must move the mode by no more than rounding would.
    min_radius = sds * np.maximum(20, size / (_LARGEST_LOG + 100 * rounding / ULP / sds))
    max_radius = np.where(size > LARGE_LOG, 3 * sds * np.sqrt(size), 0.0)
    log_f = LocalPolynomial(product, modes, max_radius, min_radius, rounding)
    # Rounding blurs the mode by this much, so the panels about it are made no narrower.
    widths = 2 * sds * np.sqrt(1 + 1e-14 * abs(size))
    return log_f, np.c_[breakpoints, modes], np.c_[scales, widths]
