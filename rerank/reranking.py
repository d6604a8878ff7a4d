"""Lets a scorer read the few pairs that the cheap evidence leaves open, and adds its say to theirs."""

from dataclasses import dataclass

import numpy as np

from index.progress import Progress, silent
from rerank.apply import Judgement
from rerank.scorers import Scorer

SETTLED = 0.97
"""A solution whose best candidate is this likely is not read again."""
SHORTLIST = 4
MIN_BELIEF = 0.01


@dataclass(frozen=True)
class Blend:
    """Turns a score into a log-ratio. The scorer knows part of what the text evidence does, so `text` takes it out."""

    score: float = 0.0
    text: float = 0.0
    bias: float = 0.0

    def log_ratios(self, scores: np.ndarray, text_evidence: np.ndarray) -> np.ndarray:
        return self.score * scores + self.text * text_evidence + self.bias


@dataclass(frozen=True)
class Reranker:
    scorer: Scorer
    blend: Blend

    def rerank(self, judgement: Judgement, progress: Progress = silent) -> Judgement:
        at = shortlist(judgement)
        if len(at) == 0:
            return judgement
        return blended(judgement, at, self.scorer.score(judgement.part, judgement.pairs[at], progress), self.blend)


def shortlist(judgement: Judgement) -> np.ndarray:
    """The positions of the pairs that are worth reading."""
    solutions, beliefs = judgement.pairs.solutions, judgement.beliefs
    settled = np.bincount(solutions, beliefs >= SETTLED)[solutions] > 0
    return np.flatnonzero(~settled & (beliefs >= MIN_BELIEF) & (judgement.ranks < SHORTLIST))


def blended(judgement: Judgement, at: np.ndarray, scores: np.ndarray, blend: Blend) -> Judgement:
    """Decoded again, with the scores of the pairs at these positions."""
    log_ratios = np.zeros(len(judgement.pairs))
    log_ratios[at] = blend.log_ratios(scores, judgement.evidence.text[at])
    return judgement.with_reranker(log_ratios)
