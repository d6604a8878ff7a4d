"""Lets scorers read the few pairs that the cheap evidence leaves open, and adds their say to it."""

from dataclasses import dataclass

import numpy as np

from index.progress import Progress, silent
from rerank.apply import Judgement
from rerank.blending import Blend
from rerank.scorers import Scorer

SETTLED = 0.99
"""A solution whose best candidate is this likely is not read again."""
SHORTLIST, MIN_BELIEF = 10, 0.002
"""A good scorer gains most by rescuing unlikely candidates. These let it read some three pairs a solution."""


@dataclass(frozen=True)
class Reranker:
    scorers: tuple[Scorer, ...]
    blend: Blend

    def rerank(self, judgement: Judgement, progress: Progress = silent) -> Judgement:
        at = shortlist(judgement)
        return blended(judgement, at, read(self.scorers, judgement, at, progress), self.blend)


def shortlist(judgement: Judgement) -> np.ndarray:
    """The positions of the pairs that are worth reading."""
    solutions, beliefs = judgement.pairs.solutions, judgement.beliefs
    settled = np.bincount(solutions, beliefs >= SETTLED)[solutions] > 0
    return np.flatnonzero(~settled & (beliefs >= MIN_BELIEF) & (judgement.ranks < SHORTLIST))


def read(scorers: tuple[Scorer, ...], judgement: Judgement, at: np.ndarray, progress: Progress = silent) -> np.ndarray:
    """A column of scores per scorer, for the pairs at these sorted positions."""
    scores = np.zeros((len(at), len(scorers)))
    for column, scorer in enumerate(scorers if len(at) else ()):
        scores[:, column] = scorer.score(judgement.part, judgement.pairs[at], progress)
    return scores


def blended(judgement: Judgement, at: np.ndarray, scores: np.ndarray, blend: Blend) -> Judgement:
    """Decoded again, with the scores of the pairs at these positions."""
    log_ratios = np.zeros(len(judgement.pairs))
    log_ratios[at] = blend.log_ratios(scores, judgement.evidence.text[at])
    return judgement.with_reranker(log_ratios)
