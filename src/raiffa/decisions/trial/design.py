"""`Trial`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from raiffa._typing import Array, Floats
from raiffa.decisions.arms import as_independent
from raiffa.decisions.trial.boundary import successes
from raiffa.decisions.trial.calibration import least_probability
from raiffa.decisions.trial.outcomes import ArmModel, Look
from raiffa.decisions.trial.protocol import Stop, stops
from raiffa.decisions.trial.sample_size import SampleSizeSearch
from raiffa.decisions.trial.several_looks import evaluator
from raiffa.decisions.trial.specification import Arm, Predictive, Rule
from raiffa.decisions.trial.validation import as_rules, check_looks, check_threshold
from raiffa.distributions import OPEN_UNIT, POSITIVE_WHOLE, REAL, WHOLE, PointMass, Scalar, require
from raiffa.errors import InputError
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.base import constant

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

_LARGEST_SEARCHED = 10**9
_NO_CONTROL = Arm(n=0, prior=PointMass(0.0))


@dataclass(frozen=True)
class Trial:
    """A trial of one or two arms, with one look at the data or several.

    At each look it stops for success if all the rules in `success` hold. Otherwise, before the last
    look, it stops for futility if all those in `futility` do.

    An arm's *outcome* is its count of successes or events, or the mean of its measurements. Every
    result is a sum or an integral over the outcomes: nothing is simulated. Where a method takes
    `treatment=` and `control=`, they are what is assumed of each arm's true parameter.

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
    futility: Sequence[Rule | Predictive] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.likelihood, Likelihood):
            raise InputError(
                f"a trial needs a likelihood, such as lk.Bernoulli(), not {self.likelihood!r}"
            )
        self.likelihood.as_one_row(1.0)
        for name, arm in self._arms.items():
            if not isinstance(arm, Arm):
                raise InputError(f"the {name} is an Arm(n=, prior=), not {arm!r}")
        object.__setattr__(self, "success", as_rules("success", self.success, Rule))
        object.__setattr__(self, "futility", as_rules("futility", self.futility, Rule, Predictive))
        check_looks(self.treatment, self.control, self.success, self.futility)
        looks = self._looks()
        for look in looks[0], looks[-1]:
            for name, model in zip(self._arms, look.arms, strict=False):
                model.check(name)
        for rule in (*self.success, *self.futility):
            if isinstance(rule, Rule):
                check_threshold(rule, looks[0].treatment.parameter_range, self.control is not None)

    def prob_success(self, *, treatment: object = None, control: object = None) -> Floats:
        """The chance that the trial stops for success, at any look.

        Numbers give the power, or the type I error, and arrays of them a curve. Distributions give
        the assurance. If nothing is given, the arms' stated priors are assumed.
        """
        success, _ = self._stopping(treatment, control)
        return _plain(np.minimum(success.sum(axis=0), 1.0))

    def expected_n(self, *, treatment: object = None, control: object = None) -> Floats:
        """The expected number of subjects when the trial ends, in both arms together."""
        stopped = np.add(*self._stopping(treatment, control))
        totals = np.array(self._sizes()).sum(axis=0)
        return _plain(totals[-1] - np.tensordot(totals[-1] - totals, stopped, axes=1))

    def looks(self, *, treatment: object = None, control: object = None) -> "pl.DataFrame":
        """A frame of each look's sizes, and the chance of stopping there for each reason.

        A trial that reaches its last look without success ends there, but not for futility.
        """
        import polars as pl

        success, futility = self._stopping(treatment, control)
        if success.ndim > 1:
            raise InputError("the looks are listed for one assumption about each arm")
        n_treatment, n_control = np.array(self._sizes(), dtype=np.int64)
        columns = {
            "look": np.arange(1, len(success) + 1),
            "n_treatment": n_treatment,
            "n_control": n_control,
            "prob_success": success,
            "prob_futility": futility,
        }
        return pl.DataFrame(columns)

    def boundary(
        self, control: ArrayLike | None = None, *, look: int | None = None
    ) -> tuple[Floats, Floats]:
        """The lowest and highest outcomes of the treatment that succeed, for each of the `control`.

        By default the control's outcomes are 0, 1, ..., n, if it counts successes, and the look
        is the last. Where no outcome succeeds, both are NaN. A limit more than a million standard
        errors away counts as infinite.

        >>> rule = Rule(margin=0.2, probability=0.9)
        >>> Trial(lk.Bernoulli(), treatment=Arm(n=30), success=[rule]).boundary()
        (9.0, 30.0)
        """
        self._refuse_a_control_without_an_arm(control)
        looks = self._looks()
        number = len(looks) if look is None else int(constant(POSITIVE_WHOLE, "look", look))
        require(number <= len(looks), "look", number, f"at most {len(looks)}")
        treatment, other, rules, _ = looks[number - 1]
        controls = other.outcomes() if control is None else other.possible("control", control)
        lowest, highest = successes(treatment, other, rules, np.asarray(controls))
        return _plain(lowest), _plain(highest)

    def stopping_rules(self, *, control: float | None = None) -> "pl.DataFrame":
        """A frame of the treatment's outcomes that stop the trial at each look, and the decision.

        With two arms they depend on the control's outcome. They are given for the one that is
        expected if its parameter is `control`.

        >>> rule = Rule(margin=0.2, probability=0.9)
        >>> Trial(lk.Bernoulli(), treatment=Arm(n=[15, 30]), success=[rule]).stopping_rules().rows()
        [(1, 15, 'success', 6.0, 15.0), (2, 30, 'success', 9.0, 30.0)]
        """
        import polars as pl

        self._refuse_a_control_without_an_arm(control)
        looks = self._looks()
        if control is None and self.control is not None:
            raise InputError(
                "the stopping rules depend on the control's outcome: give its true parameter, "
                "with control="
            )
        assumed = 0.0 if control is None else constant(REAL, "control", control)
        looks[0].control.assumed("control", assumed)
        frame = pl.DataFrame(list(stops(looks, assumed)), Stop.__annotations__, orient="row")
        return frame if self.control else frame.drop("n_control", "control")

    def calibrate(
        self, level: float, *, treatment: object = None, control: object = None
    ) -> "Trial":
        """The trial whose first rule has the least probability that keeps success within `level`.

        That probability is common to all the looks at which the rule is not turned off. Futility
        is binding. Given arrays, the level holds for every assumption in them.
        """
        level, (first, *others) = constant(OPEN_UNIT, "level", level), self.success
        is_on = np.less(first.probability, 1)
        if not is_on.any():
            raise InputError(
                "the first rule is off at every look, so there is nothing to calibrate"
            )

        def demanding(probability: float) -> "Trial":
            rule = replace(first, probability=np.where(is_on, probability, 1.0).tolist())
            return replace(self, success=[rule, *others])

        def chance(probability: float) -> float:
            chances = demanding(probability).prob_success(treatment=treatment, control=control)
            return float(np.max(chances))

        return demanding(least_probability(chance, level))

    def interim(
        self, *, n: int | Sequence[int], treatment: float, control: float | None = None
    ) -> "Trial":
        """What is left of the trial, once `n` subjects in each arm have had these outcomes.

        `n` is one number, or a pair for the treatment and the control. What is left is a trial of
        the other subjects and the later looks, with today's posteriors as its priors. So its
        `prob_success()` is the predictive probability of success, and with numbers it is the
        conditional power. A look at `n` or before it is taken to have let the trial go on.
        """
        if np.shape(WHOLE("n", n)) not in ((), (len(self._arms),)):
            raise InputError(f"n is one number, or one for each of {list(self._arms)}")
        self._refuse_a_control_without_an_arm(control)
        seen_sizes, looks, arms = np.resize(n, len(self._arms)), self._looks(), {}
        done = sum(bool(look.treatment.n <= seen_sizes[0]) for look in looks[:-1])
        outcomes = treatment, control
        for side, (name, size) in enumerate(zip(self._arms, seen_sizes, strict=True)):
            planned = [int(look.arms[side].n) for look in looks[done:]]
            require(
                size <= planned[0], f"n for the {name}", size, f"at most the {planned[0]} planned"
            )
            seen = looks[0].arms[side].sized(float(size))
            if (given := outcomes[side]) is None and not seen.is_empty:
                raise InputError(f"give the outcome of the {name}'s {size} subjects, with {name}=")
            outcome = 0.0 if given is None else constant(REAL, name, given)
            left = [later - int(size) for later in planned]
            posterior = seen.posterior(seen.possible(name, outcome))
            arms[name] = Arm(n=left if left[1:] else left[0], prior=posterior)
        later, is_last = slice(done, None), done == len(looks) - 1
        return Trial(
            self.likelihood,
            treatment=arms["treatment"],
            control=arms.get("control"),
            success=[rule.at(later) for rule in self.success],
            futility=[] if is_last else [rule.at(later) for rule in self.futility],
        )

    def resized(self, n: int) -> "Trial":
        """The same design with `n` on treatment at the end. Other sizes are scaled, rounding up."""
        treatment, control = self._sizes(int(constant(POSITIVE_WHOLE, "n", n)))

        def sized(arm: Arm, sizes: Sequence[Floats]) -> Arm:
            whole = [int(size) for size in sizes]
            return replace(arm, n=whole[-1] if isinstance(arm.n, int) else whole)

        return replace(
            self,
            treatment=sized(self.treatment, treatment),
            control=self.control and sized(self.control, control),
        )

    def sample_size(
        self,
        power: float,
        *,
        treatment: object = None,
        control: object = None,
        lasting: bool = False,
        largest: int = _LARGEST_SEARCHED,
    ) -> int:
        """The least n, up to `largest`, for which `resized(n).prob_success(...)` reaches `power`.

        With counts, a few more subjects can lower the power. `lasting=True` asks for the least n
        from which it does not fall short again.
        """
        target = constant(OPEN_UNIT, "power", power)
        truths = self._truths(treatment, control)
        if any(truth.batch_shape for truth in truths):
            raise InputError("a sample size is found for one assumption about each arm")
        # In a smaller trial than this, rounding could leave some look with no new subject.
        steps = np.diff(np.array(self._sizes()))
        smallest = ceil(self.treatment.sizes[-1] / steps[steps > 0].min()) if steps.any() else 1
        most = max(int(constant(POSITIVE_WHOLE, "largest", largest)), smallest)
        search = SampleSizeSearch(self._looks, truths, target, smallest, most)
        if (n := search.lasting() if lasting else search.first()) > search.largest:
            reached, advice = search.power(search.largest, 0), ""
            if reached < 1e-6 and all(rule.sign > 0 for rule in self.success):
                advice = ". If lower is better, give the rule alternative='less'"
            elif search.largest < most:
                advice = ". Larger trials have too many outcomes to sum over: use Normal(sd=)"
            raise InputError(
                f"no n up to {search.largest:,} {'keeps' if lasting else 'reaches'} a power of "
                f"{target:g}: at that size it is {reached:.4g}{advice}"
            )
        return n

    def plot(self, ax: "Axes | None" = None, *, control: ArrayLike | None = None) -> "Axes":
        """Draw a power curve for each true `control`: by default, its prior's quartiles.

        With several looks it also draws the boundaries and the expected size.
        """
        from raiffa.display.trials import plot_trial

        return plot_trial(self, ax, control)

    @property
    def _arms(self) -> dict[str, Arm]:
        arms = {"treatment": self.treatment}
        return arms if self.control is None else {**arms, "control": self.control}

    def _sizes(self, n: Floats | None = None) -> list[list[Floats]]:
        """Each arm's size at each look: as planned, or scaled to `n` on treatment at the end."""
        treatment, control = self.treatment.sizes, (self.control or _NO_CONTROL).sizes
        planned = treatment, control if any(control) else (0,) * len(treatment)
        if n is None:
            return [list(sizes) for sizes in planned]
        if not treatment[-1]:
            raise InputError("a trial with no subjects on treatment has no proportions to keep")
        return [[-(-n * size // treatment[-1]) for size in sizes] for sizes in planned]

    def _looks(self, n: Floats | None = None) -> list[Look]:
        """Each look, with the sizes of `_sizes(n)` and its own probabilities."""
        arms = self.treatment, self.control or _NO_CONTROL
        treatment, control = (ArmModel.of(self.likelihood, arm.prior, 0) for arm in arms)
        looks = []
        for index, sizes in enumerate(zip(*self._sizes(n), strict=True)):
            now = slice(index, index + 1)
            success = tuple(rule.at(now) for rule in self.success)
            futility = tuple(rule.at(now) for rule in self.futility)
            looks.append(
                Look(treatment.sized(sizes[0]), control.sized(sizes[1]), success, futility)
            )
        return [*looks[:-1], looks[-1]._replace(futility=())]

    def _truths(self, treatment: object, control: object) -> list[Scalar]:
        """What is assumed of each arm's parameter, as distributions."""
        self._refuse_a_control_without_an_arm(control)
        given = {"treatment": treatment, "control": control}
        for name, arm in self._arms.items():
            by_prior = arm.prior is not None and treatment is None and control is None
            if given[name] is None and any(arm.sizes) and not by_prior:
                raise InputError(f"say what is assumed of the {name}, with {name}=")
        return as_independent(map(ArmModel.assumed, self._looks()[-1].arms, given, given.values()))

    def _stopping(self, treatment: object, control: object) -> tuple[Array, Array]:
        """The chances of stopping for success and for futility, with the looks on a first axis."""
        truths, looks = self._truths(treatment, control), self._looks()
        if 0 in (shape := np.broadcast_shapes(*(truth.batch_shape for truth in truths))):
            return np.empty((len(looks), *shape)), np.empty((len(looks), *shape))
        return evaluator(looks, truths).stopping()

    def _refuse_a_control_without_an_arm(self, control: object) -> None:
        if self.control is None and control is not None:
            raise InputError("this trial has one arm, so there is no control= to give")


def _plain(values: Array) -> Floats:
    """A float in place of an array with no axes."""
    return values if values.ndim else float(values)
