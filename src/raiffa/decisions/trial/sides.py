"""One arm's outcome: its law before the trial, and the posterior that it leads to."""

from typing import Any, NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.decisions.arms import scalar
from raiffa.decisions.trial.parts import Arm
from raiffa.distributions import (
    REAL,
    WHOLE,
    Discrete,
    Distribution,
    PointMass,
    as_mixture,
    everywhere,
    from_scipy,
    require,
)
from raiffa.errors import ImproperError, InputError
from raiffa.inference import fit
from raiffa.inference.dispatch import independently
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.sufficient import Row, Statistics

_MOST_LISTED = 10**6


class Side(NamedTuple):
    """An arm whose `n` observations come down to one outcome: their total, or their mean.

    `n` may be an array of positive sizes, which broadcasts with the outcomes. Where it is 0, the
    outcome is 0 and teaches nothing.
    """

    likelihood: Likelihood
    prior: Any
    n: Floats

    @classmethod
    def of(cls, likelihood: Likelihood, arm: Arm) -> "Side":
        """The side of `arm`, with its prior as one of our distributions."""
        prior = likelihood.reference_prior if arm.prior is None else from_scipy(arm.prior)
        if not isinstance(prior, Distribution) or prior.batch_shape:
            raise InputError(f"an arm's prior is one distribution, not {prior!r}")
        return cls(likelihood, prior, arm.n)

    def check(self, name: str) -> None:
        """Refuse a prior that does not suit the likelihood, or that an outcome leaves improper."""
        fit(self.likelihood, prior=self.prior)
        for outcome in (
            () if self.prior.is_proper else np.nan_to_num(self.outcome_range, posinf=0, neginf=0)
        ):
            if not self.posterior(outcome).is_proper:
                raise ImproperError(
                    f"the {name}'s posterior is improper after an outcome of {outcome:g} in "
                    f"{self.n} subjects: give it a proper prior in place of {self.prior!r}"
                )

    def assumed(self, name: str, truth: Any) -> Any:
        """Numbers or a distribution, checked as the law of the parameter. None is the prior."""
        if truth is None:
            return self.prior
        law = from_scipy(truth)
        law = law if isinstance(law, Distribution) else PointMass(REAL(name, truth))
        _require_within(f"the {name}", np.array(scalar(law).support()), *self.parameter_range)
        return law

    def possible(self, name: str, outcomes: Any) -> Floats:
        """`outcomes`, checked."""
        name = f"the {name}'s outcome"
        outcomes = (WHOLE if self.is_discrete else REAL)(name, outcomes)
        _require_within(name, outcomes, *self.outcome_range)
        return outcomes

    def outcomes(self) -> Floats:
        """All the possible outcomes."""
        least, most = self.outcome_range
        if most - least > _MOST_LISTED:
            raise InputError("the control has too many outcomes to list: give some, with control=")
        return np.arange(least, most + 1) if most > least else least

    @property
    def is_empty(self) -> bool:
        return everywhere(self.n == 0)

    def law(self, truth: Any) -> Any:
        """The law of the outcome, where the parameter has the distribution `truth`."""
        if self.is_empty:
            return PointMass(np.zeros(truth.batch_shape))
        summed, companions = self.likelihood.as_one_row(self.n)
        if isinstance(truth, PointMass):
            return summed.sampling(truth.mean(), **companions)
        return fit(summed, prior=truth).predictive(**companions)

    def is_conjugate(self, truth: Any) -> bool:
        """Whether `law(truth)` is in closed form."""
        kernel, parts = self._any_kernel, as_mixture(truth).stacks
        return all(isinstance(law, PointMass) or kernel.conjugate(law) is not None for law in parts)

    def typical(self, theta: Floats) -> Any:
        """The law of the outcome at the possible value of the parameter that is nearest `theta`."""
        return self.law(PointMass(np.clip(theta, *self.parameter_range)))

    def posterior(self, outcomes: Floats) -> Any:
        """The posterior after each outcome. It is smooth in them, so counts may be fractional."""
        # Each arm is analysed on its own, wherever its prior came from.
        prior = self.prior.pooled(None)
        return prior if self.is_empty else independently(*self._kernel(outcomes), prior).posterior

    def estimate(self, outcomes: Array) -> Floats:
        """Roughly the parameter that each outcome points to."""
        return self.prior.median() if self.is_empty else self._kernel(outcomes)[1].maximum()

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.typical(0.5), Discrete)

    @property
    def unit(self) -> float:
        """A step in the outcome that matters: one count, or one standard error."""
        return 1.0 if self.is_discrete else float(self.typical(0.5).std())

    @property
    def outcome_range(self) -> tuple[Floats, Floats]:
        least, most = self.typical(0.5).support()
        return least, most

    @property
    def parameter_range(self) -> tuple[float, float]:
        support = self._any_kernel.support
        assert support is not None
        return support

    @property
    def _any_kernel(self) -> Kernel:
        return self._replace(n=1.0)._kernel(0.0)[1]

    def _kernel(self, outcomes: Floats) -> tuple[Likelihood, Kernel]:
        summed, companions = self.likelihood.as_one_row(self.n)
        terms = {"x": outcomes, **companions}
        row = Row(dict(zip(terms, np.broadcast_arrays(*terms.values()), strict=True)))
        shape = row.x.shape
        statistics = Statistics(summed.statistics(row)).map(lambda part: np.full(shape, part)[()])
        return summed, summed.kernel(statistics)


def _require_within(name: str, values: Floats, least: float, most: float) -> None:
    require((values >= least) & (values <= most), name, values, f"from {least:g} to {most:g}")
