"""Builds chains from a run's scores as dev advises, and marks them on test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recommender.study.events.cases import Part
from recommender.study.events.runs import Run
from rerank.clustering import Linkage, agglomerate
from rerank.metrics import Coreference, coreference
from rerank.training.drills import Effort

THRESHOLDS = tuple(step / 40 for step in range(39, 0, -1))
"""From high to low, so that a tie goes to fewer links."""
RESAMPLES = 500


@dataclass(frozen=True)
class Row:
    model: str
    title: str
    linkage: Linkage
    threshold: float
    dev_conll: float
    test: Coreference
    gain_low: float
    gain_high: float
    """The 95% interval of its CoNLL F1 less that of the same lemma, over resampled test documents."""
    effort: Effort | None


@dataclass(frozen=True)
class Marker:
    dev: Part
    test: Part
    baseline: np.ndarray
    """The chains of test that the others are compared with."""

    def mark(self, name: str, title: str, run: Run, linkages: Sequence[Linkage], thresholds: Sequence[float]) -> Row:
        merges = {linkage: agglomerate(self.dev.graph(run.dev), linkage) for linkage in linkages}
        tried = {
            (linkage, threshold): coreference(self.dev.chains, graph.cut(threshold)).conll
            for linkage, graph in merges.items()
            for threshold in thresholds
        }
        linkage, threshold = best = max(tried, key=tried.__getitem__)
        chains = agglomerate(self.test.graph(run.test), linkage).cut(threshold)
        scores = coreference(self.test.chains, chains, self.test.documents)
        low, high = self._gain(chains)
        return Row(name, title, linkage, threshold, tried[best], scores, low, high, run.effort)

    def _gain(self, chains: np.ndarray) -> list[float]:
        return np.quantile(self._resampled(chains) - self._resampled_baseline, [0.025, 0.975]).tolist()

    @cached_property
    def _resampled_baseline(self) -> np.ndarray:
        return self._resampled(self.baseline)

    def _resampled(self, chains: np.ndarray) -> np.ndarray:
        """CoNLL F1 on draws of documents, the same for any chains. One that is drawn again has chains of its own."""
        rng, scores = np.random.default_rng(0), []
        mentions = np.split(np.arange(len(chains)), np.flatnonzero(np.diff(self.test.documents)) + 1)
        for _ in range(RESAMPLES):
            drawn = [mentions[document] for document in rng.integers(len(mentions), size=len(mentions))]
            at, apart = np.concatenate(drawn), len(chains) * np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
            scores.append(coreference(self.test.chains[at] + apart, chains[at] + apart).conll)
        return np.array(scores)
