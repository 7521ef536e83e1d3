"""Which rule a prior gets, and that new priors and likelihoods need no change to `fit`."""

from types import MappingProxyType

import pytest
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.inference.dispatch import analysis_under, is_pooled, register
from raiffa.kernels import GammaKernel
from raiffa.sufficient import Sum

SPENT, ARMS = [0, 12, 0, 7, 30, 0], list("aaabbb")


class Vague:
    pass


class Vaguer(Vague):
    pass


@register(Vague)
def _vague(prior, problem):
    return analysis_under(rf.Flat(), problem)


@register(Vague, lk.Poisson)
def _vague_rate(prior, problem):
    return analysis_under(rf.Gamma(shape=1, rate=problem.statistics["n"]), problem)


@register(Vaguer)
def _vaguer(prior, problem):
    return analysis_under(None, problem)


@pytest.mark.parametrize(
    ("likelihood", "prior", "posterior"),
    [
        (lk.Bernoulli(), Vague(), rf.Beta(3, 2)),
        (lk.Bernoulli(), Vaguer(), rf.Beta(2.5, 1.5)),
        (lk.Poisson(), Vague(), rf.Gamma(shape=3, rate=6)),
        (lk.Poisson(), Vaguer(), rf.Gamma(shape=3, rate=6)),
    ],
)
def test_the_most_specific_likelihood_wins_and_then_the_most_specific_prior(
    likelihood, prior, posterior
):
    assert rf.fit(likelihood, [1, 0, 1], prior=prior).posterior == posterior


def test_a_rule_that_is_added_after_a_refusal_is_found():
    class Late:
        pass

    with pytest.raises(rf.InputError, match="is not a prior"):
        rf.fit(lk.Bernoulli(), 1, prior=Late())
    register(Late)(_vague)
    assert rf.fit(lk.Bernoulli(), 1, prior=Late()).posterior == rf.Beta(2, 1)


def test_any_mapping_names_a_scale():
    prior = MappingProxyType({"precision": stats.gamma(2)})
    posterior = rf.fit(lk.Normal(mean=0), [1, 3], prior=prior).posterior
    assert posterior == rf.InverseGamma(shape=3, scale=6)


def test_only_a_pooling_rule_takes_pool():
    assert is_pooled(lk.Poisson(), rf.Hierarchy(rf.Gamma))
    assert is_pooled(lk.Normal(shared_variance=True), None)
    with pytest.raises(rf.InputError, match="pool= goes with"):
        rf.fit(lk.Normal(), SPENT, by=ARMS, pool="group")


def test_companions_can_choose_another_form_of_a_likelihood():
    class Lifetime(lk.Exponential):
        def with_companions(self, roles):
            return LateEntry() if "entry" in roles else super().with_companions(roles)

    class LateEntry(lk.Likelihood):
        parameters, companions = ("rate",), ("entry",)

        def statistics(self, row):
            return {"at_risk": Sum(row.x - row.entry)}

        def kernel(self, statistics):
            return GammaKernel(statistics["n"], statistics["at_risk"])

    fit = rf.fit(Lifetime(), [5, 7], entry=[1, 2], prior=rf.Gamma(shape=1, rate=1))
    assert fit.update(4, entry=3).posterior == rf.Gamma(shape=4, rate=11)


@pytest.mark.parametrize(
    "prior",
    [
        rf.Hierarchy(rf.Beta),
        (rf.Hierarchy(rf.Beta), None),
        (rf.Beta(1, 1), rf.EmpiricalBayes(rf.Gamma)),
    ],
)
@pytest.mark.parametrize("pool", [None, "group"])
def test_a_hurdle_says_how_to_pool_its_parts(prior, pool):
    with pytest.raises(rf.InputError, match=r"cannot pool.*Bernoulli\(\) to whether"):
        rf.fit(lk.Hurdle(lk.Exponential()), SPENT, by=ARMS, prior=prior, pool=pool)


def test_a_regression_sends_standard_errors_to_a_hierarchy():
    with pytest.raises(rf.InputError, match=r"lk\.Estimate\(\).*predictors=") as refusal:
        rf.fit(lk.Regression(), [1, 2, 4], predictors=[0, 1, 2], standard_error=[1, 1, 2])
    assert "weights" not in str(refusal.value)
