"""An explanation: steps, each a sentence and its formulas, and the ways to show them."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

from raiffa.symbolic.typesetting.notation import LATEX, TEXT, Text

_WIDTH = 88


class Math:
    """A formula: signs and words, with `{}` for each part (an expression, a set or a `Math`).

    >>> from sympy.abc import alpha, T, n
    >>> print(Math("{} = {}", alpha, n - T))
    α = n − T
    """

    def __init__(self, template: str, *parts: Any) -> None:
        self.template, self.parts = template, parts

    def written(self, notation: Text) -> str:
        first, *rest = map(notation.literal, self.template.split("{}"))
        pairs = zip(self.parts, rest, strict=True)
        return first + "".join(_written(part, notation) + text for part, text in pairs)

    def __str__(self) -> str:
        return self.written(TEXT)


def listed(parts: Iterable[Any], between: str = ", ") -> Math:
    items = list(parts)
    return Math(between.join(["{}"] * len(items)), *items)


def equations(names: Iterable[Any], values: Iterable[Any]) -> list[Math]:
    return [Math("{} = {}", name, value) for name, value in zip(names, values, strict=True)]


class Step(NamedTuple):
    """A sentence, with `{}` for each of its `parts`, and the formulas displayed under it."""

    template: str
    parts: tuple[Any, ...] = ()
    formulas: tuple[Math, ...] = ()

    def showing(self, *formulas: Math) -> "Step":
        return self._replace(formulas=self.formulas + formulas)

    @property
    def sentence(self) -> str:
        return self.template.format(*(_written(part, TEXT) for part in self.parts))

    def typeset(self) -> str:
        """The sentence with its formulas between dollar signs."""
        return self.template.format(*(f"${_written(p, LATEX).strip()}$" for p in self.parts))

    def display(self) -> str:
        """The formulas in LaTeX, one to a line."""
        lines = " \\\\\n".join(formula.written(LATEX) for formula in self.formulas)
        return f"\\begin{{gathered}}\n{lines}\n\\end{{gathered}}" if self.formulas[1:] else lines


def say(template: str, *parts: Any) -> Step:
    return Step(template, parts)


class Explanation:
    """Numbered `steps`: printed as text, rendered in Jupyter, or exported."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = tuple(steps)

    def __str__(self) -> str:
        def paragraph(number: int, step: Step) -> str:
            # A no-break space keeps each formula on one line.
            parts = (_written(part, TEXT).replace(" ", "\xa0") for part in step.parts)
            sentence = textwrap.fill(
                step.template.format(*parts),
                _WIDTH,
                initial_indent=f"{number}.".ljust(4),
                subsequent_indent=" " * 4,
                break_long_words=False,
                break_on_hyphens=False,
            )
            formulas = "".join(f"\n        {formula}" for formula in step.formulas)
            return sentence.replace("\xa0", " ") + formulas

        return "\n\n".join(paragraph(i, step) for i, step in enumerate(self.steps, 1))

    __repr__ = __str__

    def to_markdown(self) -> str:
        """Markdown with LaTeX between dollar signs, as GitHub and Jupyter render it."""

        def paragraph(number: int, step: Step) -> str:
            display = f"\n\n$$\n{step.display()}\n$$" if step.formulas else ""
            return f"**{number}.** {step.typeset()}{display}\n"

        return "\n".join(paragraph(i, step) for i, step in enumerate(self.steps, 1))

    def to_latex(self, *, standalone: bool = True) -> str:
        """A LaTeX document; or, unless `standalone`, a list to paste into one that uses amsmath."""
        items = "".join(
            f"\\item {step.typeset()}\n"
            + (f"\\[\n{step.display()}\n\\]\n" if step.formulas else "")
            for step in self.steps
        )
        body = f"\\begin{{enumerate}}\\sloppy\n{items}\\end{{enumerate}}\n"
        preamble = "\\documentclass{article}\n\\usepackage{amsmath}\n"
        return f"{preamble}\\begin{{document}}\n{body}\\end{{document}}\n" if standalone else body

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _repr_latex_(self) -> str:
        """Without the list environment, which MathJax lacks."""
        return re.sub(r"\*\*(\d+\.)\*\*", r"\1", self.to_markdown())


def _written(part: Any, notation: Text) -> str:
    return part.written(notation) if isinstance(part, Math) else notation.write(part)
