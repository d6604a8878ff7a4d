"""Retrieves each solution's candidate problems. A fix rarely resembles its fault, so several sources join."""

from collections.abc import Callable
from functools import partial

import numpy as np

from index.neighbours import Matrix, Windows, best, nearest, products, shared_columns
from index.threads import at_once
from rerank.linkage.funclocs import FunclocTree, Relation
from rerank.linkage.text import Similarity, TextComparer
from rerank.records import BULK, Pairs, Slice

NEAR = 160
"""The latest problems before a solution, counted and not timed, so that a busy log and a quiet one are served alike."""
PER_SOURCE, FROM_AFAR = 20, 8
"""What each source gives from the near problems, and from the whole window. Fewer lose links on crowded logs."""
LIKE_STEPS, LATEST_STEPS = 4, 6
DECOYS = 16
FOLLOWING = np.array([2, 3, 5, 7, 10, 14])
"""The decoys that are neighbours in time. The very next problems may be true ones that were saved late."""
COMMON_WORD = 0.05
"""A word in a larger share of the problems finds nothing from afar."""


class CandidateGenerator:
    def __init__(
        self, part: Slice, texts: TextComparer, funclocs: FunclocTree, window: float, asked: np.ndarray
    ) -> None:
        """Set up the search windows. The mask `asked` marks the solutions that need candidates."""
        self._part, self._texts, self._funclocs, self._asked = part, texts, funclocs, asked
        whole = part.windows(window)
        self.windows = Windows(whole.start, np.where(asked, whole.stop, whole.start))
        before = part.problems_before
        start = np.maximum(whole.start, before - NEAR)
        self._near = Windows(start, np.clip(self.windows.stop, start, np.maximum(before + NEAR, start)))
        self._few = len(part.problems) <= PER_SOURCE
        """Whether the latest problems are all that there are, so that no other source could add one."""

    def by_source(self) -> dict[str, Pairs]:
        """Return the candidates of each source that needs neither the association nor the chains."""
        part, solutions, problems = self._part, self._texts.solutions, self._texts.problems

        def recency(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return -np.abs(before[rows, None] - 0.6 - columns)

        def funcloc(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            relations = self._funclocs.relate(rows[:, None], columns)
            order = (1 - recency(rows, columns)) * np.where(relations == Relation.SAME, -1, -4)
            return np.where(relations <= Relation.BELOW, order, -np.inf)

        before, cited = part.problems_before, part.cited[self._asked[part.cited.solutions]]
        if self._few:
            return {"recency": Pairs.of(*best(recency, self._near, PER_SOURCE)), "citation": cited}
        ours, theirs = shared_columns(solutions.words, problems.words)
        rare = np.bincount(theirs.indices, minlength=theirs.shape[1]) <= COMMON_WORD * len(problems) + 2
        spelling, words, numbers, placed, latest = (
            Pairs.of(*found)
            for found in at_once(
                partial(best, _overlap(solutions.grams, problems.grams), self._near, PER_SOURCE),
                partial(best, _overlap(ours[:, rare], theirs[:, rare]), self.windows, FROM_AFAR),
                partial(best, _overlap(*shared_columns(solutions.numbers, problems.numbers)), self.windows, FROM_AFAR),
                partial(best, funcloc, self.windows, PER_SOURCE),
                partial(best, recency, self._near, PER_SOURCE),
            )
        )
        mentioned = part.mentioned[self.windows.holds(part.mentioned.solutions, part.mentioned.problems)]
        return {
            "embedding": self._nearest(solutions.meaning, problems.meaning),
            "lexical": Pairs.union(spelling, words),
            "funcloc": placed,
            "recency": latest,
            "citation": Pairs.union(cited, mentioned, numbers),
        }

    def by_association(self, associated: Similarity) -> Pairs:
        """Return the problems of the kind that each solution usually fixes."""
        if self._few:
            return Pairs()
        return self._nearest(associated.left[: len(self._part.solutions)], associated.right[: len(self._part.problems)])

    def by_steps(self, steps: Pairs) -> Pairs:
        """Return the problems of the latest `steps` before each solution, and of those that are most like it."""
        if self._few:
            return Pairs()
        own = self._texts.solutions
        stop = np.searchsorted(steps.solutions, np.arange(len(own))) * self._asked
        earlier, near = Windows(np.zeros_like(stop), stop), Windows(np.maximum(stop - NEAR, 0), stop)
        found = [
            nearest(own.meaning, own.meaning[steps.solutions], earlier, LIKE_STEPS),
            best(_overlap(own.grams, own.grams[steps.solutions]), near, LIKE_STEPS),
            best(_overlap(*shared_columns(own.numbers, own.numbers[steps.solutions])), earlier, LIKE_STEPS),
            best(lambda rows, columns: np.tile(columns, (len(rows), 1)), near, LATEST_STEPS),
        ]
        pairs = Pairs.union(*(Pairs.of(solutions, steps.problems[at]) for solutions, at in found))
        return pairs[self.windows.holds(pairs.solutions, pairs.problems)]

    def decoys(self) -> Pairs:
        """Return problems after each solution, whatever their texts: any, near ones, and those at its funcloc."""
        count = len(self._part.problems)
        tied = Windows.between(self._part.problems.hours, *[self._part.solutions.hours] * 2)
        start = np.where(tied.stop - tied.start > BULK, tied.start, tied.stop)
        solutions = np.repeat(np.flatnonzero(start < count), DECOYS)

        def funcloc(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return np.where(self._funclocs.relate(rows[:, None], columns) <= Relation.BELOW, -columns, -np.inf)

        placed = Pairs.of(*best(funcloc, Windows(start, np.minimum(start + 4 * NEAR, count)), DECOYS // 2))
        anywhere = np.random.default_rng(0).integers(start[solutions], count)
        near = np.repeat(np.arange(len(start)), len(FOLLOWING))
        following = Pairs.of(near, (start[:, None] + FOLLOWING).ravel())
        return Pairs.union(placed, Pairs.of(solutions, anywhere), following[following.problems < count])

    def _nearest(self, queries: np.ndarray, items: np.ndarray) -> Pairs:
        near, far = nearest(queries, items, self._near, PER_SOURCE), nearest(queries, items, self.windows, FROM_AFAR)
        return Pairs.union(Pairs.of(*near), Pairs.of(*far))


def _overlap(left: Matrix, right: Matrix) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    def score(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        shared = products(left[rows], right[columns])
        return np.where(shared > 0, shared, -np.inf)

    return score
