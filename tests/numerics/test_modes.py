import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from raiffa.numerics.modes import find_modes, local_modes


@given(st.floats(-1e4, 1e4), st.floats(-6, 6), st.floats(-50, 50))
def test_a_poor_start_or_scale_costs_only_time(miss, log_misjudgement, log_sd):
    sd = 10**log_sd
    modes = find_modes(lambda x, _: -((x / sd) ** 2) / 2, miss * sd, sd * 10**log_misjudgement)
    assert modes.converged.all()
    assert_allclose([modes.location[0, 0] / sd, modes.factor[0, 0, 0] / sd], [0, 1], atol=1e-6)


@pytest.mark.parametrize("dimensions", [2, 3, 4])
def test_a_thin_ridge_gives_its_cholesky_factor(dimensions):
    rng = np.random.default_rng(dimensions)
    factor = np.tril(rng.normal(size=(dimensions, dimensions)), -1) + np.diag(
        np.geomspace(1, 1e-4, dimensions)
    )
    mean, inverse = rng.normal(0, 5, dimensions), np.linalg.inv(factor)

    def log_f(*arguments):
        return -(((np.stack(arguments[:-1], axis=-1) - mean) @ inverse.T) ** 2).sum(axis=-1) / 2

    modes = find_modes(log_f, (0.0,) * dimensions, 1.0)
    assert_allclose(inverse @ (modes.location[0] - mean), 0, atol=1e-6)
    assert_allclose(inverse @ modes.factor[0], np.eye(dimensions), atol=1e-6)


@pytest.mark.parametrize("start", [-300.0, 0.0, 200.0])
def test_skewed_modes_are_polished(start):
    shapes = np.geomspace(0.05, 1e5, 30)
    modes = find_modes(
        lambda z, i: shapes[i] * (z - np.log(shapes[i]) + 1) - np.exp(z),
        np.full((30, 1), start),
        1.0,
        precise=True,
    )
    assert modes.converged.all()
    assert_allclose((modes.location[:, 0] - np.log(shapes)) * shapes**0.5, 0, atol=1e-6)
    assert_allclose(modes.factor[:, 0, 0], shapes**-0.5, rtol=1e-2)


@pytest.mark.parametrize(
    ("log_f", "width"),
    [
        (lambda x, _: -abs(x) * 1e3, 1e-3),
        (lambda x, _: np.where(x > 0, -x / 50, -np.inf), 50),
        (lambda x, _: np.where(abs(x) < 7, 0.0, -np.inf), 7),
        (lambda x, _: 1e-3 * x - np.exp(x), 10),
    ],
    ids=["kink", "edge", "plateau", "wall"],
)
def test_what_is_not_smooth_gets_a_width(log_f, width):
    modes = find_modes(log_f, 3.0, 1.0)
    assert modes.converged.all()
    assert abs(modes.location[0, 0]) < 2 * width
    assert width / 5 < modes.factor[0, 0, 0] < 3 * width


def test_the_heaviest_of_several_modes_wins_over_the_highest():
    def log_f(x, _):
        return np.logaddexp(-((x / 0.01) ** 2) / 2, -2 - (x - 20) ** 2 / 2)

    starts = np.array([-1, 0.005, 1, 17, 30])
    assert set(local_modes(log_f, starts, 0.1).location.round(6).flat) == {0, 20}
    assert find_modes(log_f, starts, 0.1).location[0, 0] == pytest.approx(20)


@pytest.mark.parametrize("log_f", [lambda x, _: x, lambda x, _: 0 * x, lambda x, _: x - np.inf])
def test_a_density_with_no_mode_says_so(log_f):
    assert not find_modes(log_f, 0.0, 1.0).converged.any()
