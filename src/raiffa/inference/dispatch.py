"""Which analysis a prior calls for.

A prior in the kernel's conjugate family is updated in closed form. Every other kind of prior has a
rule, which its own module adds with `register`. A rule either builds an `Analysis`, or restates
the prior as another kind and hands that to `analysis_under`.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from types import NoneType
from typing import NamedTuple, TypeVar

import numpy as np

from raiffa.distributions import Distribution, from_scipy
from raiffa.errors import DataError, InputError
from raiffa.inference.analysis import Analysis, Conjugate
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.grid import GridModel
from raiffa.sufficient import Pools, Statistics


class Problem(NamedTuple):
    """What a rule is given beside its prior.

    Attributes:
        stated_prior: the prior as the user gave it, before any rule restated it.
        statistics: those that made the kernel, or None if it was not made from rows.
        pool: the keys that `fit` was given as `pool=`.
    """

    likelihood: Likelihood
    kernel: Kernel
    stated_prior: object
    statistics: Statistics | None = None
    pool: Sequence[str] = ()

    def pools(self) -> Pools:
        """The sets of groups that learn from one another. Without groups, the rows are one pool."""
        groups = None if self.statistics is None else self.statistics.groups
        if groups is None:
            if self.pool:
                raise InputError("pool= names keys, but there is no by=")
            return Pools(np.zeros((), dtype=np.intp), None)
        if not self.pool and len(groups.names) > 1:
            raise InputError(
                "with several keys, name those to pool across with pool=, "
                f"from {list(groups.names)}"
            )
        return groups.pools(self.pool or groups.names)


class _Rule(NamedTuple):
    analyse: Callable[..., Analysis]
    pooled: bool


# Both are keyed by the classes of a likelihood and a prior. The cache also has their subclasses.
_RULES: dict[tuple[type, type], _Rule] = {}
_RULE_CACHE: dict[tuple[type, type], _Rule] = {}
_Function = TypeVar("_Function", bound=Callable[..., Analysis])


def register(
    prior: type, likelihood: type[Likelihood] = Likelihood, *, pooled: bool = False
) -> Callable[[_Function], _Function]:
    """Make `function(prior, problem)` the rule for a class of priors, and for its subclasses.

    Args:
        prior: the class of priors. With `object`, the rule takes any prior.
        likelihood: the class of likelihoods to which the rule is limited. The rule for the most
            specific likelihood wins, and among those the rule for the most specific prior.
        pooled: whether the groups learn from one another. Only such a rule accepts `pool=`, and
            it is called even for a conjugate prior.
    """

    def add(function: _Function) -> _Function:
        _RULES[likelihood, prior] = _Rule(function, pooled)
        _RULE_CACHE.clear()
        return function

    return add


def _rule_for(likelihood: Likelihood, prior: object) -> _Rule:
    """The rule for the most specific likelihood, and then for the most specific prior."""
    classes = type(likelihood), type(prior)
    if (rule := _RULE_CACHE.get(classes)) is None:
        pairs = product(*(each.__mro__ for each in classes))
        rule = _RULE_CACHE[classes] = next(_RULES[pair] for pair in pairs if pair in _RULES)
    return rule


def is_pooled(likelihood: Likelihood, prior: object) -> bool:
    """Whether the groups learn from one another under this likelihood and prior."""
    return _rule_for(likelihood, prior).pooled


def analyse(
    likelihood: Likelihood, prior: object, statistics: Statistics, pool: Sequence[str]
) -> Analysis:
    """The analysis of a fit. A `prior` of None stands for the likelihood's reference prior."""
    groups = statistics.groups
    if (
        groups is not None
        and isinstance(prior, Distribution)
        and prior.batch_shape not in ((), (len(groups),))
    ):
        raise InputError(f"a batch of priors must have one for each of the {len(groups):,} groups")
    analysis = _analyse_problem(
        Problem(likelihood, likelihood.kernel(statistics), prior, statistics, pool)
    )
    if pool and not is_pooled(likelihood, prior):
        raise InputError("pool= goes with a Hierarchy, EmpiricalBayes or a shared variance")
    return analysis


def independently(likelihood: Likelihood, kernel: Kernel, prior: object) -> Analysis:
    """The analysis of each member of a kernel's batch on its own."""
    return _analyse_problem(Problem(likelihood, kernel, prior))


def _analyse_problem(problem: Problem) -> Analysis:
    """The analysis under the stated prior, unless that rules out the data."""
    analysis = analysis_under(problem.stated_prior, problem)
    if analysis.is_impossible():
        raise DataError(f"these data are impossible under the prior {problem.stated_prior!r}")
    return analysis


def analysis_under(prior: object, problem: Problem) -> Analysis:
    """The conjugate analysis if there is one, and otherwise that of the prior's rule."""
    likelihood, kernel = problem.likelihood, problem.kernel
    rule = _rule_for(likelihood, prior)
    conjugate = None if prior is None or rule.pooled else kernel.conjugate(prior)
    if conjugate is not None:
        return Conjugate(likelihood, kernel, conjugate, kernel.update(conjugate))
    return rule.analyse(prior, problem)


def require_single(prior: object) -> None:
    """Refuse a batch in a restated prior: a `Fit` could not pick out one group's member."""
    if isinstance(prior, Distribution) and prior.batch_shape:
        raise InputError("a batch of priors must be one of raiffa's own, on the parameter itself")


@register(NoneType)
def _reference_prior(_: None, problem: Problem) -> Analysis:
    """With no prior stated, the likelihood's reference prior, or its defaults on a grid."""
    likelihood = problem.likelihood
    if likelihood.reference_prior is not None:
        return analysis_under(likelihood.reference_prior, problem)
    if isinstance(likelihood, GridModel) and likelihood.default_priors:
        return analysis_under({}, problem)
    others = ", or any scalar distribution" if len(likelihood.parameters) == 1 else ""
    raise InputError(
        f"{likelihood!r} has no reference prior, so give prior=: a few plausible values, each "
        f"worth some rows, as in PseudoObservations([0.2, 0.7], weight=1){others}"
    )


@register(object)
def _any_other(prior: object, problem: Problem) -> Analysis:
    """The priors that have no one class: SciPy's distributions, and mappings other than dict."""
    if isinstance(prior, Mapping):
        return analysis_under(dict(prior), problem)
    if (converted := from_scipy(prior)) is not prior:
        require_single(converted)
        return analysis_under(converted, problem)
    raise InputError(f"{problem.stated_prior!r} is not a prior for {problem.likelihood!r}")


@register(type)
def _uncalled_class(prior: type, _: Problem) -> Analysis:
    raise InputError(f"the prior needs its parameters: write {prior.__name__}(...)")


@register(Likelihood)
def _likelihood_as_prior(prior: Likelihood, _: Problem) -> Analysis:
    name = prior.declared_as.__name__
    raise InputError(f"a prior is a distribution, such as rf.{name}, but lk.{name} is a likelihood")
