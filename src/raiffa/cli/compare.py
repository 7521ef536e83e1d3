"""`raiffa compare`."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter

from raiffa.cli.inputs import Columns, Model, Paths, Reading, given_prior
from raiffa.cli.outputs import Illustrated, Target
from raiffa.errors import InputError

Choice = Parameter(group=Group("Comparison", sort_key=0))


def compare(
    paths: Paths,
    /,
    *,
    across: Annotated[str | None, Choice, Parameter(metavar="COLUMN")] = None,
    baseline: Annotated[str | None, Choice, Parameter(metavar="ARM")] = None,
    best: Annotated[Literal["highest", "lowest"], Choice] = "highest",
    on: Annotated[str | None, Choice, Parameter(metavar="PARAMETER")] = None,
    mass: Annotated[float, Choice] = 0.95,
    trust_model: Annotated[bool, Choice] = False,
    metric: Annotated[str | None, Choice, Parameter(metavar="NAME")] = None,
    model: Model = Model(),
    columns: Columns = Columns(),
    reading: Reading = Reading(),
    output: Illustrated = Illustrated(),
    save: Target = None,
    force: bool = False,
) -> None:
    """Rank the arms of an experiment, within each segment.

    Example: `raiffa compare visits.csv --model Bernoulli --values bought --across variant`

    Args:
        paths: Files as `raiffa fit` takes them, or one saved fit.
        across: The key whose values are the arms. The keys of --by make the segments.
        baseline: The arm to set the others against, for their difference and lift.
        best: Which end wins.
        on: The parameter to compare. By default, the expected value of one observation.
        mass: The probability within each interval.
        trust_model: Give the model's exact answer even where the rows contradict it.
        metric: What to call the quantity in the output for people. By default, as --values does.
        save: Also save the fit here.
        force: Count files that repeat one another, and let --save replace any file but an input.
    """
    from raiffa.display.views import View
    from raiffa.saving import saved

    with reading.open(paths) as files:
        output.guard(files, save)
        if not any(saved.is_saved_fit(file.path) for file in files):
            if across is None:
                raise InputError("name the column of the arms, with --across")
            fit = model.fit(files, columns, [across], force)
        elif len(files) > 1 or (model, columns) != (Model(prior=model.prior), Columns()):
            raise InputError("a saved fit comes alone, and has its model: only --prior can change")
        else:
            fit = saved.load(files[0])
            fit = fit if model.prior is None else fit.with_prior(given_prior(model.prior))
        view = View(
            fit,
            across=across,
            baseline=baseline,
            best=best,
            on=on,
            mass=mass,
            trust_model=trust_model,
            metric=metric,
        )
        output.present(view, save, force)
