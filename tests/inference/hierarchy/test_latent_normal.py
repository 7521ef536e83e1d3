"""Normal populations of logits and of logarithms, whose groups are integrated out numerically."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from raiffa.inference.hierarchy.groups import BinomialGroups, PoissonGroups
from raiffa.inference.hierarchy.populations import LatentNormalPopulation
from raiffa.kernels import BetaKernel, GammaKernel
from raiffa.numerics.elementwise import quiet

LOGITS = BinomialGroups, BetaKernel, lambda z, a, b: a * z - (a + b) * mpmath.log1p(mpmath.exp(z))
LOGS = PoissonGroups, GammaKernel, lambda z, a, b: a * z - b * mpmath.exp(min(z, 50))


@pytest.mark.parametrize(("mean", "sd"), [(-2, 1.4), (3, 1.6), (-30, 200)])
@pytest.mark.parametrize(
    ("link", "a", "b"),
    [(LOGITS, 0, 40), (LOGITS, 7, 0), (LOGITS, 0.3, 5), (LOGS, 0, 900), (LOGS, 1, 2)],
)
@quiet
def test_a_groups_evidence_whether_or_not_its_kernel_is_a_step(link, a, b, mean, sd):
    groups, kernel, log_kernel = link
    cuts = sorted({*np.linspace(-16, 8, 9), *(mean + sd * np.array([-9, -3, 0, 9]))})
    exact = mpmath.quad(lambda z: mpmath.npdf(z, mean, sd) * mpmath.exp(log_kernel(z, a, b)), cuts)
    a, b = np.array([[a], [b]], dtype=float)
    population = LatentNormalPopulation(np.array([mean]), -2 * np.log([sd]))
    found = population.log_evidence(groups(a, b)) + groups.log_constant(kernel(a, b))
    assert found == pytest.approx(float(mpmath.log(exact)), abs=1e-7)


def test_draws_given_the_hyperparameters_follow_their_density():
    """One is close to normal, and the other is a wide normal cut off by a cliff."""
    groups = BinomialGroups(np.array([7.0, 0.0]), np.array([5.0, 40.0]))
    given = LatentNormalPopulation(np.array([0.5, -2.0]), -2 * np.log([0.7, 30])).posterior(groups)
    for levels in given.cdf(given.sample(2000, rng=0)).T:
        assert stats.kstest(levels, "uniform").pvalue > 0.01
