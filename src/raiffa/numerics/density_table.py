"""A batch of densities on the real line, tabulated for normalisers, tails, quantiles and moments.

The log density is interpolated at Chebyshev points, on sinh-mapped panels that are halved until the
interpolant is accurate and added outwards until the density is negligible. The mass of any part of
a panel is a Gauss-Legendre integral of the exponential of that polynomial. Since it is the log that
is interpolated, and masses are added from each end, both tails keep their relative accuracy.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.errors import AccuracyError
from raiffa.numerics import chebyshev, tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import Integrand, evaluate
from raiffa.numerics.log_panels import SAMPLES, FittedPanels, fit_log_density
from raiffa.numerics.quadrature import adaptive, log_integrate
from raiffa.numerics.quadrature.gauss import gauss_legendre
from raiffa.numerics.ragged import Ragged, chunks, sort_keys
from raiffa.numerics.roots import solve

_BREAKPOINTS_PER_CHUNK = 1024
_POINTS_PER_READ, _POINTS_PER_CHUNK = 8192, 2048
_GAUSS_NODES = 18
# A tail of more mass than this is accurate enough whenever the whole table is.
_BULK_TAIL = 1e-4


class _Rows(NamedTuple):
    """One row for each panel, from left to right within each density.

    On a panel x = centre + scale × sinh(t), and the log density of t is a polynomial in v, which
    runs from −1 at `start` to 1 at `stop`. Its `error` is absolute. The pairs are for the lower and
    the upper side: the mass `beyond` the panel on that side, and the error in that mass.
    """

    batch_index: Array
    centre: Array
    scale: Array
    start: Array
    stop: Array
    mass: Array
    error: Array
    powers: Array  # The coefficients of v⁰, v¹, ... along a first axis.
    beyond: Array
    error_beyond: Array


class _Ends(NamedTuple):
    """One entry for each density. The pairs are for its two ends: where the table stops, the log
    density there, the rate at which it is falling, and whether that is a limit of the support."""

    log_total: Array
    x: Array
    log_density: Array
    decay: Array
    is_limit: Array


class _Contents(NamedTuple):
    """The table, each density's first row, and sorted keys to find a row by x and by log odds."""

    rows: _Rows
    ends: _Ends
    first: Array
    by_x: Array
    by_odds: Array


class DensityTable:
    """The densities exp(log_f) of a batch, normalised. The table is built on first use.

    The arguments are as in `quadrature.log_integrate`, and `depth` is the drop in log density to
    which the table reaches. Methods take flat arrays, and each point's index in the flat batch.
    `extent`, of shape (2, densities), saves values of a costly density: it gives points beyond the
    breakpoints at which that depth is roughly reached, and the first panels end there.

    Results are right however far out a point is: a tail that the table does not resolve is
    integrated afresh. With `extrapolate`, a method only reads the table, and continues the density
    as an exponential beyond it. That is for use inside another integral, where such mass is lost.

    >>> table = DensityTable(lambda x, _: -np.log1p(x * x), np.zeros((1, 1)), 1.0)
    >>> np.exp([table.log_total, *table.log_tails(np.array([1.0]), np.array([0]))]).round(9)
    array([[3.14159265],
           [0.75      ],
           [0.25      ]])
    """

    def __init__(
        self,
        log_f: Integrand,
        breakpoints: Floats,
        scales: Floats,
        lower: Floats = -np.inf,
        upper: Floats = np.inf,
        *,
        tolerance: float = tolerances.QUADRATURE,
        depth: float = tolerances.TABLE_DEPTH,
        extent: Array | None = None,
    ) -> None:
        ranges = adaptive.flatten_ranges(breakpoints, scales, lower, upper)
        self.shape = ranges.shape[1:-1]
        self._ranges = ranges = ranges.reshape(4, -1, ranges.shape[-1])
        self.log_f, self.tolerance, self.depth, self._extent = log_f, tolerance, depth, extent
        self.breakpoints, self.scales = ranges[:2]
        self.lower, self.upper = ranges[2:, :, 0]
        self.has_limits = bool(np.isfinite(ranges[2:]).any())

    @property
    def log_total(self) -> Array:
        """The log of each integral of exp(log_f)."""
        return self._contents.ends.log_total

    @quiet
    def log_pdf(self, x: Array, batch_index: Array, *, extrapolate: bool = False) -> Array:
        """The log of the normalised density."""
        inside = np.isfinite(x)
        if self.has_limits:
            inside &= (self.lower[batch_index] <= x) & (x <= self.upper[batch_index])
        if not inside.all():
            logs = np.where(np.isnan(x), np.nan, -np.inf)
            logs[inside] = self.log_pdf(x[inside], batch_index[inside], extrapolate=extrapolate)
            return logs
        if not extrapolate:
            unnormalised = evaluate(self.log_f, x[None, :, None], batch_index)[:, 0]
            return np.asarray(unnormalised - self.log_total[batch_index])
        rows, (at, t, drop) = self._contents.rows, self._locate(x, batch_index)
        log_jacobian = np.log(rows.scale[at] * np.cosh(t))
        return np.asarray(_log_density_of_t(rows, at, t) - log_jacobian - drop[0] - drop[1])

    @quiet
    def log_tails(
        self, x: Array, batch_index: Array, *, extrapolate: bool = False
    ) -> tuple[Array, Array]:
        """The logs of the mass below and above each point, each to relative accuracy."""
        rows, (at, t, drop) = self._contents.rows, self._locate(x, batch_index)
        share = (t - rows.start[at]) / (rows.stop[at] - rows.start[at])
        side = (rows.beyond[0, at] + share * rows.mass[at] > 0.5).astype(int)
        tail = _tail_and_density(rows, at, t, side)[0]
        # In a panel that holds most of the mass, that may have been the greater tail.
        if (wrong := tail > 0.9).any():
            side[wrong] ^= 1
            tail[wrong] = _tail_and_density(rows, at[wrong], t[wrong], side[wrong])[0]
        lesser = np.log(tail) - drop[side, np.arange(len(x))]
        if not extrapolate and (far := self._is_unresolved(at, t, side, tail)).any():
            lesser[far] = self._integrate_tail(x[far], batch_index[far], side[far] > 0)
        greater = np.log1p(-np.exp(lesser))
        return np.where(side, greater, lesser), np.where(side, lesser, greater)

    @quiet
    def quantile(
        self, below: Array, above: Array, batch_index: Array, *, extrapolate: bool = False
    ) -> Array:
        """The points with these masses below and above them, which add up to one."""
        rows, ends = self._contents.rows, self._contents.ends
        at = self._search(self._contents.by_odds, np.log(below) - np.log(above), batch_index)
        side, tail = (above < below).astype(int), np.minimum(below, above)
        t = _invert_within_panel(rows, at, side, tail)
        x: Array = rows.centre[at] + rows.scale[at] * np.sinh(t)
        # A smaller tail than the table holds ends on the exponential that continues it.
        decay = ends.decay[side, batch_index]
        log_outside = ends.log_density[side, batch_index] - np.log(decay)
        x += (2 * side - 1) * np.fmax((log_outside - np.log(tail)) / decay, 0.0)
        if not extrapolate:
            far = (tail > 0) & self._is_unresolved(at, t, side, tail, x)
            if far.any():
                x[far] = self._invert_tail(x[far], batch_index[far], side[far] > 0, tail[far])
        lower, upper = self.lower[batch_index], self.upper[batch_index]
        return np.where(below == 0, lower, np.where(above == 0, upper, np.clip(x, lower, upper)))

    @quiet
    def expectation(self, f: Integrand, batch_index: Array) -> Array:
        """E[f(x, i)] under the i-th of the given densities, with no new value of the density.

        It is NaN unless the panels resolve f too, and hold all of the integral.
        """
        rows, ends, first, *_ = self._contents
        (layout, at), rule = Ragged(first).take(batch_index), adaptive.panel_rule()
        which = layout.rows
        panels = adaptive.Panels(*(field[at] for field in rows[:5]))
        x = panels.centre[:, None] + panels.offsets(rule.nodes)
        density = np.exp(rows.powers[:, at].T @ np.vander(rule.nodes, SAMPLES, increasing=True).T)
        terms = np.where(density > 0, density * f(x, which[:, None]), 0)
        half = (panels.stop - panels.start) / 2
        size = abs(terms) @ rule.weights * half
        error = rule.error(terms) * half + np.minimum(rows.error[at], 1) * size / 10
        total, size, error = map(layout.sum, (terms @ rule.weights * half, size, error))
        outermost = np.abs([terms[layout.starts[:-1], 0], terms[layout.starts[1:] - 1, -1]])
        error += adaptive.TAIL_BOUND * outermost.sum(axis=0, where=~ends.is_limit[:, batch_index])
        return np.where((error <= 10 * self.tolerance * size) & (size < np.inf), total, np.nan)

    def read(self, method: Callable[..., Array], *columns: Array) -> Array:
        """`method(self, *columns)` for flat arrays, a chunk of bounded memory at a time."""
        results = np.empty(len(columns[0]))
        for part in chunks(len(results), 1, _POINTS_PER_READ):
            results[part] = method(self, *(column[part] for column in columns))
        return results

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, DensityTable) and self._key() == other._key())

    def __hash__(self) -> int:
        return hash(self._ranges.tobytes())

    def _key(self) -> tuple[bytes, ...]:
        return self._ranges.tobytes(), self._contents.rows.powers.tobytes()

    @cached_property
    @quiet
    def _contents(self) -> _Contents:
        """The table, built for a chunk of the batch at a time, and the keys to search it."""
        size, count = self.breakpoints.shape
        step = max(1, _BREAKPOINTS_PER_CHUNK // count)
        parts = [part for i in range(0, max(size, 1), step) for part in self._build(i, step)]
        rows = _Rows(*(np.concatenate(f, -1) for f in zip(*(c[0] for c in parts), strict=True)))
        ends = _Ends(*(np.concatenate(f, -1) for f in zip(*(c[1] for c in parts), strict=True)))
        left = rows.centre + rows.scale * np.sinh(rows.start)
        log_odds = np.log(rows.beyond[0]) - np.log(rows.beyond[1] + rows.mass)
        first = np.searchsorted(rows.batch_index, np.arange(size + 1))
        keys = (sort_keys(rows.batch_index, each) for each in (left, log_odds))
        return _Contents(rows, ends, first, *keys)

    def _build(self, first: int, count: int) -> list[tuple[_Rows, _Ends]]:
        """The table of `count` densities from the `first`, in parts that each fit the budget."""
        ranges = self._ranges[:, first : first + count]
        try:
            fitted = fit_log_density(
                lambda x, batch_index: self.log_f(x, batch_index + first),
                ranges,
                self.tolerance,
                self.depth,
                None if self._extent is None else self._extent[:, first : first + count],
            )
        except AccuracyError:
            if (count := ranges.shape[1]) <= 1:
                raise
        else:
            rows, ends = _accumulate(fitted, np.isfinite(ranges[2:, :, 0]), self.depth)
            return [(rows._replace(batch_index=rows.batch_index + first), ends)]
        half = count // 2
        return self._build(first, half) + self._build(first + half, count - half)

    def _search(self, keys: Array, values: Array, batch_index: Array) -> Array:
        """The last row of each density whose key is at most the value, or else its first."""
        at = np.searchsorted(keys, sort_keys(batch_index, np.fmax(values, -np.inf)), side="right")
        return np.asarray(np.maximum(at - 1, self._contents.first[batch_index]))

    def _locate(self, x: Array, batch_index: Array) -> tuple[Array, Array, Array]:
        """The row and the t of each point, or of the nearest end of the table; and the drop in log
        density from there to the point, past the lower end and past the upper."""
        rows, ends = self._contents.rows, self._contents.ends
        at = self._search(self._contents.by_x, x, batch_index)
        t = np.arcsinh((x - rows.centre[at]) / rows.scale[at])
        clipped = np.minimum(np.maximum(t, rows.start[at]), rows.stop[at])
        drop = np.zeros((2, len(x)))
        if (outside := np.flatnonzero(clipped != t)).size:
            members = batch_index[outside]
            distance = (x[outside] - ends.x[:, members]) * [[-1], [1]]
            drop[:, outside] = np.where(distance > 0, distance * ends.decay[:, members], 0.0)
        return at, clipped, drop

    def _is_unresolved(
        self, at: Array, t: Array, side: Array, tail: Array, x: Floats = 0.0
    ) -> Array:
        """Whether a small tail that ends at t, in the given row, lacks relative accuracy.

        For a quantile `x`, an error that would move it by no more than its rounding does not count.
        """
        if (tail >= _BULK_TAIL).all():
            return np.zeros(len(tail), dtype=bool)
        rows = self._contents.rows
        rounding = 4e-16 * abs(t) - 4e-15 * np.abs(x) / (rows.scale[at] * np.cosh(t))
        error = rows.error[at] * tail + rows.error_beyond[side, at]
        error += rounding * np.exp(_log_density_of_t(rows, at, t))
        return np.asarray((tail < _BULK_TAIL) & ~(error < 100 * self.tolerance * tail))

    def _integrate_tail(self, x: Array, batch_index: Array, is_upper: Array) -> Array:
        """The log of the mass beyond each point, by adaptive quadrature of the density itself."""
        lower, upper = self.lower[batch_index], self.upper[batch_index]
        log_mass = log_integrate(
            lambda y, which: self.log_f(y, batch_index[which]),
            self.breakpoints[batch_index],
            self.scales[batch_index],
            np.where(is_upper, np.maximum(x, lower), lower),
            np.where(is_upper, upper, np.minimum(x, upper)),
            tolerance=self.tolerance,
        )
        return np.asarray(log_mass - self.log_total[batch_index])

    def _invert_tail(
        self, start: Array, batch_index: Array, is_upper: Array, tail: Array
    ) -> Floats:
        """Newton's method on `_integrate_tail`."""

        def excess(x: Array, members: Array, is_upper: Array, target: Array) -> tuple[Array, Array]:
            log_tail = self._integrate_tail(x, members, is_upper)
            value = np.where(is_upper, target - log_tail, log_tail - target)
            value[abs(value) < self.tolerance] = 0.0
            return value, np.exp(self.log_pdf(x, members) - log_tail)

        limits = self.lower[batch_index], self.upper[batch_index]
        args, scale = [batch_index, is_upper, np.log(tail)], self.scales[batch_index].min(axis=1)
        # A quantile may be any number of decades from a finite limit.
        scale[np.isfinite(np.where(is_upper, limits[1], limits[0]))] = 1e-290
        return solve(excess, start, *limits, args=args, scale=scale, tolerance=1e-10)


def _accumulate(fitted: FittedPanels, has_limit: Array, depth: float) -> tuple[_Rows, _Ends]:
    """Normalise the fitted panels, drop the negligible ones at the ends, and add up the masses."""
    size, member = has_limit.shape[1], fitted.panels.batch_index
    log_total = np.full(size, -np.inf)
    np.logaddexp.at(log_total, member, fitted.log_mass)
    if not np.isfinite(log_total).all():
        raise AccuracyError("a density could not be normalised: it is zero wherever it was tried")

    position, sides = np.arange(len(member)), np.array([[0], [1]])
    significant = np.flatnonzero(fitted.logs.max(axis=1) > log_total[member] - depth)
    outermost = significant[np.searchsorted(member[significant], np.arange(size) + sides) - sides]
    untrimmed = np.searchsorted(member, np.arange(size) + sides) - sides
    is_limit = has_limit & (outermost == untrimmed)
    logs = fitted.logs - log_total[member, None]
    x, log_density, decay, height = _measure_ends(fitted.panels, logs, outermost)
    # The table goes on as an exponential only where it ended because the density had died away.
    decay = np.where(~is_limit & (decay > 0) & (height < np.exp(5 - depth)), decay, np.inf)

    kept = (outermost[0, member] <= position) & (position <= outermost[1, member])
    panels, mass = fitted.panels.take(kept), np.exp(fitted.log_mass - log_total[member])[kept]
    error = np.minimum(fitted.error[kept], 1.0)
    # Up to a limit everything was sampled, so what was dropped there is known to be negligible.
    dropped = np.where(has_limit, np.minimum(height, np.exp(-depth)), height)
    outside_error = np.where(is_limit, 0.0, adaptive.TAIL_BOUND * dropped)
    rows = _Rows(
        *panels,
        mass,
        error,
        chebyshev.to_powers(SAMPLES).T @ (logs[kept] @ chebyshev.to_coefficients(SAMPLES)).T,
        _sums_beyond(mass, panels.batch_index, np.exp(log_density) / decay),
        _sums_beyond(mass * error, panels.batch_index, outside_error),
    )
    return rows, _Ends(log_total, x, log_density, decay, is_limit)


def _measure_ends(
    panels: adaptive.Panels, logs: Array, outermost: Array
) -> tuple[Array, Array, Array, Array]:
    """At the outer edges of the given panels: x, its log density, the rate at which that is
    falling outwards, by a secant to the next sample, and the density of t."""
    _, centre, scale, start, stop = (field[outermost][..., None] for field in panels)
    samples = np.array([[[0, 1]], [[-1, -2]]])
    t = start + (stop - start) * (chebyshev.nodes(SAMPLES)[samples] + 1) / 2
    offset, log_height = scale * np.sinh(t), logs[outermost[..., None], samples]
    log_density = log_height - np.log(scale * np.cosh(t))
    decay = (np.diff(log_density) / abs(np.diff(offset)))[..., 0]
    return (centre + offset)[..., 0], log_density[..., 0], decay, np.exp(log_height[..., 0])


def _sums_beyond(values: Array, batch_index: Array, outside: Array) -> Array:
    """For each row, `outside` plus its density's values in the rows before it, and those after."""
    position = np.arange(len(values))
    before = position - np.searchsorted(batch_index, batch_index)
    after = np.searchsorted(batch_index, batch_index, side="right") - 1 - position
    side, rank = np.array([[0], [1]]), np.array([before, after])
    padded = np.zeros((*outside.shape, rank.max(initial=0) + 2))
    padded[..., 0], padded[side, batch_index, rank + 1] = outside, values
    return np.asarray(padded.cumsum(axis=2)[side, batch_index, rank])


def _log_density_of_t(rows: _Rows, at: Array, t: Array) -> Array:
    """The polynomials of the rows `at`, by Horner's rule. `t` has those rows on its last axis."""
    start = rows.start[at]
    v = (t - start) * (2 / (rows.stop[at] - start)) - 1
    logs = np.zeros(v.shape)
    for coefficients in rows.powers.take(at, axis=1)[::-1]:
        logs *= v
        logs += coefficients
    return logs


def _tail_and_density(rows: _Rows, at: Array, t: Array, side: Array) -> tuple[Array, Array]:
    """The mass below each t, or above it where `side` is 1, and the density of t there.

    The part of the mass that is within the panel is a Gauss-Legendre integral.
    """
    rule, mass, density = gauss_legendre(_GAUSS_NODES), rows.beyond[side, at], np.empty(len(t))
    half = (np.where(side, rows.stop[at], rows.start[at]) - t) / 2
    steps = np.append(0.0, rule.nodes + 1)[:, None]
    for part in chunks(len(t), 1, _POINTS_PER_CHUNK):
        values = np.exp(_log_density_of_t(rows, at[part], t[part] + half[part] * steps))
        mass[part] += abs(half[part]) * (rule.weights @ values[1:])
        density[part] = values[0]
    return mass, density


def _invert_within_panel(rows: _Rows, at: Array, side: Array, tail: Array) -> Array:
    """The t at which `_tail_and_density` gives this tail, or else the panel's outer edge."""

    def excess(t: Array, at: Array, side: Array, tail: Array) -> tuple[Array, Array]:
        mass, density = _tail_and_density(rows, at, t, side)
        return (1 - 2 * side) * np.log(mass / tail), density / mass

    # Newton's method starts where the probit of the cdf would be if it were linear in t.
    start, stop, beyond = rows.start[at], rows.stop[at], rows.beyond[side, at]
    outer, inner, target = special.ndtri([beyond, beyond + rows.mass[at], tail])
    share = (target - outer) / (inner - outer)
    share = np.where(share > 0, share, (tail - beyond) / rows.mass[at])
    guess = np.where(side, stop - share * (stop - start), start + share * (stop - start))
    width = np.minimum(share, 1.0) * (stop - start)
    t = np.where(side, stop, start)
    if (some := np.flatnonzero(tail > beyond)).size:
        args, bracket = [at[some], side[some], tail[some]], (start[some], stop[some])
        t[some] = solve(excess, guess[some], *bracket, args=args, scale=width[some], tolerance=1e-6)
    return t
