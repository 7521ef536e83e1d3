"""A bound θ for which exp(slope × θ) has the Pareto kernel, as in a shifted exponential.

That would overflow for ordinary data, so the work is done on its log, slope × θ.
"""

from math import inf
from typing import NamedTuple

import numpy as np
from sympy import Expr

from raiffa._typing import Floats
from raiffa.distributions import Continuous, Distribution, Exponential, Flat, Gamma, Mixture, Scalar
from raiffa.kernels import Kernel
from raiffa.kernels.base import as_scalar
from raiffa.numerics.elementwise import everywhere
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.expressions.calculus import PSI, inverse
from raiffa.symbolic.expressions.evaluation import Values, evaluate, value
from raiffa.symbolic.fitting.reparameterisation import transformed_by


class Threshold(NamedTuple):
    """One row has the kernel exp(−rate × slope × θ), for slope × θ ≥ `least`(x).

    `undo` gives x from `least`, which is its `PSI`.
    """

    slope: float
    rate: Expr
    least: Expr
    undo: Expr

    def kernel(self, rate: Floats, least: Floats) -> Kernel:
        return _ThresholdKernel(self.slope + 0 * rate, rate, least)

    def predictive(self, posterior: Distribution, values: Values) -> Scalar:
        """`least` is an exponential step down from slope × θ, so it has two exponential sides."""
        up, start = _shifted_exponential(posterior, self.slope) or (np.nan, np.nan)
        down = evaluate(self.rate, values)
        sides = [start + Exponential(rate=up), start - Exponential(rate=down)]
        weights = np.stack(np.broadcast_arrays(down / (up + down), up / (up + down)), axis=-1)
        return transformed_by(self.undo, PSI, as_scalar(Mixture(sides, weights=weights)), values)


def threshold(analysis: Analysis) -> Threshold | None:
    """The analysis as one of a threshold, if that is what it is."""
    if not isinstance(analysis, ConjugateAnalysis):
        return None
    if analysis.family is not families.PARETO or analysis.model.support.is_discrete:
        return None
    _, [variable], [theta], (rate, bound), _ = analysis.match
    slope, least = analysis.in_theta.log(variable) / theta, analysis.in_x.log(bound)
    if slope.has(theta) or rate.has(X) or least.count(X) != 1:
        return None
    return Threshold(value(slope), rate, least, inverse(least, X, analysis.model.space))


class _ThresholdKernel(Kernel):
    """Under a conjugate prior, slope × θ has a shifted exponential distribution."""

    __slots__ = ("least", "rate", "slope")
    support = (-inf, inf)

    def __init__(self, slope: Floats, rate: Floats, least: Floats) -> None:
        self.slope, self.rate, self.least = slope, rate, least

    def log_likelihood(self, theta: Floats) -> Floats:
        scaled = self.slope * theta
        return np.where(scaled >= self.least, -self.rate * scaled, -inf)[()]

    def maximum(self) -> Floats:
        return np.where(self.rate > 0, self.least / self.slope, np.nan)[()]

    def conjugate(self, prior: object) -> Distribution | None:
        if isinstance(prior, Distribution) and _shifted_exponential(prior, self.slope):
            return prior
        return None

    def update(self, prior: Distribution) -> Distribution:
        rate, start = _shifted_exponential(prior, self.slope) or (np.nan, np.nan)
        excess = Gamma.unchecked(shape=1.0, rate=rate + self.rate)
        return (excess + np.nan_to_num(np.maximum(start, self.least), neginf=0.0)) / self.slope

    def log_evidence(self, prior: Distribution) -> Floats:
        rate, start = _shifted_exponential(prior, self.slope) or (np.nan, np.nan)
        bound = np.maximum(start, self.least)
        return -np.log1p(self.rate / rate) - rate * (bound - start) - self.rate * bound


def _shifted_exponential(of_theta: Distribution, slope: Floats) -> tuple[Floats, Floats] | None:
    """The rate and the start of slope × θ, or None if it is not a shifted exponential."""
    if isinstance(of_theta, Flat):
        return 0.0, -inf
    if not isinstance(of_theta, Continuous):
        return None
    scaled = of_theta * float(np.ravel(slope)[0])
    start = scaled.support()[0]
    excess = (scaled - start).canonical() if everywhere(start > -inf) else None
    if isinstance(excess, Gamma) and everywhere(excess.parts[0] == 1):
        return excess.parts[1], start
    return None
