"""Whether the rows of a group vary more than the likelihood allows.

The dispersion is the variance of the rows' scores over what the model expects, and each kernel of
one parameter states it. This module tests it, and words the note of a summary.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from raiffa._typing import Array, Flags
from raiffa.kernels.scores import Scores
from raiffa.likelihoods import Binomial, Likelihood, Poisson, WithPredictors
from raiffa.likelihoods.grid import RowModel
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Centred, Products, Statistics
from raiffa.tables import Remark

if TYPE_CHECKING:
    import polars as pl

    from raiffa.inference.fitted import Fit

# Where a note has this, `with_figures` writes the row's own dispersion.
PLACEHOLDER = "{dispersion}"
APPROXIMATE = (
    "the dispersion is from what format 1 kept, which takes the rows to be of one size: "
    "fit them again for the exact one"
)

# A summary notes a dispersion only if it is at least this large, and significant at this level
# after Bonferroni's correction for the number of groups.
_WORTH_NOTING, _FALSE_ALARMS = 1.5, 1e-4


class NullDistribution(NamedTuple):
    """How an estimate of the dispersion would vary about 1 if the model held.

    Attributes:
        step: the size of the steps in which it moves, where events are rare.
    """

    variance: Array
    third_cumulant: Array
    step: Array

    @quiet
    def pvalue(self, value: Array) -> Array:
        """The chance of so large a value, from the χ² with the same three cumulants.

        That approximation is Pearson's (1959). Half a step is taken off, for continuity.
        """
        df = 8 * self.variance**3 / self.third_cumulant**2
        z = (value - 1 - self.step / 2) / np.sqrt(self.variance)
        return np.asarray(chdtrc(df, np.maximum(df + z * np.sqrt(2 * df), 0.0)))


class Dispersion(NamedTuple):
    """For each group, the estimate or NaN, and the rows and scores that it rests on."""

    value: Array
    n: Array
    scores: Scores

    @quiet
    def null(self, groups: Array | slice = slice(None)) -> NullDistribution:
        """The distribution of these groups' estimates under the model."""
        _, leverage, effective_rows, step = (
            np.broadcast_to(x, self.n.shape)[groups] for x in self.scores
        )
        df, step = np.maximum(effective_rows - 1, 1.0), step / (1 - leverage)
        # Unequal rows make the estimate more skewed than a χ² on `df`, up to a χ² on 1. The factor
        # is that for log-normal sizes. Rare counts add the skewness of a Poisson number of steps.
        skewness = np.sqrt(8 * np.minimum(((self.n[groups] - 1) / df) ** 2 / df, 1.0))
        variance = 2 / df
        return NullDistribution(variance, variance * (skewness * np.sqrt(variance) + step), step)


@quiet
def estimate(
    likelihood: Likelihood, statistics: Statistics, direction: Array | None = None
) -> Dispersion | None:
    """The dispersion of each group, or None if the likelihood has none or no group has two rows.

    For n rows of one size, it is Pearson's χ² over n − 1. A model of several parameters has one
    only along a `direction`, which `direction_of` gives.
    """
    n = np.atleast_1d(statistics["n"])
    has_two = n >= 2
    scores = _scores(likelihood, statistics, direction) if has_two.any() else None
    if scores is None:
        return None
    value = np.atleast_1d(scores.ratio / (1 - scores.leverage))
    is_known = has_two & (scores.leverage < 1 - 1e-12) & (value < np.inf)
    if "scores" not in statistics:
        is_known &= np.logical_not(was_not_kept(statistics))
    value[~is_known] = np.nan
    return Dispersion(value, n, scores)


def direction_of(fit: "Fit", on: str | None) -> Array | None:
    """For a model of several parameters that keeps its rows, the direction that decides `on`."""
    model = fit.likelihood
    if not isinstance(model, RowModel) or len(model.parameters) == 1:
        return None
    from raiffa.inference.grid.scores import least_favourable_direction

    return least_favourable_direction(model, fit.posterior, on or "expectation()")


def _scores(
    likelihood: Likelihood, statistics: Statistics, direction: Array | None
) -> Scores | None:
    """The scores of the rows: from the rows themselves if they were kept, or from their sums."""
    if isinstance(likelihood, WithPredictors) and isinstance(likelihood.model, Binomial | Poisson):
        from raiffa.inference.grid.scores import scores_of_regression

        return scores_of_regression(likelihood, statistics)
    if direction is None and len(likelihood.parameters) == 1:
        direction = np.ones(1)
    if isinstance(likelihood, RowModel) and direction is not None:
        from raiffa.inference.grid.scores import scores_of_rows

        return scores_of_rows(likelihood, statistics, direction)
    return likelihood.scores(statistics)


def was_not_kept(statistics: Statistics) -> Flags:
    """Whether a group's scores are unknown, as for `Moments` with no sd or a fit of format 1."""
    if isinstance(kept := statistics.kinds.get("scores"), Products):
        return np.isnan(sum(kept.sums))
    return np.isnan(statistics["log_base"])


def is_approximate(statistics: Statistics) -> Flags:
    """Whether a group has rows from a saved fit of format 1, which kept less than the scores."""
    if isinstance(kept := statistics.kinds.get("scores"), Centred):
        return np.isnan(kept.weight)
    return statistics["pairs"] > 0 if "pairs" in statistics else False


@quiet
def remarks(likelihood: Likelihood, found: Dispersion | None) -> list[Remark]:
    """The groups whose variance is beyond the model's by far more than chance could explain."""
    if found is None:
        return []
    noted, level = found.value >= _WORTH_NOTING, _FALSE_ALARMS / found.n.size
    # The normal tail is below the exact one and far quicker, so it first rules out most groups.
    excess, rows = found.value - 1, np.maximum(found.scores.effective_rows - 1, 1.0)
    noted &= excess * excess * rows > 2 * ndtri(level) ** 2
    noted[noted] = found.null(noted).pvalue(found.value[noted]) < level
    remedy = likelihood.allows_dispersion or "compare, or Normal() for a mean,"
    claim = f"overdispersed: the rows vary {PLACEHOLDER} times as much as the model allows"
    return [(noted, f"{claim}, so the posterior is too narrow ({remedy} allows for that)")]


def with_figures(notes: "pl.Series", values: Array) -> "pl.Series":
    """The notes, with each row's value in the place of `PLACEHOLDER`."""
    if notes.null_count() == len(notes):
        return notes
    import polars as pl

    figures = pl.Series(values).round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")
    parts = notes.str.split_exact(PLACEHOLDER, 1).struct.unnest()
    before, after = parts.get_columns()
    return (before + figures + after).fill_null(notes).alias(notes.name)
