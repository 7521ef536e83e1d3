"""Writing a file so that it is always whole: the old content, or the new."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from raiffa.errors import InputError
from raiffa.files.sources import PathLike, local_path, os_errors_explained


def refuse_to_overwrite(target: PathLike, inputs: Iterable[Path]) -> None:
    """Raise if `target` is one of `inputs`, under any name or link."""
    for path in inputs:
        with suppress(OSError):
            if path.is_file() and path.samefile(local_path(target)):
                raise InputError(
                    f"writing to {target} would overwrite the input: choose another file"
                )


def write(target: PathLike, content: bytes) -> None:
    """Replace `target`, which keeps its old content if anything goes wrong."""
    with drafted(target, content):
        pass


@contextmanager
def drafted(target: PathLike, content: bytes | memoryview) -> Iterator[None]:
    """Write `content` beside `target`, and rename it over `target` if the block ends well.

    So several files can be drafted first, and then replaced together or not at all.
    """
    path, problem = local_path(target), f"cannot write {target}"
    if _is_special(path):
        with os_errors_explained(problem):
            path.write_bytes(content)
        yield
        return
    path = path.resolve()
    draft = path.with_name(f".raiffa-{secrets.token_hex(8)}.tmp")
    try:
        with os_errors_explained(problem), draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        yield
        with os_errors_explained(problem):
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def locked(target: PathLike) -> Iterator[None]:
    """Wait for other writers of `target`, and keep them waiting. A thread may lock it twice."""
    from filelock import FileLock

    path = local_path(target).resolve()
    with ExitStack() as stack:
        with os_errors_explained(f"cannot write {target}"):
            path.parent.stat()  # The lock would create a mistyped folder.
            if not _is_special(local_path(target)):
                lock = FileLock(path.with_name(f".{path.name}.lock"), is_singleton=True)
                stack.enter_context(lock)
        yield


def _is_special(path: Path) -> bool:
    """A pipe or a device has no content to keep, and must not be replaced."""
    with os_errors_explained(f"cannot write {path}"):
        return path.exists() and not path.is_file()
