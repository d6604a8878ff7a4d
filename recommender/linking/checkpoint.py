"""Keeps a long run's finished steps on disk, so that the same run goes on where it was interrupted."""

import hashlib
import logging
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pyarrow as pa
from filelock import FileLock
from safetensors import SafetensorError

from index.cache import CACHE_VARIABLE, cache_root
from recommender.errors import StorageError
from recommender.folders import cause, flush
from recommender.logs.cells import as_text
from recommender.logs.log import REJECTED_COLUMN, Log

logger = logging.getLogger(__name__)

KEPT_DAYS = 7
"""The work of a run that nobody has taken up for so long is deleted by the next long run."""

_LOCK_FILE = "lock"
_ROWS_PER_HASH = 100_000


@dataclass(frozen=True)
class Checkpoint:
    """Files that are either whole or absent. Without a folder, as for a short run, nothing is kept."""

    folder: Path | None = None

    def find(self, name: str) -> Path | None:
        return self.folder / name if self.folder and (self.folder / name).exists() else None

    def keep(self, name: str, write: Callable[[Path], object]) -> None:
        if self.folder:
            with self.writing() as folder:
                write(draft := folder / f"draft-{name}")
                flush(draft)
                draft.replace(folder / name)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield the folder, and give a write to it that fails a remedy."""
        assert self.folder
        try:
            yield self.folder
        except (OSError, SafetensorError) as error:
            raise StorageError(
                "This run's work cannot be kept in {folder} ({cause}). Make room there and run it again to go on, or "
                "set {variable} to a larger disk.",
                folder=self.folder,
                cause=cause(error),
                variable=CACHE_VARIABLE,
            ) from error


@contextmanager
def open_checkpoint(*facts: object) -> Iterator[Checkpoint]:
    """Yield the checkpoint of the run that these facts describe. It is deleted unless the run fails or is stopped."""
    runs = cache_root() / "runs"
    folder = runs / digest(metadata.version("solution-recommender"), *facts)
    with ExitStack() as held:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            held.enter_context(FileLock(folder / _LOCK_FILE, timeout=0))
        except OSError as error:
            why = "the same one is running already" if isinstance(error, TimeoutError) else error
            logger.warning("This run cannot be continued if it is interrupted: %s.", why)
            folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        if any(path.name != _LOCK_FILE for path in folder.iterdir()):
            logger.info("Continuing the run that was interrupted.")
        _delete_abandoned(runs)
        try:
            yield Checkpoint(folder)
        except CancelledError:
            held.close()
            shutil.rmtree(folder, ignore_errors=True)
            raise
        except KeyboardInterrupt:
            if folder.parent == runs:
                logger.info("The work so far is kept, and the same command goes on from here.")
            raise
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        runs.rmdir()


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def content_hash(log: Log) -> str:
    """Return a hash of all that linking reads in a log."""
    verdicts = {name: as_text(log.table[name]) for name in ("confidence", REJECTED_COLUMN) if name in log.table}
    table = pa.Table.from_pandas(log.records.assign(**verdicts), preserve_index=False)
    hashed = hashlib.sha256(repr(table.column_names).encode())
    for start in range(0, len(table), _ROWS_PER_HASH):
        for batch in table.slice(start, _ROWS_PER_HASH).combine_chunks().to_batches():
            hashed.update(batch.serialize())
    return hashed.hexdigest()


def _delete_abandoned(runs: Path) -> None:
    for folder in runs.glob("*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEPT_DAYS * 86_400:
                with FileLock(folder / _LOCK_FILE, timeout=0):
                    shutil.rmtree(folder, ignore_errors=True)
