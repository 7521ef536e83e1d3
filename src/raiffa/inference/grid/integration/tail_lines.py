"""The far tails of a log marginal density, continued as lines where rounding spoils its slices.

With one row and a prior that allows a spread near 0, the slices in the neck of the funnel become
too narrow for doubles. By then the log density is linear on the unconstrained scale.
"""

from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.integration.slices import FAR_TAIL, Sliced

# The value that marks such a slice. Where no line replaces it, the density is refused.
UNRESOLVED = inf


class TailLines:
    """For each side of each density, the line that holds from the nearest such slice on."""

    def __init__(self, sliced: Sliced) -> None:
        self._sliced, self._centre = sliced, sliced.modes.location[:, 0, 0]
        self._samples: list[tuple[Array, Array, Array]] = []
        # By side and member: the distance from the centre at which it starts, and its equation.
        self._start, self._intercept, self._slope = np.full((3, 2, len(self._centre)), inf)

    def at(self, y: Array, members: Array) -> Array:
        """The log density on the lines, and NaN elsewhere. Each row of y is for one member."""
        offset = y - self._centre[members, None]
        place, distance = (np.int64(offset > 0), members[:, None]), abs(offset)
        line = self._intercept[place] + self._slope[place] * distance
        return np.where(distance >= self._start[place], line, np.nan)

    def record(self, y: Array, logs: Array, members: Array) -> None:
        """Keep these values, and fit a line for each side on which one is `UNRESOLVED`."""
        if not members.size:
            return
        offset = y - self._centre[members, None]
        # A table is built for a chunk of the members at a time, in order.
        self._samples = [s for s in self._samples if s[2].max() >= members.min()]
        self._samples.append((offset, logs, members))
        rows, columns = (logs == UNRESOLVED).nonzero()
        for side, member in set(zip(offset[rows, columns] > 0, members[rows], strict=True)):
            self._fit(int(side), member)

    def _fit(self, side: int, member: int) -> None:
        """Through the last value that is resolved, and the nearest that is e times as high."""
        own = [np.reshape([x[m == member], v[m == member]], (2, -1)) for x, v, m in self._samples]
        sign, (offset, logs) = 2 * side - 1, np.hstack(own)
        distance = np.where(sign * offset >= 0, sign * offset, inf)
        start = distance[logs == UNRESOLVED].min()
        inner = np.where((distance < start) & np.isfinite(logs), distance, -inf)
        last = inner.argmax()
        higher = np.where(logs > logs[last] + 1, inner, -inf)
        before = higher.argmax()
        slope = (logs[last] - logs[before]) / (inner[last] - higher[before])
        intercept = logs[last] - slope * inner[last]
        y, log_density = self._centre[member] + sign * start, intercept + slope * start
        is_past_modes = (sign * (y - self._sliced.modes.location[member, :, 0]) > 0).all()
        drop = self._sliced.drop(y, log_density, np.array(member))
        if is_past_modes and slope < 0 and drop > FAR_TAIL:
            at = side, member
            self._start[at], self._intercept[at], self._slope[at] = start, intercept, slope
