"""Every function of the beta, gamma, Student and normal distributions, against 50 digits."""

from functools import cache

import numpy as np
import pytest

from raiffa.numerics import beta, gamma, normal, student
from tests import reference
from tests.reference import assert_accurate, mp

AT_A_POINT = "logpdf", "cdf", "sf", "logcdf", "logsf"
FAMILIES = {
    "beta": (beta, cache(reference.Beta), 2, "logit_"),
    "gamma": (gamma, cache(reference.Gamma), 1, "loggamma_"),
    "student": (student, cache(reference.Student), 1, None),
}
INSIDE = {
    "beta": (0, 1),
    "gamma": (0, np.inf),
    "student": (-np.inf, np.inf),
    "logit_": (-np.inf, np.inf),
    "loggamma_": (-np.inf, 700),
}

# Where an algorithm changes. Each is tried on both sides, and the whole numbers as they stand.
SHAPES = [1e-3, 0.1, 0.2, 0.5, 1, 2, 15, 32, 39, 1000, 1e4, 1e5, 1e6, 2e6, 1e8, 1e9, 1e12]
LEVELS = [1e-300, 1e-250, 1e-12, 5.4e-6, 1e-5, 0.01, 0.025, 0.5, 0.99, 1 - 1e-5, 1 - 1e-12]


def draw_shape(rng):
    kind = rng.integers(4)
    if kind == 0:
        return float(rng.choice(SHAPES) * rng.choice([0.999, 1, 1, 1.001]))
    shape = 10 ** rng.uniform(-3, 12 if kind == 1 else 7)
    return float(np.ceil(shape) if kind == 3 else shape)


def draw_level(rng):
    if rng.random() < 0.3:
        q = rng.choice(LEVELS)
        return float(q + min(q, 1 - q) * rng.choice([-0.01, 0.01]))
    return float(np.exp(-(10 ** rng.uniform(-1.5, 2.839))))


def comparisons(family, rng):
    """(name, result, exact, *inputs) for each function, at one random level and its quantile."""
    module, make, count, prefix = FAMILIES[family]
    shapes = [draw_shape(rng) for _ in range(count)]
    if rng.random() < 0.1:
        shapes = shapes[:1] * count
    q, inverse = draw_level(rng), rng.choice(["ppf", "isf"])
    stretch = int(rng.choice([1, 1, 1, 3, 100]))  # Out to where only the logs are finite.
    for start, pick in [("", make), (prefix, lambda *s: make(*s).line)][: 2 if prefix else 1]:
        x = float(getattr(module, start + inverse)(q, *shapes))

        def quantile(q, *shapes, pick=pick, near=x):
            return getattr(pick(*shapes), inverse)(q, near)

        yield start + inverse, x, quantile, q, *shapes
        if start or family == "student":
            x += (stretch - 1) * (x - float(make(*shapes).line.mode))
        low, high = INSIDE[start or family]
        for name in AT_A_POINT if low < x < high else ():

            def exact(x, *shapes, pick=pick, name=name):
                return getattr(pick(*shapes), name)(x)

            yield start + name, getattr(module, start + name)(x, *shapes), exact, x, *shapes


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("draws", [100, pytest.param(2000, marks=pytest.mark.accuracy)])
def test_random_arguments_agree_with_mpmath(family, draws, within):
    rng = np.random.default_rng(draws)
    for _ in range(draws):
        for name, result, exact, *inputs in comparisons(family, rng):
            print(name, inputs)
            error = reference.error(result, exact, *inputs)
            within("densities, tails and quantiles, share of their allowance", error)


@pytest.mark.parametrize("x", [-1e100, -200.0, -37.0, -5.0, -1e-9, 0.3, 9.0, 37.0])
def test_normal(x):
    def log_cdf(x):
        return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))

    assert_accurate(normal.logpdf(x), lambda x: mp.log(mp.npdf(x)), x)
    for lower, upper, exact in (
        (normal.cdf, normal.sf, mp.ncdf),
        (normal.logcdf, normal.logsf, log_cdf),
    ):
        assert_accurate(lower(x), exact, x)
        assert upper(-x) == lower(x)
    if -38 < x < 1:
        q = float(mp.ncdf(x))
        assert normal.ppf(q) == -normal.isf(q) == pytest.approx(x, rel=1e-12, abs=1e-15)


@pytest.mark.parametrize(
    ("family", "name", "inputs"),
    [
        ("beta", "ppf", (0.025, 1000.0, 1e9)),
        ("beta", "isf", (0.025, 1e9, 1000.0)),
        ("beta", "ppf", (0.9, 14.0, 9e7)),
        ("beta", "cdf", (2e-8, 14.0, 1e9)),
        ("beta", "cdf", (0.4999999, 7e10, 7e10)),
        ("beta", "cdf", (0.5, 1e18, 1e18)),
        ("beta", "ppf", (5e-229, 5.0, 183.0)),
        ("beta", "sf", (3e-12, 2.5, 1e12)),
        ("gamma", "cdf", (1e7 - 5 * 1e7**0.5, 1e7)),
        ("gamma", "sf", (1e9 - 4.6 * 1e9**0.5, 1e9)),
        ("gamma", "ppf", (1e-7, 1e9)),
        ("gamma", "logsf", (2000.0, 3.0)),
        ("student", "cdf", (-1e200, 0.01)),
        ("student", "ppf", (1e-300, 1.5)),
        ("student", "ppf", (0.9999901, 0.015218878444454343)),
    ],
)
def test_where_scipy_fails_or_loses_digits(family, name, inputs):
    module, make, *_ = FAMILIES[family]
    result = getattr(module, name)(*inputs)
    assert_accurate(result, lambda x, *shapes: getattr(make(*shapes), name)(x), *inputs)


def interfaces():
    """(module, prefix, number of shapes, ends of the support), for X and for T."""
    for family, (module, _, count, prefix) in FAMILIES.items():
        yield module, "", count, INSIDE[family]
        if prefix:
            yield module, prefix, count, (-np.inf, np.inf)


@pytest.mark.parametrize(("module", "prefix", "count", "ends"), list(interfaces()))
@pytest.mark.parametrize("shape", [1e-3, 2.5, 40.0, 1e10])
def test_the_ends_of_the_support_and_nan(module, prefix, count, ends, shape):
    low, high = map(float, ends)
    points = [low, high, np.nan]
    top = [np.inf if shape < 1 and np.isfinite(end) else -np.inf for end in ends]
    for name, arguments, expected in [
        ("logpdf", points, [*top, np.nan]),
        ("cdf", points, [0, 1, np.nan]),
        ("sf", points, [1, 0, np.nan]),
        ("logcdf", points, [-np.inf, 0, np.nan]),
        ("logsf", points, [0, -np.inf, np.nan]),
        ("ppf", [0.0, 1.0, np.nan], points),
        ("isf", [1.0, 0.0, np.nan], points),
    ]:
        function, shapes = getattr(module, prefix + name), [shape] * count
        np.testing.assert_array_equal([function(x, *shapes) for x in arguments], expected, name)
        np.testing.assert_array_equal(function(np.array(arguments), *shapes), expected, name)


@pytest.mark.parametrize(("module", "prefix", "count", "ends"), list(interfaces()))
@pytest.mark.parametrize("axis", [0, 1])
def test_arrays_broadcast_and_agree_with_floats(module, prefix, count, ends, axis):
    q = np.expand_dims([1e-280, 1e-8, 0.4, 0.999], 1 - axis)
    shapes = [np.expand_dims([1e-3, 0.7, 50.0, 3e6, 1e9], axis), 20.0][:count]
    x = getattr(module, prefix + "ppf")(q, *shapes)
    for name in *AT_A_POINT, "ppf", "isf":
        function, first = getattr(module, prefix + name), x if name in AT_A_POINT else q
        rows = np.broadcast(first, *shapes)
        singly = [function(*map(float, row)) for row in rows]
        assert all(isinstance(value, float) for value in singly)
        np.testing.assert_allclose(function(first, *shapes), np.reshape(singly, rows.shape), 1e-12)
        assert function(np.empty(0), *[2.0] * count).shape == (0,)


@pytest.mark.parametrize("t", [-1e6, -800.0, -40.0, 0.3, 699.0, 705.0, 800.0, 1e6])
@pytest.mark.parametrize(("a", "b"), [(1e-3, 1e12), (2.0, 2.0), (3e4, 0.5), (1e-100, 1e100)])
def test_the_density_of_a_logit_where_its_exponential_overflows(t, a, b):
    def exact(t, a, b):
        with mp.workdps(300):
            return a * t - (a + b) * mp.log1p(mp.exp(t)) - mp.log(mp.beta(a, b))

    assert_accurate(beta.logit_logpdf(t, a, b), exact, t, a, b)
