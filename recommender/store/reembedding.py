"""Moves a store to another sentence encoder. All else in it stays."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from index.encoders import STAGE, Encoder, fastest_encoder
from index.progress import Progress
from recommender.store.embedding import probe
from recommender.store.snapshot import Snapshot
from recommender.store.suspects import update_suspects
from recommender.store.tables import Tables
from recommender.store.writing import transaction


def reembed(snapshot: Snapshot, name: str, progress: Progress) -> None:
    """The slow part comes before the transaction, so that people can decide meanwhile."""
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
        column = pa.FixedSizeListArray.from_arrays(pa.array(vectors.astype(np.float16).ravel()), vectors.shape[1])
        yield part.drop_columns("vector").append_column("vector", column)
        done += len(part)
