"""Type aliases shared by the whole package."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = np.ndarray

# One value, or an array of them. A formula is written once for both.
Floats: TypeAlias = float | NDArray[np.float64]
Flags: TypeAlias = bool | np.bool_ | NDArray[np.bool_]
