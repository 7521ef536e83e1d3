"""The one loop that tries a rule, keeps the results that pass its check, and refines the rest."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.errors import AccuracyError
from raiffa.numerics import tolerances
from raiffa.numerics.threads import for_chunks


class Attempt(NamedTuple):
    """One rule at one size.

    `estimate(batch_index)` gives the results for those members of the batch along a last axis,
    with NaN where its own check of the error fails. It holds about `nodes` values for each. If
    `applies` is given, only the members that it flags are tried.
    """

    estimate: Callable[[Array], Array]
    nodes: int
    applies: Array | None = None


def refine(
    attempts: Iterable[Attempt],
    size: int,
    *,
    outputs: tuple[int, ...] = (),
    pending: Array | None = None,
    max_nodes: int = tolerances.MAX_NODES,
    parallel: bool = False,
    failure: str | None = None,
) -> Array:
    """For each of `size` members, the results of the first attempt that passes its check.

    The result has the shape (*outputs, size), and its first output tells whether a member passed.
    Only the members in `pending` are computed, a chunk of bounded memory at a time, and in threads
    if `parallel`. An attempt of more than `max_nodes` is left out. A member that no attempt serves
    raises `AccuracyError(failure)`, or is NaN if no such message is given.

    >>> coarse = Attempt(lambda batch_index: np.where(batch_index < 2, 1.0, np.nan), nodes=8)
    >>> refine([coarse, Attempt(lambda batch_index: np.full(len(batch_index), 2.0), nodes=64)], 3)
    array([1., 1., 2.])
    """
    results = np.full((*outputs, size), np.nan)
    first_output = results[(0,) * len(outputs)]
    pending = np.arange(size) if pending is None else pending

    def fill(attempt: Attempt, members: Array, chunk: slice) -> None:
        results[..., members[chunk]] = attempt.estimate(members[chunk])

    for attempt in attempts:
        if attempt.nodes <= max_nodes:
            members = pending if attempt.applies is None else pending[attempt.applies[pending]]
            step = max(1, tolerances.VALUES_PER_CHUNK // attempt.nodes)
            for_chunks(partial(fill, attempt, members), members.size, step, parallel=parallel)
            pending = pending[np.isnan(first_output[pending])]
        if not pending.size:
            break
    if failure is not None and pending.size:
        raise AccuracyError(failure)
    return results
