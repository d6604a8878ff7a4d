"""Retrieves each open solution's candidate problems. A fix rarely resembles its fault, so several sources join."""

from functools import partial

import numpy as np

from index.neighbours import best, nearest, products
from index.threads import at_once
from index.windows import Windows
from rerank.evidence.place import Places, Relation
from rerank.evidence.similarity import Similarity
from rerank.evidence.text import Comparison
from rerank.records import Pairs, Slice

PER_SOURCE = 24
"""Fewer lose links on crowded logs."""

SOURCES = ("embedding", "association", "lexical", "funcloc", "recency", "citation")


def retrieve(part: Slice, texts: Comparison, places: Places, window: float) -> dict[str, Pairs]:
    """The candidates of each source that needs no association."""
    windows, solutions, problems = _open_windows(part, window), texts.solutions, texts.problems

    def lexical(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return products(solutions.grams[rows], problems.grams[columns])

    def recency(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return -np.abs(solutions.hours[rows, None] - problems.hours[columns])

    def funcloc(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        relations = places.relate(rows[:, None], columns)
        order = recency(rows, columns) - 2 * window * (relations != Relation.SAME)
        return np.where(relations <= Relation.BELOW, order, -np.inf)

    mentioned = part.mentioned[windows.holds(part.mentioned.solutions, part.mentioned.problems)]
    by_score = at_once(*(partial(best, score, windows, PER_SOURCE) for score in (lexical, funcloc, recency)))
    return {
        "embedding": Pairs.of(*nearest(solutions.meaning, problems.meaning, windows, PER_SOURCE)),
        **{name: Pairs.of(*found) for name, found in zip(("lexical", "funcloc", "recency"), by_score, strict=True)},
        "citation": Pairs.union(part.cited[part.open[part.cited.solutions]], mentioned),
    }


def retrieve_associated(part: Slice, associated: Similarity, window: float) -> Pairs:
    """The problems of the kind that each solution usually fixes."""
    queries, keys = associated.left[: len(part.solutions)], associated.right[: len(part.problems)]
    return Pairs.of(*nearest(queries, keys, _open_windows(part, window), PER_SOURCE))


def _open_windows(part: Slice, window: float) -> Windows:
    windows = part.windows(window)
    return Windows(windows.start, np.where(part.open, windows.stop, windows.start))
