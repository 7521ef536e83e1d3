"""The evidence that an arm differs from its baseline, and lifts that a prior has shrunk."""

from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.decisions.pairs import prob_greater
from raiffa.distributions import Normal, Scalar
from raiffa.experiments.design import Metric
from raiffa.experiments.estimates import Estimates
from raiffa.inference import Fit, fit
from raiffa.likelihoods import Estimate
from raiffa.numerics.elementwise import quiet

DEFAULT_PRIOR = Normal(mean=0.0, sd=0.1)


class Effects(NamedTuple):
    """Some arms against their baselines, as estimates that are taken to be normal.

    An effect is the log lift where both means are positive, and otherwise their difference over the
    units' pooled sd.

    Attributes:
        null: the effect that a verdict must rule out: none, or a guardrail's change for the worse.
    """

    is_lift: Array
    estimate: Array
    standard_error: Array
    null: Array


@quiet
def effects_of(estimates: Estimates, arms: Array, baselines: Array, metric: Metric) -> Effects:
    """The effects of the groups at `arms`, with standard errors by the delta method.

    A small arm that has yet to meet the rare large values has far too small a variance, and one
    look is enough for a false verdict. So each takes at least the pooled variance.
    """
    pairs = np.stack([arms, baselines])
    mean, baseline = means = estimates.mean[pairs]
    variances = np.maximum(estimates.variance, estimates.pooled_variance)[pairs]
    is_lift, sd = (means > 0).all(axis=0), np.sqrt(estimates.pooled_unit_variance[arms])
    tolerated = metric.tolerated_lift
    return Effects(
        is_lift=is_lift,
        estimate=np.where(is_lift, np.log(mean / baseline), (mean - baseline) / sd),
        standard_error=np.sqrt((variances / np.where(is_lift, means, sd) ** 2).sum(axis=0)),
        null=np.where(is_lift, np.log1p(tolerated), tolerated * abs(baseline) / sd),
    )


def log_bayes_factors(effects: Effects, prior: Scalar | None) -> Array:
    """The log Bayes factor of an effect of `null` plus a draw from the prior, against `null`.

    Under the null it is a martingale of mean 1, so by Ville's (1939) inequality it ever reaches
    1 / α with probability at most α. `prior` is for log lifts, and differences take the default.
    """
    excess, errors = effects.estimate - effects.null, effects.standard_error
    log_evidence = np.array(
        Normal(mean=0.0, sd=np.hypot(errors, DEFAULT_PRIOR.std())).logpdf(excess)
    )
    if prior is not None and (is_lift := effects.is_lift).any():
        log_evidence[is_lift] = _fitted(excess[is_lift], errors[is_lift], prior).log_evidence
    return np.asarray(log_evidence - Normal(mean=0.0, sd=errors).logpdf(excess))


def posterior_log_lifts(
    log_lifts: Array, errors: Array, prior: Scalar | None, pools: Array
) -> Scalar:
    """The posteriors under `prior` or, with none, under a normal hierarchy within each pool."""
    if prior is None:
        from raiffa.inference.hierarchy import Hierarchy

        keys = {"position": np.arange(len(pools)), "pool": pools}
        model = Hierarchy(Normal)
        result = fit(
            Estimate(), log_lifts, standard_error=errors, by=keys, pool="position", prior=model
        )
    else:
        result = _fitted(log_lifts, errors, prior)
    assert isinstance(result.posterior, Scalar)
    return result.posterior


def lift_columns(log_lifts: Scalar, sign: int, mass: float) -> dict[str, Array]:
    """The columns of the table that follow from the posteriors of log lifts."""
    levels = np.array([[0.5], [(1 - mass) / 2], [(1 + mass) / 2]])
    median, lower, upper = np.expm1(np.asarray(log_lifts.ppf(levels)))
    beats = prob_greater(log_lifts, 0.0) if sign > 0 else prob_greater(0.0, log_lifts)
    return {
        "prob_beats_baseline": np.asarray(beats),
        "lift": median,
        "lift_lower": lower,
        "lift_upper": upper,
    }


def _fitted(estimates: Array, errors: Array, prior: Scalar) -> Fit:
    each = np.arange(len(estimates))
    return fit(Estimate(), estimates, standard_error=errors, by=each, prior=prior)
