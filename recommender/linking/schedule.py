"""Fits on a sample and judges chunk by chunk, on any engine. What the journal holds is not done again."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from index.encoders import Encoder
from index.progress import Progress, silent
from recommender.linking.chunks import Chunk, cut, spread
from recommender.linking.engines import Engine, Worker
from recommender.linking.journal import Journal, digest
from recommender.linking.proposals import Names, leaders
from recommender.linking.rerankers import Plan
from recommender.linking.stopwatch import Stopwatch
from rerank.apply import Judgement, apply
from rerank.blending import Blend
from rerank.evidence import storage
from rerank.evidence.model import EvidenceModel
from rerank.evidence.place import Traffic
from rerank.fit import fit
from rerank.records import Slice
from rerank.reranking import Reranker
from rerank.sampling import bounded
from rerank.scorers.folder import read_card
from rerank.scorers.pretrained import load_cross_encoder
from rerank.scorers.trained import load_reranker

MAX_TENANTS = 100
"""Each tenant adds to the fit's time and the model's size. Beyond this many, the others are judged as the whole is."""

_EVIDENCE_FILE = "evidence.safetensors"


@dataclass(frozen=True)
class Task:
    """A chunk with all that it takes to judge it in another process."""

    number: int
    part: Slice
    own: slice
    names: Names


@dataclass(frozen=True)
class Judge:
    """Takes a task to the `leaders` of its own solutions."""

    evidence: EvidenceModel
    reranker: Reranker | None
    applied: dict[int, Judgement] = field(default_factory=dict)
    """The tasks that were applied already, to choose the reranker."""
    timed: Stopwatch = field(default_factory=Stopwatch)
    progress: Progress = silent

    def __call__(self, task: Task) -> tuple[int, pd.DataFrame]:
        judgement = self.applied.pop(task.number, None) or apply(self.evidence, task.part)
        if self.reranker:
            with self.timed("rerank"):
                judgement = self.reranker.rerank(judgement, self.progress)
        with self.timed("explain"):
            return task.number, leaders(judgement, task.names, self.evidence.space.lexicon, task.own)


@dataclass(frozen=True)
class Models:
    """Where another process finds the reranker: in a trained model's folder, or else by the cross-encoder's name."""

    trained: Path | None
    cross_encoder: str

    def judge(self, evidence: EvidenceModel, blend: Blend | None) -> Judge:
        if blend is None:
            return Judge(evidence, None)
        if self.trained:
            return Judge(evidence, load_reranker(self.trained, read_card(self.trained)))
        return Judge(evidence, Reranker((load_cross_encoder(self.cross_encoder),), blend))


@dataclass(frozen=True)
class Schedule:
    """The means of one run. Its slices come without vectors, and `vectors` gives those that are needed."""

    vectors: Encoder
    engine: Engine
    journal: Journal
    timed: Stopwatch
    progress: Progress

    def fit(self, slices: list[Slice], window: float) -> EvidenceModel:
        if saved := self.journal.find(_EVIDENCE_FILE):
            return storage.load(saved)
        largest = sorted(slices, key=lambda part: -len(part.solutions))[:MAX_TENANTS]
        taught = {part.tenant: part for part in sorted(largest, key=lambda part: part.tenant)}
        sample = [self._embedded(part) for part in bounded(list(taught.values()), window)]
        evidence = fit(sample, window, progress=self.progress)
        traffic = {tenant: Traffic.of(part.solutions.paths) for tenant, part in taught.items()}
        sites = {tenant: replace(site, traffic=traffic[tenant]) for tenant, site in evidence.sites.items()}
        evidence = replace(evidence, sites=sites)
        self.journal.keep(_EVIDENCE_FILE, partial(storage.save, evidence))
        return evidence

    def judge(
        self, slices: list[Slice], evidence: EvidenceModel, plan: Plan, models: Models, name: Callable[[Slice], Names]
    ) -> list[pd.DataFrame]:
        """The `leaders` of each chunk, in order."""
        chunks = [chunk for part in slices for chunk in cut(part, evidence.window)]
        self.progress("apply", 0, len(chunks))
        applied = {number: apply(evidence, self._embedded(chunks[number].take()[0])) for number in spread(chunks)}
        with self.timed("rerank"):
            reranker = plan.choose(list(applied.values()), self.progress)
        blend = reranker.blend if reranker else None
        files = [f"leaders-{digest(blend)}-{number}.parquet" for number in range(len(chunks))]
        found = {number: pd.read_parquet(path) for number, path in enumerate(map(self.journal.find, files)) if path}

        here = Judge(evidence, reranker, applied, self.timed, self.progress)
        tasks = (self._task(number, chunk, name) for number, chunk in enumerate(chunks) if number not in found)
        for number, frame in self.engine(Worker(here, partial(models.judge, evidence, blend)), tasks):
            self.journal.keep(files[number], frame.to_parquet)
            found[number] = frame
            self.progress("apply", len(found), len(chunks))
        return [found[number] for number in range(len(chunks))]

    def _task(self, number: int, chunk: Chunk, name: Callable[[Slice], Names]) -> Task:
        part, own = chunk.take()
        return Task(number, self._embedded(part), own, name(part))

    def _embedded(self, part: Slice) -> Slice:
        solutions, problems = (
            replace(records, vectors=self.vectors.encode(records.texts.tolist()))
            for records in (part.solutions, part.problems)
        )
        return replace(part, solutions=solutions, problems=problems)
