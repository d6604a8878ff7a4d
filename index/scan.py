"""The nearest among any chosen subset of many vectors. They are held at half precision, which halves a scan's time."""

import numpy as np

from index.threads import FAISS_IS_SAFE


class Scan:
    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors = vectors
        if FAISS_IS_SAFE:
            import faiss

            half = faiss.ScalarQuantizer.QT_fp16
            self._index = faiss.IndexScalarQuantizer(vectors.shape[1], half, faiss.METRIC_INNER_PRODUCT)
            self._index.add_sa_codes(np.ascontiguousarray(vectors, np.float16).view(np.uint8))

    def nearest(self, queries: np.ndarray, among: np.ndarray, k: int) -> np.ndarray:
        """Of the rows that the mask allows, those with one of the `k` largest inner products for some query."""
        if np.count_nonzero(among) <= k or not FAISS_IS_SAFE:
            return self.nearest_by_numpy(queries, among, k)
        import faiss

        bits = np.packbits(among, bitorder="little")
        chosen = faiss.IDSelectorBitmap(bits)
        _, rows = self._index.search(queries, k, params=faiss.SearchParameters(sel=chosen))
        return np.unique(rows[rows >= 0])

    def nearest_by_numpy(self, queries: np.ndarray, among: np.ndarray, k: int) -> np.ndarray:
        rows = np.flatnonzero(among)
        if len(rows) <= k:
            return rows
        return np.unique([rows[largest(products, k)] for products in queries @ self._vectors[rows].T])


def largest(scores: np.ndarray, k: int) -> np.ndarray:
    """The positions of the `k` highest scores, best first. Of equal ones the later wins."""
    high = np.flatnonzero(scores >= np.partition(scores, -k)[-k]) if len(scores) > k else np.arange(len(scores))
    return high[np.argsort(scores[high], kind="stable")[::-1][:k]]
