"""`raiffa update`."""

from collections.abc import Sequence

from raiffa.cli.inputs import Columns, Paths, Reading
from raiffa.cli.outputs import Summary, Target
from raiffa.cli.progress import progress
from raiffa.errors import DataError, InputError
from raiffa.files.fingerprints import fingerprint, grown_from
from raiffa.files.sources import Local, on_disk
from raiffa.files.writing import locked, refuse_to_overwrite


def update(
    state: str,
    paths: Paths,
    /,
    *,
    discount: float = 1.0,
    force: bool = False,
    columns: Columns = Columns(),
    reading: Reading = Reading(),
    summary: Summary = Summary(),
    save: Target = None,
) -> None:
    """Fold new data into a saved fit, which remembers its model and its columns.

    Example: `raiffa update state.parquet today.csv --discount 0.9`

    Args:
        state: The saved fit. It is replaced whole, or not at all.
        paths: The new files.
        discount: First multiply the weight of the earlier rows by this, which is at most 1.
        force: Count a file even if the fit has already absorbed its content, or the start of it.
        save: Save the new fit here, and leave the old one as it is.
    """
    from raiffa.saving.saved import load

    target = save or state
    with reading.open(paths) as files:
        saved = _the_file(state)
        summary.guard(files, save)
        summary.guard([saved])
        refuse_to_overwrite(target, [file.path for file in files])
        with locked(target):
            old = load(state).discount(discount)
            arguments = columns.arguments(files[0], old.provenance.columns.get("values"))
            with progress():
                if not force:
                    _refuse_absorbed(files, old.provenance.sources, state)
                new = old.update(data=files, **arguments)
            summary.show(new, target)


def _the_file(state: str) -> Local:
    found = on_disk(state)
    if [file.name for file in found] != [state]:
        raise InputError(f"the saved fit to update must be one file, named in full, not {state}")
    return found[0]


def _refuse_absorbed(files: Sequence[Local], absorbed: Sequence[str], state: str) -> None:
    holders = dict.fromkeys(absorbed, f"{state} has already absorbed")
    for file in files:
        if (content := fingerprint(file)) in holders:
            raise DataError(
                f"{holders[content]} the content of {file.name}, and counting it twice would "
                "narrow every interval. If the rows really are new, add --force"
            )
        if start := grown_from(file, holders):
            raise DataError(
                f"{holders[start]} the start of {file.name}, which would count twice. Give only "
                "the header and the rows added since, or if all the rows are new, add --force"
            )
        holders[content] = f"{file.name} has"
