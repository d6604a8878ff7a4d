"""Gives a store a new model of its own. The one before stays in use until the new one is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from recommender.errors import BusyError
from recommender.folders import flush
from recommender.store import locks
from recommender.store.access import reading
from recommender.store.exporting import as_table
from recommender.store.snapshot import Snapshot
from recommender.store.writing import migrate, transaction


@contextmanager
def next_model(folder: Path) -> Iterator[tuple[pd.DataFrame, Path]]:
    """The log to train on and the folder to write. That is the store's model once the block has ended well."""
    with locks.training(folder):
        migrate(folder)
        snapshot, log = _read(folder)
        output = folder / snapshot.manifest.next_model
        yield log, output
        with transaction(folder) as change:
            if Snapshot.of(folder).derived != snapshot.derived:
                shutil.rmtree(output, ignore_errors=True)
                raise BusyError(f"Records of the store {folder} were forgotten while it trained. Train again.")
            for path in (*output.rglob("*"), output):
                flush(path)
            change.set(model=output.name, trained=snapshot.manifest.revision)


@reading
def _read(folder: Path) -> tuple[Snapshot, pd.DataFrame]:
    snapshot = Snapshot.of(folder)
    return snapshot, as_table(snapshot, snapshot.history())
