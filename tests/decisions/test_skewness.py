"""The third central moment, and Hall's correction of the posterior of a mean."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.distributions import SkewCorrectedT


def hall_cdf(x, df, location, scale, skew):
    """P(mean ≤ x), from the transformation of the studentised mean as Hall writes it."""
    t = (location - x) / scale
    return stats.t.sf(t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6, df)


def hall_pdf(x, df, location, scale, skew):
    t = (location - x) / scale
    cubic = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
    return stats.t.pdf(cubic, df) * (1 + skew * t / 3) ** 2 / scale


def integral(function):
    pieces = [-np.inf, -20, 0, 5, 10, 15, 20, 40, np.inf]
    return sum(integrate.quad(function, a, b, epsabs=1e-12)[0] for a, b in zip(pieces, pieces[1:]))  # noqa: B905, RUF007


PARAMETERS = [(200, 10, 1, 0.1), (30, 10, 1.5, -0.6), (4, 10, 0.5, 1), (50, 10, 1, 0), (1, 9, 1, 1)]


def posterior(df, location, scale, skew):
    return SkewCorrectedT(df, location=location, scale=scale, skew=skew)


@pytest.mark.parametrize("given", PARAMETERS)
def test_the_distribution_is_that_of_halls_transformation(given):
    d, x, levels = posterior(*given), np.linspace(2, 18, 33), np.array([1e-6, 0.025, 0.5, 0.9])
    np.testing.assert_allclose(d.cdf(x), hall_cdf(x, *given), rtol=1e-10)
    np.testing.assert_allclose(d.pdf(x), hall_pdf(x, *given), rtol=1e-10, atol=1e-20)
    np.testing.assert_allclose(hall_cdf(d.ppf(levels), *given), levels, rtol=1e-9)
    np.testing.assert_allclose((-2 * d).sf(-2 * x), hall_cdf(x, *given), rtol=1e-10)
    assert d.mean() == pytest.approx(integral(lambda x: x * hall_pdf(x, *given)), abs=1e-7)


@pytest.mark.parametrize("given", PARAMETERS)
def test_its_contrasts_agree_with_integration(given):
    other = 80, 9.5, 1.2, 0.3
    a, b = posterior(*given), posterior(*other)
    below = integral(lambda y: hall_pdf(y, *other) * hall_cdf(y, *given))
    assert rf.prob_best([a, b]) == pytest.approx([1 - below, below], abs=1e-9)
    assert rf.prob_greater(b, a) == pytest.approx(below, abs=1e-9)
    upper = rf.ratio(a, b).ppf(0.975)
    mass = integral(lambda y: hall_pdf(y, *other) * abs((y < 0) - hall_cdf(upper * y, *given)))
    assert mass == pytest.approx(0.975, abs=1e-9)


@pytest.mark.parametrize("origin", [0, 1e9])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("lazy", [False, True])
def test_cubes_are_centred_and_merge(origin, weighted, lazy):
    rng = np.random.default_rng(0)
    x, w = np.round(64 * rng.exponential(size=90)) / 64, rng.integers(1, 4 if weighted else 2, 90)
    rows = pl.DataFrame({"x": x + origin, "w": w, "key": 0})
    first, second = (
        rf.fit(
            lk.Normal(),
            "x",
            data=part.lazy() if lazy else part,
            by="key",
            **{"weights": "w"} if weighted else {},
        )
        for part in (rows[:25], rows[25:])
    )
    expected = stats.moment(x.repeat(w), 3) * w.sum()
    found = first.merge(second).discount(0.5).statistics["x"].cubes
    assert found == pytest.approx([expected / 2], rel=1e-5 if origin else 1e-12)
