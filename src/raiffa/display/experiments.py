"""An experiment in words: what its checks found, how its verdicts were reached, and its rows."""

import os
from collections.abc import Iterator, Mapping

import polars as pl

from raiffa.decisions.skewness import CAPPED
from raiffa.display import figures
from raiffa.display.description import account_of
from raiffa.display.intervals import percent
from raiffa.display.readout import Readout
from raiffa.experiments import Experiment, Metric
from raiffa.experiments.design import Design
from raiffa.experiments.split import Split
from raiffa.files.sources import PathLike
from raiffa.files.writing import refuse_to_overwrite, write

_MOST_NAMED = 6
# Up to these shares, what is left out is only counted. Beyond them, it is also a warning.
_FEW_CROSSED, _FEW_UNASSIGNED = 0.01, 0.05


def readout_of(result: Experiment) -> Readout:
    """All that is shown of an experiment."""
    design, table, files = result.design, result.frame, list(result.scan.inputs)
    is_capped = pl.col("note").str.contains(CAPPED, literal=True)
    return Readout(
        table,
        design.across,
        list(design.selection.by),
        baseline=design.baseline,
        mass=design.mass,
        proportions=[name for name, moments in result.scan.moments.items() if moments.is_binary],
        doubts=table.select(pl.when(is_capped).then(pl.lit(CAPPED))).to_series(),
        title=f"Experiment: {files[0].name}" if len(files) == 1 else "Experiment",
        warnings=list(_warnings(result)),
        rule=_rule(design, table["prob_beats_baseline"].count()),
        facts=list(_facts(result)),
    )


def write_report(result: Experiment, path: PathLike) -> None:
    """Write the report, but not over the log or a saved fit."""
    from raiffa.display.pages import report
    from raiffa.saving.saved import refuse_to_replace_a_fit

    refuse_to_overwrite(path, result.scan.inputs)
    refuse_to_replace_a_fit(path)
    write(path, report(readout_of(result), _call(result)))


def _warnings(result: Experiment) -> Iterator[str]:
    design, split = result.design, result.split
    if split is not None and split.is_mismatched:
        shares = [f"{share:.1%}" for share in split.counts / split.counts.sum()]
        found = [f"{arm} has {share}" for arm, share in zip(split.arms, shares, strict=True)]
        yield (
            f"Of the units, {figures.listed(found, _MOST_NAMED)}, which chance cannot explain if "
            f"the split is {_intended(split)} ({_pvalue(split)}). Units are being lost or "
            "misassigned, and that biases every metric."
            + " If the arms were meant to differ in size, give the split."
            * (design.split is None)
        )
    crossed = result.n_crossed / (result.n_crossed + result.scan.assignments.sum())
    if crossed > _FEW_CROSSED:
        yield (
            f"{crossed:.1%} of the units were seen in more than one arm, and are left out. That "
            "may bias the results: check that the unit is what was randomised."
        )
    if (unassigned := result.n_unassigned / result.rows.read) > _FEW_UNASSIGNED:
        advice = f" If just some of a unit's rows record it, take only({design.across}) as the arm."
        is_possible = bool(design.selection.unit) and design.across.isidentifier()
        yield f"{unassigned:.1%} of the rows have no arm, and are left out." + advice * is_possible


def _rule(design: Design, comparisons: int) -> str:
    chance = percent(1 - design.mass)
    if design.final:
        rule = (
            f"This is the one planned look, so the {percent(design.mass)} intervals decide. With "
            f"no real effect, {chance} of comparisons get a verdict by chance."
        )
    else:
        rule = (
            "Verdicts are safe to read every day, so they need more evidence than an interval "
            f"that excludes 0. With no real effect, at most {chance} of comparisons ever get one."
        )
    if (expected := comparisons * (1 - design.mass)) >= 1:
        rule += f" That is about {expected:,.0f} of these {comparisons:,}."
    return rule + " Lifts are shrunk across the segments." * design.shrink


def _facts(result: Experiment) -> Iterator[tuple[str, str]]:
    design, split, (_, where, unit) = result.design, result.split, result.design.selection
    for position, (name, metric) in enumerate(design.metrics.items()):
        prior = f"; prior on the log lift {design.priors[name]!r}" if name in design.priors else ""
        named = f"{name}: " * (name != metric.default_name)
        yield "" if position else "metrics", named + _definition(metric) + prior
    units = f"{result.scan.assignments.sum():,.0f}"
    units += f" by {', '.join(unit)}" if unit else ", one for each row"
    crossed = f"; left out: {result.n_crossed:,} seen in more than one arm"
    yield "units", units + crossed * bool(result.n_crossed)
    if design.strata:
        yield "strata", ", ".join(design.strata)
    if split is None:
        yield "split", "not checked, since strata may differ in it and none was given"
    else:
        finding = "contradicted" if split.is_mismatched else "as intended"
        yield "split", f"{_intended(split)}, {finding} ({_pvalue(split)})"
    if where is not None:
        yield "filter", where
    unassigned = {"no arm": result.n_unassigned} if result.n_unassigned else {}
    yield "rows", account_of(result.rows._replace(left_out={**result.rows.left_out, **unassigned}))


def _definition(metric: Metric) -> str:
    """A metric in words.

    >>> _definition(Metric("sum(ms)", per="count()", best="lowest", guardrail=0.02))
    'sum(ms) per count(), safe if it rises by under 2%'
    """
    parts = [metric.default_name]
    if metric.covariates:
        parts.append(f"adjusted for {figures.listed(metric.covariates, len(metric.covariates))}")
    if metric.guardrail is not None:
        change = "falls" if metric.sign > 0 else "rises"
        parts.append(f"safe if it {change} by under {percent(metric.guardrail)}")
    elif metric.sign < 0:
        parts.append("lower is better")
    return ", ".join(parts)


def _intended(split: Split) -> str:
    if (split.intended == split.intended[0]).all():
        return "equal"
    shares = zip(split.intended, split.arms, strict=True)
    return figures.listed([f"{100 * share:.3g}% {arm}" for share, arm in shares], _MOST_NAMED)


def _pvalue(split: Split) -> str:
    return "p < 1e-10" if split.pvalue < 1e-10 else f"p = {split.pvalue:.2g}"


def _call(result: Experiment) -> str:
    """The call that gives this result, less the arguments that are at their defaults."""
    design, (by, where, unit) = result.design, result.design.selection
    files = [_file(os.path.relpath(path), given) for path, given in result.scan.inputs.items()]
    metrics = "".join(f"\n        {name!r}: rf.{m!r}," for name, m in design.metrics.items())
    priors = ", ".join(f"{name!r}: rf.{prior!r}" for name, prior in design.priors.items())
    options = {
        "by": list(by) if all(name == text for name, text in by.items()) else by,
        "strata": design.strata,
        "split": design.split,
        "where": where,
        "shrink": design.shrink,
        "final": design.final,
        "mass": design.mass != 0.95 and design.mass,
    }
    arguments = [
        f"[{', '.join(files)}]" if len(files) > 1 else "".join(files) or "data",
        f"across={design.across!r}, baseline={design.baseline!r}, unit={list(unit) or None}",
        f"metrics={{{metrics}\n    }}",
        *(f"{name}={value!r}" for name, value in options.items() if value),
        *[f"prior={{{priors}}}"] * bool(priors),
    ]
    return "rf.experiment(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def _file(path: str, options: Mapping[str, object]) -> str:
    given = "".join(f", {name}={value!r}" for name, value in options.items())
    return f"rf.File({path!r}{given})" if given else repr(path)
