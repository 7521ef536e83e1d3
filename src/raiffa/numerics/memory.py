"""Keeping the temporaries of one chunk of work for the next."""

from functools import cache

import numpy as np

_LARGEST_REUSED_BLOCK = 31 << 20


@cache
def reuse_freed_memory() -> None:
    """Call this before work that makes large temporaries again and again.

    glibc hands each chunk's temporaries back to the system, which triples the time, until it has
    seen a block freed that is half their total size (see mallopt(3)).
    """
    np.empty(_LARGEST_REUSED_BLOCK, np.uint8)
