"""Each query's best items within its window. Results are two aligned arrays: queries and items."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from index.threads import FAISS_IS_SAFE
from index.windows import BLOCK, Windows

Matrix = Any
"""A NumPy array or a SciPy CSR array, with one row per record."""

Found = tuple[np.ndarray, np.ndarray]


def nearest(queries: np.ndarray, items: np.ndarray, windows: Windows, k: int) -> Found:
    """The `k` items of the largest inner product, by FAISS."""
    if not FAISS_IS_SAFE:
        return best(lambda rows, columns: products(queries[rows], items[columns]), windows, k)
    import faiss

    queries, items = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(items, np.float32)
    found = np.full((len(queries), k), -1)
    for query in np.flatnonzero(windows.stop > windows.start):
        start, stop = windows.start[query], windows.stop[query]
        _, hits = faiss.knn(queries[query : query + 1], items[start:stop], k, faiss.METRIC_INNER_PRODUCT)
        found[query] = np.where(hits[0] < 0, -1, hits[0] + start)
    rows, ranks = np.nonzero(found >= 0)
    return rows, found[rows, ranks]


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
