"""Threads for chunks of work that spend their time in ufuncs, which release the GIL."""

from collections.abc import Callable
from os import cpu_count

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.memory import reuse_freed_memory

_MAX_THREADS = 4
# The multiplications up to which OpenBLAS does not start its threads.
_SERIAL_PRODUCTS = 2**18


@quiet
def for_chunks(fill: Callable[[slice], None], size: int, step: int, *, parallel: bool) -> None:
    """Call `fill` on each slice of `step` entries out of `size`, in any order if `parallel`.

    The slices are the same on any number of cores, and so are the results.
    """
    chunks = [slice(start, min(start + step, size)) for start in range(0, size, step)]
    if len(chunks) > 1:
        reuse_freed_memory()
    if parallel and len(chunks) > 1:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(cpu_count() or 1, _MAX_THREADS)) as pool:
            list(pool.map(quiet(fill), chunks))
    else:
        for chunk in chunks:
            fill(chunk)


def serial_matmul(small: Array, wide: Array, out: Array | None = None) -> Array:
    """small @ wide, in blocks so small that OpenBLAS leaves each one to a single thread.

    Its threads gain little here, and on a busy machine each call waits milliseconds for them.
    """
    result = np.empty_like(wide, float, shape=(len(small), wide.shape[1])) if out is None else out
    step = max(1, _SERIAL_PRODUCTS // small.size)
    if wide.shape[1] <= step:
        return np.matmul(small, wide, out=result)
    for start in range(0, wide.shape[1], step):
        np.matmul(small, wide[:, start : start + step], out=result[:, start : start + step])
    return result
