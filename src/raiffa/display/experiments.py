"""An experiment in words: what its checks found, how its verdicts were reached, and its rows."""

from collections.abc import Iterator

import numpy as np

from raiffa._typing import Array
from raiffa.decisions.misspecification import are_many_blanks
from raiffa.display import formatting
from raiffa.display.description import account_of, warnings_of
from raiffa.display.formatting import percent
from raiffa.display.readout import Readout
from raiffa.experiments import Experiment, Metric
from raiffa.experiments.analysis import DOUBTS, FEWEST_UNITS
from raiffa.experiments.design import Design
from raiffa.experiments.scan import ARM
from raiffa.experiments.split import Split, differs_between_segments
from raiffa.files.sources import PathLike
from raiffa.sufficient.accounting import NO_UNIT

_MOST_NAMED = 6
# Up to this share, what is left out is only counted. Beyond it, it is also a warning. It is low,
# because the rows that matter, such as purchases, are often only a few in a hundred.
_FEW_LEFT_OUT = 0.01
# Busy units are the likeliest to meet two arms, so their share of the rows is allowed to be larger.
_FEW_ROWS_OF_CROSSED = 0.05


def readout_of(result: Experiment) -> Readout:
    """All that is shown of an experiment."""
    design, table, files = result.design, result.frame, list(result.scan.inputs)
    metrics, is_invalid = design.metrics, result.split is not None and result.split.is_mismatched
    comparisons = table["prob_beats_baseline"].count()
    doubts = table["note"].str.extract_many(DOUBTS).list.first()
    return Readout(
        table,
        design.across,
        list(design.selection.by),
        baseline=design.baseline,
        mass=design.mass,
        proportions=[name for name, moments in result.scan.moments.items() if moments.is_binary],
        goals={name: goal for name, metric in metrics.items() if (goal := _goal(metric))},
        minimised=[name for name, metric in metrics.items() if metric.sign < 0],
        guardrails=[name for name, metric in metrics.items() if metric.guardrail is not None],
        overall=None if result.overall is None else readout_of(result.overall),
        doubts=doubts,
        title=f"Experiment: {files[0].name}" if len(files) == 1 else "Experiment",
        warnings=list(_warnings(result)),
        rule=_rule(design, comparisons) if comparisons and not is_invalid else "",
        facts=list(_facts(result)),
    )


def write_report(result: Experiment, path: PathLike) -> None:
    """Write the report, with the call that gives it."""
    from raiffa.display.commands import call_for
    from raiffa.display.pages import report, write_page

    write_page(path, report(readout_of(result), call_for(result)), result.scan.inputs)


def _warnings(result: Experiment) -> Iterator[str]:
    """What the reader must know before the table, the gravest first."""
    design, split, scan = result.design, result.split, result.scan
    if split is not None and split.is_mismatched:
        yield _mismatch(split, design)
    yield from (text for _, text in warnings_of(scan.rows))
    if not design.selection.unit and scan.units.sum() < FEWEST_UNITS * scan.keys[ARM].n_unique():
        yield (
            "Each row was taken as one unit, and there are too few for a verdict. If the rows hold "
            "totals, such as each arm's or each day's visitors and conversions, use compare: "
            "raiffa compare FILE --model Binomial --values conversions --trials visitors "
            "--across COLUMN --baseline ARM"
        )
    for name, moments in scan.moments.items():
        counted, units = moments.n.sum(), scan.units.sum()
        if are_many_blanks(units - counted, counted):
            yield (
                f"{1 - counted / units:.0%} of the units have no value of {name}, and are left out "
                "of it. That biases it if an arm changes who has one, as by making more users buy. "
                "To count a blank as 0, use sum(x), any(x > 0) or fill(x, 0)."
            )
    if (crossed := scan.n_crossed / (scan.n_crossed + scan.assignments.sum())) > _FEW_LEFT_OUT:
        yield (
            f"{crossed:.1%} of the units were seen in more than one arm, and are left out. That "
            "may bias the results: check that the unit is what was randomised."
        )
    elif (of_crossed := scan.crossed_rows / scan.rows.read) > _FEW_ROWS_OF_CROSSED:
        yield (
            f"{of_crossed:.1%} of the rows are left out with "
            f"{formatting.counted(scan.n_crossed, 'unit')} seen in more than one arm. So few units "
            "with so many rows may be bots, or an ID such as 0 that stands for an unknown user."
        )
    if (unassigned := scan.n_unassigned / scan.rows.read) > _FEW_LEFT_OUT:
        text = f"{unassigned:.1%} of the rows have no arm, and are left out."
        if design.selection.unit and design.across.isidentifier():
            formula = f"only({design.across})"
            text += f" If just some of a unit's rows record it, take {formula} as the arm."
        yield text
    if (anonymous := scan.rows.left_out.get(NO_UNIT, 0) / scan.rows.read) > _FEW_LEFT_OUT:
        yield (
            f"{anonymous:.1%} of the rows have no unit, and are left out. That biases the results "
            "if an arm changes who gets one, as a new way to sign in would."
        )
    if scan.has_units_in_several_segments and scan.whole is None:
        yield (
            "Units are in several segments, so there is no overall result here, and each segment "
            "has only a part of the evidence. To decide, read the experiment without segments."
        )
    elif not design.has_separate_segments and differs_between_segments(scan):
        yield (
            "The arms' shares of the units differ between the segments, so there is no overall "
            "result here. If that was planned, as in a ramp, give the segments as strata. If not, "
            "the treatment may move units between segments, and their results are biased."
        )


def _mismatch(split: Split, design: Design) -> str:
    """How the arms' sizes differ from those intended, and the likely causes."""
    shares = split.counts / split.counts.sum()
    finding = (
        f"The shares of the units are {_shares(split, shares)}, too far from {_intended(split)} to "
        f"be chance ({_pvalue(split)}). Losing or misassigning units biases every metric."
    )
    if design.selection.where is not None:
        finding += " So does a filter on anything that the treatment can change."
    if design.split is not None:
        return finding
    pattern = ",".join(f"{arm}=SHARE" for arm in split.arms[:_MOST_NAMED])
    advice = (
        " If the arms were meant to differ in size, as a holdout does, give the planned shares "
        f"with split= or --split {pattern}."
    )
    if shares.min() < np.median(shares) / 4 and len(shares) > 2:
        advice += (
            f" If {split.arms[int(shares.argmin())]!r} is no arm, leave out its rows with a filter."
        )
    return finding + advice


def _rule(design: Design, comparisons: int) -> str:
    """How the verdicts were reached, and how many of them chance alone would give."""
    chance, expected = percent(1 - design.mass), comparisons * (1 - design.mass)
    here = f" (about {expected:,.0f} of these {comparisons:,})" if expected >= 1 else ""
    if design.final:
        rule = (
            f"This is the one planned look, so the {percent(design.mass)} intervals decide. With "
            f"no real effect, {chance} of comparisons get a verdict by chance{here}."
        )
    else:
        rule = (
            f"You may check the verdicts every day: with no real effect, at most {chance} of "
            f"comparisons ever get one{here}. That takes more evidence than an interval that "
            "excludes 0, which is enough only at one planned look (final=True or --final)."
        )
    if design.shrink or design.priors:
        how = "across the segments" if design.shrink else "by the prior"
        rule += f" Lifts are shrunk {how}, but the values are not."
    return rule


def _facts(result: Experiment) -> Iterator[tuple[str, str]]:
    """The metrics, the units, the split and the rows, as labels and text."""
    design, split, (_, where, unit) = result.design, result.split, result.design.selection
    for position, (name, metric) in enumerate(design.metrics.items()):
        prior = f"; prior on the log lift {design.priors[name]!r}" if name in design.priors else ""
        named = "" if name == metric.default_name else f"{name}: "
        yield "" if position else "metrics", named + _definition(metric) + prior
    if all(metric.sign > 0 for metric in design.metrics.values()):
        yield "best", "the highest; where lower is better, give Metric(..., best='lowest')"
    units = f"{result.scan.assignments.sum():,.0f}"
    units += f" by {', '.join(unit)}" if unit else ", one for each row"
    if result.n_crossed:
        units += f"; left out: {result.n_crossed:,} seen in more than one arm"
    yield "units", units
    if not all(moments.is_binary for moments in result.scan.moments.values()):
        yield "values", "posterior medians, which may differ a little from plain averages"
    if design.strata:
        yield "strata", ", ".join(design.strata)
    if split is None:
        yield "split", "not checked: each stratum may have its own, and none was given"
    else:
        finding = "contradicted" if split.is_mismatched else "as intended"
        yield "split", f"{_intended(split)}, {finding} ({_pvalue(split)})"
    if where is not None:
        yield "filter", where
    reasons = {"no arm": result.n_unassigned, "a unit in two arms": result.scan.crossed_rows}
    left_out = {**result.rows.left_out, **{reason: n for reason, n in reasons.items() if n}}
    yield "rows", account_of(result.rows._replace(left_out=left_out))


def _definition(metric: Metric) -> str:
    """What a metric measures, in words."""
    if not metric.covariates:
        return metric.default_name
    return f"{metric.default_name}, adjusted for {formatting.listed(metric.covariates)}"


def _goal(metric: Metric) -> str:
    """What is wanted of a metric, unless it is simply more.

    >>> _goal(Metric("sum(ms)", per="count()", best="lowest", guardrail=0.02))
    'safe if it rises by under 2%'
    """
    if metric.guardrail is None:
        return "lower is better" if metric.sign < 0 else ""
    change = "falls" if metric.sign > 0 else "rises"
    return f"safe if it {change} by under {percent(metric.guardrail)}"


def _intended(split: Split) -> str:
    is_equal = (split.intended == split.intended[0]).all()
    return "equal" if is_equal else _shares(split, split.intended)


def _shares(split: Split, shares: Array) -> str:
    """Each arm's share, in words."""
    named = [
        f"{arm} = {100 * share:.4g}%"
        for arm, share in zip(split.arms, shares.round(4), strict=True)
    ]
    return formatting.listed(named, _MOST_NAMED)


def _pvalue(split: Split) -> str:
    return "p < 1e-10" if split.pvalue < 1e-10 else f"p = {split.pvalue:.2g}"
