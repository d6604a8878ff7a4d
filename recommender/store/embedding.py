"""Keeps a store's vectors comparable: all of them, and every query's, come from one model."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np

from index.encoders import Encoder, fastest_encoder
from index.errors import ModelError
from recommender.store.manifest import Manifest

PROBE = "Pumpe P-101A undicht, mechanical seal replaced"
SAME_MODEL = 0.97
"""The least cosine between two runs of one model. Int8 against full precision gives about 0.99."""


def encoder_name(model: str | os.PathLike[str]) -> str:
    """A folder is remembered so that it is found from any working directory."""
    return str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)


@lru_cache(maxsize=2)
def _loaded(name: str) -> tuple[Encoder, np.ndarray]:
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
            "Use the first, or export the store and ingest that into a new one."
        )
    return encoder
