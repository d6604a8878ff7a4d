"""Trains each model on train, stops it early on dev, and scores the pairs of dev and test."""

import copy
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn.functional import normalize

from index.progress import Progress, tracked
from index.tokens import Tokens
from recommender.research.events.cases import Case, joined
from recommender.research.events.settings import EventSettings, Model
from rerank.baselines.corefnet import CorefNet
from rerank.baselines.corefnet_log import Binary
from rerank.models.architectures import ARCHITECTURES
from rerank.models.networks import ThesisPrCdlm
from rerank.models.sequences import Sequencer
from rerank.training.loop import optimise
from rerank.training.sampling import WARMUP_STEPS, Balanced, Effort, new_network, upper_half_and_head

DEPTHS = (0.25, 0.5, 0.75, 1.0)
"""The layers at which triggers are compared. Low ones know the word, and high ones what is said of it."""


def read_pairs(network: ThesisPrCdlm, cases: Sequence[Case]) -> Tensor:
    """Return PR-CDLM's logits for the cases' pairs. Both mentions stand in one text, so each text is encoded once."""
    inputs = []
    for case in cases:
        whole, words = _encode(network.transformer, network.sequencer.tokens, case)
        mentions = _sums(words[-1], case.column("start"), case.column("end") + 1)
        features = torch.from_numpy(np.c_[case.same_lemma, _sentences_apart(case) > 0]).to(mentions)
        inputs.append((whole.expand(len(features), -1), mentions[case.first], mentions[case.second], features))
    return network.predict(*map(torch.cat, zip(*inputs, strict=True))).float()


@torch.no_grad()
def extended(case: Case, transformer: Any, tokens: Tokens) -> Case:
    """Add pair features: the similarity of triggers and of sentences in the frozen transformer, and their distance."""
    _, words = _encode(transformer, tokens, case)
    pair, starts, bounds = (case.first, case.second), case.column("start"), np.cumsum([0, *map(len, case.sentences)])
    alike = _cosines(_sums(words, starts, case.column("end") + 1))
    nearest = np.where(np.eye(len(starts), dtype=bool), -1, alike).max(axis=2)
    sentence, noun = case.column("sentence"), case.column("noun").astype(int)
    features = np.column_stack(
        [
            case.features,
            alike[:, *pair].T,
            (alike - (nearest[:, :, None] + nearest[:, None]) / 2)[:, *pair].T,
            _cosines(_sums(words[-1], bounds[sentence], bounds[sentence + 1]))[pair],
            _sentences_apart(case) == 0,
            *np.log1p([_sentences_apart(case), case.second - case.first, starts[case.second] - starts[case.first]]),
            noun[case.first] + noun[case.second],
        ]
    )
    return replace(case, features=features.astype(np.float32))


def _sentences_apart(case: Case) -> np.ndarray:
    sentence = case.column("sentence")
    return sentence[case.second] - sentence[case.first]


def _encode(transformer: Any, tokens: Tokens, case: Case) -> tuple[Tensor, Tensor]:
    """Return the state of [CLS], and at each depth the sum of each word's states. A long text is read in chunks."""
    words = [word.ids for word in tokens.encode([*chain.from_iterable(case.sentences)], special=False)]
    pieces, room, stretches = [*chain.from_iterable(words)], tokens.limit - 2, []
    for start in range(0, max(len(pieces), 1), room):
        ids = torch.tensor([[tokens.cls_id, *pieces[start : start + room], tokens.sep_id]], device=transformer.device)
        layers = transformer(input_ids=ids, output_hidden_states=True).hidden_states
        stretches.append(torch.cat([layers[round(depth * (len(layers) - 1))] for depth in DEPTHS]))
    bounds = np.cumsum([0, *map(len, words)])
    return stretches[0][-1, 0], _sums(torch.cat([each[:, 1:-1] for each in stretches], dim=1), bounds[:-1], bounds[1:])


def _sums(states: Tensor, starts: np.ndarray, stops: np.ndarray) -> Tensor:
    positions = np.arange(states.shape[-2])
    return torch.from_numpy((starts[:, None] <= positions) & (positions < stops[:, None])).to(states) @ states


def _cosines(vectors: Tensor) -> np.ndarray:
    unit = normalize(vectors, dim=-1)
    return (unit @ unit.mT).cpu().numpy()


PATIENCE = 5
"""Epochs without a better score on dev. An epoch is a few dozen steps, so one says little."""

Parts = Sequence[Sequence[Case]]
"""Train, dev and test."""


@dataclass(frozen=True)
class EventRun:
    dev: np.ndarray
    test: np.ndarray
    """For each pair, the probability that it corefers."""
    effort: Effort | None = None


@dataclass(frozen=True)
class EventExperiment:
    parts: Parts
    transformer: Any
    sequencer: Sequencer
    settings: EventSettings
    progress: Progress

    def run(self, model: Model) -> EventRun:
        parts = self._extended if model.extended else self.parts
        if model.kind == "regression":
            return _regression(parts)
        objective = self._pr_cdlm(parts) if model.kind == "pr-cdlm" else self._corefnet(model, parts)
        with tempfile.TemporaryDirectory() as checkpoint_dir:
            limits = 60 * self.settings.max_minutes, self.settings.seed
            state = optimise(
                objective, *limits, Path(checkpoint_dir) / "run.step", self.progress, WARMUP_STEPS, PATIENCE
            )
        dev, test = (expit(objective.predict(cases)[0]) for cases in parts[1:])
        return EventRun(dev, test, Effort.of(objective, state))

    def _corefnet(self, model: Model, parts: Parts) -> Binary:
        train, dev, _ = parts
        with torch.random.fork_rng([]):
            torch.manual_seed(self.settings.seed)
            network = CorefNet(self.transformer, self.sequencer.tokens, train[0].features.shape[1], model.switches)
        network.to(self.transformer.device).adopt([each.event for case in train for each in case.triggers])

        def read(cases: Sequence[Case]) -> Tensor:
            return network([each.event for case in cases for each in case.triggers], *joined(cases), _features(cases))

        return Binary(model.title, network, _answered(read), train, dev, self.settings.epochs)

    def _pr_cdlm(self, parts: Parts) -> Binary:
        """Return PR-CDLM's training objective, with the rates and the epochs that it has in the thesis's study."""
        network = new_network(
            ARCHITECTURES["pr-cdlm"], copy.deepcopy(self.transformer), self.sequencer, self.settings.seed
        )
        read, epochs = _answered(partial(read_pairs, network)), min(Balanced.epochs, self.settings.epochs)
        groups = upper_half_and_head(network, Balanced.rate, Balanced.head_rate)
        return Binary("PR-CDLM", network, read, parts[0], parts[1], epochs, Balanced.batch_size, groups)

    @cached_property
    def _extended(self) -> Parts:
        tokens, progress = self.sequencer.tokens, self.progress
        return [
            [extended(c, self.transformer, tokens) for c in tracked(part, "encode", progress)] for part in self.parts
        ]


def _regression(parts: Parts) -> EventRun:
    train, dev, test = map(_features, parts)
    fitted = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(train, _right(parts[0]))
    return EventRun(fitted.predict_proba(dev)[:, 1], fitted.predict_proba(test)[:, 1])


def _answered(read: Callable[[Sequence[Case]], Tensor]) -> Callable[[Sequence[Case]], tuple[Tensor, np.ndarray]]:
    return lambda cases: (read(cases), _right(cases))


def _features(cases: Sequence[Case]) -> np.ndarray:
    return np.concatenate([case.features for case in cases])


def _right(cases: Sequence[Case]) -> np.ndarray:
    return np.concatenate([case.right for case in cases])
