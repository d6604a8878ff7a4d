"""Who may write to a store. The system releases a lock when its process ends, so none is ever left behind.

Long work (ingest, link, forget) has one writer at a time. A commit is short and has its own lock, so people can decide
while such work runs. Training has a third, since it touches nothing but its own folder until it commits.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from recommender.errors import BusyError, StorageError
from recommender.folders import cause, is_full

WORK_PATIENCE, COMMIT_PATIENCE = 5.0, 60.0
"""The seconds that a writer waits for each lock."""


def working(folder: Path) -> AbstractContextManager[None]:
    return _locked(folder, "work", WORK_PATIENCE, "writer")


def committing(folder: Path) -> AbstractContextManager[None]:
    return _locked(folder, "commit", COMMIT_PATIENCE, "writer")


def training(folder: Path) -> AbstractContextManager[None]:
    return _locked(folder, "train", 0, "training")


def unwritable(folder: Path, error: Exception) -> StorageError:
    remedy = "Make room on its disk" if is_full(error) else "Check its permissions and its disk"
    return StorageError(f"Cannot write to the store {folder} ({cause(error)}). It is as it was. {remedy}.")


@contextmanager
def _locked(folder: Path, name: str, patience: float, rival: str) -> Iterator[None]:
    lock = FileLock(folder / f".{name}.lock")
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise BusyError(f"Another {rival} is using the store {folder}. Try again when it has finished.") from None
    except OSError as error:
        raise unwritable(folder, error) from None
    try:
        yield
    finally:
        lock.release()
