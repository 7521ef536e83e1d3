"""Rows whose value is a label.

The label is reduced as one more key, so any engine makes a single pass however many categories
there are. The small result is then turned into a count for each category.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from raiffa._typing import Array
from raiffa.errors import DataError, InputError
from raiffa.likelihoods import Categorical
from raiffa.sufficient import Count, Groups, RoughSum, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.rows import ROLE_RULES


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
    """The likelihood with its categories, and the statistics of a tally whose last key is the
    label. `column` names that in messages."""
    assert tally.groups is not None
    *keys, last = tally.groups.names
    labels, codes = Groups.of(tally.groups.frame.select(last))
    missing = labels[last].is_null().to_numpy()[codes]
    weights = np.where(missing, 0.0, tally["weight"])
    seen = np.flatnonzero(np.bincount(codes, weights))
    if len(seen) > likelihood.most:
        raise DataError(
            f"{column} has {len(seen):,} categories, and at most {likelihood.most:,} can be fitted"
        )
    found = labels[last].gather(seen).to_list()
    if likelihood.names is None:
        if len(found) < 2:
            raise DataError(f"{column} has only the categories {found}: {_declare(found)}")
        likelihood = likelihood.named(_in_order(found))

    names, positions = likelihood.names or (), [likelihood.labels.find(label) for label in found]
    if None in positions:
        strangers = [label for label, at in zip(found, positions, strict=True) if at is None]
        rows = np.asarray(tally["n"])[np.isin(codes, seen[[at is None for at in positions]])].sum()
        raise DataError(
            f"{column} must be one of the categories {_listed(names)}, but {rows:,.0f} "
            f"row{'s are' if rows != 1 else ' is'} not, such as {strangers[0]!r}: "
            + _declare([*names, *strangers])
        )
    category = np.zeros(len(labels), dtype=np.intp)
    category[seen] = np.array(positions)

    groups, group = Groups.of(tally.groups.frame.select(keys)) if keys else (None, 0 * codes)
    shape = len(names), 1 if groups is None else len(groups)
    counts = _totals(category[codes] * shape[1] + group, weights, shape)
    skipped = _totals(group, tally["n_missing"] + missing * tally["n"], shape[1:])
    kinds = {
        "n": Count(counts.sum(axis=0)),
        "n_missing": Count(skipped),
        **likelihood.counted(list(counts)),
        "log_base": RoughSum(np.zeros(shape[1])),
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
    return np.bincount(cells, weights, np.prod(shape)).astype(float, copy=False).reshape(shape)


def _declare(labels: Sequence[Hashable]) -> str:
    advice = "declare them all in the first fit, as in Categorical(categories={})"
    return advice.format(_listed(labels, more=len(labels) < 2))


def _listed(labels: Sequence[Hashable], more: bool = False) -> str:
    return f"[{', '.join([*map(repr, labels[:12]), *['...'] * (more or len(labels) > 12)])}]"
