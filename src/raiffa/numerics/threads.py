"""Threads for chunks of work that spend their time in ufuncs, which release the GIL."""

from collections.abc import Callable, Iterator
from os import cpu_count
from typing import TypeVar

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.memory import reuse_freed_memory

_Result = TypeVar("_Result")

_MAX_THREADS = 4
# The multiplications up to which OpenBLAS does not start its threads.
_SERIAL_PRODUCTS = 2**18


def for_chunks(fill: Callable[[slice], None], size: int, step: int, *, parallel: bool) -> None:
    """Call `fill` on each slice of `step` entries out of `size`, in any order if `parallel`."""
    list(map_chunks(fill, size, step, parallel=parallel))


def map_chunks(
    function: Callable[[slice], _Result], size: int, step: int, *, parallel: bool
) -> Iterator[_Result]:
    """The function of each slice of `step` entries out of `size`, in order.

    The slices are the same on any number of cores, and so are the results.
    """
    chunks = [slice(start, min(start + step, size)) for start in range(0, size, step)]
    reuse_freed_memory()
    if parallel and len(chunks) > 1:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(cpu_count() or 1, _MAX_THREADS)) as pool:
            yield from pool.map(quiet(function), chunks)
    else:
        yield from map(quiet(function), chunks)


def serial_matmul(small: Array, wide: Array, out: Array | None = None) -> Array:
    """small @ wide, in blocks so small that OpenBLAS leaves each one to a single thread.

    Its threads gain little here, and on a busy machine each call waits milliseconds for them.
    """
    result = np.empty_like(wide, float, shape=(len(small), wide.shape[1])) if out is None else out
    if small.size * wide.shape[1] <= _SERIAL_PRODUCTS:
        return np.asarray(np.matmul(small, wide, out=result))
    step = 2 ** (max(1, _SERIAL_PRODUCTS // small.size).bit_length() - 1)  # It suits SIMD.
    rest = wide.shape[1] % step

    def blocks(array: Array) -> Array:
        """A view of the columns after the `rest` as a stack of blocks, which one call takes."""
        return array[:, rest:].reshape(len(array), -1, step).swapaxes(0, 1)

    np.matmul(small, wide[:, :rest], out=result[:, :rest])
    np.matmul(small, blocks(wide), out=blocks(result))
    return result
