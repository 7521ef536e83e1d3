"""`Hierarchy`: the groups' common prior has hyperparameters, which are integrated out."""

from collections.abc import Hashable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Continuous,
    Distribution,
    Flat,
    Nodes,
    PointMass,
    Scalar,
    as_floats,
    format_parameter,
    from_scipy,
)
from raiffa.errors import InputError
from raiffa.inference.analysis import Pooled, require_evidence
from raiffa.inference.dispatch import Problem
from raiffa.inference.hierarchy.empirical import PluggedIn
from raiffa.inference.hierarchy.hyperposterior import Hyperposterior
from raiffa.inference.hierarchy.hyperpriors import HALF_LINE, Form, Hyperpriors, axis
from raiffa.inference.hierarchy.pooling import FamilyPrior, FromPopulation
from raiffa.inference.hierarchy.posteriors import GroupPosterior, HyperparameterPosterior, Parameter
from raiffa.inference.hierarchy.selection import PoolNodes
from raiffa.inference.hierarchy.tables import GroupTables, HyperparameterTables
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
    def __init__(self, family: type[Distribution], /, **arguments: object) -> None:
        super().__init__(family)
        self._form = form = self._form_of(arguments)
        self._limits = {form.location: form.limits, form.spread: HALF_LINE}
        names = next(f.domains for f in family.forms if f.domains.keys() == self._limits.keys())
        self._arguments = {
            name: _read(name, arguments[name]) for name in names if name in arguments
        }
        self._axes = {
            name: axis(name, given, self._limits[name]) for name, given in self._arguments.items()
        }
        if len(self._axes) == 2:
            location, spread = (self._axes[name].ends for name in self._limits)
            if np.isnan(form.convert(location[:, None], spread)[1]).any():
                raise InputError(
                    f"{self!r} has mass where {form.spread} is too large for {form.location}: "
                    f"bound them, or give {' and '.join(self._family.forms[0][:2])}"
                )

    def _form_of(self, arguments: Mapping[str, object]) -> Form:
        with_defaults = self._family.forms[0][:2]
        for form in self._family.forms:
            if arguments.keys() <= {form.location, form.spread} <= {*arguments, *with_defaults}:
                return form
        raise InputError(
            f"Hierarchy({self.family.__name__}) takes {' or '.join(map(str, self.family.forms))}, "
            f"and has defaults for {' and '.join(with_defaults)}, "
            f"but was given {', '.join(arguments)}"
        )

    @property
    def arguments(self) -> Mapping[str, float | Distribution]:
        """The numbers and hyperpriors that were given."""
        return MappingProxyType(self._arguments)

    @quiet
    def analyse(self, problem: Problem, pools: Pools) -> Pooled:
        data, positions = self.tally(problem, pools)
        if len(self._axes) == 2 and not any(each.is_free for each in self._axes.values()):
            shared = self.dependence(data, pools.codes)
            member = self.family(**self._arguments)
            assert isinstance(member, Scalar)
            return PluggedIn(problem, pools, member, shared)

        defaults = self._family.default_hyperpriors(data)
        defaults = {name: defaults[name] for name in self._limits if name not in self._axes}
        axes = self._axes | {
            name: axis(name, d, self._limits[name]) for name, d in defaults.items()
        }
        has_units = any(d.batch_shape for d in defaults.values())
        has_prior = (data.total(data.groups.estimate()[1]) > 0) | (not has_units)
        priors = Hyperpriors(self._form, (axes[self._form.location], axes[self._form.spread]))
        hyperposterior = Hyperposterior(self._family, priors, data, has_prior)
        in_use = self._with_defaults(defaults, has_prior)
        return Hierarchical(problem, pools, in_use, hyperposterior, positions)

    def _with_defaults(self, defaults: Mapping[str, Continuous], has_prior: Array) -> Self:
        """This prior with its defaults written out, unless they differ between the pools."""
        stated: dict[str, Distribution] = {}
        for name, d in defaults.items():
            if d.batch_shape and not has_prior.any():
                stated[name] = Flat()
            elif d.batch_shape and (d != d[0].broadcast_to(d.batch_shape) or not has_prior.all()):
                return self
            else:
                stated[name] = d[0] if d.batch_shape else d
        return type(self)(self.family, **stated, **self._arguments) if stated else self

    def _key(self) -> Hashable:
        return self.family, *self._arguments.items()

    def __reduce__(self) -> tuple[object, ...]:
        return partial(type(self), self.family, **self._arguments), ()

    def __repr__(self) -> str:
        given = "".join(f", {name}={format_parameter(x)}" for name, x in self._arguments.items())
        return f"Hierarchy({self.family.__name__}{given})"


def _read(name: str, argument: object) -> float | Distribution:
    """An argument as a float, or as one of our distributions."""
    given = from_scipy(argument)
    if isinstance(given, PointMass):
        given = given.mean()
    if isinstance(given, Continuous | Flat) and not given.batch_shape:
        return given
    if isinstance(given, Distribution | Likelihood | type) or np.ndim(as_floats(name, given)):
        raise InputError(f"{name} must be one number or one continuous distribution, not {given!r}")
    return float(as_floats(name, given))


class Hierarchical(FromPopulation):
    """Each pool's hyperposterior, and the distributions that follow from it."""

    prior: Hierarchy
    posterior: Scalar

    def __init__(
        self,
        problem: Problem,
        pools: Pools,
        prior: Hierarchy,
        hyperposterior: Hyperposterior,
        positions: Array,
    ) -> None:
        self.pools, self._joint, data = pools, hyperposterior, hyperposterior.data
        self._nodes = PoolNodes(hyperposterior)
        self._tables = tables = GroupTables(self._nodes)
        new_groups = len(data.copies) + self.each_pool
        self._entries = np.where(positions < 0, len(data.copies) + pools.codes, positions)
        shared = prior.dependence(data, pools.codes), prior.dependence(data, self.each_pool)

        def parameter(entries: Array) -> Scalar:
            theta = hyperposterior.family.parameter(GroupPosterior.of(tables, np.asarray(entries)))
            return problem.kernel.to_parameter(Parameter.of(theta))

        posterior = parameter(self._entries).pooled(shared[0])
        super().__init__(problem.likelihood, problem.kernel, prior, posterior)
        self._new_group = parameter(new_groups).pooled(shared[1])
        marginals: dict[str, Scalar] = {}
        for which, each in enumerate(hyperposterior.priors.axes):
            if each.is_free:
                own = HyperparameterTables(hyperposterior, which)
                x = HyperparameterPosterior(own, self.each_pool.astype(float))
                marginals[own.parameter] = Parameter.of(each.constrained(x)).pooled(shared[1])
        self._hyperposterior = marginals

    def log_evidence(self, log_base: Floats) -> Floats:
        for given in self.prior.arguments.values():
            if isinstance(given, Distribution):
                require_evidence(given)
        self._new_group.require_proper()
        totals = self._joint.log_integral(np.arange(self.pools.size)).reshape(self.each_pool.shape)
        log_constant = self._joint.family.groups.log_constant(self.kernel.in_conjugate_variable())
        return totals + self.pools.total(log_base + log_constant)

    def predictive(self, **companions: Floats) -> Distribution:
        return self.likelihood.averaged(self.posterior, **companions)

    def nodes(self, pools: Array, level: int, *, near_zero: bool = False) -> Nodes:
        return self._nodes.for_joint_results(pools, level, near_zero)

    @quiet
    def given(self, point: tuple[Array, ...], groups: Array) -> Distribution:
        own = self._tables.groups[self._entries.ravel()[groups]]
        z = self._joint.population(*point).posterior(own)
        return self.kernel.to_parameter(self._joint.family.parameter(z))
