"""A folder as a source of exports, and as a target for changes."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from recommender.errors import BusyError, InputError, StorageError
from recommender.folders import flush, patiently
from recommender.logs import write_table
from recommender.sync.status import FOLDER, SeenFile, SourceStatus

logger = logging.getLogger(__name__)

_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload", ".lock")
_NO_EXPORTS = (".", "~", "thumbs.db", "desktop.ini")


def read_folder(folder: Path, settle: float, status: SourceStatus, ingest: Callable[[Path, bool], None]) -> None:
    """Ingest each file that is new or changed, the oldest first. Nothing in the folder is altered.

    One that cannot be read is set aside with its reason, until it changes. After one that comes late, the newer ones
    are read again, and `ingest` is told so: their versions of a row are the ones to keep.
    """
    stamps = {
        path.name: (facts.st_size, facts.st_mtime_ns)
        for path in folder.iterdir()
        if not (path.name.lower().startswith(_NO_EXPORTS) or path.suffix.lower() in _UNFINISHED) and path.is_file()
        for facts in [path.stat()]
    }
    status.files = {name: seen for name, seen in status.files.items() if name in stamps}
    follows_older = False
    for name, stamp in sorted(stamps.items(), key=lambda item: (item[1][1], item[0])):
        is_settled = abs(time.time() - stamp[1] / 1e9) >= settle
        seen = status.files.get(name)
        was_read = seen is not None and seen.stamp == stamp
        if not is_settled or (seen and was_read and (seen.reason or not follows_older)):
            continue
        try:
            (folder / name).open("rb").close()
            ingest(folder / name, was_read)
            status.files[name], follows_older = SeenFile(stamp=stamp), True
        except (BusyError, StorageError):
            raise
        except (InputError, OSError) as error:
            if name not in status.files or status.files[name].reason != str(error):
                logger.warning("%s is set aside. %s", name, error)
            # One that is locked is tried again as it is.
            status.files[name] = SeenFile(stamp=(0, 0) if isinstance(error, OSError) else stamp, reason=str(error))


def check_mounted(folder: Path, mounts: dict[str, str]) -> None:
    """Raise if the share that held a folder is gone, and else note its mount point.

    The empty folder that a share leaves behind would take the changes, and nobody would see them.
    """
    real = folder.resolve()
    present = next(path for path in (real, *real.parents) if os.path.ismount(path))
    if present in (last := Path(mounts.get(str(real), present))).parents:
        raise InputError(
            "{share} is not mounted. Mount it. If the folder is a local one from now on, delete the store's {status}.",
            share=last,
            status=Path(FOLDER, "status.json"),
        )
    mounts[str(real)] = str(present)


class FolderTarget:
    """A batch is written under a hidden name, and delivered by renaming it. So it comes once, though it be taken."""

    def __init__(self, folder: Path, *, is_new: bool) -> None:
        """Only a new target's folder is made. Later, a missing one may be a share that is not mounted."""
        self._folder = folder
        if is_new:
            folder.mkdir(parents=True, exist_ok=True)

    def prepare(self, batch: str, changes: pd.DataFrame) -> None:
        for stale in self._folder.glob(".changes-*.unfinished"):
            stale.unlink()
        write_table(changes, written := self._folder / ".changes.csv")
        written.replace(self._draft(batch))
        flush(self._folder)

    def deliver(self, batch: str, changes: pd.DataFrame) -> None:
        if self._draft(batch) in list(self._folder.iterdir()):  # Unlike `exists`, it fails for a share that is gone.
            patiently(self._draft(batch).replace, self._folder / f"changes-{batch}.csv")
            flush(self._folder)

    def _draft(self, batch: str) -> Path:
        return self._folder / f".changes-{batch}.unfinished"
