"""A mixture of one family that stands in for a distribution, or for its draws."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    POSITIVE_WHOLE,
    Continuous,
    Distribution,
    Mixture,
    as_floats,
    from_scipy,
)
from raiffa.errors import DataError, InputError, RaiffaError
from raiffa.numerics.elementwise import quiet
from raiffa.priors.charts import CHARTS, Chart, look_up

_LEVELS = special.ndtr(np.linspace(-4.5, 4.5, 121))
_CLOSE_ENOUGH = 1e-4
_MOST_CHOSEN, _MOST_COMPONENTS = 8, 12
_STEP = 1e-6


@quiet
def approximate(source: Any, family: type[Distribution], components: int | None = None) -> Any:
    """The `Mixture` of `family` that is nearest to a distribution, or likeliest for its draws.

    It minimises the Kullback-Leibler divergence over about 120 bins, which are finer in the tails.
    No random numbers are used. The heaviest component comes first.

    If `components` is not given, they are added until the divergence is below 1e-4 (probabilities
    are then within 0.007) or there are 8; for draws, only while the BIC falls.

    >>> d = approximate(rf.LogitNormal(mean_logit=-1, sd_logit=0.5), rf.Beta)
    >>> len(d.components), round(d.mean(), 3)
    (3, 0.279)
    """
    chart = look_up(family, {kind: chart for kind, chart in CHARTS.items() if chart.flexible})
    if components is not None and not np.all(
        POSITIVE_WHOLE("components", components) <= _MOST_COMPONENTS
    ):
        raise InputError(f"components must be at most {_MOST_COMPONENTS}, not {components}")
    source = from_scipy(source)
    if isinstance(source, Distribution):
        bins, price = _Bins(chart, *_of_law(source, chart)), 0.0
    else:
        draws = as_floats("the source, unless it is a distribution,", source).ravel()
        bins = _Bins(chart, *_of_draws(draws, chart, components or 1))
        price = 1.5 * np.log(draws.size) / draws.size

    divergence, best = bins.fit(bins.slices(1))
    for _ in range(int(components or _MOST_CHOSEN) - 1):
        if components is None and divergence < _CLOSE_ENOUGH:
            break
        smaller, larger = min(map(bins.fit, bins.extensions(best)), key=lambda found: found[0])
        if components is None and divergence - smaller <= price:
            break
        divergence, best = smaller, larger
    return bins.mixture(best)


def _of_law(law: Any, chart: Chart) -> tuple[Array, Array]:
    """Edges on the line, and the probability below each."""
    law.require_proper()
    if not isinstance(law, Continuous) or law.batch_shape:
        raise InputError(f"only one continuous distribution can be approximated, not {law!r}")
    back, (lower, upper) = chart.line(), law.support()
    if lower < back(-inf) or upper > back(inf):
        raise InputError(
            f"{law!r} has mass outside the family's range, {back(-inf):g} to {back(inf):g}"
        )
    if (lower, upper) == (back(-inf), back(inf)):
        return law.unconstrained()[0].ppf(_LEVELS), _LEVELS
    return back.inverse(law.ppf(_LEVELS)), _LEVELS


def _of_draws(draws: Array, chart: Chart, components: int) -> tuple[Array, Array]:
    """Edges on the line, each between two draws, and the share of the draws below each."""
    points = chart.line().inverse(draws)
    if (bad := draws[~np.isfinite(points)]).size:
        raise DataError(f"{bad.size:,} draws are not inside the family's range, such as {bad[0]:g}")
    values, counts = np.unique(points, return_counts=True)
    if values.size < 10 * components:
        raise DataError(
            f"each component needs 10 distinct draws, but there are {values.size} in all"
        )
    below = counts.cumsum() / draws.size
    at = np.unique(np.minimum(np.searchsorted(below, _LEVELS), values.size - 2))
    return (values[at] + values[at + 1]) / 2, below[at]


class _Bins:
    """The target's probabilities between edges on the line, and mixtures measured against them.

    A mixture is three rows, with a column for each component: log weights, centres and log spreads.
    The last two are in units of the target's own spread.
    """

    def __init__(self, chart: Chart, edges: Array, below: Array) -> None:
        usable = np.isfinite(edges) & (np.diff(edges, prepend=-inf) > 0)
        self.chart, self.edges, self.below = chart, edges[usable], below[usable]
        self.masses = np.diff(self.below, prepend=0, append=1)
        low, self.centre, high = np.interp([0.16, 0.5, 0.84], self.below, self.edges)
        self.spread = (high - low) / 2

    def mixture(self, rows: Array) -> Any:
        log_weights, centres, log_spreads = rows[:, np.argsort(-rows[0], kind="stable")]
        return Mixture(list(self._members(centres, log_spreads)), special.softmax(log_weights))

    def slices(self, count: int) -> Array:
        """A mixture with a component for each of `count` equal slices of the probability."""
        return np.column_stack([self._covering(k / count, (k + 1) / count) for k in range(count)])

    def extensions(self, rows: Array) -> Iterator[Array]:
        """Starts with one more component: afresh, with a wide one, and where most is missing."""
        yield self.slices(rows.shape[1] + 1)
        rows = np.vstack([special.log_softmax(rows[0]), rows[1:]])
        yield np.column_stack([rows, [-3.0, 0.0, rows[2].max() + 0.5]])
        shortfall = np.log(self.masses / (self._masses(*rows[1:]) @ np.exp(rows[0])))
        shortfall -= shortfall[(self.masses * shortfall).argmax()] / 4
        surplus = np.r_[0, np.cumsum(self.masses * shortfall)]
        last = (surplus - np.minimum.accumulate(surplus)).argmax()
        first, levels = surplus[: last + 1].argmin(), np.r_[0, self.below, 1]
        yield np.column_stack([rows, self._covering(levels[first], levels[last]) - [1, 0, 0]])

    def fit(self, start: Array) -> tuple[float, Array]:
        """The nearest mixture to be reached from `start`, after its divergence."""
        from scipy.optimize import least_squares

        def residuals(move: Any) -> Array:
            return self._residuals(start + move.reshape(3, -1))

        def jacobian(move: Any) -> Floats:
            return self._jacobian(start + move.reshape(3, -1))

        # Moves from the start are sought, since the size of a start sets that of the first step.
        still = np.zeros(start.size)
        found = least_squares(residuals, still, jacobian, ftol=1e-5, gtol=1e-12, max_nfev=100)
        return found.cost, start + found.x.reshape(3, -1)

    def _covering(self, first: float, last: float) -> Array:
        levels = first + (last - first) * np.array([0.16, 0.5, 0.84])
        low, middle, high = (np.interp(levels, self.below, self.edges) - self.centre) / self.spread
        return np.array([np.log(last - first + 1e-9), middle, np.log((high - low) / 2 + 1e-9)])

    def _members(self, centres: Array, log_spreads: Array) -> Any:
        return self.chart.member(
            self.centre + self.spread * centres, self.spread * np.exp(log_spreads)
        )

    def _masses(self, centres: Array, log_spreads: Array) -> Floats:
        """Each component's probability in each bin, from whichever tail is exact there."""
        line = self._members(centres, log_spreads)[..., None, :].unconstrained()[0]
        edges = self.edges[:, None]
        below = np.diff(line.cdf(edges), axis=-2, prepend=0, append=1)
        above = -np.diff(line.sf(edges), axis=-2, prepend=1, append=0)
        return np.where(below.cumsum(axis=-2) < 0.5, below, above).clip(1e-300)

    def _deviance(self, fitted: Array) -> tuple[Array, Array]:
        """Residuals whose squares add up to twice the divergence, and their slopes in `fitted`."""
        ratio = fitted / self.masses
        excess = ratio - 1
        bend = np.sqrt(2 * (excess - np.log(ratio))) / abs(excess)
        bend = np.where(abs(excess) < 1e-4, 1 - excess / 3, bend)
        root = np.sqrt(self.masses)
        return root * excess * bend, root / (fitted * bend)

    def _residuals(self, rows: Array) -> Array:
        log_weights, centres, log_spreads = rows
        try:
            return self._deviance(
                self._masses(centres, log_spreads) @ special.softmax(log_weights)
            )[0]
        except RaiffaError:  # A step so wild that a parameter overflows is only a bad step.
            return np.full(self.masses.size, 1e50)

    def _jacobian(self, rows: Array) -> Floats:
        log_weights, centres, log_spreads = rows
        weights, nudges = special.softmax(log_weights), _STEP * np.eye(3)[1:, :, None]
        masses, moved, widened = self._masses(centres + nudges[0], log_spreads + nudges[1])
        fitted = masses @ weights
        slopes = masses - fitted[:, None], (moved - masses) / _STEP, (widened - masses) / _STEP
        return np.hstack([slope * weights for slope in slopes]) * self._deviance(fitted)[1][:, None]
