"""Lets scorers read the doubtful pairs, and weighs their scores beside the other evidence."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from index.errors import ModelError
from index.progress import Progress, silent
from rerank.linkage.linker import MIN_SOLUTIONS
from rerank.linkage.scored import ScoredPairs
from rerank.models import Scorer
from rerank.models.architectures import Context
from rerank.models.shortlist import FEATURES, NARROW, WIDE, Shortlist, doubtful, unsettled
from rerank.records import Slice

logger = logging.getLogger(__name__)

FIRST_TOKENS, TOKENS_PER_SOLUTION, MAX_TOKENS = 6000, 28, 250_000
"""What a run with a budget may read. On two cores that takes less time than the rest of the run.

It gets the share of `MAX_TOKENS` that its solutions are doubtful, since no more than that share can be mended.
"""
FIRST_WITH_BLEND = 1000
"""In the place of `FIRST_TOKENS`, most of which serve to calibrate the scores."""
MIN_PAIRS = 40
"""With fewer doubtful pairs, nothing tells what a score is worth."""
USUAL_LEAD, LEAD_SPREAD = 0.25, 0.2
"""The prior on how far a link's score lies above another candidate's, in standard deviations."""
RIDGE = 0.5
"""Keeps a feature that hardly varies among these pairs from a weight that would not hold for the next shift's."""

Asked = list[tuple[Slice, Shortlist]]
Scoring = Callable[[Asked], list[np.ndarray]]
"""Has the scorers read each shortlist, in any process, and returns its scores as (pairs, scores)."""


@dataclass(frozen=True)
class Blend:
    """Turns scores into a log-ratio. Scorers know part of what the linker does, so the other terms take that out."""

    scores: tuple[float, ...]
    text: float = 0.0
    """The weight of the linker's text evidence."""
    bias: float = 0.0
    features: tuple[float, ...] = ()
    """Those of `FEATURES`, if there are any."""

    def log_ratios(self, scores: np.ndarray, text: np.ndarray, features: np.ndarray) -> np.ndarray:
        told = features[:, : len(self.features)] @ np.array(self.features)
        return scores @ np.array(self.scores) + self.text * text + told + self.bias


def self_calibrated(scores: np.ndarray, features: np.ndarray, probabilities: np.ndarray) -> Blend:
    """Return the weights that scores earn on doubtful pairs without any label.

    Only what the linker's own features do not explain counts. If that is news, it is higher on links, and so rises
    with the linker's probability. Its slope estimates a link's lead, which is the weight of a normal score.
    """
    known = np.c_[features, np.ones(len(features))]
    ridge = np.diag([1e9 if name == "probability" else RIDGE for name in FEATURES] + [0])
    observed = np.c_[scores, probabilities]
    explained = np.linalg.solve(known.T @ known + ridge, known.T @ observed)
    unexplained = observed - known @ explained
    spreads, chances = unexplained[:, :-1].std(axis=0).clip(1e-3), unexplained[:, -1]
    leads = chances @ (unexplained[:, :-1] / spreads) + USUAL_LEAD / LEAD_SPREAD**2
    weights = (leads / (chances @ chances + 1 / LEAD_SPREAD**2)).clip(0) / spreads
    *told, bias = (-explained[:, :-1] @ weights).tolist()
    return Blend(tuple(weights.tolist()), bias=bias, features=tuple(told))


@dataclass(frozen=True)
class Reranker:
    load: Callable[[], tuple[Scorer, ...]]
    """Is called once there is something to read, and in each process that reads."""
    blend: Blend | None = None
    """Without one, the scores calibrate themselves on the pairs that they are given."""
    context: Context = "none"
    budgeted: bool = False
    max_tokens: float = MAX_TOKENS
    """Of the budget. A run that comes in chunks gives each its share."""

    @cached_property
    def scorers(self) -> tuple[Scorer, ...]:
        return self.load()

    def rerank(
        self,
        predictions: Sequence[ScoredPairs],
        progress: Progress = silent,
        fresh: Sequence[np.ndarray] | None = None,
        scoring: Scoring | None = None,
    ) -> tuple[list[ScoredPairs], Blend | None]:
        """Score the doubtful pairs and decode again. Return the predictions, and the blend if there was any to use.

        Solutions outside the masks `fresh` keep their earlier scores.
        """
        positions = self._doubtful(predictions, fresh or [each.part.open for each in predictions])
        if sum(map(len, positions)) < (1 if self.blend else MIN_PAIRS):
            return list(predictions), self.blend
        try:
            scorers = self.scorers
        except ModelError as error:
            if not self.budgeted:
                raise
            logger.warning("Reranking skipped. %s", error)  # Nobody has asked for it, and linking can do without.
            return list(predictions), self.blend
        read = {n: (each, at) for n, (each, at) in enumerate(zip(predictions, positions, strict=True)) if len(at)}
        asked = [(scored.part, Shortlist.at(scored, at)) for scored, at in read.values()]
        scores = scoring(asked) if scoring else [score_pairs(scorers, *each, progress) for each in asked]
        blend = self.blend or self_calibrated(
            np.concatenate(scores),
            np.concatenate([pairs.features for _, pairs in asked]),
            np.concatenate([scored.probabilities[at] for scored, at in read.values()]),
        )
        reranked = list(predictions)
        for (number, (scored, at)), (_, pairs), own in zip(read.items(), asked, scores, strict=True):
            reranked[number] = blended(scored, at, blend.log_ratios(own, scored.evidence.text[at], pairs.features))
        return reranked, blend

    def _doubtful(self, predictions: Sequence[ScoredPairs], fresh: Sequence[np.ndarray]) -> list[np.ndarray]:
        doubt = WIDE if self.blend and not self.blend.features else NARROW
        if self.budgeted:
            fresh = [among & (len(among) >= MIN_SOLUTIONS) for among in fresh]
        count = max(sum(among.sum() for among in fresh), 1)
        doubted = sum(unsettled(scored, doubt, among).sum() for scored, among in zip(predictions, fresh, strict=True))
        first = FIRST_WITH_BLEND if self.blend else FIRST_TOKENS
        each_solution = min(first + TOKENS_PER_SOLUTION * count, self.max_tokens * doubted / count) / count
        return [
            doubtful(scored, doubt, among & scored.part.open, each_solution * among.sum() if self.budgeted else np.inf)
            if among.any()
            else np.zeros(0, int)
            for scored, among in zip(predictions, fresh, strict=True)
        ]


def score_pairs(scorers: tuple[Scorer, ...], part: Slice, pairs: Shortlist, progress: Progress = silent) -> np.ndarray:
    """Return the scores as (pairs, scores)."""
    return np.column_stack([scorer.score(part, pairs, progress) for scorer in scorers])


def blended(scored: ScoredPairs, at: np.ndarray, log_ratios: np.ndarray) -> ScoredPairs:
    """Return the pairs to be decoded again, with a reranker's evidence at the positions `at`."""
    evidence = scored.evidence.reranker.copy()
    evidence[at] = log_ratios
    return scored.with_reranker(evidence)
