"""Whether the rows of a group vary more than the likelihood allows.

The dispersion is the variance of the rows' scores over what the model expects, and each kernel of
one parameter states it. This module tests it, and words the note of a summary.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import chdtrc

from raiffa._typing import Array, Flags
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Centred, Statistics

if TYPE_CHECKING:
    import polars as pl

# Where a note has this, `filled` writes the row's own dispersion.
FIGURE = "{dispersion}"
APPROXIMATE = (
    "the dispersion is from what format 1 kept, which takes the rows to be of one size: "
    "fit them again for the exact one"
)

# A summary notes a dispersion of at least this, if chance would give it to any group of so large a
# table less often than `_FALSE_ALARMS`.
_WORTH_NOTING, _FALSE_ALARMS = 1.5, 1e-4


class Dispersion(NamedTuple):
    """For each group: the estimate, or NaN, and how it would vary about 1 if the model held.

    Attributes:
        step: the size of the steps in which it moves, where events are rare.
    """

    value: Array
    variance: Array
    third_cumulant: Array
    step: Array

    @quiet
    def pvalue(self) -> Array:
        """The chance of so large a value, from the χ² with the same three cumulants.

        That approximation is Pearson's (1959). Half a step is taken off, for continuity.
        """
        df = 8 * self.variance**3 / self.third_cumulant**2
        z = (self.value - 1 - self.step / 2) / np.sqrt(self.variance)
        return np.asarray(chdtrc(df, np.maximum(df + z * np.sqrt(2 * df), 0.0)))


@quiet
def estimate(likelihood: Likelihood, statistics: Statistics) -> Dispersion | None:
    """The dispersion of each group, or None if the likelihood has none or no group has two rows.

    For n rows of one size and large counts, it is Pearson's χ² over n − 1.
    """
    n = np.atleast_1d(statistics["n"])
    if not (n >= 2).any() or (scores := likelihood.scores(statistics)) is None:
        return None
    ratio, leverage, effective_rows, step = map(np.atleast_1d, scores)
    value = ratio / (1 - leverage)
    value[(n < 2) | ~(leverage < 1 - 1e-12) | np.isinf(value)] = np.nan
    df, step = np.maximum(effective_rows - 1, 1.0), step / (1 - leverage)
    # Unequal rows make the estimate more skewed than a χ² on `df`, up to a χ² on 1. The factor is
    # that for log-normal sizes. Rare counts add the skewness of a Poisson number of steps.
    skewness = np.sqrt(8 * np.minimum(((n - 1) / df) ** 2 / df, 1.0))
    variance = 2 / df
    return Dispersion(value, variance, variance * (skewness * np.sqrt(variance) + step), step)


def is_approximate(statistics: Statistics) -> Flags:
    """Whether a group has rows from a saved fit of format 1, which kept less than the scores."""
    if isinstance(kept := statistics.kinds.get("scores"), Centred):
        return np.isnan(kept.weight)
    return statistics["pairs"] > 0 if "pairs" in statistics else False


def remarks(likelihood: Likelihood, found: Dispersion | None) -> list[tuple[Flags, str]]:
    """The groups whose variance is beyond the model's by far more than chance could explain."""
    if found is None:
        return []
    noted = found.value >= _WORTH_NOTING
    suspects = Dispersion(*(field[noted] for field in found))
    noted[noted] = suspects.pvalue() < _FALSE_ALARMS / noted.size
    remedy = likelihood.allows_dispersion or "making each row a group of a Hierarchy"
    claim = f"overdispersed: the rows vary {FIGURE} times as much as the model allows"
    return [(noted, f"{claim}, so the posterior is too narrow ({remedy} allows for that)")]


def filled(notes: "pl.Series", values: Array) -> "pl.Series":
    """The notes, with each row's value in the place of `FIGURE`."""
    if notes.null_count() == len(notes):
        return notes
    import polars as pl

    figures = pl.Series(values).round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")
    parts = notes.str.split_exact(FIGURE, 1).struct.unnest()
    return (parts[:, 0] + figures + parts[:, 1]).fill_null(notes).alias(notes.name)
