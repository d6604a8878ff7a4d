"""One committed state of a store, with the encoder that made its vectors. Later writes do not change it."""

import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from index.devices import on_gpu
from index.encoders import EmbeddingCache, Encoder, fastest_encoder
from index.errors import ModelError
from index.models import ENCODER
from index.progress import Progress, silent
from recommender.memory import release_unused
from recommender.store.manifest import Manifest, read_manifest

if TYPE_CHECKING:
    import pandas as pd

    from recommender.store.tables import Tables

PROBE = "Pumpe P-101A undicht, mechanical seal replaced"
TEXTS_AT_ONCE = 50_000
SAME_MODEL = 0.97
"""The least cosine between two runs of one model. Int8 against full precision gives about 0.99."""


def encoder_name(model: str | os.PathLike[str]) -> str:
    """Return an encoder's name for storing. A folder's is absolute, so that it is found from any working directory."""
    return str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)


def _loaded(name: str) -> tuple[Encoder, np.ndarray]:
    return _loaded_on(name, name != ENCODER and on_gpu())


@lru_cache(maxsize=2)
def _loaded_on(name: str, gpu: bool) -> tuple[Encoder, np.ndarray]:
    encoder = fastest_encoder(name)
    return encoder, encoder.encode([PROBE])[0]


def probe(name: str) -> list[float]:
    return _loaded(name)[1].astype(float).round(4).tolist()


def checked_encoder(name: str, manifest: Manifest) -> Encoder:
    """Return the encoder of this name, or raise if it is not the one that made the store's vectors."""
    encoder, vector = _loaded(name)
    stored = np.array(manifest.encoder_probe)
    if len(stored) and (len(stored) != len(vector) or stored @ vector < SAME_MODEL):
        raise ModelError(
            "The store was embedded with {encoder}, and {name} gives other vectors. Use the first, or move the store "
            "to the second with `recommender embed --store DIR --encoder NAME`.",
            encoder=manifest.encoder,
            name=name,
        )
    return encoder


def vectors_for(
    records: "pd.DataFrame", old_texts: "pd.Series", snapshot: "Snapshot", progress: Progress = silent
) -> np.ndarray:
    """Return the records' vectors: the stored ones where the text is the same. Only a new text loads the model."""
    same = records["text"].to_numpy() == old_texts.to_numpy()
    ids, kept = snapshot.tables.vectors(key=records["key"][same])
    kept = kept[ids.set_index("key").index.get_indexer(records.set_index("key").index[same])]
    if same.all():
        return kept
    fresh = _half_vectors(records["text"][~same], snapshot.encoder(), progress)
    if not same.any():
        return fresh
    vectors = np.zeros((len(records), fresh.shape[1]), np.float16)
    vectors[same], vectors[~same] = kept, fresh
    return vectors


def _half_vectors(texts: "pd.Series", encoder: Encoder, progress: Progress) -> np.ndarray:
    """Embed texts a block at a time, so that they are never all held in single precision."""
    blocks, start = [], 0

    def overall(stage: str, done: int, _: int) -> None:
        progress(stage, start + done, len(texts))

    while some := texts.iloc[start : start + TEXTS_AT_ONCE].tolist():
        blocks.append(EmbeddingCache.of(encoder).encode(some, overall).astype(np.float16))
        start += len(some)
    return np.concatenate(blocks)


DERIVED_FOLDER = "derived"


@dataclass(frozen=True)
class Stamps:
    """A stamp for each kind of content, which changes when that content may have."""

    records: str
    chains: str
    marks: str


@dataclass(frozen=True)
class Snapshot:
    """One commit of a store. Making it reads only the manifest, so a search that has its index never opens LanceDB."""

    folder: Path
    manifest: Manifest
    encoder_name: str
    _histories: "dict[str, pd.DataFrame]" = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, folder: Path, encoder_name: str = "", previous: Self | None = None) -> Self:
        manifest = read_manifest(folder)
        return cls(folder, manifest, encoder_name or manifest.encoder, previous._histories if previous else {})

    @property
    def derived(self) -> Path:
        """The folder of what can be rebuilt. It is named after the records' table, which `forget` replaces."""
        pin = self.manifest.tables.get("records")
        return self.folder / DERIVED_FOLDER / (pin.name if pin else "empty")

    @property
    def stamps(self) -> Stamps:
        def stamp(*tables: str) -> str:
            return "-".join(
                self.manifest.tables[name].stamp if name in self.manifest.tables else "0" for name in tables
            )

        chains = f"{stamp('records', 'links', 'decisions', 'orphans')}-{self.manifest.run}"
        return Stamps(stamp("records"), chains, stamp("records", "marks"))

    @property
    def glossary(self) -> dict[str, str]:
        return self.manifest.glossary

    @property
    def tables(self) -> "Tables":
        from recommender.store.tables import Tables

        return Tables(self.folder, self.manifest)

    def encoder(self) -> Encoder:
        return checked_encoder(self.encoder_name, self.manifest)

    def history(self) -> "pd.DataFrame":
        """Return every record by tenant and time, with the chain that the logbook, people and linking have given it."""
        from recommender.store.history import read_history

        if (history := self._histories.get(self.stamps.chains)) is None:
            history = read_history(self.tables)
            release_unused()
            self._histories.clear()
            self._histories[self.stamps.chains] = history
        return history.copy(deep=False)

    def drop_history(self) -> None:
        self._histories.clear()
        release_unused()

    def vectors(self, after: int = 0) -> "tuple[pd.DataFrame, np.ndarray]":
        """Return the ids and the vectors, as (records, dimensions), of the records of a revision above `after`."""
        return self.tables.vectors(after=after)

    def marks(self) -> "pd.DataFrame":
        """Return for each marked solution how often it `helped` and whether it is `discouraged`."""
        from recommender.store.decisions import standing_marks

        return standing_marks(self.tables.read("marks"))
