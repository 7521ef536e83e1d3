"""The kernel of the probabilities of some categories."""

from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Beta, Dirichlet, Distribution, Joint, sum_after
from raiffa.errors import InputError
from raiffa.kernels.base import Index, Kernel, Pivot, share
from raiffa.kernels.beta import BetaKernel


class DirichletKernel(Kernel[Dirichlet]):
    """Π θ^count, with the categories along the last axis."""

    __slots__ = ("counts",)
    family = Dirichlet

    def __init__(self, counts: Array) -> None:
        self.counts = counts

    def maximum(self) -> tuple[Floats, ...]:
        return tuple(np.moveaxis(self.counts, -1, 0) / self.counts.sum(axis=-1))

    def flat(self) -> Dirichlet:
        return Dirichlet(np.ones(self.counts.shape[-1]))

    def update(self, prior: Dirichlet) -> Dirichlet:
        if prior.size != self.counts.shape[-1]:
            raise InputError(
                f"the prior has {prior.size} shares, for {self.counts.shape[-1]} categories: "
                "name them all, in the prior's order, with categories="
            )
        return Dirichlet.unchecked(alpha=prior.parts[0] + self.counts)

    def log_evidence(self, prior: Dirichlet) -> Floats:
        """By stick-breaking: each category's share of itself and those after it is a Beta."""
        (alpha,), counts = prior.parts, self.counts
        own, rest, alpha, beta = (
            each[..., :-1] for each in (counts, sum_after(counts), alpha, sum_after(alpha))
        )
        return np.sum(BetaKernel(own, rest).log_evidence(Beta(alpha, beta)), axis=-1)

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        assert isinstance(prior, Joint)
        total = self.counts.sum(axis=-1)
        shares = (BetaKernel(count, total - count) for count in np.moveaxis(self.counts, -1, 0))
        return [
            each.pivots(prior.marginal(j), inverse_sampling)[0] for j, each in enumerate(shares)
        ]

    def prior_weight(self, prior: Dirichlet) -> Floats:
        strength = prior.parts[0].sum(axis=-1)
        return share(strength, strength + self.counts.sum(axis=-1))

    def __getitem__(self, index: Index) -> Self:
        index = index if isinstance(index, tuple) else (index,)
        return type(self)(self.counts[*index, :])
