"""One run of the grid: a model learns from train and scores the pairs of dev and test. The scores are kept."""

import hashlib
import json
import shutil
import tempfile
import zipfile
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from index.devices import on_gpu
from index.models import locate
from index.progress import Progress
from index.runtime import Network
from recommender.linking import rerankers
from recommender.research.thesis.corpus import DEV, TRAIN, StudyLog
from recommender.research.thesis.grid import OURS, Ablation, Setup, ThesisSettings
from rerank.linkage.linker import Linker
from rerank.linkage.scored import ScoredPairs
from rerank.models import Scorer
from rerank.models.architectures import ARCHITECTURES, Architecture
from rerank.models.networks import load_transformer, sequencer_of
from rerank.models.scorers import OnnxPairReader, export_reader
from rerank.records import Pairs, Slice
from rerank.training.sampling import Effort, SampledPairs, new_network, train_in_stages

VERSION = 2
"""Raised whenever a run is made differently, so that kept ones are made again."""
BLOCK = 20_000
"""Pairs that are held as tokens at a time."""
WORTH_CONVERTING = 10**7
"""Parameters. A smaller network reads its pairs in less time than int8 takes to make."""

_READ = ["tenant_id", "record_id", "datetime", "type", "text", "funcloc", "funcloc_path", "shift_id", "skipped"]


@dataclass(frozen=True)
class ThesisRun:
    """For each pair that was scored, the rows of its records and the probability of a link."""

    solutions: np.ndarray
    problems: np.ndarray
    scores: np.ndarray
    effort: Effort | None = None

    @classmethod
    def join(cls, scored: list[tuple[Slice, Pairs, np.ndarray]], effort: Effort | None = None) -> Self:
        columns = zip(*((*part.rows(pairs), scores) for part, pairs, scores in scored), strict=True)
        solutions, problems, scores = map(np.concatenate, columns)
        return cls(solutions, problems, scores, effort)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Load a saved run, or return None if it is missing or damaged."""
        try:
            with np.load(path) as kept:
                effort = json.loads(str(kept["effort"]))
                return cls(kept["solutions"], kept["problems"], kept["scores"], Effort(**effort) if effort else None)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def save(self, path: Path) -> None:
        effort = json.dumps(asdict(self.effort) if self.effort else None)
        with path.with_suffix(".draft").open("wb") as file:
            np.savez(file, solutions=self.solutions, problems=self.problems, scores=self.scores, effort=effort)
        path.with_suffix(".draft").replace(path)


@dataclass(frozen=True)
class Experiment:
    """Makes the runs on one variant of a log."""

    corpus: StudyLog
    settings: ThesisSettings
    folder: Path
    progress: Progress

    def kept(self, setup: Setup) -> ThesisRun | None:
        return ThesisRun.load(self._path(setup))

    def run(self, setup: Setup) -> ThesisRun:
        """Train and score one set-up, and save the run. An interrupted training resumes from its checkpoint."""
        checkpoint_dir = self._path(setup).with_suffix("")
        checkpoint_dir.mkdir(parents=True, exist_ok=True)
        run = self._ours(setup.ablation) if setup.architecture == OURS else self._theirs(setup, checkpoint_dir)
        run.save(self._path(setup))
        shutil.rmtree(checkpoint_dir)
        return run

    @cached_property
    def questions(self) -> list[Pairs]:
        """For each tenant, the pairs that the thesis's models score."""
        if limit := self.settings.candidates:
            return [each.pairs[self._asked(each) & (each.ranks < limit)] for each in self._predictions]
        return [_in_window(part, self._open(part), self.settings.window) for part in self.corpus.slices()]

    def _ours(self, ablation: Ablation) -> ThesisRun:
        predictions = self._predictions if ablation == "none" else self._predict(ablation)
        if reranker := rerankers.choose("auto"):
            predictions, _ = reranker.rerank(predictions, self.progress)
        best = [self._asked(each) & (each.ranks == 0) for each in predictions]
        return ThesisRun.join(
            [(each.part, each.pairs[at], each.probabilities[at]) for each, at in zip(predictions, best, strict=True)]
        )

    def _theirs(self, setup: Setup, checkpoint_dir: Path) -> ThesisRun:
        kind, settings = ARCHITECTURES[setup.architecture], self.settings
        transformer, tokenizer = load_transformer(locate(settings.base), attn_implementation="eager")
        network = new_network(kind, transformer, sequencer_of(tokenizer), settings.seed)
        shown = self.corpus.slices(setup.context, setup.ablation)
        samples = (self._samples(shown, TRAIN), self._samples(shown, DEV))
        effort = train_in_stages(
            kind, network, samples, 60 * settings.max_minutes, settings.seed, checkpoint_dir, self.progress
        )
        with tempfile.TemporaryDirectory(dir=checkpoint_dir, ignore_cleanup_errors=True) as export:
            scorer = _fastest(kind, network, Path(export))
            asked = zip(shown, self.questions, strict=True)
            return ThesisRun.join([(part, pairs, self._scores(scorer, part, pairs)) for part, pairs in asked], effort)

    def _scores(self, scorer: Scorer, part: Slice, pairs: Pairs) -> np.ndarray:
        blocks = (pairs[start : start + BLOCK] for start in range(0, len(pairs), BLOCK))
        return expit(np.concatenate([np.zeros(0), *(scorer.score(part, block, self.progress) for block in blocks)]))

    def _samples(self, shown: list[Slice], name: str) -> list[SampledPairs]:
        """Draw each tenant's training pairs from the part `name` alone, by the true times whatever the model sees."""
        rng, parts, samples = np.random.default_rng(self.settings.seed), self.corpus.parts, []
        for whole, seen in zip(self.corpus.slices(), shown, strict=True):
            chosen = parts[whole.solutions.rows] == name, parts[whole.problems.rows] == name
            part = whole.take(*chosen)
            sampled = SampledPairs.draw(part, part.known, np.flatnonzero(part.open), self.settings.window, rng)
            samples.append(replace(sampled, part=seen.take(*chosen)))
        return samples

    @cached_property
    def _predictions(self) -> list[ScoredPairs]:
        return self._predict("none")

    def _predict(self, ablation: Ablation) -> list[ScoredPairs]:
        """Fit our linker with only train's links known, and return each tenant's scored pairs."""
        slices = [
            replace(part, known=part.known[~self._open(part)[part.known.solutions]])
            for part in self.corpus.slices(ablation=ablation)
        ]
        return Linker.fit(slices, self.settings.window, self.progress).predict(slices)

    def _open(self, part: Slice) -> np.ndarray:
        return self.corpus.parts[part.solutions.rows] != TRAIN

    def _asked(self, scored: ScoredPairs) -> np.ndarray:
        return self._open(scored.part)[scored.pairs.solutions]

    def _path(self, setup: Setup) -> Path:
        settings = self.settings
        shaping = (settings.encoder, settings.window) if setup.architecture == OURS else astuple(settings)
        digest = hashlib.sha256(repr((VERSION, self._content, shaping)).encode()).hexdigest()[:16]
        return self.folder / f"{'_'.join(astuple(setup))}_{digest}.npz"

    @cached_property
    def _content(self) -> str:
        table = self.corpus.records[_READ].assign(chain=self.corpus.labels.groups)
        return hashlib.sha256(pd.util.hash_pandas_object(table).to_numpy().tobytes()).hexdigest()


def _in_window(part: Slice, asking: np.ndarray, window: float) -> Pairs:
    windows = part.windows(window)
    counts = np.where(asking, windows.stop - windows.start, 0)
    solutions = np.repeat(np.arange(len(counts)), counts)
    return Pairs(solutions, np.arange(len(solutions)) + (windows.start - np.cumsum(counts) + counts)[solutions])


def _fastest(kind: Architecture, network: Any, folder: Path) -> Scorer:
    if not kind.int8 or on_gpu() or network.transformer.num_parameters() < WORTH_CONVERTING:
        return network
    export_reader(network, folder)
    return OnnxPairReader(Network.load(folder))
