"""The groups whose place in a ranking is mostly luck, because nothing shrinks their estimates."""

from typing import TYPE_CHECKING

import numpy as np

from raiffa.distributions import Beta, Gamma, StudentT
from raiffa.likelihoods import Normal
from raiffa.numerics.elementwise import quiet
from raiffa.tables import Remark

if TYPE_CHECKING:
    from raiffa.inference.fitted import Fit

_FEWEST_GROUPS = 10
_SD_PER_IQR = 0.7413  # As in a normal distribution.


@quiet
def mostly_luck(fit: "Fit", on: str | None) -> list[Remark]:
    """The groups that are known far less precisely than the groups differ, under a default prior.

    Such groups crowd both ends of a ranking. The test is a posterior sd over twice the sd of the
    groups' means, which is taken from their quartiles so that those groups hardly affect it.
    """
    if fit.stated_prior is not None or fit.groups is None or len(fit.groups) < _FEWEST_GROUPS:
        return []
    is_mean = isinstance(fit.likelihood, Normal) and on in (None, "mean")
    posterior = fit.marginal(fit.likelihood.parameters[0]) if is_mean else fit.posterior
    if not isinstance(posterior, Beta | Gamma | StudentT) or not np.all(posterior.is_proper):
        return []
    means = np.asarray(posterior.mean())
    if not (is_finite := np.isfinite(means)).any():
        return []
    lower, upper = np.quantile(means[is_finite], [0.25, 0.75])
    is_precise = np.asarray(posterior.std()) <= 2 * _SD_PER_IQR * (upper - lower)
    family = "Normal" if is_mean else type(posterior).__name__
    remark = f"with so little data, its rank is mostly luck: give prior=Hierarchy({family})"
    return [(~is_precise, remark)]
