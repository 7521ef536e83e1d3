"""Any typed density as NumPy functions, for a fit that has no sufficient statistics."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import inf

import numpy as np
import sympy
from sympy import Expr, S, Symbol

from raiffa._typing import Floats
from raiffa.distributions import Interval
from raiffa.symbolic.conjugacy.exponential_form import support_bounds
from raiffa.symbolic.conjugacy.integrals import closed_integral
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.conjugacy.verification import is_expectation
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.piecewise import breakpoints
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.time_limit import optional
from raiffa.text.sets import Set

_T = sympy.Dummy("t")


class VectorisedDensity:
    """A model's log density, support and survival function.

    Each method takes a value of every parameter in order, and any symbolic constants by name. All
    of them broadcast against each other and against x.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.parameters = tuple(name.name for name in model.parameters)
        self.constants = tuple(name.name for name in model.constants)
        self.sets: dict[str, Set] = {name.name: model.space.sets[name] for name in model.parameters}

    def log_density(self, x: Floats, /, *theta: Floats, **constants: Floats) -> Floats:
        """log f(x | θ), which is −∞ beyond an end of the support, and where it has no value."""
        values = self._values(theta, constants)
        lower, upper = self.support(*theta, **constants)
        logs = evaluate(self.model.log_density, {**values, X: x})
        return np.where((lower <= x) & (x <= upper) & ~np.isnan(logs), logs, -inf)

    @cached_property
    def log_survival(self) -> Callable[..., Floats] | None:
        """log P(X > x | θ), with the arguments of `log_density`, if a closed form is found."""
        if (formula := _log_survival(self.model)) is None:
            return None

        def log_survival(x: Floats, /, *theta: Floats, **constants: Floats) -> Floats:
            lower, upper = self.support(*theta, **constants)
            logs = np.minimum(evaluate(formula, {**self._values(theta, constants), _T: x}), 0.0)
            return np.where(x <= lower, 0.0, np.where(x >= upper, -inf, logs))

        return log_survival

    def support(self, *theta: Floats, **constants: Floats) -> Interval:
        """The ends of the set in which x lies."""
        return self._ends(self.model.support, theta, constants)

    def range(self, name: str, /, *earlier: Floats, **constants: Floats) -> Interval:
        """The ends of a parameter's set, which may depend on the parameters before it."""
        return self._ends(self.sets[name], earlier, constants)

    def allowed_range(self, name: str, x: Floats, /, **constants: Floats) -> Interval:
        """The values of a parameter that each x leaves possible, as far as the support shows."""
        ends: list[Floats] = [-inf, inf]
        for end, above, term in support_bounds(self.model):
            if end == Symbol(name):
                limit = evaluate(term, {**self._values((), constants), X: x})
                ends[not above] = (np.maximum if above else np.minimum)(ends[not above], limit)
        return ends[0], ends[1]

    def kinks(self, name: str, x: Floats, /, **constants: Floats) -> list[Floats]:
        """The values of a parameter at which the density of each x has a kink or a jump.

        Those that depend on another parameter are left out.
        """
        points = breakpoints(self.model.density, Symbol(name), kinks=True)
        values = {**self._values((), constants), X: x}
        return [evaluate(p, values) for p in points if not p.has(*self.model.parameters)]

    def _ends(
        self, where: Set, theta: tuple[Floats, ...], constants: dict[str, Floats]
    ) -> Interval:
        values = self._values(theta, constants)
        return evaluate(where.lower, values), evaluate(where.upper, values)

    def _values(
        self, theta: tuple[Floats, ...], constants: dict[str, Floats]
    ) -> dict[Symbol, Floats]:
        named = {Symbol(name): number for name, number in constants.items()}
        return named | dict(zip(self.model.parameters, theta, strict=False))


@optional
def _log_survival(model: Model) -> Expr | None:
    """The log of the density's integral from t on, confirmed by quadrature."""
    if model.support.is_discrete:
        return None
    space, tail = model.space.including({_T: model.support}), Set(_T, model.support.upper)
    within = space.with_last(X, tail)
    for found in _tail_integrals(model, tail, space):
        if is_expectation(found, S.One, model.log_density, X, within):
            return Algebra(space, [_T]).log(found.value)
    return None


def _tail_integrals(model: Model, tail: Set, space: Space) -> Iterator[ClosedForm]:
    if found := closed_integral(model.density, X, tail, space, parent=model.support):
        yield ClosedForm(found.value)
    symbols = model.density.free_symbols | {_T}
    real = {s: sympy.Dummy(real=True, positive=space.sign(s) > 0 or None) for s in symbols}
    limits = (end.xreplace(real) for end in (X, *tail.ends))
    value = sympy.integrate(model.density.xreplace(real), tuple(limits), conds="none")
    if not value.has(sympy.Integral, sympy.I):
        yield ClosedForm(value.xreplace({dummy: s for s, dummy in real.items()}))
