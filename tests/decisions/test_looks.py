"""Trials with several looks, against forward enumeration and the multivariate normal."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import Arm, Predictive, Rule, Trial
from raiffa import likelihoods as lk
from raiffa.decisions.trial.outcomes import ArmModel
from raiffa.decisions.trial.sample_size import SampleSizeSearch
from raiffa.decisions.trial.stopping import _predictive_masses

NODES, WEIGHTS = special.roots_legendre(24)
THETA, WEIGHTS = (np.arange(30)[:, None] + (NODES + 1) / 2).ravel() / 30, np.tile(WEIGHTS, 30) / 60
EQUIVALENT = [
    Rule(margin=-0.3, probability=0.8),
    Rule(margin=0.3, probability=0.8, alternative="less"),
]


def binary(success, futility=(), n=(8, 15, 24), m=(4, 10, 14)):
    return Trial(
        lk.Bernoulli(),
        treatment=Arm(n=n, prior=rf.Beta(1, 2)),
        control=Arm(n=m, prior=rf.Beta(3, 7)),
        success=success,
        futility=futility,
    )


def holds(rule, look, trial):
    """Whether a rule holds at each pair of counts of a binary trial."""
    n, m = trial.treatment.n[look], trial.control.n[look]
    k, j = np.arange(n + 1)[:, None], np.arange(m + 1)[:, None]
    level = np.resize(rule.levels, look + 1)[look]
    if isinstance(rule, Predictive):
        last_n, last_m = trial.treatment.n[-1], trial.control.n[-1]
        final = np.all(
            [holds(each, len(trial.treatment.n) - 1, trial) for each in trial.success], 0
        )
        treated = stats.betabinom.pmf(np.arange(last_n + 1) - k, last_n - n, 1 + k, 2 + n - k)
        controls = stats.betabinom.pmf(np.arange(last_m + 1) - j, last_m - m, 3 + j, 7 + m - j)
        return treated @ final @ controls.T < level
    bar = THETA * (1 + (rule.lift or 0)) + rule.margin
    above = (
        stats.beta.sf(bar, 1 + k, 2 + n - k) @ (WEIGHTS * stats.beta.pdf(THETA, 3 + j, 7 + m - j)).T
    )
    return np.minimum(above if rule.sign > 0 else 1 - above, 1) > level


def enumerated(trial, p, q):
    """The chances of success and of futility at each look, by carrying the mass forwards."""
    mass, chances, sizes = np.ones((1, 1)), [], zip(trial.treatment.n, trial.control.n, strict=True)
    for look, size in enumerate(sizes):
        treated, controls = (
            stats.binom.pmf(np.arange(n + 1)[:, None] - np.arange(seen), n + 1 - seen, rate)
            for n, seen, rate in zip(size, mass.shape, (p, q), strict=True)
        )
        mass = treated @ mass @ controls.T
        success = np.all([holds(rule, look, trial) for rule in trial.success], axis=0)
        futile = np.zeros_like(success)
        if trial.futility and look < len(trial.treatment.n) - 1:
            futile = ~success & np.all(
                [holds(rule, look, trial) for rule in trial.futility], axis=0
            )
        chances.append([mass[success].sum(), mass[futile].sum()])
        mass = mass * ~success * ~futile
    return np.array(chances)


def stopping(trial, **truth):
    return trial.looks(**truth).select("prob_success", "prob_futility").to_numpy()


DESIGNS = [
    binary([Rule(probability=[0.99, 0.97, 0.9])], [Rule(probability=0.6, alternative="less")]),
    binary([Rule(probability=[1, 0.97, 0.9])], [Predictive(below=[0.2, 0.1, 0])]),
    binary([Rule(probability=0.9), Rule(lift=0.5, probability=0.6)]),
    binary(
        [Rule(probability=0.8, alternative="less")], [Rule(probability=0.7), Predictive(below=0.1)]
    ),
    binary(EQUIVALENT, [Predictive(below=0.3)]),
    binary([Rule(probability=0.9)], [Predictive(below=0.1)], m=(0, 3, 9)),
]


@pytest.mark.parametrize("trial", DESIGNS)
def test_binary_looks_agree_with_enumeration(trial, within):
    for p, q in (0.3, 0.3), (0.6, 0.25), (1.0, 0.0):
        expected = enumerated(trial, p, q)
        error = abs(stopping(trial, treatment=p, control=q) - expected).max()
        within("Trial with several looks, counts", error, 1e-9)
        ends = expected.sum(axis=1)
        ends[-1] = 1 - ends[:-1].sum()
        size = ends @ np.add(trial.treatment.n, trial.control.n)
        assert trial.expected_n(treatment=p, control=q) == pytest.approx(size, abs=1e-7)


def test_an_assurance_is_the_average_of_the_power():
    trial = DESIGNS[0]
    curve = trial.prob_success(treatment=THETA, control=0.3)
    assurance = trial.prob_success(treatment=rf.Beta(6, 4), control=0.3)
    assert assurance == pytest.approx(curve @ (WEIGHTS * stats.beta.pdf(THETA, 6, 4)), abs=1e-9)


def test_lee_and_liu_design():
    # Lee and Liu (2008), Clinical Trials 5: a type I error of 0.088 and a type II error of 0.094.
    trial = Trial(
        lk.Bernoulli(),
        treatment=Arm(n=range(10, 37), prior=rf.Beta(0.2, 0.8)),
        success=Rule(margin=0.2, probability=[1] * 26 + [0.9]),
        futility=Predictive(below=0.001),
    )
    assert trial.prob_success(treatment=[0.2, 0.4]) == pytest.approx([0.088, 0.906], abs=5e-4)
    assert trial.expected_n(treatment=0.2) == pytest.approx(27.67, abs=5e-3)


def test_poisson_looks_agree_with_enumeration():
    rule = Rule(probability=[0.99, 0.95], alternative="less")
    trial = Trial(lk.Poisson(), treatment=Arm(n=[6, 14]), control=Arm(n=[6, 14]), success=rule)
    k = np.arange(100)
    below = stats.beta.cdf(0.5, k[:, None] + 0.5, k + 0.5)
    mass = np.outer(stats.poisson.pmf(k, 6 * 1.2), stats.poisson.pmf(k, 6 * 2))
    treated, controls = (stats.poisson.pmf(k[:, None] - k, 8 * rate) for rate in (1.2, 2))
    later = treated @ (mass * (below <= 0.99)) @ controls.T
    expected = [mass[below > 0.99].sum(), later[below > 0.95].sum()]
    assert stopping(trial, treatment=1.2, control=2)[:, 0] == pytest.approx(expected, abs=1e-9)


def normal_design(seed):
    """Two looks at normal means, with priors and a changing allocation."""
    rng = np.random.default_rng(seed)
    treatment, control = (
        Arm(
            n=rng.integers(5, 60, 2).cumsum(),
            prior=rf.Normal(mean=rng.normal(0, 0.3), sd=10 ** rng.uniform(-0.6, 1)),
        )
        for _ in range(2)
    )
    success = Rule(margin=rng.normal(0, 0.1), probability=[rng.uniform(0.95, 0.999), 0.95])
    futility = Predictive(below=rng.uniform(0.02, 0.3))
    trial = Trial(
        lk.Normal(sd=2), treatment=treatment, control=control, success=success, futility=futility
    )
    return trial, rng.normal([0.6, 0], 0.4)


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.accuracy) for seed in range(3, 60))]
)
def test_normal_looks_agree_with_the_bivariate_normal(seed, within):
    trial, truth = normal_design(seed)
    # The posterior mean of the difference is linear in the data, so it is normal at each look.
    mean, covariance, variance = np.zeros(2), np.zeros((2, 2)), np.zeros(2)
    for arm, theta, sign in zip((trial.treatment, trial.control), truth, (1, -1), strict=True):
        n, precision = np.array(arm.n), 1 / arm.prior.var()
        posterior = 1 / (precision + n / 4)
        mean += sign * posterior * (precision * arm.prior.mean() + n * theta / 4)
        covariance += np.outer(posterior, posterior) * np.minimum.outer(n, n) / 4
        variance += posterior
    (rule,), (predictive,) = trial.success, trial.futility
    wins = rule.margin + stats.norm.ppf(rule.probability) * np.sqrt(variance)
    quits = min(
        wins[1] + stats.norm.ppf(predictive.below) * np.sqrt(-np.diff(variance)[0]), wins[0]
    )
    first, slope = stats.norm(mean[0], covariance[0, 0] ** 0.5), covariance[0, 1] / covariance[0, 0]
    spread = np.sqrt(covariance[1, 1] - slope * covariance[0, 1])
    later = integrate.quad(
        lambda d: first.pdf(d) * special.ndtr((mean[1] + slope * (d - mean[0]) - wins[1]) / spread),
        quits,
        wins[0],
        epsabs=1e-12,
    )[0]
    found = stopping(trial, treatment=truth[0], control=truth[1])
    error = abs(found - [[first.sf(wins[0]), first.cdf(quits)], [later, 0]]).max()
    within("Trial with several looks, means", error, 1e-7)


def test_calibration_under_flat_priors_gives_pococks_constant():
    # Pocock (1977): z = 2.289 for three looks at a two-sided 5%.
    arm = Arm(n=[10, 20, 30])
    trial = Trial(lk.Normal(sd=1), treatment=arm, control=arm, success=Rule(probability=0.9))
    tuned = trial.calibrate(0.025, treatment=5, control=5)
    assert stats.norm.ppf(tuned.success[0].probability) == pytest.approx(2.289, abs=1e-3)
    assert tuned.prob_success(treatment=5, control=5) == pytest.approx(0.025, abs=1e-7)


def test_calibration_with_counts_is_tight_and_leaves_looks_off():
    rates = [0.2, 0.3, 0.4]
    tuned = DESIGNS[1].calibrate(0.05, treatment=rates, control=rates)
    off, level, same = tuned.success[0].probability
    assert (off, same) == (1, level)
    looser = replace(tuned, success=Rule(probability=[1, level - 1e-8, level - 1e-8]))
    errors = [max(each.prob_success(treatment=rates, control=rates)) for each in (tuned, looser)]
    assert errors[0] <= 0.05 < errors[1]


@pytest.mark.parametrize("trial", DESIGNS[:5])
def test_the_stopping_rules_are_the_enumerated_ones(trial):
    table = trial.stopping_rules(control=0.3)
    for look, (n, m) in enumerate(zip(trial.treatment.n, trial.control.n, strict=True)):
        found = np.full(n + 1, "go on", dtype=object)
        for row in table.filter(look=look + 1).iter_rows(named=True):
            found[int(row["lowest"]) : int(row["highest"]) + 1] = row["decision"]
        expected = np.full((n + 1, m + 1), "go on", dtype=object)
        if trial.futility and look < 2:
            expected[np.all([holds(rule, look, trial) for rule in trial.futility], 0)] = "futility"
        expected[np.all([holds(rule, look, trial) for rule in trial.success], 0)] = "success"
        assert list(found) == list(expected[:, round(0.3 * m)])


def test_the_later_looks_continue_from_an_interim_one():
    trial, total = DESIGNS[0], 0.0
    stops = holds(trial.success[0], 0, trial) | holds(trial.futility[0], 0, trial)
    for k, j in np.argwhere(~stops):
        rest = trial.interim(n=(8, 4), treatment=k, control=j)
        chance = stats.binom.pmf([k, j], [8, 4], [0.5, 0.3]).prod()
        total += chance * rest.prob_success(treatment=0.5, control=0.3)
    assert total == pytest.approx(enumerated(trial, 0.5, 0.3)[1:, 0].sum(), abs=1e-9)


def test_a_sample_size_scales_every_look():
    rule = Rule(margin=0.2, probability=[0.99, 0.95])
    trial = Trial(lk.Bernoulli(), treatment=Arm(n=[1, 2]), success=rule)
    n = trial.sample_size(0.8, treatment=0.4)
    powers = [trial.resized(size).prob_success(treatment=0.4) for size in range(2, n + 1)]
    assert max(powers[:-1]) < 0.8 <= powers[-1]
    assert trial.resized(35).treatment.n == (18, 35)


def test_the_plot_shows_the_boundaries_and_the_operating_characteristics():
    figure = Figure()
    DESIGNS[0].plot(figure.add_subplot(), control=0.3)
    boundaries, power, size = figure.axes
    assert {text.get_text() for text in boundaries.get_legend().get_texts()} == {
        "stop for success",
        "stop for futility",
    }
    for ax, method in (power, DESIGNS[0].prob_success), (size, DESIGNS[0].expected_n):
        effects, values = ax.lines[0].get_data()
        assert values[5] == pytest.approx(method(treatment=0.3 + effects[5], control=0.3))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: Arm(n=[20, 20]), "must increase"),
        (lambda: Arm(n=[]), "one for each"),
        (lambda: Rule(probability=[0.9, 0]), "probability must be between"),
        (lambda: Rule(margin=0.1, lift=0.1, probability=0.9), "not both"),
        (lambda: Rule(lift=-1, probability=0.9), "above −1"),
        (lambda: Predictive(below=1), "less than 1"),
        (lambda: binary(Rule(probability=0.9), Rule(probability=0.2)), "point the same way"),
        (lambda: binary(Rule(probability=[0.9, 0.9])), "lists 2 values, but the trial has 3 looks"),
        (lambda: binary(EQUIVALENT, m=[5, 10]), "same looks in both arms"),
        (lambda: binary(EQUIVALENT, n=[0, 5, 10]), "needs a subject"),
        (lambda: binary(Predictive(below=0.1)), "in success is a Rule"),
        (lambda: binary(EQUIVALENT, Predictive(below=0.1), n=9, m=9), "only one"),
        (lambda: replace(DESIGNS[2], control=None), "compares two probabilities or rates"),
        (lambda: DESIGNS[0].looks(treatment=[0.1, 0.2], control=0.1), "one assumption"),
        (lambda: DESIGNS[0].boundary(look=4), "at most 3"),
        (lambda: DESIGNS[0].stopping_rules(), "control"),
        (lambda: DESIGNS[2].calibrate(0.9, treatment=0.3, control=0.3), "cannot set the chance"),
        (
            lambda: DESIGNS[0].resized(10**8).prob_success(treatment=0.3, control=0.3),
            "at most 5,000 outcomes",
        ),
    ],
)
def test_bad_input_is_named(run, message):
    with pytest.raises(rf.RaiffaError, match=message):
        run()


@pytest.mark.parametrize(("margin", "control"), [(-0.1, None), (20, None), (-10, Arm(n=9))])
def test_a_margin_that_is_no_possible_value_is_refused(margin, control):
    rule = Rule(margin=margin, probability=0.9)
    with pytest.raises(rf.InputError, match="needs a margin between"):
        Trial(lk.Bernoulli(), treatment=Arm(n=9), control=control, success=[rule])


def test_a_power_out_of_reach_is_said_to_be_so_under_a_predictive_rule():
    trial = Trial(
        lk.Bernoulli(),
        treatment=Arm(n=[2, 35]),
        success=[Rule(margin=0.2, probability=0.99)],
        futility=[Predictive(below=0.1)],
    )
    with pytest.raises(rf.InputError, match="no n up to"):
        trial.sample_size(0.8, treatment=0.15)


@pytest.mark.parametrize(
    ("trial", "truth", "n"),
    [
        (
            rf.Trial(
                lk.Bernoulli(),
                treatment=rf.Arm(n=[1, 2, 3]),
                control=rf.Arm(n=[1, 2, 3]),
                success=[rf.Rule(probability=[1, 0.99, 0.975])],
            ),
            (0.55, 0.5),
            1200,
        ),
        (
            rf.Trial(
                lk.Poisson(),
                treatment=rf.Arm(n=[2, 5]),
                control=rf.Arm(n=[3, 7]),
                success=[rf.Rule(lift=-0.03, probability=0.97, alternative="less")],
                futility=[rf.Rule(probability=0.5)],
            ),
            (0.4, 0.5),
            500,
        ),
        (
            rf.Trial(
                lk.Bernoulli(),
                treatment=rf.Arm(n=[2, 3, 7]),
                success=[rf.Rule(margin=0.3, probability=0.99)],
            ),
            (0.335, None),
            1500,
        ),
    ],
)
def test_the_sawtooth_of_several_looks_is_bounded_to_within_a_count(trial, truth, n):
    search = SampleSizeSearch(trial._looks, trial._truths(*truth), 0.8, 10, 10**6)
    sizes = np.arange(n, n + search._block(n))
    assert len(sizes) > 40
    upper, lower = (search._bound(sizes, side)[::5] for side in (1, -1))
    power = np.array([search.power(int(size), 0) for size in sizes[::5]])
    one_count = search.power(n, 1) - search.power(n, 0)
    assert (lower < power).all()
    assert (power < upper).all()
    assert (upper - lower < one_count).all()


def test_a_large_trial_of_several_looks_has_the_least_size_that_works():
    arm, truth = rf.Arm(n=[1, 2]), {"treatment": 0.38, "control": 0.3}
    rule = rf.Rule(probability=[0.995, 0.975])
    trial = rf.Trial(lk.Bernoulli(), treatment=arm, control=arm, success=[rule])
    n = trial.sample_size(0.85, **truth)
    *smaller, enough = (trial.resized(size).prob_success(**truth) for size in range(n - 30, n + 1))
    assert max(smaller) < 0.85 <= enough


@pytest.mark.parametrize(
    ("likelihood", "prior", "rest"),
    [
        (lk.Bernoulli(), rf.Beta(2, 3), lambda k: stats.betabinom(6000, 2 + k, 3003 - k)),
        (lk.Poisson(), None, lambda k: stats.nbinom(0.5 + k, 1 / 3)),
    ],
)
def test_the_forecast_of_a_final_count_is_its_predictive_distribution(likelihood, prior, rest):
    now = ArmModel.of(likelihood, prior, 3000)
    counts, finals = np.array([0.0, 5, 750, 3000]), np.arange(9001.0)
    masses = _predictive_masses(now, now.sized(9000), counts, finals)
    assert masses == pytest.approx(rest(counts).pmf(finals[:, None] - counts), rel=1e-9, abs=1e-15)


def test_a_search_in_the_wrong_direction_says_how_to_turn_it():
    with pytest.raises(rf.InputError, match="If lower is better"):
        binary(Rule(probability=0.975)).sample_size(0.8, treatment=0.1, control=0.4, largest=300)
