"""Finds the records that may be like a query, by meaning and by words, and judges how like it they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from index.postings import spans
from index.scan import inner, largest
from recommender.search.reading import Reading, Wording
from recommender.search.scope import Scope

MEANING = 0.3
"""The encoder's share in a match. The words have the rest: they tell one part from another, as it cannot."""
PARAPHRASE = 4
"""The meaning to this power stands in for the words, so that a translation beats a text with one word in common."""
SIMILAR = 0.4
"""What the meaning and the squared share of the query's words must add up to. Either can do it alone."""
COMMON = 0.05
"""A short word in a larger share of the records is not worth pointing at."""


@dataclass(frozen=True)
class Matcher:
    reading: Reading
    scope: Scope

    def by_meaning(self, among: np.ndarray, k: int) -> np.ndarray:
        return self.scope.corpus.scan.nearest(self.reading.vectors, among, k)

    def by_words(self, among: np.ndarray, k: int) -> np.ndarray:
        rows = np.flatnonzero(among & (self.reading.rough > 0))
        return rows[largest(self.reading.rough[rows], k)]

    def judge(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How well each record matches, from 0 to 1, and whether it is similar at all."""
        rows, positions = np.unique(rows, return_inverse=True)
        meaning = inner(self.scope.corpus.meanings(rows), self.reading.vectors).max(axis=1).clip(0, 1)
        overlap, covered = np.max([self._overlap(wording, rows) for wording in self.reading.wordings], axis=0)
        overlap = np.maximum(overlap, meaning**PARAPHRASE)
        return (MEANING * meaning + (1 - MEANING) * overlap)[positions], (meaning + covered**2 >= SIMILAR)[positions]

    @cached_property
    def terms(self) -> frozenset[str]:
        """The terms to point at in what was found."""
        columns = np.unique(np.concatenate([wording.columns for wording in self.reading.wordings]))
        common = self.scope.frequencies[columns] > max(COMMON * self.scope.visible.sum(), 5)
        names = [self.scope.corpus.words.names[column] for column in columns]
        return frozenset(name for name, often in zip(names, common, strict=True) if len(name) > 3 or not often)

    def _overlap(self, wording: Wording, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cosine of the query's and each record's terms, and the share of the query that the record covers."""
        held = self.scope.corpus.words.matrix[rows][:, wording.columns].tocoo()
        positions, starts = spans(wording.likeness.indptr, held.col)
        found = np.zeros((len(rows), len(wording.rarities)), np.float32)
        cells = np.repeat(held.row.astype(int), np.diff(starts)) * found.shape[1] + wording.likeness.indices[positions]
        np.maximum.at(found.ravel(), cells, wording.likeness.data[positions])
        of_query = _share(found, wording.rarities)
        worth = wording.closeness * self.scope.rarities[wording.columns]
        of_record = np.bincount(held.row, worth[held.col], len(rows)) / self.scope.masses[rows]
        # The same fault on other equipment is similar too, so a tag that is missing is not held against it.
        return np.sqrt(of_query * of_record), np.maximum(of_query, _share(found, wording.rarities * wording.is_word))


def _share(found: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (found * weights).sum(axis=1) / (weights.sum() or 1)
