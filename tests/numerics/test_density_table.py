import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import raiffa as rf
from raiffa.errors import AccuracyError
from raiffa.numerics.density_table import DensityTable

LEVELS = np.array([1e-200, 1e-33, 1e-12, 1e-3, 0.2, 0.5])
FIRST = np.zeros(len(LEVELS), dtype=int)

TWINS = [
    (rf.Normal(mean=3, sd=0.01), [3.02], 0.1),
    (rf.Beta(3, 10000).logit(), [-8], 2),
    (rf.Gamma(shape=0.01, rate=1).log(), [0], 3),
    (rf.StudentT(df=1.5), [0], 1),
    (rf.Laplace(location=0.3, scale=1), [0], 1),
    (rf.Exponential(rate=2), [1], 1),
    (rf.Gamma(shape=2.5, rate=2), [1], 1),
    (
        rf.Mixture([rf.Normal(mean=0, sd=1e-4), rf.Normal(mean=50, sd=1)], weights=[0.3, 0.7]),
        [0, 50],
        [1e-4, 1],
    ),
]


@pytest.mark.parametrize(("twin", "breakpoints", "scales"), TWINS, ids=repr)
@pytest.mark.parametrize("extrapolate", [False, True])
def test_both_tails_keep_their_relative_accuracy(twin, breakpoints, scales, extrapolate):
    table = DensityTable(lambda x, _: twin.logpdf(x) + 5, breakpoints, scales, *twin.support())
    assert table.log_total[0] == pytest.approx(5, abs=1e-10)
    # Next to a limit, the table itself has only absolute accuracy.
    least = 1e-3 if twin.support()[0] == 0 else 1e-33
    levels = LEVELS[least <= LEVELS] if extrapolate else LEVELS
    first, options = FIRST[: len(levels)], {"extrapolate": extrapolate}
    for side, x in enumerate([twin.ppf(levels), twin.isf(levels)]):
        assert_allclose(table.log_tails(x, first, **options)[side], np.log(levels), atol=2e-8)
        assert_allclose(table.log_pdf(x, first, **options), twin.logpdf(x), atol=1e-5)
        found = table.quantile(*[levels, 1 - levels][:: 1 - 2 * side], first, **options)
        assert_allclose((twin.logsf if side else twin.logcdf)(found), np.log(levels), atol=2e-8)


def test_it_is_built_on_first_use_and_only_once():
    calls = []
    table = DensityTable(lambda x, _: calls.append(x.size) or -x * x / 2, 0.0, 3.5)
    assert not calls
    table.log_tails(np.array([0.5]), FIRST[:1])
    built = sum(calls)
    table.quantile(LEVELS[1:], 1 - LEVELS[1:], FIRST[1:])
    assert table.expectation(lambda x, _: x * x, FIRST[:1]) == pytest.approx(1, abs=1e-12)
    assert sum(calls) == built < 200


def test_the_rounding_in_a_narrow_density_is_accepted():
    twin = rf.Normal(mean=-1, sd=1e-9)
    table = DensityTable(lambda x, _: twin.logpdf(x), -1.0, 3.5e-9)
    below, _ = table.log_tails(np.array([-1 + 1e-9]), FIRST[:1])
    assert np.exp(below) == pytest.approx(special.ndtr(1), abs=1e-6)


def test_a_pole_and_a_jump_that_were_not_announced():
    pole = DensityTable(lambda x, _: -np.log(abs(x)) / 2 - abs(x), 0.0, 1.0)
    jump = DensityTable(lambda x, _: np.where(x > 0.3, 0.3 - x, -np.inf), 1.0, 1.0)
    totals = [pole.log_total[0], jump.log_total[0]]
    assert_allclose(totals, [np.log(2 * np.sqrt(np.pi)), 0], atol=1e-10)


@pytest.mark.parametrize(
    "log_f",
    [
        lambda x, _: -np.log1p(abs(x)),
        lambda x, _: x - np.inf,
        lambda x, _: np.log(x),
        lambda x, _: np.sin(1e12 * x) - x * x,
    ],
    ids=["divergent", "zero", "undefined", "noise"],
)
def test_a_function_that_cannot_be_normalised_is_refused(log_f):
    with pytest.raises(AccuracyError):
        DensityTable(log_f, 0.0, 1.0).log_tails(np.zeros(1), FIRST[:1])


def test_a_batch_of_densities_with_hundreds_of_jumps_is_tabulated():
    """Each is a staircase of heights 1 to n. Together they are over the budget of one pass."""
    steps = np.arange(300, 308)
    table = DensityTable(
        lambda x, i: np.log(np.floor(x * steps[i]) + 1), np.full((8, 1), 0.5), 0.3, 0.0, 1.0
    )
    np.testing.assert_allclose(np.exp(table.log_total), (steps + 1) / 2, rtol=1e-9)
