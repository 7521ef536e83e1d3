"""What `Hierarchy` and `EmpiricalBayes` share: a family, and groups that are drawn from it."""

from collections.abc import Hashable, Mapping
from typing import Self

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Dependence, Distribution, Scalar
from raiffa.errors import InputError, unknown
from raiffa.inference.analysis import Pooled
from raiffa.inference.dispatch import Problem, register
from raiffa.inference.hierarchy.families import FAMILIES
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.pools import PoolData
from raiffa.sufficient import Pools


class FamilyPrior:
    """A prior under which the groups of a pool are drawn from one member of `family`."""

    def __init__(self, family: type[Distribution]) -> None:
        if not isinstance(family, type) or family not in FAMILIES:
            names = ", ".join(f"rf.{each.__name__}" for each in FAMILIES)
            given = f"{family.__module__}.{family.__name__}" if isinstance(family, type) else family
            raise InputError(f"{type(self).__name__} takes a family, one of {names}; not {given!r}")
        self._family = FAMILIES[family]

    @property
    def family(self) -> type[Distribution]:
        return self._family.distribution

    def analyse(self, problem: Problem, pools: Pools) -> Pooled:
        raise NotImplementedError

    def tally(self, problem: Problem, pools: Pools) -> tuple[PoolData[GroupLikelihood], Array]:
        """The pools' data, and each group's position in them: −1 if it has no data."""
        kernel = problem.kernel.in_conjugate_variable()
        if not isinstance(kernel, self._family.kernel):
            suited = [d.__name__ for d, each in FAMILIES.items() if isinstance(kernel, each.kernel)]
            advice = "only a single probability, rate, scale or mean can be pooled"
            advice = f"use {' or '.join(suited)}" if suited else advice
            raise InputError(f"{self!r} cannot pool the groups of {problem.likelihood!r}: {advice}")
        data, positions = PoolData.tally(self._family.groups.of(kernel), pools.codes, pools.size)
        self._family.population.require_suitable(data.groups)
        return data, positions

    def dependence(self, data: PoolData[GroupLikelihood], codes: Array) -> Dependence:
        """What ties together the distributions that come from the pools numbered `codes`."""
        statistics = data.layout.starts, *data.groups.columns, data.copies
        return Dependence.of_pools(repr(self), statistics, codes)

    def _key(self) -> Hashable:
        return self.family.__name__

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


@register(FamilyPrior, pooled=True)
def _analyse(prior: FamilyPrior, problem: Problem) -> Pooled:
    return prior.analyse(problem, problem.pools())


class FromPopulation(Pooled):
    """An analysis whose groups are draws from a population. Its results are batched by pool."""

    _new_group: Scalar
    _hyperposterior: Mapping[str, Scalar] | None = None

    @property
    def each_pool(self) -> Array:
        """The numbers of the pools, in the shape of a batch with a member for each."""
        return np.arange(self.pools.size).reshape(() if self.pools.keys is None else -1)

    def new_group(self) -> Scalar:
        return self._new_group

    def hyperposterior(self) -> Mapping[str, Scalar]:
        if self._hyperposterior is None:
            return super().hyperposterior()
        return _Marginals(self._hyperposterior)

    def member(self, position: int) -> Self:
        view = super().member(position)
        if self.pools.keys is not None:
            code = self.pools.codes[position]
            view._new_group = self._new_group[code]
            if self._hyperposterior is not None:
                view._hyperposterior = {name: d[code] for name, d in self._hyperposterior.items()}
        return view


class _UnknownNameError(InputError, KeyError):
    __str__ = InputError.__str__


class _Marginals(dict[str, Scalar]):
    def __missing__(self, name: str) -> Scalar:
        raise _UnknownNameError(unknown("free hyperparameter", name, self))
