"""Warnings of patterns among the rows of a small table, which make the rows' sum mislead.

The statistics cannot show that the rows are running totals, that the groups' shares change with the
rate, or that one estimate pools the others. So a table of totals or of estimates is read again, row
by row, if it is small.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl
from scipy.special import ndtri

from raiffa._typing import Array
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.arrays import as_numbers
from raiffa.sufficient.rows import Column

CUMULATIVE = "The rows look like running totals"
CONFOUNDED = "The groups' shares change from row to row, along with the rate"
_AS_THEY_ARE = "To compare the rows as they are, give trust_model=True (--trust-model)"

# The companions that make a row a total or an estimate, and say how large it is.
_SIZES = ("trials", "exposure", "standard_error")
_MOST_ROWS, _MOST_GROUPS = 10_000, 20
_FEWEST_ROWS = 5
# Rows with fewer events than this on average are more likely to be people than periods.
_EVENTS_IN_A_PERIOD = 10
# Groups with more different numbers of rows than this are not taken to have a row for each period.
_MOST_LENGTHS = 3
# Tables are often sorted from the largest row down, so totals that fall need more rows to convince.
_FEWEST_FALLING = 10
# The steps of a running total are each period's size, so their sd is at most this share of their
# mean. The gaps between sorted sizes are less even than that.
_UNEVEN_STEPS = 0.75
# To miss running totals is worse than to doubt honest rows, so those must be this much likelier.
_ODDS_TO_CLEAR = 5
# A correlation counts if it is significant at this level, after Bonferroni's correction, and moves
# a group's rate by this many standard errors.
_LEVEL, _MATERIAL = 0.01, 0.5
# A printed pooled estimate is rounded, so it and its standard error may be off by this share of
# that standard error.
_ROUNDING = 0.1


def are_sought(reduction: Reduction, columns: Iterable[Column]) -> bool:
    """Whether these are a few groups of totals or of estimates, from a small table."""
    roles = [column.role for column in columns]
    if roles.count("x") > 1 or set(roles).isdisjoint(_SIZES):
        return False
    n = np.atleast_1d(reduction.statistics["n"])
    is_small = reduction.rows.read <= _MOST_ROWS and len(n) <= _MOST_GROUPS
    return is_small and bool((n >= _FEWEST_ROWS).any())


@quiet
def warnings_of(columns: Sequence[Column], keys: pl.DataFrame) -> tuple[str, ...]:
    """A warning for each pattern among the rows. Each column's `values` are its numbers."""
    values = {column.role: as_numbers(column.values, column.label) for column in columns}
    role = next(role for role in _SIZES if role in values)
    groups = _in_groups(np.array(np.broadcast_arrays(values["x"], values[role]), float), keys)
    if role == "standard_error":
        return tuple(_of_estimates(groups))
    return tuple(_of_counts(groups, are_arms=keys.width == 1))


def _in_groups(numbers: Array, keys: pl.DataFrame) -> Sequence[Array]:
    """Each group's part of two columns, in the order of the table, less rows with a blank."""
    labels = keys.hash_rows().to_numpy() if keys.width else np.zeros(numbers.shape[1])
    is_whole = ~np.isnan(numbers).any(axis=0)
    numbers, labels = numbers[:, is_whole], labels[is_whole]
    return [numbers[:, labels == label] for label in dict.fromkeys(labels.tolist())]


def _of_counts(groups: Sequence[Array], *, are_arms: bool) -> Iterator[str]:
    """The warnings, given each group's counts and sizes in the order of the table."""
    if _are_cumulative(groups):
        yield (
            f"{CUMULATIVE}, since the counts and the sizes only ever grow from one end of the "
            "table to the other. If so, adding them up counts the early data many times: keep "
            f"only the latest rows, with a filter (--where or where=). {_AS_THEY_ARE}"
        )
    elif are_arms and any(map(_is_confounded, _by_period(groups))):
        yield (
            f"{CONFOUNDED}, as when a test is ramped up. A difference between them may come from "
            "that alone (Simpson's paradox). Keep the rows of one allocation with a filter "
            "(--where or where=), or compare within each period or stratum (--by or by=). "
            f"{_AS_THEY_ARE}"
        )


def _are_cumulative(groups: Sequence[Array]) -> bool:
    """Whether every group's counts and sizes are running totals, in either order.

    Traffic that grows looks much the same, but then an arm's share of each row is an independent
    binomial draw. In running totals, its share of each step is, perhaps overdispersed.
    """
    groups = [_oldest_first(group) for group in groups]
    if not (groups and all(_grows_evenly(*group) for group in groups)):
        return False
    if len(groups) == 1 or len({group.shape for group in groups}) > 1:
        return True
    rows = np.array(groups)
    steps = np.diff(rows, prepend=0.0)
    # Only the periods in which something happened say anything of the shares.
    has_events = steps.sum(axis=0).all(axis=0)
    as_running = _log_likelihood(steps[..., has_events], most_dispersion=np.inf)
    as_separate = _log_likelihood(rows[..., has_events], most_dispersion=1.0)
    return bool(as_separate - as_running < np.log(_ODDS_TO_CLEAR))


def _oldest_first(group: Array) -> Array:
    """The counts and the sizes, reversed if they could be running totals from the latest down."""
    sizes = group[1]
    return group[:, ::-1] if len(sizes) >= _FEWEST_FALLING and sizes[0] > sizes[-1] else group


def _grows_evenly(counts: Array, sizes: Array) -> bool:
    """Whether neither ever falls, and the sizes grow as if by periods of similar sizes."""
    if len(sizes) < _FEWEST_ROWS or counts[-1] - counts[0] < len(counts):
        return False
    if (counts[1:] < counts[:-1]).any() or (sizes[1:] < sizes[:-1]).any():
        return False
    steps = np.diff(sizes, prepend=0.0)
    return bool(steps.std() < _UNEVEN_STEPS * steps.mean())


def _log_likelihood(table: Array, most_dispersion: float) -> float:
    """Of counts and sizes by group, column and period, if each group takes a steady share of each.

    It is the normal approximation to the binomial, with a fitted dispersion of at least 1. The
    groups add up to the whole, so one of them tells nothing new.
    """
    whole = table.sum(axis=0)
    shares = table.sum(axis=-1, keepdims=True) / whole.sum(axis=-1, keepdims=True)
    variances = whole * shares * (1 - shares)
    squares = (table - whole * shares) ** 2 / variances
    pearson = squares.sum(axis=-1, keepdims=True) / (table.shape[-1] - 1)
    dispersion = np.clip(pearson, 1.0, most_dispersion)
    deviance = np.sum(np.log(dispersion * variances) + squares / dispersion)
    return float(-deviance / 2 * (len(table) - 1) / len(table))


def _by_period(groups: Sequence[Array]) -> Iterator[Array]:
    """The counts and the sizes, by group and period, in each way that the rows may line up.

    The groups' i-th rows are taken for one period. One with fewer rows began late, or ended early.
    """
    lengths = {group.shape[1] for group in groups}
    if len(lengths) > _MOST_LENGTHS:
        return
    groups = [group for group in groups if group[1].any()]
    if len(groups) < 2 or np.hstack(groups)[0].mean() < _EVENTS_IN_A_PERIOD:
        return
    periods = max(lengths)
    for began_late in (True, False) if len(lengths) > 1 else (False,):
        table = np.zeros((2, len(groups), periods))
        for position, group in enumerate(groups):
            start = periods - group.shape[1] if began_late else 0
            table[:, position, start : start + group.shape[1]] = group
        yield table[:, :, table[1].any(axis=0)]


def _is_confounded(table: Array) -> bool:
    """Whether some group's share of a period is correlated with that period's rate.

    Rows that were lined up wrongly show no correlation. Without one, the dispersion allows for the
    differences between the periods.
    """
    counts, sizes = table
    if (periods := sizes.shape[1]) < _FEWEST_ROWS:
        return False
    # A period's rate is measured against each group's own, so that a true effect does not move it.
    rates = counts / sizes
    rates = np.nanmean(rates - np.nanmean(rates, axis=1, keepdims=True), axis=0)
    # How much more weight each group gives each period than all the groups together do.
    excess = sizes / sizes.mean(axis=1, keepdims=True) - sizes.mean(axis=0) / sizes.mean()
    bias_in_errors = abs(excess @ (rates - rates.mean())) / (rates.std() * np.sqrt(periods))
    by_chance = -ndtri(_LEVEL / 2 / (len(sizes) - 1)) * excess.std(axis=1)
    return bool((bias_in_errors > np.maximum(_MATERIAL, by_chance)).any())


def _of_estimates(groups: Sequence[Array]) -> Iterator[str]:
    """A warning for each group whose most precise row is the fixed-effect mean of the others."""
    for estimates, errors in (group for group in groups if group.shape[1] >= _FEWEST_ROWS):
        row = errors.argmin()
        weights = np.delete(errors, row) ** -2.0
        pooled = np.average(np.delete(estimates, row), weights=weights), weights.sum() ** -0.5
        if np.allclose((estimates[row], errors[row]), pooled, rtol=0, atol=_ROUNDING * errors[row]):
            yield (
                f"The estimate {estimates[row]:.4g} and its standard error are those of the other "
                "rows pooled. If it is their summary, they were counted twice: leave it out with a "
                "filter (--where or where=)"
            )
