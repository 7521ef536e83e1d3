"""Normal groups with means of their own, and one variance between them."""

from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Dependence,
    Flat,
    Gamma,
    Normal,
    NormalInverseGamma,
    Pair,
    PointMass,
)
from raiffa.distributions.contrasts.effective_support import effective_support
from raiffa.errors import InputError
from raiffa.inference.analysis import Conjugate, Pooled, require_evidence
from raiffa.kernels import InverseGammaKernel, NormalInverseGammaKernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics.quadrature.gauss import gauss_legendre
from raiffa.numerics.special import logsumexp
from raiffa.sufficient import Pools

_LEAST_LOG = -500.0


class SharedVariance(Pooled, Conjugate):
    """One normal-inverse-gamma prior serves each group's mean, and the pool's variance.

    A group's posterior is the joint law of its mean and that variance. Given the variance, the
    means are independent. The reference prior is 1/variance: shape −p/2, for the p means that
    have data.
    """

    kernel: NormalInverseGammaKernel
    tolerance = 1e-9

    def __init__(self, likelihood: Likelihood, kernel: Any, prior: Any, pools: Pools) -> None:
        if prior is None or isinstance(prior, Flat):
            means = pools.spread(pools.total(kernel.n > 0))
            shape = -means / 2 - (prior is not None)
            prior = NormalInverseGamma(mean=0, strength=0, shape=shape, scale=0)
        elif type(prior) is not NormalInverseGamma or prior.batch_shape:
            raise InputError(f"{likelihood!r} takes one NormalInverseGamma prior, not {prior!r}")
        self.pools = pools
        alone, variance = kernel.update(prior).params, kernel.of_variance(prior)
        self._variance = InverseGammaKernel(pools.total(variance.a), pools.total(variance.b))
        posterior = NormalInverseGamma.unchecked(
            mean=alone["mean"],
            strength=alone["strength"],
            shape=prior.params["shape"] + pools.spread(self._variance.a),
            scale=prior.params["scale"] + pools.spread(self._variance.b),
        )
        shared = Dependence.of_pools("variance", [*posterior.parts, pools.codes], pools.codes)
        super().__init__(likelihood, kernel, prior, posterior.pooled(shared))

    def conditionals(self, groups: Array, level: int) -> tuple[Array, Any]:
        mean, strength, shape, scale = (v[groups] for v in self.posterior.params.values())
        shape, scale = shape[:, 0], scale[:, 0]
        # The nodes are in log(scale / variance), and reach as far as the mean of the sd needs.
        line, weighted = (
            Gamma.unchecked(shape=each, rate=1.0).log()
            for each in (shape, shape - (shape > 0.5) / 2)
        )
        nodes, weights, *_ = gauss_legendre(round(24 * 1.22**level))
        lower = np.maximum(effective_support(weighted).lower, _LEAST_LOG)
        t, slope = effective_support(line)._replace(lower=lower).grid(nodes[:, None])
        log_weights = line.logpdf(t) + np.log(slope * weights[:, None])
        variance = (scale * np.exp(-t))[..., None]
        means = Normal.unchecked(mean=mean, sd=np.sqrt(variance / strength))
        laws = Pair(means, PointMass(variance), names=self.likelihood.parameters)
        return log_weights - logsumexp(log_weights, axis=0), laws

    def sample(self, size: tuple[int, ...], rng: Any) -> Any:
        """Each group takes the variance that was drawn for the first of its pool."""
        own = self.posterior.sample(size, rng=rng)
        if not self.posterior.batch_shape:
            return own
        codes, centre = self.pools.codes, self.posterior.params["mean"]
        variance = own["variance"][..., np.unique(codes, return_index=True)[1][codes]]
        gap = (own["mean"] - centre) * np.sqrt(variance / own["variance"])
        return {"mean": centre + gap, "variance": variance}

    def log_evidence(self, log_base: Floats) -> Floats:
        variance = require_evidence(self.prior).marginal("variance")
        means = np.log(self.kernel.prior_weight(self.prior)) / 2
        return self.pools.total(log_base + means) + self._variance.log_evidence(variance)

    def maximum(self) -> tuple[Floats, Floats]:
        variance = np.divide(self.pools.total(self.kernel.squares), self.pools.total(self.kernel.n))
        return self.kernel.maximum()[0], self.pools.spread(variance)
