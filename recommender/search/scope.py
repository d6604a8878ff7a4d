"""The records that one caller may see, with statistics that come from them alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from recommender.search.corpus import Corpus


@dataclass(frozen=True)
class Scope:
    corpus: Corpus
    visible: np.ndarray
    frequencies: np.ndarray
    """How many visible records hold each term."""
    rarities: np.ndarray
    unseen: float
    """The rarity of a term that no visible record holds."""
    masses: np.ndarray
    """The summed rarity of each record's terms."""
    wording: np.ndarray
    """The rarity of each word, and zero for a code."""
    crowding: np.ndarray
    """How many visible records are at the places before each."""

    @classmethod
    def of(cls, corpus: Corpus, tenants: frozenset[str] | None) -> Self:
        allowed = np.array([tenants is None or name in tenants for name in corpus.tenant_names.tolist()], bool)
        visible = allowed[corpus.tenants]
        frequencies = visible.astype(np.float32) @ corpus.words.matrix
        unseen = np.log(np.float32(visible.sum() + 2))
        rarities = unseen - np.log(np.maximum(frequencies, 1))
        masses = np.maximum(corpus.words.matrix @ rarities, 1e-6)
        wording = rarities * np.array([term.isalpha() for term in corpus.words.names], bool)
        at_places = np.bincount(corpus.places.terms[visible], minlength=len(corpus.places.names))
        return cls(corpus, visible, frequencies, rarities, float(unseen), masses, wording, np.cumsum([0, *at_places]))

    def frequency(self, term: str) -> float:
        number = self.corpus.words.numbers.get(term)
        return 0 if number is None else self.frequencies[number]

    def likeness(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How like each of some records is to each of the others, wherever they happened: codes do not count."""
        left, right = self._words(some), self.corpus.words.matrix[others]
        shared = (left @ right.T).toarray()
        meaning = self.corpus.meanings(some) @ self.corpus.meanings(others).T
        return _likeness(shared, left.sum(axis=1)[:, None] + right @ self.wording, meaning)

    def paired_likeness(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The same, of each record and the other at its position."""
        left, right = self._words(some), self.corpus.words.matrix[others]
        meaning = np.einsum("ij,ij->i", self.corpus.meanings(some), self.corpus.meanings(others))
        return _likeness(left.multiply(right).sum(axis=1), left.sum(axis=1) + right @ self.wording, meaning)

    def _words(self, rows: np.ndarray) -> sparse.csr_array:
        held = self.corpus.words.matrix[rows]
        return sparse.csr_array((self.wording[held.indices], held.indices, held.indptr), held.shape)


def _likeness(shared: np.ndarray, masses: np.ndarray, meaning: np.ndarray) -> np.ndarray:
    """The same words make two texts alike whatever the encoder says. Like meaning makes up for some that differ."""
    overlap = 2 * shared / np.maximum(masses, 1e-6)
    return np.maximum(overlap, (overlap + meaning) / 2)
