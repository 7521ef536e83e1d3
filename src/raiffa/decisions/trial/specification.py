"""What a trial is made of: its arms, and its rules for stopping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from raiffa.distributions import OPEN_UNIT, PROBABILITY, REAL, WHOLE, Domain, require
from raiffa.errors import InputError, unknown
from raiffa.likelihoods.base import constant

_SIGNS = {"greater": 1, "less": -1}
_LARGEST_ARM = 10**12
_MOST_LOOKS = 1000


@dataclass(frozen=True, kw_only=True)
class Arm:
    """`n` subjects, whose outcomes will be analysed under `prior`: by default, the reference prior.

    For several looks, `n` lists the subjects seen by each, so it increases. An arm with `n=0`
    rests on its prior alone at every look, as a purely historical control does.
    """

    n: int | Sequence[int]
    prior: object = None

    def __post_init__(self) -> None:
        sizes = [int(size) for size in _for_each_look(WHOLE, "n", self.n)]
        if sizes[-1] > _LARGEST_ARM:
            raise InputError(f"n must be at most {_LARGEST_ARM:.0e}, not {sizes[-1]:.15g}")
        if any(sizes) and any(later <= earlier for earlier, later in pairwise(sizes)):
            raise InputError(
                f"n counts all the subjects seen by each look, so it must increase: not {sizes}"
            )
        object.__setattr__(self, "n", tuple(sizes) if np.iterable(self.n) else sizes[0])

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of subjects seen by each look."""
        return (self.n,) if isinstance(self.n, int) else tuple(self.n)


@dataclass(frozen=True, kw_only=True)
class Rule:
    """P(treatment − control > margin) > probability, given the data so far.

    With `lift` in place of `margin`, it is P(treatment / control − 1 > lift). Where lower is
    better, `alternative="less"` turns the inner inequality round. With one arm, the treatment's
    parameter itself is set against the margin.

    `probability` is one number, or a list with one for each look. No probability exceeds 1, so 1
    turns the rule off.
    """

    margin: float = 0.0
    lift: float | None = None
    probability: float | Sequence[float]
    alternative: Literal["greater", "less"] = "greater"

    def __post_init__(self) -> None:
        object.__setattr__(self, "margin", constant(REAL, "margin", self.margin))
        if self.lift is not None:
            object.__setattr__(self, "lift", lift := constant(REAL, "lift", self.lift))
            require(lift > -1, "lift", lift, "above −1, which is a fall of 100%")
            if self.margin:
                raise InputError("a rule has a margin or a lift, not both: write two rules")
        levels = _for_each_look(REAL, "probability", self.probability)
        OPEN_UNIT("probability", [level for level in levels if level != 1])
        object.__setattr__(
            self, "probability", levels if np.iterable(self.probability) else levels[0]
        )
        if not isinstance(self.alternative, str) or self.alternative not in _SIGNS:
            raise InputError(unknown("alternative", self.alternative, _SIGNS))

    def __repr__(self) -> str:
        threshold = f"margin={self.margin:g}" if self.lift is None else f"lift={self.lift:g}"
        direction = "" if self.sign > 0 else f", alternative={self.alternative!r}"
        return f"Rule({threshold}, probability={self.probability}{direction})"

    @property
    def sign(self) -> int:
        """1 if a high outcome of the treatment helps the rule to hold, and −1 if a low one does."""
        return _SIGNS[self.alternative]

    @property
    def levels(self) -> tuple[float, ...]:
        """The probabilities: one for each look, or one for all."""
        return _as_tuple(self.probability)

    def at(self, looks: slice) -> Self:
        """The rule of some of the looks."""
        return replace(self, probability=self.levels[looks]) if self.levels[1:] else self


@dataclass(frozen=True, kw_only=True)
class Predictive:
    """A rule for futility: the predictive probability of success at the last look is `below` this.

    That is the chance, given the data so far, that all the rules for success would hold if the
    trial ran to its end (Lee and Liu, 2008). `below` is one number, or a list with one for each
    look. 0 turns the rule off.
    """

    below: float | Sequence[float]

    def __post_init__(self) -> None:
        levels = _for_each_look(PROBABILITY, "below", self.below)
        require(max(levels) < 1, "below", max(levels), "less than 1")
        object.__setattr__(self, "below", levels if np.iterable(self.below) else levels[0])

    @property
    def levels(self) -> tuple[float, ...]:
        """The probabilities: one for each look, or one for all."""
        return _as_tuple(self.below)

    def at(self, looks: slice) -> Self:
        """The rule of some of the looks."""
        return replace(self, below=self.levels[looks]) if self.levels[1:] else self


def _for_each_look(domain: Domain, name: str, given: object) -> tuple[float, ...]:
    """One number or a list of them, checked."""
    values = np.atleast_1d(domain(name, given))
    if values.ndim > 1 or not 1 <= values.size <= _MOST_LOOKS:
        raise InputError(
            f"{name} is one number, or a list with one for each of up to {_MOST_LOOKS:,} looks"
        )
    return tuple(values.tolist())


def _as_tuple(values: float | Sequence[float]) -> tuple[float, ...]:
    return tuple(values) if isinstance(values, Sequence) else (values,)
