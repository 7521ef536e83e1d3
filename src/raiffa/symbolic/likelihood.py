"""A likelihood that is derived from the text of its density."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from math import inf
from numbers import Real
from types import NoneType

import sympy
from sympy import Expr

from raiffa._typing import Floats
from raiffa.distributions import (
    REAL,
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
from raiffa.inference.analysis import Analysis as FitAnalysis
from raiffa.inference.dispatch import Problem, analysis_under, register
from raiffa.inference.grid.natural import NaturalPair
from raiffa.inference.grid.posterior import OnGrid
from raiffa.kernels import Kernel
from raiffa.kernels.base import as_scalar
from raiffa.likelihoods.base import HOW_SEEN, Density, Likelihood
from raiffa.likelihoods.censoring import ContinuousRows
from raiffa.likelihoods.grid import GridModel, RowModel
from raiffa.likelihoods.sampling import Quantity
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Row, Rule, Statistic, Statistics
from raiffa.sufficient.terms import Term
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.information import fisher_information, log_reference_prior
from raiffa.symbolic.conjugacy.model import read_model
from raiffa.symbolic.conjugacy.verification import verify
from raiffa.symbolic.expressions.calculus import PSI, inverse
from raiffa.symbolic.expressions.evaluation import compiled, evaluate
from raiffa.symbolic.fitting.named_predictive import observation
from raiffa.symbolic.fitting.numerical_predictive import numerical_predictive, numerical_sampling
from raiffa.symbolic.fitting.reparameterisation import (
    ReparameterisedKernel,
    ReparameterisedScalarKernel,
    conjugate_prior,
    improper_power,
    in_family,
    in_parameter,
    member,
    transformed_by,
)
from raiffa.symbolic.fitting.row_rules import overflow_requirements, requirements
from raiffa.symbolic.fitting.rows import TypedRows
from raiffa.symbolic.fitting.statistics import KERNELS, reduction
from raiffa.symbolic.fitting.threshold import threshold
from raiffa.symbolic.fitting.typed import TypedLikelihood
from raiffa.symbolic.fitting.unnamed_kernels import (
    AnalysedLikelihood,
    advice,
    imagined_fields,
    unnamed_kernel,
)
from raiffa.symbolic.time_limit import time_limit
from raiffa.text.mathematics import read_formula
from raiffa.text.sets import POSITIVE
from raiffa.text.symbols import meanings, variables_of

_TAKEN_BY_FIT = {"likelihood", "values", "data", "by", "prior", "pool", *dir(Row)} - {"exposure"}


def checked_density(text: object, support: object, learn: object, known: object) -> Density:
    """The arguments of `derive` as plain text and floats, which print and compare exactly."""
    if not (
        isinstance(learn, Mapping) and learn and all(isinstance(v, str) for v in learn.values())
    ):
        raise InputError('learn must give each parameter its range, as in {"theta": "(0, inf)"}')
    if not (isinstance(text, str) and isinstance(support, str)):
        raise InputError('give the density and its support as text, as in support="(0, inf)"')
    return Density(text, support, dict(learn), checked_constants(known))


def checked_constants(known: object) -> dict[str, float | str]:
    known = {} if known is None else known
    if not (isinstance(known, Mapping) and all(isinstance(v, str | Real) for v in known.values())):
        raise InputError('known must give each constant its value or its range, as in {"mu": 22}')
    return {name: v if isinstance(v, str) else float(REAL(name, v)) for name, v in known.items()}


def analysed(density: Density) -> Analysis:
    """The verified analysis of a density. The last few are kept, for fits that are read back."""
    return _analysed(*density[:2], tuple(density.learn.items()), tuple(density.known.items()))


@lru_cache(maxsize=32)
def _analysed(
    text: str,
    support: str,
    learn: tuple[tuple[str, str], ...],
    known: tuple[tuple[str, float | str], ...],
) -> Analysis:
    analysis = Analysis(read_model(text, support, dict(learn), dict(known)))
    verify(analysis)
    return analysis


class Derived(TypedLikelihood):
    """The likelihood that `derive` gives.

    If it has sufficient statistics, its reference prior is Jeffreys's, where that is conjugate. For
    a mean and a variance it is 1 / variance, and for a bound 1 / bound. Without them it keeps its
    rows, and has no default prior.
    """

    def __new__(
        cls,
        density: str,
        *,
        support: str,
        learn: Mapping[str, str],
        known: Mapping[str, float | str] | None = None,
    ) -> "Derived":
        with time_limit():
            a = analysed(checked_density(density, support, learn, known)).for_fitting
            return super().__new__(_form_of(a) if cls is Derived else cls)

    def __init__(
        self,
        density: str,
        *,
        support: str,
        learn: Mapping[str, str],
        known: Mapping[str, float | str] | None = None,
    ) -> None:
        self._density = checked_density(density, support, learn, known)
        with time_limit():
            self.analysis = a = analysed(self._density).for_fitting
            typed, support_set = self.vectorised, a.model.support
            self.parameters, self.companions = typed.parameters, typed.constants
            self.ranges = {name: typed.widest_range(where) for name, where in typed.sets.items()}
            self.has_discrete_parameter = any(where.is_discrete for where in typed.sets.values())
            self.is_continuous = not support_set.is_discrete
            self.observation_range = typed.widest_range(support_set)
            self._requirements = list(requirements(a))
            self._prepare(a)

    def _prepare(self, a: Analysis) -> None:
        """Work out what this form needs."""

    @property
    def density(self) -> Density:
        return self._density

    def row_form(self) -> RowModel:
        text, support, learn, known = self._density
        form = _ContinuousRows(text, support=support, learn=learn, known=known)
        if len(self.parameters) == 1 and self.reference_prior is not None:
            prior = _as_power(self.analysis) or self.reference_prior
            form.default_priors = dict.fromkeys(self.parameters, prior)
        return form

    def imagined_prior(self, count: float, sums: Sequence[float]) -> Distribution:
        """The likelihood of `count` observations whose statistics have these sums, as a prior."""
        raise InputError("this density has no conjugate prior: give fit a prior for each parameter")

    def __repr__(self) -> str:
        text, support, learn, known = self._density
        constants = f", known={known}" if known else ""
        return f"Derived({text!r}, support={support!r}, learn={learn}{constants})"

    def __reduce__(self) -> tuple[Callable[..., Likelihood], tuple[object, ...]]:
        return rebuilt, (self._density,)


class _DiscreteRows(Derived, TypedRows):
    def rules(self, row: Row) -> Iterator[Rule]:
        return self.exact_rules(row)


class _ContinuousRows(Derived, TypedRows, ContinuousRows):
    def _prepare(self, a: Analysis) -> None:
        self.companions = (*self.companions, *HOW_SEEN)
        self.find_funnel()

    def row_form(self) -> "_ContinuousRows":
        return self

    def __reduce__(self) -> tuple[Callable[..., Likelihood], tuple[object, ...]]:
        return _rebuilt_row_form, (self._density,)


class _WithSums(Derived, AnalysedLikelihood):
    """A density whose rows reduce to a few sums and extremes."""

    def _prepare(self, a: Analysis) -> None:
        self._requirements += overflow_requirements(a)
        statistics, log_base, self._fields = reduction(a)
        self._terms = [
            (name, kind, list(map(compiled, terms))) for name, (kind, terms) in statistics.items()
        ]
        self._log_base = compiled(log_base)
        self._kernel = KERNELS[a.match.family.name] if a.match else None
        self._is_reparameterised = a.match is not None and a.match.variables != a.model.parameters
        self._observation = observation(a)
        self.reference_prior = conjugate_prior(a, log_reference_prior(a)) if a.match else None
        self._threshold = threshold(a)
        if self._threshold:
            self._kernel, self._is_reparameterised = self._threshold.kernel, False
            self._observation, self.reference_prior = None, Flat()

    def rules(self, row: Row) -> Iterator[Rule]:
        return self.exact_rules(row)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        values = self._values(row)
        return {name: kind(*[term(values) for term in terms]) for name, kind, terms in self._terms}

    def log_base(self, row: Row) -> Term:
        return self._log_base(self._values(row))

    def kernel(self, statistics: Statistics) -> Kernel:
        if self._kernel is None:
            return unnamed_kernel(self, statistics["n"], *self._fields(statistics))
        kernel = self._kernel(*self._fields(statistics))
        if self._is_reparameterised:
            return (
                ReparameterisedKernel if len(self.parameters) > 1 else ReparameterisedScalarKernel
            )(self.analysis, kernel)
        return kernel

    def predictive(self, posterior: Distribution, /, **companions: Floats) -> Distribution:
        if self._threshold:
            return self._threshold.predictive(posterior, self._constants(companions))
        if self._observation is None:
            return self.averaged(posterior, **companions)
        named = in_family(self.analysis, posterior) or posterior
        return self._observation.predictive(named, self._constants(companions))

    def averaged(self, posterior: Distribution, /, **companions: Floats) -> Distribution:
        """A named distribution is compounded if its variable is a power, which keeps its digits."""
        a, constants = self.analysis, self._constants(companions)
        if self._observation is None or a.named.variables[0].as_base_exp()[0] not in a.named.owners:
            assert isinstance(posterior, Continuous | NaturalPair)
            return numerical_predictive(a.model, a.form.bounds, posterior, constants)
        variable = transformed_by(a.named.variables[0], a.named.owners[0], as_scalar(posterior), {})
        assert isinstance(variable, Continuous)
        return compound(variable, self._named_sampling, **companions)

    def _named_sampling(self, variable: Floats, /, **companions: Floats) -> Scalar:
        assert self._observation is not None
        return self._observation.sampling(variable, self._constants(companions))

    @quiet
    def sampling(self, theta: Floats, /, **companions: Floats) -> Distribution:
        a, constants = self.analysis, self._constants(companions)
        if len(self.parameters) > 1:
            return super().sampling(theta)
        if self._observation is None:
            return numerical_sampling(a.model, [theta], constants)
        variable = evaluate(a.named.variables[0], {a.named.owners[0]: theta})
        return self._observation.sampling(variable, constants)

    def expectation(self, theta: Floats | Distribution) -> Quantity:
        mean = self._mean
        used = [] if mean is None else list(variables_of(mean))
        if mean is not None and len(used) == 1 and used[0].name in self.parameters:
            if not isinstance(theta, Distribution):
                return evaluate(mean, {used[0]: theta})
            if mean.count(used[0]) == 1:
                return transformed_by(mean, used[0], self.scalar_marginal(theta, used[0].name), {})
        return super().expectation(theta)

    def fisher_information(self, theta: Floats) -> Floats:
        [name, *others] = self.analysis.model.parameters
        if others or self.companions or (found := fisher_information(self.analysis)) is None:
            return super().fisher_information(theta)
        return evaluate(found[0], {name: theta}) + 0 * theta

    def imagined_prior(self, count: float, sums: Sequence[float]) -> Distribution:
        a = self.analysis
        if a.gaussian and count == 0 and any(sums):
            raise InputError("count must be more than 0 here, unless the sums are 0")
        if a.match is None:
            return unnamed_kernel(self, count, *imagined_fields(a, count, *sums)).as_prior()
        if a.form.bounds or self.companions:
            raise InputError(f"sums do not fix this prior: give a {a.match.family.name} instead")
        imagined = dict(zip((a.n, *a.sums), map(sympy.Float, (count, *sums)), strict=True))
        exponents = [exponent.xreplace(imagined) for exponent in a.exponents]
        return in_parameter(a, member(a, a.match.family.normalised(exponents)))

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        """That of a parameter, or of a formula in which one appears once, such as "1/s**2"."""
        a = self.analysis
        if name not in (*self.parameters, *self.rescalings()):
            theta, formula = self._read_scale(name)
            return transformed_by(formula, theta, self.scalar_marginal(posterior, theta.name), {})
        if len(self.parameters) == 1 or a.match is None or name not in self.parameters:
            return super().marginal(posterior, name)
        assert isinstance(posterior, Joint)
        at = a.match.owners.index(a.model.parameters[self.parameters.index(name)])
        return transformed_by(a.inverses[at], PSI, as_scalar(posterior.marginal(at)), {})

    def prior_on(self, scale: str, prior: object) -> Distribution:
        a = self.analysis
        with time_limit():
            theta, formula = self._read_scale(scale)
            if (undo := inverse(formula, theta, a.model.space)) is None:
                raise InputError(f"{scale!r} must rise or fall steadily with {theta}")
            if a.match and (improper := improper_power(a, formula, prior)) is not None:
                return improper
            if not isinstance(prior, Scalar):
                raise InputError(f"a prior on {scale} is a proper distribution, unlike {prior!r}")
            return transformed_by(undo, PSI, prior, {})

    def _read_scale(self, text: str) -> tuple[Expr, Expr]:
        """The parameter that appears in a formula, and the formula."""
        formula = read_formula(text, meanings({p: p for p in self.analysis.model.parameters}))
        used = list(variables_of(formula))
        if len(used) != 1 or formula.count(used[0]) != 1:
            raise InputError(f"{text!r} must name one of {list(self.parameters)}, once")
        return used[0], formula


class _SeveralWithSums(_WithSums, GridModel[Kernel]):
    """Independent priors on its parameters are integrated on the grid."""

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        """A mean that is a function of one parameter needs no grid."""
        with suppress(InputError):
            return Likelihood.quantity(self, posterior, on)
        return super().quantity(posterior, on)

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        if isinstance(posterior, OnGrid):
            return Likelihood.marginal(self, posterior, name)
        return super().marginal(posterior, name)


@register(NoneType, _WithSums)
def _default_prior(_: None, problem: Problem) -> FitAnalysis:
    likelihood = problem.likelihood
    assert isinstance(likelihood, Derived)
    if likelihood.reference_prior is not None:
        return analysis_under(likelihood.reference_prior, problem)
    raise InputError(
        f"{likelihood!r} has no reference prior, so give prior=: {advice(likelihood.analysis)}"
    )


def rebuilt(density: Density) -> Derived:
    return Derived(density.text, support=density.support, learn=density.learn, known=density.known)


def _as_power(a: Analysis) -> Distribution | None:
    """The reference prior of one parameter, in the form that a grid takes if it is θ^(k − 1)."""
    [theta] = a.model.parameters
    if (logs := log_reference_prior(a)) is None or not logs.has(theta):
        return None if logs is None else Flat()
    power = sympy.cancel(theta * logs.diff(theta)) + 1
    if not power.is_number or a.range_of(theta) != (0, inf):
        return None
    shape = float(power)
    return Gamma(shape=shape, rate=0) if shape >= 0 else InverseGamma(shape=-shape, scale=0)


def _rebuilt_row_form(density: Density) -> RowModel:
    return rebuilt(density).row_form()


def _form_of(a: Analysis) -> type[Derived]:
    """The form that keeps the least of the rows."""
    model = a.model
    for name in (name for name in model.constants if name.name in _TAKEN_BY_FIT):
        raise InputError(
            f"this density cannot be fitted: the name {name} means something else to fit: give the "
            "constant another"
        )
    is_several = len(model.parameters) > 1
    if is_several and any(model.space.sets[name].is_discrete for name in model.parameters):
        raise InputError(
            "this density cannot be fitted: a parameter on separate points must be the only one"
        )
    if _has_kernel(a):
        return _SeveralWithSums if is_several else _WithSums
    return _DiscreteRows if model.support.is_discrete else _ContinuousRows


def _has_kernel(a: Analysis) -> bool:
    """Whether one of the kernels here holds the likelihood of any rows.

    Without a named family, that needs one parameter, or two positive ones that bound nothing.
    """
    model, form = a.model, a.form
    ranges = [model.space.sets[name] for name in model.parameters]
    of_theta = sympy.Tuple(*form.terms, *(end for where in ranges for end in where.ends))
    of_theta += a.match.variables if a.match else (*form.natural, form.log_normaliser)
    is_positive_pair = [where.ends for where in ranges] == [POSITIVE.ends] * 2 and not form.bounds
    return (
        not (form.mixed or of_theta.has(*model.constants))
        and (len(form.natural) >= len(ranges) or bool(form.bounds))
        and (a.match is not None or len(ranges) == 1 or is_positive_pair)
        and all(bound.end in model.parameters for bound in form.bounds)
    )
