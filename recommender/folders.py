"""Claims the folder that a long job writes to."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from recommender.errors import InputError


@contextmanager
def held(folder: Path, lock_file: Path, job: str) -> Iterator[None]:
    """Fail now if the folder cannot be written or another such `job` has it, and not after the slow work."""
    lock = FileLock(lock_file)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another {job} is writing {folder}. Wait for it, or give another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another place.") from None
    try:
        yield
    finally:
        lock.release()
