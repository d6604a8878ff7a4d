"""Lets scorers read the few pairs that the cheap evidence leaves open, and adds their say to it."""

from dataclasses import dataclass

import numpy as np

from index.progress import Progress, silent
from rerank.blending import Blend
from rerank.linkage.scored import ScoredPairs
from rerank.scorers import Scorer

SETTLED = 0.99
"""A solution whose best candidate is this likely is not read again."""
SHORTLIST, MIN_PROBABILITY = 10, 0.002
"""A good scorer gains most by rescuing unlikely candidates. These let it read some three pairs a solution."""


@dataclass(frozen=True)
class Reranker:
    scorers: tuple[Scorer, ...]
    blend: Blend

    def rerank(self, scored: ScoredPairs, progress: Progress = silent, fresh: np.ndarray | None = None) -> ScoredPairs:
        """With the mask `fresh`, the other solutions keep what the reranker said of them before."""
        at = shortlist(scored)
        at = at if fresh is None else at[fresh[scored.pairs.solutions[at]]]
        return blended(scored, at, read(self.scorers, scored, at, progress), self.blend)


def shortlist(scored: ScoredPairs) -> np.ndarray:
    """The positions of the pairs that are worth reading."""
    solutions, probabilities = scored.pairs.solutions, scored.probabilities
    settled = np.bincount(solutions, probabilities >= SETTLED)[solutions] > 0
    return np.flatnonzero(~settled & (probabilities >= MIN_PROBABILITY) & (scored.ranks < SHORTLIST))


def read(scorers: tuple[Scorer, ...], scored: ScoredPairs, at: np.ndarray, progress: Progress = silent) -> np.ndarray:
    """A column of scores per scorer, for the pairs at these sorted positions."""
    scores = np.zeros((len(at), len(scorers)))
    for column, scorer in enumerate(scorers if len(at) else ()):
        scores[:, column] = scorer.score(scored.part, scored.pairs[at], progress)
    return scores


def blended(scored: ScoredPairs, at: np.ndarray, scores: np.ndarray, blend: Blend) -> ScoredPairs:
    """Decoded again, with the scores of the pairs at these positions."""
    log_ratios = scored.evidence.reranker.copy()
    log_ratios[at] = blend.log_ratios(scores, scored.evidence.text[at])
    return scored.with_reranker(log_ratios)
