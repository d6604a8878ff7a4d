"""The spaces in which records are compared: those fitted without links, and the association of fixes with faults.

A link must not be evidence for itself. So time is cut into folds, and a solution is scored by a fit to the other folds.
"""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Self

import mmh3
import numpy as np
import pandas as pd
from scipy import sparse

from index.axes import main_axes
from index.lexical import Idf, Lexicon, Terms, long_numbers, present
from index.neighbours import Matrix
from index.threads import at_once
from rerank.linkage.funclocs import ancestry
from rerank.records import Pairs, Records

MEANING_AXES, SPELLING_AXES, FUNCLOC_AXES = 128, 256, 64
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

    def sharing(self, stacked: Self) -> Self:
        """Return these records with their dense arrays as views of a stack that starts with them."""
        dense = (view.name for view in fields(self) if not sparse.issparse(getattr(self, view.name)))
        return replace(self, **{name: getattr(stacked, name)[: len(self)] for name in dense})

    @classmethod
    def stack(cls, some: list[Self]) -> Self:
        return cls(*(_stack([getattr(views, view.name) for views in some]) for view in fields(cls)))


@dataclass(frozen=True)
class Featurizer:
    centre: np.ndarray
    lexicon: Lexicon
    levels: Idf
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
        levels = Idf.fit(funclocs)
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
    """Return rows scaled to length one. A row that is no more than rounding noise stays near zero."""
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-3)).astype(np.float32)


def _hashed(names: np.ndarray) -> np.ndarray:
    return np.array([mmh3.hash(name.casefold().encode()) if name else 0 for name in names], np.int32)


def _levels(paths: np.ndarray) -> sparse.csr_array:
    codes, distinct = pd.factorize(paths)
    return present([ancestry(path) for path in distinct])[codes]


def _stack(matrices: list[Matrix]) -> Matrix:
    return sparse.vstack(matrices, format="csr") if sparse.issparse(matrices[0]) else np.concatenate(matrices)


FOLDS = 8
"""Each fold learns from all the others, so more folds waste fewer links."""
MIN_LINKS = 200
"""With fewer, the association learns noise."""
MIN_PROBABILITY = 0.05
RIDGE = 1.0
"""Times the mean variance. It keeps faint directions from being blown up."""


@dataclass(frozen=True)
class Whitening:
    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, weights: np.ndarray) -> Self:
        centre = weights @ vectors
        variances, axes = np.linalg.eigh(((vectors - centre).T * weights) @ (vectors - centre))
        return cls(centre, axes / np.sqrt(np.abs(variances) + RIDGE * variances.mean() + 1e-9))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.centre) @ self.axes


@dataclass(frozen=True)
class Association:
    """Maps solutions to queries and problems to keys, whose inner product is high where the two go together."""

    solutions: Whitening
    problems: Whitening
    fold_starts: np.ndarray
    maps: np.ndarray
    """For each fold, from whitened solutions to whitened problems."""
    emphasis: np.ndarray
    """Stresses the directions of a problem that solutions tell about."""

    @classmethod
    def fit(
        cls, solutions: np.ndarray, problems: np.ndarray, hours: np.ndarray, pairs: Pairs, probabilities: np.ndarray
    ) -> Self:
        pairs, probabilities = pairs[probabilities > MIN_PROBABILITY], probabilities[probabilities > MIN_PROBABILITY]
        shares = (probabilities / probabilities.sum()).astype(np.float32)
        links = sparse.csr_array((shares, (pairs.solutions, pairs.problems)), (len(solutions), len(problems)))
        of_solutions, of_problems = at_once(
            partial(Whitening.fit, solutions, links.sum(axis=1)), partial(Whitening.fit, problems, links.sum(axis=0))
        )
        left, right = of_solutions(solutions), links @ of_problems(problems)
        fold_starts = np.quantile(hours, np.arange(1, FOLDS) / FOLDS)
        folds = np.searchsorted(fold_starts, hours)
        whole = left.T @ right

        def without(fold: int) -> np.ndarray:
            """Return the map fitted without a fold, with its own strengths: the whole's favour the fold's links."""
            correlation = whole - left[folds == fold].T @ right[folds == fold]
            return _strength(correlation.T) @ correlation

        emphasis, *maps = at_once(partial(_strength, whole), *(partial(without, fold) for fold in range(FOLDS)))
        return cls(of_solutions, of_problems, fold_starts, np.stack(maps), emphasis)

    def queries(self, solutions: np.ndarray, hours: np.ndarray) -> np.ndarray:
        whitened, folds = self.solutions(solutions), np.searchsorted(self.fold_starts, hours)
        queries = np.zeros((len(solutions), self.maps.shape[2]), np.float32)
        for fold, mapping in enumerate(self.maps):
            queries[folds == fold] = whitened[folds == fold] @ mapping
        return unit(queries)

    def keys(self, problems: np.ndarray) -> np.ndarray:
        whitened = self.problems(problems)
        return whitened / np.maximum(np.linalg.norm(whitened @ self.emphasis, axis=1, keepdims=True), 1e-3)


def _strength(correlation: np.ndarray) -> np.ndarray:
    """Return the matrix that scales each canonical direction of the columns' side by its correlation."""
    squares, directions = np.linalg.eigh(correlation.T @ correlation)
    return (directions * np.abs(squares) ** 0.5) @ directions.T
