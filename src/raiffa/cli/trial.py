"""`raiffa trial`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import Group, Parameter

from raiffa.cli.outputs import Output, Target, ending_of, guard_picture, guard_targets
from raiffa.errors import InputError
from raiffa.files.writing import drafted

if TYPE_CHECKING:
    import polars as pl

    from raiffa.decisions.trial import Trial

_Part = TypeVar("_Part")

_MOST_RESIZINGS = 40

DESIGN, QUESTION = Group("Design", sort_key=0), Group("Question", sort_key=1)
Design, Question = Parameter(group=DESIGN), Parameter(group=QUESTION)
Rules = Annotated[
    Sequence[str], Parameter(group=DESIGN, metavar="RULE", json_list=False, show_default=False)
]
Cases = Annotated[
    Sequence[str],
    Parameter(
        group=QUESTION,
        metavar="T[,C]",
        json_list=False,
        show_default=False,
        allow_leading_hyphen=True,
    ),
]


def trial(
    *,
    model: Annotated[str, Design],
    treatment: Annotated[str, Design, Parameter(metavar="ARM")],
    control: Annotated[str | None, Design, Parameter(metavar="ARM")] = None,
    success: Rules,
    futility: Rules = (),
    assume: Cases = (),
    power: Annotated[float | None, Question] = None,
    calibrate: Annotated[float | None, Question, Parameter(metavar="LEVEL")] = None,
    stopping_rules: Annotated[bool, Question, Parameter(show_default=False)] = False,
    output: Output = Output(),
    plot: Target = None,
) -> None:
    """Give a trial's chance of stopping at each look, its power and its expected size.

    Example: `raiffa trial --model Bernoulli --treatment "Arm(n=[15, 30])"
    --success "Rule(margin=0.2, probability=0.95)" --assume 0.2 --assume 0.4`

    Args:
        model: Bernoulli, Poisson or "Normal(sd=2)".
        treatment: The arm, as in Python: "Arm(n=[20, 40], prior=Beta(1, 1))".
        control: The other arm, if there is one.
        success: A rule, such as "Rule(probability=0.975)". Repeat it for several. All must hold.
        futility: Likewise, or "Predictive(below=0.05)".
        assume: The treatment's true parameter and then the control's, as numbers or distributions:
            "0.5, 0.25" or "log(0.7)". Repeat it for several cases. By default, the arms' priors.
        power: Resize the trial to reach this power, in the last case of --assume.
        calibrate: Tune the first rule to this type I error, in the first case of --assume. With
            --power, the trial meets both.
        stopping_rules: List the outcomes that stop the trial, in place of the chances.
        plot: Also draw the design here, as .png, .svg or .pdf.
    """
    from raiffa.decisions.trial import Arm, Predictive, Rule, Trial
    from raiffa.saving.vocabulary import read_likelihood

    output.guard([])
    guard_targets([], output.output, plot)
    guard_picture(plot)
    futility_rules: list[type[Rule | Predictive]] = [Rule, Predictive]
    design = Trial(
        read_likelihood(model),
        treatment=_read("--treatment", treatment, [Arm]),
        control=None if control is None else _read("--control", control, [Arm]),
        success=[_read("--success", text, [Rule]) for text in success],
        futility=[_read("--futility", text, futility_rules) for text in futility],
    )
    cases = [_assumptions(text, design) for text in assume] or [{}]
    needs_assumptions = not stopping_rules or calibrate is not None or power is not None
    has_priors = all(arm.prior is not None for arm in (design.treatment, design.control) if arm)
    if needs_assumptions and not (assume or has_priors):
        raise InputError("say what is assumed of each arm, with --assume, or give each a prior")
    if calibrate is not None:
        _require_null_case(design, cases[0])
    design = _tuned(design, cases, calibrate, power)

    controls = [float(c) for case in cases if isinstance(c := case.get("control"), int | float)]
    if not stopping_rules:
        table = _chances(design, cases)
    elif design.control is not None and not controls:
        raise InputError(
            "the stopping rules depend on the control: give a number for it in --assume"
        )
    else:
        table = design.stopping_rules(control=controls[0] if controls else None)
    drafts = []
    if plot is not None:
        from raiffa.display import canvas, trials

        shown = sorted(set(controls)) or None
        picture = canvas.picture(
            lambda page: trials.plot_trial(design, page, shown), ending_of(plot)
        )
        drafts.append(drafted(plot, picture))
    output.write(table, heading=list(_heading(design)), drafts=drafts)


def _read(flag: str, text: str, kinds: Sequence[type[_Part]]) -> _Part:
    """The arm or the rule that a flag's text describes."""
    from raiffa.saving.vocabulary import read_prior

    part = read_prior(text, {kind.__name__: kind for kind in kinds})
    for kind in kinds:
        if isinstance(part, kind):
            return part
    wanted = " or ".join(f"{kind.__name__}(...)" for kind in kinds)
    raise InputError(f"{flag} takes {wanted}, not {text[:60]!r}")


def _assumptions(text: str, design: "Trial") -> dict[str, object]:
    """One case of --assume, as the keywords `treatment` and `control`."""
    from raiffa.saving.vocabulary import read_prior

    given = read_prior(text, {"log": math.log})
    truths = given if isinstance(given, tuple) else (given,)
    needs_control = design.control is not None and any(design.control.sizes)
    if not 1 + needs_control <= len(truths) <= 1 + (design.control is not None):
        wanted = "and the control's, such as 0.5,0.25" if design.control else "alone for one arm"
        raise InputError(f"--assume takes the treatment's parameter {wanted}, not {text!r}")
    return dict(zip(("treatment", "control"), truths, strict=False))


def _require_null_case(design: "Trial", case: dict[str, object]) -> None:
    """Refuse to call a success an error where the assumed parameters meet every rule's claim."""
    from raiffa.decisions.trial.boundary import threshold

    treatment, control = case.get("treatment"), case.get("control", None if design.control else 0)
    if not (isinstance(treatment, int | float) and isinstance(control, int | float)):
        return
    bounds = [(rule.sign, threshold(rule, float(control))) for rule in design.success]
    if all(sign * (treatment - at) > 0 and not math.isclose(treatment, at) for sign, at in bounds):
        raise InputError(
            "--calibrate sets the type I error in the first case of --assume, but the treatment "
            "works in that case. Put first one in which it does not, such as equal arms"
        )


def _tuned(
    design: "Trial", cases: Sequence[dict[str, object]], level: float | None, power: float | None
) -> "Trial":
    """The design, calibrated and resized as asked.

    Resizing moves the type I error, and calibrating again moves the power. So the two alternate,
    with the size rising, until both hold.
    """

    def calibrated(trial: "Trial") -> "Trial":
        return trial if level is None else trial.calibrate(level, **cases[0])

    tuned, n = calibrated(design), 0
    if power is None:
        return tuned
    treatment, control = cases[-1].get("treatment"), cases[-1].get("control")
    for _ in range(_MOST_RESIZINGS):
        planned = replace(design, success=tuned.success)
        n = max(n + 1, planned.sample_size(power, treatment=treatment, control=control))
        tuned = calibrated(design.resized(n))
        if tuned.prob_success(treatment=treatment, control=control) >= power:
            return tuned
    raise InputError(
        f"no size was found, up to {n:,}, at which the calibrated trial has a power of {power:g}: "
        "the last case of --assume should be one in which the treatment works"
    )


def _chances(design: "Trial", cases: Sequence[dict[str, object]]) -> "pl.DataFrame":
    """A row for each case and look. The last of a case has its chance of success and its size."""
    import polars as pl

    frames = []
    for case in cases:
        is_last = pl.col("look") == pl.len()
        frames.append(
            design.looks(**case).select(
                pl.lit(", ".join(map(str, case.values())) or "the priors").alias("assume"),
                pl.all(),
                total_success=pl.when(is_last).then(pl.sum("prob_success")),
                expected_n=pl.when(is_last).then(design.expected_n(**case)),
            )
        )
    return pl.concat(frames).drop([] if design.control else ["n_control"])


def _heading(design: "Trial") -> Iterator[tuple[str, str]]:
    """The design in words, to print above its table."""
    yield "model", repr(design.likelihood)
    for name, arm in (("treatment", design.treatment), ("control", design.control)):
        if arm is not None:
            prior = design.likelihood.reference_prior if arm.prior is None else arm.prior
            yield name, f"with the prior {prior}"
    yield from (("success", repr(rule)) for rule in design.success)
    yield from (("futility", repr(rule)) for rule in design.futility)
