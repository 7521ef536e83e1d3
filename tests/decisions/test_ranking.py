"""`prob_best` and `expected_loss`."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, special

import raiffa as rf
from raiffa.decisions.best_arm import adaptive
from tests.decisions.arms import gamma, normal, student


def by_quad(arms, lower, upper, points):
    """Each arm's chance of being the highest, and the mean of the highest."""

    def terms(x):
        cdfs = np.array([arm.cdf(x) for arm in arms])
        wins = [arm.pdf(x) * np.delete(cdfs, k).prod() for k, arm in enumerate(arms)]
        return np.append(wins, x * sum(wins))

    *best, top = integrate.quad_vec(terms, lower, upper, points=points, epsrel=1e-11)[0]
    return best, top


@pytest.mark.parametrize(
    ("arms", "limits"),
    [
        ([rf.Beta(461, 712), rf.Beta(27, 196), rf.Beta(1, 2)], (0, 1, [0.39])),
        ([gamma(30, 100), rf.Mixture([gamma(80, 250), gamma(2, 4)])], (0, 12, [0.3])),
        ([normal(0.5, 0.3), rf.Beta(2, 1), rf.Uniform(0.2, 0.7)], (0.2, 4, [0.7, 1])),
    ],
)
def test_against_quadrature(arms, limits):
    best, top = by_quad(arms, *limits)
    assert rf.prob_best(arms) == pytest.approx(best, abs=1e-9)
    assert rf.expected_loss(arms) == pytest.approx([top - arm.mean() for arm in arms], abs=1e-8)


@pytest.mark.parametrize("low", [-3, 0])
def test_a_hundred_arms(low):
    """The highest of Beta(aₖ, 1) variables is Beta(Σa, 1), and is arm k with chance aₖ / Σa."""
    shapes = np.logspace(low, low + 3, 100)
    arms, total = rf.Beta(shapes, 1), shapes.sum()
    assert rf.prob_best(arms) == pytest.approx(shapes / total, abs=1e-9)
    assert rf.expected_loss(arms) == pytest.approx(total / (total + 1) - arms.mean(), abs=1e-9)


def test_two_normal_arms_at_any_scale_and_location():
    sds, at = np.array([[1, 1], [1e-6, 1], [1e-40, 2e-40], [1, 3]]), np.array([0, 0, 0, 2.0**40])
    spread = np.hypot(*sds.T)
    means = np.column_stack([at, at + sds[:, 1]])
    z = sds[:, 1] / spread
    loss = spread * (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * special.ndtr(-z))
    assert rf.prob_best(normal(means, sds))[:, 1] == pytest.approx(special.ndtr(z), abs=1e-9)
    assert rf.expected_loss(normal(means, sds))[:, 1] == pytest.approx(loss, rel=1e-7, abs=0)


def test_heavy_tails():
    """The least of Pareto variables is Pareto, and E[max] = E[X] + E[Y] − E[min]."""
    for a, b in (1.02, 3.0), (2.0, 2.5), (30.0, 50.0):
        arms = rf.Pareto(shape=[a, b], minimum=1)
        assert rf.prob_best(arms) == pytest.approx(np.array([b, a]) / (a + b), abs=1e-9)
        losses = arms.mean()[::-1] - (a + b) / (a + b - 1)
        assert rf.expected_loss(arms) == pytest.approx(losses, rel=1e-7)


def test_a_loss_is_infinite_just_where_it_should_be():
    soaring, plain = rf.Pareto(shape=0.5, minimum=1), rf.Pareto(shape=3, minimum=1)
    assert rf.expected_loss([soaring, plain]) == pytest.approx([3 / 2 - 3.5 / 2.5, np.inf])
    assert rf.expected_loss([-soaring, -plain]) == pytest.approx([np.inf, 3 / 2 - 3.5 / 2.5])
    assert rf.expected_loss([soaring, soaring]).tolist() == [np.inf] * 2
    assert rf.expected_loss([student(1, 0, 1), plain]).tolist() == [np.inf] * 2


def test_ties_are_shared():
    arms = rf.Binomial(trials=[2, 3, 4], probability=[0.7, 0.5, 0.3])
    best, loss = np.zeros((2, 3))
    for draw in map(np.array, product(range(5), repeat=3)):
        chance, winners = arms.pmf(draw).prod(), draw == draw.max()
        best += chance * winners / winners.sum()
        loss += chance * (draw.max() - draw)
    assert rf.prob_best(arms) == pytest.approx(best, abs=1e-12)
    assert rf.expected_loss(arms) == pytest.approx(loss, abs=1e-9)
    spiked = rf.Mixture([rf.PointMass(0.5), rf.Uniform(0, 1)], weights=[0.4, 0.6])
    certain = 0.3**2 + 2 * 0.3 * 0.4 / 2 + 0.4**2 / 3
    assert rf.prob_best([spiked, spiked, 0.5]) == pytest.approx([(1 - certain) / 2] * 2 + [certain])


def test_a_density_with_a_pole_is_integrated_twice():
    gap = rf.difference(gamma(0.5, 1), gamma(0.5, 1))
    assert rf.prob_best([gap, 0.1]) == pytest.approx([gap.sf(0.1), gap.cdf(0.1)], abs=1e-9)


def test_batches_keep_their_shape():
    arms = rf.Beta(np.arange(1.0, 25).reshape(2, 3, 4), 9)
    for function in rf.prob_best, rf.expected_loss:
        result = function(arms)
        assert result[1, 2] == pytest.approx(function(list(arms[1, 2])), abs=1e-10)
        assert result == pytest.approx(function([arms[..., k] for k in range(4)]), abs=1e-10)
        assert function(rf.Beta(np.ones((0, 3)), 1)).shape == (0, 3)


@pytest.mark.filterwarnings("error")
def test_a_batch_shared_among_threads_agrees_with_its_members():
    arms = rf.Beta(*10 ** np.random.default_rng(0).uniform(0, 4, (2, 8000, 3)))

    def lift(arms):
        return rf.ratio(arms[..., 0], arms[..., 1]).median()

    for function in rf.prob_best, rf.expected_loss, lift:
        whole = function(arms)
        assert np.isfinite(whole).all()
        assert whole[::499] == pytest.approx(function(arms[::499]), rel=1e-8, abs=1e-9)


@pytest.mark.parametrize("size", [60, pytest.param(3000, marks=pytest.mark.accuracy)])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("family", [rf.Beta, lambda a, b: rf.Gamma(shape=a, rate=a + b)])
def test_the_grid_agrees_with_adaptive_quadrature(family, sign, size):
    arms = sign * family(*10 ** np.random.default_rng(0).uniform(-3, 5, (2, 3, size)))
    with np.errstate(all="ignore"):
        expected = adaptive.prob_best([arms]).T
    assert rf.prob_best(list(arms)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("function", [rf.prob_best, rf.expected_loss])
def test_refusals(function):
    for arms in rf.Beta(1, 2), [rf.Beta(1, 2)], []:
        with pytest.raises(rf.InputError, match="two arms or more"):
            function(arms)
    with pytest.raises(rf.InputError, match="in order"):
        function({"A": rf.Beta(1, 2), "B": rf.Beta(2, 1)})
    with pytest.raises(rf.InputError, match="use compare"):
        function(rf.Beta([1, 2], 3).pooled("shared"))
    with pytest.raises(rf.ImproperError):
        function(rf.Beta([0, 2], 3))


def test_a_grid_is_shared_only_with_the_same_arms():
    first, second = rf.Beta([3, 9], [9, 3]), rf.Beta([5, 5], [5, 6])
    alone = rf.expected_loss(second)
    rf.prob_best(first)
    assert rf.expected_loss(second).tolist() == alone.tolist()
    rf.prob_best(second)[:] = 0
    assert rf.prob_best(second).sum() == pytest.approx(1)
    assert rf.expected_loss(second).tolist() == alone.tolist()
    arms = list(first)
    rf.prob_best(arms)
    arms[0] = second[0]
    assert rf.expected_loss(arms).tolist() == rf.expected_loss([second[0], first[1]]).tolist()
