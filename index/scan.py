"""The nearest among any chosen subset of many vectors. They are held at half precision, which halves a scan's time.

One query is too little work to share: threads would spend longer waiting for each other, so none are used.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from index.threads import FAISS_IS_SAFE


class NumpyScan:
    """The reference, and the way where FAISS cannot be loaded."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors = vectors

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._vectors[rows].astype(np.float32)

    def nearest(self, queries: np.ndarray, among: np.ndarray, k: int) -> np.ndarray:
        """Of the rows that the mask allows, those with one of the `k` largest inner products for some query."""
        rows = np.flatnonzero(among)
        return np.unique([rows[largest(each, k)] for each in inner(queries, self.vectors(rows))])


class FaissScan(NumpyScan):
    def __init__(self, vectors: np.ndarray) -> None:
        super().__init__(vectors)
        with _faiss() as faiss:
            half = faiss.ScalarQuantizer.QT_fp16
            self._index = faiss.IndexScalarQuantizer(vectors.shape[1], half, faiss.METRIC_INNER_PRODUCT)
            faiss.copy_array_to_vector(vectors.view(np.uint8).ravel(), self._index.codes)
            self._index.ntotal = len(vectors)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        with _faiss():
            return self._index.sa_decode(self._vectors[rows].view(np.uint8))

    def nearest(self, queries: np.ndarray, among: np.ndarray, k: int) -> np.ndarray:
        if np.count_nonzero(among) <= k:
            return np.flatnonzero(among)
        with _faiss() as faiss:
            chosen = faiss.IDSelectorBitmap(np.packbits(among, bitorder="little"))
            _, rows = self._index.search(queries, k, params=faiss.SearchParameters(sel=chosen))
        return np.unique(rows[rows >= 0])


def scan_of(vectors: np.ndarray) -> NumpyScan:
    """Over float16 vectors."""
    return FaissScan(vectors) if FAISS_IS_SAFE else NumpyScan(vectors)


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The inner product of every row with every row, without BLAS and its threads."""
    return np.einsum("ik,jk->ij", left, right)


def largest(scores: np.ndarray, k: int) -> np.ndarray:
    """The positions of the `k` highest scores, best first. Of equal ones the later wins."""
    high = np.flatnonzero(scores >= np.partition(scores, -k)[-k]) if len(scores) > k else np.arange(len(scores))
    return high[np.argsort(scores[high], kind="stable")[::-1][:k]]


@contextmanager
def _faiss() -> Iterator[Any]:
    """OpenMP's limit belongs to the calling thread, so other work in the process keeps its own."""
    import faiss

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(before)
