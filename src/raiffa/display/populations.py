"""What a hierarchy has learned, as a short table and in words."""

from contextlib import suppress
from math import isnan
from typing import NamedTuple

import polars as pl

from raiffa.display import terminal
from raiffa.display.formatting import key_text, printable
from raiffa.display.intervals import IntervalRule, with_interval
from raiffa.errors import AccuracyError, InputError
from raiffa.inference import Fit
from raiffa.inference.analysis import Pooled

POOLS_SHOWN = 12

_PHRASES = {
    "mean": "the groups' mean is",
    "sd": "the sd between them is",
    "new_group": "a new group would be at",
}


class Learned(NamedTuple):
    """The rows of `population()` for the first few pools, and how many pools are `hidden`."""

    table: pl.DataFrame
    keys: tuple[str, ...]
    hidden: int
    mass: float

    @property
    def more(self) -> list[str]:
        """A line about the hidden pools, if there are any."""
        return [f"... and {self.hidden:,} more pools: see population()"] * bool(self.hidden)

    def lines(self) -> list[str]:
        """A line for each row, and then the notes."""
        lines = []
        for row in self.table.iter_rows(named=True):
            pool = ", ".join(key_text(row[key]) for key in self.keys) + ": " * bool(self.keys)
            lines.append(printable(f"{pool}{row['parameter']} {self._about(row)}"))
        return [*lines, *self.more, *notes_on_intervals(self.table)]

    def text(self) -> str:
        """The table, aligned."""
        return "\n".join([terminal.table(self.table, self.keys), *self.more])

    def sentence(self) -> str:
        """One pool's results in words. For several, that is left to the table."""
        rows = list(self.table.drop_nulls("median").iter_rows(named=True))
        if self.keys or not rows:
            return ""
        parts = (
            _PHRASES.get(row["parameter"], f"{row['parameter']} is") + " " + self._about(row)
            for row in rows
        )
        return f"Across the population, {'; '.join(parts)}. "

    def _about(self, row: dict[str, float | None]) -> str:
        median, lower, upper = row["median"], row["lower"], row["upper"]
        if median is None or lower is None or upper is None:
            return "unknown"
        return with_interval(median, lower, upper, self.mass)


def notes_on_intervals(table: pl.DataFrame) -> list[str]:
    """The distinct notes of some rows of `population()`, less those about a mean or an sd."""
    notes = table["note"].drop_nulls().str.split("; ").explode().drop_nulls()
    notes = notes.filter(~notes.str.contains("^the (mean|sd) is"))
    return notes.unique(maintain_order=True).to_list()


def shrunken_estimates(fit: Fit, count: int) -> list[str]:
    """The median and the 95% interval of the first groups of a hierarchy, in words.

    The list is empty under any other prior, or if they cannot be computed.
    """
    from raiffa.inference.hierarchy.pooling import FromPopulation

    if isinstance(fit.analysis, FromPopulation):
        name = fit.likelihood.parameters[0]
        with suppress(InputError, AccuracyError):
            first = fit.likelihood.scalar_marginal(fit.posterior[:count], name)
            return [
                f"{name} {'unknown' if isnan(x) else with_interval(x, low, high, 0.95)}"
                for x, low, high in IntervalRule(0.95, "equal-tailed").estimates(first).T.tolist()
            ]
    return []


def learned(fit: Fit, mass: float = 0.95, interval: str = "equal-tailed") -> Learned | None:
    """None unless the fit has a population that can be tabulated. Its groups are shown anyway."""
    if not isinstance(analysis := fit.analysis, Pooled) or fit.groups is None:
        return None
    from raiffa.inference.hierarchy.population_table import population

    with suppress(InputError, AccuracyError):
        table, (_, keys) = population(fit, mass, interval, POOLS_SHOWN), analysis.pools
        hidden = max(analysis.pools.size - POOLS_SHOWN, 0)
        return Learned(table, () if keys is None else keys.names, hidden, mass)
    return None
