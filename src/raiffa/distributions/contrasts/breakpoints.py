"""The peaks and kinks of an unconstrained density, about which an adaptive rule lays its panels.

Breakpoints and their scales lie along a first axis. Each costs the rule about a hundred nodes.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.effective_support import (
    effective_support,
    has_no_ends,
    is_analytic,
    is_small_mixture,
)
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.integrated.numerical import Tabulated
from raiffa.distributions.mixtures.continuous import ContinuousMixture
from raiffa.numerics.elementwise import anywhere, everywhere
from raiffa.numerics.tolerances import TABLE_DEPTH

MAX_BREAKPOINTS = 24
# A kink of this order or more needs no breakpoint.
_SMOOTH_ORDER = 6


def breakpoints_of(z: Continuous, centre: Array, scale: Array) -> Array:
    """The breakpoints of Z stacked on their scales, given its own `centre` and `scale`.

    The result has the shape (2, breakpoints, *batch).
    """
    if everywhere(z._unimodal()):
        return np.array([[centre], [scale]])
    if isinstance(z, Tabulated) and z.source() is not None:
        return z.table_breakpoints()
    if isinstance(z, Tabulated) and z.is_analytic:
        return without_needless(np.hstack([np.array([[centre], [scale]]), z.table_breakpoints()]))
    if isinstance(z, TransformedContinuous):
        base, transform = z._base_and_transform()
        if has_no_ends(base):
            points, scales = _broadcast_breakpoints(base.broadcast_to(z.batch_shape))
            return np.array([transform(points), scales * np.exp(transform.log_jacobian(points))])
    if isinstance(z, ContinuousMixture) and is_small_mixture(z) and is_analytic(z):
        stacks = (s.broadcast_to(z.batch_shape + s.batch_shape[-1:]) for s in z.stacks)
        each = (np.moveaxis(_broadcast_breakpoints(stack), -1, 1) for stack in stacks)
        return without_needless(np.hstack([b.reshape(2, -1, *z.batch_shape) for b in each]))
    return np.array(np.broadcast_arrays(spread_breakpoints(z), scale))


def spread_breakpoints(z: Continuous) -> Array:
    """Z's own breakpoints, or an even selection from them if they are too many."""
    points = np.sort(z._breakpoints(), axis=0)
    return points[:: 1 + len(points) // MAX_BREAKPOINTS]


def _broadcast_breakpoints(z: Continuous) -> Array:
    """`breakpoints_of` a part of a distribution, about its own effective support."""
    _, centre, scale, _ = (np.broadcast_to(field, z.batch_shape) for field in effective_support(z))
    return breakpoints_of(z, centre, scale)


def without_needless(peaks: Array) -> Array:
    """The peaks of a smooth density, less each that has a sharper one within its own scale.

    A member that needs fewer than others repeats its sharpest, which costs no nodes.
    """
    points, scales = peaks = np.take_along_axis(peaks, peaks[1:].argsort(axis=1), 1)
    is_needless = np.zeros(points.shape, dtype=bool)
    for k in range(1, len(points)):
        is_needless[k] = (~is_needless[:k] & (abs(points[:k] - points[k]) <= scales[k])).any(axis=0)
    is_used = [k == 0 or not everywhere(flags) for k, flags in enumerate(is_needless)]
    return np.where(is_needless, peaks[:, :1], peaks)[:, is_used]


def breakpoints_at_kinks(kinks: Iterable[tuple[Floats, Floats]], peak: Array) -> Iterator[Array]:
    """Breakpoints for each (z, order) near which a density has a term in |distance|^(order − 1).

    The scale is so small that within it this term is negligible, or else the mass is. Beyond it the
    sinh map is a logarithm, in which a power is smooth. A second breakpoint, further from the
    density's `peak`, starts the tail on the usual scale.
    """
    (centre,), (scale,) = peak
    for point, order in kinks:
        z = np.broadcast_to(point, np.shape(centre))
        if anywhere(is_sharp := np.isfinite(z) & (order < _SMOOTH_ORDER)):
            term_is_negligible = np.log(1e-5) / np.maximum(order - 1, 1e-3)
            mass_is_negligible = np.maximum(-TABLE_DEPTH / order, -600.0)
            width = scale * np.exp(np.maximum(term_is_negligible, mass_is_negligible))
            points = z, z + np.where(z < centre, -scale, scale) / 2
            yield np.where(is_sharp, [points, (np.maximum(width, 1e-10 * np.abs(z)), scale)], peak)


def valid_breakpoints(breakpoints: Array, scales: Array) -> tuple[Array, Array]:
    """Breakpoints moved from a first axis to a last, with a valid one repeated for each NaN."""
    breakpoints, scales = np.broadcast_arrays(breakpoints, scales)
    is_valid = np.isfinite(breakpoints + scales) & (scales > 0)
    first = is_valid.argmax(axis=0)[None]

    def filled(values: Array, default: float) -> Array:
        spare = np.where(is_valid.any(axis=0), np.take_along_axis(values, first, 0), default)
        return np.moveaxis(np.where(is_valid, values, spare), 0, -1)

    return filled(breakpoints, 0.0), filled(scales, 1.0)
