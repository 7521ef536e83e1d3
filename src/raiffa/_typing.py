"""Type aliases shared by the whole package."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = np.ndarray

# One value, or an array of them. A formula is written once for both.
Floats: TypeAlias = float | Array
Flags: TypeAlias = bool | np.bool_ | NDArray[np.bool_]

_Result = TypeVar("_Result")


def narrowable(method: Callable[..., _Result]) -> Callable[..., _Result]:
    """Let subclasses narrow a method's arguments, as each kernel does to its own conjugate family.

    It changes nothing at run time. A type checker then checks only the method's result.
    """
    return method
