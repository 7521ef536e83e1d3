"""Formulas of parameters, on a grid and under conjugate priors."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.inference.grid.models import Gaussian
from tests.inference.grid.test_engine import FAILED, HOURS, ROWS, assert_same

REGRESSION = rf.fit(lk.Regression(), ROWS, predictors={"dose": [0, 1, 1, 2, 4, 5]})


def test_formulas_of_one_conjugate_parameter_are_exact():
    fit = rf.fit(lk.Exponential(), HOURS)
    rate = fit.posterior
    assert fit.marginal("quantile(0.1)").cdf(8) == pytest.approx(
        rate.sf(-np.log(0.9) / 8), rel=1e-11
    )
    assert fit.marginal("1 - survival(30)").cdf(0.3) == pytest.approx(rate.cdf(-np.log(0.7) / 30))
    assert fit.marginal("expectation()").mean() == pytest.approx((1 / rate).mean())
    binomial = rf.fit(lk.Binomial(), 3, trials=10, prior=rf.Beta(1, 1))
    assert_same(binomial.marginal("probability / (1 - probability)"), stats.betaprime(4, 8))


def test_a_formula_that_is_not_linear_is_solved_for():
    fit = rf.fit(lk.Exponential(), HOURS)
    x = fit.posterior.ppf([0.01, 0.5, 0.99])
    found = fit.marginal("rate + exp(50 * rate) * rate").cdf(x + np.exp(50 * x) * x)
    assert found == pytest.approx([0.01, 0.5, 0.99], abs=1e-6)


@pytest.mark.parametrize(
    ("model", "formula"), [(lk.Normal(), "mean / sd"), (Gaussian(), "location / scale")]
)
def test_a_standardised_mean_has_its_confidence_distribution(model, formula):
    n, effects = len(ROWS), np.array([0.0, 1.0, 2.0])
    exact = stats.nct.sf(ROWS.mean() / stats.sem(ROWS), n - 1, effects * n**0.5)
    assert rf.fit(model, ROWS).marginal(formula).cdf(effects) == pytest.approx(exact, abs=1e-6)


def test_a_ratio_whose_denominator_may_be_zero():
    """P(location / scale ≤ c) gives that of the reciprocal, which has Cauchy tails."""
    fit = rf.fit(Gaussian(), ROWS - 2)
    effect, ratio = fit.marginal("location / scale"), fit.marginal("scale / location")
    assert ratio.cdf(2) == pytest.approx(effect.cdf(0) + effect.sf(0.5), abs=1e-6)
    assert np.isnan(ratio.mean())
    assert fit.marginal("location^2").cdf(4) == pytest.approx(
        np.diff(fit.marginal("location").cdf([-2, 2]))[0]
    )


def test_formulas_of_a_regression():
    assert REGRESSION.marginal("intercept + 2 * dose") == REGRESSION.posterior.combination([1, 2])
    draws = REGRESSION.posterior.sample(400_000, rng=0)["mean"]
    found = REGRESSION.marginal("-intercept / dose").cdf(0.3)
    assert found == pytest.approx((-draws[:, 0] / draws[:, 1] <= 0.3).mean(), abs=3e-3)


def test_formulas_know_their_dependence():
    fit, other = (rf.fit(lk.Weibull(), k * HOURS, events=FAILED) for k in (1, 2))
    for first, second in ("quantile(0.1)", "quantile(0.5)"), ("scale", "quantile(0.5)"):
        with pytest.raises(rf.InputError, match="not independent"):
            rf.prob_greater(fit.marginal(first), fit.marginal(second))
    a, b = (each.marginal("survival(50)") for each in (fit, other))
    assert rf.product(a, b).mean() == pytest.approx(a.mean() * b.mean(), rel=1e-6)
    assert rf.total(a, b).mean() == pytest.approx(a.mean() + b.mean(), rel=1e-6)
    assert rf.prob_greater(b, a) == pytest.approx(b.expect(a.cdf), abs=1e-6)


def test_summary_and_compare_take_formulas():
    fit = rf.fit(lk.Weibull(), np.r_[HOURS, 2 * HOURS], by=[*"a" * 7, *"b" * 7])
    table = fit.summary(on=["quantile(0.1)", "shape"])
    assert table["parameter"].to_list() == ["quantile(0.1)", "shape"] * 2
    assert table["median"][2] == pytest.approx(2 * table["median"][0], rel=1e-6)
    a, b = fit.marginal("survival(70)")
    found = rf.compare(fit, on="survival(70)", baseline="a")["prob_best"][1]
    assert found == pytest.approx(b.expect(a.cdf), abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("2 * shap", "did you mean 'shape'"),
        ("quantil(0.1)", "did you mean 'quantile'"),
        ("quantile(10)", "probability of a quantile"),
        ("quantile(shape)", "must be a number"),
        ("survival(-1)", "lies from 0"),
        ("1 + 2", "none of the parameters"),
        ("shape.real", "not allowed"),
        ("shape / 0", "infinite or undefined"),
    ],
)
def test_a_wrong_formula_is_explained(formula, message):
    with pytest.raises(rf.InputError, match=message):
        rf.fit(lk.Weibull(), HOURS).marginal(formula)


def test_a_formula_of_one_quantity_may_rise_and_fall():
    fit = rf.fit(lk.Binomial(), [5, 0, 900], trials=[12, 3, 1000], by=[0, 1, 2])
    p, found = fit.posterior, fit.marginal("probability * (1 - probability)")
    y = np.c_[[0.01, 0.09, 0.249]]
    half = np.sqrt(0.25 - y)
    assert found.sf(y) == pytest.approx(p.cdf(0.5 + half) - p.cdf(0.5 - half), abs=1e-9)
    assert found.pdf(y) == pytest.approx((p.pdf(0.5 + half) + p.pdf(0.5 - half)) / (2 * half))
    assert found.mean() == pytest.approx(p.mean() - p.moment(2))
    assert found.cdf(found.ppf(0.9)) == pytest.approx(0.9)
    assert found.support()[1] == pytest.approx(0.25)


def test_two_of_three_like_parts():
    fit = rf.fit(lk.Weibull(), HOURS, events=FAILED)
    one = fit.marginal("survival(50)").ppf(0.2)
    system = fit.marginal("3 * survival(50)^2 - 2 * survival(50)^3")
    assert system.ppf(0.2) == pytest.approx(3 * one**2 - 2 * one**3)


def test_a_formula_is_solved_for_though_it_leaves_a_parameter_out():
    fit = rf.fit(Gaussian(), ROWS)
    x = fit.marginal("scale").ppf(0.3)
    assert fit.marginal("scale + scale^2").cdf(x + x * x) == pytest.approx(0.3, abs=1e-6)


def weibull_cdf(hours, failed, entry, most_rate):
    """P(scale^−shape ≤ most_rate(shape)). Given the shape, that rate has a gamma distribution."""
    shape, count = np.exp(np.linspace(-9, 3.5, 2001)), failed.sum()
    total = (hours ** shape[:, None] - entry ** shape[:, None]).sum(axis=1)
    logs = -(np.log(shape) ** 2) / 2 + (count - 1) * np.log(shape) - count * np.log(total)
    weights = special.softmax(logs + shape * np.log(hours[failed]).sum())
    return weights @ special.gammainc(count, total * most_rate(shape))


def test_the_reliability_of_a_part_that_has_already_run():
    failed = np.asarray(FAILED, dtype=bool)
    found = rf.fit(lk.Weibull(), HOURS, events=failed).marginal("survival(60) / survival(40)")
    exact = weibull_cdf(HOURS, failed, 0, lambda k: -np.log(0.8) / (60**k - 40**k))
    assert found.sf(0.8) == pytest.approx(exact, abs=1e-6)


def test_slices_that_have_a_second_mode():
    """With every row late, a high hazard beyond the rows suits a tiny shape and a large one."""
    rng = np.random.default_rng(1)
    life, age = 3000 * rng.weibull(1.8, 120), rng.uniform(100, 1500, 120)
    life[80:] = np.inf
    hours, failed = np.minimum(life, age), life < age
    fit = rf.fit(lk.Weibull(), hours, events=failed, entry=0.3 * hours)
    for level in 0.1, 0.7:
        exact = weibull_cdf(hours, failed, 0.3 * hours, lambda k, s=level: -np.log(s) / 2000**k)
        assert fit.marginal("survival(2000)").sf(level) == pytest.approx(exact, abs=1e-6)


def test_a_formula_that_is_monotone_in_no_parameter_is_refused():
    fit = rf.fit(Gaussian(), ROWS - ROWS.mean())
    with pytest.raises(rf.AccuracyError, match="rise or fall steadily"):
        fit.marginal("location^2 + log(scale / 2)^2").median()


def test_the_hazard_of_a_weibull():
    failed = np.asarray(FAILED, dtype=bool)
    found = rf.fit(lk.Weibull(), HOURS, events=failed).marginal("hazard(40)")
    exact = weibull_cdf(HOURS, failed, 0, lambda k: 0.01 / (k * 40 ** (k - 1)))
    assert found.cdf(0.01) == pytest.approx(exact, abs=1e-6)


def test_a_mean_that_may_be_infinite_is_refused():
    with pytest.raises(rf.AccuracyError, match="must be finite"):
        rf.fit(lk.LogLogistic(), HOURS).marginal("expectation()").median()


def test_formulas_of_several_probabilities():
    fit = rf.fit(lk.Multinomial(), {"a": [12, 0], "b": [5, 3], "c": [20, 1]}, by=[0, 1])
    a, b, c = np.array([[12.5, 0.5], [5.5, 3.5], [20.5, 1.5]])
    difference = fit.marginal("probability[a] - probability[b]")
    assert difference.cdf(0) == pytest.approx(stats.beta(a, b).cdf(0.5), abs=1e-9)
    share = fit.marginal("probability[a] / (probability[a] + probability[b])")
    assert share.cdf(0.6) == pytest.approx(stats.beta(a, b).cdf(0.6), abs=1e-6)
    odds = fit.marginal("(probability[a] + probability[b]) / probability[c]")
    assert odds.cdf(1.2) == pytest.approx(stats.betaprime(a + b, c).cdf(1.2), abs=1e-6)


def test_a_quantile_of_a_regression_is_a_noncentral_t():
    design, row = np.c_[np.ones(6), [0, 1, 1, 2, 4, 5]], np.array([1, 3])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, ROWS)
    root_leverage = np.sqrt(row @ np.linalg.solve(design.T @ design, row))
    t = stats.nct(4, stats.norm.ppf(0.9) / root_leverage).ppf(0.8)
    bound = row @ coefficients + t * root_leverage * np.sqrt(squares / 4)
    at = {"predictors": {"dose": 3}}
    assert REGRESSION.marginal("quantile(0.9)", **at).cdf(bound) == pytest.approx(0.8, abs=1e-6)
    assert REGRESSION.marginal(f"survival({bound})", **at).cdf(0.1) == pytest.approx(0.8, abs=1e-6)
    assert REGRESSION.marginal("expectation()", **at) == REGRESSION.posterior.combination(row)


def test_the_chance_of_failing_between_two_ages():
    """Given the shape, it exceeds a level for the rates between two roots, if its peak does."""
    failed, (t, weights) = np.asarray(FAILED, dtype=bool), special.roots_legendre(200)
    fit, count = rf.fit(lk.Weibull(), HOURS, events=failed), failed.sum()

    def chance(log_rate, k):
        return np.exp(-np.exp(log_rate) * 60**k) - np.exp(-np.exp(log_rate) * 150**k)

    def peak(k):
        return np.log(k * np.log(150 / 60) / (150**k - 60**k))

    def density(log_k):
        k = np.exp(log_k)
        log_total = np.log((HOURS ** k[:, None]).sum(axis=1))
        logs = count * (log_k - log_total) + k * np.log(HOURS[failed]).sum() - log_k**2 / 2
        return np.exp(logs) / k, log_total

    least = np.log(optimize.brentq(lambda k: chance(peak(k), k) - 0.25, 0.1, 9))
    log_k = least + (3 - least) * (t + 1) ** 2 / 4
    (heights, log_total), k = density(log_k), np.exp(log_k)
    ends = np.array([peak(k), peak(k)])
    for step in 32 / 2.0 ** np.arange(45):
        ends += np.where(chance(ends, k) > 0.25, step, -step) * np.c_[[-1, 1]]
    (inside,) = np.diff(special.gammainc(count, np.exp(ends + log_total)), axis=0)
    exact = weights @ (heights * inside * (t + 1)) * (3 - least) / 2
    exact /= 5 * weights @ density(5 * t - 2)[0]
    assert fit.marginal("survival(60) - survival(150)").sf(0.25) == pytest.approx(exact, abs=1e-6)
    assert fit.marginal("survival(150) - survival(60)").cdf(-0.25) == pytest.approx(exact, abs=1e-6)


def test_a_difference_of_survival_probabilities_in_other_spellings():
    fit = rf.fit(lk.Normal(), ROWS)
    a, b = ROWS.min(), ROWS.max()
    within = fit.marginal(f"survival({a}) - survival({b})").ppf(0.3)
    assert fit.marginal(f"cdf({b}) - cdf({a})").cdf(within) == pytest.approx(0.3)
    per_million = fit.marginal(f"1e6 * cdf({a}) + survival({b}) * 1e6")
    assert per_million.sf(1e6 * (1 - within)) == pytest.approx(0.3)


def test_a_capability_index():
    """Given the sd, the index exceeds a level if the mean is within a distance of the target."""
    x = np.random.default_rng(0).normal(10.1, 1, 60)
    found = rf.fit(lk.Normal(), x).marginal("(4 - abs(mean - 10)) / (3 * sd)")
    t, weights = special.roots_legendre(200)
    sd = 0.4 + (4 / 3 / 1.3 - 0.4) * (t + 1) / 2
    mean, distance = stats.norm(x.mean(), sd / np.sqrt(60)), 4 - 3 * 1.3 * sd
    of_sd = 2 * sd * stats.invgamma.pdf(sd**2, 59 / 2, scale=60 * x.var() / 2)
    inside = mean.cdf(10 + distance) - mean.cdf(10 - distance)
    exact = weights @ (of_sd * inside) * (4 / 3 / 1.3 - 0.4) / 2
    assert found.sf(1.3) == pytest.approx(exact, abs=1e-6)


def test_the_parameter_that_predictors_replace():
    """With a flat prior on each of two logits, each probability has a beta posterior."""
    fit = rf.fit(lk.Binomial(), [12, 20], trials=50, predictors={"dose": [0, 2]})
    found = fit.marginal("probability", predictors={"dose": 2})
    assert found.cdf(0.35) == pytest.approx(stats.beta(20, 30).cdf(0.35), abs=1e-6)
    lives = rf.fit(lk.Weibull(shape=2), [3, 4, 1, 2], predictors={"hot": [0, 0, 1, 1]})
    rate = lives.marginal("rate", predictors={"hot": 1})
    assert rate.cdf(0.3) == pytest.approx(stats.gamma(2, scale=1 / 5).cdf(0.3), abs=1e-6)
    with pytest.raises(rf.InputError, match="give the value of each predictor"):
        fit.marginal("2 * probability")
