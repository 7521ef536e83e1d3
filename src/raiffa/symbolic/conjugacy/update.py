"""The conjugate update in letters: (α, β) before the data, and (αₙ, βₙ) after."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy
from sympy import Expr, S, Symbol

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.families import Exprs, Summary
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import moments
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.calculus import derivative, roots
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.expressions.space import Space, scatter
from raiffa.symbolic.time_limit import Search


def after(letter: Symbol) -> Symbol:
    """The symbol for a hyperparameter once it has been updated."""
    stem, _, index = letter.name.partition("_")
    return Symbol(f"{stem}_{index.strip('0')}n")


class Update:
    """The prior's letters `before` the data and `after`, and the `values` of the latter.

    They are the named family's parameters, with one exception. Where the Pareto family is that of
    a function ψ(θ) of a bound, the second letter is the bound b on θ itself, so that β = ψ(b).
    """

    def __init__(self, analysis: ConjugateAnalysis) -> None:
        self.analysis, self.family = analysis, analysis.family
        is_transformed = analysis.variables != analysis.parameters
        self.is_bound_on_parameter = is_transformed and bool(analysis.form.bounds)
        self.before = analysis.prior
        if self.is_bound_on_parameter:
            self.before = analysis.prior[0], analysis.new_symbol("b", "c")
        self.after = tuple(map(after, self.before))
        self.values = self._updated(self.before, analysis.exponents, analysis.extremes)

    def member(self, letters: Exprs) -> Exprs:
        """The named family's parameters."""
        if not self.is_bound_on_parameter:
            return letters
        [variable], [theta] = self.analysis.variables, self.analysis.owners
        return letters[0], variable.xreplace({theta: letters[1]})

    def in_prior_parameters(self, expr: Expr) -> Expr:
        """A formula in the letters as one in the family's own parameters and the statistics."""
        expr = expr.xreplace(dict(zip(self.after, self.values, strict=True)))
        if self.is_bound_on_parameter:
            [bound] = self.analysis.parameters_at(self.analysis.prior[1:])
            return expr.xreplace({self.before[1]: bound})
        return expr

    def _updated(self, letters: Exprs, exponents: Exprs, extremes: Exprs) -> Exprs:
        """The letters once a kernel with these exponents, or these extremes, is multiplied in."""
        if not self.is_bound_on_parameter:
            return self.family.update(*letters, *exponents)
        tighter = sympy.Max if self.analysis.form.bounds[0].above else sympy.Min
        return letters[0] + exponents[0], tighter(letters[1], *extremes, evaluate=False)

    @cached_property
    def space(self) -> Space:
        """The model's space, with all the letters."""
        ranges = list(self.family.keywords.values())
        if self.is_bound_on_parameter:
            ranges[1] = self.analysis.model.space.sets[self.analysis.parameters[0]]
        letters = zip((*self.before, *self.after), ranges * 2, strict=True)
        return self.analysis.data_space().including(dict(letters))

    def density(self, letters: Exprs) -> Expr:
        """The density of the model's own parameters, with any Jacobian."""
        log_density = self.analysis.log_density_of_parameters(self.member(letters))
        return merged(antilog(Algebra(self.space, self.space.sets).simplified(log_density)))

    @cached_property
    def base(self) -> tuple[Expr, Expr]:
        """What one observation's density has beside the kernel: a constant, and a factor in x."""
        return split_base(self.analysis.match.rest)

    @cached_property
    def normaliser_ratio(self) -> Expr:
        """The posterior's normalising constant over the prior's."""
        return self._ratio(self.after, self.before, S.One)

    @cached_property
    def predictive(self) -> Expr:
        """The density of one more observation."""
        extremes = tuple(bound.term for bound in self.analysis.form.bounds)
        next_one = self._updated(self.after, self.analysis.match.exponents, extremes)
        return self._ratio(tuple(map(shortest, next_one)), self.after, sympy.Mul(*self.base))

    def _ratio(self, above: Exprs, below: Exprs, factor: Expr) -> Expr:
        """`factor` times the ratio of two members' normalising constants."""
        first, second = (self.family.normaliser(*self.member(each)) for each in (above, below))
        ratio = factor * first / second
        if self.is_bound_on_parameter:
            ratio = Algebra(self.space, self.space.sets).product(ratio)
        extremes = list(ratio.atoms(sympy.Max, sympy.Min))
        return merged(ratio).replace(
            sympy.exp, lambda power: sympy.exp(sympy.collect(power, extremes))
        )

    @cached_property
    def variable_summaries(self) -> Sequence[Summary]:
        """The posterior's mean, mode and variance, for each of the family's variables."""
        assert self.family.summaries is not None
        return self.family.summaries(*self.member(self.after))

    @property
    def summaries(self) -> list[Summary]:
        """The same for each of the model's own parameters."""
        found = dict(zip(self.analysis.variables, self.variable_summaries, strict=True))
        found |= integrated_summaries(self) or {}
        return [found.get(theta, Summary(None, None, None)) for theta in self.analysis.parameters]


@Search
def integrated_summaries(update: Update) -> dict[Symbol, Summary]:
    """The posterior summaries of a parameter that is not itself a variable of the named family.

    They come from its density. Of a normal mean and variance, only the variance's is simple enough.
    """
    analysis, letters = update.analysis, update.after
    theta, variable = analysis.owners[-1], analysis.variables[-1]
    if variable == theta:
        return {}
    if analysis.has_several_parameters:
        marginal, jacobian = families.INVERSE_GAMMA, derivative(variable, theta)
        density = antilog(marginal.log_kernel(variable, *letters[2:]))
        density *= analysis.model.space.magnitude(jacobian) / marginal.normaliser(*letters[2:])
    else:
        density = update.density(letters)
    space = update.space.with_last(theta, analysis.range_under(theta, update.member(letters)))
    mean, variance = moments(density, theta, space)
    return {theta: Summary(mean, _mode(update, density, theta, space), variance)}


def _mode(update: Update, density: Expr, theta: Symbol, space: Space) -> ClosedForm | None:
    """A stationary point or an end that beats a grid: always, or given shapes above 1."""
    log_density, where = Algebra(space, [theta]).log(density), space.sets[theta]
    grid = scatter(where, np.linspace(-9, 9, 73)[:, None], space.points)
    highest = np.fmax.reduce(evaluate(log_density, {**space.points, theta: grid}))
    shapes = [letter for letter in update.after if letter.name.startswith("alpha")]
    if update.family is families.BETA:
        shapes.append(update.after[1])
    stationary = map(shortest, roots(derivative(log_density, theta), theta))
    for mode in (*stationary, *(end for end in where.ends if end.has(*update.after))):
        is_best = space.values(log_density.xreplace({theta: mode})) > highest - 1e-9
        for positive in ((), tuple(shape - 1 for shape in shapes)):
            if is_best[space.indices(positive)].all():
                return ClosedForm(space.with_positive_factors(mode, positive), positive)
    return None


def split_base(log_base: Expr) -> tuple[Expr, Expr]:
    """exp(log_base) as a constant and a factor in x."""
    fixed, varying = sympy.expand_mul(log_base).as_independent(X, as_Add=True)
    return antilog(fixed), antilog(varying)
