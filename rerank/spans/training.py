"""Trains a span model, from nothing or from another one."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from index.progress import Progress, silent, tracked
from rerank.spans.decoding import THRESHOLDS, Odds, candidates, decide
from rerank.spans.documents import Document, Links, kinds_of
from rerank.spans.losses import Truth, joint_loss
from rerank.spans.model import Card, SpanModel, cased
from rerank.spans.network import SpanNetwork
from rerank.spans.recipe import Recipe
from rerank.spans.scores import score
from rerank.spans.vectors import Embedder, Words
from rerank.spans.windows import WINDOW, Window, windows
from rerank.training.loop import optimise

LEARNING_RATE = 2e-3
"""Twice the published rate, since it falls to zero over far fewer steps."""
CHECKS = 5
"""How often dev is scored. It is too noisy to stop on, so the best weights are taken at the end."""


@dataclass(frozen=True)
class _Embedded:
    """A document whose vectors are computed once, for all epochs."""

    links: Links
    windows: list[tuple[Window, Words]]


def train_spans(
    train: Sequence[Document],
    dev: Sequence[Document],
    embedder: Embedder,
    recipe: Recipe,
    start: SpanModel | None = None,
    progress: Progress = silent,
) -> SpanModel:
    """Dev chooses the weights and the threshold."""
    seen = [document.seen_as(recipe.setting, recipe.task) for document in (*train, *dev)]
    kinds = kinds_of(seen[: len(train)])
    lowercase = all(cased(document.sentences, True) == document.sentences for document in train)
    torch.manual_seed(recipe.seed)
    network = SpanNetwork(embedder.width, kinds)
    if start:
        start.check(embedder)
        transfer(start.network, network)

    embedded = [_embed(document, embedder, lowercase) for document in tracked(seen, "Embedding", progress)]
    objective = _Joint(network.to(embedder.device), embedded[: len(train)], embedded[len(train) :], recipe.steps)
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = Path(scratch, "checkpoint")
        state = optimise(objective, 60 * recipe.max_minutes, recipe.seed, checkpoint, progress, patience=CHECKS)
    dev_f1, threshold = objective.tune()
    card = Card(
        setting=recipe.setting,
        task=recipe.task,
        kinds=kinds,
        encoder=embedder.name,
        encoder_checksum=embedder.checksum,
        width=embedder.width,
        lowercase=lowercase,
        threshold=threshold,
        transferred=start is not None,
        seed=recipe.seed,
        steps=state.step,
        cut_short=state.cut_short,
        documents=len(train),
        links=sum(len(document.links) for document in seen[: len(train)]),
        dev_f1=dev_f1,
    )
    return SpanModel(card, network)


def transfer(source: SpanNetwork, target: SpanNetwork) -> None:
    """Copy every weight that both have. The outputs for bridging are matched by the names of their types."""
    given, own = source.state_dict(), target.state_dict()
    shared = [kind for kind in target.types if kind in source.types]
    for name in given.keys() & own.keys():
        if name.startswith("bridging.scorer.last."):
            for kind in shared:
                own[name][target.types.index(kind)] = given[name][source.types.index(kind)]
        else:
            own[name].copy_(given[name])


def _embed(document: Document, embedder: Embedder, lowercase: bool) -> _Embedded:
    parts = windows(cased(document.sentences, lowercase))
    return _Embedded(document.links, [(window, embedder.embed(window.sentences)) for window in parts])


class _Joint:
    """The `Objective`. A step reads one window, and an epoch of the loop is as many passes as lie between checks."""

    name = "Training"
    batch_size = 1

    def __init__(self, network: SpanNetwork, train: list[_Embedded], dev: list[_Embedded], steps: int) -> None:
        self.network, self._dev, self._device = network, dev, network.widths.device
        self._lessons = [
            (words, window.repeated, Truth.of(document.links, window, network.types, self._device))
            for document in train
            for window, words in document.windows
        ]
        self.size = len(self._lessons) * math.ceil(steps / CHECKS / len(self._lessons))
        self.epochs = math.ceil(steps / self.size)

    def parameter_groups(self) -> list[dict]:
        return [{"params": list(self.network.parameters()), "lr": LEARNING_RATE}]

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor:
        words, repeated, truth = self._lessons[examples[0] % len(self._lessons)]
        with torch.autocast(self._device.type, enabled=False):  # So small a network gains nothing from it.
            return joint_loss(self.network.train()(words, repeated), truth) / WINDOW

    def validate(self) -> float:
        return self.tune()[0]

    @torch.no_grad()
    def tune(self) -> tuple[float, float]:
        """The best overall relation F1 on dev, and its threshold."""
        self.network.eval()
        true, odds = [document.links for document in self._dev], [self._weigh(document) for document in self._dev]
        return max((score(true, [decide(each, at) for each in odds]).overall.relation.f1, at) for at in THRESHOLDS)

    def _weigh(self, document: _Embedded) -> Odds:
        odds: Odds = {}
        for window, words in document.windows:
            odds |= candidates(self.network(words, window.repeated), self.network.types, window.offset)
        return odds
