"""What a distribution shares with others, so that dependent ones are never taken as independent.

The groups of a pool depend on each other through the nodes of one integral, over their
hyperparameters or their common variance. Those nodes follow from the pool's data and its prior, so
a digest of these labels them by value: a copy of a fit, however it was made, has the same labels.
"""

from collections.abc import Hashable, Iterable
from itertools import product

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.batched import Batched, Field

_LABEL_BYTES = 6  # A label is a whole number that a double holds exactly.


class Dependence(Batched):
    """The `pool` of a batch of distributions, which is indexed along with them.

    Each of its `labels` gives every member the number of a pool on which it depends. A contrast of
    two pools has two labels. Its other `tokens` hold for the whole batch.
    """

    __slots__ = ()
    labels = Field[tuple[Floats, ...]]()
    tokens = Field[frozenset[Hashable]]()

    @classmethod
    def of_pools(cls, model: str, statistics: Iterable[Floats], pools: Array) -> "Dependence":
        """For members of the numbered `pools` of one fit, given its model and its statistics."""
        from hashlib import blake2b

        digest = blake2b(model.encode(), digest_size=_LABEL_BYTES)
        for column in statistics:
            digest.update(np.ascontiguousarray(column + 0.0).data)  # Adding zero turns −0 into 0.
        label = float(int.from_bytes(digest.digest()))
        return cls((label + pools if pools.any() else label,), frozenset())

    @classmethod
    def joined(cls, pools: Iterable[Hashable]) -> "Dependence":
        """All that several distributions depend on, given the `pool` of each."""
        each = [
            pool if isinstance(pool, cls) else cls((), frozenset({pool}))
            for pool in pools
            if pool is not None
        ]
        labels = tuple(label for pool in each for label in pool.labels)
        return cls(labels, frozenset().union(*(pool.tokens for pool in each)))

    def shares_a_pool(self, other: "Dependence") -> bool:
        """Whether some member is in the same pool as its counterpart in the other batch."""
        return any(np.any(mine == theirs) for mine, theirs in product(self.labels, other.labels))

    def repeats_a_pool(self) -> bool:
        """Whether two members that differ only along the last axis are in the same pool."""
        if not self.labels:
            return False
        if not all(np.shape(label)[-1:] > (1,) for label in self.labels):
            return True  # A label that does not vary along that axis is shared by all.
        # One member may have the same label twice, which is no repeat.
        labels = np.sort(np.broadcast_arrays(*self.labels), axis=0)
        labels[1:][labels[1:] == labels[:-1]] = np.nan
        return bool((np.diff(np.sort(np.concatenate(labels, axis=-1))) == 0).any())


def pool_of(pools: Iterable[Hashable]) -> Hashable:
    """The `pool` of a function of distributions that have these: None if they all have none."""
    given = [pool for pool in pools if pool is not None]
    return Dependence.joined(given) if len(given) > 1 else next(iter(given), None)
