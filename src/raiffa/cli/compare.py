"""`raiffa compare`."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter

from raiffa.cli.inputs import Columns, FileOptions, Model, Paths, given_prior
from raiffa.cli.outputs import IllustratedOutput, Target
from raiffa.errors import InputError

_COMPARISON = Parameter(group=Group("Comparison", sort_key=0))


def compare(
    paths: Paths,
    /,
    *,
    across: Annotated[str | None, _COMPARISON, Parameter(metavar="COLUMN")] = None,
    baseline: Annotated[str | None, _COMPARISON, Parameter(metavar="ARM")] = None,
    best: Annotated[Literal["highest", "lowest"], _COMPARISON] = "highest",
    on: Annotated[str | None, _COMPARISON, Parameter(metavar="PARAMETER")] = None,
    mass: Annotated[float, _COMPARISON] = 0.95,
    trust_model: Annotated[bool, _COMPARISON] = False,
    metric: Annotated[str | None, _COMPARISON, Parameter(metavar="NAME")] = None,
    model: Model = Model(),
    columns: Columns = Columns(),
    reading: FileOptions = FileOptions(),
    output: IllustratedOutput = IllustratedOutput(),
    save: Target = None,
    force: bool = False,
) -> None:
    """Find which group is best under a model, and by how much.

    For a table of totals: `raiffa compare ads.csv --model Binomial --values conversions
    --trials visitors --across variant --baseline A`

    For an event log with several rows a user, use `raiffa experiment`.

    Args:
        paths: CSV, TSV, Parquet, JSON Lines or xlsx files, globs, - for standard input, or one
            saved fit.
        across: The column that names the arms. With --by, they are compared within each segment.
        baseline: The arm to compare the others with, which gives their lifts and verdicts.
        best: Whether the highest or the lowest value is wanted.
        on: The parameter or formula to compare. By default, the mean of one observation.
        mass: The probability within each interval.
        trust_model: Give the model's exact answer even where the rows contradict it.
        metric: A name for what is compared, to use in the readout, the plot and the report.
        save: Also save the fit here.
        force: Read files even if one is a copy of another, and let --save replace any file that
            is not an input.
    """
    from raiffa.display.views import View
    from raiffa.saving import saved

    with reading.open(paths) as files:
        output.guard(files, save)
        if not any(saved.is_saved_fit(file.path) for file in files):
            if across is None:
                raise InputError("name the column of the arms, with --across")
            fit = model.fit(files, columns, [across], force=force)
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
        output.present(view, save, force=force)
