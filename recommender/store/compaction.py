"""Keeps a store's folder from growing: compacts its tables now and then, and removes what has been replaced."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recommender.errors import StorageError
from recommender.memory import share_one_heap
from recommender.store import transaction
from recommender.store.manifest import read_manifest
from recommender.store.schema import SCHEMAS
from recommender.store.snapshot import DERIVED_FOLDER
from recommender.store.tables import TABLES_FOLDER

logger = logging.getLogger(__name__)


@contextmanager
def long_work(folder: Path, *, migrate: bool = True) -> Iterator[None]:
    """Hold the lock of the store's one writer. Failed work is swept up at once, or it would keep a full disk full."""
    share_one_heap()  # With a heap for each thread, a program that ingests shift after shift keeps growing.
    with transaction.working(folder):
        if migrate:
            transaction.migrate(folder)
        sweep(folder)
        try:
            yield
        finally:
            sweep(folder)
        compact(folder)


def compact(folder: Path) -> None:
    """Compact the tables if it is due. The work before it is committed, so a failure here is none of the command's."""
    manifest = read_manifest(folder)
    if manifest.revision - manifest.compacted >= transaction.COMPACT_EVERY:
        try:
            with transaction.transaction(folder) as change:
                change.compact()
        except StorageError as error:
            logger.warning("The work is stored, but compacting failed, and is tried again next time: %s", error)


def sweep(folder: Path) -> None:
    """Remove the tables, models and indexes that the manifest does not name. Only the store's one writer may."""
    with transaction.committing(folder):
        for path in leftovers(folder):
            with suppress(OSError):  # Windows keeps a file that is open. The next sweep tries again.
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()


def leftovers(folder: Path) -> list[Path]:
    manifest = read_manifest(folder)
    tables = (path for table in SCHEMAS for path in (folder / TABLES_FOLDER).glob(f"{table}-*.lance"))
    models = (*folder.glob("evidence-*.safetensors"), *folder.glob("model-" + "[0-9a-f]" * 8))
    named = {manifest.evidence, manifest.model, manifest.next_model, *(pin.name for pin in manifest.tables.values())}
    paths = (*tables, *models, *(folder / DERIVED_FOLDER).glob("*"))
    return [path for path in paths if path.name.removesuffix(".lance") not in named]
