"""Says what an entry is: a problem, information, or a solution in one of its roles.

It is a logistic regression over spelling and cues. It reads the one text and no embedding, so it says the same in
every log and with any encoder. `python -m data.fit` makes the weights that ship.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import log_softmax

from index.postings import Strings, ranges
from recommender.enrich.cues import cues, plain
from recommender.kinds import ROLES

KINDS = ("problem", "information", *ROLES)
WEIGHTS_FILE = Path(__file__).with_name("classifier.npz")

MAX_CHARACTERS = 1000
"""What an entry is shows long before that."""
GRAM_BYTES = (3, 4, 5, 7)
BUCKETS = 131_071
CUE_WEIGHT = 0.15
"""A text's n-grams have length 1. This brings its cues to about that."""
PENALTY = 1 / 35
FIT_STEPS = 120

_CHUNK = 5000


@dataclass(frozen=True)
class Classifier:
    idf: np.ndarray
    """(`BUCKETS`,). An n-gram that fewer than two examples have counts for nothing."""
    weights: np.ndarray
    """(features, `KINDS`)"""

    @classmethod
    def fit(cls, texts: list[str], kinds: np.ndarray) -> Self:
        """Fit the classifier to texts, each labelled with an index into `KINDS`."""
        from scipy.optimize import minimize

        holders = _ngrams(texts).sum(axis=0)
        idf = np.where(holders > 1, 1 + np.log(len(texts) / (1 + holders)), 0).astype(np.float32)
        features, targets = _features(texts, idf), np.eye(len(KINDS), dtype=np.float32)[kinds]

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            predicted = log_softmax(features @ flat.reshape(-1, len(KINDS)).astype(np.float32), axis=1)
            gradient = (features.T @ (np.exp(predicted) - targets)).ravel() + PENALTY * flat
            return PENALTY / 2 * flat @ flat - (predicted * targets).sum(dtype=float), gradient

        start = np.zeros(features.shape[1] * len(KINDS))
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": FIT_STEPS, "maxcor": 5})
        return cls(idf, best.x.reshape(-1, len(KINDS)).astype(np.float32))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, idf=self.idf.astype(np.float16), weights=self.weights.round(2).astype(np.float16))

    def log_probabilities(self, texts: Collection[str]) -> np.ndarray:
        """Return (texts, `KINDS`): the log probability of each kind."""
        positions, distinct = pd.factorize(pd.Series(texts, dtype="str"))
        chunks = (distinct[start : start + _CHUNK].tolist() for start in range(0, len(distinct), _CHUNK))
        scores = [log_softmax(_features(some, self.idf) @ self.weights, axis=1) for some in chunks]
        return np.concatenate([np.zeros((0, len(KINDS)), np.float32), *scores])[positions]

    def roles(self, texts: Collection[str]) -> np.ndarray:
        """Return (texts, `ROLES`): the probability of each role, given that the text is a solution."""
        odds = np.exp(self.log_probabilities(texts)[:, -len(ROLES) :]) + 1e-20
        return odds / odds.sum(axis=1, keepdims=True)


@cache
def shipped() -> Classifier:
    with np.load(WEIGHTS_FILE) as file:
        return Classifier(file["idf"].astype(np.float32), file["weights"].astype(np.float32))


def _features(texts: list[str], idf: np.ndarray) -> sparse.csr_array:
    """Return (texts, features): the n-grams, the cues, the length and a constant."""
    texts = [text[:MAX_CHARACTERS] for text in texts]
    ngrams = _ngrams(texts)
    lengths = np.sqrt(ngrams @ idf**2).clip(min=1)
    ngrams.data = idf[ngrams.indices] / np.repeat(lengths, np.diff(ngrams.indptr))
    length = 0.2 * (np.log([len(text) + 10 for text in texts]) - 4.2).clip(max=1)
    rest = np.c_[CUE_WEIGHT * cues(texts), length, np.full(len(texts), 0.5)].astype(np.float32)
    return sparse.hstack([ngrams, sparse.csr_array(rest)], format="csr")


def _ngrams(texts: list[str]) -> sparse.csr_array:
    """Return (texts, `BUCKETS`): 1 for each byte n-gram. Each is read as a number, which spares a loop in Python."""
    padded = Strings.of("\x02 " + plain(texts).str.replace("[0-9]", "0", regex=True) + " \x03" + " " * 5)
    positions, starts = ranges(padded.starts[:-1], padded.starts[1:] - 7)
    runs = np.ndarray(len(padded.data) - 7, "<u8", padded.data, strides=(1,))[positions]
    buckets = (runs[:, None] & np.array([256**size - 1 for size in GRAM_BYTES], np.uint64)) % BUCKETS
    ones, columns = np.ones(buckets.size, np.float32), buckets.ravel().astype(np.int32)
    ngrams = sparse.csr_array((ones, columns, starts * len(GRAM_BYTES)), (len(texts), BUCKETS))
    ngrams.sum_duplicates()
    ngrams.data[:] = 1
    return ngrams
