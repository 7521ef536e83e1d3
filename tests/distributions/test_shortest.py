"""The shortest interval of a mixture, against a search over quantiles from SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import raiffa as rf
from raiffa.distributions.core import highest_density

FAMILIES = {
    "beta": lambda rng, size: rf.Beta(*10 ** rng.uniform(-0.3, 2.5, (2, *size))),
    "gamma": lambda rng, size: rf.Gamma(
        shape=10 ** rng.uniform(-0.3, 3, size), mean=10 ** rng.uniform(-1, 1, size)
    ),
    "normal": lambda rng, size: rf.Normal(
        mean=rng.normal(0, 5, size), sd=10 ** rng.uniform(-2, 0.5, size)
    ),
    "student": lambda rng, size: rf.StudentT(
        rng.uniform(0.7, 5, size), location=rng.normal(0, 5, size)
    ),
}


def random_mixtures(family, members, components, seed):
    rng = np.random.default_rng(seed)
    size = members, components
    return rf.Mixture.stacked([FAMILIES[family](rng, size)], rng.normal(0, 1.5, size))


def assert_as_short_as_by_quantiles(d, mass):
    lower, upper = d.hdi(mass)
    assert_allclose(d.cdf(lower) + d.sf(upper), 1 - mass, rtol=1e-7)
    with np.errstate(all="ignore"):
        first, last = highest_density.shortest_interval(d, mass)
    assert np.all(upper - lower <= (last - first) * (1 + 1e-7))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("components", "mass"), [(3, 0.5), (12, 0.95)])
def test_tables_find_the_interval_that_quantiles_find(family, components, mass):
    assert_as_short_as_by_quantiles(random_mixtures(family, 6, components, seed=0), mass)


@pytest.mark.accuracy
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("components", [2, 5, 20])
@pytest.mark.parametrize("mass", [0.1, 0.8, 0.95, 0.9999])
def test_tables_find_it_for_many_mixtures(family, components, mass):
    assert_as_short_as_by_quantiles(random_mixtures(family, 30, components, seed=1), mass)


def test_the_interval_of_many_components_is_scipys():
    d = random_mixtures("normal", 1, 60, seed=2)[0]
    components = d.stacks[0].to_scipy()

    def quantile(q):
        return optimize.brentq(lambda x: d.weights @ components.cdf(x) - q, -99, 99, xtol=1e-13)

    lower, upper = d.hdi(0.9)
    assert_allclose(d.weights @ (components.cdf(upper) - components.cdf(lower)), 0.9, rtol=1e-10)
    assert_allclose(*(d.weights @ components.pdf(end) for end in (lower, upper)), rtol=1e-7)
    lengths = [quantile(below + 0.9) - quantile(below) for below in np.linspace(0.001, 0.099, 25)]
    assert upper - lower <= min(lengths)
