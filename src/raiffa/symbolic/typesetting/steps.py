"""An explanation: steps, each a heading, a sentence and its formulas, and the ways to show them."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from sympy import Expr, Mul, Symbol

from raiffa.symbolic.typesetting.latex import Latex, with_plain_brackets
from raiffa.symbolic.typesetting.notation import DENSITY_LETTER, TEXT, Text
from raiffa.text.sets import Set

Part: TypeAlias = "Expr | Set | Math"

_WIDTH = 88
_SHARED_LINE = 66
_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath}
\allowdisplaybreaks
\addtolength{\textwidth}{3.6cm}\addtolength{\hoffset}{-1.8cm}
\addtolength{\textheight}{4cm}\addtolength{\voffset}{-2.2cm}
"""


class Math:
    """A formula: signs and words, with `{}` for each part (an expression, a set or a `Math`).

    >>> from sympy.abc import alpha, T, n
    >>> print(Math("{} = {}", alpha, n - T))
    α = n − T
    """

    def __init__(self, template: str, *parts: Part) -> None:
        self.template, self.parts = template, parts

    def written(self, notation: Text) -> str:
        letter = TEXT.write(notation.aliases.get(DENSITY_LETTER, DENSITY_LETTER))
        template = re.sub(r"\bp\(", f"{letter}(", self.template)
        first, *rest = map(notation.literal, template.split("{}"))
        pairs = zip(self.parts, rest, strict=True)
        return first + "".join(_written(part, notation) + text for part, text in pairs)

    def __str__(self) -> str:
        return self.written(TEXT)


class Words(Math):
    """Ordinary words, within a formula."""

    def written(self, notation: Text) -> str:
        return notation.prose(self.template)


class Substituted(Math):
    """A formula with numbers in place of its symbols, and the arithmetic left undone."""

    def __init__(self, formula: Part, numbers: Mapping[Symbol, Expr]) -> None:
        super().__init__("{}", formula)
        self.numbers = numbers

    def written(self, notation: Text) -> str:
        return super().written(type(notation)({**notation.aliases, **self.numbers}))


class Ratio(Math):
    """One formula over another, as given: SymPy would turn a/(b/c) into ac/b."""

    def __init__(self, above: Part, below: Part) -> None:
        super().__init__("{}/{}", above, below)

    def written(self, notation: Text) -> str:
        sides = [_written(part, notation) for part in self.parts]
        if not isinstance(notation, Latex):
            # A product needs no brackets above the bar, and a single factor none below it.
            outer = [re.sub(r"\(.*?\)+", "", side) for side in sides]
            is_product = isinstance(self.parts[1], Mul) or re.search("[ /]", outer[1])
            is_compound = re.search(" [+−] ", outer[0]), is_product
            sides = [notation.group(s) if c else s for s, c in zip(sides, is_compound, strict=True)]
        return notation.fraction(sides[:1], sides[1:])


class Raised(Math):
    """A formula that needs no brackets, to a power."""

    def __init__(self, base: Math, exponent: Expr) -> None:
        super().__init__("{}", base)
        self.exponent = exponent

    def written(self, notation: Text) -> str:
        return notation.raised(super().written(notation), self.exponent)


class Chain(Math):
    """A left side, then several lines that each begin with a relation, aligned under each other."""

    def __init__(self, left: Math, *lines: Math) -> None:
        super().__init__("", *lines)
        self.left = left

    def written(self, notation: Text) -> str:
        left, lines = self.left.written(notation), [_written(p, notation) for p in self.parts]
        if isinstance(notation, Latex):
            return rf"\begin{{aligned}}{left} &" + " \\\\\n&".join(lines) + r"\end{aligned}"
        return f"{left} " + f"\n{' ' * len(left)} ".join(lines)


def listed(parts: Iterable[Part], between: str = ", ") -> Math:
    """The parts in a row, with a separator `between` them."""
    items = list(parts)
    return Math(between.join(["{}"] * len(items)), *items)


def equations(names: Iterable[Part], values: Iterable[Part]) -> list[Math]:
    """name = value, for each pair."""
    return [Math("{} = {}", name, value) for name, value in zip(names, values, strict=True)]


def side_by_side(formulas: Iterable[Math]) -> list[Math]:
    """The formulas on as few lines as they fit."""
    lines: list[Math] = []
    for formula in formulas:
        if lines and len(str(joined := Math("{},  {}", lines[-1], formula))) <= _SHARED_LINE:
            lines[-1] = joined
        else:
            lines.append(formula)
    return lines


class Step(NamedTuple):
    """A heading; sentences with `{}` for each of the `parts`; and the formulas under them."""

    heading: str
    template: str = ""
    parts: tuple[Part, ...] = ()
    formulas: tuple[Math, ...] = ()

    def saying(self, template: str, *parts: Part) -> "Step":
        """This step with more words, which follow a space unless they start with punctuation.

        Text between dollar signs is the template of a `Math`.

        >>> Step("Bias").saying("So $E(s²) = {}$.", Symbol("v")).sentence
        'So E(s²) = v.'
        """
        pieces, remaining, inline = template.split("$"), iter(parts), list[Part]()
        for position, piece in enumerate(pieces):
            own = list(islice(remaining, piece.count("{}")))
            inline += [Math(piece, *own)] if position % 2 else own
        gap = " " if self.template and template[:1] not in ("", *".,;:") else ""
        words = self.template + gap + "{}".join(pieces[::2])
        return self._replace(template=words, parts=(*self.parts, *inline))

    def showing(self, *formulas: Math) -> "Step":
        """This step with more formulas."""
        return self._replace(formulas=self.formulas + formulas)

    @property
    def sentence(self) -> str:
        return self.template.format(*(_written(part, TEXT) for part in self.parts))


class Explanation:
    """Numbered `steps`: printed as text, rendered in Jupyter, or exported.

    Any `premises` are steps of another derivation, which are shown first.
    """

    def __init__(
        self,
        steps: Iterable[Step],
        premises: Sequence[Step] = (),
        aliases: Mapping[Symbol, Expr] | None = None,
    ) -> None:
        self._steps, self._premises, self._aliases = tuple(steps), premises, aliases

    @property
    def steps(self) -> tuple[Step, ...]:
        return self._steps

    def __str__(self) -> str:
        notation = Text(self._aliases)

        def paragraph(number: int, step: Step) -> str:
            # A no-break space keeps each formula on one line.
            parts = (_written(part, notation).replace(" ", "\xa0") for part in step.parts)
            words = textwrap.fill(
                f"{step.heading}. {step.template.format(*parts)}",
                _WIDTH,
                initial_indent=f"{number}.".ljust(4),
                subsequent_indent=" " * 4,
                break_long_words=False,
                break_on_hyphens=False,
            )
            formulas = "".join(f"\n{formula.written(notation)}" for formula in step.formulas)
            return words.replace("\xa0", " ") + textwrap.indent(formulas, " " * 8)

        return "\n\n".join(paragraph(*numbered) for numbered in self._numbered())

    __repr__ = __str__

    def to_markdown(self) -> str:
        """Markdown with LaTeX between dollar signs, as GitHub and Jupyter render it."""

        def paragraph(number: int, step: Step) -> str:
            words, lines = self._typeset(step)
            display = f"\n\n$$\n\\begin{{gathered}}\n{lines}\n\\end{{gathered}}\n$$"
            return f"**{number}. {step.heading}.** {words}{display if lines else ''}\n"

        return "\n".join(paragraph(*numbered) for numbered in self._numbered())

    def to_latex(self, *, standalone: bool = True) -> str:
        """A LaTeX document; or, unless `standalone`, a list to paste into one that uses amsmath."""

        def item(step: Step) -> str:
            words, lines = self._typeset(step._replace(template=step.template.replace("%", r"\%")))
            display = f"\\begin{{gather*}}\n{lines}\n\\end{{gather*}}\n" if lines else ""
            return f"\\item \\textbf{{{step.heading}.}} {words}\n{display}"

        items = "".join(item(step) for _, step in self._numbered())
        body = f"\\begin{{enumerate}}\\sloppy\n{items}\\end{{enumerate}}\n"
        return f"{_PREAMBLE}\\begin{{document}}\n{body}\\end{{document}}\n" if standalone else body

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _repr_latex_(self) -> str:
        """Without the list environment, which MathJax lacks."""
        return re.sub(r"\*\*(\d+\. .*?)\*\*", r"\1", self.to_markdown())

    def _numbered(self) -> Iterable[tuple[int, Step]]:
        return enumerate((*self._premises, *self.steps), 1)

    def _typeset(self, step: Step) -> tuple[str, str]:
        """A step's words, with formulas between dollar signs, and its lines of LaTeX."""
        notation = Latex(self._aliases)
        words = step.template.format(*(f"${_written(p, notation).strip()}$" for p in step.parts))
        lines = " \\\\\n".join(formula.written(notation) for formula in step.formulas)
        return with_plain_brackets(words), with_plain_brackets(lines)


def _written(part: Part, notation: Text) -> str:
    return part.written(notation) if isinstance(part, Math) else notation.write(part)
