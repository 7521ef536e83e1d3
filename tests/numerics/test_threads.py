import numpy as np
import pytest

from raiffa.numerics.threads import serial_matmul


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("columns", [0, 5, 128, 256, 1000])
def test_a_product_in_blocks_is_the_whole_product(order, columns):
    rng = np.random.default_rng(columns)
    small, wide = rng.random((40, 38)), np.asarray(rng.random((38, columns)), order=order)
    np.testing.assert_allclose(serial_matmul(small, wide), small @ wide, rtol=1e-14)
