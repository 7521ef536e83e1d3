"""Polars' threads do not survive a fork, so a forked worker would wait for them for ever."""

import os
from functools import cache

from raiffa.errors import InputError


def refuse_forked_process() -> None:
    """Call this before using Polars. It refuses in a fork of a process that has called it."""
    if _first_process() != os.getpid():
        raise InputError(
            "this process was forked from one that had already used Polars, which would hang here: "
            'start workers with multiprocessing.get_context("spawn") or "forkserver"'
        )


@cache
def _first_process() -> int:
    """The ID of the process that first called this. A fork inherits the cached value."""
    return os.getpid()
