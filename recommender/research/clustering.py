"""Agglomerative clustering on the pairs that were scored, as Ebner (2022, section 3.4.2) builds chains.

SciPy's own needs the distance of every pair, and windows overlap, so that a whole log is one component. Here a pair
that was not scored counts as zero and takes no memory.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Linkage = Literal["single", "average", "complete"]


@dataclass(frozen=True)
class Graph:
    """Scores from 0 to 1 between some of `size` mentions. No pair stands twice."""

    size: int
    first: np.ndarray
    second: np.ndarray
    scores: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.size, self.first[chosen], self.second[chosen], self.scores[chosen])

    def plus(self, other: Self) -> Self:
        return type(self)(
            self.size,
            np.r_[self.first, other.first],
            np.r_[self.second, other.second],
            np.r_[self.scores, other.scores],
        )

    def cut(self, threshold: float) -> np.ndarray:
        """Return a chain number for each mention, joining every pair that scores `threshold` or more."""
        kept = self[self.scores >= threshold]
        edges = sparse.coo_array((np.ones(len(kept.scores)), (kept.first, kept.second)), shape=(self.size, self.size))
        return connected_components(edges, directed=False)[1]


def agglomerate(graph: Graph, linkage: Linkage) -> Graph:
    """Return the merges, each with the score at which it happens. One `cut` gives the chains of any threshold.

    No merge brings a third cluster nearer than it was to the nearer of the two. So all clusters that are each
    other's nearest can merge in one round, and the result is that of merging the nearest pair again and again.
    """
    if linkage == "single":
        return graph
    merges, sizes = graph[np.zeros(0, int)], np.ones(graph.size)
    counts: np.ndarray = np.ones(len(graph.scores))  # The scored pairs between two clusters.
    while len(graph.scores):
        merged = _mutually_nearest(graph)
        merges, into = merges.plus(merged), np.arange(graph.size)
        into[merged.second] = merged.first
        totals = graph.scores * sizes[graph.first] * sizes[graph.second]
        sizes[merged.first] += sizes[merged.second]

        low, high = np.sort([into[graph.first], into[graph.second]], axis=0)
        keys, edge = np.unique(low * graph.size + high, return_inverse=True)
        (first, second), counts = np.divmod(keys, graph.size), np.bincount(edge, counts)
        pairs, kept = sizes[first] * sizes[second], first != second
        if linkage == "average":
            scores = np.bincount(edge, totals) / pairs
        else:
            np.minimum.at(scores := np.ones(len(keys)), edge, graph.scores)
            kept &= counts == pairs
        graph, counts = Graph(graph.size, first, second, scores)[kept], counts[kept]
    return merges


def best_antecedents(graph: Graph) -> Graph:
    """Keep the highest-scoring pair of each mention in `first`, which is how a mention-ranking model links."""
    order = np.lexsort((-graph.scores, graph.first))
    return graph[order[np.diff(graph.first[order], prepend=-1) > 0]]


def with_siblings(graph: Graph) -> Graph:
    """Add a pair for every two mentions with the same best antecedent, with the lower of their two scores."""
    best = best_antecedents(graph)
    family = sparse.csr_array((np.ones(len(best.first)), (np.arange(len(best.first)), best.second)), (graph.size,) * 2)
    left, right = sparse.triu(family @ family.T, 1).coords
    scores = np.minimum(best.scores[left], best.scores[right])
    return graph.plus(Graph(graph.size, best.first[left], best.first[right], scores))


def _mutually_nearest(graph: Graph) -> Graph:
    """Return the pairs whose clusters are each other's nearest. Ties go to the earlier pair, so there is always one."""
    places, nearest = np.argsort(np.argsort(-graph.scores, kind="stable")), np.full(graph.size, len(graph.scores))
    for side in (graph.first, graph.second):
        np.minimum.at(nearest, side, places)
    return graph[(nearest[graph.first] == places) & (nearest[graph.second] == places)]
