"""`EmpiricalBayes`: the groups' common prior is the one that makes their data likeliest."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    INTERCEPT,
    Continuous,
    Distribution,
    InverseGamma,
    Nodes,
    PointMass,
    Scalar,
)
from raiffa.errors import InputError, NoMaximumError
from raiffa.inference.analysis import Analysis, Pooled
from raiffa.inference.dispatch import Problem, independently
from raiffa.inference.hierarchy.design import Design
from raiffa.inference.hierarchy.families import PopulationFamily
from raiffa.inference.hierarchy.gaussian.analysis import Gaussian
from raiffa.inference.hierarchy.gaussian.collapsed import NO_VARIANCE, Collapsed, VarianceProfile
from raiffa.inference.hierarchy.maximum import Maximum, SummedProfile, maximise_evidence
from raiffa.inference.hierarchy.pooling import FamilyPrior, FromPopulation, Predictors, Tally
from raiffa.inference.nonconjugate import Nonconjugate
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Pools

_SEPARATED = "the predictors set apart some groups whose observations are all at one extreme"


class EmpiricalBayes(FamilyPrior):
    """The member of `family` that maximises the evidence serves as every group's prior.

    The families are those of `Hierarchy`. `fit.prior` is the member found. Its own uncertainty is
    ignored, so with few groups the intervals are too narrow. The evidence may have no maximum, as
    when the groups differ no more than chance would make them. Such a pool gets nulls and a note,
    or raises `DataError` if it is the only one.

    `predictors` are columns or formulas that are constant within a group. The logit of a Beta's
    mean, the log of a Gamma's, or a Normal's mean is then linear in them.

    >>> fit = rf.fit(lk.Poisson(), [0, 2, 9, 21], by=list("abcd"), prior=EmpiricalBayes(rf.Gamma))
    >>> round(fit.prior.mean(), 4), round(fit.prior.std(), 4)
    (8.0, 10.3685)
    """

    def __init__(self, family: type[Distribution], *, predictors: Predictors = None) -> None:
        super().__init__(family, predictors)
        if self._predictors and family is InverseGamma:
            raise InputError("an InverseGamma population takes no predictors")

    @quiet
    def analyse(self, problem: Problem, pools: Pools) -> Pooled:
        """Maximise each pool's marginal likelihood, and plug in the population found."""
        family, tally = self._family, self.tally(problem, pools)
        design = Design(tally.data)
        found = self._maximum(tally, design)
        if pools.size == 1 and found.reasons[0]:
            remedy = f"use Hierarchy({self.family.__name__}), which allows for that"
            if not pools.codes.ndim:
                remedy = "name the groups with by="
            elif self._predictors and family.to_parameter:
                remedy = f"use fewer predictors, or Hierarchy({self.family.__name__}) without them"
            raise NoMaximumError(f"{self!r} has no maximum, since {found.reasons[0]}: {remedy}")

        members = partial(_members, family, design, found)
        analysis: FromPopulation
        if tally.within is None:
            analysis = PluggedIn(self, problem, pools, tally, members)
        else:
            model = Collapsed.at_maximum(family, tally, design, found)
            analysis = Gaussian(self, problem, pools, tally, model)
            analysis.prior = self if self._predictors else members(np.zeros(0), analysis.each_pool)
        analysis.hyperparameters = self._point_masses(design, found, analysis.each_pool)
        failed = found.reasons != ""
        analysis.obstacles[failed] = "the evidence has no maximum, since " + found.reasons[failed]
        analysis.caution = "these intervals are too narrow: use a Hierarchy"
        analysis.is_empirical = True
        return analysis

    def _maximum(self, tally: Tally, design: Design) -> Maximum:
        """The type II maximum likelihood estimates of each pool, or why it has none."""
        data = tally.data
        if tally.within is not None:
            if data.size and not (has_spread := tally.within.misfit > 0).all():
                data = data.where(has_spread[data.layout.rows])
            found = maximise_evidence(VarianceProfile(self._family, tally, design), data, design)
            found.reasons[tally.within.misfit == 0] = NO_VARIANCE
            return found
        profile = SummedProfile(self._family.population, data, design)
        found = maximise_evidence(profile, data, design)
        if self._predictors:
            is_separated = profile.is_separated(found)
            found.reasons[is_separated] = _SEPARATED
            found.coefficients[is_separated] = found.log_concentration[is_separated] = np.nan
        return found

    def _point_masses(self, design: Design, found: Maximum, pools: Array) -> Mapping[str, Scalar]:
        """The estimates by name, as point masses, with the coefficients in the user's units."""
        form, coefficients = self._family.forms[0], found.coefficients[pools]
        location, spread = form.arguments(coefficients[..., 0], found.log_concentration[pools])
        values = {form.location: location}
        if self._predictors:
            values = {
                name: np.vecdot(design.coefficient(which, pools), coefficients)
                for which, name in enumerate([INTERCEPT, *self._predictors])
            }
        return {name: PointMass._of(x) for name, x in (values | {form.spread: spread}).items()}

    def __reduce__(self) -> tuple[object, ...]:
        return partial(type(self), self.family, predictors=self._predictors), ()

    def __repr__(self) -> str:
        given = "".join(f", {name}={value!r}" for name, value in self._keywords().items())
        return f"EmpiricalBayes({self.family.__name__}{given})"


def _members(
    family: PopulationFamily, design: Design, found: Maximum, predictors: Array, pools: Array
) -> Continuous:
    """The populations at the maximum. Where there is none, the parameters are NaN."""
    location = np.vecdot(design.rows(predictors, pools), found.coefficients[pools])
    point = location, found.log_concentration[pools] + 0 * location
    member = family.parameter(family.population(*map(np.nan_to_num, point)).distribution())
    if (is_found := ~np.isnan(location)).all():
        return member
    return member._of(*(np.where(is_found, np.asarray(x), np.nan) for x in member.parts))


class PluggedIn(FromPopulation):
    """Each group has a prior that is taken as known, which `members(predictors, pools)` gives.

    `prior` is one distribution if that serves all the groups, and otherwise has each group's.
    """

    prior: Distribution

    def __init__(
        self,
        stated: FamilyPrior,
        problem: Problem,
        pools: Pools,
        tally: Tally,
        members: Callable[[Array, Array], Scalar],
    ) -> None:
        super().__init__(stated, pools, tally)
        self.likelihood, self.kernel, self._members = problem.likelihood, problem.kernel, members
        if self.predictors or pools.keys is not None:
            prior = self.new_groups(tally.predictors, pools.codes)
        else:
            prior = self.new_group()
        self.prior, has_prior = prior, prior.is_proper
        self._alone: Analysis
        if np.all(has_prior) or self.kernel.conjugate(prior) is not None:
            self._alone = independently(self.likelihood, self.kernel, prior)
        else:
            member = members(tally.predictors, pools.codes)
            stand_in = member._of(*(np.where(has_prior, np.asarray(x), 1.0) for x in member.parts))
            usable = self.kernel.to_parameter(stand_in)
            assert isinstance(usable, Continuous)
            self._alone = Nonconjugate(self.likelihood, self.kernel, usable, has_prior)
        self.posterior = self._alone.posterior.pooled(self.shared(pools.codes))

    @quiet
    def new_groups(self, predictors: Array, pools: Array) -> Scalar:
        return self.kernel.to_parameter(self._members(predictors, pools)).broadcast_to(pools.shape)

    def member(self, position: int) -> Self:
        view = super().member(position)
        view.prior = self.prior[position] if self.prior.batch_shape else self.prior
        return view

    def log_evidence(self, log_base: Floats) -> Floats:
        return self.pools.total(self._alone.log_evidence(log_base))

    def predictive(self, **companions: Floats) -> Distribution:
        alone = copy(self._alone)
        alone.posterior = self.posterior
        return alone.predictive(**companions)

    def prior_weight(self) -> Floats:
        return self._alone.prior_weight()

    def nodes(self, pools: Array, level: int, *, near_zero: bool = False) -> Nodes:
        """Each pool has one node, with no variable."""
        return Nodes.of_table([], np.zeros((len(pools), 1)))

    def given(self, point: tuple[Array, ...], groups: Array) -> Distribution:
        return self._alone.posterior.flattened()[groups]
