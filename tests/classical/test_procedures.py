import math

import numpy as np
import pytest
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.classical import t_test, variance_test, z_test

RNG = np.random.default_rng(5)
X, Y, SHORT = RNG.normal(3, 2, 12), RNG.normal(2, 1, 12), RNG.normal(2, 4, 5)
ALTERNATIVES = pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])


def close(expected):
    return pytest.approx(expected, rel=1e-11, abs=0)


def numbers(result):
    return [result.statistic, result.df, result.pvalue, *result.interval(0.9)]


@ALTERNATIVES
def test_t_tests_agree_with_scipy(alternative):
    side = {"alternative": alternative}
    for ours, theirs in [
        (t_test(X, null=2.5, **side), stats.ttest_1samp(X, 2.5, **side)),
        (t_test(X, Y, paired=True, **side), stats.ttest_rel(X, Y, **side)),
        (t_test(X, SHORT, equal_variance=True, **side), stats.ttest_ind(X, SHORT, **side)),
        (t_test(X, SHORT, **side), stats.ttest_ind(X, SHORT, equal_var=False, **side)),
    ]:
        expected = [theirs.statistic, theirs.df, theirs.pvalue, *theirs.confidence_interval(0.9)]
        assert numbers(ours) == close(expected)
        assert {type(number) for number in numbers(ours)} == {float}


def test_z_test_takes_moments_without_an_sd():
    assert rf.classical.z_test(rf.Moments(n=4, mean=5.5), sd=0.5, null=5).statistic == 2


def test_z_test_gives_each_sample_its_own_sd():
    error, gap = math.sqrt(4 / 12 + 9 / 5), X.mean() - SHORT.mean()
    z = (gap - 0.5) / error
    expected = [z, math.inf, math.erfc(abs(z) / 2**0.5), *stats.norm(gap, error).interval(0.9)]
    assert numbers(z_test(X, SHORT, sd=(2, 3), null=0.5)) == close(expected)
    assert z_test(X, Y, sd=2).statistic == z_test(X, Y, sd=(2, 2)).statistic
    assert z_test(130, sd=1, null=100, alternative="greater").pvalue == close(stats.norm.sf(30))


@pytest.mark.parametrize(("mean", "df"), [(None, 11), (2.0, 12)])
def test_variance_test_follows_the_chi_squared_distribution(mean, df):
    squares, chi2 = np.sum((X - (mean or X.mean())) ** 2), stats.chi2(df)
    above, below = chi2.sf(squares / 3), chi2.cdf(squares / 3)
    for alternative, pvalue, limits in [
        ("two-sided", 2 * min(above, below), squares / chi2.ppf([0.95, 0.05])),
        ("greater", above, [squares / chi2.ppf(0.9), math.inf]),
        ("less", below, [0, squares / chi2.ppf(0.1)]),
    ]:
        result = variance_test(X, null=3, mean=mean, alternative=alternative)
        assert numbers(result) == close([squares / 3, df, pvalue, *limits])


def test_intervals_are_those_of_the_reference_posteriors():
    def posterior(likelihood, values, name):
        return rf.fit(likelihood, values).marginal(name)

    known = posterior(lk.Normal(sd=2), X, "mean"), posterior(lk.Normal(sd=3), SHORT, "mean")
    for result, twin in [
        (z_test(X, sd=2), known[0]),
        (z_test(X, SHORT, sd=(2, 3)), rf.difference(*known)),
        (t_test(X), posterior(lk.Normal(), X, "mean")),
        (t_test(X, Y, paired=True), posterior(lk.Normal(), X - Y, "mean")),
        (variance_test(X, null=1), posterior(lk.Normal(), X, "variance")),
        (variance_test(X, null=1, mean=2), posterior(lk.Normal(mean=2), X, "variance")),
    ]:
        assert result.interval(0.8) == close(twin.interval(0.8))
        assert result.posterior.interval(0.8) == close(twin.interval(0.8))


def test_the_pooled_interval_is_that_of_a_shared_variance():
    fit = rf.fit(lk.Normal(shared_variance=True), [*X, *SHORT], by=[0] * 12 + [1] * 5)
    lower, upper = t_test(X, SHORT, equal_variance=True).interval(0.9)

    def below(variance, limit):
        return stats.norm.cdf(limit, X.mean() - SHORT.mean(), np.sqrt(variance * (1 / 12 + 1 / 5)))

    tails = fit[0].marginal("variance").expect(below, np.array([lower, upper]))
    assert tails == pytest.approx([0.05, 0.95], abs=1e-9)


def test_the_twin_of_welch_is_behrens_fisher_and_wider():
    result = t_test(X, SHORT)
    twin = rf.difference(*(rf.fit(lk.Normal(), v).marginal("mean") for v in (X, SHORT)))
    assert result.posterior.interval() == pytest.approx(twin.interval(), abs=1e-8)
    assert np.diff(twin.interval()) > np.diff(result.interval())


@pytest.mark.parametrize("unit", [2.0**-400, 2.0**-200, 2.0**200, 2.0**400])
def test_the_unit_does_not_matter(unit):
    def results(c):
        tests = [
            t_test(X * c, null=c),
            t_test(X * c, SHORT * c),
            t_test(X * c, SHORT * c, equal_variance=True),
            t_test(X * c, Y * c, paired=True),
            z_test(X * c, Y * c, sd=(c, 2 * c)),
        ]
        variance = variance_test(X * c, null=3 * c * c)
        return [
            *(x for r in tests for x in (r.statistic, r.df, r.pvalue, r.interval()[0] / c)),
            *(variance.pvalue, variance.interval()[1] / c / c, tests[0].log_bayes_factor()),
        ]

    assert results(unit) == close(results(1.0))


def test_moments_stand_for_their_rows():
    x, y = (rf.Moments(n=len(v), mean=v.mean(), sd=v.std(ddof=1)) for v in (X, SHORT))
    assert numbers(t_test(x, y)) == close(numbers(t_test(X, SHORT)))
    assert numbers(variance_test(x, 3, mean=1)) == close(numbers(variance_test(X, 3, mean=1)))


def test_a_missing_value_skips_its_row_or_its_whole_pair():
    x, y = [*X, None, 1.0, np.nan], [*Y, 7.0, None, None]
    paired, apart = t_test(x, y, paired=True), t_test(x, y)
    assert (paired.n_missing, numbers(paired)) == (3, close(numbers(t_test(X, Y, paired=True))))
    assert (apart.n_missing, numbers(apart)) == (4, close(numbers(t_test([*X, 1], [*Y, 7]))))
    assert "3 skipped" in repr(paired)


def test_one_constant_sample_leaves_welch_a_test_but_no_twin():
    result = t_test(X, [2, 2, 2])
    assert numbers(result)[:3] == close(numbers(t_test(X, null=2))[:3])
    row = result.summary(bayesian=True).row(0, named=True)
    assert (row["credible_lower"], row["note"][:8]) == (None, "improper")
    with pytest.raises(rf.ImproperError):
        result.posterior.mean()


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: t_test([]), "too small"),
        (lambda: t_test([1.0, None]), "too small"),
        (lambda: t_test(X, [1.0]), r"y .* too small"),
        (lambda: t_test([1], [2], equal_variance=True), "needs 3"),
        (lambda: t_test([0.1] * 7), "no variance"),
        (lambda: t_test([1, 1], [2, 2]), "no variance"),
        (lambda: t_test(X + 0.001, X, paired=True), "no variance"),
        (lambda: t_test(X * 1e-160), "no variance"),
        (lambda: t_test(X * 1e160), "overflows"),
        (lambda: t_test([1, 2, math.inf]), "finite"),
        (lambda: t_test(X, SHORT, paired=True), "equal length, but x has 12 and y has 5"),
        (lambda: t_test(X, 1.0, paired=True), "equal length"),
        (lambda: t_test(X, paired=True), "needs y"),
        (lambda: t_test(rf.Moments(n=5, mean=0, sd=1), X, paired=True), "Moments"),
        (lambda: t_test(X, alternative="larger"), "unknown alternative"),
        (lambda: t_test(X, null=math.nan), "null must be finite"),
        (lambda: t_test(X).interval(95), "mass"),
        (lambda: t_test(X).log_bayes_factor(0), "scale"),
        (lambda: t_test(X, Y).log_bayes_factor(), "equal_variance"),
        (lambda: z_test(X), "sd="),
        (lambda: z_test(X, sd=(1, 2)), "one for each sample"),
        (lambda: z_test(X, sd=-1), "sd must be positive"),
        (lambda: z_test([], sd=1), "too small"),
        (lambda: variance_test(X), "null="),
        (lambda: variance_test(X, null=0), "null must be positive"),
        (lambda: variance_test([1], null=1), "too small"),
        (lambda: variance_test([2, 2], null=1, mean=2), "no variance"),
    ],
)
def test_bad_input_is_named(run, message):
    with pytest.raises(rf.RaiffaError, match=message):
        run()
