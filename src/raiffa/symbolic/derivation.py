"""`derive`, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import sympy
from numpy.typing import ArrayLike
from sympy import Expr, Symbol

from raiffa.distributions import NONNEGATIVE, REAL, Distribution
from raiffa.errors import InputError
from raiffa.inference import fit
from raiffa.likelihoods.base import Density, Likelihood
from raiffa.symbolic.conjugacy import information
from raiffa.symbolic.conjugacy.estimation import maximum_likelihood
from raiffa.symbolic.conjugacy.exponential_form import is_among
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.integrals import diverges, unevaluated
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import Moments, sampling_moments
from raiffa.symbolic.conjugacy.update import Update
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.evaluation import value
from raiffa.symbolic.expressions.simplification import antilog
from raiffa.symbolic.likelihood import Derived, analysed, checked_density, rebuilt
from raiffa.symbolic.solutions import change_of_variable
from raiffa.symbolic.solutions.change_of_variable import ChiSquaredUpdate, TransformedPosterior
from raiffa.symbolic.solutions.conjugate import conjugate_analysis
from raiffa.symbolic.solutions.hierarchy import HyperparameterPosterior, hierarchy
from raiffa.symbolic.solutions.marginal import MarginalPosterior, marginal
from raiffa.symbolic.solutions.mixture import MixturePosterior, mixture
from raiffa.symbolic.solutions.natural_conjugate import without_a_named_family
from raiffa.symbolic.solutions.own_prior import OwnPosterior, with_prior
from raiffa.symbolic.solutions.prior_for_fitting import prior_for_fitting
from raiffa.symbolic.solutions.result import public
from raiffa.symbolic.solutions.sampling_distribution import (
    SamplingDistribution,
    sampling_distribution,
)
from raiffa.symbolic.solutions.sampling_model import has_finite_support, sampling_model
from raiffa.symbolic.solutions.setting import Setting
from raiffa.symbolic.solutions.typed_priors import read_prior
from raiffa.symbolic.solutions.worked import IntervalKind, WorkedExample, checked_columns, worked
from raiffa.symbolic.time_limit import time_limit
from raiffa.symbolic.typesetting.steps import Explanation, Step

# One expression for a model of one parameter, and a tuple for several.
PerParameter: TypeAlias = Expr | tuple[Expr | None, ...] | None

_MOST_COUNTS = 2000


def derive(
    density: str | Likelihood,
    *,
    support: str | None = None,
    learn: Mapping[str, str] | None = None,
    known: Mapping[str, float | str] | None = None,
) -> "Derivation":
    """The conjugate analysis of a density, worked out step by step and checked numerically.

    Args:
        density: the density or probability of one observation, as text. Or a likelihood, which
            needs no other argument.
        support: the values that `x` can take, such as "x > 0", "[0, theta]" or "{0, 1, ...}".
            One such as "y > 0" gives the observation another name.
        learn: the range of each parameter. A name may be a square, such as "σ²".
        known: the value of each constant, or its range to keep it as a symbol.

    >>> d = rf.derive("θe^(-θx)", support="x > 0", learn={"θ": "θ > 0"})
    >>> d.posterior_parameters
    {'shape': alpha + n, 'rate': T + beta}
    >>> rf.fit(d.likelihood, [1.5, 2.5], prior=d.prior_family(shape=3, rate=2)).posterior
    Gamma(shape=5, rate=6)
    """
    if isinstance(density, Likelihood):
        if (support, learn, known) != (None, None, None):
            raise InputError("a likelihood has its own support and parameters: pass it alone")
        return Derivation(
            checked_density(*density.density), None if isinstance(density, Derived) else density
        )
    if isinstance(density, type) and issubclass(density, Likelihood):
        raise InputError(f"call the likelihood: write lk.{density.__name__}()")
    return Derivation(checked_density(density, support, learn, known))


class Derivation(Explanation):
    """The steps of a derivation, and its results as SymPy expressions in plain symbols.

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

    def __init__(self, density: Density, built_in: Likelihood | None = None) -> None:
        with time_limit():
            self._density, self._built_in = density, built_in
            self._analysis = a = analysed(density)
            self._setting = Setting(a, built_in.parameters if built_in else ())
            super().__init__((), aliases=self._setting.aliases)
            form = a.form
            self.is_exponential_family = has_finite_support(self._setting) or not (
                form.mixed or form.bounds
            )
            self.natural_parameters, self.statistics = _all(form.natural), _all(form.statistics)
            self.log_normaliser, self.log_base = _all((form.log_normaliser, form.log_base))
            self.mixed_term = public(form.mixed)
            self.kernel = None if form.mixed else public(antilog(a.log_kernel))
            if a.match is not None:
                self._name_the_family()

    def _name_the_family(self) -> None:
        a, family = self._analysis, self._analysis.named.family
        self.prior_family, self.variable = family.distribution, _one_or_all(a.named.variables)
        self.prior_parameters = dict(zip(family.keywords, a.prior, strict=True))
        self.posterior_parameters = dict(zip(family.keywords, _all(a.posterior), strict=True))
        self.prior_weight = _one_or_all([a.prior_weight])
        if a.kernel is not None:
            self.kernel = public(family.written(a.kernel))
            self.kernel_conditions = _all(a.conditions(family, a.kernel))

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        with time_limit(2.0):
            analysis = conjugate_analysis if self._analysis.match else without_a_named_family
            return *sampling_model(self._setting), *analysis(self._setting)

    @cached_property
    def sufficient(self) -> dict[Symbol, Expr] | None:
        """For the symbol of each statistic, the function of x that it is the sum of.

        Where the support depends on the parameters, a statistic may be its largest or smallest
        value instead. On a finite support, at worst, they are the counts of all values but one.
        """
        a = self._analysis
        if not a.form.mixed:
            return dict(zip(a.sufficient, _all(a.sufficient.values()), strict=True))
        counted = [is_among([point]) for point in a.model.support.members(_MOST_COUNTS)[:-1]]
        names = map(a.count_symbol, counted, a.numbered("T", len(counted)))
        return dict(zip(names, _all(counted), strict=True)) or None

    @cached_property
    def mle(self) -> PerParameter:
        """The maximum likelihood estimate within the range, if a closed form was found."""
        estimate = maximum_likelihood(self._analysis)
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
        a = self._analysis
        if (matrix := information.fisher_information(a)) is None and information.is_regular(a):
            scores = [information.score(a, name) for name in a.model.parameters]
            entries = [self._expectation(None, p * q) for p in scores for q in scores]
            matrix = (
                None
                if None in entries
                else sympy.ImmutableMatrix(len(scores), len(scores), entries)
            )
        return None if matrix is None else public(matrix[0] if len(matrix) == 1 else matrix)

    @cached_property
    def jeffreys(self) -> Expr | None:
        """Jeffreys's prior, up to a constant."""
        if (prior := information.jeffreys_prior(self._analysis)) is not None:
            return None if prior == 0 else public(prior)
        found = self.fisher_information
        return None if found is None else sympy.sqrt(found.det() if found.is_Matrix else found)

    def _expectation(self, closed: ClosedForm | None, function: Expr) -> Expr | None:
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
        return self._of_update(lambda u: [s.mean and s.mean.value for s in u.summaries])

    @cached_property
    def posterior_mode(self) -> PerParameter:
        """Like `posterior_mean`. For several parameters, it is the mode of each marginal."""
        return self._of_update(lambda u: [s.mode and s.mode.value for s in u.summaries])

    @cached_property
    def posterior_variance(self) -> PerParameter:
        """Like `posterior_mean`."""
        return self._of_update(lambda u: [s.variance and s.variance.value for s in u.summaries])

    def _of_update(self, formulas: Callable[[Update], Sequence[Expr | None]]) -> PerParameter:
        if self._analysis.match is None:
            return None
        with time_limit():
            update = self._setting.update
            return _one_or_all(
                [None if f is None else update.in_prior_parameters(f) for f in formulas(update)]
            )

    @cached_property
    def likelihood(self) -> Derived:
        """The model as a likelihood for `fit`. A constant kept as a symbol is a companion."""
        return rebuilt(self._density)

    def natural_prior(self, *, sums: Sequence[float], count: float) -> Distribution:
        """The prior for `fit` that is the likelihood of `count` imagined observations, whose
        `statistics` add up to `sums`. Without a named family it is normalised numerically.

        >>> rf.derive(lk.Bernoulli()).natural_prior(sums=[3], count=10)
        Beta(alpha=4, beta=8)
        """
        a, likelihood = self._analysis, self.likelihood
        if np.ndim(sums) != 1 or len(sums) != len(a.sums):
            raise InputError(
                f"sums must list one number for each of the statistics {self.statistics}"
            )
        totals = {a.n: float(NONNEGATIVE("count", count))}
        totals |= {
            name: float(REAL("sums", total)) for name, total in zip(a.sums, sums, strict=True)
        }
        own = [value(a.summed(term), totals) for term in a.for_fitting.form.statistics]
        return likelihood.imagined_prior(totals[a.n], own)

    def worked(
        self,
        data: ArrayLike,
        prior: object = None,
        *,
        mass: float = 0.95,
        interval: IntervalKind = "equal-tailed",
        **companions: ArrayLike,
    ) -> WorkedExample:
        """The steps with the numbers in, which end in the posterior and an interval.

        `prior`, `weights` and any constant that was kept as a symbol are as for `fit`. The prior
        may also be a density as text, as for `with_prior`.

        >>> rf.derive(lk.Bernoulli()).worked([1, 0, 0, 1, 0], prior=rf.Beta(4, 8)).posterior
        Beta(alpha=6, beta=11)
        """
        likelihood = self._built_in or self.likelihood
        table = checked_columns(self._setting, data, companions)
        names = ["weights", *(name.name for name in self._analysis.model.constants)]
        columns = {name: c for name, c in zip(names, table[1:], strict=True) if name in companions}
        typed = None
        if isinstance(prior, str):
            with time_limit():
                typed = read_prior(self._analysis, prior, self._setting.names)
                prior = prior_for_fitting(self._analysis, typed)
        fitted = fit(likelihood, table[0], prior=prior, **columns)
        return worked(self._setting, fitted, table, typed, mass, interval)

    def with_prior(self, density: str) -> OwnPosterior:
        """The posterior under a prior density of one's own, which may be truncated or improper.

        >>> rf.derive(lk.Bernoulli()).with_prior("6θ(1-θ)").law
        Beta(T + 2, -T + n + 2)
        """
        with time_limit():
            return with_prior(self._setting, density)

    def mixture(
        self, components: Sequence[str], weights: Sequence[float | str] | None = None
    ) -> MixturePosterior:
        """The posterior under a mixture of conjugate priors: its `components` and `weights`.

        >>> d = rf.derive(lk.Geometric(start=1))
        >>> d.mixture(["Beta(a + 1, b)", "Beta(a, b + 1)"]).weights[0]
        b*(a + n)/(a*(T + b - n) + b*(a + n))
        """
        with time_limit():
            return mixture(self._conjugate(), components, weights)

    def transformed(self, formula: str) -> TransformedPosterior:
        """The posterior `density` of a function of the parameter, and its `law` if it has a name.

        >>> rf.derive(lk.Laplace(location=0)).transformed("1/theta").law
        Gamma(alpha + n, T + beta)
        """
        with time_limit():
            return change_of_variable.transformed(self._conjugate(), formula)

    def hierarchy(
        self, prior: str, *, learn: Mapping[str, str], hyperprior: str = "1"
    ) -> HyperparameterPosterior:
        """The marginal posterior of a hyperparameter, whose prior is proportional to `hyperprior`.

        >>> d = rf.derive(lk.Poisson())
        >>> r = d.hierarchy("Gamma(shape=1, rate=c)", learn={"c": "(0, inf)"})
        >>> r.variable, r.law, r.conditions
        (c/n, BetaPrime(2, T - 1), (T >= 2,))
        """
        with time_limit():
            return hierarchy(self._conjugate(), prior, learn, hyperprior)

    def chi_squared(self) -> ChiSquaredUpdate:
        """The update in chi-squared notation: the posterior's `df` and `multiplier`.

        >>> r = rf.derive(lk.Poisson()).chi_squared()
        >>> r.df, r.multiplier
        (2*T + k, m + 2*n)
        """
        with time_limit():
            return change_of_variable.chi_squared(self._conjugate())

    def marginal(self, name: str) -> MarginalPosterior:
        """The posterior of a normal mean or variance, with the other integrated out.

        >>> rf.derive(lk.Normal()).marginal("mean").law.args[0]
        2*alpha + n
        """
        with time_limit():
            return marginal(self._conjugate(), name)

    def sampling_distribution(self) -> SamplingDistribution:
        """The distribution of the statistics given the parameters, and pivots made of them.

        >>> rf.derive(lk.Exponential()).sampling_distribution().pivots
        {2*T*theta: ChiSquared(2*n)}
        """
        with time_limit():
            return sampling_distribution(self._setting)

    def _conjugate(self) -> Setting:
        if self._analysis.match is None:
            raise InputError("this derivation needs a named conjugate family, and none was found")
        return self._setting

    def __reduce__(self) -> tuple[type["Derivation"], tuple[Density, Likelihood | None]]:
        return Derivation, (self._density, self._built_in)


def _all(exprs: Iterable[Expr]) -> Exprs:
    return tuple(map(public, exprs))


def _one_or_all(exprs: Sequence[Expr | None]) -> PerParameter:
    found = tuple(None if expr is None else public(expr) for expr in exprs)
    return found[0] if len(found) == 1 else found
