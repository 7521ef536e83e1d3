"""What the two kinds of pooling prior share: their families, and the tally of each pool."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from raiffa._typing import Array
from raiffa.errors import InputError, unknown
from raiffa.inference.analysis import Pooled
from raiffa.inference.dispatch import Problem, register
from raiffa.inference.hierarchy.counting import (
    BetaPopulation,
    GammaPopulation,
    InverseGammaPopulation,
)
from raiffa.inference.hierarchy.gaussian import NormalPopulation
from raiffa.inference.hierarchy.linked import LogitNormalPopulation, LogNormalPopulation
from raiffa.inference.hierarchy.populations import Population, Tally
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.sufficient import Pools

_POPULATIONS = (
    BetaPopulation(),
    GammaPopulation(),
    InverseGammaPopulation(),
    NormalPopulation(),
    LogitNormalPopulation(),
    LogNormalPopulation(),
)


class Drawn(Pooled):
    """An analysis in which the groups are draws from a population. Its laws are batched by pool."""

    _new_group: Any
    _hyperposterior: Mapping[str, Any] | None = None

    def new_group(self) -> Any:
        return self._new_group

    def hyperposterior(self) -> Mapping[str, Any]:
        if self._hyperposterior is None:
            return super().hyperposterior()
        return _Hyperposterior(self._hyperposterior)

    def member(self, position: int) -> Self:
        view = super().member(position)
        if self.pools.keys is not None:
            code = self.pools.codes[position]
            view._new_group = self._new_group[code]
            if self._hyperposterior is not None:
                view._hyperposterior = {k: law[code] for k, law in self._hyperposterior.items()}
        return view


class _UnknownNameError(InputError, KeyError):
    __str__ = InputError.__str__


class _Hyperposterior(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise _UnknownNameError(unknown("free hyperparameter", name, self))


class FamilyPrior:
    """A prior under which the groups of a pool are drawn from one member of `family`."""

    def __init__(self, family: Any) -> None:
        chosen = [population for population in _POPULATIONS if population.family is family]
        if not chosen:
            names = ", ".join(f"rf.{population.family.__name__}" for population in _POPULATIONS)
            given = f"{family.__module__}.{family.__name__}" if isinstance(family, type) else family
            raise InputError(f"{type(self).__name__} takes a family, one of {names}; not {given!r}")
        self._population: Population = chosen[0]

    @property
    def family(self) -> Any:
        return self._population.family

    def analyse(self, likelihood: Likelihood, kernel: Kernel, pools: Pools) -> Pooled:
        raise NotImplementedError

    def tallies(
        self, likelihood: Likelihood, kernel: Kernel, pools: Pools
    ) -> tuple[list[Tally], Array]:
        """Each pool's tally, and each group's place in it: one past the end if it has no data."""
        kernel = kernel.in_conjugate_variable()
        if not isinstance(kernel, self._population.kernel):
            suited = [
                each.family.__name__ for each in _POPULATIONS if isinstance(kernel, each.kernel)
            ]
            advice = f"use {' or '.join(suited)}" if suited else ("no family serves its parameters")
            raise InputError(f"{self!r} cannot pool the groups of {likelihood!r}: {advice}")
        columns = np.broadcast_arrays(pools.codes, *self._population.statistics(kernel))
        codes, a, b = (column.ravel() for column in columns)
        seen = np.flatnonzero((a != 0) | (b != 0))
        seen = seen[np.lexsort((b[seen], a[seen], codes[seen]))]
        is_first = np.ones(seen.size, dtype=bool)
        is_first[1:] = np.any([np.diff(column[seen]) != 0 for column in (codes, a, b)], axis=0)
        firsts, counts = seen[is_first], np.diff(np.flatnonzero(is_first), append=seen.size)

        starts = np.searchsorted(codes[firsts], np.arange(pools.size + 1))
        places = np.diff(starts)[codes]
        places[seen] = is_first.cumsum() - 1 - starts[codes[seen]]
        pieces = (np.split(x.astype(float), starts[1:-1]) for x in (a[firsts], b[firsts], counts))
        return list(map(Tally, *pieces)), places.reshape(pools.codes.shape)

    def _key(self) -> object:
        return self._population.family

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


@register(FamilyPrior, pooled=True)
def _pooled(prior: FamilyPrior, problem: Problem) -> Pooled:
    return prior.analyse(problem.likelihood, problem.kernel, problem.pools())
