"""What a hierarchy promises, beyond its digits."""

import pickle

import mpmath
import numpy as np
import polars as pl
import pytest
from scipy import integrate, special, stats

import raiffa as rf
from raiffa import likelihoods as lk

SCHOOLS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
FLAT_RATE = rf.Hierarchy(rf.Gamma, shape=1, rate=rf.Flat())
FLAT_NORMAL = rf.Hierarchy(rf.Normal, mean=rf.Flat(), sd=rf.Flat())
ROOT_STRENGTH = rf.InverseGamma(shape=0.5, scale=0)


def binomial(successes, trials, prior):
    return rf.fit(lk.Binomial(), successes, trials=trials, by=np.arange(len(trials)), prior=prior)


def poisson(counts, exposure, prior):
    return rf.fit(lk.Poisson(), counts, exposure=exposure, by=np.arange(len(counts)), prior=prior)


def estimates(values, errors, prior):
    by = np.arange(len(values))
    return rf.fit(lk.Estimate(), values, standard_error=errors, by=by, prior=prior)


def numbers(fit):
    return fit.summary().select("mean", "sd", "median", "lower", "upper").to_numpy()


@pytest.mark.parametrize("counts", [[1, 1], [2, 0, 1], [2, 0, 3, 1, 1], [4e8, 5e8]])
def test_an_exponential_population_with_a_flat_rate_has_closed_forms(counts):
    fit, n, total = rf.fit(lk.Poisson(), counts, prior=FLAT_RATE), len(counts), sum(counts)
    exact = stats.betaprime(2, total - 1, scale=n), stats.gamma(total - 1, scale=1 / n)
    levels = np.array([1e-4, 0.1, 0.5, 0.9, 0.9999])
    for d, truth in zip((fit.hyperposterior["rate"], fit.posterior), exact, strict=True):
        assert d.cdf(truth.ppf(levels)) == pytest.approx(levels, abs=1e-6)
        assert truth.cdf(d.ppf(levels)) == pytest.approx(levels, abs=1e-6)
        assert [d.mean(), d.std()] == pytest.approx([truth.mean(), truth.std()], rel=1e-6)


@pytest.mark.parametrize("counts", [[0, 0], [0, 1, 0]])
def test_it_is_improper_for_a_total_of_at_most_one(counts):
    fit = rf.fit(lk.Poisson(), counts, prior=FLAT_RATE)
    for d in (fit.posterior, fit.new_group, fit.hyperposterior["rate"]):
        assert not d.is_proper
        with pytest.raises(rf.ImproperError, match="proper"):
            d.median()


@pytest.mark.parametrize(
    ("size", "proper", "mean", "sd"),
    [
        (2, False, None, None),
        (3, True, np.nan, np.nan),
        (4, True, 1.5, np.inf),
    ],
)
def test_flat_hyperpriors_on_a_normal_population_need_enough_groups(size, proper, mean, sd):
    """The posterior of the sd falls as sd^(1 − size)."""
    new = estimates(np.arange(size), np.ones(size), FLAT_NORMAL).new_group
    assert new.is_proper is proper
    if proper:
        assert [new.mean(), new.std()] == pytest.approx([mean, sd], nan_ok=True, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "successes", "proper"),
    [
        ({"strength": rf.Flat()}, [2, 3, 1], False),
        ({"strength": rf.Gamma(shape=0, rate=0)}, [2, 3, 1], False),
        ({"strength": ROOT_STRENGTH}, [2, 0, 5], True),
        ({"strength": ROOT_STRENGTH}, [0, 0, 5], False),
        ({"mean": rf.Beta(0, 0)}, [0, 0, 1], True),
        ({"mean": rf.Beta(0, 0)}, [0, 0, 0], False),
        ({"alpha": rf.Flat(), "beta": rf.Flat()}, [2, 3, 1], False),
        ({"alpha": 2, "beta": rf.Flat()}, [1, 1, 0], True),
        ({"alpha": 2, "beta": rf.Flat()}, [1, 0, 0], False),
    ],
)
def test_propriety_of_a_beta_population(arguments, successes, proper):
    fit = binomial(successes, [5, 5, 5], rf.Hierarchy(rf.Beta, **arguments))
    assert fit.new_group.is_proper is proper


def test_which_moments_are_infinite():
    prior = rf.Hierarchy(rf.Gamma, shape=rf.Exponential(rate=1), rate=rf.Gamma(shape=0.1, rate=1))
    assert poisson([1, 5], [2, 3], prior).new_group.mean() == np.inf
    fit = binomial([3, 4], [10, 10], rf.Hierarchy(rf.Beta))
    assert fit.hyperposterior["strength"].mean() == np.inf
    assert poisson([1, 5], [2, 3], rf.Hierarchy(rf.LogNormal)).new_group.mean() == np.inf


def test_moments_that_are_barely_finite():
    """The rate's posterior is ∝ rate^0.02 exp(−rate) / (1 + rate)^4."""
    prior = rf.Hierarchy(rf.Gamma, shape=1, rate=rf.Gamma(shape=0.02, rate=1))
    first, second = (special.gamma(a) * special.hyperu(a, a - 3, 1) for a in (0.02, 1.02))
    assert rf.fit(lk.Poisson(), 3, prior=prior).new_group.mean() == pytest.approx(first / second)
    vague = rf.Hierarchy(rf.Normal, precision=rf.Gamma(shape=0.001, rate=0.001))
    with pytest.raises(rf.AccuracyError, match="too nearly"):
        estimates([1, 2], [1, 1], vague).new_group.std()


def test_a_moment_that_converges_only_because_the_shape_is_free():
    """Its integrand is rate^(3 shape − 1) near 0, where the shape may be as small as it likes."""
    prior = rf.Hierarchy(rf.Gamma, shape=rf.Exponential(rate=1), rate=rf.Exponential(rate=1))

    def integral(power):
        def over_rate(shape):
            order = 3 * shape + 1 - power
            rest = special.gamma(order) * float(mpmath.hyperu(order, order - 3 * shape - 2, 1))
            return rest * np.exp(-shape) * shape ** (3 + power)

        return integrate.fixed_quad(np.vectorize(over_rate), 0, 12, n=40)[0]

    mean = poisson([1, 1, 1], [1, 1, 1], prior).new_group.mean()
    assert mean == pytest.approx(integral(1) / integral(0), rel=1e-6)


@pytest.mark.parametrize(("size", "sd"), [(6, 2), (6, 10), (30, 20)])
def test_a_log_normal_mean_that_comes_from_far_out_in_the_hyperposterior(size, sd):
    """The hyperprior on the spread only just cancels the exp(spread² / 2) in the mean."""
    values, spread = np.linspace(-0.2, 0.2, size), np.exp(np.linspace(-25, 12, 4000))
    variance = 0.09 + spread**2
    precision = size / variance + sd**-2
    logs = (
        np.log(spread)
        - (size * np.log(variance) + values @ values / variance + np.log(precision)) / 2
    )
    expected = special.logsumexp(logs + 0.5 / precision) - special.logsumexp(logs - spread**2 / 2)
    prior = rf.Hierarchy(rf.Normal, mean=rf.Normal(mean=0, sd=sd), sd=rf.HalfNormal(scale=1))
    new = estimates(values, np.full(size, 0.3), prior).new_group.exp()
    assert np.log(new.mean()) == pytest.approx(expected, abs=1e-6)
    assert new.std() == np.inf


def test_moments_of_a_change_of_variable():
    fit = rf.fit(lk.Poisson(), [2, 0, 3, 1, 1], prior=FLAT_RATE)
    truth = stats.invgamma(6, scale=5)
    wait = 1 / fit.posterior
    assert [wait.mean(), wait.std()] == pytest.approx([truth.mean(), truth.std()], rel=1e-6)
    assert wait.moment(6) == np.inf


@pytest.mark.parametrize(
    ("fit", "family", "power"),
    [
        (
            lambda k, p: estimates(k * np.array(SCHOOLS[0]), k * np.array(SCHOOLS[1]), p),
            rf.Normal,
            1,
        ),
        (lambda k, p: poisson([5, 1, 14], k * np.array([94, 15, 12]), p), rf.Gamma, -1),
        (lambda k, p: poisson([5, 14], k * np.array([94, 12]), p), rf.LogNormal, -1),
        (
            lambda k, p: rf.fit(lk.Normal(mean=0), k * np.arange(1.0, 13), by=[1, 2] * 6, prior=p),
            rf.InverseGamma,
            2,
        ),
    ],
)
def test_under_the_defaults_rescaled_data_rescale_the_answer(fit, family, power):
    plain, scaled = (numbers(fit(k, rf.Hierarchy(family))) for k in (1.0, 3e-12))
    assert scaled / 3e-12**power == pytest.approx(plain, rel=1e-5)


def test_the_defaults_in_use_are_shown_and_give_the_same_fit():
    fit = estimates(*SCHOOLS, rf.Hierarchy(rf.Normal))
    assert set(fit.prior.arguments) == {"mean", "sd"}
    assert fit.with_prior(fit.prior).log_evidence == fit.log_evidence


def test_forms_that_state_one_hyperprior_agree():
    sd = rf.HalfCauchy(scale=5)
    spreads = {"sd": sd}, {"variance": sd**2}, {"precision": sd**-2}
    first, *others = (estimates(*SCHOOLS, rf.Hierarchy(rf.Normal, **each)) for each in spreads)
    for other in others:
        assert numbers(other) == pytest.approx(numbers(first), abs=1e-5)


def test_scales_are_pooled_as_the_reciprocals_of_rates():
    values, by = np.array([0.3, 2.0, 1.1, 5.0, 7.0, 0.2]), list("aabbcc")
    shape, scale = rf.Uniform(2, 9), rf.Exponential(rate=0.5)
    scales = rf.Hierarchy(rf.InverseGamma, shape=shape, scale=scale)
    laplace = rf.fit(lk.Laplace(location=0), values, by=by, prior=scales)
    rates = rf.fit(
        lk.Exponential(), values, by=by, prior=rf.Hierarchy(rf.Gamma, shape=shape, rate=scale)
    )
    assert laplace.posterior.cdf(2) == pytest.approx(rates.posterior.sf(0.5), abs=1e-6)
    assert laplace.posterior.mean() == pytest.approx((1 / rates.posterior).mean(), rel=1e-6)
    assert laplace.log_evidence == pytest.approx(rates.log_evidence - 6 * np.log(2), abs=1e-6)


def test_huge_counts_act_as_exact_observations_of_the_groups():
    chances, prior = np.array([0.3, 0.2, 0.01]), rf.Hierarchy(rf.Beta, strength=5)
    fit = binomial(1e12 * chances, [1e12] * 3, prior)
    alone = rf.Beta(1e12 * chances, 1e12 * (1 - chances))
    assert fit.posterior.cdf(alone.ppf(0.9)) == pytest.approx(0.9, abs=1e-5)
    assert fit.posterior.std() == pytest.approx(alone.std(), rel=1e-6)
    means = (np.arange(20_000)[:, None] + 0.5) / 20_000
    density = stats.beta.pdf(chances, 5 * means, 5 * (1 - means)).prod(axis=1)
    assert fit.hyperposterior["mean"].cdf(0.2) == pytest.approx(
        density[:4000].sum() / density.sum(), abs=1e-6
    )
    assert fit.log_evidence == pytest.approx(np.log(density.mean() / 1e36), abs=1e-3)


@pytest.mark.parametrize(
    ("successes", "trials"), [([42, 63_015], [77, 92_321]), ([58_282_365], [648_167_158])]
)
def test_the_mean_of_a_population_beside_one_huge_group(successes, trials):
    """Its density has a spike at that group's rate. A new group integrates in the other order."""
    fit = binomial(successes, trials, rf.Hierarchy(rf.Beta))
    assert fit.hyperposterior["mean"].mean() == pytest.approx(fit.new_group.mean(), abs=1e-7)


def test_the_sd_of_a_mean_rate_that_comes_from_its_far_tail():
    """The reference is a dense grid over the negative binomial likelihood, in long doubles."""
    events = [653_821_016, 1_362_622_325, 61_118_275, 146_677_218]
    exposure = [664644986070.4763, 1385194690461.7678, 62116353837.407196, 149079249230.21594]
    mean = poisson(events, exposure, rf.Hierarchy(rf.Gamma)).hyperposterior["mean"]
    assert mean.std() == pytest.approx(1.55883775e-6, rel=1e-6)


@pytest.mark.parametrize("family", [rf.Beta, rf.Gamma])
def test_a_mean_does_not_depend_on_which_were_asked_for_before(family):
    def fit():
        fit_of = binomial if family is rf.Beta else poisson
        return fit_of([3, 9, 3, 0], [20, 30, 20, 9], rf.Hierarchy(family)).posterior

    whole, in_parts = fit(), fit()
    first = in_parts[2].mean(), in_parts[[3, 0]].mean()
    assert np.append(*first) == pytest.approx(whole.mean()[[2, 3, 0]], rel=1e-12)
    assert in_parts.std() == pytest.approx(whole.std(), rel=1e-12)
    assert in_parts.mean() == pytest.approx(whole.expect(lambda x: x), rel=1e-6)


@pytest.mark.parametrize("spread", [0.0, 2.0])
def test_many_groups_with_a_flat_mean_match_the_one_dimensional_integral(spread):
    rng = np.random.default_rng(1)
    errors = rng.uniform(0.5, 2, 150)
    values = rng.normal(0, np.hypot(errors, spread))
    sd = (np.arange(4000)[:, None] + 0.5) / 1000
    weights = 1 / (errors**2 + sd**2)
    precision = weights.sum(axis=1, keepdims=True)
    mean = (weights * values).sum(axis=1, keepdims=True) / precision
    logs = (np.log(weights) - weights * (values - mean) ** 2).sum(axis=1) - np.log(precision[:, 0])
    shares = np.exp((logs - logs.max()) / 2)
    pull = errors**2 * weights
    given = stats.norm(values + pull * (mean - values), np.sqrt(pull * sd**2 + pull**2 / precision))

    posterior = estimates(values, errors, FLAT_NORMAL).posterior
    assert np.average(given.cdf(posterior.ppf(0.9)), 0, shares) == pytest.approx(0.9, abs=1e-6)
    assert (
        np.average(given.mean(), 0, shares) - posterior.mean()
    ) / posterior.std() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("family", [rf.Beta, rf.Gamma])
def test_the_evidence_of_many_groups_is_that_of_their_conjugate_fits(family):
    rng = np.random.default_rng(2)
    sizes = np.ceil(10 ** rng.uniform(0, 6, 600))
    counts = rng.binomial(sizes.astype(int), rng.beta(4, 8, 600))
    fit, fixed = (binomial, {"strength": 12}) if family is rf.Beta else (poisson, {"shape": 6})
    means = np.linspace(0.25, 0.42, 35)
    logs = [fit(counts, sizes, family(mean=mean, **fixed)).log_evidence.sum() for mean in means]
    expected = np.logaddexp.reduce(logs) + np.log(0.005)
    prior = rf.Hierarchy(family, mean=rf.Uniform(0, 1), **fixed)
    assert fit(counts, sizes, prior).log_evidence == pytest.approx(expected, abs=1e-6)


def test_a_group_with_no_data_is_a_new_group():
    fit = binomial([3, 0, 5], [10, 0, 9], rf.Hierarchy(rf.Beta))
    without = binomial([3, 5], [10, 9], rf.Hierarchy(rf.Beta))
    assert fit[1].posterior.interval() == without.new_group.interval()
    assert fit.log_evidence == without.log_evidence


def test_a_new_group_as_a_prior_gives_what_pooling_would():
    prior = rf.Hierarchy(rf.Beta, strength=rf.LogNormal(mean_log=3, sd_log=1))
    past, every = binomial([3, 5], [20, 19], prior), binomial([3, 5, 28], [20, 19, 30], prior)
    present = rf.fit(lk.Binomial(), 28, trials=30, prior=past.new_group)
    assert present.posterior.cdf([0.7, 0.9]) == pytest.approx(
        every[2].posterior.cdf([0.7, 0.9]), abs=1e-6
    )
    assert present.log_evidence == pytest.approx(every.log_evidence - past.log_evidence, abs=1e-6)


@pytest.mark.parametrize(("sd", "value"), [(rf.HalfNormal(scale=1), 60), (1, 12), (0.1, 6)])
def test_so_it_does_for_data_far_out_in_its_tail(sd, value):
    prior, values = rf.Hierarchy(rf.Normal, mean=rf.Normal(mean=0, sd=5), sd=sd), [0, 1, -1, 0.5]
    new = estimates(values, [0.5] * 4, prior).new_group
    present = rf.fit(lk.Estimate(), value, standard_error=0.5, prior=new).posterior
    pooled = estimates([*values, value], [0.5] * 5, prior).posterior[4]
    assert present.cdf(pooled.interval(0.8)) == pytest.approx([0.1, 0.9], abs=1e-6)


def test_the_predictive_is_a_ratio_of_evidences():
    prior = rf.Hierarchy(rf.Beta)
    fit = binomial([3, 5], [20, 19], prior)
    more = fit.update([2], trials=[6], by=[1])
    expected = np.exp(more.log_evidence - fit.log_evidence)
    assert fit[1].predictive(trials=6).pmf(2) == pytest.approx(expected, abs=1e-6)
    assert fit.predictive(trials=6).mean() == pytest.approx(6 * fit.posterior.mean(), rel=1e-6)


def test_pools_are_fitted_apart_and_an_improper_one_gets_nulls():
    rows = pl.DataFrame({"site": list("xxyyzz"), "unit": list("ababab"), "k": [4, 1, 0, 1, 9, 7]})
    fit = rf.fit(lk.Poisson(), "k", data=rows, by=["site", "unit"], pool="unit", prior=FLAT_RATE)
    table, alone = fit.summary(), poisson([9, 7], [1, 1], FLAT_RATE)
    assert table["mean"].is_null().to_list() == [False, False, True, True, False, False]
    assert "improper" in table["note"][2]
    assert numbers(fit)[4:] == pytest.approx(numbers(alone))
    assert fit.new_group.is_proper.tolist() == [True, False, True]
    medians = [each.hyperposterior["rate"].median() for each in (fit["z", "a"], alone)]
    assert medians[0] == pytest.approx(medians[1], rel=1e-12)
    assert fit.ranks()["mean_rank"].is_null().to_list() == table["mean"].is_null().to_list()


def test_a_pool_gets_the_same_answers_alone_as_among_others():
    """Each has its own default hyperpriors, and they need different grids."""
    rng, sizes = np.random.default_rng(5), [2, 60, 5]
    pool, errors = np.repeat([0, 1, 2], sizes), rng.uniform(0.5, 1, 67)
    values, errors = (x * 100.0**pool for x in (rng.normal(0, 9, 67), errors))
    keys, prior = {"pool": pool, "study": np.arange(67)}, rf.Hierarchy(rf.Normal)
    fit = rf.fit(lk.Estimate(), values, standard_error=errors, by=keys, pool="study", prior=prior)
    for code in range(3):
        alone = estimates(values[pool == code], errors[pool == code], prior)
        assert numbers(fit)[pool == code] == pytest.approx(numbers(alone), rel=1e-9)
        assert fit.log_evidence[code] == pytest.approx(alone.log_evidence)
        assert fit.hyperposterior["sd"][code].median() == pytest.approx(
            alone.hyperposterior["sd"].median()
        )


def test_a_pool_without_data_has_no_default_hyperprior():
    keys = {"site": list("xxyy"), "unit": list("abab")}
    prior = rf.Hierarchy(rf.Gamma)
    fit = rf.fit(
        lk.Poisson(), [4, 1, 0, 0], exposure=[1, 2, 0, 0], by=keys, pool="unit", prior=prior
    )
    assert fit.summary()["mean"].is_null().to_list() == [False, False, True, True]


def test_a_hyperprior_with_a_kink_is_integrated_more_finely():
    prior = rf.Hierarchy(rf.Normal, mean=rf.Laplace(location=0, scale=1), sd=1)
    fit = estimates([1.5, -0.5], [1, 1], prior)

    def moment(p):
        def term(mean):
            return mean**p * np.exp(-abs(mean) - (mean - 0.5) ** 2 / 2)

        return sum(integrate.quad(term, *ends)[0] for ends in ((-15, 0), (0, 15)))

    assert fit.posterior.mean()[0] == pytest.approx((1.5 + moment(1) / moment(0)) / 2, abs=1e-6)


def test_a_hyperposterior_too_diffuse_to_integrate_is_refused():
    vague = rf.Gamma(shape=1e-5, rate=1e-5)
    fit = poisson([0], [1], rf.Hierarchy(rf.Gamma, shape=vague, rate=vague))
    with pytest.raises(rf.AccuracyError, match="less diffuse hyperpriors"):
        fit.summary()


def test_a_pool_that_cannot_be_integrated_gets_nulls_beside_the_others():
    prior = rf.Hierarchy(rf.Gamma, mean=2, shape=rf.Gamma(shape=1e-5, rate=1e-5))
    counts, keys = [9, 1, 3, 0, 5], {"site": list("xxxxxy"), "unit": np.arange(6)}
    fit = rf.fit(lk.Poisson(), [*counts, 0], by=keys, pool="unit", prior=prior)
    for table, answered in (fit.summary(), 5), (fit.population(), 2):
        assert table["median"].is_null().arg_max() == table["median"].count() == answered
        assert "could not be integrated" in table["note"][-1]
    assert numbers(fit)[:5] == pytest.approx(numbers(poisson(counts, np.ones(5), prior)))


@pytest.mark.parametrize(("fit_of", "family"), [(binomial, rf.Beta), (poisson, rf.Gamma)])
def test_ragged_pools_in_one_batch_get_the_answers_that_each_gets_alone(fit_of, family):
    rng, pool = np.random.default_rng(6), np.repeat([0, 1, 2, 3], [3, 120, 30, 15])
    sizes = np.ceil(rng.lognormal(4, 1.2, pool.size)).astype(int)
    counts = rng.binomial(sizes, np.where(pool == 3, 0.1, rng.beta(4, 36, pool.size)))
    keys, prior = {"pool": pool, "item": np.arange(pool.size)}, rf.Hierarchy(family)
    model, size = (lk.Binomial(), "trials") if family is rf.Beta else (lk.Poisson(), "exposure")
    fit = rf.fit(model, counts, **{size: sizes}, by=keys, pool="item", prior=prior)
    groups, populations = numbers(fit), fit.population()["median", "lower", "upper"].to_numpy()
    for code in range(4):
        alone = fit_of(counts[pool == code], sizes[pool == code], prior)
        assert groups[pool == code] == pytest.approx(numbers(alone), rel=1e-6)
        expected = alone.population()["median", "lower", "upper"].to_numpy()
        assert populations[3 * code :][:3] == pytest.approx(expected, rel=1e-6)
        assert fit.log_evidence[code] == pytest.approx(alone.log_evidence, abs=1e-8)


def test_merging_refits_the_hyperparameters_and_the_defaults():
    prior, (values, errors) = rf.Hierarchy(rf.Normal), SCHOOLS
    rest = rf.fit(
        lk.Estimate(), values[3:], standard_error=errors[3:], by=np.arange(3, 8), prior=prior
    )
    merged = estimates(values[:3], errors[:3], prior).merge(rest)
    assert numbers(merged) == pytest.approx(numbers(estimates(*SCHOOLS, prior)), abs=1e-9)


def test_a_posterior_has_the_whole_method_set():
    fit = estimates(*SCHOOLS, rf.Hierarchy(rf.Normal))
    for d in (fit[0].posterior, fit.new_group, fit.hyperposterior["mean"]):
        lower, upper = d.hdi(0.9)
        assert d.cdf(upper) - d.cdf(lower) == pytest.approx(0.9, abs=1e-6)
        assert d.pdf(lower) == pytest.approx(d.pdf(upper), rel=1e-5)
        assert d.pdf(d.mode()) >= d.pdf(np.linspace(lower, upper)).max()
        assert stats.kstest(d.sample(300, rng=0), d.cdf).pvalue > 0.01
        assert pickle.loads(pickle.dumps(d)).median() == d.median()
        assert d.pool is not None
        assert d.pool == fit.posterior.pool


def test_known_arguments_give_the_conjugate_fit():
    fit = binomial([3, 5], [20, 19], rf.Hierarchy(rf.Beta, alpha=2, beta=3))
    assert fit.posterior == binomial([3, 5], [20, 19], rf.Beta(2, 3)).posterior


def test_priors_are_values():
    for prior, text in (
        (FLAT_RATE, "Hierarchy(Gamma, shape=1, rate=Flat())"),
        (rf.Hierarchy(rf.Beta), "Hierarchy(Beta)"),
        (rf.EmpiricalBayes(rf.Beta), "EmpiricalBayes(Beta)"),
    ):
        copy = pickle.loads(pickle.dumps(prior))
        assert (repr(copy), copy, hash(copy)) == (text, prior, hash(prior))
    assert rf.Hierarchy(rf.Gamma, rate=rf.Flat(), shape=1.0) == FLAT_RATE
    assert rf.Hierarchy(rf.Gamma, rate=rf.Flat(), shape=2) != FLAT_RATE


@pytest.mark.parametrize(
    ("family", "arguments", "message"),
    [
        (rf.StudentT, {}, "takes a family"),
        (rf.Beta(1, 1), {}, "takes a family"),
        (lk.Normal, {}, "takes a family"),
        (rf.Beta, {"alpha": 1}, "was given alpha"),
        (rf.Gamma, {"rate": 1, "scale": 1}, "was given rate, scale"),
        (rf.Beta, {"mean": 1}, "between 0 and 1"),
        (rf.Beta, {"mean": np.nan}, "between 0 and 1"),
        (rf.Beta, {"mean": "half"}, "must be a number"),
        (rf.Beta, {"mean": [0.1, 0.2]}, "one number"),
        (rf.Beta, {"strength": rf.Poisson(mean=3)}, "continuous"),
        (rf.Normal, {"sd": rf.Normal(mean=0, sd=1)}, "mass outside"),
        (rf.Beta, {"mean": rf.Beta(1, 1), "sd": rf.HalfNormal(scale=1)}, "too large"),
        (rf.Beta, {"sd": 0.1}, "too large"),
    ],
)
def test_bad_hierarchies_are_refused(family, arguments, message):
    with pytest.raises(rf.InputError, match=message):
        binomial([1], [2], rf.Hierarchy(family, **arguments))


def test_questions_that_have_no_answer_are_refused():
    with pytest.raises(rf.InputError, match="use Gamma or LogNormal"):
        poisson([1], [1], rf.Hierarchy(rf.Beta))
    with pytest.raises(rf.ImproperError, match="no evidence"):
        _ = poisson([3, 4], [1, 1], FLAT_RATE).log_evidence
    with pytest.raises(rf.InputError, match="did you mean 'rate'"):
        poisson([3, 4], [1, 1], FLAT_RATE).hyperposterior["rates"]
    with pytest.raises(rf.InputError, match="only under a Hierarchy"):
        _ = rf.fit(lk.Poisson(), [1]).new_group


@pytest.mark.parametrize("worlds", [30, pytest.param(600, marks=pytest.mark.accuracy)])
def test_intervals_have_their_stated_coverage(worlds):
    """Parameters drawn from the prior fall at uniform places in their posteriors."""
    rng, trials = np.random.default_rng(3), np.array([5, 10, 20, 40, 80, 0])
    prior = rf.Hierarchy(rf.Beta, mean=rf.Beta(4, 8), strength=rf.Gamma(shape=6, rate=0.3))
    mean, strength = rng.beta(4, 8, (worlds, 1)), rng.gamma(6, 1 / 0.3, (worlds, 1))
    chances = rng.beta(mean * strength, (1 - mean) * strength, (worlds, 6))
    world, group = np.indices(chances.shape).reshape(2, -1)
    successes, keys = rng.binomial(trials, chances).ravel(), {"world": world, "group": group}
    fit = rf.fit(lk.Binomial(), successes, trials=trials[group], by=keys, pool="group", prior=prior)
    lower, upper = fit.posterior.interval(0.8)
    covered = (
        ((lower < chances.ravel()) & (chances.ravel() < upper)).reshape(worlds, 6).mean(axis=1)
    )
    assert abs(covered.mean() - 0.8) < 3 * stats.sem(covered)
    assert stats.kstest(fit.hyperposterior["strength"].cdf(strength[:, 0]), "uniform").pvalue > 0.01


def test_exp_of_a_groups_rate_has_the_moments_that_its_exposure_allows():
    counts, exposure = np.array([3, 0, 9, 200]), np.array([8, 0.5, 10, 100])
    fit = poisson(counts, exposure, rf.Hierarchy(rf.Gamma, shape=2, rate=rf.Gamma(shape=3, rate=2)))
    rate = np.linspace(0, 15, 3001)[1:, None]
    shapes, rates = 2 + counts, rate + exposure
    logs = np.sum(2 * np.log(rate) - shapes * np.log(rates), axis=1) + np.log(rate[:, 0] ** 2)
    weights = special.softmax(logs - 2 * rate[:, 0])
    finite = [0, 2, 3]
    first, second = (weights @ (1 - t / rates[:, finite]) ** -shapes[finite] for t in (1, 2))
    growth = fit.posterior.exp()
    assert growth.mean()[finite] == pytest.approx(first, rel=1e-6)
    assert growth.std()[finite] == pytest.approx(np.sqrt(second - first**2), rel=1e-6)
    assert growth.mean()[1] == fit.new_group.exp().mean() == np.inf


def test_exp_of_the_heterogeneity_has_the_moments_that_its_prior_allows():
    def spread(prior):
        fit = estimates([0.1, 0.9], [0.2, 0.2], rf.Hierarchy(rf.Normal, mean=rf.Flat(), sd=prior))
        return fit.hyperposterior["sd"]

    def integral(t):
        def density(sd):
            return stats.norm.pdf(0.8, scale=np.sqrt(0.08 + 2 * sd**2)) * stats.norm.pdf(sd, 0, 0.5)

        return integrate.quad(lambda sd: np.exp(t * sd) * density(sd), 0, 8)[0]

    light = spread(rf.HalfNormal(scale=0.5))
    assert light.exp().mean() == pytest.approx(integral(1) / integral(0), rel=1e-6)
    assert spread(rf.LogNormal(mean_log=-3, sd_log=0.1)).exp().mean() == np.inf
    assert np.isnan(spread(rf.Exponential(rate=1.1)).exp().mean())  # Finite, but far out.


def test_exp_of_a_grid_marginal_has_a_mean_if_its_tail_is_light():
    lives = np.array([3.1, 5.2, 7.9, 8.4, 12.0, 14.5, 19.3])
    shape = rf.fit(lk.Weibull(), lives).marginal("shape")
    k = np.linspace(0, 20, 2001)[1:]
    sums = np.sum(lives ** k[:, None], axis=1)
    logs = 6 * np.log(k) + k * np.log(lives).sum() - 7 * np.log(sums) + stats.lognorm.logpdf(k, 1)
    expected = special.softmax(logs) @ np.exp(k)
    assert shape.exp().mean() == pytest.approx(expected, rel=1e-6)
    assert rf.difference(shape, rf.Normal(mean=0.5, sd=1)).exp().mean() == pytest.approx(expected)


@pytest.mark.parametrize("copies", [1, 2])  # A mixture takes the grid in two dimensions.
@pytest.mark.parametrize("studies", [12, 30])
def test_the_sd_of_a_pooled_odds_ratio_counts_the_far_tail_of_a_wide_prior(studies, copies):
    values, wide = np.linspace(-1, 0.4, studies), rf.Normal(mean=0, sd=10)
    mean = wide if copies == 1 else rf.Mixture([wide, wide])
    prior = rf.Hierarchy(rf.Normal, mean=mean, sd=rf.HalfCauchy(scale=0.5))
    odds_ratio = estimates(values, np.full(studies, 0.3), prior).hyperposterior["mean"].exp()
    sd = np.geomspace(1e-9, 1e6, 3000)
    variance = 0.09 + sd**2
    precision = studies / variance + 0.01
    centre = values.sum() / variance / precision
    logs = centre**2 * precision - values @ values / variance - studies * np.log(variance)
    logs = special.log_softmax((logs - np.log(precision)) / 2 + np.log(sd / (0.25 + sd**2)))
    first, second = (np.exp(logs + t * centre + t * t / precision / 2).sum() for t in (1, 2))
    assert odds_ratio.mean() == pytest.approx(first, rel=1e-6)
    assert odds_ratio.std() == pytest.approx(np.sqrt(second - first**2), rel=1e-6)


def test_the_shortest_interval_of_a_difference_of_heavy_tailed_subgroups():
    first = estimates([0.1, 0.8, -0.5], [0.01, 0.4, 0.5], rf.Hierarchy(rf.Normal)).new_group
    second = estimates([-0.4, -0.2], [0.2, 0.3], rf.Hierarchy(rf.Normal)).new_group
    t = np.linspace(-14, 14, 4001)
    y = 0.1 * np.sinh(t)[:, None]
    weights, ends = first.pdf(0.1 + y[:, 0]) * np.cosh(t), rf.difference(first, second).hdi(0.9)
    below = np.average(second.sf(0.1 + y - ends), axis=0, weights=weights)
    densities = weights @ second.pdf(0.1 + y - ends)
    assert below[1] - below[0] == pytest.approx(0.9, abs=1e-6)
    assert densities[0] == pytest.approx(densities[1], rel=1e-5)
