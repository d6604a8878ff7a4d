"""Gives a store another sentence encoder or trained model. The one before stays in use until the new one is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from index.encoders import STAGE, Encoder, fastest_encoder
from index.progress import Progress
from recommender.errors import BusyError
from recommender.folders import flush
from recommender.store.access import reading
from recommender.store.history import as_table
from recommender.store.schema import vector_column
from recommender.store.snapshot import Snapshot, probe
from recommender.store.suspects import update_suspects
from recommender.store.tables import Tables
from recommender.store.transaction import migrate, training, transaction


@contextmanager
def next_model(folder: Path) -> Iterator[tuple[pd.DataFrame, Path]]:
    """Yield the log to train on and the folder to write. That is the store's model once the block has ended well."""
    with training(folder):
        migrate(folder)
        snapshot, log = _read(folder)
        output = folder / snapshot.manifest.next_model
        yield log, output
        with transaction(folder) as change:
            if Snapshot.of(folder).derived != snapshot.derived:
                shutil.rmtree(output, ignore_errors=True)
                raise BusyError(
                    "Records of the store {folder} were forgotten while it trained. Train again.", folder=folder
                )
            for path in (*output.rglob("*"), output):
                flush(path)
            change.set(model=output.name, trained=snapshot.manifest.revision)


@reading
def _read(folder: Path) -> tuple[Snapshot, pd.DataFrame]:
    snapshot = Snapshot.of(folder)
    return snapshot, as_table(snapshot, snapshot.history())


def reembed(snapshot: Snapshot, name: str, progress: Progress) -> None:
    """Embed every record with the encoder `name`, and make that the store's.

    The slow part comes before the transaction, so that people can decide meanwhile.
    """
    vector, tables = probe(name), snapshot.tables
    parts = list(_embedded(tables, fastest_encoder(name), progress)) if "records" in tables.manifest.tables else []
    with transaction(snapshot.folder) as change:
        change.rewrite("records", iter(parts))
        change.set(encoder=name, encoder_probe=vector, evidence="")
        update_suspects(change)


def _embedded(tables: Tables, encoder: Encoder, progress: Progress) -> Iterator[pa.Table]:
    done, total = 0, len(tables.read("records", ["revision"]))
    for part in tables.parts("records"):
        vectors = encoder.encode(part["text"].to_pylist(), lambda _, n, __, done=done: progress(STAGE, done + n, total))  # type: ignore[misc]
        yield part.drop_columns("vector").append_column("vector", vector_column(vectors))
        done += len(part)
