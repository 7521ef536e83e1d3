"""What a derivation finds, as SymPy expressions."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeAlias

import sympy
from sympy import Expr, Symbol

from raiffa.distributions import Distribution
from raiffa.symbolic.conjugacy import information
from raiffa.symbolic.conjugacy.conditions import conditions_for_proper
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.estimation import maximum_likelihood
from raiffa.symbolic.conjugacy.exponential_form import is_among
from raiffa.symbolic.conjugacy.families import Exprs, Summary
from raiffa.symbolic.conjugacy.integrals import diverges, unevaluated
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import Moments, sampling_moments
from raiffa.symbolic.conjugacy.update import Update, integrated_summaries
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.simplification import antilog
from raiffa.symbolic.solutions.result import public
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.time_limit import stopped_search, time_limit

# One expression for a model of one parameter, and a tuple for several.
PerParameter: TypeAlias = Expr | tuple[Expr | None, ...] | None

_MOST_COUNTS = 2000


class Results:
    """The results of a derivation, in plain symbols.

    One observation has the log density Σ natural_parameters × statistics − log_normaliser +
    log_base + mixed_term. The other results are in the parameters, or in `n`, the `sufficient`
    statistics and the prior's parameters. Those that need a named family are None without one.

    Attributes:
        mixed_term: what could not be split between x and the parameters; 0 if all could.
        is_exponential_family: whether it was found to be one.
        prior_family: the class of the conjugate prior, such as `rf.Gamma`.
        variable: what has that prior: the parameter, or a function of it such as sigma**2.
        prior_parameters, posterior_parameters: by the family's keywords.
        kernel: the likelihood normalised over the parameter, such as Gamma(T + 1, n), as a
            distribution of `variable`; where that has no name, the likelihood itself.
        kernel_conditions: what a named kernel needs to be proper.
        prior_weight: w in: posterior mean of `variable` = w × prior mean + (1 − w) × estimate.
    """

    prior_family: type[Distribution] | None = None
    variable: PerParameter = None
    prior_parameters: dict[str, Expr] | None = None
    posterior_parameters: dict[str, Expr] | None = None
    kernel_conditions: Exprs | None = None
    prior_weight: Expr | None = None

    def __init__(self, setting: Setting) -> None:
        self._setting, self._analysis = setting, setting.analysis
        analysis, form = setting.analysis, setting.analysis.form
        is_separated = not (form.mixed or form.bounds)
        self.is_exponential_family = is_separated or analysis.model.has_finite_support
        self.natural_parameters, self.statistics = _all(form.natural), _all(form.statistics)
        self.log_normaliser, self.log_base = _all((form.log_normaliser, form.log_base))
        self.mixed_term = public(form.mixed)
        self.kernel = None if form.mixed else public(antilog(analysis.log_kernel))
        if isinstance(analysis, ConjugateAnalysis):
            self._name_the_family(analysis)

    def _name_the_family(self, analysis: ConjugateAnalysis) -> None:
        self.prior_family = analysis.family.distribution
        self.variable = _one_or_all(analysis.variables)
        keywords = analysis.family.keywords
        self.prior_parameters = dict(zip(keywords, analysis.prior, strict=True))
        self.posterior_parameters = dict(zip(keywords, _all(analysis.posterior), strict=True))
        self.prior_weight = _one_or_all([analysis.prior_weight])
        if (kernel := analysis.normalised_likelihood) is not None:
            self.kernel = public(analysis.family.written(kernel))
            self.kernel_conditions = _all(conditions_for_proper(analysis, kernel))

    @cached_property
    def sufficient(self) -> dict[Symbol, Expr] | None:
        """For the symbol of each statistic, the function of x that it is the sum of.

        Where the support depends on the parameters, a statistic may be its largest or smallest
        value instead. On a finite support, at worst, they are the counts of all values but one.
        """
        analysis = self._analysis
        if not analysis.form.mixed:
            return dict(zip(analysis.sufficient, _all(analysis.sufficient.values()), strict=True))
        counted = [is_among([point]) for point in analysis.model.support.members(_MOST_COUNTS)[:-1]]
        names = map(analysis.count_symbol, counted, analysis.new_symbols("T", len(counted)))
        return dict(zip(names, _all(counted), strict=True)) or None

    @cached_property
    def mle(self) -> PerParameter:
        """The maximum likelihood estimate within the range, if a closed form was found."""
        estimate = maximum_likelihood(self._analysis)
        if maximum_likelihood.was_stopped(self._analysis):
            warnings.warn(stopped_search(), stacklevel=3)
        return estimate and _one_or_all(estimate)

    @cached_property
    def mean(self) -> Expr | None:
        """E[X] of one observation, or None if it does not exist.

        Like `variance` and `fisher_information`, it is an integral or a sum that is left undone
        if no closed form was found. The steps state any condition for it to be finite.
        """
        return self._expectation((sampling_moments(self._analysis) or Moments()).mean, X)

    @cached_property
    def variance(self) -> Expr | None:
        """Var[X] of one observation, or None if it is not finite."""
        if self.mean is None:
            return None
        mean, variance = sampling_moments(self._analysis) or Moments()
        if mean is not None:
            return self._expectation(variance, (X - mean.value) ** 2)
        square = self._expectation(None, X**2)
        return None if square is None else square - self.mean**2

    @cached_property
    def fisher_information(self) -> Expr | sympy.ImmutableMatrix | None:
        """Of one observation: a matrix for several parameters, and None for a model not regular."""
        analysis = self._analysis
        matrix = information.fisher_information(analysis)
        if matrix is None and information.is_regular(analysis):
            scores = [information.score(analysis, name) for name in analysis.parameters]
            entries = [self._expectation(None, p * q) for p in scores for q in scores]
            if None not in entries:
                matrix = sympy.ImmutableMatrix(len(scores), len(scores), entries)
        return None if matrix is None else public(matrix[0] if len(matrix) == 1 else matrix)

    @cached_property
    def jeffreys(self) -> Expr | None:
        """Jeffreys's prior, up to a constant."""
        if (prior := information.jeffreys_prior(self._analysis)) is not None:
            return None if prior == 0 else public(prior)
        found = self.fisher_information
        return None if found is None else sympy.sqrt(found.det() if found.is_Matrix else found)

    def _expectation(self, closed: ClosedForm | None, function: Expr) -> Expr | None:
        """E[function(X)]: its `closed` form, or the integral left undone; None if it diverges."""
        model = self._analysis.model
        if closed is not None:
            return None if diverges(closed, model.space) else public(closed.value)
        log_integrand = model.log_density + sympy.log(abs(function))
        if not any(model.integrator(i).converges(log_integrand) for i in model.space.indices()):
            return None
        return public(unevaluated(function * model.density, X, model.support))

    @cached_property
    def evidence(self) -> Expr | None:
        """The marginal density of the data, without any product of factors in x alone."""
        return self._of_update(lambda u: [u.normaliser_ratio * u.base[0] ** self._analysis.n])

    @cached_property
    def predictive(self) -> Expr | None:
        """The density of the next observation, x."""
        return self._of_update(lambda update: [update.predictive])

    @cached_property
    def posterior_mean(self) -> PerParameter:
        """Of the parameter itself, if a closed form was found. The steps state any conditions."""
        return self._posterior_summary(lambda summary: summary.mean)

    @cached_property
    def posterior_mode(self) -> PerParameter:
        """Like `posterior_mean`. For several parameters, it is the mode of each marginal."""
        return self._posterior_summary(lambda summary: summary.mode)

    @cached_property
    def posterior_variance(self) -> PerParameter:
        """Like `posterior_mean`."""
        return self._posterior_summary(lambda summary: summary.variance)

    def _posterior_summary(self, choose: Callable[[Summary], ClosedForm | None]) -> PerParameter:
        def formulas(update: Update) -> list[Expr | None]:
            if integrated_summaries.was_stopped(update):
                warnings.warn(stopped_search(), stacklevel=6)
            return [found and found.value for found in map(choose, update.summaries)]

        return self._of_update(formulas)

    def _of_update(self, formulas: Callable[[Update], Sequence[Expr | None]]) -> PerParameter:
        """Some formulas of the conjugate update, in the prior's parameters and the statistics."""
        if not isinstance(self._setting, ConjugateSetting):
            return None
        update = self._setting.update
        with time_limit():
            found = formulas(update)
            return _one_or_all(
                [None if f is None else update.in_prior_parameters(f) for f in found]
            )


def _all(exprs: Iterable[Expr]) -> Exprs:
    return tuple(map(public, exprs))


def _one_or_all(exprs: Sequence[Expr | None]) -> PerParameter:
    found = tuple(None if expr is None else public(expr) for expr in exprs)
    return found[0] if len(found) == 1 else found
