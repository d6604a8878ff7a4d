"""Reads the corpus, runs each model, chooses its linkage and threshold on dev, and evaluates its chains on test."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from index.devices import Device, on_gpu, using
from index.models import locate
from index.progress import Progress, silent
from recommender.errors import InputError
from recommender.research import ecb
from recommender.research.clustering import Linkage, agglomerate
from recommender.research.events.cases import CorpusPart
from recommender.research.events.runs import EventExperiment, EventRun
from recommender.research.events.settings import MODELS, EventSettings
from rerank.metrics import Coreference, coreference
from rerank.models.networks import load_transformer, sequencer_of
from rerank.training.sampling import Effort

logger = logging.getLogger(__name__)

THRESHOLDS = tuple(step / 40 for step in range(39, 0, -1))
"""From high to low, so that a tie goes to fewer links."""
RESAMPLES = 500


@dataclass(frozen=True)
class ResultRow:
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
class Evaluator:
    dev: CorpusPart
    test: CorpusPart
    baseline: np.ndarray
    """The chains of test that the others are compared with."""

    def evaluate(
        self, name: str, title: str, run: EventRun, linkages: Sequence[Linkage], thresholds: Sequence[float]
    ) -> ResultRow:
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
        return ResultRow(name, title, linkage, threshold, tried[best], scores, low, high, run.effort)

    def _gain(self, chains: np.ndarray) -> list[float]:
        return np.quantile(self._resampled(chains) - self._resampled_baseline, [0.025, 0.975]).tolist()

    @cached_property
    def _resampled_baseline(self) -> np.ndarray:
        return self._resampled(self.baseline)

    def _resampled(self, chains: np.ndarray) -> np.ndarray:
        """Return CoNLL F1 on bootstrap samples of the test documents, which are the same for any `chains`.

        A document that is drawn again has chains of its own.
        """
        rng, scores = np.random.default_rng(0), []
        mentions = np.split(np.arange(len(chains)), np.flatnonzero(np.diff(self.test.documents)) + 1)
        for _ in range(RESAMPLES):
            drawn = [mentions[document] for document in rng.integers(len(mentions), size=len(mentions))]
            at, apart = np.concatenate(drawn), len(chains) * np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
            scores.append(coreference(self.test.chains[at] + apart, chains[at] + apart).conll)
        return np.array(scores)


def study_events(
    folder: Path, settings: EventSettings, progress: Progress = silent, device: Device = "auto"
) -> list[ResultRow]:
    """Run the study, and return a row for each of the two baselines and each model of the settings.

    Raises:
        InputError: The corpus is malformed, or has nothing to learn from.
        ModelError: The base cannot be found, or does not suit.
    """
    train, dev, test = (_read(folder, name) for name in get_args(ecb.Part))
    lemma = EventRun(dev.same_lemma, test.same_lemma)
    evaluator = Evaluator(dev, test, test.graph(lemma.test).cut(1))
    rows = [
        evaluator.evaluate("no-links", "No links", EventRun(0 * lemma.dev, 0 * lemma.test), ["single"], [1]),
        evaluator.evaluate("same-lemma", "Same lemma", lemma, ["single"], [1]),
    ]
    with using(device):
        transformer, tokenizer = load_transformer(locate(settings.base))
        transformer.to("cuda" if on_gpu() else "cpu")
        experiment = EventExperiment(
            (train.cases, dev.cases, test.cases), transformer, sequencer_of(tokenizer), settings, progress
        )
        chosen = [(name, model) for name, model in MODELS.items() if name in settings.models]
        for number, (name, model) in enumerate(chosen, 1):
            logger.info("Run %d of %d: %s.", number, len(chosen), model.title)
            rows.append(evaluator.evaluate(name, model.title, experiment.run(model), model.linkages, THRESHOLDS))
    return rows


def as_table(rows: list[ResultRow]) -> pd.DataFrame:
    return pd.json_normalize(list(map(asdict, rows)), sep="_").drop(columns="effort").round(4)


def _read(folder: Path, name: ecb.Part) -> CorpusPart:
    documents = ecb.read_ecb(folder, name)
    chains = [(len({mention.chain for mention in each.events}), len(each.events)) for each in documents]
    if not (any(distinct < mentions for distinct, mentions in chains) and any(distinct > 1 for distinct, _ in chains)):
        raise InputError(
            "The {name} part of {folder} has too few events. It needs a document in which two mentions corefer, and "
            "one in which two do not.",
            name=name,
            folder=folder,
        )
    return CorpusPart.of(documents)
