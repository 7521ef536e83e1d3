"""pandas matches rows by label, and raiffa by position. These guard against a silent mismatch."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from raiffa.distributions import Distribution
from raiffa.errors import InputError
from raiffa.sufficient import Groups

if TYPE_CHECKING:
    import pandas as pd


def require_aligned(given: Mapping[str, object]) -> None:
    """Refuse pandas objects whose indexes put one label in two places. The keys name them.

    Indexes with no label in common, as two halves of a table have, say nothing of the order.
    """
    pandas = sys.modules.get("pandas")
    kinds = (pandas.Series, pandas.DataFrame) if pandas else ()
    indexes = [(name, x.index) for name, x in given.items() if isinstance(x, kinds)]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) == len(first) and not index.equals(first) and _overlap(first, index):
            raise InputError(
                f"{first_name} and {name} have different indexes, so their rows may not "
                "correspond: match the labels with .reindex(...), or give .to_numpy() to match "
                "by position"
            )


def aligned_prior(prior: object, groups: Groups | None) -> object:
    """A batch of priors in the order of the groups, if it was built from Series that name them."""
    if groups is None or not isinstance(prior, Distribution):
        return prior
    index: pd.Index[str] | None = getattr(prior, "batch_labels", None)
    if index is None:
        return prior
    if type(index).__name__ == "RangeIndex" and index.name is None:  # pandas' default: no labels.
        return prior
    labels, keys = _as_text(index), _as_text(groups)
    if set(labels).isdisjoint(keys) and set(index.names).isdisjoint(groups.names):
        return prior
    positions = {label: position for position, label in enumerate(labels)}
    if len(positions) < len(labels):
        raise InputError("the index of the prior's parameters has a label twice")
    if absent := [group for group, key in zip(groups, keys, strict=True) if key not in positions]:
        raise InputError(
            f"the index of the prior's parameters has no label for the group {absent[0]!r}: add "
            "it, or give .to_numpy() to match the groups in sorted order"
        )
    return prior[[positions[key] for key in keys]]


def _overlap(first: pd.Index[str], second: pd.Index[str]) -> bool:
    return first.nlevels == second.nlevels and bool(first.isin(second).any())


def _as_text(keys: pd.Index[str] | Groups) -> list[tuple[str, ...]]:
    """Keys as text, in which 1.0 is 1 and a midnight is its date, as a file may have them."""
    rows = (key if isinstance(key, tuple) else (key,) for key in keys)
    return [
        tuple(str(part).removesuffix(".0").removesuffix(" 00:00:00") for part in row)
        for row in rows
    ]
