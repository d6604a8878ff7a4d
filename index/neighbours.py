"""Each query's best items within its window. Results are two aligned arrays: queries and items."""

import logging
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from index.devices import on_gpu
from index.threads import FAISS_IS_SAFE
from index.windows import BLOCK, Windows

logger = logging.getLogger(__name__)

Matrix = Any
"""A NumPy array or a SciPy CSR array, with one row per record."""

Found = tuple[np.ndarray, np.ndarray]

MAX_FOREIGN = 48
"""The most neighbours that a query finds only to discard them. On a GPU, FAISS finds at most 2,048 in all."""

_GPU_SCRATCH = 2**27
"""Bytes. FAISS would reserve ten times as many, which the models need more."""
_gpu_turn = threading.Lock()


def nearest(queries: np.ndarray, items: np.ndarray, windows: Windows, k: int) -> Found:
    """The `k` items of the largest inner product, by FAISS.

    Its GPU search cannot be told to skip items. So a run of queries searches all its windows at once, for as many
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

    if on_gpu() and (resources := _gpu_resources()):
        with _gpu_turn:  # The resources serve one thread at a time.
            return np.asarray(faiss.knn_gpu(resources, queries, items, k, metric=faiss.METRIC_INNER_PRODUCT)[1])
    return np.asarray(faiss.knn(queries, items, k, metric=faiss.METRIC_INNER_PRODUCT)[1])


@cache
def _gpu_resources() -> Any:
    import faiss

    if hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus():
        resources = faiss.StandardGpuResources()
        resources.setTempMemory(_GPU_SCRATCH)
        return resources
    logger.info(
        "Retrieval stays on the processor: the installed FAISS cannot use the GPU. faiss-cpu and faiss-gpu overwrite "
        "each other, so run: pip uninstall -y faiss-cpu faiss-gpu && pip install faiss-gpu"
    )
    return None


def best(score: Callable[[np.ndarray, np.ndarray], np.ndarray], windows: Windows, k: int) -> Found:
    """The `k` items of the highest score. `score(queries, items)` gives a matrix, with -inf for what is no match."""
    found = [np.zeros((2, 0), int)]
    for queries, items in windows.blocks():
        scores = np.where(windows.holds(queries[:, None], items), score(queries, items), -np.inf)
        top = np.argpartition(-scores, min(k, len(items)) - 1, axis=1)[:, :k]
        rows, ranks = np.nonzero(np.take_along_axis(scores, top, axis=1) > -np.inf)
        found.append(np.stack([queries[rows], items[top[rows, ranks]]]))
    all_queries, all_items = np.concatenate(found, axis=1)
    return all_queries, all_items


def products(left: Matrix, right: Matrix) -> np.ndarray:
    """The inner product of every row of `left` with every row of `right`."""
    result = left @ right.T
    return result.toarray() if sparse.issparse(result) else result


def shared_columns(left: Matrix, right: Matrix) -> tuple[Matrix, Matrix]:
    """Two sparse matrices without the columns that add nothing to their products, each of which costs time."""
    shared = np.intersect1d(left.indices, right.indices)
    return left[:, shared], right[:, shared]


def paired_products(left: Matrix, right: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The inner product of `left[rows[i]]` and `right[columns[i]]`, for sorted `rows`."""
    result = np.zeros(len(rows), np.float32)
    for first in range(0, left.shape[0], BLOCK):
        here = slice(*np.searchsorted(rows, [first, first + BLOCK]))
        needed, position = np.unique(columns[here], return_inverse=True)
        if len(needed):
            result[here] = products(left[first : first + BLOCK], right[needed])[rows[here] - first, position]
    return result
