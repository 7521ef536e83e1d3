"""What holds of every scalar distribution: its methods agree with each other."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate

import raiffa.distributions as rf
from raiffa.errors import InputError
from tests.distributions.members import CONTINUOUS, DISCRETE, SCALARS

scalars = pytest.mark.parametrize("d", SCALARS, ids=repr)
continuous = pytest.mark.parametrize("d", CONTINUOUS, ids=repr)
discrete = pytest.mark.parametrize("d", DISCRETE, ids=repr)

LEVELS = np.array([1e-4, 0.02, 0.3, 0.5, 0.8, 0.999])
SUMMARIES = "mean", "var", "std", "median", "mode", "support", "interval", "hdi", "hdr"
POINTWISE = "log_density", "cdf", "sf", "logcdf", "logsf"


def expectation(d, function):
    """E[function(X)] as an integral over the quantiles, which shares nothing with `mean`."""
    halves = (
        integrate.tanhsinh(lambda q, at=at: function(at(q)), 1e-60, 0.5, rtol=1e-12).integral
        for at in (d.ppf, d.isf)
    )
    return sum(halves)


def table(d):
    """Every value of a discrete distribution that matters, with its probability."""
    if isinstance(d, rf.PointMass):
        values = np.array([d.mean()])
    else:
        base, step = d.parts if "transform" in d.params else (d, np.array)
        values = np.sort(step(np.arange(base.isf(1e-22) + 1)))
    return values, d.pmf(values)


@continuous
def test_quantiles_invert_the_tails(d):
    assert_allclose(d.cdf(d.ppf(LEVELS)), LEVELS, rtol=1e-9)
    assert_allclose(d.sf(d.isf(LEVELS)), LEVELS, rtol=1e-9)
    assert_allclose(d.interval(0.9), d.ppf([0.05, 0.95]), rtol=1e-12)


@scalars
def test_tails_and_their_logs_agree(d):
    x = d.ppf(LEVELS)
    assert_allclose(d.cdf(x) + d.sf(x), 1, rtol=1e-13)
    assert_allclose(np.exp([d.logcdf(x), d.logsf(x)]), [d.cdf(x), d.sf(x)], rtol=1e-12)


@scalars
def test_the_ends_of_the_support_and_beyond(d):
    lower, upper = d.support()
    assert [d.ppf(0), d.ppf(1), d.isf(1), d.isf(0)] == [lower, upper] * 2
    beyond = np.array([-np.inf, lower - 1, upper + 1, np.inf])
    assert d.cdf(beyond).tolist() == [0, 0, 1, 1]
    assert d.logsf(beyond).tolist() == [0, 0, -np.inf, -np.inf]
    assert (d.log_density(beyond) == -np.inf).all()
    assert not np.isnan(d.log_density([lower, upper])).any()
    assert np.isnan([getattr(d, name)(np.nan) for name in POINTWISE]).all()


@continuous
def test_the_density_integrates_to_the_cdf(d):
    x = d.ppf(np.array([0.05, 0.2, 0.5, 0.8, 6 / 7, 0.95]))
    assert_allclose(integrate.tanhsinh(d.pdf, x[:-1], x[1:]).integral, np.diff(d.cdf(x)), rtol=1e-9)


@continuous
def test_moments_are_integrals_of_the_quantiles(d):
    if d.mean() == np.inf:
        assert d.var() == d.std() == d.moment(2) == np.inf
        return
    mean = expectation(d, lambda x: x)
    assert_allclose(d.mean(), mean, rtol=1e-6)
    assert_allclose([d.var(), d.std() ** 2], expectation(d, lambda x: (x - mean) ** 2), rtol=1e-6)
    p = 1.5 if d.support()[0] >= 0 else 3
    assert_allclose(d.moment(p), expectation(d, lambda x: x**p), rtol=1e-6)


@continuous
@pytest.mark.parametrize("mass", [0.5, 0.95])
def test_no_interval_is_shorter_than_the_hdi(d, mass):
    lower, upper = d.hdi(mass)
    assert_allclose(d.cdf(upper) - d.cdf(lower), mass, rtol=1e-9)
    left = np.linspace(0, 1 - mass, 501)
    assert upper - lower <= np.min(d.isf(left[::-1]) - d.ppf(left)) * (1 + 1e-9)


@continuous
def test_the_density_is_highest_in_the_hdr_and_at_the_mode(d):
    region, x = d.hdr(0.8), d.ppf(np.linspace(0.001, 0.999, 400))
    assert_allclose(sum(d.cdf(upper) - d.cdf(lower) for lower, upper in region), 0.8, rtol=1e-8)
    assert all(first[1] < second[0] for first, second in pairwise(region))
    inside = np.any([(lower <= x) & (x <= upper) for lower, upper in region], axis=0)
    assert d.logpdf(x[inside]).min() >= d.logpdf(x[~inside]).max() - 1e-12
    assert d.logpdf(d.mode()) >= d.logpdf(x).max() - 1e-9


@continuous
def test_the_unconstrained_distribution_maps_back(d):
    unconstrained, to_support = d.unconstrained()
    z = unconstrained.ppf(LEVELS)
    assert unconstrained.support() == (-np.inf, np.inf)
    assert_allclose(to_support(z), d.ppf(LEVELS), rtol=1e-9, atol=1e-12)
    assert_allclose(
        unconstrained.logpdf(z) - to_support.log_jacobian(z), d.logpdf(to_support(z)), atol=1e-8
    )


@discrete
def test_tails_quantiles_and_moments_are_sums_of_the_probabilities(d):
    x, pmf = table(d)
    assert_allclose(d.cdf(x[:200]), pmf.cumsum()[:200], rtol=1e-11, atol=1e-21)
    assert_allclose(d.sf(x[:-1])[:40], pmf[::-1].cumsum()[::-1][1:41], rtol=1e-9, atol=1e-21)
    assert_allclose(d.ppf(LEVELS), x[np.searchsorted(pmf.cumsum(), LEVELS)])
    common = x[pmf > 1e-3]
    assert d.ppf(d.cdf(common)).tolist() == d.isf(d.sf(common)).tolist() == common.tolist()
    assert not d.pmf(common + 1e-3).any()
    assert_allclose(d.cdf(common + 1e-3), d.cdf(common))
    mean = pmf @ x
    assert_allclose([d.mean(), d.var(), d.moment(3)], [mean, pmf @ (x - mean) ** 2, pmf @ x**3])
    assert d.mode() == x[pmf.argmax()]


@discrete
@pytest.mark.parametrize("mass", [0.5, 0.95])
def test_discrete_regions_are_the_best_of_all(d, mass):
    x, pmf = (column[:300] for column in table(d))
    held = pmf.cumsum() - (pmf.cumsum() - pmf)[:, None]
    lower, upper = d.hdi(mass)
    assert pmf[(lower <= x) & (x <= upper)].sum() >= mass
    assert_allclose(upper - lower, (x - x[:, None])[held >= mass].min())
    ranked = np.argsort(-pmf)
    likeliest = ranked[: np.searchsorted(pmf[ranked].cumsum(), mass) + 1]
    inside = np.any([(lower <= x) & (x <= upper) for lower, upper in d.hdr(mass)], axis=0)
    assert np.flatnonzero(inside).tolist() == sorted(likeliest)


@scalars
def test_samples_follow_the_cdf(d):
    draws, x = d.sample(20_000, rng=1), d.ppf(LEVELS)
    assert_allclose((draws[:, None] <= x).mean(axis=0), d.cdf(x), atol=0.012)
    assert d.sample(rng=2) == d.sample(rng=np.random.default_rng(2))


@scalars
def test_scalars_in_give_floats_out(d):
    results = [getattr(d, name)(d.median()) for name in POINTWISE] + [d.ppf(0.3), d.sample()]
    results += [d.mean(), d.var(), d.mode(), *d.support(), *d.interval(), *d.hdi(), *d.hdr()[0]]
    assert {type(result) for result in results} == {float}
    assert d.is_proper is True
    assert d.batch_shape == ()


@scalars
def test_a_batch_is_its_members(d):
    batch = d.broadcast_to((2, 1)) * np.array([1, 2, -3]) + np.array([[0], [5]])
    assert batch.batch_shape == batch.is_proper.shape == batch.sample(4).shape[1:] == (2, 3)
    assert batch[..., None].batch_shape == (2, 3, 1)
    assert batch[[1, 0], 1:].batch_shape == (2, 2)
    x = batch.ppf(LEVELS[:, None, None])
    summaries = {name: np.array(getattr(batch, name)()) for name in SUMMARIES}
    for i, j in (0, 1), (1, 2):
        member = batch[i, j]
        assert_allclose(x[:, i, j], member.ppf(LEVELS))
        for name in POINTWISE:
            assert_allclose(getattr(batch, name)(x)[:, i, j], getattr(member, name)(x[:, i, j]))
        for name in SUMMARIES:
            assert_allclose(summaries[name][..., i, j], getattr(member, name)(), atol=1e-7)


@scalars
def test_an_empty_batch_gives_empty_results(d):
    empty = d.broadcast_to((0,))
    results = empty.cdf(1), empty.ppf(0.3), empty.mean(), empty.mode(), *empty.hdi()
    assert {result.shape for result in results} == {(0,)}


@scalars
def test_a_distribution_is_a_value(d):
    for twin in pickle.loads(pickle.dumps(d)), d.broadcast_to((3,))[1]:
        assert twin == d
        assert hash(twin) == hash(d)
    assert_allclose(eval(repr(d), vars(rf)).ppf(LEVELS), d.ppf(LEVELS))
    assert d != d + 1
    with pytest.raises(AttributeError):
        d.shape = 1


@scalars
def test_a_pool_survives_indexing_and_changes_of_variable(d):
    pooled = d.pooled("shared")
    assert d.pool is None
    assert pickle.loads(pickle.dumps(2 - pooled[..., None][0])).pool == "shared"


@scalars
def test_scipy_agrees_where_it_has_the_family(d):
    try:
        frozen = d.to_scipy()
    except InputError:
        assert not type(d).forms or isinstance(
            d,
            rf.DoubleLomax
            | rf.HalfStudentT
            | rf.UniformPareto
            | rf.LogitNormal
            | rf.BetaNegativeBinomial,
        )
        return
    x = d.ppf(LEVELS)
    assert_allclose(frozen.cdf(x), d.cdf(x), rtol=1e-9)


@given(
    d=st.sampled_from(CONTINUOUS),
    scale=st.floats(0.1, 10) | st.floats(-10, -0.1),
    shift=st.floats(-5, 5),
)
def test_a_linear_change_transforms_the_quantiles(d, scale, shift):
    quantiles = d.ppf(LEVELS) if scale > 0 else d.isf(LEVELS)
    assert_allclose((scale * d + shift).ppf(LEVELS), scale * quantiles + shift, atol=1e-12)
