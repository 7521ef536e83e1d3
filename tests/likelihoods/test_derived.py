"""A built-in with a closed form agrees with the likelihood derived from the text of its density."""

import numpy as np
import pytest

import raiffa as rf
from tests.likelihoods.examples import each, has_density


def is_derivable(example):
    """Not a variance shared by groups, nor a parameter that takes only whole values."""
    return (
        has_density(example)
        and not example.is_on_grid
        and "shared_variance" not in example.likelihood.known
        and not any(where.startswith("{") for where in example.likelihood.density.learn.values())
    )


def both(example, prior):
    derived = rf.derive(example.likelihood).likelihood
    return rf.fit(derived, **example.rows(), prior=prior), example.fit(prior=prior)


def quantiles(fit):
    return [fit.marginal(name).ppf([0.05, 0.5, 0.95]) for name in fit.likelihood.parameters]


@each(is_derivable)
def test_same_posterior_evidence_and_estimate(example):
    derived, built_in = both(example, example.prior)
    np.testing.assert_allclose(quantiles(derived), quantiles(built_in), rtol=1e-7)
    assert derived.log_evidence == pytest.approx(built_in.log_evidence, rel=1e-9)
    estimates = [
        list(m.values()) if isinstance(m, dict) else m for m in (derived.mle, built_in.mle)
    ]
    np.testing.assert_allclose(*estimates, rtol=1e-8)


@each(lambda example: is_derivable(example) and example.likelihood.reference_prior is not None)
def test_same_reference_prior_and_predictive(example):
    derived, built_in = both(example, None)
    assert derived.prior == built_in.prior
    for name, value in built_in.posterior.params.items():
        assert derived.posterior.params[name] == pytest.approx(value, rel=1e-12)

    companions = {role: column[0] for role, column in example.companions.items()}
    mine, theirs = (fit.predictive(**companions) for fit in (derived, built_in))
    x = np.array(example.values[:3]).clip(*theirs.support())
    np.testing.assert_allclose(mine.log_density(x), theirs.log_density(x), rtol=1e-9)
    if mine.support() == theirs.support():
        np.testing.assert_allclose(mine.cdf(x), theirs.cdf(x), rtol=1e-9)
        np.testing.assert_allclose(
            [mine.mean(), mine.var()], [theirs.mean(), theirs.var()], rtol=1e-7
        )
