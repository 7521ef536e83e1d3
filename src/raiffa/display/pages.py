"""HTML: a report to send to a colleague, and the display in a notebook."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.runtime import Macro
from markupsafe import Markup

from raiffa.display import terminal
from raiffa.display.commands import command_for
from raiffa.display.conclusions import conclusion
from raiffa.display.readout import Readout
from raiffa.display.readout_table import ShortTable, short_table
from raiffa.display.verdicts import findings, headline
from raiffa.display.views import View
from raiffa.distributions import Distribution
from raiffa.errors import RaiffaError
from raiffa.files.sources import PathLike
from raiffa.files.writing import refuse_to_overwrite, write
from raiffa.inference import Fit
from raiffa.saving.saved import refuse_to_replace_a_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REPORT_ROWS, _NOTEBOOK_ROWS = 200, 20
_PANEL_WIDTH = 5.0  # inches
_WARNING_IN_NOTE = "overdispersed[^;]*|the data point[^;]*"


def write_report(view: View, path: PathLike) -> None:
    """Write the report of a fit."""
    write_page(path, report(view, command_for(view)), view.fit.provenance.inputs)


def write_page(path: PathLike, page: bytes, inputs: Iterable[Path]) -> None:
    """Write a report, but not over a file that it was made from, or a saved fit."""
    refuse_to_overwrite(path, inputs)
    refuse_to_replace_a_fit(path)
    write(path, page)


def report(view: View | Readout, command: str) -> bytes:
    """One page that needs no other file, and no network."""
    from raiffa.display.plots import plot_view

    if isinstance(view, Readout):
        return _readout_report(view, command)
    if view.compares:
        return _readout_report(view.readout, command, view.interval)
    return _page(
        "report.html",
        title=view.title,
        conclusion=conclusion(view),
        warnings=list(_warnings(view.fit)),
        picture=_embedded(partial(plot_view, view)),
        survival=_survival_picture(view),
        heading=view.heading,
        population=_population(view),
        funnel=_funnel(view),
        sheet=terminal.abridged(view.table, view.keys, _REPORT_ROWS),
        command=command,
    )


def _readout_report(readout: Readout, command: str, interval: str = "equal-tailed") -> bytes:
    """The page of a comparison. Each panel is a picture, so that on a phone they can stack."""
    from raiffa.display.canvas import panels
    from raiffa.display.readout_plots import Panel, panels_of

    def drawn(panel: Panel) -> str:
        return _embedded(lambda figure: panel.draw(*panels(figure, 1, panel.height, _PANEL_WIDTH)))

    table = short_table(readout, _REPORT_ROWS)
    return _page(
        "readout.html",
        title=readout.title,
        readout=readout,
        headline=headline(readout),
        findings=findings(readout),
        warnings=readout.warnings,
        table=table,
        colours=_colours(readout, table),
        pictures=[] if readout.is_invalid else list(map(drawn, panels_of(readout, interval))),
        command=command,
    )


def readout_html(readout: Readout) -> str:
    """The decision and the table, for a notebook."""
    table = short_table(readout, 2 * _NOTEBOOK_ROWS)
    texts = headline(readout), list(readout.warnings)
    return _macro("readout")(*texts, table, _colours(readout, table), readout.rule)


def _colours(readout: Readout, table: ShortTable) -> dict[int, str]:
    return {line.arm: readout.colour(line.arm) for line in table.lines}


def fit_html(fit: Fit) -> str | None:
    """The summary for a notebook. If there is none, it is None, and the repr is shown."""
    with suppress(RaiffaError):
        view = View(fit)
        sheet = terminal.abridged(view.table, view.keys, _NOTEBOOK_ROWS)
        sheets = [each for each in (_population(view), sheet) if each]
        return _macro("facts")(view.heading) + Markup().join(map(_macro("table"), sheets))
    return None


def _population(view: View) -> terminal.TextTable | None:
    """The table of what a hierarchy has learned, if there is one."""
    if (found := view.population) is None:
        return None
    sheet = terminal.abridged(found.table, found.keys, None)
    return sheet._replace(notes=sheet.notes + found.more)


def _funnel(view: View) -> str | None:
    """A hierarchy's funnel plot, if it has one that is not already the main picture."""
    if view.population is None or view.funnel:
        return None
    from raiffa.display.funnels import funnel, has_funnel

    return _embedded(partial(funnel, view)) if has_funnel(view.fit) else None


def distribution_html(distribution: Distribution) -> str | None:
    """The repr and a plot for a notebook, or None for a batch or what has no plot."""
    with suppress(RaiffaError):
        if not distribution.batch_shape:
            return _macro("distribution")(repr(distribution), _embedded(distribution.plot))
    return None


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("raiffa.display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _page(template: str, **values: object) -> bytes:
    return _templates().get_template(template).render(values).encode(errors="backslashreplace")


def _macro(name: str) -> Macro:
    return getattr(_templates().get_template("parts.html").module, name)


def _embedded(draw: Callable[["Figure"], object]) -> str:
    """A plot as the address of an image, which holds the SVG itself."""
    from raiffa.display.canvas import picture

    return "data:image/svg+xml;base64," + b64encode(picture(draw, "svg")).decode()


def _survival_picture(view: View) -> str | None:
    """The survival plot, if the fit is of one group of lifetimes and has kept its rows."""
    from raiffa.display.survival import plot_survival

    if view.fit.groups is None and "rows" in view.fit.statistics:
        with suppress(RaiffaError):
            return _embedded(partial(plot_survival, view.fit, mass=view.mass))
    return None


def _warnings(fit: Fit) -> Iterator[str]:
    """What `check` finds wrong, and how often."""
    from raiffa.decisions.checking import check

    table = check(fit)
    table = table.select("parameter", table["note"].str.extract_all(_WARNING_IN_NOTE))
    found = table.explode("note").drop_nulls()
    # The figure differs from group to group, and is in the table's notes.
    unnumbered = found["note"].str.replace(r"vary \S+ times as much as", "vary more than")
    found = found.with_columns(unnumbered)
    for parameter, note, count in found.group_by(found.columns, maintain_order=True).len().rows():
        where = "" if fit.groups is None else f", in {count:,} of {len(fit.groups):,} groups"
        yield f"{note[0].upper()}{note[1:]} ({parameter}{where})."
