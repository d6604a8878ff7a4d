"""The costly stages of linking a file: embed, fit, predict and rerank.

Each is cut into jobs that are the same on every back end. A job that the checkpoint holds is not done again. Slices
come without vectors, and each job takes those that it needs from the cache.
"""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from index.encoders import STAGE, EmbeddingCache, Encoder, fastest_encoder
from index.progress import Progress, silent
from recommender.linking.backend import Backend, Job, LocalBackend
from recommender.linking.checkpoint import Checkpoint, digest
from recommender.linking.slices import with_vectors
from recommender.logs.write import PathLike
from rerank.linkage import storage
from rerank.linkage.blocks import Block, bounded
from rerank.linkage.linker import Linker
from rerank.linkage.scored import Candidates, ScoredPairs
from rerank.models import Scorer
from rerank.models.reranker import Asked, Reranker, score_pairs
from rerank.models.shortlist import Shortlist
from rerank.records import Pairs, Slice

Arrays = list[np.ndarray]

EMBEDDED_TEXTS = 2048
"""Of one job: enough to fill batches of like length, and a few seconds of work to lose."""
RERANKED_PAIRS = 2000
"""Of one job. The states of their tokens take some 200 MB."""
_LINKER_FILE = "evidence.safetensors"


def as_encoder(source: PathLike | Encoder) -> Encoder:
    return fastest_encoder(os.fspath(source)) if isinstance(source, str | os.PathLike) else source


def embed(
    texts: list[str],
    encoder: Encoder,
    source: PathLike | Encoder,
    backend: Backend,
    checkpoint: Checkpoint,
    progress: Progress,
) -> Sequence[np.ndarray | Path]:
    """Return the texts' vectors in blocks, which a long run keeps on disk. Another process loads `source`."""
    if not checkpoint.folder:
        return [encoder.encode(texts, progress)]
    blocks = [texts[start : start + EMBEDDED_TEXTS] for start in range(0, len(texts), EMBEDDED_TEXTS)]
    names = [f"vectors-{digest(block)}.npy" for block in blocks]
    waiting = [(number, block) for number, block in enumerate(blocks) if not checkpoint.find(names[number])]
    done = len(texts) - sum(len(block) for _, block in waiting)
    backend = backend if len(waiting) > 1 else LocalBackend()
    for number, vectors in backend.map(
        partial(_encode, encoder), waiting, lambda: partial(_encode, as_encoder(source))
    ):
        checkpoint.keep(names[number], partial(_save, np.save, [vectors]))
        progress(STAGE, done := done + len(vectors), len(texts))
    return [checkpoint.folder / name for name in names]


def fit(
    slices: list[Slice], window: float, cache: EmbeddingCache, checkpoint: Checkpoint, progress: Progress
) -> Linker:
    if saved := checkpoint.find(_LINKER_FILE):
        return storage.load(saved)
    linker = Linker.fit([with_vectors(part, cache) for part in bounded(slices)], window, progress)
    checkpoint.keep(_LINKER_FILE, partial(storage.save, linker))
    return linker


def predict(
    linker: Linker,
    slices: list[Slice],
    cache: EmbeddingCache,
    backend: Backend,
    checkpoint: Checkpoint,
    progress: Progress,
) -> list[ScoredPairs]:
    def job(block: Block) -> Block:
        return replace(block, part=with_vectors(block.part, cache))

    def compare(blocks: list[Block]) -> Iterator[tuple[int, Candidates]]:
        jobs = [(_name("candidates", block.part, block.steps), partial(job, block)) for block in blocks]
        for number, arrays in _run(backend, checkpoint, lambda block: linker.compare(block).arrays, jobs):
            yield number, Candidates.of(arrays)

    return linker.predict(slices, progress, compare)


def rerank(
    predictions: list[ScoredPairs],
    reranker: Reranker,
    cache: EmbeddingCache,
    backend: Backend,
    checkpoint: Checkpoint,
    progress: Progress,
) -> list[ScoredPairs]:
    def job(part: Slice, pairs: Shortlist) -> tuple[Slice, Shortlist]:
        part, pairs = pairs.with_own_records(part)
        return with_vectors(part, cache), pairs

    def scoring(asked: Asked) -> list[np.ndarray]:
        cut = [
            (owner, part, pairs[start : start + RERANKED_PAIRS])
            for owner, (part, pairs) in enumerate(asked)
            for start in range(0, len(pairs), RERANKED_PAIRS)
        ]
        jobs = [(_name("scores", part, pairs), partial(job, part, pairs)) for _, part, pairs in cut]
        work, load = partial(_score, reranker.scorers, progress), reranker.load
        results = dict(_run(backend, checkpoint, work, jobs, lambda: partial(_score, load(), silent)))
        scores: list[Arrays] = [[] for _ in asked]
        for number, (owner, _, _) in enumerate(cut):
            scores[owner] += results[number]
        return list(map(np.concatenate, scores))

    return reranker.rerank(predictions, progress, scoring=scoring)[0]


def _run(
    backend: Backend,
    checkpoint: Checkpoint,
    work: Callable[[Job], Arrays],
    jobs: Sequence[tuple[str, Callable[[], Job]]],
    load: Callable[[], Callable[[Job], Arrays]] | None = None,
) -> Iterator[tuple[int, Arrays]]:
    """Yield each named job's position and result. A job is made only when it is due, since it holds vectors."""
    kept = [checkpoint.find(name) for name, _ in jobs]
    for number, path in enumerate(kept):
        if path:
            with np.load(path) as file:
                yield number, list(file.values())
    waiting = ((number, job()) for number, (_, job) in enumerate(jobs) if not kept[number])
    for number, arrays in backend.map(work, waiting, load):
        checkpoint.keep(jobs[number][0], partial(_save, np.savez, arrays))
        yield number, arrays


def _encode(encoder: Encoder, texts: list[str]) -> np.ndarray:
    return encoder.encode(texts, silent)


def _score(scorers: tuple[Scorer, ...], progress: Progress, job: tuple[Slice, Shortlist]) -> Arrays:
    return [score_pairs(scorers, *job, progress)]


def _name(kind: str, part: Slice, pairs: Pairs) -> str:
    return f"{kind}-{digest(part.solutions.rows.tobytes(), part.problems.rows.tobytes(), pairs.keys.tobytes())}.npz"


def _save(save: Callable[..., None], arrays: Arrays, path: Path) -> None:
    """Write through Python, since NumPy's own writing does not say why it failed."""
    save(content := io.BytesIO(), *arrays)
    path.write_bytes(content.getbuffer())
