"""A likelihood that is derived from the text of its density."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from numbers import Real
from types import NoneType

import numpy as np
import sympy
from sympy import Expr

from raiffa._typing import Floats
from raiffa.distributions import (
    REAL,
    Continuous,
    Distribution,
    Flat,
    Joint,
    Scalar,
    compound,
    require,
)
from raiffa.errors import InputError, unknown
from raiffa.inference.analysis import Analysis as FitAnalysis
from raiffa.inference.dispatch import Problem, analysis_under, register
from raiffa.kernels import Kernel
from raiffa.kernels.base import as_scalar
from raiffa.kernels.pairs import NaturalPair
from raiffa.likelihoods.base import Density
from raiffa.likelihoods.sampling import Quantity
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Row, Rule, Statistic, Statistics
from raiffa.sufficient.terms import Term
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.information import fisher_information, log_reference_prior
from raiffa.symbolic.conjugacy.model import X, read_model
from raiffa.symbolic.conjugacy.moments import Moments, sampling_moments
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
from raiffa.symbolic.fitting.row_rules import requirements
from raiffa.symbolic.fitting.statistics import KERNELS, reduction
from raiffa.symbolic.fitting.threshold import threshold
from raiffa.symbolic.fitting.unnamed_kernels import (
    AnalysedLikelihood,
    advice,
    imagined_fields,
    unnamed_kernel,
)
from raiffa.symbolic.time_limit import time_limit
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.text.mathematics import read_formula
from raiffa.text.sets import POSITIVE
from raiffa.text.symbols import variables_of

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


class Derived(AnalysedLikelihood):
    """The likelihood that `derive` gives. Its reference prior is Jeffreys's, if that is conjugate.

    For a mean and a variance it is 1 / variance, and for a bound 1 / bound.
    """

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
            _require_fittable(a)
            self.parameters = tuple(name.name for name in a.model.parameters)
            self.companions = tuple(name.name for name in a.model.constants)
            self._requirements = list(requirements(a))
            statistics, log_base, self._fields = reduction(a)
            self._terms = [
                (name, kind, list(map(compiled, terms)))
                for name, (kind, terms) in statistics.items()
            ]
            self._log_base = compiled(log_base)
            self._kernel = KERNELS[a.match.family.name] if a.match else None
            self._is_reparameterised = (
                a.match is not None and a.match.variables != a.model.parameters
            )
            self._observation = observation(a)
            self.reference_prior = conjugate_prior(a, log_reference_prior(a)) if a.match else None
            self._threshold = threshold(a)
            if self._threshold:
                self._kernel, self._is_reparameterised = self._threshold.kernel, False
                self._observation, self.reference_prior = None, Flat()

    @property
    def density(self) -> Density:
        return self._density

    def rules(self, row: Row) -> Iterator[Rule]:
        values = self._values(row)
        for name, wording, holds in self._requirements:
            yield values[name], wording, holds(values)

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
            return numerical_sampling(a.model, theta, constants)
        variable = evaluate(a.named.variables[0], {a.named.owners[0]: theta})
        return self._observation.sampling(variable, constants)

    @cached_property
    def _mean(self) -> Expr | None:
        """E[X] as a formula in the parameters, if one is found that is always finite."""
        mean, space = (sampling_moments(self.analysis) or Moments()).mean, self.analysis.model.space
        return mean.value if mean and all(space.sign(e) > 0 for e in mean.positive) else None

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
        """The likelihood of `count` observations whose statistics have these sums, as a prior."""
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
        formula = read_formula(text, {name.name: name for name in self.analysis.model.parameters})
        used = list(variables_of(formula))
        if len(used) != 1 or formula.count(used[0]) != 1:
            raise InputError(f"{text!r} must name one of {list(self.parameters)}, once")
        return used[0], formula

    def _values(self, row: Row) -> dict[Expr, Term]:
        values = {X: row.x}
        for name in self.analysis.model.constants:
            values[name] = getattr(row, name.name)
        return values

    def _constants(self, companions: Mapping[str, Floats]) -> dict[Expr, Floats]:
        for name in companions.keys() - self.companions:
            raise InputError(unknown("companion", name, self.companions))
        values: dict[Expr, Floats] = {}
        for name in self.analysis.model.constants:
            if name.name not in companions and not hasattr(Row, name.name):
                raise InputError(f"the next observation needs {name}=")
            values[name] = REAL(name.name, companions.get(name.name, 1.0))
        for name, wording, holds in self._requirements:
            if name != X:
                require(np.asarray(holds(values)), name.name, values[name], wording)
        return values

    def __repr__(self) -> str:
        text, support, learn, known = self._density
        constants = f", known={known}" if known else ""
        return f"Derived({text!r}, support={support!r}, learn={learn}{constants})"

    def __reduce__(self) -> tuple[Callable[[Density], "Derived"], tuple[Density]]:
        return rebuilt, (self._density,)


@register(NoneType, Derived)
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


def _require_fittable(a: Analysis) -> None:
    """Refuse a model that no kernel here can hold, and say why."""
    model, form = a.model, a.form
    ranges = [model.space.sets[name] for name in model.parameters]
    of_theta = sympy.Tuple(*form.terms, *(end for where in ranges for end in where.ends))
    if a.match is None:
        of_theta += (*form.natural, form.log_normaliser)
    else:
        of_theta += a.match.variables
    is_positive_pair = [where.ends for where in ranges] == [POSITIVE.ends] * 2
    if form.mixed:
        reason = (
            f"no sufficient statistics were found, because of the term {TEXT.write(form.mixed)}"
        )
    elif of_theta.has(*model.constants):
        reason = "a constant that is kept as a symbol shapes its kernel: give known= its value"
    elif clashes := [name for name in model.constants if name.name in _TAKEN_BY_FIT]:
        reason = f"the name {clashes[0]} means something else to fit: give the constant another"
    elif any(where.is_discrete for where in ranges) and len(ranges) > 1:
        reason = "a parameter on separate points must be the only one"
    elif len(form.natural) < len(ranges) and not form.bounds:
        reason = "data cannot tell its parameters apart"
    elif a.match is None and len(ranges) > 1 and (form.bounds or not is_positive_pair):
        reason = "without a named family, it may learn one parameter, or two that are in (0, inf)"
    elif any(bound.end not in model.parameters for bound in form.bounds):
        reason = "the ends of its support cannot be solved for the parameter"
    else:
        return
    raise InputError(f"this density cannot be fitted: {reason}")
