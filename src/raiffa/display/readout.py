"""A comparison as people read it. `compare` and `experiment` are both shown from this record."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from raiffa._typing import Array
from raiffa.decisions.columns import LIFT_MISLEADS
from raiffa.display.colours import COLOURS, GREY
from raiffa.display.formatting import key_text
from raiffa.distributions import Scalar
from raiffa.sufficient import Groups

# The suffixes of the three columns of an estimate and its interval.
ENDS = ("", "_lower", "_upper")
_FIGURES = ["prob_beats_baseline", *(name + end for name in ("lift", "difference") for end in ENDS)]


@dataclass(frozen=True)
class Readout:
    """The table of `compare` or of `experiment`, and what must be known to read it.

    Attributes:
        across: the key whose values are the arms.
        keys: the keys of the segments.
        metric: for a table of `compare`, the name of what it compares. That of `experiment` has a
            column of names, and its own verdicts.
        proportions: the metrics whose values are written as percentages.
        goals: what is wanted of each metric of which more is not simply better.
        minimised: the metrics of which less is better.
        guardrails: the metrics on which an arm is to be shown safe.
        overall: the same comparison with all the segments taken as one, if there is one.
        doubts: for each row, why a check has undermined its numbers, or null.
        trials: each row's number of trials, to show in place of its number of observations.
        posteriors: those of the rows that have a value, if they are to be drawn.
        warnings: sentences that follow the decision, before the table.
        rule: a sentence on how the verdicts were reached.
        facts: labels and text about the model and the rows.
    """

    table: pl.DataFrame
    across: str
    keys: Sequence[str] = ()
    _: KW_ONLY
    baseline: object = None
    mass: float = 0.95
    metric: str | None = None
    proportions: Collection[str] = ()
    goals: Mapping[str, str] = field(default_factory=dict)
    minimised: Collection[str] = ()
    guardrails: Collection[str] = ()
    overall: "Readout | None" = None
    doubts: pl.Series | None = None
    trials: Array | None = None
    posteriors: Scalar | None = None
    title: str = "Experiment"
    warnings: Sequence[str] = ()
    rule: str = ""
    facts: Sequence[tuple[str, str]] = ()

    @cached_property
    def arms(self) -> Groups:
        """The distinct arms, in order."""
        return Groups(self.table[self.across].unique().sort(nulls_last=True).to_frame())

    @cached_property
    def baseline_number(self) -> int | None:
        """The position of the baseline among `arms`."""
        return None if self.baseline is None else self.arms.position(self.baseline)

    @cached_property
    def metrics(self) -> list[str]:
        """Their names, in the order of the table."""
        return self.rows["metric"].unique(maintain_order=True).to_list()

    @property
    def is_experiment(self) -> bool:
        """Whether the table is from `experiment`, and not from `compare`."""
        return self.metric is None

    @property
    def is_invalid(self) -> bool:
        """Whether the arms' sizes contradict the intended split."""
        return bool((self.rows["verdict"] == "invalid").any())

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The table with fixed column names, ordered by segment and metric, baseline first.

        `row` is the position in `table`, and `segment` and `arm` are numbers. `change`, with its
        `_lower` and `_upper`, is the lift where `is_lift`, and otherwise the difference.
        """
        rows = self._standard_columns()
        is_baseline = pl.col("arm").eq_missing(self.baseline_number)
        misleads = pl.col("note").str.contains(LIFT_MISLEADS, literal=True).fill_null(False)
        is_lift = pl.col("lift").is_not_null() & ~misleads
        changes = {
            "change" + end: pl.when(is_lift).then("lift" + end).otherwise("difference" + end)
            for end in ENDS
        }
        # A doubt about the baseline is one about every arm that is set against it.
        shared = pl.when(is_baseline).then("doubt").max().over("segment", "metric")
        rows = rows.with_columns(
            is_baseline=is_baseline, is_lift=is_lift, doubt=pl.coalesce("doubt", shared), **changes
        )
        if not self.is_experiment:
            rows = rows.with_columns(verdict=self._verdicts())
        start = pl.col("row").min().over("segment", "metric")
        return rows.sort("segment", start, ~pl.col("is_baseline"), "row")

    def _standard_columns(self) -> pl.DataFrame:
        """The table under names that `compare` and `experiment` share, null where it has none."""
        table, size = self.table, self.table.height
        segments = np.zeros(size, dtype=np.intp)
        if self.keys:
            keys = [table[key].alias(str(position)) for position, key in enumerate(self.keys)]
            _, segments = Groups.of(pl.DataFrame(keys))
        _, arms = Groups.of(table[self.across].to_frame("arm"))
        no_number = pl.repeat(None, size, dtype=pl.Float64, eager=True)
        no_text = no_number.cast(pl.String)
        if self.is_experiment:
            metric, value, verdict = table["metric"], table["value"], table["verdict"]
        else:
            metric = pl.repeat(self.metric, size, eager=True)
            value, verdict = table["median"], no_text
        return pl.DataFrame(
            {
                "row": np.arange(size),
                "segment": segments,
                "metric": metric,
                "arm": arms,
                "value": value,
                "n": table["n"] if self.trials is None else self.trials,
                **{name: table[name] for name in ("prob_best", "expected_loss", "note")},
                **{name: no_number if self.baseline is None else table[name] for name in _FIGURES},
                "doubt": no_text if self.doubts is None else self.doubts,
                "verdict": verdict,
            }
        )

    def arm_name(self, number: int) -> str:
        """The name of the arm at this position in `arms`."""
        return str(self.arms[number])

    def arm_in_words(self, number: int) -> str:
        """An arm's name in a sentence, after its key's if it is a bare number or True or False."""
        dtype = self.table[self.across].dtype
        is_bare, name = dtype.is_numeric() or dtype == pl.Boolean, self.arm_name(number)
        return f"{self.across} {name}" if is_bare else name

    @property
    def baseline_in_words(self) -> str:
        assert self.baseline_number is not None
        return self.arm_in_words(self.baseline_number)

    def colour(self, arm: int) -> str:
        """Grey for the baseline, and for the other arms the palette in turn."""
        baseline = self.baseline_number
        if arm == baseline:
            return GREY
        turn = arm - 1 if baseline is not None and arm > baseline else arm
        return COLOURS[turn % len(COLOURS)]

    def segment_name(self, row: int) -> str:
        """The keys of the segment of a row of `table`."""
        return ", ".join(key_text(self.table[key][row]) for key in self.keys)

    def _verdicts(self) -> pl.Expr:
        """The verdicts of one look: an arm is better or worse if its interval excludes 0."""
        if self.baseline is None:
            return pl.when(pl.col("prob_best") >= self.mass).then(pl.lit("best"))
        chance, tail = pl.col("prob_beats_baseline"), (1 - self.mass) / 2
        return (
            pl.when(chance >= 1 - tail)
            .then(pl.lit("better"))
            .when(chance <= tail)
            .then(pl.lit("worse"))
            .when(chance.is_not_null())
            .then(pl.lit("undecided"))
        )
