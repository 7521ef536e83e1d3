import numpy as np
import pytest

import raiffa as rf
from raiffa.numerics import beta, gamma
from raiffa.numerics.interpolation import MIN_ROWS_TO_INTERPOLATE, Interpolant
from tests.numerics.test_standard_families import FAMILIES, interfaces
from tests.reference import assert_accurate


def many_shapes(count, rows):
    rng = np.random.default_rng(rows)
    return 10 ** rng.uniform(-2, rng.choice([1, 4, 4, 12], rows), (count, rows))


@pytest.mark.parametrize(("module", "prefix", "count", "ends"), list(interfaces()))
@pytest.mark.parametrize("name", ["ppf", "isf"])
@pytest.mark.parametrize("levels", [[0.025, 0.5, 0.975], [1e-9], [0.5000001], [0, 0.3, 1]])
def test_a_batch_agrees_with_its_rows(module, prefix, count, ends, name, levels):
    function, shapes = getattr(module, prefix + name), many_shapes(count, MIN_ROWS_TO_INTERPOLATE)
    q = np.array(levels, dtype=float)[:, None]
    by_row = function(q + np.zeros(MIN_ROWS_TO_INTERPOLATE), *shapes)
    np.testing.assert_allclose(function(q, *shapes), by_row, 3e-11, 3e-11 if prefix else 1e-310)


@pytest.mark.parametrize("distribution", FAMILIES)
@pytest.mark.parametrize("rows", [4, pytest.param(150, marks=pytest.mark.accuracy)])
@pytest.mark.parametrize("q", [1e-30, 1e-6, 0.025, 0.5, 0.995])
def test_a_batch_against_the_reference(distribution, rows, q):
    module, make, count, _ = FAMILIES[distribution]
    shapes = many_shapes(count, MIN_ROWS_TO_INTERPOLATE + rows)
    for x, *row in list(zip(module.ppf(q, *shapes), *shapes, strict=True))[:rows]:
        assert_accurate(x, lambda q, *row, near=x: make(*row).ppf(q, near), q, *row)


@pytest.mark.parametrize(
    ("levels", "first", "second"),
    [((), (40, 1), (1, 30)), ((3,), (1200, 1), ()), ((2, 1, 3, 1), (40, 1, 30), (30,))],
)
def test_levels_and_shapes_broadcast(levels, first, second):
    rng = np.random.default_rng(0)
    q, a, b = rng.random(levels), 1 + 50 * rng.random(first), 1 + rng.random(second)
    np.testing.assert_allclose(beta.ppf(q, a, b), beta.ppf(*np.broadcast_arrays(q, a, b)), 3e-11)


def test_a_smooth_function_is_called_at_the_nodes_only():
    calls = []

    def function(a):
        calls.append(a.size)
        return [np.log(a) + np.sin(1 / np.sqrt(a))]

    a = np.geomspace(1, 1e12, 50_000)
    interpolant = Interpolant(function, gamma.SHAPE_COORDINATES, count=1)
    values = interpolant(a)
    interpolant(a)
    assert sum(calls) < 100
    np.testing.assert_allclose(values, function(a), rtol=0, atol=1e-11)


def test_a_kink_or_a_row_out_of_range_is_not_interpolated():
    def function(a, b):
        return [np.log(abs(a / b)) + abs(1 / a - 1 / b)]

    a, b = np.array([2.0, 3.0, 2.0, 1e-9]), np.array([5.0, 2.9, 5.0, 1.0])
    np.testing.assert_array_equal(
        Interpolant(function, beta.SHAPE_COORDINATES, count=1)(a, b), function(a, b)
    )

    # These shapes have a width within the cells, but an asymmetry outside them.
    mode = Interpolant(lambda a, b: [np.log(abs(a / b))], beta.SHAPE_COORDINATES, count=1)
    assert mode(np.array([-4.0]), np.array([2.0])) == np.log(2)


@pytest.mark.parametrize("levels", [[0.025, 0.5, 0.975], [1e-9]])
@pytest.mark.parametrize("family", ["gamma", "student"])
def test_usual_shapes_are_all_interpolated(family, levels):
    quantiles, sizes = FAMILIES[family][0]._QUANTILES, []

    def function(shape):
        sizes.append(shape.size)
        return quantiles.without_interpolation(False, np.c_[levels], shape)

    Interpolant(function, quantiles.coordinates, count=len(levels))(np.geomspace(0.5, 1e6, 20_000))
    assert sum(sizes) < 300


def test_rows_keep_their_places_across_chunks_and_cells():
    a, b = many_shapes(2, 300_000)
    a[::3], b[::3] = 40.0, 2000.0  # One cell holds many blocks.
    some = slice(None, None, 331)
    np.testing.assert_allclose(
        beta.ppf(0.975, a, b)[some], beta.ppf(0.975, a[some], b[some]), 3e-11, 1e-310
    )


@pytest.mark.parametrize("mass", [0.5, 0.95])
def test_shortest_intervals_of_a_batch_agree_with_its_rows(mass):
    d = rf.Beta(*1 + 10 ** np.random.default_rng(0).uniform(-4, 5, (2, 3000)))
    by_row = np.array(d.hdi(np.full(3000, mass)))
    assert (abs(d.hdi(mass) - by_row) < 1e-10 * np.diff(by_row, axis=0)).all()
