"""Normal populations of logits and of logarithms, whose groups are integrated out numerically."""

import mpmath
import numpy as np
import pytest
from scipy import special

import raiffa as rf
from raiffa import likelihoods as lk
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


def test_arms_are_compared_down_the_neck_of_the_funnel():
    """The reference weights draws from the prior by their likelihood."""
    successes, trials = np.array([1, 4, 2]), np.array([6, 7, 5])
    prior = rf.Hierarchy(
        rf.LogitNormal, mean_logit=rf.Normal(mean=-1, sd=1), sd_logit=rf.HalfNormal(scale=1)
    )
    fit = rf.fit(lk.Binomial(), successes, trials=trials, by={"arm": list("abc")}, prior=prior)
    mean, sd, *scores = np.random.default_rng(0).normal(size=(5, 400_000, 1))
    chances = special.expit(mean - 1 + abs(sd) * np.hstack(scores))
    weights = np.prod(chances**successes * (1 - chances) ** (trials - successes), axis=1)
    best = np.bincount(chances.argmax(axis=1), weights) / weights.sum()
    assert rf.compare(fit, across="arm")["prob_best"].to_numpy() == pytest.approx(best, abs=0.005)
