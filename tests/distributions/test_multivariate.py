"""Distributions of vectors and matrices, against SciPy's."""

import pickle

import numpy as np
import pytest
from scipy import stats

import raiffa as rf

MEAN = np.array([1.0, -2.0, 0.5])
MATRIX = np.array([[4.0, 1.0, -1.0], [1.0, 3.0, 0.5], [-1.0, 0.5, 2.0]])
POINT, OTHER = np.array([0.3, -1.0, 2.0]), MATRIX / 3 + np.eye(3)

NORMAL = rf.MultivariateNormal(mean=MEAN, covariance=MATRIX)
STUDENT = rf.MultivariateT(df=6.5, location=MEAN, scale=MATRIX)
WISHART = rf.InverseWishart(df=7.5, scale=MATRIX)
JOINT = rf.NormalInverseWishart(mean=MEAN, strength=2, df=7.5, scale=MATRIX)
COEFFICIENTS = rf.NormalInverseGamma(mean=MEAN, strength=MATRIX, shape=3, scale=2)
FAMILIES = pytest.mark.parametrize(
    "joint", [NORMAL, STUDENT, WISHART, JOINT, COEFFICIENTS], ids=type
)

normal_logpdf = stats.multivariate_normal.logpdf


def test_densities():
    wishart = stats.invwishart.logpdf(OTHER, 7.5, MATRIX)
    inner = normal_logpdf(POINT, MEAN, 1.5 * np.linalg.inv(MATRIX))
    for ours, expected in [
        (NORMAL.logpdf(POINT), normal_logpdf(POINT, MEAN, MATRIX)),
        (STUDENT.logpdf(POINT), stats.multivariate_t.logpdf(POINT, MEAN, MATRIX, 6.5)),
        (WISHART.logpdf(OTHER), wishart),
        (JOINT.logpdf(POINT, OTHER), wishart + normal_logpdf(POINT, MEAN, OTHER / 2)),
        (COEFFICIENTS.logpdf(POINT, 1.5), inner + stats.invgamma.logpdf(1.5, 3, scale=2)),
    ]:
        assert type(ours) is float
        assert ours == pytest.approx(expected, rel=1e-12)


def test_densities_do_not_cancel_at_huge_degrees_of_freedom():
    nearly_normal = rf.MultivariateT(df=1e15, location=MEAN, scale=MATRIX)
    assert nearly_normal.logpdf(POINT) == pytest.approx(NORMAL.logpdf(POINT), rel=1e-12)
    narrow = rf.InverseWishart(df=2e12, scale=[[2e12]])
    assert narrow.logpdf([[1.0]]) == pytest.approx(narrow.marginal(0).logpdf(1.0), rel=1e-10)


def test_outside_the_support():
    assert WISHART.logpdf([-OTHER, np.ones((3, 3)), np.triu(OTHER)]).tolist() == [-np.inf] * 3
    assert JOINT.logpdf(POINT, -OTHER) == COEFFICIENTS.logpdf(POINT, -1) == -np.inf
    assert NORMAL.logpdf([np.inf, np.inf, 0]) == -np.inf


def test_draws_follow_the_marginals():
    def check(draws, joint):
        assert stats.kstest(draws, joint.cdf).pvalue > 1e-3

    for joint in NORMAL, STUDENT:
        draws = joint.sample(20_000, rng=0)
        check(draws[:, 2], joint.marginal(2))
        np.testing.assert_allclose(np.corrcoef(draws.T)[0, 2], -(8**-0.5), atol=0.03)
    draws = JOINT.sample(20_000, rng=0)
    for i in range(3):
        check(draws["mean"][:, i], JOINT.marginal("mean").marginal(i))
        check(draws["covariance"][:, i, i], JOINT.marginal("covariance").marginal(i))
    np.testing.assert_allclose(WISHART.sample(20_000, rng=0).mean(0), WISHART.mean(), atol=0.05)
    draws = COEFFICIENTS.sample(20_000, rng=0)
    check(draws["variance"], COEFFICIENTS.marginal("variance"))
    for i in range(3):
        check(draws["mean"][:, i], COEFFICIENTS.marginal("mean").marginal(i))


@pytest.mark.parametrize("chosen", [[2, 0], [1, 2, 0]])
def test_marginals_chain(chosen):
    first = chosen[0]
    for joint in NORMAL, STUDENT, WISHART:
        assert joint.marginal(chosen).marginal(0) == joint.marginal(first)
    for joint in JOINT, COEFFICIENTS:
        direct, chained = joint.marginal("mean").marginal(first), joint.marginal(chosen).marginal(0)
        assert dict(chained.marginal(0).params) == pytest.approx(dict(direct.params))


@FAMILIES
def test_repr_and_pickle_rebuild_it(joint):
    assert eval(repr(joint), vars(rf)) == joint == pickle.loads(pickle.dumps(joint))


@FAMILIES
def test_batches(joint):
    batch = type(joint)(**{name: np.stack([v, 2 * v]) for name, v in joint.params.items()})
    assert (batch.batch_shape, batch[0], batch.is_proper.tolist()) == ((2,), joint, [True, True])
    draws = batch.sample(5, rng=0)
    points = list(draws.values()) if isinstance(draws, dict) else [draws]
    expected = [batch[k].logpdf(*(point[:, k] for point in points)) for k in range(2)]
    np.testing.assert_allclose(batch.logpdf(*points).T, expected)
    assert batch.marginal([1]).batch_shape == batch.marginal(1).batch_shape == (2,)


def test_a_large_matrix_is_written_in_full():
    joint = rf.InverseWishart(df=50, scale=np.eye(40) + 1 / 3)
    assert eval(repr(joint), vars(rf)) == joint


def test_a_batch_of_scalar_priors_is_not_a_vector():
    batch = rf.NormalInverseGamma(mean=[0, 1], strength=[1, 2], shape=3, scale=2)
    assert (batch.batch_shape, COEFFICIENTS.batch_shape) == ((2,), ())
    assert isinstance(COEFFICIENTS, rf.NormalInverseGamma)


def test_precision_is_the_inverse_of_covariance():
    joint = rf.MultivariateNormal(mean=MEAN, precision=MATRIX)
    np.testing.assert_allclose(joint.params["covariance"] @ MATRIX, np.eye(3), atol=1e-14)
    flat = rf.MultivariateNormal(mean=MEAN, precision=0)
    assert repr(flat) == "MultivariateNormal(mean=[1, -2, 0.5], precision=0)"


@pytest.mark.parametrize(
    "joint",
    [
        rf.MultivariateNormal(mean=MEAN, precision=0),
        rf.InverseWishart(df=2, scale=MATRIX),
        rf.InverseWishart(df=9, scale=np.ones((3, 3))),
        rf.NormalInverseWishart(mean=MEAN, strength=1, df=9, scale=np.ones((3, 3))),
        rf.NormalInverseGamma(mean=MEAN, strength=np.ones((3, 3)), shape=3, scale=2),
    ],
)
def test_the_marginals_of_an_improper_joint_are_improper(joint):
    assert not any(each.is_proper for each in (joint, joint.marginal(0), joint.marginal([0])))
    with pytest.raises(rf.ImproperError):
        joint.sample()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rf.MultivariateNormal(mean=MEAN, covariance=np.triu(MATRIX)), "symmetric"),
        (lambda: rf.MultivariateNormal(mean=MEAN, covariance=np.ones((3, 3))), "singular"),
        (lambda: rf.MultivariateNormal(mean=MEAN, covariance=np.eye(2)), "3 × 3"),
        (lambda: rf.MultivariateNormal(mean=1, covariance=1), "vector"),
        (lambda: rf.InverseWishart(df=5, scale=[[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda: rf.InverseWishart(df=5, scale=[[0, 1], [1, 0]]), "negative eigenvalue"),
        (lambda: rf.InverseWishart(df=-1, scale=MATRIX), "df must be"),
        (lambda: rf.InverseWishart(df=[5, 6, 7], scale=[MATRIX] * 2), "broadcast"),
        (lambda: NORMAL.logpdf([1, 2]), r"end in \(3,\)"),
        (lambda: NORMAL.marginal([0, 0]), "distinct"),
        (lambda: NORMAL.marginal(3), "from 0 to 2"),
        (lambda: JOINT.marginal("covarience"), "did you mean"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rf.InputError, match=message):
        call()
