"""Keeps a store's vectors comparable: all of them, and every query's, come from one model."""

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from index.devices import on_gpu
from index.encoders import Encoder, fastest_encoder
from index.errors import ModelError
from index.progress import Progress, silent
from recommender.store.manifest import Manifest

if TYPE_CHECKING:
    import pandas as pd

    from recommender.store.snapshot import Snapshot

PROBE = "Pumpe P-101A undicht, mechanical seal replaced"
SAME_MODEL = 0.97
"""The least cosine between two runs of one model. Int8 against full precision gives about 0.99."""


def encoder_name(model: str | os.PathLike[str]) -> str:
    """A folder is remembered so that it is found from any working directory."""
    return str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)


def _loaded(name: str) -> tuple[Encoder, np.ndarray]:
    return _loaded_on(name, on_gpu())


@lru_cache(maxsize=2)
def _loaded_on(name: str, gpu: bool) -> tuple[Encoder, np.ndarray]:
    encoder = fastest_encoder(name)
    return encoder, encoder.encode([PROBE])[0]


def probe(name: str) -> list[float]:
    return _loaded(name)[1].astype(float).round(4).tolist()


def checked_encoder(name: str, manifest: Manifest) -> Encoder:
    """The model of this name, if it is the one that made the store's vectors."""
    encoder, vector = _loaded(name)
    stored = np.array(manifest.encoder_probe)
    if len(stored) and (len(stored) != len(vector) or stored @ vector < SAME_MODEL):
        raise ModelError(
            f"The store was embedded with {manifest.encoder}, and {name} gives other vectors. "
            "Use the first, or move the store to the second with `recommender embed --store DIR --encoder NAME`."
        )
    return encoder


def vectors_for(
    records: "pd.DataFrame", old_texts: "pd.Series", snapshot: "Snapshot", encoder: Encoder, progress: Progress = silent
) -> np.ndarray:
    """Return the records' vectors: the stored ones where the text is the same."""
    same = records["text"].to_numpy() == old_texts.to_numpy()
    ids, kept = snapshot.tables.vectors(key=records["key"][same])
    kept = kept[ids.set_index("key").index.get_indexer(records.set_index("key").index[same])]
    if same.all():
        return kept
    fresh = encoder.encode(records["text"][~same].tolist(), progress)
    vectors = np.zeros((len(records), fresh.shape[1]), np.float16)
    vectors[same], vectors[~same] = kept.reshape(-1, fresh.shape[1]), fresh
    return vectors
