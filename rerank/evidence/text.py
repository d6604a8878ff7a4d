"""Evidence from text: five similarities, each measured against what its two records score with anything at all."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from index.neighbours import shared_columns
from index.threads import at_once
from rerank.evidence.association import Association
from rerank.evidence.similarity import Similarity
from rerank.evidence.views import Views
from rerank.records import GRACE, Pairs

FEATURES = ("meaning", "spelling", "words", "tags", "association", "solution hubness", "problem hubness", "bias")
PRIOR = np.array([0.15, 0.3, 0.3, 0.2, 0.9, 0.0, 0.0, -0.5])
"""The features' weights before a log has spoken. They also decide what counts as a hub."""

PANEL_SIZE = 256
HUB_BIAS, MAX_HUB_PULL = -1.6, 4.0


@dataclass(frozen=True)
class Panel:
    """Records that stand for a tenant's ordinary problems and solutions.

    Chance is measured on them and not on the candidates, which were chosen for being similar.
    """

    solutions: Views
    problems: Views

    @classmethod
    def draw(cls, solutions: Views, problems: Views) -> Self:
        def evenly(views: Views) -> Views:
            return views[np.linspace(0, len(views) - 1, min(len(views), PANEL_SIZE)).astype(int)]

        return cls(evenly(solutions), evenly(problems))

    def summaries(self, solutions: Views, problems: Views) -> tuple[np.ndarray, np.ndarray]:
        """What the association relates, without what the whole tenant shares, such as its language."""
        own, usual = (np.c_[views.summary, views.funcloc] for views in (problems, self.problems))
        return solutions.summary - self.solutions.summary.mean(axis=0), own - usual.mean(axis=0)


class Comparison:
    """Compares the texts of one slice."""

    def __init__(self, solutions: Views, problems: Views, panel: Panel, window: float) -> None:
        self.solutions, self.problems, self.panel = solutions, problems, panel
        self._window = window
        self._left = left = Views.stack([solutions, panel.solutions])
        self._right = right = Views.stack([problems, panel.problems])
        self._size = size = (len(panel.solutions), len(panel.problems))
        self._fixed = at_once(
            partial(Similarity, left.meaning, right.meaning, size),
            partial(Similarity, left.grams, right.grams, size, root=True),
            partial(Similarity, *shared_columns(left.words, right.words), size, root=True),
            partial(Similarity, *shared_columns(left.tags, right.tags), size, root=True),
        )
        self._scored, self._scores = np.zeros(0, int), np.zeros((len(self._fixed), 0), np.float32)

    def associated(self, association: Association) -> Similarity:
        left, right = self.panel.summaries(self._left, self._right)
        queries, keys = at_once(partial(association.queries, left, self._left.hours), partial(association.keys, right))
        return Similarity(queries, keys, self._size)

    def features(self, associated: Similarity | None, *groups: Pairs) -> list[np.ndarray]:
        """For each group of pairs, a matrix with the columns `FEATURES`."""
        similarities = [*self._fixed, *([associated] if associated else [])]
        solution_hubness, problem_hubness = at_once(
            partial(self._solution_hubness, similarities), partial(self._problem_hubness, similarities)
        )
        matrices = []
        for pairs in groups:
            features = np.zeros((len(FEATURES), len(pairs)), np.float32)
            features[: len(self._fixed)] = self._fixed_scores(pairs)
            if associated:
                features[len(self._fixed)] = associated.scores(pairs)
            features[-3], features[-2] = solution_hubness[pairs.solutions], problem_hubness[pairs.problems]
            features[-1] = 1
            matrices.append(features.T)
        return matrices

    def _fixed_scores(self, pairs: Pairs) -> np.ndarray:
        """Each round of a fit asks for nearly the same pairs, so their scores are kept."""
        if new := pairs[~np.isin(pairs.keys, self._scored, assume_unique=True)]:
            scores = np.stack(at_once(*(partial(one.scores, new) for one in self._fixed)))
            order = np.argsort(scored := np.r_[self._scored, new.keys], kind="stable")
            self._scored, self._scores = scored[order], np.c_[self._scores, scores].take(order, axis=1)
        return self._scores.take(np.searchsorted(self._scored, pairs.keys), axis=1)

    def _solution_hubness(self, similarities: list[Similarity]) -> np.ndarray:
        delays = self._left.hours[:, None] - self.panel.problems.hours
        return self._hubness([one.across for one in similarities], delays, axis=1)

    def _problem_hubness(self, similarities: list[Similarity]) -> np.ndarray:
        delays = self.panel.solutions.hours[:, None] - self._right.hours
        return self._hubness([one.down for one in similarities], delays, axis=0)

    def _hubness(self, scores: list[np.ndarray], delays: np.ndarray, axis: int) -> np.ndarray:
        """How well each record matches panel records that it cannot be linked to. A stock phrase matches many."""
        match = sum(weight * some for weight, some in zip(PRIOR.tolist(), scores, strict=False))
        apart = (delays < -GRACE) | (delays > self._window)
        pull = np.exp(np.minimum(match + HUB_BIAS, MAX_HUB_PULL)) * apart
        return np.log((pull.sum(axis) + 1) / (apart.sum(axis) + 1))
