"""Finds out, without labels, whether scorers know something that the text evidence does not.

Each of some sure links is set against another candidate of its solution. A scorer is useful if it tells the two
apart beyond what the text evidence already does.
"""

import numpy as np

from index.progress import Progress, silent
from rerank.blending import Choices
from rerank.linkage.decoding import ranks
from rerank.linkage.scored import ScoredPairs
from rerank.reranking import read
from rerank.scorers import Scorer

SURE = 0.9
DUELS = 150
MIN_DUELS = 100
"""With fewer, only a very strong scorer could show."""


def draw_duels(
    predictions: list[ScoredPairs], links: list[np.ndarray] | None = None, most: int = DUELS
) -> list[np.ndarray]:
    """For each scored, rows of two positions: a link, and a random other candidate of its solution.

    `links` marks the pairs to take for links, which are otherwise the sure ones.
    """
    rng, duels = np.random.default_rng(0), []
    for scored, linked in zip(
        predictions, links or [each.decoding.probabilities >= SURE for each in predictions], strict=True
    ):
        solutions = scored.pairs.solutions
        order = ranks(solutions, np.where(linked, 2, rng.random(len(solutions))))
        rivals = np.flatnonzero((order == 1) & np.isin(solutions, solutions[linked]))
        duels.append(np.c_[np.flatnonzero(linked & np.isin(solutions, solutions[rivals])), rivals])
    share = min(most / max(sum(map(len, duels)), 1), 1)
    return [some[np.linspace(0, len(some) - 1, round(share * len(some))).astype(int)] for some in duels]


def fight(
    scorers: tuple[Scorer, ...], predictions: list[ScoredPairs], duels: list[np.ndarray], progress: Progress = silent
) -> Choices:
    """The duels as choices by text alone. Time and place made the links sure, so they must not speak again."""
    choices = []
    for scored, some in zip(predictions, duels, strict=True):
        at = np.sort(some, axis=None)
        solutions, _ = scored.part.rows(scored.pairs[at])
        text = scored.evidence.text[at]
        choices.append(Choices(solutions, np.isin(at, some[:, 0]), text, text, read(scorers, scored, at, progress)))
    return Choices.join(choices)
