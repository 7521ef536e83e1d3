"""Hierarchies against independent quadrature: 1e-6 in probability, and 1e-6 sds in moments."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.inference.hierarchy import reference as ref

LEVELS = np.array([0.002, 0.1, 0.5, 0.85, 0.99])


def cuts(*points, step):
    """Cuts that are `step` apart between the two middle points, and ever further outside them."""
    least, first, last, most = points
    outward = step * np.cumsum(1.3 ** np.arange(1, 60))
    every = np.r_[first - outward, np.arange(first, last, step), last, last + outward]
    return np.unique(np.clip(every, least, most))


def apart(location, spread):
    return lambda u, v: location(u) + spread(v)


def half_cauchy(scale):
    return ref.on_logs(stats.halfcauchy(scale=scale))


def lomax(v):
    return v - np.log(2) - 1.5 * np.logaddexp(0, v)


def by_alpha_and_beta(u, v):
    """Exponential(rate=0.1) on each. The map to (log alpha, log beta) preserves area."""
    each = ref.on_logs(stats.expon(scale=10))
    return each(v + special.log_expit(u)) + each(v + special.log_expit(-u))


def by_shape_and_rate(u, v):
    return ref.on_logs(stats.expon())(v) + ref.on_logs(stats.gamma(4))(v - u)


def by_mean_and_sd(u, v):
    each = ref.on_logs(stats.halfnorm(scale=2))
    return each(u) + each(u - v / 2) - np.log(2)


U_LOGIT, V_STRENGTH = cuts(-45, -6, 3, 30, step=0.5), cuts(-30, -3, 12, 52, step=1)
U_LOG, V_SHAPE = cuts(-40, -5, 4, 25, step=0.5), cuts(-30, -3, 12, 52, step=1)
V_SD, V_LINKED = cuts(-28, -6, 5, 24, step=0.7), cuts(-27, -4, 1, 1.1, step=0.7)

# The prior, the likelihood and its companion, and all that a reference needs but the data.
MODELS = {
    "beta": (
        rf.Hierarchy(rf.Beta),
        (apart(ref.on_logits(1, 1), lomax), ref.beta_binomial, special.logit, U_LOGIT, V_STRENGTH),
    ),
    "beta by shapes": (
        rf.Hierarchy(rf.Beta, alpha=rf.Exponential(rate=0.1), beta=rf.Exponential(rate=0.1)),
        (
            by_alpha_and_beta,
            ref.beta_binomial,
            special.logit,
            U_LOGIT,
            cuts(-20, -3, 7, 7, step=0.5),
        ),
    ),
    "logit-normal": (
        rf.Hierarchy(
            rf.LogitNormal, mean_logit=rf.Normal(mean=0, sd=2), sd_logit=rf.HalfNormal(scale=0.4)
        ),
        (
            apart(stats.norm(0, 2).logpdf, ref.on_logs(stats.halfnorm(scale=0.4))),
            ref.logit_binomial,
            special.logit,
            cuts(-16, -5, 2, 9, step=0.7),
            V_LINKED,
        ),
    ),
    "gamma": (
        rf.Hierarchy(rf.Gamma, mean=rf.LogNormal(mean_log=0, sd_log=2)),
        (apart(stats.norm(0, 2).logpdf, lomax), ref.gamma_poisson, np.log, U_LOG, V_SHAPE),
    ),
    "gamma by rate": (
        rf.Hierarchy(rf.Gamma, shape=rf.Exponential(rate=1), rate=rf.Gamma(shape=4, rate=1)),
        (by_shape_and_rate, ref.gamma_poisson, np.log, U_LOG, cuts(-30, -4, 4, 4, step=0.5)),
    ),
    "gamma by sd": (
        rf.Hierarchy(rf.Gamma, mean=rf.HalfNormal(scale=2), sd=rf.HalfNormal(scale=2)),
        (
            by_mean_and_sd,
            ref.gamma_poisson,
            np.log,
            cuts(-25, -5, 3, 3, step=0.5),
            cuts(-55, -12, 12, 52, step=1),
        ),
    ),
    "log-normal": (
        rf.Hierarchy(
            rf.LogNormal, mean_log=rf.Normal(mean=0, sd=2), sd_log=rf.HalfNormal(scale=0.3)
        ),
        (
            apart(stats.norm(0, 2).logpdf, ref.on_logs(stats.halfnorm(scale=0.3))),
            ref.log_poisson,
            np.log,
            cuts(-16, -5, 2, 9, step=0.7),
            V_LINKED,
        ),
    ),
    "normal": (
        rf.Hierarchy(rf.Normal, mean=rf.Normal(mean=0, sd=5), sd=rf.HalfCauchy(scale=5)),
        (
            apart(stats.norm(0, 5).logpdf, half_cauchy(5)),
            ref.normal_normal,
            float,
            cuts(-45, -8, 12, 45, step=1),
            V_SD,
        ),
    ),
    "normal with heavy tails": (
        rf.Hierarchy(rf.Normal, mean=rf.StudentT(df=3), sd=rf.HalfCauchy(scale=1)),
        (
            apart(stats.t(3).logpdf, half_cauchy(1)),
            ref.normal_normal,
            float,
            cuts(-1e4, -8, 12, 1e4, step=1),
            V_SD,
        ),
    ),
    "normal with bounds": (
        rf.Hierarchy(rf.Normal, mean=rf.Uniform(-4, 5), sd=rf.Uniform(0, 10)),
        (
            lambda u, v: v - np.log(90),
            ref.normal_normal,
            float,
            np.linspace(-4, 5, 19),
            cuts(-28, -6, 2, np.log(10), step=0.7),
        ),
    ),
}
COUNTS = {
    "one group": [(3, 10)],
    "two groups": [(3, 10), (9, 12)],
    "three groups": [(0, 5), (1, 20), (14, 21)],
    "no heterogeneity": [(4, 30), (4, 30), (5, 31), (4, 29), (4, 30)],
    "all zero": [(0, 10), (0, 20), (0, 30)],
}
ESTIMATES = {
    "one group": [(3.0, 2.0)],
    "two groups": [(-2.0, 1.0), (9.0, 3.0)],
    "three groups": [(1.0, 1.0), (2.0, 1.0), (4.0, 2.0)],
    "no heterogeneity": [(4.5, 2.0)] * 6,
    "an outlier": [(0.0, 1.0), (1.0, 1.0), (-1.0, 1.0), (0.5, 1.0), (40.0, 4.0)],
}
EVERY_RUN = {
    ("beta", "three groups"),
    ("gamma by rate", "all zero"),
    ("normal", "no heterogeneity"),
}


def groups_of(model):
    return ESTIMATES if model.startswith("normal") else COUNTS


def fitted(prior, groups):
    values, sizes = np.transpose(groups)
    likelihood, companion = {
        rf.Beta: (lk.Binomial(), "trials"),
        rf.LogitNormal: (lk.Binomial(), "trials"),
        rf.Normal: (lk.Estimate(), "standard_error"),
    }.get(prior.family, (lk.Poisson(), "exposure"))
    return rf.fit(likelihood, values, by=np.arange(len(groups)), prior=prior, **{companion: sizes})


def errors_of(fit, case, groups):
    """The error in each kind of result, in the units of its tolerance's statement."""
    prior = fit.prior
    found = {"evidence": [fit.log_evidence - case.grid()[2]], "probability": [], "moment": []}
    for d, group in (
        (fit.posterior[0], groups[0]),
        (fit.posterior[-1], groups[-1]),
        (fit.new_group, ()),
    ):
        points = [x for x in d.ppf(LEVELS) if abs(x) > 1e-200 and abs(1 - x) > 1e-9]
        found["probability"] += [d.cdf(x) - case.cdf(group, x) for x in points]
        mean, sd = case.moments(group)
        if np.isfinite(d.std()):
            found["moment"] += [(d.mean() - mean) / sd, d.std() / sd - 1]
    u, v, _, weights = case.grid()
    for name, d in fit.hyperposterior.items():
        if name.startswith("mean"):
            line = (
                d
                if name != "mean"
                else d.unconstrained()[0]
                if prior.family is not rf.Normal
                else d
            )
            cdf, nodes = case.location_cdf, u
        elif name in ("shape", "strength") or (
            name.startswith("sd") and prior.family is not rf.Gamma
        ):
            line, cdf, nodes = d.log(), case.spread_cdf, v
        else:
            continue
        found["probability"] += [cdf(x) - q for x, q in zip(line.ppf(LEVELS), LEVELS, strict=True)]
        mean = (weights * nodes).sum()
        sd = np.sqrt((weights * (nodes - mean) ** 2).sum())
        found["moment"] += [(line.mean() - mean) / sd, line.std() / sd - 1]
    return {kind: np.abs(values).max() for kind, values in found.items()}


@pytest.mark.parametrize(
    ("model", "data"),
    [
        pytest.param(model, data, marks=() if (model, data) in EVERY_RUN else pytest.mark.accuracy)
        for model in MODELS
        for data in groups_of(model)
    ],
)
def test_against_a_dense_grid(model, data, within):
    prior, (log_prior, given, to_line, *grid) = MODELS[model]
    groups = groups_of(model)[data]
    case = ref.Case(log_prior, given, to_line, groups, *grid)
    for kind, error in errors_of(fitted(prior, groups), case, groups).items():
        within(f"hierarchies, {kind}", error, 1e-7)  # The promise, with a margin of ten.


@pytest.mark.accuracy
@pytest.mark.parametrize("model", ["beta", "gamma", "beta by shapes"])
@pytest.mark.parametrize(("size", "strength"), [(14, 15), (14, 1e6), (30, 150)])
def test_gauss_rules_against_a_dense_grid(model, size, strength, within):
    """From a dozen groups they stand in for the trapezoid rule, even in the neck of the funnel."""
    rng = np.random.default_rng(size)
    trials = rng.integers(10, 120, size)
    counts = rng.binomial(trials, rng.beta(0.2 * strength, 0.8 * strength, size))
    prior, (log_prior, given, to_line, _, spreads) = MODELS[model]
    groups, locations = list(zip(counts, trials, strict=True)), cuts(-9, -2.3, -0.6, 6, step=0.1)
    case = ref.Case(log_prior, given, to_line, groups, locations, spreads)
    for kind, error in errors_of(fitted(prior, groups), case, groups).items():
        within(f"hierarchies, {kind}", error, 1e-7)


@pytest.mark.parametrize("family", [rf.Beta, rf.Gamma])
def test_many_groups_that_hardly_differ(family):
    """They share their points, so each one's tail is checked."""
    rng = np.random.default_rng(4)
    sizes = rng.integers(5, 60, 24)
    groups = list(zip(rng.binomial(sizes, 0.2).tolist(), sizes.tolist(), strict=True))
    spread, given, to_line = {
        rf.Beta: ("strength", ref.beta_binomial, special.logit),
        rf.Gamma: ("shape", ref.gamma_poisson, np.log),
    }[family]
    hyperprior = rf.LogNormal(mean_log=6, sd_log=0.5)
    fit = fitted(rf.Hierarchy(family, mean=rf.Beta(1, 1), **{spread: hyperprior}), groups)
    location = ref.on_logits(1, 1) if family is rf.Beta else lambda u: u
    grid = np.linspace(-2.3, -0.7, 25), np.linspace(2.5, 9.5, 5)
    u, v, _, weights = ref.Case(
        apart(location, stats.norm(6, 0.5).logpdf), given, to_line, groups, *grid
    ).grid()
    points = zip(groups, fit.posterior.ppf(0.9), strict=True)
    found = [(weights * given(u, v, *group)[1].cdf(x)).sum() for group, x in points]
    assert found == pytest.approx([0.9] * len(groups), abs=1e-6)


@pytest.mark.parametrize("strength", [3.0, 9e3, 1e9])
def test_the_evidence_of_huge_counts_at_any_strength(strength):
    successes, trials = [3 * 10**10 + 50_000, 6 * 10**6 - 900, 4], [10**11, 2 * 10**7, 10]
    prior = rf.Hierarchy(rf.Beta, mean=rf.Uniform(0.3, 0.3 + 1e-13), strength=strength)
    with mpmath.workdps(40):
        a, b = strength * mpmath.mpf(0.3), strength * (1 - mpmath.mpf(0.3))
        exact = sum(
            mpmath.log(mpmath.binomial(n, k) * mpmath.beta(a + k, b + n - k) / mpmath.beta(a, b))
            for k, n in zip(successes, trials, strict=True)
        )
    found = fitted(prior, list(zip(successes, trials, strict=True))).log_evidence
    assert found == pytest.approx(float(exact), abs=1e-4)
