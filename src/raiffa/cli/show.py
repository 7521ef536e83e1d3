"""`raiffa show`."""

from raiffa.cli.inputs import given_prior
from raiffa.cli.outputs import SummaryOutput
from raiffa.files.sources import on_disk


def show(
    state: str, /, *, prior: str | None = None, summary: SummaryOutput = SummaryOutput()
) -> None:
    """Summarise a saved fit.

    Args:
        state: The file that `--save` wrote.
        prior: Show the same rows under this prior. The file is not changed.
    """
    from raiffa.saving.saved import load

    summary.guard(on_disk(state))
    fit = load(state)
    summary.show(fit if prior is None else fit.with_prior(given_prior(prior)))
