"""What one would write in place of this project. Each baseline gives a chain for every row of a log.

As a script, it runs `retrieve_and_rerank`:   python benchmarks/baselines.py IN.csv OUT.csv
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from index import models
from rerank.models.sequences import funcloc_overlap

WINDOW = np.timedelta64(72, "h")


def rule(log: pd.DataFrame) -> pd.Series:
    """The latest problem with the best funcloc overlap."""
    codes = log["funcloc"].to_numpy()
    return _choose(log, lambda solution, problems: [funcloc_overlap(codes[solution], code) for code in codes[problems]])


def nearest_embedding(log: pd.DataFrame, vectors: np.ndarray) -> pd.Series:
    return _choose(log, lambda solution, problems: vectors[problems] @ vectors[solution])


def retrieve_and_rerank(log: pd.DataFrame) -> pd.Series:
    """As the libraries' manuals have it: the ten nearest embeddings by FAISS, then a pretrained cross-encoder."""
    import faiss
    from sentence_transformers import CrossEncoder, SentenceTransformer

    texts = log["text"].to_numpy()
    vectors = SentenceTransformer(models.SBERT).encode(list(texts), normalize_embeddings=True)
    pairs = []
    for solution, problems in _windows(log):
        _, nearest = faiss.knn(
            vectors[[solution]], vectors[problems], min(10, len(problems)), faiss.METRIC_INNER_PRODUCT
        )
        pairs += [(solution, problem) for problem in problems[nearest[0]]]
    scores = CrossEncoder(models.MMARCO).predict([(texts[p], texts[s]) for s, p in pairs])
    scored = dict(zip(pairs, scores, strict=True))
    return _choose(log, lambda solution, problems: [scored.get((solution, p), -np.inf) for p in problems])


def _choose(log: pd.DataFrame, score: Callable[[int, np.ndarray], object]) -> pd.Series:
    chains = np.arange(len(log))
    for solution, problems in _windows(log):
        chains[solution] = problems[np.argmax(np.asarray(score(solution, problems)))]
    return pd.Series(chains)


def _windows(log: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
    """Each solution with the problems of the 72 hours before it, the latest first."""
    for _, own in log.sort_values(["datetime", "record_id"], ascending=False).groupby("tenant_id"):
        problems, solutions = (own.loc[own["type"] == kind, "datetime"] for kind in ("problem", "solution"))
        rows, opened = problems.index.to_numpy(), problems.to_numpy()
        for solution, time in zip(solutions.index, solutions.to_numpy(), strict=True):
            if (within := (time - WINDOW <= opened) & (opened <= time)).any():
                yield solution, rows[within]


if __name__ == "__main__":
    given = pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False)
    timed = given.assign(datetime=given["datetime"].to_numpy().astype("datetime64[s]"))
    given.assign(chain_id=retrieve_and_rerank(timed)).to_csv(sys.argv[2], index=False)
