"""`derive`, and what it returns."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from sympy import Expr

from raiffa.distributions import NONNEGATIVE, REAL
from raiffa.errors import InputError
from raiffa.likelihoods.base import Density, Likelihood
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.expressions.simplification import antilog
from raiffa.symbolic.fitting.reparameterisation import in_parameter, member
from raiffa.symbolic.fitting.unnamed_kernels import imagined_fields, unnamed_kernel
from raiffa.symbolic.likelihood import Derived, analysed, checked_density, rebuilt
from raiffa.symbolic.solutions import extensions, hierarchy
from raiffa.symbolic.solutions.conjugate import law, lecture
from raiffa.symbolic.solutions.extensions import Result, public
from raiffa.symbolic.time_limit import time_limit
from raiffa.symbolic.typesetting.steps import Explanation


def derive(
    density: str | Likelihood,
    *,
    support: str | None = None,
    learn: Mapping[str, str] | None = None,
    known: Mapping[str, float | str] | None = None,
) -> "Derivation":
    """The conjugate analysis of a density, worked out step by step and checked numerically.

    Args:
        density: the density or probability of one observation `x`, as text. Or a likelihood, which
            needs no other argument.
        support: the values that `x` can take, such as "(0, inf)", "[0, theta]" or "{0, 1, ...}".
        learn: the range of each parameter.
        known: the value of each constant, or its range to keep it as a symbol.

    >>> d = rf.derive("theta * exp(-theta*x)", support="(0, inf)", learn={"theta": "(0, inf)"})
    >>> d.posterior_parameters
    {'shape': alpha + n, 'rate': T + beta}
    >>> rf.fit(d.likelihood, [1.5, 2.5], prior=d.prior_family(shape=3, rate=2)).posterior
    Gamma(shape=5, rate=6)
    """
    if isinstance(density, Likelihood):
        if (support, learn, known) != (None, None, None):
            raise InputError("a likelihood has its own support and parameters: pass it alone")
        return Derivation(checked_density(*density.density))
    if isinstance(density, type) and issubclass(density, Likelihood):
        raise InputError(f"call the likelihood: write lk.{density.__name__}()")
    return Derivation(checked_density(density, support, learn, known))


class Derivation(Explanation):
    """The steps of a derivation, and its results as SymPy expressions in plain symbols.

    One observation has the log density Σ natural_parameters × statistics − log_normaliser +
    log_base + mixed_term. The other results are in `n`, the `sufficient` statistics and the
    prior's parameters. Those that need a named family are None without one.

    Attributes:
        mixed_term: what cannot be split between x and the parameters; 0 in an exponential family.
        sufficient: for the symbol of each statistic, the function of x that it is the sum of (or
            the largest or smallest value, where the support depends on the parameters).
        prior_family: the class of the conjugate prior, such as `rf.Gamma`.
        variable: what has that prior: the parameter, or a function of it such as sigma**2.
        prior_parameters, posterior_parameters: by the family's keywords.
        kernel: the likelihood normalised over the parameter, such as Gamma(T + 1, n), as a law of
            `variable`; where that has no name, the likelihood itself.
        kernel_conditions: what a named kernel needs to be proper.
        mle: the maximum likelihood estimate if it has a closed form; a tuple for several.
        prior_weight: w in: posterior mean of `variable` = w × prior mean + (1 − w) × estimate.
    """

    prior_family: Any = None
    variable: Expr = None
    prior_parameters: dict[str, Expr] | None = None
    posterior_parameters: dict[str, Expr] | None = None
    kernel_conditions: tuple[Expr, ...] | None = None

    def __init__(self, density: Density) -> None:
        with time_limit():
            self._density, self._analysis = density, analysed(density)
            a = self._analysis
            super().__init__(lecture(a))
            form = a.form
            self.is_exponential_family = not (form.mixed or form.edges)
            self.natural_parameters, self.statistics = public((form.natural, form.statistics))
            self.log_normaliser, self.log_base = public((form.log_normaliser, form.log_base))
            self.mixed_term = public(form.mixed)
            terms = public((*form.statistics, *(edge.term for edge in form.edges)))
            sufficient = dict(zip((*a.sums, *a.extremes), terms, strict=True))
            self.sufficient = None if form.mixed else sufficient
            self.kernel = None if form.mixed else public(antilog(a.log_kernel))
            self.mle, self.prior_weight = _one_or_all(public(a.mle)), public(a.prior_weight)
            if a.match is not None:
                self._name_the_family(a)

    def _name_the_family(self, a: Analysis) -> None:
        family, variables = a.named[:2]
        self.prior_family, self.variable = family.distribution, _one_or_all(public(variables))
        self.prior_parameters = dict(zip(family.keywords, a.prior, strict=True))
        self.posterior_parameters = dict(zip(family.keywords, public(a.posterior), strict=True))
        if a.kernel is not None:
            self.kernel = public(law(family, a.kernel))
            self.kernel_conditions = public(a.conditions(family, a.kernel))

    @cached_property
    def likelihood(self) -> Derived:
        """The model as a likelihood for `fit`. A constant kept as a symbol is a companion."""
        return rebuilt(self._density)

    def natural_prior(self, *, sums: Sequence[float], count: float) -> Any:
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
        totals = NONNEGATIVE("count", count), *(REAL("sums", total) for total in sums)
        if a.gaussian and count == 0 and any(sums):
            raise InputError("count must be more than 0 here, unless the sums are 0")
        if a.match is None:
            return unnamed_kernel(likelihood, totals[0], *imagined_fields(a, *totals)).as_prior()
        if a.form.edges or likelihood.companions:
            raise InputError(f"sums do not fix this prior: give a {a.match.family.name} instead")
        imagined = dict(zip((a.n, *a.sums), map(sympy.Float, totals), strict=True))
        exponents = [exponent.xreplace(imagined) for exponent in a.exponents]
        return in_parameter(a, member(a, a.match.family.normalised(exponents)))

    def mixture(self, components: Sequence[str], weights: Sequence[Any] | None = None) -> Result:
        """The posterior under a mixture of conjugate priors: its `components` and `weights`.

        >>> d = rf.derive(lk.Geometric(start=1))
        >>> d.mixture(["Beta(a + 1, b)", "Beta(a, b + 1)"]).weights[0]
        b*(a + n)/(a*(T + b - n) + b*(a + n))
        """
        with time_limit():
            return extensions.mixture(self._conjugate(), components, weights)

    def transformed(self, formula: str) -> Result:
        """The posterior `density` of a function of the parameter, and its `law` if it has a name.

        >>> rf.derive(lk.Laplace(location=0)).transformed("1/theta").law
        Gamma(alpha + n, T + beta)
        """
        with time_limit():
            return extensions.transformed(self._conjugate(), formula)

    def hierarchy(self, prior: str, *, learn: Mapping[str, str], hyperprior: str = "1") -> Result:
        """The marginal posterior of a hyperparameter, whose prior is proportional to `hyperprior`.

        The result has its `density`; the `law` of `variable`, if there is a named one; the
        `conditions` for it to be proper and the `conditions_for_mean`, None if undecided; and the
        parameter's own `marginal` law, if that is still in the conjugate family.

        >>> d = rf.derive(lk.Poisson())
        >>> r = d.hierarchy("Gamma(shape=1, rate=c)", learn={"c": "(0, inf)"})
        >>> r.variable, r.law, r.conditions
        (c/n, BetaPrime(2, T - 1), (T >= 2,))
        """
        with time_limit():
            return hierarchy.hierarchy(self._conjugate(), prior, learn, hyperprior)

    def chi_squared(self) -> Result:
        """The update in chi-squared notation: the posterior's `df` and `multiplier`.

        >>> r = rf.derive(lk.Poisson()).chi_squared()
        >>> r.df, r.multiplier
        (2*T + k, m + 2*n)
        """
        with time_limit():
            return extensions.chi_squared(self._conjugate())

    def _conjugate(self) -> Analysis:
        if self._analysis.match is None:
            raise InputError("this derivation needs a named conjugate family, and there is none")
        return self._analysis

    def __reduce__(self) -> tuple[Any, ...]:
        return Derivation, (self._density,)


def _one_or_all(values: tuple[Expr, ...] | None) -> Any:
    return values[0] if values and len(values) == 1 else values
