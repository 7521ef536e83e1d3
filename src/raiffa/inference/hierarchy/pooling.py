"""What `Hierarchy` and `EmpiricalBayes` share: a family, and groups that are drawn from it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from raiffa._typing import Array, Flags
from raiffa.distributions import INTERCEPT, REAL, Dependence, Distribution, Scalar, broadcast_shape
from raiffa.errors import InputError, RaiffaError, unknown
from raiffa.inference.analysis import Pooled
from raiffa.inference.dispatch import Problem, register
from raiffa.inference.hierarchy.families import FAMILIES
from raiffa.inference.hierarchy.groups import GroupLikelihood, NormalGroups
from raiffa.inference.hierarchy.pools import PoolData, WithinVariance
from raiffa.inference.inputs.group_predictors import group_values
from raiffa.kernels import NormalInverseGammaKernel, NormalKernel
from raiffa.likelihoods.normal import Normal, SharedVarianceNormal
from raiffa.sufficient import Pools

Predictors: TypeAlias = str | Sequence[str] | Mapping[str, str] | None

NEW_GROUP = "new_group"
_FEW_GROUPS, _ENOUGH_TO_PLUG_IN = 4, 20


class Tally(NamedTuple):
    """The groups of a fit, as a hierarchy sees them.

    Attributes:
        positions: each group's place in `data`, or −1 if it has no data.
        predictors: each group's, along a last axis.
        within: under `Normal()`, what the rows tell of the variance that the groups share.
    """

    data: PoolData[GroupLikelihood]
    positions: Array
    predictors: Array
    within: WithinVariance | None


class FamilyPrior:
    """A prior under which the groups of a pool are drawn from one member of `family`."""

    def __init__(self, family: type[Distribution], predictors: Predictors = None) -> None:
        if not isinstance(family, type) or family not in FAMILIES:
            names = ", ".join(f"rf.{each.__name__}" for each in FAMILIES)
            given = f"{family.__module__}.{family.__name__}" if isinstance(family, type) else family
            raise InputError(f"{type(self).__name__} takes a family, one of {names}; not {given!r}")
        self._family, self._predictors = FAMILIES[family], _named(predictors)
        taken = {INTERCEPT, NEW_GROUP, *(form.spread for form in self._family.forms)}
        for name in sorted(taken & self._predictors.keys()):
            raise InputError(
                f"the predictor {name!r} is named like a hyperparameter: give it another name, "
                f"with predictors={{name: {self._predictors[name]!r}}}"
            )

    @property
    def family(self) -> type[Distribution]:
        return self._family.distribution

    @property
    def predictors(self) -> Mapping[str, str]:
        """The name of each predictor, and its column or formula."""
        return MappingProxyType(self._predictors)

    @property
    def group_formulas(self) -> tuple[str, ...]:
        """What `fit` must read of each group for this prior."""
        return tuple(self._predictors.values())

    def analyse(self, problem: Problem, pools: Pools) -> Pooled:
        raise NotImplementedError

    def tally(self, problem: Problem, pools: Pools) -> Tally:
        """Reduce the groups to the distinct likelihoods in each pool, or refuse the model.

        Under `Normal()`, each group's mean gets the precision n / the pooled within-group variance.
        """
        kernel, within = problem.kernel.in_conjugate_variable(), None
        if (
            isinstance(problem.likelihood, Normal)
            and isinstance(kernel, NormalInverseGammaKernel)
            and self._family.groups is NormalGroups
        ):
            within = WithinVariance.of(kernel, pools)
            kernel = NormalKernel(kernel.n / within.estimate[pools.codes], kernel.mean, 0.0)
        if not isinstance(kernel, self._family.kernel):
            suited = [d.__name__ for d, each in FAMILIES.items() if isinstance(kernel, each.kernel)]
            advice = "only a single probability, rate, scale or mean can be pooled"
            if isinstance(kernel, NormalInverseGammaKernel):
                advice = "pool the means of lk.Normal() with rf.Normal, on log(x) if need be"
            advice = f"use {' or '.join(suited)}" if suited else advice
            raise InputError(f"{self!r} cannot pool the groups of {problem.likelihood!r}: {advice}")
        predictors = np.zeros((*pools.codes.shape, 0))
        if problem.statistics is not None:
            predictors = group_values(problem.statistics, self.group_formulas)
        groups = self._family.groups.of(kernel)
        data, positions = PoolData.tally(groups, predictors, pools.codes, pools.size)
        self._family.population.require_suitable(data.groups)
        return Tally(data, positions, predictors, within)

    def _keywords(self) -> dict[str, object]:
        """The keyword arguments that rebuild this prior."""
        if all(name == text for name, text in self._predictors.items()):
            return {"predictors": list(self._predictors)} if self._predictors else {}
        return {"predictors": self._predictors}

    def _key(self) -> Hashable:
        return self.family, *self._predictors.items()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def _named(predictors: Predictors) -> dict[str, str]:
    """The predictors as a dict from name to formula."""
    given = (
        [predictors] if isinstance(predictors, str) else () if predictors is None else predictors
    )
    if isinstance(given, list | tuple | Mapping):
        pairs = list(given.items()) if isinstance(given, Mapping) else [(x, x) for x in given]
        if all(isinstance(x, str) for pair in pairs for x in pair):
            if len({text for _, text in pairs}) < len(pairs):
                raise InputError(f"a predictor is repeated in {predictors!r}")
            return dict(pairs)
    raise InputError(
        "a prior's predictors are columns or formulas of data=: a list of them, or a dict that "
        f"names them, not {predictors!r:.60}"
    )


@register(FamilyPrior, pooled=True)
@register(FamilyPrior, SharedVarianceNormal, pooled=True)
def _analyse(prior: FamilyPrior, problem: Problem) -> Pooled:
    return prior.analyse(problem, problem.pools())


class FromPopulation(Pooled):
    """An analysis whose groups are draws from a population. Its results are batched by pool.

    Attributes:
        each_pool: the numbers of the pools, in the shape of a batch with a member for each.
        group_counts: how many groups have data, in each pool.
        obstacles: why each pool has no answer, where that is known, or else "".
        caution: what to say of a pool of few groups, if the population's spread was learned.
        is_empirical: whether the hyperparameters were estimated, and are then taken as known.
    """

    def __init__(self, stated: FamilyPrior, pools: Pools, tally: Tally) -> None:
        self.pools, self.predictors, self.tally = pools, tuple(stated.predictors), tally
        self.each_pool = np.arange(pools.size).reshape(() if pools.keys is None else -1)
        self.group_counts = tally.data.total(1.0)
        self.obstacles = np.full(pools.size, "", dtype=object)
        self.caution: str | None = None
        self.is_empirical, data = False, tally.data
        statistics = data.layout.starts, *data.groups.columns, data.predictors, data.copies
        self._shared = Dependence.of_pools(repr(stated), statistics, np.arange(pools.size))

    def shared(self, pools: Array) -> Dependence:
        """What ties together the distributions that come from the numbered pools."""
        return self._shared[pools] if self._shared.batch_shape else self._shared

    def new_groups(self, predictors: Array, pools: Array) -> Scalar:
        """A new group of each of `pools`, with which its vector of predictors broadcasts."""
        raise NotImplementedError

    @cached_property
    def hyperparameters(self) -> Mapping[str, Scalar]:
        """The posterior of each free one, in a batch over all the pools."""
        return {}

    def new_group(self) -> Scalar:
        if self.predictors:
            example = ", ".join(f"{name!r}: ..." for name in self.predictors)
            raise InputError(
                f"a new group depends on its predictors: use new_group_at(predictors={{{example}}})"
            )
        return self.new_groups(np.zeros(0), self.each_pool)

    def new_group_at(self, predictors: Mapping[str, object]) -> Scalar:
        if not self.predictors:
            raise InputError("this prior has no predictors: use new_group")
        if not isinstance(predictors, Mapping) or len(predictors) < len(self.predictors):
            raise InputError(f"give a dict with a value for each of {list(self.predictors)}")
        for name in predictors.keys() - self.predictors:
            raise InputError(unknown("predictor", name, self.predictors))
        values = [REAL(name, predictors[name]) for name in self.predictors]
        shapes = self.each_pool.shape, *map(np.shape, values)
        shape = broadcast_shape("the pools and the predictors", *shapes)
        vectors = np.stack([np.broadcast_to(value, shape) for value in values], axis=-1)
        return self.new_groups(vectors, np.broadcast_to(self.each_pool, shape))

    def hyperposterior(self) -> Mapping[str, Scalar]:
        if not self.hyperparameters:
            return super().hyperposterior()
        return _Marginals(self.hyperparameters)

    def pool_remarks(self) -> Iterator[tuple[Flags, str]]:
        """Cautions about the answer, each with a flag for every pool."""
        if self.caution is not None:
            is_few = self.group_counts - len(self.predictors) <= _FEW_GROUPS
            yield is_few & (self.obstacles == ""), f"with so few groups, {self.caution}"

    def remarks(self) -> Iterator[tuple[Flags, str]]:
        for flags, text in self.pool_remarks():
            yield np.asarray(flags)[self.pools.codes], text

    def remarks_on_comparisons(self) -> Iterator[tuple[Flags, str]]:
        spare = (self.group_counts - len(self.predictors))[self.pools.codes]
        is_overstated = self.is_empirical & (spare > _FEW_GROUPS) & (spare < _ENOUGH_TO_PLUG_IN)
        advice = f"with under {_ENOUGH_TO_PLUG_IN} groups, EmpiricalBayes overstates the certainty"
        yield is_overstated, f"{advice}: use a Hierarchy"

    def faults(self) -> Mapping[int, RaiffaError | str]:
        reasons = np.atleast_1d(self.obstacles[self.pools.codes]).astype(object)
        is_unplaced = np.isnan(self.tally.predictors).any(axis=-1)
        reasons[np.atleast_1d(is_unplaced)] = "no row gives this group's predictors"
        return {int(group): reasons[group] for group in np.flatnonzero(reasons != "")}

    def member(self, position: int) -> Self:
        view = super().member(position)
        code = self.pools.codes[position]
        view.pools = self.pools._replace(codes=np.asarray(code))
        view.tally = self.tally._replace(predictors=self.tally.predictors[position])
        if self.pools.keys is not None:
            view.each_pool = np.asarray(code)
            view.hyperparameters = {name: d[code] for name, d in self.hyperparameters.items()}
        return view


class _UnknownNameError(InputError, KeyError):
    """An `InputError` that can be caught as a `KeyError`, as a mapping promises."""

    __str__ = InputError.__str__


class _Marginals(dict[str, Scalar]):
    """The hyperposteriors by name, whose error for any other name lists them."""

    def __missing__(self, name: str) -> Scalar:
        raise _UnknownNameError(unknown("free hyperparameter", name, self))
