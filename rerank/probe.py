"""Finds out, without labels, whether a scorer knows something that the text evidence does not.

Each of some sure links is set against another candidate of its solution. The scorer is useful if it tells the
two apart beyond what the text evidence already does.
"""

from dataclasses import dataclass

import numpy as np

from index.progress import Progress, silent
from rerank.apply import Judgement
from rerank.decoding import ranks
from rerank.logistic import newton_step
from rerank.reranking import Blend
from rerank.scorers import Scorer

SURE = 0.9
DUELS = 150
MIN_DUELS = 100
"""With fewer, only a very strong scorer could show."""
SIGNIFICANT = 3.0
"""Standard errors. Reranking costs more than all else together, so a hint is not enough."""
PRIOR_WEIGHT, PULL = 0.15, 10.0
"""Log-odds per standard deviation of the score, before the probe has spoken, and the precision of that."""


@dataclass(frozen=True)
class Probe:
    blend: Blend
    pairs: int
    useful: bool


def draw_duels(judgements: list[Judgement]) -> list[np.ndarray]:
    """For each judgement, rows of two positions: a sure link, and a random other candidate of its solution."""
    rng, duels = np.random.default_rng(0), []
    for judgement in judgements:
        solutions, sure = judgement.pairs.solutions, judgement.beliefs >= SURE
        order = ranks(solutions, np.where(sure, 2, rng.random(len(solutions))))
        rivals = np.flatnonzero((order == 1) & (np.bincount(solutions, sure)[solutions] > 0))
        duels.append(np.c_[np.flatnonzero(sure & np.isin(solutions, solutions[rivals])), rivals])
    share = min(DUELS / max(sum(map(len, duels)), 1), 1)
    return [some[np.linspace(0, len(some) - 1, round(share * len(some))).astype(int)] for some in duels]


def probe(scorer: Scorer, judgements: list[Judgement], duels: list[np.ndarray], progress: Progress = silent) -> Probe:
    scores, texts = [np.zeros((0, 2))], [np.zeros((0, 2))]
    for judgement, some in zip(judgements, duels, strict=True):
        if len(some):
            at, position = np.unique(some, return_inverse=True)
            scores.append(scorer.score(judgement.part, judgement.pairs[at], progress)[position.reshape(-1, 2)])
            texts.append(judgement.evidence.text[some])
    return _weigh(np.concatenate(scores), np.concatenate(texts))


def _weigh(scores: np.ndarray, texts: np.ndarray) -> Probe:
    if len(scores) < 2:
        return Probe(Blend(), scores.size, useful=False)
    slope, level = np.linalg.lstsq(np.c_[texts.ravel(), np.ones(texts.size)], scores.ravel())[0]
    news = scores - slope * texts - level
    scale = max(news.std(), 1e-6)
    margins = np.c_[news[:, 0] - news[:, 1], texts[:, 0] - texts[:, 1]] / [scale, 1]
    weights = prior = np.array([PRIOR_WEIGHT, 1.0])
    for _ in range(10):
        weights, errors = newton_step(margins, np.ones(len(margins)), np.ones(len(margins)), weights, prior, PULL)
    weight = float(max(weights[0], 0) / scale)
    useful = bool(weights[0] > SIGNIFICANT * errors[0])
    return Probe(Blend(weight, float(-weight * slope), float(-weight * level)), scores.size, useful)
