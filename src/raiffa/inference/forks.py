"""Polars' threads do not survive a fork, so a forked worker would wait for them for ever."""

import os
from functools import cache

from raiffa.errors import InputError


def require_threads() -> None:
    """Call this before using Polars. It refuses in a fork of a process that has called it."""
    if _first_process() != os.getpid():
        raise InputError(
            "this process was forked from one that had already used Polars, which would hang here: "
            'start workers with multiprocessing.get_context("spawn") or "forkserver"'
        )


@cache
def _first_process() -> int:
    return os.getpid()
