"""Finds the faults that their equipment had before: the problems say much the same, or the fixes do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components

from index.neighbours import with_columns
from index.thesaurus import FUNCTION_WORDS, PART, SYMPTOM
from recommender.cases.corpus import PROBLEM, REPAIR, Cases, Corpus
from recommender.cases.equipment import contains, nested
from recommender.memory import release_unused
from rerank.linkage.decoding import ranks
from rerank.records import distinct_pairs

WEIGHTS = {
    "cases": (6.6, 0.3),
    "fixes": (9.2, 9.7),
    "meaning": (3.1, 13.2),
    "same symptom": (0.8, 0.8),
    "same equipment": (2.8, 2.7),
    "other number": (-1.7, -1.1),
    "again": (1.9, 2.1),
    "soon, unrepaired": (-2.7, -2.2),
    "crowd": (-0.2, 0.0),
    "bias": (-6.5, -7.1),
}
"""They give the log-odds that two cases are one fault: with a general encoder, and with one that knows the trade.

They are fitted to the bundled model-written books.
"""
MIN_LOG_ODDS = -0.9
MIN_SIMILARITY = 0.03
"""Cases that share less of their terms are not compared any further."""
AGAIN = ("again", "recurring", "wieder", "erneut", "schon", "same")

NEXT_CASES, RARE_TERMS, NEXT_WITH_TERM = 12, 10, 2
"""A case is compared with the next ones on its equipment, and at any distance with the next that share a rare term."""
CONCEPT_WEIGHT = 1.5
SAME_SPELL = np.timedelta64(5, "D")
"""A report so soon after one that has no repair yet is seldom a new occurrence."""
SMOOTHING = 20
"""So many cases are imagined beside the tenant's own, so that in a short log no term looks common."""
MAX_TERM, AT_ONCE = 40, 10_000
IN_CACHE = 250
"""Pairs whose vectors are multiplied at a time."""


def find_recurrences(corpus: Corpus, cases: Cases, knows_trade: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return `Cases.faults` and `Cases.relapses`. A repair without a problem can relapse, but is part of no fault."""
    rows, is_problem = np.arange(len(corpus)), corpus.kinds == PROBLEM
    events, problems = cases.events, cases.problems
    pairs = (each.rows[each.same_faults(knows_trade)] for each in comparisons(corpus, cases))
    earlier, later = np.hstack([np.zeros((2, 0), int), *pairs])

    joined = is_problem[earlier]
    graph = sparse.coo_array((np.ones(joined.sum()), (earlier[joined], later[joined])), (len(rows), len(rows)))
    faults = connected_components(graph, directed=False)[1]

    answered = np.where(problems >= 0, faults[events[problems]], -1)
    answered[earlier[~joined]] = faults[later[~joined]]
    reports = np.flatnonzero(is_problem & (events == rows))
    keys = np.sort(faults[reports].astype(np.int64) * len(rows) + reports)
    after = np.maximum(rows, np.where(problems >= 0, events[problems], 0))  # A fix may be saved before its problem.
    following = np.append(keys, -1)[np.searchsorted(keys, answered.astype(np.int64) * len(rows) + after, "right")]
    relapsed = (answered >= 0) & (following // max(len(rows), 1) == answered)
    return faults, np.where(relapsed, following % max(len(rows), 1), -1)


def comparisons(corpus: Corpus, cases: Cases) -> Iterator["Comparison"]:
    """Yield a `Comparison` for each tenant with two cases or more."""
    rows, repairs = np.arange(len(corpus)), (cases.finality > 0) & (cases.roles == REPAIR)
    first_reports = (corpus.kinds == PROBLEM) & (cases.events == rows)
    compared = rows[first_reports | (repairs & cases.leading & (cases.endings == rows))]
    steps, places = rows[~cases.leading], corpus.equipment.terms[cases.placed_by]
    owners, tenants = cases.events[cases.problems[steps]], corpus.tenants[steps]
    repaired = np.where(repairs, rows, len(rows))
    np.minimum.at(repaired, owners, repaired[steps])
    for own in np.split(compared, np.flatnonzero(np.diff(corpus.tenants[compared])) + 1):
        if len(own) > 1:
            theirs = slice(*np.searchsorted(tenants, corpus.tenants[own[0]] + np.arange(2)))
            yield Comparison(corpus, own, places[own], steps[theirs], owners[theirs], repaired[own])


@dataclass(frozen=True)
class Comparison:
    """The cases of one tenant. Pairs are positions in `rows`, the earlier first."""

    corpus: Corpus
    rows: np.ndarray
    """The record that opens each case, in order of time."""
    places: np.ndarray
    """The equipment of each."""
    steps: np.ndarray
    owners: np.ndarray
    """The record that opens the case of each step."""
    repaired: np.ndarray
    """The row of each case's first repair, or one past all rows."""

    def same_faults(self, knows_trade: bool) -> np.ndarray:
        """Return (2, pairs) of one fault. Each problem is joined to the most similar earlier one, if to any.

        So is each repair without a problem to a later problem. A fault keeps to one machine, though a report at
        their parent may be like those of two.
        """
        pairs, features = self.compared()
        log_odds = np.zeros(pairs.shape[1])
        for name, weights in WEIGHTS.items():
            log_odds += weights[knows_trade] * features.pop(name)
        ranked = pairs[:, np.argsort(-log_odds, kind="stable")[: (log_odds >= MIN_LOG_ODDS).sum()]]
        is_problem, names = (self.corpus.kinds[self.rows] == PROBLEM).tolist(), self.corpus.equipment.names
        faults, paths = DisjointSet(range(len(self.rows))), [names[place] for place in self.places.tolist()]
        joined: dict[int, tuple[int, int]] = {}
        for earlier, later in (pair for batch in _batches(ranked) for pair in batch.T.tolist()):
            if (later if is_problem[earlier] else earlier) in joined:
                continue
            outer, inner = sorted([paths[faults[earlier]], paths[faults[later]]])
            if not is_problem[earlier]:
                joined[earlier] = earlier, later
            elif contains(outer, inner):
                joined[later] = earlier, later
                faults.merge(earlier, later)
                paths[faults[later]] = inner
        return np.array(list(joined.values()), int).reshape(-1, 2).T

    def compared(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Return the pairs that may be one fault, and their features."""
        self._make_room()
        pairs = self._candidates()
        similarity = _products(self._wholes, pairs)
        pairs, similarity = pairs[:, similarity >= MIN_SIMILARITY], similarity[similarity >= MIN_SIMILARITY]
        self._make_room()
        meaning = _dense_products(self._meanings(), pairs)
        self._make_room()
        names, places, texts = self._names, self.places[pairs], self._texts
        stems, numbered = self._numbered_things
        earlier, later = self.rows[pairs]
        soon = self.corpus.times[later] - self.corpus.times[earlier] < SAME_SPELL
        return pairs, {
            "cases": np.sqrt(similarity),
            "fixes": _products(self._unit(self._fixes.sqrt()), pairs),
            "meaning": meaning,
            "same symptom": _products(texts[:, np.strings.startswith(names, SYMPTOM)], pairs) > 0,
            "same equipment": (places[0] == places[1]) & (places[0] != self.corpus.equipment.numbers.get("", -1)),
            "other number": (_products(stems, pairs) > 0) & (_products(numbered, pairs) == 0),
            "again": texts[:, np.isin(names, AGAIN)].sum(axis=1)[pairs[1]] > 0,
            "soon, unrepaired": soon & (self.repaired[pairs[0]] > later),
            "crowd": np.log(np.bincount(self.places)[places].min(axis=0, initial=2**31)),
            "bias": np.ones(len(similarity)),
        }

    def _make_room(self) -> None:
        """After a long run the heap is wide, and each step would spread over pages that the last one did not use."""
        if len(self.rows) > AT_ONCE:
            release_unused()

    def _candidates(self) -> np.ndarray:
        cases = np.arange(len(self.rows))
        held = self._wholes.tocoo()
        shared = np.bincount(held.col, minlength=held.shape[1])[held.col] > 1
        rare = np.flatnonzero(shared)[ranks(held.row[shared], held.data[shared]) < RARE_TERMS]
        holders, terms = held.row[rare], held.col[rare].astype(np.int64)
        keys = np.concatenate(
            [
                *_next_in_group(self.places, cases, NEXT_CASES),
                *_next_in_group(terms, holders, NEXT_WITH_TERM),
                *_next_in_group(terms << 32 | self.places[holders], holders, NEXT_WITH_TERM),
            ]
        )
        pairs = np.stack(distinct_pairs(keys))
        pairs = pairs[:, self.corpus.kinds[self.rows[pairs[1]]] == PROBLEM]
        pairs = pairs[:, nested(self.corpus, *np.sort(self.places[pairs], axis=0))]
        # Where no equipment is told, the two must at least speak of the same part.
        kept = (self.places[pairs] != self.corpus.equipment.numbers.get("", -1)).all(axis=0)
        parts = self._counts[:, np.strings.startswith(self._names, PART)]
        kept[~kept] = _products(parts, pairs[:, ~kept]) > 0
        return pairs[:, kept]

    @cached_property
    def _held(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The tenant's own terms, and which of them each opening record and then each step holds."""
        held = self.corpus.words.matrix[np.concatenate([self.rows, self.steps])]
        columns = np.flatnonzero(np.bincount(held.indices))
        names = np.array([self.corpus.words.names[column][:MAX_TERM] for column in columns.tolist()], str)
        return names, with_columns(held, columns)

    @property
    def _names(self) -> np.ndarray:
        return self._held[0]

    @cached_property
    def _texts(self) -> sparse.csr_array:
        return self._held[1][: len(self.rows)]

    @cached_property
    def _gathering(self) -> sparse.csr_array:
        """The (cases, steps) matrix that sums the steps of each case."""
        cells = np.searchsorted(self.rows, self.owners), np.arange(len(self.steps))
        return sparse.csr_array((np.ones(len(self.steps), np.float32), cells), (len(self.rows), len(self.steps)))

    @cached_property
    def _fixes(self) -> sparse.csr_array:
        return self._gathering @ self._held[1][len(self.rows) :]

    @cached_property
    def _counts(self) -> sparse.csr_array:
        """How many of each case's records hold each term."""
        return self._texts + self._fixes

    @cached_property
    def _wholes(self) -> sparse.csr_array:
        return self._unit(self._counts.sqrt())

    def _meanings(self) -> np.ndarray:
        """Return a unit vector for each whole case, less what all cases have in common."""
        vectors, cases = self.corpus.vectors, np.arange(len(self.rows))
        usual = [
            sum(vectors[some].sum(axis=0, dtype=np.float32) for some in _batches(rows)) / (len(rows) + SMOOTHING)
            for rows in (self.rows, self.steps)
        ]
        meanings = np.empty((len(cases), vectors.shape[1]), np.float32)
        for some in _batches(cases):
            gathering = self._gathering[some]
            steps = np.unique(gathering.indices)
            own = vectors[self.rows[some]] - usual[0] + gathering[:, steps] @ (vectors[self.steps[steps]] - usual[1])
            meanings[some] = own / np.linalg.norm(own, axis=1, keepdims=True).clip(min=1e-6)
        return meanings

    @cached_property
    def _idf(self) -> np.ndarray:
        """The idf weight of each term. Codes get none: they tell the equipment, which is scored separately."""
        names = self._names
        counts = np.bincount(self._counts.indices, minlength=len(names))
        is_word = np.strings.isalpha(names) & ~np.isin(names, list(FUNCTION_WORDS))
        weights = np.where(np.strings.isalnum(names), is_word, CONCEPT_WEIGHT)
        return (weights * np.log((len(self.rows) + SMOOTHING) / counts)).astype(np.float32)

    def _unit(self, held: sparse.csr_array) -> sparse.csr_array:
        weighted = sparse.csr_array(held * self._idf)
        weighted.eliminate_zeros()
        weighted.data /= np.repeat(np.sqrt(weighted.power(2).sum(axis=1)), np.diff(weighted.indptr))
        return weighted

    @cached_property
    def _numbered_things(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Which kinds of numbered thing each text names, such as "kessel", and which things, such as "kessel2"."""
        stems = np.strings.rstrip(self._names, "0123456789")
        columns = np.flatnonzero((stems != self._names) & np.strings.isalpha(stems))
        kinds = np.unique(stems[columns], return_inverse=True)[1]
        by_kind = sparse.csr_array((np.ones(len(kinds)), (np.arange(len(kinds)), kinds)), (len(kinds), len(kinds)))
        return self._texts[:, columns] @ by_kind, self._texts[:, columns]


def _next_in_group(groups: np.ndarray, cases: np.ndarray, count: int) -> list[np.ndarray]:
    """Pair each case with the next `count` of its group. A pair is one number, with the earlier in its upper half."""
    order = np.lexsort((cases, groups))
    groups, cases = groups[order], cases[order].astype(np.int64)
    return [(cases[:-gap] << 32 | cases[gap:])[groups[:-gap] == groups[gap:]] for gap in range(1, count + 1)]


def _batches(columns: np.ndarray, size: int = AT_ONCE) -> list[np.ndarray]:
    return np.array_split(columns, columns.shape[-1] // size + 1, axis=-1)


def _dense_products(vectors: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.concatenate([np.einsum("ij,ij->i", *vectors[batch]) for batch in _batches(pairs, IN_CACHE)])


def _products(vectors: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    return np.concatenate([vectors[earlier].multiply(vectors[later]).sum(axis=1) for earlier, later in _batches(pairs)])
