"""A progress bar for long work, shown only on a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

DELAY = 1.0  # seconds
REFRESH = 0.1


@contextmanager
def progress() -> Iterator[None]:
    """Show how far the scans in this block have got, once it has taken `DELAY` seconds."""
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=[done], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(done: threading.Event) -> None:
    if done.wait(DELAY):
        return
    from rich.console import Console
    from rich.progress import Progress

    from raiffa.files import database

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)
        while not done.wait(REFRESH):
            if (percentage := database.progress()) is not None:
                bar.update(task, total=100, completed=percentage)
