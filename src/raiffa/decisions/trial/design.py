"""`Trial`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from raiffa._typing import Floats
from raiffa.decisions.arms import independent
from raiffa.decisions.trial.boundary import successes
from raiffa.decisions.trial.parts import Arm, Rule
from raiffa.decisions.trial.power import Power
from raiffa.decisions.trial.sides import Side
from raiffa.decisions.trial.sizing import Sizing
from raiffa.distributions import OPEN_UNIT, POSITIVE_WHOLE, REAL, WHOLE, PointMass, require
from raiffa.errors import InputError
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.base import constant

_NAMES = "treatment", "control"


@dataclass(frozen=True)
class Trial:
    """A trial of one or two arms, which succeeds if all the rules in `success` hold.

    An arm's *outcome* is its count of successes or events, or the mean of its measurements. Every
    result is a sum or an integral over the outcomes, to within 1e-9: nothing is simulated.

    Attributes:
        likelihood: `Bernoulli()`, `Poisson()` with a unit of exposure a subject, or `Normal(sd=)`.
        control: None for a trial of one arm.

    >>> trial = Trial(
    ...     lk.Bernoulli(),
    ...     treatment=Arm(n=40, prior=rf.Beta(1, 1)),
    ...     control=Arm(n=20, prior=rf.Beta(5, 15)),
    ...     success=[Rule(margin=0, probability=0.975)],
    ... )
    >>> trial.prob_success(treatment=[0.25, 0.6], control=0.25).round(4)
    array([0.0145, 0.9351])
    """

    likelihood: Likelihood
    _: KW_ONLY
    treatment: Arm
    control: Arm | None = None
    success: Sequence[Rule]

    def __post_init__(self) -> None:
        if not isinstance(self.likelihood, Likelihood):
            raise InputError(
                f"a trial needs a likelihood, such as lk.Bernoulli(), not {self.likelihood!r}"
            )
        self.likelihood.as_one_row(1.0)
        rules = tuple(self.success) if np.iterable(self.success) else (self.success,)
        if not rules or not all(isinstance(rule, Rule) for rule in rules):
            raise InputError(f"success is a list of one Rule or more, not {self.success!r}")
        object.__setattr__(self, "success", rules)
        for name, arm in self._arms.items():
            if not isinstance(arm, Arm):
                raise InputError(f"the {name} is an Arm(n=, prior=), not {arm!r}")
        for name, side in zip(self._arms, self._sides(), strict=False):
            side.check(name)

    def prob_success(self, *, treatment: Any = None, control: Any = None) -> Floats:
        """The chance that the trial succeeds, given what is assumed of each arm's parameter.

        Numbers give the power, or the type I error, and arrays of them a curve. Distributions give
        the assurance. If nothing is given, the arms' stated priors are assumed.
        """
        truths = self._truths(treatment, control)
        if 0 in (shape := np.broadcast_shapes(*(truth.batch_shape for truth in truths))):
            return np.empty(shape)
        chance = Power(self._sides(), self.success, truths)()
        return chance if np.ndim(chance) else float(chance)

    def boundary(self, control: Any = None) -> tuple[Floats, Floats]:
        """The lowest and highest outcomes of the treatment that succeed, for each of the `control`.

        By default the control's outcomes are 0, 1, ..., n, if it counts successes. Where no outcome
        succeeds, both are NaN. A limit more than a million standard errors away counts as infinite.

        >>> rule = Rule(margin=0.2, probability=0.9)
        >>> Trial(lk.Bernoulli(), treatment=Arm(n=30), success=[rule]).boundary()
        (9.0, 30.0)
        """
        self._refuse_stray(control)
        treatment, other = self._sides()
        controls = other.outcomes() if control is None else other.possible("control", control)
        lowest, highest = successes(treatment, other, self.success, np.asarray(controls))
        return (lowest, highest) if lowest.ndim else (float(lowest), float(highest))

    def interim(self, *, n: int | Sequence[int], treatment: float, control: Any = None) -> "Trial":
        """What is left of the trial, once `n` subjects in each arm have had these outcomes.

        `n` is one number, or a pair for the treatment and the control. What is left is a trial of
        the other subjects, with today's posteriors as its priors. So its `prob_success()` is the
        predictive probability of final success, and with numbers it is the conditional power.
        """
        sizes, arms = WHOLE("n", n), []
        if np.shape(sizes) not in ((), (len(self._arms),)):
            raise InputError(f"n is one number, or one for each of {list(self._arms)}")
        self._refuse_stray(control)
        sizes = np.resize(sizes, len(self._arms))
        looks = zip(self._arms, self._sides(), sizes, (treatment, control), strict=False)
        for name, side, size, outcome in looks:
            require(size <= side.n, f"n for the {name}", size, f"at most the {side.n:.0f} planned")
            seen = side._replace(n=size)
            outcome = 0.0 if seen.is_empty and outcome is None else constant(REAL, name, outcome)
            arms.append(Arm(n=side.n - size, prior=seen.posterior(seen.possible(name, outcome))))
        return self._with(*arms)

    def resized(self, n: int) -> "Trial":
        """The same design with `n` on treatment, and the control in proportion, rounded up."""
        n = int(constant(POSITIVE_WHOLE, "n", n))
        sizes = zip(self._arms.values(), self._sizes(n), strict=False)
        return self._with(*(replace(arm, n=size) for arm, size in sizes))

    def sample_size(
        self,
        power: float,
        *,
        treatment: Any = None,
        control: Any = None,
        lasting: bool = False,
        largest: int = 100_000,
    ) -> int:
        """The least n, up to `largest`, for which `resized(n).prob_success(...)` reaches `power`.

        With counts, a few more subjects can lower the power. `lasting=True` asks for the least n
        from which it never falls short again.
        """
        target = constant(OPEN_UNIT, "power", power)
        most = int(constant(POSITIVE_WHOLE, "largest", largest))
        truths, sides = self._truths(treatment, control), self._sides()
        if any(truth.batch_shape for truth in truths):
            raise InputError("a sample size is found for one assumption about each arm")

        def power_at(n: Floats) -> Power:
            sized = [s._replace(n=size) for s, size in zip(sides, self._sizes(n), strict=True)]
            return Power(sized, self.success, truths)

        sizing = Sizing(power_at, target, most, sides[0].is_discrete)
        if (n := sizing.lasting() if lasting else sizing.first()) > most:
            raise InputError(
                f"no n up to largest={most:,} {'keeps' if lasting else 'reaches'} "
                f"a power of {target:g}: at that size it is {power_at(most)():.4g}"
            )
        return n

    def plot(self, ax: Any = None, *, control: Any = None) -> Any:
        """Draw a power curve for each true `control`: by default, its prior's quartiles."""
        from raiffa.display.power import plot_trial

        return plot_trial(self, ax, control)

    @property
    def _arms(self) -> dict[str, Arm]:
        return {
            "treatment": self.treatment,
            **({} if self.control is None else {"control": self.control}),
        }

    def _with(self, treatment: Arm, control: Arm | None = None) -> "Trial":
        return replace(self, treatment=treatment, control=control)

    def _sides(self) -> tuple[Side, Side]:
        """The control of a trial of one arm is known to be 0, and has no subjects."""
        arms = self.treatment, self.control or Arm(n=0, prior=PointMass(0.0))
        treatment, control = (Side.of(self.likelihood, arm) for arm in arms)
        return treatment, control

    def _sizes(self, n: Floats) -> tuple[Floats, Floats]:
        if not self.treatment.n:
            raise InputError("a trial with no subjects on treatment has no proportions to keep")
        return n, -(-n * (self.control.n if self.control else 0) // self.treatment.n)

    def _truths(self, treatment: Any, control: Any) -> list[Any]:
        """What is assumed of each side, as distributions."""
        self._refuse_stray(control)
        sides, given = self._sides(), [treatment, control]
        for name, arm, truth in zip(_NAMES, self._arms.values(), given, strict=False):
            by_prior = arm.prior is not None and treatment is None and control is None
            if truth is None and arm.n and not by_prior:
                raise InputError(f"say what is assumed of the {name}, with {name}=")
        return independent(map(Side.assumed, sides, _NAMES, given))

    def _refuse_stray(self, control: Any) -> None:
        if self.control is None and control is not None:
            raise InputError("this trial has one arm, so there is no control= to give")
