"""What a comparison decides, in plain sentences: a `headline`, and the `findings` behind it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from raiffa.display import formatting
from raiffa.display.formatting import percent
from raiffa.display.readout import ENDS, Readout

NO_ANSWER = "There is no answer yet: the groups need more data, or a proper prior."

# The verb for each verdict, in the singular and the plural, with the good verdicts first.
_VERBS = {
    "better": ("beats {baseline}", "beat {baseline}"),
    "safe": ("is safe", "are safe"),
    "worse": ("is worse than {baseline}", "are worse than {baseline}"),
    "harmed": ("does harm", "do harm"),
}
_IS_DECIDED = pl.col("verdict").is_in(list(_VERBS))
# The words of a name that ends in something unwanted, or in a measure of it.
_HARM = re.compile(
    r"\b((error|crash|fail(ure)?|defect|incident|accident|complaint|bounce|churn|refund|delay|cost"
    "|cancel(lation)?|unsubscribe|abandon(ment)?|death|infection|relapse|readmission|complication)"
    "(e?s|e?d|led)?|latency|(load|response) (time|ms)|mortality|died|fraud|adverse)"
    r"( (rate|count|events?|ms|pct|percent))*( per .*)?$"
)
_NEGATION = re.compile(r"(?i)(\b|_)(no|non|not|without|net|minus|excluding)(\b|_)| - |== ?0|!=|<")
_BEST_LOWEST = "best='lowest' (--best lowest)"
_GOOD = ("better", "safe")
_MOST_NAMED, _MOST_SENTENCES = 6, 4
# Up to this many verdicts each get a finding with its figures. Beyond it, they are listed by name.
_MOST_DETAILED, _MOST_LISTED = 8, 1000
# Undecided comparisons get a finding only if the whole readout has at most this many.
_MOST_UNDECIDED = 3


class Finding(NamedTuple):
    """A sentence, and the verdict that it tells of."""

    verdict: str
    text: str


def headline(readout: Readout) -> str:
    """The decision. It holds no claim that a check has undermined."""
    return " ".join([_decision(readout), *_direction_in_doubt(readout)])


def _decision(readout: Readout) -> str:
    """The sentences of the headline that tell of the verdicts."""
    if readout.is_invalid:
        return "Do not act on these results: the arms' sizes contradict the intended split."
    if readout.baseline is None:
        return _leader(readout, readout.rows.drop_nulls("prob_best"))
    if readout.overall is not None:
        overall = f"Overall: {_decision(readout.overall)}"
        return " ".join([overall, *_verdicts(readout), *_in_doubt(readout)])
    if readout.rows["prob_beats_baseline"].count() == 0:
        return _no_answer(readout)
    is_any_decided = readout.rows.filter(_IS_DECIDED).height > 0
    sentences = _verdicts(readout) if is_any_decided else _no_difference(readout)
    return " ".join([*sentences, *_in_doubt(readout), *_undecided_guardrails(readout)])


def _direction_in_doubt(readout: Readout) -> Iterator[str]:
    """A sentence for the verdicts that took more of a harm as better."""
    wholes = [readout] if readout.overall is None else [readout.overall, readout]
    rows = pl.concat(each.rows["metric", "verdict"] for each in wholes)
    decided = dict.fromkeys(rows.filter(_IS_DECIDED)["metric"])
    if names := [name for name in decided if name not in readout.minimised and _is_harm(name)]:
        option = "Metric(..., best='lowest')" if readout.is_experiment else _BEST_LOWEST
        yield (
            f"For {formatting.listed(names, _MOST_NAMED)}, higher was taken as better. If lower "
            f"is better, give {option}."
        )


def _is_harm(metric: str) -> bool:
    """Whether the name is that of something unwanted.

    >>> [_is_harm(name) for name in ("errorRate", "sum(load_ms)", "crashes / sessions")]
    [True, True, True]
    >>> [_is_harm(name) for name in ("error-free sessions", "cost savings", "revenue - cost")]
    [False, False, False]
    """
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", metric.replace("/", " per "))
    return bool(_HARM.search(" ".join(words).lower())) and not _NEGATION.search(metric)


def _no_answer(readout: Readout) -> str:
    """Why nothing was compared. Only `compare` gets the advice to take a prior."""
    reasons = readout.rows["note"].drop_nulls().unique()
    if not readout.is_experiment:
        return NO_ANSWER
    return f"There is no answer: {reasons[0] if len(reasons) == 1 else 'the notes say why'}."


def _unlike_overall(readout: Readout) -> pl.DataFrame:
    """The rows, less those of segments that only repeat the overall verdict."""
    if readout.overall is None:
        return readout.rows
    same = ["metric", "arm", "verdict"]
    return readout.rows.join(readout.overall.rows, on=same, how="anti", maintain_order="left")


def _verdicts(readout: Readout) -> list[str]:
    """Sentences for the firm verdicts."""
    firm = _unlike_overall(readout).filter(_IS_DECIDED, pl.col("doubt").is_null())
    sentences = list(_verdicts_by_arm(readout, firm))
    if len(sentences) > _MOST_SENTENCES:
        sentences = list(_verdicts_counted(readout, firm))
    elif sentences and readout.keys:
        subject = f", on {readout.metrics[0]}" if len(readout.metrics) == 1 else ""
        sentences[0] = f"By {' and '.join(readout.keys)}{subject}: {sentences[0]}"
    return sentences


def _no_difference(readout: Readout) -> list[str]:
    """The sentence for a readout with no verdict, about the metrics of which it can be said.

    A guardrail may be undecided where the arms clearly differ, and so may a row in doubt.
    """
    rows = readout.rows.drop_nulls("prob_beats_baseline")
    rows = rows.filter(~_is_guardrail(readout), pl.col("doubt").is_null())
    if rows.is_empty():
        return []
    rivals = _arms(readout, rows, "or")
    opening = "No segment by itself shows a clear" if readout.keys else "No clear"
    baseline, is_one = readout.baseline_in_words, rows["arm"].n_unique() == 1
    between = f"{rivals} and {baseline}" if is_one else f"{baseline} and {rivals}"
    return [f"{opening} difference in {_metrics(rows, 'or')} between {between}."]


def _in_doubt(readout: Readout) -> Iterator[str]:
    """A sentence for the rows on which a check casts doubt, whether or not they have a verdict."""
    rows = _unlike_overall(readout).drop_nulls("doubt")
    is_undecided = (pl.col("verdict") == "undecided") & (readout.overall is None)
    if (rows := rows.filter(_IS_DECIDED | is_undecided)).height:
        whom = f"{_arms(readout, rows)} on {_metrics(rows)}{_in_some_segments(readout)}"
        yield f"There is no firm verdict for {whom}, as a check casts doubt on the figures."


def _undecided_guardrails(readout: Readout) -> Iterator[str]:
    """A sentence for each undecided guardrail, since silence would suggest that it is safe."""
    rows = readout.rows.filter(_is_guardrail(readout), verdict="undecided")
    for part in rows.partition_by("metric"):
        verb = "are" if part["arm"].n_unique() > 1 else "is"
        where = f"{_metrics(part)}{_in_some_segments(readout)}"
        yield f"{_arms(readout, part)} {verb} not shown to be safe on {where}."


def findings(readout: Readout) -> list[Finding]:
    """What the headline rests on, with every arm that is worse, and the bad news first."""
    if readout.is_invalid:
        return []
    overall = [] if readout.overall is None else findings(readout.overall)
    return [*overall, *_own_findings(readout)]


def _own_findings(readout: Readout) -> list[Finding]:
    """The findings of a readout's segments, or of the readout itself if it has none."""
    rows = _unlike_overall(readout).drop_nulls(["change", "verdict"])
    is_shown = _IS_DECIDED
    if readout.overall is None and rows.height <= _MOST_UNDECIDED:
        is_shown |= pl.col("doubt").is_null()
    order = pl.col("verdict").replace_strict({"harmed": 0, "worse": 0, "undecided": 2}, default=1)
    shown = rows.filter(is_shown).sort(order, maintain_order=True)
    if shown.height <= _MOST_DETAILED:
        return [_detailed(readout, shown[row]) for row in range(shown.height)]
    shown = shown.with_columns(is_doubted=pl.col("doubt").is_not_null())
    return [
        _by_name(readout, rows) for rows in shown.partition_by("verdict", "metric", "is_doubted")
    ]


def _by_name(readout: Readout, rows: pl.DataFrame) -> Finding:
    """One finding that lists all the arms and segments with the same verdict on one metric."""
    verdict, metric, is_doubted = rows["verdict", "metric", "is_doubted"].row(0)
    names = [_subject(readout, arm, row) for arm, row in rows[:_MOST_LISTED]["arm", "row"].rows()]
    if rows.height > len(names):
        names.append(f"{rows.height - len(names):,} more")
    label = f"{verdict.capitalize()} on {metric}{', but in doubt' if is_doubted else ''}"
    return Finding("doubted" if is_doubted else verdict, f"{label}: {formatting.listed(names)}.")


def _detailed(readout: Readout, row: pl.DataFrame) -> Finding:
    """The finding for one row, with its estimate and interval unless it is in doubt."""
    verdict, metric, doubt, is_lift = row["verdict", "metric", "doubt", "is_lift"].row(0)
    subject, baseline = _subject(readout, *row["arm", "row"].row(0)), readout.baseline_in_words
    if doubt is not None:
        claim = f'{subject} would be "{verdict}" against {baseline} on {metric}'
        return Finding("doubted", f"In doubt: {claim}. The note says: {doubt}.")
    estimates = row[["change" + end for end in ENDS]].row(0)
    median, lower, upper = formatting.changes(
        estimates, is_lift=is_lift, is_proportion=metric in readout.proportions
    )
    change = f"{subject} changes {metric} by {median} against {baseline}"
    if verdict == "undecided":
        change = f"the best estimate for {subject} on {metric} is {median} against {baseline}"
    interval = f"{percent(readout.mass)} interval {lower} to {upper}"
    goal = f"; {readout.goals[metric]}" if metric in readout.goals else ""
    return Finding(verdict, f"{verdict.capitalize()}: {change} ({interval}{goal}).")


def _subject(readout: Readout, arm: int, row: int) -> str:
    """An arm's name, and its segment's if there are segments."""
    name = readout.arm_in_words(arm)
    return f"{name} ({readout.segment_name(row)})" if readout.keys else name


def _verdicts_by_arm(readout: Readout, decided: pl.DataFrame) -> Iterator[str]:
    """A sentence for each set of arms that have the same verdicts."""
    arms_by_outcome: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for arm, by_verdict in _outcomes(readout, decided).items():
        outcome = tuple(
            (verdict, formatting.listed(by_verdict[verdict], _MOST_NAMED))
            for verdict in _VERBS
            if verdict in by_verdict
        )
        arms_by_outcome.setdefault(outcome, []).append(readout.arm_in_words(arm))

    def has_no_good_news(outcome: tuple[tuple[str, str], ...]) -> bool:
        return all(verdict not in _GOOD for verdict, _ in outcome)

    for outcome in sorted(arms_by_outcome, key=has_no_good_news):
        arms = arms_by_outcome[outcome]
        good: list[str] = []
        bad: list[str] = []
        for verdict, where in outcome:
            (good if verdict in _GOOD else bad).append(
                f"{_verb(readout, verdict, len(arms))} {where}"
            )
        clauses = ", but ".join(", and ".join(each) for each in (good, bad) if each)
        yield f"{formatting.listed(arms, _MOST_NAMED)} {clauses}."


def _outcomes(readout: Readout, decided: pl.DataFrame) -> dict[int, dict[str, list[str]]]:
    """By arm and verdict, where it has that verdict, as in "on revenue in 2 of 5 segments"."""
    tallies = decided.group_by("arm", "verdict", "metric", maintain_order=True).len()
    segments = readout.rows["segment"].n_unique()
    outcomes: dict[int, dict[str, list[str]]] = {}
    for arm, verdict, metric, count in tallies.sort("arm", maintain_order=True).iter_rows():
        where = f"on {metric}"
        if readout.keys:
            share = f"in {count:,} of {segments:,} segments"
            where = share if len(readout.metrics) == 1 else f"{where} {share}"
        outcomes.setdefault(arm, {}).setdefault(verdict, []).append(where)
    return outcomes


def _verb(readout: Readout, verdict: str, arms: int) -> str:
    """What is said of so many arms that have this verdict."""
    singular, plural = _VERBS[verdict]
    return (plural if arms > 1 else singular).format(baseline=readout.baseline_in_words)


def _verdicts_counted(readout: Readout, decided: pl.DataFrame) -> Iterator[str]:
    """A sentence for each verdict, where the arms are too varied to have one each."""
    for verdict in _VERBS:
        if (rows := decided.filter(verdict=verdict)).height:
            verb = _verb(readout, verdict, rows["arm"].n_unique())
            what = _metrics(rows) if rows["metric"].n_unique() == 1 else "some metrics"
            yield f"{_arms(readout, rows)} {verb} on {what}{_in_some_segments(readout)}."


def _leader(readout: Readout, ranked: pl.DataFrame) -> str:
    """Without a baseline: which arm is the best, if any is clearly so."""
    if ranked.is_empty():
        return NO_ANSWER
    criterion = f"the {'lowest' if readout.minimised else 'highest'} {_metrics(ranked)}"
    ranked = ranked.sort("prob_best", descending=True, maintain_order=True)
    if (segments := ranked["segment"].n_unique()) > 1:
        clear = ranked.filter(pl.col("doubt").is_null(), verdict="best")["arm"]
        wins = clear.value_counts().sort("count", "arm", descending=[True, False])
        tally = ", ".join(
            f"{readout.arm_in_words(a)} in {n:,}" for a, n in wins[:_MOST_NAMED].rows()
        )
        return (
            f"In {len(clear):,} of {segments:,} segments, one {readout.across} is at least "
            f"{percent(readout.mass)} likely to have {criterion}{': ' if tally else ''}{tally}."
        )
    arm, row, chance, verdict, doubt = ranked["arm", "row", "prob_best", "verdict", "doubt"].row(0)
    leader = _subject(readout, arm, row)
    if doubt is not None:
        return f"There is no clear winner. {leader} leads, but a check casts doubt on that."
    odds = formatting.chance(chance).replace(">", "over ").replace("<", "under ")
    unclear = "There is no clear winner. " if verdict is None else ""
    return f"{unclear}The chance that {leader} has {criterion} is {odds}."


def _is_guardrail(readout: Readout) -> pl.Expr:
    return pl.col("metric").is_in(list(readout.guardrails))


def _in_some_segments(readout: Readout) -> str:
    return " in some segments" if readout.keys else ""


def _arms(readout: Readout, rows: pl.DataFrame, conjunction: str = "and") -> str:
    names = [readout.arm_in_words(arm) for arm in rows["arm"].unique().sort()]
    return formatting.listed(names, _MOST_NAMED, conjunction)


def _metrics(rows: pl.DataFrame, conjunction: str = "and") -> str:
    names = rows["metric"].unique(maintain_order=True).to_list()
    return formatting.listed(names, _MOST_NAMED, conjunction)
