"""Formulas of a model's parameters, such as `quantile(0.1)` or `-intercept / dose`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import inf
from typing import ClassVar, TypeAlias

import numpy as np
from scipy import special

from raiffa._typing import Flags, Floats
from raiffa.distributions import (
    Chain,
    Continuous,
    Field,
    Transform,
    from_unconstrained,
)
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods import Likelihood
from raiffa.numerics.special import log1mexp

Bounds: TypeAlias = tuple[float, float]

FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "logit": lambda p: np.asarray(special.logit(p)),
    "expit": lambda x: np.asarray(special.expit(x)),
}
OPERATORS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}


@dataclass(frozen=True)
class Formula:
    """A node of a formula's tree. It never leaves `bounds`, though it need not reach them."""

    bounds: Bounds

    @property
    def parameters(self) -> frozenset[str]:
        return frozenset().union(*(each.parameters for each in self.quantities()))

    def quantities(self) -> Iterator["Formula"]:
        """Each parameter and each function of the sampling model, as often as it is named."""
        yield self

    def replacing(self, new: Callable[["Formula"], "Formula"]) -> "Formula":
        """The same formula of other `quantities`."""
        return new(self)

    def value(self, theta: Theta) -> Floats:
        raise NotImplementedError

    def log(self, theta: Theta) -> Floats:
        """The log of a positive formula, which is exact where a subclass can keep it so."""
        return np.log(self.value(theta))

    def unconstrained(self, theta: Theta) -> Floats:
        """The y that `to_support` takes to the value."""
        if self.bounds == (0, inf):
            return self.log(theta)
        if self.bounds == (0, 1):
            log = self.log(theta)
            return log - np.log(-np.expm1(log))
        return Unconstrained.of(self.value(theta), *self.bounds).z

    def to_support(self) -> Chain:
        return from_unconstrained(*self.bounds)

    # The equation `unconstrained` = y, which a subclass may put in a form that is quicker to solve.

    is_explicit: ClassVar[bool] = True

    def left_side(self, y: Floats, theta: Theta) -> Floats:
        """It rises with the formula."""
        return self.unconstrained(theta)

    def right_side(self, y: Floats) -> Floats:
        return y

    def log_gap_slope(self, y: Floats, theta: Theta) -> Floats:
        """Where the sides are equal, the log of the derivative in y of the right less the left."""
        return 0.0


@dataclass(frozen=True)
class Constant(Formula):
    def quantities(self) -> Iterator[Formula]:
        return iter(())

    def replacing(self, new: Callable[[Formula], Formula]) -> Formula:
        return self

    def value(self, theta: Theta) -> Floats:
        return self.bounds[0]


@dataclass(frozen=True)
class Parameter(Formula):
    name: str

    @property
    def parameters(self) -> frozenset[str]:
        return frozenset({self.name})

    def value(self, theta: Theta) -> Floats:
        return theta[self.name]

    def log(self, theta: Theta) -> Floats:
        return theta.log(self.name)


@dataclass(frozen=True)
class Function(Formula):
    """One of the `FUNCTIONS`."""

    name: str
    operand: Formula

    def quantities(self) -> Iterator[Formula]:
        return self.operand.quantities()

    def replacing(self, new: Callable[[Formula], Formula]) -> Formula:
        return replace(self, operand=self.operand.replacing(new))

    def value(self, theta: Theta) -> Floats:
        if self.name == "log" and self.operand.bounds[0] >= 0:
            return self.operand.log(theta)
        return FUNCTIONS[self.name](self.operand.value(theta))

    def log(self, theta: Theta) -> Floats:
        return self.operand.value(theta) if self.name == "exp" else super().log(theta)


@dataclass(frozen=True)
class Operation(Formula):
    """One of the `OPERATORS`."""

    symbol: str
    left: Formula
    right: Formula

    def quantities(self) -> Iterator[Formula]:
        return chain(self.left.quantities(), self.right.quantities())

    def replacing(self, new: Callable[[Formula], Formula]) -> Formula:
        return replace(self, left=self.left.replacing(new), right=self.right.replacing(new))

    def value(self, theta: Theta) -> Floats:
        return OPERATORS[self.symbol](self.left.value(theta), self.right.value(theta))

    def log(self, theta: Theta) -> Floats:
        left, right = self.left, self.right
        if self.symbol == "^" and left.bounds[0] >= 0:
            return right.value(theta) * left.log(theta)
        if self.symbol in "+*/" and min(left.bounds[0], right.bounds[0]) >= 0:
            combine = {"+": np.logaddexp, "*": np.add, "/": np.subtract}[self.symbol]
            return np.asarray(combine(left.log(theta), right.log(theta)))
        if self.symbol == "-" and min(self.bounds[0], right.bounds[0]) >= 0:
            larger = left.log(theta)
            return larger + log1mexp(right.log(theta) - larger)
        return super().log(theta)


@dataclass(frozen=True)
class OfModel(Formula):
    """`quantile`, `survival` or `hazard` at `argument`, or `expectation()`, of one observation."""

    name: str
    argument: float
    model: Likelihood
    conditions: tuple[tuple[str, float], ...]

    @property
    def parameters(self) -> frozenset[str]:
        return frozenset(self.model.parameters)

    @property
    def is_summed(self) -> bool:
        """Whether it is the tail of a count."""
        return self.name == "survival" and not self.model.is_continuous

    def value(self, theta: Theta) -> Floats:
        model, given = self.model, dict(self.conditions)
        if self.bounds[0] >= 0:
            return np.exp(self.log(theta))
        if self.name == "quantile":
            return model.quantile(self.argument, theta, given)
        return model.expected_value(theta, given)

    def log(self, theta: Theta) -> Floats:
        model, given = self.model, dict(self.conditions)
        if self.name == "survival":
            return model.log_survival(self.argument, theta, given)
        if self.name == "hazard":
            log_density = model.log_density(self.argument, theta, given)
            return log_density - model.log_survival(self.argument, theta, given)
        if self.name == "quantile":
            return model.log_quantile(self.argument, theta, given)
        return model.log_expected_value(theta, given)

    def unconstrained(self, theta: Theta) -> Floats:
        """For a survival probability, that is the model's pivot."""
        if self.name != "survival":
            return super().unconstrained(theta)
        return self.model.pivot(self.argument, theta, dict(self.conditions))

    def to_support(self) -> Chain:
        if self.name != "survival":
            return super().to_support()
        return Chain(_Survival(self.model.pivot_distribution()))


class ImplicitQuantile(OfModel):
    """A quantile that would take a search. It is x where the pivot of x is the pivot's quantile."""

    is_explicit = False

    @cached_property
    def _pivot_quantile(self) -> tuple[Floats, Floats]:
        """That quantile, and the log of the pivot's density there."""
        d = self.model.pivot_distribution()
        return (quantile := d.ppf(self.argument)), d.logpdf(quantile)

    def left_side(self, y: Floats, theta: Theta) -> Floats:
        x = Unconstrained(y, *self.bounds).value()
        return -self.model.pivot(x, theta, dict(self.conditions))

    def right_side(self, y: Floats) -> Floats:
        return -self._pivot_quantile[0]

    def log_gap_slope(self, y: Floats, theta: Theta) -> Floats:
        x, given = Unconstrained(y, *self.bounds), dict(self.conditions)
        return self.model.unconstrained_log_density(x, theta, given) - self._pivot_quantile[1]


class _Survival(Transform):
    """P(Z > x), for a standard variable Z on the real line."""

    __slots__ = ()
    standard = Field[Continuous]()

    def __call__(self, x: Floats) -> Floats:
        return self.standard.sf(x)

    def inverse(self, y: Floats) -> Floats:
        return np.where(np.isnan(y), y, self.standard.isf(np.clip(np.nan_to_num(y), 0.0, 1.0)))

    def log_jacobian(self, x: Floats) -> Floats:
        return self.standard.logpdf(x)

    @property
    def increasing(self) -> Flags:
        return False

    def expression(self, operand: str) -> str:
        return f"{self.standard!r}.sf({operand})"
