"""Interpolation in one to four variables by polynomials of a given total degree.

The nodes are those of a tensor grid whose indices add up to at most the degree, so there are as
many as coefficients: 1,001 for degree 10 in four variables, where the whole grid has 14,641. Such a
set is downward closed, so Newton's divided differences apply along one axis after another (Chkifa,
Cohen and Schwab, 2014), and a higher degree only adds nodes. Each axis has weighted Leja points,
which make the error small at the centre of the unit ball and let it grow towards the surface.
"""

from collections.abc import Sequence
from functools import cache
from math import ceil, comb

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.ragged import Ragged, chunks

# The error at a distance r from the centre is about exp(this × r²) times that at the centre.
_ERROR_GROWTH = 12.0
_VALUES_IN_CACHE = 2**16


@cache
def exponents(degree: int, dimensions: int) -> Array:
    """The powers in each monomial, of shape (variables, monomials), from the lowest degree up."""
    powers = np.indices((degree + 1,) * dimensions).reshape(dimensions, -1)
    order = powers.sum(axis=0).argsort(kind="stable")
    return np.asarray(powers[:, order[: comb(degree + dimensions, dimensions)]])


def nodes(degree: int, dimensions: int) -> Array:
    """Of shape (variables, nodes). Those of any lower degree come first."""
    return np.asarray(_leja_points(degree + 1)[exponents(degree, dimensions)])


def cost(degree: int, dimensions: int) -> float:
    """Roughly, the nanoseconds that `Polynomials` takes at each point."""
    first, second = (comb(degree + k, k) for k in (ceil(dimensions / 2), dimensions // 2))
    return first * second / 15 + (first + second) / 2


class Polynomials:
    """A batch of polynomials of one degree.

    >>> x, y = nodes(3, 2)
    >>> cubic = Polynomials.through((x * x * y + 1)[None], 3, 2)
    >>> cubic.at(np.array([[2.0], [3.0]])).round(9)
    array([[13.]])
    """

    def __init__(self, coefficients: Array, degree: int, dimensions: int) -> None:
        """`coefficients` has a row for each polynomial, in the order of `exponents`."""
        self.coefficients, self.degree, self.dimensions = coefficients, degree, dimensions

    @classmethod
    def through(cls, values: Array, degree: int, dimensions: int) -> "Polynomials":
        """The polynomials that have each row of `values` at the `nodes`."""
        at, shape = (slice(None), *exponents(degree, dimensions)), (degree + 1,) * dimensions
        coefficients = values.copy()
        for some in chunks(len(values), (degree + 1) ** dimensions, _VALUES_IN_CACHE):
            for matrix in _newton_matrices(degree + 1):
                tensor = np.zeros((some.stop - some.start, *shape))
                tensor[at] = coefficients[some]
                for _ in range(dimensions):
                    tensor = np.tensordot(tensor, matrix, axes=(1, 1))
                coefficients[some] = tensor[at]
        return cls(coefficients, degree, dimensions)

    def take(self, members: Array) -> "Polynomials":
        """Those that a mask or an index selects."""
        return Polynomials(self.coefficients[members], self.degree, self.dimensions)

    def at(self, points: Array) -> Array:
        """Every polynomial at the same points, which have the shape (variables, points)."""
        size = len(self.coefficients)
        return self([np.broadcast_to(x, (size, len(x))) for x in points], np.arange(size))

    def __call__(self, x: Sequence[Array] | Array, members: Array) -> Array:
        """The values at points of shape (rows, nodes), each row of which is for one of `members`.

        A polynomial is a bilinear form in the monomials of each half of its variables. So each
        member's points are gathered in blocks of one size, which take one matrix product.
        """
        half, width = ceil(self.dimensions / 2), x[0].shape[1]
        shape, places = _bilinear_form(self.degree, self.dimensions)
        most = max(_VALUES_IN_CACHE // sum(shape), 256)
        owners, block, slot, length = _blocks(members, ceil(most / width))
        in_blocks = np.zeros((len(x), len(owners), length, width))
        for coordinate, given in zip(in_blocks, x, strict=True):
            coordinate[block, slot] = given
        points = in_blocks.reshape(len(x), len(owners), -1)
        values = np.empty(points.shape[1:])
        for some in chunks(len(owners), max(points.shape[2], shape[0]), most):
            matrices = np.zeros((some.stop - some.start, *shape))
            matrices[:, *places] = self.coefficients[owners[some]]
            for part in chunks(points.shape[2], 1, most):
                first, second = (
                    _monomials(each, self.degree).swapaxes(0, 1)
                    for each in np.split(points[:, some, part], [half])
                )
                values[some, part] = np.einsum("bkp,bkp->bp", matrices @ first, second)
        return np.asarray(values.reshape(len(owners), length, width)[block, slot])


def _blocks(members: Array, longest: int) -> tuple[Array, Array, Array, int]:
    """Blocks of one length that each hold rows of one member, with few slots left empty.

    The result is the member of each block, the block and the slot of each row, and that length.
    """
    distinct, places, counts = np.unique(members, return_inverse=True, return_counts=True)
    usual = int(np.median(counts))
    length = ceil(usual / ceil(usual / longest))
    layout, ranks = Ragged.of_sizes(-(-counts // length)), np.empty(len(members), dtype=int)
    ranks[places.argsort(kind="stable")] = np.arange(len(members))
    within, slot = np.divmod(ranks - Ragged.of_sizes(counts).starts[places], length)
    return distinct[layout.rows], layout.starts[places] + within, slot, length


def _monomials(x: Array, degree: int) -> Array:
    """Those of up to two variables, along the first axis, in the order of `exponents`."""
    table = np.empty((comb(degree + len(x), len(x)), *x.shape[1:]))
    table[0], start, stop = 1.0, 0, 1
    for _ in range(degree if len(x) else 0):
        # Of the next degree are a power of the second alone, and the first times each of these.
        if len(x) == 2:
            np.multiply(table[start], x[1], out=table[stop])
        first = stop + len(x) - 1
        np.multiply(table[start:stop], x[0], out=table[first : first + stop - start])
        start, stop = stop, first + stop - start
    return table


@cache
def _bilinear_form(degree: int, dimensions: int) -> tuple[tuple[int, int], tuple[Array, Array]]:
    """The shape of the matrix between the halves' monomials, and each coefficient's place in it."""
    sizes, places = list[int](), list[Array]()
    for powers in np.split(exponents(degree, dimensions), [ceil(dimensions / 2)])[::-1]:
        total = powers.sum(axis=0)
        sizes.append(comb(degree + len(powers), len(powers)))
        places.append(total * (total + 1) // 2 + powers[0] if len(powers) == 2 else total)
    return (sizes[0], sizes[1]), (places[0], places[1])


@cache
def _leja_points(count: int) -> Array:
    """Each is where the weight times the product of the distances to those before is greatest."""
    x = np.linspace(-1, 1, 2001)
    product, points = np.exp(-_ERROR_GROWTH * x * x), np.empty(count)
    for k in range(count):
        points[k] = x[product.argmax()]
        product *= abs(x - points[k])
    return points


@cache
def _newton_matrices(count: int) -> tuple[Array, Array]:
    """What takes values at the Leja points to divided differences, and those to coefficients."""
    points = _leja_points(count)
    gaps = points - points[:, None] + np.eye(count)
    to_powers = np.zeros((count, count))
    for k in range(count):
        to_powers[: k + 1, k] = np.atleast_1d(np.poly(points[:k]))[::-1]
    return np.tril(1 / gaps.cumprod(axis=0)), to_powers
