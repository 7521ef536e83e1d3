"""`raiffa update`."""

from raiffa.cli.inputs import Columns, FileOptions, Paths
from raiffa.cli.outputs import SummaryOutput, Target
from raiffa.errors import InputError
from raiffa.files.sources import LocalFile, on_disk, with_defaults
from raiffa.files.writing import locked, refuse_to_overwrite
from raiffa.sufficient.selection import key_names


def update(
    state: str,
    paths: Paths,
    /,
    *,
    discount: float = 1.0,
    force: bool = False,
    columns: Columns = Columns(),
    reading: FileOptions = FileOptions(),
    summary: SummaryOutput = SummaryOutput(),
    save: Target = None,
) -> None:
    """Add new data to a saved fit, which remembers its model and how its rows were read.

    Example: `raiffa update state.parquet today.csv --discount 0.9`

    Args:
        state: The saved fit. It is replaced whole, or not at all.
        paths: The new files.
        discount: Let the earlier rows fade: multiply their weight by this, which is at most 1.
        force: Update even if rows may count twice or lack a column that earlier rows had, and let
            --save replace a fit of other rows.
        save: Save the new fit here, and leave the old one as it is.
    """
    from raiffa.saving.saved import load

    target = save or state
    with reading.open(paths) as files:
        saved = _saved_file(state)
        summary.guard([saved])
        summary.guard(files, save)
        refuse_to_overwrite(target, [file.path for file in files])
        with locked(target):
            old = load(state).discount(discount)
            earlier = old.provenance.reading
            first = on_disk(with_defaults(files[0], earlier.defaults))[0]
            arguments = columns.arguments(first, earlier.columns.get("values"))
            # These two are passed by name, since their types differ from the companions'.
            arguments.pop("where", None)
            unit = key_names(arguments.pop("unit", None)) or None
            new = old.update(data=files, where=columns.where, unit=unit, force=force, **arguments)
            summary.show(new, target, force=force)


def _saved_file(state: str) -> LocalFile:
    """The saved fit to update, which must not be a glob or a stream."""
    found = on_disk(state)
    if [file.name for file in found] != [state]:
        raise InputError(f"the saved fit to update must be one file, named in full, not {state}")
    return found[0]
