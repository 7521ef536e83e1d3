"""From the text of a formula to its tree, with the bounds of each node by interval arithmetic."""

import ast
from collections.abc import Callable, Mapping
from math import inf

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions import (
    OPEN_UNIT,
    REAL,
)
from raiffa.errors import InputError, unknown
from raiffa.inference.grid.formulas.tree import (
    FUNCTIONS,
    OPERATORS,
    Bounds,
    Constant,
    Formula,
    Function,
    ImplicitQuantile,
    OfModel,
    Operation,
    Parameter,
)
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.predictors import WithPredictors
from raiffa.sufficient import Row
from raiffa.text.formulas import MAX_LENGTH, formula_tree
from raiffa.text.syntax import not_allowed, quote, reading

_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
# The functions of the sampling model, each as it is called.
_OF_MODEL = {
    "quantile": "quantile(0.1)",
    "survival": "survival(100)",
    "cdf": "cdf(100)",
    "hazard": "hazard(100)",
    "expectation": "expectation()",
}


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
            case ast.Subscript(ast.Name(name), ast.Name(label) | ast.Constant(label)):
                return self._name(f"{name}[{label!s}]")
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
        if isinstance(self.model, WithPredictors) and name == self.model.linked.parameter:
            return self._linked(self.model)
        if name not in (rescalings := self.model.rescalings()):
            known = [*self.model.parameters, *rescalings]
            written = [each if each.isidentifier() else f"`{each}`" for each in known]
            raise InputError(unknown("parameter", name, written))
        parameter, power = rescalings[name]
        return _operation("^", self._name(parameter), _constant(power))

    def _linked(self, model: WithPredictors) -> Formula:
        """The parameter that varies with the predictors, at those that are stated."""
        given = complete_conditions(model, self.conditions)
        total: Formula = _constant(0)
        for name in model.coefficients:
            weight = _constant(model.linked.slope * given.get(name, 1.0))
            total = _operation("+", total, _operation("*", weight, self._name(name)))
        inverse_link = {(0.0, inf): "exp", (0.0, 1.0): "expit"}.get(model.linked_range)
        return _function(inverse_link, total) if inverse_link else total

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
        if name == "hazard" and not self.model.is_continuous:
            raise InputError(f"a hazard is that of a continuous value, unlike {self.model!r}'s")
        if name in ("survival", "cdf", "hazard") and not lower <= argument < upper:
            raise InputError(
                f"an observation lies from {lower:g} to {upper:g}, unlike {argument:g}"
            )
        if name == "cdf":
            return _operation("-", _constant(1), self._of_model("survival", arguments, keywords))
        bounds = {"survival": (0.0, 1.0), "hazard": (0.0, inf)}.get(name, (lower, upper))
        is_implicit = self.model.is_continuous and not self.model.has_closed_quantile
        kind = ImplicitQuantile if name == "quantile" and is_implicit else OfModel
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
    """Whether the first is known to be the less: as a term of a positive sum, or as the lower of
    two quantiles or of two survival probabilities."""
    if isinstance(second, Operation) and second.symbol == "+":
        terms = second.left, second.right
        return first in terms and min(term.bounds[0] for term in terms) >= 0
    if not (isinstance(first, OfModel) and isinstance(second, OfModel)):
        return False
    if (first.name, first.conditions) != (second.name, second.conditions):
        return False
    gap = second.argument - first.argument
    return {"quantile": gap > 0, "survival": gap < 0}.get(first.name, False)


def _in_survival(formula: Formula) -> tuple[float, float, OfModel] | None:
    """a, b and S, if the formula is a + b S for one survival probability S."""
    match formula:
        case OfModel(name="survival"):
            return 0.0, 1.0, formula
        case (
            Operation(symbol=symbol, left=Constant(bounds=(c, _)), right=inner)
            | Operation(symbol=symbol, left=inner, right=Constant(bounds=(c, _)))
        ) if found := _in_survival(inner):
            (a, b, survival), sign = found, 1 if inner is formula.left else -1
            terms = {"+": (a + c, b), "-": (sign * (a - c), sign * b), "*": (c * a, c * b)}
            return (*terms[symbol], survival) if symbol in terms else None
    return None


def _with_difference_inside(symbol: str, left: Formula, right: Formula) -> Formula | None:
    """A sum such as `cdf(s) + survival(t)`, written as a + b × (survival(s) − survival(t))."""
    if not (symbol in "+-" and (first := _in_survival(left)) and (second := _in_survival(right))):
        return None
    (a, b, one), (c, d, other), sign = first, second, 1 if symbol == "+" else -1
    if b + sign * d or (one, other) == (left, right):
        return None
    scaled = _operation("*", _constant(b), _operation("-", one, other))
    return _operation("+", _constant(a + sign * c), scaled)


def _operation(symbol: str, left: Formula, right: Formula) -> Formula:
    """The operation, with its bounds by interval arithmetic."""
    if isinstance(left, Constant) and isinstance(right, Constant):
        return _constant(OPERATORS[symbol](left.bounds[0], right.bounds[0]))
    if (0, 0) in (left.bounds, right.bounds):
        if symbol == "*" or (symbol == "/" and left.bounds == (0, 0)):
            return _constant(0)
        if symbol in "/^":
            return _constant(inf if symbol == "/" else float(right.bounds == (0, 0)))
    if rearranged := _with_difference_inside(symbol, left, right):
        return rearranged
    match symbol, right:
        case "/", Operation(symbol="*", left=Constant() as factor, right=Parameter() as divisor):
            # The grid follows a quotient to its pole only if the divisor is a bare parameter.
            return _operation("/", _operation("/", left, divisor), factor)
    if symbol == "*" and left == right:
        return _operation("^", left, _constant(2))
    if symbol == "/" and _is_below(left, right) and left.bounds[0] >= 0:
        return Operation((0.0, 1.0), symbol, left, right)
    if symbol == "-" and _is_below(right, left):
        return Operation((0.0, left.bounds[1] - right.bounds[0]), symbol, left, right)
    if symbol == "-" and _is_below(left, right):
        return _operation("*", _constant(-1), _operation("-", right, left))
    if symbol == "/" and _is_below(right, left) and right.bounds[0] >= 0:
        return _operation("/", _constant(1), _operation("/", right, left))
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
