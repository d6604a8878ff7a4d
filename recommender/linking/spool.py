"""Embeds a run's texts once, in blocks that are the same on every engine. A long run keeps them on disk."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from index.encoders import STAGE, Encoder, fastest_encoder
from index.progress import Progress, silent
from recommender.linking.engines import Engine, Worker, locally
from recommender.linking.journal import Journal, digest
from recommender.logs.write import PathLike

BLOCK = 2048
"""Enough texts to fill batches of like length, and a few seconds of work to lose."""

Block = tuple[str, list[str]]


class Embedder:
    """Holds the encoder, which is loaded at once so that a bad one is refused before the slow work."""

    def __init__(self, source: PathLike | Encoder) -> None:
        self.source = source
        self._encoder = fastest_encoder(os.fspath(source)) if isinstance(source, str | os.PathLike) else source

    def __call__(self, block: Block, progress: Progress = silent) -> tuple[str, np.ndarray]:
        name, texts = block
        return name, self._encoder.encode(texts, progress)

    def signature(self, text: str) -> str:
        """Tells encoders apart by a vector, which a caller's own object has too."""
        return digest(self._encoder.encode([text], silent).tobytes())


class Spool:
    """An encoder whose vectors do not depend on the engine, nor on where the run was interrupted."""

    def __init__(self, embedder: Embedder, engine: Engine, journal: Journal) -> None:
        self._embedder, self._engine, self._journal = embedder, engine, journal
        self._places: dict[str, int] = {}
        self._starts: list[int] = []
        self._blocks: list[np.ndarray | Path] = []

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        if len(texts) == 0:
            return self._embedder(("", [""]))[1][:0]
        self.fill(texts, progress)
        places = np.array([self._places[text] for text in texts])
        order = np.argsort(places)
        vectors = np.empty((len(texts), self._block(0).shape[1]), self._block(0).dtype)
        for number, some in enumerate(np.split(order, np.searchsorted(places[order], self._starts[1:]))):
            if len(some):
                vectors[some] = self._block(number)[places[some] - self._starts[number]]
        return vectors

    def fill(self, texts: Sequence[str], progress: Progress = silent) -> None:
        """Embed those of these texts that are new."""
        new = sorted({text for text in texts if text not in self._places})
        size = BLOCK if self._journal.folder else max(len(new), 1)
        parts = (new[start : start + size] for start in range(0, len(new), size))
        blocks = {f"vectors-{digest(part)}.npy": part for part in parts}
        held = self._embed(blocks, progress)
        for name, part in blocks.items():
            self._starts.append(first := len(self._places))
            self._blocks.append(self._journal.find(name) or held[name])
            self._places.update(zip(part, range(first, first + len(part)), strict=True))

    def _embed(self, blocks: dict[str, list[str]], progress: Progress) -> dict[str, np.ndarray]:
        """The vectors that the journal does not take."""
        if not self._journal.folder:
            return dict(self._embedder(block, progress) for block in blocks.items())
        waiting = [block for block in blocks.items() if not self._journal.find(block[0])]
        total = sum(map(len, blocks.values()))
        done = total - sum(len(texts) for _, texts in waiting)
        engine = self._engine if len(waiting) > 1 else locally
        for name, vectors in engine(Worker(self._embedder, partial(Embedder, self._embedder.source)), waiting):
            self._journal.keep(name, partial(_save, vectors))
            progress(STAGE, done := done + len(vectors), total)
        return {}

    def _block(self, number: int) -> np.ndarray:
        block = self._blocks[number]
        return np.load(block, mmap_mode="r") if isinstance(block, Path) else block


def _save(vectors: np.ndarray, path: Path) -> None:
    """Through Python's own writing, since NumPy's does not say why it failed."""
    np.save(content := io.BytesIO(), vectors)
    path.write_bytes(content.getbuffer())


@dataclass(frozen=True)
class Ahead:
    """Fills a spool and gives vectors without columns, for slices that fetch theirs chunk by chunk."""

    spool: Spool

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        self.spool.fill(texts, progress)
        return np.zeros((len(texts), 0), np.float32)
