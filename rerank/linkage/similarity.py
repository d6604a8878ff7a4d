"""One similarity between solutions and problems, in standard deviations above what the two records usually score."""

import numpy as np

from index.neighbours import Matrix, paired_products, products
from rerank.records import Pairs

MAX_SCORE = 10.0
"""Where a similarity is nearly always zero, one match must not outweigh everything else."""
LEVEL_PSEUDO_COUNTS = 4
"""Draws a record's level towards the common one. In a tiny log, its level would otherwise be its link's similarity."""


class Similarity:
    """The inner product of `left`, the solutions, and `right`, the problems.

    Each ends in its reference sample, of the sizes `sample`.
    `root` takes the square root, which evens out the long tail of a lexical overlap.
    """

    def __init__(self, left: Matrix, right: Matrix, sample: tuple[int, int], *, root: bool = False) -> None:
        self.left, self.right, self._root = left, right, root
        ours, theirs = slice(-sample[0], None), slice(-sample[1], None)
        self.raw = across = self._shaped(products(left, right[theirs]))
        """Every solution against the sampled problems, before it is standardised."""
        down = across.T if left is right else self._shaped(products(left[ours], right))
        self._measure(across, down, ours, theirs)
        rows, columns = np.arange(left.shape[0])[:, None], np.arange(right.shape[0])
        self.across = self._standardised(across, rows, columns[theirs])
        """Every solution against the sampled problems."""
        self.down = self._standardised(down, rows[ours], columns).T
        """Every problem against the sampled solutions."""

    def scores(self, pairs: Pairs) -> np.ndarray:
        raw = self._shaped(paired_products(self.left, self.right, pairs.solutions, pairs.problems))
        return self._standardised(raw, pairs.solutions, pairs.problems)

    def _shaped(self, raw: np.ndarray) -> np.ndarray:
        return np.sqrt(raw) if self._root else raw

    def _standardised(self, raw: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        centred = raw - self._row_levels[rows] - self._column_levels[columns]
        return np.clip(centred / (self._row_spreads[rows] * self._column_spreads[columns]), -MAX_SCORE, MAX_SCORE)

    def _measure(self, across: np.ndarray, down: np.ndarray, ours: slice, theirs: slice) -> None:
        """Each record's mean similarity with the sample, and its share of a pair's standard deviation."""
        among = across[ours]
        column_trust, row_trust = (count / (count + LEVEL_PSEUDO_COUNTS) for count in among.shape)
        self._row_levels = row_trust * (across.mean(axis=1) - among.mean())
        self._column_levels = column_trust * (down.mean(axis=0) - among.mean()) + among.mean()
        floor = 0.1 * among.std() + 1e-3
        rows, columns = np.sqrt(across.std(axis=1) + floor), np.sqrt(down.std(axis=0) + floor)
        centred = among - self._row_levels[ours, None] - self._column_levels[theirs]
        scale = max((centred / (rows[ours, None] * columns[theirs])).std(), 0.1)
        self._row_spreads, self._column_spreads = rows * scale, columns
