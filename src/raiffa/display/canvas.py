"""What all plots share: panels, legends, users' text, and saving as a picture."""

import io
import warnings
from collections.abc import Callable
from math import ceil
from typing import TypeAlias, TypedDict

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raiffa.errors import InputError

DASHES = ("-", "--", "-.", ":")

# matplotlib's own font has no Chinese, Japanese or Korean. Linux, macOS and Windows have these.
_CJK_FONTS = (
    "Noto Sans CJK JP",
    "WenQuanYi Micro Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)

_LETTER_WIDTH = 0.07  # inches

# The entries of a legend, by label. A tuple of artists is drawn as one.
Legend: TypeAlias = dict[str, Artist | tuple[Artist, ...]]


class TextProperties(TypedDict):
    parse_math: bool
    fontfamily: list[str]


def panels(
    where: Axes | Figure | None, count: int = 1, height: float = 3.4, width: float | None = None
) -> list[Axes]:
    """Axes for `count` plots, each `height` inches tall unless `where` is one to divide up.

    `width` is that of all of them together.
    """
    columns = 2 if count == 4 else min(count, 3)
    rows = ceil(count / columns)
    if where is None:
        from matplotlib import pyplot

        where = pyplot.figure()
    if isinstance(where, Figure):
        where.set_layout_engine("constrained")
        where.set_size_inches(width or 2.8 + 3.6 * columns, rows * height)
        axes = [where.add_subplot(rows, columns, place + 1) for place in range(count)]
    elif not isinstance(where, Axes):
        raise InputError(f"ax is one matplotlib Axes, not {type(where).__name__}")
    elif count == 1:
        axes = [where]
    elif (space := where.get_subplotspec()) is None:
        raise InputError(f"this plot has {count} panels, so ax must be a subplot, to be divided")
    else:
        grid = space.subgridspec(rows, columns)
        where.set_subplotspec(grid[0])
        axes = [where, *(where.figure.add_subplot(grid[place]) for place in range(1, count))]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def as_written() -> TextProperties:
    """The properties with which users' text is drawn literally, in a font that has its letters."""
    installed = font_manager.get_font_names()
    families = [*mpl.rcParams["font.family"], *(name for name in _CJK_FONTS if name in installed)]
    return {"parse_math": False, "fontfamily": families}


def name_axis(ax: Axes, text: str) -> None:
    """Label the x axis with text that is not a formula, whatever it looks like."""
    ax.set_xlabel(text, **as_written())


def as_percent(tick: float, _: float) -> str:
    """A formatter of ticks that stays short however large they are."""
    return f"{100 * round(tick, 12):.6g}%".replace("-", "−")


def inches(ax: Axes) -> tuple[float, float]:
    """The width and height of a plot, before its labels take their share."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def legend(ax: Axes, entries: Legend, indent: int = 0) -> None:
    """A legend above the plot, in as many columns as fit beside `indent` letters of labels."""
    width, _ = inches(ax)
    room = width - _LETTER_WIDTH * indent
    entry_width = 0.5 + _LETTER_WIDTH * max(map(len, entries))
    key = ax.legend(
        entries.values(),
        entries.keys(),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0,
        ncols=max(1, int(room / entry_width)),
        columnspacing=1.2,
        frameon=False,
        fontsize=9,
    )
    for text in key.get_texts():
        text.set(**as_written())


def entries_of(ax: Axes) -> Legend:
    """What the legend of a plot holds so far."""
    if (key := ax.get_legend()) is None:
        return {}
    pairs = zip(key.get_texts(), key.legend_handles, strict=True)
    return {text.get_text(): handle for text, handle in pairs if handle is not None}


def picture(draw: Callable[[Figure], object], kind: str) -> bytes:
    """The file of a plot, made without pyplot or a display. An SVG keeps its text as text."""
    draw(figure := Figure())
    with mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph")  # The reader's fonts will draw it.
        figure.savefig(file := io.BytesIO(), format=kind, dpi=150)
    return file.getvalue()
