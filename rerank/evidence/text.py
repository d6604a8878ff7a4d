"""Evidence from text: five similarities, each measured against what its two records score with anything at all."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from index.neighbours import Matrix, paired_products, products, shared_columns
from rerank.evidence.association import Association
from rerank.evidence.views import Views
from rerank.records import GRACE, Pairs

FEATURES = ("meaning", "spelling", "words", "tags", "association", "solution hubness", "problem hubness", "bias")
PRIOR = np.array([0.15, 0.3, 0.3, 0.2, 0.9, 0.0, 0.0, -0.5])
"""The features' weights before a log has spoken. They also decide what counts as a hub."""

PANEL_SIZE = 256
MAX_SCORE = 10.0
"""Standard deviations. Where a similarity is nearly always zero, one match must not outweigh everything else."""
HUB_BIAS, MAX_HUB_PULL = -1.6, 4.0
LEVEL_PSEUDO_COUNTS = 4
"""Draws a record's level towards the common one. In a tiny log, its level would otherwise be its link's similarity."""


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


@dataclass(frozen=True)
class Similarity:
    """An inner product between solutions and problems. The last `panel` rows on each side are the panel's."""

    left: Matrix
    right: Matrix
    panel: tuple[int, int]
    root: bool = False
    """Whether to take the square root, which evens out the long tail of a lexical overlap."""

    def scores(self, pairs: Pairs) -> np.ndarray:
        raw = self._shaped(paired_products(self.left, self.right, pairs.solutions, pairs.problems))
        return self._standardised(raw, pairs.solutions, pairs.problems)

    def panel_scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Every solution against the panel's problems, and the panel's solutions against every problem."""
        rows, columns = np.arange(self.left.shape[0])[:, None], np.arange(self.right.shape[0])
        across, down = self._against_panel
        return (
            self._standardised(across, rows, columns[-self.panel[1] :]),
            self._standardised(down, rows[-self.panel[0] :], columns),
        )

    def _shaped(self, raw: np.ndarray) -> np.ndarray:
        return np.sqrt(raw) if self.root else raw

    def _standardised(self, raw: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        row_levels, column_levels, row_spreads, column_spreads = self._levels
        scores = (raw - row_levels[rows] - column_levels[columns]) / (row_spreads[rows] * column_spreads[columns])
        return np.clip(scores, -MAX_SCORE, MAX_SCORE)

    @cached_property
    def _against_panel(self) -> tuple[np.ndarray, np.ndarray]:
        across = products(self.left, self.right[-self.panel[1] :])
        return self._shaped(across), self._shaped(products(self.left[-self.panel[0] :], self.right))

    @cached_property
    def _levels(self) -> tuple[np.ndarray, ...]:
        """Each record's mean similarity with the panel, and its share of a pair's standard deviation."""
        across, down = self._against_panel
        among = across[-self.panel[0] :]
        floor = 0.1 * among.std() + 1e-3
        rows, columns = np.sqrt(across.std(axis=1) + floor), np.sqrt(down.std(axis=0) + floor)
        row_trust, column_trust = (count / (count + LEVEL_PSEUDO_COUNTS) for count in self.panel[::-1])
        row_levels = row_trust * (across.mean(axis=1) - among.mean())
        column_levels = column_trust * (down.mean(axis=0) - among.mean()) + among.mean()
        ours, theirs = slice(-self.panel[0], None), slice(-self.panel[1], None)
        centred = (among - row_levels[ours, None] - column_levels[theirs]) / (rows[ours, None] * columns[theirs])
        return row_levels, column_levels, rows * max(centred.std(), 0.1), columns


class Comparison:
    """Compares the texts of one slice."""

    def __init__(self, solutions: Views, problems: Views, panel: Panel, window: float) -> None:
        self.solutions, self.problems, self.panel = solutions, problems, panel
        self._window = window
        self._left = left = Views.stack([solutions, panel.solutions])
        self._right = right = Views.stack([problems, panel.problems])
        self._size = size = (len(panel.solutions), len(panel.problems))
        self._fixed = [
            Similarity(left.meaning, right.meaning, size),
            Similarity(left.grams, right.grams, size, root=True),
            Similarity(*shared_columns(left.words, right.words), size, root=True),
            Similarity(*shared_columns(left.tags, right.tags), size, root=True),
        ]

    def associated(self, association: Association) -> Similarity:
        left, right = self.panel.summaries(self._left, self._right)
        return Similarity(association.queries(left, self._left.hours), association.keys(right), self._size)

    def features(self, associated: Similarity | None, *groups: Pairs) -> list[np.ndarray]:
        """For each group of pairs, a matrix with the columns `FEATURES`."""
        similarities = [*self._fixed, *([associated] if associated else [])]
        solution_hubness, problem_hubness = self._hubness(similarities)
        matrices = []
        for pairs in groups:
            features = np.zeros((len(pairs), len(FEATURES)), np.float32)
            features[:, : len(similarities)] = np.column_stack([one.scores(pairs) for one in similarities])
            features[:, -3], features[:, -2] = solution_hubness[pairs.solutions], problem_hubness[pairs.problems]
            features[:, -1] = 1
            matrices.append(features)
        return matrices

    def _hubness(self, similarities: list[Similarity]) -> tuple[np.ndarray, np.ndarray]:
        """How well each record matches panel records that it cannot be linked to. A stock phrase matches many."""
        across = down = np.zeros(())
        for weight, similarity in zip(PRIOR, similarities, strict=False):
            more_across, more_down = similarity.panel_scores()
            across, down = across + weight * more_across, down + weight * more_down
        return (
            self._mean_pull(across, self._left.hours[:, None] - self.panel.problems.hours, axis=1),
            self._mean_pull(down, self.panel.solutions.hours[:, None] - self._right.hours, axis=0),
        )

    def _mean_pull(self, scores: np.ndarray, delays: np.ndarray, axis: int) -> np.ndarray:
        apart = (delays < -GRACE) | (delays > self._window)
        pull = np.exp(np.minimum(scores + HUB_BIAS, MAX_HUB_PULL)) * apart
        return np.log((pull.sum(axis) + 1) / (apart.sum(axis) + 1))
