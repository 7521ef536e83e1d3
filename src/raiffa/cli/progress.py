"""A progress bar for long work, shown only on a terminal."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

DELAY = 1.0  # seconds
REFRESH = 0.1

_showing = ExitStack()


@contextmanager
def progress() -> Iterator[None]:
    """Show how far a scan in this block has got, and otherwise that the block is working."""
    with _showing:
        if sys.stderr.isatty():
            done = threading.Event()
            watcher = threading.Thread(target=_watch, args=[done], daemon=True)
            watcher.start()
            _showing.callback(watcher.join)
            _showing.callback(done.set)
        yield


def end_progress() -> None:
    """Erase the bar before its block ends, so that results can be written where it stood."""
    _showing.close()


def _watch(done: threading.Event) -> None:
    """Draw the bar, once the work has proved slow, until it is `done`."""
    if not _becomes_busy(done):
        return
    from rich.console import Console
    from rich.progress import Progress

    from raiffa.files import database

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        working = bar.add_task("Working", total=None)
        reading = bar.add_task("Reading", total=100, visible=False)
        while not done.wait(REFRESH):
            percentage = database.progress()
            bar.update(working, visible=percentage is None)
            bar.update(reading, visible=percentage is not None, completed=percentage)


def _becomes_busy(done: threading.Event) -> bool:
    """Wait for a slow scan, or for `DELAY` seconds of processor time. False if `done` comes first.

    Waiting for standard input is neither, so the bar never covers another program's prompt.
    """
    busy_at = time.process_time() + DELAY
    if done.wait(DELAY):
        return False
    from raiffa.files import database

    while time.process_time() < busy_at and database.progress() is None:
        if done.wait(REFRESH):
            return False
    return True
