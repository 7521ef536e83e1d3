"""Rows whose value is a label.

The label is reduced as one more key, so any engine makes a single pass however many categories
there are. The small result is then turned into a count for each category.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import compress

import numpy as np

from raiffa._typing import Array
from raiffa.errors import DataError, InputError
from raiffa.likelihoods import Categorical
from raiffa.sufficient import Count, Groups, RoughSum, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.rows import ROLE_RULES

_MOST_LISTED = 12


class Tally:
    """The declaration of rows whose `x` is their weight, so that `n` counts the rows themselves."""

    def rules(self, row: Row) -> Iterator[Rule]:
        requirement, holds = ROLE_RULES["weights"]
        yield row.x, requirement, holds(row.x)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"weight": Sum(row.x)}

    def log_base(self, row: Row) -> float:
        return 0.0


def pivoted(
    likelihood: Categorical, tally: Statistics, column: str
) -> tuple[Categorical, Statistics]:
    """The likelihood with its categories, and its statistics: a count of each in each group.

    The last key of the `tally` is the label, which messages call `column`.
    """
    assert tally.groups is not None
    *keys, label_key = tally.groups.names
    labels, codes = Groups.of(tally.groups.frame.select(label_key))
    is_missing = labels[label_key].is_null().to_numpy()[codes]
    weights = np.where(is_missing, 0.0, tally["weight"])
    seen = np.flatnonzero(np.bincount(codes, weights))
    if len(seen) > likelihood.most:
        raise DataError(
            f"{column} has {len(seen):,} categories, and at most {likelihood.most:,} can be fitted"
        )
    found = labels[label_key].gather(seen).to_list()
    if likelihood.names is None:
        if len(found) < 2:
            raise DataError(f"{column} has only the categories {found}: {_advice(found)}")
        likelihood = likelihood.named(_in_order(found))

    names, positions = likelihood.names or (), [likelihood.labels.find(label) for label in found]
    if None in positions:
        is_unknown = [position is None for position in positions]
        unknown = list(compress(found, is_unknown))
        rows = np.asarray(tally["n"])[np.isin(codes, seen[is_unknown])].sum()
        raise DataError(
            f"{column} must be one of the categories {_listed(names)}, but {rows:,.0f} "
            f"{'row is' if rows == 1 else 'rows are'} not, such as {unknown[0]!r}: "
            + _advice([*names, *unknown])
        )
    category = np.zeros(len(labels), dtype=np.intp)
    category[seen] = np.array(positions)

    groups, group = Groups.of(tally.groups.frame.select(keys)) if keys else (None, 0 * codes)
    size = 1 if groups is None else len(groups)
    counts = _totals(category[codes] * size + group, weights, (len(names), size))
    skipped = _totals(group, tally["n_missing"] + is_missing * tally["n"], (size,))
    kinds = {
        "n": Count(counts.sum(axis=0)),
        "n_missing": Count(skipped),
        **likelihood.counted(list(counts)),
        "log_base": RoughSum(np.zeros(size)),
    }
    statistics = Statistics(kinds, groups)
    return likelihood, statistics if keys else statistics.at(0)


def as_column(values: object) -> object:
    """Labels that are held in memory, as one column."""
    if isinstance(values, str) or not np.iterable(values):
        return [values]
    first = np.array(values[:1], dtype=object) if isinstance(values, list | tuple) else values
    is_table = isinstance(values, Mapping) or hasattr(values, "columns")
    if is_table or getattr(first, "ndim", 1) > 1:
        raise InputError("the values must be one column of labels: for counts, use Multinomial")
    return values


def _in_order(labels: list[str]) -> Sequence[Hashable]:
    """The labels sorted. Decimals from a text file become numbers, if that loses nothing."""
    if all(isinstance(label, str) for label in labels) and any("." in label for label in labels):
        with suppress(ValueError):
            if all(repr(float(label)) in (label, label + ".0") for label in labels):
                return sorted(set(map(float, labels)))
    return sorted(labels)


def _totals(cells: Array, weights: Array, shape: tuple[int, ...]) -> Array:
    """A table of this shape, with the total weight that falls in each of its flat `cells`."""
    return np.bincount(cells, weights, np.prod(shape)).astype(float, copy=False).reshape(shape)


def _advice(labels: Sequence[Hashable]) -> str:
    """How to declare these categories, and another if there is only one."""
    categories = _listed(labels, has_more=len(labels) < 2)
    return f"declare them all in the first fit, as in Categorical(categories={categories})"


def _listed(labels: Sequence[Hashable], *, has_more: bool = False) -> str:
    """The first few labels, written as a list."""
    shown = [repr(label) for label in labels[:_MOST_LISTED]]
    if has_more or len(labels) > _MOST_LISTED:
        shown.append("...")
    return f"[{', '.join(shown)}]"
