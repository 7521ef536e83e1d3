"""What a further derivation returns."""

from collections.abc import Iterable, Mapping

import sympy
from sympy import Basic, Expr, Symbol

from raiffa.symbolic.solutions import sampling_model
from raiffa.symbolic.solutions.setting import Setting
from raiffa.symbolic.typesetting.steps import Explanation, Step
from raiffa.text.symbols import Indicator, squares, with_numbers


class Result(Explanation):
    """Steps that follow those of the model and its likelihood, and what they found.

    Each kind of result lists its findings as attributes, which are SymPy expressions.
    """

    def __init__(
        self,
        setting: Setting,
        steps: Iterable[Step],
        declared: Iterable[Symbol] = (),
        /,
        **found: object,
    ) -> None:
        """`declared` are any symbols that the user has named for this derivation alone."""
        premises = sampling_model.model(setting), sampling_model.likelihood(setting)
        super().__init__(steps, premises, setting.aliases | squares(declared))
        vars(self).update({name: _public(value) for name, value in found.items()})


def public(expr: Expr) -> Expr:
    """A formula in plain SymPy, with numbers for its numerals and `Piecewise` for indicators."""
    return with_numbers(expr).replace(
        Indicator, lambda holds: sympy.Piecewise((1, holds), (0, True))
    )


def _public(found: object) -> object:
    if isinstance(found, list | tuple):
        return tuple(map(_public, found))
    if isinstance(found, Mapping):
        return {_public(key): _public(value) for key, value in found.items()}
    return public(found) if isinstance(found, Basic) else found
