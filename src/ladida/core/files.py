"""Writing files so that a crash leaves either the old content or the new, and where caches live."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ladida.core.errors import LadidaError

VECTORS, WEIGHTS = "vectors-1", "weights-1"  # the cache's folders


def sibling(path: Path) -> Path:
    """An unused hidden name beside `path`, so on the same file system."""
    return path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path to write. It becomes `path` only if the block ends without an error."""
    scratch = sibling(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise LadidaError(
            f"{path}: cannot write ({error.strerror}). Free some space or choose another path."
        ) from error


def write_text(path: Path, text: str) -> None:
    """Replaces `path` with `text` as UTF-8, line endings untouched."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


@contextmanager
def holding(path: Path, busy: str) -> Iterator[None]:
    """Holds a lock file, or fails at once with the message `busy`. The system frees it when a process is killed."""
    import filelock

    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise LadidaError(f"{busy} Wait for that one, or change --out.") from None
    except OSError as error:
        raise LadidaError(f"{path.parent}: cannot write ({error.strerror}). Choose another --out.") from error
    try:
        yield
    finally:
        with suppress(OSError):  # while it is still held, or this could remove the lock of the next run
            path.unlink()
        lock.release()


def cache_folder(name: str) -> Path:
    """A folder of the cache that only this user can read. `LADIDA_CACHE` moves the cache."""
    if not (root := os.environ.get("LADIDA_CACHE")):
        from platformdirs import user_cache_dir

        root = user_cache_dir("ladida")
    folder = Path(root) / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise LadidaError(f"{folder}: cannot hold the cache ({error.strerror}). Set LADIDA_CACHE elsewhere.") from error
    return folder
