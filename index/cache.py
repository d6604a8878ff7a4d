"""The model cache, which keeps each model's conversion. A conversion is whole or absent, and is checked when used."""

import hashlib
import logging
import os
import platform
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from index import checksums
from index.checksums import files_in
from index.errors import ModelError, first_line
from index.models import identity, locate

logger = logging.getLogger(__name__)

CACHE_VARIABLE = "RECOMMENDER_CACHE"
EXPORT_VERSION = 6
"""Raised whenever a conversion is made differently, so that older ones are made again."""
UNUSED_DAYS = 90
"""A conversion that nothing has loaded for so long is deleted by the next one. Making it again takes half a minute."""
WAIT_MINUTES = 30
"""For another process's conversion. One that takes longer has been stopped, or hangs."""
CACHE_ROOM, TEMPORARY_ROOM = 2.2, 1.1
"""The most that a conversion holds in each place, as a multiple of the weights. On one disk, the first covers both."""

_SOURCE_FILE, _LOCK_FILE, _DRAFT_FOLDER = "source", "conversion.lock", "conversion.draft"

Export = Callable[[Path, Path], None]


def cache_root() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("solution-recommender")).expanduser()


def conversions(key: str = "[0-9a-f]" * 16) -> list[Path]:
    """List the cache's conversions, or those of one fingerprint. The cache's folder may hold other things too."""
    return sorted(listing.parent for listing in cache_root().glob(f"*-{key}/{checksums.FILE}"))


def fingerprint(model: str) -> str:
    """Return a model's cache key. It covers ONNX Runtime's version and the processor, for which it is optimised."""
    import onnxruntime

    facts = [EXPORT_VERSION, onnxruntime.__version__, platform.machine(), *identity(model)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def exported(model: str, kind: str, export: Export, adapter: Path | None = None) -> Path:
    """Return the folder of a model's conversion. `export(source, target)` runs once, however many processes ask.

    `adapter` is a file that goes into the conversion too.
    """
    kind += f"-{checksums.sha256(adapter)[:8]}" if adapter else ""
    folder = cache_root() / f"{kind}-{fingerprint(model)}"
    if damage := checksums.damage(folder):
        source = locate(model)
        try:
            with _locked(folder.parent):
                if checksums.damage(folder):
                    _convert(model, source, folder, export)
        except OSError as error:
            state = f"is damaged ({damage}) and " if folder in conversions() else ""
            raise ModelError(
                "The model cache {parent} {state}cannot be written ({cause}). Set {variable} to a writable folder "
                "with 2 GB free.",
                parent=folder.parent,
                state=state,
                cause=error.strerror or error,
                variable=CACHE_VARIABLE,
            ) from error
    with suppress(OSError):  # The cache may be read-only.
        os.utime(folder)
    return folder


def drop_conversions(model: Path) -> None:
    """Delete the conversions of a model's folder and of its parts, since they hold its weights."""
    for folder in conversions():
        with suppress(OSError):
            if Path(os.fsdecode((folder / _SOURCE_FILE).read_bytes())).is_relative_to(model.resolve()):
                shutil.rmtree(folder)


def lack_of_room(source: Path) -> str:
    """Return why there is no disk space to convert a model, with the remedy, or "" if there is enough."""
    weights = max((path.stat().st_size for path in files_in(source)), default=0)
    for variable, place, times in (
        (CACHE_VARIABLE, nearest_folder(cache_root()), CACHE_ROOM),
        ("TMPDIR", Path(tempfile.gettempdir()), TEMPORARY_ROOM),
    ):
        if (free := shutil.disk_usage(place).free) < (needed := times * weights):
            return (
                f"Converting a model needs {needed / 1e6:,.0f} MB in {place} for a moment, and {free / 1e6:,.0f} MB "
                f"are free. Make room there, or set {variable} to a folder on a larger disk."
            )
    return ""


def nearest_folder(path: Path) -> Path:
    """Return the path if it exists, or else its nearest ancestor that does."""
    return next(each for each in (path.absolute(), *path.absolute().parents) if os.access(each, os.F_OK))


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """Hold the cache's write lock, waiting for it if need be. The system frees the lock of a killed process."""
    root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / _LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another process, which is converting a model.")
        try:
            lock.acquire(timeout=60 * WAIT_MINUTES)
        except Timeout:
            raise ModelError(
                "Another process has held {lock_file} for {minutes} minutes. End it, and run this again.",
                lock_file=lock.lock_file,
                minutes=WAIT_MINUTES,
            ) from None
    try:
        yield
    finally:
        lock.release()


def _convert(model: str, source: Path, folder: Path, export: Export) -> None:
    if folder.is_dir():
        logger.warning("The conversion in %s is damaged (%s), and is made again.", folder, checksums.damage(folder))
        shutil.rmtree(folder)
    else:
        logger.info("Converting %s for fast inference. This happens once.", model)
    draft = folder.with_name(_DRAFT_FOLDER)
    shutil.rmtree(draft, ignore_errors=True)
    _prune()
    if lack := lack_of_room(source):
        raise ModelError("{lack}", lack=lack)
    try:
        draft.mkdir()
        export(source, draft)
        if Path(model).is_dir():
            (draft / _SOURCE_FILE).write_bytes(os.fsencode(source.resolve()))
        checksums.write(draft)
        draft.rename(folder)
    except (ModelError, OSError):
        raise
    except Exception as error:  # Neither PyTorch nor ONNX Runtime has a narrower base class.
        raise ModelError(
            "The model {model} cannot be converted ({cause}). See that the disks of {parent} and {scratch} have "
            "room, and that it is a model of the BERT family.",
            model=model,
            cause=first_line(error),
            parent=folder.parent,
            scratch=tempfile.gettempdir(),
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _prune() -> None:
    """Delete unused and outdated conversions. Each upgrade and training would otherwise leave 130 to 250 MB."""
    for folder in conversions():
        with suppress(OSError):  # Windows keeps files that are in use.
            if time.time() - folder.stat().st_mtime > UNUSED_DAYS * 86_400 or _is_outdated(folder):
                shutil.rmtree(folder)


def _is_outdated(folder: Path) -> bool:
    """Return whether a conversion was made from a model folder that has since changed or is gone."""
    note = folder / _SOURCE_FILE
    return note.exists() and not folder.name.endswith(fingerprint(os.fsdecode(note.read_bytes())))
