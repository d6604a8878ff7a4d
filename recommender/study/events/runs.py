"""A model learns from train, stops by dev, and scores the pairs of dev and test."""

import copy
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from index.progress import Progress, tracked
from recommender.study.events.cases import Case, joined
from recommender.study.events.context import extended, read_pairs
from recommender.study.events.lineup import Model, Settings
from rerank.scorers.architectures import DESIGNS
from rerank.scorers.corefnet import CorefNet
from rerank.scorers.sequences import Sequencer
from rerank.training.binary import Binary
from rerank.training.drills import WARMUP_STEPS, Effort, new_network
from rerank.training.loop import optimise
from rerank.training.objectives import upper_half_and_head
from rerank.training.pairwise import Balanced

PATIENCE = 5
"""Epochs without a better score on dev. An epoch is a few dozen steps, so one says little."""

Parts = Sequence[Sequence[Case]]
"""Train, dev and test."""


@dataclass(frozen=True)
class Run:
    dev: np.ndarray
    test: np.ndarray
    """For each pair, the probability that it corefers."""
    effort: Effort | None = None


@dataclass(frozen=True)
class Bench:
    parts: Parts
    transformer: Any
    sequencer: Sequencer
    settings: Settings
    progress: Progress

    def run(self, model: Model) -> Run:
        parts = self._extended if model.extended else self.parts
        if model.kind == "regression":
            return _regression(parts)
        objective = self._pr_cdlm(parts) if model.kind == "pr-cdlm" else self._corefnet(model, parts)
        with tempfile.TemporaryDirectory() as workshop:
            limits = 60 * self.settings.max_minutes, self.settings.seed
            state = optimise(objective, *limits, Path(workshop) / "run.step", self.progress, WARMUP_STEPS, PATIENCE)
        dev, test = (expit(objective.judge(cases)[0]) for cases in parts[1:])
        return Run(dev, test, Effort.of(objective, state))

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
        """It learns at the rates, and for the epochs, that it has in the thesis's study."""
        network = new_network(DESIGNS["pr-cdlm"], copy.deepcopy(self.transformer), self.sequencer, self.settings.seed)
        read, epochs = _answered(partial(read_pairs, network)), min(Balanced.epochs, self.settings.epochs)
        groups = upper_half_and_head(network, Balanced.rate, Balanced.head_rate)
        return Binary("PR-CDLM", network, read, parts[0], parts[1], epochs, Balanced.batch_size, groups)

    @cached_property
    def _extended(self) -> Parts:
        tokens, progress = self.sequencer.tokens, self.progress
        return [
            [extended(c, self.transformer, tokens) for c in tracked(part, "encode", progress)] for part in self.parts
        ]


def _regression(parts: Parts) -> Run:
    train, dev, test = map(_features, parts)
    fitted = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(train, _right(parts[0]))
    return Run(fitted.predict_proba(dev)[:, 1], fitted.predict_proba(test)[:, 1])


def _answered(read: Callable[[Sequence[Case]], Tensor]) -> Callable[[Sequence[Case]], tuple[Tensor, np.ndarray]]:
    return lambda cases: (read(cases), _right(cases))


def _features(cases: Sequence[Case]) -> np.ndarray:
    return np.concatenate([case.features for case in cases])


def _right(cases: Sequence[Case]) -> np.ndarray:
    return np.concatenate([case.right for case in cases])
