"""How a continuous prior outside the conjugate family meets the statistics: by quadrature."""

from functools import partial
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Continuous, anywhere, everywhere
from raiffa.distributions.integrated.numerical import normalise
from raiffa.distributions.integrated.unconstrained import peaks
from raiffa.errors import AccuracyError, ImproperError
from raiffa.inference.analysis import Analysis
from raiffa.inference.product import Product
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.smoothing import LARGE_LOG, ULP, LocalPolynomial

# Rounding a log density of this size moves probabilities by 1e-9.
_LARGEST_LOG = 3e7
_SEARCH = np.sinh(np.linspace(-40, 40, 81))


class Nonconjugate(Analysis):
    """The posterior is prior × kernel, normalised on the line to which `unconstrained` takes θ."""

    __slots__ = ("_log_evidence",)

    @quiet
    def __init__(self, likelihood: Likelihood, kernel: Kernel, prior: Continuous) -> None:
        if not everywhere(prior.is_proper):
            raise ImproperError(
                f"an improper prior must be conjugate to {likelihood!r}, unlike {prior!r}: "
                "give a proper one"
            )
        product = Product(prior, kernel)
        centres, scales, *limits = product.hints_and_limits()
        log_f, *hints = _steadied(product, centres, scales)
        shape = product.shape
        posterior, log_total = normalise(
            partial(_defined, log_f),
            *(each.reshape(shape + each.shape[1:]) for each in (*hints, *limits)),
            back=prior.unconstrained()[1],
            proper=~product.diverges.reshape(shape),
        )
        rounded = np.isfinite(log_total) & (abs(log_total) > _LARGEST_LOG)
        if anywhere(rounded) or product.underflows(posterior):
            raise AccuracyError(
                f"the data lie so far in the tail of the prior {prior!r} that rounding would "
                "spoil the posterior: check the prior and the units"
            )
        self._log_evidence = log_total + (product.log_constant + log_f.tops).reshape(shape)
        super().__init__(likelihood, kernel, prior, posterior)

    def log_evidence(self, log_base: Floats) -> Floats:
        return log_base + self._log_evidence

    def predictive(self, **companions: Any) -> Any:
        return self.likelihood.averaged(self.posterior, **companions)


def _defined(log_f: LocalPolynomial, z: Array, rows: Array) -> Floats:
    """Where a power of θ underflows, a kernel that has long since vanished may give inf − inf."""
    return np.fmax(log_f(z, rows), -inf)


def _steadied(
    product: Product, centres: Array, scales: Array
) -> tuple[LocalPolynomial, Array, Array]:
    """The product and its hints, mended where prior and data conflict.

    The peak then lies between the hints, and is a small sum of large terms.
    """
    everyone = np.arange(len(centres))
    heights = np.fmax(product(centres, everyone[:, None]), -inf)
    best = everyone, heights.argmax(axis=1)
    places, widths, rows = centres[best], scales[best], everyone[heights[best] < -LARGE_LOG]
    if not rows.size:
        return LocalPolynomial(product, places, 0.0, 0.0, 0.0), centres, scales
    grid = places[rows, None] + widths[rows, None] * _SEARCH
    places[rows], widths[rows] = peaks(product, grid, rows[:, None])

    size, back = -product(places[:, None], everyone[:, None])[:, 0], product.back
    # Among vast terms, a peak's width is found only where it has fallen beyond their rounding.
    sd = widths / np.sqrt(4 + 2e-14 * size)
    grain = ULP * (abs(places) + abs(back(places)) / np.exp(back.log_jacobian(places)))
    # The error in a polynomial's slope must move the peak by no more than rounding would.
    shortest = sd * np.maximum(20, size / (_LARGEST_LOG + 100 * grain / ULP / sd))
    longest = np.where(size > LARGE_LOG, 3 * sd * np.sqrt(size), 0.0)
    log_f = LocalPolynomial(product, places, longest, shortest, grain)
    return log_f, np.c_[centres, places], np.c_[scales, widths]
