"""A limit on how long SymPy may work, which holds on any thread and leaves signals alone."""

import ctypes
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, wraps
from typing import TypeVar

from raiffa.errors import InputError

SECONDS = 10.0


_Subject = TypeVar("_Subject", bound=Hashable)
_Found = TypeVar("_Found")


@contextmanager
def time_limit(share: float = 1.0) -> Iterator[None]:
    """Stop the block once it has had this share of `SECONDS` of processor time. Limits may nest."""

    class Expired(BaseException):
        """Not an `Exception`, so that SymPy's own handlers let it through."""

    seconds, done = share * SECONDS, threading.Event()
    worker, deadline = ctypes.c_ulong(threading.get_ident()), time.process_time() + seconds

    def watch() -> None:
        while not done.wait(0.1):
            if time.process_time() > deadline:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, ctypes.py_object(Expired))
                done.wait(1)

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        try:
            watcher.start()
            yield
        finally:
            done.set()
            watcher.join()
    except (Expired, RecursionError):
        raise InputError(
            f"the formula is too intricate to work out in {seconds:g} seconds; write it more simply"
        ) from None


def optional(find: Callable[[_Subject], _Found]) -> Callable[[_Subject], _Found | None]:
    """Make a search give None, and not an error, when it cannot be done in part of the time.

    Its last few results are kept.
    """

    @wraps(find)
    def search(subject: _Subject) -> _Found | None:
        with suppress(InputError), time_limit(0.2):
            return find(subject)
        return None

    return lru_cache(maxsize=32)(search)
