"""Modes and shortest intervals of the beta and gamma families, their powers and their logarithms.

Each of these is a transform of Z, the logit of a beta or the log of a gamma variable. The density
of X, as a function of Z, is proportional to that of Z's own family with other shapes. The ends of a
shortest interval have equal density, and given the width between them in Z they have a closed form.
So only the width has to be solved for.
"""

from functools import lru_cache, partial
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.transforms import Transform
from raiffa.numerics import normal, roots
from raiffa.numerics.interpolation import MIN_ROWS_TO_INTERPOLATE, Interpolant

if TYPE_CHECKING:
    from raiffa.distributions.core.continuous import Continuous
    from raiffa.distributions.families.standard import LogStandard

_DIFFERENCE_STEP = 1e-6
# The cells of an interpolant, in width and in asymmetry. A kernel's shapes may be near 0, so it has
# greater widths than a quantile needs. There the ends change fastest near an asymmetry of ±1.
_EDGES = (
    (0, 0.3, 0.7, 1.42, 2.8, 6, 13, 30),
    (-1, -0.997, -0.96, -0.7, 0.7, 0.96, 0.997, 1),
)


class EqualDensityForm:
    """X = to_support(Z), for a logit-beta or log-gamma `variable` Z.

    As a function of Z, the density of X is proportional to that of `kernel`: the same family, with
    `offsets` taken from its shapes by the Jacobian. The kernel is proper just where the density of
    X has a peak inside the support.
    """

    __slots__ = ("kernel", "offsets", "to_support")

    def __init__(
        self, variable: "LogStandard", offsets: tuple[Floats, ...], to_support: Transform
    ) -> None:
        self.offsets, self.to_support = offsets, to_support
        self.kernel = variable._of(*map(np.subtract, variable.parts, offsets))


def mode(d: "Continuous", form: EqualDensityForm) -> Floats:
    """The peak of the density or, if it has none, the end of the support where it is highest."""
    end = np.where(_is_highest_at_lower_end(d), *d._support())
    return np.where(form.kernel._proper(), form.to_support(form.kernel._mode()), end)


def shortest_interval(d: "Continuous", form: EqualDensityForm, mass: Floats) -> Interval:
    """The shortest interval that holds `mass`: around the peak, or else from an end."""
    shape = d._shape_with("mass", mass)
    has_peak = np.broadcast_to(form.kernel._proper(), shape)
    if has_peak.all():
        return _interval_around_peak(form, mass)
    ends = np.empty((2, *shape))
    for mask, method in (has_peak, type(d)._hdi), (~has_peak, _interval_from_end):
        if mask.any():
            masses = np.broadcast_to(mass, shape)[mask] if np.ndim(mass) else mass
            ends[:, mask] = method(d.broadcast_to(shape)[mask], masses)
    return ends[0], ends[1]


def _is_highest_at_lower_end(d: "Continuous") -> Flags:
    """Whether a density with no peak inside is higher towards its lower end than its upper."""
    left, right = d._tail_decay()
    return (d._support()[1] == np.inf) | (left.order <= right.order)


def _interval_from_end(d: "Continuous", mass: Floats) -> Interval:
    """The interval that holds `mass` and starts at the end where the density is highest."""
    least, most = d._support()
    from_lower = np.broadcast_to(_is_highest_at_lower_end(d), d.batch_shape)
    lower = d._evaluate_where(~from_lower, least, type(d).isf, mass)
    return lower, d._evaluate_where(from_lower, most, type(d).ppf, mass)


def _interval_around_peak(form: EqualDensityForm, mass: Floats) -> Interval:
    """The interval whose ends have equal density. In a large batch, they are interpolated."""
    family, offsets, batch = type(form.kernel), form.offsets, form.kernel.batch_shape
    if prod(batch) >= MIN_ROWS_TO_INTERPOLATE and not any(map(np.ndim, (mass, *offsets))):
        interpolant = _interpolant(form.kernel._of(*offsets), float(mass))
        shapes = [np.broadcast_to(shape, batch).ravel() for shape in form.kernel.parts]
        left, right = interpolant(*shapes).reshape(2, *batch)
    else:
        left, right = _equal_density_ends(family, offsets, mass, *form.kernel.parts)
    first, last = form.to_support(left), form.to_support(right)
    return np.minimum(first, last), np.maximum(first, last)


@lru_cache(maxsize=32)
def _interpolant(offsets: "LogStandard", mass: float) -> Interpolant:
    """The ends as a function of the kernel's shapes.

    The form's offsets come as the shapes of a member of its family, which makes one hashable key.
    """
    ends = partial(_equal_density_ends, type(offsets), offsets.parts, mass)
    coordinates = offsets._module.SHAPE_COORDINATES._replace(edges=_EDGES[: len(offsets.parts)])
    return Interpolant(ends, coordinates, count=2)


def _equal_density_ends(
    family: "type[LogStandard]", offsets: tuple[Floats, ...], mass: Floats, *kernel_shapes: Floats
) -> Array:
    """The two values of Z that enclose `mass`, and at which the kernel's density is the same.

    Newton's method finds the log of their distance. The mass between them is measured by the normal
    deviate that encloses as much, which is nearly proportional to that distance.
    """

    def log_deviate_error(log_width: Array, target: Array, *shapes: Array) -> tuple[Array, Array]:
        """The log of the deviate over its target, and its slope in the log of the width."""
        kernel, variable = family._of(*shapes[: len(offsets)]), family._of(*shapes[len(offsets) :])
        width = np.exp(log_width)
        lower = kernel._equal_density_point(width)
        upper = lower + width
        below, above = variable._tail(lower, upper=False), variable._tail(upper, upper=True)
        outside = np.minimum(below + above, 1)
        deviate = normal.isf(outside / 2)
        # The derivatives in log width: of the lower end, and through both ends of the deviate.
        widened = kernel._equal_density_point(width * (1 + _DIFFERENCE_STEP))
        drift = (widened - lower) / _DIFFERENCE_STEP
        log_densities = variable._log_density(np.array([lower, upper]))
        left, right = np.exp(log_densities - normal.logpdf(deviate))
        slope = (right * (drift + width) - left * drift) / (2 * np.abs(deviate))
        return np.log(deviate / target), slope

    shapes = tuple(map(np.add, kernel_shapes, offsets))
    target = normal.isf((1 - mass) / 2)
    # The search starts from the width of a normal interval, or from that of a skewed one if wider.
    # Where a shape of the kernel is small, nearly all of 1 − mass lies in the opposite tail, so the
    # log density drops by a multiple of −log(1 − mass) on both sides, and on one at that slow rate.
    ratios = list(map(np.divide, kernel_shapes, shapes))
    distances = (prod(ratios) / (r * rate) for r, rate in zip(ratios, kernel_shapes, strict=True))
    if_skewed = -np.log1p(-mass) * sum(distances)
    start = np.log(np.maximum(2 * target * family._of(*shapes)._std(), if_skewed))
    args = target, *kernel_shapes, *shapes
    width = np.exp(roots.solve(log_deviate_error, start, args=args, tolerance=1e-7))
    lower = family._of(*kernel_shapes)._equal_density_point(width)
    return np.array([lower, lower + width])
