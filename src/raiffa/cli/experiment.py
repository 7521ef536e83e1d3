"""`raiffa experiment`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from raiffa.cli.inputs import (
    ColumnList,
    FileOptions,
    Formula,
    Paths,
    column_names,
    given_prior,
    named_keys,
)
from raiffa.cli.outputs import IllustratedOutput
from raiffa.errors import InputError
from raiffa.text import read_model
from raiffa.text.formulas import split_at_commas

if TYPE_CHECKING:
    from raiffa.experiments import Metric

# A name may hold brackets, as in "latency (ms)=...", but no comparison and no open bracket.
_NAMED = re.compile(r"((?:[^=<>!(`]|\([^=()]*\))+)=([^=].*)", re.DOTALL)

_DESIGN = Parameter(group=Group("Experiment", sort_key=0))
_VERDICTS = Parameter(group=Group("Verdicts", sort_key=1))
Pairs = Annotated[tuple[str, ...], Parameter(show_default=False)]


def experiment(
    paths: Paths,
    /,
    *,
    across: Annotated[str, _DESIGN, Parameter(metavar="COLUMN")],
    baseline: Annotated[str, _DESIGN, Parameter(metavar="ARM")],
    unit: Annotated[ColumnList, _DESIGN],
    metric: Annotated[Pairs, _DESIGN, Parameter(metavar="NAME=FORMULA")],
    by: Annotated[ColumnList, _DESIGN] = (),
    strata: Annotated[ColumnList, _DESIGN] = (),
    split: Annotated[Pairs, _DESIGN, Parameter(metavar="ARM=SHARE")] = (),
    where: Annotated[Formula, _DESIGN] = None,
    prior: Annotated[str | None, _VERDICTS] = None,
    shrink: Annotated[bool, _VERDICTS] = False,
    final: Annotated[bool, _VERDICTS] = False,
    mass: Annotated[float, _VERDICTS] = 0.95,
    reading: FileOptions = FileOptions(),
    output: IllustratedOutput = IllustratedOutput(),
    force: bool = False,
) -> None:
    """Read out an A/B/n test from its event log, with no model to choose.

    Example: `raiffa experiment log.csv --across variant --baseline control --unit user_id
    --metric "conversion=any(revenue > 0)"`

    Args:
        paths: CSV, TSV, Parquet, JSON Lines or xlsx files, globs, or - for standard input.
        across: The column that names each row's arm, such as variant. It may be a formula.
        baseline: The arm to compare the others with, such as control.
        unit: The ID of what was randomised, such as user_id. Write None if each row is one unit.
        metric: What to measure of each unit, such as "conversion=any(revenue > 0)" or
            "revenue=sum(revenue)". Repeat it for each metric. For a ratio, a guardrail or CUPED,
            write "ms=Metric('sum(ms)', per='count()', best='lowest', guardrail=0.02,
            covariates=['ms_before'])".
        by: Also read out each segment of this column, such as country.
        strata: Compare the arms within each value of this, such as the week a user joined. Use
            it if the split changed during the test.
        split: The planned shares of the units, such as control=0.9,B=0.1. By default, equal.
        where: Keep only the rows that meet this condition, such as "country != 'test'".
        prior: A prior for the log of arm / baseline, such as "Normal(mean=0, sd=0.02)".
        shrink: Shrink each segment's lift towards those of the others.
        final: Declare that this is the one planned look, so that the intervals decide. Without it,
            a verdict needs more evidence, and may be checked every day.
        mass: The probability within each interval.
        force: Read all the files, even if one is a copy of another.
    """
    from raiffa import experiments
    from raiffa.display.experiments import readout_of

    with reading.open(paths) as files:
        output.guard(files)
        result = experiments.experiment(
            files,
            across=across,
            baseline=baseline,
            unit=None if unit in (("None",), ("none",)) else column_names(unit, files[0]),
            metrics=_metrics(metric),
            by=named_keys(by, files[0]),
            strata=column_names(strata, files[0]),
            split=_shares(split) or None,
            where=where,
            prior=None if prior is None else given_prior(prior),
            shrink=shrink,
            final=final,
            mass=mass,
            force=force,
        )
        output.present_readout(readout_of(result))


def _metrics(texts: Sequence[str]) -> "dict[str, Metric]":
    """The values of --metric. Each is a formula or a call of `Metric`, and may have a name."""
    from raiffa.experiments.design import Metric, by_distinct_names

    named = []
    for text in texts:
        match = _NAMED.fullmatch(text)
        name, formula = (match[1].strip(), match[2].strip()) if match else (None, text)
        is_call = re.match(r"(rf\.)?Metric\s*\(", formula)
        if is_call and not re.search("['\"]", formula):
            raise InputError(
                "within Metric(...), formulas go in quotes, as in "
                "--metric \"Metric('sum(clicks)', per='count()')\""
            )
        metric = read_model(formula, {"Metric": Metric}) if is_call else Metric(formula)
        if not isinstance(metric, Metric):
            raise InputError(f"--metric takes a formula or one Metric(...), not {text!r}")
        named.append((name or metric.default_name, metric))
    return by_distinct_names(named)


def _shares(texts: Sequence[str]) -> dict[str, float]:
    """The values of --split: pairs such as control=0.9, or a dict as in Python."""
    joined = ",".join(texts)
    if joined.startswith("{") and isinstance(given := read_model(joined, {}), dict):
        return given
    pairs = [part.rpartition("=") for text in texts for part in split_at_commas(text)]
    with suppress(ValueError):
        shares = {arm.strip(): float(share.rstrip("% ")) for arm, _, share in pairs if arm}
        if len(shares) == len(pairs):
            return shares
    raise InputError("--split takes each arm once, with its share, as in control=0.9,B=0.1")
