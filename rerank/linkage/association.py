"""Which fixes go with which faults, learnt from the believed links by canonical correlation.

A link must not vouch for itself. So time is cut into folds, and a solution is judged by what the other folds taught.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from index.threads import at_once
from rerank.linkage.features import unit
from rerank.records import Pairs

FOLDS = 16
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
            """Each fold needs its own strengths: those of the whole already favour the fold's believed links."""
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
    """The matrix that scales each canonical direction of the columns' side by its correlation."""
    squares, directions = np.linalg.eigh(correlation.T @ correlation)
    return (directions * np.abs(squares) ** 0.5) @ directions.T
