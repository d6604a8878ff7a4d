"""The nearest among any chosen subset of many vectors. They are held at half precision, which halves a scan's time.

One query is too little work to share: threads would spend longer waiting for each other, so none are used.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from index.threads import FAISS_IS_SAFE

SHORTLIST, MIN_SHORTLIST = 25, 800
"""For each row that is wanted, so many are compared exactly: those whose signs agree most with the query's."""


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
        self._signs = _signs(vectors)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        with _faiss():
            return self._index.sa_decode(self._vectors[rows].view(np.uint8))

    def nearest(self, queries: np.ndarray, among: np.ndarray, k: int) -> np.ndarray:
        if len(allowed := np.flatnonzero(among)) <= k:
            return allowed
        found = []
        with _faiss() as faiss:
            for query in queries[:, None]:
                shortlist = np.zeros(len(among), bool)
                shortlist[self._roughly_nearest(query, allowed, max(SHORTLIST * k, MIN_SHORTLIST))] = True
                chosen = faiss.IDSelectorBitmap(np.packbits(shortlist, bitorder="little"))
                found.append(self._index.search(query, k, params=faiss.SearchParameters(sel=chosen))[1])
        return np.unique(found)

    def _roughly_nearest(self, query: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
        """Signs take a sixteenth of the memory, and memory is what a scan waits for."""
        if len(rows) <= count:
            return rows
        differing = np.einsum("ij->i", np.bitwise_count(self._signs.take(rows, axis=0) ^ _signs(query)), dtype=np.int16)
        return rows[np.argsort(differing, kind="stable")[:count]]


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


def _signs(vectors: np.ndarray) -> np.ndarray:
    """A bit for each number, in 64-bit words."""
    bits = np.packbits(vectors.astype(np.float16, copy=False).view(np.int16) < 0, axis=1)
    return np.pad(bits, [(0, 0), (0, -bits.shape[1] % 8)]).view(np.uint64)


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
