"""Whether counts vary more between the rows of a group than the likelihood allows.

The statistic is that of Potthoff and Whittinghill (1966), which counts the pairs of events that
share a row. Given the group's total, its `excess` has mean 0 whatever the sizes of the rows, and
where those are equal and the counts large, it is Pearson's χ² less the degrees of freedom.
"""

from math import log

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Statistics

# A bound on the chance that χ² would pass the threshold in any group of a table.
_FALSE_ALARMS = 1e-4


@quiet
def measures(likelihood: Likelihood, statistics: Statistics) -> dict[str, Array]:
    """The variance over that expected, and the excess in standard errors. Null without evidence."""
    if (clumping := likelihood.clumping(statistics)) is None:
        return {}
    excess, events, odds = clumping
    df = statistics["n"] - 1
    unknown = ~np.isfinite(excess) | (df < 1) | (events < 2)
    return {
        "dispersion": np.ma.masked_array(np.maximum(1 + excess / df, 0.0), unknown),
        "dispersion_z": np.ma.masked_array(excess / np.sqrt(_variance(df, events, odds)), unknown),
    }


@quiet
def remarks(likelihood: Likelihood, statistics: Statistics) -> list[tuple[Flags, str]]:
    """The groups whose variance is doubled or worse, by far more than chance could explain.

    P(χ² − df > √(2 x variance) + 2 x) ≤ exp(−x), by Laurent and Massart (2000). Where events are
    rare the excess moves in large steps, which widen the last term as in Bernstein's inequality.
    """
    if (clumping := likelihood.clumping(statistics)) is None:
        return []
    x = log(max(np.size(clumping[0]), 1) / _FALSE_ALARMS)
    strong = np.atleast_1d(clumping[0] > 2 * x)
    rows = np.flatnonzero(strong)
    excess, events, odds, n = (
        np.broadcast_to(column, strong.shape)[rows] for column in (*clumping, statistics["n"])
    )
    step = 2 * np.maximum(n / (events - 1), odds)
    chance = np.sqrt(2 * x * _variance(n - 1, events, odds)) + x * np.maximum(2, step / 3)
    strong[rows] = (n >= 2) & (events >= 2) & (excess > np.maximum(chance, n - 1))
    family = type(likelihood.reference_prior).__name__
    advice = f"group by what sets the rows apart, or make each row a group of a Hierarchy({family})"
    return [(strong, f"overdispersed, so the posterior is too narrow: {advice}")]


def _variance(df: Floats, events: Floats, odds: Floats) -> Floats:
    """That of the excess: exact for Poisson counts, and for trials the most that any sizes give."""
    return 2 * df * np.maximum(events / (events - 1), 2 * odds)
