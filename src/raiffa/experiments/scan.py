"""One scan of an event log, to the moments of every metric in each arm, and an account of it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from raiffa._typing import Array
from raiffa.decisions.segments import has_arm
from raiffa.errors import DataError
from raiffa.experiments.design import Design
from raiffa.experiments.moments import MetricMoments, MomentQuery, total_by
from raiffa.inference.inputs.forks import refuse_forked_process
from raiffa.inference.inputs.recording import fingerprinted
from raiffa.inference.inputs.reduction import is_path, reduce_files
from raiffa.sufficient import Groups, Statistics, Sum
from raiffa.sufficient.accounting import FILTERED, Reduction, RowCounts
from raiffa.sufficient.engines import Total
from raiffa.sufficient.expressions import Expression, Operand, Reference
from raiffa.sufficient.formulas.preparation import Preparation
from raiffa.sufficient.frames import source_of
from raiffa.sufficient.rows import Column
from raiffa.sufficient.terms import where

# Within the scan, keys have names of our own, so that a column may be both a key and a stratum.
ARM = "arm"
# Engines raise on an infinite variance, so a value beyond `_LARGEST` is replaced by `_TOO_LARGE`.
# Its cube is still finite, and it shows in any mean, so refusing it takes no further total.
_LARGEST, _TOO_LARGE = 1e60, 1e90


class Scan(NamedTuple):
    """What an experiment keeps of its log, for each cell: a stratum of an arm in a segment.

    Attributes:
        keys: the cells' `segments`, arm and `strata`, under the names that the scan gave them.
        units: the number of units in each cell.
        assignments: the same, with a unit that is in k segments counted as 1 / k in each.
        crossed_rows: the rows of the `n_crossed` units.
        inputs: the files that were read, each with the options that it was given.
        whole: a second scan, without segments, if some unit is in several of them.
    """

    keys: pl.DataFrame
    segments: Sequence[str]
    strata: Sequence[str]
    units: Array
    assignments: Array
    moments: Mapping[str, MetricMoments]
    rows: RowCounts
    n_crossed: int
    crossed_rows: int
    n_unassigned: int
    inputs: Mapping[Path, Mapping[str, object]]
    whole: "Scan | None" = None

    @property
    def has_units_in_several_segments(self) -> bool:
        return bool(self.units.sum() > self.assignments.sum() + 0.5)

    def without_segments(self) -> "Scan | None":
        """The segments taken as one, or None if that would count some unit twice."""
        if self.has_units_in_several_segments:
            return self.whole
        cells, codes = Groups.of(self.keys.drop(self.segments))
        return self._replace(
            keys=cells.frame,
            segments=[],
            units=total_by(codes, self.units),
            assignments=total_by(codes, self.assignments),
            moments={name: moments.merged(codes) for name, moments in self.moments.items()},
        )


def scan(data: object, design: Design, *, force: bool) -> Scan:
    """Read the log. Units in two arms, and rows with no arm, are left out and counted."""
    refuse_forked_process()
    if not is_path(data):
        return _scan_with_whole(data, design, {})
    keys = [*design.selection.by.values(), design.across, *design.strata]
    with fingerprinted(data, keys, force) as (files, _):
        inputs = {file.path.absolute(): file.options.options for file in files}
        return _scan_with_whole(files, design, inputs)


def _scan_with_whole(
    data: object, design: Design, inputs: Mapping[Path, Mapping[str, object]]
) -> Scan:
    """Segments that share units, as days do, cannot be added up, so the log is then read again."""
    found = _scan(data, design, inputs)
    if found.has_units_in_several_segments:
        # A metric may have one value on each of a unit's days, but none for the whole unit.
        with suppress(DataError):
            return found._replace(whole=_scan(data, design.without_segments(), inputs))
    return found


def _scan(data: object, design: Design, inputs: Mapping[Path, Mapping[str, object]]) -> Scan:
    """One query for the totals of every cell, less the cells of crossed and unassigned units."""
    segments = {f"segment{i}": text for i, text in enumerate(design.selection.by.values())}
    strata = {f"stratum{i}": text for i, text in enumerate(design.strata)}
    selection = design.selection._replace(by={**segments, ARM: design.across, **strata})
    query = _Query(design)
    with _advising(design):
        if is_path(data):
            reduction = reduce_files(query.reduce, query.columns, data, selection, strata)
        else:
            reduction = query.reduce(Preparation(source_of(data), query.columns, selection, strata))

    statistics, rows = reduction.statistics, reduction.rows._replace(crossed={})
    assert statistics.groups is not None
    keys, sums = statistics.groups.frame, pl.DataFrame(statistics.columns())
    is_assigned = has_arm(keys[ARM])
    n_crossed = reduction.rows.crossed.get(ARM, 0)
    n_unassigned = round(sums["log_rows"].filter(~is_assigned).sum())
    # If there are crossed units, the last key has their `crossing_bits`.
    is_kept = is_assigned & (keys[:, -1].to_numpy() == 0) if n_crossed else is_assigned
    crossed_rows = round(sums["log_rows"].filter(is_assigned & ~is_kept).sum())
    keys, sums = keys.select(list(selection.by)).filter(is_kept), sums.filter(is_kept)
    if keys.is_empty():
        raise DataError(_why_no_units(design, rows, n_crossed, n_unassigned))
    return Scan(
        keys=keys,
        segments=list(segments),
        strata=list(strata),
        units=sums["rows"].to_numpy(),
        assignments=sums["share"].to_numpy(),
        moments=dict(query.moments(sums)),
        rows=rows,
        n_crossed=n_crossed,
        crossed_rows=crossed_rows,
        n_unassigned=n_unassigned,
        inputs=inputs,
    )


class _Query:
    """The totals of all the metrics. A formula that several of them use is computed once."""

    def __init__(self, design: Design) -> None:
        metrics = design.metrics
        self._formulas = {name: (*m.outcomes, *m.covariates) for name, m in metrics.items()}
        formulas = [text for texts in self._formulas.values() for text in texts]
        # `Preparation` numbers the `columns`. The first counts the log's rows, so these start at 1.
        inputs = {text: Reference(f"input{i}") for i, text in enumerate(dict.fromkeys(formulas), 1)}
        self._inputs = inputs
        self._metrics = {
            name: MomentQuery([inputs[y] for y in m.outcomes], [inputs[x] for x in m.covariates])
            for name, m in metrics.items()
        }
        self.columns = [Column("x", "rows", "count()" if design.selection.unit else 1.0)]
        self.columns += [Column("x", f"column {text!r}", text) for text in inputs]

    def reduce(self, preparation: Preparation) -> Reduction:
        """The totals of each cell, among them those of crossed units and of rows with no arm."""
        prepared = preparation.prepared(arms=[ARM])
        share = Reference(f"{prepared.arms[0]}_share") if prepared.arms else 1.0
        terms: dict[str, Operand] = {"log_rows": Reference("input0"), "share": share}
        totals = {name: Total("sum", Reference(name)) for name in (*prepared.tallies, *terms)}
        for x in self._inputs.values():
            terms[x.name] = x if x.name in prepared.whole else _bounded(x)
        for i, metric in enumerate(self._metrics.values()):
            totals |= {f"metric{i}_{name}": total for name, total in metric.totals().items()}

        keys = list(prepared.keys)
        table = prepared.table.select([*keys, *prepared.tallies], terms)
        cells = table.aggregate(keys, totals).collect().sort(keys, nulls_last=True)
        sums = cells.drop(keys).cast(pl.Float64).fill_null(0.0)
        rows = prepared.account(sums.sum().row(0, named=True))
        statistics = Statistics(
            {column.name: Sum(column.to_numpy()) for column in sums},
            Groups(prepared.named_keys(cells)),
        )
        return Reduction(statistics, rows)

    def moments(self, sums: pl.DataFrame) -> Iterator[tuple[str, MetricMoments]]:
        """Each metric's name and moments, from the totals of the cells that have an arm."""
        for i, (name, query) in enumerate(self._metrics.items()):
            totals = {total: sums[f"metric{i}_{total}"].to_numpy() for total in query.totals()}
            moments = query.moments(totals)
            for text, means in zip(self._formulas[name], moments.means.T, strict=False):
                if (means > 2 * _LARGEST).any():
                    raise DataError(f"{text!r} must be finite, and within ±{_LARGEST:g}")
            yield name, moments


def _bounded(x: Expression) -> Operand:
    """The value, with null for NaN and `_TOO_LARGE` for anything beyond `_LARGEST`."""
    beyond = Expression("where", Expression("is_number", x), _TOO_LARGE, None)
    return where(Expression("abs", x) <= _LARGEST, x, beyond)


@contextmanager
def _advising(design: Design) -> Iterator[None]:
    """Add advice for experiments to two errors of formulas: a varying covariate, and a ratio."""
    try:
        yield
    except DataError as error:
        covariates = [text for metric in design.metrics.values() for text in metric.covariates]
        varying = re.match(r"'(.+?)' must be constant within a unit", str(error))
        if varying and any(varying[1] in text for text in (*covariates, *design.strata)):
            advice = (
                "But a covariate or a stratum must be settled before the treatment can change it, "
                "as min(day) is"
            )
        elif "the divisor in sum(" in str(error):
            advice = 'For a ratio of two sums over an arm, write Metric("sum(a)", per="sum(b)")'
        else:
            raise
        raise DataError(f"{error}. {advice}") from None


def _why_no_units(design: Design, rows: RowCounts, n_crossed: int, n_unassigned: int) -> str:
    if n_crossed:
        return (
            f"every unit was seen in more than one arm of {design.across!r}: unit= must name what "
            "was randomised, with an identifier that no two arms share. If each row holds totals, "
            "such as a day's visitors and conversions, use compare with a Binomial model"
        )
    if n_unassigned:
        return f"no row has an arm: {design.across!r} is always missing"
    if rows.left_out.get(FILTERED) == rows.read:
        return f"none of the {rows.read:,} rows meets the filter {design.selection.where!r}"
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in rows.left_out.items())
    message = f"there are no units in the {rows.read:,} rows read"
    return f"{message} ({reasons})" if reasons else message
