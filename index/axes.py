"""The main axes of many vectors, by a randomised singular value decomposition (Halko, Martinsson and Tropp 2011).

scikit-learn's takes longer to import than to run, and multiplies a sparse matrix on one core.
"""

from functools import partial

import numpy as np
from scipy import linalg, sparse

from index.neighbours import Matrix
from index.threads import at_once

SPARE = 10
"""Further directions that are followed, so that the last of the wanted ones come out well."""
PASSES = 2
NOISE = 1e-6
"""A direction with less than this share of the first one's variance is rounding error."""

_STRIPE = 64
"""Directions that one thread follows at a time. They stay in its cache."""


def main_axes(matrix: Matrix, count: int) -> np.ndarray:
    """Return (columns, `count`): the directions in which the rows vary most, or fewer if the matrix is smaller."""
    count = min(count, *matrix.shape)
    if count == 0:
        return np.zeros((matrix.shape[1], 0), np.float32)
    wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if wide else matrix
    start = np.random.RandomState(0).normal(size=(tall.shape[1], count + SPARE)).astype(np.float32)
    basis, _ = linalg.qr(_through([tall, tall.T] * PASSES, start), mode="economic", overwrite_a=True)
    projected = _through([tall], basis)
    squares, rotation = np.linalg.eigh((projected.T @ projected).astype(float))
    squares, rotation = squares[: -count - 1 : -1], rotation[:, : -count - 1 : -1]
    if not wide:
        return basis @ rotation.astype(np.float32)
    lengths = np.sqrt(np.where(squares > NOISE * squares[0], squares, np.inf))
    return projected @ (rotation / lengths).astype(np.float32)


def _through(matrices: list[Matrix], directions: np.ndarray) -> np.ndarray:
    """Return the directions multiplied by each matrix in turn."""

    def follow(stripe: np.ndarray) -> np.ndarray:
        for matrix in matrices:
            stripe = matrix @ stripe
        return stripe

    stripes = np.array_split(directions, -(-directions.shape[1] // _STRIPE) if sparse.issparse(matrices[0]) else 1, 1)
    return np.hstack(at_once(*(partial(follow, stripe) for stripe in stripes)))
