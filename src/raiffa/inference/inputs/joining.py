"""Joining the rows of a fit with new rows, or with those of another fit."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from raiffa.distributions import Distribution
from raiffa.errors import InputError
from raiffa.inference.inputs import guards
from raiffa.inference.inputs.recording import Recorded
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Groups, Statistics
from raiffa.sufficient.accounting import RowCounts
from raiffa.sufficient.rows import within_range
from raiffa.sufficient.spellings import spelled_alike

if TYPE_CHECKING:
    from raiffa.inference.fitted import Fit

# A key with more labels than this holds IDs, which may differ by their letter case alone.
_MOST_NAMES = 1000


def rows_to_merge(fit: "Fit", other: "Fit", force: bool) -> Recorded:
    """The rows of `other`, with their columns in the order of `fit`'s. The models must agree."""
    likelihood, prior, statistics = other.likelihood, other.stated_prior, other.statistics
    widened = None  # The likelihood with the categories of both, if they differ.
    if isinstance(fit.likelihood, NamedColumns) and isinstance(likelihood, NamedColumns):
        names, others = fit.likelihood.names or (), likelihood.names or ()
        if names != others and set(names) == set(others):
            likelihood, prior, statistics = likelihood.reordered(names, prior, statistics)
        elif fit.stated_prior is None and prior is None:
            widened = fit.likelihood.widened(likelihood)
    if type(likelihood) is not type(fit.likelihood) and repr(likelihood) == repr(fit.likelihood):
        raise InputError(
            f"one fit of {likelihood!r} kept its rows, for their censoring or late entry, and the "
            "other only their sums: fit all the rows together"
        )
    if widened is None:
        _require_same_model(fit, likelihood, prior, other.pool)
    if not force:
        guards.refuse_different_columns(fit.provenance, other.provenance)
        guards.refuse_missing_companions(other.provenance, fit.provenance, fit.statistics)
    return Recorded(widened or fit.likelihood, statistics, other.provenance)


def _require_same_model(
    fit: "Fit", likelihood: Likelihood, prior: object, pool: tuple[str, ...]
) -> None:
    """Refuse to merge with a fit that has another likelihood, prior or pool."""
    default = fit.likelihood.reference_prior
    own_prior, prior = (default if each is None else each for each in (fit.stated_prior, prior))
    for what, mine, theirs in (
        ("likelihoods", fit.likelihood, likelihood),
        ("priors", own_prior, prior),
        ("pools", set(fit.pool), set(pool)),
    ):
        if mine != theirs:
            raise InputError(f"cannot merge fits of different {what}: {mine!r} and {theirs!r}")


@quiet
def joined(fit: "Fit", new: Recorded, force: bool) -> Recorded:
    """The rows of `fit` together with `new` ones."""
    old = fit.statistics
    if not force:
        guards.refuse_missing_companions(fit.provenance, new.provenance, new.statistics)
        guards.refuse_units(fit.provenance, new.provenance, (old, new.statistics))
        guards.refuse_shared_content(fit.provenance, new.provenance)
    if type(new.likelihood) is not type(fit.likelihood) and not _have_same_columns(
        old, new.statistics
    ):
        # A companion has changed the likelihood's form, which only a fit with no rows can adopt.
        if guards.has_rows(old):
            raise InputError(
                f"with these companions, {fit.likelihood!r} needs statistics that were not kept "
                "for the earlier rows: fit all the rows together"
            )
        return new._replace(provenance=fit.provenance.merge(new.provenance))
    provenance, added = fit.provenance.merge(new.provenance), new.statistics
    if provenance.fingerprints:
        added = _keys_spelled_as(added, old.groups)
        old = _keys_spelled_as(old, added.groups)
    statistics = within_range(old.merge(added), old, added)
    prior = fit.stated_prior
    if isinstance(prior, Distribution) and prior.batch_shape and statistics.groups != fit.groups:
        raise InputError("the prior is a batch with one for each group, so none can be added")
    if warnings := tuple(_new_spellings(old.groups, statistics.groups)):
        provenance = provenance._replace(rows=provenance.rows.merge(RowCounts(warnings=warnings)))
    return Recorded(new.likelihood, statistics, provenance)


def _new_spellings(before: Groups | None, after: Groups | None) -> Iterator[str]:
    """A warning for each key that has gained a label which is spelled like one that it had."""
    if before is None or after is None or len(after) == len(before):
        return
    for name in before.names:
        if len(labels := after[name].unique(maintain_order=True)) > _MOST_NAMES:
            continue
        known = set(before[name].unique())
        for twins in spelled_alike(labels):
            if 0 < len(known.intersection(twins)) < len(twins):
                yield (
                    f"The new rows made {' and '.join(map(repr, twins))} separate groups of "
                    f"{name}. If they are one, spell them alike and fit all the rows again"
                )
                break


def _have_same_columns(first: Statistics, second: Statistics) -> bool:
    return first.columns().keys() == second.columns().keys()


def _keys_spelled_as(statistics: Statistics, others: Groups | None) -> Statistics:
    """The statistics with their keys as `others` have them, where a file holds them otherwise.

    A file's dates are text, but a frame's may be times. A file's `1.0` is read as the key 1, but a
    frame or a fit of format 1 may hold it as text.
    """
    groups = statistics.groups
    if groups is None or others is None:
        return statistics
    import polars as pl

    respelled = []
    for name in set(groups.names) & set(others.names):
        mine, theirs = groups.frame[name], others.frame[name]
        if mine.dtype == pl.String and theirs.dtype == pl.Datetime:
            dates = mine.str.to_date("%Y-%m-%d", strict=False)
            if dates.cast(pl.String).equals(mine):
                respelled.append(dates.cast(pl.Datetime))
        elif theirs.dtype == pl.String and (mine.dtype == pl.String or mine.dtype.is_integer()):
            decimals = theirs.filter(theirs.str.contains(r"^-?[0-9]+\.0$")).unique()
            if decimals.is_empty():
                continue
            mine = mine.cast(pl.String)
            decimals = decimals.filter(~decimals.is_in(mine.implode()))
            integers = decimals.str.strip_suffix(".0")
            is_unambiguous = ~integers.is_in(theirs.implode())
            respelled.append(
                mine.replace(integers.filter(is_unambiguous), decimals.filter(is_unambiguous))
            )
    if not respelled:
        return statistics
    groups, positions = Groups.of(groups.frame.with_columns(respelled))
    return statistics.placed(positions, groups)
