"""`Hierarchy`: the groups' common prior has hyperparameters, which are integrated out."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    INTERCEPT,
    Continuous,
    Distribution,
    Flat,
    Nodes,
    Normal,
    PointMass,
    Scalar,
    as_floats,
    format_parameter,
    from_scipy,
)
from raiffa.errors import InputError, NoGroupsError, unknown
from raiffa.inference.analysis import Pooled, require_evidence
from raiffa.inference.dispatch import Problem
from raiffa.inference.hierarchy.design import Design
from raiffa.inference.hierarchy.empirical_bayes import PluggedIn
from raiffa.inference.hierarchy.gaussian.analysis import Gaussian
from raiffa.inference.hierarchy.gaussian.collapsed import CoefficientPriors, Collapsed
from raiffa.inference.hierarchy.hyperposterior import Hyperposterior
from raiffa.inference.hierarchy.hyperpriors import (
    HALF_LINE,
    Axis,
    Hyperpriors,
    PopulationForm,
    axis,
)
from raiffa.inference.hierarchy.integration.selection import PoolNodes
from raiffa.inference.hierarchy.pooling import FamilyPrior, FromPopulation, Predictors, Tally
from raiffa.inference.hierarchy.posteriors.group import GroupPosterior, Parameter
from raiffa.inference.hierarchy.posteriors.hyperparameter import HyperparameterPosterior
from raiffa.inference.hierarchy.posteriors.tables import GroupTables
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Pools


class Hierarchy(FamilyPrior):
    """The groups are drawn from one member of `family`, whose arguments are learned from them.

    The family is `Beta`, `Gamma`, `InverseGamma` or `Normal`, for any likelihood to which it is
    conjugate; or `LogitNormal` in place of `Beta`, or `LogNormal` in place of `Gamma`. Each of its
    arguments, in any of its forms, is a number or a hyperprior. One left out gets a weak, proper
    hyperprior, scaled by the pool's data if it has units; `fit.prior` shows it.

    With `predictors`, which are columns or formulas that are constant within a group, a `Normal`
    population's mean is linear in them: this is meta-regression. The coefficients are flat, but
    for any to which `coefficients` gives a `Normal` prior or a number.

    >>> prior = Hierarchy(rf.Gamma, shape=1, rate=rf.Flat())
    >>> fit = rf.fit(lk.Poisson(), [2, 0, 3, 1, 1], prior=prior)
    >>> round(fit.posterior.mean(), 6), round(fit.hyperposterior["rate"].mean(), 6)
    (1.2, 2.0)
    """

    @quiet
    def __init__(
        self,
        family: type[Distribution],
        /,
        *,
        predictors: Predictors = None,
        coefficients: Mapping[str, object] | None = None,
        **arguments: object,
    ) -> None:
        super().__init__(family, predictors)
        self._coefficients = self._read_coefficients(coefficients, arguments)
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

    def _read_coefficients(
        self, coefficients: Mapping[str, object] | None, arguments: Mapping[str, object]
    ) -> dict[str, float | Distribution]:
        """Check the priors of a meta-regression's coefficients, and put them in order."""
        if not self._predictors:
            if coefficients:
                raise InputError("coefficients= gives priors for predictors=, and there are none")
            return {}
        if self.family is not Normal:
            raise InputError(
                "a Hierarchy takes predictors for a Normal population only: use "
                f"EmpiricalBayes({self.family.__name__}, predictors=...)"
            )
        if "mean" in arguments or not isinstance(coefficients, Mapping | None):
            raise InputError(
                "with predictors, the priors of the mean go in a dict, as in "
                "coefficients={'intercept': Normal(mean=0, sd=1)}"
            )
        names, given = [INTERCEPT, *self._predictors], coefficients or {}
        for name in given.keys() - names:
            raise InputError(unknown("coefficient", name, names))
        found = {name: _read(name, given[name]) for name in names if name in given}
        for name, prior in found.items():
            if _as_normal(prior) is None:
                raise InputError(
                    f"the prior of {name} is a Normal, Flat or a number, not {prior!r}"
                )
        return found

    def _form_of(self, arguments: Mapping[str, object]) -> PopulationForm:
        """The family's first parameterisation that the arguments and the defaults complete."""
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
        """Fill in the default hyperpriors, and choose how the hyperparameters are integrated out.

        If both are fixed, the groups simply share a known prior. Normal coefficients of a normal
        population are integrated out in closed form. Anything else takes a grid in two dimensions.
        """
        tally = self.tally(problem, pools)
        data, form = tally.data, self._form
        if tally.within is None and len(self._axes) == 2 and not self._count_free(self._axes):
            member = self.family(**self._arguments)
            assert isinstance(member, Scalar)
            return PluggedIn(self, problem, pools, tally, partial(_fixed_prior, member))

        learned = [form.spread] if self._predictors else list(self._limits)
        defaults = self._family.default_hyperpriors(data)
        defaults = {name: defaults[name] for name in learned if name not in self._axes}
        axes = self._axes | {
            name: axis(name, d, self._limits[name]) for name, d in defaults.items()
        }
        if self._predictors or self._count_free(axes) == 2:
            _require_groups(self, problem)
        has_units = any(d.batch_shape for d in defaults.values())
        has_prior = (data.total(data.groups.estimate()[1]) > 0) | (not has_units)
        in_use = self._with_defaults(defaults, has_prior)

        analysis: FromPopulation
        if (normal := self._normal_priors(defaults, tally)) is not None:
            spread = form, axes[form.spread]
            model = Collapsed(self._family, tally, *normal, spread, has_prior)
            analysis = Gaussian(in_use, problem, pools, tally, model)
        else:
            priors = Hyperpriors(form, (axes[form.location], axes[form.spread]))
            hyperposterior = Hyperposterior(self._family, priors, data, has_prior)
            analysis = Hierarchical(in_use, problem, pools, tally, hyperposterior)
        if axes[form.spread].is_free:
            analysis.caution = f"the answer rests on the hyperprior of {form.spread}"
        return analysis

    @staticmethod
    def _count_free(axes: Mapping[str, Axis]) -> int:
        """How many of the hyperparameters are unknown."""
        return sum(each.is_free for each in axes.values())

    def _normal_priors(
        self, defaults: Mapping[str, Continuous], tally: Tally
    ) -> tuple[Design, CoefficientPriors] | None:
        """The design and its coefficients' priors, if those integrate out in closed form."""
        if self.family is not Normal:
            return None
        if self._predictors:
            given = [
                self._coefficients.get(name, Flat()) for name in (INTERCEPT, *self._predictors)
            ]
        else:
            given = [{**defaults, **self._arguments}["mean"]]
        priors = [found for found in map(_as_normal, given) if found is not None]
        if tally.within is None and (not priors or isinstance(self._arguments.get("mean"), float)):
            return None
        if not priors:
            raise InputError(
                f"under Normal(), the mean takes a Normal, Flat or a number, not {given[0]!r}"
            )
        # Centring would mix the slopes into the intercept, whose prior must stay independent.
        design = Design(tally.data, centred=bool(np.all(priors[0][1] == np.inf)))
        mean, sd = (np.stack(np.broadcast_arrays(*x), axis=-1) for x in zip(*priors, strict=True))
        return design, CoefficientPriors(mean * design.scale, sd * design.scale)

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
        return self._builder(**stated)() if stated else self

    def _keywords(self) -> dict[str, object]:
        coefficients = {"coefficients": self._coefficients} if self._coefficients else {}
        return {**super()._keywords(), **coefficients, **self._arguments}

    def _builder(self, **more: object) -> Callable[[], Self]:
        """A picklable call that rebuilds this prior, with any `more` arguments."""
        build: Callable[..., Self] = type(self)
        return partial(build, self.family, **self._keywords(), **more)

    def _key(self) -> Hashable:
        return super()._key(), tuple(self._coefficients.items()), *self._arguments.items()

    def __reduce__(self) -> tuple[object, ...]:
        return self._builder(), ()

    def __repr__(self) -> str:
        given = "".join(
            f", {name}={format_parameter(x) if isinstance(x, float) else repr(x)}"
            for name, x in self._keywords().items()
        )
        return f"Hierarchy({self.family.__name__}{given})"


def _require_groups(prior: Hierarchy, problem: Problem) -> None:
    """Refuse several rows with no `by`, which would silently give a fixed-effect analysis."""
    statistics = problem.statistics
    if statistics is not None and statistics.groups is None and statistics["n"] > 1:
        raise NoGroupsError(
            f"{prior!r} learns how groups differ, but all these rows are one group: say which "
            "rows belong together with by=, such as the column that names each study"
        )


def _fixed_prior(member: Scalar, predictors: Array, pools: Array) -> Scalar:
    """The same prior, whatever the predictors and the pool."""
    return member


def _as_normal(prior: float | Distribution) -> tuple[Floats, Floats] | None:
    """The mean and the sd of a prior, if it is normal or a limit of normals."""
    if isinstance(prior, float):
        return (prior, 0.0) if np.isfinite(prior) else None
    if isinstance(prior, Flat):
        return 0.0, np.inf
    return (prior.parts[0], prior.parts[1]) if isinstance(prior, Normal) else None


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
        prior: Hierarchy,
        problem: Problem,
        pools: Pools,
        tally: Tally,
        hyperposterior: Hyperposterior,
    ) -> None:
        super().__init__(prior, pools, tally)
        self.likelihood, self.kernel, self.prior = problem.likelihood, problem.kernel, prior
        self._joint, self._nodes = hyperposterior, PoolNodes(hyperposterior)
        self._tables, self._first_new = GroupTables(self._nodes), len(tally.data.copies)
        self._entries = np.where(
            tally.positions < 0, self._first_new + pools.codes, tally.positions
        )
        self.posterior = self._parameter(self._entries, pools.codes)

    def _parameter(self, entries: Array, pools: Array) -> Scalar:
        """The marginal posteriors of these entries of the tables, on the parameter's scale."""
        theta = self._joint.family.parameter(GroupPosterior.of(self._tables, np.asarray(entries)))
        return self.kernel.to_parameter(Parameter.of(theta)).pooled(self.shared(pools))

    def new_groups(self, predictors: Array, pools: Array) -> Scalar:
        return self._parameter(self._first_new + pools, pools)

    @cached_property
    def hyperparameters(self) -> Mapping[str, Scalar]:
        joint, pools = self._joint, self.each_pool
        return {
            name: HyperparameterPosterior.of(joint, which, pools).pooled(self.shared(pools))
            for which, name in enumerate(joint.priors.form[:2])
            if joint.priors.axes[which].is_free
        }

    def log_evidence(self, log_base: Floats) -> Floats:
        """Each pool's log marginal likelihood, with every parameter integrated out."""
        for given in self.prior.arguments.values():
            if isinstance(given, Distribution):
                require_evidence(given)
        self.new_group().require_proper()
        totals = self._joint.log_integral(np.arange(self.pools.size)).reshape(self.each_pool.shape)
        log_constant = self._joint.family.groups.log_constant(self.kernel.in_conjugate_variable())
        return totals + self.pools.total(log_base + log_constant)

    def predictive(self, **companions: Floats) -> Distribution:
        return self.likelihood.averaged(self.posterior, **companions)

    def nodes(self, pools: Array, level: int, *, near_zero: bool = False) -> Nodes:
        return self._nodes.for_joint_results(pools, level, near_zero)

    @quiet
    def given(self, point: tuple[Array, ...], groups: Array) -> Distribution:
        """The groups' conditional posteriors at a node, where they are independent."""
        own = self._tables.groups[self._entries.ravel()[groups]]
        z = self._joint.population(*point).posterior(own)
        return self.kernel.to_parameter(self._joint.family.parameter(z))
