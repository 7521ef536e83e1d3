"""Each arm's mean and its standard error, with strata, covariates and a denominator.

The means of a metric's terms are weighted over strata (Miratrix, Sekhon and Yu, 2013), and adjusted
by the arm's own regression to the covariates' mean in all arms (Lin, 2013). A ratio is that of two
such means. By the delta method, its error is that of the mean of one residual for each unit.

An arm's own slopes follow its few largest units, so residuals about them are too small. Residuals
are therefore taken about the slopes that the segment's arms share. In an arm that is small for its
skewness, the error in its own slopes would double the false calls on one side. Its variance
therefore gains the squared distance from its mean to the one that the shared slopes give.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import fdtrc

from raiffa._typing import Array
from raiffa.decisions.segments import Segments
from raiffa.decisions.skewness import pooled_skewness
from raiffa.experiments.moments import MetricMoments, total_by
from raiffa.experiments.scan import ARM
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Groups

# A combination of standardised covariates with less variance than this is taken as constant.
_COLLINEAR = 1e-9
_BALANCE_LEVEL = 0.001
# The error in an arm's own slopes is negligible while skewness / √n is within this.
_MOST_SKEW_FOR_SOUND_SLOPES = 0.15


class Layout:
    """How cells make up the groups, each of which is an arm in a segment.

    Attributes:
        group: for each cell, its position among the `groups`.
        arm: for each group, its position among the `arms`.
        stratum: a code for each cell, which is the same in all arms of a segment's stratum.
    """

    def __init__(self, cells: pl.DataFrame, strata: Sequence[str], baseline: object) -> None:
        self.groups, self.group = Groups.of(cells.drop(strata))
        self.segments = Segments(self.groups, ARM, baseline)
        self.arms, self.arm = Groups.of(self.groups.frame.select(ARM))
        self.stratum = Groups(cells).pools([ARM]).codes

    def total(self, values: Array) -> Array:
        """For each group, the sum of a value over its cells."""
        return total_by(self.group, values)

    def segment_total(self, values: Array) -> Array:
        """For each cell, the sum of a value over all the cells of its segment."""
        codes = self.segments.codes[self.group]
        return np.asarray(total_by(codes, values)[codes])

    def stratum_total(self, values: Array) -> Array:
        """For each cell, the sum of a value over the arms of its stratum."""
        return np.asarray(total_by(self.stratum, values)[self.stratum])

    def in_small_strata(self, n: Array) -> Array:
        """Whether each cell's stratum has under two units in some arm, given the units `n`.

        An arm with under two units in all has no estimate, and so takes no stratum from the rest.
        """
        has_estimate = self.total(n) >= 2
        arms = self.segments.total(has_estimate)[self.group]
        return np.asarray(has_estimate[self.group] & (self.stratum_total(n >= 2) < arms))


class Estimates(NamedTuple):
    """A metric in each group. The rest have a meaning only where `df` is at least 1.

    Attributes:
        n: the units used, and `n_informative` those among them that are not 0 per 0.
        variance: that of the `mean`, from the arm's own units.
        unit_variance: that of one unit's residual, within strata.
        pooled_unit_variance: the same, over all the segment's arms.
        pooled_variance: that of the mean, if its units had the pooled variance.
        skew: the skewness of the mean, if its units have the pooled skewness.
        largest_share: a lower bound on the share of the arm's variance that one unit makes.
        is_unbalanced: whether the covariates differ between the segment's arms beyond chance.
    """

    n: Array
    n_informative: Array
    mean: Array
    df: Array
    variance: Array
    unit_variance: Array
    pooled_unit_variance: Array
    pooled_variance: Array
    skew: Array
    largest_share: Array
    is_unbalanced: Array


@quiet
def estimate(moments: MetricMoments, layout: Layout) -> Estimates:
    """One metric's mean in each group, with its variance and Satterthwaite's degrees of freedom."""
    total, segments = layout.total, layout.segments
    # Each stratum weighs as much in every arm: its share of the segment's units.
    is_kept = ~layout.in_small_strata(moments.n)
    is_used = is_kept & (moments.n >= 2)
    sizes = moments.n * is_used
    weights = np.where(is_used, layout.stratum_total(sizes) / layout.segment_total(sizes), 0.0)
    # The variance of a weighted mean is the sum over strata of this times their units' variance.
    variance_factors = weights**2 / np.maximum(sizes, 1)
    cell_df = np.maximum(sizes - 1, 1)

    adjusted = _adjust(moments, layout, sizes, weights, variance_factors / cell_df)
    coefficients = adjusted.coefficients
    n, n_informative = total(moments.n * is_kept), total(moments.n_nonzero * is_used)
    within_df = total(is_used * cell_df)
    residual_df = within_df - adjusted.rank
    # Units with 0 per 0 say nothing of a ratio, and so add no degrees of freedom.
    informative_df = n_informative - 1 - adjusted.rank
    inflation = within_df / residual_df * (1 - 1 / n) / (1 - 1 / n_informative)
    unit_variances = moments.squares(coefficients) / cell_df * inflation[layout.group]

    parts = variance_factors * unit_variances
    variance = total(parts)
    satterthwaite = np.where(
        variance > 0, 1 / total((parts / variance[layout.group]) ** 2 / cell_df), within_df
    )
    df = np.minimum(satterthwaite * residual_df / within_df, informative_df)
    # Rounding must not take a single degree of freedom below 1.
    df = np.where(
        (np.minimum(residual_df, informative_df) >= 1) & np.isfinite(adjusted.mean),
        np.maximum(df, 1),
        0.0,
    )

    unit_variance, is_known = total(weights * unit_variances), df >= 1
    pooled = segments.total(df * unit_variance, is_known) / segments.total(df, is_known)
    squares, cubes = (total(is_used * each) for each in moments.squares_and_cubes(coefficients))
    skewness = pooled_skewness(n * is_known, squares, cubes, segments).value
    skew = skewness * total(weights**3 / np.maximum(sizes, 1) ** 2) / total(variance_factors) ** 1.5
    # A regression's prediction is less certain the further it lies from the arm's own covariates.
    extrapolation = 1 + adjusted.distance / within_df
    slope_error = np.where(abs(skew) > _MOST_SKEW_FOR_SOUND_SLOPES, adjusted.slope_effect**2, 0.0)
    # Since |Σ e³| ≤ max |e| Σ e², the largest residual is at least |cubes| / squares.
    largest_share = cubes**2 / squares**3
    return Estimates(
        n=n,
        n_informative=n_informative,
        mean=adjusted.mean,
        df=df,
        variance=variance * extrapolation + slope_error,
        unit_variance=unit_variance,
        pooled_unit_variance=pooled,
        pooled_variance=pooled * total(variance_factors) * extrapolation + slope_error,
        skew=skew,
        largest_share=largest_share,
        is_unbalanced=_is_unbalanced(adjusted, n, df, segments),
    )


class _Adjusted(NamedTuple):
    """Each group's regression.

    Attributes:
        mean: the arm's mean, adjusted by its own slopes.
        slope_effect: how far that lies from its mean by the shared slopes.
        coefficients: for each cell, those of the terms in a unit's residual.
        rank: the number of slopes that were fitted.
        distance: from the arm's mean covariates to the segment's, in squared standard errors.
    """

    mean: Array
    slope_effect: Array
    coefficients: Array
    rank: Array
    distance: Array


def _adjust(
    moments: MetricMoments, layout: Layout, sizes: Array, weights: Array, factors: Array
) -> _Adjusted:
    """Regress each group's q outcomes on its k covariates, at the covariates' mean in the segment.

    The cells have `sizes` units, and `weights` in their group's mean. The covariance of that mean
    is the sum of `factors` times the cells' products, and the slopes are those that minimise it.
    """
    q, k = moments.n_outcomes, moments.n_covariates
    sums = layout.segment_total(sizes[:, None] * moments.means)
    present = layout.segment_total(sizes)[:, None] - sums[:, q + k :]
    centre = np.where(present > 0.5, sums[:, q : q + k] / present, 0.0)
    # From the terms to the outcomes and the covariates, of which a missing one takes the centre.
    filling = np.tile(np.eye(q + k, q + 2 * k), (len(sizes), 1, 1))
    filling[:, q:, q + k :] = centre[:, None, :] * np.eye(k)

    means = np.vecdot(filling, moments.means[:, None, :])
    means[:, q:] -= centre
    means = layout.total(weights[:, None] * means)
    covariance = layout.total(factors[:, None, None] * (filling @ moments.products @ filling.mT))
    variances = np.empty((len(means), k))
    for j in range(k):
        variances[:, j] = layout.total(factors * moments.squares(filling[:, q + j]))
    inverse, rank = _pseudo_inverse(covariance[:, q:, q:], variances)
    own, gaps = inverse @ covariance[:, q:, :q], means[:, q:]
    shared = _shared_slopes(covariance, variances, layout.total(sizes), layout.segments.codes)
    (mean, gradient), (by_shared, _) = (
        _value_and_gradient(means[:, :q] - np.einsum("gkq,gk->gq", slopes, gaps))
        for slopes in (own, shared)
    )
    residual = np.hstack([gradient, -np.vecdot(shared, gradient[:, None, :])])
    coefficients = np.einsum("ci,cij->cj", residual[layout.group], filling)
    distance = np.einsum("gi,gij,gj->g", gaps, inverse, gaps)
    return _Adjusted(mean, mean - by_shared, coefficients, rank, distance)


def _value_and_gradient(outcomes: Array) -> tuple[Array, Array]:
    """A metric, from the means of its one outcome or of a ratio's two, and its slope in each."""
    if outcomes.shape[1] == 1:
        return outcomes[:, 0], np.ones_like(outcomes)
    ratio = outcomes[:, 0] / outcomes[:, 1]
    return ratio, np.stack([np.ones_like(ratio), -ratio], axis=1) / outcomes[:, 1:]


def _shared_slopes(covariance: Array, variances: Array, n: Array, codes: Array) -> Array:
    """The slopes within all the arms of each group's segment, as in the analysis of covariance.

    The covariance of a mean, times n (n − 1), is a sum of products over its units.
    """
    pairs = n * (n - 1)
    products = total_by(codes, pairs[:, None, None] * covariance)
    squares = total_by(codes, pairs[:, None] * variances)
    q = products.shape[1] - squares.shape[1]  # The outcomes come before the covariates.
    inverse, _ = _pseudo_inverse(products[:, q:, q:], squares)
    return np.asarray((inverse @ products[:, q:, :q])[codes])


def _is_unbalanced(adjusted: _Adjusted, n: Array, df: Array, segments: Segments) -> Array:
    """Whether two arms or more fail an F test of their mean covariates against the segment's.

    One arm alone fails too often, since its variance does not include another arm's outliers.
    """
    statistic = adjusted.distance / (1 - n / segments.total(n)) / adjusted.rank
    return segments.total(fdtrc(adjusted.rank, df, statistic) < _BALANCE_LEVEL) >= 2


def _pseudo_inverse(covariance: Array, variances: Array) -> tuple[Array, Array]:
    """The inverse and the rank, passing over covariates that are constant or repeat others."""
    scales = np.where(variances > 0, variances**-0.5, 0.0)
    outer = scales[:, :, None] * scales[:, None, :]
    values, vectors = np.linalg.eigh(covariance * outer)
    is_kept = values > _COLLINEAR
    inverse = (vectors * np.where(is_kept, 1 / values, 0.0)[:, None, :]) @ vectors.mT
    return inverse * outer, is_kept.sum(axis=1)
