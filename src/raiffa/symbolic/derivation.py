"""`derive`, and what it returns."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from raiffa.distributions import NONNEGATIVE, REAL, Distribution
from raiffa.errors import InputError
from raiffa.inference import fit
from raiffa.likelihoods.base import Density, Likelihood
from raiffa.symbolic.arguments import analysed, checked_density, stated_density
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.expressions.evaluation import value
from raiffa.symbolic.likelihood import Derived, rebuilt
from raiffa.symbolic.results import Results
from raiffa.symbolic.solutions import change_of_variable
from raiffa.symbolic.solutions.change_of_variable import ChiSquaredUpdate, TransformedPosterior
from raiffa.symbolic.solutions.conjugate import conjugate_analysis
from raiffa.symbolic.solutions.hierarchy import HyperparameterPosterior, hierarchy
from raiffa.symbolic.solutions.marginal import MarginalPosterior, marginal
from raiffa.symbolic.solutions.mixture import MixturePosterior, mixture
from raiffa.symbolic.solutions.natural_conjugate import without_a_named_family
from raiffa.symbolic.solutions.own_prior import OwnPosterior, with_prior
from raiffa.symbolic.solutions.prior_for_fitting import prior_for_fitting
from raiffa.symbolic.solutions.sampling_distribution import (
    SamplingDistribution,
    sampling_distribution,
)
from raiffa.symbolic.solutions.sampling_model import sampling_model
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.solutions.typed_priors import read_prior
from raiffa.symbolic.solutions.worked import WorkedExample, checked_columns, worked
from raiffa.symbolic.solutions.worked_steps import IntervalKind
from raiffa.symbolic.time_limit import time_limit
from raiffa.symbolic.typesetting.steps import Explanation, Step


def derive(
    density: str | Likelihood,
    *,
    support: str | None = None,
    learn: Mapping[str, str] | Sequence[str] | None = None,
    known: Mapping[str, float | str] | Sequence[str] | None = None,
) -> "Derivation":
    """The conjugate analysis of a density, worked out step by step and checked numerically.

    Args:
        density: the density or probability of one observation, as text. The support and the
            parameters' ranges may follow it, after commas. Or a likelihood, which needs no more.
        support: the values that `x` can take, such as "x > 0", "[0, theta]" or "{0, 1, ...}".
            One such as "y > 0" gives the observation another name.
        learn: the range of each parameter, by name or as statements such as "θ > 0". A name may be
            a square, such as "σ²".
        known: likewise the value of each constant, or its range to keep it as a symbol.

    >>> d = rf.derive("θe^(-θx), x > 0, θ > 0")
    >>> d.posterior_parameters
    {'shape': alpha + n, 'rate': T + beta}
    >>> rf.fit(d.likelihood, [1.5, 2.5], prior=d.prior_family(shape=3, rate=2)).posterior
    Gamma(shape=5, rate=6)
    """
    if isinstance(density, Likelihood):
        if (support, learn, known) != (None, None, None):
            raise InputError("a likelihood has its own support and parameters: pass it alone")
        built_in = None if isinstance(density, Derived) else density
        return Derivation(checked_density(*density.density), built_in)
    if isinstance(density, type) and issubclass(density, Likelihood):
        raise InputError(f"call the likelihood: write lk.{density.__name__}()")
    return Derivation(stated_density(density, support, learn, known))


class Derivation(Explanation, Results):
    """The steps of a derivation, its `Results` as SymPy expressions, and further derivations."""

    def __init__(self, density: Density, built_in: Likelihood | None = None) -> None:
        self._density, self._built_in = density, built_in
        keywords = built_in.parameters if built_in else ()
        with time_limit():
            analysis = analysed(density)
            if isinstance(analysis, ConjugateAnalysis):
                Results.__init__(self, ConjugateSetting(analysis, keywords))
            else:
                Results.__init__(self, Setting(analysis, keywords))
        Explanation.__init__(self, (), aliases=self._setting.aliases)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        setting = self._setting
        with time_limit(2.0):
            if isinstance(setting, ConjugateSetting):
                return *sampling_model(setting), *conjugate_analysis(setting)
            return *sampling_model(setting), *without_a_named_family(setting)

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
        analysis, likelihood = self._analysis, self.likelihood
        if np.ndim(sums) != 1 or len(sums) != len(analysis.sums):
            raise InputError(
                f"sums must list one number for each of the statistics {self.statistics}"
            )
        count = float(NONNEGATIVE("count", count))
        totals = dict(zip(analysis.sums, np.asarray(REAL("sums", sums)), strict=True))
        terms = map(analysis.summed, likelihood.analysis.form.statistics)
        own = [value(term, totals | {analysis.n: count}) for term in terms]
        return likelihood.imagined_prior(count, own)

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

    def _conjugate(self) -> ConjugateSetting:
        if not isinstance(self._setting, ConjugateSetting):
            raise InputError("this derivation needs a named conjugate family, and none was found")
        return self._setting

    def __reduce__(self) -> tuple[type["Derivation"], tuple[Density, Likelihood | None]]:
        return Derivation, (self._density, self._built_in)
