"""Joining the rows of a fit with new rows, or with those of another fit."""

from typing import TYPE_CHECKING

from raiffa.distributions import Distribution
from raiffa.errors import InputError
from raiffa.inference import guards
from raiffa.inference.recording import Recorded
from raiffa.likelihoods.columns import NamedColumns
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Groups, Statistics
from raiffa.sufficient.rows import within_range

if TYPE_CHECKING:
    from raiffa.inference.fitted import Fit


def rows_to_merge(fit: "Fit", other: "Fit", force: bool) -> Recorded:
    """The rows of `other`, with their columns in the order of `fit`'s. The models must agree."""
    likelihood, prior, statistics = other.likelihood, other.stated_prior, other.statistics
    wider = None
    if isinstance(fit.likelihood, NamedColumns) and isinstance(likelihood, NamedColumns):
        names, others = fit.likelihood.names or (), likelihood.names or ()
        if names != others and set(names) == set(others):
            likelihood, prior, statistics = likelihood.reordered(names, prior, statistics)
        elif fit.stated_prior is None and prior is None:
            wider = fit.likelihood.widened(likelihood)
    if type(likelihood) is not type(fit.likelihood) and repr(likelihood) == repr(fit.likelihood):
        raise InputError(
            f"one fit of {likelihood!r} kept its rows, for their censoring or late entry, and the "
            "other only their sums: fit all the rows together"
        )
    if wider is None:
        default = fit.likelihood.reference_prior
        for what, mine, theirs in (
            ("likelihoods", fit.likelihood, likelihood),
            ("priors", *(default if each is None else each for each in (fit.stated_prior, prior))),
            ("pools", set(fit.pool), set(other.pool)),
        ):
            if mine != theirs:
                raise InputError(f"cannot merge fits of different {what}: {mine!r} and {theirs!r}")
    if not force:
        guards.refuse_different_columns(fit.provenance, other.provenance)
        guards.refuse_missing_companions(other.provenance, fit.provenance, fit.statistics)
    return Recorded(wider or fit.likelihood, statistics, other.provenance)


@quiet
def joined(fit: "Fit", new: Recorded, force: bool) -> Recorded:
    """The rows of `fit` together with `new` ones."""
    old = fit.statistics
    if not force:
        guards.refuse_missing_companions(fit.provenance, new.provenance, new.statistics)
        guards.refuse_units(fit.provenance, new.provenance, (old, new.statistics))
        guards.refuse_shared_content(fit.provenance, new.provenance)
    if type(new.likelihood) is not type(fit.likelihood) and not _are_alike(old, new.statistics):
        # A companion has changed the likelihood's form. Only a prior alone can follow it.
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
    return Recorded(new.likelihood, statistics, provenance)


def _are_alike(first: Statistics, second: Statistics) -> bool:
    return first.columns().keys() == second.columns().keys()


def _keys_spelled_as(statistics: Statistics, others: Groups | None) -> Statistics:
    """The statistics with the key 1 spelled "1.0", where `others` spell it only so.

    A file's `1.0` is read as the key 1, but a frame or a fit of format 1 may hold it as text.
    """
    groups = statistics.groups
    if groups is None or others is None:
        return statistics
    import polars as pl

    respelled = []
    for name in set(groups.names) & set(others.names):
        mine, theirs = groups.frame[name], others.frame[name]
        if theirs.dtype == pl.String and (mine.dtype == pl.String or mine.dtype.is_integer()):
            long = theirs.filter(theirs.str.contains(r"^-?[0-9]+\.0$")).unique()
            if long.is_empty():
                continue
            mine = mine.cast(pl.String)
            long = long.filter(~long.is_in(mine.implode()))
            short = long.str.strip_suffix(".0")
            free = ~short.is_in(theirs.implode())
            respelled.append(mine.replace(short.filter(free), long.filter(free)))
    if not respelled:
        return statistics
    groups, positions = Groups.of(groups.frame.with_columns(respelled))
    return statistics.placed(positions, groups)
