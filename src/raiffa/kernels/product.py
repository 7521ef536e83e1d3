"""The kernel of parameters that fall into two independent parts."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from raiffa._typing import Floats
from raiffa.kernels.base import Index, Kernel


class ProductKernel(Kernel):
    """A kernel of the first parameter, times a kernel of the rest."""

    __slots__ = ("first", "rest")

    def __init__(self, first: Kernel, rest: Kernel) -> None:
        self.first, self.rest = first, rest

    def joint_log_likelihood(self, theta: Sequence[Floats]) -> Floats:
        return self.first.log_likelihood(theta[0]) + self.rest.joint_log_likelihood(theta[1:])

    def maximum(self) -> tuple[Floats, ...]:
        first, rest = self.first.maximum(), self.rest.maximum()
        return np.asarray(first)[()], *(rest if isinstance(rest, tuple) else [np.asarray(rest)[()]])

    def __getitem__(self, index: Index) -> Self:
        return type(self)(self.first[index], self.rest[index])
