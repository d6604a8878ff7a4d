"""Writing to folders: claiming one for a long job, making a write last, and saying why one failed."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from index.errors import first_line
from recommender.errors import BusyError, InputError, ModelError, StorageError

TRAINING_LOCK = ".lock"

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_FROM_RUST = re.compile(r"([A-Z][^:\"]*?) \(os error (\d+)\)")
"""LanceDB, safetensors and tokenizers give the system's error as text, within an exception of their own."""


@contextmanager
def held(folder: Path, lock_file: Path, job: str) -> Iterator[None]:
    """Fail now if the folder cannot be written or another such `job` has it, and not after the slow work."""
    lock = FileLock(lock_file)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError(f"Another {job} is writing {folder}. Wait for it, or give another folder.") from None
    except OSError as error:
        kind = StorageError if is_full(error) else InputError
        raise kind(f"Cannot write to {folder}: {error.strerror}. Choose another place.") from None
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | ModelError) or not is_full(error):
            raise
        raise StorageError(f"Cannot write to {folder}: {cause(error)}. Make room, and run the {job} again.") from error
    finally:
        lock.release()


@contextmanager
def held_for_training(folder: Path) -> Iterator[None]:
    """The lock goes afterwards, and so does a folder that was made for nothing."""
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
    """A draft to write. It takes the file's place, and its permissions, all at once or not at all."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
            yield (draft := Path(folder, path.name))
            flush(draft)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise unwritable(path, error) from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def unwritable(path: Path, error: OSError) -> InputError:
    failure = f"Cannot write {path}: {error.strerror}."
    if is_full(error):
        return StorageError(f"{failure} Make room there, or choose another place.")
    return InputError(f"{failure} Close it if it is open in Excel, or choose another place.")


def flush(path: Path) -> None:
    """See that a file, or a folder's list of files, survives a power cut. Windows cannot open a folder."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def cause(error: Exception) -> str:
    """In the system's words, where a library's error has them."""
    found = _FROM_RUST.search(str(error))
    return getattr(error, "strerror", None) or (found[1] if found else first_line(error))


def is_full(error: Exception) -> bool:
    """Whether a write failed for want of room."""
    found = _FROM_RUST.search(str(error))
    return (int(found[2]) if found else getattr(error, "errno", None)) in _NO_ROOM
