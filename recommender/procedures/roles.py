"""Gives a solution its role: a ridge regression over cues and spelling, fitted to the bundled examples.

It reads the one text and nothing else, so a role is the same in every log and store, and with any encoder.
The search index keeps the roles, so after any change here or to the examples, raise `search.derived.VERSION`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from index.postings import Strings, ranges
from recommender.entries.cues import plain
from recommender.procedures import ROLES
from recommender.procedures.cues import cues

PENALTY = 1.0
"""Of the regression, on features of about unit length."""
CUE_WEIGHT = 0.4
"""A text's n-grams have length 1. This brings its cues to about that."""
REPAIR_BONUS = 0.15
"""Most solutions are repairs, which the examples do not tell, and a missed one costs a search the most."""
LONGEST_TEXT = 1000
"""Characters that are read."""

_BUCKETS = 262_139  # A prime, and about forty times the number of the examples' n-grams.
_CHUNK = 5000


def find_roles(texts: Collection[str]) -> np.ndarray:
    """For each text, its role's place in `ROLES`."""
    positions, distinct = pd.factorize(pd.Series(texts, dtype="str").str.slice(stop=LONGEST_TEXT))
    lower = plain(distinct.tolist())
    chunks = (_model().judge(lower[start : start + _CHUNK]) for start in range(0, len(lower), _CHUNK))
    return np.concatenate([np.zeros(0, np.int8), *chunks])[positions]


@dataclass(frozen=True)
class _Model:
    rarities: np.ndarray
    """Of each n-gram among the examples. One that they lack counts for nothing."""
    weights: np.ndarray

    @classmethod
    def fit(cls, texts: pd.Series, roles: np.ndarray) -> Self:
        holders = (_ngrams(texts) > 0).sum(axis=0)
        rarities = np.where(holders > 0, 1 + np.log((1 + len(texts)) / (1 + holders)), 0)
        features = _features(texts, rarities)
        kernel = (features @ features.T).toarray() + PENALTY * np.eye(len(texts))
        return cls(rarities, features.T @ np.linalg.solve(kernel, np.eye(len(ROLES))[roles]))

    def judge(self, texts: pd.Series) -> np.ndarray:
        scores = _features(texts, self.rarities) @ self.weights
        scores[:, ROLES.index("repair")] += REPAIR_BONUS
        return scores.argmax(axis=1).astype(np.int8)


@cache
def _model() -> _Model:
    folder = resources.files("recommender.procedures") / "examples"
    examples = [(folder / f"{role}.txt").read_text("utf-8").splitlines() for role in ROLES]
    return _Model.fit(
        plain([text for some in examples for text in some]), np.repeat(range(len(ROLES)), list(map(len, examples)))
    )


def _features(texts: pd.Series, rarities: np.ndarray) -> sparse.csr_array:
    """The n-grams, the cues, and a constant."""
    ngrams = _ngrams(texts)
    lengths = np.sqrt(ngrams @ rarities**2).clip(min=1)
    ngrams.data = rarities[ngrams.indices] / np.repeat(lengths, np.diff(ngrams.indptr))
    rest = np.column_stack([CUE_WEIGHT * cues(texts), np.ones(len(texts))])
    return sparse.hstack([ngrams, sparse.csr_array(rest)], format="csr")


def _ngrams(texts: pd.Series) -> sparse.csr_array:
    """Each run of four bytes, read as a number and hashed."""
    padded = Strings.of("  " + texts + "  ")
    positions, starts = ranges(padded.starts[:-1], padded.starts[1:] - 3)
    runs = np.ndarray(len(padded.data) - 3, "<u4", padded.data, strides=(1,))[positions]
    return sparse.csr_array((np.ones(len(runs)), runs % _BUCKETS, starts), (len(texts), _BUCKETS))
