"""The Gauss grid, the sinh-trapezoid rule and their driver, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from raiffa.errors import AccuracyError
from raiffa.numerics.quadrature import (
    Attempt,
    SinhTrapezoid,
    log_integrate,
    refine,
    weighted_nodes,
)

RULES = ["adaptive", "gauss"]


@pytest.mark.parametrize("rule", RULES)
def test_the_rules_agree_on_a_batch(rule):
    shapes = np.geomspace(1e-2, 1e4, 60).reshape(3, 20)
    totals = log_integrate(
        lambda z, i: shapes.ravel()[i] * z - np.exp(z), np.log(shapes + 1)[..., None], 1, rule=rule
    )
    assert_allclose(totals, special.gammaln(shapes), rtol=1e-13, atol=1e-10)


@pytest.mark.parametrize("rule", RULES)
def test_a_fixed_rule_falls_back_on_a_kink_a_second_mode_and_a_limit(rule):
    def two_modes(x, _):
        return np.logaddexp(-np.pi * x * x, -np.pi * (x - 400) ** 2)

    totals = [
        log_integrate(lambda x, _: -abs(x - 0.3), 0, 1, rule=rule),
        log_integrate(two_modes, np.array([0, 400]), 1, rule=rule),
        log_integrate(lambda x, _: -x / 2, 0, 1, lower=0, rule=rule),
    ]
    assert_allclose(totals, np.log(2), atol=2e-10)
    assert log_integrate(lambda x, _: x - np.inf, 0, 1, rule=rule) == -np.inf


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
def test_the_log_odds_of_a_dirichlet(dimensions):
    alpha = np.array([4.0, 9.0, 30.0, 6.0, 12.0])[: dimensions + 1]

    def log_f(*arguments):
        odds = np.array(arguments[:-1])
        return np.tensordot(alpha[1:], odds, 1) - alpha.sum() * np.log1p(np.exp(odds).sum(axis=0))

    grid = weighted_nodes(log_f, (0.0,) * dimensions, 1.0)
    exact = special.gammaln(alpha).sum() - special.gammaln(alpha.sum())
    assert grid.log_total[0] == pytest.approx(exact, abs=1e-7)
    means = grid.points[:, 0] @ np.exp(grid.log_weights[0])
    assert_allclose(means, special.digamma(alpha[1:]) - special.digamma(alpha[0]), atol=1e-7)


def test_a_funnel_widens_its_grid_and_each_member_gets_its_own_size():
    shapes = np.array([2.5, 10, 1e4])

    def log_f(log_precision, mean, i):
        return (shapes[i] + 0.5) * log_precision - np.exp(log_precision) * (shapes[i] + mean**2 / 2)

    rule = SinhTrapezoid.around(log_f, (np.ones((3, 1)), 1.0), 1.0)
    log_total, sizes = rule.converge(log_f)
    exact = special.gammaln(shapes) - shapes * np.log(shapes) + np.log(2 * np.pi) / 2
    assert_allclose(log_total, exact, rtol=0, atol=1e-7)
    assert sizes[0] > sizes[2]


def test_every_mode_that_is_found_is_covered():
    def log_f(x, y, _):
        return np.logaddexp(-np.pi * (x * x + y * y), -np.pi * ((x - 9) ** 2 + (y + 6) ** 2))

    (total,) = weighted_nodes(log_f, (np.array([1, 8]), np.array([0, -5])), 1.0).log_total
    assert total == pytest.approx(np.log(2), abs=1e-7)


def test_probes_are_refined_too():
    def sharp(grid):
        return np.vecdot(np.exp(grid.log_weights), special.ndtr(grid.points[0] * 20 - 6))[None]

    grid = weighted_nodes(lambda x, _: -x * x / 2, 0.0, 1.0, probes=sharp)
    assert sharp(grid)[0, 0] == pytest.approx(special.ndtr(-6 / np.sqrt(401)), abs=1e-7)


def test_an_improper_member_is_refused_or_flagged():
    def log_f(x, y, i):
        return -x * x - i * y * y

    starts = np.zeros((2, 1)), 0.0
    with pytest.raises(AccuracyError, match="did not converge"):
        weighted_nodes(log_f, starts, 1.0)
    log_total, _ = SinhTrapezoid.around(log_f, starts, 1.0).converge(log_f, strict=False)
    assert_allclose(log_total, [np.nan, np.log(np.pi)])


def test_the_driver_keeps_to_its_budgets():
    chunks = []

    def fails(batch_index):
        chunks.append(len(batch_index))
        return np.full(len(batch_index), np.nan)

    with pytest.raises(AccuracyError, match="no answer"):
        refine([Attempt(fails, 2**17), Attempt(fails, 2**40)], 5, failure="no answer")
    assert chunks == [2, 2, 1]
