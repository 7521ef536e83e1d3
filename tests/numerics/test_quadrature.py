import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from raiffa.errors import AccuracyError
from raiffa.numerics.quadrature import integrate, log_integrate

LOG_ROOT_TAU = math.log(math.tau) / 2


def bell(centre, sd):
    return lambda x, rows: -(((x - centre) / sd) ** 2) / 2 - np.log(sd) - LOG_ROOT_TAU


@given(st.floats(-300, 300), st.floats(-3, 3), st.floats(-100, 100))
def test_poor_breakpoints_cost_only_time(miss, log_misjudgement, log_sd):
    sd = 10**log_sd
    total = log_integrate(bell(0, sd), miss * sd, sd * 10**log_misjudgement)
    assert total == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("df", [0.1, 0.5, 1, 2.5, 30])
def test_heavy_tails(df):
    total = log_integrate(lambda x, rows: -(df + 1) * np.log(np.hypot(1, x)), 0, 1)
    assert total == pytest.approx(special.betaln(df / 2, 0.5), abs=1e-10)


def test_peaks_of_very_different_widths():
    centres, sds = [0.0, 1e-3, 5e4], [10.0, 1e-8, 1.0]
    bells = list(map(bell, centres, sds))
    total = log_integrate(lambda *at: np.logaddexp.reduce([f(*at) for f in bells]), centres, sds)
    assert total == pytest.approx(math.log(3), abs=1e-10)


@pytest.mark.parametrize("z", [-3, 5, 40, 1e3, 1e5])
def test_far_tails_keep_their_relative_accuracy(z):
    tail = log_integrate(bell(0, 1), 0, 1, lower=z)
    assert tail == pytest.approx(special.log_ndtr(-z), rel=1e-14, abs=1e-10)


def test_jumps_and_kinks_that_were_not_announced():
    at = np.random.default_rng(1).uniform(0, 1, 500)
    ends = np.ones_like(at)
    jumps = integrate(lambda x, rows: 1.0 + (x < at[rows]), 0.5, 1, 0, ends)
    kinks = integrate(lambda x, rows: np.abs(x - at[rows]), 0.5, 1, 0, ends)
    np.testing.assert_allclose(jumps, 1 + at, rtol=1e-10)
    np.testing.assert_allclose(kinks, (at**2 + (1 - at) ** 2) / 2, rtol=1e-10)


def test_a_batch_keeps_its_shape_across_chunks():
    shapes = np.geomspace(1e-3, 1e4, 1200).reshape(3, 400)
    hints = np.stack([np.log(shapes), 0 * shapes], axis=-1)
    totals = log_integrate(
        lambda y, rows: shapes.ravel()[rows] * y - np.exp(y), hints, 1 / np.sqrt(shapes[..., None])
    )
    np.testing.assert_allclose(totals, special.gammaln(shapes), rtol=1e-13, atol=1e-10)


def test_signed_integrand():
    total = integrate(lambda x, rows: np.cos(3 * x) * np.exp(-x * x / 2), 0, 1)
    assert total == pytest.approx(math.sqrt(math.tau) * math.exp(-4.5), abs=1e-12)


def test_nothing_to_integrate():
    assert integrate(lambda x, rows: x, 0, 1, 2, 2) == 0
    assert log_integrate(bell(0, 1), 0, 1, lower=np.inf) == -np.inf
    assert log_integrate(lambda x, rows: x - np.inf, 0, 1) == -np.inf
    assert log_integrate(bell(0, 1), np.empty((0, 1)), 1).shape == (0,)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, rows: 1 / (1 + np.abs(x)),
        lambda x, rows: np.exp(-x * x) / np.abs(x),
        lambda x, rows: np.sqrt(x),
        lambda x, rows: np.exp(-x * x) * np.sin(1e12 * x),
    ],
    ids=["divergent tail", "pole", "undefined", "noise"],
)
def test_what_cannot_be_integrated_is_refused(f):
    with pytest.raises(AccuracyError):
        integrate(f, 0, 1)
