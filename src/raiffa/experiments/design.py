"""What an experiment is asked: its metrics, its arms and segments, and how to judge them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Real
from typing import Literal, NamedTuple

from raiffa.decisions.columns import sign_of
from raiffa.distributions import Scalar, from_scipy
from raiffa.errors import InputError, unknown
from raiffa.sufficient.selection import Selection

# The query has a total for each pair of covariates.
MOST_COVARIATES = 10


@dataclass(frozen=True, repr=False)
class Metric:
    """What an experiment measures of each unit, and which way it should move.

    Args:
        formula: a unit's value, such as `sum(revenue)` or `any(event == 'buy')`.
        per: a second such formula. The metric is then the ratio of their sums over an arm.
        covariates: formulas that predict the metric and that the treatment cannot have changed,
            such as spending before the experiment. They narrow the intervals (CUPED).
        best: whether the highest or the lowest is wanted.
        guardrail: the largest change for the worse that is acceptable, such as 0.02 for 2%. The
            verdict is then "safe" or "harmed", in place of "better" or "worse".

    >>> Metric("sum(ms)", per="count()", best="lowest", guardrail=0.02)
    Metric('sum(ms)', per='count()', best='lowest', guardrail=0.02)
    """

    formula: str
    _: KW_ONLY
    per: str | None = None
    covariates: Sequence[str] = ()
    best: Literal["highest", "lowest"] = "highest"
    guardrail: float | None = None

    def __post_init__(self) -> None:
        given = self.covariates or ()
        covariates = tuple(given) if isinstance(given, list | tuple) else (given,)
        object.__setattr__(self, "covariates", covariates)
        for formula in (*self.outcomes, *covariates):
            if not isinstance(formula, str):
                raise InputError(
                    "a metric is made of columns' names or formulas, such as 'sum(revenue)', "
                    f"not of {formula!r:.60}"
                )
        if len(covariates) > MOST_COVARIATES:
            raise InputError(
                f"a metric takes at most {MOST_COVARIATES} covariates: combine them into one "
                "prediction, and give that"
            )
        sign_of(self.best)
        margin = self.guardrail
        if margin is not None and not (isinstance(margin, Real) and 0 < margin < 1):
            raise InputError(
                f"guardrail is a relative change between 0 and 1, as 0.02 is 2%, not {margin!r}"
            )

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The formula, and its denominator if it has one."""
        return (self.formula,) if self.per is None else (self.formula, self.per)

    @property
    def default_name(self) -> str:
        return " per ".join(self.outcomes)

    @property
    def tolerated_lift(self) -> float:
        """The lift that a verdict must rule out: 0, or the guardrail's change for the worse."""
        return -self.sign * (self.guardrail or 0.0)

    @property
    def sign(self) -> int:
        """1 if more is better, and −1 if less is."""
        return sign_of(self.best)

    def __repr__(self) -> str:
        given = {f.name: v for f in fields(self)[1:] if (v := getattr(self, f.name)) != f.default}
        if self.covariates:
            given["covariates"] = list(self.covariates)
        return f"Metric({self.formula!r}{''.join(f', {k}={v!r}' for k, v in given.items())})"


class Design(NamedTuple):
    """The arguments of `experiment`, checked.

    Attributes:
        selection: the keys of the segments, the filter and the unit.
        priors: the prior on the log lift, for each metric that was given one.
    """

    across: str
    baseline: object
    metrics: Mapping[str, Metric]
    selection: Selection
    strata: Sequence[str]
    split: Mapping[str, float] | Mapping[int, float] | None
    priors: Mapping[str, Scalar]
    shrink: bool
    final: bool
    mass: float

    @property
    def has_separate_segments(self) -> bool:
        """Whether a key of the segments is part of the unit, as for experiments in one log."""
        return any(key in self.selection.unit for key in self.selection.by.values())

    def without_segments(self) -> "Design":
        return self._replace(selection=self.selection._replace(by={}), shrink=False)


def named_metrics(given: object) -> dict[str, Metric]:
    """Each metric under its name. One that has none is named by its formulas."""
    if isinstance(given, Mapping):
        return by_distinct_names([(str(name), _metric(each)) for name, each in given.items()])
    listed = map(_metric, given if isinstance(given, list | tuple) else [given])
    return by_distinct_names([(metric.default_name, metric) for metric in listed])


def by_distinct_names(named: Sequence[tuple[str, Metric]]) -> dict[str, Metric]:
    """The pairs as a dict, unless there are none or two share a name."""
    if not named:
        raise InputError("give a metric, as in metrics={'revenue': 'sum(revenue)'}")
    if len(metrics := dict(named)) < len(named):
        raise InputError(f"two metrics have one name, among {[name for name, _ in named]}")
    return metrics


def lift_priors(given: object, metrics: Mapping[str, Metric]) -> dict[str, Scalar]:
    """The prior of each metric that has one: the same for all, or from a dict by name."""
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(metrics, _lift_prior(given))
    for name in given.keys() - metrics.keys():
        raise InputError(f"in prior=, {unknown('metric', name, metrics)}")
    return {name: _lift_prior(prior) for name, prior in given.items()}


def _metric(given: object) -> Metric:
    if not isinstance(given, str | Metric):
        raise InputError(f"metrics are formulas, such as 'sum(x)', or Metrics, not {given!r:.60}")
    return Metric(given) if isinstance(given, str) else given


def _lift_prior(given: object) -> Scalar:
    prior = from_scipy(given)
    if not isinstance(prior, Scalar) or prior.batch_shape or not prior.is_proper:
        raise InputError(
            "prior= is one proper distribution of the log lift, such as Normal(mean=0, sd=0.02) "
            f"or a hierarchy's new_group, not {given!r:.80}"
        )
    return prior
