"""One arm's outcome: its distribution before the trial, and the posterior that it leads to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.decisions.arms import as_scalar
from raiffa.decisions.trial.specification import Predictive, Rule
from raiffa.distributions import (
    REAL,
    WHOLE,
    Discrete,
    Distribution,
    PointMass,
    Scalar,
    as_mixture,
    from_scipy,
    require,
)
from raiffa.errors import ImproperError, InputError
from raiffa.inference import fit
from raiffa.inference.dispatch import independently
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import everywhere
from raiffa.sufficient import Row, Statistics

_MOST_LISTED = 10**6


@dataclass(frozen=True)
class ArmModel:
    """An arm whose `n` observations come down to one sufficient *outcome*: their count or mean.

    `n` may be an array of positive sizes, which broadcasts with the outcomes. Where it is 0, the
    outcome is 0 and the posterior is the prior.
    """

    likelihood: Likelihood
    prior: Distribution
    n: Floats

    @classmethod
    def of(cls, likelihood: Likelihood, prior: object, n: Floats) -> Self:
        """The model of an arm, whose prior may be SciPy's, or None for the reference prior."""
        prior = likelihood.reference_prior if prior is None else from_scipy(prior)
        if not isinstance(prior, Distribution) or prior.batch_shape:
            raise InputError(f"an arm's prior is one distribution, not {prior!r}")
        return cls(likelihood, prior, n)

    def sized(self, n: Floats) -> Self:
        """The same arm with `n` subjects."""
        return replace(self, n=n)

    def check(self, name: str) -> None:
        """Refuse a prior that does not suit the likelihood, or that an outcome leaves improper."""
        fit(self.likelihood, prior=self.prior)
        if self.prior.is_proper:
            return
        for outcome in np.nan_to_num(self.outcome_range, posinf=0, neginf=0):
            analysis = None if self.is_empty else independently(*self._kernel(outcome), self.prior)
            if analysis is None or not analysis.posterior.is_proper:
                raise ImproperError(
                    f"the {name}'s posterior is improper after an outcome of {outcome:g} in "
                    f"{self.n} subjects: give it a proper prior in place of {self.prior!r}"
                )

    def assumed(self, name: str, truth: object) -> Distribution:
        """What is assumed of the parameter, checked, as a distribution. None is the prior."""
        if truth is None:
            return self.prior
        given = from_scipy(truth)
        assumed = as_scalar(
            given if isinstance(given, Distribution) else PointMass(REAL(name, truth))
        )
        _require_within(f"the {name}", np.array(assumed.support()), *self.parameter_range)
        return assumed

    def possible(self, name: str, outcomes: object) -> Floats:
        """`outcomes`, checked."""
        name = f"the {name}'s outcome"
        checked = (WHOLE if self.is_discrete else REAL)(name, outcomes)
        _require_within(name, checked, *self.outcome_range)
        return checked

    def outcomes(self) -> Floats:
        """All the possible outcomes."""
        least, most = self.outcome_range
        if most - least > _MOST_LISTED:
            raise InputError("the control has too many outcomes to list: give some, with control=")
        return np.arange(float(least), float(most) + 1) if most > least else least

    def outcome_distribution(self, truth: Scalar) -> Scalar:
        """The distribution of the outcome, where the parameter has the distribution `truth`."""
        if self.is_empty:
            return PointMass(np.zeros(truth.batch_shape))
        summed, companions = self.likelihood.as_one_row(self.n)
        if isinstance(truth, PointMass):
            return as_scalar(summed.sampling(truth.mean(), **companions))
        return as_scalar(fit(summed, prior=truth).predictive(**companions))

    def sampling(self, theta: Floats) -> Scalar:
        """The distribution of the outcome at the possible parameter that is nearest `theta`."""
        return self.outcome_distribution(PointMass(np.clip(theta, *self.parameter_range)))

    def has_closed_form(self, truth: Scalar) -> bool:
        """Whether `outcome_distribution(truth)` needs no quadrature."""
        return all(
            isinstance(component, PointMass) or self._kernel_of_one.conjugate(component) is not None
            for component in as_mixture(truth).stacks
        )

    def posterior(self, outcomes: Floats) -> Scalar:
        """The posterior after each outcome. It is smooth in them, so counts may be fractional."""
        # Each arm is analysed on its own, even if its prior came from a pooled fit.
        prior = self.prior.pooled(None)
        if self.is_empty:
            return as_scalar(prior)
        return as_scalar(independently(*self._kernel(outcomes), prior).posterior)

    def estimate(self, outcomes: Floats) -> Floats:
        """The maximum likelihood estimate after each outcome, or the prior's median without any."""
        if self.is_empty:
            return as_scalar(self.prior).median()
        return np.asarray(self._kernel(outcomes)[1].maximum())

    @property
    def is_empty(self) -> bool:
        return everywhere(self.n == 0)

    @cached_property
    def is_discrete(self) -> bool:
        return isinstance(self.sampling(0.5), Discrete)

    @cached_property
    def unit(self) -> float:
        """A step in the outcome that matters: one count, or one standard error."""
        return 1.0 if self.is_discrete else float(self.sampling(0.5).std())

    @cached_property
    def outcome_range(self) -> tuple[Floats, Floats]:
        return self.sampling(0.5).support()

    @property
    def parameter_range(self) -> tuple[float, float]:
        support = self._kernel_of_one.support
        assert support is not None
        return support

    @cached_property
    def _kernel_of_one(self) -> Kernel:
        """The kernel of one observation, for the facts that hold whatever the data."""
        return self.sized(1.0)._kernel(0.0)[1]

    def _kernel(self, outcomes: Floats) -> tuple[Likelihood, Kernel]:
        summed, companions = self.likelihood.as_one_row(self.n)
        terms = {"x": outcomes, **companions}
        columns = np.broadcast_arrays(*terms.values())
        statistics = Statistics(summed.statistics(Row(dict(zip(terms, columns, strict=True)))))
        batched = statistics.map(lambda part: np.full(columns[0].shape, part)[()])
        return summed, summed.kernel(batched)


class Look(NamedTuple):
    """One analysis of a trial: the arms as large as they then are, and the rules of that look.

    The control of a trial of one arm has no subjects, and its parameter is known to be 0.
    """

    treatment: ArmModel
    control: ArmModel
    success: tuple[Rule, ...]
    futility: tuple[Rule | Predictive, ...]

    @property
    def arms(self) -> tuple[ArmModel, ArmModel]:
        return self.treatment, self.control

    @property
    def has_predictive_rule(self) -> bool:
        return any(isinstance(rule, Predictive) for rule in self.futility)


def _require_within(name: str, values: Floats | Array, least: Floats, most: Floats) -> None:
    require((values >= least) & (values <= most), name, values, f"from {least:g} to {most:g}")
