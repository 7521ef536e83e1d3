"""What is shown of a fit: its summary, or a comparison of its groups."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
import polars as pl

from raiffa.display.description import WARNING, facts, posterior_name
from raiffa.display.formatting import key_text, percent
from raiffa.display.populations import Learned, learned
from raiffa.display.readout import Readout
from raiffa.errors import InputError
from raiffa.inference import Fit
from raiffa.inference.summary import summarise
from raiffa.likelihoods import Binomial
from raiffa.sufficient import Moments

# The parameters of a regression that matter less than its slopes.
NUISANCE = ("intercept", "variance")


@dataclass(frozen=True)
class View:
    """A fit, with the options of `summary` or, given `across`, `baseline` or `best`, of `compare`.

    Attributes:
        on: the one parameter to draw, or to compare.
        only: the parameters or formulas to summarise and draw, in place of all the parameters.
        metric: what a comparison calls its quantity, in place of the column or formula.
        funnel: whether the plot of a hierarchy is a funnel, in place of a forest.
    """

    fit: Fit
    _: KW_ONLY
    mass: float = 0.95
    interval: str = "equal-tailed"
    on: str | None = None
    only: tuple[str, ...] = ()
    across: str | None = None
    baseline: object = None
    best: str | None = None
    trust_model: bool = False
    metric: str | None = None
    funnel: bool = False

    @property
    def compares(self) -> bool:
        """Whether it shows a comparison, and not a summary."""
        return any(option is not None for option in (self.across, self.baseline, self.best))

    @property
    def keys(self) -> tuple[str, ...]:
        return self.fit.statistics.key_names

    @cached_property
    def table(self) -> pl.DataFrame:
        """The table of `compare`, or of `summary`."""
        if self.compares:
            return self.readout.table
        return summarise(self.fit, self.mass, self.interval, self.summarised or None)

    @property
    def summarised(self) -> tuple[str, ...]:
        """The quantities to summarise, or () for the parameters. A formula in `on` is added."""
        parameters = self.fit.likelihood.parameters
        if self.only or self.on is None or self.on in parameters:
            return self.only
        return *parameters, str(self.on)

    @cached_property
    def population(self) -> Learned | None:
        """What a hierarchy has learned, which is shown before its groups."""
        return learned(self.fit, self.mass, self.interval)

    @cached_property
    def readout(self) -> Readout:
        """The comparison, for people."""
        from raiffa.decisions.checking import conflicts_with_prior
        from raiffa.decisions.comparison import compared

        best = self.best or "highest"
        comparison = compared(
            self.fit,
            self.across,
            baseline=self.baseline,
            best=best,
            on=self.on,
            mass=self.mass,
            trust_model=self.trust_model,
        )
        metric, conflicts = self.metric or self._metric_name(), conflicts_with_prior(comparison.fit)
        likelihood, described = self.fit.likelihood, list(facts(self.fit))
        totals = (
            likelihood.totals(comparison.fit.statistics) if isinstance(likelihood, Binomial) else {}
        )
        return Readout(
            comparison.table,
            comparison.across,
            [key for key in self.keys if key != comparison.across],
            baseline=self.baseline,
            mass=self.mass,
            metric=metric,
            proportions=[metric] if self._quantity().startswith("probability") else [],
            goals={metric: "lower is better"} if best == "lowest" else {},
            minimised=[metric] if best == "lowest" else [],
            doubts=comparison.doubts.fill_null(conflicts),
            trials=np.asarray(totals["trials"]) if totals else None,
            posteriors=comparison.posteriors,
            title=f"Comparison of {metric}",
            warnings=[
                *_conflict_warnings(conflicts),
                *(text for label, text in described if label == WARNING),
            ],
            rule="" if self.baseline is None else _rule(self.mass),
            facts=[
                *((label, text) for label, text in described if label != WARNING),
                ("best", f"the {best} {metric}"),
            ],
        )

    @property
    def title(self) -> str:
        """The model, and the column that it was fitted to."""
        values = self.fit.provenance.reading.columns.get("values")
        subject = f" of {values}" if isinstance(values, str) else ""
        return f"Fit{subject}: {self.fit.likelihood!r}"

    @property
    def heading(self) -> list[tuple[str, str]]:
        """What must be known to read the summary, as labels and text."""
        interval = "interval", f"{percent(self.mass)} {self.interval}"
        return [*facts(self.fit), *posterior_name(self.fit), interval]

    def _quantity(self) -> str:
        """The name of what a comparison ranks: the parameter's, if it is the expected value."""
        likelihood = self.fit.likelihood
        if self.on is None and len(likelihood.parameters) == 1:
            probes = np.array([0.3, 0.7])
            # On a grid, the expected value may have no formula to probe.
            with suppress(InputError):
                if np.array_equal(np.asarray(likelihood.expectation(probes)), probes):
                    return likelihood.parameters[0]
        return self.on or ("mean" if "mean" in likelihood.parameters else "expected value")

    def _metric_name(self) -> str:
        """The user's own name for what is compared, if the values came from a table."""
        columns = self.fit.provenance.reading.columns
        given = columns.get("values")
        values = given.mean if isinstance(given, Moments) else given
        if not isinstance(values, str):
            return self._quantity()
        if self.on is not None:
            return f"{self.on} of {values}"
        per = columns.get("exposure", columns.get("trials"))
        return f"{values} / {per}" if isinstance(per, str) else values

    def name(self, position: int | np.integer) -> str:
        """A group's keys as text."""
        assert self.fit.groups is not None
        keys = self.fit.groups.frame.row(int(position))
        return ", ".join(map(key_text, keys))


def _rule(mass: float) -> str:
    """How the verdicts of `compare` are reached, and what they are good for."""
    return (
        f"An arm is better or worse if its {percent(mass)} interval excludes 0. With no real "
        f"effect, {percent(1 - mass)} of such comparisons get a verdict by chance. That holds "
        "for one look: to check a running test every day, use experiment."
    )


def _conflict_warnings(conflicts: pl.Series) -> list[str]:
    """Each conflict of the data with the prior as a sentence, with how many groups have it."""
    tally = conflicts.drop_nulls().value_counts(sort=True)
    return [f"In {n:,} of {len(conflicts):,} groups, {text}." for text, n in tally.rows()]
