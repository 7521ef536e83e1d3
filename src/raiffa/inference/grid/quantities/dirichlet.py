"""The density of some of a Dirichlet's probabilities, for a formula of them that is not linear."""

from collections.abc import Sequence
from functools import reduce
from math import inf

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import Dirichlet
from raiffa.inference.grid.density.climbing import climb
from raiffa.inference.grid.density.frames import ModeSet
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.kernels.theta import Theta, Unconstrained

_OTHERS = "<others>"


class SharesDensity(JointDensity):
    """The coordinates are the logs of the ratios of the probabilities to one more.

    That is the sum of those that the formula leaves out, which are Dirichlet with the rest, or the
    last if it leaves none out.
    """

    def __init__(self, shares: Dirichlet, names: Sequence[str], named: frozenset[str]) -> None:
        (alpha,), is_named = shares.parts, np.isin(names, list(named))
        alpha, self._shares = alpha.reshape(-1, len(names)), [n for n in names if n in named]
        self._alpha = alpha[:, is_named]
        if not is_named.all():
            self._alpha = np.c_[self._alpha, alpha[:, ~is_named].sum(axis=1)]
            self._shares.append(_OTHERS)
        # An improper member has a fault, and any density will do for it.
        self._alpha = np.where(self._alpha > 0, self._alpha, 1.0)
        log_gammas = special.gammaln(self._alpha).sum(axis=1)
        self._log_beta = log_gammas - special.gammaln(self._alpha.sum(axis=1))
        super().__init__(dict.fromkeys(self._shares[:-1], (-inf, inf)), len(alpha))

    def theta(self, z: Sequence[Floats], index: Array) -> Theta:
        logs = [*z, 0.0]
        others = (reduce(np.logaddexp, logs[:j] + logs[j + 1 :]) for j in range(len(logs)))
        logits = zip(self._shares, logs, others, strict=True)
        return Theta({name: Unconstrained(own - rest, 0.0, 1.0) for name, own, rest in logits})

    def log_density(self, theta: Theta, groups: Array) -> Floats:
        """The Jacobian is the product of the probabilities, which makes each power α."""
        terms = (self._alpha[groups, j, None] * theta.log(n) for j, n in enumerate(self._shares))
        return sum(terms) - self._log_beta[groups, None]

    def find_modes(self) -> ModeSet:
        own, last = self._alpha[:, None, :-1], self._alpha[:, None, -1:]
        covariance = np.eye(len(self.names)) / own[..., None] + 1 / last[..., None]
        return climb(self, np.log(own / last), np.linalg.cholesky(covariance))
