"""Formulas of a model's parameters, such as `quantile(0.1)` or `-intercept / dose`."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import ClassVar, TypeAlias

import numpy as np
from scipy import special

from raiffa._typing import Flags, Floats
from raiffa.distributions import (
    OPEN_UNIT,
    REAL,
    Chain,
    Continuous,
    Field,
    Transform,
    from_unconstrained,
)
from raiffa.errors import InputError, unknown
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods import Likelihood
from raiffa.numerics.special import log1mexp
from raiffa.sufficient import Row
from raiffa.text.formulas import MAX_LENGTH, formula_tree
from raiffa.text.syntax import not_allowed, quote, reading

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
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
# The functions of the sampling model, each as it is called.
_OF_MODEL = {
    "quantile": "quantile(0.1)",
    "survival": "survival(100)",
    "expectation": "expectation()",
}


@dataclass(frozen=True)
class Formula:
    """A node of a formula's tree. It never leaves `bounds`, though it need not reach them."""

    bounds: Bounds

    @property
    def parameters(self) -> frozenset[str]:
        return frozenset()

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

    @property
    def parameters(self) -> frozenset[str]:
        return self.operand.parameters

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

    @property
    def parameters(self) -> frozenset[str]:
        return self.left.parameters | self.right.parameters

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
    """`quantile(argument)`, `survival(argument)` or `expectation()` of one observation."""

    name: str
    argument: float
    model: Likelihood
    conditions: tuple[tuple[str, float], ...]

    @property
    def parameters(self) -> frozenset[str]:
        return frozenset(self.model.parameters)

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


class _ImplicitQuantile(OfModel):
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


class Reader:
    """It reads formulas of one likelihood's parameters.

    Args:
        bounds_of: gives the range of a parameter.
        observation_range: gives that of an observation.
        conditions: the predictors and companions at which the sampling model is taken.
    """

    def __init__(
        self,
        model: Likelihood,
        bounds_of: Callable[[str], Bounds],
        observation_range: Callable[[Mapping[str, float]], Bounds],
        conditions: Mapping[str, float],
    ) -> None:
        self.model, self.conditions = model, conditions
        self.bounds_of, self.observation_range = bounds_of, observation_range

    def read(self, text: str) -> Formula:
        with reading(text, MAX_LENGTH):
            formula = self._node(formula_tree(text))
            if not formula.parameters:
                raise InputError(f"it has none of the parameters {list(self.model.parameters)}")
        return formula

    def _node(self, node: ast.expr) -> Formula:
        match node:
            case ast.Constant(int() | float() as number):
                return _constant(number if abs(number) < 1e308 else inf)
            case ast.Name(name):
                return self._name(name)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._node(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return _operation("*", _constant(-1), self._node(operand))
            case ast.BinOp(left, operator, right) if type(operator) in _SYMBOLS:
                return _operation(_SYMBOLS[type(operator)], self._node(left), self._node(right))
            case ast.Call(ast.Name(name), arguments, keywords) if name in _OF_MODEL:
                return self._of_model(name, arguments, keywords)
            case ast.Call(ast.Name(name), [operand], []) if name in FUNCTIONS:
                return _function(name, self._node(operand))
            case ast.Call(ast.Name(name)) if name in FUNCTIONS:
                raise InputError(f"{name} takes one argument")
            case ast.Call(ast.Name(name)):
                raise InputError(unknown("function", name, [*_OF_MODEL, *FUNCTIONS]))
        raise not_allowed(node)

    def _name(self, name: str) -> Formula:
        if name in self.model.parameters:
            return Parameter(self.bounds_of(name), name)
        if name not in (rescalings := self.model.rescalings()):
            known = [*self.model.parameters, *rescalings]
            written = [each if each.isidentifier() else f"`{each}`" for each in known]
            raise InputError(unknown("parameter", name, written))
        parameter, power = rescalings[name]
        return _operation("^", self._name(parameter), _constant(power))

    def _number(self, node: ast.expr) -> float:
        if not isinstance(formula := self._node(node), Constant):
            raise InputError(f"{quote(node)} must be a number")
        return formula.bounds[0]

    def _of_model(
        self, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]
    ) -> Formula:
        if len(arguments) != (name != "expectation"):
            raise InputError(f"write {name} as in {_OF_MODEL[name]}")
        argument = self._number(arguments[0]) if arguments else 0.0
        if name == "quantile":
            OPEN_UNIT("the probability of a quantile", argument)
        own = {str(keyword.arg): self._number(keyword.value) for keyword in keywords}
        given = complete_conditions(self.model, {**self.conditions, **own})
        conditions = {role: float(value) for role, value in given.items()}
        lower, upper = self.observation_range(conditions)
        if name == "survival" and not lower <= argument < upper:
            raise InputError(
                f"an observation lies from {lower:g} to {upper:g}, unlike {argument:g}"
            )
        bounds = (0.0, 1.0) if name == "survival" else (lower, upper)
        is_implicit = self.model.is_continuous and not self.model.has_closed_quantile
        kind = _ImplicitQuantile if name == "quantile" and is_implicit else OfModel
        return kind(bounds, name, argument, self.model, tuple(conditions.items()))


def complete_conditions(model: Likelihood, stated: Mapping[str, Floats]) -> dict[str, Floats]:
    """The `given` of one observation: each predictor and companion, as stated or by default."""
    companions = [role for role in model.conditions if role != model.vector_role]
    for role in stated.keys() - {*companions, *model.predictors}:
        raise InputError(unknown("condition", role, [*model.predictors, *companions]))
    if missing := [name for name in model.predictors if name not in stated]:
        raise InputError(
            f"give the value of each predictor, as in predictors={{{missing[0]!r}: 1}}"
        )
    # Without a number of trials, an observation is one trial.
    defaults = {role: getattr(Row, role, 1.0 if role == "trials" else None) for role in companions}
    given = {**defaults, **stated}
    for role in given.keys() - {role for role, value in given.items() if value is not None}:
        raise InputError(f"an observation from {model!r} needs {role}=")
    return {role: REAL(role, value) for role, value in given.items()}


def _constant(number: Floats) -> Constant:
    if not np.isfinite(number):
        raise InputError("a constant in it is infinite or undefined")
    return Constant((float(number), float(number)))


def _function(name: str, operand: Formula) -> Formula:
    if isinstance(operand, Constant):
        return _constant(FUNCTIONS[name](operand.bounds[0]))
    if name == "sqrt":
        return _operation("^", operand, _constant(0.5))
    lower, upper = operand.bounds
    if name == "abs":
        return Function((max(lower, -upper, 0.0), max(upper, -lower)), name, operand)
    first, last = np.asarray(FUNCTIONS[name](np.array(operand.bounds)))
    return Function((float(np.fmax(first, -inf)), float(np.fmin(last, inf))), name, operand)


def _is_below(first: Formula, second: Formula) -> bool:
    """Whether they are two quantiles, or two survival probabilities, and the first is the less."""
    if not (isinstance(first, OfModel) and isinstance(second, OfModel)):
        return False
    if (first.name, first.conditions) != (second.name, second.conditions):
        return False
    gap = second.argument - first.argument
    return gap > 0 if first.name == "quantile" else gap < 0


def _operation(symbol: str, left: Formula, right: Formula) -> Formula:
    """The operation, with its bounds by interval arithmetic."""
    if isinstance(left, Constant) and isinstance(right, Constant):
        return _constant(OPERATORS[symbol](left.bounds[0], right.bounds[0]))
    if (0, 0) in (left.bounds, right.bounds):
        if symbol == "*" or (symbol == "/" and left.bounds == (0, 0)):
            return _constant(0)
        if symbol in "/^":
            return _constant(inf if symbol == "/" else float(right.bounds == (0, 0)))
    if symbol == "*" and left == right:
        return _operation("^", left, _constant(2))
    if symbol == "/" and _is_below(left, right) and left.bounds[0] >= 0:
        return Operation((0.0, 1.0), symbol, left, right)
    if symbol == "-" and _is_below(right, left):
        return Operation((0.0, left.bounds[1] - right.bounds[0]), symbol, left, right)
    if symbol == "^" and left.bounds[0] < 0 and isinstance(right, Constant):
        if right.bounds[0] % 2 == 0:
            left = _function("abs", left)
        elif right.bounds[0] % 1:
            return Operation((0.0, inf), symbol, left, right)
    # An end at 0 takes the sign of the side from which it is approached.
    (a, b), (c, d) = ((lower + 0.0, -(0.0 - upper)) for lower, upper in (left.bounds, right.bounds))
    corners = np.asarray(OPERATORS[symbol](np.array([a, a, b, b]), np.array([c, d, c, d])))
    has_pole = (symbol == "/" and c < 0 < d) or (symbol == "^" and a < 0 and c < 0)
    bounds = float(np.fmin.reduce(corners)) + 0.0, float(np.fmax.reduce(corners)) + 0.0
    return Operation(
        (-inf, inf) if has_pole or np.isnan(corners).all() else bounds, symbol, left, right
    )
