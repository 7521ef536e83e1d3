"""Writing a file so that it is always whole: the old content, or the new."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from raiffa.errors import InputError
from raiffa.files.sources import PathLike, explaining, local_path


def refuse_to_overwrite(target: PathLike, inputs: Iterable[Path]) -> None:
    """Raise if `target` is one of `inputs`, under any name or link."""
    for path in inputs:
        with suppress(OSError):
            if path.is_file() and path.samefile(local_path(target)):
                raise InputError(
                    f"writing to {target} would overwrite the input: choose another file"
                )


@contextmanager
def replacing(target: PathLike) -> Iterator[IO[bytes]]:
    """A stream whose content takes the place of `target` if the block ends well."""
    path = local_path(target)
    with explaining(f"cannot write {target}"):
        if _is_special(path):
            with path.open("wb") as stream:
                yield stream
            return
        path = path.resolve()
        draft = path.with_name(f".raiffa-{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as stream:
                if path.exists():
                    shutil.copymode(path, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def locked(target: PathLike) -> Iterator[None]:
    """Wait for other writers of `target`, and keep them waiting. A thread may lock it twice."""
    from filelock import FileLock

    path = local_path(target).resolve()
    with ExitStack() as stack:
        with explaining(f"cannot write {target}"):
            path.parent.stat()  # The lock would create a mistyped folder.
            if not _is_special(local_path(target)):
                lock = FileLock(path.with_name(f".{path.name}.lock"), is_singleton=True)
                stack.enter_context(lock)
        yield


def _is_special(path: Path) -> bool:
    """A pipe or a device has no content to keep, and must not be replaced."""
    return path.exists() and not path.is_file()
