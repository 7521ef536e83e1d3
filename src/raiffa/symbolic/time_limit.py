"""A limit on how long SymPy may work, which holds on any thread and leaves signals alone."""

import ctypes
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Generic, TypeVar

from raiffa.errors import InputError

SECONDS = 10.0
# The share of that time which a search for one closed form may take.
SEARCH_SHARE = 0.2

_Subject = TypeVar("_Subject", bound=Hashable)
_Found = TypeVar("_Found")


class TooIntricateError(InputError):
    """The work on a formula was stopped at its time limit."""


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
        raise TooIntricateError(
            f"the formula is too intricate to work out in {seconds:g} seconds; write it more simply"
        ) from None


class Search(Generic[_Subject, _Found]):
    """A search for a closed form that can be done without, so that it gives None if it fails.

    It is stopped after its share of the time. The last few outcomes are kept.
    """

    def __init__(self, find: Callable[[_Subject], _Found]) -> None:
        self._find, self._outcome = find, lru_cache(maxsize=32)(self._attempt)

    def __call__(self, subject: _Subject) -> _Found | None:
        return self._outcome(subject)[0]

    def was_stopped(self, subject: _Subject) -> bool:
        """Whether it ran out of time, so that a faster machine might have found a closed form."""
        return self._outcome(subject)[1]

    def _attempt(self, subject: _Subject) -> tuple[_Found | None, bool]:
        try:
            with time_limit(SEARCH_SHARE):
                return self._find(subject), False
        except InputError as error:
            return None, isinstance(error, TooIntricateError)


def stopped_search() -> str:
    """What to tell the user of a search that `was_stopped`."""
    return (
        f"The search for a closed form was stopped after {SEARCH_SHARE * SECONDS:g} seconds of "
        "processor time, so there may be one."
    )
