"""`raiffa derive`."""

from typing import Annotated, Literal

from cyclopts import Parameter

import raiffa
from raiffa.cli.inputs import Formula, Space
from raiffa.cli.outputs import RESULTS, Target, emit, ending_of
from raiffa.errors import InputError
from raiffa.saving.vocabulary import read_likelihood

Style = Literal["text", "markdown", "latex"]
_BY_ENDING: dict[str, Style] = {"md": "markdown", "tex": "latex"}


def derive(
    density: Formula = None,
    /,
    *,
    model: str | None = None,
    space: Space = Space(),
    style: Annotated[Style | None, Parameter(name="--format", group=RESULTS)] = None,
    output: Target = None,
) -> None:
    """Derive the conjugate analysis of a density, step by step.

    Example: `raiffa derive "theta*(1-theta)^(x-1)" --support "{1, 2, ...}" --learn "theta=(0, 1)"`

    Args:
        density: The density of one observation x.
        model: In place of a density: a built-in model, which explains itself.
        style: How to write the derivation. By default, as --output ends: .md, .tex, or else text.
        output: Write it here, and not to standard output.
    """
    if density is not None and model is None:
        derivation = space.derive(density)
    elif density is None and model is not None and space == Space():
        derivation = raiffa.derive(read_likelihood(model))
    else:
        raise InputError("give a density with --support and --learn, or else only --model")
    writers = {
        "text": derivation.__str__,
        "markdown": derivation.to_markdown,
        "latex": derivation.to_latex,
    }
    style = style or _BY_ENDING.get(ending_of(output or ""), "text")
    emit(writers[style]().rstrip("\n") + "\n", output)
