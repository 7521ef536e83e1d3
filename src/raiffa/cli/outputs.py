"""The options that say what to write and where, shared by the commands.

`Output` writes a table, `IllustratedOutput` adds a plot and a report, and `SummaryOutput` adds the
options of a fit's summary.
"""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from raiffa.cli.progress import end_progress
from raiffa.errors import DataError, ImproperError, InputError, NoMaximumError
from raiffa.files.sources import LocalFile, local_path
from raiffa.files.writing import drafted, refuse_to_overwrite
from raiffa.inference import Fit

if TYPE_CHECKING:
    import polars as pl

    from raiffa.display.readout import Readout
    from raiffa.display.views import View

RESULTS = Group("Results", sort_key=4)
_ROWS_SHOWN = 60
_PICTURES = ("png", "svg", "pdf")
_PAGES = ("html", "htm", "")
# File endings that would mislead as the name of a saved fit.
_NOT_FITS = ("csv", "tsv", "json", "jsonl", "txt", "xls", "xlsx", "gz", "html", *_PICTURES)

# The command line that is running, for a report to quote.
ARGUMENTS: ContextVar[Sequence[str]] = ContextVar("ARGUMENTS")

Target = Annotated[str | None, Parameter(metavar="FILE", group=RESULTS)]


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class Output:
    format: Literal["table", "csv", "json", "parquet"] | None = None
    """A short table to read, or every row and column at full precision. The default follows the
    ending of --output, and is otherwise a table."""
    output: Target = None
    """Write the results to this file, in place of standard output."""

    @property
    def kind(self) -> str:
        """The format in use."""
        from raiffa.display.records import FORMATS

        ending = ending_of(self.output or "")
        if not self.format and ending not in (*FORMATS, "txt", ""):
            raise InputError(
                f"--output writes .{', .'.join(FORMATS)} and .txt, and {self.output} is none of "
                "them: use one of these endings, or give --format"
            )
        return self.format or (ending if ending in FORMATS else "table")

    @property
    def targets(self) -> list[str | None]:
        """The files to be written."""
        return [self.output]

    @property
    def _rows_shown(self) -> int | None:
        """The most rows of a table for people: in a file, all of them."""
        return None if self.output else _ROWS_SHOWN

    def guard(self, inputs: Sequence[LocalFile], save: str | None = None) -> None:
        """Before any work, refuse targets that would lose a file, or that are misnamed."""
        from raiffa.saving.saved import refuse_to_replace_a_fit

        guard_targets(inputs, *self.targets, save)
        for target in self.targets:
            if target not in (None, "-"):
                refuse_to_replace_a_fit(target)
        takes_only_text = sys.stdout.isatty() or not hasattr(sys.stdout, "buffer")
        if self.kind == "parquet" and self.output in (None, "-") and takes_only_text:
            raise InputError("Parquet is not for a terminal: name a file, with --output")
        if save is not None and ending_of(save) in _NOT_FITS:
            raise InputError(
                f"--save writes the fit as Parquet, so {save} would be misnamed: end it with "
                ".parquet. For the table of results, use --output"
            )

    def write(
        self,
        frame: "pl.DataFrame",
        keys: Collection[str] = (),
        heading: Iterable[tuple[str, str]] = (),
        drafts: Iterable[AbstractContextManager[None]] = (),
        preface: str = "",
    ) -> None:
        """Write a table of results, and put the files of `drafts` in place as `emit` describes.

        In a table for people, the `heading` and the `preface` come first. In any other format, the
        heading goes to standard error.
        """
        from raiffa.display import records, terminal
        from raiffa.display.formatting import printable

        title = "".join(f"{label:<10}{printable(text)}\n" for label, text in heading)
        if self.kind in records.FORMATS:
            emit(records.FORMATS[self.kind](frame), self.output, drafts)
            print(title, end="", file=sys.stderr)
        else:
            rows = terminal.table(frame, keys, self._rows_shown)
            emit(f"{title}\n{preface}{rows}\n".lstrip("\n"), self.output, drafts)


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class IllustratedOutput(Output):
    plot: Target = None
    """Also draw the results here, as .png, .svg or .pdf."""
    report: Target = None
    """Also write a self-contained HTML page here."""

    @property
    def targets(self) -> list[str | None]:
        return [self.output, self.plot, self.report]

    def guard(self, inputs: Sequence[LocalFile], save: str | None = None) -> None:
        super().guard(inputs, save)
        if "-" in (self.report, save):
            raise InputError("--report and --save write files, and not standard output")
        guard_picture(self.plot)
        if self.report is not None and ending_of(self.report) not in _PAGES:
            raise InputError(f"--report writes .html, so {self.report} would be misnamed")

    def present(self, view: "View", save: str | None, *, force: bool = False) -> None:
        """Write the table, and the plot, report and fit that were asked for: all, or none."""
        from raiffa.saving.saved import saving

        table = view.table
        drafts: list[AbstractContextManager[None]] = []
        if save is not None:
            drafts.append(saving(view.fit, save, force))
        if view.compares:
            self.present_readout(view.readout, drafts)
            return
        drafts, preface = [*drafts, *self._illustrations(view)], ""
        if self.kind == "table" and view.population is not None:
            preface = view.population.text() + "\n\n"
        self.write(table, view.keys, view.heading, drafts, preface)

    def present_readout(
        self, readout: "Readout", drafts: Iterable[AbstractContextManager[None]] = ()
    ) -> None:
        """Write a comparison: for people what fits the terminal, and for programs every column."""
        from raiffa.display.readout_table import readout_text

        drafts = [*drafts, *self._illustrations(readout)]
        if self.kind == "table":
            text = readout_text(readout, shutil.get_terminal_size().columns, self._rows_shown)
            emit(text + "\n", self.output, drafts)
        else:
            warnings = [("warning", text) for text in readout.warnings]
            self.write(readout.table, heading=[*warnings, *readout.facts], drafts=drafts)

    def _illustrations(self, shown: "View | Readout") -> list[AbstractContextManager[None]]:
        """Drafts of the plot and the report, if they were asked for."""
        files = {}
        if self.plot is not None:
            from raiffa.display import canvas, plots

            files[self.plot] = canvas.picture(partial(plots.plot_view, shown), ending_of(self.plot))
        if self.report is not None:
            from raiffa.display import pages
            from raiffa.display.commands import command_line

            files[self.report] = pages.report(shown, command_line(["raiffa", *ARGUMENTS.get()]))
        return [drafted(target, content) for target, content in files.items()]


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class SummaryOutput(IllustratedOutput):
    mass: float = 0.95
    """The probability within each interval."""
    interval: Literal["equal-tailed", "hdi"] = "equal-tailed"
    """Equal tails, or the shortest interval."""
    population: bool = False
    """Under a hierarchy, write what it has learned of each pool, in place of the groups."""
    ranks: Literal["highest", "lowest"] | None = None
    """Write each group's rank in place of its summary. Say which end has rank 1."""
    top: int | None = None
    """With --ranks, add the chance of being among this many of the best."""
    funnel: bool = False
    """Under a hierarchy, let --plot draw a funnel, in place of a forest."""
    on: Annotated[
        tuple[str, ...], Parameter(metavar="FORMULA", show_default=False, allow_leading_hyphen=True)
    ] = ()
    """A parameter or formula to show in place of all the parameters, such as "quantile(0.1)".
    Repeat it for each."""
    survival_plot: Target = None
    """Also draw the survival curve over the Kaplan-Meier estimate here, as --plot does."""

    @property
    def targets(self) -> list[str | None]:
        return [*super().targets, self.survival_plot]

    def guard(self, inputs: Sequence[LocalFile], save: str | None = None) -> None:
        super().guard(inputs, save)
        guard_picture(self.survival_plot, "--survival-plot")
        if self.top is not None and not self.ranks:
            raise InputError("--top needs --ranks highest, or --ranks lowest")
        if self.ranks and (self.population or len(self.on) > 1):
            raise InputError("--ranks goes with at most one --on, and not with --population")

    def _illustrations(self, shown: "View | Readout") -> list[AbstractContextManager[None]]:
        from raiffa.display.views import View

        drafts = super()._illustrations(shown)
        if self.survival_plot is not None and isinstance(shown, View):
            from raiffa.display import canvas, survival

            draw = partial(survival.plot_survival, shown.fit, mass=self.mass)
            picture = canvas.picture(draw, ending_of(self.survival_plot))
            drafts.append(drafted(self.survival_plot, picture))
        return drafts

    def show(self, fit: Fit, save: str | None = None, *, force: bool = False) -> None:
        """Write the summary of `fit`, and save the fit unless that fails."""
        from raiffa.display.views import View

        try:
            view = View(
                fit, mass=self.mass, interval=self.interval, only=self.on, funnel=self.funnel
            )
            if self.population or self.ranks:
                self._present_other_table(view, save, force=force)
            else:
                self.present(view, save, force=force)
        except (ImproperError, NoMaximumError) as error:
            if save is None:
                raise
            # The rows are worth keeping: more of them may give a posterior.
            fit.save(save, force=force)
            end_progress()
            print(f"raiffa: saved, but there is no summary yet: {error}", file=sys.stderr)

    def _present_other_table(self, view: "View", save: str | None, *, force: bool) -> None:
        """Write the ranks or the population, in place of the summary."""
        from raiffa.inference.hierarchy.population_table import population
        from raiffa.inference.hierarchy.ranks import ranks
        from raiffa.saving.saved import saving

        if self.ranks:
            on = self.on[0] if self.on else None
            table = ranks(view.fit, view.mass, self.ranks, on, self.top)
            table = table.sort("mean_rank", nulls_last=True)
        else:
            table = population(view.fit, view.mass, view.interval)
        drafts = [] if save is None else [saving(view.fit, save, force)]
        self.write(table, view.keys, view.heading, [*drafts, *self._illustrations(view)])


def ending_of(target: str) -> str:
    """What follows the last dot of a file's name, in lower case."""
    return Path(target).suffix.lower()[1:]


def guard_picture(target: str | None, flag: str = "--plot") -> None:
    """Refuse a name for a plot that is not a picture's."""
    if target is not None and ending_of(target) not in _PICTURES:
        raise InputError(f"{flag} writes .{', .'.join(_PICTURES)}, and {target} is none of them")


def guard_targets(inputs: Sequence[LocalFile], *targets: str | None) -> None:
    """Refuse to write over `inputs`, or twice to one file."""
    named = [target for target in targets if target is not None]
    for target in named:
        # Standard input may be a file that the shell has opened.
        refuse_to_overwrite(target, [*(file.path for file in inputs), Path("/dev/stdin")])
    if len({local_path(target).resolve() for target in named}) < len(named):
        raise InputError(f"two results would be written to one file: {', '.join(named)}")


def emit(
    content: str | bytes, target: str | None, drafts: Iterable[AbstractContextManager[None]] = ()
) -> None:
    """Write to `target`, or else to standard output, and then put the files of `drafts` in place.

    No file changes unless all of them could be drafted and the content could be written.
    """
    with ExitStack() as stack:
        for draft in drafts:
            stack.enter_context(draft)
        end_progress()
        if target is None or target == "-":
            _print(content)
        else:
            from raiffa.saving.saved import refuse_to_replace_a_fit

            refuse_to_replace_a_fit(target)
            encoded = content.encode() if isinstance(content, str) else content
            with suppress(BrokenPipeError):
                stack.enter_context(drafted(target, encoded))


def _print(content: str | bytes) -> None:
    """Write to standard output. A pipe that its reader has closed, as `head` does, is no error."""
    if not hasattr(sys.stdout, "buffer"):  # as in a notebook
        sys.stdout.write(content if isinstance(content, str) else content.decode())
        return
    if isinstance(content, str):
        content = content.encode(sys.stdout.encoding, "backslashreplace")
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would fail again on flushing the rest at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise DataError(f"standard output: {error.strerror or error}") from None
