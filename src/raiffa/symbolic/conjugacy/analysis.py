"""What follows from a model alone: its statistics, and the likelihood of n observations."""

from functools import cached_property

import numpy as np
import sympy
from sympy import Add, Expr, S, Symbol

from raiffa._typing import Floats
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.exponential_form import Form
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.conjugacy.recognition import Match, recognise
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.evaluation import Values, evaluate, value
from raiffa.symbolic.expressions.piecewise import at_point
from raiffa.symbolic.expressions.simplification import shortest, total
from raiffa.symbolic.expressions.space import Space
from raiffa.text.sets import POSITIVE, REAL, Set
from raiffa.text.symbols import Indicator, canonical, stem, variables_of

_SAMPLE_SIZES = Set(S.One, sympy.oo, (True, False), step=S.One)
# What a letter gives way to, where the model has taken it.
_SECOND_CHOICE = {"T": "U", "M": "X", "a": "c", "w": "q", "psi": "eta", "t": "u"}
_ANOTHER_X = sympy.Dummy("x")


class Analysis:
    """A model in exponential family form, with symbols for the statistics of a sample.

    Each result is worked out when it is first wanted. If the likelihood is the kernel of a named
    family, the analysis is a `ConjugateAnalysis`, which adds the prior and the posterior.

    Attributes:
        in_theta, in_x: the algebra of functions of the parameters, and of the observation.
        n: the symbol of the sample's size.
        sums: a symbol for the sum of each of the form's `statistics`.
        extremes: a symbol for the largest or the smallest term of each of the form's `bounds`.
    """

    def __init__(self, model: Model, form: Form, in_theta: Algebra) -> None:
        self.model, self.form, self.parameters = model, form, model.parameters
        self.has_several_parameters = len(model.parameters) > 1
        self.in_theta, self.in_x = in_theta, Algebra(model.space, [X])
        self.n = self.new_symbol("n", "N")
        numbered = self.new_symbols("T", len(form.statistics))
        self.sums = tuple(map(self.count_symbol, form.statistics, numbered))
        self.extremes = self.new_symbols("M", len(form.bounds))

    def new_symbol(self, *names: str) -> Symbol:
        """A symbol with the first of these names that the model has not taken."""
        letter = names[0].partition("_")[0]
        taken = {canonical(stem(name)) for name in self.model.space.sets}
        spare = (*names, *(f"{letter}_{index}" for index in (0, *range(10, 20))))
        return Symbol(next(name for name in spare if canonical(name) not in taken))

    def new_symbols(self, letter: str, count: int) -> tuple[Symbol, ...]:
        """The letter alone for one symbol, and the letter with indices for several."""
        indices = [""] if count == 1 else [f"_{i + 1}" for i in range(count)]
        return tuple(self.new_symbol(letter + i, _SECOND_CHOICE[letter] + i) for i in indices)

    def count_symbol(self, statistic: Expr, default: Symbol) -> Symbol:
        """n₃ for the sum of the indicator that x is 3, and otherwise `default`."""
        match statistic:
            case Indicator(args=(sympy.Eq(args=(Symbol(), sympy.Integer() as k)),)) if k >= 0:
                return self.new_symbol(f"n_{k}", default.name)
        return default

    @cached_property
    def sufficient(self) -> dict[Symbol, Expr]:
        """For each statistic, the function of x that it is the sum or the extreme of."""
        terms = (*self.form.statistics, *(bound.term for bound in self.form.bounds))
        return dict(zip((*self.sums, *self.extremes), terms, strict=True))

    def summed(self, term: Expr) -> Expr:
        """Σ term(xᵢ) in n and the sums, for a term that is a combination of the statistics."""
        if self.form.categories:
            *values, last = (at_point(term, X, points[0]) for points in self.form.categories)
            weights: list[Expr] | None = [*(each - last for each in values), last]
        else:
            weights = self.in_x.combination(term, self.form.statistics)
        assert weights is not None
        return Add(*(w * name for w, name in zip(weights, (*self.sums, self.n), strict=True)))

    def statistics_of(self, rows: Values) -> dict[Symbol, Floats]:
        """n and the statistics of a sample, whose values of x lie along the first axis."""
        found: dict[Symbol, Floats] = {self.n: float(np.shape(rows[X])[0])}
        for name, term in zip(self.sums, self.form.statistics, strict=True):
            found[name] = np.sum(evaluate(term, rows), axis=0)
        for name, bound in zip(self.extremes, self.form.bounds, strict=True):
            found[name] = (np.max if bound.above else np.min)(evaluate(bound.term, rows), axis=0)
        return found

    def data_space(self, *formulas: Expr) -> Space:
        """The model's space with n and the statistics. New symbols in `formulas` are positive.

        The statistics take the values of possible data, so that T − n, say, keeps its sign. Those
        data are x and n − 1 copies of another value, or else T would pass for a function of x.
        """
        space, another = self.model.space, {X: _ANOTHER_X}
        sets = space.sets | {_ANOTHER_X: space.sets[X], self.n: _SAMPLE_SIZES}
        sets |= {name: _range_of_sum(term, space) for name, term in self.sufficient.items()}
        new = sorted(set().union(*map(variables_of, formulas)) - set(sets), key=str)
        sums = (u + (self.n - 1) * u.xreplace(another) for u in self.form.statistics)
        tied = dict(zip(self.sums, sums, strict=True))
        for name, (_, above, term) in zip(self.extremes, self.form.bounds, strict=True):
            extreme = sympy.Max if above else sympy.Min
            tied[name] = extreme(term, term.xreplace(another), evaluate=False)
        return Space(sets | dict.fromkeys(new, POSITIVE), tied, space.breakpoints)

    def range_of(self, parameter: Symbol) -> tuple[float, float]:
        """The ends of a parameter's range, which must be numbers."""
        lower, upper = map(value, self.model.space.sets[parameter].ends)
        return lower, upper

    @cached_property
    def log_kernel(self) -> Expr:
        """The log-likelihood of n observations, without what is free of the parameters."""
        return total({t: self.summed(c) for t, c in self.form.terms.items() if t != 1})

    @cached_property
    def log_natural_jacobian(self) -> Expr:
        """The log of the prior that is flat in two natural parameters; 0 for any other number."""
        natural, parameters = self.form.natural, self.parameters
        if not len(natural) == len(parameters) == 2:
            return S.Zero
        (p, q), (r, t) = ([derivative(phi, name) for name in parameters] for phi in natural)
        return self.in_theta.simplified(self.in_theta.log(shortest(p * t - q * r)), constant=False)

    @cached_property
    def gaussian(self) -> Match | None:
        """The kernel as a Gaussian one, even if its mean does not range over all real numbers."""
        if self.form.bounds:
            return None
        matches = recognise(total(self.form.terms), self.in_theta, families.RESTRICTED_GAUSSIAN)
        return next((m for m in matches if self.model.space.sign(m.exponents[1]) > 0), None)

    @cached_property
    def has_no_proper_conjugate(self) -> bool:
        """Whether φ and A have finite limits at an infinite end of the one parameter's range.

        The likelihood of any data, real or imagined, then tends to a positive constant there.
        """
        theta, form, space = self.parameters[0], self.form, self.model.space
        if self.has_several_parameters or form.mixed or form.bounds or space.sets[theta].points:
            return False

        def has_limit(function: Expr, side: float) -> bool:
            far = {**space.point(space.indices()[0]), theta: side * np.array([1e6, 1e9, 1e12])}
            first, second = np.abs(np.diff(evaluate(function, far) + np.zeros(3)))
            return bool(second < min(first / 2 + 1e-3, 1e-2))

        sides = [float(sympy.sign(end)) for end in space.sets[theta].ends if end.is_infinite]
        functions = (*form.natural, form.log_normaliser)
        with np.errstate(all="ignore"):
            return any(all(has_limit(f, side) for f in functions) for side in sides)


def _range_of_sum(term: Expr, space: Space) -> Set:
    """Where a sum of values of `term` lies, as far as its sign and its wholeness go."""
    if space.sign(term) <= 0:
        return REAL
    is_whole = space.sets[X].is_discrete and space.is_whole(term)
    return Set(S.Zero, sympy.oo, step=S.One) if is_whole else POSITIVE
