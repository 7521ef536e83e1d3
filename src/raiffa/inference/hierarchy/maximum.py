"""The maximum of each pool's evidence, over the population's concentration and its coefficients.

The evidence levels off as the concentration goes to either extreme. So its profile, the maximum
over the coefficients, is scanned from one plateau to the other. Each peak of the scan is refined
until the gradient vanishes, and the highest must rise above both plateaus.
"""

from math import ceil, inf
from typing import NamedTuple, Protocol

import numpy as np

from raiffa._typing import Array
from raiffa.errors import AccuracyError
from raiffa.inference.hierarchy.design import COLLINEAR, Design
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.pools import PoolData, distinct
from raiffa.inference.hierarchy.populations import Population
from raiffa.numerics import roots
from raiffa.numerics.linalg import outer
from raiffa.numerics.ragged import Ragged

_NOT_FOUND = "the maximum of the evidence could not be found: use a Hierarchy"
_SCAN_STEP = 1.3  # In the log concentration, on which scale a group's evidence is smooth.
# Newton's method stops at these gains in the log evidence: in the scan, and at a peak.
_ROUGH_GAIN, _FINE_GAIN = 1e-3, 1e-8
_MAX_STEPS = 100
# Central differences, in standard errors. They are wide enough that the rounding in a sum over
# millions of groups does not show.
_LOCATION_STENCIL = 0.003 * np.array([-1, 0, 1])
_PEAK_STENCIL = 0.03 * np.array([-2, -1, 0, 1, 2])


class Maximum(NamedTuple):
    """For each pool: the coefficients of its `Design`, and why it has no maximum, or ""."""

    coefficients: Array
    log_concentration: Array
    reasons: Array


class Profile(Protocol):
    """The log evidence at its maximum over the coefficients, and those coefficients.

    The search starts from `start`, and stops when a step would raise the log by less than `gain`.
    """

    def __call__(
        self, log_concentration: Array, pools: Array, start: Array, gain: float
    ) -> tuple[Array, Array]: ...


def maximise_evidence(profile: Profile, data: PoolData[GroupLikelihood], design: Design) -> Maximum:
    """The maximum in each pool, or NaN and a reason."""
    size, width = design.scale.shape
    found = Maximum(np.full((size, width), np.nan), np.full(size, np.nan), _obstacles(data, design))
    if not (pools := np.flatnonzero(found.reasons == "")).size:
        return found

    scan, start = _scan(data, pools), np.zeros((len(pools), width))
    start[:, 0] = data.centre[pools]
    heights, path = _profile_along(profile, scan, pools, start)

    alike, apart = heights[:, 0], heights[:, -1]
    rounding = 1e-6 + 1e-9 * abs(heights.max(axis=1))
    found.reasons[pools] = np.where(
        apart > alike + rounding,
        "the evidence grows without end as the groups are spread apart",
        "the groups differ no more than chance would make them",
    )

    before, middle, after = heights[:, :-2], heights[:, 1:-1], heights[:, 2:]
    rises = middle - np.minimum(before, after) > rounding[:, None] / 2
    row, step = np.nonzero((middle >= before) & (middle > after) & rises)
    if not row.size:
        return found
    around = row[:, None], step[:, None] + np.arange(3)
    peak, height, coefficients = _climb(
        profile, pools[row], scan[around], heights[around], path[row, step + 1]
    )
    is_highest = height == Ragged.of_rows(row, len(pools)).max(height)[row]
    is_best = is_highest & (height > (np.maximum(alike, apart) + rounding)[row])
    at = pools[row[is_best]]
    found.coefficients[at], found.log_concentration[at] = coefficients[is_best], peak[is_best]
    found.reasons[at] = ""
    return found


def _obstacles(data: PoolData[GroupLikelihood], design: Design) -> Array:
    """Why each pool can have no maximum, as far as that shows without a search."""
    reasons = np.full(data.size, "", dtype=object)
    is_bounded = np.all([data.total(rate > 0) > 0 for rate in data.groups.decay_rates()], axis=0)
    reasons[~is_bounded] = "every observation is at the same extreme"
    reasons[np.isnan(design.inverse_gram(np.arange(design.scale.shape[1]))[:, 0, 0])] = COLLINEAR
    reasons[data.total(1.0) < 2] = "fewer than two groups have data"
    return reasons


def _scan(data: PoolData[GroupLikelihood], pools: Array) -> Array:
    """Log concentrations from groups all alike to unrelated ones, densest where the data tell."""
    estimates, precisions = data.groups.estimate()
    precision = data.total(precisions)[pools]
    span = (data.layout.max(estimates) - data.layout.min(estimates))[pools] + precision**-0.5
    most, least = np.log(precision) + 2, -2 * np.log(span) - 1
    middle = np.linspace(most, least, ceil(np.max(most - least) / _SCAN_STEP) + 1, axis=1)
    return np.c_[most[:, None] + [30, 8, 5, 2], middle, least[:, None] - [2, 4, 8, 13]]


def _profile_along(
    profile: Profile, scan: Array, pools: Array, start: Array
) -> tuple[Array, Array]:
    """The profile and its coefficients at each point of a scan, each sought from the last."""
    heights, path = np.empty(scan.shape), np.empty((*scan.shape, start.shape[1]))
    for place in range(scan.shape[1]):
        gain = _ROUGH_GAIN if 0 < place < scan.shape[1] - 1 else _FINE_GAIN
        heights[:, place], start = profile(scan[:, place], pools, start, gain)
        path[:, place] = start
    return heights, path


def _climb(
    profile: Profile, pools: Array, scan: Array, heights: Array, coefficients: Array
) -> tuple[Array, Array, Array]:
    """The log concentration, the height and the coefficients at the peak within three points."""
    slopes = np.diff(heights) / np.diff(scan)
    curvature = 2 * (slopes[:, 1] - slopes[:, 0]) / (scan[:, 0] - scan[:, 2])
    start = (scan[:, 0] + scan[:, 1]) / 2 + slopes[:, 0] / curvature
    scale, last_step = np.minimum(curvature**-0.5, 1.0), np.full(len(pools), inf)

    def descent(x: Array, at: Array) -> tuple[Array, Array]:
        points, each = x[:, None] + scale[at, None] * _PEAK_STENCIL, at.repeat(5)
        logs, found = profile(points.ravel(), pools[each], coefficients[each], _FINE_GAIN)
        logs, width = logs.reshape(-1, 5), scale[at] * _PEAK_STENCIL[3]
        logs, coefficients[at] = logs[:, 2:3] - logs, found[2::5]
        slope = logs @ [1, -8, 0, 8, -1] / (12 * width)
        second_derivative = logs @ [-1, 16, 0, 16, -1] / (12 * width**2)
        last_step[at] = abs(slope) / np.sqrt(second_derivative)
        return slope, second_derivative

    bracket, everything = (scan[:, 2], scan[:, 0]), np.arange(len(pools))
    peak = np.asarray(
        roots.solve(descent, start, *bracket, args=[everything], scale=scale, tolerance=3e-4)
    )
    if not (last_step < 1e-2).all():
        raise AccuracyError(_NOT_FOUND)
    return peak, *profile(peak, pools, coefficients, _FINE_GAIN)


class SummedProfile:
    """The `Profile` of an evidence that is a product over the groups.

    The groups of a pool that have the same predictors make a cell, and share a location. Newton's
    method takes each cell's derivatives in that one number, so it is iteratively reweighted least
    squares. Without predictors, a pool is one cell.
    """

    def __init__(
        self,
        population: type[Population[GroupLikelihood]],
        data: PoolData[GroupLikelihood],
        design: Design,
    ) -> None:
        self._cells, firsts, cell_of = distinct(data.layout.rows, data.size, *data.predictors.T)
        cells = PoolData(Ragged.of_rows(cell_of, len(firsts)), data.groups, data.copies)
        self._population, self._rows = population, design.matrix[firsts]
        self._log_likelihood = population.log_likelihood(cells)
        self._precision, self._count = cells.total(data.groups.estimate()[1]), cells.total(1.0)

    def __call__(
        self, log_concentration: Array, pools: Array, start: Array, gain: float
    ) -> tuple[Array, Array]:
        best, heights, steps = start.copy(), np.full(len(pools), -inf), np.zeros(start.shape)
        gains, active = np.full(len(pools), inf), np.arange(len(pools))
        for _ in range(_MAX_STEPS):
            trial = best[active] + steps[active]
            height, step, expected, _ = self._newton(
                log_concentration[active], pools[active], trial
            )
            is_higher = height > heights[active]
            up, down = active[is_higher], active[~is_higher]
            best[up], heights[up] = trial[is_higher], height[is_higher]
            steps[up], gains[up] = step[is_higher], expected[is_higher]
            steps[down], gains[down] = steps[down] / 4, gains[down] / 4
            if not (active := active[~(gains[active] < gain)]).size:
                return heights + gains, best + steps
        raise AccuracyError(_NOT_FOUND)

    def is_separated(self, found: Maximum) -> Array:
        """Flags the pools in which a coefficient has run off, so that its information vanishes."""
        flags = found.reasons == ""
        if (pools := np.flatnonzero(flags)).size:
            at = found.log_concentration[pools], pools, found.coefficients[pools]
            flags[pools] = self._newton(*at)[3] < 1e-6
        return np.asarray(flags)

    def _newton(
        self, log_concentration: Array, pools: Array, coefficients: Array
    ) -> tuple[Array, Array, Array, Array]:
        """The log evidence; Newton's step, and its gain; and the least information in any
        direction, as a share of what the groups' rough precisions would give."""
        layout, cells = self._cells.take(pools)
        rows, owner, scale = self._rows[cells], layout.rows, self._population.location_scale
        location, concentration = np.vecdot(rows, coefficients[owner]), log_concentration[owner]
        spread = np.minimum(self._population(location, concentration).laplace()[1], scale)
        sd = np.sqrt(np.minimum(1 / self._precision[cells], scale) + spread**2 / self._count[cells])
        # The differences' bias adds up over the cells, so more cells take shorter ones.
        width = sd / np.sqrt(np.minimum(layout.sizes, 100))[owner]
        points = location[:, None] + width[:, None] * _LOCATION_STENCIL
        below, at, above = self._log_likelihood(points, concentration[:, None], cells).T
        # The steps as rounding has left them, which matters where the locations are far from 0.
        down, up = np.diff(points).T
        first, second = (at - below) / down, (above - at) / up
        score = layout.sum(rows * ((first * up + second * down) / (down + up))[:, None])
        curvature, rough = 2 * (first - second) / (down + up), sd**-2.0
        information, typical = (
            np.nan_to_num(layout.sum(outer(rows) * w[:, None, None])) for w in (curvature, rough)
        )
        values, vectors = np.linalg.eigh(information)
        expected = (vectors * (typical @ vectors)).sum(axis=1)
        values = np.maximum(abs(values), 1e-9 * expected)
        step = np.matvec(vectors, np.vecmat(score, vectors) / values)
        gain = np.vecdot(step, score) / 2
        step *= np.fmin(3 * scale / abs(step).max(axis=1, keepdims=True), 1.0)
        return layout.sum(at), step, gain, (values / expected).min(axis=1)
