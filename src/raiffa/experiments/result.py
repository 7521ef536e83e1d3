"""`experiment`, and what it returns."""

import math
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from narwhals.stable.v2.typing import IntoDataFrame

from raiffa import tables
from raiffa.decisions.columns import require_one_mass
from raiffa.decisions.misspecification import as_formula
from raiffa.distributions import NONZERO, POSITIVE
from raiffa.errors import DataError, InputError
from raiffa.experiments.analysis import MetricAnalysis
from raiffa.experiments.design import Design, Metric, lift_priors, named_metrics
from raiffa.experiments.estimates import Layout
from raiffa.experiments.planning import one_number, units_times_squared_lift
from raiffa.experiments.scan import ARM, Scan, scan
from raiffa.experiments.split import check_split, differs_between_segments
from raiffa.sufficient import Groups, repeats
from raiffa.sufficient.selection import Selection, key_names
from raiffa.sufficient.spellings import spelled_alike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INVALID = "invalid: the arms' sizes contradict the split"


def experiment(
    data: object,
    *,
    across: str,
    baseline: object,
    unit: str | Sequence[str] | None,
    metrics: Mapping[str, str | Metric] | Sequence[str | Metric] | str | Metric,
    by: str | Sequence[str] | Mapping[str, str] | None = None,
    strata: str | Sequence[str] | None = None,
    split: Mapping[str, float] | Mapping[int, float] | None = None,
    where: str | None = None,
    prior: object = None,
    shrink: bool = False,
    final: bool = False,
    mass: float = 0.95,
    force: bool = False,
) -> "Experiment":
    """Read out an A/B/n test from its event log: every metric, in one scan.

    Args:
        data: a path, or any frame or table that `fit` takes.
        across: the column or formula that gives each row's arm.
        baseline: the arm to compare the others with.
        unit: the ID of what was randomised, such as "user_id". None if each row is one unit.
        metrics: for each name, a `Metric` or the formula of a unit's value, such as `sum(x)`.
        by: columns, such as "country", whose segments each get a result of their own.
        strata: values of a unit, such as the week it joined, within which arms are compared. The
            allocation may then differ between strata, as in a ramp.
        split: each arm's intended share of the units. By default they are equal.
        where: a condition that the rows to keep must meet.
        prior: a distribution of the log lift, or a dict of them by metric. It shrinks the lift, and
            replaces the Bayes factor's default, which is normal with an sd of 0.1.
        shrink: shrink each segment's lift towards those of the others, by a hierarchy.
        final: this is the one planned look, so the intervals decide. Without it, a verdict needs a
            Bayes factor of 1 / (1 − mass), and is safe to read every day.
        mass: the probability within each interval.
        force: count files even if one has the content of another, or starts with it.

    >>> result = experiment("examples/checkout.csv", across="variant", baseline="control",
    ...                     unit="user_id", metrics={"conversion": "any(revenue > 0)"})
    >>> result.table["variant", "verdict"].rows()
    [('control', None), ('one_page', 'better')]
    """
    if not isinstance(across, str):
        raise InputError(f"across= must name the column of the arms, not {across!r:.60}")
    if baseline is None:
        raise InputError("name the arm to compare the others with, as baseline=")
    require_one_mass(mass)
    if mass < 0.5:
        raise InputError(
            f"with mass={mass:g}, most comparisons would get a verdict by chance: for an error "
            f"rate of {mass:g}, give mass={1 - mass:g}"
        )
    selection, named = Selection.of(by, where, unit), named_metrics(metrics)
    design = Design(
        across=across,
        baseline=baseline,
        metrics=named,
        selection=selection,
        strata=key_names(strata),
        split=split,
        priors=lift_priors(prior, named),
        shrink=bool(shrink),
        final=bool(final),
        mass=mass,
    )
    by_keys = (*selection.by, *selection.by.values())
    for keyword, keys in {"by": by_keys, "strata": design.strata, "unit": selection.unit}.items():
        if across in keys:
            raise InputError(f"{across!r} gives the arms, so it cannot also be in {keyword}=")
    if shrink and not selection.by:
        raise InputError("shrink=True pools the lifts of segments: name them, with by=")
    scanned = scan(data, design, force=force)
    formulas = [text for metric in named.values() for text in metric.outcomes]
    warnings = scanned.rows.warnings + repeats.in_frame(data, selection, formulas)
    scanned = scanned._replace(rows=scanned.rows._replace(warnings=warnings))
    return Experiment(design, scanned, tables.backend_of(data))


class Experiment:
    """The result of `experiment`. Printing it gives the readout.

    Attributes:
        split_pvalue: the p-value of the arms' sizes under the intended split. Below 0.001, every
            verdict is "invalid". It is None if there are strata, and no split was given.
        n_crossed: the units that were left out for being seen in two arms.
        n_unassigned: the rows that were left out for having no arm.
        rows: how many rows were `read`, and how many were `left_out` for each other reason.
        frame: the `table`, always as a Polars frame.
        design, scan, split: what was asked, what was kept of the log, and the arms' sizes.
    """

    def __init__(self, design: Design, scan: Scan, backend: tables.Backend) -> None:
        self.design, self.scan, self._backend = design, scan, backend
        self.n_crossed, self.n_unassigned, self.rows = scan.n_crossed, scan.n_unassigned, scan.rows
        _require_two_arms(design, scan)
        _refuse_two_spellings(design, scan)
        layout = Layout(scan.keys, scan.strata, design.baseline)
        self.split = check_split(scan, design)
        self.split_pvalue = None if self.split is None else self.split.pvalue
        self.frame = _table(design, scan, layout)
        if self.split is not None and self.split.is_mismatched:
            note = pl.concat_str(pl.lit(INVALID), "note", separator="; ", ignore_nulls=True)
            self.frame = self.frame.with_columns(verdict=pl.lit("invalid"), note=note)

    @cached_property
    def table(self) -> IntoDataFrame:
        """A row for each segment, metric and arm, in the kind of frame that the data were.

        Where a number is null, `note` says why, except that a baseline is not set against itself.
        """
        return tables.convert(self.frame, self._backend)

    @cached_property
    def overall(self) -> "Experiment | None":
        """With `by=`, the result that there would be without it.

        It is None if the segments are separate experiments, if the arms' shares differ between
        them, or if a unit is in several and a metric does not say how to roll those up.
        """
        design, scan = self.design, self.scan
        if not scan.segments or design.has_separate_segments or differs_between_segments(scan):
            return None
        if (whole := scan.without_segments()) is None:
            return None
        return Experiment(design.without_segments(), whole, self._backend)

    def sample_size(self, metric: str, *, lift: float, power: float = 0.8) -> int:
        """The units in each of two equal arms for one final look to find `lift`, as 0.02 is 2%."""
        needed = units_times_squared_lift(self.scan, self.design, metric, power)
        if abs(lift := one_number(NONZERO, "lift", lift)) > 1:
            raise InputError(f"lift is a relative change of at most 1, as 0.02 is 2%, not {lift:g}")
        return math.ceil(needed / lift**2)

    def detectable_lift(self, metric: str, *, n: float, power: float = 0.8) -> float:
        """The least lift that one final look finds, with `n` units in each of two arms."""
        needed = units_times_squared_lift(self.scan, self.design, metric, power)
        return math.sqrt(needed / one_number(POSITIVE, "n", n))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each lift with its interval, or over time if the segments are dates."""
        from raiffa.display.experiments import readout_of
        from raiffa.display.readout_plots import plot_readout

        return plot_readout(readout_of(self), ax)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page, which leads with the decision."""
        from raiffa.display.experiments import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        from raiffa.display.experiments import readout_of
        from raiffa.display.readout_table import readout_text

        return readout_text(readout_of(self), shutil.get_terminal_size().columns)

    def _repr_html_(self) -> str:
        from raiffa.display.experiments import readout_of
        from raiffa.display.pages import readout_html

        return readout_html(readout_of(self))


def _require_two_arms(design: Design, scan: Scan) -> None:
    groups = scan.keys.drop(scan.strata).unique()
    if len(arms := groups[ARM].unique()) == 1:
        raise DataError(
            f"an experiment needs two arms, but {design.across!r} is always {arms[0]!r}"
        )
    if scan.segments and groups.drop(ARM).is_unique().all():
        raise DataError(f"no segment has two arms of {design.across!r}: give by= coarser keys")


def _refuse_two_spellings(design: Design, scan: Scan) -> None:
    """An arm that is spelled in two ways would be split in two, and lose units that have both."""
    if not (sets := spelled_alike(scan.keys[ARM].unique().sort())):
        return
    arm = formula = as_formula(design.across)
    for names in sets:
        kept, *others = sorted(names, key=lambda name: (name != design.baseline, len(name)))
        tests = " or ".join(f"{arm} == {other!r}" for other in others)
        formula = f"{kept!r} if {tests} else {formula}"
    raise DataError(
        f"the arms {' and '.join(map(repr, sets[0]))} differ only in spelling. To join them, give "
        f'across (--across) as "{formula}". If they are different arms, rename one in that way'
    )


def _table(design: Design, scan: Scan, layout: Layout) -> pl.DataFrame:
    """The rows of all the metrics, by segment, then metric, then arm."""
    by, across = list(design.selection.by), design.across
    keys = zip(layout.groups.frame, [*by, across], strict=True)
    groups = Groups(pl.DataFrame([key.alias(name) for key, name in keys]))
    parts = []
    for name in design.metrics:
        columns = MetricAnalysis(name, scan, layout, design).columns()
        parts.append(tables.table(groups, {"metric": name, **columns}))
    table = pl.concat(parts)
    order = np.tile(layout.segments.codes, len(parts)).argsort(kind="stable")
    names = [*by, "metric", across, *table.columns[len(by) + 2 :]]
    return pl.DataFrame([table[name] for name in names])[order]
