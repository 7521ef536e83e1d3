"""Zellner's g-prior, which a regression builds from its own predictors."""

import math

import numpy as np
from scipy import special

from raiffa._typing import Floats
from raiffa.distributions import POSITIVE, VectorNormalInverseGamma, format_parameter
from raiffa.errors import InputError
from raiffa.inference.analysis import Conjugate
from raiffa.inference.dispatch import Problem, register
from raiffa.kernels.regression import RegressionKernel
from raiffa.likelihoods.base import constant


class Zellner:
    """The g-prior (Zellner, 1986): slopes ~ Normal(0, g × variance × (X'X)⁻¹), for centred X.

    By default g is each group's n, which makes the prior worth one row. The intercept and the
    variance have the improper density 1/variance. All regressions of the same values share that,
    so their evidence can be compared with one another, though not with that under another prior.

    >>> y, x = [1, 3, 4, 8], [0, 1, 2, 3]
    >>> line, level = (rf.fit(lk.Regression(), y, predictors=p, prior=Zellner()) for p in (x, []))
    >>> round(line.log_evidence - level.log_evidence, 4)
    1.2428
    """

    __slots__ = ("g",)

    def __init__(self, g: float | None = None) -> None:
        self.g = None if g is None else constant(POSITIVE, "g", g)

    def __repr__(self) -> str:
        return "Zellner()" if self.g is None else f"Zellner(g={format_parameter(self.g)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Zellner) and self.g == other.g

    def __hash__(self) -> int:
        return hash((Zellner, self.g))


@register(Zellner)
class UnderZellner(Conjugate):
    """The conjugate analysis under the prior that each group's predictors make."""

    __slots__ = ("_g",)

    kernel: RegressionKernel
    posterior: VectorNormalInverseGamma

    def __init__(self, prior: Zellner, problem: Problem) -> None:
        likelihood, kernel = problem.likelihood, problem.kernel
        if not isinstance(kernel, RegressionKernel):
            raise InputError(f"{prior!r} is a prior for a Regression, not for {likelihood!r}")
        self._g = kernel.n if prior.g is None else prior.g
        conjugate = kernel.g_prior(self._g)
        super().__init__(likelihood, kernel, conjugate, kernel.update(conjugate))

    def log_evidence(self, log_base: Floats) -> Floats:
        """The evidence, up to the constant of the improper factor. Each slope costs √(1 + g)."""
        self.posterior.require_proper()
        _, _, shape, scale, _ = self.posterior.parts
        intercepts = self.kernel.intercepts
        slopes = (self.kernel.size - intercepts) * np.log1p(self._g)
        log_occam_factor = (intercepts * np.log(math.tau / self.kernel.n) - slopes) / 2
        return log_base + log_occam_factor + special.gammaln(shape) - shape * np.log(scale)

    @property
    def improper_factor(self) -> str:
        return f"1/variance, with{'' if self.kernel.intercepts else 'out'} an intercept"

    def prior_weight(self) -> Floats:
        """The prior's weight in the posterior mean of the slopes."""
        return np.broadcast_to(1 / (1 + self._g), self.kernel.n.shape)
