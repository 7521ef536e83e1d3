"""The posterior of a formula of the parameters, whatever kind of posterior they have.

The steps that act on one variable are exact changes of variable. What is left within them is in
closed form where it can be, and is otherwise integrated on a grid.
"""

from collections.abc import Mapping
from contextlib import suppress
from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import (
    REAL,
    Continuous,
    Coordinate,
    Discrete,
    Distribution,
    Mixture,
    PointMass,
    Scalar,
    divide,
)
from raiffa.errors import InputError
from raiffa.inference.grid.formulas.reader import Reader
from raiffa.inference.grid.formulas.tree import (
    Bounds,
    Constant,
    Formula,
    Function,
    OfModel,
    Operation,
    Parameter,
)
from raiffa.inference.grid.posterior import OnGrid
from raiffa.inference.grid.quantities.absolute_value import Folded
from raiffa.inference.grid.quantities.closed_form_posterior import of_known_posterior
from raiffa.inference.grid.quantities.piecewise import Pieces, PiecewiseMonotone, repeated_quantity
from raiffa.inference.grid.quantities.two_ages import marginal_of
from raiffa.kernels.base import as_scalar
from raiffa.kernels.theta import Theta
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.base import constant
from raiffa.likelihoods.grid import RowModel
from raiffa.likelihoods.parameters import Parameterised
from raiffa.numerics.elementwise import anywhere, quiet


@quiet
def posterior_of(
    model: Parameterised, posterior: Distribution, text: str, stated: Mapping[str, object]
) -> Scalar:
    """The distribution of a formula. It depends on every other that is made from this posterior."""
    assert isinstance(model, Likelihood)
    formula = read_formula(model, posterior, text, stated)
    pool = Coordinate(posterior, (), formula) if posterior.pool is None else posterior.pool
    return _Source(model, posterior).distribution(formula).pooled(pool)


def read_formula(
    model: Likelihood, posterior: Distribution, text: str, stated: Mapping[str, object]
) -> Formula:
    """The formula, with the bounds that this posterior gives its parameters."""
    source = _Source(model, posterior)
    conditions = {role: constant(REAL, role, value) for role, value in stated.items()}
    return Reader(model, source.bounds_of, source.observation_range, conditions).read(text)


class _Source:
    """A likelihood and the posterior of its parameters."""

    def __init__(self, model: Likelihood, posterior: Distribution) -> None:
        self.model, self.posterior = model, posterior

    def bounds_of(self, name: str) -> Bounds:
        if isinstance(self.posterior, OnGrid):
            return self.posterior.integrals.parameter(name).bounds
        lower, upper = self.model.scalar_marginal(self.posterior, name).support()
        return float(np.min(lower, initial=inf)), float(np.max(upper, initial=-inf))

    def observation_range(self, given: Mapping[str, float]) -> Bounds:
        """As the model states it, or else the ends that do not move with the parameters."""
        model = self.model
        if isinstance(model, RowModel) or model.observation_range != (-inf, inf):
            return model.observation_range
        with suppress(InputError):
            inside = {name: _two_points(*self.bounds_of(name)) for name in model.parameters}
            lower, upper = np.array(model.distribution(Theta.of(inside), given).support())
            least = lower[0] if lower[0] == lower[1] else 0.0 if min(lower) > 0 else -inf
            return float(least), float(upper[0] if upper[0] == upper[1] else inf)
        return model.observation_range

    def distribution(self, formula: Formula) -> Scalar:
        if (piecewise := self._piecewise(formula)) is not None:
            return piecewise
        match formula:
            case Parameter(name=name):
                return self.model.scalar_marginal(self.posterior, name)
            case Function(name=name, operand=operand):
                return _function(name, self.distribution(operand))
            case Operation(symbol=symbol, left=left, right=Constant(bounds=(number, _))):
                return _with_number(self.distribution(left), symbol, number)
            case Operation(symbol=symbol, left=Constant(bounds=(number, _)), right=right):
                return _number_with(number, symbol, self.distribution(right))
            case Operation(symbol="/", left=left, right=right) if _is_signed(right):
                return self._quotient(formula, left, right)
        return self._irreducible(formula, self.posterior)

    def _piecewise(self, formula: Formula) -> Scalar | None:
        """For a formula of one quantity. A monotone one of a parameter has better ways."""
        if (quantity := repeated_quantity(formula)) is None:
            return None
        d = self.distribution(quantity)
        if not isinstance(d, Continuous) or (pieces := Pieces.of(formula, d)) is None:
            return None
        is_needed = pieces.turns or isinstance(quantity, OfModel)
        return PiecewiseMonotone(d, pieces) if is_needed else None

    def _quotient(self, formula: Formula, left: Formula, right: Formula) -> Scalar:
        """If only its divisor comes near 0, a quotient has two modes and its reciprocal one."""
        direct = self._irreducible(formula, self.posterior) if _is_signed(left) else None
        if direct is not None and np.array_equal(direct.is_proper, self.posterior.is_proper):
            return direct
        inverse = self._irreducible(Operation((-inf, inf), "/", right, left), self.posterior)
        if np.all(inverse.is_proper):
            return _number_with(1.0, "/", inverse)
        return direct or self._irreducible(formula, self.posterior)

    def _irreducible(self, formula: Formula, posterior: Distribution) -> Scalar:
        if isinstance(posterior, OnGrid):
            return marginal_of(posterior.integrals, formula)[posterior.members]
        if isinstance(formula, OfModel) and formula.name == "expectation":
            # The likelihood's own expectation is of one trial, or of one unit of exposure.
            with suppress(InputError):
                if all(value == 1 for _, value in formula.conditions):
                    return Likelihood.quantity(self.model, posterior, None)
        if isinstance(posterior, Mixture) and not isinstance(posterior, Continuous):
            stacks = [self._irreducible(formula, stack) for stack in posterior.stacks]
            return as_scalar(posterior.with_stacks(stacks))
        if isinstance(posterior, Discrete):
            raise InputError("under a discrete prior, a formula may name the parameter only once")
        return of_known_posterior(self.model, posterior, formula)


def _is_signed(formula: Formula) -> bool:
    return formula.bounds[0] < 0 < formula.bounds[1]


def _two_points(lower: float, upper: float) -> Array:
    """Two values within a range."""
    if upper - lower < inf:
        return lower + (upper - lower) * np.array([0.3, 0.6])
    return np.clip([1.0, 2.0], lower + np.array([1, 2]), upper - np.array([2, 1]))


def _function(name: str, d: Scalar) -> Scalar:
    if name != "abs":
        return {"log": Scalar.log, "exp": Scalar.exp, "logit": Scalar.logit, "expit": Scalar.expit}[
            name
        ](d)
    lower, upper = d.support()
    if not anywhere(lower < 0):
        return d
    if not anywhere(upper > 0):
        return -d
    if not isinstance(d, Continuous):
        raise InputError(f"abs, and an even power, need a posterior with a density, unlike {d!r}")
    return Folded(d)


def _with_number(d: Scalar, symbol: str, number: float) -> Scalar:
    """The distribution of d `symbol` number."""
    if symbol == "^":
        return d**number if number > 0 else _number_with(1.0, "/", d**-number)
    return {"+": d.__add__, "-": d.__sub__, "*": d.__mul__, "/": d.__truediv__}[symbol](number)


def _number_with(number: float, symbol: str, d: Scalar) -> Scalar:
    """The distribution of number `symbol` d."""
    if symbol == "^":
        if number <= 0 or number == 1:
            raise InputError(
                f"a number raised to a parameter must be above 0 and not 1: {number:g}"
            )
        return (d * np.log(number)).exp()
    if symbol == "/":
        lower, upper = d.support()
        return divide(PointMass(number), d) if anywhere((lower < 0) & (upper > 0)) else number / d
    return number - d if symbol == "-" else _with_number(d, symbol, number)
