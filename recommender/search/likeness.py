"""How like two records are, wherever they happened: codes do not count."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from index.scan import inner
from recommender.search.scope import Scope


@dataclass(frozen=True)
class Likeness:
    """Some records, ready to be compared."""

    scope: Scope
    words: sparse.csr_array
    masses: np.ndarray
    meanings: np.ndarray

    @classmethod
    def of(cls, scope: Scope, rows: np.ndarray) -> Self:
        words = scope.corpus.words.matrix[rows]
        return cls(scope, words, words @ scope.wording, scope.corpus.meanings(rows))

    def to(self, row: int) -> np.ndarray:
        """Of each of them to any one record."""
        corpus, weights = self.scope.corpus, np.zeros(len(self.scope.wording), np.float32)
        held = corpus.words.of_text(row)
        weights[held] = self.scope.wording[held]
        meaning = inner(self.meanings, corpus.vectors[row : row + 1].astype(np.float32))[:, 0]
        return _blend(self.words @ weights, self.masses + weights[held].sum(), meaning)

    def like_any(self, rows: np.ndarray, needed: float) -> np.ndarray:
        """Which of them are like any of some records. Most share too few words for their meaning to matter."""
        words = self.scope.corpus.words.matrix[rows]
        shared = (self.words @ _weighted(words, self.scope.wording).T).toarray()
        masses = np.add.outer(self.masses, words @ self.scope.wording)
        close = (_blend(shared, masses, np.ones(1)) >= needed).any(axis=0)
        meaning = inner(self.meanings, self.scope.corpus.meanings(rows[close]))
        return _blend(shared[:, close], masses[:, close], meaning).max(axis=1, initial=0) >= needed

    def paired(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Of those at some positions, each to the one at the other position."""
        shared = self.words[some].multiply(self.words[others]) @ self.scope.wording
        meaning = np.einsum("ij,ij->i", self.meanings[some], self.meanings[others])
        return _blend(shared, self.masses[some] + self.masses[others], meaning)


def overlaps(scope: Scope, rows: np.ndarray) -> np.ndarray:
    """How much of their words, and here of their codes too, each two of some records share."""
    held = scope.corpus.words.matrix[rows]
    shared = (_weighted(held, scope.rarities) @ held.T).toarray()
    return 2 * shared / np.add.outer(scope.masses[rows], scope.masses[rows])


def _weighted(held: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((weights[held.indices], held.indices, held.indptr), held.shape)


def _blend(shared: np.ndarray, masses: np.ndarray, meaning: np.ndarray) -> np.ndarray:
    """The same words make two texts alike whatever the encoder says. Like meaning makes up for some that differ."""
    overlap = 2 * shared / np.maximum(masses, 1e-6)
    return np.maximum(overlap, (overlap + meaning) / 2)
