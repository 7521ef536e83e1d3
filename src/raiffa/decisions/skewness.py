"""The skewness of the observations, and the correction that it makes to the posterior of a mean."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from raiffa._typing import Array
from raiffa.decisions.segments import Segments
from raiffa.distributions import SkewCorrectedT
from raiffa.numerics.elementwise import quiet

CAPPED = "so skewed for its size that the correction for skewness was capped, and may fall short"

_LEVEL = 0.05


class Skewness(NamedTuple):
    """For each group, the skewness of its segment, and whether that is beyond chance at 5%."""

    value: Array
    is_significant: Array


@quiet
def pooled_skewness(n: Array, squares: Array, cubes: Array, segments: Segments) -> Skewness:
    """The skewness of each segment, from its arms' sums of squared and cubed deviations.

    A small arm has usually missed the rare large values, so its own skewness is far too low. The
    pooled one is Σ cubes / Σ n sd³, over the arms whose `cubes` are known, and 0 if there are none.
    It is tested against the variance that it has for normal observations (Fisher, 1930).
    """
    weights = n * (squares / n) ** 1.5
    is_usable = (n > 2) & (weights > 0) & np.isfinite(weights + cubes)
    total = segments.total(weights, where=is_usable)
    value = np.where(total > 0, segments.total(cubes, where=is_usable) / total, 0.0)
    variances = 6 * (n - 2) / ((n + 1) * (n + 3))
    variance = segments.total((weights / total) ** 2 * variances, where=is_usable)
    return Skewness(value, value**2 > ndtri(_LEVEL / 2) ** 2 * variance)


def corrected_mean(
    df: Array, location: Array, scale: Array, skew: Array
) -> tuple[SkewCorrectedT, Array]:
    """The posteriors of means whose estimates have this `skew`, and where that was capped at ±1.

    For the mean of n observations, `skew` is their skewness over √n.
    """
    capped = np.clip(skew, -1.0, 1.0)
    posteriors = SkewCorrectedT.unchecked(df=df, location=location, scale=scale, skew=capped)
    return posteriors, capped != skew
