"""Lets scorers read the doubtful pairs, and weighs their scores beside the other evidence, with labels or without.

Each of some sure links is set against another candidate of its solution. A scorer is useful if it tells the two
apart beyond what the text evidence already does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from index.progress import Progress, silent
from rerank.linkage.decoding import ranks
from rerank.linkage.scored import ScoredPairs
from rerank.models import Scorer
from rerank.records import Pairs, Slice

PULL = 4.0
"""The precision of the prior on each weight, in log-odds per standard deviation of a score."""


@dataclass(frozen=True)
class Blend:
    """Turns scores into a log-ratio. Scorers know part of what the text evidence does, so `text` takes that out."""

    scores: tuple[float, ...]
    text: float = 0.0
    bias: float = 0.0

    def log_ratios(self, scores: np.ndarray, text: np.ndarray) -> np.ndarray:
        return scores @ np.array(self.scores) + self.text * text + self.bias


@dataclass(frozen=True)
class Choices:
    """Candidates of some solutions, one row each."""

    solutions: np.ndarray
    right: np.ndarray
    log_odds: np.ndarray
    """Without the scorers."""
    text: np.ndarray
    scores: np.ndarray
    """A column per scorer."""

    @classmethod
    def join(cls, some: list[Self]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*(vars(each).values() for each in some), strict=True)))

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))


def fit_blend(choices: Choices, prior: float = 0.0) -> tuple[Blend, float]:
    """Return the best blend, and the log-likelihood that the scorers gain over the text evidence alone.

    Only what a score adds to the text evidence is weighed, and never negatively. Weights are drawn towards `prior`.
    """
    count = choices.scores.shape[1]
    usable = choices[np.isin(choices.solutions, choices.solutions[choices.right])]
    if len(usable.solutions) < 2:
        return Blend((0.0,) * count), 0.0
    explaining = np.c_[choices.text, np.ones(len(choices.text))]
    explained = np.linalg.lstsq(explaining, choices.scores)[0]
    spread = np.maximum((choices.scores - explaining @ explained).std(axis=0), 1e-3)
    news = (usable.scores - usable.text[:, None] * explained[0] - explained[1]) / spread

    _, alone = _conditional_logit(usable, usable.text[:, None], np.zeros(1))
    weights, together = _conditional_logit(usable, np.c_[news, usable.text], np.r_[np.full(count, prior), 0])
    scores = weights[:count] / spread
    text, bias = -(explained @ scores)
    return Blend(tuple(scores.tolist()), float(text), float(bias)), alone - together


def _conditional_logit(choices: Choices, features: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit a conditional logit, and return its weights and their penalised loss.

    The last feature only absorbs a miscalibrated text evidence, so its weight alone may be negative.
    """
    _, solutions = np.unique(choices.solutions, return_inverse=True)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(np.clip(choices.log_odds + features @ weights, -200, 200))
        total, right, away = np.bincount(solutions, odds), np.bincount(solutions, odds * choices.right), weights - prior
        gradient = (odds / total[solutions] - odds * choices.right / right[solutions]) @ features + PULL * away
        return float(np.log(total / right).sum() + PULL / 2 * away @ away), gradient

    from scipy.optimize import minimize  # Slow to import, and most runs weigh no scorer.

    best = minimize(loss, prior, jac=True, bounds=[(0, None)] * (len(prior) - 1) + [(None, None)], tol=1e-12)
    return best.x, best.fun


SETTLED = 0.99
"""A solution whose best candidate is this likely is not read again."""
SHORTLIST, MIN_PROBABILITY = 10, 0.002
"""A good scorer gains most by rescuing unlikely candidates. These let it read some three pairs a solution."""


@dataclass(frozen=True)
class Reranker:
    scorers: tuple[Scorer, ...]
    blend: Blend

    def rerank(self, scored: ScoredPairs, progress: Progress = silent, fresh: np.ndarray | None = None) -> ScoredPairs:
        """Score the shortlist and decode again. Solutions outside the mask `fresh` keep their earlier scores."""
        at = shortlist(scored)
        at = at if fresh is None else at[fresh[scored.pairs.solutions[at]]]
        return blended(scored, at, score_pairs(self.scorers, scored.part, scored.pairs[at], progress), self.blend)


def shortlist(scored: ScoredPairs) -> np.ndarray:
    """Return the positions of the pairs that are worth reranking."""
    solutions, probabilities = scored.pairs.solutions, scored.probabilities
    settled = np.bincount(solutions, probabilities >= SETTLED)[solutions] > 0
    return np.flatnonzero(~settled & (probabilities >= MIN_PROBABILITY) & (scored.ranks < SHORTLIST))


def score_pairs(scorers: tuple[Scorer, ...], part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
    """Return the scores as (pairs, scorers)."""
    scores = np.zeros((len(pairs), len(scorers)))
    for column, scorer in enumerate(scorers if len(pairs) else ()):
        scores[:, column] = scorer.score(part, pairs, progress)
    return scores


def blended(scored: ScoredPairs, at: np.ndarray, scores: np.ndarray, blend: Blend) -> ScoredPairs:
    """Return the pairs to be decoded again, with the blend of `scores` as evidence at the positions `at`."""
    log_ratios = scored.evidence.reranker.copy()
    log_ratios[at] = blend.log_ratios(scores, scored.evidence.text[at])
    return scored.with_reranker(log_ratios)


SURE = 0.9
PROBES = 150
MIN_PROBES = 100
"""With fewer, only a very strong scorer could show."""


def draw_probes(
    predictions: list[ScoredPairs], links: list[np.ndarray] | None = None, most: int = PROBES
) -> list[np.ndarray]:
    """Return (probes, 2) for each prediction: the positions of a link and of a random rival for its solution.

    `links` marks the pairs to take for links, which are otherwise the sure ones.
    """
    rng, probes = np.random.default_rng(0), []
    for scored, linked in zip(
        predictions, links or [each.decoding.probabilities >= SURE for each in predictions], strict=True
    ):
        solutions = scored.pairs.solutions
        order = ranks(solutions, np.where(linked, 2, rng.random(len(solutions))))
        rivals = np.flatnonzero((order == 1) & np.isin(solutions, solutions[linked]))
        probes.append(np.c_[np.flatnonzero(linked & np.isin(solutions, solutions[rivals])), rivals])
    share = min(most / max(sum(map(len, probes)), 1), 1)
    return [some[np.linspace(0, len(some) - 1, round(share * len(some))).astype(int)] for some in probes]


def score_probes(
    scorers: tuple[Scorer, ...], predictions: list[ScoredPairs], probes: list[np.ndarray], progress: Progress = silent
) -> Choices:
    """Score the probes, as choices by text alone. Time and funcloc made the links sure, so must not count again."""
    choices = []
    for scored, some in zip(predictions, probes, strict=True):
        at = np.sort(some, axis=None)
        solutions, _ = scored.part.rows(scored.pairs[at])
        text = scored.evidence.text[at]
        choices.append(
            Choices(
                solutions,
                np.isin(at, some[:, 0]),
                text,
                text,
                score_pairs(scorers, scored.part, scored.pairs[at], progress),
            )
        )
    return Choices.join(choices)
