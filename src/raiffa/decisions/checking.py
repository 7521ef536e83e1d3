"""`fit.check()`: whether the data are at odds with the prior, or with the likelihood."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from raiffa import tables
from raiffa._typing import Array, Flags
from raiffa.decisions.pairs import prob_greater
from raiffa.distributions import Distribution, JointMixture, Scalar
from raiffa.inference import Fit, dispersion
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet

if TYPE_CHECKING:
    import polars as pl

# The most often that data drawn from the prior get a note, anywhere in the table.
_FALSE_ALARMS = 0.01
_CONFLICT = "the data point far"


@quiet
def check(fit: Fit) -> "pl.DataFrame":
    """A row for each group and parameter, with Box's (1980) prior predictive p-value."""
    likelihood, statistics, prior = fit.likelihood, fit.statistics, fit.analysis.prior
    n = np.atleast_1d(statistics["n"])
    tails = np.full((len(likelihood.parameters), 2, n.size), np.nan)
    if fit.stated_prior is None:
        reason = "no prior was stated"
    elif isinstance(prior, Mapping):
        proper = np.all([each.is_proper for each in prior.values()])
        reason = "this model has no exact test" if proper else "the prior is improper"
    elif not isinstance(prior, Distribution):
        reason = "the prior is learned from these data"
    else:
        proper = np.all(prior.is_proper)
        reason = "this model has no exact test" if proper else "the prior is improper"
        uncensored = statistics["n_events"] == n if fit.provenance.censored else True
        factors = fit.analysis.factors()
        tails = np.concatenate(
            [_tails(f.likelihood, f.kernel, f.prior, uncensored, n.size) for f in factors]
        )

    found, measures = dispersion.estimate(likelihood, statistics), {}
    if len(likelihood.parameters) == 1:
        value = np.full(n.size, np.nan) if found is None else found.value
        variance = 1.0 if found is None else found.null().variance
        measures = {"dispersion": value, "dispersion_z": (value - 1) / np.sqrt(variance)}

    def rows(name: str, tails: Array) -> "pl.DataFrame":
        pvalue = np.minimum(2 * tails.min(axis=0), 1.0)

        def remarks() -> Iterator[tuple[Flags, str]]:
            yield np.isnan(pvalue), f"no prior_pvalue: {reason}"
            conflict = pvalue < _FALSE_ALARMS / max(n.size * len(likelihood.parameters), 1)
            for tail, side in zip(tails, ("higher", "lower"), strict=True):
                claim = f"{_CONFLICT} {side} than the prior"
                yield conflict & (tail < 0.5), f"{claim}: check the units, or robustify the prior"
            yield from dispersion.remarks(likelihood, found)
            yield dispersion.is_approximate(statistics), dispersion.APPROXIMATE

        figures = {"prior_pvalue": pvalue, **measures}
        known = {column: np.ma.masked_invalid(values) for column, values in figures.items()}
        note = tables.notes(n.size, remarks())
        note = note if found is None else dispersion.filled(note, found.value)
        return tables.table(fit.groups, {"parameter": name, "n": n, **known, "note": note})

    return tables.interleave(list(map(rows, likelihood.parameters, tails)))


def conflicts_with_prior(fit: Fit) -> "pl.Series":
    """For each group, what `check` says of a conflict with the prior, or null."""
    size = np.size(fit.statistics["n"])
    if fit.stated_prior is None:
        return tables.notes(size, [])
    found = check(fit)["note"].str.extract(f"({_CONFLICT}[^;]*)")
    return found.reshape((size, -1)).arr.to_list().list.drop_nulls().list.first()


def _tails(
    likelihood: Likelihood, kernel: Kernel, prior: object, uncensored: Flags, size: int
) -> Array:
    """The prior predictive P(T ≥ t) and P(T ≤ t), for each parameter's statistic T seen as t.

    The shape is (parameters, 2, groups), with NaN where the kernel has no pivot.
    """
    if isinstance(prior, JointMixture):
        each = [_tails(likelihood, kernel, part, uncensored, size) for part in prior.components]
        return np.asarray(np.vecdot(np.stack(each, axis=-1), prior.weights))
    tails = np.full((len(likelihood.parameters), 2, size), np.nan)
    if isinstance(prior, Distribution) and np.all(prior.is_proper):
        pivots = kernel.pivots(prior.pooled(None), likelihood.inverse_sampling & uncensored)
        for place, (marginal, lower, upper) in enumerate(pivots):
            tails[place] = _greater(marginal, lower, size), _greater(upper, marginal, size)
    return tails


def _greater(a: Scalar, b: Scalar, size: int) -> Array:
    """P(A > B), or 1 where a confidence limit is improper: the statistic is then at its bound."""
    chances, bounded = np.ones(size), np.broadcast_to(a.is_proper & b.is_proper, size)
    if bounded.any():
        chances[bounded] = prob_greater(*(d[bounded] if d.batch_shape else d for d in (a, b)))
    return chances
