"""The spaces in which records are compared, fitted on a log without any links."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import mmh3
import numpy as np
import pandas as pd
from scipy import sparse

from index.axes import main_axes
from index.lexical import Lexicon, Rarity, Terms, long_numbers, present
from index.neighbours import Matrix
from index.threads import at_once
from rerank.linkage.funclocs import ancestry
from rerank.records import Records

MEANING_AXES, SPELLING_AXES, FUNCLOC_AXES = 64, 256, 64
"""The size of a summary. Thousands of links can relate a few hundred axes, and no more."""


@dataclass(frozen=True)
class Features:
    """Records in each space, one row each."""

    hours: np.ndarray
    meaning: np.ndarray
    grams: sparse.csr_array
    words: sparse.csr_array
    tags: sparse.csr_array
    numbers: sparse.csr_array
    """Notification and order numbers."""
    author: np.ndarray
    """A hash of the name, or 0."""
    craft: np.ndarray
    summary: np.ndarray
    """The main axes of meaning and spelling, which the association relates."""
    funcloc: np.ndarray

    def __len__(self) -> int:
        return len(self.hours)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, view.name)[chosen] for view in fields(self)))

    @classmethod
    def stack(cls, some: list[Self]) -> Self:
        return cls(*(_stack([getattr(views, view.name) for views in some]) for view in fields(cls)))


@dataclass(frozen=True)
class Featurizer:
    centre: np.ndarray
    lexicon: Lexicon
    levels: Rarity
    meaning_axes: np.ndarray
    spelling_axes: np.ndarray
    funcloc_axes: np.ndarray

    @classmethod
    def fit(cls, groups: list[Records]) -> Self:
        terms = [Terms.count(records.texts) for records in groups]
        vectors = np.concatenate([records.vectors for records in groups])
        centre = vectors.mean(axis=0)
        lexicon = Lexicon.fit(terms)
        grams = _stack([lexicon.grams.unit_vectors(some.grams) for some in terms])
        funclocs = _levels(np.concatenate([records.paths for records in groups]))
        levels = Rarity.fit(funclocs)
        spelling_axes, meaning_axes, funcloc_axes = at_once(
            partial(main_axes, grams, SPELLING_AXES),
            partial(main_axes, vectors - centre, MEANING_AXES),
            partial(main_axes, levels.unit_vectors(funclocs), FUNCLOC_AXES),
        )
        return cls(centre, lexicon, levels, meaning_axes, spelling_axes, funcloc_axes)

    def transform(self, records: Records) -> Features:
        weighed = self.lexicon.weigh(Terms.count(records.texts))
        meaning = unit(records.vectors - self.centre)
        summary = np.c_[unit(meaning @ self.meaning_axes), unit(weighed.grams @ self.spelling_axes)]
        funcloc = unit(self.levels.unit_vectors(_levels(records.paths)) @ self.funcloc_axes)
        numbers = self.lexicon.words.weigh(present([long_numbers(text) for text in records.texts]))
        lexical = weighed.grams, weighed.words, weighed.tags, numbers
        return Features(
            records.hours, meaning, *lexical, _hashed(records.authors), _hashed(records.crafts), summary, funcloc
        )


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length one. A row that is no more than rounding noise stays near zero."""
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-3)).astype(np.float32)


def _hashed(names: np.ndarray) -> np.ndarray:
    return np.array([mmh3.hash(name.casefold().encode()) if name else 0 for name in names], np.int32)


def _levels(paths: np.ndarray) -> sparse.csr_array:
    codes, distinct = pd.factorize(paths)
    return present([ancestry(path) for path in distinct])[codes]


def _stack(matrices: list[Matrix]) -> Matrix:
    return sparse.vstack(matrices, format="csr") if sparse.issparse(matrices[0]) else np.concatenate(matrices)
