import math

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import raiffa as rf
from raiffa import Arm, Rule, Trial
from raiffa import likelihoods as lk

ROBUST = rf.Mixture([rf.Beta(19, 57), rf.Beta(1, 1)], weights=[0.8, 0.2])
SURE = [Rule(probability=0.975)]
WITHIN = [Rule(margin=0.3, probability=0.9), Rule(margin=0.7, probability=0.9, alternative="less")]
WITHIN_3_POINTS = [
    Rule(margin=-0.03, probability=0.95),
    Rule(margin=0.03, probability=0.95, alternative="less"),
]
# Gauss-Legendre panels over (0, 1), which end wherever a margin below makes a kink.
NODES, WEIGHTS = special.roots_legendre(24)
THETA, WEIGHTS = (np.arange(20)[:, None] + (NODES + 1) / 2).ravel() / 20, np.tile(WEIGHTS, 20)


def exactly(expected):
    return pytest.approx(expected, abs=1e-9, nan_ok=True)


def binary(n, m, success=SURE, priors=(None, None)):
    control = None if m is None else Arm(n=m, prior=priors[1])
    return Trial(
        lk.Bernoulli(), treatment=Arm(n=n, prior=priors[0]), control=control, success=success
    )


def enumerated(trial):
    """Whether each pair of counts succeeds, for whole beta shapes on treatment: by a fixed grid."""
    (a, b), n, m = trial.treatment.prior.parts, trial.treatment.n, trial.control.n
    k, j = np.arange(n + 1)[:, None], np.arange(m + 1)[:, None]
    posteriors = WEIGHTS * trial.control.prior.pdf(THETA) * stats.binom.pmf(j, m, THETA)
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    success = True
    for rule in trial.success:
        above = stats.beta.sf(THETA + rule.margin, a + k, b + n - k) @ posteriors.T
        success &= (above if rule.alternative == "greater" else 1 - above) > rule.probability
    return success


RULES = [
    [Rule(probability=0.9)],
    [Rule(margin=-0.1, probability=0.95), Rule(margin=0.15, probability=0.5)],
    [Rule(margin=-0.05, probability=0.8, alternative="less")],
    [Rule(margin=-0.3, probability=0.9), Rule(margin=0.3, probability=0.9, alternative="less")],
]


@pytest.mark.parametrize("success", RULES)
@pytest.mark.parametrize("prior", [ROBUST, rf.LogitNormal(mean_logit=-1, sd_logit=0.7)])
@pytest.mark.parametrize(("n", "m"), [(25, 12), (9, 0), (0, 14)])
def test_binary_trials_agree_with_enumeration(n, m, prior, success):
    trial = binary(n, m, success, (rf.Beta(1, 2), prior))
    table, k, j = enumerated(trial), np.arange(n + 1), np.arange(m + 1)
    p, q = np.array([[0.0], [0.2], [0.55], [1.0]]), np.array([0.0, 0.3, 1.0])
    power = stats.binom.pmf(k, n, p) @ table @ stats.binom.pmf(j[:, None], m, q)
    assert trial.prob_success(treatment=p, control=q) == exactly(power)
    assurance = stats.betabinom.pmf(k, n, 6, 4) @ table @ stats.betabinom.pmf(j, m, 2, 5)
    assert trial.prob_success(treatment=rf.Beta(6, 4), control=rf.Beta(2, 5)) == exactly(assurance)
    lowest, highest = trial.boundary()
    assert (((lowest <= k[:, None]) & (k[:, None] <= highest)) == table).all()


@pytest.mark.parametrize("success", RULES[1:3])
def test_an_interpolated_boundary_is_the_enumerated_one(success):
    trial, k = binary(330, 450, success, (rf.Beta(1, 2), ROBUST)), np.arange(331)[:, None]
    lowest, highest = trial.boundary()
    assert (((lowest <= k) & (k <= highest)) == enumerated(trial)).all()


@pytest.mark.parametrize("n", [10, 3000])
def test_a_tie_does_not_succeed(n):
    lowest, _ = binary(n, n, Rule(probability=0.5)).boundary()
    assert lowest == exactly([*range(1, n + 1), math.nan])


def test_one_arm_is_set_against_the_margin():
    trial = binary(30, None, Rule(margin=0.2, probability=0.9), (rf.Beta(1, 1), None))
    k = np.arange(31)
    least = k[stats.beta.sf(0.2, 1 + k, 31 - k) > 0.9].min()
    assert trial.boundary() == (least, 30)
    assert trial.prob_success(treatment=0.4) == exactly(stats.binom.sf(least - 1, 30, 0.4))
    assert trial.prob_success() == exactly((31 - least) / 31)
    assert trial.prob_success(treatment=[]).shape == (0,)


@pytest.mark.parametrize("n", [8, 400])
def test_poisson_trials_agree_with_enumeration(n):
    control = Arm(n=2 * n, prior=rf.Gamma(shape=6, rate=4))
    fewer = Rule(probability=0.95, alternative="less")
    trial = Trial(lk.Poisson(), treatment=Arm(n=n), control=control, success=fewer)
    k, j = np.arange(60 + 2 * n), np.arange(100 + 4 * n)
    cuts = stats.beta.cdf(n / (3 * n + 4), k[:, None] + 0.5, j + 6) > 0.95
    power = stats.poisson.pmf(k, 1.1 * n) @ cuts @ stats.poisson.pmf(j, 1.3 * 2 * n)
    assert trial.prob_success(treatment=1.1, control=1.3) == exactly(power)
    counts = stats.nbinom.pmf(j, 400, 300 / (300 + 2 * n))
    assurance = stats.poisson.pmf(k, n) @ cuts @ counts
    assert trial.prob_success(treatment=1, control=rf.Gamma(shape=400, rate=300)) == exactly(
        assurance
    )


@pytest.mark.parametrize("alternative", ["greater", "less"])
def test_a_heavy_tailed_assumption_is_summed_only_as_far_as_it_matters(alternative):
    rule, truth = Rule(probability=0.9, alternative=alternative), rf.InverseGamma(shape=1, scale=2)
    trial = Trial(lk.Poisson(), treatment=Arm(n=5), control=Arm(n=5), success=rule)
    k, j = np.arange(60), np.arange(120)
    below = stats.beta.cdf(0.5, k[:, None] + 0.5, j + 0.5)
    within = stats.poisson.pmf(k, 10) @ ((below if alternative == "less" else 1 - below) > 0.9)
    counts = 2 * 10 ** ((j + 1) / 2) * special.kv(j - 1, 2 * 10**0.5) / special.factorial(j)
    expected = within[-1] + (within - within[-1]) @ counts
    assert trial.prob_success(treatment=2, control=truth) == exactly(expected)


def test_a_sum_that_is_too_long_is_refused():
    trial = Trial(lk.Poisson(), treatment=Arm(n=5), control=Arm(n=5), success=SURE)
    vague = rf.Gamma(shape=1, rate=1e-9)
    with pytest.raises(rf.AccuracyError, match="too many to sum"):
        trial.prob_success(treatment=vague, control=vague)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e4, 1), (0, 2.0**-100), (0, 2.0**100)])
def test_flat_priors_give_the_power_of_the_z_test(origin, unit):
    rules = [
        Rule(margin=-unit, probability=0.95),
        Rule(margin=2 * unit, probability=0.9, alternative="less"),
    ]
    trial = Trial(lk.Normal(sd=2 * unit), treatment=Arm(n=40), control=Arm(n=15), success=rules)
    error, gaps = 2 * math.sqrt(1 / 40 + 1 / 15), np.linspace(-2, 3, 11)
    limits = -1 + error * stats.norm.ppf(0.95), 2 - error * stats.norm.ppf(0.9)
    assert (np.array(trial.boundary(origin)) - origin) / unit == exactly(limits)
    for spread in (0, 0.5, 300):
        truth = rf.Normal(mean=origin, sd=spread * unit) if spread else origin
        gap = stats.norm(gaps, math.hypot(error, spread))
        chance = trial.prob_success(treatment=origin + gaps * unit, control=truth)
        assert chance == exactly(gap.cdf(limits[1]) - gap.cdf(limits[0]))


@pytest.mark.parametrize(
    ("prior", "level"),
    [
        (
            rf.Mixture([rf.Normal(mean=0, sd=0.3), rf.Normal(mean=0, sd=3)], weights=[0.9, 0.1]),
            0.975,
        ),
        (rf.StudentT(3, scale=0.5), 0.975),
        (rf.StudentT(3, scale=0.5), 0.9999),
    ],
)
def test_normal_trials_agree_with_nested_quadrature(prior, level):
    control = Arm(n=16, prior=prior)
    trial = Trial(
        lk.Normal(sd=2), treatment=Arm(n=25), control=control, success=Rule(probability=level)
    )
    theta = np.linspace(-10, 10, 1001)
    density = prior.pdf(theta)

    def chance(mean):
        posterior = density * np.exp(-2 * (theta - mean) ** 2)
        cut = optimize.brentq(
            lambda x: special.ndtr((theta - x) / 0.4) @ posterior / posterior.sum() - (1 - level),
            -10,
            10,
            xtol=1e-13,
        )
        return special.ndtr((1.7 - cut) / 0.4) * stats.norm.pdf(mean, 0.3, 0.5)

    power = integrate.quad(chance, -4, 4.5, epsabs=1e-11)[0]
    assert trial.prob_success(treatment=1.7, control=0.3) == exactly(power)


def test_a_new_group_of_a_hierarchy_serves_as_a_prior():
    history = rf.fit(
        lk.Binomial(),
        [23, 12, 19, 9],
        trials=[107, 44, 51, 39],
        by=list("abcd"),
        prior=rf.Hierarchy(rf.Beta),
    )
    trial = binary(12, 4, RULES[0], (rf.Beta(1, 1), history.new_group))
    k, j = np.arange(13), np.arange(5)
    power = stats.binom.pmf(k, 12, 0.6) @ enumerated(trial) @ stats.binom.pmf(j, 4, 0.25)
    assert trial.prob_success(treatment=0.6, control=0.25) == exactly(power)
    with pytest.raises(rf.InputError, match="not independent"):
        trial.prob_success(treatment=history.posterior[0], control=history.posterior[1])


def test_a_rule_that_the_prior_forbids_never_succeeds():
    arm = Arm(n=10, prior=rf.Uniform(-1, 1))
    trial = Trial(lk.Normal(sd=1), treatment=arm, success=Rule(margin=2, probability=0.5))
    assert trial.prob_success(treatment=3) == 0


def test_an_interim_look_continues_the_enumeration():
    trial = binary(25, 12, RULES[0], (rf.Beta(1, 2), rf.Beta(3, 7)))
    rest, table = trial.interim(n=(10, 5), treatment=5, control=1), enumerated(trial)[5:21, 1:9]
    k, j = np.arange(16), np.arange(8)
    predictive = stats.betabinom.pmf(k, 15, 6, 7) @ table @ stats.betabinom.pmf(j, 7, 4, 11)
    conditional = stats.binom.pmf(k, 15, 0.5) @ table @ stats.binom.pmf(j, 7, 0.3)
    assert rest.prob_success() == exactly(predictive)
    assert rest.prob_success(treatment=0.5, control=0.3) == exactly(conditional)
    ends = [trial.interim(n=(25, 12), treatment=k, control=3).prob_success() for k in range(26)]
    assert ends == list(enumerated(trial)[:, 3])


@pytest.mark.parametrize("seen", [(20, 20), (50, 10)])
def test_an_interim_look_gives_the_textbook_predictive_power(seen):
    trial = Trial(lk.Normal(sd=3), treatment=Arm(n=50), control=Arm(n=50), success=SURE)
    now, final = 9 / seen[0] + 9 / seen[1], 18 / 50
    expected = stats.norm.sf(stats.norm.ppf(0.975) * math.sqrt(final), 1.1, math.sqrt(now - final))
    assert trial.interim(n=seen, treatment=1.5, control=0.4).prob_success() == exactly(expected)


@pytest.mark.parametrize(
    ("trial", "truth"),
    [
        (binary(1, None, Rule(margin=0.2, probability=0.95)), {"treatment": 0.33}),
        (binary(2, 1, priors=(None, rf.Beta(5, 15))), {"treatment": 0.5, "control": 0.25}),
        (binary(1, None, WITHIN), {"treatment": rf.Beta(50, 50)}),
    ],
)
def test_sample_sizes_allow_for_the_sawtooth(trial, truth):
    reached = np.array([trial.resized(n).prob_success(**truth) >= 0.8 for n in range(1, 121)])
    first, lasting = reached.argmax() + 1, np.flatnonzero(~reached)[-1] + 2
    assert first <= lasting < 100
    assert trial.sample_size(0.8, **truth) == first
    assert trial.sample_size(0.8, **truth, lasting=True, largest=2000) == lasting


def test_a_prior_that_decides_alone_needs_the_least_trial_but_not_lastingly():
    trial = binary(1, None, Rule(margin=0.2, probability=0.9), (rf.Beta(5, 5), None))
    assert trial.sample_size(0.9, treatment=0.3) == 1
    assert trial.sample_size(0.9, treatment=0.3, lasting=True) > 30


@pytest.mark.parametrize(
    ("trial", "treatment", "control", "first"),
    [
        (binary(1, 1), 0.525, 0.5, 6200),
        (binary(3, 7, priors=(None, ROBUST)), 0.27, 0.25, 5250),
        (binary(1, 1, WITHIN_3_POINTS), 0.5, 0.5, 4700),
        (binary(1, 1, Rule(probability=0.5)), 0.31, 0.3, 3000),
    ],
)
def test_no_large_size_that_reaches_the_power_is_passed_over(trial, treatment, control, first):
    truth, sizes = {"treatment": treatment, "control": control}, first + np.arange(40)
    powers = np.array([trial.resized(n).prob_success(**truth) for n in sizes])
    target = powers.max() - 1e-12
    assert trial.sample_size(target, **truth) == sizes[(powers >= target).argmax()] > first


def test_a_size_at_web_scale_needs_no_limit():
    trial, truth = binary(1, 1), {"treatment": 0.0505, "control": 0.05}
    n = trial.sample_size(0.8, **truth)
    textbook = stats.norm.ppf([0.975, 0.8]).sum() ** 2 * (0.0505 * 0.9495 + 0.05 * 0.95) / 0.0005**2
    assert n == pytest.approx(textbook, rel=1e-4)
    assert (
        trial.resized(n - 1).prob_success(**truth) < 0.8 <= trial.resized(n).prob_success(**truth)
    )


def test_a_brief_rise_in_power_is_found():
    # A sceptical prior holds small trials back, and a truth just short of the margin large ones.
    arm = Arm(n=1, prior=rf.Normal(mean=-1, sd=0.3))
    trial = Trial(lk.Normal(sd=1), treatment=arm, success=Rule(probability=0.1))
    n = np.arange(1, 3000)
    cuts = (stats.norm.ppf(0.1) * np.sqrt(n + 1 / 0.09) + 1 / 0.09) / n
    powers = stats.norm.sf(cuts, -0.03, 1 / np.sqrt(n))
    target = powers.max() - 1e-5
    assert trial.sample_size(target, treatment=-0.03) == n[(powers >= target).argmax()]


def test_a_normal_sample_size_is_the_textbook_one():
    trial = Trial(lk.Normal(sd=2), treatment=Arm(n=1), control=Arm(n=1), success=SURE)
    n = math.ceil(8 * (stats.norm.ppf([0.975, 0.9]).sum() / 0.2) ** 2)
    assert trial.sample_size(0.9, treatment=0.2, control=0) == n
    assert trial.sample_size(0.9, treatment=0.2, control=0, lasting=True) == n


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: Arm(n=2.5), "whole number"),
        (lambda: Rule(probability=95), "probability must be between"),
        (lambda: Rule(probability=0.9, alternative="lower"), "unknown alternative"),
        (lambda: Trial(lk.Normal(), treatment=Arm(n=5), success=SURE), r"Normal\(sd=\)"),
        (lambda: Trial(rf.Beta(1, 1), treatment=Arm(n=5), success=SURE), "needs a likelihood"),
        (lambda: Trial(lk.Poisson(), treatment=5, success=SURE), "is an Arm"),
        (lambda: binary(5, 5, []), "one Rule or more"),
        (lambda: binary(5, 5, priors=(rf.Normal(mean=0, sd=1), None)), "outside that range"),
        (lambda: binary(5, 5, priors=(None, rf.Beta(1, 0))), "control's posterior is improper"),
        (lambda: binary(5, 5, priors=(rf.Beta([1, 2], 1), None)), "one distribution"),
        (lambda: binary(5, 5).prob_success(treatment=1.5, control=0.5), "from 0 to 1, not 1.5"),
        (lambda: binary(5, 5).prob_success(treatment=rf.PointMass(2), control=0.5), "from 0 to 1"),
        (
            lambda: binary(5, 5).prob_success(treatment=rf.Normal(mean=0, sd=1), control=0),
            "from 0 to 1",
        ),
        (lambda: binary(5, 5).prob_success(treatment=[0.1, 0.2], control=[0.1] * 3), "broadcast"),
        (lambda: binary(5, None).prob_success(treatment=0.5, control=0.5), "one arm"),
        (lambda: binary(5, 5).prob_success(treatment=0.5), "control="),
        (lambda: binary(5, 5).boundary(6), "from 0 to 5"),
        (lambda: binary(5, 5).interim(n=6, treatment=1, control=1), "at most the 5 planned"),
        (lambda: binary(5, 5).interim(n=2, treatment=3, control=1), "from 0 to 2"),
        (lambda: binary(5, 5).interim(n=2, treatment=1), "control"),
        (
            lambda: binary(5, 5).sample_size(0.8, treatment=0.3, control=0.3, largest=9000),
            "up to 9,000",
        ),
        (
            lambda: binary(5, 5).sample_size(0.8, treatment=[0.4, 0.5], control=0.3),
            "one assumption",
        ),
    ],
)
def test_bad_input_is_named(run, message):
    with pytest.raises(rf.RaiffaError, match=message):
        run()
