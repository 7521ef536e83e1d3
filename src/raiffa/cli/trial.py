"""`raiffa trial`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import Group, Parameter

from raiffa.cli.outputs import Output, Target, ending_of, guard_picture, guard_targets
from raiffa.errors import InputError
from raiffa.files.writing import drafted

if TYPE_CHECKING:
    import polars as pl

    from raiffa.decisions.trial import Trial

_Part = TypeVar("_Part")

DESIGN, QUESTION = Group("Design", sort_key=0), Group("Question", sort_key=1)
Design, Question = Parameter(group=DESIGN), Parameter(group=QUESTION)
Rules = Annotated[Sequence[str], Parameter(group=DESIGN, metavar="RULE", json_list=False)]


def trial(
    *,
    model: Annotated[str, Design],
    treatment: Annotated[str, Design, Parameter(metavar="ARM")],
    control: Annotated[str | None, Design, Parameter(metavar="ARM")] = None,
    success: Rules,
    futility: Rules = (),
    assume: Annotated[Sequence[str], Question, Parameter(metavar="T[,C]", json_list=False)] = (),
    power: Annotated[float | None, Question] = None,
    calibrate: Annotated[float | None, Question, Parameter(metavar="LEVEL")] = None,
    stopping_rules: Annotated[bool, Question] = False,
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
            "0.5, 0.25". Repeat it for several cases. By default, the arms' priors.
        power: Resize the trial to reach this power, in the last case of --assume.
        calibrate: Tune the first rule to this type I error, in the first case of --assume.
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
    cases = [_assumptions(text) for text in assume] or [{}]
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
    from raiffa.saving.vocabulary import read_prior

    part = read_prior(text, {kind.__name__: kind for kind in kinds})
    for kind in kinds:
        if isinstance(part, kind):
            return part
    wanted = " or ".join(f"{kind.__name__}(...)" for kind in kinds)
    raise InputError(f"{flag} takes {wanted}, not {text[:60]!r}")


def _assumptions(text: str) -> dict[str, object]:
    from raiffa.saving.vocabulary import read_prior

    given = read_prior(text)
    truths = given if isinstance(given, tuple) else (given,)
    if not 1 <= len(truths) <= 2:
        raise InputError(
            f"--assume takes the treatment's parameter and the control's, not {text!r}"
        )
    return dict(zip(("treatment", "control"), truths, strict=False))


def _tuned(
    design: "Trial", cases: Sequence[dict[str, object]], level: float | None, power: float | None
) -> "Trial":
    """The design, calibrated and resized as asked. Resizing moves the level, which is reset."""
    if level is not None:
        design = design.calibrate(level, **cases[0])
    if power is None:
        return design
    treatment, control = cases[-1].get("treatment"), cases[-1].get("control")
    design = design.resized(design.sample_size(power, treatment=treatment, control=control))
    return design if level is None else design.calibrate(level, **cases[0])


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
    yield "model", repr(design.likelihood)
    yield from (("success", repr(rule)) for rule in design.success)
    yield from (("futility", repr(rule)) for rule in design.futility)
