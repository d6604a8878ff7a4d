"""The records that one caller may see, with statistics that come from them alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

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
