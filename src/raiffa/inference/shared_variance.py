"""Normal groups with means of their own, and one variance between them."""

from collections.abc import Mapping

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Dependence,
    Draws,
    Flat,
    Gamma,
    Generator,
    InverseGamma,
    Nodes,
    Normal,
    NormalInverseGamma,
    Pair,
    PointMass,
    Shape,
    effective_support,
)
from raiffa.errors import InputError
from raiffa.inference.analysis import Conjugate, Pooled, require_evidence
from raiffa.kernels import InverseGammaKernel, Kernel, NormalInverseGammaKernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature.gauss import gauss_legendre
from raiffa.sufficient import Pools

_LEAST_LOG = -500.0


class SharedVariance(Pooled, Conjugate):
    """One normal-inverse-gamma prior serves each group's mean, and the pool's variance.

    A group's posterior is the joint distribution of its mean and that variance. Given the variance,
    the means are independent. The reference prior is 1/variance: shape −p/2, for the p means that
    have data.
    """

    kernel: NormalInverseGammaKernel
    prior: NormalInverseGamma
    posterior: NormalInverseGamma
    tolerance = tolerances.PROMISED_PROBABILITY

    def __init__(self, likelihood: Likelihood, kernel: Kernel, prior: object, pools: Pools) -> None:
        assert isinstance(kernel, NormalInverseGammaKernel)
        if prior is None or isinstance(prior, Flat):
            means = pools.spread(pools.total(kernel.n > 0))
            shape = -means / 2 - (prior is not None)
            prior = NormalInverseGamma(mean=0, strength=0, shape=shape, scale=0)
        elif type(prior) is not NormalInverseGamma or prior.batch_shape:
            raise InputError(f"{likelihood!r} takes one NormalInverseGamma prior, not {prior!r}")
        self.pools = pools
        unpooled, variance = kernel.update(prior).params, kernel.of_variance(prior)
        self._variance = InverseGammaKernel(pools.total(variance.a), pools.total(variance.b))
        posterior = NormalInverseGamma.unchecked(
            mean=unpooled["mean"],
            strength=unpooled["strength"],
            shape=prior.params["shape"] + pools.spread(self._variance.a),
            scale=prior.params["scale"] + pools.spread(self._variance.b),
        )
        shared = Dependence.of_pools("variance", [*posterior.parts, pools.codes], pools.codes)
        super().__init__(likelihood, kernel, prior, posterior.pooled(shared))

    @property
    def _first_groups(self) -> Array:
        """The position of the first group of each pool."""
        return np.unique(self.pools.codes, return_index=True)[1]

    def _parameter(self, name: str, groups: Array) -> Array:
        return np.asarray(np.asarray(self.posterior.params[name])[groups])

    @quiet
    def nodes(self, pools: Array, level: int, *, near_zero: bool = False) -> Nodes:
        """Gauss-Legendre nodes in t = log(scale / variance), as far as the mean of the sd needs."""
        groups = self._first_groups[pools, None]
        shape, scale = self._parameter("shape", groups), self._parameter("scale", groups)
        log_gamma, weighted_by_sd = (
            Gamma.unchecked(shape=each, rate=1.0).log()
            for each in (shape, shape - (shape > 0.5) / 2)
        )
        rule = gauss_legendre(round(24 * 1.5**level))
        lower = np.maximum(effective_support(weighted_by_sd).lower, _LEAST_LOG)
        t, jacobian = effective_support(log_gamma)._replace(lower=lower).grid(rule.nodes)
        log_weights = log_gamma.logpdf(t) + np.log(jacobian * rule.weights)
        return Nodes.of_table([scale * np.exp(-t)], log_weights)

    def given(self, point: tuple[Array, ...], groups: Array) -> Pair:
        (variance,) = point
        sd = np.sqrt(variance / self._parameter("strength", groups))
        means = Normal.unchecked(mean=self._parameter("mean", groups), sd=sd)
        return Pair(means, PointMass(variance), names=self.likelihood.parameters)

    def sample(self, size: Shape, rng: Generator) -> Draws:
        """Each group takes the variance that was drawn for the first of its pool."""
        own = self.posterior.sample(size, rng=rng)
        if not self.posterior.batch_shape:
            return own
        assert isinstance(own, Mapping)
        centre = self.posterior.params["mean"]
        variance = np.asarray(own["variance"])[..., self._first_groups[self.pools.codes]]
        gap = (own["mean"] - centre) * np.sqrt(variance / own["variance"])
        return {"mean": centre + gap, "variance": variance}

    def log_evidence(self, log_base: Floats) -> Floats:
        variance = require_evidence(self.prior).marginal("variance")
        assert isinstance(variance, InverseGamma)
        means = np.log(self.kernel.prior_weight(self.prior)) / 2
        return self.pools.total(log_base + means) + self._variance.log_evidence(variance)

    def maximum(self) -> tuple[Floats, Floats]:
        variance = np.divide(self.pools.total(self.kernel.squares), self.pools.total(self.kernel.n))
        return self.kernel.maximum()[0], self.pools.spread(variance)
