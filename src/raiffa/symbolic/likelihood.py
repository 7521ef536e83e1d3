"""A likelihood that is derived from the text of its density."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from raiffa.distributions import Distribution, Scalar
from raiffa.errors import InputError
from raiffa.inference.grid.posterior import OnGrid
from raiffa.kernels import Kernel
from raiffa.likelihoods.base import HOW_SEEN, Density, Likelihood
from raiffa.likelihoods.censoring import ContinuousRows
from raiffa.likelihoods.grid import GridModel, RowModel
from raiffa.sufficient import Row, Rule
from raiffa.symbolic.arguments import analysed, checked_density
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis, for_fitting
from raiffa.symbolic.fitting.row_rules import requirements
from raiffa.symbolic.fitting.rows import TypedRows
from raiffa.symbolic.fitting.sums import ConjugateSums, TypedSums
from raiffa.symbolic.fitting.typed import TypedLikelihood
from raiffa.symbolic.time_limit import time_limit
from raiffa.text.sets import POSITIVE

_TAKEN_BY_FIT = {"likelihood", "values", "data", "by", "prior", "pool", *dir(Row)} - {"exposure"}


class Derived(TypedLikelihood):
    """The likelihood that `derive` gives.

    If it has sufficient statistics, its reference prior is Jeffreys's, where that is conjugate. For
    a mean and a variance it is 1 / variance, and for a bound 1 / bound. Without them it keeps its
    rows, and has no default prior. The constructor chooses the subclass that suits the density.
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
            analysis = for_fitting(analysed(checked_density(density, support, learn, known)))
            return super().__new__(_form_of(analysis) if cls is Derived else cls)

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
            self.analysis = analysis = for_fitting(analysed(self._density))
            typed, support_set = self.vectorised, analysis.model.support
            self.parameters, self.companions = typed.parameters, typed.constants
            self.ranges = {name: typed.widest_range(where) for name, where in typed.sets.items()}
            self.has_discrete_parameter = any(where.is_discrete for where in typed.sets.values())
            self.is_continuous = not support_set.is_discrete
            self.observation_range = typed.widest_range(support_set)
            self._requirements = list(requirements(analysis))
            self._prepare()

    def _prepare(self) -> None:
        """Work out what this form needs."""

    @property
    def density(self) -> Density:
        return self._density

    def row_form(self) -> RowModel:
        text, support, learn, known = self._density
        form = _ContinuousRows(text, support=support, learn=learn, known=known)
        if isinstance(self, ConjugateSums) and (prior := self.default_prior_on_grid()):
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
    def _prepare(self) -> None:
        self.companions = (*self.companions, *HOW_SEEN)
        self.find_funnel()

    def row_form(self) -> "_ContinuousRows":
        return self

    def __reduce__(self) -> tuple[Callable[..., Likelihood], tuple[object, ...]]:
        return _rebuilt_row_form, (self._density,)


class _Sums(TypedSums, Derived):
    """Sufficient statistics, and a kernel that is normalised numerically."""


class _ConjugateSums(ConjugateSums, _Sums):
    """Sufficient statistics, and the kernel of a named family."""


class _SumsOfSeveral(_Sums, GridModel[Kernel]):
    """Several parameters, on which independent priors are integrated on the grid."""

    may_hide_modes = True

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        """A mean that is a function of one parameter needs no grid."""
        with suppress(InputError):
            return Likelihood.quantity(self, posterior, on)
        return super().quantity(posterior, on)

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        if isinstance(posterior, OnGrid):
            return Likelihood.marginal(self, posterior, name)
        return super().marginal(posterior, name)


class _ConjugateSumsOfSeveral(_SumsOfSeveral, _ConjugateSums):
    """A normal mean and variance, or functions of them."""


def rebuilt(density: Density) -> Derived:
    """The likelihood of a density. Pickles name this function."""
    return Derived(density.text, support=density.support, learn=density.learn, known=density.known)


def _rebuilt_row_form(density: Density) -> RowModel:
    return rebuilt(density).row_form()


def _form_of(analysis: Analysis) -> type[Derived]:
    """The subclass that keeps the least of the rows: their sums if those suffice, or else all."""
    model = analysis.model
    for name in (name for name in model.constants if name.name in _TAKEN_BY_FIT):
        raise InputError(
            f"this density cannot be fitted: the name {name} means something else to fit: give the "
            "constant another"
        )
    is_discrete = any(model.space.sets[name].is_discrete for name in model.parameters)
    if analysis.has_several_parameters and is_discrete:
        raise InputError(
            "this density cannot be fitted: a parameter on separate points must be the only one"
        )
    if _has_kernel(analysis):
        if isinstance(analysis, ConjugateAnalysis):
            return _ConjugateSumsOfSeveral if analysis.has_several_parameters else _ConjugateSums
        return _SumsOfSeveral if analysis.has_several_parameters else _Sums
    return _DiscreteRows if model.support.is_discrete else _ContinuousRows


def _has_kernel(analysis: Analysis) -> bool:
    """Whether one of the kernels here holds the likelihood of any rows.

    Without a named family, that needs one parameter, or two positive ones that bound nothing.
    """
    model, form = analysis.model, analysis.form
    ranges = [model.space.sets[name] for name in model.parameters]
    of_theta = [*form.terms, *(end for where in ranges for end in where.ends)]
    if isinstance(analysis, ConjugateAnalysis):
        of_theta += analysis.variables
    elif len(ranges) == 1 or ([r.ends for r in ranges] == [POSITIVE.ends] * 2 and not form.bounds):
        of_theta += [*form.natural, form.log_normaliser]
    else:
        return False
    return (
        not (form.mixed or any(formula.has(*model.constants) for formula in of_theta))
        and (len(form.natural) >= len(ranges) or bool(form.bounds))
        and all(bound.end in model.parameters for bound in form.bounds)
    )
