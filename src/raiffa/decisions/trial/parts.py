"""What a trial is made of."""

from dataclasses import dataclass
from typing import Any, Literal

from raiffa.distributions import OPEN_UNIT, REAL, WHOLE
from raiffa.errors import InputError, unknown
from raiffa.likelihoods.base import constant

_SIGNS = {"greater": 1, "less": -1}
_LARGEST_ARM = 10**12


@dataclass(frozen=True, kw_only=True)
class Arm:
    """`n` subjects, whose outcomes will be analysed under `prior`: by default, the reference prior.

    An arm of no subjects rests on its prior alone, as a purely historical control does.
    """

    n: int
    prior: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", int(constant(WHOLE, "n", self.n)))
        if self.n > _LARGEST_ARM:
            raise InputError(f"n must be at most {_LARGEST_ARM:.0e}, not {self.n:.15g}")


@dataclass(frozen=True, kw_only=True)
class Rule:
    """P(treatment − control > margin) > probability, given the trial's data.

    Where lower is better, `alternative="less"` makes it P(treatment − control < margin). With one
    arm, the treatment's parameter itself is set against the margin.
    """

    margin: float = 0.0
    probability: float
    alternative: Literal["greater", "less"] = "greater"

    def __post_init__(self) -> None:
        for name, domain in (("margin", REAL), ("probability", OPEN_UNIT)):
            object.__setattr__(self, name, constant(domain, name, getattr(self, name)))
        if not isinstance(self.alternative, str) or self.alternative not in _SIGNS:
            raise InputError(unknown("alternative", self.alternative, _SIGNS))

    @property
    def sign(self) -> int:
        """1 if a high outcome of the treatment helps the rule to hold, and −1 if a low one does."""
        return _SIGNS[self.alternative]
