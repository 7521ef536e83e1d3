"""A fit in a few lines of words."""

import re
from collections.abc import Iterator

import numpy as np

from raiffa import distributions
from raiffa.display.formatting import counted
from raiffa.distributions import Distribution, from_scipy
from raiffa.files.shards import NOTES, OTHER_TABLES, TITLE, TOTALS
from raiffa.inference import Fit
from raiffa.inference.analysis import Pooled
from raiffa.inference.mixed import Mixed
from raiffa.sufficient.accounting import FILTERED, RowCounts

_GROUPS_SHOWN = 10
_WEIGHTS_SHOWN = 10
_LONGEST_NAME = 160
WARNING = "warning"
_WARNINGS_SHOWN = 3

# Each way to give censoring, its opposite, and the names of columns that suggest the opposite.
_OPPOSITES = (
    ("censored", "events", "fail(ed|ure)?|event|dead|death|died|churn(ed)?|observed"),
    ("events", "censored", "censored|suspended|survived|alive|running|active"),
)
_LEFT_OUT = {
    FILTERED: ("row", "by the filter"),
    TOTALS: ("row", "of totals"),
    TITLE: ("line", "of title"),
    NOTES: ("line", "of notes"),
    OTHER_TABLES: ("line", "around the chosen table"),
}


def describe(fit: Fit) -> str:
    """The model, the prior, the rows, and the posterior by name."""
    lines = [*facts(fit), *_population(fit), *_posteriors(fit)]
    width = max(len(label) for label, _ in lines) + 2
    return "\n".join(f"{label:<{width}}{text}" for label, text in lines)


def facts(fit: Fit) -> Iterator[tuple[str, str]]:
    """What must be known to read any result of the fit, as labels and text."""
    yield "model", repr(fit.likelihood)
    prior = from_scipy(fit.prior)
    if isinstance(fit.analysis, Pooled) and isinstance(prior, Distribution) and prior.batch_shape:
        prior = fit.stated_prior or prior  # Empirical Bayes found one for each group.
    yield "prior", f"{prior!r} (the reference prior)" if fit.stated_prior is None else repr(prior)
    n, skipped = (float(np.sum(fit.statistics[name])) for name in ("n", "n_missing"))
    rows = f"n = {n:,.12g}"
    if fit.provenance.discounted:
        rows += " after discounting"
    if fit.groups is not None:
        rows += f" in {counted(len(fit.groups), 'group')} by {', '.join(fit.groups.names)}"
    yield "data", f"{rows}; {counted(skipped, 'row')} skipped for missing values"
    account = fit.provenance.rows
    if account.left_out or account.read not in (0, n):
        yield "rows", account_of(account)
    if account.read and not n and not fit.provenance.discounted:
        yield WARNING, "No row was counted, so the posterior is only the prior."
    yield from _censoring(fit, n)
    yield from warnings_of(account)


def _censoring(fit: Fit, n: float) -> Iterator[tuple[str, str]]:
    """How a column of censoring was read, since one given the wrong way round fits just as well."""
    for role, opposite, names in _OPPOSITES:
        if isinstance(column := fit.provenance.reading.columns.get(role), str):
            events = float(np.sum(fit.statistics["n_events"]))
            counts = {
                "events": f"{events:,.12g} observed",
                "censored": f"{n - events:,.12g} censored",
            }
            yield "censoring", f"{counts[role]} (where {column}), and {counts[opposite]}"
            if re.fullmatch(f"(?i)(is[ _]?)?({names})", column):
                swap = f"give it as {opposite}= (--{opposite})"
                yield WARNING, f"{column} was given as {role}. If it means what it says, {swap}."


def warnings_of(rows: RowCounts) -> list[tuple[str, str]]:
    """The first few warnings about rows that were counted, each labelled `WARNING`."""
    texts = list(rows.warnings[:_WARNINGS_SHOWN])
    if hidden := len(rows.warnings) - len(texts):
        texts.append(f"And {counted(hidden, 'more warning')}")
    return [(WARNING, f"{text}.") for text in texts]


def account_of(rows: RowCounts) -> str:
    """How many rows the tables had, and what was left out besides those with missing values.

    >>> account_of(RowCounts(1200, {"filtered": 37, "totals": 1, "notes": 2}))
    '1,200 read; left out: 37 rows by the filter, 1 row of totals, 2 lines of notes'
    """
    parts = []
    for reason in sorted(rows.left_out, key=[*_LEFT_OUT, *rows.left_out].index):
        noun, cause = _LEFT_OUT.get(reason, ("row", f"with {reason}"))
        parts.append(f"{counted(rows.left_out[reason], noun)} {cause}")
    read = f"{rows.read:,} read"
    return f"{read}; left out: {', '.join(parts)}" if parts else read


def posterior_name(fit: Fit) -> Iterator[tuple[str, str]]:
    """The posterior or, for groups, its family, if it has a name."""
    names, family = ", ".join(fit.likelihood.parameters), type(fit.posterior).__name__
    text = f"{family} in each group" if fit.groups is not None else _distribution(fit.posterior)
    is_named = family in distributions.__all__ or fit.groups is None
    # A distribution that is known only numerically has a repr in angle brackets.
    if is_named and len(text) <= _LONGEST_NAME and "<" not in text:
        yield "posterior", f"{names} ~ {text}"


def _population(fit: Fit) -> Iterator[tuple[str, str]]:
    """What a hierarchy has learned, if there is one."""
    if isinstance(fit.analysis, Pooled):
        from raiffa.display.populations import learned

        for place, line in enumerate(found.lines() if (found := learned(fit)) else ()):
            yield "" if place else "population", line


def _posteriors(fit: Fit) -> Iterator[tuple[str, str]]:
    """The posterior, or those of the first few groups."""
    names = ", ".join(fit.likelihood.parameters)
    if fit.groups is None:
        yield "posterior", f"{names} ~ {_distribution(fit.posterior)}"
        yield from _weights(fit, ())
        return
    shrunken: list[str] = []
    if isinstance(fit.analysis, Pooled):
        from raiffa.display.populations import shrunken_estimates

        shrunken = shrunken_estimates(fit, _GROUPS_SHOWN)
    for position, key in enumerate(fit.groups[:_GROUPS_SHOWN]):
        if shrunken:
            text = shrunken[position]
        else:
            text = f"{names} ~ {_distribution(fit.posterior[position])}"
        yield "" if position else "posterior", f"{key!r}: {text}"
        yield from _weights(fit, position)
    if len(fit.groups) > _GROUPS_SHOWN:
        yield "", f"... and {len(fit.groups) - _GROUPS_SHOWN:,} more groups: see summary()"


def _weights(fit: Fit, group: int | tuple[()]) -> Iterator[tuple[str, str]]:
    """How the data moved each weight of a mixture prior: a large move is a conflict."""
    if isinstance(analysis := fit.analysis, Mixed):
        before, after = np.broadcast_arrays(analysis.prior.weights, analysis.posterior.weights)
        pairs = list(zip(before[group].ravel(), after[group].ravel(), strict=True))
        moves = ", ".join(f"{old:.3g} → {new:.3g}" for old, new in pairs[:_WEIGHTS_SHOWN])
        yield "  weights", f"{moves}, ..." if len(pairs) > _WEIGHTS_SHOWN else moves


def _distribution(posterior: Distribution) -> str:
    return repr(posterior) if np.all(posterior.is_proper) else f"{posterior!r} (improper)"
