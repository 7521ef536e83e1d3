"""How the groups of a fit fall into segments of arms that are compared."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Array, Flags
from raiffa.errors import InputError, unknown
from raiffa.sufficient import Groups, Pools

if TYPE_CHECKING:
    import polars as pl


class Segments:
    """The groups that differ only in the key `across` are the arms of one segment.

    Attributes:
        across: the name of that key.
        codes: the number of each group's segment.
        sizes: the number of arms in each group's segment.
        baselines: the position of the baseline in each group's segment, or −1 if it has none.
    """

    def __init__(self, groups: Groups, across: str | None, baseline: object) -> None:
        self.across = across = arm_key(groups, across)
        if not len(groups):
            raise InputError("there are no rows to compare: check the table and its filter")
        self.codes = groups.pools([across]).codes
        self.sizes = np.bincount(self.codes)[self.codes]
        if self.sizes.max(initial=0) < 2:
            in_some, in_each = (" in some segment", " in each") if groups.names[1:] else ("", "")
            raise InputError(
                f"a comparison needs two arms or more{in_some}, but {across!r} has only one value"
                + in_each
            )
        self.has_baseline = baseline is not None
        by_segment = np.full(len(groups), -1)
        if self.has_baseline:
            positions = _positions(groups, across, baseline)
            by_segment[self.codes[positions]] = positions
        self.baselines = by_segment[self.codes]

    def everywhere(self, flags: Array) -> Array:
        """For each group, whether the flag is set throughout its segment."""
        return np.asarray(np.bincount(self.codes, ~flags)[self.codes] == 0)

    def total(self, values: Array, where: Flags = True) -> Array:
        """For each group, the sum over its segment of the values `where` a flag is set."""
        return np.bincount(self.codes, np.where(where, values, 0.0))[self.codes]

    def lie_within(self, pools: Pools) -> bool:
        """Whether the arms of each segment are all in one pool."""
        representative = np.empty_like(self.codes)
        representative[self.codes] = pools.codes
        return bool((representative[self.codes] == pools.codes).all())

    def by_size(self, chosen: Array) -> Iterator[Array]:
        """The chosen segments of each size in turn, as positions of shape (arms, segments)."""
        order = self.codes.argsort(kind="stable")
        order = order[chosen[order]]
        for size in np.unique(self.sizes[order]):
            yield order[self.sizes[order] == size].reshape(-1, size).T.copy()


def arm_key(groups: Groups, across: str | None) -> str:
    """The key whose values are the arms. It need not be named if there is no other."""
    if across is None and len(groups.names) > 1:
        raise InputError(f"name the key to compare across=, from {list(groups.names)}")
    if across is not None and across not in groups.names:
        raise InputError(unknown("key", across, groups.names))
    return groups.names[0] if across is None else across


def has_arm(key: "pl.Series") -> Array:
    """Whether each value names an arm, which null, NaN and blank text do not."""
    import polars as pl

    if key.dtype.is_float():
        named = key.is_not_nan()
    elif key.dtype in (pl.String, pl.Categorical, pl.Enum):
        named = key.cast(pl.String).str.strip_chars() != ""
    else:
        named = key.is_not_null()
    return named.fill_null(False).to_numpy()


def _positions(groups: Groups, across: str, arm: object) -> Array:
    """Where an arm is among the groups. It may be named by its text, as on a command line."""
    arms, codes = Groups.of(groups.frame.select(across))
    try:
        return np.flatnonzero(codes == arms.position(arm))
    except (InputError, TypeError):
        raise InputError(unknown("baseline", arm, arms[:1000])) from None
