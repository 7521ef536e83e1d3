"""Any typed density as NumPy functions, for a fit that has no sufficient statistics."""

from collections.abc import Mapping
from functools import cached_property
from math import inf

import numpy as np
import sympy
from sympy import Expr, Symbol

from raiffa._typing import Floats
from raiffa.distributions import Interval
from raiffa.symbolic.conjugacy.exponential_form import support_bounds
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.symbolic.expressions.piecewise import breakpoints
from raiffa.text.sets import Set
from raiffa.text.symbols import variables_of


class VectorisedDensity:
    """A model's log density and support.

    Each method takes a value of every parameter in order, and any symbolic constants by name. All
    of them broadcast against each other and against x. The log of a parameter s may be given too,
    by the name "log(s)", in case its value has overflowed.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._logs = {sympy.log(name): Symbol(f"log({name})") for name in model.parameters}
        self._log_density, self._exponents = _with_named_exponents(
            self._for_any_size(model.log_density)
        )
        self.parameters = tuple(name.name for name in model.parameters)
        self.constants = tuple(name.name for name in model.constants)
        self.sets: dict[str, Set] = {name.name: model.space.sets[name] for name in model.parameters}
        self._has_moving_range = [any(map(variables_of, s.ends)) for s in self.sets.values()]

    def log_density(self, x: Floats, /, *theta: Floats, **constants: Floats) -> Floats:
        """log f(x | θ), which is −∞ beyond an end of the support, and where it has no value."""
        values = self._values(theta, constants)
        lower, upper = (evaluate(end, values) for end in self.model.support.ends)
        logs = self._log_formula({**values, X: x})
        is_possible = (lower <= x) & (x <= upper)
        for name, each, moves in zip(self.parameters, theta, self._has_moving_range, strict=True):
            if moves:
                least, most = self.range(name, *theta, **constants)
                is_possible = is_possible & (least <= each) & (each <= most)
        # The least is NaN if any is, and finding it is the quickest pass over the table of terms.
        is_sound = np.all(is_possible) and not np.isnan(np.min(logs, initial=inf))
        if is_sound and np.shape(logs) == np.broadcast(logs, is_possible).shape:
            return logs
        return np.fmax(np.where(is_possible, logs, -inf), -inf)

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
        """The values of a parameter at which a term such as x − θ or log x − θ is 0, for each x."""
        theta, values = Symbol(name), {**self._values((), constants), X: x}
        sums = (term for term in self.model.density.atoms(sympy.Add) if term.has(theta))
        roots = {-term.subs(theta, 0) / term.diff(theta) for term in sums if term.has(X)}
        simple = (root for root in roots if root.has(X) and not root.has(*self.model.parameters))
        return [evaluate(root, values) for root in sorted(simple, key=str)]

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
            logs = {self._logs[sympy.log(name)]: np.log(each) for name, each in values.items()}
        return values | logs | {Symbol(name): number for name, number in constants.items()}

    def _log_formula(self, values: dict[Symbol, Floats]) -> Floats:
        exponents = {name: evaluate(exponent, values) for exponent, name in self._exponents.items()}
        return evaluate(self._log_density, values | exponents)

    def _for_any_size(self, formula: Expr) -> Expr:
        """The formula in the logs of the parameters where it can be, as those do not overflow."""
        return _with_one_power(formula, self._logs).xreplace(self._logs)


def _with_named_exponents(total: Expr) -> tuple[Expr, dict[Expr, Symbol]]:
    """A sum with a symbol for each term that is also an exponent, so that it is computed once.

    The Gumbel's z − exp(z) has one. Other repeats stay, since `evaluate` needs to see their form.
    """
    exponents = {power.exp for power in total.atoms(sympy.exp)}
    names: dict[Expr, Symbol] = {
        term: sympy.Dummy() for term in sympy.Add.make_args(total) if term in exponents
    }
    return total.xreplace(names), names


def _with_one_power(expr: Expr, logs: Mapping[Expr, Expr]) -> Expr:
    """Each product of variable powers as one exponential: x^k / s^k overflows in large units."""

    def joined(product: Expr) -> Expr:
        powers = [f for f in product.args if f.is_Pow and variables_of(f.exp) and f.base != -1]
        if len(powers) < 2:
            return product
        exponent = sympy.factor_terms(sympy.Add(*(f.exp * sympy.log(f.base) for f in powers)))
        rest = (factor for factor in product.args if factor not in powers)
        return sympy.Mul(*rest, sympy.exp(exponent.xreplace(logs), evaluate=False))

    return expr.replace(lambda part: part.is_Mul, joined)
