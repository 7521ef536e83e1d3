import numpy as np
import pytest
from scipy import special

from raiffa.numerics.chebyshev import PiecewiseChebyshev


@pytest.mark.parametrize("function", [np.arctan, np.cbrt, np.sign, lambda x: np.maximum(x, 0.3)])
def test_it_is_accurate_across_kinks_and_jumps_from_few_calls(function):
    asked = []
    curve = PiecewiseChebyshev(lambda x: asked.append(x.size) or function(x), 1e-10)
    for seed in range(2):
        x = np.random.default_rng(seed).normal(0, 20, (100, 200))
        assert abs(curve(x) - function(x)).max() < 1e-10
    assert sum(asked) < 2000


def test_functions_of_whole_numbers_are_asked_only_at_whole_numbers():
    def log_factorials(k):
        assert (k % 1 == 0).all()
        return np.c_[special.gammaln(k + 1), np.where(k < 3000, np.sqrt(k + 50), -np.inf)]

    k = np.arange(5000.0)
    interpolant = PiecewiseChebyshev(log_factorials, 1e-10, columns=2, whole=True)
    np.testing.assert_allclose(interpolant(k), log_factorials(k), rtol=1e-14, atol=1e-10)
