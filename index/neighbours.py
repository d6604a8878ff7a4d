"""Nearest neighbours with FAISS: within each query's time window, or among any subset of many vectors.

One query is too little work to share: threads would spend longer waiting for each other, so none are used.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from scipy import sparse

from index.devices import chosen
from index.threads import FAISS_IS_SAFE

logger = logging.getLogger(__name__)

BLOCK = 128
"""Queries scored at once. Neighbours in time share most of their windows, so a block wastes little."""


@dataclass(frozen=True)
class Windows:
    """For each query, the range `start:stop` of the items that it may find."""

    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def between(cls, times: np.ndarray, earliest: np.ndarray, latest: np.ndarray) -> Self:
        """Return the windows of the items whose sorted `times` lie within each query's bounds, both included."""
        return cls(np.searchsorted(times, earliest), np.searchsorted(times, latest, "right"))

    def holds(self, queries: np.ndarray, items: np.ndarray) -> np.ndarray:
        return (self.start[queries] <= items) & (items < self.stop[queries])

    def foreign(self, queries: np.ndarray) -> int:
        """Return the most items that lie outside one query's window but inside the span of all these queries."""
        start, stop = self.start[queries], self.stop[queries]
        return int(stop.max() - start.min() - (stop - start).min())

    def blocks(self, max_foreign: float = np.inf) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield runs of queries, each with the items that any of them may find."""
        waiting = np.flatnonzero(self.stop > self.start)
        runs = [waiting[first : first + BLOCK] for first in reversed(range(0, len(waiting), BLOCK))]
        while runs:
            if self.foreign(queries := runs.pop()) > max_foreign:
                runs += reversed(np.array_split(queries, 2))
            else:
                yield queries, np.arange(self.start[queries].min(), self.stop[queries].max())


Matrix = Any
"""A NumPy array or a SciPy CSR array, with one row per record."""

Found = tuple[np.ndarray, np.ndarray]

MAX_FOREIGN = 48
"""The most neighbours that a query finds only to discard them. On a GPU, FAISS finds at most 2,048 in all."""

_GPU_SCRATCH_BYTES = 2**27
"""Bytes. FAISS would reserve ten times as many, which the models need more."""
_gpu_turn = threading.Lock()


def nearest(queries: np.ndarray, items: np.ndarray, windows: Windows, k: int) -> Found:
    """Return (queries, items) as positions: the `k` items of the largest inner product in each query's window.

    FAISS's GPU search cannot be told to skip items. So a run of queries searches all its windows at once, for as many
    more neighbours as any of them must discard.
    """
    if not FAISS_IS_SAFE:
        return best(lambda rows, columns: products(queries[rows], items[columns]), windows, k)
    queries, items = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(items, np.float32)
    found = [np.zeros((2, 0), int)]
    for run, span in windows.blocks(MAX_FOREIGN):
        wanted = min(k + windows.foreign(run), len(span))
        hits = _search(queries[run], items[span[0] : span[-1] + 1], wanted)
        held = (hits >= 0) & windows.holds(run[:, None], hits + span[0])
        rows, ranks = np.nonzero(held & (held.cumsum(axis=1) <= k))
        found.append(np.stack([run[rows], span[hits[rows, ranks]]]))
    all_queries, all_items = np.concatenate(found, axis=1)
    return all_queries, all_items


def _search(queries: np.ndarray, items: np.ndarray, k: int) -> np.ndarray:
    import faiss

    if chosen() == "cuda" and (resources := _gpu_resources()):
        with _gpu_turn:  # The resources serve one thread at a time.
            return np.asarray(faiss.knn_gpu(resources, queries, items, k, metric=faiss.METRIC_INNER_PRODUCT)[1])
    return np.asarray(faiss.knn(queries, items, k, metric=faiss.METRIC_INNER_PRODUCT)[1])


@cache
def _gpu_resources() -> Any:
    import faiss

    if hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus():
        resources = faiss.StandardGpuResources()
        resources.setTempMemory(_GPU_SCRATCH_BYTES)
        return resources
    logger.info(
        "Retrieval stays on the processor: the installed FAISS cannot use the GPU. faiss-cpu and faiss-gpu overwrite "
        "each other, so run: pip uninstall -y faiss-cpu faiss-gpu && pip install faiss-gpu"
    )
    return None


def best(score: Callable[[np.ndarray, np.ndarray], np.ndarray], windows: Windows, k: int) -> Found:
    """Return (queries, items) as positions: the `k` items of the highest score in each query's window.

    `score(queries, items)` gives a matrix, with -inf for what is no match.
    """
    found = [np.zeros((2, 0), int)]
    for queries, items in windows.blocks():
        scores = np.where(windows.holds(queries[:, None], items), score(queries, items), -np.inf)
        top = np.argpartition(-scores, min(k, len(items)) - 1, axis=1)[:, :k]
        rows, ranks = np.nonzero(np.take_along_axis(scores, top, axis=1) > -np.inf)
        found.append(np.stack([queries[rows], items[top[rows, ranks]]]))
    all_queries, all_items = np.concatenate(found, axis=1)
    return all_queries, all_items


LONG_ROW = 30
"""Terms. Longer rows share some with nearly every other, so a product of all with all would waste most of its work."""
SPARSE_COST = 20
"""The multiplications with a dense matrix that take as long as one between two sparse ones."""
_DENSE_CELLS = 2**20


def products(left: Matrix, right: Matrix) -> np.ndarray:
    """Return the inner product of every row of `left` with every row of `right`."""
    if not sparse.issparse(left):
        return left @ right.T
    if left.shape[0] < right.shape[0]:
        return products(right, left).T
    if right.shape[0] > SPARSE_COST and left.nnz > LONG_ROW * left.shape[0]:
        ours, theirs = (np.bincount(each.indices, minlength=left.shape[1]) for each in (left, right))
        if (common := SPARSE_COST * ours * theirs > (ours + SPARSE_COST) * right.shape[0]).any():
            by_rare = (left[:, ~common] @ right[:, ~common].T).toarray()
            return by_rare + left[:, common] @ right[:, common].T.toarray("C")
    return (left @ right.T).toarray()


def shared_columns(left: Matrix, right: Matrix) -> tuple[Matrix, Matrix]:
    """Return two sparse matrices without the columns that add nothing to their products but cost time."""
    theirs = np.unique(right.indices)
    shared = theirs[np.bincount(places(left.indices, theirs), minlength=len(theirs) + 1)[1:] > 0]
    return with_columns(left, shared), with_columns(right, shared)


SEARCH_COST = 200
"""The entries of a table that are cleared in the time of one binary search."""


def places(wanted: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the place of each wanted column among the sorted `columns`, counted from 1, or 0 if it is none of them."""
    if not len(columns):
        return np.zeros(len(wanted), np.int32)
    if len(wanted) * SEARCH_COST < columns[-1]:
        found = np.searchsorted(columns, wanted, "right")
        return np.where(columns[found - 1] == wanted, found, 0).astype(np.int32)
    table = np.zeros(columns[-1] + 2, np.int32)
    table[columns] = np.arange(1, len(columns) + 1)
    return table.take(wanted, mode="clip")


def with_columns(matrix: Matrix, columns: np.ndarray) -> Matrix:
    """Return some sorted columns of a sparse matrix. SciPy's indexing would visit all the others."""
    found = places(matrix.indices, columns)
    kept = np.flatnonzero(found)
    starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[kept], found[kept] - 1, starts), (matrix.shape[0], len(columns)))


def paired_products(left: Matrix, right: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the inner product of `left[rows[i]]` and `right[columns[i]]`, for sorted `rows`."""
    if sparse.issparse(left) and left.nnz > LONG_ROW * left.shape[0]:
        return _looked_up(left, right, rows, columns)
    result = np.zeros(len(rows), np.float32)
    for first in range(0, left.shape[0], BLOCK):
        here = slice(*np.searchsorted(rows, [first, first + BLOCK]))
        needed, position = np.unique(columns[here], return_inverse=True)
        if len(needed):
            result[here] = products(left[first : first + BLOCK], right[needed])[rows[here] - first, position]
    return result


def _looked_up(left: Matrix, right: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `paired_products` by looking up each pair's terms in a dense copy of a few rows of `left`."""
    result, width = np.zeros(len(rows), np.float32), left.shape[1]
    count = min(max(_DENSE_CELLS // width, 1), left.shape[0])
    dense = np.zeros(count * width, np.float32)
    for first in range(0, left.shape[0], count):
        here, starts = slice(*np.searchsorted(rows, [first, first + count])), left.indptr[first : first + count + 1]
        if here.start < here.stop:
            own = slice(starts[0], starts[-1])
            cells = left.indices[own] + np.repeat(np.arange(len(starts) - 1) * width, np.diff(starts))
            dense[cells], theirs = left.data[own], right[columns[here]]
            places = theirs.indices + np.repeat(((rows[here] - first) * width).astype(np.int32), np.diff(theirs.indptr))
            result[here] = sparse.csr_array((theirs.data, places, theirs.indptr), (theirs.shape[0], len(dense))) @ dense
            dense[cells] = 0
    return result


SHORTLIST, MIN_SHORTLIST = 25, 800
"""For each row that is wanted, so many are compared exactly: those whose signs agree most with the query's."""
_ROWS_PER_BLOCK = 20_000


class NumpyScan:
    """Exact search in NumPy: the reference, and the fallback where FAISS cannot be loaded."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors = vectors

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._vectors[rows].astype(np.float32)

    def nearest(self, query: np.ndarray, pools: Sequence[tuple[np.ndarray, int]]) -> list[np.ndarray]:
        """Return for each pool, its rows and a count, so many of them with the largest inner products."""
        return [rows[largest(inner(query[None], self.vectors(rows))[0], k)] for rows, k in pools]


class FaissScan(NumpyScan):
    """Compares the vectors' signs first. They take a sixteenth of the memory, and memory is what a scan waits for."""

    def __init__(self, vectors: np.ndarray) -> None:
        super().__init__(vectors)
        with _faiss() as faiss:
            self._decoder = faiss.IndexScalarQuantizer(vectors.shape[1], faiss.ScalarQuantizer.QT_fp16)
        blocks = np.array_split(vectors, len(vectors) // _ROWS_PER_BLOCK + 1)
        self._signs = np.vstack(list(map(_signs, blocks)))

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        with _faiss():
            return self._decoder.sa_decode(self._vectors.take(rows, axis=0).view(np.uint8))

    def nearest(self, query: np.ndarray, pools: Sequence[tuple[np.ndarray, int]]) -> list[np.ndarray]:
        differing, ours, found = np.empty(len(self._signs), np.int32), _signs(query[None]), []
        with _faiss() as faiss:
            left, right, counts = map(faiss.swig_ptr, (ours, self._signs, differing))
            faiss.hammings(left, right, 1, *self._signs.shape, counts)
            for rows, k in pools:
                if len(rows) > k:
                    rows = rows[_least(differing.take(rows), max(SHORTLIST * k, MIN_SHORTLIST))]
                    exact = faiss.IndexScalarQuantizer(
                        len(query), faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
                    )
                    exact.add_sa_codes(self._vectors.take(rows, axis=0).view(np.uint8))
                    rows = rows[exact.search(query[None], k)[1][0]]
                found.append(rows)
        return found


def _least(counts: np.ndarray, k: int) -> np.ndarray:
    """Return the positions of the `k` lowest counts. Of equal ones the earlier wins."""
    low = np.flatnonzero(counts <= np.partition(counts, k - 1)[k - 1]) if len(counts) > k else np.arange(len(counts))
    return low[np.argsort(counts[low], kind="stable")[:k]]


def scan_of(vectors: np.ndarray) -> NumpyScan:
    """Return a nearest-neighbour search over float16 vectors, by FAISS where that is safe to load."""
    return FaissScan(vectors) if FAISS_IS_SAFE else NumpyScan(vectors)


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the inner product of every row of `left` with every row of `right`, without BLAS and its threads."""
    return np.einsum("ik,jk->ij", left, right)


def largest(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the positions of the `k` highest scores, best first. Of equal ones the later wins."""
    high = np.flatnonzero(scores >= np.partition(scores, -k)[-k]) if len(scores) > k else np.arange(len(scores))
    return high[np.argsort(scores[high], kind="stable")[::-1][:k]]


def _signs(vectors: np.ndarray) -> np.ndarray:
    """Return each vector's sign bits as bytes, filled up to whole 64-bit words."""
    bits = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), bool)
    bits[:, : vectors.shape[1]] = vectors.astype(np.float16, copy=False).view(np.int16) < 0
    return np.packbits(bits, axis=1)


@contextmanager
def _faiss() -> Iterator[Any]:
    """Yield FAISS limited to one thread. OpenMP's limit is the calling thread's, so other work keeps its own."""
    import faiss

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(before)
