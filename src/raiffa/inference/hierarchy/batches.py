"""Work on many pools or groups, which is done in batches when it is first asked for, and kept."""

from collections.abc import Callable, Iterator
from math import inf
from typing import Generic, TypeVar

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.memory import reuse_freed_memory
from raiffa.numerics.ragged import chunks, runs

Result = TypeVar("Result")


class Batches(Generic[Result]):
    """The results of `build(items)`, for numbered items that each have one of some `kinds`.

    Only the items that are asked for are built, so one that fails does not affect the others. A
    batch has up to `step` items of one kind, in ascending order. At most `kept` items are cached.
    """

    def __init__(
        self, build: Callable[[Array], Result], kinds: Array, step: int, kept: float = inf
    ) -> None:
        self._build, self._kinds, self._step, self._room = build, kinds, step, kept
        self._built, self._batch_of = list[tuple[Array, Result]](), np.full(len(kinds), -1)

    def __call__(self, items: Array) -> Iterator[tuple[Result, Array, Array]]:
        """Each result that holds some `items`, their places in it, and their places in `items`."""
        numbers = self._batch_of[items]
        missing = np.flatnonzero(numbers < 0)
        for number, at in runs(numbers):
            if number >= 0:
                held, result = self._built[number]
                yield result, held.searchsorted(items[at]), at
        for _, alike in runs(self._kinds[items[missing]]):
            at = missing[alike][items[missing[alike]].argsort(kind="stable")]
            distinct, firsts, places = np.unique(items[at], return_index=True, return_inverse=True)
            firsts = np.append(firsts, len(at))
            for part in chunks(len(distinct), 1, self._step):
                span = slice(firsts[part.start], firsts[part.stop])
                yield self._add(distinct[part]), places[span] - part.start, at[span]

    def _add(self, items: Array) -> Result:
        """Build a batch, and cache it in place of the latest ones if there is no room."""
        reuse_freed_memory()
        result = self._build(items)
        while self._room < len(items):
            dropped, _ = self._built.pop()
            self._batch_of[dropped], self._room = -1, self._room + len(dropped)
        self._batch_of[items], self._room = len(self._built), self._room - len(items)
        self._built.append((items, result))
        return result
