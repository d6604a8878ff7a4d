"""Weighs scorers beside the other evidence, by how well they pick the right problem among a solution's candidates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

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
    """What is believed before the scorers speak."""
    text: np.ndarray
    scores: np.ndarray
    """A column per scorer."""

    @classmethod
    def join(cls, some: list[Self]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*(vars(each).values() for each in some), strict=True)))

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))


def fit_blend(choices: Choices, prior: float = 0.0) -> tuple[Blend, float]:
    """The best blend, and the log-likelihood that the scorers gain over the text evidence alone.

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
    """Weights and their penalised loss. The last feature only absorbs a misjudged text evidence, so has any sign."""
    _, solutions = np.unique(choices.solutions, return_inverse=True)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(np.clip(choices.log_odds + features @ weights, -200, 200))
        total, right, away = np.bincount(solutions, odds), np.bincount(solutions, odds * choices.right), weights - prior
        gradient = (odds / total[solutions] - odds * choices.right / right[solutions]) @ features + PULL * away
        return float(np.log(total / right).sum() + PULL / 2 * away @ away), gradient

    from scipy.optimize import minimize  # Slow to import, and most runs weigh no scorer.

    best = minimize(loss, prior, jac=True, bounds=[(0, None)] * (len(prior) - 1) + [(None, None)], tol=1e-12)
    return best.x, best.fun
