"""The best of several continuous arms with one support, on a fixed Gauss grid.

P(arm k is highest) = ∫ fₖ ∏ Fⱼ, over j ≠ k. The arms of a segment share one grid on the
unconstrained scale, and every cdf Fⱼ comes from the densities there by one matrix product.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Continuous,
    Scalar,
    Transform,
    effective_support,
    has_closed_form,
    is_analytic,
    recentred,
    write_density,
)
from raiffa.numerics.quadrature import Attempt, refine
from raiffa.numerics.quadrature.gauss import EffectiveSupport, gauss_legendre
from raiffa.numerics.threads import serial_matmul
from raiffa.numerics.tolerances import OUTSIDE_MASS

_SIZES = (38, 56, 88, 144, 256)


class GridResults(NamedTuple):
    """Results of shape (arms, segments) and (segments,): NaN where no grid was accurate."""

    prob_best: Array
    mean_of_highest: Array


def near_zero(stacks: Sequence[Scalar]) -> Sequence[Scalar]:
    """The arms, shifted together if they are normal or t and so far from 0 that digits are lost."""
    if len(stacks) == 1 and isinstance(stacks[0], Continuous):
        return recentred(stacks[0], origin=lambda locations: locations.max(axis=0))
    return stacks


def integrate(stacks: Sequence[Scalar], tolerance: Floats) -> GridResults:
    """Try ever finer grids on each segment, until its probabilities are within `tolerance`."""
    arms, segments = sum(stack.batch_shape[0] for stack in stacks), stacks[0].batch_shape[1]
    if (shared := _on_shared_scale(stacks)) is None:
        return GridResults(np.full((arms, segments), np.nan), np.full(segments, np.nan))
    (unconstrained, transform), allowed = shared, np.full(segments, tolerance)
    supports = np.empty((4, segments))

    def estimate(size: int, chosen: Array) -> Array:
        some = unconstrained
        if len(chosen) < segments:
            some = [_take_segments(stack, chosen) for stack in unconstrained]
        if size == _SIZES[0]:
            supports[:, chosen] = support = _support_of_highest(some)
        else:
            support = EffectiveSupport(*supports[:, chosen])
        z, chances, masses, error = _on_grid(some, support, size)
        to_x = transform[0, chosen] if transform.batch_shape else transform
        mean = _mean(np.asarray(to_x(z)), masses, to_x(support.centre), allowed[chosen])
        is_accurate = error + abs(chances.sum(axis=0) - 1) <= allowed[chosen]
        return np.where(is_accurate, np.concatenate([chances, mean[None]]), np.nan)

    results = refine(
        (Attempt(partial(estimate, size), size * arms) for size in _SIZES),
        segments,
        outputs=(arms + 1,),
        max_nodes=_SIZES[-1] * arms,
        parallel=all(map(has_closed_form, unconstrained)),
    )
    return GridResults(results[:-1], results[-1])


def _on_shared_scale(stacks: Sequence[Scalar]) -> tuple[Sequence[Continuous], Transform] | None:
    """The unconstrained arms and the transform back, if all have densities with one support."""
    continuous = [stack for stack in stacks if isinstance(stack, Continuous)]
    if len(continuous) < len(stacks):
        return None
    unconstrained, (transform, *_) = zip(*(d.unconstrained() for d in continuous), strict=True)
    if len(stacks) > 1 or transform.batch_shape:
        sides = map(np.concatenate, zip(*(stack.support() for stack in stacks), strict=True))
        if any((ends != ends[0]).any() for ends in sides):
            return None
    return unconstrained, transform


def _take_segments(stack: Continuous, segments: Array) -> Continuous:
    """`stack[:, segments]`, but with the segments next to each other in memory, for long loops."""
    return stack._rearranged(stack.batch_shape, lambda array, _: array.take(segments, axis=1))


def _support_of_highest(stacks: Sequence[Continuous]) -> EffectiveSupport:
    """The effective support of the maximum: from the highest lower end to the highest upper end.

    Its centre and scale are those of the arm with that lower end.
    """
    tables = [np.empty((4, *stack.batch_shape)) for stack in stacks]
    for table, stack in zip(tables, stacks, strict=True):
        table[0], table[1], table[2], table[3] = effective_support(stack)
    fields = np.concatenate(tables, axis=1) if len(tables) > 1 else tables[0]
    lower, centre, scale, upper = fields
    leader = lower.argmax(axis=0), np.arange(lower.shape[1])
    support = EffectiveSupport(lower[leader], centre[leader], scale[leader], upper.max(axis=0))
    return support.shifted_to_steep_side()


def _on_grid(
    stacks: Sequence[Continuous], support: EffectiveSupport, size: int
) -> tuple[Array, Array, Array, Array]:
    """One attempt, on a grid of `size` nodes.

    It gives the nodes, each arm's probability of being highest, the mass of the maximum at each
    node, and the error. Each has the segments along its last axis.
    """
    rule, arms, stop = gauss_legendre(size), sum(stack.batch_shape[0] for stack in stacks), 0
    density, cdf = np.empty((2, size, arms, len(support.centre)))
    z, jacobian = support.grid(rule.nodes[:, None, None])
    for stack in stacks:
        start, stop = stop, stop + stack.batch_shape[0]
        write_density(stack, support.centre, z - support.centre, jacobian, density[:, start:stop])
    columns = density.reshape(size, -1)
    error = rule.error(columns, all(map(is_analytic, stacks)), extrapolate=True)
    # A density that has not died away by the last node may fall unseen beyond it.
    error += rule.weights[-1] * columns[-1]
    serial_matmul(rule.upper_integrals, columns, out=cdf.reshape(size, -1))
    np.subtract(1.0, cdf, out=cdf)
    # fₖ ∏ Fⱼ over the others is the cdf of the maximum times the arm's reversed hazard, fₖ / Fₖ.
    hazards = np.divide(density, cdf, out=density)
    weights = cdf.prod(axis=1) * rule.weights[:, None]
    chances, masses = np.einsum("nas,ns->as", hazards, weights), hazards.sum(axis=1) * weights
    return z[:, 0], chances, masses, error.reshape(arms, -1).sum(axis=0)


def _mean(x: Array, masses: Array, centre: Floats, tolerance: Array) -> Array:
    """Σ masses × x, or NaN where a tail is so heavy that what lies past the nodes may matter."""
    terms = (x - centre) * masses
    is_safe = OUTSIDE_MASS * (x[-1] - x[0]) < 15 * tolerance * abs(terms).sum(axis=0)
    return np.where(is_safe, centre + terms.sum(axis=0), np.nan)
