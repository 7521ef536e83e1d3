"""A typed density whose rows reduce to a few sums and extremes."""

from collections.abc import Iterator, Sequence
from math import inf
from types import NoneType

import sympy
from sympy import Expr

from raiffa._typing import Floats
from raiffa.distributions import (
    Continuous,
    Distribution,
    Flat,
    Gamma,
    InverseGamma,
    Joint,
    Scalar,
    compound,
)
from raiffa.errors import InputError
from raiffa.inference.analysis import Analysis
from raiffa.inference.dispatch import Problem, analysis_under, register
from raiffa.inference.grid.natural import NaturalPair
from raiffa.inference.grid.predictive import predictive
from raiffa.kernels import Kernel
from raiffa.kernels.base import as_scalar
from raiffa.likelihoods.sampling import Quantity
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Row, Rule, Statistic, Statistics
from raiffa.sufficient.terms import Term
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.information import fisher_information, log_reference_prior
from raiffa.symbolic.expressions.calculus import PSI, inverse
from raiffa.symbolic.expressions.evaluation import compiled, evaluate
from raiffa.symbolic.fitting.named_predictive import named_observation
from raiffa.symbolic.fitting.numerical_predictive import numerical_predictive, numerical_sampling
from raiffa.symbolic.fitting.reparameterisation import (
    ReparameterisedKernel,
    ReparameterisedScalarKernel,
    conjugate_prior,
    improper_power,
    in_family,
    in_parameter,
    named_distribution,
    transformed_by,
)
from raiffa.symbolic.fitting.row_rules import overflow_requirements
from raiffa.symbolic.fitting.statistics import KERNELS, reduction
from raiffa.symbolic.fitting.threshold import threshold
from raiffa.symbolic.fitting.typed import TypedLikelihood
from raiffa.symbolic.fitting.unnamed_kernels import imagined_fields, unnamed_kernel, usable_priors
from raiffa.symbolic.time_limit import time_limit
from raiffa.text.mathematics import read_formula
from raiffa.text.symbols import meanings, variables_of


class TypedSums(TypedLikelihood):
    """Its kernel and its predictive are normalised numerically."""

    def _prepare(self) -> None:
        self._requirements += overflow_requirements(self.analysis)
        statistics, log_base, self._fields = reduction(self.analysis)
        self._terms = [
            (name, kind, list(map(compiled, terms))) for name, (kind, terms) in statistics.items()
        ]
        self._log_base = compiled(log_base)

    def rules(self, row: Row) -> Iterator[Rule]:
        return self.exact_rules(row)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        values = self._values(row)
        return {name: kind(*[term(values) for term in terms]) for name, kind, terms in self._terms}

    def log_base(self, row: Row) -> Term:
        return self._log_base(self._values(row))

    def kernel(self, statistics: Statistics) -> Kernel:
        return unnamed_kernel(self, statistics["n"], *self._fields(statistics))

    def imagined_prior(self, count: float, sums: Sequence[float]) -> Distribution:
        """The likelihood of `count` observations whose statistics have these sums, as a prior."""
        if self.analysis.gaussian and count == 0 and any(sums):
            raise InputError("count must be more than 0 here, unless the sums are 0")
        return self._imagined_prior(count, sums)

    def _imagined_prior(self, count: float, sums: Sequence[float]) -> Distribution:
        return unnamed_kernel(self, count, *imagined_fields(self.analysis, count, *sums)).as_prior()

    def averaged(self, posterior: Distribution, /, **companions: Floats) -> Distribution:
        model, constants = self.analysis.model, self._constants(companions)
        if isinstance(posterior, NaturalPair):
            given = {name.name: number for name, number in constants.items()}
            return predictive(posterior.integrals, posterior.members, given)
        assert isinstance(posterior, Continuous)
        return numerical_predictive(model, self.analysis.form.bounds, posterior, constants)

    def sampling(self, theta: Floats, /, **companions: Floats) -> Distribution:
        if self.analysis.has_several_parameters:
            return super().sampling(theta)
        return numerical_sampling(self.analysis.model, [theta], self._constants(companions))

    def expectation(self, theta: Floats | Distribution) -> Quantity:
        """In closed form, if the mean is a formula in one parameter and is always finite."""
        found, space = self._mean, self.analysis.model.space
        if found is None or any(space.sign(each) <= 0 for each in found.positive):
            return super().expectation(theta)
        mean, used = found.value, list(variables_of(found.value))
        if len(used) == 1 and used[0] in self.analysis.parameters:
            if not isinstance(theta, Distribution):
                return evaluate(mean, {used[0]: theta})
            if mean.count(used[0]) == 1:
                return transformed_by(mean, used[0], self.scalar_marginal(theta, used[0].name), {})
        return super().expectation(theta)

    def fisher_information(self, theta: Floats) -> Floats:
        [name, *others] = self.analysis.parameters
        if others or self.companions or (found := fisher_information(self.analysis)) is None:
            return super().fisher_information(theta)
        return evaluate(found[0], {name: theta}) + 0 * theta

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        """That of a parameter, or of a formula in which one appears once, such as "1/s**2"."""
        if name in (*self.parameters, *self.rescalings()):
            return super().marginal(posterior, name)
        theta, formula = self._read_scale(name)
        return transformed_by(formula, theta, self.scalar_marginal(posterior, theta.name), {})

    def prior_on(self, scale: str, prior: object) -> Distribution:
        """The distribution of the parameter, if a formula in it has the distribution `prior`."""
        analysis = self.analysis
        with time_limit():
            theta, formula = self._read_scale(scale)
            if (undo := inverse(formula, theta, analysis.model.space)) is None:
                raise InputError(f"{scale!r} must rise or fall steadily with {theta}")
            if (improper := improper_power(analysis, formula, prior)) is not None:
                return improper
            if not isinstance(prior, Scalar):
                raise InputError(f"a prior on {scale} is a proper distribution, unlike {prior!r}")
            return transformed_by(undo, PSI, prior, {})

    def _read_scale(self, text: str) -> tuple[Expr, Expr]:
        """The parameter that appears in a formula, and the formula."""
        formula = read_formula(text, meanings({p: p for p in self.analysis.parameters}))
        used = list(variables_of(formula))
        if len(used) != 1 or formula.count(used[0]) != 1:
            raise InputError(f"{text!r} must name one of {list(self.parameters)}, once")
        return used[0], formula


class ConjugateSums(TypedSums):
    """Its kernel is that of a named family, and so, where it can be, is its predictive."""

    analysis: ConjugateAnalysis

    def _prepare(self) -> None:
        super()._prepare()
        analysis = self.analysis
        self._threshold, self._observation = threshold(analysis), None
        if self._threshold:
            self.reference_prior = Flat()
            return
        self._observation = named_observation(analysis)
        self.reference_prior = conjugate_prior(analysis, log_reference_prior(analysis))

    def default_prior_on_grid(self) -> Distribution | None:
        """The reference prior of one parameter. A grid takes θ^(k − 1) as an improper gamma."""
        if self.analysis.has_several_parameters or self.reference_prior is None:
            return None
        [theta], log_prior = self.analysis.parameters, log_reference_prior(self.analysis)
        if not log_prior.has(theta):
            return Flat()
        power = sympy.cancel(theta * log_prior.diff(theta)) + 1
        if not power.is_number or self.analysis.range_of(theta) != (0, inf):
            return self.reference_prior
        shape = float(power)
        return Gamma(shape=shape, rate=0) if shape >= 0 else InverseGamma(shape=-shape, scale=0)

    def kernel(self, statistics: Statistics) -> Kernel:
        analysis, fields = self.analysis, self._fields(statistics)
        if self._threshold:
            return self._threshold.kernel(*fields)
        kernel = KERNELS[analysis.family.name](*fields)
        if analysis.variables == analysis.parameters:
            return kernel
        if analysis.has_several_parameters:
            return ReparameterisedKernel(analysis, kernel)
        return ReparameterisedScalarKernel(analysis, kernel)

    def _imagined_prior(self, count: float, sums: Sequence[float]) -> Distribution:
        analysis = self.analysis
        if analysis.form.bounds or self.companions:
            raise InputError(f"sums do not fix this prior: give a {analysis.family.name} instead")
        totals = map(sympy.Float, (count, *sums))
        imagined = dict(zip((analysis.n, *analysis.sums), totals, strict=True))
        exponents = [exponent.xreplace(imagined) for exponent in analysis.exponents]
        member = named_distribution(analysis, analysis.family.normalised(exponents))
        return in_parameter(analysis, member)

    def predictive(self, posterior: Distribution, /, **companions: Floats) -> Distribution:
        if self._threshold:
            return self._threshold.predictive(posterior, self._constants(companions))
        if self._observation is None:
            return self.averaged(posterior, **companions)
        named = in_family(self.analysis, posterior) or posterior
        return self._observation.predictive(named, self._constants(companions))

    def averaged(self, posterior: Distribution, /, **companions: Floats) -> Distribution:
        """A named distribution is compounded if its variable is a power, which keeps its digits."""
        variable, theta = self.analysis.variables[0], self.analysis.owners[0]
        if self._observation is None or variable.as_base_exp()[0] != theta:
            return super().averaged(posterior, **companions)
        of_variable = transformed_by(variable, theta, as_scalar(posterior), {})
        assert isinstance(of_variable, Continuous)
        return compound(of_variable, self._named_sampling, **companions)

    @quiet
    def sampling(self, theta: Floats, /, **companions: Floats) -> Distribution:
        analysis = self.analysis
        if self._observation is None or analysis.has_several_parameters:
            return super().sampling(theta, **companions)
        variable = evaluate(analysis.variables[0], {analysis.owners[0]: theta})
        return self._named_sampling(variable, **companions)

    def _named_sampling(self, variable: Floats, /, **companions: Floats) -> Scalar:
        assert self._observation is not None
        return self._observation.sampling(variable, self._constants(companions))

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        """With two parameters, the posterior is that of the family's variables."""
        analysis = self.analysis
        if not analysis.has_several_parameters or name not in self.parameters:
            return super().marginal(posterior, name)
        assert isinstance(posterior, Joint)
        at = analysis.owners.index(analysis.parameters[self.parameters.index(name)])
        return transformed_by(analysis.inverses[at], PSI, as_scalar(posterior.marginal(at)), {})


@register(NoneType, TypedSums)
def _default_prior(_: None, problem: Problem) -> Analysis:
    likelihood = problem.likelihood
    assert isinstance(likelihood, TypedSums)
    if likelihood.reference_prior is not None:
        return analysis_under(likelihood.reference_prior, problem)
    advice = usable_priors(likelihood.analysis)
    raise InputError(f"{likelihood!r} has no reference prior, so give prior=: {advice}")
