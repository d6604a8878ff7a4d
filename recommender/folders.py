"""Writing to folders: locking one for a long job, atomic and durable writes, and saying why one failed."""

import errno
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from index.errors import first_line
from index.messages import Message
from recommender.errors import BusyError, InputError, ModelError, StorageError

TRAINING_LOCK = ".lock"

WINDOWS = os.name == "nt"
PATIENCE_SECONDS = 5.0
"""How long Windows may refuse a file because another process has it open."""

T = TypeVar("T")

_NO_ROOM_ON_WINDOWS = {39, 112, 1295}
"""The system's own numbers, which Rust passes on and Python translates."""
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_FROM_RUST = re.compile(r"([A-Z][^:\"]*?) \(os error (\d+)\)")
"""LanceDB, safetensors and tokenizers give the system's error as text, within an exception of their own."""


@contextmanager
def held(folder: Path, lock_file: Path, job: str) -> Iterator[None]:
    """Lock a folder for a `job`. Fail before the slow work if it cannot be written or another such job has it."""
    lock = FileLock(lock_file)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        check_writable(folder)
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError(
            "Another {job} is writing {folder}. Wait for it, or give another folder.", job=job, folder=folder
        ) from None
    except OSError as error:
        kind = StorageError if is_full(error) else InputError
        raise kind(
            Message("Cannot write to {folder}: {cause}. Choose another place.", folder=folder, cause=error.strerror)
        ) from None
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | ModelError) or not is_full(error):
            raise
        raise StorageError(
            "Cannot write to {folder}: {cause}. Make room, and run the {job} again.",
            folder=folder,
            cause=cause(error),
            job=job,
        ) from error
    finally:
        lock.release()


@contextmanager
def held_for_training(folder: Path) -> Iterator[None]:
    """Lock a folder for training. Afterwards remove the lock, and the folder too if it is new and still empty."""
    is_new = not folder.exists()
    with ExitStack() as afterwards, held(folder, folder / TRAINING_LOCK, "training"):
        afterwards.callback(_leave, folder, is_new)
        yield


def _leave(folder: Path, is_new: bool) -> None:
    with suppress(OSError):
        (folder / TRAINING_LOCK).unlink(missing_ok=True)
        if is_new:
            folder.rmdir()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which then replaces the file atomically and takes its permissions."""
    target = path.resolve()
    folder = target.with_name(f".writing-{uuid.uuid4().hex[:8]}")
    try:
        # On Windows a folder for its owner alone would pass that on to the file, which keeps it when it is moved.
        folder.mkdir(0o777 if WINDOWS else 0o700)
        yield (draft := folder / path.name)
        flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        patiently(draft.replace, target)
    except OSError as error:
        raise unwritable(path, error) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def check_writable(folder: Path) -> None:
    """Raise `OSError` unless a file can be made there. On Windows, `tempfile` would try for hours (cpython#66305)."""
    probe = folder / f".writing-{uuid.uuid4().hex[:8]}"
    probe.touch(exist_ok=False)
    probe.unlink()


def patiently(action: Callable[..., T], *arguments: Any) -> T:
    """Call `action`, and on Windows retry it for up to `PATIENCE_SECONDS` while permission is denied.

    Windows lets nobody replace a file that is being read, nor read one that is being replaced.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while WINDOWS and time.monotonic() < deadline:
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(0.01)
    return action(*arguments)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def unwritable(path: Path, error: OSError) -> InputError:
    if is_full(error):
        return StorageError(
            "Cannot write {path}: {cause}. Make room there, or choose another place.", path=path, cause=error.strerror
        )
    return InputError(
        "Cannot write {path}: {cause}. Close it if it is open in Excel, or choose another place.",
        path=path,
        cause=error.strerror,
    )


def flush(path: Path) -> None:
    """Sync a file, or a folder's list of files, so that it survives a power cut. Windows cannot open a folder."""
    if WINDOWS and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if WINDOWS else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def cause(error: Exception) -> str:
    """Return an error's cause in the operating system's words, where a library's error has them."""
    found = _FROM_RUST.search(str(error))
    return getattr(error, "strerror", None) or (found[1] if found else first_line(error))


def is_full(error: Exception) -> bool:
    """Return whether a write failed for lack of disk space."""
    found = _FROM_RUST.search(str(error))
    if found:
        return int(found[2]) in (_NO_ROOM_ON_WINDOWS if WINDOWS else _NO_ROOM)
    return getattr(error, "errno", None) in _NO_ROOM
