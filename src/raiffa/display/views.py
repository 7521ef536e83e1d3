"""What is shown of a fit: its summary, or a comparison of its groups."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
import polars as pl

from raiffa.display.description import facts, posterior_name
from raiffa.display.intervals import percent
from raiffa.display.terminal import MISSING_KEY
from raiffa.inference import Fit
from raiffa.inference.summary import summarise

# The parameters of a regression that matter less than its slopes.
NUISANCE = ("intercept", "variance")
ENDS = ("", "_lower", "_upper")


@dataclass(frozen=True)
class View:
    """A fit, with the options of `summary` or, given `across`, `baseline` or `best`, of `compare`.

    Attributes:
        on: the one parameter to draw, or to compare.
    """

    fit: Fit
    _: KW_ONLY
    mass: float = 0.95
    interval: str = "equal-tailed"
    on: str | None = None
    across: str | None = None
    baseline: object = None
    best: str | None = None

    @property
    def compares(self) -> bool:
        return any(option is not None for option in (self.across, self.baseline, self.best))

    @property
    def keys(self) -> tuple[str, ...]:
        return self.fit.statistics.key_names

    @property
    def quantity(self) -> str:
        """The name of what a comparison ranks: the parameter's, if it is the expected value."""
        likelihood = self.fit.likelihood
        if self.on is None and len(likelihood.parameters) == 1:
            probes = np.array([0.3, 0.7])
            if np.array_equal(np.asarray(likelihood.expectation(probes)), probes):
                return likelihood.parameters[0]
        return self.on or ("mean" if "mean" in likelihood.parameters else "expected value")

    @cached_property
    def table(self) -> pl.DataFrame:
        if not self.compares:
            return summarise(self.fit, self.mass, self.interval)
        from raiffa.decisions.comparison import compared

        best = self.best or "highest"
        return compared(self.fit, self.across, self.baseline, best, self.on, self.mass, False).table

    @property
    def title(self) -> str:
        """The model, and the column that it was fitted to."""
        values = self.fit.provenance.reading.columns.get("values")
        subject = f" of {values}" * isinstance(values, str)
        return f"{'Comparison' if self.compares else 'Fit'}{subject}: {self.fit.likelihood!r}"

    @property
    def heading(self) -> list[tuple[str, str]]:
        """What must be known to read the table, as labels and text."""
        if not self.compares:
            interval = "interval", f"{percent(self.mass)} {self.interval}"
            return [*facts(self.fit), *posterior_name(self.fit), interval]
        baseline = "baseline", f"{self.baseline}, with {percent(self.mass)} equal-tailed intervals"
        best = "best", f"the {self.best or 'highest'} {self.on or 'expected value'}"
        return [*facts(self.fit), best, *[baseline] * (self.baseline is not None)]

    @property
    def contrast(self) -> str:
        """The column that best sets the arms against the baseline."""
        return "difference" if self.table["note"].str.contains("lift").any() else "lift"

    def name(self, position: int | np.integer) -> str:
        """A group's keys as text."""
        assert self.fit.groups is not None
        keys = self.fit.groups.frame.row(int(position))
        return ", ".join(MISSING_KEY if key is None else str(key) for key in keys)
