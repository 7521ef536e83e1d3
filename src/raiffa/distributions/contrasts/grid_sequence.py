"""The fixed grids that a contrast tries in turn, from the cheapest, at each point."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, product
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.families.standard import has_closed_form
from raiffa.numerics.quadrature import Attempt, refine

if TYPE_CHECKING:
    from raiffa.distributions.contrasts.contrast import Contrast


class _Grid(NamedTuple):
    """A number of nodes, over the operand that adds less to the contrast's spread, or more."""

    size: int
    over_wider: bool = False


FINEST_GRID = 384
_FINEST = _Grid(FINEST_GRID, over_wider=True), _Grid(FINEST_GRID)
_GRIDS = _Grid(56), _Grid(56, over_wider=True), _Grid(80), _Grid(160), *_FINEST
# For a few points the cost is in the number of attempts, so fewer are made.
_FEW_POINTS, _GRIDS_FOR_FEW = 32, (_Grid(80), *_FINEST)
# This is tried before the others, where both operands are nearly normal.
_COARSE_GRID = _Grid(40)
# A grid with more nodes than this still takes as many points in a chunk, since each Newton step has
# a fixed cost.
_MAX_VALUES_PER_POINT = 112


def try_grids(
    d: "Contrast",
    on_grid: Callable[..., Array],
    *args: Floats,
    outputs: int = 1,
    where: Flags = True,
) -> Array:
    """`outputs` results at each point, from the first grid that gives no NaN there.

    `on_grid(grid_cdf, members, *args)` is given flat points, and the `GridCdf`'s member for each.
    The points of one member are kept together, so that they share its grid.
    """
    shape = np.broadcast_shapes(d.batch_shape, *map(np.shape, args))
    owners = np.arange(prod(d.batch_shape)).reshape(d.batch_shape)
    owners, wanted, *flat = (np.broadcast_to(a, shape).ravel() for a in (owners, where, *args))
    members = d.flattened()
    first_is_narrower = np.less(*members._sd_contributions())[owners]

    def estimate(size: int, over_first: bool, points: Array) -> Array:
        distinct, inverse = np.unique(owners[points], return_inverse=True)
        grid_cdf = members[distinct]._grid_cdf(size, over_first)
        return on_grid(grid_cdf, inverse, *(a[points] for a in flat))

    def attempts(grids: Iterable[_Grid], applies: Flags) -> Iterator[Attempt]:
        """Two attempts for each grid, since its operand is Y at some points and X at others."""
        for (size, over_wider), over_first in product(grids, (False, True)):
            chosen = applies & (first_is_narrower == (over_first != over_wider))
            values = min(size, _MAX_VALUES_PER_POINT)
            yield Attempt(partial(estimate, size, over_first), values, chosen)

    is_easy = (members._first.is_nearly_normal & members._second.is_nearly_normal)[owners]
    pending = np.flatnonzero(wanted)
    grids = _GRIDS if pending.size > _FEW_POINTS else _GRIDS_FOR_FEW
    results = refine(
        chain(attempts([_COARSE_GRID], is_easy), attempts(grids, True)),
        owners.size,
        outputs=(outputs,),
        pending=pending[owners[pending].argsort(kind="stable")],
        parallel=all(map(has_closed_form, d._terms)),
    )
    return results.reshape(outputs, *shape)
