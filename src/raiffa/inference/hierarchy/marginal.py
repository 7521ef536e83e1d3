"""The posterior of one hyperparameter."""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Tail
from raiffa.inference.hierarchy.averages import Averager
from raiffa.inference.hierarchy.blend import TOLERANCE
from raiffa.inference.hierarchy.lattice import DEPTH, Line, interleaved
from raiffa.inference.hierarchy.laws import Source
from raiffa.inference.hierarchy.plane import Plane, unresolved
from raiffa.numerics.density_table import DensityTable

_DEGREE = 7
# What a spline through every other node may miss. Through them all, it misses a quarter of that
# at a kink, and next to nothing elsewhere.
_COARSE_ERROR = 1e-6


class Marginal(Source):
    """The density along a plane's outer axis: a spline through its logs, and straight beyond."""

    def __init__(self, plane: Plane, tails: tuple[Tail, Tail]) -> None:
        self._plane, self._tails, self.is_proper = plane, tails, plane.model.is_proper

    def tails(self, members: Array) -> tuple[Tail, Tail]:
        return self._tails

    def log_pdf(self, z: Array, members: Array) -> Floats:
        line, spline = self._interpolated
        t = line.place(z)
        within = np.clip(t, line.t[0], line.t[-1])
        logs = spline(within) - line.log_slope(within)
        x, heights = line.x, line.logs - line.log_slope(line.t)
        for end, neighbour, beyond in ((0, 1, t < within), (-1, -2, t > within)):
            slope = (heights[end] - heights[neighbour]) / (x[end] - x[neighbour])
            logs[beyond] -= abs(slope * (z[beyond] - x[end]))
        return logs

    def cgf(self, t: Array, members: Array) -> Floats:
        line, plane = self._interpolated[0], self._plane
        found = Averager(line.log_weights, line.last).log_mean(t[:, None] * line.x)
        for at in np.flatnonzero(np.isnan(found)):
            found[at] = plane.log_average(lambda *places, t=t[at]: t * places[plane.outer])
        return found

    def tabulated(self, method: Callable[..., Any], *args: Array) -> Floats:
        return method(self._table, *args)

    @cached_property
    def _table(self) -> DensityTable:
        line = self._interpolated[0]
        hints = np.array([[[line.centre]], [[2 * line.width]]])
        ends = np.array([[-inf], [inf]])
        table = DensityTable(self.log_pdf, *hints, *ends, tolerance=TOLERANCE)
        if not abs(table.log_total[0]) < 100 * TOLERANCE:
            raise unresolved()
        return table

    @cached_property
    def _interpolated(self) -> tuple[Line, Any]:
        from scipy.interpolate import make_interp_spline

        line = self._plane.line
        while len(line.t) < 20_000:
            held = np.flatnonzero(line.logs > line.logs.max() - 1.5 * DEPTH)
            t, logs = line.t[held[0] : held[-1] + 1], line.logs[held[0] : held[-1] + 1]
            line = line._replace(t=t, logs=np.maximum(logs, logs.max() - 1.5 * DEPTH))
            line = line._replace(logs=line.logs - line.log_total)
            if len(t) > 4 * _DEGREE:
                coarse = make_interp_spline(t[::2], line.logs[::2], _DEGREE)
                if abs(np.exp(coarse(t)) - np.exp(line.logs)).sum() * line.step <= _COARSE_ERROR:
                    return line, make_interp_spline(t, line.logs, _DEGREE)
            t = interleaved(t, t[:-1] + line.step / 2)
            logs = self._plane.log_marginal(line.at(t)) + line.log_slope(t)
            line = line._replace(step=line.step / 2, t=t, logs=logs)
        raise unresolved()
