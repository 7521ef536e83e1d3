"""Tests of whether a posterior is proper, from the rows and the tails of the priors."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Continuous,
    Distribution,
    Flat,
    Gamma,
    InverseGamma,
    LogNormal,
    Pareto,
)
from raiffa.kernels.rows import Block
from raiffa.numerics.elementwise import quiet

# What counts as zero, among columns that are scaled to a size of one.
_ROUNDING = 1e-9


def tail_orders(prior: Distribution, ends: tuple[float, float]) -> tuple[Floats, Floats]:
    """The rates at which a prior falls towards the `ends` of its parameter's range.

    They are those of exp(−rate × |z|), for z the log of a positive parameter or the logit of a
    probability. So the prior is improper at an end whose rate is 0 or less: 1 / θ has 0 at both.
    A location's rates are 0 under a flat prior, and count as infinite under a proper one.

    >>> tail_orders(rf.Flat(), (0, inf))
    (1.0, -1.0)
    """
    if ends == (-inf, inf):
        order = np.where(prior.is_proper, inf, 0.0)
        return order, order
    match prior:
        case Flat():
            lower, upper = (-1.0 if np.isinf(end) else 1.0 for end in ends)
            return lower, upper
        case Gamma(parts=(shape, rate)) if ends == (0, inf):
            return shape, np.where(rate == 0, -shape, inf)
        case InverseGamma(parts=(shape, scale)) | Pareto(parts=(shape, scale)) if ends == (0, inf):
            return np.where(scale == 0, -shape, inf), shape
        case LogNormal():
            return inf, inf
        case Continuous():
            sides = zip(prior._tail_decay(), prior.support(), ends, strict=True)
            first, last = (np.where(own == end, tail.order, inf) for tail, own, end in sides)
            return first, last
    return inf, inf


def give_priors(*names: str) -> str:
    """The way on from an improper posterior."""
    entries = ", ".join(f'"{name}": ...' for name in names)
    return f"give a proper prior, as in prior={{{entries}}}"


def one_sided(
    rows: Block,
    bounds: tuple[Array, Array],
    orders: tuple[Floats, Floats],
    name: str,
    *,
    are_counts: bool,
) -> Iterator[tuple[Flags, str]]:
    """The groups whose rows all leave the parameter `name` unbounded on the same side.

    `bounds` are as in `Likelihood.link_bounds`, and `orders` are the `tail_orders` of the prior.
    """
    causes = (
        ("every count is 0", "every trial is a success")
        if are_counts
        else ("every row is censored on the left", "there are no failures, only censored rows")
    )
    is_improper = np.minimum(*orders) <= 0
    yield (rows.weight == 0) & is_improper, f"there are no rows: {give_priors(name)}"
    for ends, order, cause in zip(bounds, orders, causes, strict=True):
        yield (rows.total(np.isfinite(ends)) == 0) & (order <= 0), f"{cause}: {give_priors(name)}"


def collinear(rows: Block, columns: Sequence[Array], has_intercept: bool) -> Array:
    """Whether the columns, and any intercept, are linearly dependent in each group."""
    design = _standardised(rows, columns, has_intercept)
    gram = rows.layout.sum(design[:, :, None] * design[:, None])
    return np.asarray(np.linalg.eigvalsh(gram)[:, 0] <= 1e-14 * rows.layout.sizes)


def separated(
    rows: Block, columns: Sequence[Array], has_intercept: bool, bounds: tuple[Array, Array]
) -> Array:
    """Whether each group's likelihood never falls along some direction of the coefficients.

    Such a direction lowers no row that is bounded below, and raises none that is bounded above.
    That is complete or quasi-complete separation (Albert and Anderson, 1984).
    """
    design, (is_below, is_above) = _standardised(rows, columns, has_intercept), np.isfinite(bounds)
    is_two_sided = is_below & is_above
    # A group whose two-sided rows alone fix the coefficients needs no search.
    found = collinear(rows.where(is_two_sided), [x[is_two_sided] for x in columns], has_intercept)
    for group, own in _slices(rows, found):
        constraints = np.vstack([design[own][is_below[own]], -design[own][is_above[own]]])
        found[group] = _has_direction(constraints, constraints.sum(axis=0))
    return found


def perfectly_fitted(
    rows: Block,
    columns: Sequence[Array],
    has_intercept: bool,
    bounds: tuple[Array, Array],
    suspects: Array,
) -> Array:
    """Whether some coefficients put every row within its bounds, among the `suspects`."""
    lower, upper = bounds
    is_exact, typical = lower == upper, midpoints(bounds)
    exact = [column[is_exact] for column in (*columns, typical)]
    found = suspects & collinear(rows.where(is_exact), exact, has_intercept)
    design = _standardised(rows, columns, has_intercept)
    for group, own in _slices(rows, found):
        centre, unit = np.mean(typical[own]) * has_intercept, np.std(typical[own]) or 1.0
        # Without an exact row, bounds that only touch leave no volume.
        margin = 0.0 if is_exact[own].any() else 1e3 * _ROUNDING
        # The unknowns are the coefficients times t > 0, and t.
        constraints = np.vstack(
            [
                np.c_[design[own], (centre - lower[own]) / unit - margin][lower[own] > -inf],
                np.c_[-design[own], (upper[own] - centre) / unit - margin][upper[own] < inf],
            ]
        )
        found[group] = _has_direction(constraints, np.eye(constraints.shape[1])[-1])
    return found


def midpoints(bounds: tuple[Array, Array]) -> Array:
    """The middle of each row's bounds, or the one that is finite, or else 0."""
    lower, upper = bounds
    lower = np.where(lower > -inf, lower, upper)
    middle = lower / 2 + np.where(upper < inf, upper, lower) / 2
    return np.where(np.isfinite(middle), middle, 0.0)


@quiet
def _standardised(rows: Block, columns: Sequence[Array], has_intercept: bool) -> Array:
    """A design matrix that spans the same space in each group, with entries of at most 1."""
    layout, scaled = rows.layout, [np.ones(len(rows.x))] * has_intercept
    group = layout.rows
    for column in columns:
        least, most = layout.min(column), layout.max(column)
        centre = (least + most) / 2 if has_intercept else np.zeros_like(least)
        size = np.maximum(most - centre, centre - least)
        scaled.append((column - centre[group]) / np.where(size > 0, size, 1.0)[group])
    return np.stack(scaled, axis=1)


def _slices(rows: Block, chosen: Array) -> list[tuple[int, slice]]:
    """The position of each chosen group, and where its rows are."""
    spans = enumerate(pairwise(rows.layout.starts))
    return [(group, slice(*span)) for group, span in spans if chosen[group] and span[0] < span[1]]


def _has_direction(constraints: Array, goal: Array) -> bool:
    """Whether some d has `constraints` @ d ≥ 0 and `goal` @ d > 0.

    The projection of `goal` on that cone is the residual of a non-negative least squares problem
    (Lawson and Hanson, 1974, chapter 23). It is 0 if there is no such d.
    """
    from scipy.optimize import nnls

    if not len(constraints):
        return True
    direction = goal + constraints.T @ nnls(constraints.T, -goal)[0]
    length = np.linalg.norm(direction)
    return bool(length > _ROUNDING and (constraints @ direction >= -1e-6 * length).all())
