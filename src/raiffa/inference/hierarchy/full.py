"""`Hierarchy`: the groups' common prior has hyperparameters, which are integrated out."""

from collections.abc import Hashable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Dependence,
    Distribution,
    PointMass,
    as_floats,
    format_parameter,
    from_scipy,
)
from raiffa.errors import InputError
from raiffa.inference.analysis import Pooled, require_evidence
from raiffa.inference.hierarchy.axes import axis
from raiffa.inference.hierarchy.empirical import PluggedIn
from raiffa.inference.hierarchy.groups import Members
from raiffa.inference.hierarchy.laws import OnLine, Parameter, Sources
from raiffa.inference.hierarchy.model import Model
from raiffa.inference.hierarchy.pooling import Drawn, FamilyPrior
from raiffa.inference.hierarchy.populations import HALF_LINE, Form, Tally
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Pools


class Hierarchy(FamilyPrior):
    """The groups are drawn from one member of `family`, whose arguments are learned from them.

    The family is `Beta`, `Gamma`, `InverseGamma` or `Normal`, for any likelihood to which it is
    conjugate; or `LogitNormal` in place of `Beta`, or `LogNormal` in place of `Gamma`. Each of its
    arguments, in any of its forms, is a number or a hyperprior. One left out gets a weak, proper
    hyperprior, scaled by the pool's data if it has units; `fit.prior` shows it.

    >>> prior = Hierarchy(rf.Gamma, shape=1, rate=rf.Flat())
    >>> fit = rf.fit(lk.Poisson(), [2, 0, 3, 1, 1], prior=prior)
    >>> round(fit.posterior.mean(), 6), round(fit.hyperposterior["rate"].mean(), 6)
    (1.2, 2.0)
    """

    @quiet
    def __init__(self, family: Any, /, **arguments: Any) -> None:
        super().__init__(family)
        self._form = form = self._form_of(arguments)
        self._limits = {form.location: form.limits, form.spread: HALF_LINE}
        names = next(
            each.domains for each in family.forms if each.domains.keys() == set(self._limits)
        )
        self._arguments = {
            name: _read(name, arguments[name]) for name in names if name in arguments
        }
        self._axes = {
            name: axis(name, x, self._limits[name]) for name, x in self._arguments.items()
        }
        if len(self._axes) == 2:
            location, spread = (self._axes[name].ends for name in self._limits)
            if np.isnan(form.convert(location[:, None], spread)[1]).any():
                raise InputError(
                    f"{self!r} has mass where {form.spread} is too large for {form.location}: "
                    f"bound them, or give {' and '.join(self._population.has_defaults)}"
                )

    def _form_of(self, arguments: Mapping[str, Any]) -> Form:
        population = self._population
        for form in population.forms:
            names = {form.location, form.spread}
            if arguments.keys() <= names <= {*arguments, *population.has_defaults}:
                return form
        raise InputError(
            f"Hierarchy({self.family.__name__}) takes {' or '.join(map(str, self.family.forms))}, "
            f"and has defaults for {' and '.join(population.has_defaults)}, "
            f"but was given {', '.join(arguments)}"
        )

    @property
    def arguments(self) -> Mapping[str, Any]:
        """The numbers and hyperpriors that were given."""
        return MappingProxyType(self._arguments)

    @quiet
    def analyse(self, likelihood: Likelihood, kernel: Kernel, pools: Pools) -> Pooled:
        tallies, places = self.tallies(likelihood, kernel, pools)
        priors = [self._completed(tally) for tally in tallies]
        if not any(each.is_free for each in priors[0]._axes.values()):
            return PluggedIn(likelihood, kernel, pools, self.family(**self._arguments))
        models = [prior._model(tally) for prior, tally in zip(priors, tallies, strict=True)]
        shown_prior = priors[0] if len(set(priors)) == 1 else self
        return Hierarchical(likelihood, kernel, pools, shown_prior, priors, models, places)

    def _completed(self, tally: Tally) -> Self:
        if len(self._arguments) == 2:
            return self
        defaults = {k: v for k, v in self._population.defaults(tally).items() if k in self._limits}
        return type(self)(self.family, **{**defaults, **self._arguments})

    def _model(self, tally: Tally) -> Model:
        location, spread = (self._axes[name] for name in self._limits)
        return Model(self._population, self._form, (location, spread), tally)

    def _key(self) -> Hashable:
        return self.family, *self._arguments.items()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self.family, **self._arguments), ()

    def __repr__(self) -> str:
        arguments = "".join(
            f", {name}={format_parameter(value)}" for name, value in self._arguments.items()
        )
        return f"Hierarchy({self.family.__name__}{arguments})"


def _read(name: str, given: Any) -> Any:
    """An argument as a float, or as one of our distributions."""
    given = from_scipy(given)
    if isinstance(given, PointMass):
        given = given.mean()
    if isinstance(given, Distribution | Likelihood | type):
        return given
    number = as_floats(name, given)
    return number if number.ndim else float(number)


class Hierarchical(Drawn):
    """Each pool's hyperposterior, and the laws that follow. Nothing is integrated until asked."""

    def __init__(
        self,
        likelihood: Likelihood,
        kernel: Kernel,
        pools: Pools,
        prior: Hierarchy,
        priors: list[Hierarchy],
        models: list[Model],
        places: Array,
    ) -> None:
        self.pools, self._priors, self._population = pools, priors, models[0].population
        self._groups = [Members(model) for model in models]
        self._statistics = np.broadcast_arrays(
            *self._population.statistics(kernel.in_conjugate_variable())
        )
        shared = Sources("a group's posterior", self._groups)

        def token(codes: Array) -> Dependence:
            return Dependence.of_pools(repr(prior), [*self._statistics, pools.codes], codes)

        def law(codes: Array, members: Array) -> Any:
            line = OnLine(shared, codes.astype(float), members.astype(float))
            return kernel.to_parameter(Parameter(line, self._population).pooled(token(codes)))

        super().__init__(likelihood, kernel, prior, law(pools.codes, places))
        each = np.arange(pools.size).reshape(() if pools.keys is None else -1)
        self._new_group = law(each, np.array([groups.new for groups in self._groups])[each])
        self._hyperposterior = marginals = {}
        for which, name in enumerate(models[0].form[:2]):
            if models[0].axes[which].is_free:
                sources = [groups.marginal(which) for groups in self._groups]
                line = OnLine(Sources(f"the posterior of {name}", sources), each.astype(float), 0.0)
                marginals[name] = models[0].axes[which].carried(line.pooled(token(each)))

    def log_evidence(self, log_base: Floats) -> Floats:
        for prior in self._priors:
            for given in prior.arguments.values():
                if isinstance(given, Distribution):
                    require_evidence(given)
        self._new_group.require_proper()
        totals = np.reshape(
            [groups.plane.line.log_total for groups in self._groups], self._new_group.batch_shape
        )
        log_constant = self._population.log_constant(self.kernel.in_conjugate_variable())
        return totals + self.pools.total(log_base + log_constant)

    def predictive(self, **companions: Any) -> Any:
        return self.likelihood.averaged(self.posterior, **companions)

    @quiet
    def conditionals(self, groups: Array, level: int) -> tuple[Array, Any]:
        codes, inverse = np.unique(self.pools.codes.ravel()[groups[:, 0]], return_inverse=True)
        rules = [self._groups[code].conditioning_rule(level) for code in codes]
        sizes = np.array([len(rule.m) for rule in rules])
        padded = np.array([[np.resize(field, sizes.max()) for field in rule] for rule in rules])
        m, c, log_weights = padded[inverse].transpose(1, 2, 0)
        log_weights[np.arange(sizes.max())[:, None] >= sizes[inverse]] = -np.inf
        a, b = (np.ravel(each)[groups] for each in self._statistics)
        laws = self._population.given(m[..., None], c[..., None], a, b)
        return log_weights, self.kernel.to_parameter(laws)
