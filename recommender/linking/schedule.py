"""Runs the linker and a reranker on any engine. What the journal holds is not done again."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from index.encoders import Encoder
from index.progress import Progress, silent
from recommender.linking.engines import Engine, Worker
from recommender.linking.journal import Journal, digest
from rerank.linkage import storage
from rerank.linkage.blocks import Block
from rerank.linkage.linker import Linker
from rerank.linkage.sampling import bounded
from rerank.linkage.scored import Candidates, ScoredPairs
from rerank.records import Pairs, Slice
from rerank.reranking import Reranker, blended, shortlist
from rerank.scorers import Scorer
from rerank.scorers.folder import read_card
from rerank.scorers.pretrained import load_cross_encoder
from rerank.scorers.trained import load_reranker

Job = TypeVar("Job")
Arrays = list[np.ndarray]

RERANKED_PAIRS = 4000
"""Of one job. A cross-encoder reads them in about twenty seconds."""

_LINKER_FILE = "evidence.safetensors"


@dataclass(frozen=True)
class Models:
    """Where another process finds the scorers: in a trained model's folder, or else by the cross-encoder's name."""

    trained: Path | None
    cross_encoder: str

    def reader(self) -> Callable[[tuple[Slice, Pairs]], Arrays]:
        if self.trained:
            return partial(_read, load_reranker(self.trained, read_card(self.trained)).scorers, silent)
        return partial(_read, (load_cross_encoder(self.cross_encoder),), silent)


@dataclass(frozen=True)
class Schedule:
    """The means of one run. Its slices come without vectors, and `vectors` gives those that are needed."""

    vectors: Encoder
    engine: Engine
    journal: Journal
    progress: Progress

    def fit(self, slices: list[Slice], window: float) -> Linker:
        if saved := self.journal.find(_LINKER_FILE):
            return storage.load(saved)
        linker = Linker.fit([self._embedded(part) for part in bounded(slices)], window, self.progress)
        self.journal.keep(_LINKER_FILE, partial(storage.save, linker))
        return linker

    def predict(self, linker: Linker, slices: list[Slice]) -> list[ScoredPairs]:
        def scheduler(blocks: list[Block]) -> Iterator[tuple[int, Candidates]]:
            names = [_name("candidates", block.part, block.steps) for block in blocks]
            jobs = [partial(self._embedded_block, block) for block in blocks]
            for number, arrays in self._run(Worker(_comparer(linker), partial(_comparer, linker)), names, jobs):
                yield number, Candidates.of(arrays)

        return linker.predict(slices, self.progress, scheduler)

    def rerank(self, predictions: list[ScoredPairs], reranker: Reranker, models: Models) -> list[ScoredPairs]:
        shortlists = [shortlist(scored) for scored in predictions]
        asked = [
            (owner, scored.part, scored.pairs[at[start : start + RERANKED_PAIRS]])
            for owner, (scored, at) in enumerate(zip(predictions, shortlists, strict=True))
            for start in range(0, len(at), RERANKED_PAIRS)
        ]
        names = [_name("scores", part, pairs) for _, part, pairs in asked]
        jobs = [partial(self._embedded_pairs, part, pairs) for _, part, pairs in asked]
        worker = Worker(partial(_read, reranker.scorers, self.progress), models.reader)
        scores = [[np.zeros((0, len(reranker.scorers)))] for _ in predictions]
        for number, (found,) in sorted(self._run(worker, names, jobs), key=lambda result: result[0]):
            scores[asked[number][0]].append(found)
        return [
            blended(scored, at, np.concatenate(some), reranker.blend)
            for scored, at, some in zip(predictions, shortlists, scores, strict=True)
        ]

    def _run(
        self, worker: Worker[Job, Arrays], names: list[str], jobs: Sequence[Callable[[], Job]]
    ) -> Iterator[tuple[int, Arrays]]:
        """Yield each job's position and result. A job is made only when it is due, since it holds vectors."""
        kept = [self.journal.find(name) for name in names]
        for number, path in enumerate(kept):
            if path:
                with np.load(path) as file:
                    yield number, list(file.values())
        waiting = ((number, job()) for number, job in enumerate(jobs) if not kept[number])
        numbered = Worker(partial(_numbered, worker.here), partial(_numbered_elsewhere, worker.elsewhere))
        for number, arrays in self.engine(numbered, waiting):
            self.journal.keep(names[number], partial(_save, arrays))
            yield number, arrays

    def _embedded(self, part: Slice) -> Slice:
        solutions, problems = (
            replace(records, vectors=self.vectors.encode(records.texts.tolist()))
            for records in (part.solutions, part.problems)
        )
        return replace(part, solutions=solutions, problems=problems)

    def _embedded_block(self, block: Block) -> Block:
        return replace(block, part=self._embedded(block.part))

    def _embedded_pairs(self, part: Slice, pairs: Pairs) -> tuple[Slice, Pairs]:
        solutions = np.bincount(pairs.solutions, minlength=len(part.solutions)) > 0
        problems = np.bincount(pairs.problems, minlength=len(part.problems)) > 0
        return self._embedded(part.take(solutions, problems)), pairs.within(solutions, problems)


def _comparer(linker: Linker) -> Callable[[Block], Arrays]:
    return lambda block: linker.compare(block).arrays


def _read(scorers: tuple[Scorer, ...], progress: Progress, job: tuple[Slice, Pairs]) -> Arrays:
    return [np.array([scorer.score(*job, progress) for scorer in scorers]).reshape(-1, len(job[1])).T]


def _numbered(work: Callable[[Job], Arrays], job: tuple[int, Job]) -> tuple[int, Arrays]:
    return job[0], work(job[1])


def _numbered_elsewhere(load: Callable[[], Callable[[Job], Arrays]]) -> Callable[[tuple[int, Job]], tuple[int, Arrays]]:
    return partial(_numbered, load())


def _name(kind: str, part: Slice, pairs: Pairs) -> str:
    return f"{kind}-{digest(part.solutions.rows.tobytes(), part.problems.rows.tobytes(), pairs.keys.tobytes())}.npz"


def _save(arrays: Arrays, path: Path) -> None:
    """Through Python's own writing, since NumPy's does not say why it failed."""
    np.savez(content := io.BytesIO(), *arrays)
    path.write_bytes(content.getbuffer())
