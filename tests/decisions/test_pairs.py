"""`prob_greater`, `difference` and `ratio`, against closed forms and 30-digit integrals."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests.decisions.arms import CONTINUOUS, WITH_ATOMS, gamma, normal, student

LEVELS = np.array([0.025, 0.5, 0.9])


def whole_beta_greater(a, b, c, d):
    """P(Beta(a, b) > Beta(c, d)) for a whole a, as a finite sum."""
    with mp.workdps(40):
        terms = (mp.beta(c + i, d + b) / (b + i) / mp.beta(1 + i, b) for i in range(a))
        return float(mp.fsum(terms) / mp.beta(c, d))


def beta_cdf_by_mpmath(first, second, boundary, kinks):
    """P(X ≤ boundary(Y)) for beta variables."""

    def term(y):
        x = min(max(boundary(y), 0), 1)
        density = y ** (second[0] - 1) * (1 - y) ** (second[1] - 1) / mp.beta(*second)
        return mp.betainc(*first, 0, x, regularized=True) * density

    with mp.workdps(25):
        return float(mp.quad(term, sorted({0, 1, *(y for y in kinks if 0 < y < 1)})))


@pytest.mark.parametrize(
    "shapes",
    [(124, 878, 101, 901), (1001, 9001, 1301, 8701), (12, 190, 104, 98), (1, 0.01, 0.3, 2)],
)
def test_betas_by_every_route_and_in_far_tails(shapes):
    a, b, expected = rf.Beta(*shapes[:2]), rf.Beta(*shapes[2:]), whole_beta_greater(*shapes)
    routes = rf.prob_greater(a, b), rf.difference(a, b).sf(0), rf.ratio(a, b).sf(1)
    assert routes == pytest.approx([expected] * 3, rel=1e-7, abs=0)
    assert rf.prob_greater(-b, -a) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize(("a", "b"), [(0.002, 0.001), (20.5, 160.5), (1e9, 0.5), (3e8, 3e8)])
def test_gammas_match_their_beta_integral(a, b):
    first, second = gamma(a, 1.0001), gamma(b, 1)
    expected = special.betainc(b, a, 1 / 2.0001)
    assert rf.prob_greater(first, second) == pytest.approx(expected, rel=1e-7, abs=0)
    assert rf.difference(first, second).sf(0) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("shapes", [((14.5, 9.5), (0.5, 6.5)), ((0.5, 0.5), (2.5, 0.7))])
def test_difference_and_ratio_of_betas_with_steep_ends(shapes):
    arms = [rf.Beta(*each) for each in shapes]
    for level, z in zip(LEVELS, rf.difference(*arms).ppf(LEVELS), strict=True):
        cdf = beta_cdf_by_mpmath(*shapes, lambda y, z=z: y + z, [-z, 1 - z])
        assert cdf == pytest.approx(level, abs=1e-9)
    for level, r in zip(LEVELS, rf.ratio(*arms).ppf(LEVELS), strict=True):
        cdf = beta_cdf_by_mpmath(*shapes, lambda y, r=r: y * r, [1 / r])
        assert cdf == pytest.approx(level, abs=1e-9)


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        (rf.difference(gamma(1, 2), gamma(1, 2)), stats.laplace(scale=0.5)),
        (rf.difference(rf.Uniform(0, 1), rf.Uniform(0, 1)), stats.triang(0.5, -1, 2)),
        (rf.difference(gamma(0.3, 2), -gamma(0.4, 2)), stats.gamma(0.7, scale=0.5)),
        (rf.ratio(normal(0, 3), normal(0, 2)), stats.cauchy(scale=1.5)),
        (rf.ratio(normal(0, 1), gamma(2.5, 2.5).sqrt()), stats.t(5)),
        (rf.ratio(2, student(1, 0, 1)), stats.cauchy(scale=2)),
        (rf.ratio(rf.Beta(2, 3), 1 / rf.Beta(5, 4)), stats.beta(2, 7)),
        (rf.difference(rf.difference(gamma(2, 1), -gamma(3, 1)), -gamma(4, 1)), stats.gamma(9)),
    ],
    ids=lambda value: getattr(getattr(value, "dist", None), "name", ""),
)
def test_contrasts_that_equal_a_named_distribution(distribution, expected):
    x = expected.ppf([1e-6, 0.025, 0.4, 0.9])
    assert distribution.cdf(x) == pytest.approx(expected.cdf(x), abs=1e-9)
    assert distribution.pdf(x) == pytest.approx(expected.pdf(x), rel=1e-7)
    assert distribution.isf(0.1) == pytest.approx(x[-1], rel=1e-8)
    assert distribution.support() == expected.support()
    assert distribution.mean() == pytest.approx(expected.mean(), nan_ok=True, abs=1e-9)
    assert distribution.var() == pytest.approx(expected.var(), nan_ok=True)
    assert stats.kstest(distribution.sample(500, rng=1), expected.cdf).pvalue > 1e-3


def test_a_contrast_is_a_full_distribution():
    distribution, expected = rf.difference(gamma(2, 1), -gamma(3, 1)), gamma(5, 1)
    assert distribution.mode() == pytest.approx(4, abs=1e-6)
    assert distribution.hdi() == pytest.approx(expected.hdi(), abs=1e-7)
    assert distribution.logsf(200) == pytest.approx(expected.logsf(200), rel=1e-9)
    assert distribution.log().mean() == pytest.approx(special.digamma(5))
    assert pickle.loads(pickle.dumps(distribution)) == distribution


def test_closed_forms():
    assert rf.difference(student(1, 3, 1), student(1, 1, 2)) == student(1, 2, 3)
    assert rf.difference(normal(3, 1), 1) == normal(2, 1)
    assert rf.ratio(1 / gamma(3, 2), 1 / gamma(4, 1)) == rf.BetaPrime(4, 3, scale=2)
    logs = rf.LogNormal(mean_log=2, sd_log=3), rf.LogNormal(mean_log=1, sd_log=4)
    assert rf.ratio(*logs) == rf.LogNormal(mean_log=1, sd_log=5)
    mixed = rf.difference(rf.Mixture([normal(0, 3), normal(1, 3)]), normal(0, 4))
    assert mixed.components == (normal(0, 5), normal(1, 5))


def test_moments_that_do_not_exist():
    lift = rf.ratio(rf.Beta(5, 57), rf.Beta(1, 76))
    assert (lift.mean(), lift.var()) == (np.inf, np.inf)
    assert np.isnan(rf.ratio(normal(5, 1), normal(9, 1)).mean())
    assert rf.difference(student(2, 1, 1), student(5, 0, 1)).var() == np.inf


def test_equal_arms_with_no_successes_or_no_failures():
    none, every = rf.Beta(0.5, 40.5), rf.Beta(40.5, 0.5)
    assert (rf.difference(none, none).pdf(0), rf.ratio(every, every).pdf(1)) == (np.inf, np.inf)
    assert rf.difference(none, none).median() == pytest.approx(0, abs=1e-12)
    assert rf.ratio(every, every).median() == pytest.approx(1, abs=1e-12)


def test_quantiles_that_are_hundreds_of_decades_from_one():
    first, second = rf.Beta(0.001, 10), rf.Beta(0.003, 25)
    for distribution, level in (rf.difference(first, second), 0.6), (rf.ratio(first, second), 0.8):
        x = distribution.ppf(level)
        assert abs(np.log10(abs(x))) > 20
        assert distribution.cdf(x) == pytest.approx(level, abs=1e-9)


def test_a_large_common_location_costs_no_digits():
    near, far = (rf.prob_greater(student(3, at + 1, 1), student(5, at, 2)) for at in (0, 1e12))
    assert far == pytest.approx(near, abs=1e-10)


def test_a_kink_in_the_flank_is_not_missed():
    means = np.linspace(-2.9, -1.6, 40)
    prior = rf.Laplace(location=0, scale=1)
    kinked = rf.fit(lk.Normal(sd=0.5), means, by=np.arange(40), prior=prior).posterior
    rival = normal(-0.45, 0.3)

    def by_quad(mean):
        def density(x):
            return np.exp(-abs(x) - 2 * (x - mean) ** 2)

        def area(f):
            return integrate.quad(f, -9, 5, points=[0], epsabs=0, epsrel=1e-12)[0]

        return area(lambda x: density(x) * special.ndtr((-0.45 - x) / 0.3)) / area(density)

    expected = [by_quad(mean) for mean in means]
    assert rf.prob_greater(rival, kinked) == pytest.approx(expected, abs=1e-9)
    assert rf.prob_best([rival, kinked])[:, 0] == pytest.approx(expected, abs=1e-9)


def test_counts():
    first, second, skellam = rf.Poisson(6.5), rf.Poisson(4), stats.skellam(6.5, 4)
    distribution = rf.difference(first, second)
    assert distribution.pmf([-3, 0, 7]) == pytest.approx(skellam.pmf([-3, 0, 7]))
    assert distribution.interval() == skellam.interval(0.95)
    assert rf.prob_greater(first, second) == pytest.approx(skellam.sf(0), abs=1e-12)
    far = stats.skellam(2, 90).pmf(np.arange(1, 40)).sum()
    assert rf.prob_greater(rf.Poisson(2), rf.Poisson(90)) == pytest.approx(far, rel=1e-6, abs=0)


def test_atoms_beside_a_density():
    spiked = rf.Mixture([rf.PointMass(0), rf.Uniform(0, 1)], weights=[0.4, 0.6])
    assert rf.prob_greater(spiked, spiked) == pytest.approx((1 - 0.4**2) / 2)
    distribution = rf.difference(spiked, spiked)
    assert (distribution.pmf(0), distribution.sf(0.5)) == pytest.approx((0.16, 0.24 / 2 + 0.36 / 8))
    share = rf.ratio(spiked, rf.Uniform(0, 1))
    assert (share.pmf(0), share.sf(2)) == pytest.approx((0.4, 0.6 / 4))
    with pytest.raises(rf.InputError, match="exactly 0"):
        rf.ratio(rf.Beta(2, 2), spiked)


@given(st.sampled_from(CONTINUOUS), st.sampled_from(CONTINUOUS + WITH_ATOMS))
def test_any_two_arms_agree_with_themselves(a, b):
    chance = rf.prob_greater(a, b)
    assert chance + rf.prob_greater(b, a) == pytest.approx(1, abs=1e-9)
    assert rf.prob_best([a, b])[0] == pytest.approx(chance, abs=1e-9)
    assert rf.difference(a, b).sf(0) == pytest.approx(chance, abs=1e-9)


@pytest.mark.parametrize("contrast", [rf.difference, rf.ratio])
def test_a_batch_is_its_members(contrast):
    first, second = rf.Beta([[0.5], [40.0], [3000.0]], 900), rf.Beta([2.5, 70.0], [30, 1000])
    batch = contrast(first, second).ppf(LEVELS[:, None, None])
    for i, j in np.ndindex(3, 2):
        alone = contrast(first[i, 0], second[j])
        assert alone.cdf(batch[:, i, j]) == pytest.approx(LEVELS, abs=1e-9)


@pytest.mark.accuracy
@pytest.mark.parametrize("contrast", [rf.difference, rf.ratio])
def test_convolution_on_a_grid_agrees_with_adaptive_quadrature(contrast):
    rng = np.random.default_rng(0)
    distribution = contrast(*(rf.Beta(*10 ** rng.uniform(-0.5, 6, (2, 1000))) for _ in range(2)))
    x = distribution.ppf(LEVELS[:, None])
    with np.errstate(all="ignore"):
        exact = np.exp(distribution._adaptively(x, False))
    assert abs(exact - LEVELS[:, None]).max() < 1e-9


@pytest.mark.parametrize(
    ("x", "y", "z"),
    [
        (student(1.36582, -0.52621, 0.11116), student(19.569, 0.01401, 0.15105), -1.35059),
        (normal(-38.776, 77.205), rf.InverseGamma(shape=2.018, scale=0.17557), -277.54),
        (student(3.8267, 0.20362, 0.66715), rf.LogNormal(mean_log=-0.082, sd_log=0.436), -5.978),
    ],
)
def test_a_faint_sharp_feature_is_not_taken_for_convergence(x, y, z):
    def term(score):
        return stats.norm.pdf(score) * first.cdf(z + second.isf(special.ndtr(-score)))

    first, second = x.to_scipy(), y.to_scipy()
    expected = integrate.cubature(lambda s: term(s[:, 0]), [-7.5], [8], rtol=1e-11).estimate
    distribution = rf.difference(x, y)
    tails = (
        distribution.cdf(z),
        1 - distribution.sf(z),
        distribution.cdf_and_pdf(np.array(z), 0.0)[0],
    )
    assert tails == pytest.approx([expected] * 3, abs=3e-10)
    assert rf.difference(y, x).cdf_and_pdf(np.array(-z), 0.0)[0] == pytest.approx(
        1 - expected, abs=3e-10
    )


def test_betas_near_one_keep_the_digits_of_their_mirror_images():
    rng = np.random.default_rng(0)
    a = 10 ** rng.uniform(10, 12, (2, 200))
    x, y = rf.Beta(a, a * 4e-6)
    mirrored = rf.difference(1 - y, 1 - x)
    assert rf.difference(x, y).cdf(mirrored.ppf(0.6)) == pytest.approx(0.6, abs=1e-9)


@pytest.mark.parametrize(("a", "b"), [(0, 0), (0, -2), (1.5, 0), (-1, 0.3), (3, 3), (2, -9)])
def test_a_ratio_of_normals_is_an_average_over_the_denominator(a, b):
    distribution, points = rf.ratio(normal(2 * a, 2), normal(b, 1)), np.array([-7, -0.4, 0, 2, 2.5])

    def term(y):
        score = points * y / 2 - a
        terms = special.ndtr(np.sign(y) * score), stats.norm.pdf(score) * abs(y) / 2
        return stats.norm.pdf(y - b) * np.array(terms)

    expected = integrate.quad_vec(term, -20, 20, points=[0], epsrel=1e-12)[0]
    assert np.array(distribution.cdf_and_pdf(points, 1e-12)) == pytest.approx(expected, abs=1e-11)


def test_a_ratio_whose_density_is_highest_at_zero():
    distribution = rf.ratio(rf.Beta(1, 3), rf.Beta(3, 4))
    assert distribution.pdf([0, 0]) == pytest.approx([3 * 3 / 7] * 2)
    steep = rf.ratio(rf.Beta(0.5, 30), rf.Beta(2.5, 40))
    assert steep.hdi() == pytest.approx((0, steep.ppf(0.95)), rel=1e-7)


@pytest.mark.parametrize("shape", [0.01, 0.5, 2.5])
def test_a_steep_difference_has_a_density_to_take_steps_by(shape):
    """Beyond 0, a gamma variable's excess over an exponential one is itself exponential."""
    distribution, points = (
        rf.difference(rf.Exponential(rate=3), gamma(shape, 1)),
        np.array([0.01, 0.4]),
    )
    above = 4**-shape * np.exp(-3 * points)
    for arms, sign in (
        (distribution, 1),
        (rf.difference(gamma(shape, 1), rf.Exponential(rate=3)), -1),
    ):
        cdf, pdf = arms.cdf_and_pdf(sign * points, 1e-10)
        assert cdf == pytest.approx(1 - above if sign > 0 else above, abs=1e-10)
        assert pdf == pytest.approx(3 * above, rel=1e-6)
    poles = rf.difference(rf.Beta(shape, 2), rf.Beta(shape, 3))
    assert poles.cdf_and_pdf(points, 1e-7)[1] == pytest.approx(poles.pdf(points), rel=1e-4)


def test_an_array_stands_for_known_values():
    bars = np.array([0.1, 0.6])
    assert rf.prob_greater(rf.Beta(2, 1), bars) == pytest.approx(1 - bars**2)


@pytest.mark.parametrize("function", [rf.prob_greater, rf.difference, rf.ratio])
def test_refusals(function):
    pooled = rf.fit(lk.Normal(shared_variance=True), [1, 2, 4, 7], by=list("aabb")).marginal("mean")
    shares = rf.Dirichlet([[2, 2, 5], [1, 3, 4]])
    for arms, error, message in [
        (pooled, rf.InputError, "use compare"),
        ((shares.marginal(0), shares.marginal(1)), rf.InputError, "one joint"),
        ((rf.Beta(0, 1), 0.5), rf.ImproperError, "improper"),
        ((shares, 0.5), rf.InputError, "marginals"),
        ((rf.fit(lk.Poisson(), [1]), 2), rf.InputError, "posterior"),
        ((rf.Beta([1, 2], 1), rf.Beta([1, 2, 3], 1)), rf.InputError, "broadcast"),
    ]:
        with pytest.raises(error, match=message):
            function(*arms)


def test_one_marginal_of_different_groups_is_independent():
    fit = rf.fit(lk.Normal(), [1, 2, 4, 1, 2, 4], by=list("aaabbb"))
    assert rf.prob_greater(fit.marginal("mean")[0], fit.posterior.marginal("mean")[1]) == (
        pytest.approx(0.5)
    )
    assert rf.prob_best(fit.marginal("mean")) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("contrast", [rf.difference, rf.ratio])
def test_quantiles_from_a_cornish_fisher_start_agree_with_adaptive_quadrature(contrast):
    """The arms run from too skewed for the expansion to nearly normal, at unequal widths."""
    rng = np.random.default_rng(3)
    a, b, c, d = 10 ** rng.uniform(0.6, 4, (4, 40))
    levels = np.array([[4e-4], [0.025], [0.5], [0.975]])
    for x, y in [
        (rf.Beta(a, b), rf.Beta(c, d)),
        (rf.StudentT(df=a, location=b, scale=b**0.6), rf.StudentT(df=c, location=d, scale=d**0.6)),
    ]:
        result = contrast(x, y)
        with np.errstate(all="ignore"):
            exact = np.exp(result._adaptively(result.ppf(levels), upper=False))
        np.testing.assert_allclose(exact, np.broadcast_to(levels, exact.shape), rtol=0, atol=4e-10)


def test_a_ratio_has_quantiles_where_the_median_of_its_denominator_is_zero():
    standard = rf.Normal(mean=0, sd=1)
    assert rf.ratio(standard, standard).ppf(0.75) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    ("contrast", "x", "y"),
    [
        (rf.difference, rf.StudentT(1).exp(), rf.Mixture([rf.Beta(0.5, 3), rf.Beta(3000, 2000)])),
        (rf.difference, rf.Beta(0.01, 10), rf.InverseGamma(shape=0.5, scale=2)),
        (rf.difference, rf.StudentT(5), rf.LogNormal(mean_log=0, sd_log=30)),
        (rf.ratio, rf.Uniform(-1, 2), rf.LogNormal(mean_log=0, sd_log=30)),
        (rf.ratio, rf.StudentT(4, location=3, scale=0.2), rf.StudentT(4, location=0.1, scale=1)),
    ],
)
def test_quantiles_that_lie_decades_apart(contrast, x, y):
    result, levels = contrast(x, y), np.array([0.025, 0.3, 0.975])
    assert result.cdf(result.ppf(levels)) == pytest.approx(levels, abs=1e-9)


@pytest.mark.parametrize("df", [1, 5])
def test_a_narrow_operand_far_from_the_end_of_a_wide_one(df):
    """The gamma's cdf is linear across the t, whose symmetry then leaves the cdf as it is."""
    wide, z = rf.Gamma(shape=3, rate=1e-13), np.array([1e13, 3e13, 7e13])
    assert rf.difference(wide, rf.StudentT(df)).cdf(z) == pytest.approx(wide.cdf(z), abs=1e-10)


def test_a_quantile_beyond_the_doubles_is_infinite_or_zero():
    lift = rf.ratio(rf.StudentT(0.5).exp(), rf.Gamma(shape=3, rate=1))
    assert lift.interval(0.99) == (0, np.inf)


def test_empty_batches_have_products_and_ratios():
    x, y = rf.StudentT(df=np.ones(0)), rf.Beta(np.ones(0), 2)
    assert rf.product(x, y).median().shape == rf.ratio(x, y).median().shape == (0,)


def test_a_denominator_takes_both_signs_however_narrow_it_is():
    ratio = rf.ratio(rf.Gamma(shape=2, rate=1), rf.Uniform(-1e-200, 1e-200))
    assert ratio.cdf(0) == pytest.approx(0.5)
