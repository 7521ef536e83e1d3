"""A positive semidefinite matrix that is held with its Cholesky root."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.batched import Batched, Field
from raiffa.distributions.core.domains import REAL
from raiffa.errors import InputError
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet


class Gram(Batched):
    """A positive semidefinite matrix, with its Cholesky root.

    The root can hold what the matrix has rounded away, such as the spread of values that lie far
    from zero, so formulas read the root. Such a matrix is written `{"root": [[...], ...]}`.
    """

    __slots__ = ()
    matrix = Field[Array](axes=2)
    root = Field[Array](axes=2)

    @classmethod
    def of(cls, matrix: Array) -> Self:
        """This matrix, unchecked, with the root that it gives."""
        return cls(matrix, linalg.cholesky(matrix))

    @classmethod
    def of_rows(cls, rows: Array) -> Self:
        """R'R, for a matrix of rows R."""
        return cls(linalg.gram(rows.mT), linalg.triangular(rows))

    @classmethod
    @quiet
    def read(cls, name: str, value: object, size: int | None = None) -> Self:
        """A user's matrix, checked."""
        if isinstance(value, Mapping) and value.keys() == {"root"}:
            root = _read_square(name, value["root"], size)
            if np.triu(root, 1).any() or (linalg.diagonal(root) < 0).any():
                raise InputError(f"the root of {name} must be a Cholesky factor, lower triangular")
            return cls(linalg.gram(root), root)
        matrix = _read_square(name, value, size)
        scale = linalg.outer(np.sqrt(abs(linalg.diagonal(matrix))))
        if (abs(matrix - matrix.mT) > 1e-8 * scale).any():
            raise InputError(f"{name} must be a symmetric matrix")
        self = cls.of(matrix / 2 + matrix.mT / 2)
        if not (abs(linalg.gram(self.root) - matrix) <= 1e-6 * scale).all():
            raise InputError(f"{name} must be positive definite, but has a negative eigenvalue")
        return self

    @property
    def size(self) -> int:
        """The number of rows, and of columns."""
        return int(self.root.shape[-1])

    @property
    def is_definite(self) -> Array:
        """Whether each member is finite and positive definite."""
        pivots = linalg.diagonal(self.root)
        return np.all((pivots > 0) & (pivots < np.inf), axis=-1)

    def definite(self, name: str) -> Self:
        """This matrix, or an error that names it if it is singular."""
        if not self.is_definite.all():
            raise InputError(f"{name} must be positive definite, but is singular")
        return self

    @quiet
    def times(self, factor: Floats) -> Self:
        """This matrix times a number that is not negative."""
        factor = np.asarray(factor)[..., None, None]
        return self._of(self.matrix * factor, self.root * np.sqrt(factor))

    def plus(self, rows: Array) -> Self:
        """This matrix plus R'R, for a matrix of rows R."""
        root = linalg.triangular(linalg.stacked(self.root.mT, rows))
        return self._of(self.matrix + linalg.gram(rows.mT), root)

    def where(self, kept: Flags, other: "Gram") -> Self:
        """This matrix in the members of the batch that are `kept`, and `other` in the rest."""
        kept = np.asarray(kept)[..., None, None]
        return self._of(
            np.where(kept, self.matrix, other.matrix), np.where(kept, self.root, other.root)
        )

    def take(self, positions: Sequence[int]) -> Self:
        """The rows and columns at `positions`."""
        matrix = self.matrix[..., positions, :][..., positions]
        if self._matrix_determines_root():
            return self.of(matrix)
        return self._of(matrix, linalg.triangular(self.root[..., positions, :].mT))

    def as_argument(self) -> object:
        """What `read` takes to rebuild this matrix."""
        if self._matrix_determines_root():
            return as_lists(self.matrix, 2)
        return {"root": as_lists(self.root, 2)}

    def _matrix_determines_root(self) -> bool:
        """Whether factorising the matrix gives back the root, or rounding has lost some of it."""
        if not np.isfinite(self.matrix).all():
            return True
        pivots = linalg.diagonal(linalg.cholesky(self.matrix))
        return np.allclose(pivots, linalg.diagonal(self.root), rtol=1e-13, atol=0)

    def _key(self) -> Hashable:
        return Batched(self.matrix if self._matrix_determines_root() else self.root)._key()


def as_lists(part: object, axes: int) -> object:
    """One vector or matrix as lists, which a repr shows in full. A batch stays an array."""
    return part.tolist() if isinstance(part, np.ndarray) and part.ndim == axes > 0 else part


def _read_square(name: str, value: object, size: int | None) -> Array:
    """A user's square matrix, checked to be finite and of this size."""
    matrix = np.asarray(REAL(name, value))
    shape = matrix.shape
    if len(shape) < 2 or not 0 < shape[-2] == shape[-1] == (size or shape[-1]):
        kind = f"{size} × {size}" if size else "square"
        raise InputError(f"{name} must be a {kind} matrix, but has shape {shape}")
    return matrix
