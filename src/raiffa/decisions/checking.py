"""`fit.check()`: whether the data are at odds with the prior, or with the likelihood."""

from collections.abc import Mapping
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
    likelihood, statistics = fit.likelihood, fit.statistics
    n = np.atleast_1d(statistics["n"])
    estimate = dispersion.estimate(likelihood, statistics)
    measures = _dispersion_columns(estimate, n.size) if len(likelihood.parameters) == 1 else {}
    on_dispersion = [
        *dispersion.remarks(likelihood, estimate),
        (dispersion.is_approximate(statistics), dispersion.APPROXIMATE),
    ]
    level = _FALSE_ALARMS / max(n.size * len(likelihood.parameters), 1)
    all_tails, why_untested = _prior_predictive_tails(fit, n)

    frames = []
    for name, tails in zip(likelihood.parameters, all_tails, strict=False):
        pvalue = np.minimum(2 * tails.min(axis=0), 1.0)
        remarks: list[tables.Remark] = [(np.isnan(pvalue), f"no prior_pvalue: {why_untested}")]
        for tail, side in zip(tails, ("higher", "lower"), strict=True):
            text = f"{_CONFLICT} {side} than the prior: check the units, or robustify the prior"
            remarks.append(((pvalue < level) & (tail < 0.5), text))
        note = tables.notes(n.size, remarks + on_dispersion)
        if estimate is not None:
            note = dispersion.with_figures(note, estimate.value)
        figures = {"prior_pvalue": pvalue, **measures}
        columns = {column: np.ma.masked_invalid(values) for column, values in figures.items()}
        frames.append(
            tables.table(fit.groups, {"parameter": name, "n": n, **columns, "note": note})
        )
    return tables.interleaved_rows(frames)


def _dispersion_columns(estimate: dispersion.Dispersion | None, size: int) -> dict[str, Array]:
    """Each group's dispersion, and its excess over 1 in standard errors."""
    if estimate is None:
        return dict.fromkeys(("dispersion", "dispersion_z"), np.full(size, np.nan))
    z = (estimate.value - 1) / np.sqrt(estimate.null().variance)
    return {"dispersion": estimate.value, "dispersion_z": z}


def _prior_predictive_tails(fit: Fit, n: Array) -> tuple[Array, str]:
    """`_tails` for all the parameters of a fit, and the reason for any that are NaN."""
    prior = fit.analysis.prior
    untested = np.full((len(fit.likelihood.parameters), 2, n.size), np.nan)
    if fit.stated_prior is None:
        return untested, "no prior was stated"
    if isinstance(prior, Mapping):
        tails, is_proper = untested, np.all([each.is_proper for each in prior.values()])
    elif isinstance(prior, Distribution):
        uncensored = fit.statistics["n_events"] == n if fit.provenance.censored else True
        of_factors = [
            _tails(factor.likelihood, factor.kernel, factor.prior, uncensored, n.size)
            for factor in fit.analysis.factors()
        ]
        tails, is_proper = np.concatenate(of_factors), np.all(prior.is_proper)
    else:
        return untested, "the prior is learned from these data"
    return tails, "this model has no exact test" if is_proper else "the prior is improper"


def conflicts_with_prior(fit: Fit) -> "pl.Series":
    """For each group, what `check` says of a conflict with the prior, or null."""
    size = np.size(fit.statistics["n"])
    if fit.stated_prior is None:
        return tables.notes(size, [])
    conflicts = check(fit)["note"].str.extract(f"({_CONFLICT}[^;]*)")
    # A group has a row for each parameter, and the first with a conflict speaks for it.
    return conflicts.reshape((size, -1)).arr.to_list().list.drop_nulls().list.first()


def _tails(
    likelihood: Likelihood, kernel: Kernel, prior: object, uncensored: Flags, size: int
) -> Array:
    """The prior predictive P(T ≥ t) and P(T ≤ t), for each parameter's statistic T seen as t.

    Each is the probability that the parameter, drawn from its prior, lies beyond a draw from a
    confidence distribution, which the kernel's `pivots` give. The shape is (parameters, 2, groups),
    with NaN where the kernel has none.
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
