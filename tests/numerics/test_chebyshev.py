import numpy as np
import pytest

from raiffa.numerics.chebyshev import PiecewiseChebyshev


@pytest.mark.parametrize("function", [np.arctan, np.cbrt, np.sign, lambda x: np.maximum(x, 0.3)])
def test_it_is_accurate_across_bends_and_jumps_from_few_calls(function):
    asked = []
    curve = PiecewiseChebyshev(lambda x: asked.append(x.size) or function(x), 1e-10)
    for seed in range(2):
        x = np.random.default_rng(seed).normal(0, 20, (100, 200))
        assert abs(curve(x) - function(x)).max() < 1e-10
    assert sum(asked) < 2000
