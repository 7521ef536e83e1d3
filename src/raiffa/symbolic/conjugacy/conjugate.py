"""The analysis of a model whose likelihood is the kernel of a named family of priors."""

from functools import cached_property, lru_cache
from itertools import repeat

import sympy
from sympy import Expr, S, Symbol

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.exponential_form import Form, exponential_form
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.model import Model
from raiffa.symbolic.conjugacy.recognition import Match, recognise
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import PSI, derivative, invert
from raiffa.symbolic.expressions.simplification import shortest, total
from raiffa.text.sets import Set


def analyse(model: Model, *, as_saved: bool = False) -> Analysis:
    """The analysis of a model: a `ConjugateAnalysis` if a named family is found.

    `for_fitting` explains `as_saved`.
    """
    form = exponential_form(model, prefer_counts=not as_saved)
    in_theta = Algebra(model.space, model.parameters)
    match = None if form.mixed else _named_kernel(model, form, in_theta)
    if match is None or (as_saved and match.is_logistic):
        return Analysis(model, form, in_theta)
    return ConjugateAnalysis(model, form, in_theta, match)


@lru_cache(maxsize=32)
def for_fitting(analysis: Analysis) -> Analysis:
    """The analysis that `fit` runs, whose statistics are those that saved fits hold.

    On a few points it sums powers of x, and not counts. And it names no family in 1 / (1 + exp(−θ))
    or the like, which rounds to 1 where θ still has mass: that kernel is normalised in θ itself.
    """
    is_logistic = isinstance(analysis, ConjugateAnalysis) and analysis.match.is_logistic
    differs = is_logistic or analysis.form.categories
    return analyse(analysis.model, as_saved=True) if differs else analysis


class ConjugateAnalysis(Analysis):
    """The conjugate update, in n, the statistics and the prior's parameters.

    A *member* of the family is given as the tuple of its parameters.

    Attributes:
        match: the likelihood of one observation, as a kernel of `family`.
        variables: what has a distribution in that family: each parameter, or a function of it.
        owners: the parameter that each of those variables is a function of.
        prior: the symbols of the conjugate prior's parameters.
    """

    def __init__(self, model: Model, form: Form, in_theta: Algebra, match: Match) -> None:
        super().__init__(model, form, in_theta)
        self.match, self.family = match, match.family
        self.variables, self.owners = match.variables, match.owners
        self.prior: Exprs = tuple(map(self.new_symbol, self.family.letters))

    @cached_property
    def gaussian(self) -> Match | None:
        is_gaussian = self.family in (families.NORMAL, families.NORMAL_INVERSE_GAMMA)
        return self.match if is_gaussian else None

    @cached_property
    def exponents(self) -> Exprs:
        """The exponents of the named kernel, for n observations."""
        if self.family is families.PARETO:
            least = self.variables[0].xreplace({self.owners[0]: self.extremes[0]})
            return self.summed(self.match.exponents[0]), least
        return tuple(map(self.summed, self.match.exponents))

    @cached_property
    def posterior(self) -> Exprs:
        """The posterior's parameters, in the prior's and the statistics."""
        return self.updated(self.prior)

    def updated(self, prior: Exprs) -> Exprs:
        """The posterior under a member of the family."""
        return self.family.update(*prior, *self.exponents)

    def log_evidence(self, prior: Exprs) -> Expr:
        """The log of ∫ kernel × prior, which is a ratio of normalising constants."""
        after, before = (self.family.normaliser(*each) for each in (self.updated(prior), prior))
        algebra = Algebra(self.data_space(*prior), [])
        return algebra.log(after) - algebra.log(before)

    @cached_property
    def prior_weight(self) -> Expr | None:
        """w in: posterior mean = w × prior mean + (1 − w) × estimate, for the first variable."""
        return self.family.weight(*self.prior, *self.exponents) if self.family.weight else None

    @cached_property
    def natural_hyperparameters(self) -> Exprs | None:
        """The imagined sums and count whose likelihood is the prior, if every prior has them."""
        algebra = Algebra(self.data_space(*self.prior), self.parameters)
        basis = (*self.form.natural, -self.form.log_normaliser)
        found = algebra.combination(self.family.log_kernel(*self.variables, *self.prior), basis)
        return None if found is None else tuple(map(shortest, found[:-1]))

    @cached_property
    def normalised_likelihood(self) -> Exprs | None:
        """The posterior under a prior that is flat in the parameters, if that is a member."""
        return self.member(-self.log_jacobian, given_data=True)

    def member(self, log_density: Expr, *, given_data: bool = False) -> Exprs | None:
        """The member with this density of the variables, or its posterior, if there is one."""
        found = self.in_theta.combination(log_density, self.family.basis(*self.variables))
        if found is None:
            return None
        exponents = [found[0], S.Zero] if self.family is families.PARETO else found[:-1]
        if given_data:
            exponents = [own + more for own, more in zip(self.exponents, exponents, strict=True)]
        parameters = self.family.normalised(exponents)
        return None if S.NaN in parameters else tuple(map(shortest, parameters))

    @cached_property
    def log_jacobian(self) -> Expr:
        """The log of the Jacobian of the change from the parameters to the variables."""
        return self.in_theta.log(sympy.Mul(*map(derivative, self.variables, self.owners)))

    @cached_property
    def inverses(self) -> Exprs:
        """For each variable, the function of `PSI` that gives its parameter."""
        return tuple(map(invert, self.variables, self.owners, repeat(PSI)))

    def parameters_at(self, values: Exprs) -> Exprs:
        """The parameters, in their own order, at which the variables take these `values`."""
        solutions = map(invert, self.variables, self.owners, values)
        solved = dict(zip(self.owners, solutions, strict=True))
        return tuple(shortest(solved[name]) for name in self.parameters)

    def range_under(self, parameter: Symbol, member: Exprs) -> Set:
        """Where a member puts a parameter: a Pareto distribution sets a bound."""
        where = self.model.space.sets[parameter]
        if not self.form.bounds:
            return where
        [bound], [end] = self.form.bounds, self.parameters_at(member[1:])
        return where._replace(lower=end) if bound.above else where._replace(upper=end)

    def log_density_of_parameters(self, member: Exprs) -> Expr:
        """The log density that a member gives to the model's own parameters."""
        normaliser = Algebra(self.data_space(*member), []).log(self.family.normaliser(*member))
        return self.family.log_kernel(*self.variables, *member) - normaliser + self.log_jacobian


def _named_kernel(model: Model, form: Form, in_theta: Algebra) -> Match | None:
    """One observation's likelihood in a named family. One that sets a bound can only be Pareto."""
    log_likelihood = total(form.terms)
    if not form.bounds:
        return next(recognise(log_likelihood, in_theta, families.CONJUGATE), None)
    if len(form.bounds) > 1 or (form.bounds[0].end,) != model.parameters:
        return None
    [(theta, above, term)] = form.bounds
    for match in recognise(log_likelihood, in_theta, [families.PARETO]):
        if (model.space.direction(match.variables[0], theta) > 0) == above:
            least = match.variables[0].xreplace({theta: term})
            return match._replace(exponents=(*match.exponents, least))
    return None
