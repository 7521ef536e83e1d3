"""Laws of different supports, seen on one line.

A window is an interval within each support, taken to a line s as `unconstrained` would take it. A
point
is kept as the logs of its distances to the window's ends, so that it is exact even where a law has
half its mass within 1e-308 of one.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.effective_support import effective_support, is_analytic
from raiffa.distributions.core.batched import Batched, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import everywhere
from raiffa.distributions.core.transforms import Transform
from raiffa.distributions.integrated.numerical import tabulated
from raiffa.numerics.quadrature import log_integrate
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS, EffectiveSupport
from raiffa.numerics.special import log1mexp

_MOST_HINTS = 24


class Operand(Batched):
    """A continuous law made ready for quadrature: cheap to evaluate, with its mass located."""

    __slots__ = ()

    @classmethod
    def of(cls, law: Continuous, shape: Shape) -> Self:
        """`law`, repeated to fill a batch of the given shape."""
        law = tabulated(law)
        line, back = law.unconstrained()
        fields = [np.full(line.batch_shape, field) for field in effective_support(line)]
        peaks = fields[1][None]
        if not everywhere(line._unimodal()):
            marks = np.sort(line._breakpoints(), axis=0)
            peaks = marks[:: 1 + len(marks) // _MOST_HINTS]
        peaks = np.moveaxis(peaks, 0, -1)
        return cls(law, line, back, np.stack(fields, axis=-1), peaks).broadcast_to(shape)

    def _own_axes(self) -> tuple[int, ...]:
        return 0, 0, 0, 1, 1

    @property
    def law(self) -> Any:
        """The law itself."""
        return self._spanning(self._values[0])

    @property
    def line(self) -> Any:
        """The law on its line, t."""
        return self._spanning(self._values[1])

    @property
    def back(self) -> Transform:
        """The map from t to x, which need not span the batch."""
        back: Transform = self._values[2]
        return back

    @property
    def bulk(self) -> EffectiveSupport:
        """Where t lies."""
        return EffectiveSupport(*np.moveaxis(self._values[3], -1, 0))

    @property
    def peaks(self) -> Array:
        """Values of t near each peak and kink of its density, along a first axis."""
        peaks: Array = self._values[4]
        return np.moveaxis(peaks, -1, 0)

    @property
    def is_analytic(self) -> bool:
        """Whether the density of t is known to have no kink."""
        return is_analytic(self._values[1])

    def middle(self) -> tuple[Floats, Floats]:
        """A central value of x, and a rough standard deviation."""
        _, centre, scale, _ = self.bulk
        left, right = (
            self.back(centre - scale / SCALE_IN_SDS),
            self.back(centre + scale / SCALE_IN_SDS),
        )
        return self.back(centre), (right - left) / 2

    def _spanning(self, law: Continuous) -> Continuous:
        return law if law.batch_shape else law.broadcast_to(self._values[3].shape[:-1])


class Point(NamedTuple):
    """A point of a window: x, the logs of its distances to the two ends, and log dx/ds."""

    x: Floats
    log_below: Floats
    log_above: Floats
    log_slope: Floats


class Window(Batched):
    """The interval from `lower` to `upper`. Each is finite throughout the batch, or infinite."""

    __slots__ = ()

    def point(self, s: Floats) -> Point:
        """The point at s."""
        lower, upper = self._values
        match _finite(lower), _finite(upper):
            case True, True:
                log_width, shared = np.log(upper - lower), np.log1p(np.exp(-abs(s)))
                below = log_width + np.minimum(s, 0) - shared
                above = log_width - np.maximum(s, 0) - shared
                return Point(lower + np.exp(below), below, above, below + above - log_width)
            case True, False:
                return Point(lower + np.exp(s), s, inf, s)
            case False, True:
                return Point(upper - np.exp(-s), inf, -s, -s)
        return Point(s, inf, inf, 0.0)

    def position(self, x: Floats, log_below: Floats, log_above: Floats) -> Floats:
        """The s of a point."""
        return _coordinate(x, log_below, log_above, *map(_finite, self._values))


class View(Batched):
    """The law of (X − shift) × factor, seen through a window that lies within its support.

    The parts are the operand of X, `shift`, log `factor`, and the logs of how far the support
    reaches beyond the window below and above.
    """

    __slots__ = ()

    @classmethod
    def of(
        cls,
        operand: Operand,
        below: Floats,
        above: Floats,
        shift: Floats = 0.0,
        factor: Floats = 1.0,
    ) -> Self:
        """The view in which the support reaches so far beyond the window, if at all."""
        gaps = (
            np.where(np.isinf(end), inf, np.log(np.fmax(gap, 0)))
            for gap, end in zip((below, above), operand.law.support(), strict=True)
        )
        return cls(operand, shift, np.log(factor), *gaps)

    def coordinate(self, point: Point) -> tuple[Floats, Floats]:
        """The point on the operand's own line, t, and log dt/ds."""
        _, shift, log_factor, *gaps = self._values
        ends = [everywhere(gap < inf) for gap in gaps]
        below, above = (
            _log_sum(log, gap) - log_factor if end else inf
            for log, gap, end in zip(point[1:3], gaps, ends, strict=True)
        )
        t = _coordinate(point.x / np.exp(log_factor) + shift, below, above, *ends)
        if all(ends):
            return t, point.log_slope - log_factor + _log_sum(-below, -above)
        return t, point.log_slope - log_factor - (below if ends[0] else above if ends[1] else 0.0)

    def log_density(self, point: Point) -> Floats:
        """The log density of s."""
        t, log_slope = self.coordinate(point)
        return self._values[0].line.logpdf(t) + log_slope

    def log_tail(self, point: Point, upper: bool) -> Floats:
        """The log of the mass above the point, or below it, within the window or not."""
        line, t = self._values[0].line, self.coordinate(point)[0]
        return line.logsf(t) if upper else line.logcdf(t)

    def hints(self, window: Window) -> tuple[Array, Array]:
        """Where the peaks are in s, and their widths, along a first axis. NaN if outside."""
        operand = self._values[0]
        s = self._position(window, operand.peaks)
        width = operand.bulk.scale * np.exp(-self.coordinate(window.point(s))[1])
        widest = np.full(s.shape, SCALE_IN_SDS if any(map(_finite, window._values)) else inf)
        return s, np.minimum(width, widest)

    def reach(self, window: Window) -> Array:
        """Where the bulk starts and stops in s, along a first axis. NaN if outside."""
        return self._position(window, np.array(self._values[0].bulk[::3]))

    def _position(self, window: Window, t: Array) -> Array:
        """The inverse of `coordinate`."""
        operand, shift, log_factor, *gaps = self._values
        lower, upper = operand.law.support()
        own = Window(lower, upper).point(t)
        x, (first, last) = (own.x - shift) * np.exp(log_factor), window._values
        below, above = (
            _log_gap(log + log_factor, gap) for log, gap in zip(own[1:3], gaps, strict=True)
        )
        below = below if _finite(lower) else np.log(x - first)
        above = above if _finite(upper) else np.log(last - x)
        return np.asarray(window.position(x, below, above))


def log_average(
    window: Window, first: View, second: View, log_f: Callable[[View, Point], Floats]
) -> Floats:
    """log ∫ exp(log_f(first, point)) × the density of `second`, over a flat batch of windows."""

    def integrand(s: Array, rows: Array) -> Floats:
        point = window[rows].point(s)
        return second[rows].log_density(point) + log_f(first[rows], point)

    hints = zip(first.hints(window), second.hints(window), strict=True)
    centres, scales = usable(*map(np.concatenate, hints))
    analytic = all(view._values[0].is_analytic for view in (first, second))
    return log_integrate(
        integrand,
        centres,
        scales,
        rule="gauss" if analytic else "adaptive",
        tolerance=1e-9,
        negligible=-1e4,
    )


def usable(centres: Array, scales: Array) -> tuple[Array, Array]:
    """Hints along a first axis as `quadrature` takes them: a lost one repeats one that is not."""
    centres, scales = np.broadcast_arrays(centres, scales)
    found = np.isfinite(centres + scales) & (scales > 0)
    first = found.argmax(axis=0)[None]

    def mended(values: Array, default: float) -> Array:
        spare = np.where(found.any(axis=0), np.take_along_axis(values, first, 0), default)
        return np.moveaxis(np.where(found, values, spare), 0, -1)

    return mended(centres, 0.0), mended(scales, 1.0)


def _coordinate(x: Floats, below: Floats, above: Floats, lower: bool, upper: bool) -> Floats:
    if lower:
        return below - above if upper else below
    return -above if upper else x


def _finite(end: Floats) -> bool:
    return everywhere(np.isfinite(end))


def _log_sum(a: Floats, b: Floats) -> Floats:
    """`np.logaddexp`, several times as fast."""
    if everywhere(b == -inf):
        return a
    return np.maximum(a, b) + np.log1p(np.exp(np.fmin(-abs(a - b), 0.0)))


def _log_gap(a: Floats, b: Floats) -> Floats:
    return a + log1mexp(b - a)
