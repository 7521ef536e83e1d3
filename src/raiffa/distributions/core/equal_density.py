"""Shortest intervals of the beta and gamma families, their powers and their logarithms.

Each of these is a map of Z, the logit of a beta or the log of a gamma variable. Its density, seen
as a function of Z, has the shape of Z's own law with other parameters. Two points where that is
level have a closed form given the width between them, so only the width has to be solved for.
"""

from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.transforms import Transform
from raiffa.numerics import normal, roots
from raiffa.numerics.interpolation import WORTHWHILE, Interpolant

if TYPE_CHECKING:
    from raiffa.distributions.core.continuous import Continuous

_NUDGE = 1e-6


class Profile:
    """X = back(Z), whose density has the shape of `line`, Z's law, less `offsets` in each shape."""

    __slots__ = ("back", "line", "offsets", "shape")

    def __init__(self, line: Any, offsets: tuple[Floats, ...], back: Transform) -> None:
        self.line, self.offsets, self.back = line, offsets, back
        self.shape = type(line)(*map(np.subtract, line.parts, offsets))


def mode(d: "Continuous") -> Floats:
    """The mode of a law that has a profile."""
    profile, edge = d._profile(), np.where(_falls(d), *d._support())
    return np.where(profile.shape._proper(), profile.back(profile.shape._mode()), edge)


def shortest(d: "Continuous", mass: Floats) -> Interval:
    """The shortest interval of a law that has a profile."""
    shape = d._shape_with("mass", mass)
    peaked = np.broadcast_to(d._profile().shape._proper(), shape)
    if peaked.all():
        return _around_peak(d, mass)
    ends = np.empty((2, *shape))
    for rows, method in (peaked, _around_peak), (~peaked, _at_edge):
        if rows.any():
            masses = np.broadcast_to(mass, shape)[rows] if np.ndim(mass) else mass
            ends[:, rows] = method(d.broadcast_to(shape)[rows], masses)
    return ends[0], ends[1]


def _falls(d: "Continuous") -> Flags:
    """Whether a density with no peak inside is highest towards its lower end."""
    left, right = d._tail_decay()
    return (d._support()[1] == np.inf) | (left.order <= right.order)


def _at_edge(d: "Continuous", mass: Floats) -> Interval:
    (least, most), falls = d._support(), np.broadcast_to(_falls(d), d.batch_shape)
    lower = d._evaluate_where(~falls, least, type(d).isf, mass)
    return lower, d._evaluate_where(falls, most, type(d).ppf, mass)


def _around_peak(d: "Continuous", mass: Floats) -> Interval:
    profile = d._profile()
    family: Any = type(profile.line)
    offsets, batch = profile.offsets, profile.shape.batch_shape
    if np.prod(batch) >= WORTHWHILE and not any(map(np.ndim, (mass, *offsets))):
        shapes = [np.broadcast_to(shape, batch).ravel() for shape in profile.shape.parts]
        chord: Any = _interpolant(family, offsets, mass)(*shapes).reshape(2, *batch)
    else:
        chord = _chord(family, offsets, mass, *profile.shape.parts)
    first, last = map(profile.back, chord)
    return np.minimum(first, last), np.maximum(first, last)


@lru_cache(maxsize=32)
def _interpolant(family: Any, offsets: tuple[float, ...], mass: float) -> Interpolant:
    return Interpolant(partial(_chord, family, offsets, mass), family._module.CHART, count=2)


def _chord(family: Any, offsets: tuple[Floats, ...], mass: Floats, *shapes: Floats) -> Interval:
    """The ends of the level chord of family(*shapes) that holds `mass` of Z."""

    def excess(log_width: Array, target: Array, *both: Array) -> tuple[Array, Array]:
        """The chord's mass as a normal deviate, which is nearly proportional to the width."""
        shape, law = family(*both[: len(shapes)]), family(*both[len(shapes) :])
        width = np.exp(log_width)
        lower = shape._chord(width)
        drift = (shape._chord(width * (1 + _NUDGE)) - lower) / _NUDGE
        z = normal.isf(np.minimum(law._tail(lower, False) + law._tail(lower + width, True), 1) / 2)
        left, right = np.exp(law._log_density(np.array([lower, lower + width])) - normal.logpdf(z))
        return np.log(z / target), (right * (drift + width) - left * drift) / (2 * abs(z))

    own = tuple(map(np.add, shapes, offsets))
    target = normal.isf((1 - mass) / 2)
    start = np.log(2 * target * family(*own)._std())
    width = np.exp(roots.solve(excess, start, args=(target, *shapes, *own), tolerance=1e-7))
    lower = family(*shapes)._chord(width)
    return lower, lower + width
