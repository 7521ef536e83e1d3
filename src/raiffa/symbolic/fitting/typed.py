"""A likelihood that knows only the formula of its density: what every derived one builds on."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from math import inf

import numpy as np
from sympy import Expr

from raiffa._typing import Floats
from raiffa.distributions import (
    REAL,
    Continuous,
    Field,
    Interval,
    QuantileSearch,
    Scalar,
    Tail,
    invert_cdf,
    require,
)
from raiffa.errors import InputError, unknown
from raiffa.kernels.rows import Given
from raiffa.kernels.theta import Theta
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import everywhere, quiet
from raiffa.numerics.special import log1mexp
from raiffa.sufficient import Row, Rule
from raiffa.sufficient.terms import Term
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import Moments, sampling_moments
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.fitting.numerical_predictive import density_at, numerical_sampling
from raiffa.symbolic.fitting.row_rules import Requirement
from raiffa.symbolic.fitting.tails import IntegrableDensity


class TypedLikelihood(Likelihood):
    """The rules of its rows and the distribution of one of them, from the `analysis`."""

    analysis: Analysis
    ranges: Mapping[str, tuple[float, float]]
    _requirements: list[Requirement]

    @cached_property
    def vectorised(self) -> IntegrableDensity:
        return IntegrableDensity(self.analysis.model)

    @property
    def has_closed_quantile(self) -> bool:  # type: ignore[override]
        return self.is_continuous and self.vectorised.closed_quantile is not None

    def exact_rules(self, row: Row) -> Iterator[Rule]:
        values = self._values(row)
        for name, wording, holds in self._requirements:
            yield values[name], wording, holds(values)

    @quiet
    def distribution(self, theta: Theta, given: Given) -> Scalar:
        model, values = self.analysis.model, self._ordered(theta)
        constants = self._constants(self._named(given))
        if model.support.is_discrete:
            return numerical_sampling(model, values, constants)
        return _AtParameters(self.analysis, self.vectorised, values, tuple(constants.values()))

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.vectorised.log_density(x, *self._ordered(theta), **self._known(theta, given))

    def log_survival(self, x: Floats, theta: Theta, given: Given) -> Floats:
        if self.analysis.model.support.step == 1:
            return self.summed_log_survival(x, theta, given)
        if not self.is_continuous:
            return super().log_survival(x, theta, given)
        return self.vectorised.log_tail(x, True, *self._ordered(theta), **self._known(theta, given))

    def log_cdf(self, x: Floats, theta: Theta, given: Given) -> Floats:
        if not self.is_continuous:
            return log1mexp(self.log_survival(x, theta, given))
        return self.vectorised.log_tail(
            x, False, *self._ordered(theta), **self._known(theta, given)
        )

    def quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        if not self.has_closed_quantile:
            return super().quantile(p, theta, given)
        return self.vectorised.quantile(p, *self._ordered(theta), **self._known(theta, given))

    def expected_value(self, theta: Theta, given: Given) -> Floats:
        """It is NaN where it is not finite."""
        if self._mean is None and self.is_continuous:
            return self.vectorised.mean(*self._ordered(theta), **self._known(theta, given))
        if self._mean is None:
            return super().expected_value(theta, given)
        values = dict(zip(self.analysis.model.parameters, self._ordered(theta), strict=True))
        values |= self._constants(self._named(given))
        mean = evaluate(self._mean.value, values)
        for condition in self._mean.positive:
            mean = np.where(evaluate(condition, values) > 0, mean, np.nan)
        return mean

    @cached_property
    def _mean(self) -> ClosedForm | None:
        """E[X] as a formula in the parameters, if one is found."""
        return (sampling_moments(self.analysis) or Moments()).mean

    def _ordered(self, theta: Theta) -> tuple[Floats, ...]:
        return tuple(theta[name] for name in self.parameters)

    def _known(self, theta: Theta, given: Given) -> dict[str, Floats]:
        """The symbolic constants, and the exact logs of the positive parameters."""
        positive = (name for name, number in theta.unconstrained.items() if number.spans(0, inf))
        return self._named(given) | {f"log({name})": theta.log(name) for name in positive}

    def _named(self, given: Given) -> dict[str, Floats]:
        """The symbolic constants, of which only an exposure has a default."""
        known = {"exposure": 1.0, **given}
        return {name: known[name] for name in self.conditions if name in known}

    def _values(self, row: Row) -> dict[Expr, Term]:
        values = {X: row.x}
        for name in self.analysis.model.constants:
            values[name] = getattr(row, name.name)
        return values

    def _constants(self, companions: Mapping[str, Floats]) -> dict[Expr, Floats]:
        """The symbolic constants of the next observation, checked."""
        for name in companions.keys() - self.conditions:
            raise InputError(unknown("companion", name, self.conditions))
        values: dict[Expr, Floats] = {}
        for name in self.analysis.model.constants:
            if name.name not in companions and not hasattr(Row, name.name):
                raise InputError(f"the next observation needs {name}=")
            values[name] = REAL(name.name, companions.get(name.name, 1.0))
        for name, wording, holds in self._requirements:
            if name != X:
                require(np.asarray(holds(values)), name.name, values[name], wording)
        return values


class _AtParameters(Continuous):
    """A typed density at values of its parameters and its constants."""

    __slots__ = ()
    _analysis = Field[Analysis]()
    _density = Field[IntegrableDensity]()
    _theta = Field[tuple[Floats, ...]]()
    _constants = Field[tuple[Floats, ...]]()

    def _named(self) -> dict[str, Floats]:
        return dict(zip(self._density.constants, self._constants, strict=True))

    def _support(self) -> Interval:
        return self._density.support(*self._theta, **self._named())

    def _log_density(self, x: Floats) -> Floats:
        return self._density.log_density(x, *self._theta, **self._named())

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._density.log_tail(x, upper, *self._theta, **self._named())

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        """By Newton's method on the unconstrained scale, where a tail's probit is nearly linear."""
        lower, upper_end = self._support()
        if everywhere((lower == -inf) & (upper_end == inf)):
            # The default search takes such long strides that a formula with x² would overflow.
            return invert_cdf(self, q, upper, lambda *_: QuantileSearch(0.0, -inf, inf, 1e-20))
        if not everywhere(np.isfinite(lower) & (lower < upper_end)):
            return super()._quantile(q, upper)
        z, to_support = self.unconstrained()
        return to_support(invert_cdf(z, q, upper, lambda *_: QuantileSearch(0.0, -inf, inf, 1e-8)))

    def _mean(self) -> Floats:
        return self._closed((sampling_moments(self._analysis) or Moments()).mean, super()._mean)

    def _var(self) -> Floats:
        return self._closed((sampling_moments(self._analysis) or Moments()).variance, super()._var)

    def _closed(self, moment: ClosedForm | None, by_quadrature: Callable[[], Floats]) -> Floats:
        """A moment by its formula, if one was found that is always finite."""
        model = self._density.model
        if moment is None or any(model.space.sign(each) <= 0 for each in moment.positive):
            return by_quadrature()
        symbols, values = (*model.parameters, *model.constants), (*self._theta, *self._constants)
        at = dict(zip(symbols, values, strict=True))
        return evaluate(moment.value, at) + np.zeros(self.batch_shape)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        model = self._density.model
        constants = dict(zip(model.constants, self._constants, strict=True))
        indices = density_at(model, self._theta, constants).tail_indices(1e40)
        sides = zip(indices, self._support(), strict=True)
        left, right = (Tail(np.where(np.isinf(end), index, inf)) for index, end in sides)
        return left, right

    def __repr__(self) -> str:
        return "Numeric(<a typed density>)"
