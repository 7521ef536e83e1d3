"""Any typed density as NumPy functions, for a fit that has no sufficient statistics."""

from functools import cached_property
from math import inf

import numpy as np
import sympy
from sympy import Expr, S, Symbol

from raiffa._typing import Floats
from raiffa.distributions import Interval
from raiffa.kernels.rows import Products
from raiffa.symbolic.conjugacy.exponential_form import support_bounds
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.calculus import invert
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.symbolic.expressions.piecewise import breakpoints
from raiffa.symbolic.fitting.stable_forms import log_symbol, stable_form, with_differences
from raiffa.text.sets import Set
from raiffa.text.symbols import Indicator, variables_of


class VectorisedDensity:
    """A model's log density and support.

    Each method takes a value of every parameter in order, and any symbolic constants by name. All
    of them broadcast against each other and against x. The log of a parameter s may be given too,
    by the name "log(s)", in case its value has overflowed.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        formula, self._exponents = _with_named_exponents(
            stable_form(with_differences(model.log_density, model), model)
        )
        self._products = _as_products(formula, {X, *model.constants, *self._exponents.values()})
        self.parameters = tuple(name.name for name in model.parameters)
        self.constants = tuple(name.name for name in model.constants)
        self.sets: dict[str, Set] = {name.name: model.space.sets[name] for name in model.parameters}
        self._has_moving_range = [any(map(variables_of, s.ends)) for s in self.sets.values()]

    def log_density(self, x: Floats, /, *theta: Floats, **constants: Floats) -> Floats:
        """log f(x | θ), which is −∞ beyond an end of the support, and where it has no value."""
        with np.errstate(invalid="ignore", over="ignore"):
            logs = sum(a * b for a, b in self.log_density_products(x, *theta, **constants))
        return np.fmax(logs, -inf)

    def log_density_products(self, x: Floats, /, *theta: Floats, **constants: Floats) -> Products:
        """`log_density` as a sum of products, which may be NaN where that is −∞."""
        values = {**self._values(theta, constants), X: x}
        values |= {name: evaluate(exponent, values) for exponent, name in self._exponents.items()}
        for factor, rest in self._products:
            yield evaluate(factor, values), evaluate(rest, values)
        lower, upper = (evaluate(end, values) for end in self.model.support.ends)
        is_possible = (lower <= x) & (x <= upper)
        for name, each, moves in zip(self.parameters, theta, self._has_moving_range, strict=True):
            if moves:
                least, most = self.range(name, *theta, **constants)
                is_possible = is_possible & (least <= each) & (each <= most)
        yield 1.0, np.where(is_possible, 0.0, -inf)

    def support(self, *theta: Floats, **constants: Floats) -> Interval:
        """The ends of the set in which x lies."""
        return self._ends(self.model.support, theta, constants)

    def range(self, name: str, /, *earlier: Floats, **constants: Floats) -> Interval:
        """The ends of a parameter's set, which may depend on the parameters before it."""
        return self._ends(self.sets[name], earlier, constants)

    def widest_range(self, where: Set) -> tuple[float, float]:
        """Bounds on a set's ends, whatever values the symbols in them take."""

        def widest(end: Expr, side: int) -> float:
            if end in self.model.space.sets:
                return widest(self.model.space.sets[end].ends[side], side)
            return (-inf, inf)[side] if variables_of(end) else value(end)

        return widest(where.lower, 0), widest(where.upper, 1)

    @cached_property
    def bounded_parameters(self) -> list[str]:
        """Those to which a row sets a bound, since an end of the support moves with them."""
        ends = {end for end, _, _ in support_bounds(self.model)}
        return [name for name in self.parameters if Symbol(name) in ends]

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

    def centres(self, name: str, x: Floats, /, **constants: Floats) -> list[Floats]:
        """For each x, the values of a parameter at which a sum such as x − θ or x / θ − 1 is 0."""
        values = {**self._values((), constants), X: x}
        return [evaluate(root, values) for root in self._centres[name]]

    @cached_property
    def _centres(self) -> dict[str, list[Expr]]:
        """The roots of each sum that has x and just one parameter."""
        found: dict[str, set[Expr]] = {name: set() for name in self.parameters}
        for term in self.model.density.atoms(sympy.Add):
            named = [theta for theta in self.model.parameters if term.has(theta)]
            if len(named) == 1 and (root := invert(term, named[0], S.Zero)) and root.has(X):
                found[named[0].name].add(root)
        return {name: sorted(roots, key=str) for name, roots in found.items()}

    def _ends(
        self, where: Set, theta: tuple[Floats, ...], constants: dict[str, Floats]
    ) -> Interval:
        values = self._values(theta, constants)
        return evaluate(where.lower, values), evaluate(where.upper, values)

    def _values(
        self, theta: tuple[Floats, ...], constants: dict[str, Floats]
    ) -> dict[Symbol, Floats]:
        values = dict(zip(self.model.parameters, theta, strict=False))
        with np.errstate(all="ignore"):
            logs = {log_symbol(name): np.log(each) for name, each in values.items()}
        return values | logs | {Symbol(name): number for name, number in constants.items()}


def _as_products(total: Expr, of_rows: set[Symbol]) -> list[tuple[Expr, Expr]]:
    """The terms of a sum, each as its factors without any of the symbols `of_rows`, and the rest.

    Those with no such symbol come first, as one term. A product with an indicator stays whole,
    since its other factors may have no value where the condition fails.
    """
    terms = sympy.Add.make_args(total)
    products = [(sympy.Add(*(term for term in terms if not term.has(*of_rows))), S.One)]
    for term in (term for term in terms if term.has(*of_rows)):
        is_whole = term.has(Indicator)
        products.append((S.One, term) if is_whole else term.as_independent(*of_rows, as_Add=False))
    return products


def _with_named_exponents(total: Expr) -> tuple[Expr, dict[Expr, Symbol]]:
    """A sum with a symbol for each term that is also an exponent, so that it is computed once.

    The Gumbel's z − exp(z) has one. Other repeats stay, since `evaluate` needs to see their form.
    """
    exponents = {power.exp for power in total.atoms(sympy.exp)}
    names: dict[Expr, Symbol] = {
        term: sympy.Dummy() for term in sympy.Add.make_args(total) if term in exponents
    }
    return total.xreplace(names), names
