"""Divides a log's solutions into those to learn from and those to be measured on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from index.progress import Progress
from rerank.linkage.decoding import unrecorded_shares
from rerank.linkage.linker import Linker
from rerank.linkage.scored import ScoredPairs
from rerank.records import Pairs, Slice

BLOCKS, HELD_OUT_BLOCKS = 20, (3, 10, 17)
"""Links are held out in stretches of time, which is how they are missing from a log."""
SURE = 0.97
MAX_HELD_OUT = 1500
MIN_KNOWN = 200
"""With fewer known links, too few could be held out, and sure inferred ones stand in if there are more of those."""


@dataclass(frozen=True)
class TenantSplit:
    """One tenant's share of the training."""

    scored: ScoredPairs
    """The linker's predictions without the held-out links."""
    blind: ScoredPairs
    """Its predictions without any links, so that no link has made its own problem a likely candidate."""
    training: Pairs
    held_out: Pairs
    alone: np.ndarray
    """(solutions,): how far each stands for one without a problem, being unlinked where crews link."""
    tested: np.ndarray
    """(solutions,): which lie in the held-out stretches."""

    @property
    def part(self) -> Slice:
        return self.scored.part


@dataclass(frozen=True)
class TrainingData:
    tenant_splits: list[TenantSplit]
    labels: Literal["known", "inferred"]
    """What the held-out links are."""

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of training links and of held-out links."""
        splits = self.tenant_splits
        return sum(len(each.training) for each in splits), sum(len(each.held_out) for each in splits)


def split_links(slices: list[Slice], window: float, progress: Progress) -> TrainingData:
    """Split the known links into training and held-out ones, or if they are few, the sure inferred ones."""
    linker, testable = Linker.fit(slices, window, progress), [_testable(part, window) for part in slices]
    predictions = linker.predict(slices)
    inferred = [scored.pairs[~scored.known & (scored.decoding.probabilities >= SURE)] for scored in predictions]
    if (known := sum(map(len, testable))) < MIN_KNOWN and sum(map(len, inferred)) > known:
        links = [Pairs.union(part.known, sure) for part, sure in zip(slices, inferred, strict=True)]
        alone = [np.zeros(len(part.solutions)) for part in slices]
        return TrainingData(list(map(_split, predictions, predictions, links, _hold_out(inferred), alone)), "inferred")
    held_out = _hold_out(testable)
    hidden = [
        replace(part, known=part.known[~np.isin(part.known.problems, pairs.problems)])
        for part, pairs in zip(slices, held_out, strict=True)
    ]
    linker = Linker.fit(hidden, window, progress)
    scored, blind = linker.predict(hidden), linker.predict([replace(part, known=Pairs()) for part in slices])
    links = [part.known for part in slices]
    return TrainingData(list(map(_split, scored, blind, links, held_out, map(_alone, predictions))), "known")


def _split(scored: ScoredPairs, blind: ScoredPairs, links: Pairs, held_out: Pairs, alone: np.ndarray) -> TenantSplit:
    unseen = np.isin(links.problems, held_out.problems) | np.isin(links.solutions, held_out.solutions)
    # An unlinked solution goes with the linked one before it.
    before = np.searchsorted(links.solutions, np.arange(len(alone)), "right") - 1
    return TenantSplit(scored, blind, links[~unseen], held_out, alone, np.append(unseen, False)[before])


def _alone(scored: ScoredPairs) -> np.ndarray:
    """Return each open solution's probability of having no problem, times the share of links recorded around it."""
    solutions, count = scored.pairs.solutions, len(scored.part.solutions)
    recorded = np.zeros(count)
    if len(solutions):
        recorded[solutions] = 1 - unrecorded_shares(solutions, scored.probabilities, scored.known)
    return recorded * (1 - np.bincount(solutions, scored.probabilities, count)).clip(0) * scored.part.open


def _testable(part: Slice, window: float) -> Pairs:
    """Return the known links that linking would have had to find, and could have."""
    known = part.known
    return known[~part.one_entry(known) & part.windows(window).holds(known.solutions, known.problems)]


def _hold_out(links: list[Pairs]) -> list[Pairs]:
    """Return each tenant's links to hold out: whole chains, from the same stretches of its time."""
    width = min(MAX_HELD_OUT * BLOCKS / len(HELD_OUT_BLOCKS) / max(sum(map(len, links)), 1), 1)
    held_out = []
    for pairs in links:
        problems = np.unique(pairs.problems)
        block, within = np.divmod(np.arange(len(problems)) * BLOCKS / max(len(problems), 1), 1)
        held_out.append(pairs[np.isin(pairs.problems, problems[np.isin(block, HELD_OUT_BLOCKS) & (within < width)])])
    return held_out
