"""Coreference metrics, as the CoNLL reference scorer (Pradhan et al. 2014) and Moosavi and Strube (2016) define them.

A clustering is an array with one chain number per mention, negative where that side lacks the mention.
Every metric is a sum over the sparse overlap of true and predicted chains, so no pair of mentions is ever listed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

ABSENT = -1

_LARGEST_DENSE = 1_000_000
"""Cells of a similarity matrix. Beyond this, the sparse solver's set-up pays for itself."""


@dataclass(frozen=True)
class Score:
    precision: float
    recall: float
    f1: float

    @staticmethod
    def of(precision: float, recall: float) -> "Score":
        return Score(precision, recall, ratio(2 * precision * recall, precision + recall))


@dataclass(frozen=True)
class Coreference:
    muc: Score
    b_cubed: Score
    ceaf_e: Score
    lea: Score
    blanc: Score
    conll: float
    """The mean F1 of MUC, B³ and CEAF-e."""


@dataclass(frozen=True)
class _Overlap:
    """Chain `row[i]` of one side shares `shared[i]` mentions with chain `column[i]` of the other."""

    row: np.ndarray
    column: np.ndarray
    shared: np.ndarray
    row_sizes: np.ndarray
    column_sizes: np.ndarray

    @staticmethod
    def of(rows: np.ndarray, columns: np.ndarray) -> "_Overlap":
        row_ids, row_sizes = np.unique(rows[rows >= 0], return_counts=True)
        column_ids, column_sizes = np.unique(columns[columns >= 0], return_counts=True)
        both = (rows >= 0) & (columns >= 0)
        cells = np.searchsorted(row_ids, rows[both]) * len(column_ids) + np.searchsorted(column_ids, columns[both])
        cells, shared = np.unique(cells, return_counts=True)
        return _Overlap(*np.divmod(cells, len(column_ids)), shared, row_sizes, column_sizes)

    def transposed(self) -> "_Overlap":
        return _Overlap(self.column, self.row, self.shared, self.column_sizes, self.row_sizes)


def coreference(true: np.ndarray, predicted: np.ndarray, documents: np.ndarray | None = None) -> Coreference:
    """Score a predicted clustering against the true one.

    `documents` numbers each mention's document, where chains stay within theirs. BLANC then gives no credit for
    keeping two documents apart.
    """
    overlap = _Overlap.of(true, predicted)
    # Each of these gives recall, and precision once the sides are swapped.
    muc, b_cubed, lea = (Score.of(recall(overlap.transposed()), recall(overlap)) for recall in (_muc, _b_cubed, _lea))
    ceaf_e = _ceaf_e(overlap)
    sides = ((true >= 0) & (predicted >= 0), predicted >= 0, true >= 0)
    blanc = _blanc(overlap, [0 if documents is None else _kinds_of_pair(np.bincount(documents[s]))[1] for s in sides])
    return Coreference(muc, b_cubed, ceaf_e, lea, blanc, conll=(muc.f1 + b_cubed.f1 + ceaf_e.f1) / 3)


def without_singletons(chains: np.ndarray) -> np.ndarray:
    """Return the clustering without the mentions that are alone in their chain."""
    _, chain, sizes = np.unique(chains, return_inverse=True, return_counts=True)
    return np.where(sizes[chain] > 1, chains, ABSENT)


def ratio(part: float, whole: float) -> float:
    """Return `part / whole`, or zero where there is nothing to count, as in the reference scorer."""
    return float(part / whole) if whole else 0.0


def _pairs(sizes: np.ndarray) -> np.ndarray:
    return sizes * (sizes - 1) / 2


def _muc(overlap: _Overlap) -> float:
    return ratio((overlap.shared - 1).sum(), (overlap.row_sizes - 1).sum())


def _b_cubed(overlap: _Overlap) -> float:
    return ratio((overlap.shared**2 / overlap.row_sizes[overlap.row]).sum(), overlap.row_sizes.sum())


def _lea(overlap: _Overlap) -> float:
    size, other_size = overlap.row_sizes[overlap.row], overlap.column_sizes[overlap.column]
    # A singleton has one link, to itself, which is found only if it is a singleton on the other side too.
    resolved = np.where(size == 1, other_size == 1, _pairs(overlap.shared) / np.maximum(_pairs(size), 1))
    return ratio((size * resolved).sum(), overlap.row_sizes.sum())


def _blanc(overlap: _Overlap, unasked: list[float]) -> Score:
    """Return BLANC: the mean over pairs within a chain and pairs across chains, or the one kind that the truth has.

    Of the right, the predicted and the true pairs across chains, so many are `unasked` and do not count.
    """
    within = _pairs(overlap.shared).sum()
    in_a_row, in_a_column = (_pairs(np.bincount(ids, overlap.shared)).sum() for ids in (overlap.row, overlap.column))
    across = _pairs(overlap.shared.sum()) - in_a_row - in_a_column + within
    true, predicted = _kinds_of_pair(overlap.row_sizes), _kinds_of_pair(overlap.column_sizes)
    kinds = (within, predicted[0], true[0]), np.subtract((across, predicted[1], true[1]), unasked)
    scores = [Score.of(ratio(right, found), ratio(right, wanted)) for right, found, wanted in kinds if wanted]
    means = (
        ratio(sum(getattr(score, name) for score in scores), len(scores)) for name in ("precision", "recall", "f1")
    )
    return Score(*means)


def _kinds_of_pair(sizes: np.ndarray) -> tuple[float, float]:
    within = _pairs(sizes).sum()
    return within, _pairs(sizes.sum()) - within


def _ceaf_e(overlap: _Overlap) -> Score:
    row, column, rows, columns = overlap.row, overlap.column, len(overlap.row_sizes), len(overlap.column_sizes)
    similarity = 2 * overlap.shared / (overlap.row_sizes[row] + overlap.column_sizes[column])
    # Chains compete for a partner only within their connected component, and most components are a single pair.
    graph = sparse.coo_array((similarity, (row, rows + column)), shape=(rows + columns, rows + columns))
    component = connected_components(graph, directed=False)[1][row]
    alone = np.bincount(component)[component] == 1
    contested = np.flatnonzero(~alone)[np.argsort(component[~alone])]
    groups = np.split(contested, np.flatnonzero(np.diff(component[contested])) + 1)
    total = similarity[alone].sum() + sum(_best_alignment(row[g], column[g], similarity[g]) for g in groups if len(g))
    return Score.of(ratio(total, columns), ratio(total, rows))


def _best_alignment(row: np.ndarray, column: np.ndarray, similarity: np.ndarray) -> float:
    """Return the greatest sum of similarities in which no row and no column is used twice."""
    row, column = (np.unique(ids, return_inverse=True)[1] for ids in (row, column))
    rows, columns = row.max() + 1, column.max() + 1
    if rows * columns <= _LARGEST_DENSE:
        dense = np.zeros((rows, columns))
        dense[row, column] = similarity
        return dense[linear_sum_assignment(dense, maximize=True)].sum()
    # This solver must place every row, so each gets a spare column that is worth nothing.
    costs = sparse.hstack([sparse.csr_array((2 - similarity, (row, column))), 2 * sparse.eye_array(rows)], format="csr")
    return 2 * rows - costs[min_weight_full_bipartite_matching(costs)].sum()
