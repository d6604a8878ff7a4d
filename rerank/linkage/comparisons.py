"""Compares a slice's candidate pairs in time, funcloc and text, before any match weight is applied."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from index.postings import ranges
from rerank.linkage.candidates import CandidateGenerator
from rerank.linkage.delays import ArrivalRates
from rerank.linkage.features import Association
from rerank.linkage.funclocs import FunclocCounts, FunclocTree, Relation
from rerank.linkage.text import TextComparer
from rerank.records import CONFIRMATION, DAY_HOURS, Pairs, Slice

CITED, MENTIONED = 16.0, 5.0
"""The least log-odds of a pair whose solution names the problem's id: beyond doubt, and in passing."""
STEPS_COMPARED = 3
"""The latest steps of a chain stand for it."""
CONFIRMED_HOURS = 2 * DAY_HOURS
"""The time within which a fix is usually confirmed."""
NEARBY = 20
"""So many problems on either side of a solution are its neighbours in time."""


@dataclass(frozen=True)
class Comparisons:
    """The comparisons of some pairs, a row per pair."""

    pairs: Pairs
    known: np.ndarray
    candidate: np.ndarray
    decoy: np.ndarray
    """Whether it was drawn from the problems after its solution. Such pairs show what happens by chance."""
    nearby: np.ndarray
    """Whether the two are neighbours in time, and not at the same or nested funclocs."""
    delays: np.ndarray
    """In hours."""
    ticks: np.ndarray
    rates: np.ndarray
    """Solutions per hour, at the scale of the delay."""
    relations: np.ndarray
    chances: np.ndarray
    """Of that relation, for an unrelated solution."""
    texts: np.ndarray
    """(pairs, `PAIR_FEATURES`)"""
    chain: np.ndarray
    """The log-likelihood ratio of the best match with the problem's earlier steps, or -inf if it has none."""
    recency: np.ndarray
    """The log of how much nearer in time the latest step is than the problem, for a text that may confirm it."""
    citations: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))


class Comparer:
    """Retrieves and compares the candidates of a slice. It keeps what stays the same from round to round."""

    def __init__(
        self, part: Slice, texts: TextComparer, counts: FunclocCounts, window: float, asked: np.ndarray
    ) -> None:
        """Retrieve the first candidates for the solutions of the mask `asked`. The others serve as earlier steps."""
        self.part, self.texts, self._counts = part, texts, counts
        self._known = part.known[asked[part.known.solutions]]
        self._funclocs = FunclocTree.of(part.solutions.paths, part.problems.paths)
        self._rates = ArrivalRates(part)
        self._association: Association | None = None
        self.generator = CandidateGenerator(part, texts, self._funclocs, window, asked & part.open)
        self.sources = self.generator.by_source()
        """The candidates that each source gave."""

    def compare(self, association: Association | None, steps: Pairs, decoys: Pairs) -> Comparisons:
        """Compare the candidates, the known links and the decoys. `steps` are the links that are likely so far."""
        part = self.part
        if association and association is not self._association:
            self._association, self._associated = association, self.texts.associated(association)
            self.sources["association"] = self.generator.by_association(self._associated.similarity)
        associated = self._associated if association else None
        self.sources["chain"] = self.generator.by_steps(steps)
        candidates = Pairs.union(self._known, *self.sources.values())
        candidates = candidates[~candidates.among(part.rejected)]
        pairs = Pairs.union(candidates, decoys)

        delays, ticks = part.delays(pairs), part.ticks(pairs)
        relations = self._funclocs.relate(pairs.solutions, pairs.problems)
        chain, recency = self._with_steps(pairs, steps)
        return Comparisons(
            pairs,
            pairs.among(part.known),
            pairs.among(candidates),
            pairs.among(decoys),
            (np.abs(part.problems_before[pairs.solutions] - pairs.problems) <= NEARBY) & (relations > Relation.BELOW),
            delays,
            ticks,
            self._rates.at(pairs.solutions, delays, ticks),
            relations,
            self._counts.chances(part.problems.paths, pairs, relations),
            self.texts.pair_features(pairs, associated, relations),
            chain,
            recency,
            np.select([pairs.among(part.cited), pairs.among(part.mentioned)], [CITED, MENTIONED]),
        )

    def _with_steps(self, pairs: Pairs, steps: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """Return `Comparisons.chain` and `Comparisons.recency`."""
        by_problem = Pairs.of(steps.problems, steps.solutions)
        stop = np.searchsorted(by_problem.keys, Pairs(pairs.problems, pairs.solutions).keys)
        first = np.maximum(np.searchsorted(by_problem.solutions, pairs.problems), stop - STEPS_COMPARED)
        chain, recency = np.full(len(pairs), -np.inf), np.zeros(len(pairs))
        if len(chained := np.flatnonzero(stop > first)):
            own, ours, latest = self.part.solutions, pairs.solutions[chained], by_problem.problems[stop[chained] - 1]
            at, starts = ranges(first[chained], stop[chained])
            scores = self.texts.step_scores(Pairs(np.repeat(ours, np.diff(starts)), by_problem.problems[at]))
            chain[chained] = np.maximum.reduceat(scores, starts[:-1])
            since = np.array([self.part.delays(pairs[chained]), own.hours[ours] - own.hours[latest]])
            recency[chained] = np.log(np.divide(*since.clip(CONFIRMED_HOURS))) * np.sqrt(own.roles[ours, CONFIRMATION])
        return chain, recency
