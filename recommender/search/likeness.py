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

    def paired(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Of those at some positions, each to the one at the other position."""
        shared = self.words[some].multiply(self.words[others]) @ self.scope.wording
        meaning = np.einsum("ij,ij->i", self.meanings[some], self.meanings[others])
        return _blend(shared, self.masses[some] + self.masses[others], meaning)


def overlaps(scope: Scope, rows: np.ndarray) -> np.ndarray:
    """How much of their words, and here of their codes too, each two of some records share."""
    held = scope.corpus.words.matrix[rows]
    weighted = sparse.csr_array((scope.rarities[held.indices], held.indices, held.indptr), held.shape)
    return 2 * (weighted @ held.T).toarray() / np.add.outer(scope.masses[rows], scope.masses[rows])


def _blend(shared: np.ndarray, masses: np.ndarray, meaning: np.ndarray) -> np.ndarray:
    """The same words make two texts alike whatever the encoder says. Like meaning makes up for some that differ."""
    overlap = 2 * shared / np.maximum(masses, 1e-6)
    return np.maximum(overlap, (overlap + meaning) / 2)
